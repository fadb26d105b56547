"""A flow's verdict. docs/report.md says what these limits mean."""

import math
from collections.abc import Iterator
from functools import partial

from ..diagnostics.metrics import Evidence, Figures, Forces, Judgement, Metrics
from ..diagnostics.verdict import Reason, decide, judged, level_of, number, too_few_steps, untested, worst
from .reference import KINDS
from .uncertainty import LOAD_DOUBTS, load_doubts

# Caution above the first figure, unreliable above the second.
MISFIT_LIMITS = (0.025, 0.08)
RESIDUAL_LIMITS = (0.10, 0.25)
MEAN_RESIDUAL_LIMITS = (0.15, 0.5)  # measured stresses are rough, and matter little beyond the shear layers
UNBALANCED_WITHOUT_STRESSES = 0.05
HELD_OUT_LIMITS = (0.10, 0.25)
PRESSURE_LIMITS, LOAD_LIMITS = (0.10, 0.25), (0.15, 0.35)  # on estimates of about twice the true error
TAP_LIMITS = (0.05, 0.15)
UNCOVERED_LIMITS = (0.4, math.inf)
NOISE_ALLOWANCE = 1.3  # the noise level is itself an estimate
NEGLIGIBLE = 0.05  # of the whole force, or of the acceleration
# Faults of the data that no training mends, the gravest first.
DATA_FAULTS = (
    "time_scale",
    "viscosity",
    "divergence",
    "dimensions",
    "stresses",
    "phases",
    "body",
    "mask",
    "links",
    "jitter",
    "holes",
    "time_resolution",
)
LOAD_TITLES = {f"f{axis}": f"Force along {axis}" for axis in "xyz"}
LOAD_TITLES |= {"moment_x": "Moment about x", "moment_y": "Moment about y", "moment": "Moment"}


def _beyond_noise(error: float | None, evidence: Evidence) -> float:
    excess = number(error) ** 2 - (NOISE_ALLOWANCE * number(evidence["noise"])) ** 2
    return 0.0 if excess < 0 else math.sqrt(excess)


def _pressure_reasons(metrics: Metrics) -> Iterator[Reason]:
    """The estimated error decides. The signs of trouble behind it can only call for caution."""
    error = number(metrics["estimated_error"]["p"]) / 100
    yield judged("Pressure", error, PRESSURE_LIMITS, f"Its error is estimated at up to {error:.1%}.")
    for reason in _field_reasons(metrics["evidence"]):
        yield reason._replace(counts=reason.counts.replace("unreliable", "caution"))


def _field_reasons(evidence: Evidence) -> Iterator[Reason]:
    misfit, residual = _beyond_noise(evidence["misfit"], evidence), number(evidence["residual"])
    text = f"Beyond the noise, the model misses the measured velocity by {misfit:.1%} of its fluctuations."
    yield judged("Fit to the data", misfit, MISFIT_LIMITS, text)
    text = f"{residual:.1%} of the fluid's acceleration is not balanced by pressure and stress."
    limits = MEAN_RESIDUAL_LIMITS if evidence.get("turbulent") else RESIDUAL_LIMITS
    yield judged("Momentum balance", residual, limits, text)
    if not (unseen := [errors for kind, errors in evidence.get("held_out", {}).items() if kind != "trained"]):
        yield untested("Unseen vectors", "No vectors were left out of training.", False)
        return
    worst = max(unseen, key=lambda errors: errors["network"] or math.inf)
    text = f"Vectors left out of the first part of training were missed by {number(worst['network']):.1%}"
    if worst.get("interpolation") is not None:
        text += f"; linear interpolation misses them by {worst['interpolation']:.1%}"
    yield judged("Unseen vectors", _beyond_noise(worst["network"], evidence), HELD_OUT_LIMITS, f"{text}.")


def _data_reasons(checks: list[Figures], evidence: Evidence) -> Iterator[Reason]:
    for check in checks:
        name = check["name"].replace("_", " ").capitalize()
        if (check["level"], check["name"]) == ("untested", "time_scale"):
            yield _time_scale(check, evidence)
        elif check["level"] == "untested":
            yield untested(name, check["message"], check["name"] == "body")
        # Other warnings are listed with the data, and the evidence on the fields shows whether they did harm.
        elif check["level"] != "ok" and check["name"] in DATA_FAULTS:
            level = "unreliable" if check["waived"] else "caution"
            yield Reason(name, level, check["message"], level)


