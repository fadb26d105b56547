"""Snapshots become a mean and covariances, which are compared with NumPy's or with those that made them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from app.data import DataSettings
from app.data.formats import text, variables
from app.data.reading import averaging, read_observations
from app.errors import InputError

X, Y = np.linspace(0, 3, 16), np.linspace(0, 2, 12)
COVARIANCE = np.array([[4.0, -1.2], [-1.2, 2.0]]) * 1e-3


def snapshots(count, seed=0):
    """The fluctuations are smooth in space, and unrelated from one snapshot to the next."""
    rng = np.random.default_rng(seed)
    a, b = rng.multivariate_normal([0, 0], COVARIANCE, (2, count, 1, 1))
    x, y = (axis[..., None] for axis in np.meshgrid(X, Y))
    u, v = np.moveaxis(a * np.cos(x + y) + b * np.sin(x + y), -1, 0)
    return {"x": X, "y": Y, "u": 1 + 0.2 * Y[:, None] + u, "v": v}


def averaged(data, **settings):
    return read_observations(data, DataSettings(average=True, **settings))


def flat(fields):
    frame, y, x = np.meshgrid(np.arange(len(fields["u"])), Y, X, indexing="ij")
    columns = {"frame": frame, "x": x, "y": y, "u": fields["u"], "v": fields["v"]}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def save(fields, form, folder):
    folder.mkdir(exist_ok=True)
    if form == "files":
        for frame, table in flat(fields).groupby("frame"):
            table.drop(columns="frame").to_csv(folder / f"B{frame}.csv", index=False)
        return folder
    path = folder / f"all.{form.split()[-1]}"
    if form == "csv":
        flat(fields).to_csv(path, index=False)
    elif form == "nc":
        arrays = {name: (("snapshot", "y", "x"), fields[name]) for name in "uv"}
        xr.Dataset(arrays, {"x": X, "y": Y}).to_netcdf(path)
    elif form == "time last npz":
        np.savez(path, **fields | {name: np.moveaxis(fields[name], 0, -1).copy() for name in "uv"})
    else:
        (np.savez if form == "npz" else np.savez_compressed)(path, **fields)
    return path


def image(data, name):
    return data.sampling.grid.image(data[name][:, None])[0]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(variables, "BLOCK", 3000)
    monkeypatch.setattr(text, "BLOCK", 3000)
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 50_000)
    monkeypatch.setattr(averaging, "SAMPLE", 1000)


@pytest.mark.parametrize("form", ["files", "csv", "nc", "npz", "compressed npz", "time last npz"])
def test_the_statistics_are_numpys(tmp_path, small_blocks, form):
    fields = snapshots(60)
    fields["u"][:20, 3, 4] = np.nan
    data = averaged(save(fields, form, tmp_path))
    u, v = (np.ma.masked_where(np.isnan(fields["u"]), fields[name]) for name in "uv")
    count = u.count(axis=0)
    expected = {
        "u": u.mean(axis=0),
        "v": v.mean(axis=0),
        "uu": u.var(axis=0, ddof=1),
        "vv": v.var(axis=0, ddof=1),
        "uv": (u.anom(axis=0) * v.anom(axis=0)).sum(axis=0) / (count - 1),
        "sigma_u": u.std(axis=0, ddof=1) / np.sqrt(count),
        "sigma_v": v.std(axis=0, ddof=1) / np.sqrt(count),
    }
    assert data.names == tuple(expected) and not data.space.clock and data.provenance.snapshots == 60
    for name, values in expected.items():
        np.testing.assert_allclose(image(data, name), values, atol=1e-12)


@pytest.mark.parametrize("form", ["csv", "compressed npz"])
def test_memory_does_not_grow_with_the_snapshots(tmp_path, small_blocks, form):
    def peak(count):
        path = save(snapshots(count), form, tmp_path / str(count))
        tracemalloc.start()
        averaged(path)
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(400)  # this pays for imports and caches
    assert peak(400) < 1.3 * peak(100)


def test_outliers_are_removed_first():
    fields, rng = snapshots(200), np.random.default_rng(1)
    clean = averaged(fields)
    false = rng.random(fields["u"].shape) < 0.01
    false[7, 2:7, 2:7] = True  # its neighbours hide a false vector, but its node's history does not
    spoiled = fields | {"u": np.where(false, -3.0, fields["u"])}
    data = averaged(spoiled)
    assert data.provenance.rejected == {"outlier": false.sum()} and not clean.provenance.rejected
    np.testing.assert_allclose(data["uu"], clean["uu"], rtol=0.1)
    assert averaged(spoiled, remove_outliers=False)["uu"].mean() > 10 * clean["uu"].mean()


def test_scattered_snapshots_are_binned_without_the_shear_passing_for_turbulence():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 1, (2, 30_000))
    u, v = rng.multivariate_normal([0, 0], COVARIANCE, len(x)).T
    data = averaged({"frame": np.arange(len(x)) // 300, "x": x, "y": y, "u": 4 * y + u, "v": v})
    assert len(data) > 100 and np.sqrt(np.mean((data["u"] - 4 * data.places[:, 1]) ** 2)) < 0.015
    means = [data[name].mean() for name in ("uu", "uv", "vv")]
    assert means == pytest.approx(COVARIANCE.ravel()[[0, 1, 3]], rel=0.05)


@pytest.mark.parametrize(("interval", "phases"), [(1.1, 10), (np.sqrt(2), 8)], ids=["locked", "free"])
def test_a_period_gives_phase_averages(interval, phases):
    fields, t = snapshots(600), interval * np.arange(600)
    wave = 0.3 * np.sin(2 * np.pi * t)[:, None, None]
    data = averaged(fields | {"t": t, "v": fields["v"] + wave}, period=1.0)
    assert data.times == pytest.approx(np.arange(phases) / phases) and data.space.period == 1
    assert np.abs(data["v"] - 0.3 * np.sin(2 * np.pi * data.points[:, 0])).max() < 0.03
    assert data["vv"].mean() == pytest.approx(COVARIANCE[1, 1], rel=0.1)


def test_a_crop_chooses_the_snapshots_and_the_region():
    fields = snapshots(30)
    data = averaged(fields, frame_interval=0.5, crop={"t": [0, 4.5], "x": [0, 1]})
    np.testing.assert_allclose(image(data, "u"), fields["u"][:10, :, :6].mean(axis=0))
    with pytest.raises(InputError, match="leaves no vectors"):
        averaged(fields, crop={"x": [5, 6]})


def test_a_measured_w_has_its_stresses():
    fields = snapshots(30)
    data = averaged(fields | {"w": 2 * fields["v"]})
    np.testing.assert_allclose([data["ww"], data["uw"]], [4 * data["vv"], 2 * data["uv"]])


def test_unrelated_frames_are_offered_the_average_which_then_passes(assess):
    fields = snapshots(100)
    with pytest.raises(InputError, match=r"data\.average = true"):
        assess(fields | {"t": np.arange(100.0)}).usable()
    with pytest.raises(InputError, match=r"frame_interval.*data\.average = true"):
        read_observations(fields)
    assert [one.message for one in assess(fields, average=True).findings if one.level != "ok"] == []


def test_few_snapshots_draw_a_warning_and_fewer_are_refused():
    (finding,) = averaged(snapshots(8)).provenance.findings
    assert (finding.name, finding.level, finding.value) == ("samples", "warning", 8)
    with pytest.raises(InputError, match="needs 5 snapshots or more, and there are 4"):
        averaged(snapshots(4))


@pytest.mark.filterwarnings("error")
def test_snapshots_of_zeros_are_refused_as_such(assess):
    fields = snapshots(8)
    with pytest.raises(InputError, match="vectors are zero"):
        assess(fields | {"u": 0 * fields["u"], "v": 0 * fields["v"]}, average=True).usable()


def test_a_mean_field_is_not_averaged_again():
    fields = snapshots(8)
    with pytest.raises(InputError, match=r"no snapshot; remove data\.average"):
        averaged(fields | dict.fromkeys(["uu", "vv", "uv"], fields["u"]))
