"""Finishes a trained model by linear least squares: its fine detail, its pressure, and its reference.

The equations see only the pressure's gradient, so an error that is smooth across the whole area costs
training almost nothing, and most of the error ends up there. A linear solve at each instant removes it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh

from ..arrays import Array
from ..data import Observations
from ..geometry import wall_distance
from ..geometry.region import Cells
from ..geometry.space import lattice, norm, places_of, points_at, times_of
from ..models import FieldModel, Predictor
from ..models.detail import Detail
from ..models.features import BodyFeatures, FourierFeatures, PressureCorrection, TimeTable, correction_basis
from ..models.jet import Plan
from ..models.loss_term import CAUCHY_KNEE
from ..physics.fields import Fields, Tensor
from ..physics.loads import Sample
from ..runtime import compiled, tf
from . import helmholtz
from .flow import Flow
from .misfit import Misfit, finest_axes
from .reference import reference_level

KNOTS = (33, 201)  # as many as the loads have times, within these bounds unless a long record needs more
WAVES = 150
WAVE_PERIOD = 1.4  # times the area's extent: with room to turn round, waves need not be periodic within it
# In cells, by dimension. The residual there is the least resolved, and must not leak into the whole field.
WALL_LAYER = {2: 8.0, 3: 2.0}
MEASURED_WALL_LAYER = 5.0  # where the misfit to the vectors mends the residual beyond it
EDGE_LAYER = 1.5  # frames' travel. Within it, the paths that give the detail's rate of change leave the view
FINE = 0.7  # of the correction's largest wavenumber, above which the pressure's detail takes over
RIDGE = 1e-5
WORTH_COMPILING = 250_000  # points


def sampler(model: Predictor, flow: Flow, names: Sequence[str] = (), points: int = 0) -> Sample:
    """Gives all the equations' derivatives, or only `names` if so many `points` repay compiling that."""
    wanted = names if points > WORTH_COMPILING else flow.equations.derivatives

    def sample(points: Array) -> dict[str, Array]:
        return dict(zip(model.coordinates, points.T, strict=True)) | model.sample(points, wanted)

    return sample


class _Instant(NamedTuple):
    coefficients: Array
    carried_noise: Array  # the coefficients for a draw of the vectors' noise
    gram: Array
    mean_basis: Array
    mean_pressure: float
    unbalanced: Array  # the momentum residual that the basis cannot remove


def correct_pressure(network: FieldModel, flow: Flow, taps: Observations | None) -> tuple[FieldModel, str]:
    """The model with its pressure referenced, and corrected if the settings ask for it; and the reference."""
    corrects, cells, density = flow.settings.training.pressure_correction, flow.cells, flow.equations.density
    pooled_frames = len(flow.frame_times) * flow.observations.sampling.pooled
    most = max(KNOTS[1], np.ptp(flow.span) / flow.longest_interval, pooled_frames)
    times = flow.even_times(int(np.clip(len(flow.load_times), KNOTS[0], most)))
    scaled_times = times_of(network.scaling(points_at(times, cells.places[:1])))

    misfit, details = _misfit_and_details(network, flow, times) if corrects else (None, [])
    waves = _waves(flow, network.unit)
    encoders = [waves, *(e for e in network.encoders if isinstance(e, BodyFeatures))] if corrects else []
    basis = _Basis(network, encoders, cells.places)
    table = TimeTable.through(scaled_times, np.zeros((len(times), basis.size)))
    # The parts start at zero and are filled in below, so the model is compiled once for this and the results.
    model = network.corrected(PressureCorrection(encoders, table), details)
    sample, edge = sampler(model, flow), EDGE_LAYER * max(flow.speed * flow.frame_interval, cells.size)
    in_view = (flow.region.clearance(cells.places) / edge).clip(0, 1) if details else 1.0

    rng = np.random.default_rng(0)
    solved = cache(lambda t: _solve(flow, sample, basis, misfit, in_view, rng, t))
    solutions, noises, grams, mean_bases, mean_pressures, unbalanced = zip(*map(solved, times), strict=True)
    rows = np.array(solutions)
    if misfit:
        # These modes are ordered by their extent, and the noise of a rate is equal and independent in each.
        modes = eigh(np.cov(basis.at(times.mean())[0]), gram := sum(grams) / len(times))[1]
        rows = misfit.filtered(times, *(np.array([solutions, noises]) @ gram @ modes)) @ modes.T
    if details:
        shortest = FINE * norm(waves.frequencies.T).max() / network.unit[1]
        details[-1].interpolate(density * _fine_pressure(cells, np.array(unbalanced), shortest))
    rows *= density
    rows[:, -1] = -np.array(mean_pressures) - np.sum(np.array(mean_bases)[:, :-1] * rows[:, :-1], axis=1)
    table.coefficients.assign(TimeTable.through(scaled_times, rows).coefficients)
    level = reference_level(flow, sample, times, taps)
    rows[:, -1] += level.offsets
    table.coefficients.assign(TimeTable.through(scaled_times, rows).coefficients)
    return model, level.kind


