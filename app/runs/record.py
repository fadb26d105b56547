"""The tables of `config.toml` that every kind of run has."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, field_validator

from ..diagnostics.statistics import WHOLE
from ..errors import InputError
from ..files import sha256
from ..geometry import Zone, Zones
from ..schema import Settings

FORMAT = 2
Steps = Annotated[int, Field(ge=1, le=10**9)]


class InputFile(Settings):
    path: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "InputFile":
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        return cls(path=str(path.resolve()), sha256=sha256(path))


class RunRecord(Settings):
    """The `[run]` table: which command made the folder, and from what.

    A "part" is a window or an ensemble member: it trains on the vectors that its parent gives it.
    """

    format: int = FORMAT
    command: Literal["case", "reconstruct", "part", "solve"]
    case: Literal[1, 2, 3] | None = None
    files: tuple[InputFile, ...] = ()
    truth: InputFile | None = None

    @property
    def inputs(self) -> tuple[InputFile, ...]:
        return (*self.files, self.truth) if self.truth else self.files


class TrainingSettings(Settings):
    """The keys that every `[training]` table has. None stands for "chosen by the recipe"."""

    steps: Steps | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    zonal_interval: NonNegativeInt | None = None  # 0 turns the split during training off


class Zoned(Settings):
    """Settings with `[[zone]]` tables."""

    zone: tuple[Zone, ...] = ()

    @field_validator("zone")
    @classmethod
    def _check_names(cls, zones: tuple[Zone, ...]) -> tuple[Zone, ...]:
        if WHOLE in Zones(zones).names:
            raise ValueError(f"the name '{WHOLE}' stands for the whole domain; choose another")
        return zones


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table. A change of None changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(result.get(key, {}), Mapping):
            result[key] = merged(result.get(key, {}), value)
        elif value is not None:
            result[key] = value
    return result
