"""What every wall, set of equations and task must satisfy. A new kind joins its list of cases."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy.special import ellipe

from app.flow.cases import reconstruct_request
from app.geometry import Body, Space, Wall, wall_distance
from app.geometry.open_wall import OpenWall, WallLine, WallSheet
from app.geometry.outlines import Outlines
from app.geometry.space import norm, points_at
from app.geometry.vectors import quarter_turn
from app.pde.settings import solve_request
from app.physics.equations import Axisymmetric, AxisymmetricMean, Equations, NavierStokes, ReynoldsAveraged
from app.physics.exact import Beltrami, HillsVortex
from app.physics.fields import Fields, names_used
from app.runs.folder import RunFolder
from app.runs.migration import TASKS, task_of
from tests.support import CYLINDER, VORTEX, box_mesh, outlines_of

TIMES = np.array([0.1, 0.35, 0.8])
STEP = 1e-4


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def slope(function, places):
    """The gradient along the last axis of `places`, by central differences."""
    steps = STEP * np.eye(places.shape[-1])
    return np.stack([(function(places + h) - function(places - h)) / (2 * STEP) for h in steps], axis=-1)


# Walls


class WallCase(NamedTuple):
    name: str
    wall: Wall
    perimeter: float
    enclosed: float | None = None  # the area, if the wall is closed


SWING = {"amplitude": 0.3, "frequency": 0.5, "phase": 0.4}
RECORD = np.linspace(0, 1, 41)
CORNER = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)]
TUMBLE = {"pivot": (0.2, 0.1, -0.3), **dict.fromkeys(("sway", "heave", "pitch", "yaw", "roll"), SWING)}


def sheared(material):
    """An ellipse whose axes turn, as under a shear that goes round, so that it keeps its size."""

    def outline(t, around):
        turn = np.exp(0.5j * np.sin(2 * t))
        return 0.3 * t + 0.75 * np.exp(1j * around) + 0.25 * turn * np.exp(-1j * around)

    return Outlines(
        shape="outlines", vertices=outlines_of(outline, RECORD, material), material=material, on_clock=True
    ).wall()


WALLS = [
    WallCase("circle at rest", Body(shape="circle", diameter=2, centre=(1, -3)), 2 * np.pi, np.pi),
    WallCase(
        "heaving ellipse",
        Body(shape="ellipse", chord=2, thickness=0.5, angle="20 deg", heave=SWING),
        4 * ellipe(1 - 0.25**2),
        np.pi / 4,
    ),
    WallCase(
        "pitching airfoil",
        Body(shape="naca", code="0012", chord=1, pivot=(-0.25, 0), pitch=SWING, surge=SWING),
        2.0395,
        0.0817,
    ),
    WallCase(
        "hollow polygon, clockwise, with a measured motion",
        Body(shape="polygon", vertices=CORNER[::-1], motion={"t": RECORD, "x": RECORD**2, "angle": RECORD}),
        8,
        3,
    ),
    WallCase("floor", OpenWall(WallLine(vertices=[(-1, 0), (2, 0)], fluid="left")), 3),
    WallCase(
        "step", OpenWall(WallLine(vertices=[(3, 0), (1, 0), (1, 1), (-2, 1)], fluid="right", seen=(1, 5))), 4
    ),
    WallCase("ellipse that is sheared, by its outlines", sheared(material=True), 4 * ellipe(0.75), np.pi / 2),
    WallCase("the same, traced anew in each frame", sheared(material=False), 4 * ellipe(0.75), np.pi / 2),
    WallCase("tumbling sphere", Body(shape="sphere", diameter=2, **TUMBLE), 4 * np.pi, 4 * np.pi / 3),
    WallCase("tumbling brick", Body(shape="mesh", vertices=box_mesh(2, 1, 0.5), **TUMBLE), 7, 1),
    WallCase("floor in space", WallSheet(vertices=[(0, 0, 0), (3, 0, 0), (3, 2, 0), (0, 2, 0)]).wall(), 6),
]
CLOSED = [case for case in WALLS if case.enclosed]


def share_of(surface, holds):
    """The share of the area on which something holds. A panel that spans a corner is a chord of the wall."""
    return np.average(holds, weights=surface.areas)


@each(WALLS)
def test_the_distance_is_zero_on_a_wall_and_negative_behind_it(case):
    wall, surface, t = case.wall, case.wall.surface(TIMES), TIMES[:, None]
    assert np.abs(wall.signed_distance(t, surface.places)).max() < 1e-3 * wall.length
    offset = 1e-3 * wall.length * surface.normals
    assert not wall.contains(t, surface.places + offset).any()
    assert share_of(surface, wall.contains(t, surface.places - offset)) > 0.99
    places = np.random.default_rng(0).normal(wall.pivot(TIMES[0]), wall.length, (500, wall.dimensions))
    np.testing.assert_array_equal(wall.contains(TIMES[0], places), wall.signed_distance(TIMES[0], places) < 0)
    points, reach = points_at(TIMES[0], places), 0.3 * wall.length
    np.testing.assert_allclose(
        wall_distance([wall], points, reach).clip(max=reach),
        wall.signed_distance(TIMES[0], places).clip(max=reach),
        atol=1e-5,
    )


@each(WALLS)
def test_normals_are_unit_and_are_the_gradient_of_the_distance(case):
    wall, surface = case.wall, case.wall.surface(TIMES)
    np.testing.assert_allclose(norm(surface.normals), 1)
    above = surface.places + 2e-3 * wall.length * surface.normals
    gradient = slope(lambda places: wall.signed_distance(TIMES[:, None], places), above)
    assert share_of(surface, norm(gradient - surface.normals) < 0.02) > 0.98


@each(WALLS)
def test_panels_run_along_the_wall_and_their_areas_sum_to_its_perimeter(case):
    places, normals, areas, _ = case.wall.surface(TIMES)
    assert (areas > 0).all()
    np.testing.assert_allclose(areas.sum(axis=1), case.perimeter, rtol=2e-3)
    if case.wall.dimensions == 2:
        onward = np.sum(np.diff(places, axis=1) * quarter_turn(normals[:, 1:] + normals[:, :-1]), -1)
        assert (np.sign(onward) == (1 if case.wall.closed else np.sign(onward[0, 0]))).all()


@each(WALLS)
def test_panel_velocities_are_those_of_the_motion(case):
    wall, surface = case.wall, case.wall.surface(TIMES)
    travelled = wall.surface(TIMES + STEP).places - wall.surface(TIMES - STEP).places
    np.testing.assert_allclose(surface.velocities, travelled / (2 * STEP), atol=1e-5)
    np.testing.assert_allclose(surface.velocities, wall.velocity(TIMES[:, None], surface.places), atol=1e-3)
    assert wall.moves == surface.velocities.any()
    assert norm(surface.velocities).max() <= 1.01 * wall.peak_speed


@each(WALLS)
def test_chosen_panels_and_single_times_agree_with_the_whole_surface(case):
    whole, which = case.wall.surface(TIMES, 64), np.array([5, 0, 63])
    chosen, single = case.wall.panels(TIMES, 64, which), case.wall.surface(TIMES[1], 64)
    for part, some, one in zip(whole, chosen, single, strict=True):
        np.testing.assert_allclose(some, part[np.arange(len(TIMES)), which], atol=1e-12)
        np.testing.assert_allclose(one, part[1], atol=1e-12)


@each(WALLS)
def test_the_extremes_span_the_wall(case):
    places, extremes = case.wall.surface(TIMES).places, case.wall.extremes(TIMES)
    for reach in (np.min, np.max):
        np.testing.assert_allclose(
            reach(extremes, axis=1),
            reach(places, axis=1),
            atol=0.015 * case.wall.dimensions * case.wall.length,
        )


@each(WALLS)
def test_features_are_finite_and_follow_the_wall(case):
    origins, turns, states, harmonics, amplitudes = case.wall.features(TIMES)
    axes = case.wall.dimensions
    assert origins.shape == case.wall.pivot(TIMES).shape == (len(TIMES), axes) and len(states) == len(TIMES)
    np.testing.assert_allclose(turns @ turns.swapaxes(1, 2), [np.eye(axes)] * len(TIMES), atol=1e-12)
    if amplitudes is not None:
        modal = ("poles", "coefficients", "constants")
        harmonics = harmonics._replace(
            **{n: np.tensordot(amplitudes[1], getattr(harmonics, n), 1) for n in modal}
        )
    coordinates = harmonics.at(
        np.vstack([np.random.default_rng(0).normal(size=(500, axes)), harmonics.poles])
    )
    assert all(np.isfinite(part).all() for part in (origins, states, coordinates))
    # The first coordinate rises from about zero on the wall.
    surface = case.wall.surface(TIMES[1])
    on, off = (
        harmonics.at(
            (surface.places + h * case.wall.length * surface.normals - origins[1])
            @ turns[1].T
            / case.wall.length
        )[:, 0]
        for h in (0, 0.05)
    )
    assert np.abs(on).mean() < 0.3 * off.mean()


@each(CLOSED)
def test_a_closed_wall_encloses_its_area_and_feels_no_uniform_pressure(case):
    places, normals, areas, velocities = case.wall.surface(TIMES)
    arms = places - places.mean(axis=1, keepdims=True)
    enclosed = np.einsum("tn,tni,tni->t", areas, arms, normals) / case.wall.dimensions
    np.testing.assert_allclose(enclosed, case.enclosed, rtol=3e-3)
    np.testing.assert_allclose(np.einsum("tn,tni->ti", areas, normals), 0, atol=1e-3 * case.perimeter)
    flux = np.einsum("tn,tni,tni->t", areas, velocities, normals)
    np.testing.assert_allclose(flux, 0, atol=1e-3 * case.perimeter)


@each(CLOSED)
def test_the_control_volume_of_a_closed_wall_surrounds_it(case):
    wall, reach = case.wall, case.wall.length / 4
    for t, (places, volumes, slopes) in zip(TIMES, wall.volumes(TIMES, reach), strict=True):
        distance = wall.signed_distance(t, places)
        assert distance.min() > -0.01 * wall.length and distance.max() < 1.3 * reach
        # By parts, the integral of x · ∇w is minus that of w for each axis, and w is one inside the body.
        assert -np.sum(places * slopes) / wall.dimensions == pytest.approx(
            volumes.sum() + case.enclosed, rel=0.01
        )


# Equations


class EquationsCase(NamedTuple):
    name: str
    equations: Equations
    solution: Callable[..., dict[str, Any]]  # each field by name, from the coordinates
    shear: Callable[..., Any] | None = None  # the xy component of the stress, where it has a closed form


def vortex(t, x, y):
    u, v, p = VORTEX.fields(t, x, y)
    return {"u": u, "v": v, "p": 1000 * p}


def channel(t, x, y):
    """Poiseuille's flow, for a viscosity of 0.3 and a density of 2."""
    return {"u": 1 - y**2, "v": 0 * x, "p": -1.2 * x}


