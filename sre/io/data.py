"""DATA: whatever a user may name as the input of a command, or a program may hand over."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from unicodedata import normalize

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.job import note_inputs
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.io.call_sides import take_side
from sre.io.data_files import Data, read_path
from sre.io.distinct_ids import content, with_distinct_ids
from sre.io.ids import as_id
from sre.io.in_memory import Item, as_segment, flatten
from sre.io.kaldi.labels import clean_label
from sre.io.tables.rows import Complain, mention, refuse

__all__ = ["Data", "Source", "read_data", "read_segments"]

type Source = (
    str
    | os.PathLike[str]
    | tuple[Array, int]
    | bytes
    | BinaryIO
    | Segment
    | Vectors
    | Iterable[Any]
)


def read_data(
    source: Source,
    *,
    labels: Mapping[str, Any] | None = None,
    side: str | None = None,
    allow_pipes: bool = False,
    complain: Complain = refuse,
) -> Data:
    """The cuts or vectors of some DATA. Audio is decoded later, but every file must exist.

    A source is a path, `(samples, rate)`, the bytes of an audio file, an open file, a Segment,
    Vectors, or any iterable of those or of (frames, features) matrices. A mapping gives a recording
    its key as an id, and several their key as a speaker.

    Each of `labels` is one value, a value for each cut, or a mapping from ids. `side` is "A", "B"
    or "both", for two-sided recordings. `complain` may collect faults and not raise.

        cuts = sre.read_data([upload, (samples, 16000)], labels={"speaker": ["ann", "bob"]})
    """
    items = list(flatten(source))
    pieces = [_read_item(item, at, allow_pipes, complain) for at, item in enumerate(items)]
    name = str(source) if isinstance(source, str | os.PathLike) else "the data"
    vectors = [piece for piece in pieces if isinstance(piece, Vectors)]
    if vectors:
        if len(vectors) < len(pieces):
            raise SreError("the data mixes audio and vectors: extract the audio first")
        if len({(piece.dimension, piece.fingerprint) for piece in vectors}) > 1:
            raise SreError("the data has vectors from different extractors: use those of one")
        joined = vectors[0] if len(vectors) == 1 else Vectors.concatenate(vectors)
        joined = _with_composed_speakers(_labelled_vectors(joined, labels or {}))
        _check_speakers(name, joined.label("speaker").tolist(), complain)
        return joined
    segments = with_distinct_ids(
        [item.source for item in items], [piece for piece in pieces if isinstance(piece, list)]
    )
    if not segments:
        raise SreError(f"no audio, wav.scp or vectors in {name}: check the path")
    note_inputs(file for segment in segments for file in segment.files())
    segments = take_side(_labelled_cuts(segments, labels or {}), side)
    _check_cuts(name, segments, complain)
    _check_speakers(name, [it.labels.get("speaker", "") for it in segments], complain)
    return segments


def read_segments(
    source: Source, *, side: str | None = None, allow_pipes: bool = False
) -> list[Segment]:
    """`read_data`, where vectors will not do."""
    data = read_data(source, side=side, allow_pipes=allow_pipes)
    if isinstance(data, Vectors):
        name = source if isinstance(source, str | os.PathLike) else "the data"
        raise SreError(f"{name} holds vectors, where audio is needed")
    return data


def _read_item(item: Item, number: int, allow_pipes: bool, complain: Complain) -> Data:
    if isinstance(item.source, Vectors):
        data: Data = item.source
    elif isinstance(item.source, str | os.PathLike):
        data = read_path(os.fspath(item.source), allow_pipes, complain)
    else:
        data = [as_segment(item.source, number)]
    if item.id is None and not item.labels:
        return data
    ids = data.ids if isinstance(data, Vectors) else [cut.id for cut in data]
    labels = item.labels
    if item.id is not None and len(ids) == 1:
        ids = [item.id]
    elif item.id is not None:
        ids, labels = [f"{item.id}/{it}" for it in ids], {"speaker": item.id, **labels}
    labels = {name: _as_text(value) for name, value in labels.items()}
    if isinstance(data, Vectors):
        return _labelled_vectors(replace(data, ids=ids), labels)
    return _labelled_cuts([replace(cut, id=it) for cut, it in zip(data, ids, strict=True)], labels)


def _labelled_cuts(cuts: list[Segment], labels: Mapping[str, Any]) -> list[Segment]:
    for name, values in labels.items():
        column = _label_column(name, values, [cut.id for cut in cuts])
        cuts = [
            replace(cut, labels={**cut.labels, name: value}) if value else cut
            for cut, value in zip(cuts, column, strict=True)
        ]
    return cuts


def _labelled_vectors(vectors: Vectors, labels: Mapping[str, Any]) -> Vectors:
    columns = {name: np.array(_label_column(name, it, vectors.ids)) for name, it in labels.items()}
    return replace(vectors, labels=vectors.labels | columns) if columns else vectors


def _label_column(name: str, values: Any, ids: list[str]) -> list[str]:
    if isinstance(values, Mapping):
        by_id = {as_id(str(key)): value for key, value in values.items()}
        if missing := [cut for cut in ids if as_id(cut) not in by_id]:
            raise SreError(f"labels[{name!r}] has nothing for {examples(missing)}: add each")
        values = [by_id[as_id(cut)] for cut in ids]
    elif isinstance(values, str) or not isinstance(values, Iterable):
        values = [values] * len(ids)
    column = [clean_label(name, _as_text(value), f"labels[{name!r}]") for value in values]
    if len(column) != len(ids):
        raise SreError(
            f"labels[{name!r}] has {len(column)} values for {len(ids)} cuts: give one each"
        )
    return column


def _as_text(value: Any) -> str:
    """None and NaN stand for no label."""
    return "" if value is None or (isinstance(value, float) and np.isnan(value)) else str(value)


def _with_composed_speakers(vectors: Vectors) -> Vectors:
    names = vectors.label("speaker").tolist()
    if all(name == normalize("NFC", name) for name in set(names)):
        return vectors
    composed = np.array([normalize("NFC", name) for name in names])
    return replace(vectors, labels=vectors.labels | {"speaker": composed})


def _check_cuts(name: str, segments: list[Segment], complain: Complain) -> None:
    files = dict.fromkeys(str(it.audio) for it in segments if isinstance(it.audio, Path))
    if missing := [file for file in files if not os.path.isfile(file)]:
        complain(
            f"{name}: {len(missing)} of {len(files)} audio files do not exist "
            f"({examples(missing)}): correct the paths"
        )
    first: dict[str, Segment] = {}
    for segment in segments:
        earlier = first.setdefault(segment.id, segment)
        if earlier is not segment and content(earlier) != content(segment):
            files_of_both = [it.audio for it in (earlier, segment) if isinstance(it.audio, Path)]
            complain(
                f"{name}: two cuts have the id {segment.id} ({examples(files_of_both)}): rename one"
            )


def _check_speakers(name: str, speakers: list[str], complain: Complain) -> None:
    first: dict[str, str] = {}
    for speaker in sorted(set(speakers)):
        alike = first.setdefault(normalize("NFKC", speaker).casefold().rstrip("."), speaker)
        if alike != speaker:
            message = f"{name}: {alike} and {speaker} count as two speakers: spell each one way"
            mention(message, complain)
