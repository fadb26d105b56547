"""What a run records and shows: its recipe, users' text, clock times and the attributes of `fields.nc`."""

import gc
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from fontTools.subset import Options
from matplotlib.collections import PathCollection, QuadMesh, TriMesh

from app.cli import terminal
from app.data import Observations
from app.data.observations import Provenance
from app.errors import InputError
from app.flow.animation import animation
from app.flow.cases import case_request, reconstruct_request
from app.flow.figures import Scene, fields_figure
from app.flow.flow import Flow
from app.flow.results import field_series
from app.flow.settings import FlowSettings
from app.report.style import figure_style, new_figure, save_figure
from app.report.zonal import gradient_figures
from app.runs.folder import RunFolder
from app.training.task import Results
from tests.support import write_vortex

CLOCK = 1_700_000_000.0


def test_reconstruct_records_a_recipe_only_if_its_keys_were_used(tmp_path):
    velocity, _, config, *_ = write_vortex(tmp_path, recipe="paper", steps=10)
    with pytest.raises(InputError, match="applies to --case only"):
        reconstruct_request([velocity], None, config, {})

    case = case_request(2, None, None, None, {"training": {"recipe": "paper"}})
    config = RunFolder.create(tmp_path / "case", "", case).config
    training = reconstruct_request([velocity], None, config, {"training": {"steps": 10}}).training
    assert (training.recipe, training.widths) == ("paper", (100,) * 10)
    assert (
        reconstruct_request([velocity], None, config, {"training": {"widths": [8]}}).training.recipe == "fast"
    )


@pytest.mark.parametrize("title", [r"$U_\infty_x$", r"\$5 or $6", "[/bold] :smile:"])
def test_a_title_is_text(title, tmp_path, capsys):
    with figure_style():
        for name, figure in gradient_figures({"bulk/u_first/a": np.arange(50.0)}, {"a": title}):
            save_figure(figure, tmp_path, name, ["svg"])
    assert "Oblique" not in (tmp_path / f"{name}.svg").read_text()  # the font of TeX's letters
    terminal.show(title)
    assert capsys.readouterr().out == f"{title}\n"


def test_saving_a_figure_leaves_the_host_as_it_was(tmp_path):
    dropped = Options().drop_tables
    with figure_style():
        save_figure(new_figure(2, 2).subplots().figure, tmp_path, "blank", ["pdf"])
    assert gc.isenabled()
    assert Options().drop_tables == dropped


def truth_panel(places):
    points = np.column_stack([np.zeros(len(places)), places])
    ones, lines = (("t", "y", "x"), np.ones((1, 8, 8))), np.linspace(0, 1, 8)
    fields = xr.Dataset({"u": ones, "supported": ones}, {"t": [0.0], "x": lines, "y": lines})
    maps = {"snapshot_points": points, "reference_u": points[:, 1], "predicted_u": points[:, 2]}
    figure = fields_figure(Scene(fields, [0, 1, 0, 1], [], False, "", 1.0), maps, "truth")
    return figure.axes[0].collections[0]


def test_truth_is_drawn_as_a_field_unless_it_lies_on_profiles_or_in_a_slab():
    scattered = np.random.default_rng(0).random((2000, 3))
    assert isinstance(truth_panel(np.mgrid[0:1:8j, 0:1:8j].reshape(2, -1).T), QuadMesh)
    assert isinstance(truth_panel(scattered[:, :2]), TriMesh)
    assert isinstance(truth_panel(scattered), PathCollection)
    for profiles in (1, 4):
        places = np.column_stack([scattered[:, 0] * profiles // 1 / 4, scattered[:, 1]])
        assert isinstance(truth_panel(places), PathCollection)


def test_scattered_truth_leaves_no_gaps_but_its_holes():
    places = np.random.default_rng(0).random((4000, 2))
    triangles = truth_panel(places[np.abs(places - 0.5).max(axis=1) > 0.15]).get_paths()
    covered = np.any([triangle.contains_points([(0.5, 0.5), (0.2, 0.2)]) for triangle in triangles], axis=0)
    assert covered.tolist() == [False, True]


def test_an_axis_of_clock_times_has_a_plain_offset(tmp_path):
    axes = new_figure(4, 3).subplots()
    axes.plot(CLOCK + np.arange(3), np.arange(3))
    save_figure(axes.figure, tmp_path, "clock", ["png"])
    assert axes.xaxis.get_offset_text().get_text() == "+1700000000"


@pytest.mark.parametrize("si_units", [True, False])
def test_fields_follow_cf_and_keep_their_clock_times(si_units, tmp_path):
    points = np.mgrid[0:0.5:3j, 0:1:8j, 0:1:8j].reshape(3, -1).T + np.array([CLOCK, 0, 0])
    flow = Flow(FlowSettings(), Observations(points, points[:, 1:], provenance=Provenance(si_units=si_units)))
    folder = RunFolder(tmp_path)
    model = SimpleNamespace(
        coordinates="txy", fields="uvp", sample=lambda rows, names: dict.fromkeys(names, rows[:, 1])
    )
    folder.save(Results(fields=field_series(flow, [model], "a zero")))
    with xr.open_dataset(folder.fields) as fields:
        assert fields.attrs["Conventions"].startswith("CF-")
        assert fields["t"].to_numpy().tolist() == [CLOCK, CLOCK + 0.25, CLOCK + 0.5]
        assert [fields[name].axis for name in "txy"] == ["T", "X", "Y"]
        assert all(variable.attrs["long_name"] for variable in fields.variables.values())
        assert fields["p"].units == ("Pa" if si_units else "1")
        assert np.isnan(fields["p"].encoding["_FillValue"])
        assert fields["supported"].dtype == fields["supported"].flag_values.dtype == np.int8
        assert animation(fields, [])["times"] == ["1700000000", "1700000000.25", "1700000000.5"]
