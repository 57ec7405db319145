"""Vectors in files of arrays: npz, npy and safetensors. Nothing is ever unpickled."""

import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.folders import walk
from sre.io.ids import as_id, path_id
from sre.io.tables.rows import reading
from sre.io.tables.vector_csv_layout import MEASURES
from sre.io.vectors.id_lists import Names, names_beside
from sre.io.vectors.safetensors import is_safetensors, read_safetensors

ZIP, NPY = b"PK\3\4", b"\x93NUMPY"
MAX_EXPANSION = 200  # times the size of a compressed npz
_PICKLE = re.compile(rb"\x80[\2-\5][\x95(\]}c\x8a]")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, KeyError, OverflowError, SyntaxError, TokenError),
)
_IDS = ("ids", "id", "keys", "utts", "utt_ids", "utterances", "segments", "files", "paths")
_LABELS = {"spk": "speaker", "spk_id": "speaker", "speaker_id": "speaker", "sex": "gender"}
_LABELS |= {name: name for name in ("speaker", "session", "gender", "language", "label", "name")}


def is_array_file(head: bytes) -> bool:
    """Pickles count, so that their owners learn how to convert them."""
    return head.startswith((ZIP, NPY)) or is_safetensors(head) or bool(_PICKLE.match(head))


def read_array_file(path: Path, head: bytes, size: int) -> Iterator[Vectors]:
    with reading(path), open(path, "rb") as stream, _explained(path):
        if head.startswith(NPY):
            matrix = _Matrix(path, stream, os.path.getsize(path))
            yield from _named_rows(matrix, names_beside(path, len(matrix)), size)
        elif is_safetensors(head):
            yield from _among_arrays(path, read_safetensors(stream), size)
        elif head.startswith(ZIP):
            yield from _read_npz(path, stream, size)
        else:
            raise _pickled(path, "pickle.load or torch.load")


def read_npy_folder(folder: Path, size: int) -> Iterator[Vectors]:
    """A vector in each file. Ids, speakers and sessions are those of a folder of audio."""
    files = [it for it in walk(folder) if it.suffix.lower() == ".npy"]
    names = [it.relative_to(folder).with_suffix("").as_posix() for it in files]

    def load(file: Path) -> Array:
        with reading(file), open(file, "rb") as stream, _explained(file):
            matrix = _Matrix(file, stream, os.path.getsize(file))
            return matrix.read(len(matrix))

    for block in stacked(folder, zip(map(path_id, names), map(load, files), strict=True), size):
        above = [name.split("/")[:-1] for name in block.ids]
        labels = {
            label: np.array(["/".join(it[:depth]) * (len(it) >= depth) for it in above])
            for depth, label in enumerate(["speaker", "session"], 1)
            if any(len(it) >= depth for it in above)
        }
        yield replace(block, labels=labels)


def stacked(path: Path, entries: Iterable[tuple[str, Array]], size: int) -> Iterator[Vectors]:
    """Blocks of vectors that come one at a time, each of a shape such as (D,) or (1, 1, D)."""
    entries, dimension = iter(entries), None
    while block := list(islice(entries, size)):
        for key, array in block:
            dimension = array.size if dimension is None else dimension
            if array.size != dimension or dimension not in array.shape:
                raise SreError(
                    f"{path}: {key} has the shape {array.shape}, where vectors of one length are "
                    "needed"
                )
        rows = np.array([array.reshape(-1) for _, array in block], np.float32)
        yield Vectors([key for key, _ in block], rows)


class _Matrix:
    """The rows of an npy file, which are read as they are asked for. Axes of length 1 fall away."""

    def __init__(self, path: Path, stream: IO[bytes], length: int) -> None:
        is_old = npy.read_magic(stream) == (1, 0)
        header = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(stream)
        self.stream, (self.shape, by_column, self.dtype) = stream, header
        if self.dtype.hasobject:
            raise _pickled(path, "numpy.load(..., allow_pickle=True)")
        if self.dtype.kind not in "fiu":
            raise ValueError(f"its array holds {self.dtype}, not numbers")
        if math.prod(self.shape) * self.dtype.itemsize > length or min(self.shape, default=0) < 0:
            raise ValueError(f"truncated: it claims the shape {self.shape}")
        self.rows, self.dimension = _matrix_shape(path, self.shape)
        self.whole = self._next(self.rows).reshape(self.dimension, -1).T if by_column else None

    def __len__(self) -> int:
        return self.rows

    def read(self, count: int) -> Array:
        if self.whole is None:
            return self._next(count)
        rows, self.whole = np.split(self.whole, [count])
        return np.ascontiguousarray(rows)

    def _next(self, count: int) -> Array:
        rows = np.empty((count, self.dimension), np.float32)
        step = 2**20 // max(self.dimension, 1) + 1
        for piece in np.split(rows, range(step, count, step)):
            stored = self.stream.read(piece.size * self.dtype.itemsize)
            piece[:] = np.frombuffer(stored, self.dtype).reshape(piece.shape)
        return rows


