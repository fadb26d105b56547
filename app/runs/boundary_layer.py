"""Whether the vectors resolve a body's boundary layer, so that its friction can be measured."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..data.neighbours import search_tree
from ..geometry import Body
from ..physics.loads import Sample, Surface, space_time
from .flow import Flow

WIDEST_GAP = 1.3  # viscous lengths; farther out, a laminar profile is no longer near its tangent at the wall
MOST_SLIP = 0.85
BLASIUS = 0.664


class BoundaryLayer(NamedTuple):
    thickness: float  # the viscous length: sqrt(ν L / U), or sqrt(2 ν / ω) if that is less
    gap: float  # from the wall to the nearest vectors, on its better-seen parts
    slip: float  # the speed past the wall of those vectors, over that of vectors farther out

    @property
    def resolved(self) -> bool:
        return self.gap <= WIDEST_GAP * self.thickness and self.slip <= MOST_SLIP

    @property
    def cause(self) -> str:
        if self.gap > WIDEST_GAP * self.thickness:
            return f"the nearest vectors lie {self.gap / self.thickness:.1f} viscous lengths from the wall"
        return "the vectors nearest the wall have not slowed down"

    def laminar_shear(self, sample: Sample, flow: Flow, body: Body, surface: Surface, times: Array) -> Array:
        """The shear that Blasius's layer would have under the flow outside it."""
        outside = surface.places + 3 * self.gap * surface.normals
        f = sample(space_time(times, outside))
        slip = np.stack([f["u"], f["v"]], -1).reshape(outside.shape) - body.velocity(times[:, None], outside)
        along = np.sum(slip * surface.normals[..., ::-1] * (-1, 1), axis=-1)
        return BLASIUS * flow.equations.density * flow.equations.viscosity * along / self.thickness


@lru_cache(maxsize=16)
def boundary_layer(flow: Flow, body: Body) -> BoundaryLayer:
    """Measured on the vectors of a few frames, in the body's own frame."""
    data, outline = flow.observations, body.outline(200)
    frames = [data.sample(200_000)] if data.sparse else map(data.frame, data.spread_frames(8))
    measured = []
    for frame in frames:
        t, places = frame.points[:, 0], frame.points[:, 1:]
        speeds = np.linalg.norm(frame.velocity - body.velocity(t, places), axis=1)
        tree = search_tree(body.to_local(t, places))
        gap, nearest = tree.query(outline.points)
        farther = tree.query(outline.points + 12 * np.quantile(gap, 0.15) * outline.normals)[1]
        measured.append([gap, speeds[nearest], speeds[farther]])
    gap, inner, outer = np.hstack(measured)
    seen = gap <= np.quantile(gap, 0.15) + data.spacing  # the rest of the wall is in a shadow
    typical = float(np.median(gap[seen]))
    speed = np.sqrt(np.mean(outer**2))
    rate = max([speed / body.length, *(np.pi * each for each in body.repeat_frequencies)])
    thickness = np.sqrt(flow.equations.viscosity / max(rate, 1e-30))
    return BoundaryLayer(float(thickness), typical, float(inner[seen].sum() / (outer[seen].sum() or 1)))
