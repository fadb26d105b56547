"""Times, lengths and velocities agree if vorticity moves as fast as the vectors say.

Under a Gaussian filter the vorticity equation stays exact and free of pressure, and needs no
derivative of the raw data:  ∂ω/∂t = -a curl div(u u) + b ∇²ω.  With the right scales a = 1, and b
is the viscosity. A frame interval stated twice too long halves both.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...arrays import Array
from ..findings import Finding, grade
from .rasters import Raster, Rasters

NAME = "time_scale"
WIDTHS = (1.5, 3.0, 6.0)
STRIDES = (1, 4)  # closely spaced, noisy frames show their change only over several
FEWEST_PATCHES = 12  # independent ones, each a filter across
CONVINCING, CONCLUSIVE = 0.6, 0.9  # shares of the change that the equation explains
WARNING, REFUSAL = 1.15, 1.45
REFUSAL_IN_A_SLICE = 3.0  # in a 3-D flow, vortices also stretch and cross the plane
TOO_VISCOUS = 3.0


@dataclass(frozen=True)
class Fit:
    factor: float = 1.0
    explained: float = 0.0
    most_viscosity: float = np.inf  # the b at which diffusion would exceed all that advection leaves over

    @property
    def mismatch(self) -> float:
        """The scales are off by at least this factor. Error in a regressor lowers a slope, so the
        truth lies between the slope and that of the reverse regression."""
        if self.factor <= 0:
            return np.inf
        return max(self.factor, self.explained / self.factor, 1.0)


def check_time_scale(rasters: Rasters, viscosity: float, planar: bool = True) -> list[Finding]:
    """The times are tested against the moving vortices, or failing those against their decay."""
    advection = diffusion = Fit()
    for stride in STRIDES:
        if advection.explained > CONCLUSIVE or (stride > 1 and len(rasters.observations.times) <= 2 * stride):
            break
        for width in WIDTHS:
            carried, spread = _regress(rasters, rasters.runs(stride), width)
            advection = max(advection, carried, key=lambda fit: fit.explained)
            diffusion = max(diffusion, spread, key=lambda fit: fit.explained)

    stated = viscosity / (rasters.cell * rasters.observations.speed)
    if advection.explained > CONVINCING:
        finding = _advection_finding(advection, planar)
        if finding.level != "ok" or stated <= TOO_VISCOUS * advection.most_viscosity:
            return [finding]
        excess = stated / advection.most_viscosity
        rule = "fluid.viscosity is kinematic, in the data's units (SI if the files state units)"
        size = f"at least {excess:.2g} times as large as the spreading of the vortices allows"
        message = f"The viscosity is {size}; {rule}."
        return [finding, Finding("viscosity", "warning", message, excess)]
    if stated and diffusion.factor > 0 and diffusion.explained > CONCLUSIVE:
        ratio = diffusion.factor / stated
        agrees = Fit(ratio, diffusion.explained).mismatch < REFUSAL
        fix = "" if agrees else "; check fluid.viscosity and data.frame_interval"
        message = f"Vorticity spreads {ratio:.3g} times as fast as the viscosity implies{fix}."
        return [Finding(NAME, "ok" if agrees else "warning", message, ratio)]
    message = "No moving pattern is clear enough to test the time scale; make sure of the interval and units."
    return [Finding(NAME, "untested", message)]


def _advection_finding(fit: Fit, planar: bool) -> Finding:
    if fit.factor <= 0:
        message = "Vortices move against the vectors; check the order of the frames and the vectors' signs."
        return Finding(NAME, "refused", message, fit.factor)
    level = grade(fit.mismatch, WARNING, REFUSAL if planar else REFUSAL_IN_A_SLICE)
    message = f"Vortices move {fit.factor:.3g} times as fast as the vectors imply"
    if level != "ok":
        message += (
            "; time and velocity scales disagree, so multiply data.frame_interval (or the times) by about "
            f"{fit.factor:.2g}, or check the units of length and velocity"
        )
    return Finding(NAME, level, f"{message}.", fit.factor)


def _regress(rasters: Rasters, runs: list[list[Raster]], width: float) -> tuple[Fit, Fit]:
    """The first fit is of a, with diffusion allowed for, and the second of b alone."""
    terms = np.concatenate([_terms(rasters, run, width) for run in runs], axis=1)
    if terms.shape[1] < FEWEST_PATCHES * (2 * width) ** len(rasters.axes) or not terms.any(axis=1).all():
        return Fit(), Fit()
    # Bounded influence: a few violent cells, such as those of a body nobody declared, do not decide.
    energy = (terms[:2] ** 2 / (terms[:2] ** 2).mean(axis=1, keepdims=True)).mean(axis=0)
    change, advection, diffusion, possible = terms / np.sqrt(1 + energy / 4)
    spread = _slope(change, diffusion)
    change_left = change - spread.factor * diffusion
    advection_left = advection - _slope(advection, diffusion).factor * diffusion
    # In a decaying vortex or a shear layer nothing is carried, and what is left is rounding.
    if change_left.std() < 0.05 * change.std() or advection_left.std() < 0.05 * possible.std():
        return Fit(), spread
    carried = _slope(change_left, advection_left)
    left_over = np.linalg.norm(change - advection) + (1 - CONCLUSIVE) * np.linalg.norm(change)
    return replace(carried, most_viscosity=float(left_over / np.linalg.norm(diffusion))), Fit()


def _slope(response: Array, regressor: Array) -> Fit:
    product, power = float(response @ regressor), regressor @ regressor
    return Fit(product / power, product**2 / power / (response @ response))


def _terms(rasters: Rasters, run: list[Raster], width: float) -> Array:
    """Each component of ω in each cell gets the run's means of ∂ω/∂t, advection, ∇²ω, and the size that
    advection could have."""
    clear = np.logical_and.reduce([frame.clear(width) for frame in run])
    if not clear.any():
        return np.empty((4, 0))
    times = np.array([frame.time - run[0].time for frame in run])
    # Simpson's rule for three frames at any spacing, and the trapezoid for two.
    powers = np.arange(len(run))
    weights = np.linalg.solve((times / times[-1]) ** powers[:, None], 1 / (powers + 1))
    axes = rasters.observations.space.axes
    u = dict(zip(axes, np.stack([frame.velocity for frame in run], axis=1), strict=True))
    duration = times[-1] * rasters.observations.speed / rasters.cell

    def d(frames: Array, along: str, weights: Array = weights) -> Array:
        image = np.tensordot(weights, frames, 1)
        # The sampled kernels of even order do not quite sum to zero, so a constant would leak through.
        return rasters.filtered(image - image[clear].mean(), width, along)[clear]

    rate, terms = np.array([-1, *[0] * (len(run) - 2), 1]) / duration, []
    for a, b in combinations(axes, 2):  # the component is ∂u_b/∂a - ∂u_a/∂b
        shear, normal = u[a] * u[b], u[b] ** 2 - u[a] ** 2
        parts = [d(shear, b + b), -d(shear, a + a), -d(normal, a + b)]
        for c in set(axes) - {a, b}:
            parts += [d(u[a] * u[c], b + c), -d(u[b] * u[c], a + c)]
        diffusion = sum(d(u[b], a + c + c) - d(u[a], b + c + c) for c in axes)
        size = np.abs(parts).sum(axis=0) + np.hypot(d(u[a], b + b), d(u[b], a + a))
        terms.append(np.array([d(u[b], a, rate) - d(u[a], b, rate), sum(parts), diffusion, size]))
    return np.hstack(terms)
