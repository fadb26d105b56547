import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.samplers.adaptive import Spacing, draw_distinct, residual_probabilities
from app.samplers.domain import Domain


def test_a_grid_with_a_hole_gives_its_steps():
    axes = np.linspace(0, 6000, 5), np.linspace(0, 1, 21), [3.0]
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    points = points[np.abs(points[:, 1] - 0.5) > 0.07]
    np.testing.assert_allclose(Spacing(points).at(points[:1]), [[1500, 0.05, 0]])


def test_scattered_spacing_follows_the_density_in_any_units():
    rng = np.random.default_rng(0)
    dense, sparse = rng.uniform([0, 0], [1, 0.5], (8000, 2)), rng.uniform([0, 0.5], [1, 1], (2000, 2))
    unit = np.array([6000, 1e-3])
    spacing = Spacing(np.vstack([dense, sparse]) * unit)
    for points in (dense, sparse):
        assert np.median(spacing.at(points * unit), axis=0) == pytest.approx(
            unit * np.sqrt(0.5 / len(points)), 0.06
        )


def test_snapshots_of_the_same_scattered_probes():
    probes = np.random.default_rng(0).uniform(size=(2500, 2))
    points = np.vstack([np.column_stack([np.full(2500, t), probes]) for t in np.arange(10) * 0.05])
    assert np.median(Spacing(points).at(points[::7]), axis=0) == pytest.approx([0.05, 0.02, 0.02], 0.06)


def test_probabilities_by_hand():
    np.testing.assert_allclose(residual_probabilities(np.array([1.0, -2, np.nan]), 2, 0), [0.2, 0.8, 0])
    np.testing.assert_allclose(residual_probabilities(np.array([1.0, 3]), 1, 1), [3 / 8, 5 / 8])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.floats(), min_size=1, max_size=20), st.floats(0, 8), st.floats(0, 8))
def test_any_residuals_give_a_distribution(residuals, k, c):
    probabilities = residual_probabilities(np.array(residuals), k, c)
    assert (probabilities >= 0).all()
    assert probabilities.sum() == pytest.approx(1)
    drawn = draw_distinct(probabilities, len(residuals), np.random.default_rng(0))
    assert sorted(drawn) == list(range(len(residuals)))


def test_a_mostly_forbidden_domain_still_fills_a_draw():
    points = Domain([0, 0], [1, 1], lambda points: points[:, 0] < 0.01).draw(500, np.random.default_rng(0))
    assert points.shape == (500, 2)
    assert points[:, 0].max() < 0.01
