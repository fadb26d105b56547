"""Finishes a trained model by linear least squares: its fine detail, its pressure, and its reference.

The equations see only the pressure's gradient, so an error that is smooth across the whole area costs
training almost nothing, and most of the error ends up there. A linear solve at each instant removes it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import eigh

from ..arrays import Array
from ..data import Observations
from ..geometry import wall_distance
from ..geometry.space import lattice, norm, places_of, points_at, times_of
from ..models import FieldModel, Predictor
from ..models.detail import Detail
from ..models.features import BodyFeatures, FourierFeatures, PressureCorrection, TimeTable, correction_basis
from ..models.jet import Plan
from ..models.loss_term import CAUCHY_KNEE
from ..models.predictor import compiled
from ..physics.fields import Fields
from ..physics.loads import Sample
from ..runtime import tf
from . import helmholtz
from .flow import Flow
from .misfit import MOST_VECTORS, Misfit
from .reference import reference_level

# The lattice has this many points to a unit of area, within these bounds. A volume has the upper one.
UNIT_POINTS, LATTICE_POINTS = 850, (7600, 13_500)
KNOTS = (33, 201)  # two for each frame, within these bounds unless a long record needs more
WAVES = 150
WAVE_PERIOD = 1.4  # times the area's extent: with room to turn round, waves need not be periodic within it
# In cells, by dimension. The residual there is the least resolved, and must not leak into the whole field.
WALL_LAYER = {2: 8.0, 3: 2.0}
DETAILED_WALL_LAYER = 2.0  # with the detail, only the first cells are unresolved
FINE = 0.7  # of the correction's largest wavenumber, above which the pressure's detail takes over
EDGE_LAYER = 1.5  # frames' travel. Within it, the paths that give the detail's rate of change leave the view
RIDGE = 1e-5


def sampler(model: Predictor, flow: Flow) -> Sample:
    def sample(points: Array) -> dict[str, Array]:
        return dict(zip(model.coordinates, points.T, strict=True)) | model.sample(
            points, flow.equations.derivatives
        )

    return sample


def correct_pressure(network: FieldModel, flow: Flow, taps: Observations | None) -> tuple[FieldModel, str]:
    """The model with its pressure referenced, and corrected if the settings ask for it; and the reference.

    The correction Σ c_k φ_k minimises ∫ w² |r + Σ c_k ∇φ_k / ρ|² dV for the momentum residual r. Where the
    frames are full enough, r includes the acceleration of the network's misfit to them.
    """
    corrects, cell = flow.settings.training.pressure_correction, _cell(flow)
    axes = [(lines[:-1] + lines[1:]) / 2 for lines in flow.region.axes(cell)]
    places = lattice(axes)
    places = places[kept := flow.region.contains(places)]
    pooled_frames = len(flow.frame_times) * flow.observations.sampling.pooled
    most = max(KNOTS[1], np.ptp(flow.span) / flow.longest_interval, pooled_frames)
    times = flow.even_times(int(np.clip(2 * len(flow.frame_times) - 1, KNOTS[0], most)))

    misfit, details = _misfit_and_details(network, flow, times, axes) if corrects else (None, [])
    encoders = [_waves(flow, network.unit), *(e for e in network.encoders if isinstance(e, BodyFeatures))]
    basis = _Basis(network, encoders if corrects else [], places)
    scaled_times = times_of(network.scaling(points_at(times, places[:1])))
    table = TimeTable.through(scaled_times, np.zeros((len(times), basis.size)))
    # The parts start at zero and are filled in below, so the model is compiled once for this and the results.
    model = network.corrected(PressureCorrection(basis.encoders, table), details)
    sample, equations = sampler(model, flow), flow.equations
    edge = EDGE_LAYER * max(flow.speed * flow.frame_interval, cell)
    in_view = (flow.region.clearance(places) / edge).clip(0, 1) if details else np.ones(len(places))
    layer = DETAILED_WALL_LAYER if details else WALL_LAYER[len(axes)]
    whole_gram, unbalanced = np.zeros((basis.size,) * 2), []

    @cache
    def solved(t: float) -> tuple[Array, ...]:
        points = points_at(t, places)
        fields, heights = sample(points), (wall_distance(flow.walls, points) / cell).clip(0)
        # Cells fade out as a body covers them, which keeps the result smooth in time.
        wet, clear = np.minimum(heights, 1), np.minimum(heights / layer, 1)
        residual = np.column_stack(equations.imbalance(Fields.of(fields)))
        weights = in_view * clear
        if not flow.space.clock:
            # A measured mean does not balance in its shear layers. As in training, they count for less.
            squares = norm(residual) ** 2 + 1e-30
            weights /= np.sqrt(1 + squares / (CAUCHY_KNEE**2 * np.exp(np.average(np.log(squares), 0, wet))))
        residuals = [residual]
        if misfit:
            motion = equations.velocity(fields), equations.velocity_gradient(fields)
            residuals.append(residual + misfit.acceleration(t, kept, *motion))
        values, slopes = basis.at(t)
        gram, loads = basis.normal_equations(slopes, weights, np.array(residuals))
        sizes = np.diag(gram)
        gram += np.diag(RIDGE * (sizes + np.median(sizes)) + 1e-30)
        whole_gram[:] += gram / len(times)
        solutions = -np.linalg.solve(gram, loads.T).T
        if details:
            left = residual + (solutions[0].astype(np.float32) @ slopes).reshape(-1, len(places)).T
            unbalanced.append(np.zeros((len(kept), 2), np.float32))
            unbalanced[-1][kept] = equations.density * left * clear[:, None]
        return solutions[-1], values @ (wet / wet.sum()).astype(np.float32), np.average(fields["p"], 0, wet)

    rows, mean_bases, mean_pressures = map(np.array, zip(*map(solved, times), strict=True))
    if misfit:
        # These modes are ordered by their extent, and the noise is equal and independent in each.
        modes = eigh(np.cov(basis.at(times.mean())[0]), whole_gram)[1]
        rows = misfit.filtered(times, rows @ whole_gram @ modes) @ modes.T
    rows *= equations.density
    if details:
        longest = norm(encoders[0].frequencies.T).max() / network.unit[1]
        details[-1].interpolate(_fine_pressure(np.array(unbalanced), axes, longest))
    rows[:, -1] = -mean_pressures - np.sum(mean_bases[:, :-1] * rows[:, :-1], axis=1)
    table.coefficients.assign(TimeTable.through(scaled_times, rows).coefficients)
    level = reference_level(flow, sample, times, taps)
    rows[:, -1] += level.offsets
    table.coefficients.assign(TimeTable.through(scaled_times, rows).coefficients)
    return model, level.kind



def _cell(flow: Flow) -> float:
    fewest, most = LATTICE_POINTS
    wanted = UNIT_POINTS * (flow.region.cell(1) / flow.length) ** 2
    is_plain = len(flow.space.axes) == 2 and not flow.has_own_scales
    return flow.region.cell(np.clip(wanted, fewest, most) if is_plain else most)


def _misfit_and_details(
    network: FieldModel, flow: Flow, times: Array, axes: list[Array]
) -> tuple[Misfit | None, list[Detail]]:
    """The velocity's detail and room for the pressure's, and on these axes the misfit that they leave."""
    if len(axes) == 3:
        return Misfit.of(flow, network, axes), []
    if not (misfit := Misfit.of(flow, network, _finest_axes(flow))):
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


def _finest_axes(flow: Flow) -> list[Array]:
    """The vectors' own grid if it is even and small enough, or else an even one of about their spacing."""
    grid = flow.grid
    if grid and grid.x.size * grid.y.size <= MOST_VECTORS:
        if all(np.ptp(np.diff(lines)) < 0.1 * step for lines, step in zip(grid.axes, grid.steps, strict=True)):
            return [np.linspace(lines[0], lines[-1], len(lines)) for lines in grid.axes]
    count = min(len(flow.observations) / len(flow.observations.times), MOST_VECTORS)
    return flow.region.axes(flow.region.cell(count))


