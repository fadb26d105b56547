"""An assessment runs every check, and holds the verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from ...geometry import Wall, inside_any
from ...physics.equations import Equations
from ..findings import LEVELS, Finding, Level, raise_if_refused, waived
from ..observations import Observations
from ..settings import DataSettings
from .body import check_body
from .content import are_profiles, check_coverage, check_flags, check_frames, check_noise, check_zeros
from .divergence import check_divergence
from .holes import check_holes
from .outliers import check_outliers, find_outliers
from .rasters import Rasters
from .time_resolution import check_phases, check_time_resolution, follows_the_flow
from .time_scale import check_time_scale
from .turbulence import check_stresses


@dataclass(frozen=True, eq=False)
class Assessment:
    observations: Observations
    settings: DataSettings
    findings: tuple[Finding, ...]
    outliers: Array  # (N,) bool
    inside: Array  # (N,) bool: vectors inside a body, never also counted as outliers
    noise: float

    @property
    def level(self) -> Level:
        """The level is that of the worst finding. A check that could not run counts as a warning."""
        worst = max((finding.level for finding in self.findings), key=LEVELS.index)
        return "warning" if worst == "untested" else worst

    def sound_sample(self, count: int) -> Observations:
        """The sample has about `count` of the vectors that are neither outliers nor inside a body."""
        rows = np.random.default_rng(0).integers(len(self.observations), size=count)
        sound = rows[~(self.outliers[rows] | self.inside[rows])]
        return self.observations.select(sound if len(sound) else rows)

    def as_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.level,
            "outliers": int(self.outliers.sum()),
            "inside_bodies": int(self.inside.sum()),
            "noise": self.noise,
            "findings": [asdict(finding) for finding in self.findings],
        }

    def usable(self) -> Observations:
        """These are the vectors to train on. If a check refused them, the error gives every cause."""
        raise_if_refused(self.findings, self.observations.provenance.sources)
        outliers = self.outliers & self.settings.remove_outliers
        return self.observations.without({"outlier": outliers, "inside a body": self.inside})


def check_observations(
    observations: Observations, walls: Sequence[Wall], equations: Equations, settings: DataSettings
) -> Assessment:
    """Outliers are sought in every frame; the other checks look at a sample of frames."""
    findings = list(observations.provenance.findings)
    # While reading still lacks a scale, times and lengths cannot be compared with anything.
    scaled = all(finding.level != "refused" for finding in findings)
    walls = walls if scaled else ()
    outliers = inside = np.zeros(len(observations), bool)
    noise = 0.0

    findings.append(check_coverage(observations))
    if findings[-1].level != "refused":
        inside = inside_any(walls, observations.points)
        estimate = observations.sampling.noise(ignored=None if inside.all() else inside)
        noise = float(np.nan_to_num(estimate))
        outliers = find_outliers(observations, walls, inside, noise, settings.outlier_threshold)
        findings += check_frames(observations) + check_flags(observations)
        findings += check_zeros(observations, inside)
        findings += [check_noise(observations, estimate), check_outliers(outliers, settings)]
        findings += [check_body(observations, wall, number, outliers) for number, wall in enumerate(walls, 1)]
        findings += check_stresses(observations, outliers | inside)
        rasters = Rasters(observations, outliers | inside, noise)
        findings += _check_fields(rasters, walls, equations, settings, scaled)
    return Assessment(observations, settings, waived(findings, settings.waive), outliers, inside, noise)


def _check_fields(
    rasters: Rasters, walls: Sequence[Wall], equations: Equations, settings: DataSettings, scaled: bool
) -> list[Finding]:
    """These checks compare neighbours in space and in time."""
    observations, findings = rasters.observations, []
    profiles, volume = are_profiles(observations), "z" in observations.space.axes
    if profiles:
        few = "planes" if volume else "lines"
        message = f"Divergence and holes were not checked: the vectors lie on a few {few}, far apart."
        findings.append(Finding("divergence", "untested", message))
    elif "divergence" in equations.checks:
        findings += check_divergence(rasters, settings.symmetry_axis if scaled else None)
    planar = all(finding.level != "warning" for finding in findings)
    if scaled and not profiles:
        findings += check_holes(rasters, walls)
    if scaled and observations.space.period:
        findings.append(check_phases(observations.times, observations.space.period))
    if follows_the_flow(observations):
        findings.append(check_time_resolution(rasters, walls))
        if "time_scale" not in equations.checks:
            message = "The vectors alone cannot test this flow's time scale; make sure of the interval."
            findings.append(Finding("time_scale", "untested", message))
        elif scaled and findings[-1].level != "refused":
            findings += check_time_scale(rasters, equations.viscosity, planar)
    return findings
