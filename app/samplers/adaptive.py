"""The samplers that add points where the residual is large."""

from functools import cached_property
from math import gamma, pi
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array
from ..errors import InputError
from .domain import Domain
from .sampler import Sampler
from .settings import SamplerSettings

# An offset that ends in a body is tried the other way, then shorter; at the last the point stays put.
OFFSET_FACTORS = (1.0, -1.0, 0.25, -0.25)
SLOPE_SHARE = 0.3
NEIGHBOURS = 8
GAP_TOLERANCE = 0.05
LINE_DISTANCE = 100.0  # in extents of the set: puts every other grid line beyond the nearest neighbours


def residual_probabilities(residuals: Array, k: float, c: float) -> Array:
    """The density p ∝ |r|ᵏ / mean(|r|ᵏ) + c, which is uniform if the residuals are all zero or unknown.

    A point without a finite residual gets none: mini-batches visit a uniform sample of a set, so the
    points that they have visited stand for the rest.
    """
    known = np.isfinite(residuals)
    if not known.any():
        return np.full(len(residuals), 1 / len(residuals))
    sizes = np.abs(residuals[known], dtype=np.float64)
    powers = (sizes / sizes.max()) ** k if sizes.any() else np.ones_like(sizes)
    density = np.zeros(len(residuals))
    density[known] = powers / powers.mean() + c
    return density / density.sum()


def largest(scores: Array, count: int) -> Array:
    """The indices of the `count` highest scores, highest first. Scores that are not finite come last."""
    return np.argsort(-np.where(np.isfinite(scores), scores, -np.inf), kind="stable")[:count]


def draw_distinct(probabilities: Array, count: int, rng: np.random.Generator) -> Array:
    """Indices drawn without replacement. Those of no probability are taken once the others are used up."""
    return largest(probabilities / rng.exponential(size=len(probabilities)), count)


class AdaptiveSampler(Sampler):
    """The first `reference_count` points of `term` are the reference set. Subclasses add points to it."""

    def __init__(
        self, settings: SamplerSettings, term: str, domain: Domain, reference_count: int, seed: int = 0
    ) -> None:
        super().__init__(term, settings.period if settings.adaptive else None, seed)
        self.settings, self.domain, self.reference_count = settings, domain, reference_count

    def probabilities(self, residuals: Array) -> Array:
        return residual_probabilities(residuals, *self.settings.exponent_and_floor)

    def add(self, points: Array, parents: Array | None = None) -> None:
        """Puts `points` in place of the last event's, or after them in a set that grows until it is full."""
        start = int(self.points.count.numpy()) if self.settings.grows else self.reference_count
        points = points[: self.points.capacity - start]
        self.points.write(points, start=start)
        if parents is not None:
            first = start - self.reference_count
            recorded = self.points.parents.numpy()
            recorded[first : first + len(points)] = parents[: len(points)]
            self.points.parents.assign(recorded)

    def repetitions(self) -> Array:
        """How often each reference point was drawn for the added points now in use."""
        parents = self.points.parents.numpy()
        return np.bincount(parents[parents >= 0], minlength=self.reference_count)


class CandidateDraws(AdaptiveSampler):
    """`rar-d` (Wu et al., 2023): adds candidates, drawn by residual without replacement."""

    def pick(self, candidates: Array, count: int, rng: np.random.Generator) -> Array:
        return draw_distinct(self.probabilities(self.model.residual_norms(self.term, candidates)), count, rng)

    def choose(self, count: int, rng: np.random.Generator) -> Array:
        candidates = self.domain.draw(max(self.settings.candidates, 2 * count), rng)
        return candidates[self.pick(candidates, count, rng)]

    def resample(self, rng: np.random.Generator) -> None:
        self.add(self.choose(self.settings.added, rng))


class LargestResiduals(CandidateDraws):
    """`asm2`: adds the candidates with the largest residuals."""

    def pick(self, candidates: Array, count: int, rng: np.random.Generator) -> Array:
        return largest(self.model.residual_norms(self.term, candidates), count)


class Redistribution(CandidateDraws):
    """`rad` (Wu et al., 2023): draws the whole set anew, the reference points included.

    A set that is read in mini-batches is too large for that, and keeps its reference points.
    """

    def resample(self, rng: np.random.Generator) -> None:
        if self.points.batch_size is None:
            self.points.write(self.choose(self.reference_count + self.settings.added, rng))
        else:
            super().resample(rng)


