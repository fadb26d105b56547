"""Turns outlines traced in each frame into one shape that changes smoothly in time.

Places are complex numbers here. The shape is  z(t, s) = c(t) + exp(i α(t)) Σ a_k(t) m_k(s),  where the pose
c, α is the best rigid fit, s goes once round the body, and the m_k are its proper orthogonal modes.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .motions import smoothing_spline
from .vectors import as_complex, as_pairs

STATIONS, SUBSAMPLES = 256, 4
MOST_MODES, SMALLEST_MODE = 40, 2e-6  # the second is a displacement, in body lengths
COHERENT = 0.6  # the share of a mode's variance that must be smooth in time, or else it is jitter
INCOHERENT_MODES = 4  # after so many, the rest are jitter too
FEWEST_CURVED = 12  # fewer vertices than this are corners, joined by straight lines
ROUNDS, BLUR = 6, 2.5  # the second is in stations
CAP = 8  # stations on either side of a plate's end
WAVES = 10  # round the body, in the displacement that carries the mean shape onto one outline
SEARCHED = 0.06  # of the way round: a traced point is matched no farther off, or it could change sides

Spline = Callable[[Array, int], Array]


class Clock(NamedTuple):
    times: Array
    period: float | None

    def smoothed(self, values: Array) -> Spline:
        """A spline through real `values`. In a periodic record the cycles before and after are the same."""
        if not self.period:
            return smoothing_spline(self.times, values)
        three_cycles = np.add.outer([-self.period, 0, self.period], self.times).ravel()
        return smoothing_spline(three_cycles, np.tile(values, 3))


class Modes(NamedTuple):
    """The first of the `shapes` (modes, stations) is the mean, and the others have an amplitude each."""

    shapes: Array
    splines: Sequence[Spline]

    def amplitudes(self, t: Array, derivative: int = 0) -> Array:
        constant = np.full(np.shape(t), float(derivative == 0))
        return np.stack([constant, *(spline(t, derivative) for spline in self.splines)], axis=-1)

    def at(self, t: Array) -> Array:
        return self.amplitudes(t) @ self.shapes


class Shape(NamedTuple):
    pose: Sequence[Spline]  # x, y and the angle
    modes: Modes

    def frame(self, t: Array, derivative: int = 0) -> tuple[Array, Array]:
        """The centre c and the turn exp(i α), or the rates of both."""
        x, y, angle = (spline(t, derivative) for spline in self.pose)
        turn = np.exp(1j * self.pose[2](t, 0))
        return x + 1j * y, 1j * angle * turn if derivative else turn

    def at(self, t: Array) -> Array:
        centre, turn = self.frame(t[:, None])
        return centre + turn * self.modes.at(t)


class Traced(NamedTuple):
    shape: Shape
    misfits: Array  # the root mean square distance of each frame's points from the shape
    velocity: Modes | None  # of the wall, if it was given


def trace(clock: Clock, rings: Sequence[Array], material: bool, velocities: Sequence[Array] | None) -> Traced:
    """The `rings` run counter-clockwise. `material` ones hold the same points of the body in every frame."""
    if material:
        positions = [_fractions(np.abs(_edges(np.array(rings))).mean(axis=0))] * len(rings)
    else:
        positions = _registered(rings)
    shape = _smooth(clock, _resampled(positions, rings))
    grading = _grading(shape.modes.shapes[0])
    positions = [np.interp(own, np.linspace(0, 1, len(grading)), grading) for own in positions]
    frames = _resampled(positions, rings)
    if not material:
        for number in range(ROUNDS):
            is_early = number < ROUNDS // 2
            guesses = _bent_mean(frames) if is_early else _smooth(clock, frames).at(clock.times)
            for index, (guess, ring) in enumerate(zip(guesses, rings, strict=True)):
                frames[index], positions[index] = _drawn_to(guess, ring, positions[index])
    shape = _smooth(clock, frames)
    matches = map(_match, shape.at(clock.times), rings, positions)
    misfits = np.array([np.sqrt(np.mean(heights**2)) for _, heights in matches])
    return Traced(shape, misfits, _denoised(clock, _resampled(positions, velocities)) if velocities else None)


def trace_line(
    clock: Clock, lines: Sequence[Array], thickness: float, material: bool, velocities: Sequence[Array] | None
) -> Traced:
    """The body is a plate of this `thickness` with round ends. Its centre `lines` all begin at one end.

    They are smoothed first, as rings that run there and back, since their jitter may exceed the thickness.
    """
    angles = 2 * np.pi * np.arange(STATIONS) / STATIONS
    shared = np.abs(np.diff(lines)).mean(axis=0) if material else None
    positions = [
        _fractions(np.append(np.abs(np.diff(line)) if shared is None else shared, 0)) for line in lines
    ]

    def resampled(columns: Sequence[Array]) -> Array:
        pairs = zip(positions, columns, strict=True)
        return np.array([np.interp((1 - np.cos(angles)) / 2, own, column) for own, column in pairs])

    smooth = _smooth(clock, frames := resampled(lines)).at(clock.times)
    normals, cap = normals_of(smooth), np.arange(-CAP, CAP + 1)
    for end in (0, STATIONS // 2):
        outward = smooth[:, [end]] - smooth[:, [end + CAP]]
        normals[:, end + cap] = outward / np.abs(outward) * np.exp(0.5j * np.pi * cap / CAP)
    misfits = np.sqrt(np.mean(((frames - smooth) * normals.conj()).real ** 2, axis=1))
    shape = _smooth(clock, smooth + thickness / 2 * normals)
    return Traced(shape, misfits, _denoised(clock, resampled(velocities)) if velocities else None)


def _edges(rings: Array) -> Array:
    return np.roll(rings, -1, axis=-1) - rings


def _fractions(lengths: Array) -> Array:
    lengths = lengths + 1e-9 * lengths.mean()  # so that a repeated point still comes after its twin
    return (np.cumsum(lengths) - lengths) / lengths.sum()


def normals_of(rings: Array) -> Array:
    chords = np.roll(rings, -1, axis=-1) - np.roll(rings, 1, axis=-1)
    return -1j * chords / np.abs(chords).clip(1e-300)


def _resampled(positions: Sequence[Array], values: Sequence[Array], curved: bool = True) -> Array:
    """Values at any positions round the body, averaged about each of its stations."""
    from scipy.interpolate import Akima1DInterpolator

    wanted = (np.arange(STATIONS * SUBSAMPLES) - (SUBSAMPLES - 1) / 2) / (STATIONS * SUBSAMPLES)
    rows = []
    for own, column in zip(positions, values, strict=True):
        own, order = np.unique(np.round(own, 9) % 1, return_index=True)
        if curved and len(own) >= FEWEST_CURVED:
            parts = np.tile(as_pairs(column)[order], (3, 1))
            fine = Akima1DInterpolator(np.add.outer([-1, 0, 1], own).ravel(), parts, method="makima")(wanted)
            rows.append(as_complex(fine))
        else:
            rows.append(np.interp(wanted, own, column[order], period=1))
    return np.reshape(rows, (-1, STATIONS, SUBSAMPLES)).mean(axis=-1)


def _registered(rings: Sequence[Array]) -> list[Array]:
    """Each point's share of the way round, from a start that stays at one place on the body."""
    from scipy.ndimage import gaussian_filter1d

    # Jitter lengthens an outline, and most where its points lie closest.
    blurred = (gaussian_filter1d(ring, max(len(ring) / 200, 0.01), mode="wrap") for ring in rings)
    positions = [_fractions(np.abs(_edges(ring))) for ring in blurred]
    spectra = np.fft.fft(_resampled(positions, rings, curved=False))
    spectra[:, 0] = 0
    waves, shifts, previous = np.fft.fftfreq(STATIONS, 1 / STATIONS), [], spectra[0]
    trials = np.arange(8 * STATIONS) / (8 * STATIONS)
    phases = np.exp(2j * np.pi * np.outer(trials, waves))
    for spectrum in spectra:
        # Likeness to the first frame keeps the start from drifting, and to the last one tells nose from tail.
        first, last = (phases @ (spectrum * other.conj()) for other in (spectra[0], previous))
        best = np.argmax(np.abs(first) + last.real / 2)
        shifts.append(trials[best])
        previous = spectrum * phases[best]
    return [(own - shift) % 1 for own, shift in zip(positions, shifts, strict=True)]


