"""A PDE as a task of the pipeline. TensorFlow loads only once the input has passed its checks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..diagnostics.metrics import Judgement, Metrics
from ..diagnostics.verdict import Reason, decide, judged, number, too_few_steps, untested
from ..errors import InputError
from ..geometry import Zones
from ..physics.fields import Residual
from ..progress import log
from ..training.task import Blueprint, Results, Store, Task
from .accuracy import errors_of, levelled, outlet_r2
from .posedness import Posedness
from .problem import Measured, Problem, space_of
from .settings import RECIPES, SolveSettings
from .solution_files import read_solution_file, reference_name

if TYPE_CHECKING:
    from ..models import Predictor
    from ..training.assembly import Training

NODES = {1: (401,), 2: (201, 401), 3: (21, 101, 101)}  # of the stored solution, by the number of variables
LIMITS = (0.02, 0.1)


class PdeTask(Task):
    Settings = SolveSettings
    settings: SolveSettings

    def __init__(self, settings: SolveSettings, store: Store, **given: Any) -> None:
        super().__init__(settings, store, **given)
        self.space = space_of(settings.problem.variables)

    @cached_property
    def problem(self) -> Problem:
        """A user's own problem must be given, since a run folder holds no code."""
        choice, given = self.settings.problem, self.given.get("problem")
        if not choice.user_defined:
            given = choice.built_in()
        elif not isinstance(given, Problem):
            cause = "is defined in your own script, and a run folder holds no code"
            remedy = "call wakelens.solve(problem, out=RUN, resume=True) from that script"
            raise InputError(f"the problem '{choice.name}' {cause}: {remedy}")
        elif given.name != choice.name:
            raise InputError(f"this run solves '{choice.name}', not '{given.name}'")
        return replace(given, zones=self.settings.zone or given.zones)

    @cached_property
    def posedness(self) -> Posedness:
        return Posedness(self.problem)

    @cached_property
    def zones(self) -> Zones:
        if self.settings.problem.user_defined and "problem" not in self.given:
            return super().zones
        return self.problem.zoning()

    @cached_property
    def truth(self) -> Measured | None:
        """The points and the fields of the user's further solution."""
        file = self.settings.run and self.settings.run.truth
        if not file or not Path(file.path).exists():
            return None
        return read_solution_file(Path(file.path), self.problem)

    def prepare(self) -> Results:
        self.truth  # noqa: B018 - a wrong file should not wait until after training
        return Results()

    def residuals(self) -> dict[str, Residual]:
        from .model import residuals

        return residuals(self.problem, self.posedness.scales)

    def blueprint(self) -> Blueprint:
        from .model import blueprint, refuse_variables

        refuse_variables(self.problem)
        self.posedness.check()
        return blueprint(self.problem, self.posedness.scales, self.settings.training)

    def finish(self, training: "Training") -> tuple["Predictor", Results]:
        from .model import centre

        model, problem, sampler = training.model, self.problem, training.callbacks[-1]
        scales, nodes = self.posedness.scales, NODES[len(problem.variables)]
        grid, floating = problem.grid(*nodes), self.posedness.floating
        if floating:
            centre(model.predictor, grid, floating)
        fields = {name: values.reshape(nodes) for name, values in model.predictor.sample(grid).items()}
        scaled_residual = model.residual_norms("physics", grid).reshape(nodes)
        solution = {
            **{axis: np.unique(grid[:, problem.space.coordinates.index(axis)]) for axis in problem.variables},
            **fields,
            # The equations of a system have no unit in common.
            "residual": scaled_residual * (scales.equations[0] if len(scales.equations) == 1 else 1),
            "points": sampler.points.in_use(),
            "reference_count": 0 if sampler.settings.redraws else sampler.reference_count,
            "repetitions": sampler.repetitions(),
            "sampler": sampler.settings.name,
        }
        residual = {"scaled_rms": np.sqrt(np.mean(scaled_residual**2))}
        metrics: Metrics = {"problem": problem.name, "fields": list(problem.fields), "residual": residual}
        if problem.unknowns:
            found = model.predictor.sample(grid[:1], problem.unknowns)
            metrics["unknowns"] = {name: float(column[0]) for name, column in found.items()}
        if (reference := self._reference(nodes)) is not None:
            # The reference is shown at the network's level, where the problem leaves that open.
            own, level = levelled(reference.fields, grid, floating), levelled(fields, grid, floating)
            true = {name: values + (fields[name] - level[name]) for name, values in own.items()}
            solution |= {reference_name(name, problem.fields): values for name, values in true.items()}
            metrics["accuracy"] = errors_of(fields, true, grid, floating)
            if problem.variables == ("t", "x") and len(fields) == 1:
                solution["outlet_r2"] = metrics["accuracy"]["outlet_r2"] = outlet_r2(
                    *fields.values(), *true.values()
                )
            metrics["accuracy"]["reference_error"] = reference.error
        if truth := self.truth:
            predicted = model.predictor.sample(truth.points)
            metrics["truth"] = errors_of(predicted, truth.values, truth.points, floating)
        return model.predictor, Results(metrics, {"solution": solution})

    def _reference(self, nodes: Sequence[int]) -> Any:
        from .reference import TOLERANCE, NoReference, reference_solution

        try:
            reference = reference_solution(self.problem, *nodes)
        except NoReference as cause:
            log.info(f"The reference solver cannot check this problem: {cause}.")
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

        solution, variables = self.store.arrays("solution"), self.settings.problem.variables
        names = self.store.read_metrics().get("fields", ["u"])
        stored = (*names, "residual", *(reference_name(name, names) for name in names))
        fields = {name: (variables, solution[name]) for name in stored if name in solution}
        return xr.Dataset(fields, {axis: solution[axis] for axis in variables})


def _reasons(metrics: Metrics) -> Iterator[Reason]:
    residual = number(metrics["residual"]["scaled_rms"])
    yield judged("Equation", residual, LIMITS, f"Its scaled residual is {residual:.1e}.")
    losses = metrics["training"]["losses"]
    for term, title, subject in (("conditions", "Conditions", "They are"), ("data", "Data", "It is")):
        if term in losses:
            missed = math.sqrt(number(losses[term]))
            yield judged(title, missed, LIMITS, f"{subject} missed by {missed:.1e}, scaled.")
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
    if failed == {"Data"}:
        return "The data is noisy, or it does not follow the equation and its conditions."
    trained, between = metrics["training"]["losses"]["physics"], metrics["residual"]["scaled_rms"]
    if number(trained) < (number(between) / 3) ** 2:
        return "The equation holds at the training points but not between them: raise training.grid."
    remedy = "use larger training.widths, or a shorter time"
    return f"The solution has more detail than the network holds: {remedy}."
