"""Volumes are read, sampled and checked against an exact Beltrami flow."""

from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

from app.data import DataSettings, Observations
from app.data.checks import check_observations
from app.data.reading import read_observations, read_taps, read_truth, survey_observations
from app.errors import InputError
from app.geometry.space import Space, lattice, norm, points_at
from app.physics.equations import NavierStokes

VISCOSITY, VOLUME = 0.02, Space(("x", "y", "z"))
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
AXES = {
    "t": np.arange(2) * 0.1,
    "z": np.linspace(0, 1, 3),
    "y": np.linspace(0, 1, 4),
    "x": np.linspace(0, 1, 5),
}
STEADY = DataSettings(steady=True)


def beltrami(points):
    """An ABC flow, turned so that every derivative matters, decays as a stream carries it."""
    t, stream = points[:, :1], np.array([1, 0.3, 0.2])
    phases = 2 * (points[:, 1:] - stream * t) @ TURN
    own = np.roll(np.sin(phases), 1, axis=1) + np.roll(np.cos(phases), 2, axis=1)
    return stream + own @ TURN.T * np.exp(-4 * VISCOSITY * t)


def columns(points):
    return dict(zip("txyzuvw", np.hstack([points, beltrami(points)]).T, strict=True))


def volume(kind="grid", frames=3):
    if kind == "grid":
        places = lattice([np.linspace(-1, 1, 18)] * 3)
    else:
        places = np.random.default_rng(0).uniform(-1, 1, (frames, 2500 if kind == "frames" else 200, 3))
    points = points_at(np.arange(frames) * 0.1, places)
    return Observations(points, beltrami(points), ("u", "v", "w"), VOLUME)


def assess(data):
    return check_observations(data, (), NavierStokes(VISCOSITY, space=data.space), DataSettings())


def faults(data):
    return {item.name: item.message for item in assess(data).findings if item.level != "ok"}


def write_volume(form, folder):
    flat = columns(points_at(AXES["t"], lattice([AXES[axis] for axis in "xyz"])))
    fields = {name: flat[name].reshape(2, 3, 4, 5) for name in "uvw"}
    dataset = xr.Dataset({name: (tuple("tzyx"), field) for name, field in fields.items()}, AXES)
    path = folder / f"flow.{form}"
    if form == "csv":
        pd.DataFrame(flat).to_csv(path, index=False)
    elif form == "npz":
        np.savez(path, **AXES, **fields)
    elif form == "mat":
        savemat(path, AXES | {name: field.transpose(2, 3, 1, 0) for name, field in fields.items()})
    elif form == "nc":
        dataset.to_netcdf(path)
    elif form == "h5":
        with h5py.File(path, "w") as file:
            file.update(AXES | fields)
    elif form == "dat":  # a zone for each plane
        with path.open("w") as file:
            file.write("VARIABLES = x y z u v w\n")
            for plane in np.split(np.column_stack(list(flat.values())), 6):
                header = f"ZONE I=5, J=4, F=POINT, SOLUTIONTIME={plane[0, 0]}"
                np.savetxt(file, plane[:, 1:], header=header, comments="")
    elif form == "vti":
        for index, t in enumerate(AXES["t"]):
            mesh = pytest.importorskip("pyvista").ImageData(
                dimensions=(5, 4, 3), spacing=(1 / 4, 1 / 3, 1 / 2)
            )
            mesh["U"], mesh.field_data["TimeValue"] = beltrami(points_at(t, mesh.points)), [t]
            mesh.save(folder / f"flow{index}.vti")
        return folder
    return {"Dataset": dataset, "DataFrame": pd.DataFrame(flat), "dict": flat}.get(form, path)


@pytest.mark.parametrize(
    "form", ["csv", "npz", "mat", "nc", "h5", "dat", "vti", "Dataset", "DataFrame", "dict"]
)
def test_every_format_gives_a_volume(form, tmp_path):
    data = read_observations(write_volume(form, tmp_path))
    assert (data.space, data.names, len(data)) == (VOLUME, ("u", "v", "w"), 120)
    np.testing.assert_allclose(data.velocity, beltrami(data.points), atol=1e-6)


