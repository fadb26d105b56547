"""A flow's last stage: fields, loads, evidence and scores, from the stored model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from ..arrays import Array
from ..data import Observations
from ..diagnostics.accuracy import snapshot_errors
from ..diagnostics.metrics import Accuracy
from ..geometry import inside_any
from ..geometry.space import points_at, times_of
from ..models import Predictor
from ..physics.equations import curl, q_criterion
from ..physics.loads import Sample
from ..training.task import FieldSeries, Results
from .evidence import gather_evidence
from .flow import Flow
from .forces import force_results
from .points import measured_vorticity
from .pressure import sampler
from .reference import KINDS, compare_taps
from .surfaces import surface_mesh
from .uncertainty import pressure_error

# The fewest and the most nodes of the grid that scattered data is put on, by the number of dimensions.
SCATTERED_NODES = {2: (10_000, 100_000), 3: (60_000, 500_000)}
BLOCK = 1 << 16  # nodes whose derivatives are held at once
SLAB_SHARE, SLAB_POINTS = 0.05, 800
DRAWN_POINTS, COMPARED_POINTS = 40_000, 20_000
# CF's standard names for velocity and pressure each name a medium, air or sea water, so none applies.
ATTRIBUTES: dict[str, dict[str, Any]] = {
    "t": {"long_name": "time", "standard_name": "time", "axis": "T", "units": "s"},
    "x": {"long_name": "x coordinate", "axis": "X", "units": "m"},
    "y": {"long_name": "y coordinate", "axis": "Y", "units": "m"},
    "z": {"long_name": "z coordinate", "axis": "Z", "units": "m"},
    "u": {"long_name": "velocity along x", "units": "m s-1"},
    "v": {"long_name": "velocity along y", "units": "m s-1"},
    "p": {"long_name": "pressure", "units": "Pa"},
    "cp": {"long_name": "pressure coefficient"},
    "w": {"long_name": "velocity along z, or swirl about an axis of symmetry", "units": "m s-1"},
    **{
        name: {"long_name": f"covariance of {name[0]} and {name[1]}", "units": "m2 s-2"}
        for name in ("uu", "vv", "ww", "uv", "uw", "vw")
    },
    "vorticity": {"long_name": "vorticity, dv/dx - du/dy", "units": "s-1"},
    "vorticity_x": {"long_name": "vorticity, dw/dy - dv/dz", "units": "s-1"},
    "vorticity_y": {"long_name": "vorticity, du/dz - dw/dx", "units": "s-1"},
    "q": {"long_name": "Q-criterion: half the squared rotation less the squared strain", "units": "s-2"},
    "p_spread": {"long_name": "standard deviation of the pressure over seeds", "units": "Pa"},
    "supported": {
        "long_name": "whether the point lies in the fluid and near measured vectors",
        "standard_name": "status_flag",
        "flag_values": np.array([0, 1], np.int8),
        "flag_meanings": "unsupported supported",
    },
}
UNSTATED_UNITS = {"units": "1", "comment": "in the units of the input, which stated none"}


def flow_results(
    flow: Flow,
    models: Sequence[Predictor],
    truth: Observations | None,
    taps: Observations | None,
    reference: str,
) -> Results:
    """The first of `models` is the run's own, and the others differ from it in their seed."""
    samples = [sampler(model, flow) for model in models]
    evidence, maps = gather_evidence(flow, samples[0])
    error = pressure_error(flow, samples[0], evidence)
    results = force_results(flow, samples, error) if flow.walls else Results()
    metrics, maps["pressure_error"] = results.metrics, error.image
    metrics["evidence"], metrics["estimated_error"] = evidence, {"p": 100 * error.relative}
    if forces := metrics.get("forces"):
        # Symmetry cancels some loads, and a body that is not in view has none.
        loads = {name: load for name, load in forces["components"].items() if load["rms"] > 0}
        metrics["estimated_error"] |= {
            name: 100 * load["error"] / load["rms"] for name, load in loads.items()
        }
    metrics["reference"] = flow.settings.reference.model_dump(exclude_none=True)
    if taps is not None:
        table = results.tables["taps"] = compare_taps(flow, samples[0], taps)
        metrics["taps"] = {
            "count": np.diff(taps.frame_starts).max(),
            "rms_cp": np.sqrt(np.mean((table["cp"] - table["cp_tap"]) ** 2)),
        }
    surface = results.tables.get("surface", ())
    if len(surface):
        surface["reference"] = KINDS[reference]
        metrics["evidence"]["cp_range"] = [surface["cp"].min(), surface["cp"].max()]
    if len(samples) > 1:
        points = flow.domain.draw(COMPARED_POINTS, np.random.default_rng(0))
        pressures = np.array([sample(points)["p"] for sample in samples])
        spread = np.sqrt(pressures.var(axis=0, ddof=1).mean() / np.mean(pressures**2))
        metrics["ensemble"] = {"members": len(samples), "pressure_spread": spread}
    if truth is not None:
        truth = truth.select(~inside_any(flow.walls, truth.points))
        of_fields = [sampler(each, flow, each.fields, len(truth)) for each in models]
        metrics["accuracy"] = _accuracy(of_fields, truth)
    results.arrays["maps"] = maps | _snapshot(flow, samples[0], flow.observations if truth is None else truth)
    results.fields = field_series(flow, models, reference)
    if len(surface) and len(flow.space.axes) == 3:
        meshes = map(partial(surface_mesh, flow.walls, surface), flow.frame_times)
        results.fields = results.fields._replace(surfaces=meshes)
    return results


