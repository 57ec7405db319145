"""Reads a file of vectors, of any format, whole or a block at a time."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.kaldi import archive as kaldi_archive
from sre.io.speaker_database import is_speaker_database, read_speaker_vectors
from sre.io.tables.rows import reading
from sre.io.tables.vector_csv import is_vector_csv, read_vector_csv
from sre.io.vectors import arrays
from sre.io.vectors.notes import norms, with_notes

HEAD_BYTES = 2**16
BLOCK_ROWS = 4096


class _Stored(NamedTuple):
    blocks: Callable[[int], Iterator[Vectors]]  # of up to so many rows, without the notes
    noted_files: list[Path]  # those that may have notes beside them


def holds_vectors(head: bytes) -> bool:
    """Whether a file that starts so is meant as vectors, in a format that is not Kaldi's."""
    return arrays.is_array_file(head) or is_vector_csv(head) or is_speaker_database(head)


def read_vectors(path: str | Path) -> Vectors:
    """An ark, scp, csv, npz, npy or safetensors file, or a folder of npy files."""
    path = Path(path)
    stored = _recognise(path)
    pieces = list(_checked(path, stored.blocks(2**31)))
    return _completed(path, stored, pieces)


def read_vector_blocks(path: str | Path, size: int = BLOCK_ROWS) -> Iterator[Vectors]:
    """The rows of `read_vectors`, up to `size` at a time. Only ids and labels are held whole.

    A first pass checks the whole file, so that a fault is found before any block is used.
    """
    path = Path(path)
    stored = _recognise(path)
    sketches = [it.with_array(_sketch(it)) for it in _checked(path, stored.blocks(size))]
    outline = _completed(path, stored, sketches)
    start = 0
    for block in _checked(path, stored.blocks(size)):
        rows = slice(start, start := start + len(block))
        if block.ids != outline.ids[rows]:
            raise SreError(f"{path} changed while it was being read: run the job again")
        labels = {name: column[rows] for name, column in outline.labels.items()}
        quality = {name: column[rows] for name, column in outline.quality.items()}
        yield replace(outline, ids=block.ids, array=block.array, labels=labels, quality=quality)


def _recognise(path: Path) -> _Stored:
    if os.path.isdir(path):
        return _Stored(lambda size: arrays.read_npy_folder(path, size), [])
    with reading(path), open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    if is_speaker_database(head):
        return _Stored(lambda _: iter([read_speaker_vectors(path)]), [])
    if arrays.is_array_file(head):
        noted = [path] if head.startswith(arrays.NPY) else []
        return _Stored(lambda size: arrays.read_array_file(path, head, size), noted)
    if kaldi_archive.is_archive(head):
        return _Stored(
            lambda size: arrays.stacked(path, kaldi_archive.read_archive(path), size), [path]
        )
    if is_vector_csv(head) or path.suffix.lower() == ".csv":
        return _Stored(lambda size: read_vector_csv(path, size), [path])
    places = kaldi_archive.read_places(path)

    def blocks(size: int) -> Iterator[Vectors]:
        entries = ((key, kaldi_archive.load_features(place)) for key, place in places)
        return arrays.stacked(path, entries, size)

    return _Stored(blocks, list(dict.fromkeys(place.path for _, place in places if place.path)))


def _checked(path: Path, blocks: Iterator[Vectors]) -> Iterator[Vectors]:
    while True:
        with np.errstate(all="ignore"):  # what overflows float32 is refused below
            block = next(blocks, None)
        if block is None:
            return
        try:
            block.require_finite()
        except SreError as error:
            raise SreError(f"{path}: {error}") from error
        if block.array.size:
            yield block


def _sketch(block: Vectors) -> Array:
    """(rows, 2): the vectors' norms, with a direction that differs where the vectors do."""
    with np.errstate(all="ignore"):
        lengths = norms(block)
        across = np.random.default_rng(0).normal(size=block.dimension)
        angles = np.vecdot(block.array, across / np.linalg.norm(across)) / lengths.clip(1e-30)
        return lengths[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def _completed(path: Path, stored: _Stored, pieces: list[Vectors]) -> Vectors:
    if not pieces:
        raise SreError(f"{path}: it holds no vectors")
    vectors = pieces[0] if len(pieces) == 1 else Vectors.concatenate(pieces)
    array = vectors.array
    first: dict[str, int] = {}
    for row, name in enumerate(vectors.ids):
        earlier = first.setdefault(name, row)
        if earlier != row and not np.allclose(array[earlier], array[row], atol=1e-4):
            raise SreError(
                f"{path}: two different vectors have the id {name}: rename or remove one"
            )
    with np.errstate(all="ignore"):
        return with_notes(vectors, stored.noted_files)
