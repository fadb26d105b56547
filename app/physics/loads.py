"""Force, moment and power of the fluid on a body, per unit span, from any field that can be sampled."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..geometry import Body
from .fields import Fields
from .navier_stokes import NavierStokes

Sample = Callable[[Array], Mapping[str, Array]]
"""From rows (t, x, y) to u, v, p and the velocity's first derivatives (`u_t`, `u_x`, ... `v_y`)."""

LOADS = ("fx", "fy", "moment", "power")
PANELS = 400
LAYER_NODES = 24
MOST_STRETCH = 10.0  # or the fan of fluid round a sharp corner would all act on one panel
CELLS_PER_LENGTH = 100
MOST_CELLS = 20_000


class Surface(NamedTuple):
    """Along the outline at each time: arrays (times, panels, ...), with the panels' `lengths`."""

    places: Array
    normals: Array
    lengths: Array
    pressure: Array
    shear: Array  # counter-clockwise along the wall


def space_time(times: Array, places: Array) -> Array:
    """Rows (t, x, y) from places (times, n, 2), or (n, 2) if they are the same at all times."""
    places = np.broadcast_to(places, (len(times), *places.shape[-2:]))
    return np.column_stack([np.repeat(times, places.shape[1]), places.reshape(-1, 2)])


def _quarter_turn(vectors: Array) -> Array:
    return vectors[..., ::-1] * (-1, 1)


def surface_stresses(sample: Sample, body: Body, fluid: NavierStokes, times: Array) -> Surface:
    outline = body.outline(PANELS, graded=True)
    places = body.to_world(times[:, None], outline.points)
    normals = body.to_world(times[:, None], outline.points + outline.normals) - places
    f = {name: column.reshape(places.shape[:2]) for name, column in sample(space_time(times, places)).items()}
    # On a rigid no-slip wall the viscous traction is the vorticity that the body's own spin does not explain.
    slip_vorticity = f["v_x"] - f["u_y"] - 2 * body.pose(times, 1)[:, 2:]
    return Surface(places, normals, outline.lengths, f["p"], fluid.density * fluid.viscosity * slip_vorticity)


def balanced(
    surface: Surface,
    sample: Sample,
    fluid: NavierStokes,
    times: Array,
    depth: float,
    room: Callable[[Array], Array],
) -> Surface:
    """The stresses that balance the momentum of the fluid within `depth` of the wall.

    No vector lies on the wall, so the velocity's slope there is the least certain part of a field. What it
    gets wrong shows as a momentum residual in the layer above, whose integral restores it, as in von
    Kármán's momentum integral. An exact solution's stresses stay as they are.

    `sample` must also give the Laplacians and the pressure's gradient. `room` gives the distance of rows
    (t, x, y) from the nearest wall, or zero where the field is unknown.
    """
    nodes, weights = np.polynomial.legendre.leggauss(LAYER_NODES)
    missing = np.zeros_like(surface.places)
    for root, weight in zip((nodes + 1) / 2, weights, strict=True):
        height = depth * root**3  # a network can bend within a hundredth of the depth from the wall
        places = surface.places + height * surface.normals
        points = space_time(times, places)
        residual = np.column_stack(fluid.residual(Fields.of(sample(points)))[:2])
        # In a hollow or a narrow gap, the fluid counts for the nearer wall.
        residual[room(points) < 0.9 * height] = 0
        stretch = np.minimum(_panel_lengths(places[0]) / _panel_lengths(surface.places[0]), MOST_STRETCH)
        thickness = 1.5 * weight * root**2 * depth * _fading(height / depth)
        missing -= thickness * stretch[:, None] * residual.reshape(places.shape)
    missing = _blur(surface.lengths, depth / 3) @ missing * (fluid.density * fluid.speed**2 / fluid.length)
    return surface._replace(
        pressure=surface.pressure - np.sum(missing * surface.normals, axis=-1),
        shear=surface.shear + np.sum(missing * _quarter_turn(surface.normals), axis=-1),
    )


def _blur(lengths: Array, width: float) -> Array:
    """The matrix that spreads a stress along a closed wall, and keeps its integral."""
    arc, perimeter = np.cumsum(lengths) - lengths / 2, lengths.sum()
    apart = (arc[:, None] - arc + perimeter / 2) % perimeter - perimeter / 2
    kernel = np.exp(-0.5 * (apart / width) ** 2)
    return kernel * lengths / (lengths @ kernel)


def _panel_lengths(places: Array) -> Array:
    steps = np.linalg.norm(places - np.roll(places, 1, axis=0), axis=1)
    return (steps + np.roll(steps, -1)) / 2


