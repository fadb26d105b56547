"""The files of walls that are more than one polygon: outlines that change in time, and meshes."""

import re
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...files import read_arrays
from ..formats.opening import decoding, naming, require_within
from .points import PointTable
from .sources import find_files
from .units import converted_unit

OUTLINE_COLUMNS = ("t", "frame", "x", "y", "u", "v", "body")
MESH_SUFFIXES = (".stl", ".obj", ".ply")
MOST_MESH_BYTES, MOST_FACES = 200_000_000, 1_000_000


def read_outlines(path: Path, number: float | None = None) -> tuple[dict[str, Array], str | None]:
    """The columns come with any unit that they were converted from. `number` picks one of several bodies.

    Files without times are numbered in a column `frame`, by the numbers in their names if those increase.
    """
    if path.suffix == ".npz" and path.is_file():
        return read_arrays(path), None
    files = find_files(path)
    tables, units = zip(*map(_columns, files), strict=True)
    for file, table, unit in zip(files, tables, units, strict=True):
        if (table.keys(), unit) != (tables[0].keys(), units[0]):
            raise InputError(f"{file}: its columns or units are not those of {files[0].name}")
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    if len(files) > 1 and "t" not in columns:
        columns["frame"] = np.repeat(_frame_numbers(files), [len(table["x"]) for table in tables])
    bodies = np.unique(columns.get("body", []))
    if number is None and len(bodies) < 2:
        return columns, units[0]
    if number not in bodies.tolist():
        listed = ", ".join(f"{body:g}" for body in bodies[:8])
        held = f"the bodies {listed}" if listed else "no column 'body'"
        raise InputError(f"{path}: it holds {held}; give each body a [[body]] table, with its 'number'")
    return {name: values[columns["body"] == number] for name, values in columns.items()}, units[0]


def _columns(path: Path) -> tuple[dict[str, Array], str | None]:
    with naming(path):
        table = PointTable(path, ["body"])
        wanted = {name: table.found[name] for name in OUTLINE_COLUMNS if name in table.found}
        if not {"x", "y"} <= set(wanted):
            if table.layout.width not in (2, 3) or wanted:
                raise InputError(f"{table.layout.width} columns, but none named x and y; outlines need t,x,y")
            wanted = {name: index for index, name in enumerate("txy"[-table.layout.width :])}
        rows = table.rows(wanted)
        names = list(wanted)
        if not table.found and len(names) == 3 and not np.ptp(rows[:, 2]):  # x, y and the z of the plane
            names = ["x", "y"]
        return dict(zip(names, rows.T, strict=False)), converted_unit(table.units(wanted))


def _frame_numbers(files: list[Path]) -> Array:
    """Frames that skip a number are refused later, once it is known how many the vectors have."""
    numbers = np.array([float(([0, *re.findall(r"[0-9]+", file.stem)])[-1]) for file in files])
    return numbers if (np.diff(numbers) > 0).all() else np.arange(len(files), dtype=float)


def holds_mesh(path: Path) -> bool:
    return path.suffix.lower() in (*MESH_SUFFIXES, ".npz")


def read_mesh(path: Path) -> dict[str, Array]:
    """The vertices and the faces. A run's own copy of a mesh is an archive of those two."""
    with naming(path):
        if not holds_mesh(path):
            raise InputError(f"a mesh is read from a file that ends in {', '.join(MESH_SUFFIXES)}")
        require_within(path.stat().st_size, MOST_MESH_BYTES, "bytes")
        if path.suffix == ".npz":
            if not {"vertices", "faces"} <= (arrays := read_arrays(path)).keys():
                raise InputError("holds no arrays 'vertices' and 'faces'")
            return arrays
        import trimesh

        with decoding("a mesh"), path.open("rb") as file:
            mesh = trimesh.load_mesh(file, file_type=path.suffix[1:].lower(), process=False)
        require_within(len(mesh.faces), MOST_FACES, "faces")
        if not len(mesh.faces) or not np.isfinite(mesh.vertices).all() or not mesh.area > 0:
            raise InputError("holds no finite triangles; it is cut short, damaged or not a mesh")
        # An STL file repeats each corner for every face, in single precision.
        corners = mesh.triangles.reshape(-1, 3)
        shares = (corners - corners.min(axis=0)) / np.ptp(corners, axis=0).max()
        cells = np.round(shares * 1e6).astype(np.int64)
        _, first, faces = np.unique(cells @ (1 << 42, 1 << 21, 1), return_index=True, return_inverse=True)
        faces = faces.reshape(-1, 3)
        faces = faces[np.sort(np.unique(np.sort(faces), axis=0, return_index=True)[1])]
        return {"vertices": corners[first], "faces": faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]}
