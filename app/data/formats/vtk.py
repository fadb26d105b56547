"""PyVista reads VTK meshes, their blocks and their series in time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...errors import InputError
from ..settings import DataSettings
from .labels import role_of, split_label
from .opening import MAX_FILES, MAX_VECTORS, decoding, require_within
from .table import Dialect, Table
from .variables import STACKED, Variable, holds_velocity, tabulate

Block = tuple[Any, dict[str, Variable]]  # a mesh, and its time if it has one

MESH_SUFFIXES = [".vtk", ".vtm", *(f".{prefix}vt{kind}" for prefix in ("", "p") for kind in "irsup")]
HEAD_BYTES = 2**16
# PIVlab's title is `VTK from PIVlab [m/s]`, or `[px/frame]`.
PIVLAB = Dialect("PIVlab", length_unit=r"PIVlab \[(\w+)/", velocity_unit=r"PIVlab \[([\w/]+)\]", y_down=True)


def read_pvd(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    """A collection lists files with their times, which replace any times in the files."""
    steps: dict[float | None, list[Path]] = {}
    for file, entry in _references(path):
        steps.setdefault(float(entry["timestep"]) if entry.get("timestep") else None, []).append(file)
    sizes = [sum(_declared_points(file, (path.resolve(),)) for file in files) for files in steps.values()]
    require_within(max(sizes, default=0) if settings.average else sum(sizes), MAX_VECTORS, "points")
    if not steps:
        raise InputError("the collection lists no files")
    for time, files in steps.items():
        blocks = []
        for file in files:
            try:
                blocks += _load(file)
            except InputError as error:
                raise InputError(f"{file.name}: {error}") from None
        if time is not None:
            blocks = [(mesh, {"t": Variable.of(time)}) for mesh, _ in blocks]
        yield from _tables(blocks, settings, needed, Dialect("VTK"))


def read_vtk(path: Path, settings: DataSettings, needed: Sequence[str]) -> Iterator[Table]:
    require_within(_declared_points(path), MAX_VECTORS, "points")
    title = _head(path)[:200]
    dialect = PIVLAB if "from PIVlab" in title else Dialect("VTK")
    yield from _tables(_load(path), settings, needed, dialect, title)


def _head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).decode("ascii", errors="replace")


def _references(path: Path) -> list[tuple[Path, dict[str, str]]]:
    """Each file that an index lists comes with the attributes of its entry."""
    references = []
    for entry in ElementTree.parse(path).iter():
        if name := entry.get("file") or entry.get("Source"):
            file = path.parent / name.replace("\\", "/")
            if not file.is_file():
                raise InputError(f"lists {name}, which is missing; copy it along with {path.name}")
            references.append((file, entry.attrib))
    require_within(len(references), MAX_FILES, "files")
    return references


def _declared_points(path: Path, within: tuple[Path, ...] = ()) -> int:
    """The head of a file gives its size before VTK allocates for it."""
    if re.fullmatch(r"\.(vtm|pvd|pvt.)", path.suffix, re.I):
        if path.resolve() in within:
            raise InputError(f"{path.name} lists itself")
        return sum(_declared_points(file, (*within, path.resolve())) for file, _ in _references(path))
    head = _head(path)
    if extent := re.search(r'<Piece\s+Extent="([-\d\s]+)"', head):
        ends = list(map(int, extent[1].split()))
        return prod(high - low + 1 for low, high in zip(ends[::2], ends[1::2], strict=True))
    sizes = re.search(r'(?:NumberOfPoints="|^POINTS |^DIMENSIONS )([\d ]+)', head, re.M)
    return prod(map(int, sizes[1].split())) if sizes else 0


def _load(path: Path) -> list[Block]:
    try:
        import pyvista
    except ImportError:
        raise InputError(
            "reading VTK needs PyVista: install Wakelens with its extra `vtk`, or pip install pyvista"
        ) from None
    if path.suffix.lower() not in MESH_SUFFIXES:  # PyVista also opens pickles
        raise InputError("not a VTK mesh")

    # VTK reports a damaged file only in its log, and returns what it has.
    with decoding("a VTK file"), pyvista.vtk_verbosity("off"):
        with pyvista.VtkErrorCatcher(raise_errors=True, send_to_logging=False) as log:
            mesh = pyvista.read(path)
        blocks = list(_blocks(mesh, {}))
    if log.events or not blocks:
        raise InputError("cut short, damaged or not a VTK file")
    return blocks


def _blocks(mesh: Any, clock: dict[str, Variable]) -> Iterator[Block]:
    """A block takes its time from the nearest level that states one."""
    times = [name for name in mesh.field_data if role_of(name) == "t"]
    clock = {name: Variable.of(np.asarray(mesh.field_data[name])) for name in times} or clock
    if hasattr(mesh, "n_blocks"):
        for block in mesh:
            if block is not None:
                yield from _blocks(block, clock)
    elif mesh.n_points:
        yield mesh, clock


def _tables(
    blocks: list[Block], settings: DataSettings, needed: Sequence[str], dialect: Dialect, title: str = ""
) -> Iterator[Table]:
    """Blocks without a velocity are left out, and so are the boundary patches of a mesh."""

    def rank(mesh: Any) -> tuple[bool, int]:
        has_velocity = any(holds_velocity(name, settings) for name in mesh.array_names)
        return has_velocity, mesh.GetCell(0).GetCellDimension() if mesh.n_cells else 0

    best = max(rank(mesh) for mesh, _ in blocks)
    for mesh, clock in blocks:
        if rank(mesh) == best:
            yield from tabulate(_variables(mesh, settings) | clock, settings, needed, dialect, ["n"], title)


def _variables(mesh: Any, settings: DataSettings) -> dict[str, Variable]:
    require_within(mesh.n_points, MAX_VECTORS, "points")
    at_points = any(holds_velocity(name, settings) for name in mesh.point_data)
    mesh = mesh if at_points or not mesh.cell_data else mesh.cell_centers()
    variables = dict(zip("xyz", map(Variable.of, np.asarray(mesh.points).T), strict=True))
    for name in mesh.point_data:
        values = np.asarray(mesh.point_data[name])
        if values.ndim == 1:
            variables.setdefault(name, Variable.of(values))
            continue
        # Components are named as ParaView names them, so that data.columns can pick `UMean:0`.
        plain, unit = split_label(name)
        chosen = settings.columns.u and holds_velocity(name, settings)
        stem = "velocity" if STACKED.get(plain) == "uvw" and not chosen else name
        for index, part in enumerate(values.T):
            variables[f"{stem}:{index}"] = replace(Variable.of(part), unit=unit or "")
    return variables
