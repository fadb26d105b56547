"""Learning rates as functions of the fraction of the run that is done."""

from collections.abc import Sequence
from typing import Any

from ..physics.fields import Tensor
from ..runtime import keras, tf

FALL = 0.8
LONGEST_RISE = 80  # steps


@keras.saving.register_keras_serializable(package="wakelens")
class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    """Rises over the first `rise` of the `steps`, holds `peak`, and falls to zero over the last `fall`.

    `steps` may be a variable, which can be lowered until the fall would have begun.
    """

    def __init__(self, peak: float, steps: Any, rise: float = 0.02, fall: float = FALL) -> None:
        self.peak, self.steps, self.rise, self.fall = peak, steps, rise, fall

    def __call__(self, step: Tensor) -> Tensor:
        done, steps = tf.cast(step, "float32") + 0.5, tf.cast(self.steps, "float32")
        rising, falling = done / tf.minimum(self.rise * steps, LONGEST_RISE), (1 - done / steps) / self.fall
        return self.peak * tf.clip_by_value(tf.minimum(rising, falling), 0.0, 1.0)

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": int(self.steps), "rise": self.rise, "fall": self.fall}


def staircase(rates: Sequence[float], steps: int) -> Any:
    """Each of `rates` for an equal part of `steps`."""
    if len(rates) == 1:
        return rates[0]
    ends = [steps * (stage + 1) // len(rates) - 1 for stage in range(len(rates) - 1)]
    return keras.optimizers.schedules.PiecewiseConstantDecay(ends, list(rates))
