"""Meshes against the shapes that they stand for, mended ones against sound ones, and walls in space."""

import numpy as np
import pytest
import trimesh

from app import InputError
from app.flow.settings import FlowSettings
from app.geometry import Body
from tests.support import body_in

PLACES = np.random.default_rng(0).uniform(-1.5, 1.5, (3000, 3))
BALL = trimesh.creation.icosphere(3)


def body_of(folder, faces, name="ball.stl", **keys):
    trimesh.Trimesh(BALL.vertices, faces, process=False).export(folder / name)
    return body_in(folder, shape="mesh", file=name, **keys)


def test_the_distance_from_a_thin_brick_and_from_a_ring_is_exact(tmp_path):
    trimesh.creation.box([2, 1, 0.02]).export(tmp_path / "plate.stl", "stl_ascii")
    places = PLACES * (1, 1, 0.05)
    beyond = np.abs(places) - (1, 0.5, 0.01)
    exact = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)
    found = body_in(tmp_path, shape="mesh", file="plate.stl").signed_distance(0.0, places)
    np.testing.assert_allclose(found, exact, atol=2e-3, rtol=0.03)
    np.testing.assert_array_equal(found < 0, exact < 0)

    trimesh.creation.torus(1000, 300, 96, 48).export(tmp_path / "ring.ply")
    exact = np.hypot(np.hypot(*PLACES.T[:2]) - 1, PLACES[:, 2]) - 0.3
    tiny = body_in(tmp_path, shape="mesh", file="ring.ply", scale=1e-7)
    np.testing.assert_allclose(1e4 * tiny.signed_distance(0.0, 1e-4 * PLACES), exact, atol=3e-3, rtol=0.03)


@pytest.mark.parametrize(
    ("faces", "note"),
    [
        (BALL.faces[:, ::-1], "1,280 of its 1,280 faces were inside out"),
        (np.vstack([BALL.faces[:100, ::-1], BALL.faces[100:]]), "100 of its 1,280 faces were inside out"),
        (np.delete(BALL.faces, [0, 3, 700], axis=0), "2 small holes were closed"),
    ],
)
def test_a_mesh_that_is_inside_out_or_has_small_holes_is_mended(tmp_path, faces, note):
    body = body_of(tmp_path, faces)
    assert note in " ".join(body.notes) and body.area == pytest.approx(BALL.volume, rel=1e-3)
    np.testing.assert_allclose(
        body.signed_distance(0.0, PLACES), np.linalg.norm(PLACES, axis=1) - 1, atol=0.03
    )


def test_a_mesh_that_is_open_or_no_mesh_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"ball\.stl: the mesh is open"):
        body_of(tmp_path, BALL.faces[BALL.triangles_center[:, 0] < 0.5])
    for content in (b"", b"x,y\n1,2\n", (tmp_path / "ball.stl").read_bytes()[:1000]):
        (tmp_path / "bad.stl").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.stl: .*not a mesh"):
            body_in(tmp_path, shape="mesh", file="bad.stl")


def test_the_angles_turn_a_body_about_z_then_y_then_x():
    t = np.linspace(0, 1, 6)
    for name, image in (("angle", (-2, 1, 3)), ("yaw", (3, 2, -1)), ("roll", (1, -3, 2))):
        body = Body(shape="sphere", diameter=1, motion={"t": t, name: np.pi / 2 * t})
        np.testing.assert_allclose(body.to_world(1.0, [1, 2, 3]), image, atol=1e-9)
    with pytest.raises(InputError, match="changes in roll"):
        Body(shape="circle", diameter=1, motion={"t": t, "roll": t})


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("vertices", [[(-9, 0), (9, 0)], [(-9, 0, -9), (9, 0, -9), (9, 0, 9), (-9, 0, 9)]])
def test_a_wall_in_a_volume_faces_the_vectors_and_is_cut_to_them(vertices, side):
    places = (PLACES + np.array([0, 1.5, 0])) * (1, side, 1)
    wall = (
        FlowSettings().changed(wall={"vertices": vertices}).wall[0].facing(places, np.ones_like(places), 0.2)
    )
    np.testing.assert_allclose(wall.signed_distance(0.0, PLACES), side * PLACES[:, 1], atol=1e-3, rtol=0.03)
    assert wall.surface(0.0).areas.sum() == pytest.approx(9, rel=0.04)
    assert wall.signed_distance(0.0, [12, -side, 0]) > 0  # beyond its end there is no solid


def test_shapes_and_vectors_must_have_as_many_dimensions():
    with pytest.raises(InputError, match="lie in a plane"):
        FlowSettings().changed(data={"dimensions": 2}, body={"shape": "sphere", "diameter": 1})
    with pytest.raises(InputError, match="fill a volume"):
        FlowSettings().changed(data={"dimensions": 3}, body={"shape": "circle", "diameter": 1})
