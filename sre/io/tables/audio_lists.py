"""Lists of audio files: NIST's enrolment lists and indexes, tables, and plain lists of paths."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.io.audio.span import WHOLE, Span
from sre.io.distinct_ids import within, without_twins
from sre.io.finder import AudioFinder
from sre.io.folders import AUDIO_SUFFIXES
from sre.io.ids import as_id, cut_id, side_channel, span_id, split_side
from sre.io.kaldi.labels import clean_label
from sre.io.tables.audio_columns import Columns, find_columns
from sre.io.tables.rows import Lines, Row, locate, read_table

log = logging.getLogger(__name__)

SHORTEST_MARK = 1.0  # seconds; a diarization's shorter turns hold too little speech for a cut

_TOP = 50  # lines, by which an index is told from an enrolment list
_FIRST_FIELD = re.compile(r"[^\s,;]+")
_EXTENSIONS = "|".join(sorted(re.escape(suffix) for suffix in AUDIO_SUFFIXES))
_FILE_END = re.compile(rf"((?:{_EXTENSIONS})(?::[a-z])?|:[ab])(?:[\s,;]+|$)", re.IGNORECASE)
_TRIAL = re.compile(r"(.+?)[\s,]([ab])(?:[\s,]+(?:\w+_)?(?:non-?)?target.*)?", re.IGNORECASE)
_INDEX_NAME = re.compile(r"(?<![a-z])(ndx|index|trial|key)", re.IGNORECASE)
_ENROLMENT_NAME = re.compile(r"trn|train|enrol", re.IGNORECASE)


class Entry(NamedTuple):
    file: str
    side: str | None
    labels: dict[str, str]
    is_trial: bool = False  # the row could only be from an index or a key
    span: Span = WHOLE
    id: str = ""  # where the table gives one


def read_audio_list(path: Path, audio: Path | None = None) -> list[Segment]:
    """An enrolment list gives each model's cuts. An index or key gives its test cuts, once each.

    Files are looked for under `audio`, or else near the list.
    """
    columns = find_columns(path)
    top = _read_entries(path, columns, lambda lines: islice(lines, _TOP))
    is_index = _is_index(path, top) and not (columns and columns.is_users_own)
    model_first = all("speaker" in it.labels for it in top) and not (columns and columns.speaker)
    if columns and is_index:
        columns = columns._replace(others={})  # they describe trials, not cuts
    elif columns and columns.speaker is None and (hint := columns.likely_speaker):
        log.warning("%s has no speaker column: if `%s` says who speaks, rename it", path, hint)
    entries = _read_entries(
        path, columns, _once_for_each_test if is_index and model_first else iter
    )
    if not is_index:
        entries = _within_marks(entries, path.with_stem(f"{path.stem}_diarization"))
    finder = AudioFinder(path, audio)
    segments: dict[tuple[str, str | None, str | None, Span], Segment] = {}
    for entry in entries:
        if is_index:
            entry = entry._replace(labels={k: v for k, v in entry.labels.items() if k != "speaker"})
        if (
            key := (entry.file, entry.side, entry.labels.get("speaker"), entry.span)
        ) not in segments:
            segments[key] = _segment(entry, finder.find(entry.file))
    cuts = without_twins(_told_apart(list(segments.values()), [key[0] for key in segments]))
    own_ids = [entry.id for entry in entries]
    if all(own_ids) and len(set(own_ids)) == len(own_ids) == len(cuts):
        return [replace(cut, id=name) for cut, name in zip(cuts, own_ids, strict=True)]
    return cuts


def _segment(entry: Entry, found: Path) -> Segment:
    name = _bare_name(entry.file)
    labels = {"session": cut_id(name)} | entry.labels if entry.side else entry.labels
    return spanning(
        Segment(cut_id(name, entry.side), found, side_channel(entry.side), labels=labels),
        entry.span,
    )


def spanning(whole: Segment, span: Span) -> Segment:
    """That span of a recording, as a cut of its own."""
    if span == WHOLE:
        return whole
    name = span_id(whole.id, *span)
    return replace(whole, id=name, start=span.start, end=span.end, recording=whole.id)


def _bare_name(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).name


def _told_apart(segments: list[Segment], files: list[str]) -> list[Segment]:
    """Where bare names clash, as `ann/1.wav` and `bob/1.wav` do, ids keep the listed folders."""
    names = {it.recording or it.id for it in segments}
    if len(names) == len({(it.audio, it.channel) for it in segments}):
        return segments
    folders = [as_id(file.replace("\\", "/").rpartition("/")[0]) for file in files]
    return [within(folder, it) for it, folder in zip(segments, folders, strict=True)]


def _within_marks(entries: list[Entry], path: Path) -> list[Entry]:
    """NIST's `*_diarization.tsv` says where the enrolled speaker talks, if others talk too."""
    if not path.is_file():
        return entries
    columns = find_columns(path)
    if not columns or columns.start is None:
        raise SreError(f"{path} needs a header with segmentid, start and end")
    marks = defaultdict(list)
    for mark in _read_entries(path, columns, iter):
        marks[cut_id(_bare_name(mark.file))].append(mark.span)

    def spans(entry: Entry) -> list[Span]:
        marked = marks.get(cut_id(_bare_name(entry.file))) or [entry.span]
        return [it for it in marked if not it.end or it.end - it.start >= SHORTEST_MARK] or marked

    return [entry._replace(span=span) for entry in entries for span in spans(entry)]


