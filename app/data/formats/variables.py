"""Named arrays, gridded or scattered, are flattened into a table. Only those with a role are loaded."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from typing import Any, Self

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..quantities import FLAGS
from ..settings import DataSettings
from .columns import find_columns, role_of, split_label
from .opening import MAX_VECTORS, require_within
from .table import Dialect, Table

# These arrays may hold several components, as Raissi's X_star and U_star do.
STACKED = dict.fromkeys(["x", "xy", "points", "coordinates", "coords", "positions"], "xyz") | dict.fromkeys(
    ["u", "uv", "vel", "velocity", "velocities", "velocityvectors"], "uvw"
)
# Orders of axes; n runs over scattered points. Where sizes leave a choice, the first that fits wins.
TIME_FIRST = ("n", "yx", "xy", "tn", "nt", "tyx", "txy", "yxt", "xyt", "zyx", "xyz", "tzyx", "xyzt")
TIME_LAST = ("n", "yx", "xy", "nt", "tn", "yxt", "xyt", "tyx", "txy", "yxz", "yxzt", "xyzt")


@dataclass(frozen=True)
class Variable:
    """A variable describes an array, so that it can be chosen and measured before it is loaded."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    unit: str = ""
    dimensions: tuple[str, ...] | None = None

    @classmethod
    def of(cls, values: Any) -> Self:
        """The variable holds values that are in memory already."""
        return cls(np.shape(values), lambda: values)


def stated_unit(attributes: Mapping[Any, Any]) -> str:
    """The unit is an attribute named `units` or `unit`, which HDF5 may hold as bytes or as a list of one."""
    stated = [value for name, value in attributes.items() if str(name).lower() in ("units", "unit")]
    words = np.ravel(stated[0]) if stated and stated[0] is not None else ()
    return " ".join(word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in words)


def tabulate(
    variables: Mapping[str, Variable],
    settings: DataSettings,
    needed: Sequence[str],
    dialect: Dialect,
    orders: Sequence[str] = TIME_FIRST,
    header: str = "",
) -> Table:
    """The table holds the variables that have a role. Axes without names follow one of `orders`."""
    if "y" in needed:  # in one dimension, an axis of two or three holds no components
        variables = _unstack(_without_meshgrids(variables, settings), settings)
    # The order in which arrays were saved says nothing about them, unless the settings count on it.
    counted = any(isinstance(column, int) for _, column in settings.columns)
    names = list(variables) if counted else sorted(variables)
    found = {role: names[index] for role, index in find_columns(names, settings.columns, needed).items()}
    for name in found.values():
        require_within(prod(variables[name].shape), MAX_VECTORS, f"values in '{name}'")

    arrays, labels, epoch = {}, {}, ""
    for role, name in found.items():
        values, unit = np.ma.asarray(variables[name].load()), variables[name].unit.strip("[] ")
        if role == "t":
            values, unit, epoch = _elapsed(values, unit)
        if values.dtype.kind not in "biuf" or not values.size:
            raise InputError(f"'{name}' does not hold real numbers")
        arrays[role] = np.ma.filled(values.astype(np.float64, copy=False), np.nan)
        labels[role] = f"{name} [{unit}]" if unit else name

    dimensions = {role: own for role in found if (own := variables[found[role]].dimensions) is not None}
    if len(dimensions) < len(arrays):
        arrays = {role: array.squeeze() for role, array in arrays.items()}
        dimensions = _name_axes({role: array.shape for role, array in arrays.items()}, orders, settings.axes)
    arrays = _aligned(arrays, dimensions)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    require_within(prod(shape), MAX_VECTORS, "vectors")
    columns = {role: np.broadcast_to(array, shape).ravel() for role, array in arrays.items()}
    return replace(Table.of(columns, labels, dialect, header), epoch=epoch)


def _elapsed(times: np.ma.MaskedArray, unit: str) -> tuple[np.ma.MaskedArray, str, str]:
    """Times become numbers, with their unit and the date that they count from, if they have one."""
    unit, _, epoch = unit.partition(" since ")
    if times.dtype.kind == "M" and times.size:
        start = np.nanmin(times.data)
        times, epoch = np.ma.asarray(times.data - start), str(start)
    if times.dtype.kind == "m":
        times, unit = np.ma.asarray(times.data / np.timedelta64(1, "s")), "s"
    return times, unit.strip(), epoch.strip()


def _without_meshgrids(variables: Mapping[str, Variable], settings: DataSettings) -> dict[str, Variable]:
    """After `X, Y = meshgrid(x, y)` the capitals are no rival to the axes."""
    named = {name for _, name in settings.columns}
    doubled = (name for name in {"X", "Y", "Z"} & set(variables) - named if name.lower() in variables)
    meshes = [name for name in doubled if prod(variables[name].shape) > prod(variables[name.lower()].shape)]
    return {name: variable for name, variable in variables.items() if name not in meshes}


