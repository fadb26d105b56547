"""The `config.toml` of a run that solves a PDE, and its recipes. Nothing here needs TensorFlow."""

import re
from itertools import pairwise
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from ..errors import InputError
from ..files import read_toml
from ..geometry import Zones
from ..schema import Settings, merged, unknown_name
from ..training.settings import Activation, InputFile, RunRecord, RunSettings, Steps, TrainingSettings, Widths
from .posedness import Posedness
from .problem import Problem, space_of
from .problems import PROBLEMS

Count = Annotated[int, Field(ge=2, le=100_000)]
MOST_JACOBIAN_ENTRIES = 5e8  # 4 GB

RECIPES: dict[str, dict[str, Any]] = {
    "fast": {
        "steps": 200,
        "zonal_interval": 20,
        "widths": [12] * 6,
        "activation": "tanh",
        "optimizer": "levenberg-marquardt",
        "grid": [55, 55],
        "edge_points": 200,
        "condition_weight": 10.0,
        "sampler": {"name": "rad-slope", "period": 10, "added": 1000, "candidates": 60_000},
    },
    "paper": {
        "steps": 15_000,
        "zonal_interval": 500,
        "widths": [50] * 3,
        "activation": "sigmoid",
        "optimizer": "adam",
        "grid": [21, 21],
        "edge_points": 101,
        "sampler": {"name": "asm3", "period": 1000, "added": 150, "candidates": 10_000},
    },
}
FOR_WAVES = {"widths": [20] * 3, "activation": "sin"}


class SolveTraining(TrainingSettings):
    """The `[training]` table, laid over its recipe."""

    recipe: str = "fast"
    steps: Steps
    zonal_interval: NonNegativeInt
    widths: Annotated[Widths, Field(min_length=1)]
    activation: Activation
    optimizer: Literal["levenberg-marquardt", "adam"]
    learning_rate: PositiveFloat = 1e-3  # for Adam
    fall: Annotated[float, Field(ge=0, le=1)] = 0.0  # the last share of the steps, in which it falls to zero
    corrections: NonNegativeInt = 6  # for Levenberg-Marquardt
    grid: tuple[Count, ...]  # reference points along each of t, x and y that the problem has
    edge_points: Count  # for each condition
    physics_weight: PositiveFloat = 1.0
    condition_weight: PositiveFloat = 1.0
    data_weight: PositiveFloat = 1.0

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        recipe = str(table.get("recipe", "fast"))
        if recipe not in RECIPES:
            raise ValueError(unknown_name("recipe", recipe, RECIPES))
        return merged(RECIPES[recipe], table)

    @property
    def least_squares(self) -> bool:
        return self.optimizer == "levenberg-marquardt"


class ProblemChoice(Settings):
    """The `[problem]` table: a built-in problem with all its parameters, or the name of a user's."""

    name: str
    user_defined: bool = False
    variables: tuple[Literal["t", "x", "y"], ...] = ("t", "x")  # the coordinates on which its fields depend
    parameters: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _fill_parameters(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.get("user_defined") or "name" not in table:
            return table
        name = str(table["name"])
        if name not in PROBLEMS:
            raise ValueError(unknown_name("problem", name, PROBLEMS))
        return table | {"parameters": PROBLEMS[name].parse(table.get("parameters", {}), name).model_dump()}

    def built_in(self) -> Problem:
        return PROBLEMS[self.name](**self.parameters).problem()

    @property
    def label(self) -> str:
        """The name, fit for a folder."""
        return re.sub(r"\W+", "-", self.name).strip("-") or "problem"


class SolveSettings(RunSettings):
    """Any `[[zone]]` tables replace the problem's own zones."""

    problem: ProblemChoice
    training: SolveTraining

    @model_validator(mode="after")
    def _check_zones(self) -> Self:
        Zones(self.zone, space_of(self.problem.variables).coordinates)
        return self


def solve_request(
    problem: str | Problem, truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> SolveSettings:
    """The settings that a new run starts with: `changes` over `config` over the recipe."""
    own = isinstance(problem, Problem)
    choice = {"name": getattr(problem, "name", problem), "user_defined": own}
    table = merged(read_toml(config) if config else {}, changes)
    table = merged({"training": {}} | table, {"problem": choice})
    stated: Any = problem if own else ProblemChoice.parse(table["problem"], "problem").built_in()
    table["problem"]["variables"] = stated.variables
    table["run"] = RunRecord(command="solve", truth=InputFile.of(truth) if truth else None)
    recipe = SolveSettings.parse(table, "").training.recipe
    settings = SolveSettings.parse(merged({"training": _suited(recipe, stated)}, table), "")
    _check_size(settings.training, stated)
    return settings


def _suited(name: str, problem: Problem) -> dict[str, Any]:
    """A recipe is stated for one field of two variables. A system shares the same number of residuals."""
    recipe, fields, dimensions = RECIPES[name], len(problem.fields), len(problem.variables)
    along = round((prod(recipe["grid"]) / fields) ** (1 / max(dimensions, 2)))
    suited: dict[str, Any] = {"grid": [10 * along] if dimensions == 1 else [along] * dimensions}
    suited |= {"sampler": {"added": recipe["sampler"]["added"] // fields}}
    if name == "fast" and Posedness(problem).carries_waves:
        suited |= FOR_WAVES
    return suited


def _check_size(training: SolveTraining, problem: Problem) -> None:
    if len(training.grid) != len(problem.variables):
        need = f"a count for each of {', '.join(problem.variables)}"
        raise InputError(f"training.grid needs {need}, not {list(training.grid)}")
    widths = len(problem.space.coordinates), *training.widths, len(problem.fields)
    weights = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
    points = prod(training.grid) + training.sampler.spare_rows(training.steps)
    rows = len(problem.fields) * points + len(problem.conditions) * training.edge_points
    if problem.measured:
        rows += len(problem.measured.points) * len(problem.measured.values)
    if training.least_squares and weights * (rows + 3 * weights) > MOST_JACOBIAN_ENTRIES:
        remedy = 'lower training.widths or the number of points, or set optimizer = "adam"'
        raise InputError(
            f"{weights} weights and {rows} residuals are too many for Levenberg-Marquardt: {remedy}"
        )
