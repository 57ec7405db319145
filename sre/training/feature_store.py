"""The features of a training set, computed once and kept on disk in shards."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from sre.augment.copies import build_augmenter, plan_copies
from sre.augment.settings import CLEAN, AugmentSettings
from sre.core.errors import BadAudio, SreError, examples
from sre.core.model import Array, Model
from sre.core.parallel import cluster_map, parallel_map
from sre.core.segment import Pipe, Segment
from sre.core.vectors import Selection, Vectors, matching
from sre.frontend.frontend import Features, Frontend
from sre.frontend.segments import Degrade, segment_features
from sre.io.atomic import atomic_path
from sre.io.model_file import digest, load_model, save_model
from sre.system.extraction import described, shard_rows
from sre.training.workspace import Workspace

log = logging.getLogger(__name__)

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"|<>;&()]+)""")  # of a shell command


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
    starts: Array  # of the wanted cuts, in frames
    lengths: Array

    def take(self, wanted: Array) -> "FeatureShard":
        return FeatureShard(self.path, self.dimension, self.starts[wanted], self.lengths[wanted])

    def frames(self, rng: np.random.Generator, shape: tuple[int, int]) -> Array:
        """Random frames of the wanted cuts, none twice."""
        ends = self.lengths.cumsum()
        picks = rng.choice(ends[-1], shape, replace=False)
        rows = picks + (self.starts + self.lengths - ends)[np.searchsorted(ends, picks, "right")]
        return np.memmap(self.path, np.float32, "r").reshape(-1, self.dimension)[rows]

    def cuts(self) -> Iterator[Array]:
        with self.path.open("rb") as file:
            for start, length in zip(self.starts, self.lengths, strict=True):
                file.seek(4 * self.dimension * int(start))
                frames = np.frombuffer(file.read(4 * self.dimension * int(length)), np.float32)
                yield frames.reshape(length, self.dimension)


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The good cuts of a training set, through one front end."""

    key: str
    cuts: Vectors  # their ids, labels and quality, with vectors of no length
    shards: list[FeatureShard]

    @property
    def lengths(self) -> Array:
        return np.concatenate([shard.lengths for shard in self.shards])

    def where(self, selection: Selection) -> "FeatureSet":
        return self.take(matching(self.cuts.labels, selection)) if selection else self

    def take(self, mask: Array) -> "FeatureSet":
        if mask.all():
            return self
        masks = np.split(mask, np.cumsum([len(shard.lengths) for shard in self.shards])[:-1])
        shards = [it.take(own) for it, own in zip(self.shards, masks, strict=True) if own.any()]
        return FeatureSet(digest(self.key, mask), self.cuts.take(mask), shards)


class TrainingSet:
    """Segments with their augmented copies."""

    def __init__(self, segments: Sequence[Segment], augment: AugmentSettings) -> None:
        # By condition, so that selecting some conditions leaves whole shards.
        planned = sorted(
            plan_copies(segments, augment), key=lambda s: s.labels.get("condition", "")
        )
        self.shards = [planned[at] for at in shard_rows(len(planned))]
        self.degrade = build_augmenter(augment, segments)
        folders = [getattr(effect, "folder", None) for effect in augment.effects()]
        sounds = [path for folder in folders if folder for path in sorted(Path(folder).rglob("*"))]
        files = [getattr(segment.audio, "path", segment.audio) for segment in segments] + sounds
        self.key = digest(
            augment,
            [digest(shard) for shard in self.shards],  # in pieces, to keep the memory small
            [digest([_version(it) for it in files[at]]) for at in shard_rows(len(files))],
        )

    def features(self, frontends: Sequence[Frontend], workspace: Workspace) -> list[FeatureSet]:
        """For each front end. They are computed together, to share the audio and its effects."""
        folders = [self._folder(frontend, workspace) for frontend in frontends]
        distinct = dict(zip(folders, frontends, strict=True))
        tasks = [
            (number, segments)
            for number, segments in enumerate(self.shards)
            if not all(_is_stored(folder, number) for folder in distinct)
        ]
        list(cluster_map(partial(_write_shard, distinct, self.degrade), tasks, "Features"))
        reported: set[str] = set()
        sets = {folder: self._open(folder, reported) for folder in distinct}
        return [sets[folder] for folder in folders]

    def _folder(self, frontend: Frontend, workspace: Workspace) -> Path:
        """A fault can pass though no file changes, as when a pipe's program gets installed."""
        key = self.key
        while True:
            folder, failed = workspace.path("features", key, frontend), []
            for number, segments in enumerate(self.shards):
                if _is_stored(folder, number):
                    faults = load_model(_index_path(folder, number), ShardIndex).faults
                    failed += [segment for segment in segments if segment.id in faults]
            usable = parallel_map(partial(_is_usable, frontend, self.degrade), failed)
            if not (mended := [segment.id for segment in compress(failed, usable)]):
                return folder
            key = digest(key, mended)

    def _open(self, folder: Path, reported: set[str]) -> FeatureSet:
        pieces, shards, faults = [], [], []
        for number, segments in enumerate(self.shards):
            index = load_model(_index_path(folder, number), ShardIndex)
            originals = [s.id for s in segments if s.labels.get("condition", CLEAN) == CLEAN]
            faults += [index.faults[name] for name in originals if name in index.faults]
            if len(lengths := index.lengths):
                good = [segment for segment in segments if segment.id not in index.faults]
                pieces.append(described(good, index.quality))
                path = _frames_path(folder, number)
                shards.append(
                    FeatureShard(path, index.dimension, lengths.cumsum() - lengths, lengths)
                )
        if not pieces:
            raise SreError(f"no training cut can be used: {examples(faults)}")
        _require_one_dimension({shard.dimension for shard in shards})
        for fault in faults:
            if fault not in reported:
                log.warning("skipped %s", fault)
        reported.update(faults)
        return FeatureSet(folder.name, Vectors.concatenate(pieces), shards)


