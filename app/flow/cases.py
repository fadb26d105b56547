"""The zonal paper's flow with its cases and recipes, and the settings that any new flow run starts with."""

from pathlib import Path
from typing import Any

from ..data.reading import find_files
from ..errors import InputError
from ..schema import merged
from ..training.settings import InputFile, RunRecord
from .settings import FlowSettings

ADDED_POINTS = (
    30_000  # by an adaptive sampler; the refinement paper's 150 would be lost among a flow's points
)

HEAVE = {"amplitude": 0.16, "frequency": 1.0}
FOIL = FlowSettings().changed(
    fluid={"viscosity": 1 / 500},
    reference={"length": 1.0, "velocity": 1.0},
    body=[{"shape": "ellipse", "chord": 1.0, "thickness": 0.125, "heave": HEAVE}],
    zone=[
        {"name": "Z1", "title": "body", "box": {"x": (-1.0, 1.0), "y": (-0.5, 0.5)}},
        {"name": "Z2", "title": "wake", "box": {"x": (1.0, 3.6), "y": (-0.5, 0.5)}},
        {"name": "Z3", "title": "outer"},
    ],
    simulation={"window": {"x": (-1.0, 3.5), "y": (-1.0, 1.0)}, "grid": (270, 120)},
)

# Whatever `reconstruct` does that would change the paper's cases is off.
PAPER_RULES = {
    "loss": "squared",
    "draws": "uniform",
    "wall_condition": "no-slip",
    "hold_out": False,
    "windows": 1,
    "zonal_balance": False,
}

# One field needs less of a network than a whole record does.
STEADY = {
    "widths": (48,) * 4,
    "pressure_widths": (48,) * 3,
    "fourier_features": 32,
    "data_batch": 1024,
    "edge_batch": 256,
}

CASES: dict[int, dict[str, Any]] = {
    1: {"physics_weight": 1.0},
    2: {"physics_weight": 0.001},
    3: {"physics_weight": 0.01, "vorticity_cutoff": 1.0, "kept_fraction": 0.05},
}
CASE_3_STEPS = 6500  # under `fast`: with ten times the physics weight of case 2, it converges more slowly

RECIPES: dict[str, dict[str, Any]] = {
    "fast": {"steps": 4500, "fourier_features": 32, "data_batch": 1024, "edge_batch": 64},
    "paper": {
        "steps": 1_500_000,
        "widths": (100,) * 10,
        "pressure_widths": (),
        "scaling": False,
        "fourier_features": 0,
        "body_features": False,
        "pressure_correction": False,
        "optimizer": "adam",
        "schedule": "staircase",
        "learning_rates": (1e-3, 5e-4, 1e-4),
        "data_batch": 1500,
        "physics_batch": 1500,
        "edge_batch": 250,
    },
}


def case_request(
    case: int, data: Path | None, truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> FlowSettings:
    if case not in CASES:
        raise InputError(f"there is no case {case}; choose from {', '.join(map(str, CASES))}")
    stated = FlowSettings.load(config, **changes)
    training = PAPER_RULES | CASES[case] | RECIPES[stated.training.recipe]
    if (case, stated.training.recipe) == (3, "fast"):
        training["steps"] = CASE_3_STEPS
    preset = {"data": {"remove_outliers": False}, "training": training}
    settings = FOIL.changed(**merged(preset, stated.model_dump(exclude_unset=True)))
    if data and not truth and data.name == "velocity.npz" and data.with_name("truth.npz").is_file():
        truth = data.with_name("truth.npz")  # as `simulate` lays them out
    return _recorded(settings, "case", data, truth, case=case)


def reconstruct_request(
    files: Any, truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> FlowSettings:
    settings = FlowSettings.load(config, **changes)
    if not settings.data.space.clock:
        unstated = {
            key: value for key, value in STEADY.items() if key not in settings.training.model_fields_set
        }
        settings = settings.changed(training=unstated)
    settings = _recorded(settings, "reconstruct", files, truth)
    if settings.fluid.viscosity is None:
        remedy = "give --viscosity, or fluid.viscosity in the settings"
        raise InputError(f"the viscosity is never guessed: {remedy}")
    if settings.training.loss == "squared" and settings.training.physics_weight is None:
        need = "a training.physics_weight, which differs from flow to flow"
        raise InputError(f'training.loss = "squared" needs {need}')
    return _with_true_recipe(settings)


def _with_true_recipe(settings: FlowSettings) -> FlowSettings:
    """`reconstruct` applies no recipe. A case's `config.toml` may name one, since it spells out every key."""
    training = settings.training
    if training.recipe == "fast":
        return settings
    recipe = RECIPES[training.recipe]
    if not recipe.keys() <= training.model_fields_set:
        remedy = "remove it, and give reconstruct the other [training] keys"
        raise InputError(f'training.recipe = "{training.recipe}" applies to --case only; {remedy}')
    if all(getattr(training, key) == value for key, value in recipe.items() if key != "steps"):
        return settings
    return settings.changed(training={"recipe": "fast"})


def _recorded(
    settings: FlowSettings, command: Any, files: Any, truth: Path | None, **more: Any
) -> FlowSettings:
    record = RunRecord(
        command=command,
        files=tuple(map(InputFile.of, () if files is None else find_files(files))),
        truth=InputFile.of(truth) if truth else None,
        taps=InputFile.of(settings.pressure.taps) if settings.pressure.taps else None,
        **more,
    )
    sampler = settings.training.sampler
    if sampler.adaptive and "added" not in sampler.model_fields_set:
        added = ADDED_POINTS // (10 if sampler.grows else 1)
        settings = settings.changed(training={"sampler": {"added": added}})
    return settings.model_copy(update={"run": record})
