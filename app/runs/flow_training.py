"""A flow run's second stage: from its vectors to `model.keras`."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..files import write_arrays
from ..runtime import computing, keras
from ..samplers.importance import Importance
from .assembly import assemble_flow
from .export import save_model
from .flow import Flow
from .flow_points import held_out_kinds
from .folder import RunFolder
from .pressure_fit import settle_pressure
from .training import train

TRAINED_FRACTION = 0.05
DRAWN_POINTS = 35_000


class HeldOutPredictions(keras.callbacks.Callback):
    """Stores what the model predicts for the withheld vectors, just before it first sees them.

    `kind` is FRAME or PATCH for those, and 0 for a sample of the vectors that it has been training on.
    """

    def __init__(self, folder: RunFolder, flow: Flow, release: int) -> None:
        super().__init__()
        self.folder, self.flow, self.release = folder, flow, release

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.model.steps_done != self.release:
            return
        kinds = held_out_kinds(self.flow)
        rows = np.flatnonzero((kinds > 0) | (np.random.default_rng(0).random(len(kinds)) < TRAINED_FRACTION))
        points, measured = self.flow.observations.points[rows], self.flow.observations.velocity[rows]
        fields = self.model.predictor.sample(points)
        predicted = np.column_stack([fields["u"], fields["v"]])
        held = {"points": points, "kind": kinds[rows], "measured": measured, "predicted": predicted}
        write_arrays(self.folder.held_out, held)


def _near_middle(points: Array, flow: Flow) -> Array:
    """A frame's share of `points`, from round the middle frame."""
    times = flow.frame_times
    count = int(np.clip(len(points) // len(times), min(len(points), 2000), DRAWN_POINTS))
    nearest = np.argsort(np.abs(points[:, 0] - times[len(times) // 2]), kind="stable")[
        : max(count, len(points) // len(times))
    ]
    return points[np.random.default_rng(0).permutation(nearest)[:count]]


@computing()
def train_flow(folder: RunFolder) -> None:
    flow = Flow.of(folder)
    training = assemble_flow(flow)
    releases = [sampler.release for sampler in training.samplers if isinstance(sampler, Importance)]
    training.samplers = [
        *training.samplers,
        *(HeldOutPredictions(folder, flow, step) for step in releases if step),
    ]
    train(folder, training)
    model = training.model
    write_arrays(
        folder.drawn, {name: _near_middle(model.terms[name].points.in_use(), flow) for name in model.zonal}
    )
    save_model(folder, settle_pressure(model.predictor, flow))
