"""How one coordinate of a body changes with time: harmonically, or as measured."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from ..arrays import Array
from ..schema import Settings
from .angles import Angle, Phase
from .smoothing import smoothing_spline

FEWEST_SAMPLES = 6
COORDINATES = ("x", "y", "angle")
PERIODIC = 0.95  # the share of a measured velocity's variance that a few harmonics must explain
MOST_BEATS = 8  # frequencies share a period if their ratio is a fraction with no larger denominator


class Harmonic(Settings):
    """amplitude cos(2 pi frequency t + phase)"""

    amplitude: float
    frequency: PositiveFloat
    phase: Phase = 0.0

    def at(self, t: Array, derivative: int = 0) -> Array:
        rate = 2 * np.pi * self.frequency
        return self.amplitude * rate**derivative * np.cos(rate * t + self.phase + derivative * np.pi / 2)


class HarmonicPitch(Harmonic):
    """A counter-clockwise rotation about the pivot."""

    amplitude: Angle


class MotionTable(Settings):
    """Measured positions of the pivot, and counter-clockwise angles in radians."""

    t: tuple[float, ...]
    x: tuple[float, ...] | None = None
    y: tuple[float, ...] | None = None
    angle: tuple[float, ...] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.measured:
            raise ValueError("a motion needs at least one of x, y and angle beside t")
        if any(len(getattr(self, name)) != len(self.t) for name in self.measured):
            raise ValueError("the columns of a motion must be equally long")
        if len(self.t) < FEWEST_SAMPLES:
            raise ValueError(f"a motion needs at least {FEWEST_SAMPLES} rows, not {len(self.t)}")
        if (np.diff(self.t) <= 0).any():
            raise ValueError("the times of a motion must increase from row to row")
        return self

    @property
    def measured(self) -> list[str]:
        return [name for name in COORDINATES if getattr(self, name) is not None]

    def at(self, name: str, t: Array, derivative: int = 0) -> Array:
        return _smoothed(self, name)(t, derivative)


@lru_cache(maxsize=64)
def _smoothed(table: MotionTable, name: str) -> Callable[[Array, int], Array]:
    values = np.array(getattr(table, name))
    return smoothing_spline(np.array(table.t), np.unwrap(values) if name == "angle" else values)


@lru_cache(maxsize=64)
def measured_frequency(table: MotionTable, name: str) -> float | None:
    """The frequency at which a measured coordinate repeats, or None if it does not."""
    from scipy.optimize import minimize_scalar

    duration = table.t[-1] - table.t[0]
    t = np.linspace(0, duration, min(4 * len(table.t), 20_000))
    rate = table.at(name, table.t[0] + t, 1)
    if not rate.var() > 0:
        return None

    def unexplained(cycles: float) -> float:
        phases = 2 * np.pi * cycles * np.outer(t / duration, np.arange(1, 6) if cycles > 1.2 else [1])
        basis = np.column_stack([np.ones(len(t)), np.cos(phases), np.sin(phases)])
        return float((rate - basis @ np.linalg.lstsq(basis, rate)[0]).var() / rate.var())

    strongest = np.abs(np.fft.rfft(rate - rate.mean(), 8 * len(t))).argmax() / 8
    best = minimize_scalar(unexplained, bounds=(max(strongest - 0.25, 0.6), max(strongest + 0.25, 0.7)))
    return float(best.x / duration) if best.fun < 1 - PERIODIC and best.x > 0.75 else None


def common_period(frequencies: Sequence[float]) -> float | None:
    """The shortest time in which each frequency completes whole cycles, or None if there is none."""
    if not frequencies:
        return None
    ratios = np.array(frequencies) / min(frequencies)
    fractions = [Fraction(ratio).limit_denominator(MOST_BEATS) for ratio in ratios]
    if not np.allclose(np.array(fractions, float), ratios, rtol=0.005):
        return None
    return math.lcm(*(fraction.denominator for fraction in fractions)) / min(frequencies)
