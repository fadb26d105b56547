"""Bodies that change shape: the `[[body]]` table of their outlines, and the wall that it makes."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, InstanceOf, PositiveFloat, model_validator

from ..arrays import Array
from ..errors import InputError
from ..wording import format_time
from . import tracing
from .harmonics import fit_deforming
from .motions import FEWEST_SAMPLES, frequency_of
from .space import norm
from .stating import Attachment, WallTable
from .walls import Features, Surface, Wall, require_units

LOOP_WIDTHS = (0.002, 0.02)  # body lengths: a narrower loop is jitter, and a wider one never is
STRAY = 0.03  # body lengths, by which an outline may lie off those of the frames around it
STATES = 4
CHUNK = 1024


class Traces(Attachment):
    """The columns x and y of a body's outlines, with their t or `frame`, and any velocity u and v."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        key = "t" if "t" in columns else "frame"
        names = [key, "x", "y", *(name for name in "uv" if "u" in columns and "v" in columns)]
        if missing := [name for name in names if name not in columns]:
            raise ValueError(
                f"no column {', '.join(missing).replace('frame', 't')}; outlines need t, x and y"
            )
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
        return DeformingBody(self) if self.on_clock and self.vertices.timed else self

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
            traces = Traces(
                traces.arrays | {"t": times[np.searchsorted(traces.times, traces.arrays["frame"])]}
            )
        return self.model_copy(update={"vertices": traces, "period": period, "on_clock": True})


