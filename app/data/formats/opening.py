"""Files are opened within limits on their size, and whatever goes wrong with one is put into words."""

import gzip
import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ...errors import InputError
from ..findings import printable

MAX_VECTORS = 200_000_000
MAX_FILES = 100_000
MAX_FILE_BYTES = 16 * 2**30
MAX_COLUMNS = 20_000
BLOCK = 500_000  # vectors that are loaded at a time for an average
RECORD_BLOCK = 100_000  # and for a record, whose vectors all stay in memory beside them


def require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} exceed the limit of {limit:,}; export a smaller part of the data")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """The file's name is put before whatever goes wrong with it."""
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "too large for this machine's memory"
        raise InputError(printable(f"{path}: {cause}")) from None


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Libraries meet a damaged file with exceptions of any type."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"cut short, damaged or not {kind} ({cause})") from None


def open_text(path: Path) -> TextIO:
    stream = io.BufferedReader(_Decompressed(path)) if path.suffix.lower() == ".gz" else path.open("rb")
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


class _Decompressed(io.RawIOBase):
    """The size that a gzip file declares wraps round at 4 GiB, so the bytes are counted as they come."""

    def __init__(self, path: Path) -> None:
        self.file = gzip.GzipFile(path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.file.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"cut short, damaged or not a gzip file ({error})") from None
        require_within(self.file.tell(), MAX_FILE_BYTES, "decompressed bytes")
        return count

    def close(self) -> None:
        if hasattr(self, "file"):  # not so if it could not be opened
            self.file.close()
        super().close()
