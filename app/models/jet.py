"""Forward propagation of input derivatives: values that carry their own slopes and curvatures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..physics.fields import Tensor
from ..runtime import tf


class Operator(NamedTuple):
    """A weighted sum of second derivatives and slopes. However many its parts, it takes one stream."""

    curvatures: tuple[tuple[int, int, float], ...]  # two inputs and a weight
    slopes: tuple[tuple[int, float], ...] = ()


Derivative = None | int | Operator
"""None is the value, and an int the slope along that input."""

Expansion = Callable[[Tensor], Sequence[Tensor]]
"""An elementwise function and its derivatives, in rising order."""


def parse_derivative(suffix: str, inputs: Sequence[str]) -> Derivative:
    """The derivative that the end of a name such as `u_xx` stands for."""
    if not suffix:
        return None
    return inputs.index(suffix) if suffix in inputs else parse_sum([(suffix, 1.0)], inputs)


def parse_sum(parts: Iterable[tuple[str, float]], inputs: Sequence[str]) -> Operator:
    """The operator that the suffixes of derivatives stand for, each with its weight."""
    curvatures, slopes = [], []
    for suffix, weight in parts:
        if suffix == "laplacian":
            curvatures += [(axis, axis, weight) for axis, name in enumerate(inputs) if name != "t"]
        elif suffix in inputs:
            slopes.append((inputs.index(suffix), weight))
        elif len(suffix) == 2 and set(suffix) <= set(inputs):
            first, second = sorted(map(inputs.index, suffix))
            curvatures.append((first, second, weight))
        else:
            choices = f"one or two of {', '.join(inputs)}, or 'laplacian'"
            raise InputError(f"cannot take the derivative '_{suffix}': use {choices}")
    return Operator(tuple(curvatures), tuple(slopes))


@dataclass(frozen=True)
class Plan:
    """The streams that a jet carries after its value: slopes, then operators."""

    slopes: tuple[int, ...] = ()
    operators: tuple[Operator, ...] = ()

    @classmethod
    def covering(cls, derivatives: Iterable[Derivative]) -> "Plan":
        wanted = set(derivatives)
        operators = sorted(d for d in wanted if isinstance(d, Operator))
        slopes = {d for d in wanted if isinstance(d, int)}
        slopes |= {axis for operator in operators for i, j, _ in operator.curvatures for axis in (i, j)}
        return cls(tuple(sorted(slopes)), tuple(operators))

    @property
    def derivatives(self) -> tuple[Derivative, ...]:
        return (None, *self.slopes, *self.operators)


class Jet:
    """A (points, features) tensor with its derivatives along the inputs, one stream each."""

    def __init__(self, plan: Plan, streams: Iterable[Tensor]) -> None:
        self.plan = plan
        self.streams: dict[Derivative, Tensor] = dict(zip(plan.derivatives, streams, strict=True))

    @classmethod
    def of_inputs(cls, points: Tensor, plan: Plan) -> "Jet":
        zeros, axes = tf.zeros_like(points), np.eye(points.shape[1])
        slopes = [axes[axis] for axis in plan.slopes]
        slopes += [sum(weight * axes[axis] for axis, weight in each.slopes) for each in plan.operators]
        return cls(plan, [points, *(zeros + slope for slope in slopes)])

    @classmethod
    def concat(cls, jets: Sequence["Jet"]) -> "Jet":
        plan = jets[0].plan
        return cls(plan, [tf.concat([jet.streams[d] for jet in jets], axis=1) for d in plan.derivatives])

    @property
    def value(self) -> Tensor:
        return self.streams[None]

    def restricted(self, plan: Plan) -> "Jet":
        return Jet(plan, [self.streams[d] for d in plan.derivatives])

    def linear(self, operation: Callable[[Tensor], Tensor]) -> "Jet":
        return Jet(self.plan, map(operation, self.streams.values()))

    def summed(self) -> "Jet":
        return self.linear(lambda stream: tf.reduce_sum(stream, axis=1, keepdims=True))

    def __getitem__(self, features: slice) -> "Jet":
        return self.linear(lambda stream: stream[:, features])

    def __matmul__(self, matrix: Tensor) -> "Jet":
        return self.linear(lambda stream: tf.matmul(stream, matrix))

    def __add__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return Jet(self.plan, [stream + other.streams[d] for d, stream in self.streams.items()])
        value, *derivatives = self.streams.values()
        return Jet(self.plan, [value + other, *derivatives])

    def __sub__(self, other: Any) -> "Jet":
        return self + other * -1.0

    def __mul__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return self.linear(lambda stream: stream * other)
        a, b = self.streams, other.streams
        streams = {d: a[d] * b[None] + a[None] * b[d] for d in self.plan.derivatives[1:]}
        for operator in self.plan.operators:
            streams[operator] += sum(w * (a[i] * b[j] + a[j] * b[i]) for i, j, w in operator.curvatures)
        return Jet(self.plan, [a[None] * b[None], *streams.values()])

    def composed(self, value: Tensor, slope: Tensor, curvature: Tensor) -> "Jet":
        """The chain rule, given an elementwise function's value and derivatives at this jet."""
        streams = {d: slope * self.streams[d] for d in self.plan.derivatives[1:]}
        for operator in self.plan.operators:
            streams[operator] += curvature * self._slope_products(operator)
        return Jet(self.plan, [value, *streams.values()])

    def through(self, function: Expansion) -> "Jet":
        return self.composed(*function(self.value)[:3])

    def activated(self, function: Expansion) -> "Jet":
        """This is `through` with a closed-form pullback that spares the tape most intermediate tensors."""
        plan = self.plan

        @tf.custom_gradient
        def activate(*streams: Tensor) -> tuple[list[Tensor], Callable[..., list[Tensor]]]:
            jet = Jet(plan, streams)
            value, first, second, third = function(jet.value)

            def pull_back(*cotangents: Tensor) -> list[Tensor]:
                after = Jet(plan, cotangents).streams
                before = {d: first * stream for d, stream in after.items()}
                for d in plan.derivatives[1:]:
                    before[None] += second * after[d] * jet.streams[d]
                for operator in plan.operators:
                    before[None] += third * after[operator] * jet._slope_products(operator)
                    for i, j, weight in operator.curvatures:
                        before[i] += weight * second * after[operator] * jet.streams[j]
                        before[j] += weight * second * after[operator] * jet.streams[i]
                return list(before.values())

            return list(jet.composed(value, first, second).streams.values()), pull_back

        return Jet(plan, activate(*self.streams.values()))

    def _slope_products(self, operator: Operator) -> Tensor:
        return sum(weight * self.streams[i] * self.streams[j] for i, j, weight in operator.curvatures)
