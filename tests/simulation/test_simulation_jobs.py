"""Whole simulations on coarse grids, judged by the files that they leave."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.cli.commands import simulate as simulate_command
from app.errors import InputError
from app.flow.settings import FlowSettings
from app.geometry import Body, inside_any, wall_distance
from app.physics.exact import StokesCylinder
from app.simulation import jobs
from app.simulation.plan import plan_simulation
from app.simulation.settings import SimulationSettings

# A 2 mm wire in water, in SI units, so that a slip in scaling or density shows.
WIRE = StokesCylinder(viscosity=1e-6, diameter=2e-3, amplitude=2e-5, frequency=5.0)
DENSITY = 1000.0
CONFIG = f"""
[data]
frame_interval = 3.0
[fluid]
viscosity = {WIRE.viscosity}
density = {DENSITY}
[[body]]
shape = "circle"
diameter = {WIRE.diameter}
surge = {{ amplitude = {WIRE.amplitude}, frequency = {WIRE.frequency} }}
[simulation]
stream = [0, 0]
resolution = 24
far_field = 15
spin_up = 0.4
duration = 0.2
window = {{ x = [-2e-3, 2e-3], y = [-1.5e-3, 1.5e-3] }}
grid = [40, 30]
frames = 5
truth_points = 1000
"""


def error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def forces_in(folder):
    return np.genfromtxt(folder / "forces.csv", delimiter=",", names=True)


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wire")
    (folder / "flow.toml").write_text(CONFIG)
    simulate_command(folder / "flow.toml", folder / "out")
    return folder / "out"


def test_force_matches_stokes(wire):
    forces = forces_in(wire)
    assert error(forces["fx"], DENSITY * WIRE.force(forces["t"])) < 0.04
    assert np.abs(forces["fy"]).max() < 1e-3 * forces["fx"].max()
    peak_speed = 2 * np.pi * WIRE.frequency * WIRE.amplitude
    np.testing.assert_allclose(
        forces["cd"] * DENSITY * peak_speed**2 * WIRE.diameter / 2, forces["fx"], rtol=1e-3
    )
    # The wall pressure is p0 cos(angle), which pushes with -pi radius p0.
    nose = WIRE.amplitude * np.cos(2 * np.pi * WIRE.frequency * forces["t"]) + WIRE.diameter / 2
    assert error(forces["cd_pressure"], -np.pi * WIRE.fields(forces["t"], nose, 0)[2] / peak_speed**2) < 0.05


def test_truth_matches_stokes_right_up_to_the_wall(wire):
    truth = np.load(wire / "truth.npz")
    points = np.column_stack([truth[name] for name in "txy"])
    whole = np.isfinite(np.load(wire / "velocity.npz")["u"][2]).sum()
    assert np.unique(truth["t"], return_counts=True)[1].tolist() == [1000] * 4 + [whole] + [1000] * 4
    u, v, p = WIRE.fields(*points.T)
    distance = wall_distance(FlowSettings.load(wire / "flow.toml").body, points)
    for part in (distance > 0, distance < WIRE.diameter / 48):
        assert error((truth["u"] + 1j * truth["v"])[part], (u + 1j * v)[part]) < 0.05
        assert error(truth["p"][part], DENSITY * p[part]) < 0.05


def test_frames_are_nan_exactly_inside_the_body(wire):
    frames, flow = np.load(wire / "velocity.npz"), FlowSettings.load(wire / "flow.toml")
    t, y, x = np.meshgrid(frames["t"], frames["y"], frames["x"], indexing="ij")
    inside = inside_any(flow.body, np.stack([t, x, y], axis=-1))
    assert frames["u"].shape == (5, 30, 40)
    np.testing.assert_array_equal(np.isnan(frames["v"]), inside)
    assert error(frames["u"][~inside], WIRE.fields(t[~inside], x[~inside], y[~inside])[0]) < 0.05
    assert flow.data.frame_interval is None


def test_results_are_never_overwritten(wire):
    flow = FlowSettings.load(wire / "flow.toml")
    with pytest.raises(InputError, match="exists already"):
        jobs.run_plan(flow.simulation_plan(), wire)


def test_two_mirrored_bodies_in_a_downward_stream_feel_mirrored_forces(tmp_path):
    bodies = [
        Body(
            shape="ellipse",
            chord=1,
            thickness=0.4,
            centre=(side, 0),
            angle="90 deg",
            pitch={"amplitude": 0.3 * side, "frequency": 1},
        )
        for side in (-1, 1)
    ]
    settings = SimulationSettings(stream=(0, -1), resolution=16, spin_up=0, duration=1, frames=2, grid=(9, 9))
    jobs.run_plan(plan_simulation(bodies, 0.02, settings=settings), tmp_path)
    forces = forces_in(tmp_path)
    assert error(forces["fx_1"], -forces["fx_2"]) < 0.01
    assert error(forces["fy_1"], forces["fy"] / 2) < 0.01
    assert forces["fy"].mean() < 0


def test_a_fixed_cylinder_sheds_vortices(tmp_path):
    window = {"x": (-1, 4), "y": (-1, 1)}
    settings = SimulationSettings(
        resolution=10, spin_up=15, frames=3, grid=(9, 9), window=window, far_field=15
    )
    jobs.run_plan(
        plan_simulation([Body(shape="circle", diameter=1)], 0.01, 1.0, None, 1.0, settings), tmp_path
    )
    lift = forces_in(tmp_path)["cl"]
    assert lift.min() < -0.15 < 0.15 < lift.max()


class TestCache:
    @pytest.fixture
    def runs(self, wire, tmp_path, monkeypatch):
        """Counts simulations, and has each copy its files from one already made."""
        started = []

        def copy(plan, out):
            started.append(plan)
            shutil.copytree(wire, out)

        monkeypatch.setenv("WAKELENS_CACHE", str(tmp_path))
        monkeypatch.setattr(jobs, "run_plan", copy)
        return started

    @staticmethod
    def fetch(viscosity=0.01, **table):
        circle = Body(shape="circle", diameter=1)
        return jobs.cached_simulation(
            plan_simulation([circle], viscosity, 1.0, None, 1.0, SimulationSettings(**table))
        )

    def test_entries_are_keyed_by_resolved_settings_and_version(self, runs, monkeypatch):
        first = self.fetch()
        assert self.fetch(stream=(1, 0)) == first
        assert self.fetch(viscosity=0.02) != first
        monkeypatch.setattr(jobs, "SOLVER_VERSION", -1)
        assert self.fetch() != first
        assert len(runs) == 3

    def test_simultaneous_callers_share_one_run(self, runs):
        with ThreadPoolExecutor(3) as pool:
            assert len(set(pool.map(self.fetch, [0.01] * 3))) == 1
        assert len(runs) == 1

    @pytest.mark.parametrize("name", ["truth.npz", "simulation.json"])
    def test_damage_is_reported_and_mended(self, runs, caplog, name):
        file = self.fetch() / name
        whole = file.read_bytes()
        file.write_bytes(whole[:100])
        assert (self.fetch() / name).read_bytes() == whole
        assert "damaged" in caplog.text
