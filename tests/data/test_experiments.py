"""Real experiments repeat, have an axis or a third dimension, use several cameras, and have taps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.data import DataSettings
from app.data.reading import read_observations, read_taps
from app.errors import InputError
from app.geometry import Body, Space


def field(flow, x, y, noise=0.0):
    x, y = (axis.ravel() for axis in np.meshgrid(x, y))
    errors = np.random.default_rng(0).normal(0, noise, (3, len(x)))
    parts = zip("uvw", flow(x, y), errors, strict=False)
    return pd.DataFrame({"x": x, "y": y} | {name: values + error for name, values, error in parts})


def faults(assessment):
    return {one.name: one.level for one in assessment.findings if one.level != "ok"}


def messages(assessment):
    return " ".join(one.message for one in assessment.findings if one.level != "ok")


def layer(x, y, thickness=0.1):
    """A boundary layer on y = 0 in a stream that speeds up."""
    height = y / thickness
    return (1 + 0.3 * x) * np.tanh(height), -0.3 * thickness * (np.logaddexp(height, -height) - np.log(2))


def travelling(t, x, y):
    """These vortices repeat in a time of 2π."""
    return 1 - np.cos(x - t) * np.sin(y), np.sin(x - t) * np.cos(y)


@pytest.mark.parametrize("cycles_apart", [0, 1])
@pytest.mark.parametrize("kind", ["grid", "tracks"])
def test_a_periodic_flow_is_known_at_all_times(flows, kind, cycles_apart):
    rng, interval = np.random.default_rng(0), 2 * np.pi * (1 / 16 + cycles_apart)
    points = flows.gridded(frames=16, interval=interval, size=(20, 20)).points
    if kind == "tracks":
        points[:, 1:] = rng.uniform(-3, 3, (len(points), 2))
    data = replace(flows.at(points, travelling), space=Space(period=2 * np.pi))
    assert data.sampling.pooled == (kind == "tracks")

    wanted = rng.uniform([0, -2, -2], [0, 2, 2], (40, 3))
    wanted[:, 0] = 2 * np.pi * np.repeat([15.5 / 16, 0.999, 100.3, -0.02], 10)
    assert (
        data.sampling.supports(wanted).all() and not data.sampling.supports(np.add(wanted, [0, 9, 0])).any()
    )
    error = data.sampling.interpolate(wanted) - np.transpose(travelling(*wanted.T))
    assert np.abs(error[20:30] if kind == "tracks" else error).max() < 0.1
    assert data.sampling.cycle_time(0.7) == pytest.approx(2 * np.pi, rel=0.1)


def test_frames_must_cover_the_period(flows, assess):
    def record(frames, share):
        data = flows.gridded(travelling, frames=frames, interval=2 * np.pi * share)
        return assess(dict(zip("txyuv", np.c_[data.points, data.values].T, strict=True)), period=2 * np.pi)

    assert faults(record(12, 1 / 12)) == faults(record(12, 13 / 12)) == {}
    half = record(7, 1 / 12)
    assert faults(half) == {"phases": "refused"}
    points = np.array([[3.0, 0, 0], [4.7, 0, 0], [6.2, 0, 0]])
    assert half.observations.sampling.supports(points).tolist() == [True, False, True]


def test_a_steady_flow_has_no_period():
    with pytest.raises(InputError, match="remove 'steady' or 'period'"):
        DataSettings.parse({"steady": True, "period": 1}, "flow.toml")


@pytest.mark.parametrize("lowest", [2.0, 1.3], ids=["one side", "both sides"])
def test_divergence_is_taken_about_the_axis(assess, lowest):
    def hill(x, y):
        return 1 - 2 * (y - 2) ** 2 - x**2, x * (y - 2)

    data = field(hill, np.linspace(-0.7, 0.7, 40), np.linspace(lowest, 2.7, 40), noise=0.002)
    assessment = assess(data, steady=True, symmetry_axis=2.0)
    assert faults(assessment) == {} and assessment.observations.bounds[0, 2] == lowest
    assert "set data.symmetry_axis" in messages(assess(data, steady=True))
    flipped = assess(data, steady=True, symmetry_axis=2.0, flip_v=True)
    assert faults(flipped) == {"divergence": "refused"}


@pytest.mark.parametrize(
    ("stretch", "w", "is_slice"),
    [(1, None, True), (1, 0.2, True), (0.25, None, False), (0.25, 0.2, True), (0, 0.1, False), (0, 1, True)],
)
def test_a_slice_of_a_3d_flow_runs_with_a_warning(assess, stretch, w, is_slice):
    def flow(x, y):
        u, v = travelling(0, x, y)
        return (u + np.sin(y) / 2 + stretch * np.sin(2 * x) / 2, v, *([w + 0 * x] if w else []))

    assessment = assess(field(flow, np.linspace(-3, 3, 60), np.linspace(-3, 3, 60), 0.01), steady=True)
    assert faults(assessment) == ({"out_of_plane": "warning"} if is_slice else {})
    assert ("slice of a 3-D flow" in messages(assessment)) == is_slice
    assert len(assessment.usable()) > 3500


def test_components_in_different_units_are_a_mistake_and_no_slice(assess):
    data = field(lambda x, y: travelling(0, x, y + x), np.linspace(-3, 3, 60), np.linspace(-3, 3, 60))
    data["v"] = 3 * (data.v - data.u)
    assessment = assess(data, steady=True)
    assert faults(assessment) == {"divergence": "refused"} and "scaled differently" in messages(assessment)


def test_a_flipped_v_shows_through_noise_and_shear(assess):
    data = field(layer, np.linspace(0, 1, 120), np.linspace(0.01, 0.5, 60), noise=0.01)
    assert faults(assess(data, steady=True)) == {}
    assert faults(assess(data, steady=True, flip_v=True)) == {"divergence": "refused"}


@pytest.mark.parametrize("files", [1, 2])
@pytest.mark.parametrize("shift", [0, 0.007], ids=["same nodes", "interleaved"])
def test_overlapping_cameras_make_one_field(tmp_path, assess, files, shift):
    x, y = np.arange(40) * 0.01831, 0.01 + np.arange(30) * 0.0183
    views = {"left": field(layer, x, y, 0.003), "right": field(layer, x + 32 * 0.01831, y + shift, 0.003)}
    for name, view in (views if files == 2 else {"both": pd.concat(views.values())}).items():
        view.round({"x": 3, "y": 3}).to_csv(tmp_path / f"{name}.csv", index=False)
    assessment = assess(tmp_path / "*.csv", steady=True)
    data = assessment.usable()
    assert faults(assessment) == {} and len(data.times) == 1 and len(data) == (2400 if shift else 2160)
    assert data.spacing == pytest.approx(0.0183, rel=0.1) and (data.sampling.grid is None) == bool(shift)


def test_cameras_that_disagree_draw_a_warning(assess):
    view = field(layer, np.linspace(0, 1, 30), np.linspace(0.01, 0.5, 30))
    other = view[view.x > 0.8].assign(u=lambda table: 1.3 * table.u)
    assert faults(assess(pd.concat([view, other]), steady=True))["overlap"] == "warning"


def test_a_stretched_mesh_keeps_its_boundary_layer_and_its_gradients(assess):
    data = field(lambda x, y: layer(x, y, 0.01), np.linspace(0, 2, 100), np.geomspace(1e-3, 0.5, 60))
    slope = 1 + 0.3 * data.x
    shear = slope / 0.01 / np.cosh(data.y / 0.01) ** 2
    data["x"] += 1e-3 * data.y * data.x
    data["y"] += 1e-4 * data.x
    assessment = assess(data.assign(uu=0.01, vv=0.01, uv=-0.004), steady=True)
    assert faults(assessment) == {} and not assessment.outliers.any()
    gradients = assessment.observations.sampling.gradients()
    assert np.abs(gradients[:, 0, 1] - shear).max() < 0.05 * shear.max()
    assert np.abs(gradients[:, 0, 0]).max() < 0.01 * shear.max()


def test_a_few_profiles_pass_with_what_could_not_be_checked(assess):
    assessment = assess(field(layer, np.linspace(0, 1, 6), np.linspace(0.005, 0.4, 70), 0.003), steady=True)
    assert faults(assessment) == {"divergence": "untested"} and not assessment.outliers.any()


@pytest.mark.parametrize("declared", [False, True])
def test_bad_vectors_along_a_wall_go_and_an_unresolved_layer_stays(assess, declared):
    def ramp(x, y):
        return np.outer([1, 0.1], np.tanh((y - 0.1 * x) / 0.015))

    data = field(ramp, np.linspace(0, 2, 101), np.linspace(0, 0.8, 41), noise=0.01)
    data = data[data.y > 0.1 * data.x].reset_index(drop=True)
    walls = [Body(shape="polygon", vertices=[[-1, -0.1], [3, 0.3], [3, -1], [-1, -1]])] * declared
    assert not assess(data, walls, steady=True).outliers.any()

    bad = data.groupby("x").y.rank().to_numpy() == 1
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, bad.sum())
    data.loc[bad, ["u", "v"]] += np.c_[np.cos(angles), np.sin(angles)]
    outliers = assess(data, walls, steady=True).outliers
    assert outliers[bad].mean() > 0.75 and outliers[~bad].sum() <= 2


def test_noise_inside_an_unmasked_wall_is_not_the_flows(assess):
    data = field(layer, np.linspace(0, 1, 60), np.linspace(-0.5, 0.5, 60), noise=0.01)
    solid = data.y < 0
    data.loc[solid, ["u", "v"]] = np.random.default_rng(0).uniform(-1, 1, (solid.sum(), 2))
    floor = Body(shape="polygon", vertices=[[-0.1, 0], [1.1, 0], [1.1, -0.6], [-0.1, -0.6]])
    assessment = assess(data, [floor], steady=True)
    assert assessment.noise == pytest.approx(0.01, rel=0.2) and len(assessment.usable()) == (~solid).sum()


def test_a_crop_is_in_the_units_and_axes_of_the_results():
    data = field(layer, np.arange(0, 100, 10), np.arange(0, 50, 10))
    settings = {"steady": True, "length_unit": "mm", "velocity_unit": "m/s", "y_down": True}
    cropped = read_observations(data, DataSettings(**settings, crop={"x": [0.02, 0.07], "y": [-0.01, 0]}))
    assert cropped.bounds[:, 1:] == pytest.approx(np.array([[0.02, -0.01], [0.07, 0]]))
    assert cropped.provenance.rejected == {"cropped": 38}
    with pytest.raises(InputError, match=r"leaves no vectors.*x = 0 to 0\.09"):
        read_observations(data, DataSettings(**settings, crop={"x": [20, 70]}))
    with pytest.raises(InputError, match="lower end first"):
        DataSettings.parse({"crop": {"x": [1, 0]}}, "flow.toml")


@pytest.fixture
def mean_flow(measured):
    return replace(measured, space=Space(clock=False))


@pytest.mark.parametrize(
    ("content", "name", "row"),
    [
        ("x,y,p\n1,2,3\n", "p", [0, 1, 2, 3]),
        ("tap,x [mm],y [mm],p [kPa]\nA,1,2,3\nB,2,2,\n", "p", [0, 1e-3, 2e-3, 3000]),
        ("x,y,p [m2/s2]\n1,2,3\n", "p", [0, 1, 2, 3.6]),
        ("X [MM],Y [MM],P [KPA]\n1,2,3\n", "p", [0, 1e-3, 2e-3, 3000]),
        ("x,y,Cp\n1,2,3\n", "cp", [0, 1, 2, 3]),
        ("x/c,y/c,-Cp\n1,2,3\n", "cp", [0, 1, 2, -3]),
        ('variables="x","y","cp"\nzone, t="taps"\n1 2 3\n', "cp", [0, 1, 2, 3]),
    ],
)
def test_taps(write, mean_flow, content, name, row):
    taps = read_taps(write("taps.dat", content), mean_flow, DataSettings(y_down=True), density=1.2)
    assert taps.names == (name,) and np.c_[taps.points, taps.values].tolist() == [pytest.approx(row)]


def test_unsteady_taps_need_times(write, measured):
    taps = read_taps(write("taps.csv", "t [ms],x,y,p\n2,1,2,3\n1,1,2,4\n"), measured)
    assert taps.times == pytest.approx([1e-3, 2e-3]) and taps["p"].tolist() == [4, 3]
    with pytest.raises(InputError, match="holds no times; add a column t"):
        read_taps(write("taps.csv", "x,y,p\n1,2,3\n"), measured)


@pytest.mark.parametrize(
    ("content", "missing"),
    [
        ('variables="x","cp"\nzone t="taps"\n1 2\n3 4\n', "y"),
        ("x,y,reading\n1,2,3\n", "p or cp"),
        ("y,p\n1,2\n", "x"),
        ("1,2,3\n4,5,6\n", "names"),
    ],
)
def test_taps_name_what_is_missing(write, mean_flow, content, missing):
    with pytest.raises(InputError, match=f"taps.dat: no column {missing}; taps need"):
        read_taps(write("taps.dat", content), mean_flow)
