"""Writes fields on a grid, a frame at a time: as NetCDF, and as a VTK series for ParaView."""

import base64
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import netCDF4
import numpy as np

from ..arrays import Array
from ..files import replacing
from ..training.task import FieldSeries


def write_fields(series: FieldSeries, netcdf: Path, vtk: Path) -> None:
    (clock, times), *axes = series.axes.items()
    dimensions = {clock: times, **dict(reversed(axes))}
    with (
        replacing(netcdf) as partial,
        replacing(vtk) as folder,
        netCDF4.Dataset(partial, "w", format="NETCDF3_64BIT_OFFSET") as dataset,
    ):
        folder.mkdir()
        for name, values in dimensions.items():
            dataset.createDimension(name, None if name == clock else len(values))
            dataset.createVariable(name, "f8", (name,))[:] = values
        for index, frame in enumerate(series.frames):
            for name, values in frame.items():
                if not index:
                    fill = np.nan if values.dtype.kind == "f" else None
                    dataset.createVariable(name, values.dtype, tuple(dimensions), fill_value=fill)
                dataset[name][index] = values.reshape(dataset[name].shape[1:])
            _write_vtr(folder / f"frame-{index:05d}.vtr", dict(axes), frame)
        dataset.setncatts(series.attributes[""])
        for name, variable in dataset.variables.items():
            variable.setncatts(series.attributes[name])
        _write_pvd(folder / "fields.pvd", times)


def _write_vtr(path: Path, axes: dict[str, Array], frame: Mapping[str, Array]) -> None:
    def add(parent: Element, name: str, values: Array) -> None:
        raw = values.astype(values.dtype.newbyteorder("<")).tobytes()
        layout = {"type": values.dtype.name.capitalize(), "NumberOfComponents": str(values[0].size)}
        array = SubElement(parent, "DataArray", layout, Name=name, format="binary")
        array.text = base64.b64encode(len(raw).to_bytes(4, "little") + raw).decode()

    axes = axes | {"z": axes.get("z", np.zeros(1))}
    extent = " ".join(f"0 {len(values) - 1}" for values in axes.values())
    root = Element("VTKFile", type="RectilinearGrid", version="0.1", byte_order="LittleEndian")
    piece = SubElement(SubElement(root, "RectilinearGrid", WholeExtent=extent), "Piece", Extent=extent)
    data, coordinates = SubElement(piece, "PointData"), SubElement(piece, "Coordinates")
    add(data, "velocity", np.column_stack([frame["u"], frame["v"], np.zeros_like(frame["u"])]))
    for name in frame:
        if name not in ("u", "v"):
            add(data, name, frame[name])
    for name, values in axes.items():
        add(coordinates, name, values)
    ElementTree(root).write(path)


def _write_pvd(path: Path, times: Array) -> None:
    root = Element("VTKFile", type="Collection", version="0.1")
    collection = SubElement(root, "Collection")
    for index, time in enumerate(times.tolist()):
        SubElement(collection, "DataSet", timestep=repr(time), file=f"frame-{index:05d}.vtr")
    ElementTree(root).write(path)
