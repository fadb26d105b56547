"""MAT files of any version are read with their structs and cell arrays, and so is PIVlab's export."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..settings import DataSettings
from .columns import role_of, split_label
from .opening import (
    MAX_VECTORS,
    decoding,
    require_within,
)
from .table import Dialect, Table
from .variables import STACKED, TIME_LAST, Variable, tabulate

Contents = dict[str, Variable | list[Variable]]  # a list is a cell array, with one frame in each cell

COMPRESSED = 15  # the type of a data element that zlib has packed
# PIVlab's export has `units = '[m] respectively [m/s]'`, or `'[px] respectively [px/frame]'`.
MAT = Dialect("MAT", length_unit=r"\[(\w+)\] respectively", velocity_unit=r"respectively \[([\w/]+)\]")
PIVLAB = replace(MAT, name="PIVlab", y_down=True)
# The validated field comes first, as PIVlab's window names it and then as its example script does.
PIVLAB_ENDINGS = ("_filtered", "_filt", "_original", "")
PIVLAB_VERSIONS = {field: [field + ending for ending in PIVLAB_ENDINGS] for field in ("u", "v", "typevector")}


def read_mat(path: Path, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    from scipy.io import matlab

    with decoding("a MAT file"):
        if matlab.matfile_version(str(path))[0] < 2:
            return [_tabulate(_classic_contents(path, settings), settings, needed)]
        import h5py

        with h5py.File(path, "r") as file:
            return [_tabulate(_hdf5_contents(file, settings), settings, needed)]


def _is_wanted(name: str, settings: DataSettings) -> bool:
    """A cell array is opened only if it may be used, since its size is not known until then."""
    plain = split_label(name)[0]
    named = [split_label(column)[0] for _, column in settings.columns if isinstance(column, str)]
    from_pivlab = any(name in versions for versions in PIVLAB_VERSIONS.values())
    return bool(role_of(name)) or plain in STACKED or plain in named or from_pivlab


def _classic_contents(path: Path, settings: DataSettings) -> Contents:
    """The fields of a struct count as variables."""
    from scipy.io import matlab

    def load(name: str) -> Any:
        return matlab.loadmat(str(path), variable_names=[name], simplify_cells=True)[name]

    def described(value: Any) -> Variable | list[Variable]:
        if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
            return [Variable.of(cell) for cell in value]
        return Variable.of(value)

    contents: Contents = {}
    sizes = _unpacked_sizes(path) if matlab.matfile_version(str(path))[0] else []
    for index, (name, shape, kind) in enumerate(matlab.whosmat(str(path))):
        if kind == "struct" and prod(shape) == 1:
            contents = {field: described(value) for field, value in load(name).items()} | contents
        elif kind == "cell" and _is_wanted(name, settings):
            require_within(sizes[index] // 8, MAX_VECTORS, f"values in '{name}'")
            contents[name] = described(load(name))
        else:
            contents[name] = Variable(tuple(size for size in shape if size != 1), partial(load, name))
    return contents


def _unpacked_sizes(path: Path) -> list[int]:
    """Each variable's tag gives its bytes. SciPy tells neither these, nor that the last ones are missing."""
    sizes = []
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128).endswith(b"IM") else ">II")
        while head := file.read(tag.size):
            kind, size = tag.unpack(head)
            end = file.tell() + size
            if end > path.stat().st_size:
                raise InputError("cut short, in the middle of a variable")
            if kind == COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))
            sizes.append(size)
            file.seek(end)
    return sizes


def _hdf5_contents(group: Any, settings: DataSettings) -> Contents:
    """Version 7.3 stores a struct as a group, and a cell array as references."""
    contents: Contents = {}
    for name, item in group.items():
        if name.startswith("#"):
            continue
        if not hasattr(item, "dtype"):
            contents = (_hdf5_contents(item, settings) if group.name == "/" else {}) | contents
        elif item.dtype.kind == "O" and _is_wanted(name, settings):
            contents[name] = [_hdf5_variable(group.file[cell]) for cell in item[()].ravel()]
        else:
            contents[name] = _hdf5_variable(item)
    return contents


def _hdf5_variable(dataset: Any) -> Variable:
    """Version 7.3 reverses an array's axes, and stores text as character codes."""
    if dataset.attrs.get("MATLAB_empty"):
        return Variable.of(np.empty(0))
    if dataset.attrs.get("MATLAB_class") in (b"char", "char"):
        return Variable((), lambda: "".join(map(chr, dataset[()].ravel())))
    return Variable(tuple(size for size in dataset.shape[::-1] if size != 1), lambda: dataset[()].T.squeeze())


def _tabulate(contents: Contents, settings: DataSettings, needed: Sequence[str]) -> Table:
    dialect = MAT
    if contents.keys() & {"u_original", "typevector_filtered", "typevector_filt"}:
        dialect = PIVLAB
        contents, settings = _validated(contents, settings)
    variables = {
        name: _stacked(name, content) if isinstance(content, list) else content
        for name, content in contents.items()
    }
    units = str(variables["units"].load()) if "units" in variables else ""
    return tabulate(variables, settings, needed, dialect, TIME_LAST, units)


def _validated(contents: Contents, settings: DataSettings) -> tuple[Contents, DataSettings]:
    """PIVlab leaves empty what was not computed, so each frame takes its validated field if it has one."""
    contents, columns = dict(contents), {}
    for field, names in PIVLAB_VERSIONS.items():
        versions = {name: _cells(contents[name]) for name in names if name in contents}
        filled = [name for name, cells in versions.items() if not all(map(_is_empty, cells))]
        if not filled:
            continue
        frames = zip(*(versions[name] for name in filled), strict=True)
        best = [min(cells, key=_is_empty) for cells in frames]
        if field == "typevector":
            contents = {name: content for name, content in contents.items() if name not in names}
            contents[field] = best
        elif getattr(settings.columns, field) in (None, filled[0]):
            contents[filled[0]], columns[field] = best, filled[0]

    # A frame that was not analysed leaves a gap in time.
    cells = _cells(contents.get(columns.get("u", "x"), []))
    analysed = [index for index, cell in enumerate(cells) if not _is_empty(cell)]
    if len(analysed) < len(cells):
        for name, content in contents.items():
            if isinstance(content, list) and len(content) == len(cells):
                contents[name] = [content[index] for index in analysed]
        contents["frame"] = Variable.of(np.array(analysed) - min(analysed, default=0))
    return contents, settings.model_copy(update={"columns": settings.columns.model_copy(update=columns)})


def _cells(content: Variable | list[Variable]) -> list[Variable]:
    return content if isinstance(content, list) else [content]


def _is_empty(variable: Variable) -> bool:
    return 0 in variable.shape


def _stacked(name: str, cells: list[Variable]) -> Variable:
    def load() -> Array:
        if len({cell.shape for cell in cells}) > 1:
            raise InputError(f"the cells of '{name}' differ in size; export one file for each frame")
        return np.stack([cell.load() for cell in cells], axis=-1) if cells else np.empty(0)

    return Variable((*cells[0].shape, len(cells)) if cells else (0,), load)
