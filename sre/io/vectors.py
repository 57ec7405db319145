"""Files of vectors: npz, Kaldi's ark and scp, and csv.

An npz holds the labels, quality measures and fingerprint too. The others have them in a JSON file
beside them, `NAME.ark.json` or `NAME.csv.json`.
"""

import logging
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from sys import intern
from tokenize import TokenError

import msgspec
import numpy as np

from sre.core.errors import SreError
from sre.core.job import note_inputs
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path
from sre.io.kaldi import archive as kaldi_archive
from sre.io.tables.rows import reading
from sre.io.tables.vector_csv import is_vector_csv, read_vector_csv, write_vector_csv

log = logging.getLogger(__name__)

SUFFIXES = (".ark", ".npz", ".csv")
HEAD_BYTES = 2**16
MAX_EXPANSION = 200  # times the size of a compressed npz
_ZIP = b"PK\3\4"
_NPZ_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, KeyError, OverflowError, SyntaxError, TokenError),
)


class Notes(msgspec.Struct):
    ids: list[str]
    norms: list[float | None]  # to tell whether the vectors are still the ones described
    labels: dict[str, list[str]]
    quality: dict[str, list[float | None]]
    fingerprint: str | None


def holds_vectors(head: bytes) -> bool:
    """Whether a file that starts so is an npz or a csv of vectors."""
    return head.startswith(_ZIP) or is_vector_csv(head)


def read_vectors(path: str | Path) -> Vectors:
    path = Path(path)
    with reading(path), open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    with np.errstate(all="ignore"):  # what overflows float32 is refused below
        if head.startswith(_ZIP):
            vectors = _read_npz(path)
        elif kaldi_archive.is_archive(head):
            vectors = _with_notes(_stack(path, list(kaldi_archive.read_archive(path))), [path])
        elif is_vector_csv(head) or path.suffix.lower() == ".csv":
            vectors = _with_notes(read_vector_csv(path), [path])
        else:
            places = kaldi_archive.read_places(path)
            entries = [(key, kaldi_archive.load_features(place)) for key, place in places]
            archives = list(dict.fromkeys(place.path for _, place in places))
            vectors = _with_notes(_stack(path, entries), archives)
    try:
        if not vectors.array.size:
            raise SreError("it holds no vectors")
        vectors.require_finite()
        _require_one_vector_each(vectors)
    except SreError as error:
        raise SreError(f"{path}: {error}") from error
    return vectors


