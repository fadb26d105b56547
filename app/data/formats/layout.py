"""A text table's delimiter, header and first row are found among titles, comments and blank lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...errors import InputError
from .labels import NO_UNIT, UNIT, role_of, split_label
from .opening import MAX_COLUMNS, open_text, require_within

DELIMITERS = ("\t", ";", ",", "|", None)
HEAD_LINES = 200
LONGEST_LINE = 2**20
SAMPLE_LINES = 6
DAVIS_10_TITLE = re.compile(r'^DaVis [^"]*vector field[^"]*')  # it shares its line with the labels
# Ways to cut a header that blanks alone do not, since its labels hold blanks too.
LABEL_PATTERNS = (
    r"\S+(?: \S+)*",  # tabs or several blanks between labels
    r"[^\s\[(]+(?: ?[\[(][^\])]*[\])])*(?: @ \S+(?: \S+=\S+)*)?",  # u (m/s) @ t=0.1
    r"[^\s\]][^\]]*\]",  # Vector type [-]
)
COMMENTS = ("#", "%", "!", "//")
SPREADSHEET_ERROR = r"#(n/a|name\?|(div/0|value|num|ref|null)!)"
MISSING = re.compile(rf"|{SPREADSHEET_ERROR}|-+|na|n/a|null|none|[-+]?nan(\(\w*\))?|[-+]?1\.#[a-z]+\d*", re.I)
DECIMAL = re.compile(r"[-+]?(\d+([.,]\d+|\.)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
# Thousands separators, where a decimal mark or a blank leaves no doubt about them.
GROUPED = re.compile(
    r"[-+]?\d{1,3}(?:([,.])\d{3}(?:\1\d{3})*(?!\1)[,.]\d+|([ '\xa0\u202f])\d{3}(?:\2\d{3})*(?:[,.]\d+)?)"
)
SPELLINGS = str.maketrans({"−": "-", "D": "e", "d": "e"})  # a typeset minus, Fortran exponents
WORDS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    labels: list[str] | None
    width: int
    header_line: int  # lines count from 0
    first_row: int
    ids: tuple[int, ...] = ()  # these columns may hold names


def read_head(path: Path) -> list[str]:
    with open_text(path) as file:
        head = [line for _ in range(HEAD_LINES) if (line := file.readline(LONGEST_LINE))]
    if any("\0" in line for line in head):
        raise InputError("not UTF-8 text (it is binary or UTF-16); save it as plain UTF-8")
    if any(len(line) == LONGEST_LINE for line in head):
        raise InputError(f"a line is longer than {LONGEST_LINE:,} characters; write one vector on each line")
    if not any(line.strip() for line in head):
        raise InputError("the file is empty")
    return [line.rstrip("\n") for line in head]


def find_layout(head: list[str], names: Collection[str] = ()) -> Layout:
    """A header is known by the usual names of columns, and by any further `names`."""
    last_first = (line for line in reversed(head) if re.search(r"\d", line) and not is_comment(line))
    sample = list(islice(last_first, SAMPLE_LINES))[::-1]
    delimiter = max(DELIMITERS, key=lambda delimiter: _plausibility(sample, delimiter))
    rows = [cells for line in sample if count_numbers(cells := split_cells(line, delimiter)) > 1]
    if not rows:
        where = f" in the first {HEAD_LINES} lines" if len(head) == HEAD_LINES else ""
        raise InputError(f"no rows of two or more numbers{where}")
    width = Counter(map(len, rows)).most_common(1)[0][0]
    require_within(width, MAX_COLUMNS, "columns")

    def is_row(line: str) -> bool:
        cells = split_cells(line, delimiter)
        return not is_comment(line) and count_numbers(cells) > 1 and not (is_title(line) or _are_units(cells))

    def is_title(line: str) -> bool:
        """An airfoil's name may hold numbers, as `NACA 64 210` does."""
        cells = split_cells(line, delimiter)
        return len(cells) > width and (cells[0][:1].isalpha() or sum(map(str.isalpha, cells)) > 1)

    def labels_on(index: int) -> list[str]:
        return _split_header(head[index], delimiter, width)

    names = {split_label(name)[0] for name in names}
    header, first_row, known = None, None, 1
    for index, line in enumerate(head):
        if is_row(line):
            first_row = index if first_row is None else first_row
            if header is not None or index > first_row + SAMPLE_LINES:
                break
        else:
            labels = labels_on(index)
            recognised = sum(bool(role_of(label)) or split_label(label)[0] in names for label in labels)
            if recognised > 1 and recognised >= known:
                header, first_row, known = index, None, recognised
    if first_row is None:
        raise InputError("no rows of numbers below the header")
    if header is None:  # unfamiliar names still make a header, so that the message can list them
        above = [index for index in range(first_row) if not is_comment(head[index])]
        header = next((index for index in reversed(above) if sum(map(bool, labels_on(index))) == width), None)
        if header is not None and count_numbers(labels_on(header)[:1]):
            return Layout(delimiter, None, width, 0, header)  # a row after all, if a faulty one
    if header is None:
        return Layout(delimiter, None, width, 0, first_row)

    labels = labels_on(header)
    first_cells = split_cells(head[first_row], delimiter)
    numbered = first_cells[0] in ("0", "1") and first_cells[-1]
    if numbered and len(labels) == width - 1 and head[header][0] == '"':
        labels = ["", *labels]  # R leaves the column of row names without a label
    familiar, unfamiliar = [], []
    for index in range(max(header - 1, 0), first_row):
        cells = labels_on(index)
        if _are_units(cells) and (index > header or (index < header and len(cells) == len(labels))):
            if len(cells) != len(labels) and (delimiter is None or any(cells[len(labels) :])):
                raise InputError(f"line {index + 1} has {len(cells)} units for {len(labels)} columns")
            familiar.append(cells)
        elif index <= header or is_comment(head[index]) or (known == 1 and is_title(head[index])):
            continue
        elif count_numbers(cells):
            first_row = index  # a row after all, if a faulty one
            break
        elif len(cells) == len(labels) and _may_be_units(cells):
            unfamiliar.append(cells)
    for cells in familiar or unfamiliar:
        labels = with_units(labels, [cell.strip("[]()") for cell in cells])
    return Layout(delimiter, labels, len(labels), header, first_row)


