"""Elementwise functions with their derivatives, for jets. Activations go to third order."""

from math import factorial, pi, tau

from ..physics.fields import Tensor
from ..runtime import tf
from .jet import Expansion


def sigmoid(z: Tensor) -> tuple[Tensor, ...]:
    value = tf.sigmoid(z)
    slope = value * (1 - value)
    return value, slope, slope * (1 - 2 * value), slope * (1 - 6 * slope)


def swish(z: Tensor) -> tuple[Tensor, ...]:
    gate, first, second, third = sigmoid(z)
    return z * gate, gate + z * first, 2 * first + z * second, 3 * second + z * third


def tanh(z: Tensor) -> tuple[Tensor, ...]:
    value = tf.tanh(z)
    slope = 1 - value * value
    return value, slope, -2 * value * slope, slope * (4 - 6 * slope)


def sin(z: Tensor) -> tuple[Tensor, ...]:
    sine, cosine = sine_and_cosine(z)
    return sine, cosine, -sine, -cosine


def sine_and_cosine(angle: Tensor) -> tuple[Tensor, Tensor]:
    """XLA calls the C library for each sine on a CPU; a polynomial vectorises, and is as exact."""
    terms = 11 if angle.dtype == tf.float64 else 6
    half = 0.5 * angle - pi * tf.floor(angle / tau + 0.5)
    sine = half * _polynomial([(-1) ** k / factorial(2 * k + 1) for k in range(terms)], half * half)
    cosine = _polynomial([(-1) ** k / factorial(2 * k) for k in range(terms + 1)], half * half)
    return 2 * sine * cosine, 1 - 2 * sine * sine


def _polynomial(rising: list[float], z: Tensor) -> Tensor:
    return tf.math.polyval([tf.constant(coefficient, z.dtype) for coefficient in reversed(rising)], z)


def log(z: Tensor) -> tuple[Tensor, ...]:
    inverse = 1 / z
    return tf.math.log(z), inverse, -inverse * inverse


def reciprocal(z: Tensor) -> tuple[Tensor, ...]:
    inverse = 1 / z
    return inverse, -inverse * inverse, 2 * inverse * inverse * inverse


def source_in_space(z: Tensor) -> tuple[Tensor, ...]:
    """The potential -1 / r as a function of r²."""
    root = tf.math.rsqrt(z)
    return -root, 0.5 * root / z, -0.75 * root / (z * z)


def inverse_cube(z: Tensor) -> tuple[Tensor, ...]:
    """1 / r³ as a function of r²."""
    value = tf.math.rsqrt(z) / z
    return value, -1.5 * value / z, 3.75 * value / (z * z)


POLES = {2: (log, reciprocal), 3: (source_in_space, inverse_cube)}  # a source, and a dipole's decay
ACTIVATIONS: dict[str, Expansion] = {"swish": swish, "tanh": tanh, "sigmoid": sigmoid, "sin": sin}