def _fine_pressure(residuals: Array, axes: list[Array], longest: float) -> Array:
    """Solves  ∇²p = -∇·r  for the waves that are too short for the correction."""
    images, steps = residuals.reshape(-1, len(axes[1]), len(axes[0]), 2), np.array([a[1] - a[0] for a in axes])
    is_short = np.hypot(*helmholtz.wavenumbers(images, steps)) > FINE * longest
    return helmholtz.from_cosine_waves(-helmholtz.potential_waves(images, steps) * is_short)[..., None]


class _Basis:
    """The correction's functions at fixed places, with their slopes: waves, which never change, and the rest."""

    def __init__(self, model: FieldModel, encoders: list[Any], places: Array) -> None:
        self.encoders, self.places, axes = encoders, places, tuple(range(1, places.shape[1] + 1))

        def evaluate(encoders: list[Any], points: Any) -> Any:
            streams = correction_basis(encoders, model.scaled(points, Plan(axes))).streams
            return tf.transpose(streams[None]), tf.transpose(tf.concat([streams[axis] for axis in axes], axis=0))

        self._moving = compiled(lambda points: evaluate(encoders[1:], points))
        self._values, self._slopes = (part.numpy().copy() for part in evaluate(encoders, points_at(0.0, places)))
        self.size, self._waves = len(self._values), 2 * WAVES if encoders else 0
        self._reference: tuple[Array, Array] | None = None

    def at(self, t: float) -> tuple[Array, Array]:
        """The values (functions, places) and slopes (functions, axes x places). The next call overwrites them."""
        if len(self.encoders) > 1:
            self._values[self._waves :], self._slopes[self._waves :] = self._moving(points_at(t, self.places))
        return self._values, self._slopes

    def normal_equations(self, slopes: Array, weights: Array, residuals: Array) -> tuple[Array, Array]:
        """Only the weights near a moving wall change, so the waves' products are updated there alone."""
        squares, count = np.tile(weights**2 / len(weights), residuals.shape[2]).astype(np.float32), self._waves
        earlier, products = self._reference or (0 * squares, np.zeros((count, count)))
        changed = np.flatnonzero(squares != earlier)
        waves = slopes[:count].take(changed, axis=1)
        gram = np.empty((self.size, self.size))
        gram[:count, :count] = products + (waves * (squares - earlier)[changed]) @ waves.T
        self._reference = self._reference or (squares, gram[:count, :count].copy())
        others = np.vstack([slopes[count:], residuals.swapaxes(1, 2).reshape(len(residuals), -1)], dtype=np.float32)
        crossed, loads = np.split(((others * squares) @ slopes.T).astype(float), [-len(residuals)])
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