def _vectors(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def _numbers(vectors: ArrayLike) -> Array:
    return np.asarray(vectors, float) @ np.array([1, 1j])


def _crosses_itself(ring: Array) -> bool:
    """Jitter makes small loops where the points lie close, and across a thin tail. Those do not count."""
    line = shapely.LinearRing(_vectors(ring))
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
            raise refuse(
                index, "crosses itself; give its points in order, or a 'thickness' for a centre line"
            )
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


class DeformingBody(Wall):
    """A body whose outline is known in each frame. Its panels follow its stations, and so its skin."""

    rigid = False
    remedy = "units, axes and times"

    def __init__(self, table: Outlines) -> None:
        from scipy.interpolate import CubicSpline

        self.table, self.source, self._times = table, table.source, table.vertices.times
        self._shape, misfits, self._stated = _traced(table)
        self.material = table.material or self._stated is not None
        self.jitter = float(np.sqrt(np.mean(misfits**2)))
        stations = np.linspace(0, 1, tracing.STATIONS + 1)
        self._shapes, self._stated_shapes = (
            CubicSpline(stations, np.vstack([modes.shapes.T, modes.shapes.T[:1]]), bc_type="periodic")
            for modes in (self._shape.modes, self._stated or self._shape.modes)
        )
        rings = self._shape.at(self._times[:: 1 + len(self._times) // 50])[:, ::2]
        self.length = float(np.abs(rings[:, None] - rings[..., None]).max(axis=(1, 2)).mean())

    @cached_property
    def frequencies(self) -> list[float]:  # type: ignore[override]
        """The beat is that of the leading mode of the wall's velocity."""
        if self.table.period:
            return [1 / self.table.period]
        t = np.linspace(self._times[0], self._times[-1], min(4 * len(self._times), 20_000))
        velocities = self.surface(t, 32).velocities.reshape(len(t), -1)
        leading = np.linalg.svd(velocities - velocities.mean(axis=0), full_matrices=False)[0][:, 0]
        return [frequency] if self.moves and (frequency := frequency_of(leading, np.ptp(t))) else []

    @cached_property
    def peak_speed(self) -> float:  # type: ignore[override]
        t = np.linspace(self._times[0], self._times[-1], 4 * len(self._times))
        peak = float(norm(self.surface(t, 128).velocities).max())
        return peak if peak * np.ptp(t) > 1e-6 * self.length else 0.0

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)
        times, usual = self._times, float(np.median(np.diff(self._times)))
        within = np.sum((times > first - usual / 2) & (times < last + usual / 2))
        if not self.table.period and (
            first < times[0] - usual / 20 or last > times[-1] + usual / 20 or within < 3
        ):
            ends = (format_time(t, usual / 20) for t in (times[0], times[-1], usual, first, last))
            cover = "its outlines cover t = {} to {}, {} apart, but the vectors t = {} to {}".format(*ends)
            raise InputError(f"{cover}; they miss frames, or have another clock")
        if self._stated:
            surface, rates = self.surface(times, 64), self._motion(times[:, None], (np.arange(64) + 0.5) / 64)
            stated, seen = (
                np.sum(v * surface.normals, axis=-1) for v in (surface.velocities, _vectors(rates))
            )
            if np.linalg.norm(stated - seen) > 0.5 * max(
                np.linalg.norm(seen), 0.2 * np.linalg.norm(surface.velocities)
            ):
                raise InputError("its u and v do not agree with how its outlines move; check their units")

    def missed_frames(self, first: float, last: float) -> str | None:
        times, usual = self._times, float(np.median(np.diff(self._times)))
        gaps = (np.diff(times) > 1.6 * usual) & (times[1:] > first) & (times[:-1] < last)
        if self.table.period or not gaps.any():
            return None
        start, end, step = (format_time(t, usual / 20) for t in (*times[gaps.argmax() :][:2], usual))
        return f"no outline lies between t = {start} and {end}, though most are {step} apart"

    def _on_modes(self, t: Array, shapes: Array, derivative: int = 0) -> Array:
        return np.einsum("...k,...k", self._shape.modes.amplitudes(t, derivative), shapes)

    def _motion(self, t: Array, positions: Array) -> Array:
        """The velocity of the stations. Only its normal part is measured, unless they are material."""
        _, turn = self._shape.frame(t)
        drift, turning = self._shape.frame(t, 1)
        shapes = self._shapes(positions)
        return drift + turning * self._on_modes(t, shapes) + turn * self._on_modes(t, shapes, 1)

    def _velocity(self, t: Array, positions: Array) -> Array:
        if self._stated is None:
            return _vectors(self._motion(t, positions))
        return _vectors(np.einsum("...k,...k", self._stated.amplitudes(t), self._stated_shapes(positions)))

    def _held(self, t: ArrayLike) -> Array:
        """A spline soon runs away beyond its data, so there the body stays as it last was."""
        t, first, period = np.asarray(t, float), self._times[0], self.table.period
        slack = self._times[1] - first
        return first + (t - first) % period if period else t.clip(first - slack, self._times[-1] + slack)

    def panels(self, t: Array, count: int, which: Array) -> Surface:
        t, middles, edges = self._held(t), (np.arange(count) + 0.5) / count, np.arange(count + 1) / count
        centre, turn = self._shape.frame(t)
        places = centre + turn * self._on_modes(t, self._shapes(middles)[which])
        chords = turn * self._on_modes(t, np.diff(self._shapes(edges), axis=0)[which])
        lengths = np.abs(chords)
        return Surface(
            _vectors(places), _vectors(-1j * chords / lengths), lengths, self._velocity(t, middles[which])
        )

    def pivot(self, t: ArrayLike) -> Array:
        """Moments are taken about the centroid of the outline."""
        return _vectors(self._shape.frame(self._held(t))[0])

    def _local(self, t: ArrayLike, places: ArrayLike) -> tuple[Array, Array]:
        """For every point, the amplitudes of the modes and its place in the body's frame."""
        times, which = np.unique(self._held(t), return_inverse=True)
        (centre, turn), which = self._shape.frame(times), which.reshape(np.shape(t))
        local = (_numbers(places) - centre[which]) / turn[which]
        return self._shape.modes.amplitudes(times).astype(np.float32)[
            np.broadcast_to(which, local.shape)
        ], local

    def _nearest(self, amplitudes: Array, local: Array) -> tuple[Array, Array]:
        """The signed distance of flat rows, and the position on the wall that is nearest to each."""
        shapes, count = self._shape.modes.shapes, tracing.STATIONS
        longest = np.abs(np.diff(shapes[0])).max()
        across, up = (part.astype(np.float32) for part in (shapes.real, shapes.imag))
        found = np.empty((2, len(local)))
        for start in range(0, len(local), CHUNK):
            own = amplitudes[start : start + CHUNK]
            z = local[start : start + CHUNK, None].astype(np.complex64)
            x, y = own @ across - z.real, own @ up - z.imag
            squares = x * x + y * y
            nearest = squares.argmin(axis=1)[:, None]
            # Beside a thin body the nearest station may lie on its far side, so there all edges are tried.
            close = np.take_along_axis(squares, nearest, 1)[:, 0] < longest**2
            for rows, steps in ((~close, np.arange(-2, 3)), (close, np.arange(-1, count + 2))):
                stations = (nearest[rows] + steps) % count
                picked = np.flatnonzero(rows)[:, None], stations
                distance, edge = _distance_from_chain(x[picked] + 1j * y[picked])
                found[:, start : start + CHUNK][:, rows] = distance, (stations[:, 1] + edge) / count % 1
        return found[0], found[1]

    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        amplitudes, local = self._local(t, places)
        return self._nearest(amplitudes.reshape(-1, amplitudes.shape[-1]), local.ravel())[0].reshape(
            local.shape
        )

    @cached_property
    def _reach(self) -> Array:
        """A box in the body's frame that always holds it."""
        swept = _vectors(
            self._shape.modes.at(np.linspace(self._times[0], self._times[-1], 3 * len(self._times)))
        )
        return np.array([swept.min(axis=(0, 1)), swept.max(axis=(0, 1))]) + np.outer(
            [-0.02, 0.02], self.length
        )

    def contains(self, t: ArrayLike, places: ArrayLike) -> Array:
        amplitudes, local = self._local(t, places)
        inside = np.asarray(
            ((_vectors(local) > self._reach[0]) & (_vectors(local) < self._reach[1])).all(axis=-1)
        )
        inside[inside] = self._nearest(amplitudes[inside], local[inside])[0] < 0
        return inside

    def velocity(self, t: ArrayLike, places: ArrayLike) -> Array:
        """The velocity of the nearest point of the wall."""
        amplitudes, local = self._local(t, places)
        positions = self._nearest(amplitudes.reshape(-1, amplitudes.shape[-1]), local.ravel())[1]
        return self._velocity(self._held(t), positions.reshape(local.shape))

    def features(self, times: Array) -> Features:
        """The states are the pose and the leading modes of the shape, with their rates."""
        pose, rates = (np.column_stack([part(times, order) for part in self._shape.pose]) for order in (0, 1))
        local = self._shape.modes.at(times) / self.length
        columns, sizes, _ = np.linalg.svd(_vectors(local - local.mean(axis=0)).reshape(len(times), -1), False)
        modes = columns[:, :STATES][:, sizes[:STATES] > max(0.05 * sizes[0], 1e-3 * np.sqrt(local.size))]
        rigid = np.hstack([pose, rates])
        # What moves by no more than jitter would only be noise to the network.
        rigid *= np.tile(np.ptp(pose, axis=0) > 2e-3 * np.array([self.length, self.length, 2]), 2)
        harmonics, amplitudes = fit_deforming(_vectors(local), _vectors(tracing.normals_of(local)))
        turns = _vectors(np.exp(1j * pose[:, 2:]) * (1, 1j))
        return Features(pose[:, :2], turns, np.hstack([rigid, modes]), harmonics, amplitudes)


def _distance_from_chain(corners: Array) -> tuple[Array, Array]:
    """The signed distance of the origin from each row's chain, and how many edges along it the foot lies.

    The first and the last corner serve only to give the normals at their neighbours.
    """
    starts, edges = corners[:, 1:-2], np.diff(corners[:, 1:-1])
    shares = (-(starts * edges.conj()).real / (edges * edges.conj()).real.clip(1e-30)).clip(0, 1)
    feet = starts + shares * edges
    rows, best = np.arange(len(corners)), np.abs(feet).argmin(axis=1)
    share, foot = shares[rows, best], feet[rows, best]
    before, own, after = (
        np.exp(1j * np.angle(corners[rows, best + k + 1] - corners[rows, best + k])) for k in range(3)
    )
    # Off a corner, the two edges that meet there decide the side together.
    heading = own + before * (share == 0) + after * (share == 1)
    return np.copysign(np.abs(foot), (foot * heading.conj()).imag), best + share
