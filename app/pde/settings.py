"""The `config.toml` of a 1-D run, and its recipes. Nothing here needs TensorFlow."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, model_validator

from ..files import read_toml
from ..geometry import Zones
from ..schema import Settings, merged, unknown_name
from ..training.settings import Activation, InputFile, RunRecord, RunSettings, Steps, TrainingSettings, Widths
from .problem import COORDINATES, Problem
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
        "sampler": {"name": "rad", "period": 10, "added": 1000, "candidates": 20_000},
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


class SolveTraining(TrainingSettings):
    """The `[training]` table, laid over its recipe."""

    recipe: str = "fast"
    steps: Steps
    zonal_interval: NonNegativeInt
    widths: Annotated[Widths, Field(min_length=1)]
    activation: Activation
    optimizer: Literal["levenberg-marquardt", "adam"]
    learning_rate: PositiveFloat = 1e-3  # for Adam
    corrections: NonNegativeInt = 6  # for Levenberg-Marquardt
    grid: tuple[Count, Count]  # reference points along t and x
    edge_points: Count  # for each condition
    physics_weight: PositiveFloat = 1.0
    condition_weight: PositiveFloat = 1.0

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        recipe = str(table.get("recipe", "fast"))
        if recipe not in RECIPES:
            raise ValueError(unknown_name("recipe", recipe, RECIPES))
        if isinstance(table.get("sampler"), str):
            table = table | {"sampler": {"name": table["sampler"]}}
        return merged(RECIPES[recipe], table)

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        weights = sum((a + 1) * b for a, b in zip((2, *self.widths), (*self.widths, 1), strict=True))
        rows = self.grid[0] * self.grid[1] + self.sampler.spare_rows(self.steps) + 3 * self.edge_points
        if self.least_squares and weights * (rows + 3 * weights) > MOST_JACOBIAN_ENTRIES:
            size = f"{weights} weights and {rows} points"
            remedy = "lower 'widths' or the number of points, or set optimizer = \"adam\""
            raise ValueError(f"{size} are too many for Levenberg-Marquardt: {remedy}")
        return self

    @property
    def least_squares(self) -> bool:
        return self.optimizer == "levenberg-marquardt"


class ProblemChoice(Settings):
    """The `[problem]` table: a built-in problem with all its parameters, or the name of a user's."""

    name: str
    user_defined: bool = False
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
        Zones(self.zone, COORDINATES)
        return self


def solve_request(
    problem: str | Problem, truth: Path | None, config: Path | None, changes: dict[str, Any]
) -> SolveSettings:
    """The settings that a new run starts with: `changes` over `config` over the recipe."""
    own = isinstance(problem, Problem)
    choice = {"name": getattr(problem, "name", problem), "user_defined": own}
    table = merged(merged(read_toml(config) if config else {}, changes), {"problem": choice})
    record = RunRecord(command="solve", truth=InputFile.of(truth) if truth else None)
    return SolveSettings.parse({"training": {}, **table, "run": record}, "")
