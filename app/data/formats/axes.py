"""Works out which axis of an array is which, and reshapes arrays so that they broadcast with time first."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..columns import FLAGS, role_of
from ..settings import DataSettings

# Orders of axes; n runs over scattered points. Where sizes leave a choice, the first that fits wins.
TIME_FIRST = ("n", "yx", "xy", "tn", "nt", "tyx", "txy", "yxt", "xyt", "zyx", "xyz", "tzyx", "xyzt")
TIME_LAST = ("n", "yx", "xy", "nt", "tn", "yxt", "xyt", "tyx", "txy", "yxz", "yxzt", "xyzt")


def align_by_size(
    arrays: dict[str, Array], orders: Sequence[str], settings: DataSettings
) -> dict[str, Array]:
    """Axes without names are told apart by their sizes, or by the settings."""
    arrays = {role: array.squeeze() for role, array in arrays.items()}
    field = next((arrays[role] for role in "uvp" if role in arrays), arrays["x"])
    for order in [settings.axes] if settings.axes else orders:
        if (
            len(order) != max(field.ndim, 1)
            or len(set(order)) < len(order)
            or ("z" in order and "z" not in arrays)
        ):
            continue
        sizes = dict(zip(order, field.shape or (1,), strict=True))
        fitted = {role: _fit(role, array, sizes) for role, array in arrays.items()}
        aligned = {role: array for role, array in fitted.items() if array is not None}
        if len(aligned) < len(arrays):
            continue
        if "t" not in order:
            return aligned
        if "t" not in aligned and "frame" not in aligned:
            aligned["frame"] = np.arange(sizes["t"]).reshape([-1 if axis == "t" else 1 for axis in order])
        return {role: np.moveaxis(array, order.index("t"), 0) for role, array in aligned.items()}
    shapes = ", ".join(f"{role} {array.shape}" for role, array in arrays.items())
    raise InputError(
        f"the shapes do not fit together: {shapes}" + (" with data.axes" if settings.axes else "")
    )


def _fit(role: str, array: Array, sizes: dict[str, int]) -> Array | None:
    """The array gets an axis for each of `sizes`, if its shape suits its role."""
    everything = "".join(sizes)
    space = everything.replace("t", "")
    if role in ("t", "frame"):
        choices = [everything, "t" if "t" in sizes else ""]
    elif role in ("x", "y", "z"):
        choices = [everything, space, role, "" if role == "z" else role]
    else:
        choices = [everything, space] if role in FLAGS else [everything]
    for axes in choices:
        if set(axes) <= set(sizes) and array.shape == tuple(sizes[axis] for axis in axes if sizes[axis] > 1):
            return array.reshape([size if axis in axes else 1 for axis, size in sizes.items()])
    return None


def align_by_name(arrays: dict[str, Array], dimensions: dict[str, tuple[str, ...]]) -> dict[str, Array]:
    """Axes with names are matched by them, in whatever order each array has them."""
    sizes: dict[str, int] = {}
    for role, array in arrays.items():
        for name, size in zip(dimensions[role], array.shape, strict=True):
            if sizes.setdefault(name, size) != size:
                raise InputError(
                    f"the shapes do not fit together: '{name}' has {sizes[name]} and {size} values"
                )
    placed = {name for role in ("t", "frame", "x", "y", "z") for name in dimensions.get(role, ())}
    loose = [name for name, size in sizes.items() if size > 1 and name not in placed]
    if len(loose) == 1 and role_of(loose[0]) in ("t", "frame") and not {"t", "frame"} & set(arrays):
        arrays, dimensions = (
            arrays | {"frame": np.arange(sizes[loose[0]])},
            dimensions | {"frame": (loose[0],)},
        )
    elif loose:
        raise InputError(
            f"the dimension '{loose[0]}' has no coordinate that is t, x or y; keep one slice along it, "
            "or name its coordinate in data.columns"
        )
    order = list(dict.fromkeys([*dimensions.get("t", ()), *dimensions.get("frame", ()), *sizes]))
    aligned = {}
    for role, array in arrays.items():
        own = dimensions[role]
        if len(set(own)) < len(own):
            raise InputError(f"{role} uses the dimension '{own[-1]}' twice, so its axes cannot be told apart")
        array = array.transpose([own.index(name) for name in order if name in own])
        aligned[role] = array.reshape([sizes[name] if name in own else 1 for name in order])
    return aligned
