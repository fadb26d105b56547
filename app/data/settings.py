"""The `[data]` table says what the velocity files do not say for themselves."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from ..geometry import Space
from ..schema import Settings

Column = str | PositiveInt | None  # a name, or a position counted from 1
Waivable = Literal[
    "repeats", "dimensions", "noise", "outliers", "divergence", "time_resolution", "time_scale", "body"
]


class Columns(Settings):
    """These name the columns or variables to read, where their names are not the usual ones."""

    t: Column = None
    frame: Column = None
    x: Column = None
    y: Column = None
    z: Column = None
    u: Column = None
    v: Column = None
    w: Column = None
    p: Column = None
    valid: Column = None


class DataSettings(Settings):
    """These settings say how to read and screen velocity data."""

    frame_interval: PositiveFloat | None = None
    steady: bool = False

    columns: Columns = Columns()
    axes: Annotated[str, Field(pattern=r"^[txyzn]{1,4}$")] | None = None

    length_unit: str | None = None
    velocity_unit: str | None = None
    time_unit: str | None = None
    pixel_size: PositiveFloat | None = None
    pulse_separation: PositiveFloat | None = None

    y_down: bool = False
    flip_v: bool = False

    valid_values: tuple[float, ...] | None = None
    use_flags: bool = True
    zeros_invalid: bool | None = None

    remove_outliers: bool = True
    outlier_threshold: PositiveFloat = 2.0
    waive: tuple[Waivable, ...] = ()

    @property
    def space(self) -> Space:
        return Space(clock=not self.steady)
