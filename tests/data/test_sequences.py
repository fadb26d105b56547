import numpy as np
import pytest

from app.data import DataSettings
from app.data.reading import missing_settings, read_observations, survey_observations
from app.errors import InputError

INTERVAL = DataSettings(frame_interval=0.5)


def frame(u, header="x,y,u,v", prefix="", rows=6):
    return header + "\n" + "".join(f"{prefix}{index % 3},{index // 3},{u},1\n" for index in range(rows))


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["f9.csv", "f10.csv", "f12.csv"], [0, 1, 3]),
        (["Run01.T000.P1.vec", "Run02.T000.P1.vec", "Run05.T000.P1.vec"], [0, 1, 4]),
        (["velocity0.9.csv", "velocity0.10.csv", "velocity0.11.csv"], [0, 1, 2]),
        (["t0.05.csv", "t0.1.csv", "t0.2.csv"], [0, 1, 3]),
        (["t0.5.csv", "t1.csv", "t1.5.csv"], [0, 1, 2]),
        (["0.9/U.csv", "1/U.csv", "1.1/U.csv"], [0, 1, 2]),
        (["a.csv", "b.csv", "c.csv"], [0, 1, 2]),
    ],
)
def test_files_take_their_times_from_their_numbers(write, names, numbers):
    paths = [write(name, frame(index + 1)) for index, name in enumerate(names)]
    observations = read_observations(paths[::-1], INTERVAL)
    np.testing.assert_allclose(observations.times, np.multiply(numbers, 0.5))
    assert observations["u"][::6].tolist() == [1, 2, 3]


def test_folders_and_patterns_find_the_series(write, tmp_path):
    paths = [write(f"B{index}.txt", frame(index)) for index in (1, 2, 10)]
    write("notes.txt", "calm day")
    for given in (tmp_path, tmp_path / "B*.txt", paths + paths):
        assert read_observations(given, INTERVAL).provenance.sources == tuple(paths)
    with pytest.raises(InputError, match="no such file"):
        read_observations(tmp_path / "C*.txt")


def test_the_interval_is_never_guessed(write):
    paths = [write(f"{index}.csv", frame(index, "t,x,y,u,v", "0,")) for index in (1, 2)]
    assert missing_settings(survey_observations(paths)) == ["frame_interval"]
    with pytest.raises(InputError, match=r"data\.frame_interval"):
        read_observations(paths)
    assert len(read_observations(paths, DataSettings(steady=True))) == 12


def test_the_files_own_times_win_unless_they_look_like_a_counter(write):
    paths = [write(f"{index}.csv", frame(1, "t,x,y,u,v", f"{t},")) for index, t in enumerate([0.3, 0.1])]
    observations = read_observations(paths, INTERVAL)
    assert (
        observations.times.tolist() == [0.1, 0.3] and observations.provenance.findings[0].level == "warning"
    )
    paths = [write(f"{t}.csv", frame(1, "t,x,y,u,v", f"{t},")) for t in (4, 5)]
    with pytest.raises(InputError, match=r"data\.columns\.frame"):
        read_observations(paths, INTERVAL)
    counted = DataSettings(frame_interval=0.5, columns={"frame": "t"})
    assert read_observations(paths, counted).times.tolist() == [2, 2.5]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f3.csv", frame(1, rows=4), "cut short"),
        ("f3.csv", frame(1, "x [m],y [m],u [m/s],v [m/s]"), "units"),
        ("f3.csv", frame(1, "t,x,y,u,v", "0,"), "times"),
        ("mean.csv", frame(1), "one sequence"),
    ],
)
def test_a_file_that_does_not_belong_is_named(write, name, content, cause):
    paths = [write("f1.csv", frame(1)), write("f2.csv", frame(2)), write(name, content)]
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_observations(paths, INTERVAL)


def test_limits_apply_to_the_whole_sequence(write, monkeypatch):
    monkeypatch.setattr("app.data.reading.sequence.MAX_VECTORS", 10)
    with pytest.raises(InputError, match=r"2\.csv.*limit of 10"):
        read_observations([write(f"{index}.csv", frame(1)) for index in (1, 2, 3)], INTERVAL)


@pytest.mark.parametrize(
    ("names", "interval"),
    [
        (["a_9.000000e-02.csv", "a_1.000000e-01.csv", "a_1.200000e-01.csv"], 0.01),
        (["a_1.0e+01.csv", "a_2.0e+01.csv", "a_4.0e+01.csv"], 10),
        (["foil-0.5000", "foil-0.5100", "foil-0.5300"], 0.01),
        (["foil-0009", "foil-0010", "foil-0012"], 0.01),
        (["t0,05.csv", "t0,1.csv", "t0,2.csv"], 0.05),
        (["2.005/U_plane.raw", "2.015/U_plane.raw", "2.035/U_plane.raw"], 0.01),
        (["5e-05/U_plane.raw", "0.0001/U_plane.raw", "0.0002/U_plane.raw"], 5e-5),
        (["10/U_plane.raw", "20/U_plane.raw", "40/U_plane.raw"], 10),
    ],
)
def test_a_folder_named_by_times_reads_in_order(write, tmp_path, names, interval):
    for index, name in enumerate(names):
        write(name, frame(index + 1))
        write(name.replace("U_", "p_") if "U_" in name else "notes.txt", "not a velocity")
    observations = read_observations(tmp_path, DataSettings(frame_interval=interval))
    np.testing.assert_allclose(observations.times, np.multiply([0, 1, 3], interval))
    assert observations["u"][::6].tolist() == [1, 2, 3]
    assert not observations.provenance.findings


@pytest.mark.parametrize(
    ("names", "warning"), [(["B10.csv", "B20.csv"], "rise by 10"), (["t0.02.csv", "t0.04.csv"], "0.02 apart")]
)
def test_names_that_disagree_with_the_interval_draw_a_warning(write, names, warning):
    (finding,) = read_observations([write(name, frame(1)) for name in names], INTERVAL).provenance.findings
    assert finding.level == "warning" and warning in finding.message


def test_decimals_that_could_pass_for_a_counter_are_refused(write):
    with pytest.raises(InputError, match="one sequence"):
        read_observations([write(f"t0_{part}.csv", frame(1)) for part in ("05", "1", "15")], INTERVAL)


def test_two_velocities_for_one_time_and_place_are_refused(write):
    def part(name, speeds):
        rows = "".join(frame(u, "", f"{t},") for t, u in speeds.items())
        return write(name, "t,x,y,u,v" + rows)

    first = part("a1.csv", {0: 1, 1: 2})
    with pytest.raises(InputError, match=r"6 vectors of .*a1\.csv and .*a2\.csv repeat the time and place"):
        read_observations([first, part("a2.csv", {1: 3, 2: 4})])
    overlapping = read_observations([first, part("a2.csv", {1: 2, 2: 4})])
    assert len(overlapping) == 18 and overlapping.provenance.rejected == {"duplicate": 6}

    path = write("b.csv", frame(1) + "0,0,2,1\n")
    with pytest.raises(InputError, match="repeat the time and place"):
        read_observations(path)
    assert read_observations(path, DataSettings(waive=["repeats"])).provenance.findings[0].level == "warning"
