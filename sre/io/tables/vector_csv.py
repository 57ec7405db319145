"""Vectors as csv: an id, then a column for each value, or as the i-vector challenge has them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path
from sre.io.kaldi.labels import clean_label
from sre.io.tables.rows import Row, heading, is_heading, read_table, reading

CHALLENGE_MODELS = "target_speaker_models.csv"
CHALLENGE_MODEL_VECTORS = "model_ivectors.csv"

TIMES = ("start", "end")

_TOP = 10  # lines, by which the layout is told
ID_COLUMN = re.compile(r"id|key|(utt(erance)?|cut|seg(ment)?|file)(id|name)?|[ix]?vectorid")
COLUMN_NAMES = {name: name for name in ("speaker", "session", "gender", "language", "duration")}
COLUMN_NAMES |= {name: name for name in TIMES}
COLUMN_NAMES |= {"spk": "speaker", "speakerid": "speaker", "durationsecs": "duration"}
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[-+=@'\s].*|[\d.,]+(e[-+]?\d+)?%?|\d{1,4}[-/:]\d\d?([-/:]\d{1,4})?|true|false"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)-?\d{1,4}",
    re.IGNORECASE | re.DOTALL,
)


def is_vector_csv(head: bytes) -> bool:
    lines = head.decode(errors="replace").splitlines()[:_TOP]
    return head.startswith((b"id,v0", b"id,start,end,v0")) or any(map(_is_mostly_numbers, lines))


@contextmanager
def vector_csv_writer(path: Path) -> Iterator[Callable[[Vectors], None]]:
    """Gives a function that appends a block of vectors. Windows have their times after the id."""
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8") as file:
        times: list[str] = []

        def write(block: Vectors) -> None:
            if not len(block):
                return
            if not file.tell():
                times.extend(TIMES if block.quality.keys() >= set(TIMES) else ())
                names = (f"v{number}" for number in range(block.dimension))
                print("id", *times, *names, sep=",", file=file)
            spans = [block.quality.get(it, np.full(len(block), np.nan)).tolist() for it in times]
            values = ",%r" * len(times) + ",%.9g" * block.dimension  # nine digits keep a float32
            for name, row, *span in zip(block.ids, block.array, *spans, strict=True):
                print(csv_cell(name) + values % (*span, *row.tolist()), file=file)

        yield write


def csv_cell(text: str) -> str:
    """Quoted if need be, and with an apostrophe where a spreadsheet would not leave it as text."""
    cell = f"'{text}" if _NOT_TEXT.fullmatch(text) else text
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[\s,;"]', cell) else cell


def read_vector_csv(path: Path, size: int) -> Iterator[Vectors]:
    """Blocks of up to `size` rows. A header may name columns of ids, labels and measures."""
    with reading(path):
        header, first, rows = _start(path)
        named = _named_columns(header, first.fields)
        rows, dimension = chain([first], rows), None
        while True:
            columns: dict[str, list[str]] = {name: [] for name in named.values()}
            values: list[Array] = []
            for line, fields in islice(rows, size):
                fields += [""] * (max(named) + 1 - len(fields))
                for at in sorted(named, reverse=True):
                    columns[named[at]].append(fields.pop(at).strip())
                values.append(_numbers(fields, f"{path}, line {line}"))
                dimension = dimension or len(values[0])
                if len(values[-1]) != dimension or not columns["id"][-1]:
                    raise SreError(
                        f"{path}, line {line}: expected an id and {dimension} values as in the "
                        f"first row, not {len(values[-1])}"
                    )
            if not values:
                return
            yield _as_vectors(path, columns, np.stack(values))


def _as_vectors(path: Path, columns: dict[str, list[str]], values: Array) -> Vectors:
    ids = [cell.removeprefix("'") for cell in columns.pop("id")]
    quality = {
        name: _numbers(columns.pop(name), f"{path}, in the column {name}", float)
        for name in ("duration", *TIMES)
        if name in columns
    }
    for name, seconds in quality.items():
        if len(seconds) != len(ids) or not (name in TIMES or np.isfinite(seconds).all()):
            raise SreError(f"{path}: every row needs its {name}, as one number of seconds")
    labels = {
        name: np.array([clean_label(name, cell, path) for cell in cells])
        for name, cells in columns.items()
    }
    return Vectors(ids, values, labels, quality)


def enrol_challenge_models(vectors: Vectors, models: Path) -> Vectors:
    """The vectors that a list of `model, id id ...` names, with each model as their speaker."""
    header, listed = read_table(models)
    at = next((at for at, name in enumerate(header) if name.endswith("modelid")), 0)
    # Under the challenge's own header, the ids are one field. Otherwise they follow the model.
    ids_at = [place for place, name in enumerate(header) if "vector" in name]
    is_one_field = len(ids_at) == 1 and all(len(fields) <= len(header) for _, fields in listed)
    own = slice(ids_at[0], ids_at[0] + 1) if is_one_field else slice(1, None)
    pairs = [("".join(it[at : at + 1]), name) for _, it in listed for name in _words(it[own])]
    rows = {name: row for row, name in enumerate(vectors.ids)}
    missing = [name for _, name in pairs if name not in rows]
    if missing or not pairs:
        raise SreError(
            f"{models} must name vectors of {CHALLENGE_MODEL_VECTORS}, and has "
            f"{examples(missing) or 'no ids'}: correct the list"
        )
    chosen = vectors.take(np.array([rows[name] for _, name in pairs]))
    return replace(chosen, labels=chosen.labels | {"speaker": np.array([it for it, _ in pairs])})


def _start(path: Path) -> tuple[list[str], Row, Iterator[Row]]:
    """The header, the first vector's row, and a stream of the rest: these files are large."""
    rows = _rows(path)
    top = list(islice(rows, _TOP))
    first = next((at for at, row in enumerate(top) if _is_data(row.fields)), None)
    if first is None:
        raise SreError(f"{path} holds no vectors: each row needs an id and then its values")
    above = [[heading(field) for field in row.fields] for row in top[:first]]
    header = max(above, key=lambda names: sum(map(is_heading, names)), default=[])
    has_id = any(map(ID_COLUMN.fullmatch, header))
    if not has_id and all(re.fullmatch(r"-?\d+\.\d+(e.*)?", it.fields[0]) for it in top[first:]):
        raise SreError(f"{path} has values in its first column: put the ids there")
    return header, top[first], chain(top[first + 1 :], rows)


