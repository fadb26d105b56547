"""A run folder: where each thing lies, and who may write there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from ..arrays import Array
from ..diagnostics.metrics import Metrics
from ..errors import InputError, WakelensError
from ..files import read_arrays, read_json, read_toml, replacing, sha256, write_arrays, write_json, write_text
from ..progress import log
from ..training.settings import RunRecord, RunSettings
from ..training.task import Results


def refuse_occupied(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is never overwritten; give another --out")


def new_folder(out: Path | None, label: str, home: Path = Path("runs")) -> Path:
    """Makes `out`, or a new folder under `home`. A folder that holds anything is refused."""
    refuse_occupied(out)
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = home / (stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
    return path


class RunFolder:
    """Arrays and tables lie here as NAME.npz and NAME.csv, under the names that their task gives them."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.config = self.path / "config.toml"
        self.metrics = self.path / "metrics.json"
        self.model = self.path / "model.keras"
        self.saved_model = self.path / "saved_model"
        self.tensorboard = self.path / "tensorboard"
        self.checkpoints = self.path / "checkpoints"
        self.figures = self.path / "figures"
        self.report = self.path / "report.html"
        self.history = self.path / "history.json"  # the logged scalars, a row for each step
        self.fields = self.path / "fields.nc"
        self.vtk = self.path / "vtk"
        self.log = self.path / "job.log"  # what the run printed, if it ran as a job
        self.ticket = self.path / ".ticket"  # names the job that may run here; any other stops
        self.windows = self.path / "windows"  # a run folder for each time window of a long record
        self.members = self.path / "members"  # a run folder for each further seed of an ensemble

    @classmethod
    def create(cls, out: Path | None, label: str, settings: RunSettings) -> "RunFolder":
        folder = cls(new_folder(out, label))
        with folder.locked():
            if folder.config.exists():
                raise InputError(f"{folder.path} has just been taken by another process")
            folder.save(Results(settings=settings))
        return folder

    def settings_table(self) -> dict[str, Any]:
        return read_toml(self.config)

    @property
    def record(self) -> RunRecord:
        return RunRecord.parse(read_toml(self.config).get("run"), str(self.config))

    @property
    def finished(self) -> bool:
        """The last thing that a run writes is its report, or if it is a part of another, its model."""
        return self.report.exists() or (self.model.exists() and self.record.command == "part")

    def require_model(self) -> None:
        if not self.model.exists():
            remedy = "finishes the run, or rebuilds a lost model from the last checkpoint"
            raise InputError(f"{self.path} has no trained model: `resume {self.path}` {remedy}")

    def save(self, results: Results) -> None:
        """The arrays come last, in their order, since the presence of one may mark a stage as done."""
        if results.settings:
            for name, arrays in results.settings.attachments.items():
                write_arrays(self.path / f"{name}.npz", arrays)
            table = results.settings.model_dump(mode="json", exclude_none=True)
            write_text(self.config, tomli_w.dumps(table))
        if results.metrics:
            write_json(self.metrics, self.read_metrics() | results.metrics)
        if results.history is not None:
            write_json(self.history, results.history)
        if results.fields:
            from .field_files import write_fields

            write_fields(results.fields, self.fields, self.vtk)
        for name, table in results.tables.items():
            with replacing(self.path / f"{name}.csv") as partial:
                table.to_csv(partial, index=False, na_rep="NaN")
        for name, arrays in results.arrays.items():
            write_arrays(self.path / f"{name}.npz", arrays)

    def read_metrics(self) -> Metrics:
        return read_json(self.metrics) if self.metrics.exists() else {}

    def has(self, name: str) -> bool:
        return any((self.path / f"{name}{suffix}").exists() for suffix in (".npz", ".csv"))

    def arrays(self, name: str) -> dict[str, Array]:
        return read_arrays(self.path / f"{name}.npz")

    def table(self, name: str) -> Any:
        import pandas as pd

        return pd.read_csv(self.path / f"{name}.csv")

    def last_checkpoint(self) -> dict[str, Array]:
        """The state at the end of training, which is empty if it was never saved or is damaged."""
        steps = self.settings_table()["training"]["steps"]
        with suppress(InputError, FileNotFoundError):
            return read_arrays(self.checkpoints / f"step-{steps:010d}.npz")
        return {}

    def open_fields(self) -> Any:
        import xarray as xr

        return xr.open_dataset(self.fields, engine="netcdf4", decode_times=False, decode_timedelta=False)

    def check_inputs(self) -> None:
        """Refuses to go on from files that are no longer those that the run began with."""
        for file in self.record.inputs:
            if not Path(file.path).is_file():
                log.warning(f"{file.path} is gone; going on from what the run folder holds.")
            elif sha256(Path(file.path)) != file.sha256:
                remedy = "restore it, or start a new run"
                raise InputError(f"{file.path} has changed since this run began: {remedy}")

    @contextmanager
    def locked(self, patience: float = 0) -> Iterator[None]:
        """Holds the folder, and gives a dying holder `patience` seconds to go.

        The system frees the lock when its holder dies, so a killed run never blocks its own resumption.
        """
        try:
            held = FileLock(self.path.resolve() / ".lock", is_singleton=True).acquire(timeout=patience)
        except Timeout:
            advice = "let it finish or stop it"
            raise WakelensError(f"{self.path} is in use by another process; {advice}") from None
        with held:
            yield

    def holds_ticket(self, ticket: str) -> bool:
        try:
            return self.ticket.read_text(encoding="utf-8") == ticket
        except OSError:
            return False

    def discard_if_unused(self) -> None:
        """Removes a folder that holds only its settings, so that the mended command can use the name."""
        settings = {self.config, self.path / ".lock", *self.path.glob("wall-*.npz")}
        if set(self.path.iterdir()) <= settings:
            shutil.rmtree(self.path)
