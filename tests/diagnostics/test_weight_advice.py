"""The curvature of each term against its closed form, and the advice that follows from it."""

import numpy as np
import pytest

import app
from app.diagnostics.curvature import curvatures
from app.diagnostics.weighting import advised_weight, balance_of
from app.geometry import Zones
from app.models import FieldModel, Network
from app.models.loss_term import LossTerm
from app.models.pinn import PINN
from app.models.point_set import PointSet

ROLES = {"measured": "data", "edge": "condition", "law": "equation"}


def test_the_curvatures_of_a_linear_model_match_their_closed_form(monkeypatch):
    """For u = a t + b x + c, |∇u|² is t² + x² + 1 and |∇u_x|² is 1. Nothing competes for p's weights."""
    monkeypatch.setattr("app.diagnostics.curvature.PROBES", 600)

    def points(*rows, batch=None):
        return PointSet(np.array(rows, float), Zones([], "tx"), batch_size=batch)

    networks = [Network("u", (), name="u"), Network("p", (), name="p")]
    terms = [
        LossTerm("measured", lambda f: f.u - 7, points([0, 1], [2, -1], batch=8)),
        LossTerm("edge", lambda f: f.u, points([1, 1]), 2.0),
        LossTerm("law", lambda f: [3 * f.u_x + 100 * f.p_x, 4 * f.u_t], points([0, 0], [1, 1]), 10.0),
    ]
    model = PINN(FieldModel("tx", [0, 0], [1, 1], networks), terms)
    expected = {"measured": (2 + 6) / 2, "edge": 2 * 3, "law": 10 * (9 + 16)}
    assert curvatures(model, ROLES) == pytest.approx(expected, rel=0.15)


def test_the_advice_holds_when_the_model_it_frees_is_fifty_times_stiffer():
    def advice(weight, stiffness):
        balance = balance_of({"measured": 1.0, "edge": 2.0, "law": weight * stiffness}, ROLES)
        return advised_weight(balance, weight)

    assert advice(1.0, 40.0) == 0.0005
    assert advice(0.0005, 50 * 40.0) is None and advice(0.0, 40.0) is None


@pytest.mark.usefixtures("without_figures")
def test_a_swamped_pde_is_told_a_weight_that_mends_it(tmp_path):
    training = {"recipe": "paper", "steps": 1500, "widths": [12], "activation": "tanh", "sampler": "fixed"}
    training |= {"learning_rate": 0.02, "grid": [9, 9], "edge_points": 20, "zonal_interval": 0}
    swamped = app.solve("diffusion", tmp_path / "swamped", physics_weight=1e4, **training)
    weight = swamped.metrics["balance"]["advised_weight"]
    assert f"set training.physics_weight to about {weight:g}." in repr(swamped.verdict)
    mended = app.solve("diffusion", tmp_path / "mended", physics_weight=weight, **training)
    assert mended.metrics["accuracy"]["relative_l2"] < swamped.metrics["accuracy"]["relative_l2"] / 5
    assert "physics_weight" not in repr(mended.verdict)
