"""A long record is cut into overlapping windows of time, each of which gets a model of its own."""

import math

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..errors import InputError
from ..geometry.space import times_of
from .flow import Flow

MOST_CYCLES = 2.5  # in one time window
FEWEST_FRAMES, FEWEST_VECTORS = 30, 50_000  # a window with less is limited by its data, not by its network
OVERLAP = 0.12  # of a window's length
FEWEST_SHARED_INTERVALS = 4


def window_count(flow: Flow) -> int:
    data = flow.observations
    affordable = min(len(data.times) // FEWEST_FRAMES, len(data) // FEWEST_VECTORS)
    if flow.space.is_mean or affordable < 2:
        return 1
    # Where frames are too empty to compare, a cycle is taken to last as long as the flow takes for a length.
    cycle = flow.length / flow.speed if data.sampling.pooled else flow.cycle_time
    windows_long = np.ptp(data.times) / (MOST_CYCLES * cycle)
    return int(np.clip(math.ceil((windows_long - OVERLAP) / (1 - OVERLAP)), 1, affordable))


def window_spans(times: Array, count: int) -> Array:
    """The first and last time of each window. Windows overlap, and hold equal numbers of frames."""
    intervals = len(times) - 1
    shared = max(FEWEST_SHARED_INTERVALS, round(OVERLAP * intervals / (count - OVERLAP * (count - 1))))
    if intervals < shared * (count + 1):
        raise InputError(f"training.windows: {len(times)} frames are too few for {count} windows")
    starts = np.round(np.linspace(0, intervals - shared, count + 1)).astype(int)
    return np.column_stack([times[starts[:-1]], times[starts[1:] + shared]])


def window_of(observations: Observations, span: Array) -> Observations:
    t = times_of(observations.points)
    return observations.select(slice(np.searchsorted(t, span[0]), np.searchsorted(t, span[1], "right")))
