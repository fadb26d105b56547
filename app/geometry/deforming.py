"""The wall of a body that changes shape, from its smoothed outlines."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import InputError
from ..wording import format_time
from . import tracing
from .harmonics import fit_deforming
from .motions import frequency_of
from .space import in_box, norm
from .vectors import as_complex, as_pairs, bounding_box
from .walls import Features, Surface, Wall, require_units

if TYPE_CHECKING:
    from .outlines import Outlines

STATES = 4
CHUNK = 1024


class DeformingBody(Wall):
    """A body whose outline is known in each frame. Its panels follow its stations, and so its skin."""

    rigid = False
    remedy = "units, axes and times"

    def __init__(self, table: "Outlines", traced: tracing.Traced) -> None:
        from scipy.interpolate import CubicSpline

        self.table, self.source, self._times = table, table.source, table.vertices.times
        self._shape, misfits, self._stated = traced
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
        frequency = frequency_of(leading, np.ptp(t)) if self.moves else None
        return [frequency] if frequency else []

    @cached_property
    def peak_speed(self) -> float:  # type: ignore[override]
        t = np.linspace(self._times[0], self._times[-1], 4 * len(self._times))
        peak = float(norm(self.surface(t, 128).velocities).max())
        return peak if peak * np.ptp(t) > 1e-6 * self.length else 0.0

    def check(self, first: float, last: float, si_units: bool = True) -> None:
        require_units(self.table.converted_from, si_units)
        times, usual = self._times, float(np.median(np.diff(self._times)))
        within = np.sum((times > first - usual / 2) & (times < last + usual / 2))
        falls_short = first < times[0] - usual / 20 or last > times[-1] + usual / 20 or within < 3
        if falls_short and not self.table.period:
            ends = (format_time(t, usual / 20) for t in (times[0], times[-1], usual, first, last))
            cover = "its outlines cover t = {} to {}, {} apart, but the vectors t = {} to {}".format(*ends)
            raise InputError(f"{cover}; they miss frames, or have another clock")
        if self._stated:
            self._check_stated_velocity()

    def _check_stated_velocity(self) -> None:
        """Across the wall, the velocity in the file must be about that at which the outlines move."""
        surface = self.surface(self._times, 64)
        rates = as_pairs(self._motion(self._times[:, None], (np.arange(64) + 0.5) / 64))
        stated, seen = (np.sum(own * surface.normals, axis=-1) for own in (surface.velocities, rates))
        size = max(np.linalg.norm(seen), 0.2 * np.linalg.norm(surface.velocities))
        if np.linalg.norm(stated - seen) > 0.5 * size:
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
            return as_pairs(self._motion(t, positions))
        return as_pairs(np.einsum("...k,...k", self._stated.amplitudes(t), self._stated_shapes(positions)))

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
        normals = as_pairs(-1j * chords / lengths)
        return Surface(as_pairs(places), normals, lengths, self._velocity(t, middles[which]))

    def pivot(self, t: ArrayLike) -> Array:
        """Moments are taken about the centroid of the outline."""
        return as_pairs(self._shape.frame(self._held(t))[0])

    def _local(self, t: ArrayLike, places: ArrayLike) -> tuple[Array, Array]:
        """Every point gets the amplitudes of the modes at its time, and its place in the body's frame."""
        times, which = np.unique(self._held(t), return_inverse=True)
        (centre, turn), which = self._shape.frame(times), which.reshape(np.shape(t))
        local = (as_complex(np.asarray(places, float)) - centre[which]) / turn[which]
        amplitudes = self._shape.modes.amplitudes(times).astype(np.float32)
        return amplitudes[np.broadcast_to(which, local.shape)], local

    def _nearest(self, amplitudes: Array, local: Array) -> tuple[Array, Array]:
        """Each place gets its signed distance, and the position on the wall that is nearest to it."""
        shape, amplitudes, local = local.shape, amplitudes.reshape(-1, amplitudes.shape[-1]), local.ravel()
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
        return found[0].reshape(shape), found[1].reshape(shape)

    def signed_distance(self, t: ArrayLike, places: ArrayLike) -> Array:
        return self._nearest(*self._local(t, places))[0]

    @cached_property
    def _reach(self) -> Array:
        """A box in the body's frame that always holds it."""
        times = np.linspace(self._times[0], self._times[-1], 3 * len(self._times))
        swept = as_pairs(self._shape.modes.at(times).ravel())
        return bounding_box(swept) + np.outer([-0.02, 0.02], self.length)

    def contains(self, t: ArrayLike, places: ArrayLike) -> Array:
        amplitudes, local = self._local(t, places)
        inside = in_box(as_pairs(local), *self._reach)
        inside[inside] = self._nearest(amplitudes[inside], local[inside])[0] < 0
        return inside

    def may_be_within(self, t: Array, places: Array, reach: float) -> Array:
        return in_box(as_pairs(self._local(t, places)[1]), self._reach[0] - reach, self._reach[1] + reach)

    def velocity(self, t: ArrayLike, places: ArrayLike) -> Array:
        """The velocity of the nearest point of the wall."""
        _, positions = self._nearest(*self._local(t, places))
        return self._velocity(self._held(t), positions)

    def features(self, times: Array) -> Features:
        """The states are the pose with its rate, and the leading modes of the shape."""
        pose, rates = (np.column_stack([part(times, order) for part in self._shape.pose]) for order in (0, 1))
        local = self._shape.modes.at(times) / self.length
        columns, sizes, _ = np.linalg.svd(as_pairs(local - local.mean(axis=0)).reshape(len(times), -1), False)
        modes = columns[:, :STATES][:, sizes[:STATES] > max(0.05 * sizes[0], 1e-3 * np.sqrt(local.size))]
        rigid = np.hstack([pose, rates])
        # What moves by no more than jitter would only be noise to the network.
        rigid *= np.tile(np.ptp(pose, axis=0) > 2e-3 * np.array([self.length, self.length, 2]), 2)
        harmonics, amplitudes = fit_deforming(as_pairs(local), as_pairs(tracing.normals_of(local)))
        turns = as_pairs(np.exp(1j * pose[:, 2:]) * (1, 1j))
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
