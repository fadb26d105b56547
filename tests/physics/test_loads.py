"""Loads against closed forms."""

import numpy as np
import pytest

from app.geometry import Body, wall_distance
from app.physics.equations import NavierStokes
from app.physics.exact import StokesCylinder
from app.physics.loads import balanced, combined_loads, control_volume_loads, wall_stresses

TIMES = np.array([0.1, 0.35, 0.8])


def sampled(fields):
    def sample(points):
        columns = dict(zip("uvp", fields(*points.T), strict=True))
        columns |= {"u_laplacian": 0.0, "v_laplacian": 0.0} | dict(zip("txy", points.T, strict=True))
        for axis, step in zip("txy", 1e-5 * np.eye(3), strict=True):
            ahead, behind = np.array(fields(*(points + step).T)), np.array(fields(*(points - step).T))
            for name, after, before in zip("uvp", ahead, behind, strict=True):
                columns[f"{name}_{axis}"] = (after - before) / 2e-5
                if axis != "t" and name != "p":
                    columns[f"{name}_{axis}{axis}"] = (after - 2 * columns[name] + before) / 1e-10
                    columns[f"{name}_laplacian"] += columns[f"{name}_{axis}{axis}"]
        return columns

    return sample


def loads_on(body, fields, fluid):
    return wall_stresses(sampled(fields), body, fluid, TIMES).loads()


def test_an_oscillating_cylinder_feels_stokes_force_by_both_methods():
    exact = StokesCylinder(viscosity=0.05, diameter=2.0, amplitude=1e-4, frequency=1.0)
    body = Body(shape="circle", diameter=2.0, surge={"amplitude": 1e-4, "frequency": 1.0})
    fluid = NavierStokes(0.05, density=3.0)

    def fields(t, x, y):
        return np.array(exact.fields(t, x, y)) * np.array([[1], [1], [3]])

    loads, force = loads_on(body, fields, fluid), 3 * exact.force(TIMES)
    np.testing.assert_allclose(loads["fx"], force, rtol=2e-3)
    np.testing.assert_allclose(loads["power"], force * body.pose(TIMES, 1)[:, 0], rtol=2e-3)
    check = control_volume_loads(sampled(fields), body, fluid, TIMES, reach=0.5)
    np.testing.assert_allclose(
        check[:, :3], np.column_stack([force, 0 * force, 0 * force]), atol=5e-3 * np.abs(force).max()
    )
    np.testing.assert_allclose(check[:, 3], loads["power"], atol=5e-3 * np.abs(loads["power"]).max())


@pytest.mark.parametrize("flaw", [0.0, 1.0])
def test_the_wall_layers_momentum_restores_stresses_that_are_wrong_only_at_the_wall(flaw):
    exact = StokesCylinder(viscosity=0.05, diameter=2.0, amplitude=1e-4, frequency=1.0)
    body = Body(shape="circle", diameter=2.0, surge={"amplitude": 1e-4, "frequency": 1.0})
    fluid = NavierStokes(0.05, density=3.0, length=7.0, speed=0.2)

    def fields(t, x, y):
        u, v, p = exact.fields(t, x, y)
        height = np.hypot(x - 1e-4 * np.cos(2 * np.pi * t), y) - 1
        layer = flaw * np.exp(-height / 0.005)
        return u + 0.02 * height * layer * y * y, v - 0.02 * height * layer * x * y, 3 * p + 3e-3 * x * layer

    sample, force = sampled(fields), 3 * exact.force(TIMES)
    plain = wall_stresses(sample, body, fluid, TIMES)
    mended = balanced(plain, sample, fluid, 0.06, lambda rows: wall_distance([body], rows))
    for part, whole in (("pressure", "fx_pressure"), ("shear", "fx_shear")):
        true = loads_on(body, lambda *at: np.array(exact.fields(*at)) * [[1], [1], [3]], fluid)[whole]
        before, after = (np.abs(s.loads()[whole] - true).max() for s in (plain, mended))
        assert before >= flaw * 0.1 * np.abs(force).max(), part
        assert after < 0.005 * np.abs(force).max(), part


def test_a_lifting_cylinder_in_a_stream_obeys_kutta_and_joukowski():
    def fields(t, x, y):
        z = x + 1j * y
        velocity = np.conj(2.0 * (1 - 0.25 / z**2) + 3.0j / (2 * np.pi * z))
        return velocity.real, velocity.imag, -(np.abs(velocity) ** 2) / 2

    body, fluid = Body(shape="circle", diameter=1.0), NavierStokes(1e-9)
    np.testing.assert_allclose(loads_on(body, fields, fluid)["fy_pressure"], 6.0, rtol=1e-3)
    np.testing.assert_allclose(
        control_volume_loads(sampled(fields), body, fluid, TIMES, 0.25), [[0, 6, 0, 0]] * 3, atol=0.02
    )


def test_a_turning_cylinder_feels_the_couette_torque():
    body = Body(shape="circle", diameter=1.0, pitch={"amplitude": "30 deg", "frequency": 1.0})

    def fields(t, x, y):
        swirl = body.pose(t, 1)[:, 2] * 0.25 / (x * x + y * y)
        return -swirl * y, swirl * x, 0 * x

    loads, spin = loads_on(body, fields, NavierStokes(0.1, density=2.0)), body.pose(TIMES, 1)[:, 2]
    np.testing.assert_allclose(loads["moment_shear"], -4 * np.pi * 0.2 * 0.25 * spin, rtol=1e-3)
    assert (loads["power"] < 0).all()


def test_a_cylinder_that_is_carried_and_turned_about_another_point_feels_the_exact_moment():
    t = np.linspace(0, 1, 41)
    motion = {"t": t.tolist(), "x": (0.3 * np.cos(2 * t)).tolist(), "y": (0.3 * np.sin(2 * t)).tolist()}
    body = Body(shape="circle", diameter=1.0, pivot=(0.3, 0.0), motion=motion | {"angle": (2 * t).tolist()})

    def fields(t, x, y):  # the circle stays at the origin and spins, in a vortex, under gravity
        swirl = 2 * 0.25 / (x * x + y * y)
        return -swirl * y, swirl * x, -swirl * 0.25 - 5 * y

    fluid, buoyancy = NavierStokes(0.1), 5 * np.pi / 4
    moment = -4 * np.pi * 0.1 * 0.25 * 2 - 0.3 * np.cos(2 * TIMES) * buoyancy
    np.testing.assert_allclose(loads_on(body, fields, fluid)["moment"], moment, atol=2e-3)

    def without_gravity(t, x, y):
        u, v, p = fields(t, x, y)
        return u, v, p + 5 * y

    check = control_volume_loads(sampled(without_gravity), body, fluid, TIMES, 0.25)
    torque = -4 * np.pi * 0.1 * 0.25 * 2
    np.testing.assert_allclose(check, [[0, 0, torque, 2 * torque]] * 3, atol=0.01)


def test_buoyancy_of_two_bodies_acts_at_their_centres():
    bodies = [
        Body(shape="circle", diameter=1.0),
        Body(shape="ellipse", chord=2.0, thickness=0.5, centre=(3.0, 1.0)),
    ]
    loads = [loads_on(body, lambda t, x, y: (0 * x, 0 * x, 7 - 10 * y), NavierStokes(0.1)) for body in bodies]
    total = combined_loads(loads, bodies, TIMES)
    assert total["fy"] == pytest.approx(10 * np.pi * (0.25 + 0.25), rel=1e-3)
    assert total["moment"] == pytest.approx(3 * 10 * np.pi * 0.25, rel=1e-3)
