"""Turbulent means, walls, references and axisymmetric flows, against closed forms."""

import logging

import numpy as np
import pandas as pd
import pytest

import app as wakelens
from app.data import Observations
from app.errors import InputError
from app.flow.boundary_layer import BoundaryLayer
from app.flow.cases import reconstruct_request
from app.flow.flow import Flow
from app.flow.model import blueprint
from app.flow.points import vortex_weights
from app.flow.preparation import prepare
from app.flow.reference import reference_level
from app.flow.scales import correlation_lengths
from app.geometry import Space
from app.geometry.space import lattice, norm
from app.physics.exact import HillsVortex, JoukowskiAirfoil
from tests.flow.test_forces import changed, flow_of, levels, loads_of
from tests.support import CYLINDER, SMALL, sampled

STEADY = {"steady": True}
CIRCLE = {"shape": "circle", "diameter": 1.0}


def vectors(fields, x, y, names="uv"):
    x, y = lattice([np.linspace(*x), np.linspace(*y)]).T
    return pd.DataFrame({"x": x, "y": y} | dict(zip(names, fields(0 * x, x, y), strict=False)))


def stream_function(x, y):
    return y - 0.08 * np.exp(-3 * y) * np.cos(3 * x)


def wavy(t, x, y):
    """Potential flow over a wavy wall, with isotropic stresses k that vanish on it and lower p by k."""
    decay, height = 0.24 * np.exp(-3 * y), stream_function(x, y)
    u, v = 1 + decay * np.cos(3 * x), -decay * np.sin(3 * x)
    k = 0.1 * (1.2 + np.sin(2 * x)) * (height / 0.15) ** 2 * np.exp(-((height / 0.15) ** 2))
    return u, v, k, k, 0 * k, (1 - u * u - v * v) / 2 - k


def wavy_wall():
    x, y = np.linspace(-3, 3, 301), np.zeros(301)
    for _ in range(30):
        y -= stream_function(x, y)
    return np.column_stack([x, y])


def wavy_piv():
    """The solid is not masked and holds noise, and a third of the vectors along the wall are false."""
    table = vectors(wavy, (-1.2, 1.2, 97), (-0.15, 0.9, 43), ("u", "v", "uu", "vv", "uv"))
    rng, height = np.random.default_rng(0), stream_function(table["x"], table["y"])
    table[["u", "v"]] += rng.normal(0, 0.003, (len(table), 2))
    false = (height < 0) | ((height < 0.03) & (rng.random(len(table)) < 1 / 3))
    table.loc[false, ["u", "v"]] = rng.normal(0, 0.4, (false.sum(), 2))
    return table


def wavy_tables(**more):
    fluid = {"viscosity": 1e-6, "density": 1000.0}
    return {
        "data": STEADY,
        "fluid": fluid,
        "wall": {"vertices": wavy_wall().tolist()},
        "reference": {"velocity": 1.0},
    } | more


def prepared(table, **tables):
    return prepare(reconstruct_request(None, None, None, tables), table)


def flow_from(results):
    return Flow(
        results.settings, Observations.from_stored(results.arrays["observations"], Space(clock=False))
    )


def test_false_vectors_in_a_flow_without_vortices_do_not_draw_the_training_to_them():
    weights = vortex_weights(flow_from(prepared(wavy_piv(), **wavy_tables())))
    assert weights.sum() == pytest.approx(1) and np.sort(weights)[-30:].sum() < 0.12


@pytest.mark.usefixtures("coarse_results")
def test_a_turbulent_mean_over_a_wall_gives_its_cp_against_the_free_stream(tmp_path):
    run = wakelens.reconstruct(
        wavy_piv(), out=tmp_path / "run", **wavy_tables(training=SMALL | {"steps": 1500})
    )
    surface = run.surface
    assert surface["x"].min() == pytest.approx(-1.2, abs=0.03) and surface["x"].max() == pytest.approx(
        1.2, abs=0.03
    )
    assert np.sqrt(np.mean((surface["cp"] - 2 * wavy(0, surface["x"], surface["y"])[-1]) ** 2)) < 0.02
    assert set(surface["reference"]) == {"free-stream"} and surface["shear"].isna().all()

    # The stresses lower the pressure by up to 0.16 in Cp, a little above the wall.
    probes = vectors(wavy, (-1, 1, 21), (0.15, 0.25, 3), ("u", "v", "uu", "vv", "uv", "p"))
    predicted = run.predict(probes[["x", "y"]])
    np.testing.assert_allclose(predicted["p"] / 1000, probes["p"], atol=0.012)
    np.testing.assert_allclose(predicted["vv"], probes["vv"], atol=0.006)
    assert np.isnan(run.predict({"x": [0.0], "y": [0.0]})["p"]).all()

    assert run.forces["fy"].isna().all()
    assert run.forces["fy_partial"][0] == pytest.approx(-np.trapezoid(surface["p"], surface["x"]), abs=3)
    assert run.verdict.level == "good"
    assert "against the free stream" in run.task.page().summary[0]
    assert "partial" in run.folder.report.read_text(encoding="utf-8")


