"""What the vectors beside a rigid outline say of the wall: where it is, and whether it spins."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.motions import smoothing_spline
from ...geometry.vectors import as_pairs
from ..stencils import nearest, search_tree
from .fitting import Fit, Marks, foot

NEIGHBOURS = 16
NO_SLIP, NO_LAYER = 0.25, 0.85  # the speed at the outline, over that three spacings out
OVERSIZE = 0.8  # spacings
FRAMES = 60


class Layer(NamedTuple):
    slip: float  # the speed of the fluid along the outline, over that a little farther out
    depth: float  # how far inside the outline the vectors put the wall, in spacings
    marks: Marks  # where the speed along the wall extrapolates to zero
    spins: Array  # in each frame, the angular velocity of a round body

    @property
    def is_oversize(self) -> bool:
        """Whether the hole is larger than the body. A layer that is well resolved shows a finer margin."""
        return self.depth > (OVERSIZE / 2 if NO_SLIP < self.slip < NO_LAYER else OVERSIZE)


def measure_layer(fit: Fit, is_round: bool) -> Layer:
    """Round each vector next to the outline, the velocity relative to the body is fitted by

        u = a₀ + a₁ d + a₂ d² + a₃ s + a₄ s d + a₅ s² d,

    with d the distance from the outline and s that along it. It vanishes at about d = -a₀ / a₁. Along the
    wall that holds in a resolved boundary layer, and across it in any flow.
    """
    times = np.array([hole.time for hole in fit.holes])
    rates = [
        smoothing_spline(times, column)(times, 1) if free else np.zeros(len(times))
        for free, column in zip(fit.free, fit.poses.columns, strict=True)
    ]
    frames = range(0, len(times), 1 if is_round else 1 + len(times) // FRAMES)
    profiles = [_profiles(fit, frame, np.transpose(rates)[frame]) for frame in frames]
    spins = np.zeros(len(times))
    if is_round:
        rims = np.array([np.median(each.at_wall.imag) if len(each.at_wall) else 0.0 for each in profiles])
        profiles = [
            each._replace(at_wall=each.at_wall - 1j * rim, outer=each.outer - rim)
            for each, rim in zip(profiles, rims, strict=True)
        ]
        spins = rims / np.abs(fit.ring).mean()
    owners = np.repeat(frames, [len(each.outer) for each in profiles])
    feet, normals, heights, at_wall, slopes, outer, scatter = map(np.concatenate, zip(*profiles, strict=True))
    if not outer.any():
        return Layer(1.0, 0.0, fit.marks, spins)
    close = heights <= np.quantile(heights, 0.7)  # the shorter the extrapolation, the surer
    slip = _ratio(at_wall[close].imag, outer[close])
    part = np.imag if slip < NO_LAYER else np.real
    depth = _ratio(part(at_wall[close]), part(slopes[close]))
    shear = np.where(slopes.imag == 0, 1e-300, slopes.imag)
    offsets = -at_wall.imag / shear
    used = (np.abs(offsets) < 1) & (slip < 2 * NO_SLIP)
    # The error is that of the vectors, and that of extrapolating, which grows with the distance.
    errors = np.hypot(scatter[used] / shear[used], 0.02 + 0.3 * (heights - offsets)[used] ** 2)
    errors *= np.sqrt(NEIGHBOURS)  # marks share their vectors, and so their errors
    places = feet[used] + offsets[used] * fit.spacing * normals[used]
    return Layer(slip, depth, Marks(owners[used], places, errors * fit.spacing), spins)


def _ratio(values: Array, references: Array) -> float:
    """The median of values / references, in which each counts as much as its reference is large."""
    used = references != 0
    if not used.any():
        return 0.0
    ratios, weights = values[used] / references[used], np.abs(references[used])
    return float(np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf"))


class _Profiles(NamedTuple):
    """A row for each vector next to the outline. Velocities are across + i along it; heights in spacings."""

    feet: Array
    normals: Array
    heights: Array
    at_wall: Array
    slopes: Array
    outer: Array  # along the wall, of the farthest neighbours
    scatter: Array


def _profiles(fit: Fit, frame: int, rate: Array) -> _Profiles:
    hole, poses = fit.holes[frame], fit.poses
    feet = foot(fit.ring, poses.to_local(frame, hole.places))
    normals, heights = feet.normals * np.exp(1j * poses.angles[frame]), feet.distances / fit.spacing
    on_wall = hole.places - feet.distances * normals
    carried = rate[0] + 1j * rate[1] + 1j * rate[2] * (on_wall - poses.shifts[frame])
    relative = (hole.velocities - carried) / normals
    anchors = np.flatnonzero(np.abs(heights) < 1)
    # Neighbours are sought round a place farther out, so that they span three rows.
    middles = as_pairs(on_wall + fit.spacing * normals)[anchors]
    around = nearest(search_tree(as_pairs(hole.places)), middles, NEIGHBOURS)[1]
    d = heights[around]
    s = ((hole.places[around] - hole.places[anchors, None]) / normals[anchors, None]).imag / fit.spacing
    same_side = ((normals[around] / normals[anchors, None]).real > 0.5) & (d > -1)
    weights = same_side / (0.3 + d**2 + s**2)
    basis = np.stack([np.ones_like(d), d, d**2, s, s * d, s**2 * d], axis=-1) * weights[..., None]
    values = relative[around] * weights
    terms = (np.linalg.pinv(basis) @ values[..., None])[..., 0]
    misfit = np.linalg.norm((values - (basis @ terms[..., None])[..., 0]).imag, axis=1)
    farthest = np.take_along_axis(relative[around].imag, np.argsort(d * same_side)[:, -3:], axis=1)
    rows = (on_wall[anchors], normals[anchors], heights[anchors], terms[:, 0], terms[:, 1])
    columns = (*rows, np.median(farthest, axis=1), misfit / weights.max(axis=1))
    return _Profiles(*(column[same_side.sum(axis=1) > NEIGHBOURS / 2] for column in columns))
