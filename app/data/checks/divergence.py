"""Planar incompressible flow has no divergence: any in the data is a fault, or a third dimension."""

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
PROPORTIONAL = 0.95  # -∂u/∂x and ∂v/∂y correlate this well if only their scales differ
SOME_W, MUCH_W = 0.03, 0.25  # of the speed in the plane


class Slopes:
    """These are the filtered gradients at the cells that are clear of holes. Lengths are in cells."""

    def __init__(self, columns: Array, width: float, floor: float) -> None:
        self.columns, self.width = columns, width
        self.ux, self.uy, self.vx, self.vy, self.v, self.y = columns
        self.floor = floor  # the mean square slope that noise alone would give
        self.squares = (columns[:4] ** 2).sum(axis=0)

    def share(self, term: Array, noise: float = 0.0) -> float:
        """The term's size is given as a share of the gradient's, less this share of the noise."""
        # A few steep cells, at a wall or an unmasked body, must not outvote the rest.
        weights = 1 / (self.squares + 4 * self.squares.mean() + 1e-12)
        excess = max(np.average(term**2, weights=weights) - noise * self.floor, 0.0)
        return float(np.sqrt(excess / (np.average(self.squares, weights=weights) + 8 * self.floor)))

    def spreading(self, axis: float | None) -> Array:
        """What v adds to the divergence is ∂v/∂y, and about an axis also v/r, which tends to ∂v/∂y on it."""
        if axis is None:
            return self.vy
        radius = self.y - axis
        return self.vy + np.divide(self.v, radius, out=self.vy.copy(), where=np.abs(radius) > self.width)

    def divergence(self, axis: float | None) -> float:
        return self.share(self.ux + self.spreading(axis), noise=0.25)

    def best_axis(self) -> float:
        """The axis that leaves the least divergence may lie in the view, or up to its height beyond."""
        few = Slopes(self.columns[:, :: 1 + len(self.y) // 4000], self.width, self.floor)
        axis, reach = (self.y.min() + self.y.max()) / 2, 1.5 * np.ptp(self.y)
        for _ in range(3):
            trials = axis + np.linspace(-reach, reach, 61)
            axis, reach = min(trials, key=lambda trial: few.share(few.ux + few.spreading(trial))), reach / 20
        return float(axis)


def check_divergence(rasters: Rasters, symmetry_axis: float | None) -> list[Finding]:
    """Divergence that a mistake explains is named as that mistake, and any other as a third dimension."""
    scales = [
        slopes for width in WIDTHS if len((slopes := _slopes(rasters, width)).y) >= FEWEST_CELLS * width
    ]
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
    third_dimension = _out_of_plane(w, ratio, symmetry_axis)
    if ratio > MUCH:
        figure += ", and no mistake in the axes explains it"
    return [Finding(NAME, "ok", f"{figure}.", ratio), *third_dimension]


def _mistake(slopes: Slopes, axis: float | None, cell: float, has_w: bool) -> tuple[Level, str] | None:
    """A mistake is a change to the axes that would take away most of the divergence."""
    ux, spreading, ratio = slopes.ux, slopes.spreading(axis), slopes.divergence(axis)
    if ratio <= SOME / 2:
        return None
    # A third component can mimic a mistake, so where one was measured only plain evidence refuses.
    doubtful = ratio > MUCH and not has_w
    flipped, swapped = slopes.share(ux - spreading), slopes.share(slopes.vx + slopes.uy)
    if flipped < ratio / 3 or (doubtful and flipped < ratio / 1.5):
        return "refused", (
            f"{flipped:.0%} with one component reversed: v seems to point against y (or u against x); "
            "set data.flip_v = true, or undo it if it is set"
        )
    if (left := slopes.divergence(best := slopes.best_axis())) < ratio / 3:
        place = np.round(best * cell, 1 - int(np.floor(np.log10(cell)))) + 0
        return "warning", (
            f"{left:.0%} if the flow is axisymmetric about y = {place:g}; "
            "if it is, set data.symmetry_axis to the y of its axis"
        )
    if axis is None and ratio > MUCH and swapped < min(ratio, slopes.share(slopes.vx - slopes.uy)) / 3:
        fix = "check data.columns, or data.axes for a square grid"
        return "refused", f"{swapped:.0%} if u and v change places; {fix}"
    if doubtful and -ux @ spreading > PROPORTIONAL * norm(ux) * norm(spreading):
        return "refused", (
            f"∂u/∂x is everywhere {norm(ux) / norm(spreading):.2g} times what ∂v/∂y balances: x and y, "
            "or u and v, seem to be scaled differently; check their units and calibration"
        )
    return None


def _out_of_plane_share(observations: Observations) -> float:
    """The mean |w| is given as a share of the mean speed in the plane. It is zero if w was not measured."""
    if "w" not in observations.names:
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
        (ux, vx), (uy, vy) = (rasters.filtered(frame.velocity, width, **{axis: 1}) for axis in "xy")
        y = np.broadcast_to(rasters.y[:, None] / rasters.cell, ux.shape)
        images = np.array([ux, uy, vx, vy, rasters.filtered(frame.velocity[1], width), y])
        columns.append(images[:, frame.clear(width)])
    # The floor is at least a change in speed of 1% over ten filter widths.
    floor = max(rasters.filtered_noise(width), 1e-3) ** 2 / width**2
    return Slopes(np.hstack(columns), width, floor)