def _grading(ring: Array) -> Array:
    """Each station, and the closing one, gets a position that advances with both length and turning."""
    from scipy.ndimage import gaussian_filter1d

    edges = _edges(ring)
    turning = np.abs(gaussian_filter1d(np.angle(edges * np.roll(edges, 1).conj()), 2, mode="wrap"))
    bends = turning + np.roll(turning, -1)
    return np.append(_fractions(bends / bends.sum() + np.abs(edges) / np.abs(edges).sum()), 1)


def _rigid_fit(frames: Array) -> tuple[Array, Array]:
    """The centre and the angle of each frame. The angle is zero in the first."""
    weights = np.abs(_edges(frames)).mean(axis=0)
    centres = np.average(frames, axis=1, weights=weights)
    arms = frames - centres[:, None]
    return centres, np.unwrap(np.angle(arms @ (weights * arms[0].conj())))


def _smooth(clock: Clock, frames: Array) -> Shape:
    centres, angles = _rigid_fit(frames)
    pose = [clock.smoothed(values) for values in (centres.real, centres.imag, angles)]
    x, y, angle = (spline(clock.times, 0)[:, None] for spline in pose)
    return Shape(pose, _denoised(clock, (frames - x - 1j * y) * np.exp(-1j * angle)))


def _denoised(clock: Clock, frames: Array) -> Modes:
    """The modes that are smooth in time, less the jitter in their shapes.

    What they leave over is jitter. Each mode holds one frame's worth of it, so its spectrum round the body
    is known, and Wiener's filter  1 - jitter / mode  removes it.
    """
    from scipy.ndimage import gaussian_filter1d

    departures = frames - frames.mean(axis=0)
    columns, sizes, _ = np.linalg.svd(np.hstack([departures.real, departures.imag]), full_matrices=False)
    extent = np.abs(frames - frames.mean()).max() * np.sqrt(frames.size)
    splines, passed_over = [], 0
    for column in columns.T[: min(np.sum(sizes > SMALLEST_MODE * extent), MOST_MODES)]:
        spline = clock.smoothed(column)
        if np.sum((spline(clock.times, 0) - column) ** 2) < 1 - COHERENT:
            splines.append(spline)
        else:
            passed_over += 1
        if passed_over == INCOHERENT_MODES:
            break
    amplitudes = Modes(np.empty(0), splines).amplitudes(clock.times)
    shapes = np.linalg.lstsq(amplitudes, frames, rcond=1e-6)[0]
    left_over = np.abs(np.fft.fft(frames - amplitudes @ shapes)) ** 2
    per_frame = left_over.sum(axis=0) / max(len(frames) - len(shapes), 1)
    jitter = per_frame / np.sum(amplitudes**2, axis=0)[:, None]
    spectra = np.fft.fft(shapes)
    noise, power = (gaussian_filter1d(part, 2, mode="wrap") for part in (jitter, np.abs(spectra) ** 2))
    # A band only just above the jitter is more likely to be jitter too.
    gains = np.where(power > 2 * noise, 1 - noise / power.clip(1e-300), 0)
    return Modes(np.fft.ifft(spectra * gains), splines)


