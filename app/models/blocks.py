"""Evaluates a large batch a block at a time, so that what the backward pass needs stays in the cache."""

import os
from collections.abc import Callable, Sequence
from math import gcd
from typing import Any

from ..runtime import tf

POINTS_PER_CORE = 150  # with fewer in a block, its products are too small to share out


def block_count(batch_sizes: Sequence[int], residual_points: int) -> int:
    """The most blocks that divide every batch and keep a CPU's cores busy. A GPU gets one."""
    if tf.config.get_visible_devices("GPU"):
        return 1
    most, common = residual_points // (POINTS_PER_CORE * max(os.cpu_count() or 1, 2)), gcd(*batch_sizes)
    return max((count for count in range(1, most + 1) if common % count == 0), default=1)


def sum_over_blocks(function: Callable[[Any], tuple[Any, Any]], batch: Any, count: int) -> tuple[Any, Any]:
    """`function(batch)`, whose first result is a sum over the rows and whose second has an entry for each."""
    if count == 1:
        return function(batch)
    each = tf.nest.map_structure
    blocks = each(lambda rows: tf.reshape(rows, [count, rows.shape[0] // count, *rows.shape[1:]]), batch)
    traced = tf.function(function, autograph=False).get_concrete_function(each(lambda part: part[0], blocks))
    dtypes = each(lambda result: result.dtype, traced.structured_outputs)
    sums, rows = tf.map_fn(traced, blocks, fn_output_signature=dtypes)
    return (
        each(lambda parts: tf.reduce_sum(parts, axis=0), sums),
        each(lambda parts: tf.concat(tf.unstack(parts), axis=0), rows),
    )
