"""Whether a hole behaves like a solid: fluid does not cross a body's edge, but it crosses a shadow's."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.vectors import as_pairs, dot
from ..observations import Observations
from ..stencils import nearest, search_tree
from .holes import Hole

Nature = Literal["solid", "shadowed solid", "open", "crossed", "still"]

CROSSED = 0.35  # of the surrounding speed; a stream crosses a round patch of dropouts with 2 / π
DOUBTFUL = 0.4  # the same, along the worst stretch
STRETCH = 5  # points of an edge
PASSED = 0.6  # of what would cross the edge if the flow ignored it
STILL = 0.1  # of the flow's typical speed
TRAVEL = 4.0  # spacings that the flow covers between frames whose edges are compared, if frames allow it
RUNS = 12


class Solidity(NamedTuple):
    nature: Nature
    leak: float  # the mean speed of the fluid across the edge, over the speed around it
    worst: float  # the same, along the stretch of the edge that is crossed most
    holes: list[Hole]  # without the shadow, if one was cut off

    @property
    def is_body(self) -> bool:
        return self.nature in ("solid", "shadowed solid")

    @property
    def crossing(self) -> str:
        return f"fluid crosses its edge at {self.leak:.0%} of the surrounding speed"

    @property
    def verdict(self) -> str:
        """The verdict continues a sentence about the hole."""
        return {
            "solid": "behaves like a solid, as the fluid goes round it",
            "shadowed solid": "behaves like a solid with a shadow that runs to the border of the view",
            "open": "behaves like a solid, but runs out of the view, so that only a [[wall]] or a stated "
            "shape can describe it",
            "crossed": f"behaves like a shadow, dropouts or a fixed mask over a moving body: {self.crossing}",
            "still": "lies in fluid too still to tell a solid from a shadow or dropouts",
        }[self.nature]


def judge(holes: Sequence[Hole], runs: Sequence[Sequence[int]], speed: float) -> Solidity:
    """Each run indexes a hole before, at and after an instant. `speed` is the flow's typical one."""
    triples = [[holes[index] for index in run] for run in runs]
    found = _weigh([_crossing(run, run[1].seen) for run in triples], holes, speed)
    flanks = [_crossing(run, np.concatenate(run[1].flanks)) for run in triples if len(run[1].flanks[0])]
    if len(flanks) > len(runs) / 2 and (dark := _weigh(flanks, holes, speed)).nature == "crossed":
        lit = [hole if hole.in_view else hole.without_shadow() for hole in holes]
        cut = [[hole for index in run if (hole := lit[index])] for run in runs]
        crossings = [_crossing(run, run[1].seen) for run in cut if len(run) == 3]
        if len(crossings) > len(runs) / 2:
            found = _weigh(crossings, [hole for hole in lit if hole], speed)
            return found._replace(nature="shadowed solid") if found.is_body else dark
        return dark
    return found._replace(nature="open") if found.is_body and not any(h.in_view for h in holes) else found


def runs_of(count: int, data: Observations, most: int = RUNS) -> list[tuple[int, int, int]]:
    """A few runs that stand for so many frames. One or two frames cannot show a motion, and stand alone.

    The frames of a run lie far enough apart that the rounding of an edge to the nodes is no large speed.
    """
    travel = data.speed * data.sampling.interval / data.spacing
    stride = int(np.clip(TRAVEL / travel, 1, max(count // 20, 1))) if travel and count > 2 else 0
    middles = np.unique(np.linspace(stride, count - 1 - stride, most).astype(int))
    return [(middle - stride, middle, middle + stride) for middle in middles]


def _weigh(crossings: list[Array], holes: Sequence[Hole], speed: float) -> Solidity:
    from scipy.ndimage import median_filter

    across, undisturbed, around = np.hstack(crossings)
    scale = max(around.mean(), 1e-300)
    across = across.clip(-2 * scale, 2 * scale)
    leak = float(np.abs(across).mean() / scale)
    stretches = [
        median_filter(own / np.maximum(local, scale), STRETCH, mode="wrap") for own, _, local in crossings
    ]
    # What enters a shadow on one side leaves it on the other.
    worst = float(np.median([min(each.max(), -each.min()) for each in stretches]))
    # Little crosses a streak that lies along the stream, but that little is all that could.
    passed = across @ undisturbed > PASSED * (undisturbed @ undisturbed)
    crossed = leak > CROSSED or (passed and np.abs(undisturbed).mean() > STILL * scale)
    nature: Nature = "still" if scale < STILL * speed else "crossed" if crossed else "solid"
    return Solidity(nature, leak, worst, list(holes))


def _crossing(run: Sequence[Hole], which: Array) -> Array:
    """Gives three rows for these points of the edge, whose own velocity is V.

    They are (u - V)·n of the nearest vectors, the same of the mean flow round the hole, and the speed of that
    flow or of the edge.
    """
    before, hole, after = run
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
