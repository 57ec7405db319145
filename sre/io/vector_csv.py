"""Vectors as csv: an id, then a column for each value, or as the i-vector challenge has them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path
from sre.io.labels import clean_label
from sre.io.lists import Row, find_separator, heading, read_rows, reading

CHALLENGE_MODELS = "target_speaker_models.csv"
CHALLENGE_MODEL_VECTORS = "model_ivectors.csv"

_LABELS = ("speaker", "session", "gender", "language", "channel")
_DURATIONS = ("duration", "durationsecs")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_ENDS_IN_NUMBERS = re.compile(rf"[,;\s\"]{_NUMBER}[,;\s\"]+{_NUMBER}[,;\s\"\]]*$")
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[-+=@'\s].*|[\d.,]+(e[-+]?\d+)?%?|\d{1,4}[-/:]\d\d?([-/:]\d{1,4})?|true|false"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)-?\d{1,4}",
    re.IGNORECASE | re.DOTALL,
)


def is_vector_csv(head: bytes) -> bool:
    lines = head.decode(errors="replace").splitlines()[:10]
    return any(_ENDS_IN_NUMBERS.search(line[-100:]) for line in lines)


def write_vector_csv(path: Path, vectors: Vectors) -> None:
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", *(f"v{number}" for number in range(vectors.dimension))])
        for name, row in zip(vectors.ids, vectors.array, strict=True):
            shown = f"'{name}" if _NOT_TEXT.fullmatch(name) else name
            writer.writerow([shown, *(f"{value:.9g}" for value in row.tolist())])


def read_vector_csv(path: Path) -> Vectors:
    with reading(path):
        header, rows = _header_and_rows(path)
        named = {name: at for at, name in enumerate(header) if at and name in _LABELS + _DURATIONS}
        ids, values = [], []
        columns: dict[str, list[str]] = {name: [] for name in named}
        for line, fields in rows:
            ids.append(fields[0].strip().removeprefix("'"))
            numbers = [it for at, it in enumerate(fields) if at and at not in named.values()]
            values.append(_numbers(numbers, f"{path}, line {line}"))
            if len(values[-1]) != len(values[0]) or not ids[-1]:
                raise SreError(
                    f"{path}, line {line}: expected an id and {len(values[0])} values as in the "
                    f"first row, not {len(values[-1])}"
                )
            for name, at in named.items():
                columns[name].append(fields[at].strip() if at < len(fields) else "")
    if not ids:
        raise SreError(f"{path} holds no vectors: each row needs an id and then its values")
    labels = {
        name: np.array([clean_label(name, value, path) for value in columns[name]])
        for name in named
        if name in _LABELS
    }
    quality = {}
    for name in set(named) & set(_DURATIONS):
        quality["duration"] = _numbers(columns[name], f"{path}, column {name}")
        if len(quality["duration"]) != len(ids):
            raise SreError(f"{path}: every row needs one number in the column {name}")
    return Vectors(ids, np.stack(values), labels, quality)


def enrol_challenge_models(vectors: Vectors, models: Path) -> Vectors:
    """The vectors that a list of `model, id id ...` names, with each model as their speaker."""
    rows = {name: row for row, name in enumerate(vectors.ids)}
    pairs = [
        (model, name)
        for _, (model, *fields) in read_rows(models)
        for name in " ".join(fields).strip("[]").split()
    ]
    missing = [name for _, name in pairs if name not in rows]
    if missing or not pairs:
        raise SreError(
            f"{models} must name vectors of {CHALLENGE_MODEL_VECTORS}, and has "
            f"{examples(missing) or 'no ids'}: correct the list"
        )
    chosen = vectors.take(np.array([rows[name] for _, name in pairs]))
    return replace(chosen, labels=chosen.labels | {"speaker": np.array([it for it, _ in pairs])})


def _header_and_rows(path: Path) -> tuple[list[str], Iterator[Row]]:
    """The rows are streamed, since these files reach hundreds of megabytes."""
    rows = _rows(path)
    top = list(islice(rows, 10))
    first = next((at for at, row in enumerate(top) if _is_data(row.fields)), min(len(top), 1))
    if any(len(row.fields) > 1 for row in top[: max(first - 1, 0)] if _has_number(row.fields)):
        first = 0  # a damaged row is no title
    if first and _has_number(top[first - 1].fields) and not _counts_columns(top[first - 1].fields):
        first = 0
    header = [heading(field) for field in top[first - 1].fields] if first else []
    return header, chain(top[first:], rows)


def _rows(path: Path) -> Iterator[Row]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        top = [line for line in islice(file, 10) if _ENDS_IN_NUMBERS.search(line[-100:])]
        separator = find_separator(top[-1][:1000]) if top else ","
        file.seek(0)
        reader = csv.reader(file, delimiter=separator or " ", skipinitialspace=True)
        for fields in reader:
            while fields and not fields[-1].strip():
                fields.pop()
            if fields and not fields[0].startswith("# "):
                yield Row(reader.line_num, fields)


def _has_number(fields: list[str]) -> bool:
    return len(fields) > 1 and bool(re.fullmatch(_NUMBER, fields[1].strip()))


def _counts_columns(fields: list[str]) -> bool:
    """pandas names columns 0, 1, 2 and so on."""
    return len(fields) > 3 and fields[1:] == [str(number) for number in range(len(fields) - 1)]


def _is_data(fields: list[str]) -> bool:
    last = fields[-1].strip("[] ").split()[-1:] or [""]
    return len(fields) > 1 and bool(re.fullmatch(_NUMBER, last[0])) and not _counts_columns(fields)


def _numbers(fields: list[str], place: str) -> Array:
    """A comma that is left inside a field is a decimal comma."""
    try:
        words = " ".join(fields).replace(",", ".").replace("[", " ").replace("]", " ").split()
        return np.array(words, np.float32)
    except ValueError as error:
        raise SreError(f"{place}: {str(error)[:100]}: correct the value") from error
