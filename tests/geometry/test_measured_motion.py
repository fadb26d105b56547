import numpy as np
import pytest

from app.errors import InputError
from app.geometry import Body
from tests.support import body_in


def measured(folder, header, columns, **keys):
    np.savetxt(folder / "path.csv", np.transpose(columns), delimiter=",", header=header, comments="")
    return body_in(folder, shape="circle", diameter=1, motion="path.csv", **keys)


@pytest.mark.parametrize(("second", "metre"), [(1, 1), (1e3, 1e-3)])
@pytest.mark.parametrize(("jitter", "tolerance"), [(0.0, 1e-3), (0.01, 0.1)])
def test_jitter_does_not_become_acceleration(tmp_path, jitter, tolerance, second, metre):
    # Differencing the jittered samples twice would be wrong by 15 times the signal.
    t = np.linspace(0, 2, 301)
    y = np.cos(2 * np.pi * t) + jitter * np.random.default_rng(0).normal(size=len(t))
    body = measured(tmp_path, "t,y", [t * second, y * metre])
    exact = -((2 * np.pi / second) ** 2) * np.cos(2 * np.pi * t) * metre
    assert np.linalg.norm(body.pose(t * second, 2)[:, 1] - exact) < tolerance * np.linalg.norm(exact)
    assert body.fastest_frequency(0, 2 * second) == pytest.approx(1 / second, rel=0.05)


def test_a_wrapped_angle_at_uneven_times_turns_steadily(tmp_path):
    t = np.sort(np.random.default_rng(0).uniform(0, 3, 200))
    body = measured(tmp_path, "t,x,y,angle_deg", [t, 2 * t, 0 * t + 5, (360 * t) % 360])
    np.testing.assert_allclose(body.pose(t, 1), np.tile([2, 0, 2 * np.pi], (200, 1)), atol=1e-8)
    np.testing.assert_allclose(body.pose(1.0), [2, 5, 2 * np.pi], atol=1e-8)
    assert body.moves
    assert Body(**body.table.model_dump(mode="json", exclude_none=True)) == body


def test_times_outside_the_table_are_refused(tmp_path):
    body = measured(tmp_path, "t,x", [np.arange(10), np.arange(10)])
    body.check(0, 9)
    with pytest.raises(InputError, match="covers t = 0 to 9"):
        body.check(0, 9.5)


@pytest.mark.parametrize(
    ("header", "columns", "keys", "message"),
    [
        ("t,angle", [range(8), range(8)], {}, "angle_deg or angle_rad"),
        ("t,q", [range(8), range(8)], {}, "unknown column 'q'"),
        ("", [range(8), range(8)], {}, "needs a header"),
        ("t,x", [[0, 1, 2, 2, 3, 4], range(6)], {}, "must increase"),
        ("t,x", [range(3), range(3)], {}, "at least 6 rows"),
        ("t,x", [range(6), [0, 1, np.nan, 3, 4, 5]], {}, "line 4"),
        ("t,x", [range(8), range(8)], {"centre": [1, 0]}, "already places the pivot"),
        ("t,x", [range(8), range(8)], {"heave": {"amplitude": 1, "frequency": 1}}, "either 'motion'"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, header, columns, keys, message):
    with pytest.raises(InputError, match=message):
        measured(tmp_path, header, columns, **keys)
