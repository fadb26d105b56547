"""Tecplot ASCII, as solvers, DaVis, TSI Insight and PIVlab write it: POINT or BLOCK, one zone or many."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ..columns import find_columns
from ..limits import MAX_COLUMNS, MAX_FILES, MAX_VECTORS, require_within
from ..settings import DataSettings
from .cells import to_number
from .dialects import identify
from .opening import open_text
from .table import Table

QUOTED = r'"[^"\n]*"'
VARIABLES = re.compile(
    rf"\bVARIABLES\s*=((?:{QUOTED}|(?!\b(?:ZONE|\w*AUXDATA|TITLE|FILETYPE)\b)[^\"])*+)", re.I
)
NUMBERS_START = re.compile(r"^[ \t]*(?:[-+.\d]|nan\b)", re.I | re.M)
NUMBERS_END = re.compile(r"\n[ \t]*(?:ZONE|TITLE|VARIABLES|TEXT|GEOMETRY|DATASETAUXDATA)\b", re.I)
PARAMETER = re.compile(rf"\b(\w+)\s*=\s*({QUOTED}|\([^)]*\)|[^\s,]+)")
COMMENT = re.compile(r"^[ \t]*#.*", re.M)


def is_tecplot(head: list[str]) -> bool:
    return any(re.match(r"\s*(TITLE\s*=.*)?VARIABLES\s*=", line[:2000], re.I) for line in head[:100])


def read_tecplot(path: Path, settings: DataSettings, needed: Sequence[str]) -> list[Table]:
    with open_text(path) as file:
        records = list(_records(file.read()))
    header = records[0][0] if records else ""
    if not (variables := VARIABLES.search(COMMENT.sub("", header))):
        raise InputError("no numbers below the Tecplot header")
    labels = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,\']+)', variables[1])]
    require_within(len(labels), MAX_COLUMNS, "variables")
    require_within(len(records), MAX_FILES, "zones")
    found = find_columns(labels, settings.columns, needed)
    dialect = identify(header, "Tecplot")

    zones: list[list[Array]] = []
    tables = []
    for heading, numbers in records:
        zone = re.split(r"\bZONE\b", re.sub(QUOTED, _keep_numeric, COMMENT.sub("", heading)), flags=re.I)[1:]
        parameters = {key.upper(): value.upper() for key, value in PARAMETER.findall(" ".join(zone))}
        zones.append(_zone_columns(parameters, numbers, len(labels), zones))
        columns = {role: zones[-1][index] for role, index in found.items()}
        if "t" not in columns and "SOLUTIONTIME" in parameters:
            columns["t"] = np.full(len(columns["x"]), _numbers(parameters["SOLUTIONTIME"] + " nan", 2)[0])
        tables.append(Table.of(columns, {role: labels[i] for role, i in found.items()}, dialect, header))
    return _number_frames(tables)


def _keep_numeric(quoted: re.Match[str]) -> str:
    """Titles may hold anything, keywords included."""
    return quoted[0].strip('"') if to_number(quoted[0].strip('"')) is not None and quoted[0] != '""' else '""'


def _records(text: str) -> Iterator[tuple[str, str]]:
    """Each heading with the numbers below it."""
    position = 0
    while start := NUMBERS_START.search(text, position):
        end = NUMBERS_END.search(text, start.start())
        stop = end.start() if end else len(text)
        heading = text[position : start.start()]
        if position == 0 or re.search(r"\bZONE\b", heading, re.I):
            yield heading, text[start.start() : stop]
        position = stop


def _zone_columns(
    parameters: dict[str, str], text: str, width: int, earlier: list[list[Array]]
) -> list[Array]:
    if "CELLCENTERED" in parameters.get("VARLOCATION", "") or "PASSIVEVARLIST" in parameters:
        raise InputError("a zone has cell-centred or passive variables; export every variable at the nodes")
    shared = _shared_columns(parameters.get("VARSHARELIST", ""), width, earlier)
    own = width - len(shared)
    nodes = [parameters[key] for key in ("N", "NODES") if key in parameters]
    sizes = nodes[:1] or [parameters[key] for key in "IJK" if key in parameters]
    if not own or not all(re.fullmatch(r"[0-9]{1,15}", size) for size in sizes):
        raise InputError(
            f"a zone has no variables of its own, or an unreadable size ({' by '.join(sizes)[:60]})"
        )
    declared = prod(map(int, sizes))
    require_within(declared, MAX_VECTORS, "points in a zone")
    values = _numbers(text, declared * own if sizes else len(text))
    count = declared if sizes else -(-len(values) // own)
    # Only a mesh's connectivity may follow the values.
    if len(values) < count * own or (len(values) > count * own and not nodes):
        raise InputError(
            f"a zone of {count:,} points and {own} variables needs {count * own:,} numbers but has "
            f"{len(values):,}; the file is cut short or its header is wrong"
        )
    if any(len(column) != count for column in shared.values()):
        raise InputError("a zone shares variables with a zone of another size")
    values = values[: count * own]
    packing = parameters.get("DATAPACKING") or parameters.get("F") or _packing_of(text, own)
    columns = iter(values.reshape(own, count) if "BLOCK" in packing else values.reshape(count, own).T)
    return [shared[index] if index in shared else next(columns) for index in range(width)]


def _packing_of(text: str, width: int) -> str:
    """The default was POINT in older Tecplot and is BLOCK now, so let the first line tell."""
    return (
        "POINT" if len(text[: 100 * width].partition("\n")[0].replace(",", " ").split()) == width else "BLOCK"
    )


def _shared_columns(listing: str, width: int, earlier: list[list[Array]]) -> dict[int, Array]:
    """From `([1-2]=1, [3])`: variables taken from zone 1, and from the zone before."""
    shared = {}
    for spans, zone in re.findall(r"\[([^\]]*)\](?:\s*=\s*([0-9]{1,9}))?", listing):
        source = int(zone or len(earlier))
        if not 1 <= source <= len(earlier):
            raise InputError(f"a zone shares variables with zone {source}, which does not come before it")
        for first, last in re.findall(r"([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?", spans):
            for index in range(max(int(first) - 1, 0), min(int(last or first), width)):
                shared[index] = earlier[source - 1][index]
    return shared


def _numbers(text: str, most_repeats: int) -> Array:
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
