"""Traced outlines against the shapes that they were traced from, and the messages for wrong ones."""

import numpy as np
import pandas as pd
import pytest

from app import InputError, inspect
from app.geometry.space import norm, points_at
from tests.support import body_in, outlines_of

TIMES = np.linspace(0, 1, 33)
BETWEEN = np.linspace(0.05, 0.95, 12)


def wave(t, x):
    return 0.1 * x**2 * np.sin(2 * np.pi * (x - 2 * t))


def fish(t, around, thickness=0.1):
    x = (1 + np.cos(around)) / 2
    return x + 1j * (wave(t, x) + thickness / 2 * np.sin(around))


def body_of(folder, columns, period=None, **keys):
    pd.DataFrame(columns).to_csv(folder / "fish.csv", index=False)
    return body_in(folder, shape="outlines", file="fish.csv", **keys).matched(TIMES, period).wall()


def normal_error(body):
    """The error in the velocity across the wall, over its size. The fish's skin moves in y alone."""
    places, normals, areas, velocities = body.surface(BETWEEN)
    t, x = BETWEEN[:, None], places[..., 0]
    true = (wave(t + 1e-6, x) - wave(t - 1e-6, x)) / 2e-6 * normals[..., 1]
    return np.sqrt(np.sum(areas * (np.sum(velocities * normals, -1) - true) ** 2) / np.sum(areas * true**2))


def distance_error(body, thickness=0.1):
    true = fish(BETWEEN[:, None], np.linspace(0, 2 * np.pi, 300), thickness)
    return np.sqrt(np.mean(body.signed_distance(BETWEEN[:, None], np.stack([true.real, true.imag], -1)) ** 2))


def test_material_outlines_give_the_whole_velocity_and_the_beat(tmp_path):
    body = body_of(tmp_path, outlines_of(fish, TIMES, material=True), material=True)
    assert body.material and not body.rigid and body.frequencies == pytest.approx([2], rel=1e-3)
    assert distance_error(body) < 1e-4 and normal_error(body) < 0.003
    assert np.abs(body.surface(BETWEEN).velocities[..., 0]).max() < 0.01 * body.peak_speed


@pytest.mark.parametrize(("jitter", "distance", "velocity"), [(0, 5e-4, 0.04), (0.003, 1e-3, 0.12)])
def test_traced_outlines_are_smoothed_by_as_much_as_their_jitter_calls_for(
    tmp_path, jitter, distance, velocity
):
    body = body_of(tmp_path, outlines_of(fish, TIMES, jitter=jitter))
    assert not body.material and body.jitter == pytest.approx(jitter, abs=4e-4)
    assert distance_error(body) < distance and normal_error(body) < velocity


def test_a_body_that_swims_round_a_corner_is_followed(tmp_path):
    def turning(t, around):
        return 3 * t + np.exp(2.5j * t) * fish(t, around)

    body = body_of(tmp_path, outlines_of(turning, TIMES, jitter=0.001))
    true = turning(BETWEEN[:, None], np.linspace(0, 6, 100))
    assert np.abs(body.signed_distance(BETWEEN[:, None], np.stack([true.real, true.imag], -1))).max() < 0.005


def test_the_hollow_bell_of_a_jellyfish_is_followed(tmp_path):
    def bell(t, around):
        curl = 1.5 + 0.5 * np.sin(2 * np.pi * t)
        return (1 / curl + 0.08 * np.sin(around)) * np.exp(1j * curl * np.cos(around)) - 1 / curl + 0.3 * t

    body = body_of(tmp_path, outlines_of(bell, TIMES, jitter=0.003))
    true = bell(BETWEEN[:, None], np.linspace(0, 2 * np.pi, 200))
    assert body.signed_distance(BETWEEN[:, None], np.stack([true.real, true.imag], -1)).std() < 0.002
    assert body.frequencies == pytest.approx([1], rel=0.05) and not body.contains(0.25, [-0.4, 0.0])


def test_a_thin_outline_keeps_its_two_sides_apart(tmp_path):
    body = body_of(tmp_path, outlines_of(lambda t, around: fish(t, around, 0.006), TIMES, jitter=3e-4))
    assert distance_error(body, 0.006) < 3e-4 and normal_error(body) < 0.05
    x = np.linspace(0.1, 0.9, 50)
    for height, inside in ((0, True), (0.005, False), (-0.005, False)):
        assert (body.contains(0.4, np.column_stack([x, wave(0.4, x) + height])) == inside).all()


def test_a_flag_is_its_centre_line_even_if_that_jitters_by_more_than_its_thickness(tmp_path):
    rng, frames = np.random.default_rng(0), []
    for t in TIMES:
        x = np.linspace(0, 1, rng.integers(40, 60))[:: rng.choice([-1, 1])]
        frames.append(pd.DataFrame({"t": t, "x": x, "y": wave(t, x) + rng.normal(0, 0.003, len(x))}))
    body = body_of(tmp_path, pd.concat(frames), thickness=0.002)
    places, normals, areas, _ = body.surface(BETWEEN)
    assert normal_error(body) < 0.15 and distance_error(body, 0.002) < 0.0012
    np.testing.assert_allclose(np.einsum("tn,tni,tni->t", areas, places, normals) / 2, 0.002, rtol=0.1)


def test_a_stated_velocity_is_used_and_must_agree_with_the_outlines(tmp_path):
    columns = outlines_of(fish, TIMES)
    rate = (wave(columns["t"] + 1e-6, columns["x"]) - wave(columns["t"] - 1e-6, columns["x"])) / 2e-6
    body = body_of(tmp_path, columns | {"u": 0 * rate, "v": rate})
    body.check(0, 1)
    assert body.material and normal_error(body) < 0.02
    assert np.abs(body.surface(BETWEEN).velocities[..., 0]).max() < 1e-9
    with pytest.raises(InputError, match="u and v do not agree"):
        body_of(tmp_path, columns | {"u": 0 * rate, "v": 1000 * rate}).check(0, 1)


