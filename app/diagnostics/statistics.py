"""Which zone drives a loss: equations 14 and 15 of the zonal paper, and the signed share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..geometry.zones import WHOLE

Split = tuple[Array, Array, Array]  # proportions, losses and gradients, as in `ZonalSplit`
STATISTICS = ("proportion", "mu", "sigma", "share", "loss")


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


def magnitudes(split: Split, zones: Sequence[str], layers: Mapping[str, slice]) -> list[list[float]]:
    """The mean size of `layer_gradients`: a row for each layer, with the whole domain in the last column."""
    by_layer = layer_gradients(split, zones, layers).values()
    return [[float(np.abs(row).mean()) for row in by_zone.values()] for by_zone in by_layer]


def mean_and_spread(statistics: Mapping[str, Array], zones: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each statistic has a row for each batch. `*_spread` is its standard deviation between them."""
    table: dict[str, dict[str, float]] = {zone: {} for zone in zones}
    for name, batches in statistics.items():
        for zone, column in zip(zones, batches.T, strict=True):
            table[zone] |= {name: float(column.mean()), f"{name}_spread": float(column.std())}
    return table


def labelled(rows: Iterable[str], columns: Sequence[str], matrix: Any) -> dict[str, dict[str, float]]:
    cells = np.asarray(matrix).tolist()
    return {row: dict(zip(columns, values, strict=True)) for row, values in zip(rows, cells, strict=True)}


def summarise(splits: Sequence[Split], zones: Sequence[str], layers: Mapping[str, slice]) -> dict[str, Any]:
    """The statistics of batches at the same weights, averaged."""
    each = [zonal_statistics(split) for split in splits]
    table = mean_and_spread({name: np.array([batch[name] for batch in each]) for name in STATISTICS}, zones)
    cosines = np.mean([zone_cosines(split) for split in splits], axis=0)
    sizes = np.mean([magnitudes(split, zones, layers) for split in splits], axis=0)
    return {
        "zones": table,
        "cosines": labelled(zones, zones, cosines),
        "mean_magnitude": labelled(layers, [*zones, WHOLE], sizes),
    }
