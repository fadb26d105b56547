"""The predictor takes coordinates and gives fields, both in the user's units."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..physics.fields import Name, Sum, Tensor
from ..runtime import compiled, computing, keras, tf, usable_cores
from ..schema import unknown_name
from .detail import Detail
from .features import PressureCorrection, Scaling
from .jet import Derivative, Jet, Plan, parse_derivative, parse_sum
from .network import Configured, Network, Trace, Unknowns, register

BLOCK = 1024  # points evaluated at once: fits the cache, and one shape compiles once


class Predictor(keras.Model):
    """A Keras model of named fields that can also give their derivatives."""

    coordinates: tuple[str, ...]
    fields: tuple[str, ...]

    def __init__(self, **kwargs: Any) -> None:
        # Coordinates stay float64 until their origin is taken off: clocks and stages have large offsets.
        super().__init__(**{**kwargs, "autocast": False})
        self._compiled: Callable[[tuple[str, ...]], Any] = cache(self._compile_block)

    def derive(self, points: Tensor, names: Iterable[Name], trace: Trace | None = None) -> dict[Any, Tensor]:
        """One column for each name, such as `u`, `p_x` or `u_laplacian`."""
        raise NotImplementedError

    def __call__(self, points: Any, *args: Any, **kwargs: Any) -> Tensor:
        if tf.is_tensor(points) or keras.backend.is_keras_tensor(points):
            self._check_shape(tuple(points.shape))
        else:
            points = self.rows(points)
        with computing():
            return super().__call__(points, *args, **kwargs)

    def call(self, points: Tensor) -> Tensor:
        return tf.stack(list(self.derive(points, self.fields).values()), axis=1)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        """Keras's own would read a table by position, and round the coordinates to its `floatx`."""
        if isinstance(x, tf.data.Dataset):
            return super().predict(x, *args, **kwargs)
        return np.column_stack(list(self.sample(x).values())).astype(self.dtype)

    def sample(self, points: Any, names: Iterable[str] | None = None) -> dict[str, Array]:
        """This is `derive` for an array, DataFrame or dict of any length, compiled and in bounded memory."""
        wanted = tuple(names or self.fields)
        return dict(zip(wanted, in_blocks(self._compiled(wanted), self.rows(points)).T, strict=True))

    def rows(self, points: Any) -> Array:
        """The result has a row of coordinates for each point. A DataFrame or a dict is read by name."""
        if isinstance(points, Mapping) or hasattr(points, "columns"):
            points = _columns_by_name(points, self.coordinates)
        rows = _numbers(points, "points")
        self._check_shape(rows.shape)
        return rows

    def _check_shape(self, shape: tuple[int | None, ...]) -> None:
        if shape[1:] != (len(self.coordinates),):
            raise InputError(f"points must be rows of {', '.join(self.coordinates)}, not of shape {shape}")

    def _compile_block(self, names: tuple[str, ...]) -> Any:
        return compiled(lambda points: tf.stack(list(self.derive(points, names).values()), axis=1))


def _columns_by_name(table: Any, names: Sequence[str]) -> Array:
    """A single number stands for a whole column."""
    if missing := [name for name in names if name not in table]:
        raise InputError(f"the points lack {', '.join(missing)}; they have {list(table)}")
    columns = [_numbers(table[name], f"the points' {name}") for name in names]
    if len({column.shape for column in columns} - {()}) > 1 or any(column.ndim > 1 for column in columns):
        shapes = ", ".join(f"{name} {column.shape}" for name, column in zip(names, columns, strict=True))
        raise InputError(f"the points' columns must be flat and equally long, not of shapes {shapes}")
    return np.column_stack(np.broadcast_arrays(*columns))


def _numbers(values: Any, title: str) -> Array:
    try:
        if np.asarray(values).dtype.kind in "mM":  # NumPy would turn these into nanoseconds
            raise TypeError("dates and durations must first be converted to the run's time")
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{title} must be numbers: {error}") from None


@computing()
def in_blocks(function: Any, points: Array) -> Array:
    """Applies a compiled row-wise function to `points`, always on `BLOCK` rows, and a block to each core."""
    traced = function.get_concrete_function(tf.TensorSpec((BLOCK, points.shape[1]), "float64"))

    def evaluate(start: int) -> Array:
        rows = points[start : start + BLOCK]
        block = np.zeros((BLOCK, points.shape[1]))
        block[: len(rows)] = rows
        return traced(tf.constant(block)).numpy()[: len(rows)]

    with ThreadPoolExecutor(usable_cores()) as cores:
        return np.concatenate(list(cores.map(evaluate, range(0, max(len(points), 1), BLOCK))), dtype=float)


