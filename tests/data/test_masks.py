"""Bodies are recovered from the holes that they leave in flows with known answers."""

from dataclasses import replace

import numpy as np
import pytest

from app.data import Observations
from app.data.checks.holes import check_holes
from app.data.checks.rasters import Rasters
from app.data.masks import find_bodies
from app.geometry import Body
from app.geometry.outlines import Outlines
from app.geometry.space import Space, lattice, points_at
from app.physics.exact import JoukowskiAirfoil

SPACING = 0.04
TIMES = np.linspace(0, 1, 17)
HEAVE = {"amplitude": 0.15, "frequency": 1.0}
ELLIPSE = {"shape": "ellipse", "chord": 1.0, "thickness": 0.3}
HEAVING = Body(**ELLIPSE, heave=HEAVE)


def potential(body):
    """A unit stream past an ellipse that moves and turns (Milne-Thomson, chapter 9); NaN inside it."""
    a, b = body.length / 2, getattr(body.table, "thickness", body.length) / 2

    def flow(t, x, y):
        turn, rate = np.exp(1j * body.pose(t)[:, 2]), body.pose(t, 1)[:, 2]
        middle = body.to_world(t, -np.array(body.table.pivot))
        z, own = (x + 1j * y - middle @ (1, 1j)) / turn, (body.velocity(t, middle) @ (1, 1j) - 1) / turn
        root = z * np.sqrt(1 - (a * a - b * b) / z**2)
        zeta = (z + root) / (a + b)
        slope = ((b * own.real + 1j * a * own.imag) / zeta + 0.5j * rate * (a * a - b * b) / zeta**2) / root
        return np.where(abs(zeta) < 1, np.nan, 1 + slope.conj() * turn)

    return flow


def layered(body, thickness=0.1):
    """A velocity that passes from the wall's to a unit stream through a layer, as under no-slip."""

    def flow(t, x, y):
        places = np.column_stack([x, y])
        distance, wall = body.signed_distance(t, places), body.velocity(t, places) @ (1, 1j)
        normal = body.signed_distance(t, places + np.array([1e-4, 0])) - distance
        normal = np.exp(
            1j * np.angle(normal + 1j * (body.signed_distance(t, places + np.array([0, 1e-4])) - distance))
        )
        relative, share = (1 - wall) / normal, np.tanh(distance / thickness)
        inner = normal * (relative.real * np.tanh(distance / 0.3) ** 2 + 1j * relative.imag * share)
        return np.where(distance < 0, np.nan, wall + inner)

    return flow


def observed(flow, times=TIMES, dark=None, points=None, **details):
    if points is None:
        points = points_at(times, lattice([np.arange(-1.013, 1, SPACING), np.arange(-0.707, 0.7, SPACING)]))
    velocity = flow(*points.T)
    if dark:
        velocity[dark(*points.T)] = np.nan
    return Observations.from_arrays(points, np.column_stack([velocity.real, velocity.imag]), **details)


def stream(t, x, y):
    return np.ones(len(t), complex)


def errors(table, body, times=TIMES):
    """The root mean square error of the wall in spacings, and the relative error of its velocity."""
    surface = Body(**table).surface(times, 100)
    true = body.velocity(times[:, None], surface.places)
    distances = body.signed_distance(times[:, None], surface.places)
    position = np.sqrt(np.average(distances**2, weights=surface.areas)) / SPACING
    return position, np.linalg.norm(surface.velocities - true) / (np.linalg.norm(true) or 1)


def said(findings, level):
    assert {finding.name for finding in findings} == {"mask"}
    return " ".join(finding.message for finding in findings if finding.level == level)


def under(t, x, y, width=0.15):
    return (abs(x) < width) & (y < HEAVING.pose(t)[:, 1])


