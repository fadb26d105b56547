"""Particles on helices have a known velocity."""

import numpy as np
import pandas as pd
import pytest

from app.data import DataSettings
from app.data.reading import missing_settings, read_observations, survey_observations
from app.errors import InputError

RISE = 0.5


def helices(tracks=60, frames=30, interval=0.05, jitter=0.0, uneven=False):
    """The fluid turns about z at a rate of one, and rises."""
    rng = np.random.default_rng(0)
    t = (np.arange(frames) + uneven * rng.uniform(-0.4, 0.4, (tracks, frames))) * interval
    start = rng.uniform(-1, 1, (3, tracks, 1))
    turned = (start[0] + 1j * start[1]) * np.exp(1j * t)
    places = np.array([turned.real, turned.imag, start[2] + RISE * t]).reshape(3, -1)
    places += rng.normal(size=places.shape) * np.reshape(jitter, (-1, 1))
    table = {"id": np.repeat(np.arange(tracks), frames), "t": t.ravel()}
    return pd.DataFrame(table | dict(zip("xyz", places, strict=True)))


def with_velocity(table):
    return table.assign(u=-table["y"], v=table["x"], w=RISE)


def errors(data, metres=1.0):
    x, y = data.places.T[:2] / metres
    return data.velocity / metres - np.column_stack([-y, x, 0 * x + RISE])[:, : data.places.shape[1]]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def finding(data, name):
    return next(item for item in data.provenance.findings if item.name == name)


@pytest.mark.parametrize("axes", ["xy", "xyz"])
def test_jitter_is_measured_and_smoothed_away(axes):
    jitter = np.array([0.003, 0.003, 0.009])
    data = read_observations(helices(jitter=jitter)[["id", "t", *axes]])
    assert data.space.axes == tuple(axes) and len(data) == 1800
    assert finding(data, "jitter").value == pytest.approx(rms(jitter[: len(axes)]), rel=0.07)
    # Central differences would be off by 0.04 along x and 0.13 along z.
    assert rms(errors(data)) < 0.015
    sigma = np.column_stack([data[f"sigma_{name}"] for name in data.space.components])
    assert 0.5 < rms(errors(data) / sigma) < 1.2
    assert sigma[data.frame_rows(0)].mean() > 2 * sigma[data.frame_rows(15)].mean()


def test_coarse_tracks_without_jitter_are_not_flattened():
    data = read_observations(helices(frames=12, interval=0.5))
    assert rms(errors(data)[data.frame_rows(6)]) < 1e-3  # central differences lose 4%


def test_gaps_uneven_times_names_and_any_order(tmp_path):
    table = helices(jitter=0.001, uneven=True).sample(frac=0.8, random_state=0)
    table["id"] = "particle " + table["id"].astype(str)
    table.to_csv(path := tmp_path / "tracks.csv", index=False)
    for source in (table, path):
        data = read_observations(source)
        assert len(data) > 0.99 * len(table) and rms(errors(data)) < 0.006


def test_reused_ids_wrong_links_and_lone_particles():
    table = helices(jitter=0.001)
    table.loc[table["t"] > 0.72, "id"] = (table["id"] + 1) % 60
    table.loc[[5, 65, 125], "id"] = -1
    table.loc[200, "x"] += 0.2
    data = read_observations(table)
    assert data.provenance.rejected == {"in no track": 4} and len(np.unique(data["id"])) == 121
    assert np.abs(errors(data)).max() < 0.08 and "cut at 62 links" in finding(data, "links").message


def test_pairs_give_their_displacement():
    data = read_observations(helices(frames=2))
    assert finding(data, "jitter").level == "untested" and "sigma_u" not in data.names
    assert rms(errors(data)) < 0.02


