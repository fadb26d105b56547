"""What `solve` accepts and refuses before it trains."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from app.cli.commands import parse_assignments
from app.errors import InputError
from app.pde.problems import Burgers, Kovasznay
from app.pde.settings import solve_request
from app.pde.solution_files import read_solution_file
from app.runs.folder import RunFolder
from app.runs.migration import task_of
from app.schema import merged


def test_options_lie_over_the_file_and_the_file_over_the_recipe(tmp_path):
    config = tmp_path / "pde.toml"
    config.write_text(
        "[problem.parameters]\nporosity = 0.4\nlength = 2\n"
        "[[zone]]\nname = 'early'\nbox = { t = [0, 900] }\n"
        "[training]\nrecipe = 'paper'\nsteps = 7\nsampler = 'asm1'\n"
    )
    changes = parse_assignments(["length=3", "training.sampler.refinement = 4", "training.activation=sin"])
    settings = solve_request("advection-dispersion", None, config, changes)
    task = task_of(RunFolder.create(tmp_path / "run", "", settings))
    training, problem = settings.training, task.problem
    assert (settings.problem.parameters["porosity"], problem.x) == (0.4, (0, 3))
    assert (training.steps, training.activation, training.widths) == (7, "sin", (50, 50, 50))
    assert (training.sampler.name, training.sampler.refinement, training.sampler.added) == ("asm1", 4, 150)
    assert problem.zoning().names == ["early", "rest"]
    assert task.settings == settings


@pytest.mark.parametrize(
    ("below", "above"), [("rad", {"added": 7}), ({"added": 7}, "rad"), ({"name": "asm1", "added": 7}, "rad")]
)
def test_a_samplers_name_merges_with_its_other_keys(below, above):
    changes = merged({"training": {"sampler": below}}, {"training": {"sampler": above}})
    sampler = solve_request("burgers", None, None, changes).training.sampler
    assert (sampler.name, sampler.added) == ("rad", 7)


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("viscosty=1", "did you mean 'viscosity'"),
        ("viscosity=-1", "viscosity.*greater than 0"),
        ("viscosity=nan", "finite"),
        ("viscosity", "name=value"),
        ("training.recipe=slow", "fast, paper"),
        ("training.sampler.name=asm9", "fixed, asm1, asm2, asm3, rad, rar-d"),
        ("training.widths=[200, 200]", "too many for Levenberg-Marquardt"),
        ("training.grid=[5, 5, 5]", "a count for each of t, x"),
        ("problem.parameters=3", "problem"),
    ],
)
def test_wrong_settings_name_the_cause(assignment, cause):
    with pytest.raises(InputError, match=cause):
        solve_request("burgers", None, None, parse_assignments([assignment]))


def test_an_unknown_problem_lists_the_valid_ones_without_tensorflow():
    script = (
        "import sys, atexit; atexit.register(lambda: print('tensorflow' in sys.modules));"
        "from app.cli import main; main(['solve', 'heat'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip(), done.stderr.count("\n")) == (2, "False", 1)
    assert "advection-dispersion, burgers, allen-cahn, diffusion, wave" in done.stderr


def rows_of(file, problem):
    points, values = read_solution_file(file, problem)
    return np.column_stack([points, *values.values()])


def test_the_truth_of_a_steady_system_is_read_by_name(tmp_path):
    problem = Kovasznay().problem()
    points = problem.grid(4, 4)
    fields = problem.exact_at(points)
    grids = {name: values.reshape(4, 4) for name, values in fields.items()}
    np.savez(tmp_path / "grid.npz", x=points[::4, 1], y=points[:4, 2], **grids)
    table = np.column_stack([fields["p"], points[:, 1:], fields["v"], fields["u"]])
    np.savetxt(tmp_path / "table.csv", table, delimiter=",", header="p,x,y,v,u", comments="")
    for file in tmp_path.iterdir():
        rows = rows_of(file, problem)
        np.testing.assert_allclose(
            rows[np.lexsort(rows.T[2::-1])], np.column_stack([points, *fields.values()])
        )


def test_truth_files_of_every_layout_give_the_same_rows(tmp_path):
    problem = Burgers().problem()
    t, x = np.linspace(0, 1, 3), np.linspace(-1, 1, 5)
    u = t[:, None] + 10 * x
    rows = np.column_stack([problem.grid(3, 5), u.ravel()])
    np.savez(tmp_path / "columns.npz", t=t[:, None], x=x[:, None], usol=u.T)
    np.savez(tmp_path / "flat.npz", **dict(zip("txu", rows.T, strict=True)))
    savemat(tmp_path / "grid.mat", {"t": t, "x": x, "u": u})
    np.savetxt(tmp_path / "table.csv", rows, delimiter=",", header="t,x,u", comments="")
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(rows_of(file, problem), rows, err_msg=file.name)


def test_a_square_truth_grid_has_time_first(tmp_path):
    t, x = np.linspace(0, 1, 4), np.linspace(-1, 1, 4)
    savemat(tmp_path / "square.mat", {"t": t, "x": x, "usol": t[:, None] + 10 * x})
    t, x, u = rows_of(tmp_path / "square.mat", Burgers().problem()).T
    np.testing.assert_allclose(u, t + 10 * x)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"t": [0, 1], "x": [0, 1]}, "no column or variable for u"),
        ({"t": [0, 1], "x": [0, 1], "u": [1, 2, 3]}, "shapes do not fit"),
        ({"t": [0, 2], "x": [0, 1], "u": [1, 2]}, "outside"),
        ({"t": [0, 1], "x": [0, 1], "u": [1, np.nan]}, "finite"),
        ({"t": [0, 1], "x": [0, 1], "u": [1, None]}, "pickled"),
    ],
)
def test_a_wrong_truth_file_is_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "truth.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_solution_file(tmp_path / "truth.npz", Burgers().problem())
