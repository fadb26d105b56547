"""Means and peaks of a history. Instants at which it is NaN are bridged."""

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Array


def whole_periods(times: Array, period: float | None, interval: float) -> int:
    """How many periods the times cover. Frames `interval` apart need not repeat the first phase."""
    if period is None or len(times) < 2:
        return 0
    return int((np.ptp(times) + 1.05 * interval) / period)


def cycle_mean(times: Array, values: Array, period: float | None, interval: float) -> float:
    """The mean over the first whole periods, or over the whole record if it holds no period."""
    times, values = times[np.isfinite(values)], values[np.isfinite(values)]
    if len(times) < 2:
        return float(values[0]) if len(times) else np.nan
    times = times - times[0]
    end = (period or 0) * whole_periods(times, period, interval) or times[-1]
    if end - times[-1] > 0.01 * interval:  # the record stops just short, and its start closes the cycle
        history = CubicSpline(np.append(times, end), np.append(values, values[0]), bc_type="periodic")
    else:
        history = CubicSpline(times, values)
    return float(history.integrate(0, end) / end)


def signed_peak(values: Array) -> float:
    """The value that is farthest from zero."""
    return float(values[np.nan_to_num(np.abs(values), nan=-1).argmax()])
