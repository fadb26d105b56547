"""The base of every sampler."""

from typing import Any

import numpy as np

from ..models.point_set import PointSet
from ..runtime import keras


class Sampler(keras.callbacks.Callback):
    """Rewrites the points of one loss term: every `period` steps, or once before training if that is None.

    All of a sampler's state lies in the model's variables, and its random numbers depend on `seed` and
    the step alone. Saving the model therefore saves the sampler.
    """

    def __init__(self, term: str, period: int | None = None, seed: int = 0) -> None:
        super().__init__()
        self.term, self.period, self.seed = term, period, seed

    @property
    def points(self) -> PointSet:
        return self.model.terms[self.term].points

    def resample(self, rng: np.random.Generator) -> None:
        """Chooses the points anew. This base leaves them as they are."""

    def on_train_begin(self, logs: Any = None) -> None:
        if self.period is None:
            self.resample(np.random.default_rng(self.seed))

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Before a step rather than after one, so that a run ends on the points that it last trained on.
        step = self.model.steps_done
        if self.period is not None and step > 0 and step % self.period == 0:
            self.resample(np.random.default_rng([self.seed, step]))
