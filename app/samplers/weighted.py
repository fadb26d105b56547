"""The samplers that weight given points: by importance, by vorticity, or by zone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from .domain import systematic_rows
from .sampler import Sampler

MEMORY = 0.7  # one batch's statistics are noisy
LARGEST_BOOST = 4.0


class Importance(Sampler):
    """Fills the term's set with `points` repeated by `weights`; `withheld` ones from step `release()`."""

    def __init__(
        self,
        term: str,
        points: Array,
        known: Array,
        weights: Array,
        withheld: Array,
        release: Callable[[], int],
        seed: int = 0,
    ) -> None:
        super().__init__(term, None, seed)
        self.source, self.known, self.weights = points, known, weights
        self.withheld, self.release = withheld, release

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if 0 < self.model.steps_done == self.release():
            self.on_train_begin()

    def resample(self, rng: np.random.Generator) -> None:
        weights = np.where(self.withheld & (self.model.steps_done < self.release()), 0, self.weights)
        rows = systematic_rows(weights, self.points.capacity, rng)
        self.points.write(self.source.take(rows, axis=0), self.known.take(rows, axis=0))


class VorticityCutoff(Sampler):
    """Keeps every point with |vorticity| at or above `cutoff`, and `kept_fraction` of the rest.

    `vorticity` has a value for each of the term's points. Samplers with one seed keep the same rows.
    """

    def __init__(
        self, term: str, vorticity: Array, cutoff: float, kept_fraction: float, seed: int = 0
    ) -> None:
        super().__init__(term, None, seed)
        self.weak = np.abs(vorticity) < cutoff
        self.kept_fraction = kept_fraction

    @property
    def kept_count(self) -> int:
        return int((~self.weak).sum() + np.ceil(self.kept_fraction * self.weak.sum()))

    def resample(self, rng: np.random.Generator) -> None:
        if len(self.points.in_use()) != len(self.weak):
            return  # done already, before an interruption
        dropped = rng.choice(np.flatnonzero(self.weak), len(self.weak) - self.kept_count, replace=False)
        points, known = self.points.in_use(), self.points.in_use(self.points.known)
        self.points.write(np.delete(points, dropped, axis=0), np.delete(known, dropped, axis=0))


class ZonalBalance(Sampler):
    """Draws more often from the zones whose own gradient is large, which is where a batch's noise comes from.

    A zone's weight falls as the square root of its boost, so the loss moves only half as far as the draws.
    The term needs a `BalancedPointSet`, and `period` is the model's zonal interval.
    """

    def resample(self, rng: np.random.Generator) -> None:
        proportions, _, gradients = self.model.zonal[self.term].read()
        sizes = np.abs(gradients).mean(axis=1)
        if not (np.isfinite(sizes).all() and proportions @ sizes > 0):
            return
        wanted = np.where(proportions > 0, sizes / (proportions @ sizes), 1)
        wanted = wanted.clip(1 / LARGEST_BOOST, LARGEST_BOOST)
        boosts = self.points.boosts.numpy() ** MEMORY * wanted ** (1 - MEMORY)
        self.points.boosts.assign(boosts)
        self.points.zone_weights.assign(boosts**-0.5)