def _fading(heights: ArrayLike) -> Array:
    """One up to a height of one half, then falling smoothly to zero at one."""
    ramp = np.clip(2 - 2 * np.asarray(heights), 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def panel_loads(surface: Surface, body: Body, times: Array) -> dict[str, Array]:
    """Each panel's `LOADS`, whole and in two parts. The whole leaves out a shear that is NaN.

    The moment is about the pivot, counter-clockwise, and the power is traction times wall velocity.
    """
    arms = surface.places - body.pose(times)[:, None, :2]
    velocities = body.velocity(times[:, None], surface.places)
    tractions = {
        "pressure": -surface.pressure[..., None] * surface.normals,
        "shear": surface.shear[..., None] * _quarter_turn(surface.normals),
    }
    parts: dict[str, Array] = {}
    for part, traction in tractions.items():
        force = traction * surface.lengths[:, None]
        moment, power = (np.sum(force * lever, axis=-1) for lever in (_quarter_turn(arms), velocities))
        loads = (force[..., 0], force[..., 1], moment, power)
        parts |= {f"{name}_{part}": values for name, values in zip(LOADS, loads, strict=True)}
    return {name: parts[f"{name}_pressure"] + np.nan_to_num(parts[f"{name}_shear"]) for name in LOADS} | parts


def surface_loads(surface: Surface, body: Body, times: Array) -> dict[str, Array]:
    """The sums of `panel_loads` over the surface."""
    return {name: values.sum(axis=1) for name, values in panel_loads(surface, body, times).items()}


def control_volume_loads(
    sample: Sample, body: Body, fluid: NavierStokes, times: Array, reach: float
) -> Array:
    """The force and the moment (times, 3) from the momentum balance of the fluid within `reach` of the wall.

    It uses no stress at the wall. The volume moves with the body, and its edge is a smooth ramp over the
    outer half of `reach`: the mean of all the sharp-edged volumes there.
    """
    low, high = body.hull.min(axis=0) - reach, body.hull.max(axis=0) + reach
    cell = max(min(body.length / CELLS_PER_LENGTH, reach / 12), np.sqrt(np.prod(high - low) / MOST_CELLS))
    axes = [np.arange(a - cell, b + 2 * cell, cell) for a, b in zip(low, high, strict=True)]
    lattice = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    distance = body.signed_distance(times[0], body.to_world(times[0], lattice))
    window = _fading(distance / reach)
    slope = np.moveaxis(np.array(np.gradient(window, cell)), 0, -1)
    wet = np.clip(distance / cell + 0.5, 0, 1)
    used = (wet > 0) & ((window > 0) | slope.any(axis=-1))
    # A cell that the wall cuts is sampled in the middle of its wet part.
    outward = np.moveaxis(np.array(np.gradient(distance, cell)), 0, -1)
    local = (lattice + outward * (cell * (1 - wet) / 2)[..., None])[used]
    volume, slope = (window * wet)[used] * cell**2, slope[used] * cell**2

    def force(t: float) -> Array:
        places = body.to_world(t, local)
        edge = body.to_world(t, local + slope / cell) - places
        f = sample(space_time(np.array([t]), places))
        velocity, carried = np.column_stack([f["u"], f["v"]]), body.velocity(t, places)
        gradient = np.array([[f["u_x"], f["u_y"]], [f["v_x"], f["v_y"]]])
        rate = np.column_stack([f["u_t"], f["v_t"]]) + np.einsum("ijn,nj->ni", gradient, carried)
        inflow = np.sum((velocity - carried) * edge, axis=1) * cell
        viscous = np.einsum("ijn,nj->ni", gradient + gradient.transpose(1, 0, 2), edge) * cell
        # Only differences matter, and the lattice cancels a uniform part only approximately.
        departure, pressure = velocity - velocity.mean(axis=0), f["p"] - f["p"].mean()
        momentum = inflow[:, None] * departure - volume[:, None] * rate - fluid.viscosity * viscous
        forces = fluid.density * momentum + pressure[:, None] * edge * cell
        # The arm of a parcel changes as it moves through the volume.
        turning = fluid.density * volume @ np.sum(_quarter_turn(velocity - carried) * departure, axis=1)
        return np.append(
            forces.sum(axis=0), np.sum(_quarter_turn(places - body.pose(t)[:2]) * forces) + turning
        )

    return np.array([force(t) for t in times]).reshape(-1, 3)


def combined_loads(
    loads: Sequence[Mapping[str, Array]], bodies: Sequence[Body], times: Array
) -> dict[str, Array]:
    """The sum over bodies, with moments about the first body's pivot."""
    total = {name: sum((own[name] for own in loads), np.zeros(len(times))) for name in loads[0]}
    for own, body in zip(loads, bodies, strict=True):
        x, y, _ = (body.pose(times) - bodies[0].pose(times)).T
        for part in (name.removeprefix("moment") for name in own if name.startswith("moment")):
            total[f"moment{part}"] += x * own[f"fy{part}"] - y * own[f"fx{part}"]
    return total
