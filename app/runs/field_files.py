"""Writes fields on a grid, a frame at a time: as NetCDF, and as a VTK series for ParaView."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, tostring

import netCDF4
import numpy as np

from ..arrays import Array
from ..files import replacing
from ..training.task import FieldSeries, SurfaceMesh


def write_fields(series: FieldSeries, netcdf: Path, vtk: Path) -> None:
    (clock, times), *axes = series.axes.items()
    dimensions = {clock: times, **dict(reversed(axes))}
    with (
        replacing(netcdf) as partial,
        replacing(vtk) as folder,
        netCDF4.Dataset(partial, "w", format="NETCDF3_64BIT_OFFSET") as dataset,
    ):
        folder.mkdir()
        # The whole header comes first, since each later addition to it would move every frame in the file.
        dataset.setncatts(series.attributes[""])
        dataset.set_fill_off()
        for name, values in dimensions.items():
            dataset.createDimension(name, None if name == clock else len(values))
            dataset.createVariable(name, "f8", (name,)).setncatts(series.attributes[name])
        for index, frame in enumerate(series.frames):
            if index == 0:
                for name, values in frame.items():
                    fill = np.nan if values.dtype.kind == "f" else None
                    dataset.createVariable(name, values.dtype, tuple(dimensions), fill_value=fill)
                    dataset[name].setncatts(series.attributes[name])
            for name, values in frame.items():
                dataset[name][index] = values.reshape(dataset[name].shape[1:])
            _write_vtr(folder / f"frame-{index:05d}.vtr", dict(axes), frame)
        for name, values in dimensions.items():
            dataset[name][:] = values
        _write_pvd(folder / "fields.pvd", times, "frame-{:05d}.vtr")
        for index, mesh in enumerate(series.surfaces):
            _write_vtp(folder / f"surface-{index:05d}.vtp", mesh)
        if series.surfaces:
            _write_pvd(folder / "surface.pvd", times, "surface-{:05d}.vtp")


def _write_vtr(path: Path, axes: dict[str, Array], frame: Mapping[str, Array]) -> None:
    components = [frame[name] for name in "uvw"[: len(axes)]]
    axes = axes | {"z": axes.get("z", np.zeros(1))}
    extent = " ".join(f"0 {len(values) - 1}" for values in axes.values())
    data = {"velocity": np.column_stack([*components, np.zeros_like(frame["u"])][:3])}
    data |= {name: values for name, values in frame.items() if name not in list("uvw"[: len(components)])}
    groups = {"PointData": data, "Coordinates": axes}
    _write_piece(path, "RectilinearGrid", {"WholeExtent": extent}, {"Extent": extent}, groups)


def _write_vtp(path: Path, mesh: SurfaceMesh) -> None:
    sizes = {"NumberOfPoints": str(len(mesh.vertices)), "NumberOfPolys": str(len(mesh.faces))}
    cells = {"connectivity": mesh.faces.ravel(), "offsets": 3 * np.arange(1, len(mesh.faces) + 1)}
    groups = {"PointData": mesh.fields, "Points": {"points": mesh.vertices}, "Polys": cells}
    _write_piece(path, "PolyData", {}, sizes, groups)


def _write_piece(
    path: Path,
    kind: str,
    whole: dict[str, str],
    sizes: dict[str, str],
    groups: Mapping[str, Mapping[str, Array]],
) -> None:
    """The arrays are appended to the XML one at a time, so that a volume is never held twice."""
    root = Element("VTKFile", type=kind, version="1.0", byte_order="LittleEndian", header_type="UInt64")
    piece, offset = SubElement(SubElement(root, kind, whole), "Piece", sizes), 0
    for title, arrays in groups.items():
        group = SubElement(piece, title)
        for name, values in arrays.items():
            layout = {
                "type": values.dtype.name.capitalize(),
                "NumberOfComponents": str(prod(values.shape[1:])),
            }
            SubElement(group, "DataArray", layout, Name=name, format="appended", offset=str(offset))
            offset += 8 + values.nbytes
    with path.open("wb") as file:
        file.write(tostring(root).removesuffix(b"</VTKFile>") + b'<AppendedData encoding="raw">_')
        for values in (values for arrays in groups.values() for values in arrays.values()):
            file.write(values.nbytes.to_bytes(8, "little"))
            file.write(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
        file.write(b"\n</AppendedData></VTKFile>")


def _write_pvd(path: Path, times: Array, pattern: str) -> None:
    root = Element("VTKFile", type="Collection", version="0.1")
    collection = SubElement(root, "Collection")
    for index, time in enumerate(times.tolist()):
        SubElement(collection, "DataSet", timestep=repr(time), file=pattern.format(index))
    ElementTree(root).write(path)