def test_a_periodic_record_closes_on_itself(tmp_path):
    phases = np.arange(-20, 25) / 40  # the same phases come round again, but for rounding
    assert (
        normal_error(body_of(tmp_path, outlines_of(fish, phases, material=True), 0.5, material=True)) < 0.003
    )


def vectors(times=TIMES):
    """Still fluid with a slight drift, which is enough for the checks of a body's place and clock."""
    places = np.stack(np.meshgrid(np.linspace(-0.5, 1.5, 40), np.linspace(-0.5, 0.5, 20)), -1).reshape(-1, 2)
    t, x, y = points_at(times, places[norm((places - (0.5, 0)) / (0.55, 0.12)) > 1]).T
    return {"t": t, "x": x, "y": y, "u": 1 + 0.1 * np.sin(y + t), "v": 0.1 * np.cos(x - t)}


def refusals(body):
    findings = inspect(vectors(), body=body, fluid={"viscosity": 1e-3}).findings
    return " ".join(findings["message"][findings["level"] == "refused"])


def test_one_file_for_each_frame_takes_the_times_of_the_vectors(tmp_path):
    for number, (_, frame) in enumerate(pd.DataFrame(outlines_of(fish, TIMES)).groupby("t"), start=1):
        np.savetxt(tmp_path / f"iface_{number:05d}.dat", 1000 * frame[["x", "y"]], delimiter=",")
    body = {"shape": "outlines", "file": str(tmp_path / "iface_*.dat"), "scale": 0.001}
    assert "iface" not in refusals(body)
    assert normal_error(body_in(tmp_path, **body).matched(TIMES, None).wall()) < 0.04
    (tmp_path / "iface_00007.dat").unlink()
    with pytest.raises(
        InputError, match=r"iface_\*\.dat: 32 outlines, and none numbered 7, but .* 33 frames"
    ):
        refusals(body)


def test_arrays_with_a_row_for_each_time_and_files_with_a_flat_z_are_read(tmp_path):
    columns = outlines_of(fish, TIMES, material=True)
    x, y = (columns[axis].reshape(len(TIMES), -1) for axis in "xy")
    np.savez(tmp_path / "fish.npz", t=TIMES, x=x, y=y)
    for number, places in enumerate(np.stack([x, y, 0 * x], axis=-1)):
        np.savetxt(tmp_path / f"fish-{number}.txt", places)
    for file in ("fish.npz", "fish-*.txt"):
        traces = body_in(tmp_path, shape="outlines", file=file).matched(TIMES, None).vertices
        for name, values in columns.items():
            np.testing.assert_allclose(traces.arrays[name], values, atol=1e-15)


def test_several_bodies_in_one_table_are_chosen_by_number(tmp_path):
    one = pd.DataFrame(outlines_of(fish, TIMES, material=True))
    both = pd.concat([one.assign(body=1), one.assign(body=2, y=one["y"] + 1)])
    assert body_of(tmp_path, both, number=2, material=True).pivot(0.5)[1] == pytest.approx(1, abs=0.03)
    with pytest.raises(InputError, match=r"fish\.csv: it holds the bodies 1, 2"):
        body_of(tmp_path, both)


def crossed(table):
    rows = table.index[table["t"] == TIMES[5]][20:60]
    return table.assign(
        **{
            name: table[name].mask(
                table.index.isin(rows), pd.Series(table.loc[rows[::-1], name].to_numpy(), rows)
            )
            for name in "xy"
        }
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (crossed, r"t = 0.15625 crosses itself"),
        (lambda table: table.sample(frac=1, random_state=0), "crosses itself"),
        (lambda table: table[table["t"] < 0.1], "at least 6 frames"),
        (
            lambda table: table.assign(y=table["y"] + 0.3 * (table["t"] == TIMES[9])),
            "t = 0.28125 lies .* off",
        ),
        (lambda table: table.assign(t=np.arange(len(table))), "too few points"),
    ],
)
def test_outlines_that_are_no_outlines_are_refused_by_file_and_cause(tmp_path, spoil, cause):
    with pytest.raises(InputError, match=rf"fish\.csv: .*{cause}"):
        body_of(tmp_path, spoil(pd.DataFrame(outlines_of(fish, TIMES, material=True))))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table[table["t"] != TIMES[9]], "misses frames: no outline lies between t = 0.25 and"),
        (lambda table: table[table["t"] < 0.8], "they miss frames"),
        (lambda table: table.assign(t=1000 * table["t"]), "another clock"),
        (lambda table: table.assign(x=1000 * table["x"], y=1000 * table["y"]), "units"),
        (lambda table: table.assign(x=table["x"] / 1000, y=table["y"] / 1000), "units"),
        (
            lambda table: table.rename(columns={"x": "x [mm]", "y": "y [mm]"}),
            "in mm, but the data has no units",
        ),
    ],
)
def test_outlines_that_do_not_go_with_the_vectors_are_refused_by_file_and_cause(tmp_path, spoil, cause):
    spoil(pd.DataFrame(outlines_of(fish, TIMES, material=True))).to_csv(tmp_path / "fish.csv", index=False)
    message = refusals({"shape": "outlines", "file": str(tmp_path / "fish.csv"), "material": True})
    assert "Body 1 (fish.csv)" in message and cause in message
