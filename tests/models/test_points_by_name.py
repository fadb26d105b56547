import numpy as np
import pandas as pd
import pytest

from app.errors import InputError
from app.models import BlendedModel, FieldModel, Network

ROWS = np.array([[0.1, 0.5, -0.3], [0.9, 0.2, -0.3]])


def window(seed):
    return FieldModel("txy", [0, 0, 0], [1, 1, 1], [Network("uvp", [4], seed=seed)])


@pytest.fixture(scope="module", params=["one window", "blended"])
def model(request):
    return window(0) if request.param == "one window" else BlendedModel([window(0), window(1)], [[0.4, 0.6]])


@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_tables_are_read_by_name(model, kind):
    table = kind({"note": ["a", "b"], "y": -0.3, "x": ROWS[:, 1], "t": ROWS[:, 0]})
    expected = model(ROWS).numpy()
    for found in (model(table), model.predict(table), np.column_stack(list(model.sample(table).values()))):
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (pd.DataFrame(ROWS, columns=["time", "x", "y"]), "lack t; they have .'time'"),
        ({"t": [0, 1], "x": [0, 1, 2], "y": 0}, r"equally long, not of shapes t \(2,\), x \(3,\)"),
        ({"t": pd.to_datetime(["2024-01-01"]), "x": 0, "y": 0}, "t must be numbers: dates"),
        ({"t": 0, "x": ["left"], "y": 0}, "x must be numbers"),
        (ROWS[0], r"rows of t, x, y, not of shape \(3,\)"),
        (ROWS[:, :1], r"rows of t, x, y, not of shape \(2, 1\)"),
    ],
)
def test_wrong_points_name_their_fault(model, points, cause):
    for evaluate in (model, model.sample):
        with pytest.raises(InputError, match=cause):
            evaluate(points)
