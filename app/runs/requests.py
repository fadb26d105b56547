"""From a command's arguments to the settings that a new flow run starts with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..data.files import find_files
from ..errors import InputError
from .cases import CASES, RECIPES, case_settings
from .record import FORMAT, InputFile, RunRecord
from .settings import FlowSettings, load_flow_settings

ADDED_POINTS = 30_000  # the 1-D paper's 150 would be lost among a flow's points


def case_request(
    case: int, data: Path | None, truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> FlowSettings:
    if case not in CASES:
        raise InputError(f"there is no case {case}; choose from {', '.join(map(str, CASES))}")
    settings = case_settings(case, load_flow_settings(config).changed(**changes))
    if data and not truth and data.name == "velocity.npz" and data.with_name("truth.npz").is_file():
        truth = data.with_name("truth.npz")  # as `simulate` lays them out
    return _recorded(settings, "case", [data] if data else [], truth, case=case)


def reconstruct_request(
    files: Sequence[Path], truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> FlowSettings:
    settings = _recorded(load_flow_settings(config).changed(**changes), "reconstruct", files, truth)
    if settings.fluid.viscosity is None:
        raise InputError("the viscosity is never guessed: give --viscosity, or fluid.viscosity in --config")
    if settings.training.loss == "squared" and settings.training.physics_weight is None:
        raise InputError(
            'training.loss = "squared" needs a training.physics_weight, which differs from flow to flow'
        )
    return _with_true_recipe(settings)


def _with_true_recipe(settings: FlowSettings) -> FlowSettings:
    """`reconstruct` applies no recipe. A case's `config.toml` may name one, since it spells out every key."""
    training = settings.training
    if training.recipe == "fast":
        return settings
    recipe = RECIPES[training.recipe]
    if not recipe.keys() <= training.model_fields_set:
        raise InputError(
            f'training.recipe = "{training.recipe}" applies to --case only; '
            "remove it, and give reconstruct the other [training] keys"
        )
    if all(getattr(training, key) == value for key, value in recipe.items() if key != "steps"):
        return settings
    return settings.changed(training={"recipe": "fast"})


def _recorded(
    settings: FlowSettings, command: Any, files: Sequence[Path], truth: Path | None, **more: Any
) -> FlowSettings:
    record = RunRecord(
        format=FORMAT,
        command=command,
        files=tuple(map(InputFile.of, find_files(files) if files else ())),
        truth=InputFile.of(truth) if truth else None,
        **more,
    )
    sampler = settings.training.sampler
    if sampler.adaptive and "added" not in sampler.model_fields_set:
        settings = settings.changed(
            training={"sampler": {"added": ADDED_POINTS // (10 if sampler.grows else 1)}}
        )
    return settings.model_copy(update={"run": record})