def _plausibility(sample: list[str], delimiter: str | None) -> float:
    """The best delimiter leaves the most numbers. Blanks cut anything, so they win only by a margin."""
    rows = [split_cells(line, delimiter) for line in sample]
    share = sum(count / sum(map(bool, cells)) for cells in rows if (count := count_numbers(cells)) > 1)
    return share if delimiter else 0.7 * share


def _split_header(line: str, delimiter: str | None, width: int) -> list[str]:
    line = DAVIS_10_TITLE.sub("", line.lstrip("#%!/ "))
    line = re.sub(r"\(([UVW]), ?([UVW])\)", r"(\1\2)", line)  # Dantec leaves `Covar (U, V)` unquoted
    cuts = [split_cells(line, other) for other in (delimiter, *DELIMITERS)]
    cuts[1:1] = [re.findall(pattern, line) for pattern in LABEL_PATTERNS if len(line) < 200 * width]
    fitting = next((labels for labels in cuts if len(labels) == width), cuts[0])
    if delimiter is not None and len(cuts[0]) > 1:
        fitting = cuts[0]
    # Quotes come in pairs; a lone mark is a prime, as in u'.
    return [re.sub(r"^'(.*)'$", r"\1", label.strip('", '))[:200] for label in fitting]


def _are_units(cells: list[str]) -> bool:
    """A row holds units if most cells that say anything are familiar ones, or stand in brackets."""
    said = [cell for cell in cells if cell not in NO_UNIT]
    units = sum(bool(UNIT.fullmatch(cell) or re.fullmatch(r"[\[(]\D.*[\])]", cell)) for cell in said)
    return 2 * units > len(said) and not count_numbers(said)


def _may_be_units(cells: list[str]) -> bool:
    """Unfamiliar units are told from a row of descriptions by a familiar one, or by coming twice."""
    words = [cell for cell in cells if re.search(r"\w", cell)]
    return any(map(UNIT.fullmatch, words)) or len(set(words)) < len(words)


def with_units(labels: list[str], units: list[str]) -> list[str]:
    """The labels that state no unit take theirs from `units`, such as a second header row."""
    pairs = zip(labels, units + [""] * len(labels), strict=False)
    return [label if split_label(label)[1] or not unit else f"{label} [{unit}]" for label, unit in pairs]


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """The cells come unquoted and trimmed. A delimiter of None is any run of blanks."""
    if '"' not in line:
        cells = line.split(delimiter)
    elif delimiter is None:
        cells = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    else:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


def ungrouped(cell: str) -> str:
    match = GROUPED.fullmatch(cell)
    return cell.replace(match[1] or match[2], "") if match else cell


def to_number(cell: str) -> float | None:
    """A cell gives its number, NaN if it marks a missing one, and None if it is other text."""
    spelled = ungrouped(cell).translate(SPELLINGS)
    if DECIMAL.fullmatch(spelled):
        return float(spelled.replace(",", "."))
    return float("nan") if MISSING.fullmatch(cell) else WORDS.get(cell.lower())


def count_numbers(cells: list[str]) -> int:
    return sum(cell.strip("-") != "" and to_number(cell) is not None for cell in cells)


def is_comment(line: str) -> bool:
    line = line.lstrip(' \t"')
    return line.startswith(COMMENTS) and not re.match(SPREADSHEET_ERROR, line, re.I)
