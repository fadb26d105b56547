"""A run folder: where each thing lies, and who may write there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w
from filelock import BaseFileLock, FileLock, Timeout

from ..errors import InputError, WakelensError
from ..files import read_json, sha256, write_json, write_text
from ..schema import Settings
from ..terminal import messages
from .record import FORMAT, RunRecord, read_toml


def refuse_occupied(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is never overwritten; give another --out")


def new_folder(out: Path | None, label: str, home: Path = Path("runs")) -> Path:
    """Make `out`, or a new folder under `home`. A folder that holds anything is refused."""
    refuse_occupied(out)
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = home / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path


class RunFolder:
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
        self.gradients = self.path / "gradients.npz"  # one batch's kernel gradients, keyed term/layer/zone
        self.observations = self.path / "observations.npz"  # the vectors that were trained on
        self.held_out = self.path / "held-out.npz"  # predictions made before those vectors were trained on
        self.forces = self.path / "forces.csv"
        self.solution = self.path / "solution.npz"  # a 1-D run's fields on a grid, and its last points
        self.surface = self.path / "surface.csv"
        self.fields = self.path / "fields.nc"
        self.vtk = self.path / "vtk"
        self.drawn = self.path / "drawn.npz"  # each zonal term's points near one instant
        self.maps = self.path / "maps.npz"  # what the figures of errors and residuals are drawn from
        self.log = self.path / "job.log"  # what the run printed, if it ran as a job
        self.ticket = self.path / ".ticket"  # names the job that may run here; any other stops
        self.windows = self.path / "windows"  # a run folder for each time window of a long record
        self.members = self.path / "members"  # a run folder for each further seed of an ensemble

    @classmethod
    def create(cls, out: Path | None, label: str, settings: Settings) -> "RunFolder":
        folder = cls(new_folder(out, label))
        with folder.locked():
            if folder.config.exists():
                raise InputError(f"{folder.path} has just been taken by another process")
            folder.write_settings(settings)
        return folder

    @classmethod
    def open(cls, path: Path | str) -> "RunFolder":
        folder = cls(path)
        if not folder.config.is_file():
            raise InputError(f"{path} is not a run folder: it has no config.toml")
        folder.record  # noqa: B018 - refuses a format that this release cannot read
        return folder

    @property
    def record(self) -> RunRecord:
        table = read_toml(self.config).get("run")
        if not isinstance(table, dict):
            raise InputError(f"{self.config} has no [run] table, so this is not a run folder")
        if table.get("format") not in range(1, FORMAT + 1):
            raise InputError(
                f"{self.path} has format {table.get('format')}, not 1 to {FORMAT}: upgrade Wakelens"
            )
        return RunRecord.parse(table, str(self.config))

    @property
    def finished(self) -> bool:
        """The last thing that a run writes is its report, or if it is a part of another, its model."""
        return self.report.exists() or (self.model.exists() and self.record.command == "part")

    def require_model(self) -> None:
        if not self.model.exists():
            raise InputError(
                f"{self.path} has no trained model: `resume {self.path}` finishes the run, "
                "or rebuilds a lost model from the last checkpoint"
            )

    def write_settings(self, settings: Settings) -> None:
        write_text(self.config, tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True)))

    def read_metrics(self) -> dict[str, Any]:
        return read_json(self.metrics) if self.metrics.exists() else {}

    def update_metrics(self, **sections: Any) -> None:
        write_json(self.metrics, self.read_metrics() | sections)

    def check_inputs(self) -> None:
        """Refuse to go on from files that are no longer those that the run began with."""
        for file in self.record.inputs:
            if not Path(file.path).is_file():
                messages.print(f"{file.path} is gone; going on from what the run folder holds.")
            elif sha256(Path(file.path)) != file.sha256:
                raise InputError(
                    f"{file.path} has changed since this run began: restore it, or start a new run"
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies, so a killed run never blocks its own resumption."""
        lock = self._lock()
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise WakelensError(
                f"{self.path} is in use by another process; let it finish or stop it"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def wait_for_lock(self, seconds: float) -> None:
        """Give a dying holder time to go."""
        with suppress(Timeout), self._lock().acquire(timeout=seconds):
            pass

    def _lock(self) -> BaseFileLock:
        return FileLock(self.path.resolve() / ".lock", is_singleton=True)

    def discard_if_unused(self) -> None:
        """Remove a folder that holds only its settings, so that the mended command can use the name again."""
        if {entry.name for entry in self.path.iterdir()} <= {self.config.name, ".lock"}:
            shutil.rmtree(self.path)
