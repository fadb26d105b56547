"""How far a solution lies from a reference. Nothing here reaches training."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..diagnostics.accuracy import relative_l2
from ..diagnostics.metrics import Accuracy
from ..geometry.space import times_of
from .scales import Columns


def levelled(fields: Columns, points: Array, floating: Sequence[str]) -> Columns:
    """The fields, with the mean of each instant taken from those whose level the problem leaves open."""
    instants, result = np.unique(times_of(points), return_inverse=True)[1], dict(fields)
    for name in fields.keys() & floating:
        means = np.bincount(instants, np.ravel(fields[name])) / np.bincount(instants)
        result[name] = fields[name] - means[instants].reshape(fields[name].shape)
    return result


def errors_of(predicted: Columns, true: Columns, points: Array, floating: Sequence[str]) -> Accuracy:
    """A system is as accurate as its worst field."""
    predicted, true = levelled(predicted, points, floating), levelled(true, points, floating)
    relative = {name: relative_l2(predicted[name], values) for name, values in true.items() if values.any()}
    worst = float(np.max(list(relative.values()) or np.nan))
    largest = float(np.max([np.abs(predicted[name] - values).max() for name, values in true.items()]))
    errors: Accuracy = {"relative_l2": worst, "relative_l2_squared": worst**2, "max_error": largest}
    if len(predicted) > 1:
        errors["by_field"] = relative
    return errors


def outlet_r2(predicted: Array, true: Array) -> float:
    """The result is NaN for a curve that is constant, as at an end that a condition holds."""
    if np.ptp(true[:, -1]) <= 1e-6 * np.ptp(true):
        return np.nan
    return float(1 - np.mean((predicted - true)[:, -1] ** 2) / true[:, -1].var())
