import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.data import DataSettings
from app.data.reading import missing_settings, read_observations, read_points, survey_observations
from app.errors import InputError

ROWS = np.array([[x + 0.5, y - 1.25, 1.5 + x * y, x - 0.75] for y in range(3) for x in range(4)])


def lines(template="{},{},{},{}", rows=ROWS, decimal="."):
    return "".join(
        template.format(*(str(value).replace(".", decimal) for value in row)) + "\n" for row in rows
    )


def table(observations):
    return np.column_stack([observations.points[:, 1:], observations.velocity])


def read(path, **data):
    return read_observations(path, DataSettings(**data))


SAVED_AS = {
    "plain": "x,y,u,v\n" + lines(),
    "windows": "\ufeff" + ("X,Y,U,V\n" + lines()).replace("\n", "\r\n"),
    "old mac": ("x,y,u,v\n" + lines()).replace("\n", "\r"),
    "european": "sep=;\nx;y;u;v\n" + lines("{};{};{};{}", decimal=","),
    "quoted commas": '"x","y","u","v"\n' + lines('"{}","{}","{}","{}"', decimal=","),
    "aligned": "#  x   y   u   v\n" + lines("  {:>8} {:>8} {:>8} {:>8}"),
    "title and footer": "Run,12,5,\n\nx,y,u,v\n" + lines() + ",,,\n\nEnd of data\n",
    "trailing delimiter": "x,y,u,v,\n" + lines("{},{},{},{},"),
    "other columns": "note,v,T,u,p,y,x\n" + lines('"a, b",{3},300.5,{2},7,{1},{0}'),
    "row names": '"x" "y" "u" "v"\n' + lines('"1" {} {} {} {}'),
    "fortran": "x y u v\n" + lines("{}D+00 {}D0 {} {}"),
    "typeset minus": "x,y,u,v\n" + lines().replace("-", "−"),
    "paraview": '"U:0","U:1","U:2","p","Points:0","Points:1","Points:2"\n' + lines("{2},{3},0,1,{0},{1},0"),
    "fluent": "nodenumber, x-coordinate, y-coordinate, x-velocity, y-velocity\n" + lines("1, {}, {}, {}, {}"),
    "no header": lines("{} {} {} {}"),
    "no header, signal-to-noise": lines("{} {} {} {} 5.5"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(write, form):
    observations = read(write("a.csv", SAVED_AS[form]))
    np.testing.assert_array_equal(table(observations), ROWS)
    assert observations.times.tolist() == [0] and not observations.provenance.si_units


DAVIS = '#DaVis 8.1.6 2D-vector 32 4 3 "position" "mm" "position" "mm" "velocity" "m/s"\n'
DANTEC = (
    ">>*HEADER*<<\nFileID:DSExport.CSV\nGridSize:{Width=4, Height=3}\nTimeStamp:#3, 0.25 s\n>>*DATA*<<\n"
    "x,y,x (pix)[pix],y (pix)[pix],x (mm)[mm],y (mm)[mm],U pix[pix],V pix[pix],U[m/s],V[m/s],Status\n"
)
PIVLAB = (
    "PIVlab, ASCII chart output\nFRAME: 1, filenames: a.tif & b.tif, conversion factor xy (px -> m): 0.5\n"
)
# header, a valid row, the first row (invalid), metres per unit of length
EXPORTS = {
    "OpenPIV": ("# x\ty\tu\tv\tflags\tmask\n", "{}\t{}\t{}\t{}\t0\t0", "{}\t{}\t{}\t{}\t0\t1", 1),
    "OpenPIV, no header": ("", "{} {} {} {} 0", "{} {} {} {} 1", 1),
    "DaVis text": (DAVIS, "{}\t{}\t{}\t{}", "{}\t{}\t0\t-0", 1e-3),
    "DaVis": ("x [mm];y [mm];Velocity u [m/s];Velocity v [m/s]\n", "{};{};{};{}", "{};{};0;0", 1e-3),
    "PIVlab": (PIVLAB + "x [m] y [m] u [m/s] v [m/s] Vector type [-]\n", "{} {} {} {} 3", "{} {} {} {} 2", 1),
    "Dantec": (DANTEC, "0,0,8,8,{},{},2,2,{},{},0", "0,0,8,8,{},{},2,2,{},{},Rejected", 1e-3),
    "TSI Insight": (
        'TITLE="zone 1" VARIABLES="X mm", "Y mm", "U m/s", "V m/s", "CHC", ZONE I=4, J=3, F=POINT\n',
        "{}, {}, {}, {}, 1",
        "{}, {}, {}, {}, -3",
        1e-3,
    ),
    "COMSOL": (
        "% Model: a.mph\n% Nodes: 12\n% Length unit: cm\n% x   y   u (m/s) @ Re=100 v (m/s) @ Re=100\n",
        "{}   {}   {}   {}",
        "{}   {}   NaN   NaN",
        1e-2,
    ),
    "text table": ("x,y,u,v,valid\ncm,cm,m/s,m/s,\n", "{},{},{},{},True", "{},{},{},{},False", 1e-2),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_keep_their_flags_and_units(write, name):
    header, valid, invalid, metres = EXPORTS[name]
    observations = read(write("a.txt", header + lines(invalid, ROWS[:1]) + lines(valid, ROWS[1:])))
    assert (observations.provenance.format, observations.provenance.vectors_read) == (name, 12)
    assert sum(observations.provenance.rejected.values()) == 1
    np.testing.assert_allclose(table(observations), ROWS[1:] * [metres, metres, 1, 1])
    assert observations.times.tolist() == [0.25 if name == "Dantec" else 0]


def test_comsol_time_steps_lie_side_by_side(write):
    header = "% Model: a\n% x,y,u (m/s) @ t=0,v (m/s) @ t=0,u (m/s) @ t=0.5,v (m/s) @ t=0.5\n"
    observations = read(write("a.csv", header + lines("{0},{1},{2},{3},{3},{2}")))
    assert observations.times.tolist() == [0, 0.5]
    np.testing.assert_array_equal(observations.frame(1).velocity, ROWS[:, [3, 2]])


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "-nan(ind)", "inf"])
@pytest.mark.parametrize("template", ["{c},9,1,1", "9,9,{c},1", "9,9,1,{c}"])
def test_missing_values_are_counted(write, cell, template):
    observations = read(write("a.csv", "x,y,u,v\n" + lines() + template.format(c=cell) + "\n"))
    assert len(observations) == 12 and observations.provenance.rejected == {"not finite": 1}


@pytest.mark.parametrize("cell", ["1.234,5", "1 234,5", "1\u202f234,5"])
def test_thousands_separators_beside_decimal_commas(write, cell):
    text = "x;y;u;v\n" + lines("{};{};{};{}", decimal=",") + f"{cell};0;1;1\n"
    assert read(write("a.csv", text)).points[-1, 1] == 1234.5


def test_fill_values_and_copies_are_rejected(write):
    observations = read(write("a.csv", "x,y,u,v\n" + lines() + lines(rows=ROWS[:2]) + "9,9,-9999,-9999\n"))
    assert observations.provenance.rejected == {"fill value": 1, "duplicate": 2}


def test_settings_name_columns_units_and_axes(write):
    path = write("a.csv", "a,b,c,d,e,ok\n" + lines("20,{},{},{},{},7") + "20,9,9,1,1,0\n")
    columns = {"t": 1, "x": "b", "y": "c", "u": "d", "v": "e", "valid": "ok"}
    units = {"length_unit": "mm", "velocity_unit": "cm s-1", "time_unit": "ms"}
    observations = read(path, columns=columns, valid_values=[7], y_down=True, **units)
    np.testing.assert_allclose(table(observations), ROWS * [1e-3, -1e-3, 1e-2, -1e-2])
    assert observations.times == pytest.approx([0.02]) and observations.provenance.si_units
    flipped = read(write("b.csv", SAVED_AS["plain"]), flip_v=True)
    np.testing.assert_array_equal(table(flipped), ROWS * [1, 1, 1, -1])


def test_columns_without_a_header_are_numbered(write):
    numbered = read(write("a.txt", lines("3,{},{},{},{}")), columns={"t": 1, "x": 2, "y": 3, "u": 4, "v": 5})
    flagged = read(
        write("b.txt", lines("{},{},{},{},1") + "9,9,1,1,2\n"), columns={"valid": 5}, valid_values=[1]
    )
    np.testing.assert_array_equal([table(numbered), table(flagged)], [ROWS, ROWS])


def test_pixels_are_described_but_need_their_scales(write):
    path = write("a.txt", "x [px],y [px],u [px/frame],v [px/frame]\n" + lines())
    assert missing_settings(survey_observations(path)) == ["pixel_size", "pulse_separation"]
    with pytest.raises(InputError, match=r"data\.pixel_size.*data\.pulse_separation"):
        read(path)
    scaled = read(path, pixel_size=1e-4, pulse_separation=0.01)
    np.testing.assert_allclose(table(scaled), ROWS * [1e-4, 1e-4, 1e-2, 1e-2])


def test_insight_states_its_pulse_separation(write):
    header = 'VARIABLES="X pixel", "Y pixel", "U pixel", "V pixel", "CHC", DATASETAUXDATA '
    path = write(
        "a.vec", header + 'MicrosecondsPerDeltaT="500.0" ZONE I=4, J=3\n' + lines("{}, {}, {}, {}, 1")
    )
    np.testing.assert_allclose(read(path, pixel_size=1e-3).velocity, ROWS[:, 2:] * 2)


REFUSED = {
    "": "empty",
    "x,y,u,v\n": "no rows",
    "x,y,u,speed\n" + lines(): r"no column.* v \(found x, y, u, speed\).*data\.columns\.v",
    "a,b,c,d\n" + lines(): "found a, b, c, d",
    "x,y,u,u,v\n" + lines("{},{},{},2,{}"): "could be u",
    "x,y,u,v\n" + lines() + "1,2,3": "line 14 has 3 cells.*cut short",
    "x,y,u,v\n" + lines() + "1,2,oops,4\n": "line 14, column u: 'oops'",
    "x,y,u,v\n" + lines() + "Second run\n" + lines(): "line 14 is not a row",
    "x,y,u,v\n" + lines(decimal=","): "decimals written with commas",
    "x\ty\tu\tv\n" + lines("{}\t{}\t{}\t{}") + "1,234\t1\t1\t1\n": "decimal mark",
    "x\ty\tu\tv\n" + lines("{} mm\t{} mm\t{}\t{}"): "column x: '0.5 mm'",
    "x,y,u,v\n" + lines() + lines(rows=ROWS * [1, 1, 2, 2]): "several frames",
    "x,y,u,v,mask\n" + lines("{},{},{},{},1"): "data.valid_values",
    "x,y,z,u,v\n" + lines("{0},{1},{2},{2},{3}"): "fill a volume.*but have no w",
    "x [mm],y [mm],u,v\n" + lines(): "data.velocity_unit",
    "x [kg],y [kg],u,v\n" + lines(): "'kg' is not a unit of length",
    "x [m**9**9**9],y,u,v\n" + lines(): "not a unit of length",
    lines("0,{},{},{},{}"): "without a header",
    DAVIS + lines("{}\t{}\t{}\t{}", ROWS[:7]): "cut short, with 7 of the 12",
    ("x,y,u,v\n" + lines()).encode("utf-16"): "UTF-8",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_a_wrong_file_is_named_with_the_cause(write, content, cause):
    with pytest.raises(InputError, match=rf"bad\.csv: .*{cause}"):
        read(write("bad.csv", content))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, 30),
    order=st.permutations(range(5)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    exponent=st.integers(-12, 12),
)
def test_any_table_survives_the_round_trip(tmp_path_factory, seed, count, order, marks, exponent):
    rows = np.random.default_rng(seed).normal(size=(count, 5)) * 10.0**exponent
    template = marks[0].join(f"{{{index}}}" for index in order)
    path = tmp_path_factory.getbasetemp() / "round-trip.txt"
    path.write_text(template.format(*"txyuv") + "\n" + lines(template, rows, marks[1]))
    observations = read(path)
    np.testing.assert_array_equal(
        np.hstack([observations.points, observations.velocity]), rows[rows[:, 0].argsort()]
    )
    np.testing.assert_array_equal(np.concatenate(list(read_points(path, ("t", "x", "y")))), rows[:, :3])


def test_points_stream_in_order_and_a_bad_cell_names_its_line(write, monkeypatch):
    monkeypatch.setattr("app.data.formats.text.CHUNK_CHARACTERS", 100)
    text = "x [mm],t\n" + "".join(f"{index},{-index}\n" for index in range(100))
    chunks = list(read_points(write("a.csv", text), ("t", "x")))
    assert len(chunks) > 3
    np.testing.assert_allclose(np.concatenate(chunks), np.arange(100)[:, None] * [-1, 1e-3])
    with pytest.raises(InputError, match=r"b\.csv: line 102, column t: ''"):
        list(read_points(write("b.csv", text + "1,\n"), ("t", "x")))
    with pytest.raises(InputError, match=r"a\.csv: no column y \(line 1"):
        list(read_points(write("a.csv", text), ("t", "x", "y")))


def test_a_bad_first_row_of_points_is_not_taken_for_a_title(write):
    with pytest.raises(InputError, match="line 2, column x: 'oops'"):
        list(read_points(write("a.csv", "t,x\n0,oops\n1,2\n3,4\n"), ("t", "x")))
