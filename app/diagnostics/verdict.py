"""Turns a run's evidence into a plain verdict. docs/report.md gives the calibration of these limits."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

Metrics = Mapping[str, Any]

LEVELS = ("good", "caution", "unreliable")
HEADLINES = {
    "good": "The evidence supports this result.",
    "caution": "Use this result with caution.",
    "unreliable": "Do not trust this result.",
}
# Caution above the first figure, unreliable above the second.
MISFIT_LIMITS = (0.025, 0.08)
RESIDUAL_LIMITS = (0.10, 0.25)
HELD_OUT_LIMITS = (0.10, 0.25)
LOAD_LIMITS = (0.10, 0.25)
UNCOVERED_LIMITS = (0.4, math.inf)
SOLUTION_LIMITS = (0.02, 0.1)
NOISE_ALLOWANCE = 1.3  # the noise level is itself an estimate
HIDDEN_ERROR = 0.1  # of the stress on a wall that has no vectors near it
NEGLIGIBLE = 0.05  # of the whole force, or of the acceleration
# Faults of the data that no training mends, the gravest first.
DATA_FAULTS = ("time_scale", "viscosity", "divergence", "dimensions", "body", "holes", "time_resolution")
LOAD_TITLES = {"fx": "Force along x", "fy": "Force along y", "moment": "Moment", "power": "Power"}


class Reason(NamedTuple):
    """One piece of evidence: `level` is what it shows, or "untested"; `counts` is its say in the verdict."""

    name: str
    level: str
    text: str
    counts: str


def _number(value: float | None) -> float:
    """A figure that was not finite is stored as None."""
    return math.nan if value is None else value


def _level(value: float, limits: tuple[float, float]) -> str:
    return "unreliable" if math.isnan(value) else LEVELS[sum(value > limit for limit in limits)]


def _judged(name: str, value: float, limits: tuple[float, float], text: str) -> Reason:
    level = _level(value, limits)
    return Reason(
        name, level, "The model gives no finite figure for it." if math.isnan(value) else text, level
    )


def _untested(name: str, text: str, result_rests_on_it: bool) -> Reason:
    return Reason(name, "untested", text, "caution" if result_rests_on_it else "good")


def _beyond_noise(error: float | None, evidence: Metrics) -> float:
    excess = _number(error) ** 2 - (NOISE_ALLOWANCE * _number(evidence["noise"])) ** 2
    return 0.0 if excess < 0 else math.sqrt(excess)


def _field_reasons(evidence: Metrics) -> Iterator[Reason]:
    misfit, residual = _beyond_noise(evidence["misfit"], evidence), _number(evidence["residual"])
    text = f"Beyond the noise, the model misses the measured velocity by {misfit:.1%} of its fluctuations."
    yield _judged("Fit to the data", misfit, MISFIT_LIMITS, text)
    text = f"{residual:.1%} of the fluid's acceleration is not balanced by pressure and viscosity."
    yield _judged("Momentum balance", residual, RESIDUAL_LIMITS, text)
    if not (unseen := [errors for kind, errors in evidence.get("held_out", {}).items() if kind != "trained"]):
        yield _untested("Unseen vectors", "No vectors were left out of training.", False)
        return
    worst = max(unseen, key=lambda errors: errors["network"] or math.inf)
    text = f"Vectors left out of the first part of training were missed by {_number(worst['network']):.1%}"
    if worst.get("interpolation") is not None:
        text += f"; linear interpolation misses them by {worst['interpolation']:.1%}"
    yield _judged("Unseen vectors", _beyond_noise(worst["network"], evidence), HELD_OUT_LIMITS, f"{text}.")


def _data_reasons(checks: Iterable[Metrics], evidence: Metrics) -> Iterator[Reason]:
    for check in checks:
        name = check["name"].replace("_", " ").capitalize()
        if check["level"] == "untested":
            yield (
                _time_scale(check, evidence)
                if check["name"] == "time_scale"
                else _untested(name, check["message"], check["name"] == "body")
            )
        # Other warnings are listed with the data, and the evidence on the fields shows whether they did harm.
        elif check["level"] != "ok" and check["name"] in DATA_FAULTS:
            level = "unreliable" if check["waived"] else "caution"
            yield Reason(name, level, check["message"], level)


def _time_scale(check: Metrics, evidence: Metrics) -> Reason:
    """The trained model may confirm a time scale that the check of the vectors could not."""
    unsteady, rotational = _number(evidence["unsteadiness"]), _number(evidence["vorticity_change"])
    # A pressure can balance any change that has no curl, but a wrong clock leaves the rest as a residual.
    if rotational > 0.3 and _number(evidence["residual"]) < 0.2 * rotational * unsteady:
        return Reason("Time scale", "good", "The vorticity changes as fast as the equations require.", "good")
    if evidence["clock_shown_by_body"]:
        return Reason("Time scale", "good", "The fluid keeps pace with the body's stated motion.", "good")
    text = f"{check['message']} Change in time makes up {min(unsteady, 1):.0%} of the acceleration."
    return _untested("Time scale", text, not unsteady < NEGLIGIBLE)


def _load_doubts(component: Metrics, difference: str) -> dict[str, float]:
    """The sizes of the reasons to doubt a load, by what they would say."""
    return {
        "The surface and a control volume round it differ by {:.0%}.": abs(component[difference] or 0),
        "Wall with no vectors near it may be {:.0%} of it wrong.": HIDDEN_ERROR * (component["hidden"] or 0),
        "The friction that is left out may be {:.0%} of it.": component["friction"] or 0,
    }


def _mark(component: Metrics, statistic: str) -> str:
    """How far one printed number can be trusted, by the doubts on it over its own size."""
    if component[statistic] is None:
        return "good"  # there is no number to mark
    doubts = _load_doubts(component, "mean_difference" if statistic == "mean" else "difference")
    # A mean that cancels is measured against the swing about it.
    size = max(abs(component[statistic]), component["rms"] / 4, 1e-300)
    level = _level(math.hypot(*doubts.values()) / size, LOAD_LIMITS)
    return "untested" if level == "good" and component["difference"] is None else level


def _load_reasons(forces: Metrics, length: float) -> Iterator[Reason]:
    if not forces["in_view"]:
        yield _untested("Loads", "No body is ever wholly in view and clear of the others.", True)
        return
    if forces["left_out"]:
        numbers = ", ".join(map(str, forces["left_out"]))
        yield _untested("Loads", f"The totals leave out body {numbers}, never wholly in view.", False)
    if (gone := 1 - forces["in_view"]) > 0:
        text = (
            f"A body leaves the view or overlaps another at {gone:.0%} of the instants, which have no loads."
        )
        yield _judged("Body in view", gone, (0.1, math.inf), text)
    if forces["period"] and not forces["periods"]:
        text = "The record is shorter than a period of the motion, so the means are not those of a cycle."
        yield Reason("Means", "caution", text, "good")
    if forces["unresolved"]:
        text = (
            f"The boundary layer is not resolved: {forces['unresolved']}. The loads are the pressure's alone."
        )
        yield _untested("Friction", text, True)
    coverage = forces["outline_coverage"]
    text = f"{coverage:.0%} of the outline has vectors near it."
    yield _judged("Data near the wall", 1 - coverage, UNCOVERED_LIMITS, text)

    components = forces["components"]
    sizes = {name: _number(components[name]["rms"]) for name in ("fx", "fy", "moment")}
    whole = math.hypot(sizes["fx"], sizes["fy"])
    drag = ("fx", "fy")[abs(forces["stream"][1]) > abs(forces["stream"][0])] if any(forces["stream"]) else ""
    for name, size in sizes.items():
        component, scale = components[name], whole * (length if name == "moment" else 1)
        doubts = _load_doubts(component, "difference")
        doubt = math.hypot(*doubts.values())
        if name != drag and size + doubt < NEGLIGIBLE * scale:
            continue  # symmetry can make it vanish, which no relative error describes
        phrase, largest = max(doubts.items(), key=lambda item: item[1])
        level = _level(doubt / (size or 1e-300), LOAD_LIMITS)
        has_mean = abs(_number(component["mean"])) > size / 4
        if has_mean or component["difference"] is None:
            level = max(level, _mark(component, "mean"), key=_severity)
        if level == "untested":
            yield _untested(LOAD_TITLES[name], "There is no room for a control volume to check it.", True)
            continue
        text = phrase.format(largest / (size or 1e-300))
        if level != "good" and has_mean and component["mean_difference"] is not None:
            text += f" Their means differ by {abs(component['mean_difference'] / component['mean']):.0%}."
        # Doubt about a lesser load does not condemn the pressure and the main force.
        is_main = name != "moment" and size >= whole / 2
        yield Reason(
            LOAD_TITLES[name], level, text, level if is_main else min(level, "caution", key=_severity)
        )


def _severity(level: str) -> int:
    return ("good", "untested", "caution", "unreliable").index(level)


def _flow_advice(metrics: Metrics, failed: set[str]) -> str | None:
    """The likeliest cause of the failures, among those that apply to this run."""
    evidence, usual, forces = metrics["evidence"], metrics["usual"], metrics.get("forces", {})
    faults = {check["name"] for check in metrics["data"]["checks"] if check["level"] == "warning"}
    in_fields = failed & {"Fit to the data", "Momentum balance", "Unseen vectors"}
    in_loads = failed & set(LOAD_TITLES.values())
    if fault := next((name for name in DATA_FAULTS if name in faults), None):
        return f"Mend the data first, as its check of the {fault.replace('_', ' ')} says; training cannot."
    if not in_fields and not in_loads:
        return None
    if "Fit to the data" in failed and usual["physics_weight_ratio"] > 3:
        return "The physics weight holds the model back from the data: lower training.physics_weight."
    if (steps := metrics["training"]["steps"]) < usual["steps"] / 2:
        return f"The run took {round(steps):,} of the usual {usual['steps']:,} steps: raise --steps."
    if in_fields and "out_of_plane" in faults:
        return "The flow crosses the measured plane, and a planar model cannot balance that."
    if in_fields and _number(evidence["viscous_share"]) > 0.5:
        return "Viscosity rules this flow as it is declared: check that fluid.viscosity is kinematic."
    if forces.get("unresolved"):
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
    return (
        "The flow has more detail than the network holds, or is not planar: "
        "use a smaller region or a shorter record, or larger training.widths."
    )


def _solution_reasons(metrics: Metrics) -> Iterator[Reason]:
    residual = _number(metrics["residual"]["scaled_rms"])
    yield _judged("Equation", residual, SOLUTION_LIMITS, f"Its scaled residual is {residual:.1e}.")
    missed = math.sqrt(_number(metrics["training"]["losses"]["conditions"]))
    yield _judged("Conditions", missed, SOLUTION_LIMITS, f"They are missed by {missed:.1e}, scaled.")
    if (error := metrics.get("accuracy", {}).get("relative_l2")) is None:
        yield _untested("Reference", "The reference solver cannot check this problem.", False)
    else:
        yield _judged("Reference", error, SOLUTION_LIMITS, f"The relative L2 error is {error:.1e}.")


def _solution_advice(metrics: Metrics, failed: set[str]) -> str | None:
    if not failed:
        return None
    if (steps := metrics["training"]["steps"]) < metrics["usual"]["steps"] / 2:
        return f"The run took {steps:,} of the usual {metrics['usual']['steps']:,} steps: raise --steps."
    if failed == {"Conditions"}:
        return "Check that the conditions agree where their edges meet, or raise training.condition_weight."
    if metrics["training"]["losses"]["physics"] < (_number(metrics["residual"]["scaled_rms"]) / 3) ** 2:
        return "The equation holds at the training points but not between them: raise training.grid."
    return (
        "The solution has more detail than the network holds: use larger training.widths, or a shorter time."
    )


def judge(metrics: Metrics) -> dict[str, Any]:
    """The worst of the reasons decides. A `--truth` file never enters."""
    marks = {}
    if "evidence" not in metrics:
        reasons, advise = list(_solution_reasons(metrics)), _solution_advice
    else:
        reasons, advise = list(_field_reasons(metrics["evidence"])), _flow_advice
        reasons += _data_reasons(metrics["data"]["checks"], metrics["evidence"])
    if forces := metrics.get("forces"):
        # A load is no better than the fields that it comes from.
        fields = max((reason.counts for reason in reasons), key=_severity)
        marks = {
            statistic: {
                name: max(_mark(component, statistic), fields, key=_severity)
                for name, component in forces["components"].items()
            }
            for statistic in ("mean", "peak")
        }
        reasons += _load_reasons(forces, metrics["reference"]["length"])
    reasons.sort(key=lambda reason: (-_severity(reason.counts), -_severity(reason.level)))
    level = reasons[0].counts
    return {
        "level": level,
        "headline": HEADLINES[level],
        "advice": advise(metrics, {reason.name for reason in reasons if reason.level in LEVELS[1:]}),
        "reasons": [reason._asdict() for reason in reasons],
        "marks": marks,
    }
