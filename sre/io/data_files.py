"""What a path that is named as DATA holds, recognised by its content."""

import os
import re
import sys
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.segment import Encoded, Segment
from sre.core.vectors import Vectors
from sre.io.audio.containers import looks_like_audio
from sre.io.audio.span import WHOLE, parse_span
from sre.io.audio.views import SMALL_FILE, spool
from sre.io.folders import AUDIO_SUFFIXES, read_folder
from sre.io.ids import cut_id, side_channel, split_side
from sre.io.kaldi import archive as kaldi_archive
from sre.io.kaldi.data_dir import TABLES, find_table, read_data_dir, read_wav_scp
from sre.io.tables.audio_columns import is_audio_table, refuse_bare_times
from sre.io.tables.audio_lists import read_audio_list, spanning
from sre.io.tables.rows import Complain, reading
from sre.io.tables.rttm import is_rttm
from sre.io.tables.vector_csv import (
    CHALLENGE_MODEL_VECTORS,
    CHALLENGE_MODELS,
    enrol_challenge_models,
)
from sre.io.turn_cuts import read_turn_cuts
from sre.io.vectors import HEAD_BYTES, holds_vectors, read_vectors

Data = list[Segment] | Vectors

STANDARD_INPUT = ("-", "/dev/stdin")
_DESCRIPTOR = re.compile(r"/(dev|proc/self)/fd/\d+")  # what a shell makes of `<(command)`
_SPAN = re.compile(r"(.+)@([\d:.,]*)-([\d:.,]*)(:[A-Za-z])?")
_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".trn", ".ndx", ".lst", ".list")
_POINTS_INTO_ARCHIVE = re.compile(rb'(:\d+|\.ark)(\[[\d:,]+\])?[\s",;]*$', re.MULTILINE)


def read_path(name: str, allow_pipes: bool, complain: Complain) -> Data:
    """A folder or a file; or `FILE[:SIDE][@START-END]`, where FILE may be `-`."""
    path = Path(name)
    if name in STANDARD_INPUT or _DESCRIPTOR.fullmatch(name) or not os.path.exists(name):
        return [_part_of_a_recording(name)]
    with reading(path):
        table = find_table(path) if path.is_dir() else path if path.name in TABLES else None
        if table:
            return read_data_dir(table, allow_pipes=allow_pipes, complain=complain)
        if path.is_dir():
            cuts = read_folder(path, complain)
            return cuts if cuts or not any(path.rglob("*.npy")) else read_vectors(path)
        if not path.is_file():
            raise SreError(f"{path} is a pipe or a device: send it to standard input, and name -")
        return _read_file(path, allow_pipes, complain)


def _part_of_a_recording(name: str) -> Segment:
    file, side = split_side(name)
    span = WHOLE
    if not os.path.isfile(file) and (match := _SPAN.fullmatch(name)):
        file, side = split_side(match[1] + (match[4] or ""))
        try:
            span = parse_span(match[2], match[3])
        except ValueError as error:
            raise SreError(f"{name}: {error}: write a span as FILE@START-END, in seconds") from None
    if file in STANDARD_INPUT:
        stream = getattr(sys.stdin, "buffer", None)
        if stream is None or stream.isatty():
            raise SreError("- stands for standard input, which has no audio: pipe some in")
        whole = Segment(cut_id("stdin", side), _standard_input(stream), side_channel(side))
    elif _DESCRIPTOR.fullmatch(file):
        with reading(file), open(file, "rb") as opened:
            whole = Segment(
                cut_id(f"fd{Path(file).name}", side), _drained(opened), side_channel(side)
            )
    elif os.path.isfile(file):
        whole = _one_file(Path(file), side)
    else:
        raise SreError(f"{name}: no such file or folder")
    return spanning(whole, span)


def _drained(stream: BinaryIO) -> Encoded:
    try:
        contents = spool(iter(partial(stream.read, SMALL_FILE), b""))
    except BadAudio as error:
        raise SreError(f"the piped audio: {error}") from error
    return Encoded(contents, piped=not stream.seekable())


_standard_input = lru_cache(maxsize=1)(_drained)  # it can be read once, but named twice


def _one_file(path: Path, side: str | None = None) -> Segment:
    return Segment(cut_id(path.name, side), path.absolute(), side_channel(side))


def _read_file(path: Path, allow_pipes: bool, complain: Complain) -> Data:
    with open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    if looks_like_audio(head) or path.suffix.lower() in AUDIO_SUFFIXES:
        return [_one_file(path)]
    is_text = b"\0" not in head
    if kaldi_archive.is_archive(head):
        return _read_archive(path)
    if is_text and is_rttm(path):
        return read_turn_cuts(path, allow_pipes=allow_pipes, complain=complain)
    if is_text and is_audio_table(path):
        return read_audio_list(path)
    if is_text and _POINTS_INTO_ARCHIVE.search(head):
        return _read_archive(path)
    if path.name.lower() == CHALLENGE_MODELS:
        return enrol_challenge_models(read_vectors(path.with_name(CHALLENGE_MODEL_VECTORS)), path)
    if path.suffix.lower() == ".scp":
        return read_wav_scp(path, allow_pipes=allow_pipes, complain=complain)
    if holds_vectors(head):
        if is_text:
            refuse_bare_times(path)
        vectors, models = read_vectors(path), path.with_name(CHALLENGE_MODELS)
        is_challenge = path.name.lower() == CHALLENGE_MODEL_VECTORS and models.is_file()
        return enrol_challenge_models(vectors, models) if is_challenge else vectors
    if is_text or path.suffix.lower() in _LIST_SUFFIXES:
        return read_audio_list(path)
    return [_one_file(path)]  # the decoders know rarer formats too


def _read_archive(path: Path) -> Data:
    """Features if its first entry has several rows, or else vectors."""
    _, first = next(kaldi_archive.read_archive(path), ("", np.empty(0)))
    if first.ndim == 2 and len(first) > 1:
        return [Segment(key, place) for key, place in kaldi_archive.read_places(path)]
    return read_vectors(path)
