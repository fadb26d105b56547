import io
import tracemalloc
import zipfile

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.io import savemat

from app.data import DataSettings, Observations
from app.data.formats import read_tables
from app.data.reading import read_observations, read_truth
from app.errors import InputError

AXES = {"t": np.array([0.0, 0.5, 1.0, 1.5]), "y": np.linspace(1, 0, 5), "x": np.linspace(0, 2, 6)}


def arrays(order="tyx", axes=AXES):
    full = dict(zip(order, np.meshgrid(*(axes[name] for name in order), indexing="ij"), strict=True))
    return full | {"u": full["x"] + 10 * full["t"], "v": full["y"] ** 2}


def assert_right(observations, count=120, metres=1.0):
    t, x, y = (observations.points / [1, metres, metres]).T
    assert len(observations) == count and (np.diff(t) >= 0).all()
    np.testing.assert_allclose(observations.velocity, np.column_stack([x + 10 * t, y**2]), atol=1e-6)


@pytest.mark.parametrize("order", ["tyx", "txy", "yxt", "xyt"])
@pytest.mark.parametrize("coordinates", ["axes", "mesh", "flat"])
@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_arrays_in_any_order(tmp_path, order, coordinates, suffix):
    data = arrays(order)
    if coordinates == "axes":
        data |= AXES
    elif coordinates == "mesh":
        data |= {"t": AXES["t"]} | {name: data[name].take(0, order.index("t")) for name in "xy"}
    else:
        data = {name: values.ravel() for name, values in data.items()}
    path = tmp_path / f"a.{suffix}"
    np.savez(path, **data) if suffix == "npz" else savemat(path, data)
    assert_right(read_observations(path))


def test_a_square_grid_follows_the_axes_setting(tmp_path):
    axes = AXES | {"y": np.linspace(1, 0, 6)}
    np.savez(tmp_path / "a.npz", **arrays("txy", axes) | axes)
    assert_right(read_observations(tmp_path / "a.npz", DataSettings(axes="txy")), 144)


def test_arrays_without_times_need_the_interval(tmp_path):
    data = arrays() | AXES
    np.savez(tmp_path / "a.npz", **{name: data[name] for name in "xyuv"})
    with pytest.raises(InputError, match="frame_interval"):
        read_observations(tmp_path / "a.npz")
    assert_right(read_observations(tmp_path / "a.npz", DataSettings(frame_interval=0.5)))


def test_raissi_layout_gives_pressure_only_as_truth(tmp_path, measured):
    data = {name: values.reshape(30, 4) for name, values in arrays("yxt").items()}
    stacked = {"X_star": np.column_stack([data["x"][:, 0], data["y"][:, 0]]), "t": AXES["t"][:, None]}
    savemat(
        tmp_path / "a.mat", stacked | {"U_star": np.stack([data["u"], data["v"]], 1), "p_star": data["t"]}
    )
    assert_right(read_observations(tmp_path / "a.mat"))
    truth = read_truth(tmp_path / "a.mat", measured)
    assert truth.names == ("u", "v", "p")
    np.testing.assert_array_equal(truth["p"], truth.points[:, 0])


def test_truth_takes_decorated_names_and_units(write, measured):
    path = write("a.csv", "x_test [mm],y_test [mm],t_test,p_test [kPa]\n1,2,3,4\n5,6,7,nan\n")
    truth = read_truth(path, measured, DataSettings(columns={"x": "another name"}))
    assert truth.points.tolist() == [[3, 1e-3, 2e-3]] and truth["p"].tolist() == [4000]
    with pytest.raises(InputError, match="no times"):
        read_truth(write("b.csv", "x,y,p\n1,2,3\n"), measured)


def test_mat_structs_cells_and_version_7_3(tmp_path):
    data = arrays("yxt")
    savemat(tmp_path / "struct.mat", {"piv": data | AXES})
    assert_right(read_observations(tmp_path / "struct.mat"))

    cells = {name: np.empty((4, 1), object) for name in ("x", "y", "u_original", "v_original")}
    for name, cell in cells.items():
        for frame in range(4):
            cell[frame, 0] = data[name[0]][..., frame]
    savemat(tmp_path / "cells.mat", cells | {"units": "[m] respectively [m/s]"})
    pivlab = read_observations(tmp_path / "cells.mat", DataSettings(frame_interval=0.5))
    assert_right(pivlab)
    assert pivlab.provenance.si_units

    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        for name, values in data.items():
            file[name] = values.T
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_right(read_observations(tmp_path / "new.mat"))


