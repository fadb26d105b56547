"""Opens run folders of any format. All that knows of formats 1 and 2 is here.

A finished run is translated as it is read, and its files stay as they are. An unfinished one is upgraded in
place, and trains again from its stored vectors under today's method.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..diagnostics.metrics import Metrics
from ..diagnostics.stages import over_training
from ..errors import InputError, WakelensError
from ..files import read_json, read_toml
from ..flow.preparation import resolved_settings
from ..flow.task import FlowTask
from ..pde.task import PdeTask
from ..progress import log
from ..training.settings import FORMAT
from ..training.task import Results, Task
from .folder import RunFolder

TASKS: dict[str, type[Task]] = {"case": FlowTask, "reconstruct": FlowTask, "part": FlowTask, "solve": PdeTask}


def open_folder(path: Path | str) -> RunFolder:
    folder = RunFolder(path)
    if not folder.config.is_file():
        raise InputError(f"{path} is not a run folder: it has no config.toml")
    record = read_toml(folder.config).get("run")
    if not isinstance(record, dict):
        raise InputError(f"{folder.config} has no [run] table, so this is not a run folder")
    if record.get("format") not in range(1, FORMAT + 1):
        raise InputError(f"{path} has format {record.get('format')}, not 1 to {FORMAT}: upgrade Wakelens")
    return folder if record["format"] == FORMAT else OldFolder(path)


def task_of(folder: RunFolder, **given: Any) -> Task:
    """The task that a folder's `config.toml` describes."""
    kind = TASKS[folder.record.command]
    settings = kind.Settings.parse(folder.settings_table(), str(folder.config), {"folder": folder.path})
    return kind(settings, folder, **given)


def staged_metrics(folder: RunFolder) -> Metrics:
    """A trained run's metrics. If it predates `zonal_training`, its history gives what it can of that."""
    metrics = folder.read_metrics()
    if "zonal_training" not in metrics and folder.history.exists():
        history = read_json(folder.history)
        metrics["zonal_training"] = over_training(history, list(metrics["zonal"]), history[-1]["step"])
    return metrics


class OldFolder(RunFolder):
    """A run of format 1 or 2."""

    def settings_table(self) -> dict[str, Any]:
        table = read_toml(self.config)
        if table.get("training", {}).get("loss") == "huber":
            table["training"]["loss"] = "robust"
        return table

    def read_metrics(self) -> Metrics:
        metrics: Any = super().read_metrics()
        if "verdict" in metrics:
            metrics["verdict"] = {"advice": None, "marks": {}} | metrics["verdict"]
        if "forces" in metrics:
            unstated: Any = {"periods": 0, "unresolved": None, "control_volume_mean": {}, "partial": {}}
            unstated |= {"propulsion": {}, "in_view": float(metrics["forces"]["mean"]["fx"] is not None)}
            metrics["forces"] = unstated | metrics["forces"]
            metrics.setdefault("reference", read_toml(self.config)["reference"])
        return metrics

    def arrays(self, name: str) -> dict[str, Array]:
        if name == "survey":
            return self._survey()
        arrays = super().arrays(name)
        if name == "maps" and "extent" not in arrays:
            arrays["extent"] = np.ravel(
                [[axis.min(), axis.max()] for axis in self.arrays("observations")["points"].T[1:]]
            )
        if name == "observations" and "velocity" in arrays:
            arrays |= {"values": arrays.pop("velocity"), "names": np.array(["u", "v"])}
        return arrays

    def _survey(self) -> dict[str, Array]:
        """What `diagnose` needs. Fixed points are drawn again, and the rest comes from what was stored."""
        from ..training.assembly import assemble, freeze

        training, stated = assemble(task_of(self)), read_toml(self.config)
        training.model.step.assign(training.steps)
        training.prepare_points()
        frozen = freeze(training.model)
        if not (last := self.last_checkpoint()):
            raise WakelensError(f"{self.checkpoints} lacks the last checkpoint, which holds the points")
        for name, term in self.read_metrics()["gradients"].items():
            # Checkpoints were keyed by position, but each variable of a term has a shape and type of its own.
            own = [values for key, values in last.items() if key.startswith(f"term.{name}.")]
            if points := [values for values in own if values.ndim == 2 and values.shape[1]]:
                count = next(int(values) for values in own if values.ndim == 0 and values.dtype.kind == "i")
                frozen |= {f"{name}/points": points[0][:count], f"{name}/known": np.empty((count, 0))}
            if f"{name}/boosts" in frozen:
                balance = [values for values in own if values.shape == frozen[f"{name}/boosts"].shape]
                frozen[f"{name}/boosts"], frozen[f"{name}/zone_weights"] = balance[-2:]
            if f"{name}/scale" in frozen and term["weight"]:
                frozen[f"{name}/scale"] = np.sqrt(frozen[f"{name}/weight"] / term["weight"])
                if stated["run"]["format"] == 1 or stated["training"]["loss"] == "huber":
                    frozen[f"{name}/penalty"] = "pseudo-huber"
        return frozen


def upgraded(folder: RunFolder) -> RunFolder:
    """The folder in today's format, if it has still to be trained. Its old checkpoints are set aside."""
    if not isinstance(folder, OldFolder) or folder.model.exists() or folder.finished:
        return folder
    if folder.checkpoints.exists():
        shutil.move(folder.checkpoints, folder.path / "earlier-checkpoints")
    method = "it trains again from its stored vectors under today's method"
    log.warning(f"{folder.path} was begun by an earlier release, so {method}.")
    task = task_of(folder)
    settings = task.settings
    if isinstance(task, FlowTask) and folder.has("observations"):
        settings = resolved_settings(task.flow)  # today's method derives more keys
        folder.save(Results(arrays={"observations": folder.arrays("observations")}))
    folder.save(Results(settings=settings.changed(run={"format": FORMAT})))
    return RunFolder(folder.path)
