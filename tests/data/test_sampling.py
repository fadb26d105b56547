"""Every kind of sampling keeps one contract, which is tested against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from app.data.stencils import Grid, Search
from app.geometry.space import lattice

# Each kind has its spacing, and a bound on the error of its gradients. Tracks share a volume of
# 6 by 6 by the distance that the flow covers in the record.
KINDS = {"grid": (0.2, 0.015), "riddled grid": (0.2, 0.06), "frames": (0.19, 0.03), "tracks": (0.38, 0.1)}


@pytest.mark.parametrize("kind", KINDS)
def test_the_contract_of_a_sampling(flows, kind):
    rng, (spacing, tolerance) = np.random.default_rng(0), KINDS[kind]
    if "grid" in kind:
        data = flows.gridded(size=(31, 31))
        data = data.select(rng.random(len(data)) > (0.2 if kind == "riddled grid" else 0))
    else:
        data = flows.scattered(frames=4 if kind == "frames" else None)
    sampling = data.sampling
    assert sampling.pooled == (kind == "tracks") and (sampling.grid is not None) == ("grid" in kind)
    assert sampling.spacing == pytest.approx(spacing, rel=0.1)

    t, x, y = data.points.T
    shifted = [np.subtract(flows.vortices(t, x + a, y + b), data.velocity.T) for a, b in np.eye(2) * 1e-6]
    assert np.sqrt(np.mean((sampling.gradients() - np.transpose(shifted) / 1e-6) ** 2)) < tolerance

    noisy = replace(data, values=data.values + rng.normal(0, 0.05, data.values.shape))
    assert noisy.sampling.noise() == pytest.approx(0.05, rel=0.15) and sampling.noise() < 0.01

    within = rng.uniform([0.3, -2, -2], [0.6, 2, 2], (40, 3))
    beyond = np.array([[0.4, 3.5, 0], [0.4, 0, -3.5], [9, 0, 0]])
    error = sampling.interpolate(within) - np.transpose(flows.vortices(*within.T))
    assert np.sqrt(np.mean(error**2)) < tolerance + 0.01 and np.isnan(sampling.interpolate(beyond)).all()

    assert sampling.supports(within).all() and not sampling.supports(beyond).any()
    holed = data.select(np.hypot(x, y) > 1.5)
    assert holed.sampling.supports(np.array([[0.4, 0, 0], [0.4, 2, 0]])).tolist() == [False, True]


@pytest.mark.parametrize("window", [1, 2])
def test_noise_is_measured_with_and_without_overlap(flows, window):
    data = flows.gridded(frames=4, size=(64, 64))
    noise = np.random.default_rng(0).normal(0, 0.03, (4, 64, 64, 2))
    noise = window * uniform_filter(noise, (1, window, window, 1), mode="wrap").reshape(-1, 2)
    assert replace(data, values=data.velocity + noise).sampling.noise() == pytest.approx(0.03, rel=0.1)
    assert data.sampling.noise() < 1e-4


@pytest.mark.parametrize("counts", [(60, 40), (30, 20, 16)])
def test_a_search_on_a_stretched_grid_with_a_hole_agrees_with_a_tree(counts):
    rng = np.random.default_rng(0)
    places = lattice([np.sort(rng.uniform(-1, 1, count)) for count in counts])
    places = places[np.linalg.norm(places, axis=1) > 0.4]
    on_grid, by_tree = Search(places, Grid.of(places)), Search(places, None)
    assert 0 < len(on_grid.rim) < len(places)
    for half in (0.2, 1.2):  # in the hole alone, and everywhere
        queries = rng.uniform(-half, half, (500, len(counts)))
        np.testing.assert_array_equal(on_grid.nearest(queries), by_tree.nearest(queries))
        np.testing.assert_array_equal(on_grid.near(queries, 0.02, 4), by_tree.near(queries, 0.02, 4))


def test_a_linear_field_is_interpolated_exactly_in_cells_and_across_holes(flows):
    data = flows.gridded(lambda t, x, y: (x + 2 * y, t - x), frames=2)
    holed = data.select(np.hypot(*data.places.T) > 0.5)
    points = np.random.default_rng(0).uniform([0.1, -1, -1], [0.1, 1, 1], (50, 3))
    t, x, y = points.T
    np.testing.assert_allclose(holed.sampling.interpolate(points), np.column_stack([x + 2 * y, t - x]))


def test_selection_stays_sorted_by_time(flows):
    data = flows.gridded(frames=3, size=(4, 4))
    assert data.select([40, 2, 20]).points[:, 0].tolist() == [0, 0.2, 0.4]
    assert data.select(data.points[:, 0] > 0).times.tolist() == [0.2, 0.4]
    assert np.diff(data.frame_starts).tolist() == [16, 16, 16]