def kovasznay(t, x, y):
    """A steady flow in which advection, pressure and a viscosity of 1/40 all count."""
    rate = 20 - np.sqrt(20**2 + 4 * np.pi**2)
    decay, angle = np.exp(rate * x), 2 * np.pi * y
    return {
        "u": 1 - decay * np.cos(angle),
        "v": rate / (2 * np.pi) * decay * np.sin(angle),
        "p": -(decay**2) / 2,
    }


def turbulent_channel(t, x, y):
    """Viscous and turbulent shear together balance the pressure's fall, and p + ρ vv is uniform across."""
    stresses = {"uu": 0.3 * x * y, "vv": 0.2 * y**2, "uv": 0.5 * y - 0.15 * y**2}
    return {"u": 1 - y**2, "v": 0 * x, "p": -2.2 * x - 0.4 * y**2} | stresses


def swirling_pipe(t, x, y):
    """Hagen and Poiseuille's flow about the axis y = -1, which also turns as a solid."""
    return {"u": 4 - (y + 1) ** 2, "v": 0 * x, "p": -2.4 * x + (y + 1) ** 2, "w": y + 1}


def turbulent_pipe(t, x, y):
    r = y + 1
    stresses = {"uu": 0.1 * x, "vv": r**2, "uv": 0.5 * r, "ww": 2 * r**2}
    return {"u": 4 - r**2, "v": 0 * x, "p": -4.6 * x - r**2} | stresses


