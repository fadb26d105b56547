"""Opens a text file, which may be compressed."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Any, TextIO

from ...errors import InputError
from ..limits import MAX_FILE_BYTES, require_within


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
