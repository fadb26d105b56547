"""Takes a column's label apart into its name and its unit."""

import re
from functools import lru_cache

# These say what looks like a unit; units.py says what it is worth. U+FFFD is a byte that did not decode.
PREFIX = r"(?:[kdcmnuµμ\ufffd]|milli|centi|micro)?"
LENGTH = rf"{PREFIX}(?:m|meters?|metres?)|microns?|in|inch|inches|ft|feet|yd|px|pix|pixels?"
TIME = rf"{PREFIX}(?:s|secs?|seconds?)"
PER = r"(?: ?/ ?|_|[ _]per[ _]|p)"
SPEED = rf"knots?|(?:{LENGTH})(?:{PER}(?:{TIME}|min|h|frame|dt)|[ .*·_]?s(?:\^|\*\*)?(?:-1|⁻¹))"
UNIT = re.compile(rf"{SPEED}|{LENGTH}|{TIME}|[hkm]?pa|m?bar|psi|deg|degrees?|°|rad|radians?", re.I)
NO_UNIT = ("", "-", "1")
PIXELS = re.compile(r"\b(px|pix|pixels?)\b", re.I)

BRACKETS = re.compile(r"\[(?![ijk]\])([^\]]*)\]|\(([^)]*)\)")
# In `velocity_s`, which PIVpy writes for v, the s is no unit.
BARE_UNIT = re.compile(
    r"(?!velocity_s$)"
    rf"([^/]+?)[ _/,]+(?:in )?({UNIT.pattern}|(?<=/)min|(?<=time[_ ])min|(?<=t/)h|(?<=time[_/ ])h)",
    re.I,
)
DECORATION = re.compile(r"_(test|train|star|true|ref|exact|data)$|/.+|\*$", re.I)
# Other marks make another quantity: u' is a fluctuation, |V| a speed, u^2 a square and u+ in wall units.
SEPARATORS = re.compile(r"[\s_\-.,:;/?\[\]<>⟨⟩{}$]")


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str | None]:
    """The plain name and the unit in labels such as `U [m/s]`, `X mm`, `u_test` or `x/c`."""
    name, unit = _without_unit(label)
    return SEPARATORS.sub("", DECORATION.sub("", name).lower()), unit


def is_decorated(label: str) -> bool:
    """Whether the label is a variant of its name, as `u_ref` and `u/U0` are of u."""
    return bool(DECORATION.search(_without_unit(label)[0]))


def _without_unit(label: str) -> tuple[str, str | None]:
    label = label.partition("@")[0].strip()
    notes = [(square or round_).strip() for square, round_ in BRACKETS.findall(label)]
    name = BRACKETS.sub("", label).strip(" /")
    if bare := BARE_UNIT.fullmatch(name):
        name = bare[1]
        notes.insert(0, re.sub(r"(?<=[mxlnt])(_per_|_|p)(?=m?s$|sec$|frame$)", "/", bare[2], flags=re.I))
    # Beside a unit, another note belongs to the name, as in `u (rms) [m/s]`.
    units = [note for note in notes if UNIT.fullmatch(note)] or notes[-1:]
    name += "".join(note for note in notes if note not in units)
    return name, units[-1] if units and units[-1] not in NO_UNIT else None
