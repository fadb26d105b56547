"""Evaluates a run's model at the user's points, a chunk at a time."""

from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from ..arrays import Array
from ..data import read_points
from ..errors import InputError
from ..files import replacing, sha256, write_text
from ..geometry import inside_any
from .flow import Flow
from .folder import RunFolder

FARTHEST = 1e6  # scaled units; beyond it float32 overflows, and the answer means nothing anyway


def predict_file(folder: RunFolder, source: Path, target: Path) -> int:
    """Write the prediction for each row of `source`, and give the number of rows."""
    folder.require_model()
    if not source.is_file():
        raise InputError(f"{source}: no such file")
    if target.is_dir() or (target.exists() and target.samefile(source)):
        raise InputError(f"--out {target} is a folder or the input itself; name another file")
    _refuse_foreign(target)
    from .export import load_model

    model = load_model(folder.path)
    flow = None if folder.record.command == "solve" else Flow.of(folder)
    names = [*model.coordinates, *model.fields, *(["supported"] if flow else [])]
    si_units = flow is not None and flow.observations.si_units
    rows = 0
    with replacing(target) as partial, partial.open("wb") as file:
        file.write(f"{','.join(names)}\n".encode())
        for points in read_points(source, model.coordinates, si_units):
            fields = [values.astype(model.dtype) for values in model.sample(_in_reach(points, flow)).values()]
            if flow:
                solid = inside_any(flow.settings.body, points)
                fields = [np.where(solid, np.nan, values) for values in fields]
                fields.append((flow.support(points) & ~solid).astype(np.int8))
            table = pyarrow.table([*np.ascontiguousarray(points.T), *fields], names=names)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
            rows += len(points)
    write_text(_receipt(target), sha256(target))
    return rows


def _receipt(target: Path) -> Path:
    """The checksum lies beside the output, which so stays a plain CSV that any run may write again."""
    return target.with_name(f".{target.name}.sha256")


def _refuse_foreign(target: Path) -> None:
    if not target.exists() or (target.is_file() and target.stat().st_size == 0):
        return
    receipt = _receipt(target)
    if not (target.is_file() and receipt.is_file() and receipt.read_bytes() == sha256(target).encode()):
        raise InputError(
            f"--out {target} exists and is not predict's own unchanged output; name another file or delete it"
        )


def _in_reach(points: Array, flow: Flow | None) -> Array:
    if flow is None:
        return points
    margin = FARTHEST * np.ptp(flow.bounds, axis=0)
    return points.clip(flow.bounds[0] - margin, flow.bounds[1] + margin)
