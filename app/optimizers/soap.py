"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from ..physics.fields import Tensor
from ..runtime import keras, tf


class _Block:
    """The state for one matrix of parameters: a kernel with its bias as a last row, or any lone variable."""

    def __init__(self, optimizer: "SOAP", members: Sequence[Any]) -> None:
        self.members = list(members)
        self.columns = members[0].shape[-1] if members[0].shape else 1
        self.rows = [prod(member.shape) // self.columns for member in members]
        shape = (sum(self.rows), self.columns)

        def slot(name: str, shape: tuple[int, int], initializer: str = "zeros") -> Any:
            label = f"{members[0].path.replace('/', '_')}_{name}"
            return optimizer.add_variable(shape, initializer, dtype=members[0].dtype, name=label)

        self.momentum, self.variance = slot("momentum", shape), slot("variance", shape)
        # A side too long to rotate cheaply keeps its own axes, as in Adam.
        sides = [axis for axis, size in enumerate(shape) if 1 < size <= optimizer.largest_side]
        self.covariance = {axis: slot(f"covariance_{axis}", (shape[axis],) * 2) for axis in sides}
        self.basis = {axis: slot(f"basis_{axis}", (shape[axis],) * 2, "identity") for axis in sides}

    def rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        if 0 in self.basis:
            matrix = tf.matmul(self.basis[0], matrix, transpose_a=not back)
        if 1 in self.basis:
            matrix = tf.matmul(matrix, self.basis[1], transpose_b=back)
        return matrix


def _refresh(sides: Sequence[tuple[_Block, int]], size: int) -> None:
    """One step of subspace iteration for each basis, with the directions sorted by their eigenvalues.

    The matrices are padded to `size` and factored together, since XLA compiles each QR anew.
    """
    images, eigenvalues = [], []
    for block, axis in sides:
        basis, covariance = block.basis[axis], block.covariance[axis]
        # The shift holds the directions that no gradient has touched in place.
        image = tf.matmul(covariance, basis) / (tf.linalg.trace(covariance) + 1e-30) + 1e-7 * basis
        padding = [0, size - basis.shape[0]]
        images.append(tf.pad(image, [padding, padding]))
        quotients = tf.abs(tf.reduce_sum(basis * image, axis=0))
        eigenvalues.append(tf.pad(quotients, [padding], constant_values=-1))
    orders = tf.math.top_k(tf.stack(eigenvalues), size).indices
    bases = tf.linalg.qr(tf.gather(tf.stack(images), orders, axis=2, batch_dims=1)).q
    for index, (block, axis) in enumerate(sides):
        length = block.basis[axis].shape[0]
        block.variance.assign(tf.gather(block.variance, orders[index, :length], axis=axis))
        block.basis[axis].assign(bases[index, :length, :length])


@keras.saving.register_keras_serializable(package="wakelens")
class SOAP(keras.optimizers.Optimizer):
    """A bias that follows its kernel is preconditioned with it, as one matrix.

    The bases are refreshed on each of the first `refresh_interval` steps, then at that interval.
    `normalize` scales each matrix's gradient to unit length, so that a rare batch with a huge residual
    counts no more than another.
    `rate_factors` scale the learning rate of the variables whose paths contain their keys.
    """

    def __init__(
        self,
        learning_rate: Any = 3e-3,
        beta_1: float = 0.95,
        beta_2: float = 0.99,
        epsilon: float = 1e-12,
        refresh_interval: int = 10,
        normalize: bool = True,
        rate_factors: Mapping[str, float] | None = None,
        largest_side: int = 1024,
        name: str = "soap",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, name=name, **kwargs)
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon
        self.refresh_interval, self.largest_side = refresh_interval, largest_side
        self.normalize, self.rate_factors = normalize, dict(rate_factors or {})

    def build(self, variables: Sequence[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        groups: list[list[Any]] = []
        for variable in variables:
            kernel = groups[-1][-1] if groups else None
            if kernel is not None and len(kernel.shape) > 1 and variable.shape == kernel.shape[-1:]:
                groups[-1].append(variable)
            else:
                groups.append([variable])
        self._blocks = [_Block(self, group) for group in groups]

    def _backend_update_step(self, grads: Sequence[Tensor], variables: Sequence[Any], rate: Tensor) -> None:
        # Keras's `update_step` sees one variable at a time; a block needs kernel and bias together.
        given = {self._var_key(variable): grad for variable, grad in zip(variables, grads, strict=True)}
        step = self.iterations + 1
        for block in self._blocks:
            parts = [given.get(self._var_key(member)) for member in block.members]
            if any(part is not None for part in parts):
                factor = prod(f for key, f in self.rate_factors.items() if key in block.members[0].path)
                self._update_block(block, parts, step, factor * rate)

        def refresh() -> None:
            by_size = defaultdict(list)
            for block in self._blocks:
                for axis, basis in block.basis.items():
                    by_size[basis.shape[0] // 80].append((block, axis))
            for sides in by_size.values():
                _refresh(sides, max(block.basis[axis].shape[0] for block, axis in sides))

        due = (step < self.refresh_interval) | (step % self.refresh_interval == 0)
        tf.cond(due, refresh, lambda: None)

    def _update_block(self, block: _Block, parts: Sequence[Tensor], step: Tensor, rate: Tensor) -> None:
        pairs = list(zip(parts, block.members, strict=True))
        filled = (tf.zeros_like(member) if part is None else part for part, member in pairs)
        gradient = tf.concat([tf.reshape(part, [-1, block.columns]) for part in filled], axis=0)
        if self.normalize:
            gradient = tf.math.divide_no_nan(gradient, tf.norm(gradient))
        step, rate = tf.cast(step, gradient.dtype), tf.cast(rate, gradient.dtype)

        def average(slot: Any, sample: Tensor, beta: float) -> Tensor:
            mean = beta * slot + (1 - beta) * sample
            slot.assign(mean)
            return mean / (1 - tf.constant(beta, gradient.dtype) ** step)

        momentum = average(block.momentum, gradient, self.beta_1)
        variance = average(block.variance, tf.square(block.rotate(gradient)), self.beta_2)
        for axis, covariance in block.covariance.items():
            outer = tf.matmul(gradient, gradient, transpose_a=axis == 1, transpose_b=axis == 0)
            average(covariance, outer, self.beta_2)
        # Just after a refresh the variance can lag behind the new axes; Adam's own ratio is near one at most.
        ratio = tf.clip_by_value(block.rotate(momentum) / (tf.sqrt(variance) + self.epsilon), -1.0, 1.0)
        changes = tf.split(rate * block.rotate(ratio, back=True), block.rows)
        for (part, member), change in zip(pairs, changes, strict=True):
            if part is not None:
                member.assign_sub(tf.reshape(change, member.shape))

    def get_config(self) -> dict[str, Any]:
        own = ("beta_1", "beta_2", "epsilon", "refresh_interval", "normalize", "rate_factors", "largest_side")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}
