"""A flow as a task of the pipeline. Each stage imports its own libraries, and TensorFlow comes late."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..data.reading import read_truth
from ..diagnostics.metrics import Judgement, Metrics
from ..geometry.space import times_of
from ..physics.fields import Residual
from ..training.task import Blueprint, Results, Store, Task
from .cases import RECIPES
from .flow import Flow
from .holding_out import held_out_errors
from .preparation import prepare, usual_budget
from .settings import FlowSettings
from .verdict import judge_flow
from .windows import window_of, window_spans

if TYPE_CHECKING:
    from ..models import Predictor
    from ..training.assembly import Training

DRAWN_POINTS = (2000, 35_000)
FARTHEST = 1e6  # extents of the data; beyond it float32 overflows, and the answer means nothing anyway


class FlowTask(Task):
    Settings = FlowSettings
    settings: FlowSettings

    def __init__(self, settings: FlowSettings, store: Store, **given: Any) -> None:
        super().__init__(settings, store, **given)
        self.space = settings.data.space

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.settings, Observations.from_stored(self.store.arrays("observations"), self.space))

    @property
    def si_units(self) -> bool:  # type: ignore[override]
        return self.flow.observations.provenance.si_units

    def _stored(self, name: str) -> Observations | None:
        return Observations.from_stored(self.store.arrays(name), self.space) if self.store.has(name) else None

    def prepare(self) -> Results:
        return Results() if self.store.has("observations") else prepare(self.settings, **self.given)

    def _part(self, observations: Observations, **training: Any) -> Results:
        own = self.settings.model_copy(update={"run": None})
        settings = own.changed(run={"command": "part"}, training={"ensemble": 1, **training})
        arrays = {"taps": self.store.arrays("taps")} if self.store.has("taps") else {}
        return Results(arrays=arrays | {"observations": observations.stored()}, settings=settings)

    def windows(self) -> list[tuple[Array, Results]]:
        if (count := self.settings.training.windows or 1) == 1:
            return []
        data = self.flow.observations
        spans = window_spans(data.times, count)
        return [(span, self._part(window_of(data, span), windows=1)) for span in spans]

    def members(self) -> list[tuple[int, Results]]:
        first, count = self.settings.training.seed, self.settings.training.ensemble
        seeds = range(first + 1, first + count)
        return [(seed, self._part(self.flow.observations, seed=seed)) for seed in seeds]

    def residuals(self) -> dict[str, Residual]:
        from .model import residuals

        return residuals(self.flow)

    def blueprint(self) -> Blueprint:
        from .model import blueprint

        return blueprint(self.flow)

    def finish(self, training: "Training") -> tuple["Predictor", Results]:
        from .model import held_out
        from .pressure import correct_pressure
        from .reference import DESCRIPTIONS
        from .results import raw_accuracy

        model, plan = training.model, training.blueprint
        drawn = {name: self._near_middle(model.terms[name].points.in_use()) for name in model.zonal}
        settings = self.settings.changed(training={"steps": training.steps})
        results = Results(arrays={"drawn": drawn}, settings=settings)
        if "held_out" in plan.kept:
            results.arrays["held-out"] = held_out(self.flow, plan.kept)
        if self.settings.run and self.settings.run.case and (truth := self._truth()) is not None:
            results.metrics["networks_alone"] = raw_accuracy(self.flow, plan.predictor, truth)
        flow = self.flow
        if self.settings.training.vorticity_cutoff is not None:  # the vectors that it dropped stay unused
            points = model.terms["bulk"].points
            kept = Observations(points.in_use(), points.in_use(points.known)[:, :2], space=self.space)
            flow = Flow(self.settings, kept)
        corrected, reference = correct_pressure(plan.predictor, flow, self._stored("taps"))
        results.metrics["pressure_reference"] = DESCRIPTIONS[reference]
        return corrected, results

    def _near_middle(self, points: Array) -> Array:
        """A frame's share of `points`, from round the middle frame."""
        from .results import near_section

        times, points = self.flow.frame_times, points[near_section(self.flow, points)]
        share = max(len(points) // len(times), DRAWN_POINTS[0])
        nearest = np.argsort(np.abs(times_of(points) - times[len(times) // 2]), kind="stable")[:share]
        return points[np.random.default_rng(0).permutation(nearest)[: DRAWN_POINTS[1]]]

    def results(self, model: "Predictor", members: Sequence["Predictor"]) -> Results:
        from .results import flow_results

        flow = self.flow
        reference = self.store.read_metrics()["pressure_reference"]
        results = flow_results(flow, [model, *members], self._truth(), self._stored("taps"), reference)
        evidence = results.metrics["evidence"]
        if self.store.has("held-out"):
            held = self.store.arrays("held-out")
            evidence["held_out"] = held_out_errors(held, flow.observations, flow.fluctuation)
        # A wrong clock would have put a fast body out of step with the vectors.
        checks = self.store.read_metrics()["data"]["checks"]
        fits = all(check["level"] == "ok" for check in checks if check["name"] == "body")
        fast = any(wall.peak_speed > flow.observations.speed / 4 for wall in flow.walls)
        evidence["clock_shown_by_body"] = fits and fast
        results.metrics["usual"] = self._usual()
        return results

    def _truth(self) -> Observations | None:
        if self.store.has("truth"):
            return self._stored("truth")
        file = self.settings.run and self.settings.run.truth
        if not file or not Path(file.path).exists():
            return None
        data, density = self.settings.data, self.settings.fluid.density
        return read_truth(Path(file.path), self.flow.observations, data, density)

    def _usual(self) -> dict[str, Any]:
        training = self.settings.training
        budget = usual_budget(self.flow)
        paper_rules = training.loss == "squared"
        steps = RECIPES[training.recipe]["steps"] if paper_rules else budget.fewest
        # A squared loss has no usual weight: `diagnostics.weighting` judges it.
        ratio = None if paper_rules else (training.physics_weight or 0) / budget.physics_weight
        return {"steps": steps, "physics_weight_ratio": ratio, "paper_rules": paper_rules}

    def judge(self, metrics: Metrics) -> Judgement:
        return judge_flow(metrics)

    def page(self) -> Any:
        from .page import flow_page

        return flow_page(self.settings, self.zones, self.store)

    def predict(self, model: "Predictor", points: Array) -> dict[str, Array]:
        from .results import masked_fields

        low, high = self.flow.observations.bounds
        in_reach = points.clip(low - FARTHEST * (high - low), high + FARTHEST * (high - low))
        return masked_fields(self.flow, points, model.sample(in_reach))
