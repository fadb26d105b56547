"""Each format has a reader, which turns a file into tables of flat, named columns."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..settings import DataSettings
from .containers import read_hdf5, read_memory, read_netcdf, read_npz
from .layout import read_head
from .matlab import read_mat
from .opening import MAX_FILE_BYTES, decoding, require_within
from .table import Table
from .tecplot import is_tecplot, read_tecplot
from .text import read_text
from .vtk import MESH_SUFFIXES, read_pvd, read_vtk

BINARY_READERS = (
    {".npz": (read_npz, "an NPZ file"), ".mat": (read_mat, "a MAT file")}
    | dict.fromkeys([".nc", ".nc4", ".cdf"], (read_netcdf, "a NetCDF file"))
    | dict.fromkeys([".h5", ".hdf5"], (read_hdf5, "an HDF5 file"))
    | dict.fromkeys(MESH_SUFFIXES, (read_vtk, "a VTK file"))
    | {".pvd": (read_pvd, "a VTK collection")}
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
    return list(stream_tables(source, settings, needed))


def stream_tables(source: Any, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    """The tables come one at a time, so that a long record need not fit in memory."""
    if not isinstance(source, Path):
        yield from read_memory(source, settings, needed)
        return
    size, suffix = source.stat().st_size, source.suffix.lower()
    if size == 0 and source.is_file():
        raise InputError("the file is empty")
    require_within(size, MAX_FILE_BYTES, "bytes")
    if suffix not in BINARY_READERS:
        yield from _read_any_text(source, settings, needed)
        return
    reader, kind = BINARY_READERS[suffix]
    tables = reader(source, settings, needed)
    while True:
        with decoding(kind):  # which must not reach over what the caller does between tables
            table = next(tables, None)
        if table is None:
            return
        yield table


def _read_any_text(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterable[Table]:
    try:
        head = read_head(path)
    except InputError:
        for advice, suffixes in EXPORT_INSTEAD.items():
            if path.suffix.lower() in suffixes:
                raise InputError(f"this is {advice}") from None
        raise
    if is_tecplot(head):
        return read_tecplot(path, settings, needed)
    return read_text(path, head, settings, needed)