def _matrix_shape(path: Path, shape: tuple[int, ...]) -> tuple[int, int]:
    long = [length for length in shape if length != 1]
    if len(long) > 2 or not shape:
        raise SreError(f"{path} has an array of shape {shape}: give one row for each vector")
    rows, dimension = [1, 1, *long][-2:]
    return (shape[0], shape[1]) if len(shape) == 2 else (rows, dimension)


def _named_rows(matrix: _Matrix | Array, names: Names, size: int) -> Iterator[Vectors]:
    if len(names.ids) != len(matrix):
        raise ValueError(f"{len(names.ids)} ids for {len(matrix)} vectors")
    for start in range(0, len(matrix), size):
        rows = slice(start, start + size)
        ids = names.ids[rows]
        yield Vectors(
            ids,
            matrix.read(len(ids)) if isinstance(matrix, _Matrix) else matrix[rows],
            {name: column[rows] for name, column in names.labels.items()},
            {name: column[rows] for name, column in names.quality.items()},
            names.fingerprint,
        )


def _read_npz(path: Path, stream: IO[bytes], size: int) -> Iterator[Vectors]:
    with np.load(stream, allow_pickle=False) as file:
        members = file.zip.infolist()
        if any(member.filename.endswith(".pkl") for member in members):
            raise _pickled(path, "torch.load")
        claimed = sum(member.file_size for member in members)
        if claimed > MAX_EXPANSION * max(path.stat().st_size, 2**16):
            raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size, the limit")
        is_ours = {"ids", "vectors"} <= set(file.files)
        arrays = {it: np.asarray(file[it]) for it in file.files if not is_ours or it != "vectors"}
        if any(it.size and not it.itemsize for it in arrays.values()):
            raise ValueError("an array has items of no size")
        if not is_ours:
            yield from _among_arrays(path, arrays, size)
            return
        with file.zip.open("vectors.npy") as member:
            matrix = _Matrix(path, member, claimed)
            yield from _named_rows(matrix, _names(path, arrays, len(matrix)), size)


def _among_arrays(path: Path, arrays: Mapping[str, Array], size: int) -> Iterator[Vectors]:
    """One matrix, with its ids inside the file or beside it, or else a vector under each id."""
    numeric = {name: it for name, it in arrays.items() if it.dtype.kind == "f"}
    matrices = [name for name, it in numeric.items() if it.size not in (*it.shape, 1)]
    has_ids = any(name in arrays and name not in numeric for name in _IDS)
    if has_ids:
        matrices = matrices or [name for name, it in numeric.items() if it.ndim > 1]
    if not has_ids and len(matrices) != 1:
        yield from stacked(path, ((path_id(name), it) for name, it in arrays.items()), size)
        return
    if len(matrices) != 1:
        raise ValueError(f"it has {len(matrices)} matrices, where one is needed")
    matrix = arrays[matrices[0]].astype(np.float32, copy=False)
    matrix = matrix.reshape(_matrix_shape(path, matrix.shape))
    others = {name: it for name, it in arrays.items() if name != matrices[0]}
    yield from _named_rows(matrix, _names(path, others, len(matrix)), size)


def _names(path: Path, arrays: Mapping[str, Array], count: int) -> Names:
    """Every array with an item for each vector is kept: as their ids, a label or a measure."""
    ids = next((name for name in _IDS if name in arrays), None)
    if ids:
        listed = _as_text(arrays[ids].reshape(-1)).tolist()
        names = Names(listed if ids == "ids" else list(map(path_id, listed)), {}, {})
    else:
        names = names_beside(path, count)
    unused = []
    for name, column in arrays.items():
        kind, _, own = name.partition(".")
        singular = name.lower().removesuffix("s")
        if name in (ids, "fingerprint"):
            continue
        if kind == "quality" and own:
            names.quality[own] = column.astype(float).reshape(count)
        elif kind == "label" and own:
            names.labels[own] = column.astype(str).reshape(count)
        elif column.size != count:
            unused += [name] * (singular in _LABELS)
        elif singular in MEASURES:
            names.quality[singular] = column.astype(float).reshape(count)
        elif singular in _LABELS or column.dtype.kind in "SUiub":
            texts = [as_id(it.strip()) for it in _as_text(column.reshape(count))]
            names.labels.setdefault(_LABELS.get(singular, name.lower()), np.array(texts, str))
    if unused:
        raise SreError(f"{path}: {examples(unused)} must have an item for each of {count} vectors")
    stamp = arrays.get("fingerprint")
    return names._replace(fingerprint=None if stamp is None else str(stamp))


def _as_text(column: Array) -> Array:
    if column.dtype.kind == "f" and (column == column.round()).all():
        column = column.astype(int)
    return np.strings.decode(column) if column.dtype.kind == "S" else column.astype(str)


def _pickled(path: Path, loader: str) -> SreError:
    return SreError(
        f"{path} is a pickle, which could run code and so is never opened: if you trust it, read "
        f"it with {loader} and save it with numpy.savez('vectors.npz', ids=list_of_strings, "
        "vectors=matrix)"
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if "allow_pickle" in str(error):
            raise _pickled(path, "numpy.load(..., allow_pickle=True)") from error
        raise SreError(
            f"{path} is damaged or is not a file of vectors ({str(error)[:100]}): write it again; "
            "an npz needs `ids` as strings, and `vectors` with a row for each"
        ) from error
