"""The tables of `config.toml` that every kind of run has. Nothing here needs TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from ..arrays import Array
from ..errors import InputError
from ..files import sha256
from ..geometry import Zone
from ..samplers.settings import SamplerSettings
from ..schema import Settings

FORMAT = 3
Steps = Annotated[int, Field(ge=1, le=10**9)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=2048)], ...], Field(max_length=64)]
Activation = Literal["swish", "tanh", "sigmoid", "sin"]


class InputFile(Settings):
    path: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "InputFile":
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        return cls(path=str(path.resolve()), sha256=sha256(path))


class RunRecord(Settings):
    """The `[run]` table says which command made the folder, and from what.

    A "part" is a window or an ensemble member: it trains on the vectors that its parent gives it.
    """

    format: int = FORMAT
    command: Literal["case", "reconstruct", "part", "solve"]
    case: Literal[1, 2, 3] | None = None
    files: tuple[InputFile, ...] = ()
    truth: InputFile | None = None
    taps: InputFile | None = None

    @property
    def inputs(self) -> tuple[InputFile, ...]:
        return (*self.files, *filter(None, [self.truth, self.taps]))


class TrainingSettings(Settings):
    """The keys that every `[training]` table has. None stands for a value that the task chooses."""

    steps: Steps | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    zonal_interval: NonNegativeInt | None = None  # 0 turns the split during training off
    sampler: SamplerSettings = SamplerSettings()


class RunSettings(Settings):
    run: RunRecord | None = None
    zone: tuple[Zone, ...] = ()
    training: TrainingSettings = TrainingSettings()

    @property
    def attachments(self) -> dict[str, Mapping[str, Array]]:
        """The arrays that are too long for `config.toml`, by the names under which it refers to them."""
        return {}
