"""Puts a flow's loss terms, samplers and optimiser together, as its settings say."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array
from ..models.balanced_point_set import BalancedPointSet
from ..models.blocks import block_count
from ..models.loss_term import LossTerm
from ..models.pinn import PINN
from ..models.point_set import PointSet
from ..models.robust_term import CauchyTerm, RobustTerm
from ..optimizers.schedules import Trapezoid, staircase
from ..optimizers.soap import SOAP
from ..runtime import keras
from ..samplers.catalogue import make_sampler
from ..samplers.importance import Importance
from ..samplers.vorticity_cutoff import VorticityCutoff
from ..samplers.zonal_balance import ZonalBalance
from . import flow_points
from .flow import Flow
from .flow_predictor import build_predictor
from .settings import FlowTraining
from .training import Training

DRAWN_VECTORS = 1_500_000  # the most rows that importance draws come from
PRESSURE_RATE = 0.3  # its only signal is the noisy residual, so it learns best more slowly
NOISE_KNEE = 4.0  # least squares is the best average of noise; only misfits beyond it are discounted
NOISE_SCALE = 1.06  # the geometric mean length of a plane Gaussian vector, in standard deviations
WEIGHT_DECAY = 0.003
HELD_OUT_UNTIL = 0.75  # of the steps


def assemble_flow(flow: Flow) -> Training:
    settings = flow.settings.training
    assert settings.steps is not None
    terms = _Terms(flow)
    if settings.draws == "uniform":
        terms.as_in_the_paper()
    else:
        terms.by_importance()
    blocks = block_count(
        [settings.data_batch, settings.physics_batch, settings.edge_batch], settings.physics_batch
    )
    model = PINN(build_predictor(flow), terms.terms, settings.seed, settings.zonal_interval or 0, blocks)
    return Training(model, partial(_optimizer, settings), settings.steps, terms.samplers)


def _optimizer(settings: FlowTraining, factor: float) -> Any:
    assert settings.steps is not None
    rates = [factor * rate for rate in settings.learning_rates]
    trapezoid = settings.schedule == "trapezoid"
    schedule = Trapezoid(rates[0], settings.steps) if trapezoid else staircase(rates, settings.steps)
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(schedule)
    return SOAP(schedule, rate_factors={"pressure": PRESSURE_RATE}, weight_decay=WEIGHT_DECAY)


class _Terms:
    """Collects loss terms and the samplers that feed them."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.settings = flow, flow.settings.training
        self.rng = np.random.default_rng(self.settings.seed)
        self.terms: list[LossTerm] = []
        self.samplers: list[Any] = []
        self.zonal_set = BalancedPointSet if self.settings.zonal_balance else PointSet

    def as_in_the_paper(self) -> None:
        """Five terms, drawn uniformly. Bulk and physics share the vectors between the top and bottom rows."""
        flow, settings = self.flow, self.settings
        points, velocity = flow.observations.points, flow.observations.velocity
        margin = flow.observations.spacing / 2
        sides = (np.abs(points[:, 2, None] - flow.bounds[:, 2]) < margin).any(axis=1)
        boundary = sides | (points[:, 1] < flow.bounds[0, 1] + margin)
        initial = points[:, 0] == points[0, 0]
        self._data("bulk", points[~sides], velocity[~sides], settings.data_batch)
        self._data("boundary", points[boundary], velocity[boundary], settings.edge_batch)
        self._data("initial", points[initial], velocity[initial], settings.edge_batch)
        self._no_slip(weight=1.0)
        reference_count = int((~sides).sum())
        if settings.vorticity_cutoff is not None:
            vorticity = (
                flow_points.vorticity(flow.observations)[~sides]
                * flow.equations.length
                / flow.equations.speed
            )
            for term in ("bulk", "physics"):
                cutoff = VorticityCutoff(
                    term, vorticity, settings.vorticity_cutoff, settings.kept_fraction, settings.seed
                )
                self.samplers.append(cutoff)
            reference_count = cutoff.kept_count
        self._physics(points[~sides], reference_count)

    def by_importance(self) -> None:
        """Every vector is bulk data, drawn more often in vortices and near walls."""
        flow, settings = self.flow, self.settings
        assert settings.steps is not None
        points, velocity = flow.observations.points, flow.observations.velocity
        vortices = flow_points.vortex_weights(flow)
        rows = min(20 * len(points), DRAWN_VECTORS)
        self._data("bulk", np.resize(points, (rows, 3)), np.resize(velocity, (rows, 2)), settings.data_batch)
        release = 50 * int(HELD_OUT_UNTIL * settings.steps / 50) or int(HELD_OUT_UNTIL * settings.steps)
        withheld = flow_points.held_out_kinds(flow) > 0
        weights = flow_points.data_weights(flow, vortices)
        self.samplers.append(
            Importance(
                "bulk", points, velocity, weights, withheld, release * settings.hold_out, settings.seed
            )
        )
        self._no_slip(weight=settings.edge_batch / settings.data_batch)
        collocation = flow_points.collocation_points(flow, vortices, self.rng)
        self._physics(collocation, len(collocation))

    def _add(self, name: str, residual: Any, points: PointSet, weight: float) -> None:
        flow, loss = self.flow, self.settings.loss
        term = (name, residual, points, weight, name in ("bulk", "physics"))
        if loss == "squared":
            self.terms.append(LossTerm(*term))
            return
        noise, signal = flow.noise / flow.equations.speed, flow.fluctuation / flow.equations.speed
        if name == "bulk":
            self.bulk = RobustTerm(*term, quadratic_to=NOISE_KNEE * noise)
            self.terms.append(self.bulk)
            return
        stiffness = flow.stiffness if name == "physics" else 1.0
        floor = self.bulk.floor_for_constraints(signal, stiffness, NOISE_SCALE * noise * (loss == "robust"))
        kind = CauchyTerm if (name, loss) == ("physics", "robust") else RobustTerm
        self.terms.append(kind(*term, floor=floor))

    def _data(self, name: str, points: Array, velocity: Array, batch: int, weight: float = 1.0) -> None:
        known = {"known_u": velocity[:, 0], "known_v": velocity[:, 1]}
        kind = self.zonal_set if name == "bulk" else PointSet
        self._add(name, self.flow.equations.misfit, kind(points, self.flow.zones, known, batch), weight)

    def _no_slip(self, weight: float) -> None:
        points, velocity = flow_points.wall_points(self.flow, flow_points.WALL_POINTS, self.rng)
        if len(points):
            self._data("no_slip", points, velocity, self.settings.edge_batch, weight)

    def _physics(self, points: Array, reference_count: int) -> None:
        flow, settings, sampler = self.flow, self.settings, self.settings.sampler
        assert settings.steps is not None and settings.physics_weight is not None
        spare = sampler.spare_rows(settings.steps)
        collocation = self.zonal_set(
            points, flow.zones, None, settings.physics_batch, spare, sampler.adaptive
        )
        equations = replace(flow.equations, continuity_factor=settings.continuity_factor or 1.0)
        self._add("physics", equations.residual, collocation, settings.physics_weight)
        if sampler.adaptive:
            self.samplers.append(
                make_sampler(sampler, "physics", flow.domain, reference_count, settings.seed)
            )
        if settings.zonal_balance:
            self.samplers += [ZonalBalance(term, settings.zonal_interval) for term in ("bulk", "physics")]
