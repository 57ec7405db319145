"""What the columns of a table of audio mean, by its header."""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sre.core.errors import SreError
from sre.io.audio.span import Span, parse_span
from sre.io.folders import AUDIO_SUFFIXES
from sre.io.ids import split_side
from sre.io.tables.dialect import SAMPLE_LINES, find_separator, has_fields, split_cells
from sre.io.tables.rows import heading, reading

_HEADER_WITHIN = 6  # lines; those above a header are a title
_PATH = r"(rel(ative)?|full|abs(olute)?)?(audio|wav|sound|file|recording)*path(name)?s?|audio|wav"
_FILE = r"(seg(ment)?|file|audio|wav|path|test)+(id|name)?s?"
_SPEAKER = r"(sp(ea)?ke?r|spk)(id|name)?"
_LABELS = {
    "speaker": r"(model|sp(ea)?ke?r|subject|target)+(id|name)?",
    "side": r"side|channel",
    "gender": r"gender|sex",
    "session": r"session(id)?",
    "language": r"lang(uage)?",
}
_ID = r"id|(utt(erance)?|cut|seg(ment)?)(id|name)?"
_UNIT = r"(time)?(in)?(s|secs?|seconds|ms|msecs?|milliseconds|samples?|frames?)?"
_VALUE = r"([a-z]|dim|emb(edding)?|feat(ure)?|[ix]?vec(tor)?)?\d+|[ix]?vectors?|embeddings?|values"
_LIKELY_SPEAKER = r"name|label|person|talker|voice|user(id)?|client(id)?|class|who"
_NUMBER = re.compile(r"(?<![^\s\[,])-?\d*[.,]\d+(?:e[-+]?\d+)?(?![^\s\],])")
_MOST_NUMBERS = 15  # with decimals, in a row that is no vector
_RESERVED = ("source", "speech", "enrolled")  # labels that `sre` writes and acts on


class Columns(NamedTuple):
    """Places count from 0."""

    line: int  # of the header
    names: list[str]
    file: int
    labels: dict[str, int]  # those that have a meaning
    others: dict[str, int]
    start: int | None
    end: int | None
    duration: int | None  # from the start, if there is no end
    id: int | None  # of a span

    @property
    def speaker(self) -> int | None:
        return self.labels.get("speaker")

    @property
    def likely_speaker(self) -> str | None:
        """The name of a column that may have been meant as the speaker."""
        return None if (at := _find(self.names, _LIKELY_SPEAKER)) is None else self.names[at]

    @property
    def is_key(self) -> bool:
        return _find(self.names, "targettype") is not None

    @property
    def is_users_own(self) -> bool:
        """Whether it lists paths and their speakers, which no index of trials does."""
        return None not in (_find(self.names, _PATH), _find(self.names, _SPEAKER))

    def span(self, cells: list[str]) -> Span:
        """Raises ValueError."""
        start, end, duration = (
            self._time(cells, at) for at in (self.start, self.end, self.duration)
        )
        span = parse_span(start, end)
        if duration and (seconds := parse_span("", duration).end):
            return Span(span.start, span.start + seconds)
        return span

    def _time(self, cells: list[str], at: int | None) -> str:
        if at is None or not cells[at]:
            return ""
        if re.search(r"(ms|msecs?|milliseconds)$", heading(self.names[at])):
            return f"{parse_span(cells[at], '').start / 1000:f}"
        return cells[at]


def find_columns(path: Path) -> Columns | None:
    """None unless the table has a header with a column of files."""
    for line, names in _top_rows(path)[:_HEADER_WITHIN]:
        file = _find(names, _PATH)
        if file is None and (file := _find(names, _FILE)) is None:
            continue
        is_title = len(names) == 1 and line > 1
        if not is_title and not any(re.search(r"\w[./\\:]\w", name) for name in names):
            return _columns(path, line, names, file)
    return None


def is_audio_table(path: Path) -> bool:
    """Whether its header says that it lists audio. Vectors may have files as their ids."""
    if not (columns := find_columns(path)):
        return False
    rows = [cells for line, cells in _top_rows(path) if line > columns.line]
    if any(len(_NUMBER.findall(" ".join(cells))) > _MOST_NUMBERS for cells in rows):
        return False
    if heading(columns.names[columns.file]) == "path":
        return True
    if any(re.fullmatch(_VALUE, heading(name)[:40]) for name in columns.names):
        return False
    has_paths = any(map(_names_audio, rows)) or _find(columns.names, _PATH) is not None
    return has_paths or columns.start is not None


def refuse_bare_times(path: Path) -> None:
    """Rows such as `a.wav,101,0.5,4` would pass for short vectors."""
    rows = [cells for _, cells in _top_rows(path)]
    if rows and all(_names_audio(cells) and len(" ".join(cells).split()) <= 5 for cells in rows):
        raise SreError(
            f"{path} lists audio files with numbers: say what they are in a header, such as "
            "path,speaker,start,end"
        )


def _names_audio(cells: list[str]) -> bool:
    return any(Path(split_side(cell)[0]).suffix.lower() in AUDIO_SUFFIXES for cell in cells[:8])


def _top_rows(path: Path) -> list[tuple[int, list[str]]]:
    with reading(path), open(path, encoding="utf-8-sig") as file:
        filled = ((number, line.strip()) for number, line in enumerate(file, 1) if has_fields(line))
        lines = list(islice(filled, SAMPLE_LINES))
        separator = find_separator(line for _, line in lines)
        return [(at, split_cells(line, separator)) for at, line in lines[: 2 * _HEADER_WITHIN]]


def _find(names: list[str], pattern: str) -> int | None:
    return next(
        (at for at, it in enumerate(names) if re.fullmatch(pattern, heading(it)[:40])), None
    )


def _columns(path: Path, line: int, names: list[str], file: int) -> Columns:
    while not names[-1]:
        names.pop()
    labels = {name: at for name, it in _LABELS.items() if (at := _find(names, it)) is not None}
    if (named := _find(names, _SPEAKER)) is not None:
        labels["speaker"] = named
    if (side := _find(names, "side")) is not None:
        labels["side"] = side
    start = _find(names, f"(seg(ment)?|t(ime)?)?(start|begin|onset){_UNIT}|from")
    end = _find(names, f"(seg(ment)?|t(ime)?)?(end|stop){_UNIT}|to")
    duration = _find(names, f"(dur(ation)?|length){_UNIT}")
    if (offset := _find(names, f"offset{_UNIT}")) is not None:  # after an onset, it is the end
        start, end = (offset, end) if start is None else (start, offset if end is None else end)
    times = [start, end, duration if start is not None and end is None else None]
    if any(at is not None and re.search("sample|frame", names[at].lower()) for at in times):
        raise SreError(f"{path}, line {line}: give the start and the end in seconds")
    own_id = _find(names, _ID) if times[:2] != [None, None] else None
    others = {}
    for at, name in enumerate(names):
        if at not in (file, *labels.values(), *times, duration, own_id):
            label = re.sub(r"\W+", "_", name.lower()).strip("_")
            others[f"listed_{label}" if label in _RESERVED else label] = at
    others.pop("", None)  # the row numbers that pandas writes
    start, end, duration = times
    return Columns(
        line, names, file, labels, others, start, end, duration, None if own_id == file else own_id
    )
