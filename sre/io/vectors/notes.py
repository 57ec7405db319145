"""All that is known of vectors but their values, as a JSON file beside them."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.tables.rows import reading

log = logging.getLogger(__name__)


class Notes(msgspec.Struct):
    ids: list[str]
    norms: list[float | None]  # to tell whether the vectors are still the ones described
    labels: dict[str, list[str]]
    quality: dict[str, list[float | None]]
    fingerprint: str | None


class NoteSpool:
    """Blocks' notes wait on the disk, since they arrive by row and are stored by column."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.count = 0
        self.dimension = 0
        self.fingerprint: str | None = None
        self.id_width = 1
        self.label_widths: dict[str, int] = {}
        self.quality_types: dict[str, np.dtype] = {}

    def add(self, block: Vectors) -> None:
        labels = {name: list(map(str, column)) for name, column in block.labels.items()}
        quality = {name: column.tolist() for name, column in block.quality.items()}
        notes = Notes(list(map(str, block.ids)), norms(block).tolist(), labels, quality, None)
        self.file.write(msgspec.json.encode(notes) + b"\n")
        self.count += len(block)
        self.dimension, self.fingerprint = block.dimension, block.fingerprint
        self.id_width = max([self.id_width, *map(len, notes.ids)])
        for name, column in labels.items():
            self.label_widths[name] = max([self.label_widths.get(name, 1), *map(len, column)])
        for name, measures in block.quality.items():
            earlier = self.quality_types.get(name, np.float32)
            self.quality_types[name] = np.promote_types(earlier, measures.dtype)

    def ids(self) -> Iterator[list[str]]:
        return (it.ids for it in self._blocks())

    def label(self, name: str) -> Iterator[list[str]]:
        return (it.labels.get(name, [""] * len(it.ids)) for it in self._blocks())

    def quality(self, name: str) -> Iterator[list[float | None]]:
        return (it.quality.get(name, [None] * len(it.ids)) for it in self._blocks())

    def write_json(self, file: IO[bytes]) -> None:
        """One `Notes` for all the blocks."""

        def write_list(name: str, pieces: Iterator[Sequence], *, first: bool) -> None:
            file.write(b"," * (not first) + msgspec.json.encode(name) + b":[")
            for number, piece in enumerate(filter(None, pieces)):
                file.write(b"," * bool(number) + msgspec.json.encode(piece)[1:-1])
            file.write(b"]")

        file.write(b"{")
        write_list("ids", self.ids(), first=True)
        write_list("norms", (it.norms for it in self._blocks()), first=False)
        file.write(b',"labels":{')
        for number, name in enumerate(self.label_widths):
            write_list(name, self.label(name), first=not number)
        file.write(b'},"quality":{')
        for number, name in enumerate(self.quality_types):
            write_list(name, self.quality(name), first=not number)
        file.write(b'},"fingerprint":' + msgspec.json.encode(self.fingerprint) + b"}")

    def _blocks(self) -> Iterator[Notes]:
        self.file.seek(0)
        return (msgspec.json.decode(line, type=Notes) for line in self.file)


def norms(vectors: Vectors) -> Array:
    """Without the copy that `np.linalg.norm` makes."""
    return np.sqrt(np.vecdot(vectors.array, vectors.array))


def notes_path(path: Path) -> Path:
    return path.with_name(path.name + ".json")


def with_notes(vectors: Vectors, files: Sequence[Path]) -> Vectors:
    """Adds what was written beside `files`. The vectors may since have been sorted or thinned."""
    paths = [notes_path(file) for file in files]
    if not paths or not all(map(os.path.isfile, paths)):
        return vectors
    pieces = [_read_notes(path) for path in paths]
    if len({piece.fingerprint for piece in pieces}) > 1:
        raise SreError(f"{files[0]} and its fellow archives are from different extractors")
    noted = Vectors.concatenate(pieces)
    if noted.ids != vectors.ids:
        rows = {name: row for row, name in enumerate(noted.ids)}
        noted = noted.take(np.array([rows[name] for name in vectors.ids if name in rows], int))
    if len(noted) != len(vectors) or not np.allclose(noted.array[:, 0], norms(vectors), rtol=2e-3):
        log.warning("%s describes other vectors than those beside it, and is ignored", paths[0])
        return vectors
    labels, quality = noted.labels | vectors.labels, noted.quality | vectors.quality
    return replace(noted, array=vectors.array, labels=labels, quality=quality)


def _read_notes(path: Path) -> Vectors:
    """With each vector's norm in the vector's place."""
    with reading(path):
        text = path.read_bytes()
    try:
        notes = msgspec.json.decode(text, type=Notes)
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