def raw_accuracy(flow: Flow, networks: Predictor, truth: Observations) -> Accuracy:
    """The accuracy of the networks before anything is added to them, which is what the paper measures."""
    return _accuracy([networks.sample], truth.select(~inside_any(flow.walls, truth.points)))


def _accuracy(samples: Sequence[Sample], truth: Observations) -> Accuracy:
    times, predicted = times_of(truth.points), samples[0](truth.points)
    accuracy = snapshot_errors(times, predicted, {name: truth[name] for name in truth.names}, floating=["p"])
    if len(samples) > 1 and "p" in truth.names:
        others = (sample(truth.points)["p"] for sample in samples[1:])
        table = pd.DataFrame(np.column_stack([truth["p"], predicted["p"], *others]))
        true, *centred = (table - table.groupby(times).transform("mean")).to_numpy().T
        covered = np.abs(centred[0] - true) <= 2 * np.std(centred, 0, ddof=1)
        accuracy["spread_coverage"] = float(np.mean(covered))
    return accuracy


def _snapshot(flow: Flow, sample: Sample, known: Observations) -> dict[str, Array]:
    """The middle frame of the truth or of the data beside the model's values there, for drawing."""
    frame = known.frame(len(known.times) // 2)
    frame = frame.select(near_section(flow, frame.points)).sample(DRAWN_POINTS)
    predicted, snapshot = sample(frame.points), {"snapshot_points": frame.points, "focus": flow.focus}
    for name in set(frame.names) & set(predicted):
        snapshot |= {f"reference_{name}": frame[name], f"predicted_{name}": predicted[name]}
    if not flow.observations.sampling.pooled and len(flow.space.axes) == 2:
        vectors = flow.observations.select(flow.observations.sampling.around(frame.times[0], 0))
        measured = np.column_stack([vectors.places, measured_vorticity(vectors)])
        snapshot["measured_vorticity"] = measured[:: 1 + len(vectors) // DRAWN_POINTS]
    return snapshot


def near_section(flow: Flow, points: Array) -> Array:
    """Marks the points that are drawn over x and y: all of a plane's, or a slab of a volume's."""
    if len(flow.space.axes) == 2:
        return np.ones(len(points), bool)
    depths = np.abs(points[:, -1] - flow.focus[-1])
    return depths <= np.quantile(depths, min(max(SLAB_SHARE, SLAB_POINTS / len(depths)), 1))


def masked_fields(flow: Flow, points: Array, fields: dict[str, Array]) -> dict[str, Array]:
    """The fields with NaN in the solids, and whether data supports them."""
    solid = inside_any(flow.walls, points)
    masked = {name: np.where(solid, np.nan, values).astype(np.float32) for name, values in fields.items()}
    return masked | {"supported": (flow.observations.sampling.supports(points) & ~solid).astype(np.int8)}


def field_series(flow: Flow, models: Sequence[Predictor], reference: str) -> FieldSeries:
    """The fields on the data's own grid, or for scattered data on an even one of about its resolution."""
    data, region = flow.observations, flow.region
    if grid := flow.grid:
        axes = grid.axes
    else:
        box, count = np.prod(region.high - region.low), len(flow.space.axes)
        axes = region.axes((box / np.clip(box / data.spacing**count, *SCATTERED_NODES[count])) ** (1 / count))
    shape = [len(lines) for lines in reversed(axes)]
    slopes = [f"{name}_{axis}" for name in flow.space.components for axis in flow.space.axes]
    size = int(np.prod(shape))
    all_nodes = size * len(flow.frame_times)
    samples = [sampler(model, flow, (*model.fields, *slopes), all_nodes) for model in models]

    def block(t: float, nodes: Array) -> dict[str, Array]:
        indices = np.unravel_index(nodes, shape)[::-1]
        points = points_at(t, np.column_stack([lines[own] for lines, own in zip(axes, indices, strict=True)]))
        own, *others = (sample(points) for sample in samples)
        fields = {name: own[name] for name in flow.equations.fields}
        gradient = flow.equations.velocity_gradient(own)
        fields |= dict(zip(("vorticity", "vorticity_y", "vorticity_x"), curl(gradient).T[::-1], strict=False))
        if len(axes) == 3:
            fields["q"] = q_criterion(gradient)
        if not flow.space.clock:
            fields["cp"] = own["p"] / flow.dynamic_pressure
        if others:
            fields["p_spread"] = np.std([each["p"] for each in (own, *others)], axis=0, ddof=1)
        return masked_fields(flow, points, fields)

    def frame(t: float) -> dict[str, Array]:
        fields: dict[str, Array] = {}
        for start in range(0, size, BLOCK):
            for name, values in block(t, np.arange(start, min(start + BLOCK, size))).items():
                fields.setdefault(name, np.empty(size, values.dtype))[start : start + BLOCK] = values
        return fields

    attributes = {name: dict(stated) for name, stated in ATTRIBUTES.items()}
    for stated in attributes.values():
        if "units" in stated and not data.provenance.si_units:
            stated |= UNSTATED_UNITS
            stated.pop("standard_name", None)  # it would promise units that the numbers may not have
    attributes[""] = {
        "Conventions": "CF-1.11",
        "title": "Velocity and pressure reconstructed from velocity data",
        "source": f"Wakelens {__version__}",
        "pressure_reference": reference,
        "density": flow.settings.fluid.density,
    }
    named = dict(zip(flow.space.coordinates, [flow.frame_times, *axes], strict=True))
    return FieldSeries(named, map(frame, flow.frame_times), attributes)
