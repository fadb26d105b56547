from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erfc, softmax

from app.pde.problem import Condition, Problem
from app.pde.problems import AdvectionDispersion, AllenCahn, Burgers, PeriodicWave, Schrodinger, Wave
from app.pde.reference import NoReference, Segment, march, reference_solution

DECAY = Problem(
    "decay",
    t=(0, 0.02),
    x=(0, 1),
    equation=lambda f: 2 * f.u_t - f.u_xx,
    conditions=[
        Condition("initial", "u", lambda t, x: np.cos(12 * x)),
        Condition("left", "u_x"),
        Condition(
            "right", lambda f: f.u + f.u_x, lambda t, x: (np.cos(12) - 12 * np.sin(12)) * np.exp(-72 * t)
        ),
    ],
)


def test_order_of_convergence_with_neumann_and_robin_ends():
    errors = [
        np.abs(
            march(Segment(DECAY, cells), 2)[-1, 0] - np.cos(12 * np.linspace(0, 1, cells + 1)) * np.exp(-1.44)
        ).max()
        for cells in (32, 64)
    ]
    assert np.log2(errors[0] / errors[1]) > 7


def test_advection_dispersion_matches_ogata_and_banks_away_from_the_outlet():
    column = AdvectionDispersion()
    reference = reference_solution(column.problem(), 21, 401)
    speed, spread = column.velocity / column.porosity, column.dispersion / column.porosity
    x = np.linspace(0, 1, 401)[20:301:40, None]

    def step_response(age):
        width = 2 * np.sqrt(spread * age)
        return (
            erfc((x - speed * age) / width) + np.exp(speed * x / spread) * erfc((x + speed * age) / width)
        ) / 2

    for row, t in list(enumerate(np.linspace(0, 6000, 21)))[1::3]:
        # Duhamel's sum over the inlet's small steps, the first of them at t = 0.
        edges = np.linspace(0, t, 60_001)
        inlet = column.inlet(edges, 0)
        exact = (
            step_response(t - (edges[1:] + edges[:-1]) / 2) @ np.diff(inlet)
            + inlet[0] * step_response(t)[:, 0]
        )
        np.testing.assert_allclose(reference.fields["u"][row, 20:301:40], exact, rtol=0, atol=1e-7)


def test_advection_dispersion_matches_its_transfer_function_up_to_the_outlet():
    column = AdvectionDispersion(pulse_start=1500, pulse_end=2500, dispersivity=0.02, concentration=1e-6)
    reference = reference_solution(column.problem(), 101, 401)
    t, x = np.arange(4096) * 6.0, np.linspace(0, 1, 401)[::20]
    s = 2j * np.pi * np.fft.rfftfreq(len(t), 6.0)[:, None]
    root = np.sqrt(column.velocity**2 + 4 * column.dispersion * column.porosity * s)
    up, down = ((column.velocity + sign * root) / (2 * column.dispersion) for sign in (1, -1))
    response = (up * np.exp(down * x) - down * np.exp(down + up * (x - 1))) / (up - down * np.exp(down - up))
    exact = np.fft.irfft(np.fft.rfft(column.inlet(t, 0))[:, None] * response, axis=0)
    np.testing.assert_allclose(reference.fields["u"][:, ::20], exact[:1001:10], rtol=0, atol=1e-7 * 1e-6)


def test_burgers_matches_cole_and_hopf():
    viscosity = Burgers().viscosity
    reference = reference_solution(Burgers().problem(), 5, 401)
    x, start = np.linspace(-1, 1, 401)[:, None], np.linspace(-3, 3, 3001)
    for row, t in enumerate([0.25, 0.5, 0.75, 1.0], 1):
        action = (x - start) ** 2 / (2 * t) + np.cos(np.pi * start) / np.pi
        exact = softmax(-action / (2 * viscosity), axis=1) @ -np.sin(np.pi * start)
        np.testing.assert_allclose(reference.fields["u"][row], exact, rtol=0, atol=1e-7)
    assert reference.error < 1e-7


def test_a_periodic_system_matches_dalembert():
    problem = PeriodicWave(speed=0.7).problem()
    reference = reference_solution(replace(problem, exact=None), 5, 31)
    for name, exact in problem.exact_at(problem.grid(5, 31)).items():
        np.testing.assert_allclose(reference.fields[name].ravel(), exact, rtol=0, atol=1e-7)


def test_schrodingers_equation_matches_the_breather_of_satsuma_and_yajima():
    problem = Schrodinger(half_length=20, duration=0.2).problem()
    fields, (t, x) = reference_solution(problem, 4, 25).fields, problem.grid(4, 25).T
    numerator = 4 * np.exp(0.5j * t) * (np.cosh(3 * x) + 3 * np.exp(4j * t) * np.cosh(x))
    exact = numerator / (np.cosh(4 * x) + 4 * np.cosh(2 * x) + 3 * np.cos(4 * t))
    np.testing.assert_allclose((fields["u"] + 1j * fields["v"]).ravel(), exact, rtol=0, atol=1e-6)


def test_allen_cahn_without_diffusion_is_logistic_growth():
    u = march(Segment(AllenCahn(diffusion=1e-12).problem(), 40), 2)[:, 0]
    np.testing.assert_allclose(u[1], u[0] / np.sqrt(u[0] ** 2 + (1 - u[0] ** 2) * np.exp(-10)), atol=1e-7)


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        (replace(Wave().problem(), exact=None), "one condition on each edge"),
        (replace(DECAY, equation=lambda f: f.u_t**3 - f.u_xx), "linear in u_t"),
        (replace(DECAY, equation=lambda f: f.u_t - f.u_tx), "u_tx"),
        (
            replace(DECAY, conditions=[*DECAY.conditions[:2], Condition("right", lambda f: f.u**3)]),
            "linear in u",
        ),
        (replace(DECAY, equation=lambda f: f.u_t - 1e3 * f.u**3), "integration failed"),
    ],
)
def test_problems_beyond_the_solver_are_declined(problem, cause):
    with pytest.raises(NoReference, match=cause):
        reference_solution(problem, 3, 401)
