"""A rigid body: one `[[body]]` table, and where its wall is and how it moves at any time."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat, ValidationInfo, field_validator, model_validator

from ..arrays import Array
from ..errors import InputError
from ..schema import Settings
from ..wording import format_time
from . import shapes
from .angles import Angle
from .contour import Contour, Outline
from .files import read_motion, read_vertices
from .motion import COORDINATES, Harmonic, HarmonicPitch, MotionTable, measured_frequency

SHAPE_KEYS = {
    "ellipse": ("chord", "thickness"),
    "circle": ("diameter",),
    "naca": ("code", "chord"),
    "polygon": ("vertices",),
}


class Body(Settings):
    """Times broadcast against the leading axes of points, whose last axis is (x, y).

    The body frame has its origin at the pivot and turns with the body.
    """

    shape: Literal["ellipse", "circle", "naca", "polygon"]
    chord: PositiveFloat | None = None
    thickness: PositiveFloat | None = None
    diameter: PositiveFloat | None = None
    code: str | None = None
    file: str | None = None  # read into `vertices` during validation
    vertices: tuple[tuple[float, float], ...] | None = None
    centre: tuple[float, float] = (0.0, 0.0)
    angle: Angle = 0.0
    pivot: tuple[float, float] = (0.0, 0.0)
    surge: Harmonic | None = None
    heave: Harmonic | None = None
    pitch: HarmonicPitch | None = None
    motion: MotionTable | None = None
    converted_from: str | None = None  # the unit of a file that was read into SI

    @model_validator(mode="before")
    @classmethod
    def _inline_files(cls, table: Any, info: ValidationInfo) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        folder = Path((info.context or {}).get("folder", "."))
        if isinstance(table.get("file"), str | Path):
            if table.get("shape") != "polygon" or table.get("vertices") is not None:
                raise ValueError("'file' goes with shape 'polygon', in place of 'vertices'")
            table["vertices"], unit = read_vertices(folder / Path(table.pop("file")).expanduser())
            if unit and table.get("chord") is None:  # a chord sets the size, whatever the unit
                table["converted_from"] = unit
        if isinstance(table.get("motion"), str | Path):
            table["motion"], unit = read_motion(folder / Path(table["motion"]).expanduser())
            if unit:
                table["converted_from"] = unit
        return table

    @field_validator("code")
    @classmethod
    def _check_code(cls, code: str | None) -> str | None:
        if code is not None:
            if not (len(code) == 4 and code.isdecimal() and int(code[2:]) > 0):
                raise ValueError('a NACA code is four digits with a thickness above zero, such as "0012"')
            if code[0] != "0" and code[1] == "0":
                raise ValueError("a cambered NACA section needs a second digit above zero")
        return code

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        needed = SHAPE_KEYS[self.shape]
        for key in ("chord", "thickness", "diameter", "code", "vertices"):
            given = getattr(self, key) is not None
            if key in needed and not given:
                raise ValueError(f"shape '{self.shape}' needs '{key}'" + " or 'file'" * (key == "vertices"))
            if given and key not in needed and (self.shape, key) != ("polygon", "chord"):
                raise ValueError(f"shape '{self.shape}' takes no '{key}'")
        if self.vertices is not None:
            shapes.check_simple(np.array(self.vertices), "vertices")
        return self

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if self.motion is not None:
            if self._harmonics != (None, None, None):
                raise ValueError("give either 'motion' or 'surge', 'heave' and 'pitch'")
            for name, offset in zip("xy", self.centre, strict=True):
                if offset and name in self.motion.measured:
                    raise ValueError(f"'motion' already places the pivot in {name}; leave that 'centre' at 0")
        return self

    @property
    def length(self) -> float:
        """The chord or diameter; for a polygon without a chord, its larger extent."""
        return self.chord or self.diameter or _contour(self).size

    @property
    def area(self) -> float:
        return _contour(self).area

    @property
    def centroid(self) -> Array:
        """In the body frame."""
        return _contour(self).centroid

    @property
    def hull(self) -> Array:
        """A few points of the wall, in the body frame, that mark its reach in every direction."""
        return _contour(self).hull

    @property
    def moves(self) -> bool:
        if self.motion is not None:
            return any(np.ptp(getattr(self.motion, name)) > 0 for name in self.motion.measured)
        return bool(self.frequencies)

    @property
    def frequencies(self) -> list[float]:
        """Those of the harmonic motions."""
        return [harmonic.frequency for harmonic in self._harmonics if harmonic and harmonic.amplitude]

    @property
    def repeat_frequencies(self) -> list[float]:
        """The frequencies of the harmonic motions, or those at which the measured motion repeats."""
        if self.motion is None:
            return self.frequencies
        found = (measured_frequency(self.motion, name) for name in self.motion.measured)
        return [frequency for frequency in found if frequency]

    @property
    def peak_speed(self) -> float:
        """The highest speed that any point of the wall reaches in the course of the motion."""
        span = self.motion.t if self.motion else (0, 1 / min(self.frequencies or [1]))
        t = np.linspace(span[0], span[-1], 1001)[:, None]
        return float(np.linalg.norm(self.velocity(t, self.to_world(t, self.hull)), axis=-1).max())

    @property
    def _harmonics(self) -> tuple[Harmonic | None, ...]:
        return self.surge, self.heave, self.pitch

    def pace(self, t0: float, t1: float) -> float:
        """The highest harmonic frequency, or that of a harmonic motion as abrupt as the measured one."""
        if self.motion is None or not self.moves:
            return max(self.frequencies, default=0.0)
        t, reach = np.linspace(t0, t1, 997), (1, 1, self.length / 2)
        speed, acceleration = (np.linalg.norm(self.pose(t, order) * reach) for order in (1, 2))
        return float(acceleration / speed / (2 * np.pi)) if speed else 0.0

    def check_covers(self, t0: float, t1: float) -> None:
        """Refuse times that a measured motion does not reach."""
        if self.motion is None:
            return
        first, last = self.motion.t[0], self.motion.t[-1]
        rounding = 0.01 * (last - first) / len(self.motion.t)
        if t0 < first - rounding or t1 > last + rounding:
            times = (format_time(t, rounding) for t in (first, last, t0, t1))
            raise InputError("body.motion covers t = {} to {}, but t = {} to {} is needed".format(*times))

    def check_units(self, si_units: bool) -> None:
        """Refuse a file in mm beside data without units, which may be in mm as well as in metres."""
        if self.converted_from and not si_units:
            raise InputError(
                f"a body's file is in {self.converted_from}, but the data has no units; set data.length_unit "
                "and data.velocity_unit, or write the file in the data's own numbers without units"
            )

    def outline(self, n: int, graded: bool = False) -> Outline:
        """`n` panels in the body frame: equal arcs, or if `graded` shorter where the wall curves."""
        return _contour(self).outline(n, graded)

    def pose(self, t: ArrayLike, derivative: int = 0) -> Array:
        """(..., 3): x and y of the pivot and the counter-clockwise angle in radians, or their rates."""
        t = np.asarray(t, dtype=float)
        pose = np.zeros((*t.shape, 3))
        if derivative == 0:
            pose += (*(self.centre + _rotated(np.array(self.pivot), np.array(self.angle))), self.angle)
        for axis, (name, harmonic) in enumerate(zip(COORDINATES, self._harmonics, strict=True)):
            if harmonic is not None:
                pose[..., axis] += harmonic.at(t, derivative)
            elif self.motion is not None and name in self.motion.measured:
                offset = pose[..., axis] if name == "angle" else 0.0
                pose[..., axis] = offset + self.motion.at(name, t, derivative)
        return pose

    def to_world(self, t: ArrayLike, local_xy: ArrayLike) -> Array:
        pose = self.pose(t)
        return pose[..., :2] + _rotated(np.asarray(local_xy, dtype=float), pose[..., 2])

    def to_local(self, t: ArrayLike, xy: ArrayLike) -> Array:
        pose = self.pose(t)
        return _rotated(np.asarray(xy, dtype=float) - pose[..., :2], -pose[..., 2])

    def velocity(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """The velocity that a point of the body at world position `xy` has."""
        rate = self.pose(t, 1)
        arm = np.asarray(xy, dtype=float) - self.pose(t)[..., :2]
        return rate[..., :2] + rate[..., 2:] * arm[..., ::-1] * (-1, 1)

    def signed_distance(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """Distance to the wall, negative inside."""
        return _contour(self).signed_distance(self.to_local(t, xy))

    def contains(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """A point on the wall is outside."""
        return _contour(self).contains(self.to_local(t, xy))


def inside_any(bodies: Sequence[Body], points: ArrayLike) -> Array:
    """Whether each row (t, x, y) lies inside a body."""
    points = np.asarray(points)
    inside = np.zeros(points.shape[:-1], dtype=bool)
    for body in bodies:
        inside |= body.contains(points[..., 0], points[..., 1:3])
    return inside


def wall_distance(bodies: Sequence[Body], points: ArrayLike) -> Array:
    """Signed distance from each row (t, x, y) to the nearest wall; infinite with no body."""
    points = np.asarray(points)
    distance = np.full(points.shape[:-1], np.inf)
    for body in bodies:
        distance = np.minimum(distance, body.signed_distance(points[..., 0], points[..., 1:3]))
    return distance


def _rotated(xy: Array, angle: Array) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = xy[..., 0], xy[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


# Kept outside the model, where it would upset equality and go stale in `model_copy`.
@lru_cache(maxsize=64)
def _contour(body: Body) -> Contour:
    if body.vertices is not None:
        vertices = shapes.polygon(np.array(body.vertices), body.chord)
    elif body.code is not None:
        vertices = shapes.naca(body.code, body.length)
    else:
        vertices = shapes.ellipse(body.length, body.thickness or body.length)
    return Contour(vertices - body.pivot)
