"""One real run round a moving body, and everything that users do with it afterwards."""

import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from app import load_model
from app.report.style import save_figure
from tests.forking import forked
from tests.support import CYLINDER, ROOT, in_process, metrics_of, wakelens, write_cylinder

POINTS = np.array([[0.9, 1.0, 0.2], [0.1, 0.0, 0.0], [0.3, -0.7, 0.6], [0.5, 40.0, 0.0], [1e30, 1e30, 0.0]])


@pytest.fixture(scope="module")
def cylinder_run(tmp_path_factory):
    """A finished reconstruction of Stokes's oscillating cylinder, and what it printed. Tests only read it."""
    home = tmp_path_factory.mktemp("cylinder")
    done = wakelens("reconstruct", *write_cylinder(home), "--steps", 3000, "--out", home / "run")
    return home / "run", done


@pytest.fixture
def run(cylinder_run):
    return cylinder_run[0]


def test_pressure_and_force_match_stokes_solution(run):
    assert metrics_of(run)["accuracy"]["rRMSE"]["p"] < 5
    forces = pd.read_csv(run / "forces.csv")
    assert list(forces)[:5] == ["t", "fx", "fy", "cd", "cl"]
    assert np.isin(np.linspace(0, 1, 17), forces["t"]).all()
    exact = 1000 * CYLINDER.force(forces["t"].to_numpy())
    for column in ("fx", "fx_control_volume"):
        assert np.linalg.norm(forces[column] - exact) < 0.05 * np.linalg.norm(exact)
    np.testing.assert_allclose(forces["fx"], forces["fx_pressure"] + forces["fx_shear"])


def test_the_estimated_errors_have_the_size_of_the_true_ones_and_are_shown(cylinder_run):
    run, done = cylinder_run
    metrics, forces = metrics_of(run), pd.read_csv(run / "forces.csv")
    # The bound holds nine times in ten, and this pressure is a near miss.
    assert 0.7 < metrics["estimated_error"]["p"] / metrics["accuracy"]["rRMSE"]["p"] < 3
    exact = 1000 * CYLINDER.force(forces["t"].to_numpy())
    assert (
        np.linalg.norm(forces["fx"] - exact)
        < np.linalg.norm(forces["fx_error"])
        < 0.2 * np.linalg.norm(exact)
    )
    assert "Estimated error of the pressure" in done.stdout and " ± " in done.stdout
    assert (run / "figures" / "pressure-error.png").exists()


def test_a_good_run_is_called_good_and_tensorflow_is_quiet(cylinder_run):
    run, done = cylinder_run
    assert metrics_of(run)["verdict"]["level"] == "good"
    assert "Verdict: good" in done.stdout
    assert all(line.startswith(("Training", "Writing")) for line in done.stderr.splitlines()), done.stderr


def test_the_fields_open_in_xarray_and_vtk_with_the_stated_reference(run):
    fields = xr.open_dataset(run / "fields.nc")
    assert "zero mean" in fields.attrs["pressure_reference"]
    assert np.abs(fields["p"].mean(("x", "y"))).max() < 0.02 * fields["p"].std()
    centre = fields.sel(x=0, y=0, method="nearest")
    assert centre["u"].isnull().all() and not centre["supported"].any()
    reader = pytest.importorskip("pyvista").get_reader(run / "vtk" / "fields.pvd")
    reader.set_active_time_point(3)
    np.testing.assert_array_equal(reader.read()[0]["velocity"][:, 1], fields["v"][3].to_numpy().ravel())


def test_tensorboard_has_histograms_for_each_term_layer_and_zone(run):
    tags = set(EventAccumulator(str(run / "tensorboard")).Reload().PluginTagToContent("histograms"))
    groups = [
        f"{term}_gradients_{network}_{end}"
        for term, network in (("bulk", "velocity"), ("physics", "velocity"), ("physics", "pressure"))
        for end in ("first", "last")
    ]
    assert tags == {f"{group}/{zone}" for group in groups for zone in ("near", "rest", "all")}


def test_predict_keeps_the_rows_and_marks_bodies_and_support(run, tmp_path):
    pd.DataFrame(POINTS, columns=list("txy"))[list("ytx")].to_csv(tmp_path / "points.csv", index=False)
    in_process("predict", run, tmp_path / "points.csv", "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", dtype=float)
    assert list(table) == [*"txyuvp", "supported"]
    np.testing.assert_array_equal(table[list("txy")], POINTS)
    assert np.isfinite(table["p"]).tolist() == [True, False, True, True, True]
    assert table["supported"].tolist() == [1, 0, 1, 0, 0]
    assert table["u"][0] == pytest.approx(CYLINDER.fields(*POINTS[0])[0], rel=0.05)


def test_keras_saved_model_and_onnx_agree_in_a_process_without_wakelens(run, tmp_path):
    points = POINTS[[0, 2]]
    expected = load_model(run)(points).numpy()
    script = (
        "import sys, numpy as np, tensorflow as tf; model = tf.saved_model.load(sys.argv[1]);"
        f"assert 'app' not in sys.modules; points = np.array({points.tolist()});"
        "np.save('out.npy', [model.serve(points), model.serve(tf.constant(points, 'float32'))])"
    )
    process = forked(script, run / "saved_model", cwd=tmp_path, errors=tmp_path / "errors")
    process.join()
    assert process.exitcode == 0, (tmp_path / "errors").read_text()
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), [expected] * 2, rtol=1e-3)
    onnxruntime = pytest.importorskip("onnxruntime")
    assert wakelens("export", run, "--format", "onnx", "--out", tmp_path / "model.onnx").stderr == ""
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(session.run(["fields"], {"points": points})[0], expected, rtol=1e-3)


def test_the_report_is_one_page_in_which_users_text_stays_text(run, tmp_path, monkeypatch):
    monkeypatch.setattr("app.runs.reporting.save_figure", save_figure)  # with the PDFs
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("report.html", "figures"))
    in_process("report", copy)
    page = (copy / "report.html").read_text()
    assert "The evidence supports this result." in page
    assert "<b>close</b>" not in page and "&lt;b&gt;close" in page
    assert "velocity.npz" in page and str(run.parent) not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert tomllib.loads((run / "config.toml").read_text())["run"]["files"][0]["sha256"] in page
    assert {"fields.pdf", "forces.pdf", "gradients-first-layer.pdf"} <= {
        path.name for path in copy.glob("figures/*")
    }


@pytest.mark.usefixtures("without_drawing")
def test_diagnose_splits_by_new_zones_and_layers(run, tmp_path):
    (tmp_path / "zones.toml").write_text('[[zone]]\nname = "early"\nbox = { t = [0.0, 0.5] }\n')
    in_process(
        "diagnose", run, "--config", tmp_path / "zones.toml", "--layer", "velocity_1", "--out", tmp_path / "d"
    )
    found = metrics_of(tmp_path / "d")
    early, rest = found["zonal"]["physics"].values()
    assert early["proportion"] == pytest.approx(0.5, abs=0.05)
    assert early["share"] + rest["share"] == pytest.approx(1) and early["share_spread"] > 0
    assert list(found["gradients"]["bulk"]["mean_magnitude"]) == ["velocity_1"]


def test_an_existing_run_is_never_overwritten(run):
    before = (run / "config.toml").read_bytes()
    done = wakelens("--case", 2, "--out", run, status=2, cwd=ROOT)
    assert "never overwritten" in done.stderr and (run / "config.toml").read_bytes() == before
