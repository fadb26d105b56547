"""Rigid bodies: the `[[body]]` tables that describe them, and the wall that each one makes."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PositiveFloat,
    TypeAdapter,
    ValidationInfo,
    WrapSerializer,
    field_validator,
    model_validator,
)

from ..arrays import Array
from ..errors import InputError
from ..schema import Settings, explained
from ..wording import format_time
from . import shapes
from .harmonics import WALL_POINTS, fit_harmonics
from .motions import COORDINATES, Angle, Harmonic, HarmonicPitch, MotionTable, measured_frequency
from .outlines import Outlines
from .shapes import Contour, Outline
from .space import norm
from .walls import Features, Surface, Volume, Wall, quarter_turn, require_units


class Placement(Settings):
    """The keys that every rigid body has: where it rests, and how it moves."""

    centre: tuple[float, float] = (0.0, 0.0)
    angle: Angle = 0.0
    pivot: tuple[float, float] = (0.0, 0.0)
    surge: Harmonic | None = None
    heave: Harmonic | None = None
    pitch: HarmonicPitch | None = None
    motion: MotionTable | None = None
    converted_from: str | None = None  # the unit of a file that was read into SI

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if self.motion is not None:
            if self.surge or self.heave or self.pitch:
                raise ValueError("give either 'motion' or 'surge', 'heave' and 'pitch'")
            for name, offset in zip("xy", self.centre, strict=True):
                if offset and name in self.motion.measured:
                    raise ValueError(f"'motion' already places the pivot in {name}; leave that 'centre' at 0")
        return self

    def wall(self) -> "Body":
        return Body(self)

    def outline(self) -> tuple[Array, float | None]:
        """The vertices about the centre, and the body's length if the table states one."""
        raise NotImplementedError


class Circle(Placement):
    shape: Literal["circle"]
    diameter: PositiveFloat

    def outline(self) -> tuple[Array, float]:
        return shapes.ellipse(self.diameter, self.diameter), self.diameter


class Ellipse(Placement):
    shape: Literal["ellipse"]
    chord: PositiveFloat
    thickness: PositiveFloat

    def outline(self) -> tuple[Array, float]:
        return shapes.ellipse(self.chord, self.thickness), self.chord


class Naca(Placement):
    shape: Literal["naca"]
    code: str
    chord: PositiveFloat

    @field_validator("code")
    @classmethod
    def _check_code(cls, code: str) -> str:
        if not (len(code) == 4 and code.isdecimal() and int(code[2:]) > 0):
            raise ValueError('a NACA code is four digits with a thickness above zero, such as "0012"')
        if code[0] != "0" and code[1] == "0":
            raise ValueError("a cambered NACA section needs a second digit above zero")
        return code

    def outline(self) -> tuple[Array, float]:
        return shapes.naca(self.code, self.chord), self.chord


class Polygon(Placement):
    shape: Literal["polygon"]
    file: None = None  # a file is read into `vertices` before validation
    vertices: tuple[tuple[float, float], ...]
    chord: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_vertices(self) -> Self:
        shapes.check_simple(np.array(self.vertices), "vertices")
        return self

    def outline(self) -> tuple[Array, float | None]:
        return shapes.polygon(np.array(self.vertices), self.chord), self.chord


class Mask(Settings):
    """Stands for the bodies that are holes in the vectors, until a run has found them."""

    shape: Literal["mask"]

    def wall(self) -> Self:
        return self


def with_files_read(table: Any, info: ValidationInfo) -> Any:
    """The table with the contents of the files that it names, so that a run never needs them again."""
    # This is the one import against the layers: users may name files wherever they state a wall.
    from ..data.reading import read_motion, read_vertices
    from ..data.reading.outlines import read_outlines

    if not isinstance(table, dict):
        return getattr(table, "table", table)
    table, folder = dict(table), Path((info.context or {}).get("folder", "."))
    unit = None
    if isinstance(table.get("file"), str | Path):
        path, shape = folder / Path(table.pop("file")).expanduser(), table.get("shape", "polygon")
        if shape not in ("polygon", "outlines") or table.get("vertices") is not None:
            raise ValueError("'file' goes with shape 'polygon' or 'outlines', in place of 'vertices'")
        if shape == "outlines":
            table["vertices"], unit = read_outlines(path, table.pop("number", None))
            table.setdefault("source", path.name)
        else:
            table["vertices"], unit = read_vertices(path)
    if unit and table.get("chord") is None:  # a chord sets the size, whatever the unit
        table["converted_from"] = unit
    if isinstance(table.get("motion"), str | Path):
        table["motion"], unit = read_motion(folder / Path(table["motion"]).expanduser())
        if unit:
            table["converted_from"] = unit
    return table


Rigid = Circle | Ellipse | Naca | Polygon
Shape = Annotated[Rigid, Field(discriminator="shape"), BeforeValidator(with_files_read)]
AnyShape = Annotated[Rigid | Outlines | Mask, Field(discriminator="shape"), BeforeValidator(with_files_read)]


