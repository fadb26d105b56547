"""Corrects a trained model's pressure: its smoothest parts by exact least squares, and its reference.

The equations see only the pressure's gradient, so an error that is smooth across the whole area costs
training almost nothing, and most of the error ends up there. A linear solve at each instant removes it.
"""

from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import eigh

from ..arrays import Array
from ..data import Observations
from ..geometry import wall_distance
from ..geometry.space import lattice, norm, points_at, times_of
from ..models import FieldModel, Predictor
from ..models.features import BodyFeatures, FourierFeatures, PressureCorrection, TimeTable, correction_basis
from ..models.jet import Plan
from ..models.loss_term import CAUCHY_KNEE
from ..models.predictor import compiled
from ..physics.fields import Fields, Tensor, names_used
from ..physics.loads import Sample
from ..runtime import tf
from .flow import Flow
from .misfit import Misfit
from .reference import reference_level

LATTICE_POINTS = 14_000
KNOTS = (33, 201)  # two for each frame, within these bounds unless a long record needs more
WAVES = 150
WAVE_PERIOD = 1.4  # times the area's extent: with room to turn round, waves need not be periodic within it
# In cells, by dimension. The residual there is the least resolved, and must not leak into the whole field.
WALL_LAYER = {2: 8.0, 3: 2.0}
RIDGE = 1e-5


def sampler(model: Predictor, flow: Flow) -> Sample:
    def sample(points: Array) -> dict[str, Array]:
        return dict(zip(model.coordinates, points.T, strict=True)) | model.sample(
            points, flow.equations.derivatives
        )

    return sample


def correct_pressure(model: FieldModel, flow: Flow, taps: Observations | None) -> tuple[FieldModel, str]:
    """The model with its pressure referenced, and corrected if the settings ask for it; and the reference.

    The correction Σ c_k φ_k minimises ∫ w² |r + Σ c_k ∇φ_k / ρ|² dV for the momentum residual r. Where the
    frames are full enough, r includes the acceleration of the model's misfit to them.
    """
    encoders: list[Any] = []
    if flow.settings.training.pressure_correction:
        encoders = [_waves(flow, model.unit), *(e for e in model.encoders if isinstance(e, BodyFeatures))]
    cell = flow.region.cell(LATTICE_POINTS)
    edges = flow.region.axes(cell)
    places = lattice([(lines[:-1] + lines[1:]) / 2 for lines in edges])
    places = places[kept := flow.region.contains(places)]
    # Under the paper's rules, the vectors reach the model through its loss alone.
    uses_vectors = encoders and flow.settings.training.draws == "importance"
    misfit = Misfit.on_lattice(flow, model, edges, kept) if uses_vectors else None
    pooled_frames = len(flow.frame_times) * flow.observations.sampling.pooled
    most = max(KNOTS[1], np.ptp(flow.span) / flow.longest_interval, pooled_frames)
    times = flow.even_times(int(np.clip(2 * len(flow.frame_times) - 1, KNOTS[0], most)))
    sums = compiled(lambda points, heights, missed: _sums(model, flow, encoders, points, heights, missed))

    basis = correction_basis(encoders, model.scaled(points_at(times.mean(), places), Plan())).value.numpy()
    whole_gram = np.zeros((basis.shape[1],) * 2)

    @cache
    def solved(t: float) -> tuple[Array, ...]:
        points = points_at(t, places)
        heights = (wall_distance(flow.walls, points) / cell).clip(0, WALL_LAYER[len(edges)])
        parts = sums(points, heights.astype(model.dtype), misfit and misfit.at(t))
        gram, load, *means = (part.numpy().astype(float) for part in parts)
        sizes = np.diag(gram)
        gram += np.diag(RIDGE * (sizes + np.median(sizes)) + 1e-30)
        whole_gram[:] += gram / len(times)
        return -np.linalg.solve(gram, load), *means

    scaled_times = times_of(model.scaling(points_at(times, places[:1])))
    rows, mean_bases, mean_pressures = map(np.array, zip(*map(solved, times), strict=True))
    if misfit:
        # These modes are ordered by their extent, and the noise is equal and independent in each.
        modes = eigh(np.cov(basis.T), whole_gram)[1]
        unit = flow.equations.density * flow.length
        rows = unit * misfit.filtered(times, rows @ whole_gram @ modes / unit) @ modes.T
    rows[:, -1] = -mean_pressures - np.sum(mean_bases[:, :-1] * rows[:, :-1], axis=1)
    table = TimeTable.through(scaled_times, rows)
    corrected = model.corrected(PressureCorrection(encoders, table))
    level = reference_level(flow, sampler(corrected, flow), times, taps)
    rows[:, -1] += level.offsets
    table.coefficients.assign(TimeTable.through(scaled_times, rows).coefficients)
    return corrected, level.kind


