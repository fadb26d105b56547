"""Loads against closed forms."""

import numpy as np
import pytest

from app.geometry import Body, Space, wall_distance
from app.geometry.outlines import Outlines
from app.physics.equations import NavierStokes
from app.physics.exact import StokesCylinder
from app.physics.loads import balanced, combined_loads, control_volume_loads, wall_stresses
from tests.support import box_mesh, outlines_of, sampled

SPACE = Space(("x", "y", "z"))
TIMES = np.array([0.1, 0.35, 0.8])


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


def creeping(t, x, y, z):
    """Stokes's flow past a unit sphere, in a stream of 1e-4 along z, while it spins at 1e-4 about x."""
    place, r = np.array([x, y, z]), np.sqrt(x * x + y * y + z * z)
    velocity = (1 - 0.75 / r - 0.25 / r**3) * np.array([[0], [0], [1]]) - 0.75 * (
        1 - 1 / r**2
    ) * z * place / r**3
    return 1e-4 * np.array([*(velocity + np.array([0 * x, -z, y]) / r**3), -1.5 * 2.0 * z / r**3])


def test_a_sphere_feels_stokes_drag_and_torque_by_both_methods():
    t = np.linspace(0, 1, 6)
    body = Body(shape="sphere", diameter=2, motion={"t": t, "roll": 1e-4 * t})
    fluid = NavierStokes(2.0, space=SPACE)
    drag, torque = 6 * np.pi * 2e-4, -8 * np.pi * 2e-4
    loads, exact = loads_on(body, creeping, fluid), [0, 0, drag, torque, 0, 0, 1e-4 * torque]
    np.testing.assert_allclose([loads[name][0] for name in fluid.loads], exact, rtol=2e-3, atol=1e-3 * drag)
    assert loads["fz_pressure"] == pytest.approx(drag / 3, rel=2e-3)
    assert loads["power"] == pytest.approx(1e-4 * torque, rel=2e-3)
    check = control_volume_loads(sampled(creeping), body, fluid, TIMES[:1], 0.5)
    np.testing.assert_allclose(check[0], exact, rtol=0.02, atol=1e-3 * drag)


def test_the_wall_layer_mends_the_pressure_on_a_sphere_too():
    body, fluid = Body(shape="sphere", diameter=2), NavierStokes(2.0, space=SPACE)

    def flawed(t, x, y, z):
        return creeping(t, x, y, z) + np.outer(
            [0, 0, 0, 3e-4], z * np.exp((1 - np.sqrt(x * x + y * y + z * z)) / 0.01)
        )

    plain = wall_stresses(sampled(flawed), body, fluid, TIMES[:1])
    mended = balanced(plain, sampled(flawed), fluid, 0.2, lambda rows: wall_distance([body], rows))
    assert plain.loads()["fz"] == pytest.approx(8e-4 * np.pi, rel=0.01)
    assert mended.loads()["fz"] == pytest.approx(12e-4 * np.pi, rel=0.005)


def test_buoyancy_in_space_acts_at_the_centres_of_the_bodies():
    bodies = [
        Body(shape="sphere", diameter=1),
        Body(shape="mesh", vertices=box_mesh(2, 1, 0.5), centre=(3, 1, -2)),
    ]
    fluid = NavierStokes(0.1, space=SPACE)
    loads = [loads_on(body, lambda t, x, y, z: (0 * x, 0 * x, 0 * x, 1e5 - 10 * y), fluid) for body in bodies]
    total = combined_loads(loads, bodies, TIMES)
    assert total["fy"] == pytest.approx(10 * (np.pi / 6 + 1), rel=2e-3)
    assert total["moment"] == pytest.approx(30, rel=0.01) and total["moment_x"] == pytest.approx(20, rel=0.01)


def test_a_swelling_cylinder_that_is_pushed_along_feels_its_added_mass_and_does_its_work():
    def radius(t):
        return 0.5 + 0.2 * t

    def outline(t, around):
        return t * t / 2 + radius(t) * np.exp(1j * around)

    def potential(t, x, y):
        z = x - t * t / 2 + 1j * y
        return 0.2 * radius(t) * np.log(np.abs(z)) - t * radius(t) ** 2 * (1 / z).real

    def fields(t, x, y):
        z = x - t * t / 2 + 1j * y
        velocity = np.conj(0.2 * radius(t) / z + t * radius(t) ** 2 / z**2)
        rate = (potential(t + 1e-4, x, y) - potential(t - 1e-4, x, y)) / 2e-4
        return velocity.real, velocity.imag, -rate - np.abs(velocity) ** 2 / 2

    vertices = outlines_of(outline, np.linspace(0, 1, 21), material=True)
    body = Outlines(shape="outlines", vertices=vertices, material=True, on_clock=True).wall()
    fluid = NavierStokes(1e-9)
    loads, force = loads_on(body, fields, fluid), -np.pi * radius(TIMES) * (radius(TIMES) + 0.4 * TIMES)
    np.testing.assert_allclose(loads["fx"], force, rtol=2e-3)
    mean_pressure = -0.04 * (np.log(radius(TIMES)) + 0.5) - TIMES**2 / 2
    np.testing.assert_allclose(
        loads["power"], force * TIMES - 0.4 * np.pi * radius(TIMES) * mean_pressure, rtol=5e-3
    )
    np.testing.assert_allclose(
        control_volume_loads(sampled(fields), body, fluid, TIMES, 0.3)[:, 0], force, rtol=0.01
    )
