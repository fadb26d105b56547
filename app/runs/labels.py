"""Labels runs by the settings in which they differ. Runs that differ only in their seed get one label."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..files import sha256
from ..training.settings import InputFile
from .folder import RunFolder

Described = Mapping[str, Any]  # one run's settings by their dotted names
# These come first in a label, since many other settings follow from them.
LEADING = ("case", "problem.name", "data", "release", "format", "training.recipe", "training.physics_weight")
UNSAID = ("training.", "problem.parameters.")  # the beginnings of names that a label does without
NAMED_SETTINGS = 4  # in a label, unless it takes more to tell the runs apart
LONGEST_VALUE = 32  # characters


def described(folders: Sequence[RunFolder]) -> list[Described]:
    """All that was chosen for each finished run, except its seed."""
    names: dict[str, str] = {}

    def named(files: Sequence[InputFile]) -> str:
        """Inputs are told apart by their content, wherever they lay and whatever they were called."""
        name = Path(files[0].path).name + (f" and {len(files) - 1} more" if files[1:] else "")
        digest = _digest(" ".join(file.sha256 for file in files))
        return names.setdefault(digest, f"{name} {digest}" if name in names.values() else name)

    return [_settings(folder) | {key: named(files) for key, files in _inputs(folder)} for folder in folders]


def _settings(folder: RunFolder) -> dict[str, Any]:
    record, metrics = folder.record, folder.read_metrics()
    settings = dict(_flattened({name: own for name, own in folder.settings_table().items() if name != "run"}))
    settings |= {"command": record.command, "case": record.case, "format": record.format}
    settings["release"] = metrics["versions"]["wakelens"]
    unchosen = {"training.seed", "pressure.taps"}  # the taps are among the inputs
    if not metrics["training"].get("steps_stated", True):
        unchosen.add("training.steps")  # each seed stops when it has converged
    return {key: value for key, value in settings.items() if key not in unchosen and value is not None}


def _inputs(folder: RunFolder) -> Iterator[tuple[str, Sequence[InputFile]]]:
    record, vectors = folder.record, folder.path / "observations.npz"
    if record.files:
        yield "data", record.files
    elif record.command == "reconstruct" and vectors.exists():
        yield "data", [InputFile(path="in memory", sha256=sha256(vectors))]
    for key, file in (("truth", record.truth), ("taps", record.taps)):
        if file:
            yield key, [file]


def _flattened(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Lists of tables, such as the bodies, are numbered from 1. Other lists become text."""
    for key, value in table.items():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            value = {str(number): item for number, item in enumerate(value, start=1)}
        if isinstance(value, dict):
            yield from _flattened(value, f"{above}{key}.")
        else:
            yield above + key, str(value) if isinstance(value, list) else value


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def shown(value: Any) -> str:
    """A long value is cut short, and ends in a digest that still tells it from others."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 9]}…{_digest(text)}"


def differing(runs: Sequence[Described]) -> list[str]:
    """The names of the settings that are not the same in all the runs, the most telling first."""
    keys = [key for run in runs for key in run]
    training = (key for key in keys if key.startswith(UNSAID))
    ordered = dict.fromkeys(["command", *LEADING, *training, *keys])
    return [key for key in ordered if _kinds(runs, [key]) > 1]


def _kinds(runs: Sequence[Described], keys: Sequence[str]) -> int:
    """How many different runs these settings tell apart."""
    return len({tuple(run.get(key) for key in keys) for run in runs})


def labels_of(runs: Sequence[Described]) -> list[str]:
    """A run is set against those of its own command, since it differs from others in nearly everything."""
    commands = dict.fromkeys(run["command"] for run in runs)
    named = {command: _named([run for run in runs if run["command"] == command]) for command in commands}
    labels = []
    for run in runs:
        keys = named[run["command"]]
        if len(commands) > 1 or not keys:
            keys = list(dict.fromkeys(["case", "problem.name", *keys]))
        parts = [f"{_short(key)} {shown(run[key])}" for key in keys if key in run]
        if run["command"] == "reconstruct" and len(commands) > 1:
            parts.insert(0, "reconstruct")  # the other commands are known by their case or their problem
        labels.append(", ".join(parts) or run["command"])
    return labels


def _named(runs: Sequence[Described]) -> list[str]:
    """The settings that it takes to tell the runs apart, and as many further differences as a label holds."""
    keys, needed = differing(runs), list[str]()
    for key in keys:
        if _kinds(runs, [*needed, key]) > _kinds(runs, needed):
            needed.append(key)
    further = [key for key in keys if key not in needed][: max(NAMED_SETTINGS - len(needed), 0)]
    return [key for key in keys if key in needed or key in further]


def _short(key: str) -> str:
    for prefix in UNSAID:
        key = key.removeprefix(prefix)
    return key.removesuffix(".name")
