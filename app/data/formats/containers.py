"""NPZ, NetCDF and HDF5 files, Datasets, DataFrames and dicts all hold named arrays."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..settings import DataSettings
from .labels import role_of
from .opening import RECORD_BLOCK
from .table import Dialect, Table
from .variables import Variable, holds_velocity, stated_unit, tabulate

LONGEST_ID = 160  # bytes


def read_npz(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        variables = {member.removesuffix(".npy"): _npz_variable(archive, member) for member in members}
        yield from tabulate(variables, settings, needed, Dialect("NPZ"))


def _npz_variable(archive: zipfile.ZipFile, member: str) -> Variable:
    npy, name = np.lib.format, member.removesuffix(".npy")
    stream = archive.open(member)  # it stays open, since a compressed one is quick to seek only forwards
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(stream)
    start = stream.tell()

    def load(index: tuple[slice, ...] = ()) -> Array:
        if dtype.hasobject:
            danger = "which could run code and is never loaded"
            raise InputError(f"'{name}' is pickled, {danger}; save plain arrays")
        _require_numbers(name, dtype)
        if prod(shape) * dtype.itemsize > archive.getinfo(member).file_size:
            raise InputError(f"'{name}' is cut short: it declares the shape {shape}")
        if not index:
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
        rows, size = range(shape[0])[index[0]], prod(shape[1:]) * dtype.itemsize
        stream.seek(start + rows.start * size)
        return np.frombuffer(stream.read(len(rows) * size), dtype).reshape(-1, *shape[1:])[:, *index[1:]]

    return Variable(shape, load, part=None if by_columns else load, streams=prod(shape) > RECORD_BLOCK)


def _require_numbers(name: str, dtype: np.dtype) -> None:
    """Strings and records can be of any size, so the limit on their count would not bound the memory."""
    is_id = role_of(PurePosixPath(name).name) == "id" and dtype.kind in "OSU" and dtype.itemsize <= LONGEST_ID
    if dtype.kind not in "biufmM" and not is_id:
        raise InputError(f"'{name}' does not hold real numbers")


def read_netcdf(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    """The file is opened with netCDF4, which starts and opens each file several times faster than xarray."""
    import netCDF4

    with netCDF4.Dataset(path.resolve()) as dataset:
        variables = {
            name: Variable(
                array.shape,
                partial(array.__getitem__, ...),
                stated_unit(vars(array)),
                array.dimensions,
                array.__getitem__,
            )
            for name, array in dataset.variables.items()
        }
        if dataset.data_model in ("NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET"):
            from scipy.io import netcdf_file

            netcdf_file(path).close()  # fails on a truncated file, whose end netCDF4 would read as zeros
        yield from _tabulate_dataset(variables, vars(dataset), settings, needed, Dialect("NetCDF"))


def _tabulate_dataset(
    variables: dict[str, Variable],
    attributes: Mapping[Any, Any],
    settings: DataSettings,
    needed: Sequence[str],
    dialect: Dialect,
) -> Iterator[Table]:
    """A dataset may also list its variables' units among its own attributes, as early PIVpy does."""
    units = attributes.get("units")
    if isinstance(units, list | tuple):
        units = dict(zip(attributes.get("variables", "xyuv"), units, strict=False))
    if isinstance(units, Mapping):
        units = {str(name).lower(): str(unit) for name, unit in units.items()}
        variables = {
            name: replace(variable, unit=variable.unit or units.get(name.lower(), ""))
            for name, variable in variables.items()
        }
    return tabulate(variables, settings, needed, dialect)


