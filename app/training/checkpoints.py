"""Everything that training changes, saved atomically and loaded without running code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError, WakelensError
from ..files import read_arrays, write_arrays
from ..models.pinn import PINN
from ..progress import log

KEPT = 2


def named_variables(model: PINN, optimizer: Any) -> dict[str, Any]:
    """Every variable that training changes, by name. Fixed points are rebuilt, not stored."""
    named = {"step": model.step} | {f"predictor/{weight.path}": weight for weight in model.trainable_weights}
    # The learning rate is left out: after a divergence it must stay as small as it has been made.
    slots = (slot for slot in (optimizer.variables if optimizer else ()) if slot.name != "learning_rate")
    named |= {f"optimizer/{slot.name}": slot for slot in slots}
    for name, record in model.zonal.items():
        named |= {f"zonal/{name}/{weight.name}": weight for weight in record.weights}
    for name, term in model.terms.items():
        fixed = () if term.points.adaptive else (*term.points.buffers, term.points.count)
        changing = (weight for weight in term.weights if not any(weight is buffer for buffer in fixed))
        named |= {f"term/{name}/{weight.name}": weight for weight in changing}
    return named


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.damaged: set[Path] = set()

    def _files(self) -> list[Path]:
        return sorted(set(self.folder.glob("step-*.npz")) - self.damaged, reverse=True)

    def save(self, model: PINN, optimizer: Any, notes: dict[str, Any], kept: Mapping[str, Array]) -> None:
        """`notes` are plain values, and `kept` are the arrays that callbacks have set aside."""
        arrays = {name: variable.numpy() for name, variable in named_variables(model, optimizer).items()}
        arrays |= {f"kept/{name}": values for name, values in kept.items()}
        path = self.folder / f"step-{model.steps_done:010d}.npz"
        write_arrays(path, arrays | {"notes": np.frombuffer(json.dumps(notes).encode(), np.uint8)})
        self.damaged.discard(path)
        # Anything later is from before a return to an earlier state. The start is kept as a last resort.
        earlier = [file for file in self._files() if file <= path]
        for file in set(self.folder.glob("step-*.npz")) - {*earlier[:KEPT], earlier[-1]}:
            file.unlink()

    def restore(self, model: PINN, optimizer: Any = None, skip: int = 0) -> dict[str, Any]:
        """Loads the newest sound checkpoint, less `skip`. The result is its notes, with the `kept` arrays."""
        variables, files = named_variables(model, optimizer), self._files()
        for path in files[min(skip, len(files) - 1) :]:
            try:
                arrays = read_arrays(path)
            except InputError as damage:
                log.warning(f"{damage}; going back to the checkpoint before it.")
                self.damaged.add(path)
                continue
            if any(
                name not in arrays or arrays[name].shape != tuple(v.shape) for name, v in variables.items()
            ):
                raise WakelensError(
                    f"{path} does not fit the settings: config.toml has changed since it was saved"
                )
            for name, variable in variables.items():
                variable.assign(arrays[name])
            kept = {name[5:]: values for name, values in arrays.items() if name.startswith("kept/")}
            return json.loads(arrays["notes"].tobytes()) | {"kept": kept}
        return {}
