"""Each format has a reader, which turns a file into tables of flat, named columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..settings import DataSettings
from .containers import read_hdf5, read_memory, read_netcdf, read_npz
from .layout import read_head
from .matlab import read_mat
from .opening import MAX_FILE_BYTES, require_within
from .table import Table
from .tecplot import is_tecplot, read_tecplot
from .text import read_text
from .vtk import MESH_SUFFIXES, read_pvd, read_vtk

BINARY_READERS = (
    {".npz": read_npz, ".mat": read_mat}
    | dict.fromkeys([".nc", ".nc4", ".cdf"], read_netcdf)
    | dict.fromkeys([".h5", ".hdf5"], read_hdf5)
    | dict.fromkeys(MESH_SUFFIXES, read_vtk)
    | {".pvd": read_pvd}
)
SUFFIXES = {*BINARY_READERS, ".csv", ".tsv", ".txt", ".dat", ".vec", ".tec", ".tp", ".gz"}
EXPORT_INSTEAD = {
    "DaVis's own format; export it as text or Tecplot": (".vc7", ".im7", ".set"),
    "binary Tecplot; export it as ASCII": (".plt", ".szplt"),
    "a spreadsheet; save it as CSV": (".xlsx", ".xls", ".ods"),
    "a pickle, which could run code and is never loaded; save it as NPZ": (".pkl", ".pickle"),
    "one unnamed array; save t, x, y, u and v with numpy.savez": (".npy",),
}


def read_tables(source: Any, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    """The source is a path or data in memory. Each of its tables has at least the `needed` columns."""
    if not isinstance(source, Path):
        return read_memory(source, settings, needed)
    path, size, suffix = source, source.stat().st_size, source.suffix.lower()
    if size == 0 and path.is_file():
        raise InputError("the file is empty")
    require_within(size, MAX_FILE_BYTES, "bytes")
    if suffix in BINARY_READERS:
        return BINARY_READERS[suffix](path, settings, needed)
    try:
        head = read_head(path)
    except InputError:
        for advice, suffixes in EXPORT_INSTEAD.items():
            if suffix in suffixes:
                raise InputError(f"this is {advice}") from None
        raise
    if is_tecplot(head):
        return read_tecplot(path, settings, needed)
    return read_text(path, head, settings, needed)
