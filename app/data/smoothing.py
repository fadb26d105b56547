"""A Kalman smoother gives noisy values along tracks their derivatives, and the uncertainty of those.

Along a track the third derivative is white noise of intensity q, the roughness, and each sample is off by
a jitter of variance R. The recursions are Durbin and Koopman's, which invert no matrix. R and q are those
of greatest likelihood, by MacKay's update: each is multiplied by the squared size of the disturbances that
it caused, over the size that was expected. Each axis has its own R, since cameras see depth less well.
The roughness belongs to the place and time, so that tracks round a body are smoothed less than far from it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .stencils import nearest, search_tree

# Training averages random errors away, but not what smoothing flattens, so tracks are taken to be rougher
# than is likeliest. It trades some of the bias for a little more noise.
ROUGHER = 2.0
VAGUE = 100.0  # times the variance that matters, for what is not known at the start of a track
LEAST_VARIANCE = 1e-11  # of the squared change in a step; below it rounding spoils the recursions
POOLED_UPDATES, LOCAL_UPDATES = 15, 5
POOLED_SAMPLES, POOLED_LENGTH = 10_000, 200  # these stand for all tracks in the first updates
PER_CELL, CELLS = 10, 6  # samples in a cell, and the nearest cells that share their evidence
BATCH = 200_000  # samples


@dataclass(frozen=True, eq=False)
class Prior:
    jitter: Array  # (axes,) R
    roughness: Array  # (n,) q, from each sample to the next
    curvature: Array  # (n,) the mean square of the second derivative, for a track that starts there


@dataclass(frozen=True, eq=False)
class Posterior:
    """Evidence is a pair: the size of disturbances that was found, and the size that was expected."""

    states: Array  # (3, axes, n) the values and their two derivatives
    variances: Array  # (2, axes, n) of the derivatives
    jitter: Array  # (2, axes) evidence
    roughness: Array  # (2, n) evidence

    @property
    def curvature(self) -> Array:
        return (self.states[2] ** 2 + self.variances[1]).mean(axis=0)


def smooth(t: Array, values: Array, lengths: Array, positions: Array) -> tuple[Array, Array, Array]:
    """The `values` (n, axes) hold tracks of these `lengths`, two or more, one after another.

    Samples are neighbours if their `positions` are close. The results are the values with their two
    derivatives (3, n, axes), the standard deviation of the first derivative, and that of the jitter.
    Tracks of under four samples cannot tell jitter from motion, so without longer ones both are NaN.
    """
    starts = np.cumsum(lengths) - lengths
    links = np.delete(np.arange(len(t)), starts + lengths - 1)
    step = np.median(t[links + 1] - t[links])
    size = np.abs(values[links + 1] - values[links]).mean() or 1.0
    t, values = t / step, np.ascontiguousarray(values.T) / size

    measurable = lengths.max() > 3
    if measurable:
        prior = _fit(t, values, starts, lengths, _pooling(positions))
    else:
        prior = Prior(np.full(len(values), LEAST_VARIANCE), np.full(len(t), LEAST_VARIANCE), np.ones(len(t)))
    rougher = Prior(prior.jitter, ROUGHER * prior.roughness, ROUGHER * prior.curvature)
    result, known = _posterior(t, values, starts, lengths, rougher), size if measurable else np.nan
    states = result.states.swapaxes(1, 2) * size / step ** np.arange(3)[:, None, None]
    return states, np.sqrt(result.variances[0].T.clip(0)) * known / step, np.sqrt(prior.jitter) * known


def _fit(t: Array, values: Array, starts: Array, lengths: Array, pool: Callable[[Array], Array]) -> Prior:
    """A few tracks give the jitter and one roughness for all, which is then refined from place to place."""
    few = np.flatnonzero(lengths > 3)
    few = few[:: 1 + lengths[few].clip(max=POOLED_LENGTH).sum() // POOLED_SAMPLES]
    counts = lengths[few].clip(max=POOLED_LENGTH)
    own = np.cumsum(counts) - counts
    rows = np.repeat(starts[few] - own, counts) + np.arange(counts.sum())
    # The first guesses are too large, since the updates fall faster than they rise.
    jitter, roughness, curvature = np.full(len(values), 0.1), 0.01, 1.0
    for _ in range(POOLED_UPDATES):
        prior = Prior(jitter, np.full(len(rows), roughness), np.full(len(rows), curvature))
        found = _posterior(t[rows], values[:, rows], own, counts, prior)
        jitter, curvature = _updated(jitter, *found.jitter), found.curvature.mean()
        roughness = float(_updated(roughness, *found.roughness.sum(axis=1)))

    prior = Prior(jitter, np.full(len(t), roughness), np.full(len(t), curvature))
    members = pool(np.ones(len(t)))
    for _ in range(LOCAL_UPDATES):
        found = _posterior(t, values, starts, lengths, prior)
        # One disturbance of the expected size is added, so that little evidence changes little.
        local = _updated(prior.roughness, *(pool(evidence) + 1 for evidence in found.roughness))
        prior = Prior(_updated(prior.jitter, *found.jitter), local, pool(found.curvature) / members)
    return prior


def _updated(variance: Array | float, found: Array, expected: Array) -> Array:
    return np.maximum(variance * found / np.maximum(expected, 1e-300), LEAST_VARIANCE)


def _pooling(positions: Array) -> Callable[[Array], Array]:
    """The function sums a quantity over the samples round each sample."""
    centres = positions[np.random.default_rng(0).permutation(len(positions))[::PER_CELL]]
    tree = search_tree(centres)
    cells, around = nearest(tree, positions, 1)[1][:, 0], nearest(tree, centres, CELLS)[1]
    return lambda quantity: np.bincount(cells, quantity, len(centres))[around].sum(axis=1)[cells]


def _posterior(t: Array, values: Array, starts: Array, lengths: Array, prior: Prior) -> Posterior:
    axes, count = values.shape
    result = Posterior(*map(np.zeros, [(3, axes, count), (2, axes, count), (2, axes), (2, count)]))
    longest_first = np.argsort(-lengths, kind="stable")
    batches = np.cumsum(lengths[longest_first]) // BATCH
    for tracks in np.split(longest_first, np.flatnonzero(np.diff(batches)) + 1):
        alive = np.searchsorted(-lengths[tracks], -np.arange(lengths[tracks[0]]))
        _add_batch(t, values, [starts[tracks[:n]] + step for step, n in enumerate(alive)], prior, result)
    return result


def _add_batch(t: Array, values: Array, steps: list[Array], prior: Prior, result: Posterior) -> None:
    """Step k lists the k-th sample of every track that has one, so all tracks advance together."""
    first, jitter = steps[0], prior.jitter[:, None]
    start, interval = values[:, first], t[first + 1] - t[first]
    state = np.array([start, (values[:, first + 1] - start) / interval, 0 * start])
    curvature = np.broadcast_to(prior.curvature[first], start.shape)
    vague = VAGUE * (jitter / np.minimum(interval, 1) ** 2 + curvature)
    covariance, history = np.eye(3)[..., None, None] * np.array([vague, vague, curvature]), []
    for rows, following in zip(steps, [*steps[1:], first[:0]], strict=True):
        total, innovation = covariance[0, 0] + jitter, values[:, rows] - state[0]
        gain = covariance[0] / total
        state, covariance = state + gain * innovation, covariance - gain[:, None] * covariance[0]
        move, noise = _step(t[following] - t[following - 1])
        noise *= prior.roughness[following - 1]
        history.append((rows, state, covariance, gain, total, innovation, move, noise))
        state = _times(move, state[..., : len(following)])
        covariance = _transformed(move, covariance[..., : len(following)]) + noise

    # The score of the later samples is Durbin and Koopman's r, and its covariance, the information, their N.
    score, information = state, covariance
    for rows, state, covariance, gain, total, innovation, move, noise in reversed(history):
        n, back = score.shape[-1], move.swapaxes(0, 1)
        result.roughness[0, rows[:n]] = (score * _times(noise, score)).sum(axis=(0, 1))
        result.roughness[1, rows[:n]] = (noise * information).sum(axis=(0, 1, 2))
        later = _times(back, score), _transformed(back, information)
        score, information = np.zeros(state.shape), np.zeros(covariance.shape)
        score[..., :n], information[..., :n] = later
        result.states[..., rows] = state + _times(covariance, score)
        for order in (1, 2):
            explained = (covariance[order] * _times(information, covariance[order])).sum(axis=0)
            result.variances[order - 1][:, rows] = covariance[order, order] - explained

        shared = _times(information, gain)
        misfit = innovation / total - (gain * score).sum(axis=0)
        expected = 1 / total + (gain * shared).sum(axis=0)
        result.jitter[...] += (misfit**2).sum(axis=1), expected.sum(axis=1)
        score[0] += misfit
        information[0] -= shared
        information[:, 0] -= shared
        information[0, 0] += expected


def _step(intervals: Array) -> tuple[Array, Array]:
    """Taylor's series moves the state, and white noise of unit intensity adds a covariance."""
    one, h, h2, h3, h4, h5 = np.cumprod([np.ones_like(intervals), *[intervals] * 5], axis=0)[:, None]
    move = [[one, h, h2 / 2], [0 * h, one, h], [0 * h, 0 * h, one]]
    noise = [[h5 / 20, h4 / 8, h3 / 6], [h4 / 8, h3 / 3, h2 / 2], [h3 / 6, h2 / 2, h]]
    return np.array(move), np.array(noise)


def _times(matrix: Array, vector: Array) -> Array:
    return np.einsum("ij...,j...->i...", matrix, vector)


def _transformed(matrix: Array, covariance: Array) -> Array:
    return _times(matrix, _times(matrix, covariance).swapaxes(0, 1))
