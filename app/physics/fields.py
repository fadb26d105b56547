"""What a residual function sees: inputs, outputs, derivatives and data, each by its name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Tensor = Any


class Sum(NamedTuple):
    """Stands for a weighted sum of one field's derivatives, as `u_x` stands for one of them."""

    field: str
    parts: tuple[tuple[str, float], ...]


Name = str | Sum


class Fields:
    """Columns over a batch of points, as attributes: `f.x`, `f.u`, `f.u_t`, `f.u_xx`, `f.u_laplacian`."""

    def __init__(self, lookup: Callable[[Any], Tensor]) -> None:
        self._lookup = lookup

    @classmethod
    def of(cls, columns: Mapping[Any, Tensor]) -> "Fields":
        def lookup(name: Name) -> Tensor:
            if isinstance(name, Sum) and name not in columns:
                return sum(weight * columns[f"{name.field}_{suffix}"] for suffix, weight in name.parts)
            return columns[name]

        return cls(lookup)

    def __getattr__(self, name: str) -> Tensor:
        return self._lookup(name)

    def __getitem__(self, name: str) -> Tensor:
        return self._lookup(name)

    def summed(self, field: str, **weights: float) -> Tensor:
        """`summed("u", t=1, xx=-2)` is `u_t - 2 u_xx`, which a network carries for the price of one."""
        return self._lookup(Sum(field, tuple(weights.items())))


Residual = Callable[[Fields], Tensor | Sequence[Tensor] | Mapping[str, Tensor]]
"""Gives one column, or several with or without names, that vanish where the equation or condition holds."""


def names_used(residual: Residual, stand_in: Tensor) -> tuple[Name, ...]:
    """The names that `residual` reads, found by calling it on `stand_in` columns."""
    names: dict[Name, Tensor] = {}
    residual(Fields(lambda name: names.setdefault(name, stand_in)))
    return tuple(names)
