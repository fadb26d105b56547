"""Every reader returns tables, whose dialect says what sets one program's export apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from ...arrays import Array
from .labels import split_label

NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d{1,2})?"


@dataclass(frozen=True)
class Dialect:
    """Each pattern is searched for in the text above the numbers."""

    name: str
    signature: str = ""
    length_unit: str = ""
    velocity_unit: str = ""
    in_pixels: str = ""
    seconds: str = ""
    pulse_microseconds: str = ""
    size: str = ""  # its groups multiply to the number of rows
    unnamed: tuple[str, ...] = ()  # the columns, if the export does not name them
    zeros_invalid: bool = False
    y_down: bool = False
    per_frame: bool = False  # velocities are lengths per frame
    snapshots: bool = False  # every zone is a frame
    sorts_tracks: bool = False  # the files of a recording hold different tracks over the same frames

    def units(self, header: str) -> dict[str, str]:
        if self.in_pixels and re.search(self.in_pixels, header):
            return dict.fromkeys("xyz", "px") | dict.fromkeys("uvw", "px/frame")
        patterns = {"xyz": self.length_unit, "uvw": self.velocity_unit}
        found = {roles: _search(pattern, header) for roles, pattern in patterns.items()}
        return {role: groups[0] for roles, groups in found.items() if groups for role in roles}

    def rows(self, header: str) -> int | None:
        factors = _search(self.size, header)
        return prod(map(int, factors)) if factors else None


def _search(pattern: str, header: str) -> tuple[str, ...]:
    match = re.search(pattern, header) if pattern else None
    return match.groups() if match else ()


def _number(pattern: str, header: str) -> float | None:
    found = _search(pattern, header)
    return float(found[0].replace(",", ".")) if found else None


DIALECTS = (
    Dialect(
        "DaVis Shake-the-Box",
        signature=r'(?s)"trackID".*ZONE T="Snapshot',
        zeros_invalid=True,
        snapshots=True,
    ),
    Dialect("OpenLPT", signature=r"TrackID\W+FrameID\W+WorldX", sorts_tracks=True),
    Dialect(
        "DaVis text",
        signature=r"#DaVis",
        length_unit=r'#DaVis[^"\n]*"[^"]*"\s+"\[?([^"\]]+)',
        velocity_unit=r'#DaVis[^"\n]*(?:"[^"]*"\s+){5,}"\[?([^"\]\n]+)',
        size=r"(?:2D-vector|vector field) \d+ (\d{1,9}) (\d{1,9})",
        unnamed=("x y u v", "x y z u v w"),
        zeros_invalid=True,
    ),
    Dialect(
        "DaVis", signature=r'x \[\w+\]"?[;,\t].*Velocity [ux] \[|"Vx".*"(?:isValid|flag)"', zeros_invalid=True
    ),
    Dialect("DaVis", signature=r'TITLE\s*=\s*"B\d{4}', zeros_invalid=True),
    Dialect(
        "PIVlab",
        signature=r"PIVlab|Vector type \[-\]",
        length_unit=r"(?:\(px -> |\bx \[)(m|px)[)\]]",
        velocity_unit=r"(?:\(px/frame -> |\bu \[)([\w/]+)[)\]]",
        # Without a calibration both factors are 1, and still claim to lead to metres.
        in_pixels=r"\bx \[px\]|\(px -> m\): *1(?:\.0*)?,[^:\n]*: *-?1(?:\.0*)?(?![\d.eE])",
        unnamed=("x y u v", "x y u v vector_type"),
        y_down=True,
    ),
    Dialect(
        "Dantec",
        signature=r">>\*HEADER\*<<|DynamicStudio",
        seconds=rf"TimeStamp:\s*(?:#\d+,\s*)?({NUMBER})(?![\d:/-])",
        size=r"GridSize:\s*\{Width=(\d{1,9}),\s*Height=(\d{1,9})",
    ),
    Dialect("TSI Insight", signature=r'"CHC"', pulse_microseconds=rf'MicrosecondsPerDeltaT="({NUMBER})"'),
    Dialect(
        "COMSOL",
        signature=r"% Version:.*COMSOL|% Model:",
        length_unit=r"% Length unit:[\s,]*(?!null)([^\s,%]+)",
        size=r"% Nodes:[\s,]*(\d{1,12})",
    ),
    Dialect("ParaView CSV", signature=r"Points[:_]0"),
    Dialect("OpenFOAM raw", signature=r"# *\w+ +(?:POINT|FACE)_DATA", size=r"_DATA +(\d{1,12})"),
    Dialect("OpenPIV", signature=r"#\s*x\s+y\s+u\s+v\s+(?:flags|mask|sig2noise)"),
)


def identify(header: str, otherwise: str) -> Dialect:
    return next((dialect for dialect in DIALECTS if re.search(dialect.signature, header)), Dialect(otherwise))


@dataclass(frozen=True, eq=False)
class Table:
    """A table has flat float64 columns by role (t, x, u, mask...), in the units that the file states."""

    columns: dict[str, Array]
    units: dict[str, str | None]
    dialect: Dialect
    labels: Mapping[str, str]  # by role, as the file spells them
    pulse_separation: float | None = None
    epoch: str = ""  # the date that t counts from, if the file states one
    is_block: bool = False  # it holds only some of the frames of its arrays

    @classmethod
    def of(
        cls, columns: dict[str, Array], labels: Mapping[str, str], dialect: Dialect, header: str = ""
    ) -> Self:
        """Units come from the labels, else from the header, which may also hold the time."""
        stated = dialect.units(header)
        units = {role: split_label(labels.get(role, ""))[1] or stated.get(role) for role in columns}
        if "t" not in columns and (time := _number(dialect.seconds, header)) is not None:
            columns, units["t"] = columns | {"t": np.full(len(columns["x"]), time)}, "s"
        if (units.get("t") or "").lower() in ("frame", "frames"):
            columns["frame"], units["frame"] = columns.pop("t"), units.pop("t")
            labels = {**labels, "frame": labels.get("t", "")}
        microseconds = _number(dialect.pulse_microseconds, header)
        return cls(columns, units, dialect, labels, microseconds * 1e-6 if microseconds else None)
