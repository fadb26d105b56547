"""Fixed functions of the coordinates, which feed the networks or correct their result."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ..arrays import Array
from ..geometry.space import places_of, times_of
from ..geometry.walls import Wall
from ..runtime import keras, tf
from . import expansions
from .jet import Jet
from .network import Configured, register

MOTION_KNOTS = 1024
RATES = (1.0, 3.0, 9.0, 27.0)  # at which the layers on the wall decay, per half a body length


class Scaling(NamedTuple):
    """A model sees `(point - origin) / unit`. It ignores a coordinate whose unit is zero."""

    origin: Array
    unit: Array

    @property
    def factors(self) -> Array:
        return np.divide(1, self.unit, out=np.zeros(len(self.unit)), where=self.unit > 0)

    def __call__(self, points: Array) -> Array:
        return (points - self.origin) * self.factors


@register
class FourierFeatures(Configured, keras.layers.Layer):
    """Sines and cosines of `inputs @ frequencies`, in radians per scaled input."""

    stored = ("frequencies",)

    def __init__(self, frequencies: Sequence[Sequence[float]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.frequencies = np.asarray(frequencies)
        self.built = True

    def propagate(self, inputs: Jet) -> Jet:
        phase = inputs @ self.frequencies.astype(self.dtype)
        sine, cosine = expansions.sine_and_cosine(phase.value)
        return Jet.concat([phase.composed(sine, cosine, -sine), phase.composed(cosine, -sine, -cosine)])


@register
class TimeTable(Configured, keras.layers.Layer):
    """A cubic spline on evenly spaced knots over `span`, constant beyond its ends."""

    stored = ("span", "knots", "columns")

    @classmethod
    def through(cls, times: Array, values: Array) -> "TimeTable":
        """The spline through the rows of `values` at the even, scaled `times`, which may all be equal."""
        table = cls(times[[0, -1]] if np.ptp(times) else (-1, 1), *values.shape)
        table.coefficients.assign(CubicSpline(np.arange(len(times)), values).c.transpose(1, 0, 2))
        return table

    def __init__(self, span: Sequence[float] | Array, knots: int, columns: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span, self.knots, self.columns = (float(span[0]), float(span[1])), knots, columns
        shape = (knots - 1, 4, columns)
        self.coefficients = self.add_weight(shape, "zeros", trainable=False, name="coefficients")
        self.built = True

    def propagate(self, time: Jet) -> Jet:
        start, end = self.span
        position = (time - start) * ((self.knots - 1) / (end - start))
        clipped = tf.clip_by_value(position.value, 0, self.knots - 1)
        piece = tf.minimum(tf.floor(clipped), self.knots - 2)
        s = clipped - piece
        a, b, c, d = tf.unstack(tf.gather(self.coefficients, tf.cast(piece[:, 0], "int64")), axis=1)
        value = ((a * s + b) * s + c) * s + d
        return position.composed(value, (3 * a * s + 2 * b) * s + c, 6 * a * s + 2 * b)


@register
class BodyFeatures(Configured, keras.layers.Layer):
    """The body's state of motion, position in its frame, its harmonic coordinates and layers on its wall.

    The columns of `motion` are the pivot, the body's axes over its length (in a plane, only the first),
    the normalised displacements and velocities of whatever moves, and the amplitudes of any modes.
    """

    stored = ("motion", "poles", "cores", "coefficients", "constants", "rates")

    def __init__(
        self,
        motion: TimeTable,
        poles: Array,
        cores: Array,
        coefficients: Array,
        constants: Array,
        rates: Sequence[float] = RATES,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.motion = motion
        self.poles, self.cores, self.coefficients, self.constants, self.rates = (
            np.asarray(part, self.dtype) for part in (poles, cores, coefficients, constants, rates)
        )
        self.built = True

    @classmethod
    def around(
        cls, wall: Wall, span: Array, scaling: Scaling, rates: Sequence[float] = RATES
    ) -> "BodyFeatures":
        """The features of a wall over the times in `span`, for a model with this scaling."""
        times = np.linspace(span[0], span[1], MOTION_KNOTS)
        origins, turns, states, harmonics, amplitudes = wall.features(times)
        scaled = scaling(np.column_stack([times, origins]))
        turns = (
            (turns[:, 0] if origins.shape[1] == 2 else turns.reshape(-1, 9)) * scaling.unit[1] / wall.length
        )
        states = states[:, np.ptp(states, axis=0) > 1e-6 * np.abs(states).max(axis=0)]
        states = 2 * (states - states.min(axis=0)) / np.ptp(states, axis=0) - 1
        columns = [places_of(scaled), turns, states, *([] if amplitudes is None else [amplitudes])]
        kind = cls if amplitudes is None else DeformingFeatures
        return kind(TimeTable.through(times_of(scaled), np.hstack(columns)), *harmonics, rates)

    def propagate(self, inputs: Jet) -> Jet:
        motion, axes = self.motion.propagate(inputs[:1]), self.poles.shape[-1]
        arm = inputs[1:] - motion[:axes]
        if axes == 2:
            cos, sin, motion = motion[2:3], motion[3:4], motion[4:]
            local = [cos * arm[:1] + sin * arm[1:], cos * arm[1:] - sin * arm[:1]]
        else:
            local, motion = [(motion[start : start + 3] * arm).summed() for start in (3, 6, 9)], motion[12:]
        states, harmonics = self._coordinates(motion, local)
        layers = (harmonics[:1] * -self.rates).through(expansions.tanh) + 1.0
        return Jet.concat([states, *local, harmonics[1:].through(expansions.tanh), layers])

    def _coordinates(self, states: Jet, local: Sequence[Jet]) -> tuple[Jet, Jet]:
        arms = [place - poles for place, poles in zip(local, self.poles.T, strict=True)]
        return states, self._pole_sums(arms, self.coefficients) + self.constants

    def _pole_sums(self, arms: Sequence[Jet], coefficients: Array) -> Jet:
        """This is `pole_basis` times the coefficients."""
        squared = reduce(add, (arm * arm for arm in arms)) + self.cores**2
        source, decay = (squared.through(function) for function in expansions.POLES[len(arms)])
        terms = zip(
            [source, *(arm * decay for arm in arms)], np.split(coefficients, 1 + len(arms)), strict=True
        )
        return reduce(add, (basis @ weights for basis, weights in terms))


@register
class DeformingFeatures(BodyFeatures):
    """The poles, the coefficients and the constants are sums of modes, whose amplitudes change in time."""

    def _coordinates(self, states: Jet, local: Sequence[Jet]) -> tuple[Jet, Jet]:
        modes, count = self.constants.shape
        amplitudes = states[-modes:]
        arms = [place - amplitudes @ self.poles[..., axis] for axis, place in enumerate(local)]
        # Summing over the poles before the modes keeps the work in matrix products.
        sums = self._pole_sums(arms, np.hstack([*self.coefficients])) + self.constants.ravel()
        weighted = sums * (amplitudes @ np.repeat(np.eye(modes, dtype=self.dtype), count, axis=1))
        return states[:-modes], weighted @ np.tile(np.eye(count, dtype=self.dtype), (modes, 1))


@register
class PressureCorrection(Configured, keras.layers.Layer):
    """A last, linear part of a `field`: Σ c_k(t) φ_k(x) over the `encoders`' features and a constant."""

    stored = ("encoders", "table", "field")

    def __init__(self, encoders: Sequence[Any], table: TimeTable, field: str = "p", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoders, self.table, self.field = list(encoders), table, field
        self.built = True

    def propagate(self, inputs: Jet) -> Jet:
        return (self.table.propagate(inputs[:1]) * correction_basis(self.encoders, inputs)).summed()


def correction_basis(encoders: Sequence[Any], inputs: Jet) -> Jet:
    return Jet.concat([*(encoder.propagate(inputs) for encoder in encoders), inputs[:1] * 0.0 + 1.0])
