"""Which zone drives a loss: equations 14 and 15 of the zonal paper, and the signed share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.zones import WHOLE

Split = tuple[Array, Array, Array]  # proportions, losses and gradients, as in `ZonalSplit`


def _ratio(numerator: Array, denominator: Array | float) -> Array:
    return numerator / np.where(np.asarray(denominator) > 0, denominator, np.inf)


def zonal_statistics(split: Split) -> dict[str, Array]:
    """One value for each zone. `share` sums to one, and is negative where a zone pulls against the rest."""
    proportions, losses, gradients = (np.asarray(part, np.float64) for part in split)
    whole = proportions @ gradients
    return {
        "proportion": proportions,
        "mu": proportions * _ratio(np.abs(gradients).mean(axis=1), np.abs(whole).mean()),
        "sigma": proportions * _ratio(np.abs(gradients).std(axis=1), np.abs(whole).std()),
        "share": proportions * _ratio(gradients @ whole, whole @ whole),
        "loss": losses,
    }


def zone_cosines(split: Split) -> Array:
    """Cosines between the zones' gradients; a negative one is a conflict."""
    gradients = np.asarray(split[2], np.float64)
    directions = _ratio(gradients, np.linalg.norm(gradients, axis=1, keepdims=True))
    return directions @ directions.T


def layer_gradients(
    split: Split, zones: Sequence[str], layers: Mapping[str, slice]
) -> dict[str, dict[str, Array]]:
    """By layer, the gradient of each zone's own mean loss, and of the whole domain's."""
    proportions, _, gradients = (np.asarray(part) for part in split)
    by_zone = {**dict(zip(zones, gradients, strict=True)), WHOLE: proportions @ gradients}
    return {layer: {zone: row[columns] for zone, row in by_zone.items()} for layer, columns in layers.items()}


def summarise(splits: Iterable[Split], zones: Sequence[str], layers: Mapping[str, slice]) -> dict[str, Any]:
    """Statistics averaged over batches, with their standard deviation between batches as `*_spread`."""
    statistics, cosines, sizes = [], [], []
    for split in splits:
        statistics.append(zonal_statistics(split))
        cosines.append(zone_cosines(split))
        by_layer = layer_gradients(split, zones, layers).values()
        sizes.append([[np.abs(row).mean() for row in by_zone.values()] for by_zone in by_layer])
    table: dict[str, dict[str, float]] = {zone: {} for zone in zones}
    for name in statistics[0]:
        batches = np.array([batch[name] for batch in statistics])
        for zone, column in zip(zones, batches.T, strict=True):
            table[zone] |= {name: float(column.mean()), f"{name}_spread": float(column.std())}

    def labelled(rows: Iterable[str], columns: Sequence[str], matrices: Any) -> dict[str, dict[str, float]]:
        mean = np.mean(matrices, axis=0).tolist()
        return {row: dict(zip(columns, values, strict=True)) for row, values in zip(rows, mean, strict=True)}

    magnitudes = labelled(layers, [*zones, WHOLE], sizes)
    return {"zones": table, "cosines": labelled(zones, zones, cosines), "mean_magnitude": magnitudes}
