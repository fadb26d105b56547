"""Tecplot ASCII, from solvers, DaVis, TSI Insight or PIVlab, holds zones that are frames or blocks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Self

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..settings import DataSettings
from .columns import find_columns
from .layout import to_number, with_units
from .opening import MAX_COLUMNS, MAX_FILES, MAX_VECTORS, open_text, require_within
from .table import Table, identify

COMMENT = re.compile(r"^[ \t]*#.*", re.M)
CORNERS = {"LINESEG": 2, "TRIANGLE": 3, "QUADRILATERAL": 4, "TETRAHEDRON": 4, "BRICK": 8}
QUOTED = r'"(?:[^"\n\\]|\\"(?![\s,]*$)|\\)*+"'  # a title may hold \", and a path may end in a backslash
RECORDS = "ZONE|TITLE|VARIABLES|FILETYPE|TEXT|GEOMETRY|CUSTOMLABELS|DATASETAUXDATA|VARAUXDATA"
VARIABLES = re.compile(rf"\bVARIABLES\s*=((?:{QUOTED}|(?!\b(?:{RECORDS}|AUXDATA)\b)[^\"])*+)", re.I | re.M)
VARIABLE_UNIT = re.compile(r'\bVARAUXDATA\s+([0-9]{1,9})\s+(?:\w+\.)?UNITS?\s*=\s*"([^"\n]+)"', re.I)
NUMBERS_START = re.compile(r"^[ \t]*(?:[-+.\d]|nan\b)", re.I | re.M)
NUMBERS_END = re.compile(rf"\n[ \t]*(?:{RECORDS})\b", re.I)
# The last but one choice is a number with a decimal comma.
PARAMETER = re.compile(r"\b([\w.]+)\s*=\s*(\([^)]*\)|\[[^\]]*\]|-?\d+,\d[^\s,]*|[^\s,]+)")


@dataclass(frozen=True, eq=False)
class Zone:
    parameters: dict[str, str]
    columns: dict[int, Array]  # by the variable's index; a passive variable has none
    centred: set[int]  # these variables have a value for each cell
    shape: tuple[int, ...]  # the nodes along K, J and I
    connectivity: Array

    @classmethod
    def read(cls, parameters: dict[str, str], text: str, width: int, earlier: Sequence["Zone"]) -> Self:
        sources = _sources(parameters, width, earlier)
        shared = {index: zone.columns[index] for index, zone in sources.items() if index in zone.columns}
        passive = _indices(parameters.get("PASSIVEVARLIST", ""), width)
        own = [index for index in range(width) if index not in sources and index not in passive]
        located = re.findall(r"\[([^\]]*)\]\s*=\s*CELLCENT", parameters.get("VARLOCATION", ""))
        centred = _indices(",".join(located), width) | {i for i in sources if i in sources[i].centred}

        shape, cells = _sizes(parameters)
        require_within(max(prod(shape), cells), MAX_VECTORS, "points in a zone")
        values = parse_numbers(text, max(prod(shape), cells) * len(own) if shape else len(text))
        shape = shape or (-(-len(values) // max(len(own), 1)),)
        counts = [cells if index in centred else prod(shape) for index in range(width)]
        total = sum(counts[index] for index in own)
        # Only a mesh's connectivity may follow the values.
        if len(values) < total or (len(values) > total and not _is_mesh(parameters)):
            need = f"a zone of {prod(shape):,} points and {len(own)} variables needs {total:,} numbers"
            raise InputError(f"{need} but has {len(values):,}; the file is cut short or its header is wrong")
        if any(len(column) != counts[index] for index, column in shared.items()):
            raise InputError("a zone shares variables with a zone of another size")

        packing = parameters.get("DATAPACKING") or parameters.get("F") or _packing_of(text, len(own))
        if "BLOCK" in packing or centred & set(own):
            columns = np.split(values, np.cumsum([counts[index] for index in own], dtype=int))[:-1]
        else:
            columns = list(values[:total].reshape(prod(shape), len(own)).T)
        connectivity = values[total:]
        if "CONNECTIVITYSHAREZONE" in parameters or "FECONNECT" in parameters.get("D", ""):
            connectivity = _source(parameters.get("CONNECTIVITYSHAREZONE"), earlier).connectivity
        return cls(parameters, shared | dict(zip(own, columns, strict=True)), centred, shape, connectivity)

    def at_one_place(self, indices: dict[str, int]) -> dict[str, Array]:
        """The columns by role are all at the nodes, or at the cells' centres if one of them is."""
        columns = {role: self.columns[index] for role, index in indices.items() if index in self.columns}
        if not self.centred.isdisjoint(indices.values()):
            at_nodes = [role for role in columns if indices[role] not in self.centred]
            columns |= {role: self._cell_means(columns[role]) for role in at_nodes}
        return columns

    def _cell_means(self, column: Array) -> Array:
        if not _is_mesh(self.parameters):
            values = column.reshape(self.shape)
            for axis, size in enumerate(self.shape):
                if size > 1:
                    values = (np.delete(values, 0, axis) + np.delete(values, -1, axis)) / 2
            return values.ravel()
        element = self.parameters.get("ET") or self.parameters.get("ZONETYPE", "").removeprefix("FE")
        if element not in CORNERS:
            raise InputError("a zone of polygons has cell-centred variables; export them at the nodes")
        count = _sizes(self.parameters)[1] * CORNERS[element]
        nodes = self.connectivity[:count]
        if len(nodes) < count or not ((nodes >= 1) & (nodes <= len(column))).all():
            raise InputError("a zone's connectivity is cut short, or names nodes that the zone lacks")
        return column[nodes.astype(int).reshape(-1, CORNERS[element]) - 1].mean(axis=1)


