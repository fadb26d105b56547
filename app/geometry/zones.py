"""Named regions that split the points of a problem for the zonal diagnostics."""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pydantic import Field, field_validator, model_validator

from ..arrays import Array
from ..errors import InputError
from ..schema import Settings, unknown_name
from .shapes import check_simple
from .space import norm
from .walls import Wall, swept_box

Range = tuple[float, float]
WHOLE = "all"  # stands beside the zones' names for the whole domain

# In body lengths. With these the plunging foil of the study gets -1 < x < 1, |y| < 0.5.
STREAMWISE_MARGIN = 0.5
CROSSWISE_MARGIN = 0.25
SMALLEST_HALF_WIDTH = 0.5
# A mean stream within about 6 degrees of an axis is taken to follow it.
AXIS_TOLERANCE = 0.1


class Zone(Settings):
    """A box on any inputs, a polygon in x and y, or with neither, everything else."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")
    title: str | None = None
    box: dict[str, Range] | None = None
    polygon: tuple[tuple[float, float], ...] | None = None

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if name == WHOLE:
            raise ValueError(f"the name '{WHOLE}' stands for the whole domain; choose another")
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.box is not None and self.polygon is not None:
            raise ValueError("give a zone either 'box' or 'polygon'")
        for name, (low, high) in (self.box or {}).items():
            if low >= high:
                raise ValueError(f"box.{name} must be [low, high], not [{low:g}, {high:g}]")
        if self.polygon is not None:
            check_simple(np.array(self.polygon), "polygon")
        return self

    @property
    def is_catch_all(self) -> bool:
        return not self.box and self.polygon is None

    def contains(self, columns: dict[str, Array]) -> Array:
        """Edges belong to the zone."""
        if self.polygon is not None:
            return shapely.intersects_xy(shapely.Polygon(self.polygon), columns["x"], columns["y"])
        inside = np.ones(len(next(iter(columns.values()))), dtype=bool)
        for name, (low, high) in (self.box or {}).items():
            inside &= (columns[name] >= low) & (columns[name] <= high)
        return inside


class Zones:
    """A partition: a point belongs to the first zone that holds it, or else to the catch-all."""

    def __init__(self, zones: Sequence[Zone], inputs: Sequence[str] = ("t", "x", "y")) -> None:
        self.inputs = tuple(inputs)
        self.zones = list(zones)
        if not any(zone.is_catch_all for zone in zones):
            self.zones.append(Zone(name="rest"))
        self.names = [zone.name for zone in self.zones]
        titles = (f"{zone.name} ({zone.title})" if zone.title else zone.name for zone in self.zones)
        self.titles = dict(zip(self.names, titles, strict=True))
        if sum(zone.is_catch_all for zone in zones) > 1:
            raise InputError("zone: only one zone may have neither 'box' nor 'polygon'")
        for zone in self.zones:
            if self.names.count(zone.name) > 1:
                raise InputError(f"zone: the name '{zone.name}' is used twice")
            for name in ("x", "y") if zone.polygon else zone.box or ():
                if name not in self.inputs:
                    raise InputError(f"zone '{zone.name}': {unknown_name('input', name, self.inputs)}")

    def __len__(self) -> int:
        return len(self.zones)

    def label(self, points: ArrayLike) -> Array:
        """The index into `names` of each row of `points`, whose columns are `inputs`."""
        columns = dict(zip(self.inputs, np.asarray(points).T, strict=True))
        labels = np.empty(len(columns[self.inputs[0]]), dtype=np.int32)
        for index, zone in sorted(enumerate(self.zones), key=lambda z: (not z[1].is_catch_all, -z[0])):
            labels[zone.contains(columns)] = index
        return labels


def default_zones(
    bodies: Sequence[Wall], t_range: Range, ranges: Sequence[Range], stream_velocity: ArrayLike
) -> list[Zone]:
    """Z1 round the bodies, Z2 downstream of it and Z3 elsewhere.

    Without a stream, Z2 surrounds Z1. Without a body in view, Z1 is the upstream third of a band
    along the middle of the window.
    """
    stream = np.asarray(stream_velocity, dtype=float)
    axes = stream_axes(stream)
    corners = np.array(list(product(*ranges))) @ axes.T
    window = np.array([corners.min(axis=0), corners.max(axis=0)])
    near = _body_box(bodies, t_range, axes, bool(stream.any())) if bodies else None
    titles = ("body", "wake")
    if near is None or (near[0] >= window[1]).any() or (near[1] <= window[0]).any():
        fractions = [[-0.01, 0.25], [1 / 3, 0.75]] if stream.any() else [[1 / 3, 1 / 3], [2 / 3, 2 / 3]]
        near = window[0] + (window[1] - window[0]) * np.array(fractions)[:, [0, 1, 1][: len(axes)]]
        titles = ("upstream", "downstream") if stream.any() else ("centre", "surround")
    if stream.any():
        beyond = max(window[1, 0], near[1, 0]) + 0.01 * np.ptp(window[:, 0])
        wake = np.column_stack([[near[1, 0], beyond], near[:, 1:]])
    else:
        wake = near + np.outer([-0.5, 0.5], near[1] - near[0])
    return [
        _rectangle("Z1", titles[0], near, axes),
        _rectangle("Z2", titles[1], wake, axes),
        Zone(name="Z3", title="outer"),
    ]


def wall_zones(wall: Wall, depth: float) -> list[Zone]:
    """Z1 lies within `depth` of an open wall, Z2 within four times that, and Z3 elsewhere."""
    places = wall.surface(0.0).places

    def band(name: str, title: str, width: float) -> Zone:
        if wall.dimensions == 3:
            return _rectangle(
                name, title, np.array([places.min(axis=0) - width, places.max(axis=0) + width]), np.eye(3)
            )
        outline = shapely.LineString(places).buffer(width).simplify(width / 20).exterior
        return Zone(name=name, title=title, polygon=shapely.get_coordinates(outline).tolist())

    return [band("Z1", "wall", depth), band("Z2", "layer", 4 * depth), Zone(name="Z3", title="outer")]


def stream_axes(stream: Array) -> Array:
    """Unit rows along and across the stream. In space they are the nearest axes."""
    if len(stream) == 3:
        return np.roll(np.eye(3), -np.abs(stream).argmax(), axis=0) * (
            1 if stream.max() >= -stream.min() else -1
        )
    along = np.where(np.abs(stream) > AXIS_TOLERANCE * norm(stream), stream, 0.0)
    along = along / norm(along) if along.any() else np.array([1.0, 0.0])
    return np.array([along, [-along[1], along[0]]])


def _body_box(bodies: Sequence[Wall], t_range: Range, axes: Array, has_stream: bool) -> Array:
    length = max(body.length for body in bodies)
    low, high = swept_box(bodies, t_range, axes)
    across = CROSSWISE_MARGIN if has_stream else STREAMWISE_MARGIN
    margins = length * np.array([STREAMWISE_MARGIN, across, across][: len(axes)])
    half = np.maximum((high - low) / 2 + margins, SMALLEST_HALF_WIDTH * length)
    return np.round(((low + high) / 2 + np.outer([-1, 1], half)) / length, 4) * length


def _rectangle(name: str, title: str, box: Array, axes: Array) -> Zone:
    if axes.all():
        return Zone(
            name=name, title=title, polygon=(box[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]] @ axes).tolist()
        )
    return Zone(
        name=name, title=title, box=dict(zip("xyz", np.sort(box @ axes, axis=0).T.tolist(), strict=False))
    )
