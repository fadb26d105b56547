from dataclasses import replace

import numpy as np
import pytest

from app.data import DataSettings, Observations, checks
from app.errors import InputError
from app.geometry import Body
from app.physics.equations import NavierStokes


def check_observations(data, bodies=(), viscosity=None, settings=None):
    settings = settings or DataSettings()
    data = replace(data, space=settings.space)
    return checks.check_observations(data, bodies, NavierStokes(viscosity or 0, space=data.space), settings)


def faults(data, bodies=(), viscosity=None, **settings):
    findings = check_observations(data, bodies, viscosity, DataSettings(**settings)).findings
    return {finding.name: finding.level for finding in findings if finding.level in ("warning", "refused")}


def finding(data, name, bodies=(), viscosity=None):
    return next(item for item in check_observations(data, bodies, viscosity).findings if item.name == name)


def noisy(data, level=0.03):
    return replace(data, values=data.velocity + np.random.default_rng(1).normal(0, level, (len(data), 2)))


def scaled(data, points=1.0, velocity=1.0):
    return replace(data, points=data.points * points, values=data.velocity * velocity)


def cylinder(**changes):
    heave = {"amplitude": 0.3, "frequency": 0.5 / np.pi, "phase": changes.pop("phase", 0.0)}
    return Body(**{"shape": "circle", "diameter": 1.0, "heave": heave} | changes)


@pytest.fixture(params=["grid", "noisy grid", "scattered frames", "tracks"])
def good(request, flows):
    if "grid" in request.param:
        return noisy(flows.gridded(), 0.03 * ("noisy" in request.param))
    return flows.scattered(frames=4 if request.param == "scattered frames" else None)


@pytest.fixture(scope="module")
def round_cylinder(flows):
    return flows.gridded(flows.cylinder, frames=12, interval=0.5, size=(70, 70), half=1.5)


def test_good_data_passes_whole(good):
    assessment = check_observations(good, viscosity=0.02)
    assert assessment.level == "ok" and len(assessment.usable()) == len(good)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_wrong_frame_interval_is_refused_with_its_factor(good, factor):
    verdict = finding(scaled(good, points=[factor, 1, 1]), "time_scale")
    assert verdict.level == "refused" and verdict.value == pytest.approx(1 / factor, rel=0.15)


def test_a_flipped_v_is_refused_with_the_fix(good):
    with pytest.raises(InputError, match=r"data\.flip_v"):
        check_observations(scaled(good, velocity=[1, -1])).usable()


def test_outliers_are_found_and_counted(good):
    rng = np.random.default_rng(2)
    false = rng.random(len(good)) < 0.01
    angle = rng.uniform(0, 2 * np.pi, len(good))
    data = replace(good, values=good.velocity + 3 * false[:, None] * np.c_[np.cos(angle), np.sin(angle)])
    assessment = check_observations(data)
    assert assessment.outliers[false].mean() > 0.95 and assessment.outliers[~false].mean() < 0.005
    assert assessment.usable().provenance.rejected == {"outlier": assessment.outliers.sum()}
    assert len(check_observations(data, settings=DataSettings(remove_outliers=False)).usable()) == len(data)


def test_thin_layers_are_not_outliers(flows):
    def oblique_jet(t, x, y):
        speed = 0.2 + np.exp(-(((y - 0.4 * x) / 0.1) ** 2))
        return speed, 0.4 * speed

    assert not check_observations(flows.gridded(oblique_jet, frames=1)).outliers.any()


def test_figures_do_not_depend_on_units_shifts_or_mirroring(flows):
    data = noisy(flows.gridded())
    other = scaled(data, points=[1e6, 1e3, -1e3], velocity=[1e-3, -1e-3])
    other = replace(other, points=other.points + np.array([7e6, -5e4, 3e3]))
    figures = [[item.value or 0 for item in check_observations(each).findings] for each in (data, other)]
    np.testing.assert_allclose(*figures, atol=1e-3)


@pytest.mark.parametrize(
    "flow",
    [
        lambda t, x, y: (1 + 0 * x, 0 * x),
        lambda t, x, y: (9 - y**2, 0 * x),
        lambda t, x, y: (-y, x),
        lambda t, x, y: (np.exp(-y / 2) * np.cos(t - y / 2), 0 * x),
        lambda t, x, y: np.exp(-4 * (x**2 + y**2)) * np.array([-y, x]),
        lambda t, x, y: np.exp(-t) * np.array([-np.cos(x) * np.sin(y), np.sin(x) * np.cos(y)]),
    ],
    ids=["uniform", "channel", "rotation", "stokes layer", "lone vortex", "decaying vortices"],
)
@pytest.mark.parametrize("noise", [0, 0.03])
def test_flows_that_carry_no_pattern_are_not_refused(flows, flow, noise):
    data = flows.gridded(flow)
    assert "refused" not in faults(noisy(data, noise * data.speed)).values()


def test_decay_is_compared_with_the_viscosity(flows):
    data = flows.gridded(lambda t, x, y: flows.vortices(t, x, y, stream=(0, 0)), interval=2)
    assert finding(data, "time_scale", viscosity=0.02).value == pytest.approx(1, rel=0.05)
    assert faults(scaled(data, points=[2, 1, 1]), viscosity=0.02) == {"time_scale": "warning"}


