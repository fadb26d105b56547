import numpy as np
import pytest

from app.errors import InputError
from app.geometry import Body
from tests.support import body_in

DIAMOND = [(0.5, 0), (0, 0.1), (-0.5, 0), (0, -0.1)]
TIMES = np.arange(7) / 4


def polygon(folder, text, **keys):
    (folder / "wall.csv").write_text(text, encoding="utf-8")
    return body_in(folder, shape="polygon", file="wall.csv", **keys)


def rows(template, values=DIAMOND):
    return "".join(template.format(*row) + "\n" for row in values)


@pytest.mark.parametrize(
    "text",
    [
        "y,x\n" + rows("{1},{0}"),
        "id,X,Y,Z\n" + rows("1,{},{},0"),
        "x z\n" + rows("{} {}"),
        "x;y\n" + rows("{};{}").replace(".", ","),
        "x,y\n" + rows("{},{}").replace("-", "−"),
        "NACA 64 210\n" + rows("{} {}"),
        "NACA 2412\n63 412 with flap\n" + rows("{} {}"),
        "CLARK (smoothed)\n" + rows("{} {}"),
        rows("{}\t{}"),
    ],
)
def test_a_polygon_reads_alike_however_it_was_saved(tmp_path, text):
    assert polygon(tmp_path, text).table.vertices == tuple(DIAMOND)


@pytest.mark.parametrize(
    ("first", "cause"),
    [("x,y\n0.6,#REF!\n", "line 2"), ("x,y\n0.6,oops\n", "line 2"), ("0.6,oops\n", "line 1")],
)
def test_a_bad_first_vertex_is_not_taken_for_a_title(tmp_path, first, cause):
    with pytest.raises(InputError, match=cause):
        polygon(tmp_path, first + rows("{},{}"))


def test_a_polygon_in_millimetres_needs_data_with_units_or_a_chord(tmp_path):
    text = "x [mm],y [mm]\n" + rows("{},{}")
    body = Body(**polygon(tmp_path, text).table.model_dump(mode="json", exclude_none=True))
    assert body.length == pytest.approx(1e-3)
    body.check(0, 1, si_units=True)
    with pytest.raises(InputError, match="in mm, but the data has no units"):
        body.check(0, 1, si_units=False)
    polygon(tmp_path, text, chord=1.0).check(0, 1, si_units=False)


@pytest.mark.parametrize(
    ("text", "name", "scale"),
    [
        ("t;y\n" + rows("{0};{0}", TIMES[:, None]).replace(".", ","), "y", 1),
        ("t,y,note\n" + rows("{0},{0},ok", TIMES[:, None]), "y", 1),
        ("Time [s],y [mm]\n" + rows("{0},{0}", TIMES[:, None]), "y", 1e-3),
        ("# t  Angle (°)\n" + rows("{0} {0}", TIMES[:, None]), "angle", np.pi / 180),
        ("t,angle\ns,deg\n" + rows("{0},{0}", TIMES[:, None]), "angle", np.pi / 180),
    ],
)
def test_a_motion_keeps_its_headers_units_and_decimal_commas(tmp_path, text, name, scale):
    (tmp_path / "path.csv").write_text(text, encoding="utf-8")
    motion = body_in(tmp_path, shape="circle", diameter=1, motion="path.csv").table.motion
    np.testing.assert_allclose([motion.t, getattr(motion, name)], [TIMES, TIMES * scale])
