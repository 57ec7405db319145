"""ENROLL and TEST, from whatever the user names to vectors that are read a block at a time."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress, islice, pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError
from sre.core.job import note_inputs
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.scratch import ScratchRows, scratch_rows
from sre.core.segment import Segment
from sre.core.vectors import Vectors, label_columns
from sre.io.data import read_data
from sre.io.kaldi.archive import read_archive
from sre.io.kinds import Kind, kind_of
from sre.io.speaker_database import SpeakerDatabase
from sre.io.speaker_file import SpeakerFile, SpeakerStore, is_speaker_file
from sre.io.vectors import read_vector_blocks
from sre.scoring.model_rows import KeptRows
from sre.system.enrolled_cuts import read_enrolled, read_model_rows, require_suits
from sre.system.enrolment import different_parts, without_numbers
from sre.system.extraction import each_once, extract_blocks
from sre.system.overlaps import Heard
from sre.system.part import Part, join_parts, split_parts

if TYPE_CHECKING:
    from sre.system.system import System

LARGE_FILE = 1 << 26  # bytes of vectors, from which a file is not read whole
LARGE_INDEX = 1 << 16  # and of an scp, which points to them
FILE_ROWS = 512
NO_VECTORS = Vectors([], np.empty((0, 0), np.float32))


@dataclass(frozen=True, eq=False)
class StoredVectors:
    """Vectors whose ids and labels are at hand, while their numbers may be in a scratch file."""

    cuts: Vectors  # with vectors of no length
    table: Array | ScratchRows
    rows: Array  # (cuts,) each one's row of the table
    model_rows: dict[str, KeptRows] = field(default_factory=dict)  # that a speaker file kept
    heard: Sequence[Heard] = ()  # each cut's audio, where it is to be searched for repeats
    printed_in: SpeakerStore | None = None  # their speaker file, if it has prints of their audio

    @classmethod
    def of(cls, vectors: Vectors) -> StoredVectors:
        """Those that are in memory anyway."""
        return cls(without_numbers(vectors), vectors.array, np.arange(len(vectors)))

    def __len__(self) -> int:
        return len(self.cuts)

    @property
    def dimension(self) -> int:
        return self.table.shape[1]

    def take(self, rows: Array | slice = slice(None)) -> Vectors:
        """The cuts picked by numbers or a slice, in memory."""
        chosen, table = self.rows[rows], self.table
        whole = isinstance(table, np.ndarray) and np.array_equal(chosen, np.arange(len(table)))
        return self.cuts.take(rows).with_array(np.asarray(table) if whole else table[chosen])


Cuts = list[Segment] | StoredVectors


class Reader(ExitStack):
    """Reads the data of one job, and keeps its scratch files until it is closed."""

    def __init__(self, system: System, allow_pipes: bool) -> None:
        super().__init__()
        self.system, self.allow_pipes = system, allow_pipes

    @property
    def omits_shared_audio(self) -> bool:
        """A model without a voice detector hears all the audio."""
        return bool(self.system.speech and self.system.speech.detector)

    @cached_property
    def prints(self) -> ScratchRows:
        """The table of every `Heard` of the job."""
        return self.enter_context(scratch_rows(np.uint32))

    def tests(self, source: Any) -> Cuts:
        """Any data. No audio is decoded yet."""
        items = listed_sources(source)
        if all(map(_is_vector_file, items)) and any(map(_is_large, items)):
            note_inputs(items)
            pieces = chain.from_iterable(read_vector_blocks(it, FILE_ROWS) for it in items)
            stored = self._kept(pieces)
            checked = read_data(stored.cuts)  # so that speakers are spelled as in a small file
            assert isinstance(checked, Vectors)
            return replace(stored, cuts=checked)
        data = read_data(items if len(items) > 1 else items[0], allow_pipes=self.allow_pipes)
        return StoredVectors.of(data) if isinstance(data, Vectors) else data

    def audio(self, source: Any) -> list[Segment]:
        """Any data but vectors."""
        cuts = self.tests(source)
        if isinstance(cuts, StoredVectors):
            raise SreError("these are vectors already: extraction needs audio or features")
        return cuts

    def enrolment(self, source: Any, speaker: str | None = None) -> Cuts:
        """Any data, or speaker files. Of one such file, only `speaker` is read if given."""
        items = listed_sources(source)
        for path in filter(is_speaker_file, items):
            note_inputs([path])
            with SpeakerFile(path).reading() as database:
                if len(items) == 1:
                    return self.speakers(database, SpeakerFile(path), speaker)
                require_suits(self.system, database, path)
        return self.tests(items)

    def speakers(
        self, database: SpeakerDatabase, store: SpeakerStore, speaker: str | None = None
    ) -> StoredVectors:
        """Everyone in a speaker file, or one of them."""
        cuts = read_enrolled(self.system, database, store, speaker)
        rows = read_model_rows(self.system, database, speaker and str(cuts.label("speaker")[0]))
        printed_in = store if database.has_audio_prints() else None
        return replace(StoredVectors.of(cuts), model_rows=rows, printed_in=printed_in)

    def vectors(
        self, parts: Sequence[Part], sides: Sequence[Cuts], faults: list[str], heard: bool = False
    ) -> list[StoredVectors]:
        """Extracts whichever sides are audio, each distinct cut once. `heard` fills that field."""
        audio = [side if isinstance(side, list) else [] for side in sides]
        if not any(audio):
            return [StoredVectors.of(NO_VECTORS) if isinstance(it, list) else it for it in sides]
        cuts, places = each_once(list(chain(*audio)))
        masks, all_heard = [], []

        def extracted() -> Iterator[Vectors]:
            for good, vectors, own in self._blocks(parts, cuts, faults, heard):
                masks.append(good)
                all_heard.extend(own)
                yield replace(vectors, labels={})

        stored = replace(self._kept(extracted()), heard=all_heard)
        good = np.concatenate(masks)
        row_of = np.where(good, good.cumsum() - 1, -1)[places]
        edges = pairwise(np.cumsum([0, *map(len, audio)]))
        return [
            _share(stored, side, row_of[start:stop]) if isinstance(side, list) else side
            for side, (start, stop) in zip(sides, edges, strict=True)
        ]

    def extracted(
        self, parts: Sequence[Part], cuts: list[Segment], faults: list[str]
    ) -> Iterator[Vectors]:
        """The usable cuts in order, a block at a time, with their parts side by side."""
        if len({cut.id for cut in cuts}) < len(cuts):  # each must get one and the same vector
            (stored,) = self.vectors(parts, [cuts], faults)
            yield from map(stored.take, blocks(len(stored), FILE_ROWS))
            return
        yield from (it for _, it, _ in self._blocks(parts, cuts, faults, False) if len(it))

    def test_blocks(
        self, parts: Sequence[Part], tests: Cuts, size: int, faults: list[str]
    ) -> Iterator[Vectors]:
        """Each usable test once, up to `size` at a time. Audio is extracted as it is needed."""
        return (block for block, _ in self.heard_blocks(parts, tests, size, faults, False))

    def heard_blocks(
        self, parts: Sequence[Part], tests: Cuts, size: int, faults: list[str], heard: bool
    ) -> Iterator[tuple[Vectors, Sequence[Heard]]]:
        """`test_blocks`, each with the audio of its cuts if `heard`."""
        first_rows: dict[str, int] = {}
        for row, name in enumerate(ids_and_speakers(tests)[0]):
            first_rows.setdefault(name, row)
        rows = np.array(list(first_rows.values()), int)
        if isinstance(tests, StoredVectors):
            yield from ((tests.take(rows[at]), ()) for at in blocks(len(rows), size))
            return
        for _, block, own in self._blocks(parts, [tests[row] for row in rows], faults, heard):
            yield from ((block.take(at), own[at]) for at in blocks(len(block), size))

    def _blocks(
        self, parts: Sequence[Part], cuts: list[Segment], faults: list[str], heard: bool
    ) -> Iterator[tuple[Array, Vectors, list[Heard]]]:
        """For each run of cuts a mask of the usable ones, their vectors and perhaps their audio."""
        waiting = iter(cuts)
        for block in extract_blocks(self.system.speech, parts, cuts, with_prints=heard):
            faults.extend(block.faults)
            usable = list(compress(islice(waiting, len(block.good)), block.good))
            own = [
                Heard.of(cut, np.column_stack([it.bits, it.loud]), self.prints)
                for cut, it in zip(usable, block.prints, strict=heard)
            ]
            yield block.good, join_parts(block.vectors), own

    def _kept(self, pieces: Iterable[Vectors]) -> StoredVectors:
        table, cuts, kinds = self.enter_context(scratch_rows()), [], set()
        for piece in pieces:
            kinds.add((piece.dimension, piece.fingerprint))
            if len(kinds) > 1:
                raise SreError("the data has vectors from different extractors: use those of one")
            table.append(piece.array)
            cuts.append(without_numbers(piece))
        return StoredVectors(Vectors.concatenate(cuts), table, np.arange(table.shape[0]))


def shared_parts(parts: Sequence[Part], *sides: Cuts) -> list[Part]:
    """Those that can score, and that every side has vectors for. Audio gives them all."""
    shared = [part for part in parts if part.scorer]
    for side in sides:
        if isinstance(side, StoredVectors) and len(side):
            held = split_parts(side.take(slice(1)), parts)
            shared = [part for part in shared if part.name in held]
    if not shared:
        raise different_parts()
    return shared


def can_share_audio(cuts: Cuts, tests: Cuts) -> bool:
    """Whether enough is known of both sides to find the audio that they share."""
    return isinstance(tests, list) and (isinstance(cuts, list) or cuts.printed_in is not None)


def listed_sources(data: Any) -> list[Any]:
    """The items of a list, or else the one source, which may be `(samples, rate)`."""
    several = isinstance(data, list | tuple) and not any(isinstance(it, Real) for it in data)
    return list(data) if several and data else [data]


def ids_and_speakers(side: Cuts) -> tuple[list[str], list[str]]:
    """Of each cut. An unknown speaker is ""."""
    if isinstance(side, StoredVectors):
        return side.cuts.ids, side.cuts.label("speaker").tolist()
    return [cut.id for cut in side], [cut.labels.get("speaker", "") for cut in side]


def _share(stored: StoredVectors, segments: list[Segment], rows: Array) -> StoredVectors:
    """One side's cuts among all that were extracted. A bad cut's row is -1."""
    kept = [cut for cut, row in zip(segments, rows, strict=True) if row >= 0]
    labels = label_columns([cut.labels for cut in kept])
    rows = rows[rows >= 0]
    cuts = replace(stored.cuts.take(rows), labels=labels)
    heard = [stored.heard[row] for row in rows] if stored.heard else ()
    return StoredVectors(cuts, stored.table, rows, heard=heard)


def _is_large(path: str | Path) -> bool:
    return os.path.getsize(path) >= (LARGE_INDEX if Path(path).suffix == ".scp" else LARGE_FILE)


def _is_vector_file(source: object) -> bool:
    """Whether it plainly is one. `read_data` knows the other forms, and reads them whole."""
    if not (isinstance(source, str | os.PathLike) and os.path.isfile(source)):
        return False
    path = Path(source)
    if path.suffix.lower() not in (".ark", ".npz", ".npy", ".csv", ".scp"):
        return False
    if (kind := kind_of(path)) == Kind.INDEX:
        return next(read_archive(path))[1].ndim == 1
    return kind == Kind.VECTORS
