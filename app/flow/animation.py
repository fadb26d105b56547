"""The frames of the report's animation: small images, and the walls as outlines over them."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.image import imsave

from ..report.page import data_uri
from ..report.style import time_step
from ..wording import format_time
from .figures import limits, supported
from .sections import Drawn, pieces

MOST_FRAMES = 100
MASKED = "#b4b4b4"
MOST_PIXELS = 480  # along the longer side


def animation(fields: xr.Dataset, walls: Sequence[Drawn]) -> dict[str, Any]:
    """Outlines are in units of the image's width, from its top left corner."""
    low, high = (np.array([float(fields[axis][end]) for axis in "xy"]) for end in (0, -1))
    size = high - low
    longer_side = min(MOST_PIXELS, max(fields.sizes["x"], fields.sizes["y"]))
    pixels = np.maximum(size / size.max() * longer_side, 2).round()
    x, y = (np.linspace(low[axis], high[axis], int(pixels[axis])) for axis in (0, 1))
    # Consecutive frames: thinning a long record would alias its motion.
    start = max((fields.sizes["t"] - MOST_FRAMES) // 2, 0)
    components = "uvw" if "z" in fields.coords else "uv"
    shown = fields[[*components, "p", "vorticity", "supported"]].isel(t=slice(start, start + MOST_FRAMES))
    shown = shown.load().sel(x=x, y=y[::-1], method="nearest")
    speed = np.sqrt(sum(supported(shown, name) ** 2 for name in components))
    panels = [
        _panel("Speed", speed, "viridis", (0.0, limits(speed)[1])),
        _panel("Vorticity", supported(shown, "vorticity"), "RdBu_r"),
        _panel("Pressure", supported(shown, "p"), "PuOr_r"),
    ]

    def path(t: float) -> str:
        # An open wall is drawn there and back, which encloses nothing.
        lines = [(line, wall.closed) for wall in walls for line in pieces(wall.silhouette(t))]
        corners = (line if closed else np.vstack([line, line[::-1]]) for line, closed in lines)
        scaled = ((places - (low[0], high[1])) * (1, -1) / size[0] for places in corners)
        return "".join("M" + " ".join(f"{a:.4f},{b:.4f}" for a, b in places) + "Z" for places in scaled)

    times = shown["t"].to_numpy()
    return {
        "height": size[1] / size[0],
        "times": [format_time(t, time_step(times)) for t in times],
        "outlines": [path(t) for t in times],
        "panels": panels,
    }


def _panel(title: str, frames: Any, colours: str, span: tuple[float, float] | None = None) -> dict[str, Any]:
    low, high = span or limits(frames)
    images, shades = [], colormaps[colours].with_extremes(bad=MASKED)
    for frame in frames:
        file = io.BytesIO()
        pixels = shades((frame - low) / (high - low or 1), bytes=True)
        imsave(file, pixels, format="jpeg", pil_kwargs={"quality": 88, "subsampling": 0})
        images.append(data_uri(file.getvalue(), "jpeg"))
    ramp = ",".join(to_hex(shades(stop)) for stop in np.linspace(0, 1, 9))
    return {"title": title, "low": f"{low:.3g}", "high": f"{high:.3g}", "ramp": ramp, "images": images}
