"""The loads on a flow's walls, their means and peaks, and the evidence on each of them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array
from ..diagnostics.metrics import Forces
from ..geometry import Wall, wall_distance
from ..geometry.space import places_of, points_at
from ..physics.equations import LOADS
from ..physics.loads import (
    Sample,
    Stresses,
    balanced,
    combined_loads,
    control_volume_loads,
    wall_stresses,
)
from ..training.task import Results
from .boundary_layer import BoundaryLayer
from .flow import Flow
from .propulsion import Propulsion
from .surfaces import surface_table
from .uncertainty import PressureError, load_error

COEFFICIENTS = {"cd": "fx", "cl": "fy", "cz": "fz", "cm_x": "moment_x", "cm_y": "moment_y", "cm": "moment"}
WIDEST_BLIND_ZONE = 0.1  # body lengths
LONGEST_REACH = 0.25  # of the control volume, in body lengths
# The layer that balances the wall stresses reaches past the first vectors, within these body lengths.
LAYER_SPACINGS, LAYER_DEPTHS = 2.0, (0.02, 0.1)


class WallLoads(NamedTuple):
    """All that is known of one wall's loads. A load is NaN at the instants at which it cannot be known."""

    loads: dict[str, Array]
    partial: dict[str, Array]  # the loads on as much of the wall as is in view
    stresses: Stresses
    seen: Array  # (times, panels), as is the next
    supported: Array
    layer: BoundaryLayer
    hidden: dict[str, Array]  # the size of the loads on panels with no vector near them
    friction: dict[str, Array]  # a laminar estimate of the friction that was left out
    adjustment: dict[str, Array]  # what the momentum of the wall layer added to the model's own loads
    exposure: dict[str, Array]  # the size of the loads from a unit pressure on one side

    @property
    def never_whole(self) -> bool:
        return bool(np.isnan(self.loads["fx"]).all())


def force_results(flow: Flow, samples: Sequence[Sample], error: PressureError) -> Results:
    """The tables of forces and of surface stresses, and their summary."""
    times = flow.load_times
    walls = [_wall_loads(samples[0], flow, wall, times) for wall in flow.walls]
    # The totals leave out the walls that are never wholly in view, whose loads are partial.
    counted = [own for own in walls if np.isfinite(own.loads["fx"]).any()]
    summed = counted or walls[:1]
    total = combined_loads([own.loads for own in summed], [own.stresses.wall for own in summed], times)
    forces_first = {name: total[name] for name in _forces(flow)}
    columns = {"t": times} | forces_first | _coefficients(flow, total) | total
    for name, values in _coefficients(flow, total, "_pressure").items():
        if COEFFICIENTS[name] in forces_first:
            columns[f"{name}_pressure"] = values
    if partly := [own for own in walls if own.never_whole and own.seen.any()]:
        parts = combined_loads([own.partial for own in partly], [own.stresses.wall for own in partly], times)
        parts |= _coefficients(flow, parts)
        columns |= {f"{name}_partial": values for name, values in parts.items()}
    if len(walls) > 1:
        for number, own in enumerate(walls, start=1):
            columns |= {f"{name}_body{number}": values for name, values in own.loads.items()}
            if own.never_whole:
                columns |= {f"{name}_partial_body{number}": values for name, values in own.partial.items()}
    if len(samples) > 1:
        members = [[_member_loads(each, flow, own, times) for own in summed] for each in samples[1:]]
        for name in _forces(flow):
            totals = [total[name], *(sum(loads[name] for loads in member) for member in members)]
            columns[f"{name}_spread"] = np.std(np.array(totals), axis=0, ddof=1)
    surface = pd.concat(
        surface_table(flow, own.stresses, number, own.seen, own.supported)
        for number, own in enumerate(walls, start=1)
    )
    forces = pd.DataFrame(columns)
    summary = _summary(forces, walls, counted, flow, error.typical)
    for name, component in summary["components"].items():
        forces[f"{name}_error"] = component["error"] * error.profile(times) + 0 * forces[name]
    tables = {"forces": forces, "surface": surface}
    numbered = enumerate(walls, start=1)
    moving = {
        number: own.stresses for number, own in numbered if own.stresses.wall.moves and not own.never_whole
    }
    if moving:
        strokes = Propulsion(flow, samples[0], moving, forces["fx"].notna().to_numpy())
        tables |= {"forces": forces.assign(**strokes.totals()), "along-body": strokes.along_bodies()}
        summary["propulsion"] = strokes.summary(partial(mean_of, flow, times), summary["mean"])
    return Results({"forces": summary}, tables=tables)


