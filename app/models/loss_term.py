"""One named part of the loss: a residual over a set of points."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..physics.fields import Fields, Name, Residual, Tensor, names_used
from ..runtime import keras, tf
from .field_model import Predictor
from .network import Trace
from .point_set import Batch, PointSet, state


class LossTerm(keras.layers.Layer):
    """`weight` times the mean squared `residual` over `points`. If `zonal`, its gradient is split."""

    def __init__(
        self, name: str, residual: Residual, points: PointSet, weight: float = 1.0, zonal: bool = False
    ) -> None:
        super().__init__(name=name, dtype=points.dtype)
        self.residual, self.points, self.zonal = residual, points, zonal
        self.weight = state(self, "weight", dtype=self.dtype, fill=weight)
        self.names = names_used(residual, tf.ones([1], self.dtype))
        self.build_state()
        self.built = True

    def build_state(self) -> None:
        """Subclasses add their variables here."""

    def residuals(
        self, predictor: Predictor, points: Tensor, known: Tensor = None, trace: Trace | None = None
    ) -> Tensor:
        """The residual vector at each point: (points, components)."""
        return self.residuals_from(
            predictor, points, known, predictor.derive(points, self.wanted(predictor), trace)
        )

    def wanted(self, predictor: Predictor) -> tuple[Name, ...]:
        """What the residual needs of the predictor."""
        given = (*predictor.coordinates, *self.points.known_names)
        return tuple(name for name in self.names if name not in given)

    def residuals_from(
        self, predictor: Predictor, points: Tensor, known: Tensor, derived: Mapping[Name, Tensor]
    ) -> Tensor:
        columns: dict[Name, Tensor] = {
            name: tf.cast(points[:, i], self.dtype) for i, name in enumerate(predictor.coordinates)
        }
        columns |= {name: known[:, i] for i, name in enumerate(self.points.known_names)}
        columns |= derived
        components: Any = self.residual(Fields.of(columns))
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
        """Take note of what a training step computed."""
        self.points.remember(batch, residuals)
