"""Successive frames must be close enough to show how the flow changes."""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from ...arrays import Array
from ...geometry import Wall
from ..findings import Finding, Level, grade
from ..observations import Observations
from .rasters import Raster, Rasters

NAME = "time_resolution"
WIDTH = 1.5
# A sinusoid's successive samples correlate by cos(2π/n): 0.7 at eight a period, 0.3 at five.
LIMITS = (0.7, 0.25)  # for a warning and a refusal
PATTERN_LIMITS = (0.8, 0.55)
FEWEST_TO_REFUSE = 5  # frames, on the evidence of fluctuations alone
FEWEST_PER_PERIOD = 4
PHASE_GAPS = (1 / 8, 1 / FEWEST_PER_PERIOD)  # shares of a cycle, for a warning and a refusal
AVERAGE = "set data.average = true for the mean flow and its stresses"
# Changes below these shares of the spatial variation, or of the speed, leave the flow as good as steady.
OF_VARIATION, OF_SPEED = 0.1, 0.02


def check_phases(times: Array, period: float) -> Finding:
    """The frames of a periodic flow may come from any cycles, but together they must cover one."""
    phases = np.sort(times / period % 1)
    gap = round(float(np.diff(phases, append=phases[0] + 1).max()), 3)
    level = grade(gap, *PHASE_GAPS)
    fix = "" if level == "ok" else "; give frames from all of it, or check data.period and the times"
    return Finding("phases", level, f"The longest gap between frames is {gap:.0%} of the cycle{fix}.", gap)


def follows_the_flow(observations: Observations) -> bool:
    """Successive frames of a periodic flow cannot be compared if they come from different cycles."""
    steps, period = np.diff(observations.times), observations.space.period
    return len(steps) > 0 and (not period or np.median(steps) <= period / FEWEST_PER_PERIOD)


def check_time_resolution(rasters: Rasters, bodies: Sequence[Wall]) -> Finding:
    steady = not rasters.observations.space.clock
    frequency = max((frequency for body in bodies for frequency in body.frequencies), default=0.0)
    cycles = frequency * float(np.median(np.diff(rasters.observations.times)))
    if cycles * FEWEST_PER_PERIOD > 1.01 and not steady:
        message = (
            f"There are {1 / cycles:.2g} frames in a period of the body's motion, too few to follow it; "
            "record faster, check the frequency and data.frame_interval, or set data.period."
        )
        return Finding(NAME, "refused", message, 1 / cycles)

    runs = rasters.runs()
    smooth = {frame: rasters.filtered(frame.velocity, WIDTH) for run in runs for frame in run}
    known = {frame: frame.clearance > WIDTH for frame in smooth}

    def change(pairs: list[tuple[Raster, Raster]]) -> float:
        """Half the mean square difference in one component is the variance, if the frames are unrelated."""
        squares = [((smooth[a] - smooth[b])[:, known[a] & known[b]] ** 2).ravel() for a, b in pairs]
        pooled = np.concatenate([[], *squares])
        return float(pooled.mean() / 2) if len(pooled) else np.nan

    next_frame = change([pair for run in runs for pair in pairwise(run)])
    if np.isnan(next_frame):
        message = "Frames were not compared: their vectors are too few or do not overlap."
        return Finding(NAME, "untested", message)
    seen = [frame for frame in smooth if known[frame].any()]
    variation = np.mean([smooth[frame][:, known[frame]].var(axis=1).mean() for frame in seen])
    any_frame = change(list(combinations(smooth, 2)))
    negligible = max(OF_VARIATION**2 * variation, OF_SPEED**2) + min(rasters.filtered_noise(WIDTH), 0.1) ** 2
    if steady:
        share = float(np.sqrt(any_frame))
        level: Level = "warning" if any_frame > negligible else "ok"
        fix = "" if level == "ok" else f"; data.steady leaves out these fluctuations, so {AVERAGE}"
        return Finding(NAME, level, f"Frames differ by {share:.1%} of the typical speed{fix}.", share)
    if any_frame == 0:
        remedy = "if the flow is steady set data.steady = true, else check the export"
        return Finding(NAME, "warning", f"The frames are identical; {remedy}.", 1.0)
    if next_frame <= negligible:
        share = float(np.sqrt(next_frame))
        return Finding(NAME, "ok", f"Successive frames differ by {share:.1%} of the typical speed.")

    two_frames = change([(run[0], run[2]) for run in runs if len(run) == 3])
    # Patterns in space include the mean flow, so they correlate better than the fluctuations do.
    correlation = max(1 - next_frame / max(variation, 1e-12), -1.0)
    level = by_pattern = grade(-correlation, *(-limit for limit in PATTERN_LIMITS))
    if not np.isnan(two_frames):
        # The second form is exact for a sinusoid, however little of its period the record holds.
        larger = max(1 - next_frame / any_frame, two_frames / (2 * next_frame) - 1)
        correlation = float(np.clip(larger, -1, 1))
        level = grade(-correlation, *(-limit for limit in LIMITS))
        if level == "refused" and by_pattern != "refused" and len(smooth) < FEWEST_TO_REFUSE:
            level = "warning"
    consequence = {
        "ok": "",
        "warning": "; fast changes are poorly resolved, so record faster if you can",
        "refused": f"; they are too far apart to show acceleration, so record faster, or {AVERAGE}",
    }
    message = f"Successive frames correlate by {correlation:.2f}{consequence[level]}."
    return Finding(NAME, level, message, correlation)
