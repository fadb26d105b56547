"""Wakelens as a guest in another program, whose settings must neither change nor matter."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT, write_vortex

GUEST = """
import os, sys
import keras, matplotlib, numpy as np, tensorflow as tf

def settings():
    return (
        {key: value for key, value in matplotlib.rcParams.items() if key != "backend"},
        dict(os.environ),
        tf.config.experimental.tensor_float_32_execution_enabled(),
        keras.config.floatx(),
        tf.get_logger().level,
    )

before, floatx = settings(), keras.config.floatx()
import app
from pathlib import Path
from tests import shortcuts

shortcuts.coarsen()
if floatx == "float64":  # the other run draws the same figures
    shortcuts.skip_drawing()

home = Path(sys.argv[1])
run = app.reconstruct(home / "velocity.npz", home / "flow.toml", home / floatx)
model, points = app.load_model(run.path), np.array([[0.3, 0.1, 0.2]])
np.save(home / f"{floatx}.npy", model(points).numpy())
np.testing.assert_allclose(model.predict(points), model(points), rtol=1e-4)

own = keras.Sequential([keras.layers.Dense(4, "tanh"), keras.layers.Dense(1)])
own.compile("sgd", loss="mse")
x = np.random.default_rng(0).uniform(-1, 1, (200, 2))
zones = app.ZonalGradients(x, x[:, 0], zones={"left": x[:, 0] < 0}, log_dir=home).measure(own, 2)["zones"]
assert abs(sum(zone["share"] for zone in zones.values()) - 1) < 1e-3
assert own.dtype == floatx and settings() == before
"""


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)


def test_floatx_changes_no_result_and_the_host_keeps_its_settings(tmp_path):
    training = {"optimizer": "adam", "schedule": "staircase", "widths": [8], "pressure_widths": []}
    write_vortex(tmp_path, steps=20, zonal_interval=0, pressure_correction=False, **training)
    for floatx in ("float16", "float64"):
        (tmp_path / "keras.json").write_text(json.dumps({"floatx": floatx}))
        done = python(GUEST, tmp_path, KERAS_HOME=str(tmp_path))
        assert done.returncode == 0, done.stderr
        assert done.stdout == "" and "Training" not in done.stderr  # the library only logs
    assert (tmp_path / "float16.npy").read_bytes() == (tmp_path / "float64.npy").read_bytes()


# Only TensorFlow is installed, so a stand-in plays the Keras that has another back end.
LOADED = (
    "import sys, unittest.mock as m; sys.modules['keras'] = m.Mock(**{'config.backend.return_value': 'jax'})"
)


@pytest.mark.parametrize(("start", "environment"), [(LOADED, {}), ("", {"KERAS_BACKEND": "jax"})])
def test_another_back_end_is_named(start, environment):
    done = python(f"{start}\nimport app; print('imported'); app.SOAP", **environment)
    assert "imported" in done.stdout
    assert "needs Keras's TensorFlow back end, but this program uses 'jax'" in done.stderr
