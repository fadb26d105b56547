"""One named part of the loss: a penalty on a residual, over a set of points."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..physics.fields import Fields, Name, Residual, Tensor, names_used
from ..runtime import keras, tf
from .network import Trace
from .point_set import Batch, PointSet, state
from .predictor import Predictor

SCALE_MEMORY = 0.99
MISFIT_GAIN = 30.0
CAUCHY_KNEE = 2.0  # scales


class LossTerm(keras.layers.Layer):
    """`weight` times the mean squared `residual` over `points`. If `zonal`, its gradient is split.

    Points that know a `reach_` along every coordinate see each field as its mean at the point ± that reach.
    """

    def __init__(
        self, name: str, residual: Residual, points: PointSet, weight: float = 1.0, zonal: bool = False
    ) -> None:
        super().__init__(name=name, dtype=points.dtype)
        self.residual, self.points, self.zonal = residual, points, zonal
        self.weight = state(self, "weight", dtype=self.dtype, fill=weight)
        self.names = names_used(residual, tf.ones([1], self.dtype))

    def residuals(
        self, predictor: Predictor, points: Tensor, known: Tensor = None, trace: Trace | None = None
    ) -> Tensor:
        """The residual vector at each point: (points, components)."""
        derived = predictor.derive(self.probes(points, known), self.wanted(predictor), trace)
        return self.residuals_from(predictor, points, known, derived)

    @property
    def _reaches(self) -> list[int]:
        return [index for index, name in enumerate(self.points.known_names) if name.startswith("reach_")]

    def probes(self, points: Tensor, known: Tensor) -> Tensor:
        """The rows at which the predictor is evaluated for these points."""
        if not self._reaches:
            return points
        reach = tf.cast(tf.gather(known, self._reaches, axis=1), points.dtype)
        return tf.concat([points - reach, points + reach], axis=0)

    def wanted(self, predictor: Predictor) -> tuple[Name, ...]:
        """What the residual needs of the predictor."""
        given = (*predictor.coordinates, *self.points.known_names)
        return tuple(name for name in self.names if name not in given)

    def residuals_from(
        self, predictor: Predictor, points: Tensor, known: Tensor, derived: Mapping[Name, Tensor]
    ) -> Tensor:
        columns = {name: tf.cast(points[:, i], self.dtype) for i, name in enumerate(predictor.coordinates)}
        columns |= {name: known[:, i] for i, name in enumerate(self.points.known_names)}
        if self._reaches:
            derived = {name: sum(tf.split(column, 2)) / 2 for name, column in derived.items()}
        components: Any = self.residual(Fields.of({**columns, **derived}))
        components = list(components.values()) if isinstance(components, Mapping) else components
        return tf.stack(components if isinstance(components, Sequence) else [components], axis=1)

    def point_losses(self, residuals: Tensor) -> Tensor:
        return tf.reduce_sum(tf.square(residuals), axis=1)

    def mean_loss(self, batch: Batch, residuals: Tensor) -> Tensor:
        """The term's value on `batch`, without its weight."""
        return tf.reduce_sum(batch.fractions * self.point_losses(residuals))

    def effective_weight(self) -> float:
        """What a small squared residual is multiplied by in the total loss."""
        return float(self.weight.numpy())

    def observe(self, batch: Batch, residuals: Tensor) -> None:
        """Takes note of what a training step computed."""
        self.points.remember(batch, residuals)


class RobustTerm(LossTerm):
    """The pseudo-Huber loss of r / s, where the scale s follows the geometric mean of the residuals r.

    Measuring each term against its own typical residual is what maximum likelihood does with unknown
    variances, so one set of weights suits flows whose residuals differ by orders of magnitude.
    The scale never falls below `floor()`. The loss turns from quadratic to linear at s, or at
    `quadratic_to` if that is larger.
    """

    def __init__(
        self, *args: Any, floor: Callable[[], Tensor] = lambda: 1e-6, quadratic_to: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.floor, self.quadratic_to = floor, quadratic_to
        self.log_scale = state(self, "log_scale", dtype=self.dtype)

    def scale(self) -> Tensor:
        return tf.maximum(tf.exp(self.log_scale), self.floor())

    def floor_for_constraints(
        self, fluctuation: float, stiffness: float = 1.0, noise: float = 0.0
    ) -> Callable[[], Tensor]:
        """A floor for terms that a trivial field satisfies, given this data term and the size of its signal.

        Unchecked, such a term's scale falls to zero and its weight grows without bound. It is held above
        the data's scale times its `stiffness`, and far above that while more than the `noise` is unexplained.
        """

        def floor() -> Tensor:
            unexplained = tf.maximum(self.scale() - noise, 0)
            return stiffness * self.scale() * (1 + MISFIT_GAIN * unexplained / fluctuation)

        return floor

    def point_losses(self, residuals: Tensor) -> Tensor:
        return self.penalty(super().point_losses(residuals) / self.scale() ** 2)

    def penalty(self, squares: Tensor) -> Tensor:
        """The penalty 2k² (√(1 + z²/k²) - 1) on a residual z, in units of the scale. It starts out as z²."""
        knee = tf.maximum(1.0, self.quadratic_to / self.scale())
        return 2 * knee**2 * (tf.sqrt(1 + squares / knee**2) - 1)

    def effective_weight(self) -> float:
        return super().effective_weight() / float(self.scale()) ** 2

    def observe(self, batch: Batch, residuals: Tensor) -> None:
        super().observe(batch, residuals)
        typical = tf.reduce_sum(batch.fractions * tf.math.log(super().point_losses(residuals) + 1e-20)) / 2
        self.log_scale.assign(SCALE_MEMORY * self.log_scale + (1 - SCALE_MEMORY) * typical)


class CauchyTerm(RobustTerm):
    """The Cauchy loss k² log(1 + z²/k²), under which a point's influence fades as z grows.

    Where a boundary layer is too thin to resolve, the momentum residual stays large. An influence that did
    not fade would be balanced by a false pressure gradient, which spreads through the whole field.
    """

    def penalty(self, squares: Tensor) -> Tensor:
        return CAUCHY_KNEE**2 * tf.math.log1p(squares / CAUCHY_KNEE**2)
