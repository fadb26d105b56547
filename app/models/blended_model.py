"""One predictor for a long record, made of one model for each time window."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..physics.fields import Name, Tensor
from ..runtime import tf
from .configured import Configured, register
from .field_model import FieldModel, Predictor
from .network import Trace


@register
class BlendedModel(Configured, Predictor):
    """Window i hands over to window i + 1 between the two times of `handovers[i]`, smoothly.

    Derivatives are blended as the fields are. That leaves out of a time derivative the windows'
    disagreement times the rate of the handover, which is no part of the flow.
    """

    stored = ("windows", "handovers")

    def __init__(self, windows: Sequence[FieldModel], handovers: Array, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.windows, self.handovers = list(windows), np.asarray(handovers, float)
        self.coordinates, self.fields = windows[0].coordinates, windows[0].fields
        self.built = True

    def _shares(self, times: Tensor) -> Tensor:
        """(points, windows), each row summing to one."""
        start, end = self.handovers.T
        done = tf.clip_by_value((tf.cast(times, "float64")[:, None] - start) / (end - start), 0.0, 1.0)
        handed = done * done * done * (10 - 15 * done + 6 * done * done)
        one = tf.ones_like(handed[:, :1])
        return tf.concat([one, handed], axis=1) - tf.concat([handed, 0 * one], axis=1)

    def derive(self, points: Tensor, names: Iterable[Name], trace: Trace | None = None) -> dict[Any, Tensor]:
        wanted = tuple(names)
        shares = tf.unstack(tf.cast(self._shares(points[:, 0]), self.dtype), axis=1)
        parts = [window.derive(points, wanted) for window in self.windows]
        return {name: sum(s * part[name] for s, part in zip(shares, parts, strict=True)) for name in wanted}

    def sample(self, points: Any, names: Iterable[str] | None = None) -> dict[str, Array]:
        """Each window sees only its own points, so the cost does not grow with the record."""
        points = self.rows(points)
        columns = {name: np.zeros(len(points)) for name in names or self.fields}
        times, which = np.unique(points[:, 0], return_inverse=True)
        for window, share in zip(self.windows, self._shares(times).numpy().T, strict=True):
            rows = np.flatnonzero((share != 0)[which])
            for name, values in window.sample(points[rows], columns).items() if len(rows) else ():
                columns[name][rows] += share[which[rows]] * values
        return columns
