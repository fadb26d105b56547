"""The lengths over which a flow changes, and the speed of the stream far from its bodies."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..geometry import Wall, inside_any, wall_distance
from ..geometry.space import lattice, norm, points_at
from ..geometry.walls import quarter_turn
from .settings import FlowSettings

RASTER, DIRECTIONS, PROBES = 200, 12, 4000
TRIANGULATED = 30_000
MULTIPOLES = 4
CLEAR_OF_BODY = 0.15  # body lengths
POTENTIAL_FIT = 0.02  # the median misfit, over the stream's speed, below which a flow counts as potential


def correlation_lengths(data: Observations, walls: Sequence[Wall], noise: float) -> Array:
    """The rows are two vectors at right angles: along the flow's longest features, and across them.

    Each has the length r at which the structure function <|u(x + r) - u(x)|²> reaches a quarter of its value
    for unrelated places. More of the uniform flow round a feature lowers both alike, so r hardly depends on
    the size of the camera's window.
    """
    from scipy.interpolate import griddata
    from scipy.ndimage import map_coordinates

    t = data.times[len(data.times) // 2]
    frame = data.select(data.sampling.around(t, PROBES)).sample(TRIANGULATED)
    low, extent = frame.places.min(axis=0), np.ptp(frame.places, axis=0)
    nodes = lattice([np.linspace(0, size, RASTER) for size in extent])
    velocity = griddata(frame.places - low, frame.velocity, nodes)
    velocity[inside_any(walls, points_at(t, low + nodes))] = np.nan
    probes = np.random.default_rng(0).choice(np.flatnonzero(np.isfinite(velocity[:, 0])), PROBES)
    floor = 2 * noise**2  # interpolation halves the variance of the noise
    level = floor + max(2 * velocity[probes].var(axis=0).sum() - floor, 0) / 4

    def length(direction: Array) -> float:
        reach = 0.5 / np.abs(direction / extent).max()
        lags = np.geomspace(reach / RASTER, reach, 24)
        cells = (nodes[probes] + lags[:, None, None] * direction) / extent * (RASTER - 1)
        images = velocity.T.reshape(-1, RASTER, RASTER)
        shifted = np.stack(
            [map_coordinates(image, cells.T[::-1], order=1, cval=np.nan).T for image in images], -1
        )
        squares = np.ma.masked_invalid(norm(shifted - velocity[probes]) ** 2).mean(axis=1).filled(0)
        return float(np.interp(level, np.maximum.accumulate(squares), lags))

    angles = np.pi * np.arange(DIRECTIONS) / DIRECTIONS
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    lengths = np.array([length(direction) for direction in directions])
    along = directions[lengths.argmax()]
    across = lengths[(lengths.argmax() + DIRECTIONS // 2) % DIRECTIONS]
    return np.array([lengths.max() * along, max(across, data.spacing) * quarter_turn(along)])


def far_stream(data: Observations, settings: FlowSettings) -> Array | None:
    """The stream far from the bodies of a steady planar flow, if outside their wakes it is a potential flow.

    A body speeds up most of a small window, which biases any mean. So  u - iv = W + Σ a_k / (z - z_0)^k  is
    fitted instead, by least absolute deviations, which pass over a wake.
    """
    bodies, is_planar = settings.body, settings.data.symmetry_axis is None
    if not (bodies and is_planar and data.stream.any()) or settings.wall or data.space.clock:
        return None
    data = data.sample(20_000)
    data = data.select(
        wall_distance(bodies, data.points) > CLEAR_OF_BODY * max(body.length for body in bodies)
    )
    z, conjugate = data.places @ (1, 1j), data.velocity @ (1, -1j)
    columns: list[Array] = [np.ones_like(z)]
    for body in bodies:
        centre = body.extremes(data.times[:1]).reshape(-1, 2).mean(axis=0) @ (1, 1j)
        columns += [(body.length / (z - centre)) ** order for order in range(1, MULTIPOLES + 1)]
    if len(z) < 20 * len(columns):
        return None
    basis, weights = np.column_stack(columns), np.ones(len(z))
    for _ in range(20):
        solution = np.linalg.lstsq(basis * weights[:, None], conjugate * weights)[0]
        misfit = np.abs(basis @ solution - conjugate)
        weights = (misfit + 1e-3 * data.speed) ** -0.5
    # Vectors on one side of a body cannot tell its circulation from a change in the stream.
    stream = solution[0]
    is_sound = np.median(misfit) < POTENTIAL_FIT * abs(stream) and abs(abs(stream) / data.speed - 1) < 0.3
    return np.array([stream.real, -stream.imag]) if is_sound else None


def stream_doubt(data: Observations, settings: FlowSettings) -> float:
    """How uncertain the stream's speed is if nothing states it: the spread of speeds outside the wakes."""
    if not data.stream.any() or far_stream(data, settings) is not None:
        return 0.0
    speeds = norm(data.sample(100_000).velocity) / norm(data.stream)
    return float(np.ptp(np.percentile(speeds[speeds > 0.8], [25, 75]))) if speeds.max() > 0.8 else 1.0