def hills_vortex(t, x, y):
    """Its inside, where a viscosity of 0.3 only adds a uniform pressure gradient."""
    u, v, p = HillsVortex().fields(t, x - 0.55, y - 1.05)
    return {"u": u, "v": v, "p": p + 0.3 * 15 * x}


FINE = {"length": 1e-4, "speed": 0.01}  # a small core, with residuals of order one
STEADY = Space(clock=False)
BELTRAMI = Beltrami(viscosity=0.05, wavenumber=2.0)
EQUATIONS = [
    EquationsCase(
        "Beltrami's flow",
        NavierStokes(0.05, space=Space(("x", "y", "z"))),
        lambda *at: dict(zip("uvwp", BELTRAMI.fields(*at), strict=True)),
    ),
    EquationsCase("Taylor's vortex", NavierStokes(VORTEX.viscosity, 1000.0, 0.5, 2.0), vortex),
    EquationsCase("channel", NavierStokes(0.3, 2.0, space=STEADY), channel, lambda t, x, y: -1.2 * y),
    EquationsCase("Kovasznay's flow", NavierStokes(1 / 40, space=STEADY), kovasznay),
    EquationsCase(
        "turbulent channel",
        ReynoldsAveraged(0.3, 2.0, space=STEADY),
        turbulent_channel,
        lambda t, x, y: -2.2 * y + 0.3 * y**2,
    ),
    EquationsCase("Hill's vortex", Axisymmetric(0.3, space=STEADY, axis=1.05, **FINE), hills_vortex),
    EquationsCase(
        "swirling pipe", Axisymmetric(0.3, 2.0, space=STEADY, measured=("w",), axis=-1, **FINE), swirling_pipe
    ),
    EquationsCase(
        "turbulent pipe",
        AxisymmetricMean(0.3, 2.0, space=STEADY, measured=("ww",), axis=-1, **FINE),
        turbulent_pipe,
    ),
]