def _forces(flow: Flow) -> tuple[str, ...]:
    return tuple(f"f{axis}" for axis in flow.space.axes)


def _coefficients(flow: Flow, loads: Any, part: str = "") -> dict[str, Array]:
    units = flow.settings.load_units
    return {name: loads[load + part] / units[load] for name, load in COEFFICIENTS.items() if load in units}


def _net(flow: Flow, loads: dict[str, Array]) -> dict[str, Array]:
    """The loads, with zero for those that symmetry cancels."""
    # An unknown load stays NaN, and adding zero takes the sign from -0.0.
    factors = {name: 1 if name.startswith(flow.equations.loads) else 0 for name in loads}
    return {name: factors[name] * values + 0.0 for name, values in loads.items()}


def _layer_depth(flow: Flow, wall: Wall) -> float:
    scale = flow.scale_of(wall)
    depth = scale * np.clip(LAYER_SPACINGS * flow.observations.spacing / scale, *LAYER_DEPTHS)
    # Beside a wall that deforms, a deep layer gathers more noise than it mends.
    return depth if wall.rigid else depth / 2


def _stresses(
    sample: Sample, flow: Flow, wall: Wall, layer: BoundaryLayer, times: Array
) -> tuple[Stresses, Stresses]:
    """The model's own stresses at the wall, and those that balance the wall layer."""

    def clearance(points: Array) -> Array:
        return wall_distance(flow.walls, points) * flow.region.contains(places_of(points))

    own = wall_stresses(sample, wall, flow.equations, times)
    mended = balanced(own, sample, flow.equations, _layer_depth(flow, wall), clearance)
    if layer.resolved:
        return own, mended
    return own._replace(shear=own.shear * np.nan), mended._replace(shear=mended.shear * np.nan)


def _member_loads(sample: Sample, flow: Flow, own: WallLoads, times: Array) -> dict[str, Array]:
    """The loads that another member of an ensemble puts on the same wall."""
    _, stresses = _stresses(sample, flow, own.stresses.wall, own.layer, times)
    return _net(flow, stresses.loads())


def _control_volume(
    sample: Sample, flow: Flow, wall: Wall, times: Array, clearance: Array
) -> dict[str, Array]:
    """The loads once more, at the times at which a volume fits that is independent of the wall stresses.

    Those stresses balance the momentum of the wall layer, so a volume whose edge began inside that layer
    would agree with them whatever the field.
    """
    names = LOADS[wall.dimensions]
    check = np.full((len(times), len(names)), np.nan)
    if (fits := clearance >= 2 * _layer_depth(flow, wall)).any():
        reach = min(LONGEST_REACH * wall.length, clearance[fits].min())
        check[fits] = control_volume_loads(sample, wall, flow.equations, times[fits], reach)
    return {f"{name}_control_volume": column for name, column in zip(names, check.T, strict=True)}


def _wall_loads(sample: Sample, flow: Flow, wall: Wall, times: Array) -> WallLoads:
    layer, spacing = BoundaryLayer.of(flow, wall), flow.observations.spacing
    unbalanced, stresses = _stresses(sample, flow, wall, layer, times)
    places, normals, areas, _ = stresses.surface
    others = [other for other in flow.walls if other is not wall]
    to_edge = flow.view.clearance(places[:, ::4]).min(axis=1)
    to_others = wall_distance(others, points_at(times, places)).reshape(areas.shape)
    clearance = np.minimum(to_edge, to_others.min(axis=1))
    loads = stresses.loads() | _control_volume(sample, flow, wall, times, clearance)
    seen = flow.view.contains(places, 2 * spacing) & (to_others > -spacing / 2)
    names, panels = LOADS[wall.dimensions], stresses.panel_loads()
    in_view = {name: np.sum(panels[name] * seen, axis=1) for name in names}
    whole = seen.all(axis=1) & wall.closed

    # PIV rarely reaches the wall itself, so data one spacing off it counts, or just outside a thin layer.
    height = max(spacing, min(layer.gap, WIDEST_BLIND_ZONE * flow.scale_of(wall)) if layer.slips else 0)
    above = points_at(times, places + height * normals)
    supported = flow.observations.sampling.supports(above).reshape(areas.shape)
    level = np.average(stresses.pressure, axis=1, weights=areas)[:, None]
    panels = stresses._replace(pressure=stresses.pressure - level).panel_loads()
    hidden = {name: np.sum(np.abs(panels[name]) * ~supported, axis=1) for name in names}
    missing = 0 * normals if layer.resolved else layer.laminar_shear(sample, flow.equations, stresses)
    friction = stresses._replace(pressure=0 * areas, shear=missing).loads()
    known = {name: np.where(whole, values, np.nan) for name, values in _net(flow, loads).items()}
    adjustment = {name: loads[name] - values for name, values in unbalanced.loads().items()}
    pressed = stresses._replace(pressure=np.ones_like(areas), shear=0 * normals).panel_loads()
    exposure = {name: np.abs(pressed[name]).sum(axis=1) / 2 for name in names}
    doubts = (_net(flow, own) for own in (hidden, friction, adjustment, exposure))
    return WallLoads(known, _net(flow, in_view), stresses, seen, supported, layer, *doubts)


