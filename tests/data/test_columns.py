"""Which columns are taken, and in which units."""

import gzip

import numpy as np
import pytest

from app.data import DataSettings
from app.data.reading import missing_settings, read_points, read_truth, survey_observations
from app.errors import InputError

from .test_text import ROWS, lines, read, table


@pytest.mark.parametrize(
    ("velocity", "others"),
    [
        ("U,V", "u',v'"),
        ("U,V", "u′,v′"),
        ("u,v", "u'',v'',u^2,v^2,u+"),
        ("u,v", "U0,V0"),
        ("u,v", "U_0,U_inf,u_ref,v_ref"),
        ("u,v", "U,|V|"),
        ("Vx,Vy", "V,|V|,U0"),
        ("Ux,Uy", "U"),
        ("u,v", "u_x,u_y"),
        ("u,v", "ux,uy,vx,vy,du/dx"),
        ("U,V", "U_x,U_y,V_x,V_y"),
        ("u,v", "Vx [1/s],Vy [1/s]"),
        ("u,v", "u (rms),v (rms),u_std,v_std,e_U,e_V"),
        ("U [m/s],V [m/s]", "u (rms) [m/s],v (rms) [m/s]"),
        ("U,V", "u/U0,v/U0"),
        ("u,v", "U_in,V_in,u_m,v_m"),
        ("Velocity u,Velocity v", "Velocity |V|"),
    ],
)
def test_nothing_displaces_the_velocity(write, velocity, others):
    filler = ",".join(["7"] * len(others.split(",")))
    for header, row in (
        (f"{others},{velocity}", filler + ",{},{}"),
        (f"{velocity},{others}", "{},{}," + filler),
    ):
        observations = read(write("a.csv", f"x,y,{header}\n" + lines("{},{}," + row)))
        np.testing.assert_array_equal(table(observations), ROWS)
        assert [observations.provenance.columns[role]["name"] for role in "uv"] == velocity.split(",")


@pytest.mark.parametrize("rival", ["U,V", "Vx,Vy", "U:0,U:1"])
def test_rival_sets_are_refused_until_one_is_chosen(write, rival):
    path = write("a.csv", f"x,y,u,v,{rival}\n" + lines("{},{},7,7,{},{}"))
    first, second = rival.split(",")
    with pytest.raises(InputError, match=f"both 'u', 'v' and '{first}', '{second}' could be u, v"):
        read(path)
    np.testing.assert_array_equal(table(read(path, columns={"u": first})), ROWS)


def test_a_meshgrid_is_no_rival_to_its_axes(tmp_path):
    x, y = np.arange(4) + 0.5, np.arange(3) - 1.25
    grids = dict(zip("XYuv", ROWS.T.reshape(4, 3, 4), strict=True))
    np.savez(tmp_path / "a.npz", x=x, y=y, **grids)
    np.testing.assert_array_equal(table(read(tmp_path / "a.npz")), ROWS)


@pytest.mark.parametrize("names", ["u',v'", "U0,v", "u_x,v_y", "u,|V|"])
def test_names_that_are_no_set_are_refused(write, names):
    with pytest.raises(InputError, match="no column or variable for"):
        read(write("a.csv", f"x,y,{names}\n" + lines()))