def spoilt(t, x, y):
    """The heaving ellipse's flow with noise, 2% of outliers and 10% of dropouts."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(t), 2)) @ (1, 1j) * np.where(rng.random(len(t)) < 0.02, 2, 0.03)
    return np.where(rng.random(len(t)) < 0.1, np.nan, potential(HEAVING)(t, x, y) + noise)


@pytest.mark.parametrize(
    ("flow", "dark", "warning"),
    [
        (lambda *at: np.nan_to_num(potential(HEAVING)(*at)), None, ""),
        (spoilt, None, ""),
        (lambda t, *xy: np.where(np.isin(t, TIMES[[5, 11]]), 1, potential(HEAVING)(t, *xy)), None, "2 of 17"),
        (potential(HEAVING), under, "casts a shadow"),
        (potential(HEAVING), lambda t, x, y: np.hypot(x - 0.2, y - 0.38) < 0.12, "dropouts"),
    ],
    ids=["zeros", "spoilt", "missing frames", "shadow", "touching a patch"],
)
def test_a_heaving_ellipse_is_found_well_within_a_spacing(flow, dark, warning):
    (table,), findings = find_bodies(observed(flow, dark=dark), [])
    position, velocity = errors(table, HEAVING)
    assert position < 0.1 and velocity < 0.03 and set(table["motion"]) == {"t", "y"}
    assert warning in said(findings, "warning") if warning else not said(findings, "warning")


def test_a_short_shadow_draws_a_warning():
    def shadow(t, x, y):
        return (abs(x) < 0.1) & (y < 0) & (y > -0.35)

    data = observed(layered(Body(**ELLIPSE)), TIMES[:1], shadow)
    assert "may include a shadow" in said(find_bodies(data, [])[1], "warning")


def test_a_pitching_foil_gives_its_pivot_and_its_sharp_edge():
    foil = Body(shape="naca", code="0015", chord=1, pivot=(-0.25, 0), pitch=HEAVE | {"amplitude": 0.25})
    (table,), _ = find_bodies(observed(layered(foil)), [])
    position, velocity = errors(table, foil)
    assert position < 0.1 and velocity < 0.04 and set(table["motion"]) == {"t", "angle"}
    assert table["centre"] == pytest.approx([-0.25, 0], abs=SPACING / 2)
    assert np.max(table["vertices"]) == pytest.approx(0.75, abs=SPACING)


def test_a_steady_airfoil_rests():
    airfoil = JoukowskiAirfoil(centre=-0.05 + 0.03j)
    data = observed(
        lambda *at: np.array([1, 1j, 0]) @ np.nan_to_num(airfoil.fields(*at)),
        TIMES[:1],
        space=Space(clock=False),
    )
    (table,), findings = find_bodies(data, [])
    assert "motion" not in table and "rests" in said(findings, "ok") and not said(findings, "warning")
    assert errors(table, Body(shape="polygon", vertices=airfoil.outline().tolist()))[0] < 0.2


def test_the_vectors_place_a_flat_wall_between_two_rows():
    # The nodes alone would put both long sides a third of a spacing off.
    top, bottom = 0.173 + 0.15 * SPACING, -0.187 - 0.85 * SPACING
    box = Body(shape="polygon", vertices=[(-0.5, bottom), (0.5, bottom), (0.5, top), (-0.5, top)])
    (table,), _ = find_bodies(observed(layered(box), TIMES[:1]), [])
    assert abs(Body(**table).signed_distance(0, [(0, top), (0, bottom)])).max() < 0.12 * SPACING


def test_a_deforming_body_gives_its_outlines_and_normal_velocity():
    def bend(t, x):
        return 0.1 * np.sin(2 * np.pi * (x - t)), -0.2 * np.pi * np.cos(2 * np.pi * (x - t))

    def flow(t, x, y):  # a shear that carries the flow round a straight ellipse along with the bend
        straight = potential(Body(**ELLIPSE))(t, x, y - bend(t, x)[0])
        return np.where(t == TIMES[7], 1, straight + 1j * bend(t, x)[1] * (1 - straight.real))

    (table,), findings = find_bodies(observed(flow), [])
    wall, t = Outlines(**table).matched(TIMES, None).wall(), TIMES[:, None]
    wall.check(0, 1)
    places, normals, _, velocities = wall.surface(TIMES, 100)
    offset, rate = bend(t, places[..., 0])
    distances = Body(**ELLIPSE).signed_distance(t, places - offset[..., None] * (0, 1))
    true = rate * normals[..., 1]
    assert "deforming" in said(findings, "ok") and distances.std() < 0.2 * SPACING
    assert np.linalg.norm(np.sum(velocities * normals, axis=-1) - true) < 0.2 * np.linalg.norm(true)


def test_a_round_body_takes_its_spin_from_the_vectors_or_says_that_it_cannot():
    turning = Body(shape="circle", diameter=0.6, motion={"t": TIMES.tolist(), "angle": (3 * TIMES).tolist()})
    (table,), _ = find_bodies(observed(layered(turning), TIMES[::2]), [])
    assert errors(table, turning)[1] < 0.05
    (table,), findings = find_bodies(observed(potential(Body(shape="circle", diameter=0.6)), TIMES[::2]), [])
    assert table["shape"] == "outlines" and "whether it spins" in said(findings, "ok")


def test_a_mask_larger_than_the_body_fixes_only_the_normal_velocity():
    def margin(t, x, y):
        return HEAVING.signed_distance(t, np.column_stack([x, y])) < SPACING

    (table,), findings = find_bodies(observed(layered(HEAVING), TIMES[::2], margin), [])
    assert table["shape"] == "outlines" and "larger than the body" in said(findings, "warning")


def test_several_bodies_come_largest_first_without_dropouts_or_declared_ones():
    small, large = (
        Body(shape="ellipse", chord=chord, thickness=chord / 2, centre=centre)
        for chord, centre in ((0.4, (-0.5, -0.4)), (0.6, (0.4, 0.3)))
    )
    data = observed(
        lambda *at: potential(small)(*at) + potential(large)(*at) - 1,
        TIMES[:3],
        dark=lambda t, x, y: np.hypot(x + 0.5, y - 0.4) < 0.12,
    )
    tables, findings = find_bodies(data, [])
    np.testing.assert_allclose([table["centre"] for table in tables], [(0.4, 0.3), (-0.5, -0.4)], atol=0.01)
    assert "dropouts" in said(findings, "warning") and len(find_bodies(data, [large])[0]) == 1


def test_a_body_is_followed_as_it_enters_the_view():
    times = np.linspace(0, 1, 21)
    entering = Body(**ELLIPSE, motion={"t": times.tolist(), "x": (1.5 - 1.8 * times).tolist()})
    (table,), findings = find_bodies(observed(potential(entering), times), [])
    assert errors(table, entering, times[7:])[0] < 0.15 and table["motion"]["t"][0] == 0
    assert "inferred" in said(findings, "warning")


def test_phase_averages_give_a_motion_for_the_whole_cycle():
    phases = TIMES[:-1] + np.arange(16) % 2  # every other frame is from the next cycle
    (table,), _ = find_bodies(observed(potential(HEAVING), np.sort(phases), space=Space(period=1.0)), [])
    assert errors(table, HEAVING, np.linspace(0, 2, 50))[1] < 0.03


@pytest.mark.parametrize("pooled", [False, True])
def test_scattered_vectors_show_a_body_too(pooled):
    points = np.random.default_rng(1).uniform((0, -0.8, -0.55), (1, 0.8, 0.55), (19_000, 3))
    if not pooled:
        points[:, 0] = TIMES[np.arange(len(points)) % len(TIMES)]
    (table,), _ = find_bodies(observed(potential(HEAVING), points=points), [])
    position, velocity = errors(table, HEAVING)
    assert position < 0.25 and velocity < 0.1


@pytest.mark.parametrize(
    ("flow", "dark", "times", "cause"),
    [
        (stream, None, TIMES[:3], "no lasting hole"),
        (stream, lambda t, x, y: np.hypot(x / 5, y) < 0.08, TIMES[:3], "like a shadow"),
        (potential(HEAVING), lambda t, x, y: (abs(x) < 0.55) & (abs(y) < 0.33), TIMES, "fixed mask"),
        (potential(HEAVING), lambda *at: under(*at, width=0.5), TIMES[:5], "one whole side"),
        (potential(HEAVING), lambda t, x, y: x < 0, TIMES[:5], "runs out of the view"),
        (potential(HEAVING), None, TIMES[2:6], "a motion needs 6"),
    ],
)
def test_a_refusal_names_its_cause(flow, dark, times, cause):
    tables, findings = find_bodies(observed(flow, times, dark), [])
    assert not tables and cause in said(findings, "refused")


def test_three_axes_are_refused():
    data = replace(observed(stream, TIMES[:1]), space=Space(axes=("x", "y", "z")))
    assert "planar" in said(find_bodies(data, [])[1], "refused")


@pytest.mark.parametrize("solid", [True, False])
def test_the_check_suggests_a_mask_only_for_a_solid(solid):
    data = (
        observed(potential(HEAVING)) if solid else observed(stream, dark=lambda t, x, y: np.hypot(x, y) < 0.2)
    )
    (finding,) = check_holes(Rasters(data, np.zeros(len(data), bool), 0.0), [])
    assert ('shape = "mask"' in finding.message, "shadow" in finding.message) == (solid, not solid)