def _write_shard(
    frontends: dict[Path, Frontend], degrade: Degrade, task: tuple[int, Sequence[Segment]]
) -> None:
    number, segments = task
    folders = [folder for folder in frontends if not _is_stored(folder, number)]
    shapes: list[list[tuple[int, ...]]] = [[] for _ in folders]
    quality: list[list[dict[str, float]]] = [[] for _ in folders]
    faults: list[dict[str, str]] = [{} for _ in folders]
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic_path(_frames_path(it, number))) for it in folders]
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for segment in segments:
            for at, outcome in enumerate(
                _attempt([frontends[f] for f in folders], segment, degrade)
            ):
                if isinstance(outcome, str):
                    faults[at][segment.id] = outcome
                    continue
                files[at].write(np.ascontiguousarray(outcome.frames).data)
                shapes[at].append(outcome.frames.shape)
                quality[at].append(outcome.quality)
    for at, folder in enumerate(folders):
        lengths, dimensions = np.array(shapes[at], int).reshape(-1, 2).T
        _require_one_dimension(set(dimensions.tolist()))
        index = ShardIndex(lengths, int(dimensions.max(initial=0)), quality[at], faults[at])
        save_model(_index_path(folder, number), index)


def _attempt(
    frontends: Sequence[Frontend], segment: Segment, degrade: Degrade
) -> Sequence[Features | str]:
    """Each front end's features or its own fault, whichever others run beside it."""
    try:
        return segment_features(frontends, segment, degrade)
    except BadAudio as error:
        if len(frontends) == 1:
            return [str(error)]
        return [_attempt([frontend], segment, degrade)[0] for frontend in frontends]


def _is_usable(frontend: Frontend, degrade: Degrade, segment: Segment) -> bool:
    return isinstance(_attempt([frontend], segment, degrade)[0], Features)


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


def _version(source: object) -> object:
    """Changes when the file does, or any file that a pipe's command names."""
    if isinstance(source, Pipe):
        words = map("".join, _WORD.findall(source.command))
        return [_version(Path(word)) for word in words if os.path.isfile(word)]
    if not isinstance(source, Path):
        return None
    status = os.stat(source)
    return Path(os.path.abspath(source)), status.st_size, status.st_mtime_ns
