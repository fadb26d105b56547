"""The Python API as a script uses it: data goes in from memory, and results come back by name."""

import logging
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from logging.handlers import BufferingHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import app as wakelens
from app import progress
from app.data import DataSettings
from app.data.reading import read_observations
from app.runs.reporting import diagnose
from tests.support import CYLINDER, ROOT, SMALLEST

T, Y, X = np.linspace(0, 0.4, 5), np.linspace(-1.2, 1.2, 28), np.linspace(-1.3, 1.3, 30)
TABLES = {
    "fluid": {"viscosity": CYLINDER.viscosity},
    "body": {"shape": "circle", "diameter": 1.0, "surge": {"amplitude": 0.01, "frequency": 1.0}},
    "training": {
        "steps": 20,
        **SMALLEST,
        **dict.fromkeys(("data_batch", "physics_batch", "edge_batch"), 64),
    },
}


def exact():
    t, y, x = np.meshgrid(T, Y, X, indexing="ij")
    solid = np.hypot(x - CYLINDER.amplitude * np.cos(2 * np.pi * t), y) < 0.5
    fields = zip("uvp", np.where(solid, np.nan, CYLINDER.fields(t, x, y)), strict=True)
    return xr.Dataset({name: (("t", "y", "x"), values) for name, values in fields}, {"t": T, "y": Y, "x": X})


TRUTH = exact()
DATASET = TRUTH[["u", "v"]]
ARRAYS = {name: DATASET[name].values for name in "txyuv"}
TABLE = DATASET.to_dataframe().reset_index()
CAMERA = {"pixel_size": 0.01, "pulse_separation": 0.5, "frame_interval": 0.1}


def as_pivpy(*dimensions):
    """PIVpy counts in pixels and frames, and marks a masked vector in `chc`."""
    data = (50 * DATASET.fillna(7)).assign(chc=1.0 * DATASET.u.notnull()).transpose(*dimensions)
    data = data.assign_coords(x=100 * X, y=100 * Y, t=np.arange(len(T)))
    for name, unit in (dict.fromkeys("xyuv", "pix") | {"t": "frame"}).items():
        data[name].attrs["units"] = unit
    return data.assign_attrs(delta_t=0.0, files=[])


def sorted_rows(observations):
    rows = np.hstack([observations.points, observations.values])
    return rows[np.lexsort(observations.points.round(9).T)]


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        pytest.param(DATASET, {}, id="Dataset"),
        pytest.param(DATASET.assign(v=DATASET.v.transpose("x", "t", "y")), {}, id="mixed orders"),
        pytest.param(DATASET.rename(u="a", v="b"), {"columns": {"u": "a", "v": "b"}}, id="own names"),
        pytest.param(as_pivpy("y", "x", "t"), CAMERA, id="PIVpy yxt"),
        pytest.param(as_pivpy("x", "y", "t"), CAMERA, id="PIVpy xyt"),
        pytest.param(TABLE.sample(frac=1, random_state=0)[list("vuyxt")], {}, id="DataFrame"),
        pytest.param(DATASET.to_dataframe(), {}, id="DataFrame with an index"),
        pytest.param(ARRAYS, {}, id="gridded arrays"),
        pytest.param(TABLE.to_dict("list"), {}, id="flat lists"),
    ],
)
def test_data_in_memory_gives_the_observations_of_its_file(data, settings, tmp_path):
    np.savez(file := tmp_path / "velocity.npz", **ARRAYS)
    ours, expected = read_observations(data, DataSettings(**settings)), read_observations(file)
    np.testing.assert_allclose(sorted_rows(ours), sorted_rows(expected), atol=1e-9)
    seen, expected = wakelens.inspect(data, data=settings), wakelens.inspect(file)
    for key in ("frames", "valid", "frame_interval", "spacing", "x_range", "v_range"):
        assert seen[key] == pytest.approx(expected[key])


def test_an_inspection_answers_by_name_and_prints_as_the_command_does(tmp_path):
    inspection = wakelens.inspect(data=DATASET, **TABLES)
    assert inspection.verdict != "refused" and inspection["needs"] == []
    assert inspection["columns"]["u"] == {"name": "u", "unit": None}
    assert inspection.findings.set_index("name").level["body"] == "ok"
    assert f"Vectors   {DATASET.u.size:,} read" in repr(inspection)
    inspection.plot(tmp_path / "vectors.svg")
    assert "<svg" in (tmp_path / "vectors.svg").read_text()


