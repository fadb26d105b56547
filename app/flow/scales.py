"""The lengths over which a flow changes, and the speed of the stream far from its bodies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..data.stencils import triangulated
from ..geometry import Wall, inside_any, wall_distance
from ..geometry.meshes import on_a_sphere
from ..geometry.space import lattice, norm, points_at
from ..geometry.vectors import quarter_turn
from .settings import FlowSettings

RASTER, TRIANGULATED = {2: 200, 3: 40}, {2: 30_000, 3: 10_000}  # by the number of dimensions
DIRECTIONS, PROBES = 12, 4000
CORRELATIONS_PER_RECORD = {2: 7.0, 3: 3.0}  # in a unit length, by the number of dimensions
FEWEST_SPACINGS = {2: 20, 3: 5}  # in a unit length: shorter waves than the vectors show would only fit noise
ACTIVE_ENERGY = 0.8  # the active part is twice as wide as this share of the fluctuations' energy
CLEAR_OF_NOISE, FEWEST_ACTIVE = 4.0, 400  # deviations, and vectors
POLES, STEADY_FIT = (5, 8), 0.05
CLEAR_OF_BODY = 0.15  # body lengths
POTENTIAL_FIT = 0.02  # the median misfit, over the stream's speed, below which a flow counts as potential


def correlation_lengths(data: Observations, walls: Sequence[Wall], noise: float) -> Array:
    """The rows are vectors at right angles: along the flow's longest features, then its shortest across them.

    Each has the length r at which the structure function <|u(x + r) - u(x)|²> reaches a quarter of its value
    for unrelated places. More of the uniform flow round a feature lowers both alike, so r hardly depends on
    the size of the camera's window.
    """
    from scipy.ndimage import map_coordinates

    t, axes = data.times[len(data.times) // 2], len(data.space.axes)
    frame = data.select(data.sampling.around(t, PROBES)).sample(TRIANGULATED[axes])
    low, extent = frame.places.min(axis=0), np.ptp(frame.places, axis=0)
    nodes = lattice([np.linspace(0, size, RASTER[axes]) for size in extent])
    velocity = triangulated(frame.places - low, frame.velocity, nodes, rescale=axes == 3)
    velocity[inside_any(walls, points_at(t, low + nodes))] = np.nan
    probes = np.random.default_rng(0).choice(np.flatnonzero(np.isfinite(velocity[:, 0])), PROBES)
    floor = 2 * noise**2  # interpolation halves the variance of the noise
    level = floor + max(2 * velocity[probes].var(axis=0).sum() - floor, 0) / 4

    def length(direction: Array) -> float:
        reach = 0.5 / np.abs(direction / extent).max()
        lags = np.geomspace(reach / RASTER[2], reach, 24)
        cells = (nodes[probes] + lags[:, None, None] * direction) / extent * (RASTER[axes] - 1)
        images = velocity.T.reshape(-1, *[RASTER[axes]] * axes)
        components = [map_coordinates(image, cells.T[::-1], order=1, cval=np.nan).T for image in images]
        shifted = np.stack(components, axis=-1)
        squares = np.ma.masked_invalid(norm(shifted - velocity[probes]) ** 2).mean(axis=1).filled(0)
        return float(np.interp(level, np.maximum.accumulate(squares), lags))

    angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    fan = np.column_stack([np.cos(angles), np.sin(angles)])
    directions = fan if axes == 2 else np.vstack([np.eye(3), on_a_sphere(4 * DIRECTIONS)[: 2 * DIRECTIONS]])
    along = max(directions, key=length)
    if axes == 2:
        across = [quarter_turn(along)]
    else:
        shortest = min(fan @ np.linalg.svd(along[None])[2][1:], key=length)
        across = [shortest, np.cross(along, shortest)]
    return np.array([length(along) * along, *(max(length(own), data.spacing) * own for own in across)])


def mean_length(vectors: Array) -> float:
    return float(np.prod(norm(vectors)) ** (1 / len(vectors)))


def active_part(data: Observations, noise: float) -> Observations:
    """The vectors of the middle frame round where the flow varies. A small body is lost in a wide view."""
    frame = data.frame(len(data.times) // 2)
    energy = norm(frame.velocity - np.median(frame.velocity, axis=0)) ** 2
    energy = (energy - (CLEAR_OF_NOISE * noise) ** 2).clip(0) + 1e-300
    shares = [(1 - ACTIVE_ENERGY) / 2, (1 + ACTIVE_ENERGY) / 2]
    low, high = np.quantile(frame.places, shares, axis=0, weights=energy, method="inverted_cdf")
    reach = (high - low).clip(FEWEST_SPACINGS[len(low)] * data.spacing)
    inside = (np.abs(frame.places - (low + high) / 2) <= reach).all(axis=1)
    return frame.select(inside) if inside.sum() > FEWEST_ACTIVE else frame


def record_length(frame: Observations, walls: Sequence[Wall], noise: float) -> float:
    """The length that suits the model of a record in time is several correlation lengths of one frame."""
    axes, length = len(frame.space.axes), mean_length(correlation_lengths(frame, walls, noise))
    return max(CORRELATIONS_PER_RECORD[axes] * length, FEWEST_SPACINGS[axes] * frame.spacing)


class Stream(NamedTuple):
    """`doubt` is how far the vectors stray from what the estimate assumes, as a share of its speed."""

    velocity: Array
    doubt: float = 0.0


def free_stream(data: Observations, settings: FlowSettings) -> Stream:
    """The stream as the vectors show it, which is zero in still fluid."""
    # The drift that a body stirs up is no stream.
    if norm(data.stream) <= 0.1 * max((wall.peak_speed for wall in settings.walls), default=0):
        return Stream(0 * data.stream)
    if data.space.clock:
        return Stream(data.stream)
    is_unbounded = settings.bodies and not settings.wall and settings.data.symmetry_axis is None
    if is_unbounded and len(data.space.axes) == 2:
        # A view of one side of a body fits any stream, so the answer must not depend on the number of poles.
        coarse, fine = (_far_stream(data.sample(20_000), settings.bodies, poles) for poles in POLES)
        if coarse and fine and (change := norm(fine.velocity - coarse.velocity) / data.speed) < STEADY_FIT:
            return Stream(fine.velocity, max(fine.doubt, float(change)))
    speeds = norm(data.sample(100_000).velocity) / norm(data.stream)
    outside_wakes = speeds[speeds >= min(0.8, speeds.max())]
    return Stream(data.stream, float(np.ptp(np.percentile(outside_wakes, [25, 75]))))


def _far_stream(data: Observations, bodies: Sequence[Wall], poles: int) -> Stream | None:
    """The stream far from the bodies of a steady planar flow, if outside their wakes it is a potential flow.

    A body speeds up most of a small window, which biases any mean. So  u - iv = W + Σ a_k / (z - z_k)  is
    fitted instead, by least absolute deviations, with sources and vortices a_k at poles z_k in the bodies.
    """
    heading = data.stream @ (1, 1j) / norm(data.stream)
    clearance = CLEAR_OF_BODY * max(body.length for body in bodies)
    data = data.select(wall_distance(bodies, data.points) > clearance)
    z, conjugate = data.places @ (1, 1j), data.velocity @ (1, -1j)
    columns: list[Array] = [np.ones_like(z)]
    outside = np.ones(len(z), bool)
    for body in bodies:
        outline = body.surface(0.0, poles).places @ (1, 1j)
        columns += [body.length / (z - pole) for pole in outline.mean() + 0.8 * (outline - outline.mean())]
        arms = (z - outline.mean()) / (body.length * heading)
        outside &= (arms.real < 0.5) | (np.abs(arms.imag) > 1)
    if outside.sum() < 20 * len(columns):
        return None
    basis, weights = np.column_stack(columns), outside * 1.0
    for _ in range(20):
        solution = np.linalg.lstsq(basis * weights[:, None], conjugate * weights)[0]
        misfit = np.abs(basis @ solution - conjugate) / data.speed
        weights = outside / np.sqrt(misfit + 1e-3)
    if np.median(misfit[outside]) > POTENTIAL_FIT or abs(abs(solution[0]) / data.speed - 1) > 0.3:
        return None
    return Stream(np.array([solution[0].real, -solution[0].imag]), float(misfit.mean()))
