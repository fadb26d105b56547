"""The axes of a problem, and how its points are laid out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array

COMPONENTS = {"x": "u", "y": "v", "z": "w"}


@dataclass(frozen=True)
class Space:
    """Named axes and an optional clock. A point is a row of `coordinates`: the time, then the `axes`.

    Without a `clock` the problem is steady. Its points still carry a time, on which nothing depends,
    so that every model and every file has the same columns. A clock with a `period` repeats exactly.
    """

    axes: tuple[str, ...] = ("x", "y")
    clock: bool = True
    period: float | None = None

    @property
    def coordinates(self) -> tuple[str, ...]:
        return ("t", *self.axes)

    @property
    def components(self) -> tuple[str, ...]:
        """The names of the velocity's components, one for each axis."""
        return tuple(COMPONENTS[axis] for axis in self.axes)

    @property
    def is_mean(self) -> bool:
        """Whether the data may be an average: over all time, or by phase."""
        return not self.clock or bool(self.period)

    @property
    def varying(self) -> slice:
        """The columns of a point on which the fields depend."""
        return slice(0 if self.clock else 1, None)


def times_of(points: Array) -> Array:
    return points[..., 0]


def places_of(points: Array) -> Array:
    return points[..., 1:]


def points_at(times: ArrayLike, places: Array) -> Array:
    """Rows of points, from places (times, n, axes), or (n, axes) if they are the same at all times."""
    times = np.atleast_1d(times)
    places = np.broadcast_to(places, (len(times), *places.shape[-2:]))
    return np.column_stack([np.repeat(times, places.shape[1]), places.reshape(-1, places.shape[2])])


def norm(vectors: ArrayLike) -> Array:
    """The length of each vector along the last axis."""
    vectors = np.asarray(vectors)
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def in_box(rows: Array, low: Array, high: Array) -> Array:
    """Whether each row lies between these corners. NumPy is several times quicker a column at a time."""
    inside = np.ones(rows.shape[:-1], bool)
    for column, first, last in zip(np.moveaxis(rows, -1, 0), low, high, strict=True):
        inside &= (column >= first) & (column <= last)
    return inside


def rms_length(vectors: Array) -> float:
    return float(np.sqrt(np.mean(norm(vectors) ** 2)))


def lattice(axes: list[Array]) -> Array:
    """The nodes (n, axes) of a grid, with the first axis varying fastest."""
    return np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1).reshape(-1, len(axes))
