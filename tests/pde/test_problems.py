from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import InputError
from app.pde.problem import Condition, Problem
from app.pde.problems import (
    AdvectionDispersion,
    Burgers,
    Diffusion,
    KortewegDeVries,
    Kovasznay,
    PeriodicWave,
    Wave,
)
from app.pde.scales import fields_of, scales_of


def differenced(problem, points, h=1e-4):
    steps = dict(zip(problem.space.coordinates, h * np.eye(points.shape[1]), strict=True))
    columns = dict(zip(steps, points.T, strict=True)) | problem.exact_at(points)
    for name, axis in product(problem.fields, problem.variables):
        ahead, behind = (problem.exact_at(points + way * steps[axis])[name] for way in (1, -1))
        columns[f"{name}_{axis}"] = (ahead - behind) / (2 * h)
        columns[f"{name}_{axis}{axis}"] = (ahead - 2 * columns[name] + behind) / h**2
    return fields_of(problem, columns)


@pytest.mark.parametrize(
    "parameters",
    [
        Diffusion(diffusion=0.3),
        Wave(),
        Wave(speed=0.7),
        PeriodicWave(speed=2),
        KortewegDeVries(),
        Kovasznay(),
    ],
)
def test_closed_forms_solve_their_problems(parameters):
    problem = parameters.problem()
    assert np.abs(problem.residuals(differenced(problem, problem.grid(7, 9)))).max() < 1e-3
    for condition in problem.conditions:
        points = problem.edge_points(condition.edge, 9)
        measured = condition.measure(differenced(problem, points))
        np.testing.assert_allclose(measured, problem.evaluate(condition.value, points), atol=1e-9)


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
    np.testing.assert_allclose(after.offsets["u"], before.offsets["u"] * mole)
    np.testing.assert_allclose(after.sizes["u"], before.sizes["u"] * mole)
    np.testing.assert_allclose(after.equations, np.multiply(before.equations, mole / second))
    np.testing.assert_allclose(after.conditions, np.multiply(before.conditions, [mole, mole, mole / metre]))


def test_a_source_sets_the_size_where_the_conditions_are_constant():
    conditions = [Condition(edge, "u", 300) for edge in ("initial", "left", "right")]
    scales = scales_of(Problem("heated", (0, 1e6), (-1, 1), lambda f: f.u_t - f.u_xx - 40, conditions))
    assert (scales.offsets["u"], scales.sizes["u"]) == pytest.approx((300, 40), rel=1e-3)  # the rise is 20


def test_a_field_without_stated_values_takes_its_size_from_the_equations():
    """A sound wave's velocity is its pressure over the impedance."""
    sizes = scales_of(PeriodicWave(speed=300, duration=2 / 300).problem()).sizes
    assert 0.2 < sizes["u"] / (sizes["p"] / 300) < 5


def test_data_reads_the_same_from_a_grid_a_table_and_columns_with_gaps():
    t, x = np.meshgrid([0.0, 1.0], [-1.0, 0.0, 1.0])
    flat = {"t": t.ravel(), "x": x.ravel(), "u": (t + x).ravel()}
    gaps = {"t": [*flat["t"], 0.5], "x": [*flat["x"], 0.5], "u": np.append(flat["u"], np.nan)[:, None]}
    for data in ({"t": t, "x": x, "u": t + x}, pd.DataFrame(flat), gaps):
        points, values = replace(Burgers().problem(), data=data).measured
        np.testing.assert_equal([*points.T, values["u"]], list(flat.values()))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: {"x": (1, 0)}, r"x must be \(low, high\)"),
        (lambda: {"conditions": []}, "at least one condition"),
        (lambda: {"conditions": [Condition("up", "u")]}, "initial, left, right"),
        (lambda: {"conditions": [Condition("top", "u")]}, "it has no y"),
        (lambda: {"periodic": "x"}, "'left', since it is periodic in x"),
        (lambda: {"periodic": "z"}, "unknown axis 'z'"),
        (lambda: {"fields": ("u", "u_2")}, "cannot be called 'u_2'"),
        (lambda: {"unknowns": {"u_x": 1}}, "cannot be called 'u_x'"),
        (lambda: {"unknowns": {"k": None}}, "finite number"),
        (lambda: {"conditions": [Condition("left", "u", lambda x: x)]}, "must take t, x"),
        (lambda: {"data": {"x": [0], "u": [1]}}, "data needs t, x"),
        (lambda: {"data": {"t": [0], "x": [0], "v": [1]}}, "unknown column 'v'"),
        (lambda: {"data": {"t": [0, 1], "x": [0, 1, 1], "u": 1}}, "one shape"),
        (lambda: {"data": {"t": [2], "x": [0], "u": [1]}}, "outside"),
        (lambda: {"data": {"t": [0], "x": [0], "u": ["one"]}}, "numbers"),
        (lambda: {"exact": lambda t, x: [t, x]}, "exact must give u"),
        (lambda: {"equation": lambda f: f.u_t + f.u_xxx}, "add a field v"),
        (lambda: {"equation": lambda f: 1j * f.u_t}, "real numbers"),
        (lambda: {"conditions": [Condition("left", "u_xxx")]}, "unknown quantity"),
        (lambda: {"conditions": [Condition("left", "u", np.nan)]}, "left condition is not finite"),
        (lambda: {"conditions": [Condition("left", "u", weight=0)]}, "weight"),
        (lambda: {"equation": lambda f: f.v_t}, "unknown quantity 'v_t'"),
        (lambda: {"equation": lambda f: f.x}, "depends on u"),
        (lambda: {"equation": lambda f: np.stack([f.u, f.u_t])}, "one column"),
    ],
)
def test_a_wrong_statement_names_its_fault(change, cause):
    with pytest.raises(InputError, match=cause):
        scales_of(replace(Burgers().problem(), **change()))
