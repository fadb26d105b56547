"""The axes of arrays are named and matched, so that the arrays broadcast with time first."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..quantities import FLAGS
from .labels import role_of

# Orders of axes; n runs over scattered points. Where sizes leave a choice, the first that fits wins.
TIME_FIRST = ("n", "yx", "xy", "tn", "nt", "tyx", "txy", "yxt", "xyt", "zyx", "xyz", "tzyx", "txyz", "xyzt")
TIME_LAST = ("n", "yx", "xy", "nt", "tn", "yxt", "xyt", "tyx", "txy", "yxz", "xyz", "yxzt", "xyzt", "tzyx")


def name_axes(
    shapes: dict[str, tuple[int, ...]], orders: Sequence[str], stated: str | None
) -> dict[str, tuple[str, ...]]:
    """Axes without names are told apart by their sizes, or by the order that the settings state.

    An axis of length one says nothing, and its name is empty.
    """
    full = shapes
    shapes = {role: tuple(size for size in shape if size != 1) for role, shape in shapes.items()}
    field = next((shapes[role] for role in "uvp" if role in shapes), shapes["x"]) or (1,)
    if shapes.get("z") == field and len(field) == 3 and not {"t", "frame"} & set(shapes):
        orders = [order for order in orders if "t" not in order]  # a volume, with a meshgrid of positions
    for order in [stated] if stated else orders:
        if len(set(order)) == len(order) == len(field) and ("z" in shapes or "z" not in order):
            sizes = {axis: size for axis, size in zip(order, field, strict=True) if size != 1}
            fitting = {role: _fitting_axes(role, shape, sizes) for role, shape in shapes.items()}
            if all(fitting.values()):
                names = {role: iter(choices[0]) for role, choices in fitting.items()}
                return {role: tuple(next(names[role]) if n != 1 else "" for n in full[role]) for role in full}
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
    if role == "id":
        choices.append("n")
    if role in ("x", "y", "z"):
        choices += [role, ""] if role == "z" else [role]
    return [axes for axes in choices if shape == tuple(sizes.get(axis) for axis in axes)]


def axis_sizes(
    shapes: dict[str, tuple[int, ...]], dimensions: dict[str, tuple[str, ...]], averaging: bool
) -> dict[str, int]:
    """The axes that are longer than one come with their sizes, and the one that counts frames is first."""
    sizes: dict[str, int] = {}
    for role in sorted(shapes, key=lambda role: -len(shapes[role])):
        own = [name for name in dimensions[role] if name]
        if len(set(own)) < len(own):
            raise InputError(f"{role} uses the dimension '{own[-1]}' twice, so its axes cannot be told apart")
        for name, size in zip(dimensions[role], shapes[role], strict=True):
            if sizes.setdefault(name, size) != size:
                raise InputError(
                    f"the shapes do not fit together: '{name}' has {sizes[name]} and {size} values"
                )
    if 0 in sizes.values():
        raise InputError("the arrays are empty")
    sizes = {name: size for name, size in sizes.items() if size > 1}
    timed = [name for role in ("t", "frame") for name in dimensions.get(role, ()) if name in sizes]
    placed = {name for role in ("x", "y", "z", "id") for name in dimensions.get(role, ())}
    loose = [name for name in sizes if name not in placed and name not in timed]
    clocks = [name for name in sizes if role_of(name) in ("t", "frame")] or timed
    # Snapshots need no times, so their dimension may have any name.
    if not {"t", "frame"} & set(shapes):
        if averaging and not clocks:
            clocks = loose[:1]
        loose = [name for name in loose if name not in clocks[:1]]
    if loose:
        raise InputError(
            f"the dimension '{loose[0]}' has no coordinate that is t, x, y or z; keep one slice along it, "
            "or name its coordinate in data.columns"
        )
    return {name: sizes[name] for name in [*clocks[:1], *sizes]}


def aligned(array: Array, own: tuple[str, ...], order: list[str]) -> Array:
    """The array, whose axes are named `own`, gets all the axes in `order` and no others."""
    sizes = dict(zip(own, np.shape(array), strict=True))
    places = [order.index(name) if name in order else -1 for name in own]
    return np.transpose(array, np.argsort(places).tolist()).reshape([sizes.get(name, 1) for name in order])