@pytest.mark.usefixtures("without_figures", "coarse_results")
def test_hills_vortex_gives_its_pressure_from_one_side_of_the_axis(tmp_path):
    table = vectors(HillsVortex().fields, (-2, 2, 81), (0.025, 2, 40), "uvp")
    run = wakelens.reconstruct(
        table.drop(columns="p"),
        out=tmp_path / "run",
        truth=table,
        data=STEADY | {"symmetry_axis": 0.0},
        fluid={"viscosity": 1e-6},
        training=SMALL | {"steps": 1500},
    )
    assert run.metrics["accuracy"]["rRMSE"]["p"] < 3


@pytest.mark.usefixtures("without_drawing", "coarse_results")
def test_a_pipe_gives_hagen_poiseuilles_pressure_drop_and_friction(tmp_path):
    table = vectors(lambda t, x, y: (1 - (y - 2) ** 2, 0 * x), (0, 3, 40), (2.02, 2.98, 25))
    (taps := tmp_path / "taps.csv").write_text("x,y,p\n0.5,3,9.6\n1.5,3,8.8\n2.5,3,8.0\n")
    run = wakelens.reconstruct(
        table,
        out=tmp_path / "run",
        data=STEADY | {"symmetry_axis": 2.0},
        fluid={"viscosity": 0.1, "density": 2.0},
        wall={"vertices": [[-1, 3], [4, 3]]},
        pressure={"taps": taps},
        training=SMALL | {"steps": 1000},
    )
    np.testing.assert_allclose(run.predict({"x": [0.0, 3.0], "y": 2.3})["p"], [10, 7.6], atol=0.04)
    assert run.surface["shear"].median() == pytest.approx(0.4, rel=0.03)
    assert (
        run.forces["fx_partial"][0] == pytest.approx(2.4 * np.pi, rel=0.03)
        and run.forces["fy_partial"][0] == 0
    )
    assert run.metrics["taps"]["count"] == 3 and run.verdict.reasons["level"]["Taps"] == "good"
    assert str(tmp_path) not in run.folder.report.read_text(encoding="utf-8")


@pytest.mark.usefixtures("without_figures", "coarse_results")
def test_phases_repeat_exactly_and_taps_fix_each_instant(tmp_path):
    t, x, y = lattice([np.arange(10) / 10, *[np.linspace(-1.3, 1.3, 36)] * 2]).T
    u, v, _ = np.where(np.hypot(x - 0.01 * np.cos(2 * np.pi * t), y) < 0.5, np.nan, CYLINDER.fields(t, x, y))
    times = np.arange(40) / 40

    def true_pressure(t, x, y):
        return CYLINDER.fields(t, x, y)[2] + 0.1 * np.sin(2 * np.pi * t)

    pd.DataFrame({"t": times, "x": 1.0, "y": 0.3, "p": true_pressure(times, 1.0, 0.3)}).to_csv(
        tmp_path / "taps.csv", index=False
    )
    run = wakelens.reconstruct(
        {"t": t, "x": x, "y": y, "u": u, "v": v},
        out=tmp_path / "run",
        data={"period": 1.0},
        fluid={"viscosity": CYLINDER.viscosity},
        body=CIRCLE | {"surge": {"amplitude": 0.01, "frequency": 1.0}},
        pressure={"taps": tmp_path / "taps.csv"},
        training=SMALL | {"steps": 2000},
    )
    first, later = (run.predict({"t": times + cycles, "x": -0.7, "y": 0.2}) for cycles in (0, 1000))
    np.testing.assert_allclose(later["p"], first["p"], atol=1e-5)
    np.testing.assert_allclose(first["p"], true_pressure(times, -0.7, 0.2), atol=0.03)
    assert later["supported"].all() and run.metrics["forces"]["periods"] == 1


def potential_cylinder(t, x, y):
    velocity = np.conj(1 - 0.25 / (x + 1j * y) ** 2)
    return velocity.real, velocity.imag, (1 - np.abs(velocity) ** 2) / 2


