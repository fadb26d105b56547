"""Wrong input gets one line, leaves nothing behind, and never waits for TensorFlow."""

import os

import pytest

from app import __version__
from tests.support import wakelens, write_vortex


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errors")
    write_vortex(folder)
    (folder / "misspelt.toml").write_text("[fluid]\nviscosty = 0.1\n")
    (folder / "huber.toml").write_text('[training]\nloss = "huber"\n')
    (folder / "broken.toml").write_text("[fluid\n")
    (folder / "empty.csv").touch()
    (folder / "later").mkdir()
    (folder / "later" / "config.toml").write_text('[run]\nformat = 99\ncommand = "case"\n')
    (folder / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    return folder


def run(home, line, status):
    return wakelens(*line.split(), status=status, cwd=home, env=os.environ | {"PYTHONPATH": str(home)})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--case 4", "choose from 1, 2, 3"),
        ("--case 2 --stpes 5", "--steps"),
        ("--case 2 --recipe slow", "'fast' or 'paper'"),
        ("--case 2 --steps 0", "training.steps"),
        ("--case 2 --data nowhere.npz", "nowhere.npz"),
        ("reconstruct velocity.npz", "--viscosity"),
        ("reconstruct velocity.npz --viscosity -1", "fluid.viscosity"),
        ("reconstruct velocity.npz --config misspelt.toml", "did you mean 'viscosity'"),
        ("reconstruct velocity.npz --config huber.toml", "remove the key"),
        ("reconstruct velocity.npz --config broken.toml", "broken.toml: not valid TOML"),
        ("reconstruct velocity.npz --config nowhere.toml", "nowhere.toml"),
        ("reconstruct velocity.npz --config flow.toml --truth empty.csv", "empty.csv"),
        ("reconstruct empty.csv --viscosity 1 --out mine", "empty.csv"),
        ("predict . empty.csv --out out.csv", "not a run folder"),
        ("resume later", "upgrade Wakelens"),
    ],
)
def test_one_line_names_the_cause(home, line, cause):
    (message,) = run(home, line, 2).stderr.splitlines()
    assert cause in message
    assert not list(home.glob("runs/*")) and not (home / "mine").exists()


def test_the_version_is_printed(home):
    assert run(home, "--version", 0).stdout == f"Wakelens {__version__}\n"


def test_help_lists_every_command(home):
    printed = run(home, "--help", 0).stdout
    assert all(name in printed for name in ("--case", "reconstruct", "inspect", "simulate", "solve", "study"))
