"""Problems that a network would fit without solving them."""

import numpy as np
import pytest

from app import solve
from app.errors import InputError
from app.pde.problem import Condition, Problem
from app.pde.problems import PROBLEMS
from app.pde.scales import check_conditions, scales_of
from app.runtime import keras, tf

START = Condition("initial", "u", lambda t, x: x)
LEFT, RIGHT = Condition("left", "u"), Condition("right", "u", 1)


def heat(f):
    return f.u_t - f.u_xx


def wave(f):
    return f.u_tt - f.u_xx


def check(equation, conditions):
    problem = Problem("mine", (0, 1), (0, 1), equation, conditions)
    check_conditions(problem, scales_of(problem))


@pytest.mark.parametrize(
    ("equation", "conditions", "cause"),
    [
        (heat, [START], "order 2 in x, and needs a condition on the left and the right"),
        (heat, [START, LEFT, Condition("left", "u_x")], "on the right"),
        (heat, [LEFT, RIGHT], "needs 1 'initial'"),
        (wave, [START, START, LEFT, RIGHT], "needs 2 'initial' condition.s., not 1"),
        (wave, [START, Condition("initial", "u_x", 1), LEFT, RIGHT], "on u_t"),
        (lambda f: f.u_t + 2 * f.u_x, [START, RIGHT], "on the left"),
        (lambda f: f.u_t - f.u * f.u_x, [START], "on the right"),
        (lambda f: f.u_xx - 1, [LEFT], "needs 2 'left' or 'right'"),
    ],
)
def test_too_few_conditions_are_refused(equation, conditions, cause):
    with pytest.raises(InputError, match=cause):
        check(equation, conditions)


@pytest.mark.parametrize(
    ("equation", "conditions"),
    [
        (lambda f: f.u_t + f.u, [START]),
        (lambda f: f.u_t + f.u_x - 0 * f.u_xx, [START, LEFT]),
        (lambda f: f.u_t + f.u * f.u_x, [START]),  # the flow enters at neither end
        (lambda f: f.u_t - f.x**2 * f.u_xx - f.x * f.u_x, [START, RIGHT]),  # Black and Scholes's equation
        (lambda f: f.u_xx - 1, [LEFT, Condition("left", "u_x")]),
    ],
)
def test_an_end_that_needs_no_condition_may_have_none(equation, conditions):
    check(equation, conditions)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_built_in_problems_have_enough(name):
    problem = PROBLEMS[name]().problem()
    check_conditions(problem, scales_of(problem))


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.Variable(0.1, name="rate"),
        lambda: tf.Variable(0.1, dtype="float64", name="rate"),
        lambda: keras.Variable(0.1, name="rate"),
    ],
)
def test_a_variable_is_refused_wherever_it_stands(make, tmp_path):
    rate = make()
    for equation, last in (
        (lambda f: f.u_t - rate * f.u_xx, RIGHT),
        (lambda f: f.u_t - f.u_xx * tf.exp(rate), RIGHT),
        (heat, Condition("right", lambda f: f.u + rate * f.u_x)),
        (heat, Condition("right", "u", rate)),
        (heat, Condition("right", "u", lambda t, x: rate * np.sin(t))),
    ):
        with pytest.raises(InputError, match="trainable variable 'rate"):
            solve(Problem("mine", (0, 1), (0, 1), equation, [START, LEFT, last]), tmp_path / "run")
        assert not (tmp_path / "run").exists()


def test_solve_refuses_an_open_problem_and_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="no single solution"):
        solve(Problem("mine", (0, 1), (0, 1), heat, [START]), tmp_path / "run")
    assert not (tmp_path / "run").exists()
