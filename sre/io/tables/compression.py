"""Compressed tables: known by their content when read, and by their name when written."""

import bz2
import gzip
import lzma
import re
import zlib
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError)
_STARTS = {rb"\x1f\x8b": gzip, rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2, rb"\xfd7zXZ\0": lzma}


def unpacked(file: BufferedReader) -> Any:
    """The file's plain bytes, as a stream."""
    head = file.peek(10)
    return next((it.open(file) for start, it in _STARTS.items() if re.match(start, head)), file)


def packed(file: BinaryIO, name: str | Path) -> Any:
    """A stream into the file, to be closed. It compresses for .gz, .bz2 and .xz."""
    match Path(name).suffix.lower():
        case ".gz":
            return gzip.GzipFile("", "wb", 3, file, mtime=0)
        case ".bz2":
            return bz2.open(file, "wb")
        case ".xz":
            return lzma.open(file, "wb", preset=1)
    return file
