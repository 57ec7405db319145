"""What kind of file this is, by its content, so that no output replaces one of another kind.

The tests are strict, unlike the readers': they must know all that `sre` writes, and a file that
they do not know is left alone. A new format of output gets a line here.
"""

import csv
import os
import re
from contextlib import suppress
from contextvars import Context
from enum import StrEnum
from pathlib import Path

from sre.core.errors import SreError
from sre.io.tables.compression import DAMAGE, unpacked

HEAD_BYTES = 2**14
ENHANCED_MARK = "sre enhance"  # in the tags of the audio that it writes


class Kind(StrEnum):
    """Each value completes "The file holds ..."."""

    NOTHING = "nothing"
    AUDIO = "audio"
    ENHANCED = "enhanced audio"
    SYSTEM = "a trained system"
    CALIBRATOR = "a calibrator"
    DETECTOR = "a speech detector"
    MODEL = "another kind of model"
    SPEAKERS = "enrolled speakers"
    VECTORS = "vectors"
    FEATURES = "features"
    INDEX = "its archive's index"
    NOTES = "notes on vectors"
    SCORES = "scores"
    TRIALS = "trials"
    TURNS = "RTTM turns"
    SPEECH = "speech regions"
    FILE_LIST = "a list of files"
    LABELS = "a label for each cut"
    IDS = "a list of ids"
    RESULTS = "a table of results"
    PAGE = "a web page"
    PICTURE = "a picture or a PDF"
    TEXT = "other text"
    BINARY = "other data"


_MODELS = {"System": Kind.SYSTEM, "Calibrator": Kind.CALIBRATOR, "SadModel": Kind.DETECTOR}
_STARTS = {
    Kind.SPEAKERS: rb"(?s)SQLite format 3\0.{52}srsp",
    Kind.VECTORS: rb"\x93NUMPY|\S+ \0B[FD]V |id,([^,\n]*,)*v0[,\r\n]",
    Kind.FEATURES: rb"\S+ \0B[FDC]M",
    Kind.NOTES: rb'\{("\w+":[^,]*,)*"ids":\[',
    Kind.RESULTS: (  # and nothing else, such as the paper around it
        rb"system,key,targets,nontargets,|\| System \|.*\n(\|.*\n)*(\|.*)?\Z"
        rb"|\\begin\{tabular\}.*\n\\hline\r?\n(.*(\\\\|\\hline)\r?\n)*.*\n?\Z"
    ),
    Kind.PAGE: rb"(?i)<!doctype html",
    Kind.PICTURE: rb"\x89PNG|%PDF|\xff\xd8\xff|<\?xml[^>]*>\s*<(!DOCTYPE )?svg",
}
_FRACTION = re.compile(r"-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)")
_LINES = {  # the first that fits every line
    Kind.TURNS: r"SPEAKER\s+\S+\s+\S+\s+[\d.]+\s+[\d.]+\s.*",
    Kind.SPEECH: r"\S+\s+(none|\d+\.\d+-\d+\.\d+(\+\S*)?)",
    Kind.TRIALS: r"\S+ \S+ (non)?target",
    Kind.FILE_LIST: r"(?i)\S+\s.*(\||\.(wav|sph|flac|mp3|m4a|ogg|opus|ark)(:\w+)?)",
    Kind.LABELS: r"\S+\s+\S+",
    Kind.IDS: r"\S+",
}


def kind_of(path: Path, name: Path | None = None) -> Kind:
    """`name` is what a temporary file will be called."""
    return Context().run(_kind_of, path, name or path)  # outside the job: looking is not reading


def _kind_of(path: Path, name: Path) -> Kind:
    head = _head(path)
    if not head:
        return Kind.BINARY if path.stat().st_size else Kind.NOTHING
    if head.startswith(b"PK") and (zipped := _zip_kind(path)):
        return zipped
    for kind, start in _STARTS.items():
        if re.match(start, head):
            return kind
    text = head.decode(errors="replace")
    if not re.search("[\0\ufffd]", text[:-1]):  # the last character may be cut in two
        return _text_kind(text, name, whole=len(head) < HEAD_BYTES)
    from sre.io.folders import is_audio

    if is_audio(path):
        return Kind.ENHANCED if ENHANCED_MARK.encode() in head else Kind.AUDIO
    return Kind.BINARY


def side_files(path: Path) -> dict[Path, list[Kind]]:
    """The files that are written beside an output of this name, and what each may look like."""
    suffix, files = path.suffix.lower(), {}
    if suffix == ".ark":
        files[path.with_suffix(".scp")] = [Kind.INDEX]
    if suffix == ".npy":
        files[path.with_suffix(".ids")] = [Kind.IDS, Kind.SCORES]  # ids may be numbers
    if suffix in (".ark", ".csv", ".npy"):
        files[path.with_name(f"{path.name}.json")] = [Kind.NOTES]
    return files


def _head(path: Path) -> bytes:
    """Unpacked, if the file is compressed. Empty if it cannot be read."""
    with suppress(OSError, *DAMAGE), open(path, "rb") as file:
        return unpacked(file).read(HEAD_BYTES)
    return b""


def _zip_kind(path: Path) -> Kind | None:
    import zipfile

    from sre.io.model_file import is_model_file, read_header

    try:
        if is_model_file(path):
            return _MODELS.get(read_header(path).kind, Kind.MODEL)
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist())
    except SreError, zipfile.BadZipFile, OSError, ValueError, NotImplementedError:
        return None
    if "label.enrolled.npy" in names:
        return Kind.SPEAKERS
    return Kind.VECTORS if {"ids.npy", "vectors.npy"} <= names else None


def _text_kind(text: str, name: Path, *, whole: bool) -> Kind:
    lines = text.replace("\r", "").split("\n")
    if not whole and len(lines) > 1:
        lines.pop()  # it may be cut short
    if not (lines := [line for line in lines if line]):
        return Kind.TEXT
    if _is_own_index(lines, name):
        return Kind.INDEX
    if any(_are_scores(lines, separator) for separator in " \t,"):
        return Kind.SCORES
    fitting = (kind for kind, form in _LINES.items() if all(re.fullmatch(form, it) for it in lines))
    return next(fitting, Kind.TEXT)


def _is_own_index(lines: list[str], name: Path) -> bool:
    """Whether it points only into the archive of its own name, wherever that was at the time."""
    archive = name.with_suffix(".ark")
    names = archive.name.lower(), os.path.basename(os.path.realpath(archive)).lower()
    places = (re.fullmatch(r"\S+\s+(.+):\d+", line) for line in lines)
    return all(it and os.path.basename(it[1]).lower() in names for it in places)


def _are_scores(lines: list[str], separator: str) -> bool:
    """Alone, before or after two names, or after those and a side. A key's 0 or 1 is no score."""
    rows = list(csv.reader(lines, delimiter=separator))
    if rows[0][-1] == "LLR":
        return rows[0][0] == "modelid"
    return all(
        (len(row) == 3 and _FRACTION.fullmatch(row[0]))
        or (
            (len(row) in (1, 3) or (len(row) == 4 and row[2].lower() in ("a", "b")))
            and _FRACTION.fullmatch(row[-1])
        )
        for row in rows
    )