def _solve(
    flow: Flow,
    sample: Sample,
    basis: "_Basis",
    misfit: Misfit | None,
    weights: Array | float,
    rng: np.random.Generator,
    t: float,
) -> _Instant:
    """The correction Σ c_k φ_k to p / ρ minimises  ∫ w² |r + Σ c_k ∇φ_k|² dV  for the momentum residual r.

    Where the frames are full enough, r includes the acceleration of the model's misfit to them.
    """
    cells, equations, points = flow.cells, flow.equations, points_at(t, flow.cells.places)
    layer = MEASURED_WALL_LAYER if misfit else WALL_LAYER[len(cells.axes)]
    fields, heights = sample(points), wall_distance(flow.walls, points, layer * cells.size) / cells.size
    # Cells fade out as a body covers them, which keeps the result smooth in time.
    wet, clear = heights.clip(0, 1), (heights / layer).clip(0, 1)
    residual = np.column_stack(equations.imbalance(Fields.of(fields)))
    acceleration = noise = np.zeros_like(residual)
    if misfit:
        motion = equations.velocity(fields), equations.velocity_gradient(fields)
        acceleration, noise = misfit.accelerations(t, cells.kept, *motion, rng)
    if not flow.space.clock:
        # A measured mean does not balance in its shear layers. As in training, they count for less.
        squares = norm(residual) ** 2 + 1e-30
        weights = weights / np.sqrt(
            1 + squares / (CAUCHY_KNEE**2 * np.exp(np.average(np.log(squares), 0, wet)))
        )
    values, slopes = basis.at(t)
    gram, loads = basis.normal_equations(weights * clear, np.array([residual, acceleration, noise]))
    sizes = np.diag(gram)
    gram += np.diag(RIDGE * (sizes + np.median(sizes)) + 1e-30)
    own, added, drawn = -np.linalg.solve(gram, loads.T).T
    unbalanced = residual + (own.astype(np.float32) @ slopes).reshape(residual.T.shape).T
    means = values @ (wet / wet.sum()).astype(np.float32), float(np.average(fields["p"], 0, wet))
    return _Instant(own + added, drawn, gram, *means, (unbalanced * clear[:, None]).astype(np.float32))


def _misfit_and_details(network: FieldModel, flow: Flow, times: Array) -> tuple[Misfit | None, list[Detail]]:
    """The velocity's detail and room for the pressure's at these times, and the misfit that they leave."""
    axes = flow.cells.axes
    if len(axes) == 3:
        return Misfit.of(flow, network, axes), []
    if not (misfit := Misfit.of(flow, network, finest_axes(flow))):
        return None, []
    if (images := misfit.detail(flow)) is None:
        return misfit.on(axes), []

    def detail(fields: Sequence[str], times: Array, axes: list[Array]) -> Detail:
        corners = network.scaling(points_at(times, np.array([lines[[0, -1]] for lines in axes]).T))
        knots, drift = times_of(corners[::2]), network.scaling.factors[1] / network.scaling.factors[0]
        return Detail(fields, knots, places_of(corners[:2]), [len(lines) for lines in axes], drift)

    velocity = detail(flow.space.components, misfit.times, misfit.axes)
    velocity.interpolate(images)
    return misfit.less(images).on(axes), [velocity, detail(["p"], times, axes)]


