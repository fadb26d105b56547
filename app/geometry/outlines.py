"""The `[[body]]` table of a body that changes shape: its outlines, and the checks that they must pass."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
from pydantic import BeforeValidator, InstanceOf, PositiveFloat, model_validator

from ..arrays import Array
from ..errors import InputError
from . import tracing
from .deforming import DeformingBody
from .motions import FEWEST_SAMPLES
from .stating import Attachment, WallTable
from .vectors import as_pairs

LOOP_WIDTHS = (0.002, 0.02)  # body lengths: a narrower loop is jitter, and a wider one never is
STRAY = 0.03  # body lengths, by which an outline may lie off those of the frames around it


class Traces(Attachment):
    """The columns x and y of a body's outlines, with their t or `frame`, and any velocity u and v."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        key = "t" if "t" in columns else "frame"
        names = [key, "x", "y"]
        if "u" in columns and "v" in columns:
            names += ["u", "v"]
        if missing := [name for name in names if name not in columns]:
            listed = ", ".join(missing).replace("frame", "t")
            raise ValueError(f"no column {listed}; outlines need t, x and y")
        arrays = [np.asarray(columns[name], float) for name in names]
        if arrays[1].ndim == 2 and arrays[0].ndim == 1:  # a row of points for each time
            arrays[0] = arrays[0].repeat(arrays[1].shape[1])
        if len({values.size for values in arrays}) > 1:
            raise ValueError(f"the columns {', '.join(names)} must be equally long")
        table = np.column_stack([values.ravel() for values in arrays])
        if not len(table) or not np.isfinite(table).all():
            raise ValueError("outlines must hold rows of finite numbers")
        super().__init__(dict(zip(names, table[np.argsort(table[:, 0], kind="stable")].T, strict=True)))
        self.timed = key == "t"
        self.times, self._starts = np.unique(self.arrays[key], return_index=True)

    def frames(self, real: str, imaginary: str) -> list[Array]:
        return np.split(self.arrays[real] + 1j * self.arrays[imaginary], self._starts[1:])


def _as_traces(vertices: Any) -> Any:
    return Traces(vertices) if hasattr(vertices, "keys") else vertices


class Outlines(WallTable):
    shape: Literal["outlines"]
    vertices: Annotated[InstanceOf[Traces], BeforeValidator(_as_traces)]
    material: bool = False
    thickness: PositiveFloat | None = None  # with it, the vertices are a centre line
    scale: float | tuple[float, float] = 1.0
    on_clock: bool = False  # a run sets this and the period
    period: PositiveFloat | None = None
    file: None = None  # these two are used up in reading, before validation
    number: None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not np.all(self.scale):
            raise ValueError("'scale' must not be zero")
        return self

    def wall(self) -> "DeformingBody | Self":
        """Outlines stay a table until they have been put on the vectors' clock."""
        return DeformingBody(self, _traced(self)) if self.on_clock and self.vertices.timed else self

    def matched(self, times: Array, period: float | None) -> "Outlines":
        """These outlines on the vectors' clock. If they have no times, there is one for each frame."""
        traces = self.vertices
        if not traces.timed:
            if len(traces.times) != len(times):
                numbers = np.setdiff1d(traces.times[:-1] + 1, traces.times)
                gap = f", and none numbered {numbers[0]:g}" if 0 < len(numbers) < len(times) else ""
                raise InputError(
                    f"{self.source or 'vertices'}: {len(traces.times):,} outlines{gap}, but the vectors have "
                    f"{len(times):,} frames; give one for each frame, or give the outlines a column t"
                )
            frames = np.searchsorted(traces.times, traces.arrays["frame"])
            traces = Traces(traces.arrays | {"t": times[frames]})
        return self.model_copy(update={"vertices": traces, "period": period, "on_clock": True})


