"""Puts any task's predictor, loss terms and samplers together, for training or for a later diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry import Zones
from ..models import Predictor
from ..models.least_squares import LeastSquaresPINN
from ..models.loss_term import CauchyTerm, LossTerm, RobustTerm
from ..models.pinn import PINN, block_count
from ..models.point_set import BalancedPointSet, PointSet
from ..physics.fields import Residual
from ..runtime import computing
from ..samplers.catalogue import make_sampler
from ..samplers.weighted import ZonalBalance
from .task import Blueprint, Task, Term

NOISE_KNEE = 4.0  # least squares is the best average of noise; only misfits beyond it are discounted
NOISE_SCALE = 1.06  # the geometric mean length of a plane Gaussian vector, in standard deviations
SURVEYED_POINTS = 50_000
PENALTIES = {"squared": LossTerm, "pseudo-huber": RobustTerm, "cauchy": CauchyTerm}


@dataclass
class Training:
    """An assembled run."""

    model: PINN
    blueprint: Blueprint
    callbacks: Sequence[Any]
    most_steps: int

    @property
    def steps(self) -> int:
        return int(self.blueprint.kept.get("steps", self.most_steps))

    def prepare_points(self) -> None:
        """Gives a restored model the points that its samplers set up before training."""
        for callback in self.callbacks:
            callback.set_model(self.model)
            callback.on_train_begin()


@computing()
def assemble(task: Task) -> Training:
    """The task's model, samplers and optimiser as they are before the first step."""
    plan, settings = task.blueprint(), task.settings.training
    steps = settings.steps or plan.most_steps
    terms: list[LossTerm] = []
    callbacks = list(plan.callbacks)
    for term in plan.terms:
        adaptive = term.role == "equation" and settings.sampler.adaptive
        balanced = term.zonal and plan.zonal_balance
        spare = settings.sampler.spare_rows(steps) if adaptive else 0
        kind, dtype = BalancedPointSet if balanced else PointSet, plan.predictor.dtype
        points = kind(term.points, task.zones, term.known, term.batch, spare, adaptive, dtype=dtype)
        terms.append(_loss_term(term, points, plan, terms))
        if term.role == "equation":
            count = term.reference_count or len(term.points)
            callbacks.append(make_sampler(settings.sampler, term.name, plan.domain, count, settings.seed))
        if balanced:
            callbacks.append(ZonalBalance(term.name, settings.zonal_interval))
    batches = [term.batch or 1 for term in plan.terms]
    blocks = block_count(batches, max(term.batch or 1 for term in plan.terms if term.role == "equation"))
    rule = LeastSquaresPINN if plan.least_squares else PINN
    model = rule(plan.predictor, terms, settings.seed, settings.zonal_interval, blocks)
    return Training(model, plan, callbacks, steps)


def _loss_term(term: Term, points: PointSet, plan: Blueprint, earlier: Sequence[Any]) -> LossTerm:
    """Under a robust loss, the first term is the data against whose misfit the constraints are weighted."""
    arguments = (term.name, term.residual, points, term.weight, term.zonal)
    if not plan.robust:
        return LossTerm(*arguments)
    if term.role == "data":
        return RobustTerm(*arguments, quadratic_to=NOISE_KNEE * term.noise)
    data = plan.terms[0]
    floor = earlier[0].floor_for_constraints(data.signal, term.stiffness, NOISE_SCALE * data.noise)
    return (CauchyTerm if term.role == "equation" else RobustTerm)(*arguments, floor=floor)


def freeze(model: PINN) -> dict[str, Any]:
    """The points and the penalty that each zonal term ended with, so that `diagnose` needs no assembly."""
    frozen: dict[str, Any] = {}
    for name in model.zonal:
        term, points = model.terms[name], model.terms[name].points
        rows = np.random.default_rng(0).permutation(int(points.count.numpy()))[:SURVEYED_POINTS]
        own = {
            "points": points.in_use()[rows],
            "known": points.in_use(points.known)[rows],
            "known_names": np.array(points.known_names, str),
            "batch": points.batch_size or 0,
            "weight": term.weight.numpy(),
            "penalty": next(penalty for penalty, kind in PENALTIES.items() if type(term) is kind),
        }
        if isinstance(term, RobustTerm):
            own |= {"scale": term.scale().numpy(), "quadratic_to": term.quadratic_to}
        if isinstance(points, BalancedPointSet):
            own |= {"boosts": points.boosts.numpy(), "zone_weights": points.zone_weights.numpy()}
        frozen |= {f"{name}/{key}": value for key, value in own.items()}
    return frozen


@computing()
def thaw(
    frozen: Mapping[str, Array], residuals: Mapping[str, Residual], predictor: Predictor, zones: Zones
) -> PINN:
    """A model with the zonal terms that `freeze` described."""
    terms = []
    for name in dict.fromkeys(key.partition("/")[0] for key in frozen):
        own = {key.partition("/")[2]: value for key, value in frozen.items() if key.startswith(f"{name}/")}
        known = dict(zip(own["known_names"].tolist(), own["known"].T, strict=True))
        kind = BalancedPointSet if "boosts" in own else PointSet
        points = kind(own["points"], zones, known, int(own["batch"]) or None, dtype=predictor.dtype)
        if isinstance(points, BalancedPointSet):
            points.boosts.assign(own["boosts"])
            points.zone_weights.assign(own["zone_weights"])
        term = PENALTIES[str(own["penalty"])](name, residuals[name], points, float(own["weight"]), True)
        if isinstance(term, RobustTerm):
            term.log_scale.assign(np.log(own["scale"]))
            term.quadratic_to = float(own["quadratic_to"])
        terms.append(term)
    return PINN(predictor, terms)
