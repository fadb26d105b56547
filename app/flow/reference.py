"""Where the pressure is zero. Velocities leave that open, so taps or the free stream must settle it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array
from ..data import Observations
from ..errors import InputError
from ..geometry import wall_distance
from ..geometry.space import norm, times_of
from ..physics.equations import curl
from ..physics.loads import Sample
from ..progress import log
from .flow import Flow

if TYPE_CHECKING:
    import pandas as pd

# Each completes the sentence "The pressure has ...".
DESCRIPTIONS = {
    "mean": "zero mean over the fluid in the measured area, at each instant",
    "free-stream": "its zero in the free stream, from the total head where the flow is irrotational",
    "taps": "the same zero as the pressure taps",
}
KINDS = {description: kind for kind, description in DESCRIPTIONS.items()}
TITLES = {"mean": "the window's mean", "free-stream": "the free stream", "taps": "the taps' zero"}
PROBES = 20_000
IRROTATIONAL = 0.1  # vorticity, in speeds of the stream over the flow's length across it
LEAST_SHARE = 0.03  # of the area
UNIFORM_HEAD = 0.05  # the interquartile range of the total head there, in dynamic pressures


class Level(NamedTuple):
    """The `offsets` at each time give a pressure of zero mean the reference of this `kind`."""

    kind: str
    offsets: Array | float = 0.0


def reference_level(flow: Flow, sample: Sample, times: Array, taps: Observations | None) -> Level:
    if taps is not None:
        frames = np.split(taps["p"] - sample(taps.points)["p"], taps.frame_starts[1:-1])
        offsets = [np.median(frame) for frame in frames]  # a blocked tap should not shift the whole field
        return Level("taps", np.interp(times, taps.times, offsets, period=flow.space.period))
    wanted = flow.settings.pressure.reference
    if wanted != "mean" and not flow.space.clock and flow.observations.stream.any():
        if (head := _free_stream_head(flow, sample)) is not None:
            return Level("free-stream", flow.dynamic_pressure - head)
        log.info("Note: no irrotational stream is in view, so the pressure is given against its mean.")
    elif wanted == "free-stream":
        log.warning("This flow has no stream, so the pressure is given against its mean.")
    return Level("mean")


def _free_stream_head(flow: Flow, sample: Sample) -> float | None:
    """By Bernoulli's theorem  p + ρ|u|²/2  is that of the free stream throughout the irrotational flow."""
    points = flow.domain.draw(PROBES, np.random.default_rng(0))
    f, equations, stream = sample(points), flow.equations, flow.settings.reference_scales[1]
    speed, spin = norm(equations.velocity(f)), norm(curl(equations.velocity_gradient(f)))
    across = norm(flow.correlation_lengths[1])
    outer = (spin * across < IRROTATIONAL * flow.fluctuation) & (speed > norm(flow.observations.stream) / 2)
    if outer.mean() < LEAST_SHARE:
        return None
    low, head, high = np.percentile((f["p"] + equations.density * speed**2 / 2)[outer], [25, 50, 75])
    return float(head) if high - low < UNIFORM_HEAD * equations.density * stream**2 / 2 else None


def usable_taps(flow: Flow, taps: Observations) -> Observations:
    """The taps that lie in view during the record, with their values as pressures."""
    name, margin = flow.settings.pressure.taps, 2 * flow.observations.spacing
    if "cp" in taps.names:
        taps = Observations(taps.points, taps.values * flow.dynamic_pressure, ("p",), taps.space)
    if not flow.space.is_mean:
        (first, last), slack = flow.span, 1.01 * max(flow.frame_interval, np.diff(taps.times).max(initial=0))
        if taps.times[0] > first + slack or taps.times[-1] < last - slack:
            raise InputError(
                f"{name}: the taps cover t = {taps.times[0]:g} to {taps.times[-1]:g}, "
                f"but the vectors t = {first:g} to {last:g}; both need the same clock"
            )
        taps = taps.select(np.abs(times_of(taps.points) - (first + last) / 2) <= (last - first) / 2 + slack)
    lost = (flow.region.clearance(taps.places) < -margin) | (wall_distance(flow.walls, taps.points) < -margin)
    if lost.any():
        axes, low, high = flow.space.axes, flow.region.low, flow.region.high
        tap = ", ".join(f"{axis} = {at:.4g}" for axis, at in zip(axes, taps.places[lost][0], strict=True))
        view = ", ".join(f"{axis} = {a:.4g} to {b:.4g}" for axis, a, b in zip(axes, low, high, strict=True))
        cause = f"outside the view or inside a solid, such as the tap at {tap}; the view is {view}"
        if lost.all():
            raise InputError(f"{name}: every tap lies {cause}")
        log.warning(f"{name}: {lost.sum():,} of {len(lost):,} readings are left out, since they lie {cause}.")
    if np.abs(taps["p"]).min() > 100 * flow.dynamic_pressure:
        log.warning(
            f"{name} seems to hold absolute pressures; cp needs them less the free stream's pressure."
        )
    return taps.select(~lost)


def compare_taps(flow: Flow, sample: Sample, taps: Observations) -> "pd.DataFrame":
    """Each tap's reading beside the model's pressure there."""
    import pandas as pd

    table = pd.DataFrame(taps.points, columns=flow.space.coordinates)
    table = table.assign(p_tap=taps["p"], p=sample(taps.points)["p"])
    return table.assign(cp_tap=table["p_tap"] / flow.dynamic_pressure, cp=table["p"] / flow.dynamic_pressure)
