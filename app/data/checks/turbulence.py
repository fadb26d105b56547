"""Reynolds stresses are covariances, so only some values are possible, and fewer are likely."""

import numpy as np

from ...arrays import Array
from ..findings import Finding, Level, grade
from ..observations import Observations
from ..quantities import PLANAR_STRESSES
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
    known = np.logical_and.reduce([np.isfinite(observations[name]) for name in PLANAR_STRESSES])
    data = observations.select(known & ~ignored)
    if len(data) < FEWEST_VECTORS:
        return [Finding(NAME, "untested", f"Only {len(data)} vectors have stresses, too few to check them.")]
    uu, vv, uv = (data[name] for name in PLANAR_STRESSES)
    variance = (np.abs(uu) + np.abs(vv)) / 2
    peak = float(np.percentile(variance, 98))
    intensity = float(np.sqrt(peak)) / observations.speed
    noise = float(np.nan_to_num([data.sampling.noise([name]) for name in PLANAR_STRESSES]).max())
    allowance = NOISE_ALLOWANCE * noise + PEAK_ALLOWANCE * peak

    def verdict(level: Level, message: str) -> list[Finding]:
        return [Finding(NAME, level, message, intensity)]

    figure = f"The turbulence intensity reaches {intensity:.1%} of the typical speed"
    if observations.provenance.snapshots:  # they were computed here, so no mistake can be in them
        return verdict("ok", f"{figure}.")
    energetic = variance >= ENERGETIC * peak
    negative = np.minimum(uu, vv) < -allowance
    if negative.mean() > MANY_NEGATIVE:
        return verdict(
            "refused",
            f"uu or vv is negative at {negative.mean():.0%} of the vectors, which no variance can be; give "
            "plain covariances, without the minus sign of the stress tensor and with their trace.",
        )
    product = np.abs(uu * vv)
    impossible = np.abs(uv) > IMPOSSIBLE * np.sqrt(product) + allowance
    too_large = impossible[energetic].mean() > MANY_IMPOSSIBLE
    # If uu and vv are RMS values, the true coefficient is the second of these.
    as_given, as_rms = (
        float(np.percentile(np.abs(uv[energetic]) / np.maximum(scale[energetic], 1e-100), 90))
        for scale in (np.sqrt(product), product)
    )
    alignment = _alignment_with_shear(data, energetic)
    too_small = abs(alignment) > SHEARED and as_given < LEAST_IN_SHEAR
    if (too_large or too_small) and LEAST_IN_SHEAR < as_rms < IMPOSSIBLE:
        return verdict(
            "refused",
            f"uu and vv seem to be RMS values and not variances: u and v would correlate by {as_given:.2g}, "
            f"and do by {as_rms:.2g} once they are squared; name them in data.columns.u_rms and v_rms.",
        )
    if too_large:
        return verdict(
            "refused",
            f"|uv| exceeds sqrt(uu vv) at {impossible[energetic].mean():.0%} of the turbulent vectors, which "
            "no covariance can; check data.columns, and that the three stresses have one unit.",
        )

    if (level := grade(intensity, *INTENSITY)) != "ok":
        return verdict(level, f"{figure}; check the stresses' unit, and that they are not RMS values.")
    if alignment < -SHEARED:
        fix = "if the column holds -u'v', put the minus sign in its name, or else check data.flip_v"
        return verdict("warning", f"{figure}, but uv has the sign of the mean shear, which is rare; {fix}.")
    if count := np.count_nonzero(negative | impossible):
        return verdict(
            "warning", f"{figure}, but {count:,} vectors have a negative variance or too large a uv."
        )
    return verdict("ok", f"{figure}.")


def _alignment_with_shear(data: Observations, energetic: Array) -> float:
    """The result is 1 if -uv has the sign of ∂u/∂y + ∂v/∂x wherever a frame is turbulent, and -1 if never."""
    (rows,) = data.sampling.some_groups(1)
    frame, chosen = data.select(rows), energetic[rows]
    if chosen.sum() < FEWEST_VECTORS:
        return 0.0
    slopes = frame.sampling.gradients()[chosen]
    # Only the sign of the shear counts, so that a thin layer at a wall does not outvote the rest.
    signs, uv = np.sign(slopes[:, 0, 1] + slopes[:, 1, 0]), frame["uv"][chosen]
    return float(-uv @ signs / (np.abs(uv).sum() or 1))