def test_half_a_cylinder_has_its_pressure_and_partial_loads(tmp_path):
    flow = flow_of(potential_cylinder, [CIRCLE], [0.0], 1e-5, hidden=lambda x, y: y < 0.07, data=STEADY)
    metrics, forces = loads_of(flow, potential_cylinder, tmp_path)
    surface = pd.read_csv(tmp_path / "surface.csv")
    assert surface["y"].min() == pytest.approx(0, abs=0.01)
    np.testing.assert_allclose(surface["cp"], 1 - 16 * surface["y"] ** 2, atol=0.01)
    assert forces["cl"].isna().all() and forces["cl_partial"][0] == pytest.approx(5 / 3, rel=0.01)
    assert levels(metrics)["Loads"] == "untested" and metrics["verdict"]["level"] == "good"


def test_a_sphere_feels_stokes_drag_by_both_methods(tmp_path):
    def creeping(t, x, y):
        r = np.hypot(x, y) / 0.5
        shared = 0.75 * (r**-3 - r**-5) * 4 * x
        return 1 - 0.75 / r - 0.25 / r**3 - shared * x, -shared * y, -1.5 * 1000 * 4 * x / r**3

    tables = {
        "data": STEADY | {"symmetry_axis": 0.0},
        "reference": {"length": 1.0, "velocity": 1.0, "area": np.pi / 4},
    }
    flow = flow_of(creeping, [CIRCLE], [0.0], 1000.0, hidden=lambda x, y: y > -0.01, **tables)
    _, forces = loads_of(flow, creeping, tmp_path)
    assert forces["cd"][0] == pytest.approx(24_000, rel=0.01) and forces["fy"][0] == forces["moment"][0] == 0
    assert forces["fx_control_volume"][0] == pytest.approx(3000 * np.pi, rel=0.01)
    assert (pd.read_csv(tmp_path / "surface.csv")["y"] < 0.1).all()


def test_a_periodic_body_in_a_stream_has_thrust_power_and_efficiency(tmp_path):
    def pushing(t, x, y):  # a pressure gradient pushes the body upstream, and resists its heave
        return 1 + 0 * x, 0 * x, 0.2 * x - np.sin(2 * np.pi * t) * y

    body = CIRCLE | {"heave": {"amplitude": 0.2, "frequency": 1.0}}
    flow = flow_of(pushing, [body], np.arange(12) / 12, 1e-6, data={"period": 1.0})
    metrics, forces = loads_of(flow, pushing, tmp_path)
    # The wall balance takes the false gradient for a residual of its layer, which scales both loads alike.
    propulsion, thrust = metrics["forces"]["propulsion"], -forces["fx"].mean()
    assert propulsion["thrust"] == pytest.approx(thrust) and propulsion[
        "thrust_coefficient"
    ] == pytest.approx(2 * thrust)
    assert propulsion["efficiency"] == pytest.approx(0.2 / (0.2 * np.pi), rel=0.01)


def test_the_stream_round_an_airfoil_is_found_in_a_small_window():
    airfoil = JoukowskiAirfoil()
    table = vectors(airfoil.fields, (-0.7, 0.7, 90), (-0.2, 0.5, 45))
    body = {"shape": "polygon", "vertices": airfoil.outline(200).tolist()}
    flow = flow_from(prepared(table, data=STEADY, fluid={"viscosity": 1e-6}, body=body))
    settings = flow.settings
    assert settings.reference.velocity == pytest.approx(1, abs=0.003) and np.nanmedian(table["u"]) > 1.05
    assert BoundaryLayer.of(flow, flow.walls[0]).slips


@pytest.mark.parametrize(
    ("fields", "kind"),
    [(potential_cylinder, "free-stream"), (lambda t, x, y: (2 - y * y, 0 * x, -x), "mean")],
)
def test_only_an_irrotational_stream_is_a_reference(fields, kind):
    flow = flow_of(fields, [CIRCLE], [0.0], data=STEADY)
    level = reference_level(flow, sampled(lambda *at: np.add(fields(*at), [[0], [0], [7]])), flow.span, None)
    assert level.kind == kind and level.offsets == pytest.approx(-7 if kind == "free-stream" else 0)


