"""Reynolds stresses are covariances, so only some values are possible, and fewer are likely."""

from itertools import combinations

import numpy as np

from ...arrays import Array
from ..findings import Finding, Level, grade
from ..observations import Observations
from ..quantities import stresses_in
from .content import FEWEST_VECTORS

NAME = "stresses"
ENERGETIC = 0.2  # of the peak variance
NOISE_ALLOWANCE, PEAK_ALLOWANCE = 5, 0.02
MANY_NEGATIVE, MANY_IMPOSSIBLE = 0.01, 0.05  # shares of all vectors, and of the energetic ones
IMPOSSIBLE = 1.25  # a correlation coefficient of one, with room for errors in proportion to the stresses
LEAST_IN_SHEAR = 0.2  # half the coefficient that shear flows reach
SHEARED = 0.5  # the alignment of -uv with the mean shear, which it follows wherever turbulence is produced
INTENSITY = (1.0, 5.0)  # a warning and a refusal begin where fluctuations are this many times the mean flow


def check_stresses(observations: Observations, ignored: Array) -> list[Finding]:
    if "uu" not in observations.names:
        return []
    stresses, components = stresses_in(observations.space), observations.space.components
    known = np.logical_and.reduce([np.isfinite(observations[name]) for name in stresses])
    data = observations.select(known & ~ignored)
    if len(data) < FEWEST_VECTORS:
        return [Finding(NAME, "untested", f"Only {len(data)} vectors have stresses, too few to check them.")]
    normal = np.array([data[2 * name] for name in components])
    variance = np.abs(normal).mean(axis=0)
    peak = float(np.percentile(variance, 98))
    intensity = float(np.sqrt(peak)) / observations.speed
    noise = float(np.nan_to_num([data.sampling.noise([name]) for name in stresses]).max())
    allowance = NOISE_ALLOWANCE * noise + PEAK_ALLOWANCE * peak

    def verdict(level: Level, message: str) -> list[Finding]:
        return [Finding(NAME, level, message, intensity)]

    figure = f"The turbulence intensity reaches {intensity:.1%} of the typical speed"
    if observations.provenance.snapshots:  # they were computed here, so no mistake can be in them
        return verdict("ok", f"{figure}.")
    energetic = variance >= ENERGETIC * peak
    negative = normal.min(axis=0) < -allowance
    if negative.mean() > MANY_NEGATIVE:
        return verdict(
            "refused",
            f"{' or '.join(2 * name for name in components)} is negative at {negative.mean():.0%} of the "
            "vectors, which no variance can be; give plain covariances, without the minus sign of the stress "
            "tensor and with their trace.",
        )
    # The pair of components that correlates best shows a mistake most plainly.
    pairs = {(a, b): (data[a + b], np.abs(data[a + a] * data[b + b])) for a, b in combinations(components, 2)}
    a, b = max(pairs, key=lambda pair: np.abs(pairs[pair][0]).sum() / (np.sqrt(pairs[pair][1]).sum() or 1))
    uv, product = pairs[a, b]
    impossible = np.abs(uv) > IMPOSSIBLE * np.sqrt(product) + allowance
    too_large = impossible[energetic].mean() > MANY_IMPOSSIBLE
    # If uu and vv are RMS values, the true coefficient is the second of these.
    as_given, as_rms = (
        float(np.percentile(np.abs(uv[energetic]) / np.maximum(scale[energetic], 1e-100), 90))
        for scale in (np.sqrt(product), product)
    )
    alignment = _alignment_with_shear(data, energetic, a, b)
    too_small = abs(alignment) > SHEARED and as_given < LEAST_IN_SHEAR
    if (too_large or too_small) and LEAST_IN_SHEAR < as_rms < IMPOSSIBLE:
        return verdict(
            "refused",
            f"{a}{a} and {b}{b} seem to be RMS values and not variances: {a} and {b} would correlate by "
            f"{as_given:.2g}, and do by {as_rms:.2g} once they are squared; name them in "
            f"data.columns.{a}_rms and {b}_rms.",
        )
    if too_large:
        return verdict(
            "refused",
            f"|{a}{b}| exceeds sqrt({a}{a} {b}{b}) at {impossible[energetic].mean():.0%} of the turbulent "
            "vectors, which no covariance can; check data.columns, and that the stresses have one unit.",
        )

    if (level := grade(intensity, *INTENSITY)) != "ok":
        return verdict(level, f"{figure}; check the stresses' unit, and that they are not RMS values.")
    if alignment < -SHEARED:
        fix = f"if the column holds -{a}'{b}', put the minus sign in its name, or else check data.flip_v"
        fault = f"{a}{b} has the sign of the mean shear, which is rare"
        return verdict("warning", f"{figure}, but {fault}; {fix}.")
    if count := np.count_nonzero(negative | impossible):
        return verdict(
            "warning", f"{figure}, but {count:,} vectors have a negative variance or too large a {a}{b}."
        )
    return verdict("ok", f"{figure}.")


def _alignment_with_shear(data: Observations, energetic: Array, a: str, b: str) -> float:
    """The alignment is 1 if -uv has the sign of ∂u/∂y + ∂v/∂x in all the turbulence, and -1 if in none."""
    (rows,) = data.sampling.some_groups(1)
    frame, chosen = data.select(rows), energetic[rows]
    if chosen.sum() < FEWEST_VECTORS:
        return 0.0
    slopes = frame.sampling.gradients()[chosen]
    # Only the sign of the shear counts, so that a thin layer at a wall does not outvote the rest.
    i, j = map(data.space.components.index, (a, b))
    signs, uv = np.sign(slopes[:, i, j] + slopes[:, j, i]), frame[a + b][chosen]
    return float(-uv @ signs / (np.abs(uv).sum() or 1))
