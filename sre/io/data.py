"""DATA: whatever a user may name as the input of a command, recognised by its content."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.job import note_inputs
from sre.core.model import Array
from sre.core.segment import Samples, Segment
from sre.core.vectors import Vectors
from sre.io.audio.containers import looks_like_audio
from sre.io.folders import AUDIO_SUFFIXES, read_folder
from sre.io.ids import cut_id, side_channel, split_side
from sre.io.kaldi import archive as kaldi_archive
from sre.io.kaldi.data_dir import TABLES, find_table, read_data_dir, read_wav_scp
from sre.io.tables.audio_lists import read_audio_list
from sre.io.tables.rows import Complain, mention, reading, refuse
from sre.io.tables.vector_csv import (
    CHALLENGE_MODEL_VECTORS,
    CHALLENGE_MODELS,
    enrol_challenge_models,
)
from sre.io.vectors import HEAD_BYTES, holds_vectors, read_vectors

Source: TypeAlias = "str | os.PathLike[str] | tuple[Array, int] | Segment | Vectors | Sequence[Any]"
Data = list[Segment] | Vectors

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".trn", ".ndx", ".lst", ".list")
_POINTS_INTO_ARCHIVE = re.compile(rb'(:\d+|\.ark)(\[[\d:,]+\])?[\s",;]*$', re.MULTILINE)


def read_data(source: Source, *, allow_pipes: bool = False, complain: Complain = refuse) -> Data:
    """The cuts or vectors of a path, `(samples, rate)`, a Segment, Vectors or a list of those.

    No audio is decoded, but every file must exist. `complain` may collect faults and not raise.
    """
    pieces = [
        _read_one(item, number, allow_pipes, complain) for number, item in enumerate(_items(source))
    ]
    name = str(source) if isinstance(source, str | os.PathLike) else "the data"
    vectors = [piece for piece in pieces if isinstance(piece, Vectors)]
    if vectors:
        if len(vectors) < len(pieces):
            raise SreError("the data mixes audio and vectors: extract the audio first")
        if len({(piece.dimension, piece.fingerprint) for piece in vectors}) > 1:
            raise SreError("the data has vectors from different extractors: use those of one")
        joined = vectors[0] if len(vectors) == 1 else Vectors.concatenate(vectors)
        _check_speakers(name, joined.label("speaker").tolist(), complain)
        return joined
    segments = [segment for piece in pieces if isinstance(piece, list) for segment in piece]
    if not segments:
        raise SreError(f"no audio, wav.scp or vectors in {name}: check the path")
    note_inputs(file for segment in segments for file in segment.files())
    _check_cuts(name, segments, complain)
    _check_speakers(name, [it.labels.get("speaker", "") for it in segments], complain)
    return segments


def read_segments(source: Source, *, allow_pipes: bool = False) -> list[Segment]:
    data = read_data(source, allow_pipes=allow_pipes)
    if isinstance(data, Vectors):
        name = source if isinstance(source, str | os.PathLike) else "the data"
        raise SreError(f"{name} holds vectors, where audio is needed")
    return data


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
        if earlier is not segment and replace(earlier, labels=segment.labels) != segment:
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


def _items(source: Source) -> list[Any]:
    if isinstance(source, list | tuple) and not _is_samples(source):
        return [item for part in source for item in _items(part)]
    return [source]


def _is_samples(source: object) -> bool:
    return (
        isinstance(source, list | tuple)
        and len(source) == 2
        and isinstance(source[1], Real)
        and not isinstance(source[0], str | os.PathLike | Real)
    )


def _read_one(item: Any, number: int, allow_pipes: bool, complain: Complain) -> Data:
    if isinstance(item, Vectors):
        return item
    if isinstance(item, Segment):
        return [item]
    if _is_samples(item):
        return [Segment(f"samples-{number}", Samples(np.asarray(item[0]), round(item[1])))]
    if not isinstance(item, str | os.PathLike):
        raise SreError(f"expected a path or (samples, rate), not a {type(item).__name__}")
    path = Path(item)
    if not os.fspath(item) or not os.path.exists(path):
        file, side = split_side(os.fspath(item))
        if not side or not os.path.isfile(file):
            raise SreError(f"{item}: no such file or folder")
        return [_one_file(Path(file), side)]
    with reading(path):
        table = find_table(path) if path.is_dir() else path if path.name in TABLES else None
        if table:
            return read_data_dir(table, allow_pipes=allow_pipes, complain=complain)
        if path.is_dir():
            cuts = read_folder(path)
            return cuts if cuts or not any(path.rglob("*.npy")) else read_vectors(path)
        if not path.is_file():
            raise SreError(f"{path} is a pipe or a device: save its contents to a file")
        return _read_file(path, allow_pipes, complain)


def _one_file(path: Path, side: str | None = None) -> Segment:
    return Segment(cut_id(path.name, side), path.absolute(), side_channel(side))


def _read_file(path: Path, allow_pipes: bool, complain: Complain) -> Data:
    with open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    if looks_like_audio(head) or path.suffix.lower() in AUDIO_SUFFIXES:
        return [_one_file(path)]
    is_text = b"\0" not in head
    if kaldi_archive.is_archive(head) or (is_text and _POINTS_INTO_ARCHIVE.search(head)):
        return _read_archive(path)
    if path.name.lower() == CHALLENGE_MODELS:
        return enrol_challenge_models(read_vectors(path.with_name(CHALLENGE_MODEL_VECTORS)), path)
    if path.suffix.lower() == ".scp":
        return read_wav_scp(path, allow_pipes=allow_pipes, complain=complain)
    if holds_vectors(head):
        vectors, models = read_vectors(path), path.with_name(CHALLENGE_MODELS)
        is_challenge = path.name.lower() == CHALLENGE_MODEL_VECTORS and models.is_file()
        return enrol_challenge_models(vectors, models) if is_challenge else vectors
    if is_text or path.suffix.lower() in _LIST_SUFFIXES:
        return read_audio_list(path)
    return [_one_file(path)]  # libsndfile knows rarer formats too


def _read_archive(path: Path) -> Data:
    """Features if its first entry has several rows, or else vectors."""
    _, first = next(kaldi_archive.read_archive(path), ("", np.empty(0)))
    if first.ndim == 2 and len(first) > 1:
        return [Segment(key, place) for key, place in kaldi_archive.read_places(path)]
    return read_vectors(path)
