"""The features of a training set, computed once and kept on disk in shards."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sre.augment.settings import CLEAN
from sre.core.errors import BadAudio, SreError, examples
from sre.core.helpers import helped
from sre.core.model import Array, Model
from sre.core.parallel import cluster_map, parallel_map
from sre.core.segment import Pipe, Segment
from sre.core.vectors import Selection, Vectors, label_columns, matching, quality_columns
from sre.frontend.cut import naming
from sre.frontend.frontend import Frontend
from sre.frontend.speech import CutReader, SpeechFinder
from sre.io.atomic import atomic_path
from sre.io.model_file import digest, load_model, save_model
from sre.training.data import TrainingSet
from sre.training.packed_frames import HEADER_ROWS, pack_frames, pick_frames, unpack_frames
from sre.training.workspace import Workspace

log = logging.getLogger(__name__)

Maker = Frontend | SpeechFinder  # of frames, or of quality measures


class _Made(NamedTuple):
    packed: Array
    quality: dict[str, float]


_Order = tuple[Segment, Sequence[Path]]  # a cut, and the folders that lack it


class ShardIndex(Model, frozen=True, tag="ShardIndex"):
    """Written last, so it also says that the shard's frames are there."""

    lengths: Array  # frames of each good cut
    dimension: int
    quality: list[dict[str, float]]  # of the good cuts
    faults: dict[str, str]


