import json
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, in_process


def run(*arguments):
    return in_process("inspect", *arguments)


@pytest.fixture
def frames(tmp_path):
    """Three frames of vortices in a stream, in mm and m/s, each with one flagged vector and one outlier."""
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 6, 31), np.linspace(0, 6, 31)))
    for index in range(3):
        u, v = 1 - np.cos(x - 0.2 * index) * np.sin(y), np.sin(x - 0.2 * index) * np.cos(y)
        u[200] = 40
        rows = np.column_stack([x, y, u, v, np.arange(len(x)) != 100])
        np.savetxt(tmp_path / f"[b]$_{index}$.txt", rows, header="x[mm] y[mm] u[m/s] v[m/s] isValid")
    return sorted(tmp_path.iterdir())


def test_files_are_described_without_any_configuration(frames):
    summary = json.loads(run(*frames, "--json"), parse_constant=pytest.fail)
    assert [summary[key] for key in ("frames", "vectors", "valid", "outliers")] == [3, 2883, 2880, 3]
    assert summary["x_range"] == [0, 0.006] and summary["u_range"][1] == 40
    assert summary["needs"] == ["data.frame_interval", "fluid.viscosity"] and summary["verdict"] == "refused"


def test_a_configuration_gives_the_verdict_and_reynolds_number(frames, tmp_path):
    config = tmp_path / "flow.toml"
    config.write_text("[data]\nframe_interval = 2e-4\n[reference]\nlength = 0.005\nvelocity = 1.0\n")
    text = run(*frames, "--config", config, "--viscosity", "1e-5")
    assert "Reynolds  500 " in text and "3 flagged" in text and "is fit for a reconstruction." in text


def test_the_drawing_holds_the_body_and_the_name_as_text(frames, tmp_path):
    config = tmp_path / "flow.toml"
    config.write_text('[[body]]\nshape = "circle"\ndiameter = 0.002\ncentre = [0.003, 0.003]\n')
    run(*frames, "--config", config, "--plot", tmp_path / "vectors.svg")
    drawing = (tmp_path / "vectors.svg").read_text()
    assert all(text in drawing for text in ("[b]$_0$.txt and 2 more", "<!-- body -->", "<!-- outlier -->"))


def test_the_command_loads_nothing_heavy_and_reports_a_bad_file_in_one_line(frames, tmp_path):
    command = [sys.executable, "-X", "importtime", str(ROOT / "main.py"), "inspect"]
    good = subprocess.run([*command, frames[0]], capture_output=True, text=True, check=True)
    assert "data.steady" in good.stdout
    assert not any(f" {name}\n" in good.stderr for name in ("tensorflow", "pandas", "matplotlib", "pint"))

    (tmp_path / "bad.csv").write_text("x,y,u,v\n0,0,1,1\n0,1,\x1b[2J,1\n")
    bad = subprocess.run([command[0], *command[3:], tmp_path / "bad.csv"], capture_output=True, text=True)
    assert bad.returncode and bad.stderr.count("\n") == 1
    assert "bad.csv: line 3" in bad.stderr and "\x1b" not in bad.stderr


def test_the_columns_and_clock_times_are_shown(tmp_path):
    rows = [f"{1.7e9 + t / 100:.2f},{x},{y},{1 + y},{x}" for t in (1, 2) for x in range(5) for y in range(5)]
    (tmp_path / "a.csv").write_text("\n".join(["Time [s],X [mm],Y [mm],Vx [m/s],Vy [m/s]", *rows]))
    text = " ".join(run(tmp_path / "a.csv").split())
    assert "u = 'Vx [m/s]' in m/s" in text and "t 1700000000.01 to 1700000000.02 s" in text
    assert json.loads(run(tmp_path / "a.csv", "--json"))["columns"]["x"] == {"name": "X [mm]", "unit": "mm"}
