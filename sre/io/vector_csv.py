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
from sre.io.lists import Row, heading, is_heading, read_rows, reading

CHALLENGE_MODELS = "target_speaker_models.csv"
CHALLENGE_MODEL_VECTORS = "model_ivectors.csv"

_TOP = 10  # lines, by which the layout is told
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
    lines = head.decode(errors="replace").splitlines()[:_TOP]
    return head.startswith(b"id,v0") or any(_ENDS_IN_NUMBERS.search(it[-100:]) for it in lines)


def write_vector_csv(path: Path, vectors: Vectors) -> None:
    values = ",%.9g" * vectors.dimension  # nine digits give a float32 back exactly
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8") as file:
        print("id", *(f"v{number}" for number in range(vectors.dimension)), sep=",", file=file)
        for name, row in zip(vectors.ids, vectors.array, strict=True):
            cell = f"'{name}" if _NOT_TEXT.fullmatch(name) else name
            if re.search(r'[\s,;"]', cell):
                cell = '"' + cell.replace('"', '""') + '"'
            print(cell + values % tuple(row.tolist()), file=file)


def read_vector_csv(path: Path) -> Vectors:
    with reading(path):
        header, rows = _header_and_rows(path)
        named = {name: at for at, name in enumerate(header) if at and name in _LABELS + _DURATIONS}
        ids, values = [], []
        columns: dict[str, list[str]] = {name: [] for name in named}
        for line, fields in rows:
            ids.append(fields[0].strip().removeprefix("'"))
            numbers = fields[1:]
            for at in sorted(named.values(), reverse=True):
                del numbers[at - 1 : at]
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
    top = list(islice(rows, _TOP))
    first = next((at for at, row in enumerate(top) if _is_data(row.fields)), len(top))
    if top[first:] and all(re.fullmatch(r"-?\d\.\d+(e.*)?", it.fields[0]) for it in top[first:]):
        raise SreError(f"{path} has values in its first column: put the ids there")
    header = [heading(field) for field in top[first - 1].fields] if first else []
    return header, chain(top[first:], rows)


def _rows(path: Path) -> Iterator[Row]:
    """With a point for each decimal comma."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        top = [line for line in islice(file, _TOP) if _ENDS_IN_NUMBERS.search(line[-100:])]
        unquoted = re.sub(r'"[^"]*"', "", top[-1]) if top else ","
        separator = next((mark for mark in "\t;," if mark in unquoted), " ")
        comma = " " if separator == "," else "."
        file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for fields in reader:
            while fields and not fields[-1].strip():
                fields.pop()
            if fields and not fields[0].startswith("# "):
                yield Row(
                    reader.line_num, [fields[0], *(it.replace(",", comma) for it in fields[1:])]
                )


def _is_data(fields: list[str]) -> bool:
    """Whether it has values. A header may number its columns, as pandas does."""
    words = _words([re.sub(r"(?<=\w)\[\d+\]", "", it) for it in fields[1:]])  # not `values[600]`
    numbers = [word for word in words if re.fullmatch(_NUMBER, word)]
    counts = len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]
    return bool(numbers) and not (counts and (not fields[0] or is_heading(heading(fields[0]))))


def _words(fields: list[str]) -> list[str]:
    return " ".join(fields).replace("[", " ").replace("]", " ").split()


def _numbers(fields: list[str], place: str) -> Array:
    try:
        return np.array(_words(fields), np.float32)
    except ValueError as error:
        raise SreError(f"{place}: {str(error)[:100]}: correct the value") from error
