"""Lists of audio files: NIST's enrolment lists and indexes, and plain lists of paths."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sre.core.errors import SreError, examples
from sre.core.segment import Segment
from sre.io.folders import AUDIO_SUFFIXES, walk
from sre.io.ids import as_id, cut_id, side_channel, split_side
from sre.io.kaldi.labels import clean_label
from sre.io.tables.rows import Lines, Row, Table, locate, read_table

MAX_SEARCHED = 2_000_000  # files in a folder that is searched for a list's audio

_TOP = 50  # lines, by which an index is told from an enrolment list
_FIRST_FIELD = re.compile(r"[^\s,;]+")
_COLUMNS = {
    "file": r"(seg(ment)?|file|audio|wav|path|test)+(id|name)?s?",
    "speaker": r"(model|sp(ea)?ke?r|subject|target)+(id|name)?",
    "side": r"side|channel",
    "gender": r"gender|sex",
    "session": r"session(id)?",
    "language": r"lang(uage)?",
}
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


def read_audio_list(path: Path, audio: Path | None = None) -> list[Segment]:
    """An enrolment list gives each model's cuts. An index or key gives its test cuts, once each.

    Files are looked for under `audio`, or else near the list.
    """
    header, top = _read_entries(path, lambda lines: islice(lines, _TOP))
    is_index = _is_index(path, top)
    model_first = all("speaker" in it.labels for it in top) and not _column(header, "speaker")
    _, entries = _read_entries(path, _once_for_each_test if is_index and model_first else iter)
    finder = _Finder(path, audio)
    segments: dict[tuple[str, str | None, str | None], Segment] = {}
    for file, side, labels, _ in entries:
        if is_index:
            labels = {name: value for name, value in labels.items() if name != "speaker"}
        key = (file, side, labels.get("speaker"))
        if key not in segments:
            name = PurePosixPath(file.replace("\\", "/")).name
            labels = {"session": cut_id(name)} | labels if side else labels
            found = finder.find(file)
            segments[key] = Segment(cut_id(name, side), found, side_channel(side), labels=labels)
    return _told_apart(list(segments.values()), [file for file, _, _ in segments])


def _told_apart(segments: list[Segment], files: list[str]) -> list[Segment]:
    """Where bare names clash, as `ann/1.wav` and `bob/1.wav` do, ids keep the listed folders."""
    if len({it.id for it in segments}) == len({(it.audio, it.channel) for it in segments}):
        return segments
    folders = [as_id(file.replace("\\", "/").rpartition("/")[0]) for file in files]
    return [
        replace(it, id=f"{folder}/{it.id}" if folder else it.id)
        for it, folder in zip(segments, folders, strict=True)
    ]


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


def _read_entries(path: Path, select: Callable[[Lines], Lines]) -> tuple[list[str], list[Entry]]:
    table = read_table(path, select=select)
    if _column(table.header, "file") is not None:
        return table.header, list(_by_header(table, path))
    return [], list(_by_shape(read_table(path, columns=2, select=select).rows, path))


def _column(header: list[str], name: str) -> int | None:
    return next((at for at, it in enumerate(header) if re.fullmatch(_COLUMNS[name], it)), None)


def _by_header(table: Table, path: Path) -> Iterator[Entry]:
    places = {name: at for name in _COLUMNS if (at := _column(table.header, name)) is not None}
    for line, fields in table.rows:
        values = {name: fields[at] if at < len(fields) else "" for name, at in places.items()}
        for name in ("file", "speaker"):
            if values.get(name) == "":
                raise SreError(f"{path}, line {line}: fill in the {table.header[places[name]]}")
        listed = " ".join([values.pop("file"), *fields[len(table.header) :]])
        side = values.pop("side", "")
        if len(side) > 1 or not side.isalpha():  # a kind of channel, such as `tel`
            values["channel"], side = side, ""
        labels = {name: clean_label(name, value, path) for name, value in values.items() if value}
        for file, own_side in map(split_side, _files(listed)):
            yield Entry(
                file, own_side or side.upper() or None, labels, "targettype" in table.header
            )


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


class _Finder:
    """NIST's lists name files without their folders, and often without an extension."""

    def __init__(self, listed_in: Path, audio: Path | None) -> None:
        self.listed_in = listed_in
        here = listed_in.absolute().parent
        nearby = [here, *here.parents[:1], *(above / "data" for above in here.parents[1:3])]
        self.folders = [audio.absolute()] if audio else [it for it in nearby if it != it.parent]
        self.audio = audio
        self.indexes: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path:
        """The file as listed, or else the one of that name in the nearest folder that has any."""
        listed = self.audio.absolute() / name if self.audio else locate(name, self.listed_in)
        if os.path.isfile(listed) or os.path.isabs(name):
            return listed
        *folders, file = name.replace("\\", "/").lower().split("/")
        for folder in self.folders:
            if found := self._index(folder).get(cut_id(file)):
                return self._best(name, found, folders, file)
        return listed

    def _index(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self.indexes:
            self.indexes[folder] = defaultdict(list)
            for path in islice(walk(folder), MAX_SEARCHED):
                if path.suffix.lower() in AUDIO_SUFFIXES:
                    self.indexes[folder][cut_id(path.name.lower())].append(path)
        return self.indexes[folder]

    def _best(self, name: str, found: list[Path], folders: list[str], file: str) -> Path:
        def fit(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(path.parent.parts), reversed(folders), strict=False)
            alike = takewhile(lambda pair: pair[0].lower() == pair[1], pairs)
            return len(list(alike)), path.name.lower() == file

        best = [path for path in found if fit(path) == max(map(fit, found))]
        if len({os.path.realpath(path) for path in best}) > 1:
            raise SreError(
                f"{self.listed_in}: {name} could be {examples(best)}: list it with its folder, or "
                "use sre prepare nist with --audio"
            )
        return best[0]