def _experiment_reasons(metrics: Metrics) -> Iterator[Reason]:
    """What is missing from a turbulent mean or a slice, and how well the taps agree."""
    evidence = metrics["evidence"]
    for check in metrics["data"]["checks"]:
        if (check["name"], check["level"]) == ("out_of_plane", "warning"):
            # Few measured means are quite planar, and their pressure is mostly set outside the turbulence.
            is_grave = number(evidence["residual"]) > RESIDUAL_LIMITS[0] and not evidence.get("turbulent")
            level = "unreliable" if is_grave else "caution"
            yield Reason("Out of plane", level, check["message"], level)
    if evidence.get("may_be_turbulent"):
        text = (
            "The data has no Reynolds stresses. If this is a turbulent mean, the pressure lacks their part."
        )
        yield untested(
            "Reynolds stresses", text, not number(evidence["residual"]) < UNBALANCED_WITHOUT_STRESSES
        )
    if (doubt := metrics["data"].get("stream_doubt")) and KINDS[
        metrics["pressure_reference"]
    ] == "free-stream":
        text = (
            f"The stream is taken as {metrics['reference']['velocity']:.4g} from vectors that stray by "
            f"{doubt:.0%}. Coefficients rest on it: state reference.velocity."
        )
        yield untested("Stream", text, doubt > NEGLIGIBLE)
    if (taps := metrics.get("taps")) and taps["count"] > 2:
        low, high = map(number, evidence["cp_range"])
        share = number(taps["rms_cp"]) / (high - low)
        text = (
            f"Cp differs from the taps' by {number(taps['rms_cp']):.2g}, which is {share:.1%} of its range."
        )
        yield judged("Taps", share, TAP_LIMITS, text)


def _time_scale(check: Figures, evidence: Evidence) -> Reason:
    """The trained model may confirm a time scale that the check of the vectors could not."""
    unsteady, rotational = number(evidence["unsteadiness"]), number(evidence["vorticity_change"])
    # A pressure can balance any change that has no curl, but a wrong clock leaves the rest as a residual.
    if rotational > 0.3 and number(evidence["residual"]) < 0.2 * rotational * unsteady:
        return Reason("Time scale", "good", "The vorticity changes as fast as the equations require.", "good")
    if evidence["clock_shown_by_body"]:
        return Reason("Time scale", "good", "The fluid keeps pace with the body's stated motion.", "good")
    text = f"{check['message']} Change in time makes up {min(unsteady, 1):.0%} of the acceleration."
    return untested("Time scale", text, not unsteady < NEGLIGIBLE)


def _mark(component: Figures, statistic: str) -> str:
    """How far one printed number can be trusted, by its estimated error over its own size."""
    if component[statistic] is None:
        return "good"  # there is no number to mark
    error = number(component["mean_error" if statistic == "mean" else "error"])
    # A mean that cancels is measured against the swing about it.
    size = max(abs(component[statistic]), component["rms"] / 4, 1e-300)
    level = level_of(error / size, LOAD_LIMITS)
    return "untested" if level == "good" and component["difference"] is None else level


def _load_reasons(forces: Forces, length: float) -> Iterator[Reason]:
    if forces["unresolved"]:
        text = (
            f"The boundary layer is not resolved: {forces['unresolved']}. The loads are the pressure's alone."
        )
        yield untested("Friction", text, bool(forces["in_view"]))
    if forces["outline_coverage"] is not None:
        text = f"{forces['outline_coverage']:.0%} of the wall in view has vectors near it."
        yield judged("Data near the wall", 1 - forces["outline_coverage"], UNCOVERED_LIMITS, text)
    if not forces["in_view"]:
        if forces["left_out"]:
            text = "No body is ever wholly in view and clear of the others, so there are only partial loads."
            yield untested("Loads", text, not forces["partial"])
        return
    if forces["left_out"]:
        numbers = ", ".join(map(str, forces["left_out"]))
        yield untested("Loads", f"The totals leave out body {numbers}, never wholly in view.", False)
    if (gone := 1 - forces["in_view"]) > 0:
        cause = "A body leaves the view or overlaps another"
        text = f"{cause} at {gone:.0%} of the instants, which have no loads."
        yield judged("Body in view", gone, (0.1, math.inf), text)
    if forces["period"] and not forces["periods"]:
        text = "The record is shorter than a period of the motion, so the means are not those of a cycle."
        yield Reason("Means", "caution", text, "good")

    components = forces["components"]
    sizes = {name: number(components[name]["rms"]) for name in LOAD_TITLES if name in components}
    whole = math.hypot(*(size for name, size in sizes.items() if name.startswith("f")))
    along = [abs(part) for part in forces["stream"]]
    drag = list(sizes)[along.index(max(along))] if any(along) else ""
    for name, size in sizes.items():
        component, scale = components[name], whole * (1 if name.startswith("f") else length)
        doubt, doubts = number(component["error"]), load_doubts(component)
        if name != drag and size + doubt < NEGLIGIBLE * scale:
            continue  # symmetry can make it vanish, which no relative error describes
        level = level_of(doubt / (size or 1e-300), LOAD_LIMITS)
        has_mean = abs(number(component["mean"])) > size / 4
        if has_mean or component["difference"] is None:
            level = worst(level, _mark(component, "mean"))
        if level == "untested":
            yield untested(LOAD_TITLES[name], "There is no room for a control volume to check it.", True)
            continue
        cause = max(doubts, key=doubts.__getitem__)
        if component[cause] is None:
            cause = "adjustment"
        share = LOAD_DOUBTS[cause][1].format(f"{component[cause] / (size or 1e-300):.1%}")
        text = f"Its error is estimated at up to {doubt / (size or 1e-300):.1%}: {share}."
        if level != "good" and has_mean and component["mean_difference"] is not None:
            apart = abs(component["mean_difference"] / component["mean"])
            text += f" The means of the surface and of a control volume differ by {apart:.0%}."
        # Doubt about a lesser load does not condemn the pressure and the main force.
        is_main = name.startswith("f") and size >= whole / 2
        counts = level if is_main else level.replace("unreliable", "caution")
        yield Reason(LOAD_TITLES[name], level, text, counts)


