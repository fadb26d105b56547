"""The `[data]` table says what the velocity files do not say for themselves."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from ..arrays import Array
from ..errors import InputError
from ..geometry import Space
from ..schema import Settings

Column = str | PositiveInt | None  # a name, or a position counted from 1
Waivable = Literal[
    "repeats",
    "dimensions",
    "noise",
    "outliers",
    "divergence",
    "time_resolution",
    "time_scale",
    "body",
    "stresses",
    "phases",
]


class Columns(Settings):
    """These name the columns or variables to read, where their names are not the usual ones."""

    t: Column = None
    frame: Column = None
    id: Column = None
    x: Column = None
    y: Column = None
    z: Column = None
    u: Column = None
    v: Column = None
    w: Column = None
    uu: Column = None
    vv: Column = None
    uv: Column = None
    ww: Column = None
    uw: Column = None
    vw: Column = None
    u_rms: Column = None
    v_rms: Column = None
    w_rms: Column = None
    sigma_u: Column = None
    sigma_v: Column = None
    sigma_w: Column = None
    p: Column = None
    valid: Column = None

    @property
    def given(self) -> set[str | int]:
        """These are all the names and positions that were set."""
        return {column for _, column in self if column}

    @property
    def names(self) -> set[str]:
        return {column for column in self.given if isinstance(column, str)}


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError(f"give the lower end first, then a higher one (got {list(ends)})")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class Crop(Settings):
    """Only vectors within these ranges are used. They are in the units and axes of the results."""

    t: Range | None = None
    x: Range | None = None
    y: Range | None = None
    z: Range | None = None

    def keeps(self, points: Array) -> Array:
        kept = np.ones(len(points), bool)
        for column, ends in zip(points.T, (self.t, self.x, self.y, self.z), strict=False):
            if ends:
                # Converting a unit must not push out a vector on the edge.
                margin = 1e-9 * (ends[1] - ends[0])
                kept &= (column >= ends[0] - margin) & (column <= ends[1] + margin)
        return kept

    def refusal(self, points: Array) -> InputError:
        ends = zip("txyz", points.min(axis=0), points.max(axis=0), strict=False)
        extent = ", ".join(f"{name} = {low + 0:.6g} to {high + 0:.6g}" for name, low, high in ends)
        return InputError(
            f"data.crop leaves no vectors; in the units and axes of the results they span {extent}"
        )


class DataSettings(Settings):
    """These settings say how to read and screen velocity data."""

    dimensions: Literal[2, 3] | None = None  # by default the data shows it
    frame_interval: PositiveFloat | None = None
    steady: bool = False
    average: bool = False
    period: PositiveFloat | None = None
    symmetry_axis: float | None = None
    crop: Crop = Crop()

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
    use_stresses: bool = True

    remove_outliers: bool = True
    outlier_threshold: PositiveFloat = 2.0
    waive: tuple[Waivable, ...] = ()

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.steady and self.period:
            raise ValueError("a steady flow has no period; remove 'steady' or 'period'")
        return self

    @property
    def space(self) -> Space:
        """An average is steady, unless it is taken by phase."""
        clock = bool(self.period) or not (self.steady or self.average)
        return Space(("x", "y", "z")[: self.dimensions or 2], clock, self.period)
