"""What was read, and whether it is fit for a reconstruction."""

from pathlib import Path
from typing import Any

import numpy as np

from ..data.findings import printable
from ..data.reading import missing_settings, survey_observations
from ..errors import InputError
from ..geometry.space import norm
from ..wording import format_time
from .preparation import assess
from .settings import FlowSettings

VERDICTS = {
    "ok": "The data is fit for a reconstruction.",
    "warning": "The data is fit for a reconstruction, but see the warnings and untested checks above.",
    "refused": "reconstruct will refuse this data until the causes above are mended.",
}


class Inspection(dict[str, Any]):
    """The figures that `inspect --json` prints, by the same keys. As text, it is what `inspect` prints."""

    def __init__(self, data: Any, settings: FlowSettings) -> None:
        observations = survey_observations(data, settings.data)
        self._assessment, settings = assess(observations, settings)
        length, speed = settings.reference_scales
        self._walls, source = settings.walls, observations.provenance
        needs = [f"data.{setting}" for setting in missing_settings(observations)]
        if settings.fluid.viscosity is None:
            needs.append("fluid.viscosity")
        viscosity = settings.fluid.viscosity if set(needs) <= {"data.frame_interval"} else None
        timed = len(observations.times) > 1 and "data.frame_interval" not in needs
        names = (*observations.space.coordinates, *observations.names)
        columns = zip(names, (*observations.points.T, *observations.values.T), strict=True)
        ranges = {f"{name}_range": [float(np.nanmin(own)), float(np.nanmax(own))] for name, own in columns}
        fastest = max(float(norm(part).max(initial=0)) for part in np.array_split(observations.velocity, 64))
        super().__init__(
            files=len(source.sources),
            format=source.format,
            si_units=source.si_units,
            columns=dict(source.columns),
            frames=len(observations.times),
            snapshots=source.snapshots,
            frame_interval=float(np.median(np.diff(observations.times))) if timed else None,
            vectors=source.vectors_read,
            valid=len(observations),
            rejected=dict(source.rejected),
            **ranges,
            spacing=observations.spacing,
            speed=observations.speed,
            max_speed=fastest,
            reference={"length": length, "velocity": speed},
            reynolds=speed * length / viscosity if viscosity else None,
            needs=needs,
            **self._assessment.as_dict(),
        )

    @property
    def verdict(self) -> str:
        """The verdict is one of "ok", "warning" and "refused"."""
        return self["verdict"]

    @property
    def findings(self) -> Any:
        """A DataFrame with a row for each check."""
        import pandas as pd

        return pd.DataFrame(self["findings"])

    def plot(self, path: Path | str) -> None:
        """Draws the vectors and the bodies into a .png, .pdf or .svg file."""
        from .vector_plot import draw_vectors

        if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"--plot {path}: the name must end in .png, .pdf or .svg")
        draw_vectors(self._assessment, self._walls, Path(path))

    def __repr__(self) -> str:
        lines = [f"{label:<10}{text}" for label, text in self._rows().items()]
        lines += ["", *(f"{finding['level']:<10}{finding['message']}" for finding in self["findings"])]
        lines += ["", VERDICTS[self.verdict]]
        if self["needs"]:
            lines.append(f"reconstruct will need {', '.join(self['needs'])}.")
        return "\n".join(map(printable, lines))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _rows(self) -> dict[str, str]:
        second, metre, speed = (" s", " m", " m/s") if self["si_units"] else ("", "", "")

        def span(name: str, unit: str) -> str:
            low, high = self[f"{name}_range"]
            return f"{name} {low + 0:.4g} to {high + 0:.4g}{unit}"

        frames, space = f"{self['frames']:,}", self._assessment.observations.space
        if self["snapshots"]:
            frames += f", averaged from {self['snapshots']:,} snapshots"
        if self["frame_interval"]:
            step = self["frame_interval"]
            first, last = (format_time(t, step) for t in self["t_range"])
            frames += f", t {first} to {last}{second}, typically {step:.4g}{second} apart"
        causes = self["rejected"] | {
            "by the median test": self["outliers"],
            "inside a body": self["inside_bodies"],
        }
        files = f"{self['files']:,}" if self["files"] else "none, the data is in memory"
        rows = {
            "Files": f"{files} ({self['format']}), in {'SI' if metre else 'their own'} units",
            "Columns": ", ".join(_column(role, **column) for role, column in self["columns"].items()),
            "Frames": frames,
            "Vectors": f"{self['vectors']:,} read, {self['valid']:,} valid",
            "Rejected": ", ".join(f"{count:,} {cause}" for cause, count in causes.items() if count) or "none",
            "Extent": ", ".join(
                [*(span(axis, metre) for axis in space.axes), f"spacing {self['spacing']:.3g}{metre}"]
            ),
            "Velocity": ", ".join(span(name, speed) for name in space.components),
            "Speed": f"typically {self['speed']:.4g}{speed}, at most {self['max_speed']:.4g}{speed}",
        }
        if self["reynolds"] is not None:
            length, velocity = self["reference"].values()
            scales = f"length {length:.4g}{metre}, speed {velocity:.4g}{speed}"
            rows["Reynolds"] = f"{self['reynolds']:.4g} ({scales})"
        return rows


def _column(role: str, name: str | None, unit: str | None) -> str:
    return role + (f" = '{name}'" if name else "") + (f" in {unit}" if unit else "")
