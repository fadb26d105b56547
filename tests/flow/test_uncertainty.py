"""The estimated error, on exact flows that are spoilt by known amounts."""

import numpy as np
import pytest

from app.data import Observations
from app.flow.evidence import gather_evidence
from app.flow.flow import Flow
from app.flow.settings import FlowSettings
from app.flow.uncertainty import pressure_error
from app.geometry.space import lattice, points_at
from tests.support import VORTEX, sampled

pytestmark = pytest.mark.usefixtures("coarse_results")

POINTS = points_at(np.linspace(0, 1.2, 13), lattice([np.linspace(-2, 2, 60), np.linspace(-1.5, 1.5, 45)]))


def estimate(stray, density=1.0):
    """The estimate, and the true relative error, for the vortex with `stray` added to its pressure."""

    def fields(t, x, y):
        u, v, p = VORTEX.fields(t, x, y)
        return u, v, density * (p + stray(x, y))

    settings = FlowSettings().changed(
        fluid={"viscosity": VORTEX.viscosity, "density": density}, reference={"length": 1, "velocity": 1}
    )
    *velocity, pressure = VORTEX.fields(*POINTS.T)
    flow, sample = Flow(settings, Observations(POINTS, np.column_stack(velocity))), sampled(fields)
    error = pressure_error(flow, sample, gather_evidence(flow, sample)[0])
    return error, np.std(stray(*POINTS.T[1:])) / np.std(pressure)


def test_an_exact_flow_has_next_to_no_error():
    assert estimate(lambda x, y: 0 * x)[0].relative < 1e-3


@pytest.mark.parametrize(("wavenumber", "density"), [(2, 1.0), (8, 1000.0)])
def test_a_broad_and_a_fine_error_are_both_covered_within_three_times(wavenumber, density):
    error, true = estimate(lambda x, y: 0.01 * np.cos(wavenumber * x) * np.sin(wavenumber * y), density)
    assert true < error.relative < 3 * true


def test_the_map_shows_where_the_pressure_is_wrong():
    image = estimate(lambda x, y: 0.02 * np.exp(-((x - 1) ** 2 + (y + 0.75) ** 2) / 0.05))[0].image
    row, column = np.divide(np.unravel_index(np.nanargmax(image), image.shape), image.shape)
    assert (4 * column - 2, 3 * row - 1.5) == pytest.approx((1, -0.75), abs=0.3)
