"""Where a flow's loss terms are evaluated, and which vectors are held out."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..geometry import Wall, wall_distance
from ..geometry.space import norm, places_of
from ..geometry.walls import Surface
from ..physics.equations import curl
from ..samplers.domain import systematic_rows
from .flow import Flow

WALL_POINTS, WALL_PANELS = 100_000, 4000
COLLOCATION_POINTS = 1_000_000
ADAPTED_POINTS = 100_000  # few enough for training to know the residual at each, and for a redraw to be quick
# How draws divide between everywhere, the vortices and the wall.
DATA_MIX = (0.4, 0.4, 0.2)
COLLOCATION_MIX = (0.5, 0.25, 0.25)
VORTICITY_NOISE, UNCAPPED_VORTICITY = 2.0, 0.6  # in deviations, and as a share of the whole
FEWEST_IN_VORTICES, SMALL_SHARE = 300, 0.08  # vectors of a frame, or this share of a small one
WALL_LAYER = 0.05  # body lengths
FADED = 10  # layers from a wall, beyond which lies a ten-thousandth of its weight


def measured_vorticity(observations: Observations) -> Array:
    """The vorticity along z in a plane, and its size in a volume."""
    vorticity = np.empty(len(observations))
    for rows in observations.sampling.groups():  # a whole record's gradients are as large as the record
        spin = np.nan_to_num(curl(observations.select(rows).sampling.gradients()))
        vorticity[rows] = spin[:, 0] if spin.shape[1] == 1 else norm(spin)
    return vorticity


def wall_points(
    flow: Flow, walls: Sequence[Wall], count: int, rng: np.random.Generator, depth: float = 0.0
) -> tuple[Array, Surface]:
    """Points on the walls in view, or on average `depth` body lengths off them, and the wall beneath each."""
    drawn, panels = [], []
    for wall in walls:
        which = rng.integers(WALL_PANELS, size=count // len(walls))
        heights = rng.exponential(depth * flow.scale_of(wall), (len(which), 1))
        times = rng.uniform(flow.span[0], flow.span[1], len(which))
        panels.append(wall.panels(times, WALL_PANELS, which))
        drawn.append(np.column_stack([times, panels[-1].places + heights * panels[-1].normals]))
    points, margin = np.vstack(drawn), 2 * flow.observations.spacing
    # A wall along the edge of the view still bounds the flow; one buried in another body does not.
    places = places_of(points)
    kept = ((places >= flow.region.low - margin) & (places <= flow.region.high + margin)).all(axis=1)
    if len(flow.walls) > 1:
        kept &= wall_distance(flow.walls, points) > -0.01 * margin
    return points[kept], Surface(*(np.concatenate(part)[kept] for part in zip(*panels, strict=True)))


def _normalised(weights: Array) -> Array:
    return weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))


def vortex_weights(flow: Flow) -> Array:
    """The vorticity beyond its noise. It is capped, or the wall's layer would leave nothing for the wake."""
    data = flow.observations
    strength = (np.abs(measured_vorticity(data)) - VORTICITY_NOISE * flow.noise / data.spacing).clip(0)
    some = np.random.default_rng(0).choice(strength, min(len(data), COLLOCATION_POINTS))
    # In a wide view, the whole wake may be less than the strongest hundredth of the vectors.
    most = np.quantile(some, UNCAPPED_VORTICITY, weights=some + 1e-30, method="inverted_cdf")
    weights = _normalised(np.minimum(strength, max(most, np.percentile(some, 99))))
    # Without vortices, a few false vectors would take all the weight, and the network would learn them.
    fewest = min(FEWEST_IN_VORTICES * len(flow.frame_times), SMALL_SHARE * len(data))
    weights = np.minimum(weights, 1 / fewest)
    return weights + (1 - weights.sum()) / len(weights)


def data_weights(flow: Flow, vortices: Array) -> Array:
    points = flow.observations.points
    layer = max([WALL_LAYER * flow.scale_of(wall) for wall in flow.walls] + [flow.observations.spacing])
    distance = wall_distance(flow.walls, points, FADED * layer)
    if (gap := distance.min()) > layer:  # the weight then fades from the nearest vector
        distance = wall_distance(flow.walls, points, gap + FADED * layer)
    near_wall = _normalised(np.exp(-distance.clip(0) / layer))
    return DATA_MIX[0] / len(points) + DATA_MIX[1] * vortices + DATA_MIX[2] * near_wall


def collocation_points(flow: Flow, vortices: Array, rng: np.random.Generator) -> Array:
    """Points at all times and in every gap, not only where vectors were measured."""
    training = flow.settings.training
    usual = ADAPTED_POINTS if training.sampler.adaptive or not flow.space.clock else COLLOCATION_POINTS
    count = training.collocation_points or usual
    everywhere, in_vortices, at_wall = (int(share * count) for share in COLLOCATION_MIX)
    data, domain = flow.observations, flow.domain
    cell = np.array([data.sampling.interval, *[data.spacing] * len(flow.space.axes)])
    shifts = rng.uniform(-0.5, 0.5, (in_vortices, len(cell))) * cell
    focused = domain.reflect(data.points[systematic_rows(vortices, in_vortices, rng)] + shifts)
    if flow.walls:
        focused = np.vstack([focused, wall_points(flow, flow.walls, at_wall, rng, WALL_LAYER)[0]])
    return np.vstack([domain.draw(everywhere, rng), focused[domain.contains(focused)]])