def sampled(case, solution=None):
    """Random points, and there the coordinates and only the derivatives that the equations declare."""
    coordinates, solution = case.equations.space.coordinates, solution or case.solution
    points = np.random.default_rng(0).uniform(0.2, 0.9, (50, len(coordinates)))

    def column(name, at):
        field, _, suffix = name.partition("_")
        if suffix == "laplacian":
            return sum(column(f"{field}_{axis}{axis}", at) for axis in coordinates[1:])
        if suffix:
            lower = name[:-1].removesuffix("_")
            return slope(lambda moved: column(lower, moved), at)[:, coordinates.index(suffix[-1])]
        return solution(*at.T)[field]

    columns = {name: column(name, points) for name in case.equations.derivatives}
    return points, Fields.of(columns | dict(zip(coordinates, points.T, strict=True)))


def largest_residual(equations, f):
    return max(np.abs(column).max() for column in equations.residuals(f).values())


@each(EQUATIONS)
def test_residuals_vanish_on_an_exact_solution_and_on_no_disturbed_one(case):
    assert largest_residual(case.equations, sampled(case)[1]) < 1e-5
    for field in case.equations.fields:

        def disturbed(*at, field=field):
            exact = case.solution(*at)
            size = case.equations.density if field == "p" else 1
            return exact | {field: exact[field] + 0.1 * size * np.prod(at[1:], axis=0)}

        assert largest_residual(case.equations, sampled(case, disturbed)[1]) > 1e-3, field


@each(EQUATIONS)
def test_equations_name_their_fields_and_residuals(case):
    equations, space, (points, f) = case.equations, case.equations.space, sampled(case)
    assert equations.fields[: len(space.axes)] == space.components and "p" in equations.fields
    assert set(equations.fields) == set(case.solution(*points.T)) <= set(equations.derivatives)
    residuals = equations.residuals(f)
    assert {"continuity", *(f"momentum_{axis}" for axis in space.axes)} <= set(residuals)
    assert all(np.shape(column) == (len(points),) for column in residuals.values())
    # The evidence for the verdict reads these three terms by name.
    assert {"linear", "advection", "pressure"} <= set(equations.momentum(f))
    assert all(len(columns) == len(space.axes) for columns in equations.momentum(f).values())
    assert space.clock or "time_scale" not in equations.checks


@each(EQUATIONS)
def test_the_stress_is_symmetric_and_grows_with_the_density(case):
    (points, f), axes = sampled(case), len(case.equations.space.axes)
    stress = case.equations.stress(f)
    assert stress.shape == (len(points), axes, axes) and stress.any()
    np.testing.assert_allclose(stress, stress.swapaxes(1, 2))
    np.testing.assert_allclose(
        replace(case.equations, density=3 * case.equations.density).stress(f), 3 * stress
    )
    if case.shear:
        np.testing.assert_allclose(stress[:, 0, 1], case.shear(*points.T), rtol=1e-6)


# Tasks


