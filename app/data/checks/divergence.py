"""Incompressible flow has no divergence: any in the data is a fault, or in a plane a third dimension."""

from itertools import combinations
from math import isqrt

import numpy as np

from ...arrays import Array
from ...geometry.space import norm
from ..findings import Finding, Level
from ..observations import Observations
from .rasters import Rasters

NAME = "divergence"
WIDTHS = (1.0, 2.0, 4.0)
FEWEST_CELLS = 30
# Divergence over the norm of the gradient: 0.41 in a plane through isotropic turbulence, 0.71 in pure noise.
SOME, MUCH = 0.1, 0.2
CLEAR = 50  # the gradient's mean square must be this many times the noise's for its parts to be told apart
PROPORTIONAL = 0.95  # one term of the divergence follows the rest this well if only their scales differ
SOME_W, MUCH_W = 0.03, 0.25  # of the speed in the plane


class Slopes:
    """These are the filtered gradients at the cells that are clear of holes. Lengths are in cells."""

    def __init__(self, columns: Array, width: float, floor: float) -> None:
        self.columns, self.width = columns, width
        self.v, self.y = columns[-2:]
        axes = isqrt(len(columns) - 2)
        self.gradient = columns[:-2].reshape(axes, axes, -1)  # [i, j] is component i along axis j
        self.floor = floor  # the mean square slope that noise alone would give
        self.squares = (self.gradient**2).sum(axis=(0, 1))

    def share(self, term: Array, noise: float = 0.0) -> float:
        """The term's size is given as a share of the gradient's, less this share of the noise."""
        # A few steep cells, at a wall or an unmasked body, must not outvote the rest.
        weights = 1 / (self.squares + 4 * self.squares.mean() + 1e-12)
        excess = max(np.average(term**2, weights=weights) - noise * self.floor, 0.0)
        return float(np.sqrt(excess / (np.average(self.squares, weights=weights) + 8 * self.floor)))

    def terms(self, axis: float | None) -> Array:
        """The terms of the divergence. About an axis v adds v/r, which tends to ∂v/∂y on it."""
        terms = np.einsum("iin->in", self.gradient).copy()
        if axis is not None:
            radius = self.y - axis
            terms[1] += np.divide(self.v, radius, out=terms[1].copy(), where=np.abs(radius) > self.width)
        return terms

    def divergence(self, axis: float | None) -> float:
        return self.share(self.terms(axis).sum(axis=0), noise=len(self.gradient) / 8)

    def best_axis(self) -> float:
        """The axis that leaves the least divergence may lie in the view, or up to its height beyond."""
        few = Slopes(self.columns[:, :: 1 + len(self.y) // 4000], self.width, self.floor)
        axis, reach = (self.y.min() + self.y.max()) / 2, 1.5 * np.ptp(self.y)
        for _ in range(3):
            trials = axis + np.linspace(-reach, reach, 61)
            axis, reach = min(trials, key=lambda trial: few.share(few.terms(trial).sum(0))), reach / 20
        return float(axis)


def check_divergence(rasters: Rasters, symmetry_axis: float | None) -> list[Finding]:
    """Divergence that a mistake explains is named as that mistake, and any other as a third dimension."""
    scales = [_slopes(rasters, width) for width in WIDTHS]
    scales = [slopes for slopes in scales if len(slopes.y) >= FEWEST_CELLS * slopes.width]
    w = _out_of_plane_share(rasters.observations)
    if not scales:
        message = "Divergence was not checked: no patch of the field is whole enough."
        return [Finding(NAME, "untested", message), *_out_of_plane(w, 0.0, symmetry_axis)]
    axis = None if symmetry_axis is None else symmetry_axis / rasters.cell
    # It is judged at the scale where it is least, since noise and thin layers add to it at fine scales.
    # A scale that is mostly noise shows none, and so counts only if all are like that.
    clear = [slopes for slopes in scales if slopes.squares.mean() > CLEAR * slopes.floor]
    slopes = min(clear or scales, key=lambda slopes: slopes.divergence(axis))
    ratio = slopes.divergence(axis)
    figure = f"Divergence is {ratio:.0%} of the velocity gradient"
    if mistake := _mistake(slopes, axis, rasters.cell, has_w=w > SOME_W):
        return [Finding(NAME, mistake[0], f"{figure}, and {mistake[1]}.", ratio)]
    if len(rasters.axes) == 3 and ratio > MUCH:
        causes = "the vectors are too far apart for the flow's detail, or the flow is compressible"
        message = f"{figure}, and no mistake in the axes explains it: {causes}."
        return [Finding(NAME, "warning", message, ratio)]
    third_dimension = _out_of_plane(w, ratio, symmetry_axis)
    if ratio > MUCH:
        figure += ", and no mistake in the axes explains it"
    return [Finding(NAME, "ok", f"{figure}.", ratio), *third_dimension]


def _mistake(slopes: Slopes, axis: float | None, cell: float, has_w: bool) -> tuple[Level, str] | None:
    """A mistake is a change to the axes that would take away most of the divergence."""
    terms, gradient, ratio = slopes.terms(axis), slopes.gradient, slopes.divergence(axis)
    if ratio <= SOME / 2:
        return None
    total, planar = terms.sum(axis=0), len(terms) == 2
    # A third component can mimic a mistake in a plane, so where one was measured only plain evidence refuses.
    doubtful = ratio > MUCH and not has_w
    # In a plane, what is wrong with u against v is wrong with v against u.
    suspects = [1] if planar else [1, 2, 0]
    flips = {i: slopes.share(total - 2 * terms[i]) for i in suspects}
    i, flipped = min(flips.items(), key=lambda flip: flip[1])
    if flipped < ratio / 3 or (doubtful and flipped < ratio / 1.5):
        fix = "change the sign of one of them"
        if i == 1:
            fix = "set data.flip_v = true, or undo it if it is set"
        fault = f"{'uvw'[i]} seems to point against {'xyz'[i]}" + (" (or u against x)" if planar else "")
        return "refused", f"{flipped:.0%} with one component reversed: {fault}; {fix}"
    if planar and (left := slopes.divergence(best := slopes.best_axis())) < ratio / 3:
        place = np.round(best * cell, 1 - int(np.floor(np.log10(cell)))) + 0
        return "warning", (
            f"{left:.0%} if the flow is axisymmetric about y = {place:g}; "
            "if it is, set data.symmetry_axis to the y of its axis"
        )
    if axis is None and ratio > MUCH:
        for i, j in combinations(range(len(terms)), 2):
            swapped = slopes.share(total - terms[i] - terms[j] + gradient[i, j] + gradient[j, i])
            vortical = slopes.share(gradient[j, i] - gradient[i, j]) if planar else ratio
            if swapped < min(ratio, vortical) / 3:
                fix = "check data.columns, or data.axes for a grid with equal sides"
                return "refused", f"{swapped:.0%} if {'uvw'[i]} and {'uvw'[j]} change places; {fix}"
    for i in range(1 if planar else 3):
        own, rest = terms[i], total - terms[i]
        # One axis of a volume adds less, so there the sign is that rescaling it leaves little.
        telling = doubtful if planar else slopes.share(own * norm(rest) / (norm(own) or 1) + rest) < ratio / 3
        if telling and -own @ rest > PROPORTIONAL * norm(own) * norm(rest):
            name, along = "uvw"[i], "xyz"[i]
            return "refused", (
                f"∂{name}/∂{along} is everywhere {norm(own) / norm(rest):.2g} times what the rest balances: "
                f"{along} or {name} seems to be scaled differently; check the units and calibration"
            )
    return None


def _out_of_plane_share(observations: Observations) -> float:
    """The mean |w| is given as a share of the mean speed in the plane. A volume has no such share."""
    if "w" not in observations.names or "w" in observations.space.components:
        return 0.0
    sample = observations.sample(200_000)
    known = np.isfinite(sample["w"])
    return float(np.abs(sample["w"][known]).sum() / (norm(sample.velocity[known]).sum() or 1))


def _out_of_plane(w: float, divergence: float, symmetry_axis: float | None) -> list[Finding]:
    """Much divergence or much w shows a third dimension, and so does some of both."""
    measured = f"w is {w:.0%} of the speed in the plane"
    if divergence <= MUCH and w <= MUCH_W and (divergence <= SOME or w <= SOME_W):
        return [Finding("out_of_plane", "ok", f"{measured}.", w)] if w else []
    evidence = [f"divergence is {divergence:.0%} of the velocity gradient"] if divergence > SOME else []
    evidence += [measured] if w else []
    cause = (
        "This is a slice of a 3-D flow"
        if symmetry_axis is None
        else "This flow swirls, or is a 3-D flow that is not symmetric about data.symmetry_axis"
    )
    message = (
        f"{cause}: {' and '.join(evidence)}. Out-of-plane motion carries momentum that one plane does not "
        "show, which biases the pressure."
    )
    return [Finding("out_of_plane", "warning", message, max(w, divergence))]


def _slopes(rasters: Rasters, width: float) -> Slopes:
    columns = []
    for frame in (run[len(run) // 2] for run in rasters.runs()):
        along = [rasters.filtered(frame.velocity, width, axis) for axis in rasters.observations.space.axes]
        gradient = np.stack(along, axis=1).reshape(-1, *rasters.shape)
        y = np.broadcast_to(rasters.y[:, None] / rasters.cell, rasters.shape)
        images = np.array([*gradient, rasters.filtered(frame.velocity[1], width), y])
        columns.append(images[:, frame.clear(width)])
    # The floor is at least a change in speed of 1% over ten filter widths.
    floor = max(rasters.filtered_noise(width), 1e-3) ** 2 / width**2
    return Slopes(np.hstack(columns), width, floor)
