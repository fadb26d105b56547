"""Whether a hole behaves like a solid: fluid does not cross a body's edge, but it crosses a shadow's."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Array
from ..observations import Observations
from ..stencils import nearest, search_tree
from .holes import Hole, as_pairs, dot

Nature = Literal["solid", "shadowed solid", "crossed", "still"]

CROSSED = 0.35  # of the surrounding speed; a stream crosses a round patch of dropouts with 2 / π
PASSED = 0.6  # of what would cross the edge if the flow ignored it
STILL = 0.1  # of the flow's typical speed
TRAVEL = 4.0  # spacings that the flow covers between frames whose edges are compared, if frames allow it
FRAMES = 12


class Solidity(NamedTuple):
    nature: Nature
    leak: float  # the mean speed of the fluid across the edge, over the speed around it
    holes: list[Hole]  # without the shadow, if one was cut off


def stride_for(observations: Observations, spacing: float) -> int:
    """Edges are compared this many frames apart, so that their rounding to the nodes is no large speed."""
    travel = observations.speed * observations.sampling.interval
    return int(np.clip(TRAVEL * spacing / travel, 1, max(len(observations.times) // 20, 1))) if travel else 1


def judge(holes: Sequence[Hole], runs: Sequence[Sequence[int]], speed: float) -> Solidity:
    """Each run indexes a hole before, at and after an instant. `speed` is the flow's typical one."""
    nature, leak = _nature([_crossing(*(holes[i] for i in run), holes[run[1]].seen) for run in runs], speed)
    flanks = [
        _crossing(*(holes[i] for i in run), np.concatenate(holes[run[1]].flanks))
        for run in runs
        if len(holes[run[1]].flanks[0])
    ]
    if len(flanks) > len(runs) / 2 and (dark := _nature(flanks, speed))[0] == "crossed":
        lit = [hole if hole.in_view else hole.without_shadow() for hole in holes]
        cut = [[hole for i in run if (hole := lit[i])] for run in runs]
        crossings = [_crossing(run[0], run[1], run[2], run[1].seen) for run in cut if len(run) == 3]
        if len(crossings) > len(runs) / 2 and (rest := _nature(crossings, speed))[0] == "solid":
            return Solidity("shadowed solid", rest[1], [hole for hole in lit if hole])
        nature, leak = dark
    return Solidity(nature, leak, list(holes))


def verdict_on(solidity: Solidity) -> str:
    """Continues a sentence about the hole."""
    crossing = f"fluid crosses its edge at {solidity.leak:.0%} of the surrounding speed"
    return {
        "solid": f"behaves like a solid ({crossing})",
        "shadowed solid": "behaves like a solid with a shadow that runs to the border of the view",
        "crossed": f"behaves like a shadow, dropouts or a fixed mask over a moving body: {crossing}",
        "still": "lies in fluid too still to tell a solid from a shadow or dropouts",
    }[solidity.nature]


def runs_of(count: int, stride: int) -> list[tuple[int, int, int]]:
    """A few runs that stand for so many frames. One or two frames cannot show a motion, and stand alone."""
    stride = min(stride, (count - 1) // 2)
    middles = np.unique(np.linspace(stride, count - 1 - stride, FRAMES).astype(int))
    return [(middle - stride, middle, middle + stride) for middle in middles]


def _nature(crossings: list[Array], speed: float) -> tuple[Nature, float]:
    across, undisturbed, around = np.hstack(crossings)
    scale = max(around.mean(), 1e-300)
    across = across.clip(-2 * scale, 2 * scale)
    leak = float(np.abs(across).mean() / scale)
    if scale < STILL * speed:
        return "still", leak
    # Little crosses a streak that lies along the stream, but that little is all that could.
    passed = across @ undisturbed > PASSED * (undisturbed @ undisturbed)
    return "crossed" if leak > CROSSED or (
        passed and np.abs(undisturbed).mean() > STILL * scale
    ) else "solid", leak


def _crossing(before: Hole, hole: Hole, after: Hole, which: Array) -> Array:
    """For these points of the edge: (u - V)·n of the nearest vectors, the same for the mean flow round
    the hole, and the speed of that flow or of the edge. V is the edge's own velocity."""
    edge, normals = hole.edge[which], hole.normals[which]
    drift, advance = 0j, np.zeros(len(edge))
    if duration := after.time - before.time:
        drift = (after.centre - before.centre) / duration
        advance = (_advance(hole, after) - _advance(hole, before))[which] / duration
    around = hole.velocities[nearest(search_tree(as_pairs(hole.places)), as_pairs(edge), 30)[1]] - drift
    across = np.median(dot(around[:, :3], normals[:, None]), axis=1) - advance
    stream = np.median(hole.velocities.real) + 1j * np.median(hole.velocities.imag) - drift
    speeds = np.maximum(np.quantile(np.abs(around), 0.75, axis=1), np.abs(advance))
    return np.array([across, dot(stream, normals), speeds])


def _advance(hole: Hole, other: Hole) -> Array:
    """How far the other edge lies outside this one, once their centres are made to meet."""
    from scipy.ndimage import gaussian_filter1d

    def keys(each: Hole) -> Array:
        # The normals keep the two sides of a thin tail apart.
        return np.hstack([as_pairs(each.edge - each.centre), 3 * each.spacing * as_pairs(each.normals)])

    match = search_tree(keys(other)).query(keys(hole))[1]
    shifts = (other.edge[match] - other.centre) - (hole.edge - hole.centre)
    return gaussian_filter1d(dot(shifts, hole.normals), 2, mode="wrap")
