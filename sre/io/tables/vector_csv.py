"""Vectors as csv: an id, then a column for each value, or as the i-vector challenge has them."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path
from sre.io.kaldi.labels import clean_label
from sre.io.tables.dialect import COMMENT, find_separator, without_empty_end
from sre.io.tables.rows import Row, read_table, reading
from sre.io.tables.vector_csv_layout import MEASURES, NUMBER, TIMES, Layout, find_layout, words

CHALLENGE_MODELS = "target_speaker_models.csv"
CHALLENGE_MODEL_VECTORS = "model_ivectors.csv"

_TOP = 10  # lines, by which the layout is told
_SUMMARY = re.compile(
    r"((grand|sub)\W?)?(total[es]?|totaal|sum|summe|somme|suma|gesamt|mean|average|avg)\W*",
    re.IGNORECASE,
)
_LONE_DECIMAL = re.compile(r"^([-+]?\d+),(?=\d+(?:[eE][-+]?\d+)?$)")
_DECIMAL = re.compile(r"(?<![^\s\[])([-+]?\d+),(?=\d+(?:[eE][-+]?\d+)?(?:[\s\]]|$))")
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
    cell = f"'{text}" if _NOT_TEXT.fullmatch(text) or _SUMMARY.fullmatch(text) else text
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[\s,;"]', cell) else cell


def read_vector_csv(path: Path, size: int) -> Iterator[Vectors]:
    """Blocks of up to `size` rows. A header may name columns of ids, labels and measures."""
    with reading(path):
        rows = _rows(path)
        top = list(islice(rows, _TOP))
        layout = find_layout(path, top)
        entries = _entries(path, layout, chain(top[layout.first :], rows))
        while block := list(islice(entries, size)):
            columns = {name: [cells[name] for cells, _ in block] for name in layout.named}
            yield named_vectors(path, columns, np.stack([values for _, values in block]))


def _entries(
    path: Path, layout: Layout, rows: Iterator[Row]
) -> Iterator[tuple[dict[str, str], Array]]:
    """Each vector's named cells and values. A spreadsheet's row of totals is no vector."""
    width = 1 + max([*layout.named.values(), *layout.numbered])
    total, count, suspect = np.zeros(()), 0, None
    for line, fields in rows:
        if fields == layout.header:  # files were joined
            continue
        fields += [""] * (width - len(fields))
        cells = {name: fields[at].strip() for name, at in layout.named.items()}
        title = cells["id"] or next(filter(None, fields))
        is_summary = count and _SUMMARY.fullmatch(title)
        if is_summary and not cells["id"]:
            continue
        values = _numbers(layout.value_cells(fields), f"{path}, line {line}")
        if is_summary and (len(values) != len(total) or _sums_up(values, total, count)):
            continue
        if not cells["id"]:
            raise SreError(f"{path}, line {line}: the id is missing: fill it in or remove the row")
        if count and len(values) != len(total):
            raise SreError(
                f"{path}, line {line}: expected an id and {len(total)} values "
                f"as in the first row, not {len(values)}"
            )
        suspect = (line, title) if is_summary else None
        total, count = total + values, count + 1
        yield cells, values
    if suspect:
        raise SreError(
            f"{path}, line {suspect[0]}: is {suspect[1]} a vector or a summary of those above? "
            f"Delete the row, or write its id as '{suspect[1]}"
        )


def _sums_up(values: Array, total: Array, count: int) -> bool:
    """Within the rounding of a spreadsheet's display."""
    return any(
        np.abs(values - it).max() <= 0.02 * np.abs(it).max() for it in (total, total / count)
    )


def named_vectors(path: Path, columns: dict[str, list[str]], values: Array) -> Vectors:
    """With the cells of the column `id`, and of those of labels and measures."""
    ids = [cell.removeprefix("'") for cell in columns.pop("id")]
    quality = {
        name: _numbers(columns.pop(name), f"{path}, in the column {name}", float)
        for name in MEASURES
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
    pairs = [("".join(it[at : at + 1]), name) for _, it in listed for name in words(it[own])]
    rows = {name: row for row, name in enumerate(vectors.ids)}
    missing = [name for _, name in pairs if name not in rows]
    if missing or not pairs:
        raise SreError(
            f"{models} must name vectors of {CHALLENGE_MODEL_VECTORS}, and has "
            f"{examples(missing) or 'no ids'}: correct the list"
        )
    chosen = vectors.take(np.array([rows[name] for _, name in pairs]))
    return replace(chosen, labels=chosen.labels | {"speaker": np.array([it for it, _ in pairs])})


def _rows(path: Path) -> Iterator[Row]:
    """A quoted cell may span lines, as an array that NumPy printed does."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        top = list(islice(file, _TOP))
        header = [line for line in top if not _is_mostly_numbers(line)][-1:]
        separator = find_separator(header + [line for line in top if _is_mostly_numbers(line)])
        file.seek(0)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for fields in reader:
            if without_empty_end(fields) and not COMMENT.match(separator.join(fields[:2])):
                # Among commas, only a cell of one number can have a decimal comma.
                comma = _LONE_DECIMAL if separator == "," else _DECIMAL
                fields = [comma.sub(r"\1.", it) if "," in it else it for it in fields]
                yield Row(reader.line_num, fields)


def _is_mostly_numbers(line: str) -> bool:
    cells = re.findall(r'[^\s,;"\[\]]+', line[:1000])[1:]
    numbers = sum(bool(re.fullmatch(NUMBER, word)) for word in cells)
    return numbers >= max(2, len(cells) / 2)


def _numbers(fields: list[str], place: str, dtype: type = np.float32) -> Array:
    try:
        return np.array(words([" ".join(fields).replace(",", " ").replace("−", "-")]), dtype)
    except ValueError as error:
        raise SreError(f"{place}: {str(error)[:100]}: correct the value") from error
