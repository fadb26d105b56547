"""`forces.csv` and `surface.csv`: the loads on a run's bodies, and the evidence on each of them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..arrays import Array
from ..files import replacing
from ..geometry import Body, wall_distance
from ..physics.loads import (
    LOADS,
    Sample,
    Surface,
    balanced,
    combined_loads,
    control_volume_loads,
    panel_loads,
    space_time,
    surface_loads,
    surface_stresses,
)
from .averages import cycle_mean, signed_peak, whole_periods
from .boundary_layer import BoundaryLayer, boundary_layer
from .flow import Flow
from .folder import RunFolder

SUMMARISED = ("fx", "fy", "cd", "cl", "cm", "power")
LONGEST_REACH = 0.25  # of the control volume, in body lengths
# The layer that settles the wall stresses reaches past the first vectors, within these body lengths.
LAYER_SPACINGS, LAYER_DEPTHS = 2.0, (0.02, 0.1)


class BodyLoads(NamedTuple):
    """All that is known of one body's loads. A load is NaN at the instants at which it cannot be known."""

    loads: dict[str, Array]
    surface: Surface
    supported: Array  # (times, panels)
    layer: BoundaryLayer
    hidden: dict[str, Array]  # the size of the loads on panels with no vector near them
    friction: dict[str, Array]  # a laminar estimate of the friction that was left out


def load_times(flow: Flow) -> Array:
    """Every frame's time, and the times half-way between them."""
    frames = flow.frame_times
    return np.union1d(frames, (frames[1:] + frames[:-1]) / 2)


def _layer_depth(flow: Flow, body: Body) -> float:
    return body.length * np.clip(LAYER_SPACINGS * flow.observations.spacing / body.length, *LAYER_DEPTHS)


def wall_stresses(sample: Sample, flow: Flow, body: Body, times: Array) -> Surface:
    """The stresses on a body. The shear is NaN if the vectors do not resolve the boundary layer."""

    def room(points: Array) -> Array:
        return wall_distance(flow.settings.body, points) * shapely.contains_xy(flow.hull, *points[:, 1:].T)

    surface = surface_stresses(sample, body, flow.equations, times)
    surface = balanced(surface, sample, flow.equations, times, _layer_depth(flow, body), room)
    return surface if boundary_layer(flow, body).resolved else surface._replace(shear=surface.shear * np.nan)


def _clearances(flow: Flow, body: Body, surface: Surface, times: Array) -> tuple[Array, Array]:
    """How far the wall stays inside the measured area, and from other bodies, at each time."""
    places = surface.places[:, ::4]
    to_edge = shapely.distance(flow.hull.exterior, shapely.points(places))
    to_edge *= np.where(shapely.contains_xy(flow.hull, places[..., 0], places[..., 1]), 1, -1)
    others = [other for other in flow.settings.body if other is not body]
    to_others = wall_distance(others, space_time(times, places)).reshape(to_edge.shape)
    return to_edge.min(axis=1), to_others.min(axis=1)


def _control_volume(
    sample: Sample, flow: Flow, body: Body, times: Array, clearance: Array
) -> dict[str, Array]:
    """The loads once more, at the times at which a volume fits that is independent of the wall stresses.

    Those stresses balance the momentum of the wall layer, so a volume whose edge began inside that layer
    would agree with them whatever the field.
    """
    check, least = np.full((len(times), 3), np.nan), 2 * _layer_depth(flow, body)
    if (roomy := clearance >= least).any():
        reach = min(LONGEST_REACH * body.length, clearance[roomy].min())
        check[roomy] = control_volume_loads(sample, body, flow.equations, times[roomy], reach)
    columns = [*check.T, np.sum(check * body.pose(times, 1), axis=1)]
    return {f"{name}_control_volume": column for name, column in zip(LOADS, columns, strict=True)}


def body_loads(sample: Sample, flow: Flow, body: Body, times: Array) -> BodyLoads:
    surface, layer = wall_stresses(sample, flow, body, times), boundary_layer(flow, body)
    spacing = flow.observations.spacing
    to_edge, to_others = _clearances(flow, body, surface, times)
    loads = surface_loads(surface, body, times)
    loads |= _control_volume(sample, flow, body, times, np.minimum(to_edge, to_others))
    whole = np.where((to_edge > -2 * spacing) & (to_others > -spacing / 2), 1, np.nan)

    # PIV rarely reaches the wall itself, so data one spacing off it counts.
    beside = surface.places + spacing * surface.normals
    supported = flow.support(space_time(times, beside)).reshape(beside.shape[:2])
    level = np.average(surface.pressure, axis=1, weights=surface.lengths)[:, None]
    parts = panel_loads(surface._replace(pressure=surface.pressure - level), body, times)
    hidden = {name: np.sum(np.abs(parts[name]) * ~supported, axis=1) for name in LOADS}

    missing = surface._replace(pressure=0 * surface.pressure, shear=0 * surface.pressure)
    if not layer.resolved:
        missing = missing._replace(shear=layer.laminar_shear(sample, flow, body, surface, times))
    friction = surface_loads(missing, body, times)
    return BodyLoads(
        {name: values * whole for name, values in loads.items()}, surface, supported, layer, hidden, friction
    )


