"""Rigid bodies: the `[[body]]` tables that describe them, and the wall that each one makes."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    PositiveFloat,
    TypeAdapter,
    field_validator,
    model_validator,
)

from ..arrays import Array
from ..errors import InputError
from ..schema import Settings, explained
from ..wording import format_time
from . import shapes
from .harmonics import WALL_POINTS, fit_harmonics
from .mending import mended
from .meshes import Ball, Solid
from .motions import ANGLES, Angle, Harmonic, HarmonicPitch, MotionTable, measured_frequency
from .outlines import Outlines
from .shapes import Contour, Outline
from .space import in_box, norm
from .stating import Triangles, WallTable, stated_as, with_files_read
from .walls import Features, Surface, Volume, Wall, require_units

PLANES = ((0, 1), (2, 0), (1, 2))  # that each of the angles turns in


class Placement(WallTable):
    """The keys that every rigid body has: where it rests, and how it moves."""

    # The coordinates of the pose, each with the key of its harmonic motion.
    moved_by: ClassVar[dict[str, str]] = {"x": "surge", "y": "heave", "angle": "pitch"}

    centre: tuple[float, float] = (0.0, 0.0)
    angle: Angle = 0.0
    pivot: tuple[float, float] = (0.0, 0.0)
    surge: Harmonic | None = None
    heave: Harmonic | None = None
    pitch: HarmonicPitch | None = None
    motion: MotionTable | None = None

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if self.motion is not None:
            if any(self.harmonics.values()):
                raise ValueError(f"give either 'motion' or {', '.join(map(repr, self.moved_by.values()))}")
            for name in self.motion.measured:
                if name not in self.moved_by and np.ptp(getattr(self.motion, name)):
                    raise ValueError(
                        f"'motion' changes in {name}, but this shape moves in the plane of x and y"
                    )
            for name, offset in zip("xyz", self.centre, strict=False):
                if offset and name in self.motion.measured:
                    raise ValueError(f"'motion' already places the pivot in {name}; leave that 'centre' at 0")
        return self

    @property
    def harmonics(self) -> dict[str, Harmonic | None]:
        return {name: getattr(self, key) for name, key in self.moved_by.items()}

    def wall(self) -> "Body":
        return Body(self)

    def form(self) -> tuple[Contour | Solid, float | None]:
        """The shape about the pivot, and the body's length if the table states one."""
        vertices, length = self.outline()
        return Contour(vertices - self.pivot), length

    def outline(self) -> tuple[Array, float | None]:
        """The vertices of a planar shape about its centre, and that length."""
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


class InSpace(Placement):
    """A body in three dimensions also moves along z, and turns about y and x."""

    moved_by: ClassVar[dict[str, str]] = {
        "x": "surge", "y": "heave", "z": "sway", "angle": "pitch", "yaw": "yaw", "roll": "roll"
    }  # fmt: skip

    centre: tuple[float, float, float] = (0.0, 0.0, 0.0)  # type: ignore[assignment]
    pivot: tuple[float, float, float] = (0.0, 0.0, 0.0)  # type: ignore[assignment]
    sway: Harmonic | None = None
    yaw: HarmonicPitch | None = None
    roll: HarmonicPitch | None = None


class Sphere(InSpace):
    shape: Literal["sphere"]
    diameter: PositiveFloat

    def form(self) -> tuple[Solid, float]:
        return Ball(-np.array(self.pivot), self.diameter / 2), self.diameter


class Mesh(InSpace):
    shape: Literal["mesh"]
    file: None = None  # a file is read into `vertices` before validation
    vertices: InstanceOf[Triangles]
    scale: PositiveFloat = 1.0  # a mesh file has no unit

    def form(self) -> tuple[Solid, None]:
        return _mended(self)[0], None


