"""Flows with known answers, and ways to write them to files."""

import numpy as np
import pytest

from app.data import DataSettings, Observations
from app.data.checks import check_observations
from app.data.observations import Provenance
from app.data.reading import survey_observations
from app.physics.equations import NavierStokes


class Flows:
    viscosity = 0.02

    @classmethod
    def vortices(cls, t, x, y, stream=(1.0, 0.3)):
        """Decaying Taylor-Green vortices carried by a stream: an exact solution of Navier-Stokes."""
        a, b, decay = x - stream[0] * t, y - stream[1] * t, np.exp(-2 * cls.viscosity * t)
        return stream[0] - np.cos(a) * np.sin(b) * decay, stream[1] + np.sin(a) * np.cos(b) * decay

    @staticmethod
    def cylinder(t, x, y):
        """Potential flow past a cylinder of diameter 1 that heaves by 0.3 cos t; NaN inside it."""
        z, rate = x + 1j * (y - 0.3 * np.cos(t)), -0.3j * np.sin(t)
        conjugate = 1 - (1 - rate) * 0.25 / np.where(abs(z) < 0.5, np.nan, z) ** 2
        return conjugate.real, -conjugate.imag

    @classmethod
    def gridded(cls, flow=None, frames=9, interval=0.2, size=(48, 40), half=3.0):
        axes = (
            np.arange(frames) * interval,
            np.linspace(-half, half, size[1]),
            np.linspace(-half, half, size[0]),
        )
        t, y, x = (part.ravel() for part in np.meshgrid(*axes, indexing="ij"))
        return cls.at(np.column_stack([t, x, y]), flow)

    @classmethod
    def scattered(cls, count=4000, frames=None):
        """Without `frames`, every point has its own time."""
        points = np.random.default_rng(0).uniform([0, -3, -3], [4, 3, 3], (count, 3))
        if frames:
            points[:, 0] = np.arange(count) % frames * 0.2
        return cls.at(points)

    @classmethod
    def at(cls, points, flow=None):
        with np.errstate(invalid="ignore"):
            return Observations.from_arrays(points, np.column_stack((flow or cls.vortices)(*points.T)))


@pytest.fixture(scope="session")
def flows():
    return Flows


@pytest.fixture(scope="session")
def assess():
    def read_and_check(data, walls=(), **table):
        settings = DataSettings(**table)
        equations = NavierStokes(0, space=settings.space)
        return check_observations(survey_observations(data, settings), walls, equations, settings)

    return read_and_check


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def measured():
    """Observations in SI, for a truth or taps to go with."""
    return Observations(np.zeros((1, 3)), np.ones((1, 2)), provenance=Provenance(si_units=True))
