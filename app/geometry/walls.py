"""What the rest of the program needs to know of any solid boundary."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError
from .harmonics import Harmonics
from .space import norm, places_of, times_of
from .vectors import bounding_box

PANELS = {2: 400, 3: 600}  # by the number of dimensions
CHUNK = 1 << 16  # points tested at once: bounds the memory, and is often a part of one frame
CELLS_PER_LENGTH, MOST_CELLS = 100, {2: 20_000, 3: 40_000}


class Surface(NamedTuple):
    """Panels of a wall; in a plane they are in order along it. Normals point into the fluid."""

    places: Array  # (..., axes)
    normals: Array
    areas: Array  # (...): in a plane, lengths
    velocities: Array

    @property
    def arcs(self) -> Array:
        """The distance of each panel's middle along a wall in the plane."""
        return np.cumsum(self.areas, axis=-1) - self.areas / 2


class Volume(NamedTuple):
    """Cells of the fluid near a wall, under a window that fades from one at the wall to zero."""

    places: Array
    volumes: Array  # each cell's volume times the window
    slopes: Array  # each cell's volume times the window's gradient


class Features(NamedTuple):
    """What a network is told of a wall: a frame that follows it, and coordinates fitted to it there."""

    origins: Array  # (times, axes)
    turns: Array  # (times, axes, axes): each row is one of the frame's axes
    states: Array  # (times, any number): what describes its motion
    harmonics: Harmonics
    amplitudes: Array | None = None  # (times, modes), if the harmonics are a sum of modes


class Wall(ABC):
    """A solid boundary. Times broadcast against the leading axes of places, whose last axis is space."""

    length: float
    dimensions = 2
    closed = True  # whether it goes all round a body
    rigid = True
    material = True  # whether its velocity along itself is known, and not only that across
    source: str | None = None  # the file that it came from, for messages
    remedy = "centre, size, angle and phase"  # what to check if it does not fit the vectors
    notes: Sequence[str] = ()  # what was done to its file, which the user should know
    frequencies: Sequence[float] = ()  # at which its motion repeats
    peak_speed: float = 0.0  # the highest that any of its points reaches

    @abstractmethod
    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        """The distance to the wall, which is negative in the solid."""

    @abstractmethod
    def velocity(self, t: ArrayLike, places: ArrayLike) -> Array:
        """The velocity that the wall has, or would have if it reached to these places."""

    @abstractmethod
    def panels(self, t: Array, count: int, which: Array) -> Surface:
        """The panels numbered `which`, out of `count` that are shorter where the wall curves."""

    @abstractmethod
    def pivot(self, t: ArrayLike) -> Array:
        """The place about which moments are taken."""

    @abstractmethod
    def features(self, times: Array) -> Features:
        """What makes this wall's boundary layer simple for a network to describe."""

    def check(self, first: float, last: float, si_units: bool = True) -> None:  # noqa: B027
        """Raises InputError if the wall cannot go with data of these times and units."""

    def missed_frames(self, first: float, last: float) -> str | None:
        """Says where the wall's record has a gap between these times, if it has one."""
        return None

    @property
    def moves(self) -> bool:
        return self.peak_speed > 0

    def contains(self, t: ArrayLike, places: ArrayLike) -> Array:
        return self.signed_distance(t, places) < 0

    def may_be_within(self, t: Array, places: Array, reach: float) -> Array:
        """A quick test, which holds at least for all places within `reach` of the solid."""
        return np.ones(places.shape[:-1], bool)

    def surface(self, times: ArrayLike, count: int | None = None) -> Surface:
        """All the panels, in arrays (times, count, ...), or (count, ...) for a single time."""
        count = count or PANELS[self.dimensions]
        return self.panels(np.asarray(times, float)[..., None], count, np.arange(count))

    def silhouette(self, t: float) -> Array:
        """The places through which to draw the wall."""
        return self.surface(t, 200).places

    def mesh(self, t: float) -> tuple[Array, Array]:
        """The vertices and the triangles by which a wall in space is drawn."""
        raise NotImplementedError

    def neighbours(self, panels: Surface) -> Array:
        """The rows (panels, few) of the panels beside each of one instant's."""
        count = len(panels.areas)
        if self.dimensions == 3:
            return np.argsort(self.separations(panels), axis=1)[:, 1:7]
        beside = np.arange(count)[:, None] + (-1, 1)
        return beside % count if self.closed else count - 1 - np.abs(count - 1 - np.abs(beside))

    def separations(self, panels: Surface) -> Array:
        """The distance along the wall between any two of one instant's panels."""
        if self.dimensions == 3:  # two panels that face apart have an edge or the whole body between them
            facing = np.sqrt(((1 + panels.normals @ panels.normals.T) / 2).clip(1e-4))
            return norm(panels.places[:, None] - panels.places) / facing
        apart = np.abs(panels.arcs[:, None] - panels.arcs)
        return np.minimum(apart, panels.areas.sum() - apart) if self.closed else apart

    def extremes(self, times: Array) -> Array:
        """A few places (times, n, axes) on the wall that mark its reach in every direction."""
        return self.surface(times, 128).places

    def volumes(self, times: Array, reach: float) -> Iterator[Volume]:
        """Gives the fluid within `reach` of the wall at each time. The window fades over the outer half."""
        for t in times:
            outline = self.extremes(np.array([t]))[0]
            low, high = outline.min(axis=0) - reach, outline.max(axis=0) + reach
            finest = (np.prod(high - low) / MOST_CELLS[self.dimensions]) ** (1 / self.dimensions)
            cell = max(min(self.length / CELLS_PER_LENGTH, reach / 12), finest)
            axes = [np.arange(a - cell, b + 2 * cell, cell) for a, b in zip(low, high, strict=True)]
            nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
            distance = self.signed_distance(t, nodes)
            window, wet = fading(distance / reach), np.clip(distance / cell + 0.5, 0, 1)
            gradients = (np.array(np.gradient(image, cell)) for image in (window, distance))
            slopes, outward = (np.moveaxis(gradient, 0, -1) for gradient in gradients)
            used = (wet > 0) & ((window > 0) | slopes.any(axis=-1))
            # A cell that the wall cuts is sampled in the middle of its wet part.
            places = nodes + outward * (cell * (1 - wet) / 2)[..., None]
            size = cell**self.dimensions
            yield Volume(places[used], (window * wet)[used] * size, slopes[used] * size)


