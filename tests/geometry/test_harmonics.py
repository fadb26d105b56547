import numpy as np
import pytest

from app.geometry import Body


def harmonics_of(body):
    return body.features(np.zeros(1)).harmonics


def test_the_first_coordinate_of_an_ellipse_is_its_elliptic_radius():
    a, b = 0.5, 0.0625
    focus, on_wall = np.sqrt(a * a - b * b), np.arctanh(b / a)
    radius, angle = np.random.default_rng(0).uniform((0, 0), (2, 2 * np.pi), (500, 2)).T
    places = focus * np.cosh(on_wall + radius + 1j * angle)
    harmonics = harmonics_of(Body(shape="ellipse", chord=1.0, thickness=0.125))
    np.testing.assert_allclose(
        harmonics.at(np.column_stack([places.real, places.imag]))[:, 0], radius, atol=5e-3
    )


@pytest.mark.parametrize("seed", range(4))
def test_the_first_coordinate_vanishes_on_any_outline(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0.5, 1, 7) * np.exp(2j * np.pi * (np.arange(7) + rng.uniform(0, 0.6, 7)) / 7)
    body = Body(shape="polygon", vertices=[(z.real, z.imag) for z in 30 * corners])
    values = harmonics_of(body).at(body.outline(333).points / body.length)
    assert np.abs(values[:, 0]).max() < 0.02
    assert np.abs(values).max() < 2
