"""Estimates the error of the pressure and of the loads, without a truth and without an ensemble.

An error in the fluid's acceleration has a part that is a gradient, which goes into the pressure unseen, and a
part that no pressure can balance, which stays as the momentum residual r. Neither is favoured, so the second
gives the size of the first: that of  |∇|⁻¹ ρr.  Further terms cover what leaves no residual.
docs/report.md says how the factors were calibrated and tested.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..arrays import Array
from ..diagnostics.metrics import Evidence, Figures
from ..geometry import inside_any, wall_distance
from ..geometry.space import lattice, norm, points_at
from ..physics.fields import Fields
from ..physics.loads import Sample
from .flow import Flow

INSTANTS = 7  # beside the first and the last, which are the least sure
MOST_FRAMES, SIZED_POINTS = 50, 50_000  # for the size of the pressure itself
PRESSURE_FACTORS = {"residual": 1.75, "misfit": 0.5, "noise": 1.0, "holes": 0.03}
# Each cause of doubt in a load has its factor, and a sentence that takes its size.
LOAD_DOUBTS = {
    "difference": (1.3, "the surface and a control volume round it differ by {}"),
    "adjustment": (0.35, "the momentum of the wall layer changes it by {}"),
    "pressure": (2.5, "the pressure's own error makes {}"),
    "shear": (0.02, "friction makes {} of it"),
    "hidden": (0.1, "wall with no vectors near it carries {} of it"),
    "friction": (1.3, "the friction that is left out may be {} of it"),
}


class PressureError(NamedTuple):
    """`sizes` are root mean squares at the `times`, and `image` shows the error over x and y."""

    relative: float
    typical: float
    times: Array
    sizes: Array
    image: Array

    def profile(self, times: Array) -> Array:
        """The error at each time, over its typical size."""
        return np.interp(times, self.times, self.sizes) / (self.typical or 1)


def pressure_error(flow: Flow, sample: Sample, evidence: Evidence) -> PressureError:
    cells, equations = flow.cells, flow.equations
    times, shares = _instants(flow)
    waves = [np.pi * np.arange(len(lines)) / (len(lines) * (lines[1] - lines[0])) for lines in cells.axes]
    wavenumbers = norm(lattice(waves)).clip(min(own[1] for own in waves)).reshape(cells.shape)
    uniform = _errors_without_residual(flow, evidence)
    squares = np.full((len(times), len(cells.kept)), np.nan)
    for own, t in zip(squares, times, strict=True):
        points = points_at(t, cells.places)
        fields, heights = sample(points), wall_distance(flow.walls, points) / cells.size
        residual = np.zeros((len(cells.axes), len(cells.kept)))
        residual[:, cells.kept] = np.array(equations.imbalance(Fields.of(fields))) * heights.clip(0, 1)
        integrals = [
            fft.idctn(fft.dctn(part.reshape(cells.shape)) / wavenumbers).ravel() for part in residual
        ]
        wet = heights > 0
        pressure = fields["p"] - fields["p"][wet].mean()
        parts = uniform | {
            "residual": equations.density * norm(np.transpose(integrals))[cells.kept],
            "holes": pressure * ~flow.observations.sampling.supports(points),
        }
        own[cells.kept] = np.where(wet, sum((PRESSURE_FACTORS[n] * parts[n]) ** 2 for n in parts), np.nan)
    sizes = np.sqrt(np.nanmean(squares, axis=1))
    layers = np.ma.masked_invalid(squares.reshape(len(times), -1, *cells.shape[-2:])).mean(axis=1)
    image = np.sqrt(np.ma.filled(np.ma.average(layers, axis=0, weights=shares), np.nan))
    frames, pressures = _pressure_sizes(flow, sample)
    relative = np.mean(np.interp(frames, times, sizes) / pressures.clip(1e-300))
    return PressureError(relative, shares @ sizes, times, sizes, image)


def _pressure_sizes(flow: Flow, sample: Sample) -> tuple[Array, Array]:
    """Gives frames, and the pressure's deviation in each. Where that is small, the relative error peaks."""
    frames = flow.frame_times[:: math.ceil(len(flow.frame_times) / MOST_FRAMES)]
    count = min(SIZED_POINTS // len(frames), len(flow.cells.places))
    points = points_at(frames, np.random.default_rng(0).permutation(flow.cells.places)[:count])
    pressures = np.where(inside_any(flow.walls, points), np.nan, sample(points)["p"])
    return frames, np.nanstd(pressures.reshape(len(frames), -1), axis=1)


def _instants(flow: Flow) -> tuple[Array, Array]:
    """Times on and between the frames, and the share of the record that each stands for."""
    if not flow.space.clock:
        return flow.span[:1], np.ones(1)
    end = 1 / max(len(flow.frame_times), INSTANTS + 2)
    fractions = np.array([0, *(np.arange(INSTANTS) + 0.47) / INSTANTS, 1])
    shares = np.array([end, *[(1 - 2 * end) / INSTANTS] * INSTANTS, end])
    return flow.span[0] + np.ptp(flow.span) * fractions, shares


def _errors_without_residual(flow: Flow, evidence: Evidence) -> dict[str, float]:
    """A model may obey the equations and still miss the vectors, or follow the broad part of their noise."""
    axes = len(flow.space.axes)
    noise = min(evidence["noise"], evidence["misfit"])
    misfit = flow.fluctuation * math.sqrt(max(evidence["misfit"] ** 2 - noise**2, 0))
    broad = flow.fluctuation * noise * math.sqrt(flow.measurements.sharing / (axes * flow.vectors_per_unit))
    lever = flow.stiffness * flow.region.cell(1) / flow.length
    density = flow.equations.density
    return {"misfit": density * flow.fluctuation * misfit, "noise": density * flow.speed * lever * broad}


def load_doubts(component: Mapping[str, float | None], statistic: str = "history") -> Figures:
    """The parts of a load's error, by their causes. They add in quadrature."""
    sizes = {name: component[name] for name in LOAD_DOUBTS}
    if statistic == "mean":
        sizes["difference"] = component["mean_difference"]
    # Without a control volume, what the wall layer had to mend is the only sign of an error at the wall.
    if sizes["difference"] is None or math.isnan(sizes["difference"]):
        sizes["difference"] = component["adjustment"]
    return {name: LOAD_DOUBTS[name][0] * abs(size or 0) for name, size in sizes.items()}


def load_error(component: Mapping[str, float | None], statistic: str = "history") -> float:
    return math.hypot(*load_doubts(component, statistic).values())