def test_scales_follow_the_flow_and_not_the_window():
    def lengths(half, angle=0.0):
        places = lattice([np.linspace(-half, half, 150)] * 2)
        along, across = (places @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T
        velocity = np.column_stack([1 + np.exp(-((along / 0.6) ** 2) - (across / 0.2) ** 2), 0 * along])
        data = Observations(np.column_stack([0 * along, places]), velocity, space=Space(clock=False))
        return correlation_lengths(data, (), 0.0)

    near, wide, turned = lengths(1.5), lengths(4), lengths(1.5, np.pi / 6)
    np.testing.assert_allclose(norm(wide), norm(near), rtol=0.2)
    np.testing.assert_allclose(norm(near), np.array([0.6, 0.2]) * np.sqrt(-2 * np.log(0.75)), rtol=0.2)
    assert turned[0, 1] / turned[0, 0] == pytest.approx(np.tan(np.pi / 6))


@pytest.mark.parametrize("order", [1, -1])
def test_a_wall_runs_either_way_and_draws_no_warning(order):
    wall = {"vertices": wavy_wall()[::order].tolist()}
    results = prepared(wavy_piv(), **wavy_tables(wall=wall))
    assert results.settings.wall[0].table.fluid == ("left" if order == 1 else "right")
    assert [check for check in results.metrics["data"]["checks"] if check["level"] != "ok"] == []


def test_the_fluids_side_is_found_in_a_flow_that_has_no_mean():
    def cells(t, x, y):
        noise = np.random.default_rng(0).normal(0, 0.5, (2, len(x)))
        return np.where(y > 0, [np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y)], noise)

    table = vectors(cells, (-np.pi, np.pi, 60), (-1, np.pi, 40))
    results = prepared(table, data=STEADY, fluid={"viscosity": 1e-6}, wall={"vertices": [[-4, 0], [4, 0]]})
    assert results.settings.wall[0].table.fluid == "left"


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"wall": {"vertices": [[-2, 0.4], [2, 0.4]]}}, "Wall 1 cuts through the flow"),
        ({"wall": {"vertices": [[0, -1], [0, 2]]}}, "Wall 1 cuts through the flow"),
        ({"wall": {"vertices": [[-2000, -100], [2000, -100]]}}, "Wall 1 lies 99.8 from the nearest vector"),
        ({"wall": {"vertices": [[0, 0], [1, 0], [1, 1], [0, 0]]}}, "open line"),
        ({"wall": {"vertices": [[0, 0], [1, 1], [1, 0], [0, 1]]}}, "crossing"),
        ({"pressure": {"taps": "no-such-taps.csv"}}, "no-such-taps.csv"),
        ({"reference": {"area": 1.0}}, "symmetry_axis"),
        (
            {"data": {"period": 0.7}, "body": CIRCLE | {"surge": {"amplitude": 1, "frequency": 1}}},
            "repeats every 1",
        ),
    ],
)
def test_a_wrong_wall_or_setting_is_refused_by_its_cause(tables, cause):
    with pytest.raises(InputError, match=cause):
        prepared(wavy_piv(), **wavy_tables(**tables))


def test_slow_rows_along_a_wall_are_left_out_and_sound_ones_kept():
    def left_out(slowing):
        table = vectors(potential_cylinder, (-1.5, 1.5, 120), (0.02, 1.2, 48))
        height = np.hypot(table["x"], table["y"]) - 0.5
        table.loc[height < 0.05, ["u", "v"]] *= slowing
        results = prepared(table[height > 0], data=STEADY, fluid={"viscosity": 1e-6}, body=CIRCLE)
        return norm(flow_from(results).observations.places).min() - 0.5

    assert left_out(1.0) < 0.005 and 0.05 < left_out(0.5) < 0.1


def test_taps_outside_the_view_are_named_and_left_out(tmp_path, caplog):
    (taps := tmp_path / "taps.csv").write_text("x,y,cp\n0,0.07,-0.4\n2.5,0,0.1\n")
    with caplog.at_level(logging.WARNING, "wakelens"):
        kept = prepared(wavy_piv(), **wavy_tables(pressure={"taps": taps})).arrays["taps"]
    assert kept["values"].tolist() == [[-200.0]] and "x = 2.5" in caplog.text
    taps.write_text("x,y,cp\n2.5,0,0.1\n")
    with pytest.raises(InputError, match="every tap lies outside the view"):
        prepared(wavy_piv(), **wavy_tables(pressure={"taps": taps}))


def test_uncertain_vectors_count_for_less():
    table = wavy_piv().assign(sigma_u=lambda table: np.where(table["x"] > 1, 0.1, 0.01), sigma_v=0.01)
    bulk = blueprint(flow_from(prepared(table, **wavy_tables(training=SMALL)))).terms[0]
    np.testing.assert_allclose(bulk.known["trust_u"], np.where(bulk.points[:, 1] > 1, 0.14, 1), atol=0.01)


def test_the_verdict_names_missing_stresses_and_a_slice():
    verdict = changed(evidence={"may_be_turbulent": True, "residual": 0.08})
    assert verdict["level"] == "caution" and "Reynolds stresses" in verdict["advice"]
    verdict = changed(data={"checks": [{"name": "out_of_plane", "level": "warning", "message": ""}]})
    assert verdict["level"] != "good" and "slice of a 3-D flow" in verdict["advice"]
