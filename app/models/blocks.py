"""Evaluates a large batch a block at a time, so that what the backward pass needs stays in the cache."""

from collections.abc import Callable
from typing import Any

from ..runtime import tf


def sum_over_blocks(function: Callable[[Any], tuple[Any, Any]], batch: Any, count: int) -> tuple[Any, Any]:
    """`function(batch)`, where its first result is a sum over rows and its second has one entry a row."""
    if count == 1:
        return function(batch)
    each = tf.nest.map_structure
    blocks = each(lambda rows: tf.reshape(rows, [count, rows.shape[0] // count, *rows.shape[1:]]), batch)
    traced = tf.function(function, autograph=False).get_concrete_function(each(lambda part: part[0], blocks))
    sums, rows = tf.map_fn(
        traced, blocks, fn_output_signature=each(lambda result: result.dtype, traced.structured_outputs)
    )
    return each(lambda part: tf.reduce_sum(part, axis=0), sums), each(
        lambda part: tf.concat(tf.unstack(part), 0), rows
    )
