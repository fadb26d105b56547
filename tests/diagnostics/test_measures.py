import numpy as np
import pytest

from app.data import Observations
from app.diagnostics.accuracy import snapshot_errors
from app.diagnostics.statistics import summarise, zonal_statistics
from app.flow.holding_out import FRAME, PATCH, held_out_errors


def test_equations_14_and_15_and_the_share_on_an_example_worked_by_hand():
    # The whole gradient is (1, 3); the second zone pulls against it.
    split = np.array([0.5, 0.5]), np.zeros(2), np.array([[4.0, 8.0], [-2.0, -2.0]])
    statistics = zonal_statistics(split)
    assert statistics["mu"] == pytest.approx([1.5, 0.5])
    assert statistics["sigma"] == pytest.approx([1.0, 0.0])
    assert statistics["share"] == pytest.approx([1.4, -0.4])
    assert summarise([split], "ab", {})["cosines"]["a"]["b"] == pytest.approx(-3 / np.sqrt(10))


def test_metrics_are_averaged_over_batches_and_not_gradients():
    batches = [(np.array([0.5, 0.5]), np.zeros(2), sign * np.array([[3.0, 0], [1.0, 0]])) for sign in (1, -1)]
    assert summarise(batches, "ab", {})["zones"]["a"]["mu"] == pytest.approx(0.75)


def test_errors_are_averaged_by_snapshot_and_ignore_the_pressures_level():
    times = np.repeat([0.0, 1.0], 2)
    true = {"u": np.array([1.0, -1, 10, -10]), "p": np.array([1.0, 3, 5, 7])}
    errors = snapshot_errors(times, {"u": true["u"] + 0.1, "p": true["p"] + 100 * times + 4}, true, ["p"])
    assert errors["rRMSE"] == pytest.approx({"u": 5.5, "p": 0})
    assert (errors["arRMSE"], errors["aMAE"]) == pytest.approx((2.75, 0.05))


def lattice(field=lambda t, x, y: (t * t, x * x)):
    points = np.mgrid[0:5, 0:20, 0:20].reshape(3, -1).T.astype(float)
    return Observations(points, np.column_stack(field(*points.T)))


def test_interpolation_is_denied_the_held_out_vectors_too():
    observations = lattice()
    t, x, _ = observations.points.T
    kinds = np.select([t == 2, (t == 4) & (x == 7)], [FRAME, PATCH])
    held = {"points": observations.points, "kind": kinds, "measured": observations.velocity}
    errors = held_out_errors(
        held | {"predicted": observations.velocity + np.array([0.3, 0.4])}, observations, 2.0
    )
    # A chord misses a parabola by the square of its half-width.
    assert errors["frames"] == pytest.approx({"network": 0.25, "interpolation": 0.5})
    assert errors["patches"] == pytest.approx({"network": 0.25, "interpolation": 0.5})


def test_support_ends_at_shadows_and_at_the_edges_of_the_record():
    observations = lattice()
    support = observations.select(np.abs(observations.points[:, 1] - 10) > 3).sampling.supports
    asked = {
        (1.5, 3.5, 3.5): True,
        (4, 19, 0): True,
        (1, 10, 5): False,
        (4.5, 3, 3): False,
        (1, 3, -0.5): False,
    }
    assert support(np.array(list(asked), float)).tolist() == list(asked.values())