def test_ids_that_follow_nothing_are_refused():
    table = helices()
    with pytest.raises(InputError, match="an id stays with one particle"):
        read_observations(table.assign(id=np.random.default_rng(0).permutation(table["id"])))
    with pytest.raises(InputError, match=r"no particle moves.*data\.columns\.u"):
        read_observations(table.assign(x=table["id"] % 8, y=table["id"] // 8, z=0))


def test_velocities_are_kept_and_give_the_time_scale():
    table = with_velocity(helices())
    data = read_observations(table)
    assert not errors(data).any()
    with pytest.raises(InputError, match=r"Particles move 0\.5 times as fast"):
        read_observations(table.assign(t=2 * table["t"]))


def test_the_nodes_of_a_mesh_are_no_tracks():
    table = helices()
    table[["x", "y", "z"]] = table.groupby("id")[["x", "y", "z"]].transform("first")
    assert read_observations(with_velocity(table)).names == ("u", "v", "w")


def test_arrays_with_an_axis_of_tracks():
    arrays = {axis: helices()[axis].to_numpy().reshape(60, 30).T for axis in "xyz"}
    data = read_observations(arrays | {"id": np.arange(60), "t": np.arange(30) * 0.05})
    assert rms(errors(data)) < 1e-3


def test_tracks_are_averaged():
    mean = read_observations(helices(tracks=300), DataSettings(average=True))
    assert not mean.space.clock and rms(errors(mean)) < 1e-3


def in_millimetres():
    table = helices(frames=10)
    return with_velocity(table).assign(
        frame=np.round(table["t"] / 0.05).astype(int), ax=-table.x, ay=-table.y
    )


@pytest.mark.parametrize("timed", [True, False])
def test_shake_the_box(tmp_path, timed):
    table = in_millimetres().assign(other=0.0)
    table[["u", "v", "w", "ax", "ay"]] /= 1000
    names = '"x[mm]" "y[mm]" "z[mm]" "I" "Vx[m/s]" "Vy[m/s]" "Vz[m/s]" "|V|[m/s]" "trackID"'
    text = f'TITLE = "B00001"\nVARIABLES = {names} "Ax[m/s²]" "Ay[m/s²]" "Az[m/s²]" "|A|[m/s²]"\n'
    order = ["x", "y", "z", "other", "u", "v", "w", "other", "id", "ax", "ay", "other", "other"]
    for frame, rows in table.groupby("frame"):
        text += f'ZONE T="Snapshot {frame:04}"\n' + f"STRANDID=1, SOLUTIONTIME={frame * 0.05}\n" * timed
        text += f"I={len(rows)}, J=1, K=1, ZONETYPE = Ordered\nDATAPACKING = POINT\n"
        text += rows[order].to_csv(sep=" ", header=False, index=False)
    (path := tmp_path / "tracks.dat").write_text(text, encoding="utf-8")
    data = read_observations(path, DataSettings(frame_interval=None if timed else 0.05))
    assert data.provenance.format == "DaVis Shake-the-Box" and data.times[-1] == pytest.approx(0.45)
    assert rms(errors(data, 1e-3)) < 1e-9


def test_openlpt_numbers_its_tracks_in_each_file(tmp_path):
    table = in_millimetres().assign(pixel=512.0)
    header = "TrackID,FrameID,WorldX,WorldY,WorldZ,cam0_x(col),cam0_y(row)\n"
    files = {"LongTrackActive": table[:300], "ExitTrack": table[300:], "LongTrackInactive": table[:0]}
    for kind, rows in (files | {"ShortTrackActive": table[:2]}).items():
        rows = rows.assign(id=rows["id"] % 30)[["id", "frame", "x", "y", "z", "pixel", "pixel"]]
        (tmp_path / f"{kind}_9.csv").write_text(header + rows.to_csv(header=False, index=False))
    assert missing_settings(survey_observations(tmp_path)) == ["frame_interval"]
    data = read_observations(tmp_path, DataSettings(frame_interval=0.05, length_unit="mm"))
    assert (data.provenance.format, len(data), len(data.times)) == ("OpenLPT", 600, 10)
    assert rms(errors(data, 1e-3)) < 1e-3


@pytest.mark.parametrize(
    "middle", ["", "blob blob blob error", "blob blob blob blob blob error", "u v w ax ay az"]
)
def test_myptv(tmp_path, middle):
    table = in_millimetres().assign(az=0.0, blob=np.arange(600), error=0.125)
    table[["u", "v", "w"]] *= 0.05
    table[["ax", "ay"]] *= 0.05**2
    table.loc[:9, ["id", "u", "v", "w"]] = -1, 0, 0, 0
    np.savetxt(path := tmp_path / "trajectories", table[f"id x y z {middle} frame".split()], "%.7f", "\t")
    data = read_observations(path, DataSettings(frame_interval=0.05, length_unit="mm"))
    assert (data.provenance.format, len(data)) == ("MyPTV", 590)
    assert rms(errors(data, 1e-3)) < 1e-3
