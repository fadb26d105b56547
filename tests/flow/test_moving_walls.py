"""Whole runs round a body that is known by its outlines, and round a sphere from particles' positions."""

import numpy as np
import pandas as pd
import pytest
import pyvista
from scipy.integrate import solve_ivp

import app
from app.data import DataSettings
from app.data.reading import read_observations
from app.flow.forces import force_results
from app.flow.measurements import Measurements
from app.geometry.space import lattice, norm, points_at
from app.runs.migration import task_of
from tests.support import NO_PRESSURE_ERROR, SMALL, outlines_of, sampled

pytestmark = pytest.mark.usefixtures("coarse_results")
TRAINING = SMALL | {"zonal_interval": 0}


def radii(t):
    return 0.5 * np.exp(0.2 * np.sin(np.pi * t) * np.array([1, -1])[:, None])


def squeezed(t, x, y):
    """The potential flow round an ellipse of constant area, in a frame in which a stream passes it."""

    def potential(t, z):
        a, b = radii(t)
        circle = z * (1 + np.sqrt(1 - (a * a - b * b) / z**2)) / (a + b)
        return -0.1 * np.pi * np.cos(np.pi * t) * a * b / circle**2 + (a + b) / 2 * (circle + 1 / circle)

    z = x + 1j * y
    velocity = np.conj(potential(t, z + 1e-5) - potential(t, z - 1e-5)) / 2e-5
    rate = (potential(t + 1e-5, z) - potential(t - 1e-5, z)).real / 2e-5
    return velocity.real, velocity.imag, -rate - np.abs(velocity) ** 2 / 2


@pytest.fixture(scope="module")
def swimmer(tmp_path_factory, coarse_results):
    home, times = tmp_path_factory.mktemp("swimmer"), np.linspace(0, 2, 25)
    t, x, y = points_at(times, lattice([np.linspace(-1.4, 1.4, 54)] * 2)).T
    t, x, y = (column[norm((np.array([x, y]) / radii(t)).T) > 1] for column in (t, x, y))
    flow = dict(zip("txyuvp", (t, x, y, *squeezed(t, x, y)), strict=True))

    def outline(t, around):
        (a,), (b,) = radii(t)
        return a * np.cos(around) + 1j * b * np.sin(around)

    pd.DataFrame(outlines_of(outline, times, jitter=0.002)).to_csv(home / "outlines.csv", index=False)
    run = app.reconstruct(
        flow,
        out=home / "run",
        truth=flow,
        fluid={"viscosity": 1e-5},
        reference={"velocity": 1.0},
        body={"shape": "outlines", "file": str(home / "outlines.csv")},
        training=TRAINING | {"steps": 2500},
    )
    (home / "outlines.csv").unlink()
    return app.open_run(run.path)


def test_traced_outlines_give_the_pressure_and_the_run_keeps_them(swimmer):
    assert swimmer.metrics["accuracy"]["rRMSE"]["p"] < 3
    assert set(swimmer.metrics["points"]) == {"bulk", "slip", "physics"}
    inside = swimmer.predict({"t": [0.5, 1.5], "x": 0.55, "y": 0.0})["p"].isna()
    assert inside.tolist() == [True, False]
    assert "Mean thrust and drag" in swimmer.folder.report.read_text()
    assert (swimmer.folder.figures / "strokes.png").exists()


def test_a_swimmers_loads_add_up_and_split_at_the_ambient_pressure(swimmer):
    """A pressure of x³ pushes on the tail and sucks on the nose, and both are thrust: 3π a³ b / 4 in all."""
    flow, sample = task_of(swimmer.folder).flow, sampled(lambda t, x, y: (0 * x, 0 * x, 7 + x**3))
    # With no gradient of the pressure, the wall's layer balances as it is.
    results = force_results(
        flow, [lambda points: sample(points) | {"p_x": np.zeros(len(points))}], NO_PRESSURE_ERROR
    )
    forces, along = results.tables["forces"], results.tables["along-body"]
    a, b = radii(forces["t"].to_numpy())
    np.testing.assert_allclose(forces["thrust"], 0.75 * np.pi * a**3 * b, rtol=0.03)
    np.testing.assert_allclose(forces["thrust"] - forces["drag"], -forces["fx"], atol=1e-3)
    np.testing.assert_allclose(along.groupby("t")["thrust"].sum(), forces["thrust"], rtol=1e-4)
    means = along.groupby(along["position"] > 0.5)[["thrust_suction", "thrust_push"]].mean().to_numpy()
    assert means[0, 0] > 20 * means[0, 1] and means[1, 1] > 20 * means[1, 0]
    summary = results.metrics["forces"]["propulsion"]
    assert summary["speed"] == pytest.approx(1, abs=0.01) and abs(summary["stroke_power"]) < 0.01


