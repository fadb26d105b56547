import numpy as np

from app.geometry import Zones
from app.models.least_squares import LeastSquaresPINN
from app.models.loss_term import LossTerm
from app.models.network import Network, Unknowns
from app.models.point_set import PointSet
from app.models.predictor import FieldModel
from app.runtime import tf


def test_the_jacobian_matches_central_differences():
    """Two networks, two components, an unknown, a term that uses one network, weights and unused rows."""
    rng, double = np.random.default_rng(0), {"dtype": "float64"}
    networks = [Network("u", [3, 2], "tanh", 2.0, **double), Network("p", [2], "swish", **double)]
    predictor = FieldModel("tx", [1, 0], [2, 0.5], networks, unknowns=Unknowns({"k": -3}, **double), **double)
    zones = Zones([], "tx")
    inside = PointSet(rng.uniform(size=(5, 2)), zones, spare=2, **double)
    measured = PointSet(rng.uniform(size=(3, 2)), zones, {"seen": rng.normal(size=3)}, **double)
    terms = [
        LossTerm(
            "physics", lambda f: [f.u_t + f.u * f.u_x + f.p_x - f.k**2 * f.u_xx, f.u_tx * f.p], inside, 0.3
        ),
        LossTerm("data", lambda f: f.u - f.seen, measured, 2.0),
    ]
    model = LeastSquaresPINN(predictor, terms)
    batches = model.draw(1)
    residuals, blocks = model.jacobian(batches)
    vector = model.residual_vector(batches, residuals).numpy()
    np.testing.assert_allclose(vector @ vector, model.total_loss(batches, residuals))

    evaluate = tf.function(lambda: model.residual_vector(batches, model.residuals(batches)))
    rows = []
    for weight in predictor.trainable_weights:
        start = weight.numpy()
        for nudge in 1e-6 * np.eye(start.size).reshape(-1, *start.shape):
            weight.assign(start + nudge)
            ahead = evaluate()
            weight.assign(start - nudge)
            rows.append((ahead - evaluate()) / 2e-6)
        weight.assign(start)
    np.testing.assert_allclose(np.vstack(blocks), rows, atol=1e-7)