class TaskCase(NamedTuple):
    name: str
    request: Callable[[], Any]  # gives the settings that a run starts with
    given: Callable[[], dict[str, Any]] = dict  # gives what is held in memory


def vectors(flow, times=(0.0, 0.1, 0.2, 0.3)):
    """Vectors round a unit cylinder, in memory."""
    places = np.stack(np.meshgrid(*[np.linspace(-1.3, 1.3, 24)] * 2), axis=-1).reshape(-1, 2)
    t, x, y = points_at(times, places[norm(places) > 0.52]).T
    return {"data": dict(zip("txyuv", (t, x, y, *flow(t, x, y)[:2]), strict=True))}


def flow_request(viscosity, **tables):
    training = {"steps": 10, "widths": [4], "pressure_widths": [4], "fourier_features": 2}
    training |= tables.pop("training", {})
    tables |= {"fluid": {"viscosity": viscosity}, "training": training}
    return reconstruct_request(None, None, None, tables)


SHAKEN = {"shape": "circle", "diameter": 1.0, "surge": {"amplitude": 0.01, "frequency": 1.0}}
TASK_CASES = [
    TaskCase("flow round a body", lambda: flow_request(0.1, body=SHAKEN), lambda: vectors(CYLINDER.fields)),
    TaskCase(
        "steady flow, drawn as in the paper",
        lambda: flow_request(0.3, data={"steady": True}, training={"draws": "uniform"}),
        lambda: vectors(lambda *at: list(channel(*at).values()), [0.0]),
    ),
    TaskCase("PDE", lambda: solve_request("wave", None, None, {"training": {"widths": [4], "grid": [5, 5]}})),
]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Gives a case's task, as its folder alone describes it after the first stage, and its blueprint."""

    @cache
    def prepare(case):
        folder = RunFolder.create(tmp_path_factory.mktemp("task"), "", case.request())
        folder.save(task_of(folder, **case.given()).prepare())
        return (task := task_of(folder)), task.blueprint()

    return prepare


def test_every_kind_of_task_has_a_case():
    assert {TASKS[case.request().run.command] for case in TASK_CASES} == set(TASKS.values())


@each(TASK_CASES)
def test_preparing_settles_the_settings_and_can_be_repeated(case, prepared):
    task, _ = prepared(case)
    assert task.settings.training.steps and task.settings.training.zonal_interval is not None
    settings, metrics = task.store.settings_table(), task.store.read_metrics()
    task.store.save(task.prepare())
    assert (task.store.settings_table(), task.store.read_metrics()) == (settings, metrics)
    assert task.windows() == task.members() == []


@each(TASK_CASES)
def test_terms_have_names_roles_and_points_in_the_space_of_the_task(case, prepared):
    task, plan = prepared(case)
    names, roles = [term.name for term in plan.terms], [term.role for term in plan.terms]
    assert len(set(names)) == len(names) and set(names) <= set(task.residuals())
    assert (
        "equation" in roles and set(roles) - {"equation"} and set(roles) <= {"data", "equation", "condition"}
    )
    assert not plan.robust or roles[0] == "data"
    assert any(term.zonal for term in plan.terms)
    assert tuple(plan.predictor.coordinates) == task.space.coordinates
    for term in plan.terms:
        assert term.points.shape[1:] == (len(task.space.coordinates),) and np.isfinite(term.points).all()
        assert all(len(column) == len(term.points) for column in (term.known or {}).values())
        assert term.weight > 0 and task.zones.label(term.points).max() < len(task.zones.names)


def columns_of(residual):
    return np.array(list(residual.values()) if isinstance(residual, dict) else residual)


@each(TASK_CASES)
def test_the_untrained_model_gives_every_term_a_finite_residual(case, prepared):
    task, plan = prepared(case)
    for term in plan.terms:
        points = term.points[:8]
        given = {name: column[:8] for name, column in (term.known or {}).items()}
        given |= dict(zip(task.space.coordinates, points.T, strict=True))
        names = [name for name in names_used(term.residual, np.ones(8)) if name not in given]
        columns = plan.predictor.derive(points, names)
        f = Fields.of({name: np.asarray(column, float) for name, column in (given | columns).items()})
        own, by_name = (columns_of(residual(f)) for residual in (term.residual, task.residuals()[term.name]))
        np.testing.assert_equal(own, by_name)
        assert np.isfinite(own).all() and own.any() and own.shape[-1] == len(points)
