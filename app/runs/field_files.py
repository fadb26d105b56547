"""The reconstructed fields on a grid, a frame at a time: NetCDF, and a VTK series for ParaView."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import netCDF4
import numpy as np

from .. import __version__
from ..arrays import Array
from ..data.grid import Grid
from ..files import replacing
from ..geometry import inside_any
from ..physics.loads import Sample, space_time
from .flow import Flow
from .folder import RunFolder

SCATTERED_NODES = (10_000, 100_000)  # the fewest and the most of the grid that scattered data is put on
# CF's standard names for velocity and pressure each name a medium, air or sea water, so none applies.
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "t": {"long_name": "time", "standard_name": "time", "axis": "T", "units": "s"},
    "x": {"long_name": "x coordinate", "axis": "X", "units": "m"},
    "y": {"long_name": "y coordinate", "axis": "Y", "units": "m"},
    "u": {"long_name": "velocity along x", "units": "m s-1"},
    "v": {"long_name": "velocity along y", "units": "m s-1"},
    "p": {"long_name": "pressure", "units": "Pa"},
    "vorticity": {"long_name": "vorticity, dv/dx - du/dy", "units": "s-1"},
    "p_spread": {"long_name": "standard deviation of the pressure over seeds", "units": "Pa"},
    "supported": {
        "long_name": "whether the point lies in the fluid and near measured vectors",
        "standard_name": "status_flag",
        "flag_values": np.array([0, 1], np.int8),
        "flag_meanings": "unsupported supported",
    },
}
UNSTATED_UNITS = {"units": "1", "comment": "in the units of the input, which stated none"}


def output_axes(flow: Flow) -> tuple[Array, Array]:
    """The data's own grid, or for scattered data an even one of about its resolution."""
    observations = flow.observations
    places = np.vstack([observations.frame(index).points[:, 1:] for index in observations.spread_frames(4)])
    if not observations.sparse and (grid := Grid.of(places)):
        return grid.x, grid.y
    extent = np.ptp(flow.bounds[:, 1:], axis=0)
    cell = np.sqrt(extent.prod() / np.clip(extent.prod() / observations.spacing**2, *SCATTERED_NODES))
    x, y = (np.linspace(low, high, round((high - low) / cell) + 2) for low, high in flow.bounds.T[1:])
    return x, y


def write_fields(
    folder: RunFolder, flow: Flow, sample: Sample, pressure_reference: str, members: Sequence[Sample] = ()
) -> None:
    (x, y), times = output_axes(flow), flow.frame_times
    places = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    with (
        replacing(folder.fields) as partial,
        replacing(folder.vtk) as vtk,
        netCDF4.Dataset(partial, "w", format="NETCDF3_64BIT_OFFSET") as dataset,
    ):
        vtk.mkdir()
        dataset.setncatts(
            {
                "Conventions": "CF-1.11",
                "title": "Velocity and pressure reconstructed from velocity data",
                "source": f"Wakelens {__version__}",
                "pressure_reference": pressure_reference,
                "density": flow.settings.fluid.density,
            }
        )
        for name, values in (("t", times), ("y", y), ("x", x)):
            dataset.createDimension(name, None if name == "t" else len(values))
            dataset.createVariable(name, "f8", (name,))[:] = values
        for index in range(len(times)):
            frame = _frame(flow, space_time(times[index : index + 1], places), sample, members)
            for name, values in frame.items():
                if not index:
                    fill = np.nan if values.dtype.kind == "f" else None
                    dataset.createVariable(name, values.dtype, ("t", "y", "x"), fill_value=fill)
                dataset[name][index] = values.reshape(len(y), len(x))
            _write_vtr(vtk / f"frame-{index:05d}.vtr", x, y, frame)
        for name, variable in dataset.variables.items():
            variable.setncatts(_attributes(name, flow.observations.si_units))
        _write_pvd(vtk / "fields.pvd", times)


def _attributes(name: str, si_units: bool) -> dict[str, Any]:
    attributes = ATTRIBUTES[name]
    if si_units or "units" not in attributes:
        return attributes
    # A standard name would promise units that the numbers may not have.
    return {key: value for key, value in attributes.items() if key != "standard_name"} | UNSTATED_UNITS


def _frame(flow: Flow, points: Array, sample: Sample, members: Sequence[Sample]) -> dict[str, Array]:
    f, solid = sample(points), inside_any(flow.settings.body, points)
    fields = {"u": f["u"], "v": f["v"], "p": f["p"], "vorticity": f["v_x"] - f["u_y"]}
    if members:
        fields["p_spread"] = np.std([f["p"], *(member(points)["p"] for member in members)], axis=0, ddof=1)
    frame = {name: np.where(solid, np.nan, values).astype(np.float32) for name, values in fields.items()}
    return frame | {"supported": (flow.support(points) & ~solid).astype(np.int8)}


def _write_vtr(path: Path, x: Array, y: Array, frame: Mapping[str, Array]) -> None:
    def add(parent: ElementTree.Element, name: str, values: Array) -> None:
        raw = values.astype(values.dtype.newbyteorder("<")).tobytes()
        kind, components = values.dtype.name.capitalize(), str(values[0].size)
        array = ElementTree.SubElement(
            parent, "DataArray", type=kind, Name=name, format="binary", NumberOfComponents=components
        )
        array.text = base64.b64encode(len(raw).to_bytes(4, "little") + raw).decode()

    extent = f"0 {len(x) - 1} 0 {len(y) - 1} 0 0"
    root = ElementTree.Element("VTKFile", type="RectilinearGrid", version="0.1", byte_order="LittleEndian")
    piece = ElementTree.SubElement(
        ElementTree.SubElement(root, "RectilinearGrid", WholeExtent=extent), "Piece", Extent=extent
    )
    data, coordinates = (
        ElementTree.SubElement(piece, "PointData"),
        ElementTree.SubElement(piece, "Coordinates"),
    )
    add(data, "velocity", np.column_stack([frame["u"], frame["v"], np.zeros_like(frame["u"])]))
    for name in frame:
        if name not in ("u", "v"):
            add(data, name, frame[name])
    for name, values in (("x", x), ("y", y), ("z", np.zeros(1))):
        add(coordinates, name, values)
    ElementTree.ElementTree(root).write(path)


def _write_pvd(path: Path, times: Array) -> None:
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for index, time in enumerate(times.tolist()):
        ElementTree.SubElement(collection, "DataSet", timestep=repr(time), file=f"frame-{index:05d}.vtr")
    ElementTree.ElementTree(root).write(path)
