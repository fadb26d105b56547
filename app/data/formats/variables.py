"""Named arrays, gridded or scattered, are flattened into a table. Only those with a role are loaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from math import prod
from typing import Any, Self

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..quantities import ALONG_TRACKS, STATISTICS, USED_BOTH_WAYS
from ..settings import DataSettings
from .axes import TIME_FIRST, aligned, axis_sizes, name_axes
from .columns import find_columns
from .labels import id_number, is_mean, role_of, split_label
from .opening import BLOCK, MAX_VECTORS, RECORD_BLOCK, require_within
from .table import Dialect, Table

# These arrays may hold several components, as Raissi's X_star and U_star do.
STACKED = dict.fromkeys(["x", "xy", "points", "coordinates", "coords", "position", "positions"], "xyz")
STACKED |= dict.fromkeys(["u", "uv", "vel", "velocity", "velocities", "velocityvectors"], "uvw")


@dataclass(frozen=True)
class Variable:
    """A variable describes an array, so that it can be chosen and measured before it is loaded."""

    shape: tuple[int, ...]
    load: Callable[[], Any]
    unit: str = ""
    dimensions: tuple[str, ...] | None = None
    part: Callable[[tuple[slice, ...]], Any] | None = None  # loads a slice, if the source allows it
    streams: bool = False  # slices of its first axis, one after another, cost no more than the whole

    @classmethod
    def of(cls, values: Any) -> Self:
        """The variable holds values that are in memory already."""
        return cls(np.shape(values), lambda: values, part=getattr(values, "__getitem__", None))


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
) -> Iterator[Table]:
    """The variables that have a role make one table, or for a long record one for each block of frames.

    Axes without names follow one of `orders`.
    """
    if "y" in needed:  # in one dimension, an axis of two or three holds no components
        variables = _without_summaries(_unstack(_without_meshgrids(variables, settings), settings), settings)
    # The order in which arrays were saved says nothing about them, unless the settings count on it.
    counted = settings.columns.given != settings.columns.names
    names = list(variables) if counted else sorted(variables)
    found = {role: names[index] for role, index in find_columns(names, settings, needed).items()}
    found = _without_strays(found, variables)
    chosen = {role: variables[name] for role, name in found.items()}
    parts = {
        role: one.part
        for role, one in chosen.items()
        if one.part and role not in ("t", "id") and (settings.average or (one.streams and role != "frame"))
    }
    whole = [role for role in found if role not in parts or not chosen[role].shape]
    for role in whole:
        require_within(prod(chosen[role].shape), MAX_VECTORS, f"values in '{found[role]}'")

    arrays, units, epoch = {}, {role: variable.unit.strip("[] ") for role, variable in chosen.items()}, ""
    for role in whole:
        loaded = chosen[role].load()
        if role == "t":
            loaded, units[role], epoch = _elapsed(np.ma.asarray(loaded), units[role])
        if role == "id":
            loaded = _numbered(np.ma.asarray(loaded))
        arrays[role] = _numbers(loaded, found[role])
    labels = {role: f"{name} [{units[role]}]" if units[role] else name for role, name in found.items()}

    shapes = {role: arrays.get(role, variable).shape for role, variable in chosen.items()}
    dimensions = {role: one.dimensions for role, one in chosen.items() if one.dimensions is not None}
    if len(dimensions) < len(chosen):
        dimensions = name_axes(shapes, orders, settings.axes)
    sizes = axis_sizes(shapes, dimensions, settings.average)
    clock, count = next(iter(sizes.items()), ("", 1))
    coordinates = [role for role in ("t", "frame", "x", "y", "z") if clock in dimensions.get(role, ())]
    if clock and not {"t", "frame"} & set(chosen) and (role_of(clock) in ("t", "frame") or not coordinates):
        arrays["frame"], dimensions["frame"] = np.arange(count, dtype=float), (clock,)
    timed = any(clock in dimensions.get(role, ()) for role in ("t", "frame"))
    each = prod(sizes.values()) // count
    step = max((BLOCK if settings.average else RECORD_BLOCK) // each, 1) if timed else count
    require_within(each * (min(step, count) if settings.average else count), MAX_VECTORS, "vectors")
    starts = list(range(0, count, step))
    if not settings.average:
        # Tracks, the views of a steady flow and the sense of a flag are judged over the whole table.
        divisible = timed and not settings.steady and chosen.keys().isdisjoint({"id", *USED_BOTH_WAYS})
        starts = _frame_starts(arrays, count, step) if divisible else [0]
        unsliced = [role for role in parts if dimensions[role][0] != clock]
        arrays |= {role: _numbers(chosen[role].load(), found[role]) for role in unsliced}

    for start, end in pairwise([*starts, count]):
        block = {}
        for role, own in dimensions.items():
            index = tuple(slice(start, end) if name == clock else slice(None) for name in own)
            values = arrays[role][index] if role in arrays else _numbers(parts[role](index), found[role])
            block[role] = aligned(np.asarray(values, np.float64), own, list(sizes))
        columns = dict(zip(block, map(np.ravel, np.broadcast_arrays(*block.values())), strict=True))
        yield replace(Table.of(columns, labels, dialect, header), epoch=epoch, is_block=len(starts) > 1)


def _frame_starts(arrays: Mapping[str, Array], count: int, step: int) -> list[int]:
    """Blocks begin about `step` apart, and share no frame. Unsorted times stay in one."""
    stamps = arrays["t" if "t" in arrays else "frame"].reshape(-1)
    if len(stamps) != count or not (stamps[1:] >= stamps[:-1]).all():
        return [0]
    return np.unique(np.searchsorted(stamps, stamps[::step])).tolist()


def _without_strays(found: dict[str, str], variables: Mapping[str, Variable]) -> dict[str, str]:
    """Beside a velocity, an id of another size is something else, and is passed over."""
    if "u" not in found:
        return found
    shape = variables[found["u"]].shape
    sizes = {role: prod(variables[name].shape) for role, name in found.items()}
    by_track = len(shape) == 2 and sizes.get("id") in shape and sizes["x"] == sizes["u"]
    strays = {role for role in ALONG_TRACKS if sizes.get(role) != sizes["u"]}
    if by_track:
        strays.discard("id")
    return {role: name for role, name in found.items() if role not in strays}


def _numbers(loaded: Any, name: str) -> Array:
    values = np.ma.asarray(loaded)
    if values.dtype.kind not in "biuf" or not values.size:
        raise InputError(f"'{name}' does not hold real numbers")
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(np.float64), np.nan)


def _numbered(ids: np.ma.MaskedArray) -> Array:
    """Names, and whole numbers too long for a float, are replaced by numbers that it can hold."""
    if ids.dtype.kind not in "OSU" and not (ids.dtype.kind in "iu" and (ids > 2**53).any()):
        return ids
    distinct, which = np.unique(ids.data.astype(str), return_inverse=True)
    return np.array([id_number(name) for name in distinct])[which].reshape(ids.shape)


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
    meshes = [
        name
        for name in {"X", "Y", "Z"} & set(variables) - settings.columns.names
        if name.lower() in variables and prod(variables[name].shape) > prod(variables[name.lower()].shape)
    ]
    return {name: variable for name, variable in variables.items() if name not in meshes}


def _without_summaries(variables: Mapping[str, Variable], settings: DataSettings) -> dict[str, Variable]:
    """A mean or a statistic that is smaller than the velocity sums up the frames that lie beside it."""
    named = settings.columns.names
    sizes = {name: prod(variable.shape) for name, variable in variables.items()}
    velocities = [name for name in variables if role_of(name) == "u"]
    size = sizes.get(str(settings.columns.u)) or max((sizes[name] for name in velocities), default=0)
    return {
        name: variable
        for name, variable in variables.items()
        if name in named or sizes[name] >= size or not (is_mean(name) or role_of(name) in STATISTICS)
    }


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
    return "u" in (role_of(name), role_of(f"{name}:0")) or STACKED.get(split_label(name)[0]) == "uvw"
