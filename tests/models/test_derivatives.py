"""Forward propagation against nested gradient tapes."""

import numpy as np
import pytest

from app.errors import InputError
from app.geometry import Body, inside_any
from app.models import BlendedModel, FieldModel, Network
from app.models.detail import Detail
from app.models.expansions import ACTIVATIONS, sine_and_cosine
from app.models.features import BodyFeatures, FourierFeatures, Scaling
from app.physics.fields import Fields, Sum
from app.runtime import keras, tf

NAMES = ("u", "u_t", "u_x", "u_y", "u_xx", "u_xy", "u_tt", "u_laplacian")


def plain_model(activation="tanh", seed=0):
    network = Network("uv", (7, 5), activation, [2.0, 3.0], [1.0, 0.0], seed, dtype="float64")
    waves = FourierFeatures(np.random.default_rng(seed).normal(size=(3, 4)).tolist(), dtype="float64")
    return FieldModel("txy", [1, 2, 3], [2.0, 0.5, 0.5], [network], [waves], dtype="float64")


def body_model(body):
    origin, unit = np.array([0.5, 0.1, 0.0]), np.array([0.7, 1.3, 1.3])
    features = BodyFeatures.around(body, (0, 1), Scaling(origin, unit))
    return FieldModel("txy", origin, unit, [Network("uv", (8,))], [features])


def by_tapes(u_of, points):
    with tf.GradientTape(persistent=True) as outer:
        outer.watch(points)
        with tf.GradientTape() as inner:
            inner.watch(points)
            u = u_of(points)
        u_t, u_x, u_y = tf.unstack(inner.gradient(u, points), axis=1)
    of_t, of_x, of_y = (outer.gradient(slope, points) for slope in (u_t, u_x, u_y))
    second = (of_x[:, 1], of_x[:, 2], of_t[:, 0], of_x[:, 1] + of_y[:, 2])
    return dict(zip(NAMES, (u, u_t, u_x, u_y, *second), strict=True))


def by_keras_layers(model, activation):
    """The same function from Keras's own layers and activations, with none of our jets."""

    def u_of(points):
        scaled = (points - model.origin) / model.unit
        phase = scaled @ model.encoders[0].frequencies
        hidden = tf.concat([scaled, tf.sin(phase), tf.cos(phase)], axis=1)
        *inner, last = model.networks[0].dense
        for layer in inner:
            hidden = (tf.sin if activation == "sin" else keras.activations.get(activation))(layer(hidden))
        return 2 * last(hidden)[:, 0] + 1

    return u_of


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_derivatives_and_their_weight_gradients_match_nested_tapes(activation):
    model, points = plain_model(activation), tf.constant(np.random.default_rng(1).normal(2, 0.5, (20, 3)))
    results = []
    for derive in (
        lambda: model.derive(points, NAMES),
        lambda: by_tapes(by_keras_layers(model, activation), points),
    ):
        with tf.GradientTape() as tape:
            fields = derive()
            loss = sum(tf.reduce_sum(column**2) for column in fields.values())
        results.append([*fields.values(), *tape.gradient(loss, model.trainable_weights)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize(
    "shape",
    [
        {"shape": "naca", "code": "2412", "chord": 1.0},
        {"shape": "polygon", "vertices": [(-0.4, -0.3), (0.5, 0.0), (-0.4, 0.3), (-0.1, 0.0)]},
    ],
)
def test_body_features_have_the_right_derivatives_as_the_body_moves(shape):
    motion = {"amplitude": 0.2, "frequency": 1.0}
    body = Body(**shape, heave=motion, pitch=motion | {"amplitude": "15 deg", "phase": 1.0})
    points = np.random.default_rng(0).uniform((0, -0.8, -0.6), (1, 0.8, 0.6), (60, 3))
    points = tf.constant(points[~inside_any([body], points)])
    model = body_model(body)
    expected = by_tapes(lambda rows: model(rows)[:, 0], points)
    for name, column in model.derive(points, set(NAMES) - {"u_tt"}).items():
        np.testing.assert_allclose(
            column, expected[name], atol=2e-3 * np.abs(expected[name]).max(), err_msg=name
        )


def test_a_sum_of_derivatives_in_one_stream_is_the_sum_of_its_parts():
    body = Body(shape="circle", diameter=0.5, heave={"amplitude": 0.2, "frequency": 1.0})
    points, total = (
        np.random.default_rng(0).uniform(0.5, 1, (30, 3)),
        Sum("u", (("t", 2.0), ("laplacian", -0.3), ("xy", 1.5))),
    )
    for model in (plain_model("swish"), body_model(body)):
        results = []
        for names in ([total], ["u_t", "u_laplacian", "u_xy"]):
            with tf.GradientTape() as tape:
                column = Fields.of(model.derive(points, names)).summed("u", t=2.0, laplacian=-0.3, xy=1.5)
                loss = tf.reduce_mean(column**2)
            results.append([column, *tape.gradient(loss, model.trainable_weights[:-1])])
        for ours, theirs in zip(*results, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


def test_the_polynomial_sine_is_as_exact_as_float32_allows():
    angles = np.linspace(-40, 40, 20_001, dtype=np.float32)
    sine, cosine = sine_and_cosine(tf.constant(angles))
    np.testing.assert_allclose([sine, cosine], [np.sin(angles), np.cos(angles)], atol=5e-6)


def test_a_large_offset_in_time_costs_no_precision():
    near, far = (FieldModel("tx", [start, 0], [1e-3, 1], [Network("u", (8,))]) for start in (0.0, 1.7e9))
    points = np.array([[0.0005, 0.2], [0.001, 0.2]])
    np.testing.assert_allclose(far(points + np.array([1.7e9, 0])), near(points), atol=1e-3)


def test_an_unknown_derivative_is_named():
    with pytest.raises(InputError, match="'_xxx'"):
        plain_model().derive(np.zeros((1, 3)), ["u_xxx"])


def test_a_blend_is_each_window_away_from_the_handover_and_their_mean_in_its_middle(tmp_path):
    windows = [FieldModel("txy", [0, 0, 0], [1, 1, 1], [Network("uv", (6,), seed=seed)]) for seed in range(3)]
    BlendedModel(windows, [[1.0, 2.0], [3.0, 4.0]]).save(tmp_path / "blend.keras")
    blend = keras.saving.load_model(tmp_path / "blend.keras")
    points = np.array([[t, 0.3, -0.2] for t in (0.5, 1.5, 2.5, 3.5, 9.0)])
    shares = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], [0, 0.5, 0.5], [0, 0, 1]])
    expected = np.einsum("nw,wnf->nf", shares, [window(points) for window in windows])
    np.testing.assert_allclose(blend(points), expected, atol=1e-6)
    np.testing.assert_allclose(blend.sample(points)["v"], expected[:, 1], atol=1e-6)


def test_detail_that_moves_with_the_network_has_the_derivatives_of_nested_tapes():
    rng = np.random.default_rng(0)
    detail = Detail("uv", np.linspace(-1, 1, 6), [[-3, -3], [3, 3]], (9, 8), drift=0.3, dtype="float64")
    detail.interpolate(rng.normal(size=(6, 8, 9, 2)))
    model = plain_model().corrected(None, [detail])
    points = tf.constant(model.origin + model.unit * rng.uniform(-0.9, 0.9, (20, 3)))
    found = model.derive(points, NAMES)
    for name, expected in by_tapes(lambda at: model(at)[:, 0], points).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-7, atol=1e-7, err_msg=name)
