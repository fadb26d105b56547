"""The length and the speed that make forces into coefficients."""

import math
from collections.abc import Iterable, Sequence

from pydantic import PositiveFloat

from ..geometry import Body
from ..schema import Settings


class Reference(Settings):
    """The `[reference]` table, for force coefficients and the Reynolds number."""

    length: PositiveFloat | None = None
    velocity: PositiveFloat | None = None

    def resolved(
        self, bodies: Sequence[Body], stream: Iterable[float], length: float = 1.0, speed: float = 1.0
    ) -> tuple[float, float]:
        """The length and the speed. Every command derives those that are not stated in this one way.

        They are the first body's length and the speed of the stream, or in still fluid the peak speed of
        the walls. `length` and `speed` serve where there is no body.
        """
        walls = (body.peak_speed for body in bodies)
        return (
            self.length or (bodies[0].length if bodies else length),
            self.velocity or math.hypot(*stream) or max(walls, default=0.0) or speed,
        )
