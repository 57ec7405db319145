"""RTTM, which says who speaks when, and UEM, which says what parts of recordings are scored."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.turns import Turn
from sre.io.atomic import atomic_path
from sre.io.ids import as_id
from sre.io.kinds import Kind
from sre.io.tables.rows import read_table, reading

UNKNOWN = "<NA>"
_START = re.compile(rb'^\W*(SPEAKER|SPKR-INFO)"?[ \t,;].*\d.*<NA>', re.MULTILINE | re.IGNORECASE)
_TYPES = re.compile(  # NIST's other kinds of line
    r"SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
)


def is_rttm(path: Path) -> bool:
    """By its name or its first lines. A pipe is not looked into, since that would empty it."""
    if path.suffix.lower() == ".rttm" or not os.path.isfile(path):
        return path.suffix.lower() == ".rttm"
    with reading(path), open(path, "rb") as stream:
        return bool(_START.search(stream.read(4096)))


def read_rttm(path: str | Path) -> list[Turn]:
    """The `SPEAKER` lines, in the file's order. An empty file has no turns."""
    turns, strangers = [], []
    for line, fields in _rows(path):
        if fields[0].upper() != "SPEAKER":
            strangers += [line] * (not _TYPES.fullmatch(fields[0].upper()))
            continue
        try:
            name, side, *times = fields[1:5]
            start, duration = map(_seconds, times)
            if re.fullmatch(r"[\d.,]+", "".join(fields[5:6])):
                raise ValueError  # a space or a comma has shifted the fields
            words = takewhile(UNKNOWN.__ne__, fields[7 : max(8, len(fields) - 2)])
            speaker = "_".join(words) or UNKNOWN
            turns.append(Turn(as_id(name), start, start + duration, as_id(speaker), _channel(side)))
        except ValueError:
            raise SreError(
                f"{path}, line {line}: expected `SPEAKER recording channel start duration <NA> "
                "<NA> speaker`, in seconds that are not negative and with no spaces in a name"
            ) from None
    if strangers and not turns:
        raise SreError(f"{path} has no SPEAKER lines: give an RTTM file")
    if strangers:
        raise SreError(f"{path}, line {strangers[0]}: start it with SPEAKER, or ;; for a comment")
    return turns


def write_rttm(path: str | Path, turns: Iterable[Turn]) -> None:
    """Times are rounded to milliseconds, and whitespace in a name becomes `_`."""
    with atomic_path(path, Kind.TURNS) as temporary, open(temporary, "w", encoding="utf-8") as file:
        for turn in turns:
            start, end = round(turn.start, 3), round(turn.end, 3)  # so that neighbours still touch
            file.write(
                f"SPEAKER {as_id(turn.recording)} {turn.channel + 1} {start:.3f} {end - start:.3f} "
                f"<NA> <NA> {as_id(turn.speaker)} <NA> <NA>\n"
            )


def write_speech_rttm(path: str | Path, speech: Iterable[tuple[Segment, Array]]) -> None:
    """Each segment's (count, 2) spans, which count from its start, as times of its recording."""
    turns = (
        Turn(segment.recording or segment.id, start, end, "speech", segment.channel or 0)
        for segment, spans in speech
        for start, end in spans + segment.start
    )
    write_rttm(path, turns)


def read_uem(path: str | Path) -> dict[str, Array]:
    """Each recording's (count, 2) starts and ends, from lines of `recording channel start end`."""
    spans: dict[str, list[tuple[float, float]]] = {}
    for line, fields in _rows(path):
        try:
            name, _, *times = fields
            start, end = map(_seconds, times)
            if end < start:
                raise ValueError
        except ValueError:
            raise SreError(
                f"{path}, line {line}: expected `recording channel start end`, in seconds"
            ) from None
        spans.setdefault(as_id(name), []).append((start, end))
    if not spans:
        raise SreError(f"{path} is empty: it needs lines of `recording channel start end`")
    return {name: np.array(listed) for name, listed in spans.items()}


def _rows(path: str | Path) -> Iterator[tuple[int, list[str]]]:
    """A spreadsheet may have left `<NA>` empty, so empty fields keep their places."""
    table = read_table(path, select=lambda lines: (it for it in lines if it[1][:2] != ";;"))
    return iter(table.rows)


def _seconds(text: str) -> float:
    seconds = float(text.replace(",", "."))
    if not 0 <= seconds < math.inf:
        raise ValueError
    return seconds


def _channel(text: str) -> int:
    if text.upper() in ("", "NA", UNKNOWN):
        return 0
    return ["A", "B"].index(text.upper()) if text.isalpha() else max(int(text) - 1, 0)