def test_a_meshgrid_without_times_is_one_volume():
    data = volume(frames=1)
    arrays = {name: own.reshape(18, 18, 18) for name, own in columns(data.points).items() if name != "t"}
    assert read_observations(arrays, STEADY).points.tolist() == data.points.tolist()


@pytest.mark.parametrize(
    ("scale", "settings", "outcome"),
    [
        ((1, 1, 0.02), {}, 2),  # a light sheet
        ((1, 1, 0.02), {"dimensions": 3}, 3),
        ((1, 0.02, 1), {}, "not an x-y plane"),
        ((1, 0.02, 1), {"columns": {"y": "z", "z": "y", "v": "w", "w": "v"}}, 2),
        ((1, 1, 1), {"waive": ["dimensions"]}, 2),
        ((1, 1, 1), {"dimensions": 2}, "remove data.dimensions = 2"),
        ((1, 1, 1), {"symmetry_axis": 0.0}, "symmetry_axis is for a plane"),
        ((1, 1, 0), {"crop": {"z": [0, 1]}}, "crop.z"),
    ],
)
def test_the_dimensions_are_found_or_stated(scale, settings, outcome):
    data = columns(volume("few").points * (1, *scale))
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            read_observations(data, DataSettings(**settings))
    else:
        assert len(read_observations(data, DataSettings(**settings)).space.axes) == outcome


def test_thin_layers_are_a_volume_but_the_faces_of_a_slab_a_plane():
    assert read_observations(columns(volume().points * (1, 1, 1, 0.01))).space == VOLUME
    face = pd.DataFrame(columns(points_at(0, lattice([AXES["x"], AXES["y"], np.zeros(1)]))))
    slab = read_observations(pd.concat([face, face.assign(z=1.0)]), STEADY)
    assert slab.space.axes == ("x", "y") and len(slab) == len(face)


def test_a_volume_needs_w():
    table = pd.DataFrame(columns(volume("few").points))
    with pytest.raises(InputError, match=r"fill a volume.*no w"):
        read_observations(table.drop(columns="w"))
    table.loc[:4, "w"] = np.nan
    assert read_observations(table).provenance.rejected == {"not finite": 5}


def test_the_crop_the_mirror_the_truth_and_the_taps_have_z():
    table = columns(volume("few").points)
    settings = DataSettings(y_down=True, crop={"z": [0, 1]})
    data = read_observations(table, settings)
    assert len(data) == np.count_nonzero(table["z"] > 0)
    np.testing.assert_allclose(data.velocity * (1, -1, 1), beltrami(data.points * (1, 1, -1, 1)))
    truth = read_truth(table | {"p": table["z"]}, data, settings)
    assert truth.names == ("u", "v", "w", "p") and (truth["p"] == truth.points[:, 3]).all()
    assert read_taps(table | {"p": table["z"]}, data).points.shape == (600, 4)
    with pytest.raises(InputError, match="no column z"):
        read_taps(dict.fromkeys("txyp", table["x"]), data)


@pytest.mark.parametrize("scattered", [False, True])
def test_snapshots_give_six_stresses(scattered):
    rng, mixing = np.random.default_rng(0), np.array([[0.2, 0.1, 0], [0, 0.1, 0.1], [0, 0, 0.15]])
    places = rng.random((40, 500, 3)) if scattered else lattice([np.linspace(0, 1, 6)] * 3)
    points = points_at(np.arange(40), places)
    velocity = points[:, [3, 1, 2]] + rng.normal(size=(len(points), 3)) @ mixing
    table = dict(zip("txyzuvw", np.hstack([points, velocity]).T, strict=True))
    mean = read_observations(table, DataSettings(average=True, remove_outliers=False))
    assert mean.space == replace(VOLUME, clock=False)
    assert np.std((mean["w"] - mean.places[:, 1]) / mean["sigma_w"]) == pytest.approx(1, rel=0.3)
    found = [[mean["".join(sorted(a + b))].mean() for a in "uvw"] for b in "uvw"]
    np.testing.assert_allclose(found, mixing.T @ mixing, atol=0.002)


