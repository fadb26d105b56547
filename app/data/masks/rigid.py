"""A hole taken as a rigid body: its poses, the coordinates that move, and whether that explains it."""

from collections.abc import Sequence

import numpy as np
import shapely

from ...arrays import Array
from ...geometry.vectors import as_complex, as_pairs
from .fitting import BLURS, Fit, Poses, foot
from .holes import Hole, typical

ROUND = 0.35  # spacings; an outline that keeps this close to a circle does not show its angle
PATCH = 8  # spacings of the outline whose misfit is taken together
LEAST_MOTION = 0.06  # spacings by which a coordinate must shift the wall, as the root mean square
STEPS = 5


def register(holes: Sequence[Hole]) -> Fit:
    """A coarse fit in which every coordinate is free, save the angle of a round hole."""
    whole = [index for index, hole in enumerate(holes) if hole.in_view]
    start = holes.index(typical([holes[index] for index in whole]))
    poses = Poses(np.array([hole.centre for hole in holes]), np.zeros(len(holes)))
    order = symmetry(holes)
    turns = order is not None
    if order:
        poses.angles[whole] = np.unwrap(np.angle([_lobes(holes[index])[order] for index in whole])) / order
    template = shapely.segmentize(holes[start].polygon, holes[start].spacing / 2).exterior.coords[:-1]
    ring = poses.to_local(start, as_complex(template))
    for step, indices in ((1, range(start, len(holes))), (-1, range(start, -1, -1))):
        for index in indices:
            if not holes[index].in_view:
                last = index - step
                poses.shifts[index], poses.angles[index] = poses.shifts[last], poses.angles[last]
            if not holes[index].seen.all():
                _align(ring, holes[index], poses, index, turns)
    fit = Fit(holes, poses, start)
    fit.free[:] = np.array([True, True, turns]) & (len(holes) > 1)
    fit.anneal(BLURS[:1], 2 * STEPS)
    return fit


def symmetry(holes: Sequence[Hole]) -> int | None:
    """The lowest number of lobes that stands out in the outline, or None if it is round."""
    sizes = np.median([np.abs(_lobes(hole))[2:] / hole.spacing for hole in holes if hole.in_view], axis=0)
    return 2 + int(np.argmax(sizes > sizes.max() / 2)) if sizes.max() > ROUND else None


def _lobes(hole: Hole) -> Array:
    """The Fourier coefficients of the radius as a function of the polar angle; their phases turn with it."""
    arms = hole.edge - hole.centre
    sectors = np.angle(np.roll(arms, -1) / np.roll(arms, 1)) / 2
    return np.abs(arms) * sectors @ np.exp(1j * np.outer(np.angle(arms), range(7))) / np.pi


def _align(ring: Array, hole: Hole, poses: Poses, index: int, turns: bool) -> None:
    """Brings the ring onto the seen part of an edge, by the method of iterated closest points."""
    for _ in range(10):
        local = poses.to_local(index, hole.edge[hole.seen])
        feet = foot(ring, local)
        weights = 1 / np.hypot(feet.distances, np.median(np.abs(feet.distances)) + hole.spacing / 4)
        reach = np.abs(ring).max()
        levers = poses.levers(index, local, feet.normals) * (1, 1, turns / reach)
        x, y, arc = np.linalg.lstsq(levers * weights[:, None], feet.distances * weights, rcond=0.03)[0]
        poses.shifts[index] += x + 1j * y
        poses.angles[index] += arc / reach


def deformation(fit: Fit) -> float:
    """How far the worst patch of the edge strays from the rigid outline in a quarter of the frames.

    It is in spacings, and rounding to the nodes alone makes it up to 3/8.
    """
    ring = fit.ring
    arc = np.cumsum(np.abs(ring - np.roll(ring, 1)))
    count = max(int(arc[-1] / (PATCH * fit.spacing)), 4)
    patches, strays = (arc / arc[-1] * count).astype(int) % count, []
    for index in np.unique(np.linspace(0, len(fit.holes) - 1, 60).astype(int)):
        hole = fit.holes[index]
        feet = foot(ring, fit.poses.to_local(index, hole.edge[hole.seen]))
        own = [feet.distances[patches[feet.samples] == patch] for patch in range(count)]
        strays.append([abs(np.median(each)) if len(each) > 3 else 0.0 for each in own])
    return float(np.quantile(strays, 0.75, axis=0).max() / fit.spacing)


def refine(fit: Fit) -> None:
    """Chooses the origin, holds the coordinates that do not significantly move, and sharpens the fit.

    The origin is the point that the body turns about, if there is one, and otherwise its centroid.
    """
    fit.anneal(BLURS[1:4] if fit.free.any() else BLURS[1:2], STEPS)
    poses = fit.poses
    fit.move_origin(complex(*shapely.Polygon(as_pairs(fit.outline)).centroid.coords[0]))
    if _moving(fit)[2]:
        turns = np.exp(1j * poses.angles)
        turns -= turns.mean()
        pivot = -complex(np.vdot(turns, poses.shifts) / np.vdot(turns, turns))
        fit.move_origin(pivot)
        if _moving(fit)[:2].any():
            fit.move_origin(-pivot)
    fit.free[:] = _moving(fit)
    for free, column in zip(fit.free, poses.columns, strict=True):
        if not free:
            column[:] = np.median(column)
    # At rest the gap between the nodes stays wide, and only a blurred edge keeps to its middle.
    fit.anneal(BLURS[2:] if fit.free.any() else BLURS[2:5], STEPS)


def _moving(fit: Fit) -> Array:
    """A coordinate moves if it shifts the wall by more than rounding or its own jitter explains."""
    if not fit.free.any():
        return fit.free
    ring, columns = fit.ring, np.array(fit.poses.columns)
    steps = np.roll(ring, -1) - ring
    levers = fit.poses.levers(0, ring, -1j * np.exp(1j * np.angle(steps)))
    gains = np.sqrt(np.average(levers**2, axis=0, weights=np.abs(steps))) / fit.spacing
    shifts = columns.std(axis=1) * gains
    jitters = np.diff(columns, 2).std(axis=1) * gains / np.sqrt(6) if len(fit.holes) > 3 else 0.15
    return fit.free & (shifts > np.clip(2 * jitters, LEAST_MOTION, 1))
