"""Tecplot ASCII, as solvers, DaVis, TSI Insight and PIVlab write it: its records, and its zones as frames."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..columns import find_columns
from ..labels import split_label
from ..limits import MAX_COLUMNS, MAX_FILES, MAX_VECTORS, require_within
from ..settings import DataSettings
from .cells import to_number
from .dialects import identify
from .opening import open_text
from .table import Table
from .tecplot_zones import COMMENT, Zone

QUOTED = r'"(?:[^"\n\\]|\\"(?![\s,]*$)|\\)*+"'  # a title may hold \", and a path may end in a backslash
RECORDS = "ZONE|TITLE|VARIABLES|FILETYPE|TEXT|GEOMETRY|CUSTOMLABELS|DATASETAUXDATA|VARAUXDATA"
VARIABLES = re.compile(rf"\bVARIABLES\s*=((?:{QUOTED}|(?!\b(?:{RECORDS}|AUXDATA)\b)[^\"])*+)", re.I | re.M)
VARIABLE_UNIT = re.compile(r'\bVARAUXDATA\s+([0-9]{1,9})\s+(?:\w+\.)?UNITS?\s*=\s*"([^"\n]+)"', re.I)
NUMBERS_START = re.compile(r"^[ \t]*(?:[-+.\d]|nan\b)", re.I | re.M)
NUMBERS_END = re.compile(rf"\n[ \t]*(?:{RECORDS})\b", re.I)
# The last but one choice is a number with a decimal comma.
PARAMETER = re.compile(r"\b([\w.]+)\s*=\s*(\([^)]*\)|\[[^\]]*\]|-?\d+,\d[^\s,]*|[^\s,]+)")


def is_tecplot(head: list[str]) -> bool:
    start = re.compile(r"\s*((TITLE|FILETYPE)\s*=.*)?VARIABLES\s*=", re.I)
    return any(start.match(line[:2000]) for line in head)


def read_tecplot(path: Path, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    with open_text(path) as file:
        records = list(_records(file.read()))
    header = records[0][0]
    dialect = identify(header, "Tecplot")
    units = {
        int(number) - 1: unit for heading, _ in records for number, unit in VARIABLE_UNIT.findall(heading)
    }

    labels: list[str] = []
    zones: list[Zone] = []
    tables: dict[Zone, Table] = {}
    total = 0
    for heading, numbers in records:
        # Files that were joined end to end each list their variables.
        if listed := VARIABLES.search(COMMENT.sub("", heading)):
            labels = _labels(listed[1], units)
            found = find_columns(labels, settings.columns, needed)
        headings = _zone_headings(heading) or [{}] * (heading is header)
        if not labels or (heading is header and not numbers):
            raise InputError("no numbers below the Tecplot header")
        for place, parameters in enumerate(headings, 1):
            # A zone that shares all its variables has no numbers.
            zone = Zone.read(parameters, numbers if place == len(headings) else "", len(labels), zones)
            zones.append(zone)
            require_within(len(zones), MAX_FILES, "zones")
            columns = zone.at_one_place(found)
            if not set(needed) <= set(columns):
                continue
            total += len(columns["x"])
            require_within(total, MAX_VECTORS, "vectors")
            if "t" not in columns and (time := _time(zone)) is not None:
                columns["t"] = np.full(len(columns["x"]), time)
            tables[zone] = Table.of(columns, {role: labels[i] for role, i in found.items()}, dialect, header)
    if not tables:
        raise InputError(f"in every zone one of {', '.join(needed)} is passive, and so has no values")
    return _number_frames([tables[zone] for zone in _without_static(list(tables))])


def _records(text: str) -> Iterator[tuple[str, str]]:
    """Each heading comes with the numbers below it. The last has none."""
    position = 0
    while start := NUMBERS_START.search(text, position):
        end = NUMBERS_END.search(text, start.start())
        stop = end.start() if end else len(text)
        yield text[position : start.start()], text[start.start() : stop]
        position = stop
    yield text[position:], ""


def _labels(listing: str, units: dict[int, str]) -> list[str]:
    labels = ["".join(forms) for forms in re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", listing)]
    require_within(len(labels), MAX_COLUMNS, "variables")
    return [
        f"{label} [{units[index]}]" if index in units and not split_label(label)[1] else label
        for index, label in enumerate(labels)
    ]


def _zone_headings(heading: str) -> list[dict[str, str]]:
    """Each zone that the heading opens has its parameters in capitals."""
    plain = re.sub(QUOTED, _keep_numeric, COMMENT.sub("", heading), flags=re.M).upper()
    plain = re.sub(r"\bAUXDATA\s+", "AUXDATA.", plain)  # a user's own name must not pass for a keyword
    return [dict(PARAMETER.findall(zone)) for zone in re.split(r"\bZONE\b(?!\s*=)", plain)[1:]]


def _keep_numeric(quoted: re.Match[str]) -> str:
    """Titles may hold anything, keywords included."""
    return quoted[0].strip('"') if to_number(quoted[0].strip('"')) is not None and quoted[0] != '""' else '""'


def _time(zone: Zone) -> float | None:
    if (written := zone.parameters.get("SOLUTIONTIME")) is None:
        written = zone.parameters.get("AUXDATA.COMMON.TIME", '""')
        return to_number(written)
    if (time := to_number(written)) is None:
        raise InputError(f"a zone's SOLUTIONTIME, '{written[:40]}', is not a number")
    return time


def _without_static(zones: list[Zone]) -> list[Zone]:
    """Beside zones that follow time, one without a time or of strand 0 is an outline, a grid or a mean."""
    timed = [zone for zone in zones if _time(zone) is not None]
    stranded = [zone for zone in timed if zone.parameters.get("STRANDID") != "0"]
    return stranded or timed or zones


def _number_frames(tables: list[Table]) -> list[Table]:
    """Without distinct times, a zone on the first zone's points starts a frame; others are blocks of one."""
    first = tables[0].columns
    starts = [all(np.array_equal(table.columns[role], first[role]) for role in "xy") for table in tables]
    stamps = {float(stamp) for table in tables for stamp in table.columns.get("t", np.zeros(1))[:1]}
    if sum(starts) < 2 or len(stamps) > 1 or "frame" in first:
        return tables
    if "z" in first and len({float(z) for table in tables for z in table.columns["z"][:1]}) > 1:
        raise InputError("the zones are planes at different z; export one plane")
    numbered = []
    for table, number in zip(tables, np.cumsum(starts) - 1.0, strict=True):
        columns = {role: values for role, values in table.columns.items() if role != "t"}
        numbered.append(replace(table, columns=columns | {"frame": np.full(len(columns["x"]), number)}))
    return numbered
