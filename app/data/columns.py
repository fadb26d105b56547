"""Which column holds what, judged by its label."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ..errors import InputError
from ..schema import unknown_name
from .labels import PIXELS, SPEED, TIME, UNIT, is_decorated, split_label
from .settings import Columns

# The value that marks a good vector differs between programs; see validity.py.
FLAGS = {
    "valid": "valid isvalid validity vtkvalidpointmask",
    "flag": "flag",
    "flags": "flags",
    "mask": "mask masked",
    "chc": "chc",
    "status": "status",
    "vector type": "vectortype typevector typevectororiginal",
    "isnan": "isnan",
}
# Names are without case or separators. Of a scalar's names the most telling comes first.
SCALARS = {
    "t": "time t times timestamp solutiontime flowtime physicaltime timevalue",
    "frame": "frame framenumber frameindex frameid timestep",
    "p": "p pressure staticpressure",
} | FLAGS
# A vector's components are taken together, from one of its spellings.
VECTORS: dict[tuple[str, ...], str] = {
    ("x", "y", "z"): (
        "x y z, points0 points1 points2, pointsx pointsy pointsz, xcoordinate ycoordinate zcoordinate,"
        "coordinatex coordinatey coordinatez, xcoord ycoord zcoord, positionx positiony positionz,"
        "xposition yposition zposition, posx posy posz, xpos ypos zpos, xgrid ygrid, gridx gridy, gridn gridz"
    ),
    ("u", "v", "w"): (
        "u v w, u0 u1 u2, ux uy uz, vx vy vz, velocity0 velocity1 velocity2, velocityu velocityv velocityw,"
        "velocityx velocityy velocityz, xvelocity yvelocity zvelocity, uvelocity vvelocity wvelocity,"
        "velocityi velocityj velocityk, velx vely velz, uvel vvel wvel, ucomponent vcomponent wcomponent,"
        "velocityfieldxcomponent velocityfieldycomponent velocityfieldzcomponent, uoriginal voriginal,"
        "velocityn velocitys velocityz, usol vsol"
    ),
}
SPELLINGS = {
    roles: [dict(zip(spelling.split(), roles, strict=False)) for spelling in spellings.split(",")]
    for roles, spellings in VECTORS.items()
}
ROLES = {name: role for role, names in SCALARS.items() for name in names.split()} | {
    name: role
    for spellings in SPELLINGS.values()
    for spelling in spellings
    for name, role in spelling.items()
}
# Without the other component, these are more likely a reference speed or a gradient.
NEVER_ALONE = ("u0", "u1", "ux", "uy", "vx", "vy")


def role_of(label: str) -> str | None:
    return ROLES.get(split_label(label)[0])


def find_columns(labels: Sequence[str], named: Columns, needed: Sequence[str] = ()) -> dict[str, int]:
    """The position of each role among `labels`. Names from the settings come first.

    Whoever needs velocities is reading observations, and is not given the pressure.
    """
    unwanted = ["p"] if "u" in needed else []
    found = {role: _locate(role, name, labels) for role, name in named if name and role not in unwanted}
    ignored = _gradients(labels) | _repeated_coordinates(labels)
    known = {index: label for index, label in enumerate(labels) if role_of(label) and index not in ignored}
    for roles in VECTORS:
        found |= _find_vector(roles, known, found)
    for role in SCALARS:
        if role not in (*found, *unwanted):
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
    names = SCALARS[role].split()
    ranked = sorted(
        ((*_preference(label), names.index(split_label(label)[0]), label[:1].isupper()), index)
        for index, label in known.items()
        if role_of(label) == role and not _is_temperature(label, labels)
    )
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and role in Columns.model_fields:
        raise _rivals([role], [known[ranked[0][1]]], [known[ranked[1][1]]])
    return {role: ranked[0][1]} if ranked else {}


def _find_vector(roles: tuple[str, ...], known: dict[int, str], found: dict[str, int]) -> dict[str, int]:
    """The components that the settings leave open, all from the one set of names that fits best."""
    in_plane = [role for role in roles[:2] if role not in found]
    named = {found[role] for role in roles if role in found}
    ranked = []
    for indices in _name_sets(roles, known):
        free = [index for index in indices if index not in found.values()]
        members = {
            role: [i for i in free if role_of(known[i]) == role] for role in roles if role not in found
        }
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


def _name_sets(roles: tuple[str, ...], known: dict[int, str]) -> list[list[int]]:
    """The columns that are spelled alike. Case and kind of unit part them only where a name comes twice."""
    sets = []
    for spelling in SPELLINGS[roles]:
        indices = [index for index, label in known.items() if split_label(label)[0] in spelling]
        repeated = len({role_of(known[index]) for index in indices}) < len(indices)
        styles = defaultdict(list)
        for index in indices:
            styles[repeated and (_preference(known[index]), known[index][:1].isupper())].append(index)
        sets += list(styles.values())
    return sets


def _rivals(roles: list[str], first: list[str], second: list[str]) -> InputError:
    one, other = (", ".join(f"'{label[:40]}'" for label in labels) for labels in (first, second))
    return InputError(
        f"both {one} and {other} could be {', '.join(roles)}; choose with data.columns.{roles[0]}"
    )


def _preference(label: str) -> tuple[bool, int]:
    """The lowest wins. Dantec has `x` (an index), `x (pix)` and `x (mm)`; `u (rms)` comes last."""
    unit = split_label(label)[1]
    fitting = (
        SPEED if role_of(label) in ("u", "v", "w") else UNIT.pattern
    )  # `u_in` is an inlet's, not in inches
    calibration = (
        2 if unit is None else 1 if PIXELS.search(unit) else 0 if re.fullmatch(fitting, unit, re.I) else 3
    )
    return is_decorated(label), calibration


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
