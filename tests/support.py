"""Small exact flows as files, and the program as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import tomli_w
import trimesh
from typer.testing import CliRunner

from app.cli.commands import app
from app.flow.settings import FlowSettings
from app.flow.uncertainty import PressureError
from app.geometry.stating import Triangles
from app.physics.exact import StokesCylinder, TaylorVortex

ROOT = Path(__file__).parents[1]
VORTEX = TaylorVortex(viscosity=0.01, radius=0.5, speed=0.8, centre=(-0.6, 0.1), stream=(1.0, 0.0))
CYLINDER = StokesCylinder(viscosity=0.1, diameter=1.0, amplitude=0.01, frequency=1.0)
SMALL = {
    "widths": [24, 24],
    "pressure_widths": [16, 16],
    "fourier_features": 8,
    "data_batch": 256,
    "physics_batch": 128,
    "edge_batch": 64,
}
SMALLEST = {
    "widths": [8],
    "pressure_widths": [],
    "fourier_features": 0,
    "body_features": False,
    "optimizer": "adam",
    "pressure_correction": False,
    "hold_out": False,
    "zonal_interval": 0,
}


def command(*arguments):
    return [sys.executable, str(ROOT / "main.py"), *map(str, arguments)]


def wakelens(*arguments, status=0, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def in_process(*arguments):
    """What a command prints. It runs here, where TensorFlow is loaded already."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def body_in(folder, **table):
    """The body of a `[[body]]` table, as read from a FLOW.toml in `folder`."""
    (folder / "flow.toml").write_text(tomli_w.dumps({"body": [table]}))
    return FlowSettings.load(folder / "flow.toml").body[0]


def write_flow(folder, t, x, y, fields, settings):
    """`velocity.npz`, `truth.npz` and `flow.toml`; gives the arguments that reconstruct them."""
    folder.mkdir(parents=True, exist_ok=True)
    times, ys, xs = np.meshgrid(t, y, x, indexing="ij")
    u, v, p = fields(times, xs, ys)
    np.savez(folder / "velocity.npz", t=t, x=x, y=y, u=u, v=v)
    columns = {"t": times, "x": xs, "y": ys, "u": u, "v": v, "p": p}
    np.savez(folder / "truth.npz", **{name: values[np.isfinite(u)] for name, values in columns.items()})
    (folder / "flow.toml").write_text(tomli_w.dumps(settings))
    return [folder / "velocity.npz", "--config", folder / "flow.toml", "--truth", folder / "truth.npz"]


def write_vortex(folder, data=None, fields=VORTEX.fields, stretch=1.0, **training):
    settings = {"fluid": {"viscosity": VORTEX.viscosity}, "data": data or {}, "training": SMALL | training}
    t, x, y = np.linspace(0, 1.2 * stretch, 25), np.linspace(-2, 2, 40), np.linspace(-1.5, 1.5, 30)
    return write_flow(folder, t, x, y, fields, settings)


def write_cylinder(folder, **training):
    """Water-like density, so that a lost factor of it shows."""

    def fields(t, x, y):
        u, v, p = CYLINDER.fields(t, x, y)
        inside = np.hypot(x - CYLINDER.amplitude * np.cos(2 * np.pi * t), y) < 0.5
        return np.where(inside, np.nan, [u, v, 1000 * p])

    settings = {
        "fluid": {"viscosity": CYLINDER.viscosity, "density": 1000.0},
        "body": [{"shape": "circle", "diameter": 1.0, "surge": {"amplitude": 0.01, "frequency": 1.0}}],
        "zone": [{"name": "near", "title": "<b>close</b>", "box": {"x": [-0.8, 0.8], "y": [-0.8, 0.8]}}],
        "training": SMALL | training,
    }
    axis = np.linspace(-1.3, 1.3, 50)
    return write_flow(folder, np.linspace(0, 1, 17), axis, axis, fields, settings)


def heaving_rotor(t, x, y):
    """An exact flow: a unit cylinder spins in its own vortex, while it and the fluid heave by half of it."""
    height, rate = 0.5 * np.cos(np.pi * t), -0.5 * np.pi * np.sin(np.pi * t)
    squared = x * x + (y - height) ** 2
    swirl = np.where(squared < 0.25, np.nan, 1 / np.maximum(squared, 0.25))
    return -swirl * (y - height), rate + swirl * x, -swirl / 2 + np.pi**2 * height * y


def write_rotor(folder, **training):
    t = np.linspace(0, 2, 161)
    motion = {"t": t.tolist(), "y": (0.5 * np.cos(np.pi * t)).tolist(), "angle": (4 * t).tolist()}
    settings = {
        "fluid": {"viscosity": 0.05},
        "body": [{"shape": "circle", "diameter": 1.0, "motion": motion}],
        "training": SMALL | training,
    }
    axes = np.linspace(0, 2, 25), np.linspace(-1.3, 1.3, 44), np.linspace(-1.6, 1.6, 54)
    return write_flow(folder, *axes, heaving_rotor, settings)


def outlines_of(outline, times, material=False, jitter=0.0):
    """The columns t, x, y of `outline(t, angles)`. Unless `material`, each frame is traced in its own way."""
    rng, frames = np.random.default_rng(0), []
    for t in times:
        count = 150 if material else rng.integers(90, 160)
        around = 2 * np.pi * np.arange(count) / count
        points = outline(t, around if material else rng.choice([-1, 1]) * around + rng.uniform(0, 7))
        points = points + jitter * (rng.normal(size=count) + 1j * rng.normal(size=count))
        frames.append(np.column_stack([np.full(count, t), points.real, points.imag]))
    return dict(zip("txy", np.vstack(frames).T, strict=True))


def box_mesh(*sides):
    box = trimesh.creation.box(sides)
    return Triangles({"vertices": box.vertices, "faces": box.faces})


NO_PRESSURE_ERROR = PressureError(0.0, 0.0, np.zeros(1), np.zeros(1), np.zeros((1, 1)))


def sampled(fields):
    """An exact flow as the loads sample a model, with derivatives by differences."""

    def sample(points):
        axes = "txyz"[: points.shape[1]]
        names = "uvw"[: len(axes) - 1] + "p"
        columns = dict(zip(names, fields(*points.T), strict=True)) | dict(zip(axes, points.T, strict=True))
        columns |= {f"{name}_laplacian": 0.0 for name in names}
        for axis, step in zip(axes, 1e-5 * np.eye(len(axes)), strict=True):
            ahead, behind = np.array(fields(*(points + step).T)), np.array(fields(*(points - step).T))
            for name, after, before in zip(names, ahead, behind, strict=True):
                columns[f"{name}_{axis}"] = (after - before) / 2e-5
                if axis != "t":
                    columns[f"{name}_{axis}{axis}"] = (after - 2 * columns[name] + before) / 1e-10
                    columns[f"{name}_laplacian"] += columns[f"{name}_{axis}{axis}"]
        return columns

    return sample