def _unstack(variables: Mapping[str, Variable], settings: DataSettings) -> dict[str, Variable]:
    present = {role_of(name) for name in variables} | {role for role, name in settings.columns if name}
    unstacked = {}
    for label, variable in variables.items():
        name, unit = split_label(label)
        roles, axis = STACKED.get(name), _component_axis(variable)
        if roles is None or roles[1] in present or axis is None:
            unstacked[label] = variable
            continue
        shape, dimensions = variable.shape, variable.dimensions
        whole = cache(variable.load)
        for index, role in enumerate(roles[: shape[axis]]):
            unstacked[role] = Variable(
                shape[:axis] + shape[axis + 1 :],
                partial(_component, whole, axis, index),
                variable.unit or unit or "",
                dimensions and dimensions[:axis] + dimensions[axis + 1 :],
            )
    return unstacked


def _component_axis(variable: Variable) -> int | None:
    shape, dimensions = variable.shape, variable.dimensions
    axes = (1, len(shape) - 1, 0) if len(shape) > 1 else ()
    free = [axis for axis in axes if not (dimensions and role_of(dimensions[axis]))]
    return next((axis for size in (2, 3) for axis in free if shape[axis] == size), None)


def _component(load: Callable[[], Any], axis: int, index: int) -> Array:
    return np.moveaxis(np.ma.asarray(load()), axis, 0)[index]


def holds_velocity(name: str, settings: DataSettings) -> bool:
    """The array of this name is u, or holds u among its components."""
    if isinstance(settings.columns.u, str):
        return settings.columns.u.partition(":")[0] == name
    return role_of(name) == "u" or STACKED.get(split_label(name)[0]) == "uvw"


def _name_axes(
    shapes: dict[str, tuple[int, ...]], orders: Sequence[str], stated: str | None
) -> dict[str, tuple[str, ...]]:
    """Axes without names are told apart by their sizes, or by the order that the settings state."""
    field = next((shapes[role] for role in "uvp" if role in shapes), shapes["x"]) or (1,)
    for order in [stated] if stated else orders:
        if len(set(order)) == len(order) == len(field) and ("z" in shapes or "z" not in order):
            sizes = {axis: size for axis, size in zip(order, field, strict=True) if size > 1}
            fitting = {role: _fitting_axes(role, shape, sizes) for role, shape in shapes.items()}
            if all(fitting.values()):
                return {role: tuple(choices[0]) for role, choices in fitting.items()}
    listed = ", ".join(f"{role} {shape}" for role, shape in shapes.items())
    raise InputError(f"the shapes do not fit together: {listed}" + (" with data.axes" if stated else ""))


def _fitting_axes(role: str, shape: tuple[int, ...], sizes: dict[str, int]) -> list[str]:
    """An array may lie along all the axes, or along those that suit its role."""
    everything = "".join(sizes)
    choices = [everything]
    if role in ("t", "frame"):
        choices.append("t" if "t" in sizes else "")
    if role in ("x", "y", "z", *FLAGS):
        choices.append(everything.replace("t", ""))
    if role in ("x", "y", "z"):
        choices += [role, ""] if role == "z" else [role]
    return [axes for axes in choices if shape == tuple(sizes.get(axis) for axis in axes)]


def _aligned(arrays: dict[str, Array], dimensions: dict[str, tuple[str, ...]]) -> dict[str, Array]:
    """Axes with names are matched by them, in whatever order each array has them."""
    sizes: dict[str, int] = {}
    for role, array in arrays.items():
        for name, size in zip(dimensions[role], array.shape, strict=True):
            if sizes.setdefault(name, size) != size:
                raise InputError(
                    f"the shapes do not fit together: '{name}' has {sizes[name]} and {size} values"
                )
    clocks = [name for name in sizes if sizes[name] > 1 and role_of(name) in ("t", "frame")]
    if clocks and not {"t", "frame"} & set(arrays):
        arrays["frame"], dimensions["frame"] = np.arange(sizes[clocks[0]]), (clocks[0],)
    placed = {name for role in ("t", "frame", "x", "y", "z") for name in dimensions.get(role, ())}
    if loose := [name for name, size in sizes.items() if size > 1 and name not in placed]:
        raise InputError(
            f"the dimension '{loose[0]}' has no coordinate that is t, x or y; keep one slice along it, "
            "or name its coordinate in data.columns"
        )
    fullest = max(dimensions.values(), key=len)
    order = list(dict.fromkeys([*dimensions.get("t", ()), *dimensions.get("frame", ()), *fullest, *sizes]))
    aligned = {}
    for role, array in arrays.items():
        own = dimensions[role]
        if len(set(own)) < len(own):
            raise InputError(f"{role} uses the dimension '{own[-1]}' twice, so its axes cannot be told apart")
        array = array.transpose([own.index(name) for name in order if name in own])
        aligned[role] = array.reshape([sizes[name] if name in own else 1 for name in order])
    return aligned
