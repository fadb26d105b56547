"""How one coordinate of a body changes with time: harmonically, or as measured."""

import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, PositiveFloat, model_validator

from ..arrays import Array
from ..schema import Settings

ANGLES = ("angle", "yaw", "roll")  # counter-clockwise about z, y and x
COORDINATES = ("x", "y", "z", *ANGLES)
# Angles are in radians, but a bare number that could well be degrees is refused.
LARGEST_BARE_ANGLE, LARGEST_BARE_PHASE = 1.0, 6.3
FEWEST_SAMPLES = 6
PERIODIC = 0.95  # the share of a measured velocity's variance that a few harmonics must explain
MOST_BEATS = 8  # frequencies share a period if their ratio is a fraction with no larger denominator
DEGREE = 5
# A cubic smoothing spline forces the acceleration to zero at both ends; this penalty leaves it free.
PENALTY_ORDER = 4
MOST_INTERVALS = 4000
STRENGTHS = np.logspace(-6, 12, 55)


def _to_radians(value: Any, bare_limit: float) -> Any:
    if isinstance(value, str):
        written = re.fullmatch(r"\s*([-+0-9.eE]+)\s*(deg|degrees?|°|rad|radians?)\s*", value)
        if not written:
            raise ValueError('write an angle as "10 deg" or "0.17 rad"')
        return float(written[1]) if written[2].startswith("rad") else math.radians(float(written[1]))
    if isinstance(value, int | float) and abs(value) >= bare_limit:
        raise ValueError(f'state the unit of this angle: "{value:g} deg" or "{value:g} rad"')
    return value


def _written(bare_limit: float) -> tuple[Any, Any]:
    """An angle is read from any of its spellings, and stored in one that is read again."""
    writer = PlainSerializer(lambda radians: radians if abs(radians) < bare_limit else f"{radians!r} rad")
    return BeforeValidator(partial(_to_radians, bare_limit=bare_limit)), writer


Angle = Annotated[float, *_written(LARGEST_BARE_ANGLE)]
Phase = Annotated[float, *_written(LARGEST_BARE_PHASE)]


class Harmonic(Settings):
    """The motion amplitude cos(2π frequency t + phase)."""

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
    z: tuple[float, ...] | None = None
    angle: tuple[float, ...] | None = None
    yaw: tuple[float, ...] | None = None
    roll: tuple[float, ...] | None = None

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
    return smoothing_spline(np.array(table.t), np.unwrap(values) if name in ANGLES else values)


@lru_cache(maxsize=64)
def measured_frequency(table: MotionTable, name: str) -> float | None:
    """The frequency at which a measured coordinate repeats, or None if it does not."""
    t = np.linspace(table.t[0], table.t[-1], min(4 * len(table.t), 20_000))
    return frequency_of(table.at(name, t, 1), t[-1] - t[0])


def frequency_of(rate: Array, duration: float) -> float | None:
    """The fundamental frequency of a velocity that is sampled evenly, or None if it does not repeat."""
    from scipy.optimize import minimize_scalar

    if not rate.var() > 0:
        return None
    t = np.linspace(0, duration, len(rate))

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


def smoothing_spline(t: Array, values: Array) -> Callable[[Array, int], Array]:
    """Fits B-splines with the weights c that minimise |B c - values|² + λ |Δ⁴c|².

    The strength λ is that of greatest restricted likelihood. The result is a function of the time and of the
    order of the derivative.
    """
    from scipy import linalg, sparse
    from scipy.interpolate import BSpline

    intervals = min(len(t) - 1, MOST_INTERVALS)
    knots = t[0] + (t[-1] - t[0]) * np.arange(-DEGREE, intervals + DEGREE + 1) / intervals
    basis = BSpline.design_matrix(t, knots, DEGREE, extrapolate=True)
    size = basis.shape[1]
    stencil = np.diff(np.eye(PENALTY_ORDER + 1), PENALTY_ORDER, axis=0)[0]
    roughness = sparse.diags(stencil, range(PENALTY_ORDER + 1), shape=(size - PENALTY_ORDER, size))
    fit_bands, penalty_bands = (
        np.array([np.pad(gram.diagonal(k), (k, 0)) for k in range(DEGREE, -1, -1)])
        for gram in (basis.T @ basis, roughness.T @ roughness)
    )
    # The penalty ignores a cubic; taking it out first keeps strong smoothing well conditioned.
    trend = np.polynomial.Polynomial.fit(t, values, PENALTY_ORDER - 1)
    rest = values - trend(t)

    def fit(strength: float) -> tuple[float, Array]:
        factor = linalg.cholesky_banded(fit_bands + strength * penalty_bands)
        weights = linalg.cho_solve_banded((factor, False), basis.T @ rest)
        misfit = np.sum((basis @ weights - rest) ** 2) + strength * np.sum((roughness @ weights) ** 2)
        deviance = (len(t) - PENALTY_ORDER) * np.log(misfit + np.finfo(float).tiny)
        return deviance + 2 * np.log(factor[-1]).sum() - (size - PENALTY_ORDER) * np.log(strength), weights

    spline = BSpline(knots, min(map(fit, STRENGTHS), key=lambda fitted: fitted[0])[1], DEGREE)
    return lambda at, derivative: spline(at, derivative) + trend.deriv(derivative)(at)