def _is_mesh(parameters: dict[str, str]) -> bool:
    return "N" in parameters or "NODES" in parameters or parameters.get("F", "").startswith("FE")


def _sizes(parameters: dict[str, str]) -> tuple[tuple[int, ...], int]:
    """A zone declares the shape of its nodes, which may be left empty, and the number of its cells."""

    def declared(*keys: str) -> list[int]:
        sizes = [parameters[key] for key in keys if key in parameters]
        if not all(re.fullmatch(r"[0-9]{1,15}", size) for size in sizes):
            raise InputError(f"a zone has an unreadable size ({' by '.join(sizes)[:60]})")
        return list(map(int, sizes))

    if _is_mesh(parameters):  # old files count nodes and elements with I and J
        return tuple(declared("N", "NODES", "I")[:1]), sum(declared("E", "ELEMENTS", "J")[:1])
    shape = tuple(declared("K", "J", "I"))
    return shape, prod(max(size - 1, 1) for size in shape)


def _sources(parameters: dict[str, str], width: int, earlier: Sequence[Zone]) -> dict[int, Zone]:
    """`VARSHARELIST=([1-2]=1, [3])` takes from zone 1 and from the zone before, as the older `D=(3)` does."""
    listed = re.findall(r"\[([^\]]*)\](?:\s*=\s*([0-9]+))?", parameters.get("VARSHARELIST", ""))
    listed += [(parameters[key], "") for key in ("D", "DUPLIST") if key in parameters]
    return {index: _source(zone, earlier) for spans, zone in listed for index in _indices(spans, width)}


def _source(number: str | None, earlier: Sequence[Zone]) -> Zone:
    number = number or str(len(earlier))
    if not re.fullmatch(r"[0-9]{1,9}", number) or not 1 <= int(number) <= len(earlier):
        raise InputError(f"a zone shares variables with zone {number[:20]}, which does not come before it")
    return earlier[int(number) - 1]


def _indices(spans: str, width: int) -> set[int]:
    """A list such as `1-2, 5` counts variables from 1."""
    ends = re.findall(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", spans)
    ranges = (range(max(int(first) - 1, 0), min(int(last or first), width)) for first, last in ends)
    return set().union(*ranges)


def _packing_of(text: str, width: int) -> str:
    """The default was POINT in older Tecplot and is BLOCK now, so let the first line tell."""
    first_line = text[: 100 * width].partition("\n")[0]
    return "POINT" if len(first_line.replace(",", " ").split()) == width else "BLOCK"


def parse_numbers(text: str, most_repeats: int) -> Array:
    if "#" in text:
        text = COMMENT.sub("", text)
    decimal_commas = "." not in text and re.search(r"\d,\d+[ \t]+-?\d", text[:2000])
    tokens = text.replace(",", "." if decimal_commas else " ").split()
    try:
        return np.array(tokens, float)
    except ValueError:
        pass
    counts, values = [], []
    for token in tokens:  # `3*0.5` is 0.5 three times
        repeat = re.fullmatch(r"([0-9]{1,9})\*(.+)", token)
        if (value := to_number(repeat[2] if repeat else token)) is None:
            raise InputError(f"'{token[:40]}' among a zone's values is not a number")
        counts.append(int(repeat[1]) if repeat else 1)
        values.append(value)
    if sum(counts) - len(counts) > most_repeats:
        raise InputError("a zone repeats more values than its header declares")
    return np.repeat(values, counts)


def is_tecplot(head: list[str]) -> bool:
    start = re.compile(r"\s*((TITLE|FILETYPE)\s*=.*)?VARIABLES\s*=", re.I)
    return any(start.match(line[:2000]) for line in head)


def read_tecplot(path: Path, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    with open_text(path) as file:
        records = list(_records(file.read()))
    header = records[0][0]
    dialect = identify(header, "Tecplot")
    stated = (pair for heading, _ in records for pair in VARIABLE_UNIT.findall(heading))
    units = {int(number) - 1: unit for number, unit in stated}

    labels: list[str] = []
    zones: list[Zone] = []
    tables: dict[Zone, Table] = {}
    total = 0
    for heading, numbers in records:
        # Files that were joined end to end each list their variables.
        if listed := VARIABLES.search(COMMENT.sub("", heading)):
            labels = _labels(listed[1], units)
            found = find_columns(labels, settings, needed)
        headings = _zone_headings(heading)
        if heading is header and not headings:  # the first zone needs no heading
            headings = [{}]
        if not labels or (heading is header and not numbers):
            raise InputError("no numbers below the Tecplot header")
        for place, parameters in enumerate(headings, 1):
            # A zone that shares all its variables has no numbers.
            zone = Zone.read(parameters, numbers if place == len(headings) else "", len(labels), zones)
            zones.append(zone)
            require_within(len(zones), MAX_FILES, "zones")
            columns = zone.at_one_place(found)
            if not set(needed) & set(found) <= set(columns):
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
    return with_units(labels, [units.get(index, "") for index in range(len(labels))])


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
    axes = [role for role in "xyz" if all(role in table.columns for table in tables)]
    starts = [all(np.array_equal(table.columns[role], first[role]) for role in axes) for table in tables]
    starts = [start or tables[0].dialect.snapshots for start in starts]
    stamps = {float(stamp) for table in tables for stamp in table.columns.get("t", np.zeros(1))[:1]}
    if sum(starts) < 2 or len(stamps) > 1 or "frame" in first:
        return tables
    numbered = []
    for table, number in zip(tables, np.cumsum(starts) - 1.0, strict=True):
        columns = {role: values for role, values in table.columns.items() if role != "t"}
        numbered.append(replace(table, columns=columns | {"frame": np.full(len(columns["x"]), number)}))
    return numbered
