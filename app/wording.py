"""How numbers and users' text are put into messages."""

import math


def format_time(t: float, step: float = 0.0) -> str:
    """A time, with the digits that tell it from one `step` later. Clock times keep their milliseconds."""
    if not math.isfinite(t) or t == 0:
        return f"{t + 0:g}"
    resolution = step / 10 if step > 0 else min(abs(t) * 1e-3, 1e-3)
    digits = math.floor(math.log10(abs(t))) - math.floor(math.log10(min(resolution, 1))) + 1
    return f"{t:.{min(max(digits, 4), 16)}g}"