def write_netcdf(path, coordinates=True, kind="NETCDF4"):
    with netCDF4.Dataset(path, "w", format=kind) as file:
        for name, unit in {"t": "seconds since 2020-01-01", "x": "mm", "y": "millimetres"}.items():
            file.createDimension(name, len(AXES[name]))
            if coordinates:
                file.createVariable(name, "f8", name)[:] = AXES[name]
                file[name].units = unit
        for name, order in {"u": "xty", "v": "tyx"}.items():
            file.createVariable(name, "f8", tuple(order), fill_value=-1.0)[:] = arrays(order)[name]
            file[name].units = "m s-1"
        file["u"][0, 0, 0] = np.ma.masked
    return path


def test_netcdf_follows_dimensions_units_and_fill_values(tmp_path):
    assert_right(read_observations(write_netcdf(tmp_path / "a.nc")), 119, metres=1e-3)
    with pytest.raises(InputError, match="no column or variable for x, y"):
        read_observations(write_netcdf(tmp_path / "b.nc", coordinates=False))


@pytest.mark.parametrize("suffix", ["vtk", "vtu"])
@pytest.mark.parametrize("at_cells", [False, True])
def test_vtk(tmp_path, write, suffix, at_cells):
    pyvista = pytest.importorskip("pyvista")
    mesh = pyvista.ImageData(dimensions=(6, 5, 1)).cast_to_unstructured_grid()
    x, y, z = (mesh.cell_centers() if at_cells else mesh).points.T
    (mesh.cell_data if at_cells else mesh.point_data)["U"] = np.column_stack([x + 5, y**2, z])
    mesh.field_data["TimeValue"] = [0.5]
    mesh.save(path := tmp_path / f"a.{suffix}")
    assert_right(read_observations(path), len(x))
    with pytest.raises(InputError, match=f"cut.{suffix}"):
        read_observations(write(f"cut.{suffix}", path.read_bytes()[:-150]))


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.nc", "classic.nc"])
@pytest.mark.parametrize("kept", [0.5, 0.98])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    if name.endswith(".nc"):
        write_netcdf(path, kind="NETCDF4" if name == "a.nc" else "NETCDF3_CLASSIC")
    else:
        np.savez(path, **arrays()) if name == "a.npz" else savemat(path, arrays())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"{name}: cut short"):
        read_observations(path)


def test_pickles_and_mismatched_shapes_are_refused(tmp_path):
    np.savez(tmp_path / "a.npz", **arrays() | {"u": np.array([{}], object)})
    with pytest.raises(InputError, match="never loaded"):
        read_observations(tmp_path / "a.npz")
    np.savez(tmp_path / "b.npz", **arrays() | {"x": np.arange(7)})
    with pytest.raises(InputError, match=r"do not fit.*x \(7,\)"):
        read_observations(tmp_path / "b.npz")


