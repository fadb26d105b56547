"""What the user gave is resolved into the sources of one recording."""

import glob
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from os import PathLike
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..findings import printable
from ..formats import SUFFIXES
from ..formats.opening import MAX_FILES, require_within
from .timing import NUMBER

DIGITS = re.compile(r"([0-9]+)")
OPENFOAM_SUFFIXES = (".raw", ".xy")
OPENFOAM_VELOCITY = re.compile(r"(?<![^\W_])U(?![^\W_])")  # U_plane.raw, beside p_plane.raw
# Its ShortTrackActive files hold tracks that are not yet confirmed.
OPENLPT_TRACKS = re.compile(r"(LongTrack(Active|Inactive)|ExitTrack)_[0-9]+\.csv")


def in_memory(data: Any) -> bool:
    """Data in memory is an xarray Dataset, a pandas DataFrame or a dict of arrays."""
    pandas = sys.modules.get("pandas")  # whoever has a DataFrame has imported it
    return isinstance(data, Mapping) or (pandas is not None and isinstance(data, pandas.DataFrame))


def source_of(data: Any, name: str) -> tuple[Path, Any]:
    """A source comes after the path that messages give for it, which for data in memory is its `name`."""
    if in_memory(data):
        return Path(name), data
    if not isinstance(data, str | PathLike):
        fault = f"{type(data).__name__} is not a path and does not name its columns"
        remedy = "give files, an xarray Dataset, a pandas DataFrame or a dict of arrays"
        raise InputError(f"{name}: {fault}; {remedy}")
    return Path(data), Path(data)


def find_files(paths: Any) -> list[Path]:
    """Files, folders and patterns become distinct files in natural order."""
    files: dict[Path, Path] = {}
    for given in paths if isinstance(paths, list | tuple | Set | Iterator) else [paths]:
        if in_memory(given):
            raise InputError("data: only files can be listed; join data in memory into one Dataset or table")
        path, _ = source_of(given, "data")
        if path.is_dir():
            matches = _series_in(path)
        elif path.exists():
            matches = [path]
        elif not (matches := [Path(name) for name in glob.glob(str(path))]):  # noqa: PTH207 (absolute patterns)
            raise InputError(printable(f"{path}: no such file"))
        files |= {match.resolve(): match for match in matches}
    if not files:
        raise InputError("no data files were given")
    require_within(len(files), MAX_FILES, "files")
    return sorted(files.values(), key=_natural)


def _natural(path: Path) -> list[int | str]:
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(DIGITS.split(str(path)))]


def _series_in(folder: Path) -> list[Path]:
    """The folder's one numbered series, without the notes and averages that lie beside it."""
    entries = _visible(folder)
    # A collection lists the frames that lie beside it, and gives them their times.
    if len(collections := [path for path in entries if path.suffix.lower() == ".pvd"]) == 1:
        return collections
    if tracks := [path for path in entries if OPENLPT_TRACKS.fullmatch(path.name)]:
        return tracks
    data = _by_pattern(filter(_has_data_suffix, entries), folder)
    if not (choices := _numbered(data)):
        # OpenFOAM writes a folder for each time, and Fluent ends a name with the time or the step.
        times = [path for path in entries if NUMBER.fullmatch(path.name) and path.is_dir()]
        inner = [path for time in times for path in _visible(time) if _has_data_suffix(path)]
        inner = [path for path in inner if OPENFOAM_VELOCITY.search(path.name)] or inner
        bare = [path for path in entries if re.fullmatch(r"[^.]*[0-9](\.[-+e0-9]+)?", path.name)]
        others = _by_pattern([*inner, *filter(Path.is_file, bare)], folder)
        choices = _numbered(others) or data or others
    if len(choices) != 1:
        held = f"several kinds of file ({', '.join(sorted(choices)[:6])})" if choices else "no data files"
        raise InputError(printable(f"{folder}: the folder holds {held}; name the files or give a pattern"))
    return next(iter(choices.values()))


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith(".")]


def _has_data_suffix(path: Path) -> bool:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return (suffix in SUFFIXES or suffix in OPENFOAM_SUFFIXES) and path.is_file()


def _by_pattern(files: Iterable[Path], folder: Path) -> dict[str, list[Path]]:
    series = defaultdict(list)
    for path in files:
        series[re.sub(r"\*[*.]*\*", "*", NUMBER.sub("*", str(path.relative_to(folder))))].append(path)
    return series


def _numbered(series: dict[str, list[Path]]) -> dict[str, list[Path]]:
    return {pattern: files for pattern, files in series.items() if len(files) > 1}