@lru_cache(maxsize=8)
def _mended(table: Mesh) -> tuple[Solid, list[str]]:
    try:
        vertices, faces, notes = mended(table.vertices.vertices, table.vertices.faces)
    except ValueError as error:
        raise InputError(f"{table.source}: {error}") from None
    return Solid(table.scale * vertices - table.pivot, faces), notes


class Mask(Settings):
    """Stands for the bodies that are holes in the vectors, until a run has found them."""

    shape: Literal["mask"]

    def wall(self) -> Self:
        return self


Rigid = Circle | Ellipse | Naca | Polygon | Sphere | Mesh
Shape = Annotated[Rigid, Field(discriminator="shape"), BeforeValidator(with_files_read)]
AnyShape = Annotated[Rigid | Outlines | Mask, Field(discriminator="shape"), BeforeValidator(with_files_read)]


class Body(Wall):
    """A rigid body, from the keys of a `[[body]]` table. Its frame turns with it about its pivot."""

    def __init__(self, table: Placement | None = None, /, **keys: Any) -> None:
        with explained("body"):
            self.table: Placement = table or TypeAdapter(Shape).validate_python(keys)
        self._form, length = self.table.form()
        self.dimensions, self.source = len(self.table.centre), self.table.source
        self.length = length or self._form.size
        self.area, self.centroid = self._form.area, self._form.centroid
        if isinstance(self.table, Mesh):
            self.notes, self.remedy = _mended(self.table)[1], "scale, centre, angle and phase"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Body) and self.table == other.table

    def __hash__(self) -> int:
        return hash(self.table)

    @cached_property
    def frequencies(self) -> list[float]:  # type: ignore[override]
        if (motion := self.table.motion) is None:
            harmonics = filter(None, self.table.harmonics.values())
            return [harmonic.frequency for harmonic in harmonics if harmonic.amplitude]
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
        t = np.linspace(first, last, 997)
        reach = [self.length / 2 if name in ANGLES else 1 for name in self.table.moved_by]
        speed, acceleration = (np.linalg.norm(self.pose(t, order) * reach) for order in (1, 2))
        return float(acceleration / speed / (2 * np.pi)) if speed else 0.0

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)
        if self.table.motion is not None:
            known = self.table.motion.t
            rounding = 0.01 * (known[-1] - known[0]) / len(known)
            if first < known[0] - rounding or last > known[-1] + rounding:
                covered, needed = (
                    " to ".join(format_time(t, rounding) for t in ends)
                    for ends in ((known[0], known[-1]), (first, last))
                )
                raise InputError(f"body.motion covers t = {covered}, but t = {needed} is needed")

    def outline(self, n: int, graded: bool = False) -> Outline:
        """Gives `n` panels in the body frame. They are equal, or if `graded` shorter where it curves."""
        return self._form.outline(n, graded)

    def pose(self, t: ArrayLike, derivative: int = 0) -> Array:
        """The pivot's place and the angles in radians, or their rates: (..., 3), or in space (..., 6)."""
        t, table, axes = np.asarray(t, dtype=float), self.table, self.dimensions
        pose = np.zeros((*t.shape, len(table.moved_by)))
        if derivative == 0:
            pivot = table.centre + _rotated(np.array(table.pivot), np.array([table.angle]))
            pose[..., : axes + 1] += (*pivot, table.angle)
        for axis, (name, harmonic) in enumerate(table.harmonics.items()):
            if harmonic is not None:
                pose[..., axis] += harmonic.at(t, derivative)
            elif table.motion is not None and name in table.motion.measured:
                offset = pose[..., axis] if name in ANGLES else 0.0
                pose[..., axis] = offset + table.motion.at(name, t, derivative)
        return pose

    def _placed(self, t: ArrayLike, derivative: int = 0) -> list[Array]:
        """Splits the pose into the pivot's place and the angles."""
        return np.split(self.pose(t, derivative), [self.dimensions], axis=-1)

    def pivot(self, t: ArrayLike) -> Array:
        return self._placed(t)[0]

    def to_world(self, t: ArrayLike, xy: ArrayLike) -> Array:
        pivot, angles = self._placed(t)
        return pivot + _rotated(np.asarray(xy, dtype=float), angles)

    def to_local(self, t: ArrayLike, xy: ArrayLike) -> Array:
        t = np.asarray(t)
        is_one_frame = t.ndim == 1 and not np.any(t != t[:1])
        pivot, angles = self._placed(t[:1] if is_one_frame else t)
        return _rotated(np.asarray(xy, dtype=float) - pivot, angles, back=True)

    def velocity(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """Each angle's rate turns the body about an axis that the angles before it have turned."""
        (pivot, angles), (drift, rates) = self._placed(t), self._placed(t, 1)
        arms = np.asarray(xy, dtype=float) - pivot
        velocity = drift + 0 * arms
        for index, (first, second) in enumerate(PLANES[: angles.shape[-1]]):
            own, swing = _rotated(arms, angles[..., :index], back=True), np.zeros_like(arms)
            swing[..., first], swing[..., second] = -own[..., second], own[..., first]
            velocity += rates[..., index, None] * _rotated(swing, angles[..., :index])
        return velocity

    def signed_distance(self, t: ArrayLike, xy: ArrayLike) -> Array:
        return self._form.signed_distance(self.to_local(t, xy))

    def contains(self, t: ArrayLike, xy: ArrayLike) -> Array:
        """A point on the wall is outside."""
        return self._form.contains(self.to_local(t, xy))

    def may_be_within(self, t: Array, places: Array, reach: float) -> Array:
        return in_box(self.to_local(t, places), self._form.low - reach, self._form.high + reach)

    def panels(self, t: Array, count: int, which: Array) -> Surface:
        points, normals, lengths = (part[which] for part in self.outline(count, graded=True))
        places = self.to_world(t, points)
        areas = np.broadcast_to(lengths, places.shape[:-1])
        return Surface(places, _rotated(normals, self._placed(t)[1]), areas, self.velocity(t, places))

    def extremes(self, times: Array) -> Array:
        return self.to_world(times[:, None], self._form.hull)

    def mesh(self, t: float) -> tuple[Array, Array]:
        assert isinstance(self._form, Solid)
        return self.to_world(t, self._form.vertices), self._form.faces

    def volumes(self, times: Array, reach: float) -> Iterator[Volume]:
        """The cells are laid out once, and move with the body."""
        for first in super().volumes(times[:1], reach):
            places = self.to_local(times[0], first.places)
            slopes = _rotated(first.slopes, self._placed(times[0])[1], back=True)
            for t in times:
                yield Volume(self.to_world(t, places), first.volumes, _rotated(slopes, self._placed(t)[1]))

    def features(self, times: Array) -> Features:
        (pivots, angles), states = self._placed(times), np.hstack([self.pose(times), self.pose(times, 1)])
        points, normals, _ = self.outline(WALL_POINTS * (self.dimensions - 1), graded=True)
        turns = _rotated(np.eye(self.dimensions), angles[:, None])
        return Features(pivots, turns, states, fit_harmonics(points / self.length, normals))


StatedBody = Annotated[Body, stated_as(Shape)]
# Masks and outlines remain tables until the vectors have been read.
AnyBody = Annotated[Wall | Outlines | Mask, stated_as(AnyShape)]


def _rotated(vectors: Array, angles: Array, back: bool = False) -> Array:
    """Turns by roll, then yaw, then the angle about z, as far as `angles` has them; or `back` again."""
    parts = list(np.moveaxis(vectors, -1, 0))
    turns = list(zip(PLANES, np.moveaxis(angles, -1, 0), strict=False))
    for (first, second), angle in turns if back else turns[::-1]:
        cos, sin, x, y = np.cos(angle), np.sin(-angle if back else angle), parts[first], parts[second]
        parts[first], parts[second] = cos * x - sin * y, sin * x + cos * y
    return np.stack(np.broadcast_arrays(*parts), axis=-1)
