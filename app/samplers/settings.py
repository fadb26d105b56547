"""The choice of an adaptive sampler, and its parameters."""

from typing import Annotated

from pydantic import Field, field_validator

from ..schema import Settings, unknown_name

SAMPLERS = ("fixed", "asm1", "asm2", "asm3", "rad", "rar-d", "rad-slope")

Coefficient = Annotated[float, Field(ge=-1, le=1)]


class SamplerSettings(Settings):
    """Every `period` steps a sampler puts `added` points beside the reference set."""

    name: str = "fixed"
    period: int = Field(1000, gt=0)
    added: int = Field(150, gt=0)
    accumulate: bool = False  # keep the points of earlier events
    k: float | None = Field(None, ge=0)  # draws follow residual^k / mean + c
    c: float | None = Field(None, ge=0)
    candidates: int = Field(100_000, gt=0)  # where they are used; raised to twice the points drawn
    refinement: int = Field(2, ge=2)  # asm3 adds `refinement - 1` points near each draw
    coefficients: tuple[tuple[Coefficient, ...], ...] | None = None  # a row for each of them; None is random

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in SAMPLERS:
            raise ValueError(unknown_name("sampler", name, SAMPLERS))
        return name

    @property
    def adaptive(self) -> bool:
        return self.name != "fixed"

    @property
    def redraws(self) -> bool:
        """Whether it draws the whole set anew."""
        return self.name in ("rad", "rad-slope")

    @property
    def grows(self) -> bool:
        return self.name == "rar-d" or (self.accumulate and not self.redraws)

    @property
    def exponent_and_floor(self) -> tuple[float, float]:
        """`k` and `c`, by default as the sampler's authors chose them."""
        k, c = (1.0, 1.0) if self.redraws else (2.0, 0.0)
        return k if self.k is None else self.k, c if self.c is None else self.c

    def spare_rows(self, steps: int) -> int:
        """The rows that a `PointSet` needs beyond the reference set, in a run of `steps`."""
        events = max((steps - 1) // self.period, 1) if self.grows else 1
        return self.added * events if self.adaptive else 0
