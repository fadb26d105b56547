"""Outliers are found by the normalised median test of Westerweel and Scarano, made to spare thin layers."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ...arrays import Array
from ...geometry import Wall
from ...geometry.space import norm, places_of, times_of
from ..findings import Finding, grade
from ..observations import Observations
from ..settings import DataSettings
from ..stencils import Grid, nearest, search_tree

NEIGHBOURS = 8  # of a scattered vector
# The test's allowance for noise is 0.1 pixel in PIV: about twice the noise, and a few percent of the speed.
NOISE_ALLOWANCE = 2.0
SPEED_ALLOWANCE = 0.05
GROSS = 10  # thresholds; the step from a wall to the free stream stays below it
CLEAN = 0.002  # noise, as a share of the speed, that only a simulation stays below
LAYER = 1.5  # spacings from a wall within which a vector may follow it, and not its neighbours
BACKFLOW = 0.3  # of the outer velocity; the reversed flow under a separated layer is slower
BATCH = 50_000
# Where false vectors lie side by side, some show only once their neighbours are gone. Later passes have
# a higher threshold, so that they do not eat into a steep layer.
PASSES = (1.0, 1.5, 1.5)
GOOD, HELD, DOUBTFUL, FALSE = range(4)


def find_outliers(
    observations: Observations, walls: Sequence[Wall], ignored: Array, noise: float, threshold: float
) -> Array:
    """The mask marks the vectors that disagree with their neighbours. The `ignored` ones take no part."""
    allowance = max(NOISE_ALLOWANCE * noise, SPEED_ALLOWANCE * observations.speed)
    verdicts = np.full(len(observations), GOOD, np.int8)
    sampling = observations.sampling
    for rows in sampling.groups():
        kept = ~ignored[rows] if ignored[rows].any() else slice(None)
        group = observations.select(rows).select(kept)
        points, velocity = group.points, group.velocity
        positions = sampling.positions(points)
        if grid := sampling.grid_of(positions):
            found, medians = _gridded(grid, velocity, allowance, threshold)
        else:
            found, medians = _scattered(positions, velocity, allowance, threshold)
        if len(suspects := np.flatnonzero(found == DOUBTFUL)):
            own, outer, t = velocity[suspects], medians[suspects], times_of(points)[suspects]
            places, tolerance = places_of(points)[suspects], threshold * allowance
            # A steady field may well end at fixed walls that nobody has declared.
            held = _in_layer(own, outer, tolerance) & (not observations.space.clock)
            for wall in walls:
                carried = wall.velocity(t, places)
                near = wall.signed_distance(t, places) < LAYER * sampling.spacing
                held |= near & _in_layer(own - carried, outer - carried, tolerance)
            found[suspects[held]] = HELD
        verdicts[rows][kept] = found
    false = verdicts == FALSE
    # False vectors strike calm flow too, so suspects that lie only at edges and in steep layers are real.
    # Not so in PIV, known by a noisy grid or a mean's statistics: its correlation fails in just those places.
    noisy_grid = noise > CLEAN * observations.speed and sampling.grid is not None
    is_mean = bool({"uu", "sigma_u"} & set(observations.names)) and not observations.space.clock
    if not (noisy_grid or is_mean) and np.count_nonzero(false) <= np.count_nonzero(verdicts) / 5:
        return false
    return verdicts >= DOUBTFUL


def _in_layer(own: Array, outer: Array, tolerance: float) -> Array:
    """A vector in a boundary layer too thin to resolve lies between rest and the `outer` velocity."""
    share = (own * outer).sum(axis=1) / (outer**2).sum(axis=1).clip(1e-300)
    return norm(own - share.clip(-BACKFLOW, 1)[:, None] * outer) < tolerance


def check_outliers(outliers: Array, settings: DataSettings) -> Finding:
    share = float(outliers.mean())
    level = grade(share, 0.05, 0.25)
    fate = "" if settings.remove_outliers else ", which are kept as data.remove_outliers is false"
    fix = "" if level == "ok" else "; so many call for better seeding or larger interrogation windows"
    message = f"The median test rejects {outliers.sum():,} of the vectors ({share:.2%}){fate}{fix}."
    return Finding("outliers", level, message, share)


def _gridded(grid: Grid, velocity: Array, allowance: float, threshold: float) -> tuple[Array, Array]:
    """Each vector gets a verdict, and each suspect the median of its neighbours."""
    image = np.pad(grid.image(velocity), [(0, 0)] + [(1, 1)] * len(grid.axes), constant_values=np.nan)
    steps = np.array([step for step in product((-1, 0, 1), repeat=len(grid.axes)) if any(step)])
    nodes = np.ravel_multi_index([index + 1 for index in grid.nodes], image.shape[1:])
    strides = np.array(image.strides[1:]) // image.itemsize
    image = image.reshape(len(image), -1)
    # A vector close to two of its nearest neighbours cannot be an outlier, which settles nearly all cheaply.
    close = np.zeros(len(velocity), np.int8)
    for stride in strides:
        alike = ((image[:, stride:] - image[:, :-stride]) ** 2).sum(axis=0) < (threshold * allowance) ** 2
        close += alike[nodes].astype(np.int8) + alike[nodes - stride]
    suspects = np.flatnonzero(close < 2)
    verdicts, medians = np.full(len(velocity), GOOD, np.int8), np.empty_like(velocity)
    for leniency in PASSES:
        own = velocity[suspects]
        around = np.moveaxis(image[:, nodes[suspects, None] + steps @ strides], 0, -1)
        calm = norm(around.std(axis=1)) < allowance  # never beside a hole, where it is NaN
        found, medians[suspects] = _judge(own, around, calm, allowance, leniency * threshold)
        if not found.any():
            break
        whole = np.flatnonzero((found == DOUBTFUL) & np.isfinite(around).all(axis=(1, 2)))
        found[whole[_off_trend(steps[None], around[whole], own[whole], allowance, threshold)]] = FALSE
        verdicts[suspects], failed = found, found != GOOD
        image[:, nodes[suspects[failed]]] = np.nan
        suspects = suspects[~failed]
    return verdicts, medians


def _scattered(positions: Array, velocity: Array, allowance: float, threshold: float) -> tuple[Array, Array]:
    verdicts, medians = np.full(len(velocity), GOOD, np.int8), np.empty_like(velocity)
    if len(velocity) > NEIGHBOURS:
        tree = search_tree(positions)
        for start in range(0, len(velocity), BATCH):
            rows = tree.indices[start : start + BATCH]  # the tree's order is quickest to search
            around = velocity.take(nearest(tree, positions[rows], NEIGHBOURS, skip=1)[1], axis=0)
            verdicts[rows], medians[rows] = _judge(velocity[rows], around, False, allowance, threshold)
        if len(suspects := np.flatnonzero(verdicts == DOUBTFUL)):
            _, neighbours = nearest(tree, positions[suspects], 2 * NEIGHBOURS, skip=1)
            offsets = positions[neighbours] - positions[suspects, None]
            stray = _off_trend(offsets, velocity[neighbours], velocity[suspects], allowance, threshold)
            verdicts[suspects[stray]] = FALSE
    return verdicts, medians


def _off_trend(offsets: Array, around: Array, own: Array, allowance: float, threshold: float) -> Array:
    """A vector is off the trend if its neighbours lie all round it, on a plane that it is far from."""
    offsets = offsets / (np.linalg.norm(offsets, axis=2).mean(axis=1)[:, None, None] + 1e-300)
    basis = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
    plane = np.linalg.pinv(basis) @ around
    misfit = np.median(norm(around - basis @ plane), axis=1)
    enclosed = np.linalg.norm(offsets.mean(axis=1), axis=1) < 0.4
    return enclosed & (norm(own - plane[:, 0]) > 2 * threshold * (misfit + allowance))


def _judge(
    own: Array, around: Array, calm: Array | bool, allowance: float, threshold: float
) -> tuple[Array, Array]:
    """`own` is (n, axes) and `around` (n, neighbours, axes), with NaN for neighbours that are missing."""
    count = np.isfinite(around[..., 0]).sum(axis=1)
    median = np.stack([_median(component, count) for component in np.moveaxis(around, -1, 0)], axis=-1)
    scatter = _median(norm(around - median[:, None]), count)
    residual = norm(own - median) / (scatter + allowance) / threshold
    # A real layer, however thin, continues in two neighbours; a false vector does not.
    second_likest = np.sort(norm(around - own[:, None]), axis=1)[:, 1]
    alone = second_likest > threshold * (scatter / 2 + allowance)
    fails = (residual > 1) & alone & (count >= 3)
    certain = calm | (residual > GROSS)
    return np.where(fails, np.where(certain, FALSE, DOUBTFUL), GOOD), median


def _median(values: Array, count: Array) -> Array:
    """The median is taken of each row's `count` finite values, which sorting puts first."""
    middle = np.column_stack([(count - 1) // 2, count // 2])
    return np.take_along_axis(np.sort(values, axis=1), middle, axis=1).mean(axis=1)