def _likeliest_cause(metrics: Metrics, failed: set[str]) -> str | None:
    """The likeliest cause of the failures, among those that apply to this run."""
    evidence, usual = metrics["evidence"], metrics["usual"]
    faults = {check["name"] for check in metrics["data"]["checks"] if check["level"] == "warning"}
    in_fields = failed & {"Fit to the data", "Momentum balance", "Unseen vectors"}
    in_loads = failed & set(LOAD_TITLES.values())
    if "out_of_plane" in faults:
        return "This is a slice of a 3-D flow, whose pressure no planar method can give: measure a volume."
    if fault := next((name for name in DATA_FAULTS if name in faults), None):
        return f"Mend the data first, as its check of the {fault.replace('_', ' ')} says; training cannot."
    more_steps = too_few_steps(metrics["training"]["steps"], usual["steps"])
    if evidence.get("may_be_turbulent") and number(evidence["residual"]) > UNBALANCED_WITHOUT_STRESSES:
        return more_steps or "Reynolds stresses are missing: export uu, vv and uv, or use data.average."
    if not in_fields and "Pressure" in failed:
        remedy = "record more frames or a wider view, or reduce the noise"
        return more_steps or f"The pressure is weak beside the errors in the acceleration: {remedy}."
    if not in_fields and not in_loads:
        return "Check the taps' places, units and zero, and fluid.density." if "Taps" in failed else None
    if "Fit to the data" in failed and (ratio := number(usual["physics_weight_ratio"])) > 3:
        return f"The physics weight holds the model back: divide training.physics_weight by {ratio:,.0f}."
    if more_steps:
        return more_steps
    if in_fields and number(evidence["viscous_share"]) > 0.5:
        return "Viscosity rules this flow as it is declared: check that fluid.viscosity is kinematic."
    if in_fields == {"Momentum balance"} and evidence.get("turbulent"):
        return (
            "The mean flow may not be quite planar, or the vectors too sparse for the stresses in its layers."
        )
    if not in_fields and metrics["forces"]["unresolved"]:
        return "The vectors miss the boundary layer: rely on the pressure, or measure more finely."
    if not in_fields and "Data near the wall" in failed:
        return "Much of the wall is hidden: light the body from both sides, or widen the view."
    if not in_fields and usual["paper_rules"]:
        return "The paper's uniform points pass over the boundary layer: `reconstruct` resolves it."
    if not in_fields:
        return "The flow at the wall is uncertain: check the body's shape and motion, or measure more finely."
    if in_fields == {"Unseen vectors"}:
        return "The model fits its vectors but not those between them: record more densely in space or time."
    if "noise" in faults or "outliers" in faults:
        return "The vectors are poor: use larger interrogation windows, or better seeding."
    remedy = "use a smaller region or a shorter record, or larger training.widths"
    return f"The flow has more detail than the network holds, or is not planar: {remedy}."


def judge_flow(metrics: Metrics) -> Judgement:
    evidence, marks = metrics["evidence"], {}
    reasons = [
        *_pressure_reasons(metrics),
        *_data_reasons(metrics["data"]["checks"], evidence),
        *_experiment_reasons(metrics),
    ]
    if forces := metrics.get("forces"):
        # A load is no better than the fields that it comes from.
        fields = worst(*(reason.counts for reason in reasons))
        for statistic in ("mean", "peak"):
            own = {name: _mark(component, statistic) for name, component in forces["components"].items()}
            marks[statistic] = {name: worst(level, fields) for name, level in own.items()}
        reasons += _load_reasons(forces, metrics["reference"]["length"])
    return decide(reasons, partial(_likeliest_cause, metrics)) | {"marks": marks}