def test_declared_sizes_are_refused_before_loading(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2}
    )
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name in "xyuv":
            archive.writestr(f"{name}.npy", header.getvalue())
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 10**6)
        file.createDimension("m", 10**6)
        for name in "xyuv":
            file.createVariable(name, "f4", ("n", "m"), chunksizes=(8, 8))
    for name in ("a.npz", "a.nc"):
        with pytest.raises(InputError, match="exceed the limit"):
            read_observations(tmp_path / name)


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.nc", "a.h5"])
def test_too_many_vectors_are_refused_before_any_is_loaded(tmp_path, monkeypatch, name):
    data = {"x": np.arange(1000.0), "y": np.arange(1000.0)} | dict.fromkeys("uv", np.zeros((1000, 1000)))
    path = tmp_path / name
    if name in ("a.npz", "a.mat"):
        np.savez(path, **data) if name == "a.npz" else savemat(path, data)
    elif name == "a.nc":
        xr.Dataset({role: (role if role in "xy" else ("y", "x"), data[role]) for role in data}).to_netcdf(
            path
        )
    else:
        write_hdf5(path, data)
    monkeypatch.setattr("app.data.formats.variables.MAX_VECTORS", 900_000)
    tracemalloc.start()
    with pytest.raises(InputError, match="exceed the limit"):
        read_observations(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data["u"].nbytes / 2


@pytest.fixture
def small_blocks(monkeypatch):
    for module in ("containers", "variables"):
        monkeypatch.setattr(f"app.data.formats.{module}.RECORD_BLOCK", 40)


@pytest.mark.parametrize(
    ("form", "tables"), [("grid", 4), ("time last", 4), ("rows", 3), ("shuffled rows", 1), ("masked", 1)]
)
def test_a_long_record_is_read_in_blocks_of_whole_frames(tmp_path, small_blocks, form, tables):
    data = arrays("yxt" if form == "time last" else "tyx")
    data["u"][data["t"] == 0.5] = data["v"][data["t"] == 0.5] = -9999
    if "rows" in form:
        order = np.random.default_rng(0).permutation(120) if "shuffled" in form else slice(None)
        data = {role: values.ravel()[order] for role, values in data.items()}
    else:
        data |= AXES | ({"mask": np.zeros_like(data["u"])} if form == "masked" else {})
    np.savez_compressed(path := tmp_path / "a.npz", **data)
    assert len(read_tables(path, DataSettings(), ("x", "y", "u", "v"))) == tables
    assert_right(observations := read_observations(path), 90)
    assert observations.provenance.rejected == {"fill value": 30}


def test_damage_in_the_last_block_is_noticed(tmp_path, small_blocks):
    data = arrays() | AXES
    data["u"][-1, -1, -1] = 123.0
    np.savez(path := tmp_path / "a.npz", **data)
    path.write_bytes(path.read_bytes().replace(np.float64(123).tobytes(), np.float64(124).tobytes()))
    with pytest.raises(InputError, match="CRC"):
        read_observations(path)


def test_a_compressed_cell_array_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    cells = np.empty(2, object)
    cells[:] = [np.zeros((100, 100)), np.zeros((100, 100))]
    savemat(tmp_path / "a.mat", dict.fromkeys("xyuv", cells), do_compression=True)
    monkeypatch.setattr("app.data.formats.matlab.MAX_VECTORS", 15_000)
    with pytest.raises(InputError, match="values in 'x' exceed the limit"):
        read_observations(tmp_path / "a.mat")


def dataset(order="tyx"):
    data = arrays(order)
    return xr.Dataset({name: (tuple(order), data[name]) for name in "uv"}, AXES)


START = np.datetime64("2024-05-01T10:00:00", "ns")
ELAPSED = (AXES["t"] * 1000).astype("timedelta64[ms]")


def test_netcdf_files_count_from_the_earliest_epoch(tmp_path):
    whole = dataset().assign_coords(t=START + ELAPSED)
    whole.x.attrs["units"], whole.u.attrs["units"] = "m", "m/s"
    whole.isel(t=[2, 3]).to_netcdf(tmp_path / "a1.nc")
    whole.isel(t=[0, 1, 2]).to_netcdf(tmp_path / "a2.nc")
    assert_right(read_observations(tmp_path))
    with netCDF4.Dataset(tmp_path / "a1.nc", "a") as file:
        file["t"].units = file["t"].units.partition("since")[0] + "since 2024-05-01 12:00:01 +02:00"
    assert_right(read_observations(tmp_path))
    with netCDF4.Dataset(tmp_path / "a1.nc", "a") as file:
        file["t"].units = "seconds since the trigger"
    assert read_observations(tmp_path / "a1.nc").times.tolist() == [0, 500]
    with pytest.raises(InputError, match=r"a2\.nc: .*'the trigger'"):
        read_observations(tmp_path)


def test_a_truth_is_counted_from_the_epoch_of_the_data(tmp_path):
    whole = dataset().assign_coords(t=START + ELAPSED)
    whole.x.attrs["units"], whole.u.attrs["units"] = "m", "m/s"
    whole.to_netcdf(tmp_path / "data.nc")
    whole.isel(t=[2, 3]).to_netcdf(tmp_path / "truth.nc")
    data = read_observations(tmp_path / "data.nc")
    np.savez(tmp_path / "stored.npz", **data.stored())
    stored = Observations.from_stored(dict(np.load(tmp_path / "stored.npz")), data.space)
    for source in (tmp_path / "truth.nc", whole.isel(t=[2, 3])):
        assert_right(read_truth(source, stored), 60)


def test_a_netcdf_unit_that_is_not_understood_is_named(tmp_path):
    with netCDF4.Dataset(write_netcdf(tmp_path / "a.nc"), "a") as file:
        file["x"].units = "degrees_east"
    with pytest.raises(InputError, match="degrees_east"):
        read_observations(tmp_path / "a.nc")


def write_hdf5(path, datasets, attributes=None):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
        for name, values in (attributes or {}).items():
            file[name].attrs.update(values)
    return path


def test_hdf5_datasets_may_lie_in_any_group(tmp_path):
    data = arrays() | AXES
    datasets = {f"{'flow' if name in 'uv' else 'grid'}/{name}": data[name] for name in data}
    units = {"grid/x": {"units": np.bytes_("mm")}, "flow/u": {"Unit": "m/s"}}
    assert_right(read_observations(write_hdf5(tmp_path / "a.h5", datasets, units)), metres=1e-3)

    path = write_hdf5(tmp_path / "b.hdf5", datasets | {"raw/u": -data["u"], "raw/v": -data["v"]})
    with pytest.raises(InputError, match=r"flow/u.*raw/u"):
        read_observations(path)
    assert_right(read_observations(path, DataSettings(columns={"u": "flow/u", "v": "flow/v"})))


@pytest.mark.parametrize("clock", ["attribute", "dataset", "number"])
def test_numbered_hdf5_groups_are_frames(tmp_path, clock):
    data = arrays()
    datasets = {f"step{8 + index}/{name}": data[name][index] for index in range(4) for name in "uv"}
    datasets |= {name: AXES[name] for name in ("txy" if clock == "dataset" else "xy")}
    times = {f"step{8 + index}": {"time": t} for index, t in enumerate(AXES["t"]) if clock == "attribute"}
    settings = DataSettings(frame_interval=0.5 if clock == "number" else None)
    assert_right(read_observations(write_hdf5(tmp_path / "a.h5", datasets, times), settings))


def write_pivlab(path, frames, units, new):
    """Each frame maps PIVlab's names to arrays; what it lacks is saved as an empty cell."""
    names = {name for frame in frames for name in frame} | {"u_component", "v_component", "u_smoothed"}
    cells = {name: np.empty((len(frames), 1), object) for name in names}
    for name, cell in cells.items():
        for index, frame in enumerate(frames):
            cell[index, 0] = frame.get(name, np.empty((0, 0)))
    if not new:
        savemat(path, cells | {"units": units})
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        file["units"] = np.array([[ord(letter)] for letter in units], "u2")
        file["units"].attrs["MATLAB_class"] = np.bytes_("char")
        for name, cell in cells.items():
            references = file.create_dataset(name, (1, len(frames)), h5py.ref_dtype)
            for index, values in enumerate(cell[:, 0]):
                stored = file.create_dataset(
                    f"#refs#/{name}{index}", data=values.T if values.size else [0, 0]
                )
                stored.attrs.update({} if values.size else {"MATLAB_empty": 1})
                references[0, index] = stored.ref
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


@pytest.mark.parametrize("new", [False, True])
def test_pivlab_frames_take_their_validation_where_they_have_one(tmp_path, new):
    data = arrays() | {"typevector": np.ones((4, 5, 6))}
    frames = [
        {name if name in "xy" else f"{name}_original": data[name][i] for name in data} for i in range(4)
    ]
    frames[1] = {}
    frames[2] |= {f"{name}_filtered": data[name][2].copy() for name in ("u", "v", "typevector")}
    frames[2]["u_original"] = frames[2]["u_original"] + 99
    frames[2]["typevector_filtered"][0, :3] = 0, 2, 3
    path = write_pivlab(tmp_path / "a.mat", frames, "[m] respectively [m/s]", new)
    assert_right(read_observations(path, DataSettings(frame_interval=0.5)), 88)

    write_pivlab(path, frames[:1], "[px] respectively [px/frame]", new)
    with pytest.raises(InputError, match="pixel_size"):
        read_observations(path)
    assert_right(read_observations(path, DataSettings(pixel_size=0.1, pulse_separation=0.1)), 30, metres=0.1)


def vtk_frame(time, origin=0):
    mesh = pytest.importorskip("pyvista").ImageData(dimensions=(6, 5, 1), origin=(origin, 0, 0))
    x, y, z = mesh.points.T
    mesh.point_data["U"] = np.column_stack([x + 10 * time, y**2, z])
    return mesh


def collection(files):
    entries = "".join(f'<DataSet timestep="{time}" file="{name}"/>' for name, time in files.items())
    return f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>'


def test_a_vtk_collection_gives_its_files_their_times(tmp_path, write):
    for name, time in {"late.vti": 2.5, "early.vti": 0.25}.items():
        vtk_frame(time).save(tmp_path / name)
    path = write("a.pvd", collection({"late.vti": 2.5, "early.vti": 0.25}))
    assert_right(read_observations(path), 60)
    assert_right(read_observations(tmp_path), 60)
    (tmp_path / "late.vti").unlink()
    with pytest.raises(InputError, match=r"a\.pvd: lists late\.vti, which is missing"):
        read_observations(path)


@pytest.mark.parametrize(("name", "cause"), [("a.pvd", "lists itself"), ("b.pkl", "not a VTK mesh")])
def test_a_vtk_collection_opens_only_meshes(write, name, cause):
    pytest.importorskip("pyvista")
    write("b.pkl", "anything")
    with pytest.raises(InputError, match=cause):
        read_observations(write("a.pvd", collection({name: 0})))


def test_vtk_blocks_make_one_frame_without_their_boundaries(tmp_path, write):
    pyvista = pytest.importorskip("pyvista")
    wall = pyvista.Line()
    wall.point_data["U"] = np.zeros((2, 3))
    blocks = pyvista.MultiBlock(
        [vtk_frame(0.5), vtk_frame(0.5, 5), pyvista.MultiBlock([wall, pyvista.Plane()])]
    )
    blocks.field_data["TimeValue"] = [0.5]
    blocks.save(tmp_path / "a.vtm")
    assert_right(read_observations(tmp_path / "a.vtm"), 55)
    assert_right(read_observations(write("a.pvd", collection({"a.vtm": 0.5}))), 55)
    next(tmp_path.glob("a/*.vti")).unlink()
    with pytest.raises(InputError, match="which is missing"):
        read_observations(tmp_path / "a.vtm")


def test_a_vtk_mesh_is_measured_by_its_header(write):
    head = "# vtk DataFile Version 3.0\na\nBINARY\nDATASET POLYDATA\nPOINTS 300000000 float\n"
    with pytest.raises(InputError, match="300,000,000 points exceed"):
        read_observations(write("a.vtk", head))


def table_of(data):
    (table,) = read_tables(data, DataSettings(), ("x", "y", "u", "v"))
    return table


@pytest.mark.parametrize("times", [AXES["t"], ELAPSED, START + ELAPSED])
@pytest.mark.parametrize(
    "convert",
    [
        lambda data: data,
        lambda data: data.to_dataframe(),
        lambda data: data.to_dataframe().reset_index().convert_dtypes(),
        lambda data: {name: data[name] for name in data.variables},
        lambda data: {name: data[name].values.tolist() for name in "xyuv"} | {"t": data.t.values},
    ],
)
def test_data_in_memory_reads_as_a_file_does(times, convert):
    assert_right(read_observations(convert(dataset("xyt").assign_coords(t=times))))


def test_the_callers_arrays_are_left_as_they_are(measured):
    data = {name: values.ravel() for name, values in arrays().items()}
    for values in data.values():
        values.flags.writeable = False
    settings = DataSettings(y_down=True, length_unit="mm", velocity_unit="mm/s")
    for read in (read_observations(data, settings), read_truth(data, measured, settings)):
        np.testing.assert_allclose(read["v"], -1e-3 * data["v"])
    assert not np.shares_memory(read_observations(data).values, data["u"])


def test_a_pivpy_dataset_keeps_its_units_flags_and_frames():
    data = dataset("yxt").assign(chc=lambda data: xr.ones_like(data.u))
    early = data.assign_attrs(variables=["X", "Y", "U", "V"], units=["mm", "mm", "m/s", "m/s"])
    assert [table_of(early).units[role] for role in "xu"] == ["mm", "m/s"]
    for name, unit in (dict.fromkeys("xyuv", "pix") | {"t": "frame"}).items():
        data[name].attrs["units"] = unit
    table = table_of(data)
    assert set(table.columns) == {*"xyuv", "frame", "chc"} and table.units["u"] == "pix"
    renamed = table_of(data.rename(x="grid_n", y="grid_z", u="velocity_n", v="velocity_s"))
    assert renamed.units == table.units


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros((3, 4)), "does not name its columns"),
        (None, "NoneType is not a path"),
        (dataset().u, "DataArray is not a path"),
        ([dataset(), dataset()], "only files can be listed"),
        (dataset().drop_vars("v"), "no column or variable for v"),
        (dataset().expand_dims(camera=2), "dimension 'camera'"),
        (arrays() | {"x": np.arange(7)}, r"do not fit.*x \(7,\)"),
        (arrays() | {"x": [[1, 2], [3]]}, "rows of 'x' differ"),
        (pd.DataFrame([[1, 2, "a", 4]], columns=list("xyuv")), "'u' does not hold real numbers"),
        (pd.DataFrame([[1, 2, 3, 4, 5]], columns=list("xyuvv")), "two columns are named 'v'"),
    ],
)
def test_wrong_data_in_memory_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=f"^data: .*{cause}"):
        read_observations(data)
