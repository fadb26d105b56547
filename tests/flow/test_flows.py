"""The same core on other kinds of flow, and the verdict on runs that should not be trusted."""

import numpy as np
import pytest

import app
from app.errors import InputError
from tests.support import SMALL, VORTEX, write_flow, write_rotor, write_vortex

pytestmark = pytest.mark.usefixtures("without_figures", "without_saved_model", "coarse_results")


def reconstruct(arguments, **training):
    velocity, _, config, _, truth = arguments
    training = {"zonal_interval": 0, **training}
    return app.reconstruct(velocity, config, velocity.parent / "run", truth=truth, training=training)


def test_other_units_a_shift_and_a_mirror_give_the_same_answer_converted(tmp_path):
    """Millimetres and milliseconds, a clock that started long ago, and y reversed."""
    scale, shift = np.array([1e3, 1e3, -1e3]), np.array([1e9, 5e4, -2e3])

    def converted(*coordinates):
        u, v, p = VORTEX.fields(*((c - b) / a for c, a, b in zip(coordinates, scale, shift, strict=True)))
        return u, -v, 1e-6 * p

    t, x, y = (
        np.sort(a * np.linspace(*span) + b)
        for span, a, b in zip([(0, 1.2, 25), (-2, 2, 40), (-1.5, 1.5, 30)], scale, shift, strict=True)
    )
    settings = {"fluid": {"viscosity": 1e3 * VORTEX.viscosity, "density": 1e-6}, "training": SMALL}
    run = reconstruct(write_flow(tmp_path, t, x, y, converted, settings), steps=3000)
    assert run.metrics["accuracy"]["rRMSE"]["p"] < 5
    assert run.metrics["verdict"]["level"] == "good"
    core, far = run.model(np.array([[0.6, 0.0, 0.1], [0.6, 1.8, 1.2]]) * scale + shift).numpy()[:, 2]
    assert core - far == pytest.approx(1e-6 * VORTEX.fields(0.6, 0.0, 0.1)[2], rel=0.05)


def test_one_frame_is_refused_unless_declared_steady_and_then_gives_kovasznays_pressure(tmp_path):
    rate = 20 - np.sqrt(400 + 4 * np.pi**2)

    def kovasznay(t, x, y):
        decay = np.exp(rate * x)
        return (
            1 - decay * np.cos(2 * np.pi * y),
            rate / (2 * np.pi) * decay * np.sin(2 * np.pi * y),
            -(decay**2) / 2,
        )

    axes = np.zeros(1), np.linspace(-0.5, 1, 40), np.linspace(-0.5, 0.5, 40)
    settings = {"fluid": {"viscosity": 1 / 40}, "training": SMALL}
    with pytest.raises(InputError, match="steady"):
        reconstruct(write_flow(tmp_path, *axes, kovasznay, settings))
    run = reconstruct(
        write_flow(tmp_path, *axes, kovasznay, settings | {"data": {"steady": True}}), steps=2000
    )
    assert run.metrics["accuracy"]["rRMSE"]["p"] < 2
    early, late = run.model(np.array([[0, 0.2, 0.1], [50.0, 0.2, 0.1]])).numpy()
    np.testing.assert_allclose(early, late, atol=1e-6)


def test_particles_that_each_have_their_own_time_give_the_pressure(tmp_path):
    arguments = write_vortex(tmp_path)
    t, x, y = np.random.default_rng(0).uniform((0, -2, -1.5), (1.2, 2, 1.5), (4000, 3)).T
    u, v, _ = VORTEX.fields(t, x, y)
    np.savez(arguments[0], t=t, x=x, y=y, u=u, v=v)
    assert reconstruct(arguments, steps=2000).metrics["accuracy"]["rRMSE"]["p"] < 5


def test_a_body_that_moves_by_its_own_size_gets_its_pressure_lift_torque_and_power(tmp_path):
    run = reconstruct(write_rotor(tmp_path), steps=2500)
    assert run.metrics["accuracy"]["rRMSE"]["p"] < 4
    forces = run.forces
    lift = -(np.pi**3) / 8 * np.cos(np.pi * forces["t"])  # the mass that it displaces, times its acceleration
    torque = -4 * np.pi * 0.05
    power = lift * -0.5 * np.pi * np.sin(np.pi * forces["t"]) + 4 * torque
    for column, exact, tolerance in (("fy", lift, 0.04), ("moment", torque, 0.1), ("power", power, 0.1)):
        assert np.sqrt(np.mean((forces[column] - exact) ** 2) / np.mean(exact**2)) < tolerance, column
    assert run.metrics["forces"]["periods"] == 1


def test_a_wave_whose_clock_nothing_can_test_is_not_called_good(tmp_path):
    def wave(t, x, y):  # with its frame interval halved
        decay, phase = 0.1 * np.exp(y), x - 2 * t
        return decay * np.cos(phase), decay * np.sin(phase), decay * np.cos(x - t)

    axes = np.linspace(0, np.pi, 21), np.linspace(0, 6, 40), np.linspace(-2, 0, 20)
    settings = {"fluid": {"viscosity": 1e-6}, "training": SMALL}
    run = reconstruct(write_flow(tmp_path, *axes, wave, settings), steps=1500)
    verdict = run.metrics["verdict"]
    assert {reason["name"]: reason["level"] for reason in verdict["reasons"]}["Time scale"] == "untested"
    assert verdict["level"] == "caution" and "Time scale (untested)" in repr(run)


FAULTS = {
    "time_scale": {"stretch": 2.0, "fields": lambda t, x, y: VORTEX.fields(t / 2, x, y)},
    "divergence": {
        "fields": lambda t, x, y: np.array(VORTEX.fields(t, x, y)) * np.reshape([1, -1, 1], (3, 1, 1, 1))
    },
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_doubled_frame_interval_and_a_flipped_v_are_refused(check, tmp_path):
    with pytest.raises(InputError, match="interval" if check == "time_scale" else "flip"):
        reconstruct(write_vortex(tmp_path, **FAULTS[check]))


def test_a_wrong_clock_whose_refusal_is_waived_is_called_out(tmp_path):
    arguments = write_vortex(tmp_path, {"waive": ["time_scale"]}, **FAULTS["time_scale"])
    run = reconstruct(arguments, steps=1500, pressure_correction=False)
    levels = {reason["name"]: reason["level"] for reason in run.metrics["verdict"]["reasons"]}
    assert levels["Momentum balance"] != "good"  # the trained model shows it too, without the check
    assert "Do not trust this result." in repr(run)