def mean_of(flow: Flow, times: Array, values: Any) -> float:
    return cycle_mean(times, np.asarray(values), flow.period, flow.frame_interval)


def _summary(
    forces: pd.DataFrame, walls: list[WallLoads], counted: list[WallLoads], flow: Flow, pressure_error: float
) -> Forces:
    times, known = forces["t"].to_numpy(), forces["fx"].notna().to_numpy()
    mean, loads = partial(mean_of, flow, times), flow.settings.load_units
    summarised = (*_forces(flow), *_coefficients(flow, forces), "power")

    def rms(values: Any) -> float:
        return float(np.sqrt((pd.Series(values)[known] ** 2).mean()))

    def summed(part: str, name: str) -> float:
        return rms(sum((getattr(own, part)[name] for own in counted), 0 * times))

    components = {}
    for name in loads:
        difference = forces[name] - forces[f"{name}_control_volume"]
        component = {
            "rms": rms(forces[name]),
            "mean": mean(forces[name]),
            "peak": signed_peak(forces[name].to_numpy()),
            "difference": rms(difference),
            "mean_difference": mean(difference),
            "pressure": pressure_error * summed("exposure", name),
            "shear": rms(forces[f"{name}_shear"].fillna(0)),
            **{part: summed(part, name) for part in ("hidden", "friction", "adjustment")},
        }
        components[name] = component | {
            "error": load_error(component),
            "mean_error": load_error(component, "mean"),
        }
    checks: dict[str, Any] = {name: mean(forces[f"{name}_control_volume"]) for name in loads}
    checks |= _coefficients(flow, checks)
    described = counted or [own for own in walls if own.seen.any()]
    weights = [own.stresses.surface.areas * own.stresses.spans * own.seen for own in described]
    coverages = (
        np.average(own.supported, weights=areas + 1e-300)
        for own, areas in zip(described, weights, strict=True)
    )
    return {
        "mean": {name: mean(forces[name]) for name in summarised},
        "partial": {name: mean(forces[f"{name}_partial"]) for name in summarised if "fx_partial" in forces},
        "propulsion": {},
        "peak": {name: signed_peak(forces[name].to_numpy()) for name in summarised},
        "control_volume_mean": {name: checks[name] for name in summarised},
        "period": flow.period,
        "periods": whole_periods(times[known], flow.period, flow.frame_interval),
        "in_view": known.mean(),
        "left_out": [
            number
            for number, own in enumerate(walls[: len(flow.settings.bodies)], start=1)
            if own.never_whole
        ],
        "unresolved": next((own.layer.cause for own in described if not own.layer.resolved), None),
        "outline_coverage": min(coverages, default=None),
        "stream": flow.observations.stream.tolist(),
        "components": components,
    }


def whole_periods(times: Array, period: float | None, interval: float) -> int:
    """How many periods the times cover. Frames `interval` apart need not repeat the first phase."""
    if period is None or len(times) < 2:
        return 0
    return int((np.ptp(times) + 1.05 * interval) / period)


def cycle_mean(times: Array, values: Array, period: float | None, interval: float) -> float:
    """The mean over the first whole periods, or over the whole record if it holds no period."""
    from scipy.interpolate import CubicSpline

    times, values = times[np.isfinite(values)], values[np.isfinite(values)]
    if len(times) < 2:
        return float(values[0]) if len(times) else np.nan
    times = times - times[0]
    end = (period or 0) * whole_periods(times, period, interval) or times[-1]
    if end - times[-1] > 0.01 * interval:  # the record stops just short, and its start closes the cycle
        history = CubicSpline(np.append(times, end), np.append(values, values[0]), bc_type="periodic")
    else:
        history = CubicSpline(times, values)
    return float(history.integrate(0, end) / end)


def signed_peak(values: Array) -> float:
    """The value that is farthest from zero."""
    return float(values[np.nan_to_num(np.abs(values), nan=-1).argmax()])
