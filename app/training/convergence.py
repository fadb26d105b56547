"""Ends a training when it has converged, as judged from its misfit to the data and never from a truth."""

import math
from typing import Any

import numpy as np

from ..arrays import Array
from ..optimizers.schedules import FALL
from ..runtime import keras
from .task import Term

CONVERGED = 0.015  # a misfit at the full learning rate, over the signal, with which the fewest steps will do
PERIOD = 200
# By dimension, the geometric mean length of unit noise, and 8% more since its level is itself an estimate.
NOISE_SCALES = {2: 1.15, 3: 1.55}


class Convergence(keras.callbacks.Callback):
    """Decides when the learning rate begins to fall, and with that the number of `steps`.

    At the full rate a network soon reaches a misfit that shows how much the flow asks of it. The rate holds
    until the steps that would follow are in proportion to that misfit beyond the noise. The decision is
    noted in `kept`, which checkpoints hold.
    """

    def __init__(self, data: Term, fewest: int, most: int, kept: dict[str, Array]) -> None:
        super().__init__()
        self.data, self.fewest, self.most, self.kept = data, fewest, most, kept
        self.steps = keras.Variable(most, dtype="int64", trainable=False)

    def on_train_begin(self, logs: Any = None) -> None:
        self.steps.assign(self.kept.get("steps", self.most))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        done = self.model.steps_done
        steps = round(done / (1 - FALL))
        if done % PERIOD or not self.fewest <= steps < int(self.steps.numpy()):
            return
        scale = float(self.model.terms[self.data.name].scale())
        misfit = (
            math.sqrt(max(scale**2 - (NOISE_SCALES[self.data.points.shape[1] - 1] * self.data.noise) ** 2, 0))
            / self.data.signal
        )
        if steps >= self.fewest * misfit / CONVERGED:
            self.kept["steps"] = np.array(steps)
            self.steps.assign(steps)