@dataclass(frozen=True, eq=False)
class FeatureShard:
    path: Path
    dimension: int
    starts: Array  # of the wanted cuts, in packed rows
    lengths: Array  # in frames

    def take(self, wanted: Array) -> FeatureShard:
        return FeatureShard(self.path, self.dimension, self.starts[wanted], self.lengths[wanted])

    def frames(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        """Random frames of the wanted cuts, none twice."""
        ends = self.lengths.cumsum()
        picks = rng.choice(ends[-1], shape, replace=False)
        cuts = np.searchsorted(ends, picks, "right")
        packed = np.asarray(np.memmap(self.path, np.uint8, "r")).reshape(-1, self.dimension)
        return pick_frames(packed, self.starts, cuts, picks - (ends - self.lengths)[cuts])

    def cuts(self) -> Iterator[Array]:
        with self.path.open("rb") as file:
            for start, length in zip(self.starts, self.lengths, strict=True):
                file.seek(self.dimension * int(start))
                packed = file.read(self.dimension * int(HEADER_ROWS + length))
                yield unpack_frames(np.frombuffer(packed, np.uint8).reshape(-1, self.dimension))


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The good cuts of a training set, through one front end."""

    key: str
    cuts: Vectors  # their ids and labels, with vectors of no length
    shards: list[FeatureShard]

    @property
    def lengths(self) -> Array:
        return np.concatenate([shard.lengths for shard in self.shards])

    def where(self, selection: Selection) -> FeatureSet:
        return self.take(matching(self.cuts.labels, selection)) if selection else self

    def take(self, mask: Array) -> FeatureSet:
        if mask.all():
            return self
        masks = np.split(mask, np.cumsum([len(shard.lengths) for shard in self.shards])[:-1])
        shards = [it.take(own) for it, own in zip(self.shards, masks, strict=True) if own.any()]
        return FeatureSet(digest(self.key, mask), self.cuts.take(mask), shards)


class FeatureStore:
    """A training set's quality measures, and its features through each front end.

    They are computed together, to share the audio and its effects.
    """

    def __init__(
        self, data: TrainingSet, frontends: Sequence[Frontend], workspace: Workspace
    ) -> None:
        self._data = data
        makers: list[Maker] = [data.read.speech, *frontends]
        folders = [self._folder(maker, workspace) for maker in makers]
        distinct = dict(zip(folders, makers, strict=True))
        tasks = [
            (number, segments)
            for number, segments in enumerate(data.shards)
            if not all(_is_stored(folder, number) for folder in distinct)
        ]
        make = partial(_attempt, distinct, data.read)
        # Each helper would get its own copy of audio that is held in memory.
        in_files = all(isinstance(it.audio, Path | Pipe) for it in data.segments)
        with helped(make) if in_files else nullcontext(make) as attempt:
            list(cluster_map(partial(_write_shard, list(distinct), attempt), tasks, "Features"))
        sets: dict[Path, FeatureSet] = {}
        reported: set[str] = set()
        for folder in distinct:
            sets[folder] = _sharing_cuts(self._open(folder, reported), sets.values())
        self._measured = sets[folders[0]].cuts
        self._sets = {it.key: sets[own] for it, own in zip(frontends, folders[1:], strict=True)}

    def features(self, frontend: Frontend) -> FeatureSet:
        return self._sets[frontend.key]

    def folder(self, frontend: Frontend) -> Path:
        return self.features(frontend).shards[0].path.parent

    def with_quality(self, vectors: Vectors) -> Vectors:
        """Without any cut whose quality could not be measured, as in extraction."""
        places = {name: row for row, name in enumerate(self._measured.ids)}
        rows = np.array([places.get(name, -1) for name in vectors.ids], int)
        quality = {name: column[rows] for name, column in self._measured.quality.items()}
        vectors = replace(vectors, quality=quality)
        return vectors.take(rows >= 0) if (rows < 0).any() else vectors

    def _folder(self, maker: Maker, workspace: Workspace) -> Path:
        """A fault can pass though no file changes, as when a pipe's program gets installed."""
        key = self._data.key
        while True:
            folder, failed = workspace.path("features", key, maker, HEADER_ROWS), []
            for number, segments in enumerate(self._data.shards):
                if _is_stored(folder, number):
                    faults = load_model(_index_path(folder, number), ShardIndex).faults
                    failed += [segment for segment in segments if segment.id in faults]
            usable = parallel_map(partial(_is_usable, folder, maker, self._data.read), failed)
            if not (mended := [segment.id for segment in compress(failed, usable)]):
                return folder
            key = digest(key, mended)

    def _open(self, folder: Path, reported: set[str]) -> FeatureSet:
        pieces, shards, faults = [], [], []
        for number, segments in enumerate(self._data.shards):
            index = load_model(_index_path(folder, number), ShardIndex)
            originals = [s.id for s in segments if s.labels.get("condition", CLEAN) == CLEAN]
            faults += [index.faults[name] for name in originals if name in index.faults]
            if len(lengths := index.lengths):
                good = [segment for segment in segments if segment.id not in index.faults]
                labels = label_columns([segment.labels for segment in good])
                ids, no_vectors = [it.id for it in good], np.empty((len(good), 0), np.float32)
                pieces.append(Vectors(ids, no_vectors, labels, quality_columns(index.quality)))
                path, rows = _frames_path(folder, number), HEADER_ROWS + lengths
                shards.append(FeatureShard(path, index.dimension, rows.cumsum() - rows, lengths))
        if not pieces:
            raise SreError(f"no training cut can be used: {examples(faults)}")
        _require_one_dimension({shard.dimension for shard in shards})
        for fault in faults:
            if fault not in reported:
                log.warning("skipped %s", fault)
        reported.update(faults)
        return FeatureSet(folder.name, Vectors.concatenate(pieces), shards)


def _sharing_cuts(features: FeatureSet, others: Iterable[FeatureSet]) -> FeatureSet:
    """Front ends mostly keep the same cuts, whose labels would be most of a large job's memory."""
    same = (it.cuts for it in others if it.cuts.ids == features.cuts.ids)
    return replace(features, cuts=next(same, features.cuts))


def _write_shard(
    folders: Sequence[Path],
    attempt: Callable[[_Order], list[_Made | str]],
    task: tuple[int, Sequence[Segment]],
) -> None:
    number, segments = task
    folders = [folder for folder in folders if not _is_stored(folder, number)]
    shapes: list[list[tuple[int, ...]]] = [[] for _ in folders]
    quality: list[list[dict[str, float]]] = [[] for _ in folders]
    faults: list[dict[str, str]] = [{} for _ in folders]
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic_path(_frames_path(it, number))) for it in folders]
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for segment in segments:
            for at, outcome in enumerate(attempt((segment, folders))):
                if isinstance(outcome, str):
                    faults[at][segment.id] = outcome
                    continue
                files[at].write(outcome.packed.ravel().data)
                shapes[at].append(outcome.packed.shape)
                quality[at].append(outcome.quality)
    for at, folder in enumerate(folders):
        rows, dimensions = np.array(shapes[at], int).reshape(-1, 2).T
        _require_one_dimension(set(dimensions.tolist()))
        dimension = int(dimensions.max(initial=0))
        index = ShardIndex(rows - HEADER_ROWS, dimension, quality[at], faults[at])
        save_model(_index_path(folder, number), index)


def _attempt(makers: dict[Path, Maker], read: CutReader, order: _Order) -> list[_Made | str]:
    """What each makes of the cut, or its own fault, whichever others run beside it."""
    segment, folders = order
    try:
        cut = read(segment)
    except BadAudio as error:
        return [str(error)] * len(folders)

    def make(maker: Maker) -> _Made | str:
        try:
            with naming(segment):
                if isinstance(maker, SpeechFinder):
                    return _Made(pack_frames(np.empty((0, 0))), maker.quality(cut))
                return _Made(pack_frames(cut.features(maker).frames), {})
        except BadAudio as error:
            return str(error)

    return [make(makers[folder]) for folder in folders]


def _is_usable(folder: Path, maker: Maker, read: CutReader, segment: Segment) -> bool:
    return isinstance(_attempt({folder: maker}, read, (segment, [folder]))[0], _Made)


def _require_one_dimension(dimensions: set[int]) -> None:
    if len(dimensions) > 1:
        raise SreError(
            f"the stored features have several dimensions: {examples(sorted(dimensions))}"
        )


def _is_stored(folder: Path, number: int) -> bool:
    return _index_path(folder, number).exists() and _frames_path(folder, number).exists()


def _index_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.index"


def _frames_path(folder: Path, number: int) -> Path:
    return folder / f"{number}.frames"
