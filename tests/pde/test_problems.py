from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import InputError
from app.pde.problem import Condition, Problem, evaluate
from app.pde.problems import AdvectionDispersion, Burgers, Diffusion, Wave
from app.pde.scales import scales_of
from app.physics.fields import Fields


def differenced(exact, points, h=1e-4):
    t, x = points.T
    columns = {"t": t, "x": x, "u": exact(t, x)}
    for axis, (dt, dx) in {"t": (h, 0), "x": (0, h)}.items():
        ahead, behind = exact(t + dt, x + dx), exact(t - dt, x - dx)
        columns[f"u_{axis}"] = (ahead - behind) / (2 * h)
        columns[f"u_{axis}{axis}"] = (ahead - 2 * columns["u"] + behind) / h**2
    return Fields.of(columns)


@pytest.mark.parametrize("parameters", [Diffusion(), Diffusion(diffusion=0.3), Wave(), Wave(speed=0.7)])
def test_closed_forms_solve_their_problems(parameters):
    problem = parameters.problem()
    assert np.abs(problem.equation(differenced(problem.exact, problem.grid(7, 9)))).max() < 1e-3
    for condition in problem.conditions:
        points = problem.edge_points(condition.edge, 9)
        measured = condition.measure(differenced(problem.exact, points))
        np.testing.assert_allclose(measured, evaluate(condition.value, *points.T), atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(*[st.floats(-6, 6).map(lambda power: 10**power)] * 3)
def test_scales_follow_the_units(metre, second, mole):
    base = AdvectionDispersion()
    converted = AdvectionDispersion(
        duration=base.duration * second,
        length=metre,
        velocity=base.velocity * metre / second,
        dispersivity=base.dispersivity * metre,
        diffusion=base.diffusion * metre**2 / second,
        concentration=mole,
        pulse_start=base.pulse_start * second,
        pulse_end=base.pulse_end * second,
        pulse_rate=base.pulse_rate / second,
    )
    before, after = scales_of(base.problem()), scales_of(converted.problem())
    np.testing.assert_allclose(after[:3], np.multiply(before[:3], [mole, mole, mole / second]))
    np.testing.assert_allclose(after.conditions, np.multiply(before.conditions, [mole, mole, mole / metre]))


def test_a_source_sets_the_size_where_the_conditions_are_constant():
    conditions = [Condition(edge, "u", 300) for edge in ("initial", "left", "right")]
    scales = scales_of(Problem("heated", (0, 1e6), (-1, 1), lambda f: f.u_t - f.u_xx - 40, conditions))
    assert scales[:2] == pytest.approx((300, 40), rel=1e-3)  # the steady rise is 20


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"x": (1, 0)}, r"x must be \(low, high\)"),
        (lambda: {"conditions": []}, "at least one condition"),
        (lambda: {"conditions": [Condition("top", "u")]}, "initial, left, right"),
        (lambda: {"conditions": [Condition("left", "u_xxx")]}, "unknown quantity"),
        (lambda: {"conditions": [Condition("left", "u", np.nan)]}, "left condition is not finite"),
        (lambda: {"conditions": [Condition("left", "u", weight=0)]}, "weight"),
        (lambda: {"equation": lambda f: f.v_t}, "unknown quantity 'v_t'"),
        (lambda: {"equation": lambda f: f.x}, "depends on u"),
        (lambda: {"equation": lambda f: [f.u, f.u_t]}, "one column"),
    ],
)
def test_a_wrong_statement_names_its_fault(change, cause):
    with pytest.raises(InputError, match=cause):
        scales_of(replace(Burgers().problem(), **change()))
