"""A column's label gives its name and its unit, and the name says what the column holds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from ...errors import InputError
from ...schema import unknown_name
from ..quantities import QUANTITIES, ROLES, TABLE, Quantity
from ..settings import Columns

# These say what looks like a unit, not what it is worth. U+FFFD is a byte that did not decode.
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
# Without the other component, these are more likely a reference speed or a gradient.
NEVER_ALONE = ("u0", "u1", "ux", "uy", "vx", "vy")


@lru_cache(maxsize=4096)
def split_label(label: str) -> tuple[str, str | None]:
    """Labels such as `U [m/s]`, `X mm`, `u_test` or `x/c` give a plain name and perhaps a unit."""
    name, unit = _without_unit(label)
    return SEPARATORS.sub("", DECORATION.sub("", name).lower()), unit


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


def role_of(label: str) -> str | None:
    return ROLES.get(split_label(label)[0])


def find_columns(labels: Sequence[str], named: Columns, needed: Sequence[str] = ()) -> dict[str, int]:
    """Each role gets its position among `labels`. Names from the settings come first.

    Whoever needs velocities is reading observations, and is not given the pressure.
    """
    unwanted = ["p"] if "u" in needed else []
    found = {role: _locate(role, name, labels) for role, name in named if name and role not in unwanted}
    ignored = _gradients(labels) | _repeated_coordinates(labels)
    known = {index: label for index, label in enumerate(labels) if role_of(label) and index not in ignored}
    for quantity in TABLE:
        if len(quantity.roles) > 1:
            found |= _find_vector(quantity, known, found)
        elif (role := quantity.components) not in (*found, *unwanted):
            found |= _find_scalar(role, {i: known[i] for i in known if i not in found.values()}, labels)
    if named.frame is not None and named.t is None:
        found.pop("t", None)
    if missing := [role for role in needed if role not in found]:
        listed = ", ".join(label[:40] for label in labels[:20]) or "nothing"
        raise InputError(
            f"no column or variable for {', '.join(missing)} (found {listed}); "
            f"add it, or name it in data.columns.{missing[0]}"
        )
    return found


def _find_scalar(role: str, known: dict[int, str], labels: Sequence[str]) -> dict[str, int]:
    names = [name for spelling in QUANTITIES[role].spellings for name in spelling]
    ranked = sorted(
        ((*_preference(label), names.index(split_label(label)[0]), label[:1].isupper()), index)
        for index, label in known.items()
        if role_of(label) == role and not _is_temperature(label, labels)
    )
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and role in Columns.model_fields:
        raise _rivals([role], [known[ranked[0][1]]], [known[ranked[1][1]]])
    return {role: ranked[0][1]} if ranked else {}


def _find_vector(quantity: Quantity, known: dict[int, str], found: dict[str, int]) -> dict[str, int]:
    """The components that the settings leave open all come from the one set of names that fits best."""
    roles = quantity.roles
    in_plane = [role for role in roles[:2] if role not in found]
    named = {found[role] for role in roles if role in found}
    ranked = []
    for indices in _name_sets(quantity, known):
        free = [index for index in indices if index not in found.values()]
        unfound = [role for role in roles if role not in found]
        members = {role: [i for i in free if role_of(known[i]) == role] for role in unfound}
        present = [members[role][0] for role in in_plane if members[role]]
        alone = len(present) < len(in_plane)
        if not any(members.values()) or (in_plane and not present):
            continue
        if alone and split_label(known[present[0]])[0] in NEVER_ALONE:
            continue
        ranked.append(((alone, named.isdisjoint(indices), _preference(known[free[0]])), members))
    if not ranked:
        return {}
    ranked.sort(key=lambda entry: entry[0])
    rank, best = ranked[0]
    if in_plane and len(ranked) > 1 and ranked[1][0] == rank:
        first, second = ([known[i] for role in in_plane for i in members[role]] for _, members in ranked[:2])
        raise _rivals(in_plane, first, second)
    for role, indices in best.items():
        if len(indices) > 1:
            raise _rivals([role], [known[indices[0]]], [known[indices[1]]])
    return {role: indices[0] for role, indices in best.items() if indices}


def _name_sets(quantity: Quantity, known: dict[int, str]) -> list[list[int]]:
    """A set of columns is spelled alike. Case and kind of unit part them only where a name comes twice."""
    sets = []
    for spelling in quantity.spellings:
        indices = [index for index, label in known.items() if split_label(label)[0] in spelling]
        repeated = len({role_of(known[index]) for index in indices}) < len(indices)
        styles = defaultdict(list)
        for index in indices:
            styles[repeated and (_preference(known[index]), known[index][:1].isupper())].append(index)
        sets += list(styles.values())
    return sets


def _rivals(roles: list[str], first: list[str], second: list[str]) -> InputError:
    one, other = (", ".join(f"'{label[:40]}'" for label in labels) for labels in (first, second))
    remedy = f"choose with data.columns.{roles[0]}"
    return InputError(f"both {one} and {other} could be {', '.join(roles)}; {remedy}")


def _preference(label: str) -> tuple[bool, int]:
    """The lowest wins. Variants such as `u_ref` come last, and Dantec has `x (mm)`, `x (pix)` and `x`."""
    unit = split_label(label)[1]
    fitting = SPEED if role_of(label) in ("u", "v", "w") else UNIT.pattern  # `u_in` is not in inches
    calibration = (
        2 if unit is None else 1 if PIXELS.search(unit) else 0 if re.fullmatch(fitting, unit, re.I) else 3
    )
    return bool(DECORATION.search(_without_unit(label)[0])), calibration


def _gradients(labels: Sequence[str]) -> set[int]:
    """Beside u and v, `ux` is a derivative, and then so is `vx`. Beside U and V, `Ux` is."""
    written = {(split_label(label)[0], label[:1].isupper()) for label in labels}
    if not any({("u", upper), ("v", upper), ("ux", upper)} <= written for upper in (False, True)):
        return set()
    return {index for index, label in enumerate(labels) if re.fullmatch("[uv][xyz]", split_label(label)[0])}


def _repeated_coordinates(labels: Sequence[str]) -> set[int]:
    """Fluent always writes the coordinates, and writes them again if they are among the chosen fields."""
    return {i for i, label in enumerate(labels) if label.endswith("-coordinate") and label in labels[:i]}


def _is_temperature(label: str, labels: Sequence[str]) -> bool:
    """Solvers call temperature `T`. It is time only with a unit of time, or leading a header of capitals."""
    name, unit = split_label(label)
    if name != "t" or not label.startswith("T"):
        return False
    if unit is not None:
        return not re.fullmatch(f"{TIME}|min", unit, re.I)
    roles = [role_of(other) for other in labels]
    capitals = any(other.startswith("X") for other in labels)
    return not capitals or "u" in roles[: labels.index(label)]


def _locate(role: str, name: str | int, labels: Sequence[str]) -> int:
    if isinstance(name, int):
        if name > len(labels):
            raise InputError(f"data.columns.{role} is {name}, but there are {len(labels)} columns")
        return name - 1
    if name in labels:
        return labels.index(name)
    alike = [index for index, label in enumerate(labels) if split_label(label)[0] == split_label(name)[0]]
    if len(alike) != 1:
        raise InputError(f"data.columns.{role}: {unknown_name('column', name, labels[:40])}")
    return alike[0]
