"""Writes vectors a block at a time, in memory that does not grow with their number."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, DTypeLike

from sre.core.errors import SreError
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path
from sre.io.kaldi.archive import archive_writer
from sre.io.tables.vector_csv import vector_csv_writer
from sre.io.vectors.notes import NoteSpool, notes_path

SUFFIXES = (".ark", ".npz", ".csv", ".npy")
IDS_SUFFIX = ".ids"  # of the list beside an npy
SPOOLED_BYTES = 2**24  # up to this size, what waits to be written stays in memory

Write = Callable[[Vectors], None]


def check_vector_path(path: str | Path) -> None:
    """For refusing an output's name before the work is done."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise SreError(f"cannot write vectors to {path}: end its name with {', '.join(SUFFIXES)}")


def write_vectors(path: str | Path, vectors: Vectors) -> None:
    """The name's ending chooses the format: .ark (with .scp), .npz, .csv or .npy (with .ids)."""
    with vector_writer(path) as write:
        write(vectors)


@contextmanager
def vector_writer(path: str | Path) -> Iterator[Write]:
    """Gives a function that appends a block of vectors. The files appear at the end, or not at all.

    A label that a block lacks is "" there, and a quality measure NaN.

        with vector_writer("all.npz") as write:
            for block in read_vector_blocks("all.ark"):
                write(block)
    """
    check_vector_path(path)
    path = Path(path)
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        last = stack.enter_context(atomic_path(path if suffix == ".npz" else notes_path(path)))
        notes = NoteSpool(stack.enter_context(_spool(last.parent)))
        if suffix == ".npz":
            write_values = stack.enter_context(_npz_writer(last, notes))
        elif suffix == ".npy":
            write_values = stack.enter_context(_npy_writer(path, notes))
        else:
            writer = _ark_writer if suffix == ".ark" else vector_csv_writer
            write_values = stack.enter_context(writer(path))

        def write(block: Vectors) -> None:
            if notes.count and not len(block):
                return
            source = block.dimension, block.fingerprint
            if notes.count and source != (notes.dimension, notes.fingerprint):
                raise SreError(f"cannot write {path}: its vectors are from different extractors")
            write_values(block)
            notes.add(block)

        yield write
        if suffix != ".npz":
            with open(last, "wb") as file:
                notes.write_json(file)


def _spool(folder: Path) -> SpooledTemporaryFile:
    """Beside the output, where there is room for it. It has no name, so nobody else can read it."""
    return SpooledTemporaryFile(SPOOLED_BYTES, dir=str(folder))


@contextmanager
def _ark_writer(path: Path) -> Iterator[Write]:
    with archive_writer(path) as write:
        yield lambda block: write(zip(block.ids, block.array, strict=True))


@contextmanager
def _npy_writer(path: Path, notes: NoteSpool) -> Iterator[Write]:
    with (
        atomic_path(path.with_suffix(IDS_SUFFIX)) as temporary_ids,
        atomic_path(path) as temporary,
        open(temporary_ids, "w", encoding="utf-8") as ids,
        open(temporary, "wb") as file,
    ):

        def write(block: Vectors) -> None:
            for name in block.ids:
                if name.split() != [name]:
                    raise SreError(f"the id {name!r} cannot be listed for {path}: it has spaces")
                print(name, file=ids)
            _write_items(file, block.array, "<f4")

        _write_header(file, "<f4", (0, 0))  # padded to one length for every matrix
        yield write
        file.seek(0)
        _write_header(file, "<f4", (notes.count, notes.dimension))


@contextmanager
def _npz_writer(temporary: Path, notes: NoteSpool) -> Iterator[Write]:
    """An array's shape comes before its values, so these wait until all have come."""
    with _spool(temporary.parent) as values:
        yield lambda block: _write_items(values, block.array, "<f4")
        values.seek(0)
        rows = (np.frombuffer(it, "<f4") for it in iter(lambda: values.read(2**20), b""))
        column = (notes.count,)
        with zipfile.ZipFile(temporary, "w") as file:
            _add_array(file, "ids", f"<U{notes.id_width}", column, notes.ids())
            _add_array(file, "vectors", "<f4", (notes.count, notes.dimension), rows)
            for name, width in notes.label_widths.items():
                _add_array(file, f"label.{name}", f"<U{width}", column, notes.label(name))
            for name, dtype in notes.quality_types.items():
                measures = (np.array(piece, float) for piece in notes.quality(name))
                _add_array(file, f"quality.{name}", dtype, column, measures)
            if notes.fingerprint:
                width = len(notes.fingerprint)
                _add_array(file, "fingerprint", f"<U{width}", (), [notes.fingerprint])


def _add_array(
    file: zipfile.ZipFile,
    name: str,
    dtype: DTypeLike,
    shape: tuple[int, ...],
    pieces: Iterable[ArrayLike],
) -> None:
    with file.open(f"{name}.npy", "w", force_zip64=True) as member:
        _write_header(member, dtype, shape)
        for piece in pieces:
            _write_items(member, piece, dtype)


def _write_header(file: IO[bytes], dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


def _write_items(file: IO[bytes], items: ArrayLike, dtype: DTypeLike) -> None:
    file.write(np.ascontiguousarray(items, dtype).reshape(-1).view(np.uint8).data)