@pytest.mark.parametrize(
    ("header", "metres", "speed"),
    [
        ("x,y,u,v\nμm,μm,mm/s,mm/s", 1e-6, 1e-3),
        ("x,y,u,v\nµm,µm,µm/s,µm/s", 1e-6, 1e-6),
        ("x,y,u,v\nin,in,ft/s,ft/s", 0.0254, 0.3048),
        ("x,y,u,v\n[micron],[micron],[m.s-1],[m.s-1]", 1e-6, 1),
        ("x,y,u,v\nyard,yard,knot,knot", 0.9144, 1852 / 3600),
        ("x,y,u,v\n# mm,mm,cm s^-1,cm s^-1", 1e-3, 1e-2),
        ("x,y,u,v\nalong,across,streamwise,normal", 1, 1),
        ("x_micron,y_micron,u_mm_s,v_mm_s", 1e-6, 1e-3),
        ("x/c,y/c,u/U_in,v/U_in", 1, 1),
        ("x*,y*,u*,v*", 1, 1),
        ("mm,mm,m/s,m/s\nx,y,u,v", 1e-3, 1),
        ("x,y,u,v\nPosition,Position,Speed,Speed\nmm,mm,m/s,m/s", 1e-3, 1),
        ("x/in,y/in,u/m s-1,v/m s-1", 0.0254, 1),
        ("X/μm,Y/μm,U/(mm/s),V/(mm/s)", 1e-6, 1e-3),
        ("x (nm),y (nm),u (ms⁻¹),v (ms⁻¹)", 1e-9, 1),
    ],
)
def test_a_stated_unit_is_used(write, header, metres, speed):
    observations = read(write("a.csv", f"{header}\n" + lines()))
    np.testing.assert_allclose(table(observations), ROWS * [metres, metres, speed, speed])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("x;y;u;v\nµm;µm;µm/s;µm/s".encode("cp1252"), "UTF-8"),
        ("x_µm;y_µm;u;v".encode("cp1252"), "UTF-8"),
        (b"x;y;u;v\ncubit;cubit;m/s;m/s", "'cubit' is not a unit of length"),
    ],
)
def test_a_unit_that_cannot_be_used_is_named(write, header, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.csv", header + b"\n" + lines("{};{};{};{}").encode()))


FACTORS = (
    "FRAME: 1, filenames: a & b, conversion factor xy (px -> m): 1, "
    "conversion factor uv (px/frame -> m/s): 1\n"
)
ZONE = 'TITLE = "PIVlab frame: 1"\nVARIABLES = "x", "y", "u", "v"\nZONE I=4, J=3, F=POINT\n'


@pytest.mark.parametrize(
    "header",
    [
        f"PIVlab, ASCII chart output\n{FACTORS}",
        f"# PIVlab, TECPLOT output\n# {FACTORS}{ZONE}",
        f"# x [px] y [px] u [px/frame] v [px/frame]\n{ZONE}",
    ],
)
def test_uncalibrated_pivlab_exports_are_in_pixels(write, header):
    path = write("a.dat", header + lines("{} {} {} {}"))
    assert missing_settings(survey_observations(path)) == ["pixel_size", "pulse_separation"]
    scaled = read(path, pixel_size=1e-4, pulse_separation=0.01)
    np.testing.assert_allclose(table(scaled), ROWS * [1e-4, 1e-4, 1e-2, 1e-2])


@pytest.mark.parametrize(
    "settings",
    [
        {"pixel_size": 1e-4},
        {"pulse_separation": 0.01},
        {"time_unit": "ms"},
        {"axes": "yx"},
        {"valid_values": [1], "use_flags": False},
    ],
)
def test_a_setting_that_nothing_uses_is_an_error(write, settings):
    with pytest.raises(InputError, match=rf"data\.{next(iter(settings))} is set, but nothing uses it"):
        read(write("a.csv", "x [m],y [m],u [m/s],v [m/s]\n" + lines()), **settings)


def test_davis_10_names_its_columns_on_its_title_line(write):
    header = '#DaVis 10.x 2C vector field 4 4 3 "x [mm]";"y [mm]";"Vx [m/s]";"Vy [m/s]"\n'
    observations = read(write("B1.txt", header + "9;9;0;-0\n" + lines("{};{};{};{}", ROWS[1:], ",")))
    np.testing.assert_allclose(table(observations), ROWS[1:] * [1e-3, 1e-3, 1, 1])
    with pytest.raises(InputError, match="cut short"):
        read(write("B2.txt", header + lines("{};{};{};{}", ROWS[1:])))


def test_fluent_may_write_its_coordinates_twice(write):
    header = "nodenumber, x-coordinate, y-coordinate, x-velocity, y-velocity, x-coordinate, y-coordinate\n"
    observations = read(write("a", header + lines("1, {0}, {1}, {2}, {3}, {0}, {1}")))
    np.testing.assert_array_equal(table(observations), ROWS)


def test_gzip_is_read_within_the_limit_on_its_decompressed_size(write, monkeypatch):
    packed = gzip.compress(("x,y,u,v\n" + lines() + "\n" * 5000).encode())
    np.testing.assert_array_equal(table(read(write("a.csv.gz", packed))), ROWS)
    with pytest.raises(InputError, match=r"b\.csv\.gz: cut short"):
        read(write("b.csv.gz", packed[:-12]))
    monkeypatch.setattr("app.data.formats.opening.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="decompressed bytes exceed"):
        read(write("a.csv.gz", packed))


@pytest.mark.parametrize(
    ("unit", "pascals"), [("kPa", 1e3), ("MPa", 1e6), ("N/mm²", 1e6), ("atm", 101325), ("m2 s-2", 998)]
)
def test_truth_keeps_its_own_units(write, measured, unit, pascals):
    path = write("truth.csv", f"t;x [m];y [m];p [{unit}];U0\n0;0,5;1;2;9\n")
    truth = read_truth(path, measured, DataSettings(length_unit="px", pixel_size=1e-4), density=998)
    assert truth.points.tolist() == [[0, 0.5, 1]]
    assert truth.names == ("p",) and truth["p"] == pytest.approx([2 * pascals])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("x,y,p [kg]", "'kg' is not a unit of pressure"),
        ("x [mm],y,p", "no units"),
        ("x,y,p [kPa]", "no units"),
    ],
)
def test_truth_in_units_that_the_data_lacks_is_refused(write, flows, header, cause):
    with pytest.raises(InputError, match=cause):
        read_truth(write("truth.csv", f"t,{header}\n0,1,2,3\n"), flows.gridded())


def test_points_are_converted_only_for_a_run_with_units(write):
    millimetres, pixels = (write(f"{unit}.csv", f"t,x [{unit}],y\n0.5,2,1\n") for unit in ("mm", "px"))
    assert next(read_points(millimetres, ("t", "x", "y"))).tolist() == [[0.5, 2e-3, 1e-3]]
    for path in (millimetres, pixels):
        with pytest.raises(InputError, match="the run has no units"):
            next(read_points(path, ("t", "x", "y"), si_units=False))
    with pytest.raises(InputError, match="in pixels"):
        next(read_points(pixels, ("t", "x", "y")))
