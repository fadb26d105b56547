"""A column's label is taken apart into its name, its unit and its marks."""

import re
from functools import lru_cache
from hashlib import blake2b

from ..quantities import MEANS, ROLES

# These say what looks like a unit, not what it is worth. U+FFFD is a byte that did not decode.
PREFIX = r"(?:[kdcmnuµμ\ufffd]|milli|centi|micro)?"
LENGTH = rf"{PREFIX}(?:m|meters?|metres?)|microns?|in|inch|inches|ft|feet|yd|px|pix|pixels?"
TIME = rf"{PREFIX}(?:s|secs?|seconds?)"
PER = r"(?: ?/ ?|_|[ _]per[ _]|p)"
SPEED = rf"knots?|(?:{LENGTH})(?:{PER}(?:{TIME}|min|h|frame|dt)|[ .*·_]?s(?:\^|\*\*)?(?:-1|⁻¹))"
TWO = r"(?:\^|\*\*)?(?:-?2|⁻?²)"
SQUARED = rf"(?:{LENGTH}){TWO}(?:[ /_.*·]?(?:{TIME}|frame){TWO})?|\((?:{SPEED})\){TWO}"
UNIT = re.compile(rf"{SQUARED}|{SPEED}|{LENGTH}|{TIME}|[hkm]?pa|m?bar|psi|deg|degrees?|°|rad|radians?", re.I)
NO_UNIT = ("", "-", "1")
PIXELS = re.compile(r"\b(px|pix|pixels?)\b", re.I)

BRACKETS = re.compile(r"\[(?![ijk]\])([^\]]*)\]|\(([^)]*)\)")
SQUARE_OUTSIDE = re.compile(rf"(?<!\[)\(?(\((?:{SPEED})\){TWO})\)?$")  # uu (m/s)^2
# Some brackets hold a part of the name, as in Dantec's `Std dev (U)`.
NAME_IN_BRACKETS = re.compile(r"\((rms|std|mean|avg|[uvw]'?(?:,? ?[uvw]'?)?|v[xyz])\)", re.I)
# In `velocity_s`, which PIVpy writes for v, the s is no unit, and nor is the bar in `u_bar`.
BARE_UNIT = re.compile(
    r"(?!velocity_s$|[uvw]+_bar$)"
    rf"([^/]+?)[ _/,]+(?:in )?({UNIT.pattern}|(?<=/)min|(?<=time[_ ])min|(?<=t/)h|(?<=time[_/ ])h)",
    re.I,
)
DECORATION = re.compile(r"_(test|train|star|true|ref|exact|data)$|/.+|\*$", re.I)
NEGATION = re.compile(r"[\s<⟨$]*([-−](?!-)|minus|neg)", re.I)
# Other marks make another quantity: u' is a fluctuation, |V| a speed, u^2 a square and u+ in wall units.
SEPARATORS = re.compile(r"^minus|^neg|[\s_−\-.,:;/?\[\]<>⟨⟩{}$]")


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str | None]:
    """Labels such as `U [m/s]`, `X mm`, `u_test` or `x/c` give a plain name and perhaps a unit."""
    name, unit = _without_unit(label)
    return SEPARATORS.sub("", DECORATION.sub("", name).lower()), unit


def _without_unit(label: str) -> tuple[str, str | None]:
    label = label.partition("@")[0].strip().replace("′", "'").replace("’", "'")
    label = SQUARE_OUTSIDE.sub(r"[\1]", NAME_IN_BRACKETS.sub(r"\1", label))
    notes = [(square or round_).strip() for square, round_ in BRACKETS.findall(label)]
    name = BRACKETS.sub("", label).strip(" /")
    if bare := BARE_UNIT.fullmatch(name):
        name = bare[1]
        notes.insert(0, re.sub(r"(?<=[mxlnt2])(_per_|_|p)(?=(m?s|sec|frame)2?$)", "/", bare[2], flags=re.I))
    # Beside a unit, another note belongs to the name, as in `u (raw) [m/s]`.
    units = [note for note in notes if UNIT.fullmatch(note)] or notes[-1:]
    name += "".join(note for note in notes if note not in units)
    return name, units[-1] if units and units[-1] not in NO_UNIT else None


def role_of(label: str) -> str | None:
    return ROLES.get(split_label(label)[0])


def id_number(name: object) -> float:
    """A track that has a name gets a number, the same in every file."""
    return float(int.from_bytes(blake2b(str(name).encode(errors="replace"), digest_size=6).digest()))


def is_mean(label: str) -> bool:
    return split_label(label)[0] in MEANS


def is_decorated(label: str) -> bool:
    """A decorated label is a variant of its name, as `u_ref` and `u/U0` are of u."""
    return bool(DECORATION.search(_without_unit(label)[0]))


def is_negated(label: str) -> bool:
    return bool(NEGATION.match(label))


def divisor_of(label: str) -> str:
    """Both `u/U_in` and `uu/U_in^2` are divided by `uin`, which stands for a speed."""
    divisor = _without_unit(label)[0].partition("/")[2].lower()
    return SEPARATORS.sub("", re.sub(r"(\^|\*\*)\{?2\}?$|²$|(?<=[a-z0∞])2$", "", divisor))