def _named_columns(header: list[str], first: list[str]) -> dict[int, str]:
    """By place. Text under a name without digits is a label, whatever the name."""
    places = {"id": next((at for at, name in enumerate(header) if ID_COLUMN.fullmatch(name)), 0)}
    for at, (name, cell) in enumerate(zip_longest(header, first[: len(header)], fillvalue="")):
        name = COLUMN_NAMES.get(name, name)
        is_text = name.isalpha() and not re.match(rf"[\s\[]*{_NUMBER}", cell)
        if at != places["id"] and (is_text or name in COLUMN_NAMES.values()):
            places.setdefault(name, at)
    return {at: name for name, at in places.items()}


def _rows(path: Path) -> Iterator[Row]:
    """With a point for each decimal comma."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        top = [line for line in islice(file, _TOP) if _is_mostly_numbers(line)]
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


def _is_mostly_numbers(line: str) -> bool:
    words = re.findall(r'[^\s,;"\[\]]+', line[:1000])[1:]
    numbers = sum(bool(re.fullmatch(_NUMBER, word)) for word in words)
    return numbers >= max(2, len(words) / 2)


def _is_data(fields: list[str]) -> bool:
    """Whether it has values. A header may number its columns, as pandas does."""
    words = _words([re.sub(r"(?<=\w)\[\d+\]", "", it) for it in fields[1:]])  # not `values[600]`
    numbers = [word for word in words if re.fullmatch(_NUMBER, word)]
    counts = len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]
    return bool(numbers) and not (counts and (not fields[0] or is_heading(heading(fields[0]))))


def _words(fields: list[str]) -> list[str]:
    return " ".join(fields).replace("[", " ").replace("]", " ").split()


def _numbers(fields: list[str], place: str, dtype: type = np.float32) -> Array:
    try:
        return np.array(_words(fields), dtype)
    except ValueError as error:
        raise SreError(f"{place}: {str(error)[:100]}: correct the value") from error