def _crosses_itself(ring: Array) -> bool:
    """Jitter makes small loops where the points lie close, and across a thin tail. Those do not count."""
    line = shapely.LinearRing(as_pairs(ring))
    if line.is_simple:
        return False
    size = np.abs(ring - ring.mean()).max() * 2
    jitter = np.median(np.abs(np.diff(ring, 4))) / np.sqrt(70) if len(ring) > 20 else 0.0
    loops = shapely.get_parts(shapely.polygonize(shapely.get_parts(shapely.node(line))))
    widths = np.sort(2 * shapely.area(loops) / shapely.length(loops))[:-1]
    is_tangled = line.length > 4 * line.convex_hull.length
    return is_tangled or widths.max(initial=0) > size * np.clip(2 * jitter / size, *LOOP_WIDTHS)


def _alike_in_direction(frames: list[Array], table: Outlines) -> list[Array]:
    """Rings are made to run counter-clockwise, and centre lines to begin at the end where the first does."""
    if table.thickness:
        spans = np.array([frame[0, -1] - frame[0, 0] for frame in frames])
        turned = np.cumprod(np.sign((spans * np.append(spans[0], spans[:-1]).conj()).real))
    else:
        arms = (frame[0] - frame[0].mean() for frame in frames)
        turned = np.array([np.sum(own.conj() * np.roll(own, -1)).imag for own in arms])
    if table.material:
        turned[:] = turned.sum()
    return [frame[:, ::-1] if sign < 0 else frame for frame, sign in zip(frames, turned, strict=True)]


@lru_cache(maxsize=16)
def _traced(table: Outlines) -> tracing.Traced:
    """Checks the outlines, and smooths them. Settings are validated many times, but this is done once."""
    traces, (along, up) = table.vertices, np.broadcast_to(table.scale, 2)
    times, given = traces.times, "u" in traces.arrays

    def refuse(index: Any, fault: str) -> InputError:
        return InputError(f"{table.source or 'vertices'}: the outline at t = {times[index]:.6g} {fault}")

    if len(times) < FEWEST_SAMPLES:
        remedy = 'a body at rest is shape = "polygon"'
        need = f"its velocity needs at least {FEWEST_SAMPLES} frames, not {len(times)}"
        raise InputError(f"{table.source or 'vertices'}: {need}; {remedy}")
    parts = [traces.frames("x", "y"), *([traces.frames("u", "v")] if given else [])]
    frames = [along * frame.real + 1j * up * frame.imag for frame in map(np.array, zip(*parts, strict=True))]
    for index, (ring, *_) in enumerate(frames):
        if len(np.unique(ring)) < (2 if table.thickness else 3):
            raise refuse(index, "has too few points; all the points of one outline need the same t")
        if table.material and len(ring) != frames[0].shape[1]:
            counts = f"{len(ring)} points and the first has {frames[0].shape[1]}"
            raise refuse(index, f"has {counts}, so they are not the same points; remove 'material'")
        if not table.thickness and _crosses_itself(ring):
            remedy = "give its points in order, or a 'thickness' for a centre line"
            raise refuse(index, f"crosses itself; {remedy}")
    frames = _alike_in_direction(frames, table)
    order = np.arange(len(times))
    if table.period:  # a phase that comes round again is the same outline
        phases, order = np.unique(np.round((times - times[0]) / table.period % 1, 5) % 1, return_index=True)
        times = times[0] + table.period * phases
    clock, rings = tracing.Clock(times, table.period), [frames[index][0] for index in order]
    velocities = [frames[index][1] for index in order] if given else None
    if table.thickness:
        traced = tracing.trace_line(clock, rings, table.thickness, table.material, velocities)
    else:
        traced = tracing.trace(clock, rings, table.material, velocities)
    size = 2 * np.abs(traced.shape.modes.shapes[0]).max()
    if traced.misfits.max() > STRAY * size:
        remedy = "remove 'material' unless the points are the same in every frame" if table.material else ""
        fault = f"lies {traced.misfits.max() / size:.0%} of its length off any smooth motion"
        raise refuse(traced.misfits.argmax(), f"{fault}; {remedy or 'check it, and the order of the frames'}")
    return traced
