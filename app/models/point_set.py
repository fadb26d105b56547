"""The points of one loss term, in buffers of fixed shape that samplers can rewrite."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..geometry import Zones
from ..physics.fields import Tensor
from ..runtime import keras, tf

CANDIDATES = 4


def state(layer: Any, name: str, shape: tuple[int, ...] = (), dtype: str = "float32", fill: float = 0) -> Any:
    """A variable that is saved with `layer` and that no optimiser moves."""
    start = keras.initializers.Constant(fill)
    return layer.add_weight(shape, start, dtype, trainable=False, autocast=False, name=name)


class Batch(NamedTuple):
    rows: Tensor
    points: Tensor
    known: Tensor
    zones: Tensor
    fractions: Tensor  # each point's part in the mean: they sum to one, and unused rows have none


class PointSet(keras.layers.Layer):
    """Points with their zones and any `known` values; the first `count` rows are in use.

    A step takes `batch_size` rows, drawn uniformly with replacement, or all of them if that is None.
    An `adaptive` set is one that changes during training. It remembers the latest residual norm that
    a step computed for each row (NaN until one has), and goes into checkpoints.
    """

    def __init__(
        self,
        points: Array,
        zones: Zones,
        known: Mapping[str, Array] | None = None,
        batch_size: int | None = None,
        spare: int = 0,
        adaptive: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.zoning, self.batch_size, self.adaptive = zones, batch_size, adaptive
        self.known_names = tuple(known or ())
        self.capacity = len(points) + spare
        self.points = state(self, "points", (self.capacity, points.shape[1]), "float64")
        self.known = state(self, "known", (self.capacity, len(self.known_names)), self.dtype)
        self.zones = state(self, "zones", (self.capacity,), "int64")
        self.count = state(self, "count", dtype="int64")
        self.residuals = state(self, "residuals", (self.capacity if adaptive else 0,), self.dtype, np.nan)
        # The row that a sampler drew to make each spare row, or -1.
        self.parents = state(self, "parents", (spare,), "int64", -1)
        self.write(points, np.column_stack(list(known.values())) if known else None)

    @property
    def buffers(self) -> tuple[Any, Any, Any]:
        return self.points, self.known, self.zones

    def in_use(self, buffer: Any = None) -> Array:
        """The rows in use of one of this set's buffers, by default the points."""
        return (self.points if buffer is None else buffer).numpy()[: int(self.count.numpy())]

    def write(self, points: Array, known: Array | None = None, start: int = 0) -> None:
        """Replaces every row from `start` on."""
        end = start + len(points)
        if not 0 < end <= self.capacity:
            raise ValueError(f"a set holds 1 to {self.capacity} points, not {end}")
        if known is None:
            known = np.empty((len(points), 0))
        columns = [(self.points, points), (self.known, known), (self.zones, self.zoning.label(points))]
        if self.adaptive:
            columns.append((self.residuals, np.full(len(points), np.nan)))
        for buffer, rows in columns:
            content = buffer.numpy()
            content[start:end] = rows
            content[end:] = content[0]  # unused rows must still evaluate to finite numbers
            buffer.assign(content)
        self.count.assign(end)

    def draw(self, key: Tensor) -> Batch:
        """The batch that the pair of integers `key` stands for."""
        count = tf.convert_to_tensor(self.count)
        if self.batch_size is None:
            rows = tf.range(self.capacity, dtype="int64")
            fractions = tf.cast(rows < count, self.dtype) / tf.cast(count, self.dtype)
            points, known, zones = map(tf.convert_to_tensor, self.buffers)
            return Batch(rows, points, known, zones, fractions)
        return self.batch_of(self.random_rows([self.batch_size], key))

    def random_rows(self, shape: list[int], key: Tensor) -> Tensor:
        # Whole numbers and Philox: the same rows with and without XLA.
        return tf.random.stateless_uniform(shape, key, None, None, "int64", alg="philox") % self.count.value

    def batch_of(self, rows: Tensor) -> Batch:
        fractions = tf.fill(rows.shape, tf.constant(1 / rows.shape[0], self.dtype))
        points, known, zones = (tf.gather(buffer.value, rows) for buffer in self.buffers)
        return Batch(rows, points, known, zones, fractions)

    def remember(self, batch: Batch, residuals: Tensor) -> None:
        if not self.adaptive:
            return
        norms = tf.norm(residuals, axis=1)
        if self.batch_size is not None:
            norms = tf.tensor_scatter_nd_update(self.residuals, batch.rows[:, None], norms)
        self.residuals.assign(norms)


class BalancedPointSet(PointSet):
    """Each place in a batch goes to one of a few uniform candidates, in proportion to its zone's boost."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.boosts = state(self, "boosts", (len(self.zoning),), self.dtype, 1)
        self.zone_weights = state(self, "zone_weights", (len(self.zoning),), self.dtype, 1)

    def draw(self, key: Tensor) -> Batch:
        shape: Any = [self.batch_size, CANDIDATES]
        candidates = self.random_rows(shape, key)
        boosts = tf.gather(self.boosts.value, tf.gather(self.zones.value, candidates))
        # The first of several exponential clocks rings with a chance in proportion to its rate.
        clocks = -tf.math.log(tf.random.stateless_uniform(shape, -key - 1, 1e-7, 1, self.dtype, alg="philox"))
        rows = tf.gather(candidates, tf.argmin(clocks / boosts, axis=1), batch_dims=1)
        batch = self.batch_of(rows)
        weights = tf.gather(self.zone_weights.value, batch.zones)
        return batch._replace(fractions=weights / tf.reduce_sum(weights))
