"""Problems that a network would fit without solving them."""

from dataclasses import replace

import numpy as np
import pytest

from app import solve
from app.errors import InputError
from app.pde.posedness import Posedness
from app.pde.problem import Condition, Problem
from app.pde.problems import PROBLEMS
from app.runtime import keras, tf

START = Condition("initial", "u", lambda t, x: x)
LEFT, RIGHT = Condition("left", "u"), Condition("right", "u", 1)


def heat(f):
    return f.u_t - f.u_xx


def wave(f):
    return f.u_tt - f.u_xx


def check(equation, conditions, t=(0, 1), **more):
    problem = Problem("mine", t, (0, 1), equation, conditions, **more)
    Posedness(problem).check()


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


@pytest.mark.parametrize("name", ["k", "k_x", "k_xx", "u_0"])
def test_an_unknown_is_no_derivative_whatever_its_name(name):
    rate = Condition("initial", "u_t", 1)
    check(lambda f: f.u_t + f[name] * f.u_x, [START, rate, LEFT], unknowns={name: 2.0})
    with pytest.raises(InputError, match="on the left"):
        check(lambda f: f.u_t + f[name] * f.u_x, [START, rate, RIGHT], unknowns={name: 2.0})


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_built_in_problems_have_enough(name):
    problem = PROBLEMS[name]().problem()
    Posedness(problem).check()


def sound(f):
    return [f.u_t + f.v_x, f.v_t + f.u_x]


def dispersive(f):
    return [f.u_t + f.v_x, f.v - f.u_xx]


PAIR = {"fields": ("u", "v")}
BOTH = [START, Condition("initial", "v")]
PLANE = {"t": None, "y": (0, 1)}


@pytest.mark.parametrize(
    ("equation", "enough", "shape", "cause"),
    [
        (sound, BOTH, PAIR | {"periodic": "x"}, "needs 2 'initial'"),
        (sound, [*BOTH, LEFT, RIGHT], PAIR, "a condition on the right"),
        (
            lambda f: [f.u_t + f.u_x, f.v_t + f.v_x],
            [*BOTH, LEFT, Condition("left", "v")],
            PAIR,
            "2 conditions on the left",
        ),
        (dispersive, [START, LEFT, RIGHT, Condition("right", "u_x")], PAIR, "order 3 in x"),
        (
            lambda f: f.u_laplacian,
            [LEFT, RIGHT, Condition("bottom", "u"), Condition("top", "u_y")],
            PLANE,
            "on the top",
        ),
        (lambda f: f.u_laplacian, [LEFT, RIGHT], PLANE | {"periodic": "y"}, "on the right"),
        (
            lambda f: f.u_xx - f.k,
            [LEFT, RIGHT, Condition("left", "u_x")],
            {"t": None, "unknowns": {"k": 0}},
            "unknowns need data",
        ),
    ],
)
def test_these_conditions_are_enough_and_one_fewer_is_not(equation, enough, shape, cause):
    check(equation, enough, **shape)
    with pytest.raises(InputError, match=cause):
        check(equation, enough[:-1], **shape)


def test_a_field_or_an_unknown_that_nothing_fixes_is_refused():
    with pytest.raises(InputError, match="depends on 'k'"):
        check(heat, [START, LEFT, RIGHT], unknowns={"k": 1})
    with pytest.raises(InputError, match="2 fields need as many equations"):
        check(lambda f: f.u_t - f.v, BOTH, **PAIR)


def test_only_a_field_without_a_stated_level_floats():
    flow = PROBLEMS["kovasznay"]().problem()
    assert Posedness(flow).floating == ["p"]
    pinned = replace(flow, conditions=[*flow.conditions, Condition("right", "p")])
    assert Posedness(pinned).floating == []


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
