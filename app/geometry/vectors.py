"""Products and turns of vectors. A vector of the plane may be a pair (x, y) or the number x + iy."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array


def as_pairs(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def as_complex(pairs: ArrayLike) -> Array:
    pairs = np.asarray(pairs)
    return pairs[..., 0] + 1j * pairs[..., 1]


def dot(first: Array, second: Array) -> Array:
    """The scalar product of vectors that are given as complex numbers."""
    return (first * np.conj(second)).real


def quarter_turn(vectors: Array) -> Array:
    """The vectors of a plane, turned counter-clockwise by a right angle."""
    return vectors[..., ::-1] * (-1, 1)


def cross(first: Array, second: Array) -> Array:
    """The cross product, which in a plane has only its last component."""
    if first.shape[-1] == 3:
        return np.cross(first, second)
    return np.sum(quarter_turn(first) * second, axis=-1, keepdims=True)


def vector_areas(triangles: Array) -> Array:
    """The normal of each triangle (n, 3, 3) times its area."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def bounding_box(places: Array) -> Array:
    """The low and the high corner of the box that holds the rows."""
    return np.array([places.min(axis=0), places.max(axis=0)])