def test_the_stresses_of_a_volume_are_all_needed_and_checked():
    table = pd.DataFrame(columns(volume(frames=1).points))
    table = table.assign(uu=0.01, vv=0.01, ww=0.01, uv=0.002, uw=0.0, vw=0.0)
    assert not faults(read_observations(table, STEADY))
    assert "|vw| exceeds" in faults(read_observations(table.assign(vw=0.05), STEADY))["stresses"]
    assert "is negative" in faults(read_observations(table.assign(ww=-0.01), STEADY))["stresses"]
    partial = survey_observations(table.drop(columns="uw"), STEADY)
    assert partial.names == ("u", "v", "w") and "no uw" in partial.provenance.findings[0].message


@pytest.mark.parametrize(("kind", "tolerance"), [("grid", 0.07), ("frames", 0.2), ("few", 0.4)])
def test_the_contract_of_a_sampling(kind, tolerance):
    data, rng = volume(kind, 20 if kind == "few" else 3), np.random.default_rng(1)
    sampling = data.sampling
    assert sampling.pooled == (kind == "few") and (sampling.grid is not None) == (kind == "grid")
    assert sampling.spacing == pytest.approx((8 * len(data.times) / len(data)) ** (1 / 3), rel=0.15)
    exact = (
        np.stack([beltrami(data.points + step) - data.velocity for step in 1e-6 * np.eye(4)[1:]], -1) / 1e-6
    )
    assert np.sqrt(np.mean((sampling.gradients() - exact) ** 2)) < tolerance
    noisy = replace(data, values=data.values + rng.normal(0, 0.05, data.values.shape))
    assert noisy.sampling.noise() == pytest.approx(0.05, rel=0.15)

    within, beyond = points_at(0.15, rng.uniform(-0.7, 0.7, (40, 3))), np.array([[0.1, 0, 0, 2]])
    assert np.sqrt(np.nanmean((sampling.interpolate(within) - beltrami(within)) ** 2)) < tolerance / 2
    assert np.isnan(sampling.interpolate(beyond)).all()
    assert sampling.supports(within).all() and not sampling.supports(beyond).any()
    if kind != "few":
        rate = norm(beltrami(data.points + 1e-6 * np.eye(4)[0]) - data.velocity) / 1e-6
        assert sampling.cycle_time(1.0) == pytest.approx(2 * np.pi / np.sqrt(np.mean(rate**2)), rel=0.1)


@pytest.mark.parametrize("kind", ["grid", "frames"])
def test_a_sound_volume_passes_and_loses_its_outliers(kind):
    data, rng = volume(kind), np.random.default_rng(1)
    false = rng.random(len(data)) < 0.01
    errors = rng.normal(0, 0.02, data.values.shape) + np.outer(false, [0, 0, 3])
    assessment = assess(replace(data, values=data.values + errors))
    assert assessment.level == "ok"
    assert assessment.outliers[false].mean() > 0.95 and assessment.outliers[~false].mean() < 0.002


@pytest.mark.parametrize(
    ("points", "velocity", "check", "cause"),
    [
        (1, np.diag([1, 1, -1]), "divergence", "w seems to point against z"),
        (1, np.eye(3)[[2, 1, 0]], "divergence", "u and w change places"),
        (1, np.diag([1, 1, 3]), "divergence", "z or w seems to be scaled"),
        ((2, 1, 1, 1), np.eye(3), "time_scale", "by about 0.5"),
    ],
)
def test_mistakes_in_a_volume_are_named(points, velocity, check, cause):
    data = volume()
    assert cause in faults(replace(data, points=data.points * points, values=data.values @ velocity))[check]


@pytest.mark.parametrize("kind", ["grid", "frames"])
def test_a_lasting_void_draws_a_warning(kind):
    data = volume(kind)
    assert "lasting hole" in faults(data.select(norm(data.places) > 0.6))["holes"]