def _sums(
    model: FieldModel, flow: Flow, encoders: list[Any], points: Tensor, heights: Tensor, missed: Any
) -> list[Tensor]:
    """The normal equations of the momentum residual over the basis, and the means that fix the reference."""
    equations, axes = flow.equations, tuple(range(1, len(flow.space.coordinates)))
    names = names_used(equations.imbalance, tf.ones(1)) if encoders else ()
    fields = dict(zip(model.coordinates, tf.unstack(tf.cast(points, model.dtype), axis=1), strict=True))
    fields |= model.derive(points, ("p", *(name for name in names if name not in fields)))
    basis = correction_basis(encoders, model.scaled(points, Plan(axes)))
    # Cells fade out as a body covers them, which keeps the result smooth in time.
    wet = tf.minimum(heights, 1)
    means = [tf.tensordot(wet, values, 1) / tf.reduce_sum(wet) for values in (basis.value, fields["p"])]
    if not encoders:
        return [tf.ones([1, 1]), tf.zeros([1]), *means]
    imbalance, weights = equations.imbalance(Fields.of(fields)), heights / WALL_LAYER[len(axes)] * flow.length
    if missed:
        miss, rate, slopes = missed
        for i, name in enumerate(flow.space.components):
            pairs = enumerate(zip(flow.space.components, flow.space.axes, strict=True))
            carried = (
                fields[by] * slopes[:, i, j] + miss[:, j] * fields[f"{name}_{axis}"]
                for j, (by, axis) in pairs
            )
            imbalance[i] += rate[:, i] + sum(carried)
    if not flow.space.clock:
        # A measured mean does not balance in its shear layers. As in training, they count for less.
        squares = sum(column**2 for column in imbalance) + 1e-30
        typical = tf.exp(tf.reduce_sum(wet * tf.math.log(squares)) / tf.reduce_sum(wet))
        weights *= tf.math.rsqrt(1 + squares / (CAUCHY_KNEE**2 * typical))
    weights = tf.tile(weights, [len(axes)])
    design = tf.concat([basis.streams[axis] for axis in axes], axis=0) * weights[:, None]
    residual = tf.concat(imbalance, axis=0) * weights * equations.density
    return [tf.matmul(design, design, transpose_a=True), tf.tensordot(residual, design, 1), *means]


def _waves(flow: Flow, unit: Array) -> FourierFeatures:
    """The longest plane waves that fit the measured area."""
    axes = len(flow.space.axes)
    counts = lattice([np.arange(-(most := WAVES // (axes - 1) ** 2), most + 1)] * axes)[:, ::-1]
    counts = counts[len(counts) // 2 + 1 :]  # a wave and its opposite are the same
    wavenumbers = 2 * np.pi * counts * unit[1:] / (WAVE_PERIOD * (flow.region.high - flow.region.low))
    longest = wavenumbers[np.argsort(norm(wavenumbers), kind="stable")[:WAVES]]
    return FourierFeatures(np.vstack([np.zeros(WAVES), longest.T]).tolist())
