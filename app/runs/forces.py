"""`forces.csv` and `surface.csv`: the loads on a run's bodies."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..arrays import Array
from ..files import replacing
from ..geometry import Body, wall_distance
from ..physics.loads import (
    Sample,
    Surface,
    balanced,
    combined_loads,
    control_volume_force,
    space_time,
    surface_loads,
    surface_stresses,
)
from .flow import Flow
from .folder import RunFolder

SUMMARISED = ("fx", "fy", "cd", "cl", "cm", "power")
LONGEST_REACH = 0.25  # of the control volume, in body lengths
SHORTEST_REACH = 2.0  # in spacings between vectors
# The layer that settles the wall stresses reaches past the first vectors, within these body lengths.
LAYER_SPACINGS, LAYER_DEPTHS = 2.0, (0.02, 0.1)


def load_times(flow: Flow) -> Array:
    """Every frame's time, and the times half-way between them."""
    frames = flow.frame_times
    return np.union1d(frames, (frames[1:] + frames[:-1]) / 2)


def wall_stresses(sample: Sample, flow: Flow, body: Body, times: Array) -> Surface:
    def room(points: Array) -> Array:
        return wall_distance(flow.settings.body, points) * shapely.contains_xy(flow.hull, *points[:, 1:].T)

    depth = body.length * np.clip(LAYER_SPACINGS * flow.observations.spacing / body.length, *LAYER_DEPTHS)
    surface = surface_stresses(sample, body, flow.equations, times)
    return balanced(surface, sample, flow.equations, times, depth, room)


def _clearance(flow: Flow, body: Body, surface: Surface, times: Array) -> tuple[float, float]:
    """How far the wall stays inside the measured area, and from other bodies."""
    places = surface.places[:, ::4]
    x, y = places.reshape(-1, 2).T
    to_edge = shapely.distance(flow.hull.exterior, shapely.points(x, y))
    to_edge *= np.where(shapely.contains_xy(flow.hull, x, y), 1, -1)
    others = [other for other in flow.settings.body if other is not body]
    return float(to_edge.min()), float(wall_distance(others, space_time(times, places)).min())


def body_loads(sample: Sample, flow: Flow, body: Body, times: Array) -> tuple[dict[str, Array], Surface]:
    """NaN where they cannot be known: all loads if the body leaves the view, the check if it has no room."""
    surface = wall_stresses(sample, flow, body, times)
    loads = surface_loads(surface, body, times)
    to_edge, to_others = _clearance(flow, body, surface, times)
    spacing = flow.observations.spacing
    if to_edge < -2 * spacing or to_others < 0:
        loads = {name: np.full(len(times), np.nan) for name in loads}
    reach = min(LONGEST_REACH * body.length, to_edge, to_others)
    check = np.full((len(times), 2), np.nan)
    if reach >= min(SHORTEST_REACH * spacing, LONGEST_REACH * body.length):
        check = control_volume_force(sample, body, flow.equations, times, reach)
    return loads | {"fx_control_volume": check[:, 0], "fy_control_volume": check[:, 1]}, surface


def force_table(loads: list[dict[str, Array]], flow: Flow, times: Array) -> pd.DataFrame:
    length, dynamic_pressure = flow.settings.reference.length, flow.dynamic_pressure
    assert length is not None
    total, unit_force = combined_loads(loads, flow.settings.body, times), dynamic_pressure * length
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


def _surface_table(surface: Surface, flow: Flow, times: Array, number: int) -> pd.DataFrame:
    at_frames = np.isin(times, flow.frame_times)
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
        # PIV rarely reaches the wall itself, so data one spacing off it counts.
        "supported": flow.support(
            space_time(times, surface.places + flow.observations.spacing * surface.normals)[
                at_frames.repeat(len(surface.lengths))
            ]
        ).astype(int),
    }
    return pd.DataFrame(columns)


def write_forces(folder: RunFolder, flow: Flow, sample: Sample) -> dict[str, Any]:
    """Write both tables, and give the figures that describe them."""
    times = load_times(flow)
    loads, surfaces = zip(
        *(body_loads(sample, flow, body, times) for body in flow.settings.body), strict=True
    )
    forces = force_table(list(loads), flow, times)
    walls = [_surface_table(surface, flow, times, number) for number, surface in enumerate(surfaces, start=1)]
    wall = pd.concat(walls)
    write_table(forces, folder.forces)
    write_table(wall, folder.surface)
    lengths = np.concatenate(
        [np.resize(s.lengths, len(table)) for s, table in zip(surfaces, walls, strict=True)]
    )
    force, check = (
        forces[["fx", "fy"]].to_numpy(),
        forces[["fx_control_volume", "fy_control_volume"]].to_numpy(),
    )
    # Against a floor, so that a force which should vanish is not judged by its relative error.
    scale = max(np.sqrt(np.mean(force**2)), 0.02 * flow.dynamic_pressure * flow.settings.body[0].length)
    return {
        "mean": {name: _time_mean(forces[name].to_numpy(), times) for name in SUMMARISED},
        "peak": {name: np.abs(forces[name].to_numpy()).max() for name in SUMMARISED},
        "control_volume_difference": np.sqrt(np.mean((force - check) ** 2)) / scale,
        "outline_coverage": np.average(wall["supported"], weights=lengths),
    }


def _time_mean(values: Array, times: Array) -> float:
    return float(np.trapezoid(values, times) / np.ptp(times) if len(times) > 1 else values[0])


def write_table(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        table.to_csv(partial, index=False, na_rep="NaN")
