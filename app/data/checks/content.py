"""These checks ask whether the data holds enough to work with at all."""

import numpy as np

from ...arrays import Array
from ...geometry.space import norm
from ...wording import format_time
from ..findings import Finding, Level
from ..observations import Observations
from ..stencils import share_on_lines

FEWEST_VECTORS = 16
LONG_GAP = 4.5  # frame intervals
MUCH_NOISE = 0.15  # of the typical speed
LEAST_SIGNAL = 4.5  # in pure noise, one vector in a thousand reaches 3.7 standard deviations
MOST_PROFILES = 16
MANY_ZEROS = 0.05  # more than the walls of a mesh hold


def check_coverage(observations: Observations) -> Finding:
    count = len(observations)
    if count and not observations.velocity.any():
        return Finding("content", "refused", f"All {count:,} vectors are zero; check the export.")
    if count < FEWEST_VECTORS:
        return Finding("content", "refused", f"{count} valid vectors are too few; give a whole field.")
    places = observations.sample(100_000).places
    region = "a volume" if places.shape[1] == 3 else "an area"
    widest, *_, narrowest = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    if narrowest <= 1e-6 * widest or not observations.spacing or not observations.speed:
        message = f"The moving vectors do not cover {region}; give a field, and check data.columns."
        return Finding("content", "refused", message)
    return Finding("content", "ok", f"{count:,} valid vectors cover {region}.")


def are_profiles(observations: Observations) -> bool:
    """Profiles are a few lines or planes, so far apart that most points have neighbours only on their own."""
    places, grid = observations.frame(0).places, observations.sampling.grid
    if grid and min(map(len, grid.axes)) > MOST_PROFILES:  # this spares most data a search of neighbours
        return False
    if observations.sampling.pooled or len(places) < FEWEST_VECTORS:
        return False
    places = places / np.ptp(observations.bounds[:, 1:], axis=0)
    fewest = 6 if places.shape[1] == 2 else 16
    return share_on_lines(places, max(fewest, int(np.sqrt(len(places)) / 2))) > 0.5


def check_frames(observations: Observations) -> list[Finding]:
    steps = np.diff(observations.times)
    if not observations.space.clock or observations.space.period:
        return []
    if not len(steps):
        message = (
            "One frame does not show acceleration, which pressure depends on; give a sequence, "
            "or set data.steady = true for a steady or a mean flow."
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
    share = float(np.mean(~(inside | np.any([own != 0 for own in observations.velocity.T], axis=0))))
    if share <= MANY_ZEROS:
        return []
    remedy = "if they are a mask, set data.zeros_invalid = true"
    return [Finding("zeros", "warning", f"{share:.0%} of the vectors are exactly zero; {remedy}.", share)]