def test_wrong_units_reversed_time_and_swapped_components(flows):
    data = flows.gridded()
    assert finding(scaled(data, points=[1, 1e3, 1e3]), "time_scale").value == pytest.approx(1e3, rel=0.05)
    backwards = Observations.from_arrays(data.points * [-1, 1, 1], data.velocity)
    assert "order of the frames" in finding(backwards, "time_scale").message
    skewed = flows.gridded(lambda t, x, y: (np.sin(x + 2 * y) * 2, -np.sin(x + 2 * y)))
    assert finding(replace(skewed, values=skewed.velocity[:, ::-1]), "divergence").level == "refused"


@pytest.mark.parametrize(
    ("frames", "interval", "level"), [(9, 1.0, "warning"), (9, 2.0, "refused"), (2, 2.0, "refused")]
)
def test_frames_too_far_apart(flows, frames, interval, level):
    assert faults(flows.gridded(frames=frames, interval=interval)) == {"time_resolution": level}


def test_data_without_content(flows):
    single = flows.gridded(frames=1)
    assert faults(single) == {"frames": "refused"} and faults(single, steady=True) == {}
    assert "are zero" in finding(scaled(single, velocity=0), "content").message
    assert faults(scaled(single, points=[1, 1, 0])) == {"content": "refused"}
    assert faults(noisy(scaled(single, velocity=0)), steady=True)["noise"] == "refused"
    assert faults(flows.gridded(), steady=True) == {"time_resolution": "warning"}


@pytest.mark.parametrize("interior", ["masked", "shadow", "zeros", "noise"])
def test_a_body_in_its_place_passes(flows, round_cylinder, interior):
    data = round_cylinder
    if interior == "shadow":
        data = data.select(
            (np.abs(data.points[:, 1]) > 0.5) | (data.points[:, 2] > 0.3 * np.cos(data.points[:, 0]))
        )
    elif interior != "masked":

        def unmasked(t, x, y):
            filling = np.random.default_rng(0).uniform(-2, 2, (2, len(t))) * (interior == "noise")
            return np.where(np.isnan(flow := flows.cylinder(t, x, y)), filling, flow)

        data = flows.gridded(unmasked, frames=12, interval=0.5, size=(70, 70), half=1.5)
    assessment = check_observations(data, [cylinder()])
    assert faults(data, [cylinder()]) == {}
    assert assessment.usable().provenance.rejected.get("inside a body", 0) == max(
        len(data) - len(round_cylinder), 0
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"centre": (0.6, 0)},
        {"centre": (9, 0)},
        {"phase": np.pi},
        *({"diameter": d} for d in (1e-3, 0.5, 2, 1e3)),
    ],
    ids=str,
)
def test_a_misplaced_body_is_refused(round_cylinder, changes):
    assert finding(round_cylinder, "body", [cylinder(**changes)]).level == "refused"


def test_a_body_slightly_off_draws_a_warning(round_cylinder):
    assert finding(round_cylinder, "body", [cylinder(centre=(0.08, 0))]).level == "warning"


def test_a_time_scale_that_nothing_shows_is_untested_and_not_ok(flows):
    def wave(t, x, y):
        return np.exp(y / 2) * np.array([np.cos(x / 2 - t), np.sin(x / 2 - t)])

    assessment = check_observations(flows.gridded(wave), viscosity=1e-6)
    assert {item.name: item.level for item in assessment.findings}["time_scale"] == "untested"
    assert assessment.level == "warning"


def test_a_dynamic_viscosity_given_for_the_kinematic_one_draws_a_warning(good):
    assert faults(good, viscosity=20.0) == {"viscosity": "warning"}


def test_only_a_refusal_counts_as_waived(flows):
    settings = DataSettings(waive=("time_resolution",))
    for interval, was_refused in ((1.0, False), (2.0, True)):
        findings = check_observations(flows.gridded(interval=interval), settings=settings).findings
        (found,) = (item for item in findings if item.name == "time_resolution")
        assert (found.level, found.waived) == ("warning", was_refused)


@pytest.mark.parametrize("form", ["masked", "zeros", "scattered", "one frame"])
def test_a_lasting_hole_draws_a_warning_until_its_body_is_declared(flows, round_cylinder, form):
    data = round_cylinder.frame(0) if form == "one frame" else round_cylinder
    if form == "zeros":
        data = flows.gridded(lambda *at: np.nan_to_num(flows.cylinder(*at)), 12, 0.5, (70, 70), 1.5)
    if form == "scattered":
        points = np.random.default_rng(0).uniform(-1.5, 1.5, (30_000, 3))
        points[:, 0] = np.arange(len(points)) % 12 * 0.5
        data = flows.at(points, flows.cylinder)
    assert faults(data)["holes"] == "warning"
    assert "holes" not in faults(data, [cylinder()])


def test_passing_dropouts_are_no_hole(flows):
    data, rng = flows.gridded(frames=20), np.random.default_rng(0)
    centres = rng.uniform(-2.5, 2.5, (20, 2))[np.searchsorted(data.times, data.points[:, 0])]
    kept = (np.hypot(*(data.points[:, 1:] - centres).T) > 0.4) & (rng.random(len(data)) > 0.2)
    assert "holes" not in faults(data.select(kept))
