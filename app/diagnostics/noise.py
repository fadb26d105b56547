"""Tells each zone's mean gradient from the noise of its batches.

A zone's part of a batch's gradient is c = p_Z ∇L_Z, which is a mean m plus noise. The square |c|² overstates
|m|² by the noise's variance, however many batches are averaged. The product c · c' of two independent batches
at the same weights does not: its expectation is |m|².
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from .metrics import Figures
from .statistics import Split

# The estimates of |m|², of the expected |c - m|², and of m's product with the whole domain's mean gradient.
MOMENTS = ("mean_square", "noise_square", "mean_product")
NOISE_BATCHES = 3  # for each split during training; they form three pairs
FEWEST_FOR_SCATTER = 8  # fewer estimates too often agree by chance
STANDARD_ERRORS = 3.0  # by which a mean gradient must exceed zero before it is shared out


def _parts(split: Split) -> Array:
    """Each zone's part of the gradient, and last the whole."""
    proportions, _, gradients = (np.asarray(part, np.float64) for part in split)
    return np.vstack([proportions[:, None] * gradients, proportions @ gradients])


def moments(splits: Sequence[Split]) -> Array:
    """Unbiased `MOMENTS` from independent batches: (batches, moments, zones and the whole).

    One batch cannot tell its mean from its noise, and gives NaN.
    """
    if (count := len(splits)) == 1:
        return np.full((1, len(MOMENTS), len(_parts(splits[0]))), np.nan)
    first = _parts(splits[0])  # summed about one of them, equal batches have a variance of exactly zero
    mean = first + sum(_parts(split) - first for split in splits) / count
    estimates = []
    for parts in map(_parts, splits):
        deviation = parts - mean
        others = mean - deviation / (count - 1)  # the mean of the other batches
        variance = (deviation**2).sum(axis=1) * count / (count - 1)
        estimates.append([(parts * others).sum(axis=1), variance, parts @ others[-1]])
    return np.array(estimates)


def with_noise(summary: Figures, estimates: Array) -> Figures:
    """`summary` with what several `estimates` of the moments show. What they cannot tell is None.

    `noise` is the fraction of a batch's squared gradient that is noise. `mean_share` is a zone's signed part
    of the mean gradient, and `noise_share` is its part of the noise; each sums to one over the zones.
    """
    mean, noise, product = estimates.mean(axis=0)
    # The estimates' scatter bounds the error, and so does the noise; a changing mean inflates only the first.
    scatter = estimates[:, 0, -1].std(ddof=1) if len(estimates) >= FEWEST_FOR_SCATTER else np.inf
    resolved = mean[-1] > STANDARD_ERRORS * min(scatter, noise[-1]) / np.sqrt(len(estimates))

    def fraction(part: float, whole: float) -> float | None:
        return float(part / whole) if whole > 0 else None

    # An unbiased estimate of a square can be negative.
    noisy = [fraction(own, own + max(square, 0)) for own, square in zip(noise, mean, strict=True)]
    zones = {
        zone: row
        | {
            "mean_share": fraction(product[index], mean[-1]) if resolved else None,
            "noise_share": fraction(noise[index], noise[:-1].sum()),
            "noise": noisy[index],
        }
        for index, (zone, row) in enumerate(summary["zones"].items())
    }
    return summary | {"zones": zones, "noise": noisy[-1]}
