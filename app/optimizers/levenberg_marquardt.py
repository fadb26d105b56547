"""Levenberg-Marquardt: damped Gauss-Newton steps, bent to follow the curved valleys of a network's loss."""

from collections.abc import Callable, Sequence
from typing import Any

from ..physics.fields import Tensor
from ..runtime import compiled, keras, tf

DAMPING_RANGE = (1e-20, 1e12)
DAMPING_FACTOR = 3.0

Evaluation = Callable[[Tensor], Tensor]
Jacobian = Sequence[Tensor]
"""The transposed Jacobian, (parameters, residuals), cut into blocks of rows."""


@keras.saving.register_keras_serializable(package="wakelens")
class LevenbergMarquardt(keras.optimizers.Optimizer):
    """Needs residuals and their Jacobian rather than a gradient: train a `LeastSquaresPINN` with it.

    With M = JᵀJ + damping, a step starts as δ = -M⁻¹ Jᵀ r and is then corrected, up to `corrections` times,
    by -M⁻¹ (Jᵀ r(θ + δ) + damping δ). The first correction is geodesic acceleration. Each reuses M's factor,
    and so costs little more than the residuals. A step that raises the loss is tried again with more
    damping, `attempts` times in all, and then left out.
    """

    def __init__(
        self, initial_damping: float = 1e-2, corrections: int = 6, attempts: int = 8, **kwargs: Any
    ) -> None:
        super().__init__(**{"learning_rate": 1.0, "name": "levenberg_marquardt", **kwargs})
        self.initial_damping, self.corrections, self.attempts = initial_damping, corrections, attempts
        start = keras.initializers.Constant(initial_damping)
        self.damping = self.add_variable((), start, dtype="float64", name="damping")

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        raise TypeError("LevenbergMarquardt cannot step from a gradient alone: use it with LeastSquaresPINN")

    def descend(self, residuals: Tensor, jacobian: Jacobian, residuals_after: Evaluation) -> Tensor:
        """The change δ of the parameters, given a function from δ to the residuals that it leads to."""
        gram, gradient = _lower_gram(jacobian), _product(jacobian, residuals)
        loss = _squared(residuals)

        def attempt(damping: Tensor, _change: Tensor, _gain: Tensor) -> tuple[Tensor, ...]:
            # A matrix that rounding has made indefinite factors to NaN, which counts as a failed attempt.
            factor = tf.linalg.cholesky(tf.linalg.set_diag(gram, tf.linalg.diag_part(gram) + damping))
            straight = -_solve(factor, gradient)
            promised = tf.reduce_sum(straight * (damping * straight - gradient))

            def corrected(change: Tensor, residuals: Tensor) -> Tensor:
                return change - _solve(factor, _product(jacobian, residuals) + damping * change)

            change, reached = self._best_correction(straight, corrected, residuals_after)
            gain = tf.math.divide_no_nan(loss - reached, promised)
            eased = tf.maximum(1 - (2 * gain - 1) ** 3, 1 / DAMPING_FACTOR)  # Nielsen's rule
            damping *= tf.where(gain > 0, eased, DAMPING_FACTOR)
            return tf.clip_by_value(damping, *DAMPING_RANGE), change, gain

        nothing = tf.zeros_like(gradient)
        start = tf.convert_to_tensor(self.damping), nothing, tf.zeros_like(loss)
        damping, change, gain = tf.while_loop(
            lambda _damping, _change, gain: ~(gain > 0), attempt, start, maximum_iterations=self.attempts
        )
        self.damping.assign(damping)
        self._iterations.assign_add(1)
        return tf.where(gain > 0, change, nothing)

    def _best_correction(
        self, straight: Tensor, corrected: Callable[[Tensor, Tensor], Tensor], residuals_after: Evaluation
    ) -> tuple[Tensor, Tensor]:
        """Corrects the step for as long as that lowers the loss, and gives the step and its loss."""

        def advance(trial: Tensor, best: Tensor, lowest: Tensor, _improved: Tensor) -> tuple[Tensor, ...]:
            residuals = residuals_after(trial)
            loss = _squared(residuals)
            improved = loss < lowest
            following = tf.cond(improved, lambda: corrected(trial, residuals), lambda: trial)
            return following, tf.where(improved, trial, best), tf.where(improved, loss, lowest), improved

        start = straight, straight, tf.constant(float("inf"), straight.dtype), True
        most = self.corrections + 1
        return tf.while_loop(lambda *state: state[-1], advance, start, maximum_iterations=most)[1:3]

    def get_config(self) -> dict[str, Any]:
        own = ("initial_damping", "corrections", "attempts")
        return {**super().get_config(), **{name: getattr(self, name) for name in own}}


def _squared(residuals: Tensor) -> Tensor:
    return tf.reduce_sum(tf.square(residuals))


@compiled
def _lower_gram(jacobian: Jacobian) -> Tensor:
    """The blocks of JᵀJ on and below the diagonal: Cholesky reads no others."""
    size = sum(block.shape[0] for block in jacobian)
    rows = []
    for index, block in enumerate(jacobian):
        products = [tf.matmul(block, other, transpose_b=True) for other in jacobian[: index + 1]]
        row = tf.concat(products, axis=1)
        rows.append(tf.pad(row, [[0, 0], [0, size - row.shape[1]]]))
    return tf.concat(rows, axis=0)


@compiled
def _product(jacobian: Jacobian, residuals: Tensor) -> Tensor:
    return tf.concat([tf.linalg.matvec(block, residuals) for block in jacobian], axis=0)


def _solve(factor: Tensor, vector: Tensor) -> Tensor:
    return tf.linalg.cholesky_solve(factor, vector[:, None])[:, 0]
