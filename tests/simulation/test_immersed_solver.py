from collections import deque

import numpy as np
import pytest

from app.errors import WakelensError
from app.geometry import Body
from app.physics.exact import TaylorVortex
from app.runtime import tf
from app.simulation.grid import Axis, Grid
from app.simulation.operators import PoissonSolver
from app.simulation.solver import Solver


def stretched(cells):
    axis = Axis(0.8 * np.sinh(np.linspace(-2, 2, cells + 1)))
    return Grid((axis, axis))


def test_second_order_on_a_stretched_grid():
    exact = TaylorVortex(0.005, radius=0.3, centre=(0.2, -0.1), stream=(-1.0, 0.4))
    errors = []
    for grid in (stretched(48), stretched(96)):
        nodes = [np.meshgrid(*grid.nodes(component)) for component in (0, 1, None)]
        initial = [exact.fields(0, *nodes[c])[c] - exact.stream[c] for c in (0, 1)]
        (last,) = deque(Solver(grid, [], exact.viscosity, exact.stream, (0, 0.4)).steps(initial), maxlen=1)
        velocity = last.field(1) + exact.stream[1] - exact.fields(last.t, *nodes[1])[1]
        pressure = last.field(None) - exact.fields(last.middle, *nodes[2])[2]
        errors.append([velocity.std(), pressure.std()])
    assert (np.log2(np.divide(*errors)) > 1.8).all()
    assert max(errors[1]) < 2e-3
    assert 0.4 <= last.middle < 0.41  # the last batch of steps stops at the end


@pytest.mark.parametrize("columns", [9, 64, 77])
def test_the_pressure_solve_is_exact_for_any_number_of_columns(columns):
    x, y = stretched(columns).axes[0], stretched(12).axes[1]
    pressure = np.random.default_rng(0).normal(size=(12, columns))
    pressure -= np.average(pressure, weights=np.outer(y.widths, x.widths))

    def second_difference(field, axis):
        return np.diff(np.diff(field) / axis.gaps[1:-1], prepend=0, append=0) / axis.widths

    source = second_difference(pressure, x) + second_difference(pressure.T, y).T
    solved = PoissonSolver(Grid((x, y)))(tf.constant(source, tf.float32))
    np.testing.assert_allclose(solved, pressure, atol=1e-4)


def test_a_flow_that_blows_up_stops_with_a_message():
    grid = stretched(16)
    noise = list(np.random.default_rng(0).normal(size=(2, *grid.shape)))
    with pytest.raises(WakelensError, match="diverged at t ="):
        deque(Solver(grid, [], -1.0, (0, 0), (0, 10)).steps(noise), maxlen=0)


def test_the_force_is_the_same_whether_the_body_or_the_fluid_moves():
    shape = {"shape": "naca", "code": "2420", "chord": 1.0, "angle": "-15 deg"}
    t = np.linspace(0, 1, 8)
    towed = Body(**shape, motion={"t": t, "x": -t})
    patch = np.array([[-1.35, -0.4], [0.75, 0.4]])
    grid = Grid.stretched(1 / 48, patch, 1 / 24, patch, 20)
    forces = []
    for body, stream in ((Body(**shape), (1, 0)), (towed, (0, 0))):
        steps = Solver(grid, [body], 0.01, stream, (0, 0.6)).steps()
        forces.append(np.mean([step.forces[0] for step in steps if step.t > 0.3], axis=0))
    assert forces[0].min() > 0.1  # drag, and lift from a nose that points up
    np.testing.assert_allclose(forces[1], forces[0], rtol=0.03)


def test_the_grid_is_uniform_in_the_patch_and_grows_smoothly():
    patch, window = np.array([[-1, 0], [1, 0.5]]), np.array([[-2, -1], [6, 0.2]])
    for axis, (low, high) in zip(Grid.stretched(0.02, patch, 0.05, window, 30).axes, patch.T, strict=True):
        np.testing.assert_allclose(axis.widths[(axis.centres > low) & (axis.centres < high)], 0.02)
        assert np.abs(np.diff(np.log(axis.widths))).max() < 0.12
        assert min(-axis.edges[0], axis.edges[-1]) > 30
