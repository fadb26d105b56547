"""Errors against a reference. Nothing here reaches training."""

from collections.abc import Collection, Mapping

import numpy as np

from ..arrays import Array
from .metrics import Accuracy


def relative_l2(predicted: Array, true: Array) -> float:
    return float(np.linalg.norm(predicted - true) / np.linalg.norm(true))


def snapshot_errors(
    times: Array, predicted: Mapping[str, Array], true: Mapping[str, Array], floating: Collection[str] = ()
) -> Accuracy:
    """The zonal paper's measures: errors for each snapshot, averaged over snapshots, then over fields.

    A `floating` field, such as a pressure, is known only up to a function of time, so its means are removed.
    Relative errors are percentages of the true field's root mean square.
    """
    _, snapshot, counts = np.unique(times, return_inverse=True, return_counts=True)

    def means(values: Array) -> Array:
        return np.bincount(snapshot, values) / counts

    mae, rrmse = {}, {}
    for name, reference in true.items():
        error = predicted[name] - reference
        if name in floating:
            error, reference = error - means(error)[snapshot], reference - means(reference)[snapshot]
        power = means(reference**2)
        mae[name] = float(means(np.abs(error)).mean())
        if (power > 0).any():
            rrmse[name] = float(100 * np.sqrt(means(error**2)[power > 0] / power[power > 0]).mean())
    mean_mae, mean_rrmse = (float(np.mean(list(errors.values()))) for errors in (mae, rrmse))
    return {"aMAE": mean_mae, "arRMSE": mean_rrmse, "MAE": mae, "rRMSE": rrmse}
