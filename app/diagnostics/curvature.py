"""How firmly each term of the loss holds the weights.

A term w · mean |r|² curves the loss by the trace of its Gauss-Newton matrix, w · mean |∇r|², where the
gradient is over the weights. Unlike a term's value or gradient, this does not vanish when the term is
satisfied, nor does it balance the other terms' at a minimum. It therefore shows which term has had its way.
"""

from collections.abc import Mapping

import numpy as np

from ..models.pinn import PINN
from ..models.point_set import Batch
from ..physics.fields import Tensor
from ..runtime import computing, tf

PROBES = 24


@computing()
def curvatures(model: PINN, roles: Mapping[str, str]) -> dict[str, float]:
    """Each squared term's curvature, over the weights that data or conditions reach.

    A pressure network, which only the equation reaches, is left out: nothing competes for it.
    """
    weights = [weight.value for weight in model.trainable_weights]

    @tf.function(autograph=False)
    def probe(step: Tensor) -> dict[str, Tensor]:
        batches = model.draw(step)
        gradients = {name: _signed_gradient(model, name, batches[name], step, weights) for name in batches}
        others = [parts for name, parts in gradients.items() if roles[name] != "equation"]
        contested = [i for i in range(len(weights)) if any(parts[i] is not None for parts in others)]
        return {
            name: tf.convert_to_tensor(
                sum(tf.reduce_sum(tf.square(parts[i])) for i in contested if parts[i] is not None)
            )
            for name, parts in gradients.items()
        }

    probes = [probe(tf.constant(model.steps_done + 1 + index, "int64")) for index in range(PROBES)]
    return {name: float(np.mean([each[name] for each in probes])) for name in model.terms}


def _signed_gradient(model: PINN, name: str, batch: Batch, step: Tensor, weights: list[Tensor]) -> Tensor:
    """The gradient of the weighted residuals' sum under random signs, whose expected square is the trace."""
    term = model.terms[name]
    with tf.GradientTape() as tape:
        residuals = model.residuals({name: batch})[name]
    key = tf.stack([-step, tf.constant(model.seed, "int64")])
    signs = tf.sign(tf.random.stateless_normal(residuals.shape, key, dtype=residuals.dtype))
    factors = tf.sqrt(term.weight * batch.fractions)
    return tape.gradient(residuals, weights, signs * factors[:, None])
