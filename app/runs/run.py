"""A run as the Python API returns it."""

import html
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..data.reading import read_points
from ..diagnostics.metrics import Metrics
from ..errors import InputError
from ..files import replacing, sha256, write_text
from ..schema import unknown_name
from ..training.task import Task
from .folder import RunFolder
from .migration import task_of
from .pipeline import load_model

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from ..models import Predictor

COLOURS = {"good": "#14784f", "untested": "#5b6775", "caution": "#9a6200", "unreliable": "#b3261e"}
EXPORTS = {"onnx": "model.onnx", "keras": "model.keras", "saved_model": "saved_model"}


class Verdict(dict[str, Any]):
    """Whether to trust a run. It holds the keys of `metrics["verdict"]`, and prints as sentences."""

    @property
    def level(self) -> str:
        """One of "good", "caution" and "unreliable"."""
        return self["level"]

    @property
    def reasons(self) -> "pd.DataFrame":
        """The level and the text of each piece of evidence, by its name."""
        import pandas as pd

        return pd.DataFrame(self["reasons"]).set_index("name")[["level", "text"]]

    def __repr__(self) -> str:
        doubts = (reason for reason in self["reasons"] if reason["level"] != "good")
        lines = [f"Verdict: {self.level}. {self['headline']}"]
        lines += [f"  {reason['name']} ({reason['level']}): {reason['text']}" for reason in doubts]
        return "\n".join([*lines, f"Likeliest cause: {self['advice']}"] if self["advice"] else lines)

    def _repr_html_(self) -> str:
        headline, *rest = map(html.escape, repr(self).splitlines())
        return "<br>".join([f'<b style="color: {COLOURS[self.level]}">{headline}</b>', *rest])


class Run:
    """A run's results, which are read from its folder as they are asked for."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.path = folder, folder.path

    @cached_property
    def task(self) -> Task:
        return task_of(self.folder)

    def _finished(self) -> RunFolder:
        if "verdict" not in self.folder.read_metrics():
            raise InputError(f"{self.path} has no results yet: finish it with `resume {self.path}`")
        return self.folder

    def read_metrics(self) -> Metrics:
        """The contents of `metrics.json`."""
        return self.folder.read_metrics()

    @property
    def metrics(self) -> Metrics:
        return self.read_metrics()

    @property
    def verdict(self) -> Verdict:
        return Verdict(self._finished().read_metrics()["verdict"])

    @cached_property
    def fields(self) -> "xr.Dataset":
        """The fields over time and space."""
        self._finished()
        return self.task.dataset()

    @cached_property
    def forces(self) -> "pd.DataFrame":
        """The loads on the bodies, with a row for each instant."""
        return self._table("forces")

    @cached_property
    def surface(self) -> "pd.DataFrame":
        """The pressure and the shear along the walls, at each frame."""
        return self._table("surface")

    def _table(self, name: str) -> "pd.DataFrame":
        if not self._finished().has(name):
            raise InputError(f"{self.path} has no {name}, since it has no body or wall")
        return self.folder.table(name)

    @cached_property
    def model(self) -> "Predictor":
        """The Keras model."""
        return load_model(self.folder)

    def predict(self, points: Any) -> "pd.DataFrame":
        """The fields at `points`: a DataFrame or a dict with the coordinates by name, or an array of rows."""
        import pandas as pd

        if not self.task.space.clock and hasattr(points, "keys") and "t" not in points:
            points = {**points, "t": 0.0}
        rows = self.model.rows(points)
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise InputError(f"the points must be finite, but row {finite.argmin()} is not")
        index = points.index if isinstance(points, pd.DataFrame) else None
        return pd.DataFrame(self._predicted(rows), index=index)

    def _predicted(self, rows: Any) -> dict[str, Any]:
        coordinates = dict(zip(self.model.coordinates, np.ascontiguousarray(rows.T), strict=True))
        return coordinates | self.task.predict(self.model, rows)

    def predict_file(self, source: Path, target: Path) -> int:
        """Streams the prediction for each row of the table `source` into `target`, and counts the rows."""
        from pyarrow import csv, table

        self.folder.require_model()
        if not source.is_file():
            raise InputError(f"{source}: no such file")
        # A checksum beside the output marks it as ours, so that it stays a plain CSV.
        receipt, count = target.with_name(f".{target.name}.sha256"), 0
        if target.is_dir() or (target.exists() and target.samefile(source)):
            raise InputError(f"--out {target} is a folder or the input itself; name another file")
        filled = target.exists() and target.stat().st_size
        if filled and not (receipt.is_file() and receipt.read_bytes() == sha256(target).encode()):
            advice = "delete it or name another"
            raise InputError(f"--out {target} exists and is not predict's own unchanged output; {advice}")
        with replacing(target) as partial, partial.open("wb") as file:
            for rows in read_points(source, self.model.coordinates, self.task.si_units):
                columns = self._predicted(rows)
                if not file.tell():
                    file.write(f"{','.join(columns)}\n".encode())
                csv.write_csv(table(columns), file, csv.WriteOptions(include_header=False))
                count += len(rows)
        write_text(receipt, sha256(target))
        return count

    def write_report(self) -> Path:
        """Draws the figures and the page again."""
        from .reporting import write_report

        with self.folder.locked():
            self.folder.require_model()
            write_report(self._finished(), self.task)
        return self.folder.report

    def export(
        self, form: Literal["onnx", "keras", "saved_model"] = "saved_model", out: Path | str | None = None
    ) -> Path:
        """Writes the model in another format, by default inside the run's folder."""
        self.folder.require_model()
        if form not in EXPORTS:
            raise InputError(unknown_name("format", form, EXPORTS))
        target = self.path / EXPORTS[form] if out is None else Path(out).expanduser()
        if out is not None and target.exists():
            raise InputError(f"{out} already exists and is never overwritten; give another --out")
        if form == "keras" and target.suffix != ".keras":
            raise InputError(f"--out {out}: a Keras file's name ends in .keras")
        from .export import WRITERS

        WRITERS[form](self.model, target)
        return target

    def __repr__(self) -> str:
        return f"Run in {self.path}\n{self.verdict if 'verdict' in self.metrics else 'It is not finished.'}"

    def _repr_html_(self) -> str | None:
        if "verdict" not in self.metrics:
            return None
        return f"Run in {html.escape(str(self.path))}<br>{self.verdict._repr_html_()}"