def require_units(converted_from: str | None, si_units: bool) -> None:
    """Refuses a file in mm beside data without units, which may be in mm as well as in metres."""
    if converted_from and not si_units:
        raise InputError(
            f"its file is in {converted_from}, but the data has no units; set data.length_unit "
            "and data.velocity_unit, or write the file in the data's own numbers without units"
        )


def fading(heights: ArrayLike) -> Array:
    """This window is one up to a height of one half, and then falls smoothly to zero at one."""
    ramp = np.clip(2 - 2 * np.asarray(heights), 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def _in_chunks(walls: Sequence[Wall], points: Array) -> Iterator[tuple[Wall, slice, Array, Array]]:
    rows = points.reshape(-1, points.shape[-1])
    for start in range(0, len(rows), CHUNK):
        chunk = slice(start, start + CHUNK)
        for wall in walls:
            yield wall, chunk, times_of(rows[chunk]), places_of(rows[chunk])


def inside_any(walls: Sequence[Wall], points: ArrayLike) -> Array:
    """Whether each point, a row of a time and a place, lies in a solid."""
    inside = np.zeros(np.shape(points)[:-1], bool)
    for wall, chunk, t, places in _in_chunks(walls, np.asarray(points)):
        inside.reshape(-1)[chunk] |= wall.contains(t, places)
    return inside


def wall_distance(walls: Sequence[Wall], points: ArrayLike, reach: float = np.inf) -> Array:
    """The signed distance from each point to the nearest wall.

    Without a wall it is infinite, and so it may be beyond `reach`, which spares the search for far points.
    """
    distance = np.full(np.shape(points)[:-1], np.inf)
    for wall, chunk, t, places in _in_chunks(walls, np.asarray(points)):
        own = distance.reshape(-1)[chunk]
        rows = np.flatnonzero(wall.may_be_within(t, places, reach)) if reach < np.inf else np.arange(len(t))
        if len(rows):
            own[rows] = np.minimum(own[rows], wall.signed_distance(t[rows], places[rows]))
    return distance


def rms_speed(wall: Wall, times: Array) -> float:
    return float(np.sqrt(np.mean(norm(wall.velocity(times[:, None], wall.extremes(times))) ** 2)))


def swept_box(walls: Sequence[Wall], t_range: Sequence[float], axes: Array | None = None) -> Array:
    """The low and the high corner of what the walls sweep, along x and y or along the rows of `axes`."""
    # An irrational step cannot fall in time with a periodic motion.
    fractions = np.append(np.arange(2000) * (np.sqrt(5) - 1) / 2 % 1, 1.0)
    times = t_range[0] + (t_range[1] - t_range[0]) * fractions
    extremes = (wall.extremes(times if wall.moves else times[:1]) for wall in walls)
    swept = np.vstack([places for own in extremes for places in own])
    return bounding_box(swept if axes is None else swept @ axes.T)