def _fine_pressure(cells: Cells, residuals: Array, least_wavenumber: float) -> Array:
    """Solves  ∇²p = -∇·r  for the waves that are too short for the correction."""
    images = np.zeros((len(residuals), len(cells.kept), 2), np.float32)
    images[:, cells.kept] = residuals
    images, steps = images.reshape(-1, *cells.shape, 2), helmholtz.steps_of(cells.axes)
    is_short = np.hypot(*helmholtz.wavenumbers(images, steps)) > least_wavenumber
    return helmholtz.from_cosine_waves(-helmholtz.potential_waves(images, steps) * is_short)[..., None]


class _Basis:
    """The correction's functions at fixed places: waves, which never change, and those that follow walls."""

    def __init__(self, model: FieldModel, encoders: list[Any], places: Array) -> None:
        def evaluate(encoders: list[Any], points: Tensor) -> tuple[Tensor, Tensor]:
            plan = Plan(tuple(range(1, places.shape[1] + 1)))
            values, *slopes = correction_basis(encoders, model.scaled(points, plan)).streams.values()
            return tf.transpose(values), tf.transpose(tf.concat(slopes, axis=0))

        self._places, self._has_walls = places, len(encoders) > 1
        self._moving = compiled(lambda points: evaluate(encoders[1:], points))
        self._values, self._slopes = (np.array(part) for part in evaluate(encoders, points_at(0.0, places)))
        self.size, self._waves = len(self._values), 2 * WAVES if encoders else 0
        self._first: tuple[Array, Array] | None = None

    def at(self, t: float) -> tuple[Array, Array]:
        """Moves the walls. The values are (functions, places), and the slopes (functions, axes x places)."""
        if self._has_walls:
            self._values[self._waves :], self._slopes[self._waves :] = self._moving(
                points_at(t, self._places)
            )
        return self._values, self._slopes

    def normal_equations(self, weights: Array, residuals: Array) -> tuple[Array, Array]:
        """Only the weights near a moving wall change, so the waves' products are updated there alone."""
        slopes, count = self._slopes, self._waves
        squares = np.tile(weights**2 / len(weights), residuals.shape[2]).astype(np.float32)
        first_squares, products = self._first or (0 * squares, np.zeros((count, count)))
        changed = np.flatnonzero(squares != first_squares)
        waves = slopes[:count].take(changed, axis=1)
        gram = np.empty((self.size, self.size))
        gram[:count, :count] = products + (waves * (squares - first_squares)[changed]) @ waves.T
        self._first = self._first or (squares, gram[:count, :count].copy())
        others = np.vstack([slopes[count:], residuals.swapaxes(1, 2).reshape(len(residuals), -1)])
        products = ((others * squares).astype(np.float32) @ slopes.T).astype(float)
        crossed, loads = np.split(products, [-len(residuals)])
        gram[count:], gram[:, count:] = crossed, crossed.T
        return gram, loads


def _waves(flow: Flow, unit: Array) -> FourierFeatures:
    """The longest plane waves that fit the measured area."""
    axes = len(flow.space.axes)
    counts = lattice([np.arange(-(most := WAVES // (axes - 1) ** 2), most + 1)] * axes)[:, ::-1]
    counts = counts[len(counts) // 2 + 1 :]  # a wave and its opposite are the same
    wavenumbers = 2 * np.pi * counts * unit[1:] / (WAVE_PERIOD * (flow.region.high - flow.region.low))
    longest = wavenumbers[np.argsort(norm(wavenumbers), kind="stable")[:WAVES]]
    return FourierFeatures(np.vstack([np.zeros(WAVES), longest.T]).tolist())
