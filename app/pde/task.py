"""A PDE as a task of the pipeline. TensorFlow loads only once the input has passed its checks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..data.formats import BINARY_READERS, read_tables
from ..data.formats.opening import naming
from ..data.reading import read_points
from ..data.reading.units import converted_unit, require_comparable
from ..data.settings import DataSettings
from ..diagnostics.accuracy import relative_l2
from ..diagnostics.metrics import Accuracy, Judgement, Metrics
from ..diagnostics.verdict import Reason, decide, judged, number, too_few_steps, untested
from ..errors import InputError
from ..geometry import Zones
from ..physics.fields import Residual
from ..progress import log
from ..training.task import Blueprint, Results, Task
from .problem import COORDINATES, SPACE, Problem
from .problems import PROBLEMS
from .scales import scales_of
from .settings import RECIPES, SolveSettings

if TYPE_CHECKING:
    from ..models import Predictor
    from ..training.assembly import Training

TIMES, POSITIONS = 201, 401
LIMITS = (0.02, 0.1)
COLUMNS = ("t", "x", "u")
EDGE_TOLERANCE = 1e-6  # of the domain: files round their coordinates


class PdeTask(Task):
    Settings = SolveSettings
    settings: SolveSettings
    space = SPACE

    @cached_property
    def problem(self) -> Problem:
        """A user's own problem must be given, since a run folder holds no code."""
        choice, given = self.settings.problem, self.given.get("problem")
        if not choice.user_defined:
            given = PROBLEMS[choice.name](**choice.parameters).problem()
        elif not isinstance(given, Problem):
            cause = "is defined in your own script, and a run folder holds no code"
            remedy = "call wakelens.solve(problem, out=RUN, resume=True) from that script"
            raise InputError(f"the problem '{choice.name}' {cause}: {remedy}")
        elif given.name != choice.name:
            raise InputError(f"this run solves '{choice.name}', not '{given.name}'")
        return replace(given, zones=self.settings.zone or given.zones)

    @cached_property
    def zones(self) -> Zones:
        if self.settings.problem.user_defined and "problem" not in self.given:
            return super().zones
        return self.problem.zoning()

    @cached_property
    def truth(self) -> Array | None:
        """The rows (t, x, u) of the user's further solution."""
        file = self.settings.run and self.settings.run.truth
        if not file or not Path(file.path).exists():
            return None
        return read_solution_file(Path(file.path), self.problem)

    def prepare(self) -> Results:
        self.truth  # noqa: B018 - a wrong file should not wait until after training
        return Results()

    def residuals(self) -> dict[str, Residual]:
        from .model import residuals

        return residuals(self.problem, scales_of(self.problem))

    def blueprint(self) -> Blueprint:
        from .model import blueprint

        return blueprint(self.problem, self.settings.training)

    def finish(self, training: "Training") -> tuple["Predictor", Results]:
        model, problem, (sampler,) = training.model, self.problem, training.callbacks
        grid = problem.grid(TIMES, POSITIONS)
        u = model.predictor.sample(grid)["u"].reshape(TIMES, POSITIONS)
        scaled_residual = model.residual_norms("physics", grid).reshape(TIMES, POSITIONS)
        solution = {
            "t": grid[::POSITIONS, 0],
            "x": grid[:POSITIONS, 1],
            "u": u,
            "residual": scaled_residual * scales_of(problem).equation,
            "points": sampler.points.in_use(),
            "reference_count": 0 if sampler.settings.name == "rad" else sampler.reference_count,
            "repetitions": sampler.repetitions(),
            "sampler": sampler.settings.name,
        }
        residual = {"scaled_rms": np.sqrt(np.mean(scaled_residual**2))}
        metrics: Metrics = {"problem": problem.name, "residual": residual}
        if (reference := self._reference()) is not None:
            outlet_r2 = _r_squared(u[:, -1], reference.u[:, -1], np.ptp(reference.u))
            solution |= {"reference": reference.u, "outlet_r2": outlet_r2}
            metrics["accuracy"] = _errors(u, reference.u)
            metrics["accuracy"].update({"outlet_r2": outlet_r2, "reference_error": reference.error})
        if self.truth is not None:
            metrics["truth"] = _errors(model.predictor.sample(self.truth[:, :2])["u"], self.truth[:, 2])
        return model.predictor, Results(metrics, {"solution": solution})

    def _reference(self) -> Any:
        from .reference import TOLERANCE, NoReference, reference_solution

        try:
            reference = reference_solution(self.problem, TIMES, POSITIONS)
        except NoReference as cause:
            log.warning(f"The reference solver cannot check this problem: {cause}.")
            return None
        if reference.error > TOLERANCE:
            log.warning(f"The reference solution is itself only accurate to about {reference.error:.0e}.")
        return reference

    def results(self, model: "Predictor", members: Sequence["Predictor"]) -> Results:
        return Results({"usual": {"steps": RECIPES[self.settings.training.recipe]["steps"]}})

    def judge(self, metrics: Metrics) -> Judgement:
        return decide(_reasons(metrics), partial(_likeliest_cause, metrics))

    def page(self) -> Any:
        from .figures import solution_page

        return solution_page(self.store.read_metrics(), self.store.arrays("solution"))

    def dataset(self) -> Any:
        import xarray as xr

        solution = self.store.arrays("solution")
        names = [name for name in ("u", "residual", "reference") if name in solution]
        fields = {name: (COORDINATES, solution[name]) for name in names}
        return xr.Dataset(fields, {axis: solution[axis] for axis in COORDINATES})


