"""A TensorBoard event file that can be cut back to a checkpoint, so that a resumed history has no repeats."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from ..geometry.zones import WHOLE
from .metrics import Figures
from .noise import MOMENTS, moments
from .stages import OVERALL
from .statistics import Split, layer_gradients, magnitudes, zonal_statistics

BUCKETS = 51
STAGE_SCALARS = ("mu", "share", "mean_share", "noise")


class EventLog:
    def __init__(self, folder: Path | str, name: str = "wakelens") -> None:
        self.path = Path(folder) / f"events.out.tfevents.{name}"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def cut_to(self, size: int) -> None:
        os.truncate(self.path, min(size, self.size))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        self._append(step, [scalar_pb(tag, value) for tag, value in values.items()])

    def zonal(
        self,
        step: int,
        term: str,
        split: Split,
        independent: Sequence[Split],
        zones: Sequence[str],
        layers: Mapping[str, slice],
    ) -> dict[str, float]:
        """Logs one term's histograms and statistics, and gives the statistics by their tags.

        The `independent` batches, all at the same weights, tell the mean gradient from the noise.
        TensorBoard groups tags by what precedes the first slash, so each group compares the zones.
        """
        for layer, by_zone in layer_gradients(split, zones, layers).items():
            tags = {f"{term}_gradients_{layer}/{zone}": values for zone, values in by_zone.items()}
            self._append(step, [histogram_pb(tag, values, BUCKETS) for tag, values in tags.items()])
        rows: dict[str, Any] = zonal_statistics(split)
        rows |= zip(MOMENTS, moments(independent).mean(axis=0), strict=True)
        rows |= zip((f"magnitude_{layer}" for layer in layers), magnitudes(split, zones, layers), strict=True)
        statistics = {
            f"{term}_{name}/{zone}": float(value)
            for name, values in rows.items()
            for zone, value in zip([*zones, WHOLE], values, strict=False)  # some rows lack the whole
        }
        self.scalars(step, statistics)
        return statistics

    def stages(self, summaries: Figures, offset: int = 0) -> None:
        """Logs what `over_training` found, at the last step of each stage."""
        for term, stages in summaries.items():
            for stage, summary in stages.items():
                span = OVERALL if stage == OVERALL else "by_stage"
                values = {
                    f"{term}_{name}_{span}/{zone}": row[name]
                    for name in STAGE_SCALARS
                    for zone, row in summary["zones"].items()
                    if row.get(name) is not None
                }
                for layer, sizes in summary["mean_magnitude"].items():
                    values[f"{term}_magnitude_{span}/{layer}"] = sizes[WHOLE]
                self.scalars(offset + summary["last_step"], values)

    def _append(self, step: int, summaries: Sequence[Any]) -> None:
        events = [] if self.size else [Event(wall_time=time.time(), file_version="brain.Event:2")]
        events += [Event(wall_time=time.time(), step=step, summary=summary) for summary in summaries]
        with self.path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
