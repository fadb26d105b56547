"""Each column is given its role by its label, or by the settings."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import filterfalse
from typing import Any

from ...errors import InputError
from ...schema import unknown_name
from ..quantities import (
    ALONG_TRACKS,
    DEVIATION,
    POSITION,
    QUANTITIES,
    ROLES,
    STATISTICS,
    STRESS,
    VELOCITY,
    Quantity,
)
from ..settings import Columns, DataSettings
from .labels import PIXELS, SPEED, TIME, UNIT, is_decorated, is_mean, role_of, split_label

# Without the other component, these are more likely a reference speed or a gradient.
NEVER_ALONE = ("u0", "u1", "ux", "uy", "vx", "vy")
RANKS = {name: rank for rank, name in enumerate(ROLES)}
# These mark a stress that is weighted by the density, in wall units, or multiplied by a number.
FACTOR = re.compile(r"^(rho|ρ|\d+)[*·x×]?|(\+|plus|[*x×]\d.*)$")


class MissingColumns(InputError):
    """The message advises naming the columns in the settings, which some callers must put otherwise."""

    def __init__(self, message: str, roles: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.roles = roles


def find_columns(labels: Sequence[str], settings: DataSettings, needed: Sequence[str] = ()) -> dict[str, int]:
    """Each role gets its position among `labels`. Names from the settings come first.

    Whoever needs velocities is reading observations, which have statistics and are not given the pressure.
    """
    named, observing = settings.columns, {"u", "v"} <= set(needed)
    unwanted = ["p", "cp"] if "u" in needed else []
    if not observing:
        unwanted += (*STATISTICS, *ALONG_TRACKS)
    elif not settings.use_stresses:
        unwanted += STRESS.roles + DEVIATION.roles
    found = {role: _locate(role, name, labels) for role, name in named if name and role not in unwanted}
    labels = _in_paraviews_order(labels)
    ignored = _gradients(labels) | _repeated_coordinates(labels) | _magnitudes(labels)
    known = {index: label for index, label in enumerate(labels) if role_of(label) and index not in ignored}
    wants_mean = settings.steady and not settings.average
    for quantity in (POSITION, VELOCITY):
        found |= _find_vector(quantity, known, found, wants_mean)

    # A solver may write its running statistics beside the instantaneous field. They go with the mean.
    has_mean = any(is_mean(label) and role_of(label) == "v" for label in known.values())
    if "u" not in found or (has_mean and not is_mean(labels[found["u"]])):
        unwanted += STATISTICS
    components = {role: role_of(labels[found[role]]) for role in VELOCITY.roles if role in found}
    for role in QUANTITIES:
        if role not in (*POSITION.roles, *VELOCITY.roles, *found, *unwanted):
            own = _in_file(role, components)
            free = {i: known[i] for i in known if role_of(known[i]) == own and i not in found.values()}
            found |= _find_scalar(role, free, labels, wants_mean)
    if "uv" not in (*found, *unwanted):
        _refuse_scaled_stresses(labels)
    if named.frame is not None and named.t is None:
        found.pop("t", None)
    require_columns(found, needed, labels)
    return found


def require_columns(found: Collection[str], needed: Sequence[str], labels: Sequence[str]) -> None:
    if "id" in found and set(found).isdisjoint(VELOCITY.roles):  # the tracks will give the velocity
        needed = [role for role in needed if role not in VELOCITY.roles]
    if missing := [role for role in needed if role not in found]:
        listed = ", ".join(label[:40] for label in labels[:20]) or "nothing"
        raise MissingColumns(
            f"no column or variable for {', '.join(missing)} (found {listed}); "
            f"add it, or name it in data.columns.{missing[0]}",
            missing,
        )


def _in_file(role: str, components: dict[str, str | None]) -> str:
    """Statistics follow the velocity: where v is the file's w, as in an x-z slice, uv is the file's uw."""
    if role not in STATISTICS:
        return role
    taken = {name: own for name, own in components.items() if own in VELOCITY.roles}
    left = iter(own for own in VELOCITY.roles if own not in taken.values())
    letters = {name: taken.get(name) or next(left) for name in VELOCITY.roles}
    renamed = role.translate(str.maketrans(letters))
    return "".join(sorted(renamed)) if role in STRESS.roles else renamed


def _refuse_scaled_stresses(labels: Sequence[str]) -> None:
    for label in labels:
        name = split_label(label)[0]
        if name not in ROLES and ROLES.get(FACTOR.sub("", name)) == "uv":
            raise InputError(
                f"'{label[:40]}' is a stress times a density or another factor; give plain covariances of "
                "the velocity as uu, vv and uv, or set data.use_stresses = false"
            )


def _find_scalar(role: str, known: dict[int, str], labels: Sequence[str], wants_mean: bool) -> dict[str, int]:
    def rank(label: str) -> tuple[Any, ...]:
        telling = RANKS[split_label(label)[0]]
        return is_mean(label) != wants_mean, _preference(label), telling, label[:1].isupper()

    ranked = sorted((rank(label), i) for i, label in known.items() if not _is_temperature(label, labels))
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and role in Columns.model_fields:
        raise _rivals([role], [known[ranked[0][1]]], [known[ranked[1][1]]])
    return {role: ranked[0][1]} if ranked else {}


def _find_vector(
    quantity: Quantity, known: dict[int, str], found: dict[str, int], wants_mean: bool
) -> dict[str, int]:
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
        label = known[free[0]]
        fit = alone, named.isdisjoint(indices), is_mean(label) != wants_mean, _preference(label)
        ranked.append((fit, members))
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
    sets, names = [], {split_label(label)[0] for label in known.values()}
    for spelling in filterfalse(names.isdisjoint, quantity.spellings):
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
    if unit is None:
        calibration = 2
    elif PIXELS.search(unit):
        calibration = 1
    else:
        calibration = 0 if re.fullmatch(fitting, unit, re.I) else 3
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


def _magnitudes(labels: Sequence[str]) -> set[int]:
    """Beside `Uncertainty Vy`, DaVis's `Uncertainty V` is that of the speed."""
    names = [split_label(label)[0] for label in labels]
    return {i for i, name in enumerate(names) if ROLES.get(name) in STATISTICS and f"{name}y" in names}


def _in_paraviews_order(labels: Sequence[str]) -> Sequence[str]:
    """OpenFOAM's own tables number a tensor's components by rows, while ParaView has the diagonal first."""
    if any(label.startswith("Points") for label in labels):
        return labels
    return [re.sub(r"(?<=^UPrime2Mean_)[0-5]$", lambda i: "035142"[int(i[0])], label) for label in labels]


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