def _reasons(metrics: Metrics) -> Iterator[Reason]:
    residual = number(metrics["residual"]["scaled_rms"])
    yield judged("Equation", residual, LIMITS, f"Its scaled residual is {residual:.1e}.")
    missed = math.sqrt(number(metrics["training"]["losses"]["conditions"]))
    yield judged("Conditions", missed, LIMITS, f"They are missed by {missed:.1e}, scaled.")
    if (error := metrics.get("accuracy", {}).get("relative_l2")) is None:
        yield untested("Reference", "The reference solver cannot check this problem.", False)
    else:
        yield judged("Reference", error, LIMITS, f"The relative L2 error is {error:.1e}.")


def _likeliest_cause(metrics: Metrics, failed: set[str]) -> str | None:
    if not failed:
        return None
    if advice := too_few_steps(metrics["training"]["steps"], metrics["usual"]["steps"]):
        return advice
    if failed == {"Conditions"}:
        return "Check that the conditions agree where their edges meet, or raise training.condition_weight."
    trained, between = metrics["training"]["losses"]["physics"], metrics["residual"]["scaled_rms"]
    if number(trained) < (number(between) / 3) ** 2:
        return "The equation holds at the training points but not between them: raise training.grid."
    remedy = "use larger training.widths, or a shorter time"
    return f"The solution has more detail than the network holds: {remedy}."


def _errors(predicted: Array, true: Array) -> Accuracy:
    relative = relative_l2(predicted, true) if true.any() else np.nan
    largest = float(np.abs(predicted - true).max())
    return {"relative_l2": relative, "relative_l2_squared": relative**2, "max_error": largest}


def _r_squared(predicted: Array, true: Array, field_range: float) -> float:
    """The result is NaN for a curve that is constant, as at an end that a condition holds."""
    if np.ptp(true) <= 1e-6 * field_range:
        return np.nan
    return float(1 - np.mean((predicted - true) ** 2) / true.var())


def read_solution_file(path: Path, problem: Problem) -> Array:
    """The rows (t, x, u), from a table of those columns or from such arrays in an .npz or .mat file."""
    if path.suffix.lower() in BINARY_READERS:
        with naming(path):
            rows = _array_rows(path)
    else:
        rows = np.vstack([np.empty((0, 3)), *read_points(path, COLUMNS, si_units=False)])
    if not (np.isfinite(rows).all() and rows[:, 2].any()):
        raise InputError(f"{path}: t, x and u must be finite, and u not zero everywhere")
    inside = rows[:, :2].clip(problem.domain.low, problem.domain.high)
    if (np.abs(rows[:, :2] - inside) > EDGE_TOLERANCE * problem.domain.extent).any():
        domain = f"t in {problem.t} and x in {problem.x}"
        raise InputError(f"{path} has points outside the problem's domain, {domain}")
    return rows


def _array_rows(path: Path) -> Array:
    try:  # a square grid has time first, in a MAT file too
        tables = read_tables(path, DataSettings(axes="tn"), COLUMNS)
    except InputError:
        tables = read_tables(path, DataSettings(), COLUMNS)
    require_comparable(converted_unit(tables[0].units), si_units=False)
    return np.vstack([np.column_stack([table.columns[name] for name in COLUMNS]) for table in tables])
