"""Whether the equation's weight swamps the data and the conditions, and what to set if it does.

Where two terms disagree, the model settles between them in proportion to their curvatures. An equation that
is R times as stiff as the data thus drags the model R / (1 + R) of the way to a field that merely obeys it.
"""

from collections.abc import Mapping

from .metrics import Balance, Judgement
from .verdict import Reason, number

# Both are ratios R. The wide gap keeps the advice from repeating, although the ratio rises again when a
# smaller weight lets the model learn finer detail.
SWAMPING = 2.0  # the equation has twice the say of any other term
ADVISED = 0.01  # it drags the model by one per cent


def balance_of(curvatures: Mapping[str, float], roles: Mapping[str, str]) -> Balance:
    """Compares the equation with the stiffest of the terms that tie the solution down."""
    equation = sum(value for name, value in curvatures.items() if roles[name] == "equation")
    other = max(value for name, value in curvatures.items() if roles[name] != "equation")
    return {"curvature": dict(curvatures), "ratio": equation / other if other > 0 else None}


def advised_weight(balance: Balance, weight: float) -> float | None:
    """The result has one digit, and is None if `weight` is sound."""
    ratio = number(balance["ratio"])
    return float(f"{weight * ADVISED / ratio:.0e}") if ratio > SWAMPING else None


def with_weight_advice(verdict: Judgement, balance: Balance) -> Judgement:
    """The advice comes before the task's own. The level stays, since it rests on the result itself."""
    if (weight := balance.get("advised_weight")) is None:
        return verdict
    ratio = float(f"{number(balance['ratio']):.2g}")
    text = f"The equation is {ratio:,.0f} times as stiff as any data or condition, and holds the model back."
    remedy = f"training.physics_weight to about {weight:g}."
    advice = f"The physics weight is too large: set {remedy}"
    if verdict["advice"]:
        advice += f" Next likeliest: {verdict['advice']}"
    elif verdict["level"] == "good":  # there is no failure to name a cause of
        text += f" To do better, set {remedy}"
        advice = ""
    reason = Reason("Physics weight", "caution", text, "good")._asdict()
    sound = [own for own in verdict["reasons"] if own["level"] == "good"]
    doubts = [own for own in verdict["reasons"] if own["level"] != "good"]
    return verdict | {"advice": advice or None, "reasons": [*doubts, reason, *sound]}