def _is_index(path: Path, entries: list[Entry]) -> bool:
    """SRE10's and SRE21's two kinds of list have the same columns, so the name has a say."""
    if path.suffix.lower() in (".ndx", ".trn"):
        return path.suffix.lower() == ".ndx"
    if _ENROLMENT_NAME.search(path.name):
        return False
    return bool(_INDEX_NAME.search(path.name)) or any(entry.is_trial for entry in entries)


def _once_for_each_test(lines: Lines) -> Lines:
    """Most of an index's millions of lines differ from an earlier one only by the model."""
    seen = set()
    for number, line in lines:
        rest = _FIRST_FIELD.sub("", line, 1)
        if rest not in seen:
            seen.add(rest)
            yield number, line


def _read_entries(
    path: Path, columns: Columns | None, select: Callable[[Lines], Lines]
) -> list[Entry]:
    if columns:
        rows = [row for row in read_table(path, select=select).rows if row.line > columns.line]
        return list(_by_header(rows, columns, path))
    return list(_by_shape(read_table(path, columns=2, select=select).rows, path))


def _by_header(rows: list[Row], columns: Columns, path: Path) -> Iterator[Entry]:
    for line, fields in rows:
        cells = fields + [""] * (len(columns.names) - len(fields))
        if cells[: len(columns.names)] == columns.names:  # two tables were joined
            continue
        for at in (columns.file, columns.speaker):
            if at is not None and not cells[at]:
                raise SreError(f"{path}, line {line}: fill in the {columns.names[at]}")
        values = {name: cells[at] for name, at in (columns.others | columns.labels).items()}
        if whole := re.fullmatch(r"(\d+)[.,]0+", values.get("speaker", "")):
            values["speaker"] = whole[1]  # as pandas writes a column of numbers
        side = values.pop("side", "")
        if len(side) > 1 or not side.isalpha():  # a kind of channel, such as `tel`
            values["channel"], side = side or values.get("channel", ""), ""
        labels = {name: clean_label(name, value, path) for name, value in values.items() if value}
        try:
            span = columns.span(cells)
        except ValueError as error:
            raise SreError(f"{path}, line {line}: {error}: give times in seconds") from None
        name = "" if columns.id is None else as_id(cells[columns.id])
        listed = " ".join([cells[columns.file], *cells[len(columns.names) :]])
        for file, own_side in map(split_side, _files(listed)):
            yield Entry(file, own_side or side.upper() or None, labels, columns.is_key, span, name)


def _by_shape(rows: list[Row], path: Path) -> Iterator[Entry]:
    """`[model] [m|f] file[:side][,file...]`, or `model,file,side[,verdict,...]`."""
    for _, cells in rows:
        fields = [cell for cell in cells if cell]
        whole = " ".join(fields)
        if len(fields) < 2 or _FILE_END.search(fields[0]) or os.path.isfile(locate(whole, path)):
            yield Entry(*split_side(whole), {})
            continue
        model, *rest = fields
        labels = {"speaker": as_id(model)}
        listed = ",".join(rest)
        if gender := re.match(r"(m|f|male|female)[\s,]+(?=\S)", listed, re.IGNORECASE):
            labels["gender"], listed = gender[1][0].lower(), listed[gender.end() :]
        if trial := _TRIAL.fullmatch(listed):
            yield Entry(trial[1], trial[2].upper(), labels, is_trial=True)
            continue
        for file in _files(listed):
            yield Entry(*split_side(file), labels)


def _files(listed: str) -> list[str]:
    """Split only after an extension or a side, so that paths may hold spaces and commas."""
    return [file for file in _FILE_END.sub("\\1\n", listed).split("\n") if file]
