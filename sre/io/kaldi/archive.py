"""Kaldi archives of vectors and matrices: binary, text and compressed.

They are read here with NumPy, since Kaldi's own code runs any file name that ends in `|` and
believes the sizes that a damaged header claims.
"""

import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import StoredFeatures
from sre.io.atomic import atomic_path
from sre.io.tables.rows import gap_after, locate, read_rows, reading

MAX_ID_BYTES = 4096
_PLAIN = {b"FV": ("<f4", 1), b"DV": ("<f8", 1), b"FM": ("<f4", 2), b"DM": ("<f8", 2)}
_ARCHIVE_START = re.compile(rb"(\xef\xbb\xbf)?\s*\S+[ \t]+(\0B|\[)")
_RANGE = r"(?:(\d{1,18}):(\d{1,18})|:)"
_PLACE = re.compile(rf"(.+?)(?::(\d{{1,18}}))?(?:\[{_RANGE}(?:,{_RANGE})?\])?")
_ROW_OVERSHOOT = 3  # Kaldi allows a range to run this far past the last row

Entries = Iterable[tuple[str, Array]]


def is_archive(head: bytes) -> bool:
    """Whether a file that starts so is an ark."""
    return bool(_ARCHIVE_START.match(head))


def read_archive(path: str | Path) -> Iterator[tuple[str, Array]]:
    """The entries of an ark, or those that an scp points to, as float32."""
    if _is_ark(path):
        return ((key, array) for key, _, array in _scan(Path(path)))
    return ((key, load_features(place)) for key, place in read_places(path))


def read_places(path: str | Path) -> list[tuple[str, StoredFeatures]]:
    """Where each entry of an ark or scp is stored."""
    path = Path(path)
    if _is_ark(path):
        return [(key, StoredFeatures(path.absolute(), offset)) for key, offset, _ in _scan(path)]

    @cache
    def find(name: str) -> Path:
        listed = locate(name, path)
        for file in (listed, path.absolute().parent / listed.name):  # or both were moved
            if os.path.isfile(file):
                return file
        raise SreError(f"{path} points to {name}, which does not exist: correct the path")

    places = []
    for line, fields in read_rows(path, columns=2):
        if fields[-1].endswith("|") or fields[-1].startswith("|"):
            raise SreError(
                f"{path}, line {line}: commands are never run for features or vectors: "
                "write them to an ark with copy-feats or copy-vector"
            )
        if len(fields) < 2 or not (match := _PLACE.fullmatch(",".join(fields[1:]))):
            raise SreError(f"{path}, line {line}: expected an id and then FILE.ark:OFFSET")
        name, offset, *ends = match.groups()
        rows, columns = ((int(a), int(b) + 1) if a else None for a, b in (ends[:2], ends[2:]))
        places.append((fields[0], StoredFeatures(find(name), int(offset or 0), rows, columns)))
    return places


def load_features(place: StoredFeatures) -> Array:
    if place.path is None:
        return np.array(place.matrix)
    with _opened(place.path) as stream:
        stream.seek(place.offset)
        array = _read_array(stream)
    for axis, (ends, slack) in enumerate([(place.rows, _ROW_OVERSHOOT), (place.columns, 0)]):
        if ends is None:
            continue
        size = array.shape[axis] if axis < array.ndim else 0
        if not (ends[0] < min(ends[1], size) and ends[1] <= size + slack):
            raise SreError(
                f"{place.path}:{place.offset} has the shape {array.shape}, without the range "
                f"{ends[0]}:{ends[1] - 1}: correct the scp"
            )
        array = array[slice(*ends)] if axis == 0 else array[:, slice(*ends)]
    return array


def write_archive(path: str | Path, entries: Entries) -> None:
    """A binary ark of float32 vectors or matrices, and an scp of the same name beside it."""
    with archive_writer(path) as write:
        write(entries)


@contextmanager
def archive_writer(path: str | Path) -> Iterator[Callable[[Entries], None]]:
    """As `write_archive`, but gives a function that appends some entries at each call."""
    path = Path(path)
    index = path.with_suffix(".scp")
    if index == path or index.name == "wav.scp":
        raise SreError(f"the index of {path} would overwrite {index}: choose another NAME.ark")
    final, written = path.resolve(), 0
    with (
        atomic_path(index) as temporary_index,
        atomic_path(path) as temporary,
        open(temporary, "wb") as ark,
        open(temporary_index, "w", encoding="utf-8") as scp,
    ):

        def write(entries: Entries) -> None:
            nonlocal written
            for key, array in entries:
                if key.split() != [key]:
                    raise SreError(
                        f"the id {key!r} cannot go in {path}: Kaldi's ids have no spaces"
                    )
                name, kind = key.encode() + b" ", b"\0BFV " if array.ndim == 1 else b"\0BFM "
                sizes = (struct.pack("<bi", 4, size) for size in array.shape)
                scp.write(f"{key}{gap_after(key)}{final}:{written + len(name)}\n")
                # In one call, since after each this thread waits for the GIL.
                values = np.ascontiguousarray(array, "<f4").data
                written += ark.write(b"".join([name, kind, *sizes, values]))

        yield write