def check_vector_path(path: str | Path) -> None:
    """For refusing an output's name before the work is done."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise SreError(f"cannot write vectors to {path}: end its name with {', '.join(SUFFIXES)}")


def write_vectors(path: str | Path, vectors: Vectors) -> None:
    check_vector_path(path)
    path = Path(path)
    if path.suffix.lower() == ".npz":
        _write_npz(path, vectors)
        return
    notes = Notes(
        [str(name) for name in vectors.ids],
        _norms(vectors).tolist(),
        {name: [intern(str(it)) for it in column] for name, column in vectors.labels.items()},
        {name: column.tolist() for name, column in vectors.quality.items()},
        vectors.fingerprint,
    )
    with atomic_path(_notes_path(path)) as temporary:
        temporary.write_bytes(msgspec.json.encode(notes))
        if path.suffix.lower() == ".ark":
            kaldi_archive.write_archive(path, zip(vectors.ids, vectors.array, strict=True))
        else:
            write_vector_csv(path, vectors)


def _norms(vectors: Vectors) -> Array:
    """Without the copy that `np.linalg.norm` makes."""
    return np.sqrt(np.vecdot(vectors.array, vectors.array))


def _require_one_vector_each(vectors: Vectors) -> None:
    first: dict[str, int] = {}
    for row, name in enumerate(vectors.ids):
        earlier = first.setdefault(name, row)
        if earlier != row and not np.allclose(
            vectors.array[earlier], vectors.array[row], atol=1e-4
        ):
            raise SreError(f"two different vectors have the id {name}: rename or remove one")


def _stack(path: Path, entries: Sequence[tuple[str, Array]]) -> Vectors:
    rows = [array[0] if array.ndim == 2 and len(array) == 1 else array for _, array in entries]
    for (key, _), row in zip(entries, rows, strict=True):
        if row.ndim != 1 or row.shape != rows[0].shape:
            raise SreError(
                f"{path}: {key} has the shape {row.shape}, where vectors of one length are needed"
            )
    array = np.array(rows, np.float32) if rows else np.empty((0, 0), np.float32)
    return Vectors([key for key, _ in entries], array)


def _write_npz(path: Path, vectors: Vectors) -> None:
    arrays = {"ids": np.array(vectors.ids, str), "vectors": vectors.array}
    arrays |= {f"label.{name}": np.asarray(it, str) for name, it in vectors.labels.items()}
    arrays |= {f"quality.{name}": it for name, it in vectors.quality.items()}
    if vectors.fingerprint:
        arrays["fingerprint"] = np.array(vectors.fingerprint)
    with atomic_path(path) as temporary, open(temporary, "wb") as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def _read_npz(path: Path) -> Vectors:
    """`ids` and one matrix, or else a vector under each id."""
    try:
        with open(path, "rb") as stream, np.load(stream, allow_pickle=False) as file:
            claimed = sum(member.file_size for member in file.zip.infolist())
            if claimed > MAX_EXPANSION * max(path.stat().st_size, 2**16):
                raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size, the limit")
            arrays = {name: np.asarray(file[name]) for name in file.files}
        if any(it.size and not it.itemsize for it in arrays.values()):
            raise ValueError("an array has items of no size")
        if "ids" not in arrays:
            return _stack(path, list(arrays.items()))
        (matrix,) = (it for it in arrays.values() if it.ndim == 2)

        def columns(prefix: str, dtype: type) -> dict[str, Array]:
            return {
                name.removeprefix(prefix): column.astype(dtype, copy=False).reshape(len(matrix))
                for name, column in arrays.items()
                if name.startswith(prefix)
            }

        return Vectors(
            columns("ids", str)[""].tolist(),
            matrix.astype(np.float32, copy=False),
            columns("label.", str),
            columns("quality.", float),
            str(arrays["fingerprint"]) if "fingerprint" in arrays else None,
        )
    except _NPZ_DAMAGE as error:
        raise SreError(
            f"{path} is damaged or is not an npz of vectors ({str(error)[:100]}): it needs `ids` "
            "as strings, and `vectors` with a row for each"
        ) from error


def _notes_path(path: Path) -> Path:
    return path.with_name(path.name + ".json")


def _with_notes(vectors: Vectors, files: Sequence[Path]) -> Vectors:
    """Adds what was written beside `files`. The vectors may since have been sorted or thinned."""
    paths = [_notes_path(file) for file in files]
    if not paths or not all(map(os.path.isfile, paths)):
        return vectors
    pieces = [_read_notes(path) for path in paths]
    if len({piece.fingerprint for piece in pieces}) > 1:
        raise SreError(f"{files[0]} and its fellow archives are from different extractors")
    noted = Vectors.concatenate(pieces)
    if noted.ids != vectors.ids:
        rows = {name: row for row, name in enumerate(noted.ids)}
        noted = noted.take(np.array([rows[name] for name in vectors.ids if name in rows], int))
    norms = _norms(vectors)
    if len(noted) != len(vectors) or not np.allclose(noted.array[:, 0], norms, rtol=2e-3):
        log.warning("%s describes other vectors than those beside it, and is ignored", paths[0])
        return vectors
    return replace(noted, array=vectors.array, labels=noted.labels | vectors.labels)


def _read_notes(path: Path) -> Vectors:
    """With each vector's norm in the vector's place."""
    note_inputs([path])
    try:
        notes = msgspec.json.decode(path.read_bytes(), type=Notes)
        count = len(notes.ids)
        return Vectors(
            notes.ids,
            np.array(notes.norms, float).reshape(count, 1),
            {name: np.array(it, str).reshape(count) for name, it in notes.labels.items()},
            {name: np.array(it, float).reshape(count) for name, it in notes.quality.items()},
            notes.fingerprint,
        )
    except (ValueError, msgspec.DecodeError) as error:
        raise SreError(f"{path} is damaged ({error}): extract again, or delete it") from error