class Body(Wall):
    """A rigid body, from the keys of a `[[body]]` table. Its frame turns with it about its pivot."""

    def __init__(self, table: Placement | None = None, /, **keys: Any) -> None:
        with explained("body"):
            self.table: Placement = table or TypeAdapter(Shape).validate_python(keys)
        vertices, length = self.table.outline()
        self._contour = Contour(vertices - self.table.pivot)
        self._harmonics = self.table.surge, self.table.heave, self.table.pitch
        self.length = length or self._contour.size
        self.area, self.centroid = self._contour.area, self._contour.centroid

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Body) and self.table == other.table

    def __hash__(self) -> int:
        return hash(self.table)

    @cached_property
    def frequencies(self) -> list[float]:  # type: ignore[override]
        if (motion := self.table.motion) is None:
            return [harmonic.frequency for harmonic in self._harmonics if harmonic and harmonic.amplitude]
        return [frequency for name in motion.measured if (frequency := measured_frequency(motion, name))]

    @cached_property
    def peak_speed(self) -> float:  # type: ignore[override]
        motion = self.table.motion
        if motion and not any(np.ptp(getattr(motion, name)) for name in motion.measured):
            return 0.0
        span = motion.t if motion else (0, 1 / min(self.frequencies or [1]))
        times = np.linspace(span[0], span[-1], 1001)
        return float(norm(self.velocity(times[:, None], self.extremes(times))).max())

    def fastest_frequency(self, first: float, last: float) -> float:
        """The highest harmonic frequency, or that of a harmonic motion as abrupt as the measured one."""
        if self.table.motion is None or not self.moves:
            return max(self.frequencies, default=0.0)
        t, reach = np.linspace(first, last, 997), (1, 1, self.length / 2)
        speed, acceleration = (np.linalg.norm(self.pose(t, order) * reach) for order in (1, 2))
        return float(acceleration / speed / (2 * np.pi)) if speed else 0.0

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)
        if self.table.motion is not None:
            known = self.table.motion.t
            rounding = 0.01 * (known[-1] - known[0]) / len(known)
            if first < known[0] - rounding or last > known[-1] + rounding:
                times = (format_time(t, rounding) for t in (known[0], known[-1], first, last))
                raise InputError("body.motion covers t = {} to {}, but t = {} to {} is needed".format(*times))

    def outline(self, n: int, graded: bool = False) -> Outline:
        """`n` panels in the body frame: equal arcs, or if `graded` shorter where the wall curves."""
        return self._contour.outline(n, graded)

    def pose(self, t: ArrayLike, derivative: int = 0) -> Array:
        """The pivot's x and y and the counter-clockwise angle in radians (..., 3), or their rates."""
        t, table = np.asarray(t, dtype=float), self.table
        pose = np.zeros((*t.shape, 3))
        if derivative == 0:
            pose += (*(table.centre + _rotated(np.array(table.pivot), np.array(table.angle))), table.angle)
        for axis, (name, harmonic) in enumerate(zip(COORDINATES, self._harmonics, strict=True)):
            if harmonic is not None:
                pose[..., axis] += harmonic.at(t, derivative)
            elif table.motion is not None and name in table.motion.measured:
                offset = pose[..., axis] if name == "angle" else 0.0
                pose[..., axis] = offset + table.motion.at(name, t, derivative)
        return pose

    def pivot(self, t: ArrayLike) -> Array:
        return self.pose(t)[..., :2]

    def to_world(self, t: ArrayLike, xy: ArrayLike) -> Array:
        pose = self.pose(t)
        return pose[..., :2] + _rotated(np.asarray(xy, dtype=float), pose[..., 2])

    def to_local(self, t: ArrayLike, xy: ArrayLike) -> Array:
        t = np.asarray(t)
        pose = self.pose(t[:1] if t.ndim == 1 and not np.any(t != t[:1]) else t)  # one pose serves a frame
        return _rotated(np.asarray(xy, dtype=float) - pose[..., :2], -pose[..., 2])

    def velocity(self, t: ArrayLike, xy: ArrayLike) -> Array:
        rate = self.pose(t, 1)
        return rate[..., :2] + rate[..., 2:] * quarter_turn(np.asarray(xy, dtype=float) - self.pivot(t))

    def signed_distance(self, t: ArrayLike, xy: ArrayLike) -> Array:
        return self._contour.signed_distance(self.to_local(t, xy))

    def contains(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """A point on the wall is outside."""
        return self._contour.contains(self.to_local(t, xy))

    def panels(self, t: Array, count: int, which: Array) -> Surface:
        points, normals, lengths = (part[which] for part in self.outline(count, graded=True))
        places = self.to_world(t, points)
        areas = np.broadcast_to(lengths, places.shape[:-1])
        return Surface(places, _rotated(normals, self.pose(t)[..., 2]), areas, self.velocity(t, places))

    def extremes(self, times: Array) -> Array:
        return self.to_world(times[:, None], self._contour.hull)

    def volumes(self, times: Array, reach: float) -> Iterator[Volume]:
        """The cells are laid out once, and move with the body."""
        for first in super().volumes(times[:1], reach):
            places, start = self.to_local(times[0], first.places), self.pose(times[0])[2]
            for t in times:
                slopes = _rotated(first.slopes, self.pose(t)[2] - start)
                yield Volume(self.to_world(t, places), first.volumes, slopes)

    def features(self, times: Array) -> Features:
        pose = self.pose(times)
        states = np.hstack([pose, self.pose(times, 1)])
        points, normals, _ = self.outline(WALL_POINTS, graded=True)
        turns = _rotated(np.eye(2), pose[:, 2:])
        return Features(pose[:, :2], turns, states, fit_harmonics(points / self.length, normals))


def stated_as(table: Any) -> GetPydanticSchema:
    """Lets a setting be written and stored as a `table`, and be used as the wall that it describes."""
    made = AfterValidator(lambda stated: stated.wall())
    stored = WrapSerializer(lambda wall, serialise: serialise(getattr(wall, "table", wall)))
    return GetPydanticSchema(lambda _, schema: schema.generate_schema(Annotated[table, made, stored]))


StatedBody = Annotated[Body, stated_as(Shape)]
# Masks, and outlines without times, remain tables until the vectors have been read.
AnyBody = Annotated[Wall | Outlines | Mask, stated_as(AnyShape)]


def _rotated(xy: Array, angle: Array) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = xy[..., 0], xy[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
