"""Settles a trained model's pressure: its smoothest parts by exact least squares, and its reference.

The equations see only the pressure's gradient, so an error that is smooth across the whole area costs
training almost nothing, and most of the error ends up there. A linear solve at each instant removes it.
"""

from typing import Any

import numpy as np
import shapely

from ..arrays import Array
from ..geometry import wall_distance
from ..models import BodyFeatures, FieldModel, FourierFeatures, PressureCorrection, TimeTable
from ..models.field_model import compiled
from ..models.jet import Plan
from ..models.pressure_correction import correction_basis
from ..physics.fields import Fields, Tensor, names_used
from ..physics.loads import space_time
from ..runtime import tf
from .flow import Flow

PRESSURE_REFERENCE = "zero mean over the fluid in the measured area, at each instant"
LATTICE_POINTS = 14_000
KNOTS = (33, 201)  # two for each frame, within these bounds unless a long record needs more
WAVES = 150
WAVE_PERIOD = 1.4  # times the area's extent: with room to turn round, waves need not be periodic within it
WALL_LAYER = 8.0  # cells; the residual there is the least resolved, and must not leak into the whole field
RIDGE = 1e-5


def settle_pressure(model: FieldModel, flow: Flow) -> FieldModel:
    """The model with `PRESSURE_REFERENCE`, and corrected if the settings ask for it."""
    encoders = []
    if flow.settings.training.pressure_correction:
        encoders = [_waves(flow, model.unit), *(e for e in model.encoders if isinstance(e, BodyFeatures))]
    places, cell = _lattice(flow)
    knots = int(np.clip(2 * len(flow.frame_times) - 1, KNOTS[0], max(KNOTS[1], flow.instants_needed)))
    times = flow.frame_times if flow.settings.data.steady else flow.even_times(knots)
    sums = compiled(lambda points, heights: _sums(model, flow, encoders, points, heights))
    coefficients = []
    for t in times[:, None]:
        points = space_time(t, places)
        heights = (wall_distance(flow.settings.body, points) / cell).clip(0, WALL_LAYER).astype(model.dtype)
        gram, pull, mean_basis, mean_pressure = (part.numpy().astype(float) for part in sums(points, heights))
        sizes = np.diag(gram)
        solution = -np.linalg.solve(gram + np.diag(RIDGE * (sizes + np.median(sizes)) + 1e-30), pull)
        solution[-1] = -mean_pressure - mean_basis[:-1] @ solution[:-1]
        coefficients.append(solution)
    table = TimeTable((flow.span - model.origin[0]) / model.unit[0], knots, len(solution))
    table.fill(np.resize(coefficients, (knots, len(solution))))
    return model.corrected(PressureCorrection(encoders, table))


def _sums(
    model: FieldModel, flow: Flow, encoders: list[Any], points: Tensor, heights: Tensor
) -> list[Tensor]:
    """The normal equations of the momentum residual over the basis, and the means that fix the reference."""
    equations = flow.equations
    names = names_used(equations.residual, tf.ones(1)) if encoders else ()
    fields = model.derive(points, ("p", *names))
    basis = correction_basis(encoders, model.scaled(points, Plan((1, 2))))
    # Cells fade out as a body covers them, which keeps the result smooth in time.
    wet = tf.minimum(heights, 1)
    means = [tf.tensordot(wet, values, 1) / tf.reduce_sum(wet) for values in (basis.value, fields["p"])]
    if not encoders:
        return [tf.ones([1, 1]), tf.zeros([1]), *means]
    along_x, along_y, _ = equations.residual(Fields.of(fields))
    trust = tf.tile(heights / WALL_LAYER, [2]) * model.unit[1]
    design = tf.concat([basis.streams[1], basis.streams[2]], axis=0) * trust[:, None]
    unit_gradient = equations.density * equations.speed**2 / equations.length
    residual = tf.concat([along_x, along_y], axis=0) * trust * unit_gradient
    return [tf.matmul(design, design, transpose_a=True), tf.tensordot(residual, design, 1), *means]


def _waves(flow: Flow, unit: Array) -> FourierFeatures:
    """The longest plane waves that fit the measured area."""
    counts = np.mgrid[0 : WAVES + 1, -WAVES : WAVES + 1].reshape(2, -1).T
    counts = counts[(counts[:, 0] > 0) | (counts[:, 1] > 0)]
    wavenumbers = 2 * np.pi * counts * unit[1:] / (WAVE_PERIOD * np.ptp(flow.bounds[:, 1:], axis=0))
    longest = wavenumbers[np.argsort(np.hypot(*wavenumbers.T), kind="stable")[:WAVES]]
    return FourierFeatures(np.vstack([np.zeros(WAVES), longest.T]).tolist())


def _lattice(flow: Flow) -> tuple[Array, float]:
    cell = float(np.sqrt(flow.hull.area / LATTICE_POINTS))
    edges = (np.linspace(low, high, round((high - low) / cell) + 2) for low, high in flow.bounds.T[1:])
    x, y = (grid.ravel() for grid in np.meshgrid(*((edge[:-1] + edge[1:]) / 2 for edge in edges)))
    return np.column_stack([x, y])[shapely.contains_xy(flow.hull, x, y)], cell