def shaken(t, x, y, z):
    """The potential flow round a sphere of unit diameter at z = 0.1 sin πt."""

    def potential(t, places):
        arms = places - np.outer([0, 0, 0.1], np.sin(np.pi * t))
        return -0.1 * np.pi * np.cos(np.pi * t) * arms[2] / (16 * norm(arms.T) ** 3)

    places, steps = np.array([x, y, z]), 1e-5 * np.eye(3)[..., None]
    velocity = np.array([potential(t, places + h) - potential(t, places - h) for h in steps]) / 2e-5
    return *velocity, (potential(t - 1e-5, places) - potential(t + 1e-5, places)) / 2e-5 - norm(
        velocity.T
    ) ** 2 / 2


@pytest.fixture(scope="module")
def particles():
    rng, times = np.random.default_rng(0), np.linspace(0, 2, 17)
    start = rng.uniform(-1, 1, (3, 2400))
    start = start[:, norm(start.T) > 0.51]

    def carried(t, flat):
        return np.ravel(shaken(np.full(len(flat) // 3, t), *flat.reshape(3, -1))[:3])

    places = solve_ivp(carried, (0, 2), start.ravel(), t_eval=times, rtol=1e-6, atol=1e-8).y.reshape(3, -1)
    columns = {"id": np.arange(start.shape[1]).repeat(len(times)), "t": np.tile(times, start.shape[1])}
    return columns | dict(zip("xyz", places + rng.normal(0, 2e-4, places.shape), strict=True))


def test_a_displacement_is_the_mean_velocity_at_its_gauss_points_without_bias(particles):
    data = read_observations(particles, DataSettings())
    measured, first = Measurements.of(data), data.frame_rows(0)
    misses = measured.misses(lambda points: np.column_stack(shaken(*points.T)[:3]), np.arange(len(data)))
    assert misses.std() == pytest.approx(2e-4 * np.sqrt(2) / 0.25, rel=0.5)
    # In the first frame a derivative is one-sided, and its error goes with the flow.
    true = np.column_stack(shaken(*data.points[first].T)[:3])
    bias, smoothed_bias = (
        abs(np.sum(own * true) / np.sum(true**2)) for own in (misses[first], data.velocity[first] - true)
    )
    assert bias < 0.003 < smoothed_bias


def test_positions_round_a_sphere_give_its_added_mass_and_files_for_paraview(particles, tmp_path):
    t, x, y, z = (particles[name] for name in "txyz")
    run = app.reconstruct(
        particles,
        out=tmp_path / "run",
        truth=dict(zip("txyzuvwp", (t, x, y, z, *shaken(t, x, y, z)), strict=True)),
        fluid={"viscosity": 1e-6},
        body={
            "shape": "sphere",
            "diameter": 1.0,
            "sway": {"amplitude": 0.1, "frequency": 0.5, "phase": "-90 deg"},
        },
        training=TRAINING | {"steps": 1000},
    )
    assert run.metrics["accuracy"]["rRMSE"]["p"] < 15
    force = np.pi / 12 * 0.1 * np.pi**2 * np.sin(np.pi * run.forces["t"])  # half the displaced mass
    assert np.linalg.norm(run.forces["fz"] - force) < 0.08 * np.linalg.norm(force)
    assert run.metrics["reference"]["area"] == pytest.approx(np.pi / 4, rel=0.005)
    assert run.fields["q"].dims == ("t", "z", "y", "x")

    volume = pyvista.read(run.path / "vtk" / "frame-00003.vtr")
    there = run.predict({"t": 0.375, **dict(zip("xyz", volume.points[::997].T, strict=True))})
    np.testing.assert_allclose(volume["velocity"][::997], there[["u", "v", "w"]], atol=1e-5)
    assert np.nanpercentile(volume["q"], 95) < 0.01 * -np.nanmin(
        volume["q"]
    )  # a potential flow is all strain
    skin = pyvista.read(run.path / "vtk" / "surface-00004.vtp")
    assert skin.center == pytest.approx((0, 0, 0.1), abs=1e-3)
    np.testing.assert_allclose(skin["p"], shaken(np.full(skin.n_points, 0.5), *skin.points.T)[3], atol=0.04)
    assert (run.folder.figures / "slices.png").exists()