class SlopeRedistribution(Redistribution):
    """`rad-slope`: as `rad`, but a share of the points follows the slope of the fields.

    Once a thin front is fitted, its residual is small and `rad` leaves it. Yet that small residual decides
    where the front goes. Draws by slope give a front the same number of points however thin it is.
    """

    def pick(self, candidates: Array, count: int, rng: np.random.Generator) -> Array:
        steep = draw_distinct(
            residual_probabilities(self.slopes(candidates), 1, 0), int(SLOPE_SHARE * count), rng
        )
        others = np.delete(np.arange(len(candidates)), steep)
        return np.concatenate([steep, others[super().pick(candidates[others], count - len(steep), rng)]])

    def slopes(self, points: Array) -> Array:
        """The length of the gradient of all fields, in the units in which the networks work."""
        predictor, factors = self.model.predictor, dict[str, float]()
        for network in predictor.networks:
            for field, size in zip(network.fields, network.scale * np.ones(len(network.fields)), strict=True):
                units = zip(predictor.coordinates, predictor.unit, strict=True)
                factors |= {f"{field}_{axis}": unit / size for axis, unit in units}
        slopes = predictor.sample(points, factors)
        return np.linalg.norm([slopes[name] * factor for name, factor in factors.items()], axis=0)


class ReferenceDraws(AdaptiveSampler):
    """`asm1`: repeats reference points, drawn with replacement."""

    @cached_property
    def reference(self) -> Array:
        return self.points.in_use()[: self.reference_count]

    def draw_rows(self, count: int, rng: np.random.Generator) -> Array:
        residuals = self.points.residuals.numpy()[: self.reference_count]
        return rng.choice(self.reference_count, count, p=self.probabilities(residuals))

    def resample(self, rng: np.random.Generator) -> None:
        rows = self.draw_rows(self.settings.added, rng)
        self.add(self.reference[rows], rows)


class GridRefinement(ReferenceDraws):
    """`asm3`: adds `refinement - 1` points within one spacing of each reference point drawn."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.children = self.settings.refinement - 1
        rows, axes = self.settings.coefficients, len(self.domain.low)
        if rows is not None and [len(row) for row in rows] != [axes] * self.children:
            need = f"refinement {self.settings.refinement} needs {self.children} row(s) of {axes} numbers"
            raise InputError(f"sampler.coefficients: {need}, not {[list(row) for row in rows]}")

    @cached_property
    def spacing(self) -> "Spacing":
        return Spacing(self.reference)

    def resample(self, rng: np.random.Generator) -> None:
        draw, child = np.divmod(np.arange(self.settings.added), self.children)
        rows = self.draw_rows(draw[-1] + 1, rng)
        centres = self.reference[rows]
        if self.settings.coefficients is None:
            coefficients = rng.uniform(-1, 1, (len(draw), centres.shape[1]))
        else:
            coefficients = np.array(self.settings.coefficients)[child]
        points = self._displaced(centres[draw], coefficients * self.spacing.at(centres)[draw])
        self.add(points, np.where(child == 0, rows[draw], -1))

    def _displaced(self, centres: Array, offsets: Array) -> Array:
        points, waiting = centres.copy(), np.arange(len(centres))
        for factor in OFFSET_FACTORS:
            trials = self.domain.reflect(centres[waiting] + factor * offsets[waiting])
            fits = self.domain.contains(trials)
            points[waiting[fits]] = trials[fits]
            waiting = waiting[~fits]
        return points


def grid_step(values: Array) -> float | None:
    """The step between the evenly spaced lines on which `values` lie, or None if they are scattered."""
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-9 * gaps.sum()]
    if not len(gaps):
        return 0.0
    step = float(np.median(gaps))
    # A hole in the grid, or a dropped frame, leaves a few longer gaps.
    return step if np.mean(np.abs(gaps / step - 1) < GAP_TOLERANCE) >= 0.8 else None


class Spacing:
    """Along a gridded axis, the step. Along the others, the edge of the cell that a point has to itself.

    That cell's size comes from the nearest neighbours on the same grid lines (in the same snapshot, say).
    Each axis is measured in its own extent, so units do not matter.
    """

    def __init__(self, points: Array) -> None:
        steps = [grid_step(column) for column in points.T]
        self.scattered = np.array([step is None for step in steps])
        self.steps = np.array([step or 0.0 for step in steps])
        self.origin, self.extent = points.min(axis=0), np.ptp(points, axis=0)
        unit = np.where(self.scattered, self.extent, self.steps / LINE_DISTANCE)
        self.unit = np.where(unit > 0, unit, 1.0)
        if self.scattered.any():
            self.tree = KDTree(self._scaled(points), leafsize=64, balanced_tree=False, compact_nodes=False)

    def at(self, points: Array) -> Array:
        """The spacing along each axis at some of the set's own points."""
        spacing = np.tile(self.steps, (len(points), 1))
        if dimensions := int(self.scattered.sum()):
            radius, _ = self.tree.query(self._scaled(points), k=[NEIGHBOURS + 1])
            unit_ball = pi ** (dimensions / 2) / gamma(dimensions / 2 + 1)
            edge = radius * (unit_ball / NEIGHBOURS) ** (1 / dimensions)
            spacing[:, self.scattered] = np.minimum(edge, 0.5) * self.extent[self.scattered]
        return spacing

    def _scaled(self, points: Array) -> Array:
        return (points - self.origin) / self.unit
