"""The user's own speech regions.

They belong to the data and never to a model: a segment carries them as its `speech` label, such as
`0.5-2.31+3-4.2` in seconds from its start, which a data directory stores as `utt2speech`.
"""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.turns import Turn, by_recording
from sre.io.atomic import atomic_path
from sre.io.ids import cut_id
from sre.io.kaldi.archive import read_archive
from sre.io.tables.rows import gap_after
from sre.io.tables.rttm import read_rttm

log = logging.getLogger(__name__)

LABEL = "speech"
NO_SPEECH = "none"
KALDI_STEP = 0.01  # seconds
_SPAN = re.compile(r"(\d{1,9}(?:\.\d*)?)-(\d{1,9}(?:\.\d*)?)")


def speech_spans(segment: Segment) -> Array | None:
    """(count, 2) starts and ends, or None if the segment has no such label."""
    if not (text := segment.labels.get(LABEL)):
        return None
    parts = [] if text.lower() == NO_SPEECH else re.split(r"[+\s]+", text)
    found = [_SPAN.fullmatch(part) for part in parts]
    spans = np.array([match.groups() for match in found if match], float).reshape(-1, 2)
    if len(spans) < len(parts) or (spans[:, 1] < spans[:, 0]).any():
        raise SreError(
            f"utt2{LABEL} gives {text[:40]!r} for {segment.id}: write spans of seconds such as "
            f"0.5-2.3+3-4.2, or {NO_SPEECH}"
        )
    return spans


def attach_speech_labels(segments: Sequence[Segment], path: str | Path | None) -> list[Segment]:
    """The segments with the regions of a Kaldi `vad.scp` or `.ark`, or else of an RTTM file."""
    if path is None:
        return list(segments)
    if Path(path).suffix.lower() in (".scp", ".ark"):
        marked = {key: _marked_spans(key, marks, path) for key, marks in read_archive(path)}
        found = [marked.get(segment.id) for segment in segments]
    else:
        turns = by_recording(read_rttm(path))
        found = [_turn_spans(segment, turns) for segment in segments]
    missing = [segment.id for segment, spans in zip(segments, found, strict=True) if spans is None]
    if len(missing) == len(segments):
        raise SreError(f"{path} names none of the cuts ({examples(missing)}): use the same ids")
    if missing:
        log.warning("%s does not name %s, which so have no speech", path, examples(missing))
    return [
        replace(segment, labels={**segment.labels, LABEL: as_label(spans)})
        for segment, spans in zip(segments, found, strict=True)
    ]


def write_speech_labels(path: str | Path, speech: Iterable[tuple[Segment, Array]]) -> None:
    """An `utt2speech` table."""
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8") as file:
        for segment, spans in speech:
            file.write(f"{segment.id}{gap_after(segment.id)}{as_label(spans)}\n")


def as_label(spans: Array | None) -> str:
    """The text that `speech_spans` reads as these (count, 2) spans."""
    listed = [] if spans is None else [f"{start:.3f}-{end:.3f}" for start, end in spans]
    return "+".join(listed) or NO_SPEECH


def _marked_spans(key: str, marks: Array, path: str | Path) -> Array:
    if marks.ndim != 1 or not np.isin(marks, (0, 1)).all():
        raise SreError(f"{path}: {key} is not a vector of 0 and 1: give what compute-vad wrote")
    return np.flatnonzero(np.diff(marks, prepend=0, append=0)).reshape(-1, 2) * KALDI_STEP


def _turn_spans(segment: Segment, turns: dict[str, list[Turn]]) -> Array | None:
    """An RTTM file names a recording by its id, or by its bare file name and a channel."""
    if (name := segment.recording or segment.id) in turns:
        sided = len({turn.channel for turn in turns[name]}) > 1
    elif isinstance(segment.audio, Path) and (name := cut_id(segment.audio.name)) in turns:
        sided = True
    else:
        return None
    rows = np.array([(turn.channel, turn.start, turn.end) for turn in turns[name]])
    if sided and segment.channel is not None:
        rows = rows[rows[:, 0] == segment.channel]
    spans = rows[:, 1:].clip(segment.start, segment.end) - segment.start
    return spans[spans[:, 1] > spans[:, 0]]