def _is_ark(path: str | Path) -> bool:
    with reading(path), open(path, "rb") as stream:
        return is_archive(stream.read(MAX_ID_BYTES))


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    with reading(path), open(path, "rb") as stream:
        try:
            with np.errstate(all="ignore"):
                yield stream
        except ValueError as error:
            raise SreError(
                f"{path} is damaged or is not a Kaldi archive, at byte {stream.tell()} "
                f"({str(error)[:100]}): copy or write it again"
            ) from error


def _scan(path: Path) -> Iterator[tuple[str, int, Array]]:
    with _opened(path) as stream:
        while key := _read_word(stream):
            offset = stream.tell()
            yield key.decode("utf-8-sig"), offset, _read_array(stream)


def _read_word(stream: BinaryIO) -> bytes:
    """The next word and the one space after it; empty at the end of the file."""
    word = bytearray()
    while (byte := stream.read(1)) and not (word and byte.isspace()):
        word += byte.strip()
        if len(word) > MAX_ID_BYTES:
            raise ValueError(f"an id is over the limit of {MAX_ID_BYTES} bytes")
    return bytes(word)


def _read_array(stream: BinaryIO) -> Array:
    start = stream.read(2)
    if start != b"\0B":
        return _read_text(stream, start)
    kind = _read_word(stream)
    if kind in (b"CM", b"CM2", b"CM3"):
        return _read_compressed(stream, kind)
    if kind not in _PLAIN:
        raise ValueError("expected a vector or matrix of floats")
    dtype, axes = _PLAIN[kind]
    shape = _take(stream, "i1,<i4", axes)["f1"].tolist()
    return _take(stream, dtype, *shape).astype(np.float32)


def _take(stream: BinaryIO, dtype: str, *shape: int) -> Array:
    """Nothing is allocated before the file is known to hold that much."""
    size = np.dtype(dtype).itemsize * shape[0] * (shape[1] if len(shape) > 1 else 1)
    if min(shape) < 0 or size > os.fstat(stream.fileno()).st_size - stream.tell():
        raise ValueError(f"truncated: a header claims {size} more bytes")
    if size == 0 and max(shape) > 0:
        raise ValueError("a matrix has rows without columns, or the reverse")
    return np.frombuffer(stream.read(size), dtype).reshape(shape)


def _read_compressed(stream: BinaryIO, kind: bytes) -> Array:
    lowest, extent = _take(stream, "<f4", 2)
    rows, columns = _take(stream, "<i4", 2).tolist()

    def spread(codes: Array) -> Array:
        return lowest + codes * np.float32(extent / np.iinfo(codes.dtype).max)

    if kind != b"CM":
        return spread(_take(stream, "<u2" if kind == b"CM2" else "u1", rows, columns))
    # Each column has its quartiles, and a byte is a place between them.
    quartiles = spread(_take(stream, "<u2", columns, 4))
    codes = _take(stream, "u1", columns, rows).T
    knots = np.array([0, 64, 192, 255], np.float32)
    piece = np.searchsorted(knots[1:3], np.arange(256))[codes]
    low, high = (quartiles[np.arange(columns), piece + step] for step in (0, 1))
    return np.ascontiguousarray(low + (high - low) * (codes - knots[piece]) / np.diff(knots)[piece])


def _read_text(stream: BinaryIO, start: bytes) -> Array:
    """`[ 1 2 ]` is a vector. A matrix starts its rows on the line after the bracket."""
    before, bracket, first = (start + stream.readline()).partition(b"[")
    if before.strip() or not bracket:
        raise ValueError("expected a vector or matrix")
    lines = [first]
    while b"]" not in lines[-1]:
        lines.append(stream.readline())
        if not lines[-1]:
            raise ValueError("truncated: no closing bracket")
    rows = [row for line in lines if (row := line.replace(b"]", b" ").split())]
    array = np.array([list(map(float, row)) for row in rows], np.float32)
    return array.reshape(-1) if len(lines) == 1 else array
