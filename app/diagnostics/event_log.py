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

from .statistics import Split, layer_gradients, zonal_statistics

BUCKETS = 51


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
        self, step: int, term: str, split: Split, zones: Sequence[str], layers: Mapping[str, slice]
    ) -> dict[str, float]:
        """Logs one term's histograms and statistics, and gives the statistics by their tags.

        TensorBoard groups tags by what precedes the first slash, so each group compares the zones.
        """
        for layer, by_zone in layer_gradients(split, zones, layers).items():
            tags = {f"{term}_gradients_{layer}/{zone}": values for zone, values in by_zone.items()}
            self._append(step, [histogram_pb(tag, values, BUCKETS) for tag, values in tags.items()])
        statistics = {
            f"{term}_{name}/{zone}": float(value)
            for name, values in zonal_statistics(split).items()
            for zone, value in zip(zones, values, strict=True)
        }
        self.scalars(step, statistics)
        return statistics

    def _append(self, step: int, summaries: Sequence[Any]) -> None:
        events = [] if self.size else [Event(wall_time=time.time(), file_version="brain.Event:2")]
        events += [Event(wall_time=time.time(), step=step, summary=summary) for summary in summaries]
        with self.path.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())
