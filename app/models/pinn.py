"""The training core: a predictor and named loss terms, trained by `fit`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import gcd
from typing import Any

import numpy as np

from ..arrays import Array
from ..physics.fields import Tensor
from ..runtime import compiled, computing, keras, tf, usable_cores
from .loss_term import LossTerm
from .point_set import Batch, state
from .predictor import Predictor, in_blocks
from .zonal_split import ZonalSplit, parameter_count, split_gradient, weights_reached

POINTS_PER_CORE = 150  # with fewer in a block, its products are too small to share out
Batches = dict[str, Batch]
Residuals = dict[str, Tensor]


def block_count(batch_sizes: Sequence[int], residual_points: int) -> int:
    """The most blocks that divide every batch and keep a CPU's cores busy. A GPU gets one."""
    if tf.config.get_visible_devices("GPU"):
        return 1
    most, common = residual_points // (POINTS_PER_CORE * usable_cores()), gcd(*batch_sizes)
    return max((count for count in range(1, most + 1) if common % count == 0), default=1)


def sum_over_blocks(function: Callable[[Any], tuple[Any, Any]], batch: Any, count: int) -> tuple[Any, Any]:
    """Evaluates `function` a block at a time, so that what the backward pass needs stays in the cache.

    Its first result is a sum over the rows of `batch`, and its second has an entry for each row.
    """
    if count == 1:
        return function(batch)
    each = tf.nest.map_structure
    blocks = each(lambda rows: tf.reshape(rows, [count, rows.shape[0] // count, *rows.shape[1:]]), batch)
    traced = tf.function(function, autograph=False).get_concrete_function(each(lambda part: part[0], blocks))
    dtypes = each(lambda result: result.dtype, traced.structured_outputs)
    sums, rows = tf.map_fn(traced, blocks, fn_output_signature=dtypes)
    total = each(lambda parts: tf.reduce_sum(parts, axis=0), sums)
    return total, each(lambda parts: tf.concat(tf.unstack(parts), axis=0), rows)


class ZonalRecord(keras.layers.Layer):
    """The latest zonal split of one term, over the weights that the term `reaches`."""

    def __init__(self, zone_count: int, reaches: Sequence[Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        shapes = ZonalSplit((zone_count,), (zone_count,), (zone_count, parameter_count(reaches)))
        self.parts = [state(self, name, shape, self.dtype) for name, shape in shapes._asdict().items()]
        self.built = True

    def store(self, split: ZonalSplit) -> None:
        for variable, part in zip(self.parts, split, strict=True):
            variable.assign(part)

    def read(self) -> ZonalSplit:
        return ZonalSplit(*(variable.numpy() for variable in self.parts))


class PINN(keras.Model):
    """Trains `predictor` on the weighted sum of `terms`.

    Every `zonal_interval` steps (never, if 0) `train_step` also splits the gradient of each zonal term
    by zone, on that step's batch. Batches depend on `seed` and `step` alone, so a run can resume exactly.
    The gradient is summed over `blocks` equal parts of each batch.
    """

    compiles_whole_step = True

    def __init__(
        self,
        predictor: Predictor,
        terms: Sequence[LossTerm],
        seed: int = 0,
        zonal_interval: int = 0,
        blocks: int = 1,
    ) -> None:
        super().__init__(name="pinn", dtype=predictor.dtype, autocast=False)
        self.predictor, self.terms = predictor, {term.name: term for term in terms}
        self.seed, self.zonal_interval, self.blocks = seed, zonal_interval, blocks
        self.zone_names: Sequence[str] = tuple(terms[0].points.zoning.names)
        self.step = state(self, "step", dtype="int64")
        self.weights_of: Callable[[str], list[Any]] = cache(self._weights_of)
        record = partial(ZonalRecord, len(self.zone_names), dtype=self.dtype)
        self.zonal = {term.name: record(self.weights_of(term.name)) for term in terms if term.zonal}
        self._residuals_of = cache(lambda name: compiled(partial(self.terms[name].residuals, predictor)))
        # These are compiled apart from the steps, so that callbacks and the survey can use them too.
        self.zonal_batches = tf.function(self._zonal_batches, autograph=False)
        self.splits = compiled(
            lambda drawn, zones: {name: self.split(name, drawn[name], zones) for name in self.zonal}
        )
        self.built = True

    @property
    def steps_done(self) -> int:
        return int(self.step.numpy())

    def call(self, points: Tensor) -> Tensor:
        return self.predictor(points)

    def compile(self, **kwargs: Any) -> None:
        """XLA compiles the parts of `train_step`, each on its own."""
        super().compile(**kwargs | {"jit_compile": False})
        self._take_steps = tf.function(self._loop, jit_compile=self.compiles_whole_step, autograph=False)

    @computing()
    def train_to(self, steps: int, optimizer: Any, callbacks: Sequence[Any] = (), stride: int = 50) -> None:
        """Trains until `steps` are done. Callbacks run every `stride` steps, or as their periods need."""
        periods = [getattr(callback, "period", None) or 0 for callback in callbacks]
        stride = gcd(stride, self.zonal_interval, self.steps_done, *periods)
        if not optimizer.built:
            optimizer.build(self.trainable_weights)
        self.compile(optimizer=optimizer)
        # The points live in the terms, so the data set only says how many steps to take at a time.
        starts = tf.data.Dataset.range(self.steps_done, steps, stride)
        counts = starts.map(lambda start: tf.minimum(steps - start, stride))
        options = tf.data.Options()
        options.autotune.enabled = False  # its thread sleeps for up to a minute, and `fit` would wait for it
        self.fit(counts.with_options(options), callbacks=list(callbacks), shuffle=False, verbose=0)

    @tf.autograph.experimental.do_not_convert  # no Python branch depends on a tensor; saves seconds
    def train_step(self, count: Tensor) -> dict[str, Tensor]:
        """Takes `count` steps, and gives the last one's losses. That one's gradient is split if it is due."""
        count = tf.cast(count, "int64")
        if not (self.zonal_interval and self.zonal):
            return self._take_steps(count)
        last = self.step + count
        self._take_steps(count - 1)
        tf.cond(last % self.zonal_interval == 0, lambda: self.record_zonal(last), lambda: None)
        return self._take_steps(tf.ones_like(count))

    def _loop(self, count: Tensor) -> dict[str, Tensor]:
        """Keras's own loop would leave XLA after each step."""
        end, logs = self.step + count, dict.fromkeys([*self.terms, "loss"], tf.zeros([], self.dtype))
        going, advance = lambda _: self.step < end, lambda _: [self._take_step()]
        return tf.while_loop(going, advance, [logs], parallel_iterations=1)[0]

    def _take_step(self) -> dict[str, Tensor]:
        step = self.step + 1
        batches = self.draw(step)
        residuals = self.update(batches)
        # Mean squares, whatever penalty a term trains on, so that curves compare between runs.
        squares = {name: tf.square(values) for name, values in residuals.items()}
        logs = {name: tf.reduce_sum(batches[name].fractions[:, None] * squares[name]) for name in batches}
        logs["loss"] = self.total_loss(batches, residuals)
        for name, term in self.terms.items():
            term.observe(batches[name], residuals[name])
        self.step.assign(step)
        return logs

    def update(self, batches: Batches) -> Residuals:
        """Moves the weights once, and gives the residuals that were computed. Subclasses replace the rule."""
        gradients, residuals = sum_over_blocks(self._differentiate, batches, self.blocks)
        self.optimizer.apply(gradients, self.trainable_weights)
        return residuals

    def _differentiate(self, batches: Batches) -> tuple[list[Tensor], Residuals]:
        with tf.GradientTape() as tape:
            residuals = self.residuals(batches)
            loss = self.total_loss(batches, residuals)
        weights = [weight.value for weight in self.trainable_weights]
        # Only its gradient enters the equations, so the pressure's last bias is unconnected.
        return tape.gradient(loss, weights, unconnected_gradients="zero"), residuals

    def draw(self, step: Tensor) -> Batches:
        seed, first = tf.constant(self.seed, "int64"), tf.cast(step, "int64") * len(self.terms)
        terms = enumerate(self.terms.values())
        return {term.name: term.points.draw(tf.stack([seed, first + index])) for index, term in terms}

    def _zonal_batches(self, step: Tensor) -> Batches:
        return {name: batch for name, batch in self.draw(step).items() if name in self.zonal}

    def residuals(self, batches: Batches) -> Residuals:
        """Terms that need the same of the predictor share one pass through it."""
        groups, residuals = defaultdict(list), {}
        for name in batches:
            groups[self.terms[name].wanted(self.predictor)].append(name)
        for wanted, names in groups.items():
            points = [self.terms[name].probes(batches[name].points, batches[name].known) for name in names]
            derived = self.predictor.derive(tf.concat(points, axis=0), wanted)
            pieces = [tf.split(column, [part.shape[0] for part in points]) for column in derived.values()]
            for name, *columns in zip(names, *pieces, strict=True):
                term, batch, own = self.terms[name], batches[name], dict(zip(derived, columns, strict=True))
                residuals[name] = term.residuals_from(self.predictor, batch.points, batch.known, own)
        return residuals

    def total_loss(self, batches: Batches, residuals: Residuals) -> Tensor:
        terms = self.terms.items()
        return sum(term.weight * term.mean_loss(batches[name], residuals[name]) for name, term in terms)

    def split(self, name: str, batch: Batch, zone_count: int) -> ZonalSplit:
        """One term's gradient on `batch`, by zone, without the term's weight."""
        losses = partial(self._point_losses, name, batch)
        return split_gradient(losses, batch.zones, zone_count, self.weights_of(name), batch.fractions)

    def record_zonal(self, step: Tensor) -> None:
        for name, split in self.splits(self._zonal_batches(step), len(self.zone_names)).items():
            self.zonal[name].store(split)

    def residual_norms(self, name: str, points: Array) -> Array:
        """The size of a term's residual at any points. The term must need no known values."""
        return np.linalg.norm(in_blocks(self._residuals_of(name), points), axis=1)

    def _point_losses(self, name: str, batch: Batch) -> Tensor:
        return self.terms[name].point_losses(self.residuals({name: batch})[name])

    def _weights_of(self, name: str) -> list[Any]:
        weights = self.predictor.trainable_weights
        return weights_reached(lambda: self._point_losses(name, self.draw(0)[name]), weights)
