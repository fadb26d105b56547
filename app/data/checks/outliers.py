"""Outliers are found by the normalised median test of Westerweel and Scarano, made to spare thin layers."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...geometry import Wall
from ...geometry.space import norm, times_of
from ..findings import Finding, grade
from ..observations import Observations
from ..settings import DataSettings
from ..stencils import Grid, nearest, search_tree

AROUND = np.array([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column])
# The test's allowance for noise is 0.1 pixel in PIV: about twice the noise, and a few percent of the speed.
NOISE_ALLOWANCE = 2.0
SPEED_ALLOWANCE = 0.05
GROSS = 10  # thresholds; the step from a wall to the free stream stays below it
CLEAN = 0.002  # noise, as a share of the speed, that only a simulation stays below
BATCH = 50_000
GOOD, DOUBTFUL, FALSE = 0, 1, 2


def find_outliers(
    observations: Observations, bodies: Sequence[Wall], ignored: Array, noise: float, threshold: float
) -> Array:
    """The mask marks the vectors that disagree with their neighbours. The `ignored` ones take no part."""
    allowance = max(NOISE_ALLOWANCE * noise, SPEED_ALLOWANCE * observations.speed)
    verdicts = np.full(len(observations), GOOD, np.int8)
    sampling = observations.sampling
    for rows in sampling.groups():
        kept = ~ignored[rows] if ignored[rows].any() else slice(None)
        positions, velocity = (
            sampling.positions(observations.points[rows][kept]),
            observations.velocity[rows][kept],
        )
        if grid := sampling.grid_of(positions):
            verdicts[rows][kept] = _gridded(grid, velocity, allowance, threshold)
        else:
            verdicts[rows][kept] = _scattered(positions, velocity, allowance, threshold)
    false, doubtful = verdicts == FALSE, verdicts == DOUBTFUL
    # False vectors strike calm flow too, so suspects that lie only at edges and in steep layers are real.
    # Not so in PIV, known by its noisy grid, where those are just the places in which correlation fails.
    like_piv = noise > CLEAN * observations.speed and observations.sampling.grid is not None
    if not like_piv and np.count_nonzero(false) <= np.count_nonzero(doubtful) / 4:
        return false
    suspects = np.flatnonzero(doubtful)
    for body in bodies:
        doubtful[suspects[_held_by_wall(observations, suspects, body)]] = False
    return false | doubtful


def _held_by_wall(observations: Observations, rows: Array, body: Wall) -> Array:
    """The vector nearest a wall may follow the wall and not its neighbours."""
    t, xy = times_of(observations.points)[rows], observations.places[rows]
    cells = body.signed_distance(t, xy) / observations.spacing
    slip = norm(observations.velocity[rows] - body.velocity(t, xy)) / observations.speed
    return (cells < 1) & (slip < 0.3 + cells)


def check_outliers(outliers: Array, settings: DataSettings) -> Finding:
    share = float(outliers.mean())
    level = grade(share, 0.05, 0.25)
    fate = "" if settings.remove_outliers else ", which are kept as data.remove_outliers is false"
    fix = "" if level == "ok" else "; so many call for better seeding or larger interrogation windows"
    message = f"The median test rejects {outliers.sum():,} of the vectors ({share:.2%}){fate}{fix}."
    return Finding("outliers", level, message, share)


def _gridded(grid: Grid, velocity: Array, allowance: float, threshold: float) -> Array:
    image = np.pad(grid.image(velocity), ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    # A vector close to two of its four neighbours cannot be an outlier, which settles nearly all cheaply.
    close_x, close_y = (
        (np.diff(image, axis=axis) ** 2).sum(axis=0) < (threshold * allowance) ** 2 for axis in (2, 1)
    )
    close = close_x[1:-1, 1:].astype(np.int8) + close_x[1:-1, :-1] + close_y[1:, 1:-1] + close_y[:-1, 1:-1]
    suspects = np.flatnonzero(close[grid.row, grid.column] < 2)
    rows = grid.row[suspects, None] + 1 + AROUND[:, 0]
    columns = grid.column[suspects, None] + 1 + AROUND[:, 1]
    around = np.moveaxis(image[:, rows, columns], 0, -1)
    calm = norm(around.std(axis=1)) < allowance  # never beside a hole, where it is NaN
    verdicts = np.full(len(velocity), GOOD, np.int8)
    verdicts[suspects] = _judge(velocity[suspects], around, calm, allowance, threshold)
    whole = (verdicts[suspects] == DOUBTFUL) & np.isfinite(around).all(axis=(1, 2))
    stray = _off_trend(AROUND[None], around[whole], velocity[suspects[whole]], allowance, threshold)
    verdicts[suspects[whole][stray]] = FALSE
    return verdicts


def _scattered(positions: Array, velocity: Array, allowance: float, threshold: float) -> Array:
    verdicts = np.full(len(velocity), GOOD, np.int8)
    if len(velocity) > len(AROUND):
        tree = search_tree(positions)
        for start in range(0, len(velocity), BATCH):
            rows = slice(start, start + BATCH)
            _, neighbours = nearest(tree, positions[rows], len(AROUND), skip=1)
            verdicts[rows] = _judge(velocity[rows], velocity[neighbours], False, allowance, threshold)
        if len(suspects := np.flatnonzero(verdicts == DOUBTFUL)):
            _, neighbours = nearest(tree, positions[suspects], 2 * len(AROUND), skip=1)
            offsets = positions[neighbours] - positions[suspects, None]
            stray = _off_trend(offsets, velocity[neighbours], velocity[suspects], allowance, threshold)
            verdicts[suspects[stray]] = FALSE
    return verdicts


def _off_trend(offsets: Array, around: Array, own: Array, allowance: float, threshold: float) -> Array:
    """A vector is off the trend if its neighbours lie all round it, on a plane that it is far from."""
    offsets = offsets / (np.linalg.norm(offsets, axis=2).mean(axis=1)[:, None, None] + 1e-300)
    basis = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
    plane = np.linalg.pinv(basis) @ around
    misfit = np.median(norm(around - basis @ plane), axis=1)
    enclosed = np.linalg.norm(offsets.mean(axis=1), axis=1) < 0.4
    return enclosed & (norm(own - plane[:, 0]) > 2 * threshold * (misfit + allowance))


def _judge(own: Array, around: Array, calm: Array | bool, allowance: float, threshold: float) -> Array:
    """`own` is (n, 2) and `around` (n, 8, 2), with NaN for neighbours that are missing."""
    count = np.isfinite(around[..., 0]).sum(axis=1)
    median = np.stack([_median(around[..., component], count) for component in (0, 1)], axis=-1)
    scatter = _median(norm(around - median[:, None]), count)
    residual = norm(own - median) / (scatter + allowance) / threshold
    # A real layer, however thin, continues in two neighbours; a false vector does not.
    second_likest = np.sort(norm(around - own[:, None]), axis=1)[:, 1]
    alone = second_likest > threshold * (scatter / 2 + allowance)
    fails = (residual > 1) & alone & (count >= 3)
    certain = calm | (residual > GROSS)
    return np.where(fails, np.where(certain, FALSE, DOUBTFUL), GOOD)


def _median(values: Array, count: Array) -> Array:
    """The median is taken of each row's `count` finite values, which sorting puts first."""
    middle = np.column_stack([(count - 1) // 2, count // 2])
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1).mean(axis=1)
