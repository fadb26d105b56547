import tomllib

import numpy as np
import pytest
import tomli_w

from app.errors import InputError
from app.geometry import Body, inside_any, wall_distance
from tests.support import body_in

L_SHAPE = [[0, 0], [0, 2], [1, 2], [1, 1], [3, 1], [3, 0]]  # clockwise
SHAPES = {
    "circle": ({"shape": "circle", "diameter": 2.0}, np.pi),
    "ellipse": ({"shape": "ellipse", "chord": 1.0, "thickness": 0.125}, np.pi / 32),
    # The integral of the thickness polynomial is 0.6809 thickness chord^2.
    "naca": ({"shape": "naca", "code": "0012", "chord": 2.0}, 0.6809 * 0.12 * 4),
    "polygon": ({"shape": "polygon", "vertices": L_SHAPE}, 4.0),
}
MOTION = {
    "centre": [3.0, -1.0],
    "angle": "70 deg",
    "pivot": [-0.2, 0.1],
    "surge": {"amplitude": 0.3, "frequency": 0.7},
    "heave": {"amplitude": 0.2, "frequency": 1.1, "phase": "90 deg"},
    "pitch": {"amplitude": 0.4, "frequency": 0.9, "phase": 2.0},
}


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("name", SHAPES)
def test_outline_obeys_the_divergence_theorem(name, graded):
    table, area = SHAPES[name]
    body = Body(**table, **MOTION)
    points, normals, lengths = body.outline(800, graded=graded)
    assert body.area == pytest.approx(area, rel=2e-4)
    np.testing.assert_allclose(lengths @ normals, 0, atol=1e-12)
    np.testing.assert_allclose((points.T * lengths) @ normals, area * np.eye(2), atol=1e-3 * area)
    assert not body.contains(0.3, body.to_world(0.3, points)).any()


def test_grading_gathers_panels_at_the_nose():
    body = Body(**SHAPES["ellipse"][0])
    even, graded = body.outline(400), body.outline(400, graded=True)
    assert np.ptp(even.lengths) < 0.03 * even.lengths.mean()
    assert graded.lengths[graded.points[:, 0].argmin()] < graded.lengths.max() / 5


def test_cambered_naca_has_its_crest_where_the_code_says():
    body = Body(shape="naca", code="4312", chord=1.0)
    x, y = np.meshgrid(np.linspace(-0.4, 0.4, 9), np.linspace(-0.2, 0.2, 4001))
    inside = body.contains(0, np.stack([x, y], axis=-1))
    camber = (y * inside).sum(axis=0) / inside.sum(axis=0)
    assert x[0, camber.argmax()] == pytest.approx(0.3 - 0.5)
    assert camber.max() == pytest.approx(0.04, abs=5e-4)


def test_signed_distance_of_a_moving_circle():
    body = Body(shape="circle", diameter=2.0, centre=(1, 0), heave={"amplitude": 0.5, "frequency": 1})
    t, x, y = points = np.random.default_rng(0).uniform(-3, 3, (3, 5000))
    exact = np.hypot(x - 1, y - 0.5 * np.cos(2 * np.pi * t)) - 1
    np.testing.assert_allclose(wall_distance([body], points.T), exact, atol=1e-5)
    np.testing.assert_array_equal(inside_any([body], points.T), exact < 0)
    assert np.isinf(wall_distance([], points.T)).all()
    assert not inside_any([], points.T).any()


def test_signed_distance_at_corners():
    body = Body(**SHAPES["polygon"][0])
    distance = body.signed_distance(0, [[-3, -4], [0.7, 0.6], [1.2, 1.5], [np.nan, 0]])
    np.testing.assert_allclose(distance, [5, -0.5, 0.2, np.nan], atol=1e-9)


def test_angle_turns_counter_clockwise_and_pitch_holds_the_pivot_still():
    ellipse = SHAPES["ellipse"][0]
    assert Body(**ellipse, angle="45 deg").contains(0, [[0.3, 0.3], [0.3, -0.3]]).tolist() == [True, False]
    body = Body(**ellipse, pivot=(-0.5, 0), pitch={"amplitude": "90 deg", "frequency": 1})
    np.testing.assert_allclose(body.to_world(0, [[0, 0], [1, 0]]), [[-0.5, 0], [-0.5, 1]], atol=1e-12)


def test_velocity_and_acceleration_are_derivatives_of_position():
    body = Body(**SHAPES["naca"][0], **MOTION)
    random = np.random.default_rng(1)
    t, local, dt = random.uniform(0, 5, 50), random.normal(size=(50, 2)), 1e-5
    world = body.to_world(t, local)
    np.testing.assert_allclose(body.to_local(t, world), local, atol=1e-12)
    moved = body.to_world(t + dt, local) - body.to_world(t - dt, local)
    np.testing.assert_allclose(body.velocity(t, world), moved / (2 * dt), atol=1e-6)
    np.testing.assert_allclose(
        body.pose(t, 2), (body.pose(t + dt, 1) - body.pose(t - dt, 1)) / (2 * dt), atol=1e-6
    )


@pytest.mark.parametrize("name", SHAPES)
def test_a_body_survives_a_trip_through_toml(name):
    body = Body(**SHAPES[name][0], **MOTION)
    body.outline(8)
    assert Body(**tomllib.loads(tomli_w.dumps(body.table.model_dump(mode="json", exclude_none=True)))) == body


@pytest.mark.parametrize(
    "text",
    [
        "DIAMOND 10\n1.0 0.0\n0.5 0.05\n0.0 0.0\n0.5 -0.05\n1.0 0.0\n",
        "DIAMOND 10\n3. 3.\n\n0.0 0.0\n0.5 0.05\n1.0 0.0\n\n0.0 0.0\n0.5 -0.05\n1.0 0.0\n",
        "x,y\n0,0\n5,-0.5\n10,0\n5,0.5\n",
    ],
    ids=["selig", "lednicer", "csv"],
)
def test_polygon_files_are_inlined_and_scaled_to_the_chord(tmp_path, text):
    (tmp_path / "wing.dat").write_text(text)
    body = body_in(tmp_path, shape="polygon", file="wing.dat", chord=2.0)
    assert body.area == pytest.approx(0.2)
    np.testing.assert_allclose(body.centroid, 0, atol=1e-12)
    assert Body(**body.table.model_dump(mode="json", exclude_none=True)) == body


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"shape": "ellipse", "chord": 1}, "needs 'thickness'"),
        ({"shape": "circle", "diameter": 1, "chord": 1}, "unknown key 'chord'"),
        ({"shape": "circle", "diameter": 1, "angle": 10}, '"10 deg"'),
        ({"shape": "circle", "diameter": 1, "pitch": {"amplitude": 5, "frequency": 1}}, "pitch.amplitude"),
        ({"shape": "circle", "diameter": 1, "heave": {"amplitude": 1, "frequency": 1, "phase": 90}}, "phase"),
        ({"shape": "naca", "code": "23012", "chord": 1}, "four digits"),
        ({"shape": "polygon", "vertices": [[0, 0], [1, 1], [1, 0], [0, 1]]}, "crossing itself"),
        ({"shape": "polygon", "file": "absent.dat"}, "absent.dat: No such file"),
    ],
)
def test_wrong_tables_are_refused(table, message, tmp_path):
    with pytest.raises(InputError, match=message):
        Body(**table)
    with pytest.raises(InputError, match=f"flow.toml: .*{message}"):
        body_in(tmp_path, **table)
