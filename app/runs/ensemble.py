"""The spread between models that differ only in their seed. The first of `samples` is the run's own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..physics.loads import Sample, surface_loads
from .flow import Flow
from .folder import RunFolder
from .forces import wall_stresses, write_table

COMPARED_POINTS = 20_000


def spread_coverage(times: Array, pressures: Sequence[Array], true: Array) -> float:
    """The fraction of points at which the true pressure lies within two spreads of the result."""
    table = pd.DataFrame(np.column_stack([true, *pressures]))
    true, *centred = (table - table.groupby(times).transform("mean")).to_numpy().T
    return float(np.mean(np.abs(centred[0] - true) <= 2 * np.std(centred, axis=0, ddof=1)))


def pressure_spread(flow: Flow, samples: Sequence[Sample]) -> dict[str, float]:
    points = flow.domain.draw(COMPARED_POINTS, np.random.default_rng(0))
    pressures = np.array([sample(points)["p"] for sample in samples])
    spread = np.sqrt(pressures.var(axis=0, ddof=1).mean() / np.mean(pressures**2))
    return {"members": len(samples), "pressure_spread": float(spread)}


def add_force_spread(folder: RunFolder, flow: Flow, samples: Sequence[Sample]) -> None:
    forces = pd.read_csv(folder.forces, float_precision="round_trip")
    times = forces["t"].to_numpy()
    loads = [
        [surface_loads(wall_stresses(sample, flow, body, times), body, times) for body in flow.settings.body]
        for sample in samples
    ]
    for name in ("fx", "fy"):
        totals = [np.sum([own[name] for own in member], axis=0) for member in loads]
        forces[f"{name}_spread"] = np.where(forces[name].isna(), np.nan, np.std(totals, axis=0, ddof=1))
    write_table(forces, folder.forces)