def read_hdf5(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    """Datasets may lie in any group. Numbered groups that each hold a velocity are frames."""
    import h5py

    with h5py.File(path, "r") as file:
        if "_NCProperties" in file.attrs:
            yield from read_netcdf(path, settings, needed)
            return
        groups: dict[str, dict[str, Variable]] = defaultdict(dict)

        def add(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                groups[item.parent.name][name] = _hdf5_variable(item)
            elif isinstance(item, h5py.Group):
                groups[item.name] |= _time_attribute(name, item)

        add("", file)
        file.visititems(add)
        frames = _frame_groups(groups, settings)
        shared = {name: one for group in groups if group not in frames for name, one in groups[group].items()}
        shared = _short_names(shared, settings)
        if not frames:
            yield from tabulate(shared, settings, needed, Dialect("HDF5"))
        for place, (group, number) in enumerate(frames.items()):
            variables = {"frame": Variable.of(number)}
            for name, variable in shared.items():
                if role_of(name) in ("t", "frame") and variable.shape == (len(frames),):
                    variable = replace(Variable.of(variable.load()[place]), unit=variable.unit)
                variables[name] = variable
            variables |= _short_names(groups[group], settings)
            yield from tabulate(variables, settings, needed, Dialect("HDF5"))


def _hdf5_variable(dataset: Any) -> Variable:
    def load(index: tuple[slice, ...] = ()) -> Array:
        _require_numbers(dataset.name, dataset.dtype)
        stored, attributes = dataset[index], dataset.attrs
        values = np.ma.masked_where(np.isin(stored, attributes.get("_FillValue", ())), stored, copy=False)
        if "scale_factor" in attributes or "add_offset" in attributes:
            return values * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
        return values

    return Variable(dataset.shape or (), load, stated_unit(dataset.attrs), part=load)


def _time_attribute(group_name: str, group: Any) -> dict[str, Variable]:
    """A frame's time is often an attribute of its group. A dataset of times comes first."""
    if any(role_of(name) == "t" for name in group):
        return {}
    names = [name for name in ("t", "time", "Time") if name in group.attrs]
    numeric = [name for name in names if np.asarray(group.attrs[name]).dtype.kind in "iuf"]
    return {str(PurePosixPath(group_name, name)): Variable.of(group.attrs[name]) for name in numeric[:1]}


def _frame_groups(groups: dict[str, dict[str, Variable]], settings: DataSettings) -> dict[str, float]:
    """The groups that are frames come in order, each with its number counted from the first."""
    names = {group: [PurePosixPath(path).name for path in paths] for group, paths in groups.items()}
    flows = [group for group in groups if any(holds_velocity(name, settings) for name in names[group])]
    if len(flows) < 2 or len({re.sub(r"\d+", "#", group) for group in flows}) > 1:
        return {}
    numbers = np.array([re.findall(r"\d+", group) for group in flows], float)
    changing = numbers[:, np.ptp(numbers, axis=0) > 0]
    if changing.shape[1] != 1:
        raise InputError(f"the groups {flows[0]} to {flows[-1]} are not numbered as one sequence")
    frames = dict(zip(flows, changing[:, 0] - changing.min(), strict=True))
    return dict(sorted(frames.items(), key=lambda frame: frame[1]))


def _short_names(variables: dict[str, Variable], settings: DataSettings) -> dict[str, Variable]:
    """A dataset goes by its own name, unless another has it too or the settings give its path."""
    short = {path: PurePosixPath(path).name for path in variables}
    counts = Counter(short.values())
    return {
        path if counts[short[path]] > 1 or path in settings.columns.names else short[path]: variable
        for path, variable in variables.items()
    }


def read_memory(data: Any, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    """The data gives the tables that a file of the same arrays would. They may share memory with it."""
    import pandas as pd
    import xarray as xr

    arrays: Mapping[Any, Any]
    if isinstance(data, xr.Dataset):
        # One that was opened without decoding still holds its fill values and packed numbers.
        kind, arrays = "Dataset", xr.decode_cf(data, decode_times=False, decode_timedelta=False).variables
    elif isinstance(data, pd.DataFrame):
        kind, arrays = "DataFrame", _columns(data)
    else:
        kind, arrays = "arrays", data
    variables = {str(name): _variable(name, array) for name, array in arrays.items()}
    yield from _tabulate_dataset(variables, getattr(data, "attrs", {}), settings, needed, Dialect(kind))


def _columns(frame: Any) -> dict[Any, Any]:
    """An index counts among the columns if it has a name or holds times."""
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named '{frame.columns[frame.columns.duplicated()][0]}'")
    index = {name: frame.index.get_level_values(name) for name in frame.index.names if name is not None}
    if not index and frame.index.dtype.kind in "mM":
        index = {"t": frame.index}
    return {name: column.values for name, column in (index | dict(frame.items())).items()}


def _variable(name: Any, array: Any) -> Variable:
    """Units come from an xarray's attributes or from a Pint quantity."""
    if hasattr(array, "dims"):  # it may be on disk still, and is loaded only if it is used
        unit, dimensions = stated_unit(array.attrs), tuple(map(str, array.dims))
        return Variable(array.shape, array.to_numpy, unit, dimensions, lambda index: array[index].to_numpy())
    if hasattr(array, "magnitude"):
        return replace(Variable.of(array.magnitude), unit=f"{array.units:~C}")
    try:
        return Variable.of(np.asanyarray(array))
    except ValueError:
        raise InputError(f"the rows of '{name}' differ in length") from None