def force_table(loads: list[dict[str, Array]], flow: Flow, times: Array) -> pd.DataFrame:
    """The totals leave out a body, such as a floor, that is never wholly in view."""
    length, dynamic_pressure = flow.settings.reference.length, flow.dynamic_pressure
    assert length is not None
    counted = [index for index, own in enumerate(loads) if np.isfinite(own["fx"]).any()] or [0]
    total = combined_loads([loads[i] for i in counted], [flow.settings.body[i] for i in counted], times)
    unit_force = dynamic_pressure * length
    columns = {"t": times, "fx": total["fx"], "fy": total["fy"]}
    columns |= {"cd": total["fx"] / unit_force, "cl": total["fy"] / unit_force}
    columns |= {"cm": total["moment"] / (unit_force * length), **total}
    columns |= {
        "cd_pressure": total["fx_pressure"] / unit_force,
        "cl_pressure": total["fy_pressure"] / unit_force,
    }
    for number, own in enumerate(loads if len(loads) > 1 else [], start=1):
        columns |= {f"{name}_body{number}": values for name, values in own.items()}
    return pd.DataFrame(columns)


def _surface_table(own: BodyLoads, flow: Flow, times: Array, number: int) -> pd.DataFrame:
    at_frames, surface = np.isin(times, flow.frame_times), own.surface
    points = space_time(times[at_frames], surface.places[at_frames])
    pressure = surface.pressure[at_frames].ravel()
    columns = {
        "t": points[:, 0],
        "body": number,
        "s": np.tile(np.cumsum(surface.lengths) - surface.lengths / 2, at_frames.sum()),
        "x": points[:, 1],
        "y": points[:, 2],
        "p": pressure.astype(np.float32),
        "cp": (pressure / flow.dynamic_pressure).astype(np.float32),
        "shear": surface.shear[at_frames].ravel().astype(np.float32),
        "supported": own.supported[at_frames].ravel().astype(int),
    }
    return pd.DataFrame(columns)


def write_forces(folder: RunFolder, flow: Flow, sample: Sample) -> dict[str, Any]:
    """Writes both tables, and gives the figures that describe them."""
    times = load_times(flow)
    bodies = [body_loads(sample, flow, body, times) for body in flow.settings.body]
    forces = force_table([own.loads for own in bodies], flow, times)
    write_table(forces, folder.forces)
    walls = [_surface_table(own, flow, times, number) for number, own in enumerate(bodies, start=1)]
    write_table(pd.concat(walls), folder.surface)
    return _summary(forces, bodies, flow)


def _summary(forces: pd.DataFrame, bodies: list[BodyLoads], flow: Flow) -> dict[str, Any]:
    times, known = forces["t"].to_numpy(), forces["fx"].notna().to_numpy()
    counted = [own for own in bodies if np.isfinite(own.loads["fx"]).any()]
    length = flow.settings.reference.length or 1.0
    unit_force = flow.dynamic_pressure * length

    def mean(values: Any) -> float:
        return cycle_mean(times, np.asarray(values), flow.period, flow.frame_interval)

    def rms(values: Any) -> float:
        return float(np.sqrt((pd.Series(values)[known] ** 2).mean()))

    components = {}
    for name in LOADS:
        difference = forces[name] - forces[f"{name}_control_volume"]
        components[name] = {
            "rms": rms(forces[name]),
            "mean": mean(forces[name]),
            "peak": signed_peak(forces[name].to_numpy()),
            "difference": rms(difference),
            "mean_difference": mean(difference),
            "hidden": rms(sum((own.hidden[name] for own in counted), 0 * times)),
            "friction": rms(sum((own.friction[name] for own in counted), 0 * times)),
        }
    checks = {name: mean(forces[f"{name}_control_volume"]) for name in LOADS}
    checks |= {"cd": checks["fx"] / unit_force, "cl": checks["fy"] / unit_force}
    checks["cm"] = checks["moment"] / (unit_force * length)
    coverages = [np.average(own.supported.mean(axis=0), weights=own.surface.lengths) for own in counted]
    return {
        "mean": {name: mean(forces[name]) for name in SUMMARISED},
        "peak": {name: signed_peak(forces[name].to_numpy()) for name in SUMMARISED},
        "control_volume_mean": {name: checks[name] for name in SUMMARISED},
        "period": flow.period,
        "periods": whole_periods(times[known], flow.period, flow.frame_interval),
        "in_view": known.mean(),
        "left_out": [n for n, own in enumerate(bodies, start=1) if np.isnan(own.loads["fx"]).all()],
        "unresolved": next((own.layer.cause for own in counted if not own.layer.resolved), None),
        "outline_coverage": min(coverages, default=None),
        "stream": flow.observations.stream,
        "components": components,
    }


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        table.to_csv(partial, index=False, na_rep="NaN")
