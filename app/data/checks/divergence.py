"""Planar incompressible flow has no divergence: any in the data is a fault, or a third dimension."""

import numpy as np

from ..findings import Finding, grade
from .rasters import Rasters

WIDTHS = (1.0, 2.0, 4.0)
FEWEST_CELLS = 30
# Divergence over the norm of the gradient: 0.41 in a plane through isotropic turbulence, 0.71 in pure noise.
WARNING, REFUSAL = 0.2, 0.4


def check_divergence(rasters: Rasters) -> Finding:
    """It is judged at the scale where it is least, since noise and thin layers add to it at fine scales."""
    frames = [run[len(run) // 2] for run in rasters.runs()]
    measured = []
    for width in WIDTHS:
        slopes = [
            [rasters.filtered(frame.velocity, width, **{axis: 1})[:, frame.clear(width)] for frame in frames]
            for axis in "xy"
        ]
        (ux, vx), (uy, vy) = (np.concatenate(parts, axis=1) for parts in slopes)
        if len(ux) < FEWEST_CELLS * width:
            continue
        # A few steep cells, at a wall or an unmasked body, must not outvote the rest.
        norm = ux**2 + uy**2 + vx**2 + vy**2
        weights = 1 / (norm + 4 * norm.mean() + 1e-12)
        # What noise alone would give, and at least a change in speed of 1% over ten filter widths.
        floor = max(rasters.filtered_noise(width), 1e-3) ** 2 / width**2
        whole = np.average(norm, weights=weights) + 8 * floor
        excess = max(np.average((ux + vy) ** 2, weights=weights) - floor / 4, 0.0)
        flipped, swapped = (np.average(other**2, weights=weights) for other in (ux - vy, vx + uy))
        measured.append(np.sqrt(np.array([excess, flipped, swapped]) / whole))
    if not measured:
        return Finding(
            "divergence", "untested", "Divergence was not checked: no patch of the field is whole enough."
        )

    ratio, flipped, swapped = map(float, min(measured, key=lambda ratios: ratios[0]))
    figure = f"Divergence is {ratio:.0%} of the velocity gradient"
    if (ratio > WARNING / 4 and flipped < ratio / 3) or (ratio > WARNING and flipped < ratio / 1.5):
        message = (
            f"{figure}, and {flipped:.0%} with one component reversed: v seems to point against y "
            "(or u against x); set data.flip_v = true, or undo it if it is set."
        )
        return Finding("divergence", "refused", message, ratio)
    if ratio > WARNING and swapped < ratio / 3:
        message = (
            f"{figure}, and {swapped:.0%} if u and v change places; "
            "check data.columns, or data.axes for a square grid."
        )
        return Finding("divergence", "refused", message, ratio)
    level = grade(ratio, WARNING, REFUSAL)
    consequence = {
        "ok": "",
        "warning": "; out-of-plane motion or unresolved detail will bias the pressure",
        "refused": "; the flow is not planar (strong out-of-plane motion), or x and y are scaled differently",
    }
    return Finding("divergence", level, f"{figure}{consequence[level]}.", ratio)