def test_pixels_are_not_taken_for_metres():
    inspection = wakelens.inspect(as_pivpy("y", "x", "t"))
    assert inspection.verdict == "refused"
    assert set(inspection["needs"]) == {"fluid.viscosity", *(f"data.{key}" for key in CAMERA)}


def test_keywords_are_laid_over_a_config_file_or_dict(tmp_path):
    (file := tmp_path / "flow.toml").write_text("[fluid]\nviscosity = 1\n[reference]\nvelocity = 3\n")
    for config in (file, str(file), {"fluid": {"viscosity": 1}, "reference": {"velocity": 3}}):
        inspection = wakelens.inspect(DATASET, config, fluid={"viscosity": 0.5}, reference={"length": 2})
        assert inspection["reynolds"] == pytest.approx(12)


@pytest.mark.parametrize(
    ("data", "changes", "cause"),
    [
        (None, {}, "give the velocities"),
        (ARRAYS["u"], {}, "ndarray is not a path"),
        ("absent.csv", {}, "absent.csv: no such file"),
        (DATASET.rename(u="speed"), {}, r"no column or variable for u \(found speed"),
        (TABLE.drop(columns="y"), {}, "no column or variable for y"),
        (ARRAYS | {"x": X[1:]}, {}, r"shapes do not fit.*x \(29,\)"),
        (DATASET.drop_vars("t"), {}, "data.frame_interval"),
        (DATASET, {"fluid": {}}, "viscosity is never guessed"),
        (DATASET, {"fluids": {}}, "did you mean 'fluid'"),
        (DATASET, {"training": {"step": 5}}, "training: unknown key 'step'"),
        (DATASET, {"fluid": {"viscosity": -1}}, r"fluid.viscosity: .*\(got -1\)"),
        (DATASET, {"truth": {"p": [1.0]}}, "truth: no column or variable for x, y"),
        (DATASET, {"config": 3}, "name of a file or folder, but got int"),
    ],
)
def test_wrong_input_is_named_and_leaves_no_folder(data, changes, cause, tmp_path):
    with pytest.raises(wakelens.InputError, match=cause):
        wakelens.reconstruct(data, out=tmp_path / "run", **TABLES | changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("keywords", [{"steps": 0}, {"training": {"steps": 0}}])
def test_solve_takes_training_as_keys_or_as_a_table(keywords):
    with pytest.raises(wakelens.InputError, match=r"training\.steps: .*\(got 0\)"):
        wakelens.solve("burgers", **keywords)


@pytest.mark.parametrize("opener", ["open_run", "load_model"])
def test_only_a_run_opens(opener, tmp_path):
    for wrong, cause in ((tmp_path, "not a run folder"), (None, "but got NoneType")):
        with pytest.raises(wakelens.InputError, match=cause):
            getattr(wakelens, opener)(wrong)


def test_the_public_names_are_listed_and_inspect_loads_no_tensorflow():
    assert {"reconstruct", "inspect", "solve", "open_run", "Run", "InputError"} <= set(dir(wakelens))
    assert all(getattr(wakelens, name).__name__ == name for name in dir(wakelens) if name != "__version__")
    script = (
        "import app, sys; app.inspect({'x': [0, 1, 0], 'y': [0, 0, 1], 'u': [1, 2, 3], 'v': [0, 1, 0]});"
        "sys.exit('tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def stopped(*arguments, **keywords):
    """Reconstructs, with a Ctrl-C as the training begins."""

    def interrupt(title, total):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(progress, "display", interrupt)
        wakelens.reconstruct(*arguments, **keywords)
    return wakelens.open_run(keywords["out"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory, coarse_results):
    """The one training. It is stopped, and resumed from its folder alone."""
    out, printed, handler = tmp_path_factory.mktemp("api") / "run", StringIO(), BufferingHandler(1000)
    logger = logging.getLogger("wakelens")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(printed):
        patch.setattr(logger, "handlers", [handler])
        logger.setLevel(logging.INFO)
        try:
            stopped(data=DATASET, out=out, truth=TRUTH, **TABLES)
            run = wakelens.open_run(str(out), resume=True)
        finally:
            logger.setLevel(logging.NOTSET)
    return SimpleNamespace(run=run, printed=printed.getvalue(), log=[r.getMessage() for r in handler.buffer])


@pytest.fixture
def run(trained):
    return trained.run


def test_the_library_logs_and_prints_nothing(trained):
    assert trained.printed == ""
    assert any(message.startswith("Training: 100%") for message in trained.log)


def test_the_end_of_a_job_is_logged_once(caplog):
    with caplog.at_level(logging.INFO, "wakelens"), progress.progress("Job", 2) as report:
        report(2, "done")
        report(2, "done")
    assert caplog.messages == ["Job: 100%  done"]


def test_data_by_position_starts_the_same_run_which_has_no_results_yet(run, tmp_path):
    unfinished = stopped(ARRAYS, out=tmp_path / "run", **TABLES)
    assert unfinished.folder.config.read_text() == run.folder.config.read_text()
    np.testing.assert_equal(unfinished.folder.arrays("observations"), run.folder.arrays("observations"))
    assert "not finished" in repr(unfinished)
    for name in ("fields", "forces", "surface", "verdict", "model"):
        with pytest.raises(wakelens.InputError, match="resume"):
            getattr(unfinished, name)


def test_the_fields_lie_on_the_grid_of_the_data(run):
    fields, data = xr.align(run.fields, DATASET, join="override")
    assert set(fields) == {"u", "v", "p", "vorticity", "supported"} and fields.p.dims == ("t", "y", "x")
    for name in "tyx":
        np.testing.assert_allclose(run.fields[name], DATASET[name], atol=1e-9)
    np.testing.assert_array_equal(fields.p.isnull(), data.u.isnull())


def test_the_loads_are_tables_that_agree_with_the_metrics(run):
    assert {"t", "fx", "fy", "cd", "cl", "moment", "power"} <= set(run.forces)
    np.testing.assert_allclose(run.forces.t, np.linspace(0, 0.4, 9))
    assert run.forces.cd.abs().max() == pytest.approx(abs(run.metrics["forces"]["peak"]["cd"]))
    assert {"t", "body", "s", "x", "y", "p", "cp", "shear"} <= set(run.surface)
    np.testing.assert_allclose(np.hypot(run.surface.x, run.surface.y), 0.5, atol=0.011)
    assert set(run.metrics["accuracy"]["rRMSE"]) == {"u", "v", "p"}


def test_the_verdict_condemns_an_untrained_model_in_text_and_html(run):
    assert run.verdict.level == run.metrics["verdict"]["level"] == "unreliable"
    assert run.verdict.reasons.level["Fit to the data"] == "unreliable"
    assert "Verdict: unreliable" in repr(run) and "Likeliest cause" in repr(run)
    assert "Do not trust this result.</b>" in run._repr_html_()


def test_points_are_read_by_name(run):
    points = pd.DataFrame({"note": "a", "y": [Y[3], 0, 9], "x": [X[2], 0, 9], "t": T[1]}, index=[7, 5, 3])
    predicted = run.predict(points)
    assert list(predicted) == [*"txyuvp", "supported"] and list(predicted.index) == [7, 5, 3]
    assert predicted.p[7] == pytest.approx(float(run.fields.p[1, 3, 2]), rel=1e-4)
    assert np.isnan(predicted.p[5]) and list(predicted.supported) == [1, 0, 0]
    for same in ({"x": points.x, "y": points.y, "t": T[1]}, points[list("txy")].to_numpy()):
        np.testing.assert_array_equal(run.predict(same), predicted)
    assert run.model.sample(points)["p"][0] == predicted.p[7]


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ({"x": [1.0], "y": [1.0]}, "lack t"),
        ({"t": [0, 1], "x": [0, 1, 2], "y": 0}, r"equally long.*t \(2,\), x \(3,\)"),
        ({"t": 0, "x": [1, np.nan], "y": 0}, "row 1"),
        ({"t": 0, "x": ["left"], "y": 0}, "x must be numbers"),
        (np.zeros((4, 2)), "rows of t, x, y"),
    ],
)
def test_wrong_points_are_named(run, points, cause):
    with pytest.raises(wakelens.InputError, match=cause):
        run.predict(points)


@pytest.mark.usefixtures("without_drawing")
def test_a_run_from_memory_moves_and_is_reported_and_diagnosed(run, tmp_path, monkeypatch):
    shutil.copytree(run.path, tmp_path / "moved")
    (tmp_path / "moved" / "report.html").unlink()
    monkeypatch.setenv("HOME", str(tmp_path))
    moved = wakelens.open_run("~/moved")
    pd.testing.assert_frame_equal(moved.forces, run.forces)
    assert "Do not trust this result." in moved.write_report().read_text(encoding="utf-8")
    assert diagnose(moved.folder, None, (), 2, tmp_path / "diagnosis")[0].rows
    assert (tmp_path / "diagnosis" / "metrics.json").exists()


def test_a_run_is_never_overwritten(run):
    with pytest.raises(wakelens.InputError, match="never overwritten"):
        wakelens.reconstruct(DATASET, out=run.path, **TABLES)
    assert run.folder.finished
