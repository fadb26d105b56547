"""The loads on moving bodies as those who study swimming report them: by direction, by cause and by place."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ..arrays import Array
from ..geometry import inside_any
from ..geometry.space import norm, points_at
from ..geometry.vectors import quarter_turn
from ..geometry.zones import AXIS_TOLERANCE
from ..physics.loads import Sample, Stresses
from .flow import Flow
from .scales import free_stream

SEGMENTS = 20
EDGE_POINTS = 400
HOVERING = 0.02  # of the wall's peak speed: a body that advances more slowly than this has no course


class Propulsion:
    """Splits the force on each panel along and across the course that a body takes through the fluid.

    Its forward part is thrust and its backward part drag. Pressure is suction where it is below the ambient
    pressure, which is the median round the edge of the view, and a push where it is above.
    """

    def __init__(self, flow: Flow, sample: Sample, bodies: Mapping[int, Stresses], known: Array) -> None:
        self.flow, self.bodies, first = flow, bodies, next(iter(bodies.values()))
        self.times, self.known = first.times, np.where(known, 1.0, np.nan)
        self.ambient = _ambient_pressure(flow, sample, self.times)
        self.speed, self.heading = _course(flow, first)
        self.parts = {number: self._panel_parts(stresses) for number, stresses in bodies.items()}

    def _panel_parts(self, stresses: Stresses) -> dict[str, Array]:
        _, normals, lengths, velocities = stresses.surface
        excess = stresses.pressure - self.ambient[:, None]
        areas = (lengths * stresses.spans * self.known[:, None])[..., None]
        causes = {
            "suction": -np.minimum(excess, 0)[..., None] * normals * areas,
            "push": -np.maximum(excess, 0)[..., None] * normals * areas,
            "friction": np.nan_to_num(stresses.shear) * areas,
        }
        # To the left of a body that swims towards -x is -y. The opposite keeps the sign of the lift.
        side = np.append(-quarter_turn(self.heading[:2]), self.heading[2:] * 0)
        side = side / norm(side) if norm(side) > 0.1 else np.eye(len(side))[1]
        if "fy" not in self.flow.equations.loads:  # symmetry cancels the lateral force
            side = 0 * side
        parts: dict[str, Array] = {}
        along = {cause: force @ self.heading for cause, force in causes.items()}
        directions = {
            "thrust": {cause: np.maximum(force, 0) for cause, force in along.items()},
            "drag": {cause: np.maximum(-force, 0) for cause, force in along.items()},
            "lateral": {cause: force @ side for cause, force in causes.items()},
        }
        for name, own in directions.items():
            parts[name] = np.sum(list(own.values()), axis=0)
            parts |= {f"{name}_{cause}": force for cause, force in own.items()}
        # The work is that of the stroke: of the wall's motion relative to the body's mean advance.
        stroke = velocities - _mean_velocity(stresses)
        return parts | {"stroke_power": -np.sum(sum(causes.values()) * stroke, axis=-1)}

    def totals(self) -> dict[str, Array]:
        names = next(iter(self.parts.values()))
        sums = {name: np.hstack([own[name] for own in self.parts.values()]).sum(axis=1) for name in names}
        return sums | {"ambient_pressure": self.ambient}

    def along_bodies(self) -> pd.DataFrame:
        """The loads on equal segments from the nose, at `position` 0, to the tail, at 1."""
        tables = []
        for number, stresses in self.bodies.items():
            back = -(stresses.surface.places @ self.heading).mean(axis=0)
            segments = np.minimum(SEGMENTS * (back - back.min()) // np.ptp(back), SEGMENTS - 1)
            members = segments[:, None] == np.arange(SEGMENTS)
            columns = {
                "t": self.times.repeat(SEGMENTS),
                "body": number,
                "position": np.tile((np.arange(SEGMENTS) + 0.5) / SEGMENTS, len(self.times)),
            }
            loads = {
                name: (part @ members).ravel().astype(np.float32) for name, part in self.parts[number].items()
            }
            tables.append(pd.DataFrame(columns | loads))
        return pd.concat(tables)

    def summary(self, mean: Callable[[Array], float], means: Mapping[str, float]) -> dict[str, float]:
        """Froude's efficiency is  T U / (T U + P),  for the whole forward force T and the stroke's power P.

        The net thrust of a body that swims steadily is zero, so the efficiency  (T - D) U / P  tells nothing
        of it. That one is given for bodies that move periodically in a stream, such as a foil on a rig.
        """
        parts = {name: mean(values) for name, values in self.totals().items()}
        units = self.flow.settings.load_units
        useful, spent = parts["thrust"] * self.speed, parts["stroke_power"]
        summary = {
            f"gross_{name}": part for name, part in parts.items() if name.startswith(("thrust", "drag"))
        }
        summary |= {"speed": self.speed, "stroke_power": spent}
        summary["froude_efficiency"] = useful / (useful + spent) if useful > 0 and spent > 0 else np.nan
        if not (self.flow.period and self.flow.observations.stream.any()):
            return summary
        thrust, power = parts["thrust"] - parts["drag"], -means["power"]
        useful = thrust * self.flow.settings.reference_scales[1]
        return summary | {
            "thrust": thrust,
            "power": power,
            "thrust_coefficient": thrust / units["fx"],
            "power_coefficient": power / units["power"],
            "efficiency": useful / power if useful > 0 and power > 0 else np.nan,
        }


def _mean_velocity(stresses: Stresses) -> Array:
    """The steady part of the body's travel. A beat that does not close its last cycle hardly shows in it."""
    times, pivots = stresses.times, stresses.wall.pivot(stresses.times)
    phases = 2 * np.pi * np.outer(times, np.outer([1, 2], np.unique(stresses.wall.frequencies)))
    elapsed = (times - times.mean()) / np.ptp(times)
    basis = np.column_stack([elapsed, np.ones(len(times)), np.cos(phases), np.sin(phases)])
    return np.linalg.lstsq(basis, pivots, rcond=1e-3)[0][0] / np.ptp(times)


def _course(flow: Flow, stresses: Stresses) -> tuple[float, Array]:
    """The body's speed through the fluid, and its heading. One that hovers is headed by its mean force."""
    stream = free_stream(flow.observations, flow.settings).velocity
    if stream.any():
        stream = np.where(np.abs(stream) > AXIS_TOLERANCE * norm(stream), stream, 0)
        stream = stream / norm(stream) * flow.settings.reference_scales[1]
    advance = _mean_velocity(stresses) - stream
    if (speed := float(norm(advance))) > HOVERING * stresses.wall.peak_speed:
        return speed, advance / speed
    loads = stresses.loads()
    names = [f"f{axis}" for axis in flow.space.axes]
    force = np.array([loads[name].mean() if name in flow.equations.loads else 0.0 for name in names])
    return 0.0, force / norm(force) if force.any() else -np.eye(len(force))[0]


def _ambient_pressure(flow: Flow, sample: Sample, times: Array) -> Array:
    cell, _, _, places = flow.region.cells(flow.region.cell(20_000))
    edge = places[flow.view.clearance(places) < max(cell, flow.view.clearance(places).min() + cell / 2)]
    edge = np.random.default_rng(0).permutation(edge)[:EDGE_POINTS]
    points = points_at(times, edge)
    pressures = np.where(inside_any(flow.walls, points), np.nan, sample(points)["p"])
    return np.nanmedian(pressures.reshape(len(times), -1), axis=1)
