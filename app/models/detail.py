"""A local basis for the detail that a network smooths over: splines on a lattice, carried by the flow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import spline_filter1d

from ..arrays import Array
from ..physics.fields import Tensor
from ..runtime import keras, tf
from .jet import Jet
from .network import Configured, register

STENCIL = 4  # frames, and nodes along each axis
B_SPLINE = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6  # highest power first
PADDING = 8  # nodes, over which the spline's end condition dies away


def _cubics(position: Jet, offset: Tensor, coefficients: Sequence[Tensor]) -> Jet:
    a, b, c, d = coefficients
    value = ((a * offset + b) * offset + c) * offset + d
    return position.composed(value, (3 * a * offset + 2 * b) * offset + c, 6 * a * offset + 2 * b)


def _over_stencil(terms: Tensor) -> Tensor:
    """XLA fuses a few additions, where it would store the terms of a reduction."""
    return tf.add_n(tf.unstack(terms, axis=1))


@register
class Detail(Configured, keras.layers.Layer):
    """Adds  Σ_k w_k(t) S_k(x - u (t - t_k))  to planar `fields`, where S_k is a bicubic spline at time t_k.

    Small eddies pass a fixed place faster than frames can follow, but change slowly along their paths. So
    each frame's spline is moved with the network's velocity u before the cubics w_k interpolate in time.
    The `times` and the lattice's `corners` are scaled, and `drift` turns a velocity into a scaled one.
    """

    stored = ("fields", "times", "corners", "nodes", "drift")

    def __init__(
        self,
        fields: Sequence[str],
        times: Array,
        corners: Array,
        nodes: Sequence[int],
        drift: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.fields, self.nodes, self.drift = tuple(fields), tuple(map(int, nodes)), float(drift)
        self.times, self.corners = np.asarray(times, float), np.asarray(corners, float)
        shape = (len(fields), len(times) * (self.nodes[0] + 2) * (self.nodes[1] + 2))
        self.coefficients = self.add_weight(shape, "zeros", trainable=False, name="coefficients")
        self.built = True

    def interpolate(self, images: Array) -> None:
        """Makes the detail take the values `images` (times, y, x, fields) at its nodes."""
        for axis in (1, 2):
            widths = [(PADDING * (own == axis),) * 2 for own in range(images.ndim)]
            padded = np.pad(images, widths, "reflect", reflect_type="odd")
            kept = np.arange(-1, images.shape[axis] + 1) + PADDING
            images = spline_filter1d(padded, axis=axis, output=np.float32).take(kept, axis)
        self.coefficients.assign(images.reshape(-1, len(self.fields)).T)

    def _in_time(self, time: Jet) -> tuple[Tensor, Jet]:
        """The frames round each time, and their shares. A frame's rate comes from its neighbours."""
        count, knots = len(self.times), self.times.astype(self.dtype)
        rates = np.gradient(np.eye(count), self.times, axis=0, edge_order=2)
        cubics = CubicHermiteSpline(self.times, np.eye(count), rates).c.transpose(1, 0, 2)
        frames = (np.arange(count - 1) - 1).clip(0, count - STENCIL)[:, None] + np.arange(STENCIL)
        cubics = np.take_along_axis(cubics, frames[:, None], axis=2).astype(self.dtype)
        piece = tf.reduce_sum(tf.cast(time.value >= knots[1:-1], "int32"), axis=1)
        offset = tf.clip_by_value(time.value, knots[0], knots[-1]) - tf.gather(knots, piece)[:, None]
        shares = _cubics(time, offset, tf.unstack(tf.gather(cubics, piece), axis=1))
        return tf.gather(frames.astype("int32"), piece), shares

    def _along(self, axis: int, place: Jet) -> tuple[Tensor, Jet]:
        """The nodes round each place, and their shares, on a new first axis. A spline ends level."""
        (low, high), last = self.corners[:, axis].tolist(), self.nodes[axis] - 1
        position = (place - low) * (last / (high - low))
        clipped = tf.clip_by_value(position.value, 0, last)
        position *= tf.cast(tf.abs(position.value - clipped) < 1e-3, self.dtype)
        first = tf.minimum(tf.floor(clipped), last - 1)
        nodes = tf.cast(first, "int32") + np.arange(STENCIL, dtype="int32")[:, None, None]
        return nodes, _cubics(position, clipped - first, list(B_SPLINE.astype(self.dtype)[..., None, None]))

    def propagate(self, inputs: Jet, velocity: Sequence[Jet]) -> Jet:
        frames, shares = self._in_time(inputs[:1])
        lags = (inputs[:1] - tf.gather(self.times.astype(self.dtype), frames)) * self.drift
        (columns, across), (rows, up) = (
            self._along(axis, inputs[axis + 1 : axis + 2] - velocity[axis] * lags) for axis in (0, 1)
        )
        width, height = (count + 2 for count in self.nodes)
        nodes = (frames * height + rows) * width + columns[:, None]
        # The axes are the field, the stencil along x and along y, the point, and the frame.
        values = tf.gather(self.coefficients, nodes, axis=1)
        lines = across.linear(lambda share: _over_stencil(share[:, None] * values))
        splines = (lines * up).linear(_over_stencil)
        return (splines * shares).linear(lambda stream: tf.transpose(tf.reduce_sum(stream, axis=2)))