def _slow_waves(ring: Array, positions: Array) -> Array:
    """The longest waves along a ring's length, at these positions."""
    at_stations = np.append(_fractions(np.abs(_edges(ring))), 1)
    along = np.interp(positions * STATIONS, np.arange(STATIONS + 1), at_stations)
    return np.exp(2j * np.pi * np.outer(along, np.arange(-WAVES, WAVES + 1)))


def _bent_mean(frames: Array) -> Array:
    """The mean shape, bent smoothly towards each frame. Its nose and tail thus stay at the same stations."""
    centres, angles = _rigid_fit(frames)
    turns = np.exp(1j * angles)[:, None]
    local = (frames - centres[:, None]) / turns
    mean = local.mean(axis=0)
    waves = _slow_waves(mean, np.arange(STATIONS) / STATIONS)
    return centres[:, None] + turns * (mean + (waves @ np.linalg.lstsq(waves, (local - mean).T)[0]).T)


def _match(guess: Array, ring: Array, positions: Array) -> tuple[Array, Array]:
    """The position on the `guess` that lies beneath each traced point, and the point's height above it."""
    reach = round(SEARCHED * STATIONS)
    starts = (np.floor(positions * STATIONS).astype(int)[:, None] + np.arange(-reach, reach + 1)) % STATIONS
    edges = _edges(guess)[starts]
    offsets = (ring[:, None] - guess[starts]) / edges
    shares = offsets.real.clip(0, 1)
    # The search is drawn a little towards the last match, which keeps a point on its side of a thin tail.
    last_match = np.abs(edges[:, : reach + 1]).sum(axis=1, keepdims=True)
    drift = np.abs(np.cumsum(np.abs(edges), axis=1) - last_match)
    best = np.arange(len(ring)), np.argmin(np.abs((offsets - shares) * edges) + 0.1 * drift, axis=1)
    return (starts[best] + shares[best]) / STATIONS % 1, -offsets.imag[best] * np.abs(edges[best])


def _drawn_to(guess: Array, ring: Array, positions: Array) -> tuple[Array, Array]:
    """Moves the `guess` onto a traced ring: by a smooth displacement as far as that goes, then along normals.

    Only heights above the guess count, since a traced point says nothing of where it lies along the wall.
    """
    from scipy.ndimage import gaussian_filter1d

    # Without this blur, offsets along the normals would tie knots at a tip that is sharper than the jitter.
    guess = gaussian_filter1d(guess, BLUR, mode="wrap")
    positions, heights = _match(guess, ring, positions)
    normals = normals_of(gaussian_filter1d(guess, 2 * BLUR, mode="wrap"))
    stations = np.arange(STATIONS) / STATIONS
    across = _slow_waves(guess, positions) * np.interp(positions, stations, normals, period=1).conj()[:, None]
    design = np.hstack([across.real, -across.imag])
    stiffness = len(ring) * 1e-3 * np.tile(1 + np.arange(-WAVES, WAVES + 1) ** 2, 2)
    weights = np.linalg.solve(design.T @ design + np.diag(stiffness), design.T @ heights)
    bent = guess + _slow_waves(guess, stations) @ ((1, 1j) @ weights.reshape(2, -1))
    rest = _resampled([positions], [heights - design @ weights], curved=False)[0]
    return bent + gaussian_filter1d(rest, BLUR, mode="wrap") * normals, positions
