"""Loads and their verdict, with exact fields in the place of a trained model."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from app.data import Observations
from app.flow.flow import Flow
from app.flow.forces import cycle_mean, force_results
from app.flow.page import loads_table
from app.flow.preparation import assess
from app.flow.reference import DESCRIPTIONS
from app.flow.settings import FlowSettings
from app.flow.verdict import judge_flow
from app.geometry import Body
from app.geometry.motions import common_period
from app.physics.exact import StokesCylinder
from app.runs.folder import RunFolder
from tests.support import NO_PRESSURE_ERROR, sampled

STOKES = StokesCylinder(viscosity=0.05, diameter=1.0, amplitude=1e-3, frequency=1.0)
SHAKEN = {"shape": "circle", "diameter": 1.0, "surge": {"amplitude": 1e-3, "frequency": 1.0}}
SOUND = {
    "evidence": {"misfit": 0.0, "noise": 0.0, "residual": 0.01, "viscous_share": 0.1},
    "estimated_error": {"p": 1.0},
    "data": {"checks": [], "frames": 12},
    "pressure_reference": DESCRIPTIONS["mean"],
    "training": {"steps": 12_000},
    "usual": {"steps": 12_000, "physics_weight_ratio": 1.0, "paper_rules": False},
    "reference": {"length": 1.0, "velocity": 1.0},
}


def flow_of(fields, bodies, times, viscosity=0.05, half=1.2, hidden=lambda x, y: False, **tables):
    axis = np.linspace(-half, half, 61)
    points = np.stack(np.meshgrid(times, axis, axis, indexing="ij"), axis=-1).reshape(-1, 3)
    table = {"fluid": {"viscosity": viscosity}, "body": bodies, **tables}
    settings = FlowSettings.parse({"reference": {"length": 1.0, "velocity": 1.0}} | table, "")
    kept = ~np.any([body.contains(points[:, 0], points[:, 1:]) for body in settings.body], axis=0)
    points = points[kept & ~np.asarray(hidden(*points[:, 1:].T))]
    return Flow(
        settings,
        Observations.from_arrays(points, np.column_stack(fields(*points.T)[:2]), space=settings.data.space),
    )


def loads_of(flow, fields, folder):
    RunFolder(folder).save(force_results(flow, [sampled(fields)], NO_PRESSURE_ERROR))
    metrics = SOUND | RunFolder(folder).read_metrics()
    return metrics | {"verdict": judge_flow(metrics)}, pd.read_csv(folder / "forces.csv")


def levels(metrics):
    return {reason["name"]: reason["level"] for reason in metrics["verdict"]["reasons"]}


def lifting_cylinder(t, x, y):
    z = x + 1j * y
    velocity = np.conj(1 - 0.25 / z**2 + 0.5j / z)
    return velocity.real, velocity.imag, -(np.abs(velocity) ** 2) / 2


def test_twelve_phases_give_the_mean_of_a_whole_cycle_and_a_peak_with_its_sign(tmp_path):
    metrics, _ = loads_of(flow_of(STOKES.fields, [SHAKEN], np.arange(12) / 12), STOKES.fields, tmp_path)
    forces, exact = metrics["forces"], STOKES.force(np.linspace(0, 11 / 12, 23))
    assert abs(forces["mean"]["fx"]) < 1e-3 * exact.max() and forces["periods"] == 1
    assert abs(forces["peak"]["fx"]) == pytest.approx(exact.max(), rel=0.01)
    assert metrics["verdict"]["level"] == "good"
    assert "speed 1 and length 1" in loads_table(metrics).title


@pytest.mark.parametrize("end", [0.95, 1.0, 1.4, 2.75])
def test_a_mean_leaves_out_the_last_part_of_a_period(end):
    t = np.arange(0, end + 0.01, 0.05)
    assert cycle_mean(t + 1.7e9, 3 + 50 * np.sin(2 * np.pi * t + 1), 1.0, 0.05) == pytest.approx(3, abs=1e-3)


def test_periods_of_several_and_of_measured_motions():
    assert common_period([2.0, 3.0]) == pytest.approx(1) and common_period([1, np.pi / 2.2]) != 1
    t = np.linspace(0, 3.3, 100)
    jitter = np.random.default_rng(0).normal(0, 0.003, 100)
    shaken = {"t": t.tolist(), "x": (0.2 * t).tolist(), "y": (np.sin(5 * t + 1) + jitter).tolist()}
    (frequency,) = Body(shape="circle", diameter=1, motion=shaken).frequencies
    assert frequency == pytest.approx(5 / (2 * np.pi), rel=2e-3)


def test_friction_is_not_reported_where_the_boundary_layer_is_unresolved(tmp_path):
    flow = flow_of(
        lifting_cylinder, [{"shape": "circle", "diameter": 1.0}], [0.0], 2e-5, data={"steady": True}
    )
    metrics, forces = loads_of(flow, lifting_cylinder, tmp_path)
    assert forces["fx_shear"].isna().all() and pd.read_csv(tmp_path / "surface.csv")["shear"].isna().all()
    assert forces["fy"][0] == pytest.approx(np.pi, rel=0.01)
    assert levels(metrics)["Friction"] == "untested" and metrics["verdict"]["level"] == "caution"
    assert metrics["verdict"]["marks"]["mean"]["fx"] == "unreliable"
    assert metrics["verdict"]["marks"]["mean"]["fy"] == "good"
    assert "pressure alone" in loads_table(metrics).title


def test_a_wrong_lesser_component_is_marked_beside_a_right_main_one(tmp_path):
    def flawed(t, x, y):  # a false pressure beyond the wall layer, which pushes along y
        u, v, p = STOKES.fields(t, x, y)
        return u, v, p + 0.01 * y * np.clip((0.75 - np.hypot(x, y)) / 0.15, 0, 1)

    metrics, _ = loads_of(flow_of(STOKES.fields, [SHAKEN], np.arange(12) / 12), flawed, tmp_path)
    assert (levels(metrics)["Force along x"], levels(metrics)["Force along y"]) == ("good", "unreliable")
    mean = dict(zip(loads_table(metrics).header, loads_table(metrics).rows[0], strict=True))
    assert "unreliable" in mean["cl"] and metrics["verdict"]["level"] == "caution"


def test_a_control_volume_inside_the_wall_layer_is_no_check(tmp_path):
    flow = flow_of(STOKES.fields, [SHAKEN], np.arange(12) / 12, half=0.56)
    metrics, forces = loads_of(flow, STOKES.fields, tmp_path)
    assert forces["fx_control_volume"].isna().all() and levels(metrics)["Force along x"] == "untested"
    assert metrics["verdict"]["level"] == "caution"


def test_a_shadow_over_half_the_wall_lowers_the_verdict(tmp_path):
    flow = flow_of(STOKES.fields, [SHAKEN], np.arange(12) / 12, hidden=lambda x, y: (abs(x) < 0.6) & (y < 0))
    assert loads_of(flow, STOKES.fields, tmp_path)[0]["verdict"]["level"] == "caution"


def test_a_floor_does_not_erase_the_loads_of_a_cylinder(tmp_path):
    floor = {"shape": "polygon", "vertices": [[-5, -2], [5, -2], [5, -1], [-5, -1]]}
    metrics, forces = loads_of(
        flow_of(STOKES.fields, [SHAKEN, floor], np.arange(12) / 12), STOKES.fields, tmp_path
    )
    np.testing.assert_allclose(forces["fx"], STOKES.force(forces["t"].to_numpy()), atol=1e-3)
    assert forces["fx_body2"].isna().all() and metrics["forces"]["left_out"] == [2]


def test_one_instant_out_of_view_leaves_the_others(tmp_path):
    def carried(t, x, y):
        return 0 * x, -0.9 * np.sin(t) + 0 * x, 0.9 * np.cos(t) * y

    body = {"shape": "circle", "diameter": 1.0, "heave": {"amplitude": 0.9, "frequency": 0.5 / np.pi}}
    metrics, forces = loads_of(flow_of(carried, [body], np.linspace(0, 2.4, 9)), carried, tmp_path)
    assert forces["fy"].isna().tolist()[:6] == [True] * 4 + [False] * 2
    np.testing.assert_allclose(forces["fy"][4:], -0.9 * np.pi / 4 * np.cos(forces["t"][4:]), atol=2e-3)
    assert metrics["forces"]["mean"]["fy"] is not None


def test_a_long_sparse_record_is_followed_at_its_own_pace():
    points = np.random.default_rng(0).uniform(0, (400, 1, 1), (100_000, 3))
    flow = Flow(FlowSettings(), Observations.from_arrays(points, np.ones((100_000, 2)) * (1, 0)))
    assert np.diff(flow.frame_times).max() < 0.2


@pytest.mark.parametrize("stream", [(0.0, 0.0), (0.7, 0.0)])
def test_simulate_and_reconstruct_derive_the_same_reference(stream):
    body = SHAKEN | {"diameter": 0.8}
    flow = flow_of(STOKES.fields, [body], np.arange(12) / 12, reference={}, simulation={"stream": stream})
    plan, (_, settled) = flow.settings.simulation_plan(), assess(flow.observations, flow.settings)
    assert settled.reference_scales == (plan.reference_length, plan.reference_velocity)
    assert plan.reference_velocity == pytest.approx(stream[0] or 2e-3 * np.pi)


def changed(**sections):
    metrics = deepcopy(SOUND)
    for name, section in sections.items():
        metrics[name] |= section
    return judge_flow(metrics)


def test_evidence_that_is_not_finite_makes_the_verdict_unreliable():
    held_out = {"frames": {"network": None, "interpolation": None}}
    evidence = dict.fromkeys(SOUND["evidence"]) | {"held_out": held_out}
    assert changed(evidence=evidence, estimated_error={"p": None})["level"] == "unreliable"


@pytest.mark.parametrize(("error", "level"), [(3.0, "good"), (15.0, "caution"), (40.0, "unreliable")])
def test_the_verdict_follows_the_estimated_error(error, level):
    assert changed(estimated_error={"p": error})["level"] == level


@pytest.mark.parametrize(
    ("sections", "cause"),
    [
        ({"training": {"steps": 500}}, "--steps"),
        ({"usual": {"physics_weight_ratio": 100}}, "physics_weight"),
        (
            {"data": {"checks": [{"name": "holes", "level": "warning", "waived": False, "message": ""}]}},
            "holes",
        ),
        ({}, "detail"),
    ],
)
def test_advice_names_the_cause_that_applies(sections, cause):
    advice = changed(evidence={"misfit": 0.2}, **sections)["advice"]
    assert cause in advice and ("--steps" in advice) == (cause == "--steps")
