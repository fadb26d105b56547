"""A flow's untrained model: its scaling, its features and its networks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry import Wall
from ..models import FieldModel, Network
from ..models.features import RATES, BodyFeatures, FourierFeatures, Scaling
from .boundary_layer import BoundaryLayer
from .flow import Flow

FREQUENCY = 1.2  # the waves' standard deviation, in radians per unit of the model's time
# And per unit of its length, by dimension. So few waves cannot cover as wide a band in space as in a plane.
WAVENUMBERS = {2: 1.8, 3: 1.1}
BANDWIDTHS = (0.35, 1.8)  # radians per correlation length, from the longest waves to the shortest
STRESS_WIDTHS = (32, 32, 32)


def untrained_model(flow: Flow) -> FieldModel:
    training, space = flow.settings.training, flow.space
    time_unit = flow.length / flow.speed if space.clock else 0.0
    origin = (flow.domain.low + flow.domain.high) / 2
    scaling = Scaling(origin, np.array([time_unit, *[flow.length] * len(space.axes)]))
    speed = 1.5 * flow.signal
    sizes = dict.fromkeys(space.components, speed)
    sizes["p"] = flow.equations.density * speed * (flow.speed + speed)
    means = dict(zip(space.components, flow.mean_velocity, strict=True))
    fitted = tuple(flow.equations.fitted)
    sizes |= {name: 1.5 * float(np.sqrt(np.nanmean(flow.observations[name] ** 2))) for name in fitted}
    if not training.scaling:
        unshifted = np.zeros_like(origin)
        if space.period:  # time is wrapped about its origin
            unshifted[0] = origin[0]
        scaling = Scaling(unshifted, np.sign(scaling.unit))
        sizes = {}
        means = {}

    def network(name: str, fields: tuple[str, ...], widths: tuple[int, ...]) -> Network:
        scale = [sizes.get(field, 1.0) for field in fields]
        offset = [means.get(field, 0.0) for field in fields]
        return Network(fields, widths, training.activation, scale, offset, training.seed, name=name)

    waves = _waves(flow, scaling)
    encoders: list[Any] = [FourierFeatures(waves.T.tolist())] if len(waves) else []
    if training.body_features:
        encoders += [
            BodyFeatures.around(wall, flow.span, scaling, _layer_rates(flow, wall)) for wall in flow.walls
        ]
    if training.pressure_widths:
        networks = [
            network("velocity", space.components, training.widths),
            network("pressure", ("p",), training.pressure_widths),
        ]
    else:
        networks = [network("network", (*space.components, "p"), training.widths)]
    if fitted:
        networks.append(network("stresses", fitted, STRESS_WIDTHS))
    return FieldModel(space.coordinates, *scaling, networks, encoders, period=space.period, name="wakelens")


def _waves(flow: Flow, scaling: Scaling) -> Array:
    """The rows are the frequencies of random waves, which travel with the mean stream as the wake does."""
    training = flow.settings.training
    count = training.fourier_features
    waves = np.random.default_rng(training.seed).normal(size=(count, len(flow.space.coordinates)))
    if flow.has_own_scales:
        lengths = flow.correlation_lengths / flow.length
        wavenumbers = waves[:, 1:] @ (lengths / np.sum(lengths**2, axis=1, keepdims=True))
        wavenumbers *= np.geomspace(*BANDWIDTHS, count)[:, None]
        waves = np.column_stack([FREQUENCY * waves[:, 0], wavenumbers])
    else:
        waves *= [FREQUENCY, *[WAVENUMBERS[len(flow.space.axes)]] * len(flow.space.axes)]
    waves[:, 0] -= waves[:, 1:] @ (flow.mean_velocity / flow.speed)
    if flow.space.period:
        fundamental = 2 * np.pi * scaling.unit[0] / flow.space.period
        waves[:, 0] = np.round(waves[:, 0] / fundamental) * fundamental
        waves = np.vstack([np.outer([1, 2, 3], fundamental * np.eye(waves.shape[1])[0]), waves])
    return waves


def _layer_rates(flow: Flow, wall: Wall) -> Sequence[float]:
    """An open wall has no length of its own, so its layers range from the flow's scale to the vectors'."""
    if wall.closed:
        return RATES
    thinnest = 2 * max(BoundaryLayer.of(flow, wall).gap, 1e-3 * wall.length)
    return (wall.length / 2 / np.geomspace(flow.length, thinnest, len(RATES))).tolist()