@register
class FieldModel(Configured, Predictor):
    """Scales the coordinates, adds the `encoders`' features, and gives them to each of the `networks`.

    A `correction` and `details`, fitted after training, are added to their fields. With a `period`, time is
    wrapped into the period about the origin, and only the encoders see it, which must therefore repeat.
    They alone see the `periodic` coordinates too. `derive` gives the `unknowns` as constant columns.
    """

    stored = (
        *("coordinates", "origin", "unit", "networks", "encoders"),
        *("correction", "period", "details", "periodic", "unknowns"),
    )

    def __init__(
        self,
        coordinates: Sequence[str],
        origin: Sequence[float] | Array,
        unit: Sequence[float] | Array,
        networks: Sequence[Network],
        encoders: Sequence[Any] = (),
        correction: PressureCorrection | None = None,
        period: float | None = None,
        details: Sequence[Detail] = (),
        periodic: Sequence[str] = (),
        unknowns: Unknowns | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.coordinates, self.period = tuple(coordinates), period
        self.origin, self.unit = np.asarray(origin, float), np.asarray(unit, float)
        self.networks, self.encoders, self.correction = list(networks), list(encoders), correction
        self.details, self.periodic, self.unknowns = list(details), tuple(periodic), unknowns
        self.fields = tuple(field for network in networks for field in network.fields)
        features = self._features(self.scaled(self.origin[None], Plan()))
        for network in self.networks:
            if not network.built:
                network.build(features.value.shape)
        self.built = True

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.origin, self.unit)

    def corrected(
        self, correction: PressureCorrection | None, details: Sequence[Detail] = ()
    ) -> "FieldModel":
        """A model that shares this one's networks, with other parts added to them."""
        shared = self.coordinates, self.origin, self.unit, self.networks, self.encoders
        parts = correction, self.period, details, self.periodic, self.unknowns
        return FieldModel(*shared, *parts, name=self.name, dtype=self.dtype)

    def derive(self, points: Tensor, names: Iterable[Name], trace: Trace | None = None) -> dict[Any, Tensor]:
        columns: dict[Any, Tensor] = {**self.unknowns.columns(points, trace)} if self.unknowns else {}
        asked = tuple(names)
        wanted = {name: self._parse(name) for name in asked if name not in columns}
        needed = list(wanted.values())
        if self.details:  # they move with the velocity
            needed += [("u", derivative) for _, derivative in needed]
        scaled = self.scaled(points, Plan.covering(derivative for _, derivative in needed))
        features = self._features(scaled)
        jets: dict[str, Jet] = {}
        for network in self.networks:
            if derivatives := [d for field, d in needed if field in network.fields]:
                output = network.propagate(features.restricted(Plan.covering(derivatives)), trace)
                jets |= {field: output[i : i + 1] for i, field in enumerate(network.fields)}
        smooth = dict(jets)
        for detail in self.details:
            if detail.fields[0] in jets:
                plan = jets[detail.fields[0]].plan
                parts = detail.propagate(
                    scaled.restricted(plan), [smooth[name].restricted(plan) for name in "uv"]
                )
                jets |= {field: jets[field] + parts[i : i + 1] for i, field in enumerate(detail.fields)}
        if self.correction is not None and (field := self.correction.field) in jets:
            jets[field] += self.correction.propagate(scaled.restricted(jets[field].plan))
        columns |= {
            name: jets[field].streams[derivative][:, 0] for name, (field, derivative) in wanted.items()
        }
        return {name: columns[name] for name in asked}

    def _parse(self, name: Name) -> tuple[str, Derivative]:
        if isinstance(name, Sum):
            return name.field, parse_sum(name.parts, self.coordinates)
        field, _, suffix = name.partition("_")
        if field not in self.fields:
            raise InputError(unknown_name("field", field, (*self.fields, *self.coordinates)))
        return field, parse_derivative(suffix, self.coordinates)

    def scaled(self, points: Tensor, plan: Plan) -> Jet:
        shifted = tf.cast(points, "float64") - self.origin
        if self.period:
            cycles = tf.floor(shifted[:, :1] / self.period + 0.5)
            shifted = tf.concat([shifted[:, :1] - self.period * cycles, shifted[:, 1:]], axis=1)
        return Jet.of_inputs(tf.cast(shifted, self.dtype), plan) * self.scaling.factors.astype(self.dtype)

    def _features(self, scaled: Jet) -> Jet:
        hidden = np.isin(self.coordinates, ("t", *self.periodic) if self.period else self.periodic)
        plain = scaled @ np.eye(len(hidden), dtype=self.dtype)[:, ~hidden] if hidden.any() else scaled
        return Jet.concat([plain, *(encoder.propagate(scaled) for encoder in self.encoders)])


@register
class BlendedModel(Configured, Predictor):
    """Window i hands over to window i + 1 between the two times of `handovers[i]`, smoothly.

    Derivatives are blended as the fields are. That leaves out of a time derivative the windows'
    disagreement times the rate of the handover, which is no part of the flow.
    """

    stored = ("windows", "handovers")

    def __init__(self, windows: Sequence[FieldModel], handovers: Array, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.windows, self.handovers = list(windows), np.asarray(handovers, float)
        self.coordinates, self.fields = windows[0].coordinates, windows[0].fields
        self.built = True

    def _shares(self, times: Tensor) -> Tensor:
        """The share (points, windows) of each window. A row sums to one."""
        start, end = self.handovers.T
        done = tf.clip_by_value((tf.cast(times, "float64")[:, None] - start) / (end - start), 0.0, 1.0)
        handed = done * done * done * (10 - 15 * done + 6 * done * done)
        one = tf.ones_like(handed[:, :1])
        return tf.concat([one, handed], axis=1) - tf.concat([handed, 0 * one], axis=1)

    def derive(self, points: Tensor, names: Iterable[Name], trace: Trace | None = None) -> dict[Any, Tensor]:
        wanted = tuple(names)
        shares = tf.unstack(tf.cast(self._shares(points[:, 0]), self.dtype), axis=1)
        parts = [window.derive(points, wanted) for window in self.windows]
        return {name: sum(s * part[name] for s, part in zip(shares, parts, strict=True)) for name in wanted}

    def sample(self, points: Any, names: Iterable[str] | None = None) -> dict[str, Array]:
        """Each window sees only its own points, so the cost does not grow with the record."""
        points = self.rows(points)
        columns = {name: np.zeros(len(points)) for name in names or self.fields}
        times, which = np.unique(points[:, 0], return_inverse=True)
        for window, share in zip(self.windows, self._shares(times).numpy().T, strict=True):
            rows = np.flatnonzero((share != 0)[which])
            if len(rows):
                for name, values in window.sample(points[rows], columns).items():
                    columns[name][rows] += share[which[rows]] * values
        return columns
