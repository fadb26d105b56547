"""These checks ask whether the data holds enough to work with at all."""

import numpy as np

from ...arrays import Array
from ...geometry.space import norm
from ...wording import format_time
from ..findings import Finding, Level
from ..observations import Observations
from ..settings import DataSettings

FEWEST_VECTORS = 16
LONG_GAP = 4.5  # frame intervals
MUCH_NOISE = 0.15  # of the typical speed
LEAST_SIGNAL = 4.5  # in pure noise, one vector in a thousand reaches 3.7 standard deviations
MANY_ZEROS = 0.05  # more than the walls of a mesh hold


def check_coverage(observations: Observations) -> Finding:
    count = len(observations)
    if count and not observations.velocity.any():
        return Finding("content", "refused", f"All {count:,} vectors are zero; check the export.")
    if count < FEWEST_VECTORS:
        return Finding("content", "refused", f"{count} valid vectors are too few; give a whole field.")
    xy = observations.sample(100_000).places
    widest, narrowest = np.linalg.svd(xy - xy.mean(axis=0), compute_uv=False)
    if narrowest <= 1e-6 * widest or not observations.spacing or not observations.speed:
        message = "The moving vectors do not cover an area; give a field, and check data.columns."
        return Finding("content", "refused", message)
    return Finding("content", "ok", f"{count:,} valid vectors cover an area.")


def check_frames(observations: Observations, settings: DataSettings) -> list[Finding]:
    steps = np.diff(observations.times)
    if settings.steady:
        return []
    if not len(steps):
        message = (
            "One frame does not show acceleration, which pressure depends on; give a sequence, "
            "or set data.steady = true if the flow is steady."
        )
        return [Finding("frames", "refused", message)]
    gap = float(steps.max() / np.median(steps))
    if gap > LONG_GAP and not observations.sampling.pooled:
        last = format_time(observations.times[steps.argmax()], np.median(steps))
        message = f"No data for {gap:.0f} frame intervals after t = {last}; results in that gap are a guess."
        return [Finding("frames", "warning", message, gap)]
    return []


def check_flags(observations: Observations) -> list[Finding]:
    share = observations.provenance.rejected.get("flagged", 0) / max(observations.provenance.vectors_read, 1)
    if share <= 0.5:
        return []
    message = f"The files' flags reject {share:.0%} of the vectors; if that is wrong, set data.valid_values."
    return [Finding("flags", "warning", message, share)]


def check_noise(observations: Observations, noise: float) -> Finding:
    if np.isnan(noise):
        return Finding("noise", "untested", "The noise was not estimated: the frames are too small.")
    share = noise / observations.speed
    fastest = np.percentile(norm(observations.sample(100_000).velocity), 99.9)
    level: Level = "refused" if fastest < LEAST_SIGNAL * noise else "warning" if share > MUCH_NOISE else "ok"
    fix = "" if level == "ok" else "; use larger interrogation windows or a longer pulse separation"
    return Finding("noise", level, f"Noise is about {share:.1%} of the typical speed{fix}.", share)


def check_zeros(observations: Observations, inside: Array) -> list[Finding]:
    share = float(np.mean(~observations.velocity.any(axis=1) & ~inside))
    if share <= MANY_ZEROS:
        return []
    remedy = "if they are a mask, set data.zeros_invalid = true"
    return [Finding("zeros", "warning", f"{share:.0%} of the vectors are exactly zero; {remedy}.", share)]
