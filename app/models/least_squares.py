"""A PINN whose steps use the Jacobian of every residual."""

from collections.abc import Iterable
from typing import Any

from ..physics.fields import Tensor
from ..runtime import compiled, tf
from .network import Trace
from .pinn import PINN, Batches, Residuals
from .point_set import Batch
from .zonal_split import flattened

Factors = tuple[Tensor, Tensor]
"""A dense layer's inputs and the cotangents of its products, each (streams, features, residuals)."""


class LeastSquaresPINN(PINN):
    """Trained by `LevenbergMarquardt`, for plain mean-square terms and weights that lie in networks.

    A point's residual depends on that point's activations alone. One backward pass of the summed residual
    therefore gives every row of the Jacobian: over the streams, the sum of input ⊗ cotangent.
    """

    compiles_whole_step = False  # XLA's Cholesky is six times slower than TensorFlow's own

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._linearised = compiled(self._linearise)
        self._residuals_at = compiled(self._move_and_evaluate)

    def update(self, batches: Batches) -> Residuals:
        residuals, jacobian = self.jacobian(batches)
        start = flattened(self._parameters())
        vector = self.residual_vector(batches, residuals)
        change = self.optimizer.descend(vector, jacobian, lambda by: self._residuals_at(start + by, batches))
        self._move_to(start + change)
        return residuals

    def residual_vector(self, batches: Batches, residuals: Residuals) -> Tensor:
        """Every residual, weighted so that the squares sum to the loss."""
        weights = {name: self._row_weights(name, batches[name]) for name in self.terms}
        return flattened(tf.transpose(residuals[name]) * weights[name] for name in self.terms)

    def jacobian(self, batches: Batches) -> tuple[Residuals, list[Tensor]]:
        """The residuals, and for each layer the derivatives of `residual_vector`: (parameters, residuals)."""
        residuals, factors = self._linearised(batches)
        # Compiled apart, or XLA fuses the factors' transposes into these loops and reads memory in strides.
        return residuals, [_outer_products(*pair) for pair in factors]

    def _dense_layers(self) -> list[Any]:
        layers = [layer for network in self.predictor.networks for layer in network.dense]
        return [*layers, self.predictor.unknowns] if self.predictor.unknowns else layers

    def _parameters(self) -> list[Any]:
        return [weight for layer in self._dense_layers() for weight in layer.trainable_weights]

    def _move_to(self, position: Tensor) -> None:
        weights = self._parameters()
        parts = tf.split(position, [weight.value.shape.num_elements() for weight in weights])
        for weight, part in zip(weights, parts, strict=True):
            weight.assign(tf.reshape(part, weight.shape))

    def _move_and_evaluate(self, position: Tensor, batches: Batches) -> Tensor:
        self._move_to(position)
        return self.residual_vector(batches, self.residuals(batches))

    def _row_weights(self, name: str, batch: Batch) -> Tensor:
        return tf.sqrt(self.terms[name].weight * batch.fractions)

    def _linearise(self, batches: Batches) -> tuple[Residuals, list[Factors]]:
        residuals, layers, found = {}, self._dense_layers(), []
        for name, term in self.terms.items():
            batch = batches[name]
            trace: Trace = []
            with tf.GradientTape(persistent=True) as tape:
                residuals[name] = term.residuals(self.predictor, batch.points, batch.known, trace)
                columns = tf.unstack(residuals[name], axis=1)
            products = {id(layer): product for layer, _, product in trace}
            for column in columns:
                cotangents = tape.gradient(column, products, self._row_weights(name, batch), "zero")
                traced = {id(layer): (inputs, cotangents[id(layer)]) for layer, inputs, _ in trace}
                found.append([_by_stream(layer, traced.get(id(layer)), column.shape[0]) for layer in layers])
        return residuals, [_joined(parts) for parts in zip(*found, strict=True)]


def _by_stream(layer: Any, stacked: tuple[Tensor, Tensor] | None, count: int) -> Factors:
    """Splits streams that are stacked along `count` points. None is a layer that the residual skips."""
    sizes = layer.count_params() // layer.units - 1, layer.units
    stacked = stacked or tuple(tf.zeros([count, size], layer.dtype) for size in sizes)
    streams = (tf.reshape(part, [part.shape[0] // count, count, part.shape[1]]) for part in stacked)
    inputs, cotangents = (tf.transpose(part, [0, 2, 1]) for part in streams)
    # The bias is the weight of an input whose value is one and whose derivatives are zero.
    one = tf.pad(tf.ones([1, 1, count], layer.dtype), [[0, inputs.shape[0] - 1], [0, 0], [0, 0]])
    return tf.concat([inputs, one], axis=1), cotangents


def _joined(parts: Iterable[Factors]) -> Factors:
    """Puts the factors side by side, with zeros for the streams that a term does not carry."""

    def join(tensors: tuple[Tensor, ...]) -> Tensor:
        streams = max(tensor.shape[0] for tensor in tensors)
        return tf.concat([tf.pad(t, [[0, streams - t.shape[0]], [0, 0], [0, 0]]) for t in tensors], axis=2)

    inputs, cotangents = zip(*parts, strict=True)
    return join(inputs), join(cotangents)


@compiled
def _outer_products(inputs: Tensor, cotangents: Tensor) -> Tensor:
    block = sum(inputs[s][:, None] * cotangents[s][None] for s in range(inputs.shape[0]))
    return tf.reshape(block, [-1, inputs.shape[2]])
