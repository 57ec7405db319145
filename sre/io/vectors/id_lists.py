"""The list that names the rows of a bare matrix."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.io.ids import AUDIO_FILE, as_id, path_id
from sre.io.tables.rows import read_table, reading
from sre.io.tables.vector_csv import named_vectors
from sre.io.tables.vector_csv_layout import COLUMN_NAMES, ID_COLUMN, MEASURES

OWN_ENDINGS = (".ids", ".ids.txt", "_ids.txt", ".txt", ".list", ".lst", ".keys", ".tsv", ".csv")
SHARED_NAMES = ("ids.txt", "ids", "keys.txt", "utts.txt")


class Names(NamedTuple):
    """The fields of `Vectors`, but for the array."""

    ids: list[str]
    labels: dict[str, Array]
    quality: dict[str, Array]
    fingerprint: str | None = None


def names_beside(path: Path, count: int) -> Names:
    """From `NAME.ids` or the like. A single vector needs no list, and is named after its file."""
    places = [path.with_name(path.stem + ending) for ending in OWN_ENDINGS]
    if count != 1:
        places += [path.with_name(name) for name in SHARED_NAMES]
    listed = next(filter(_is_list, places), None)
    if count == 1 and listed != places[0]:  # `cut.txt` beside `cut.npy` may be its transcript
        return Names([path_id(path.stem)], {}, {})
    if listed is None:
        raise SreError(
            f"{path} has {count} vectors but no ids: list them in {places[0]}, one on each line"
        )
    names = _read_list(listed, count)
    if len(names.ids) != count:
        raise SreError(
            f"{listed} lists {len(names.ids)} ids ({examples(names.ids)}) for the {count} vectors "
            f"of {path.name}: give one line for each"
        )
    return names


def _is_list(path: Path) -> bool:
    """`NAME.csv` may hold vectors of its own."""
    if not os.path.isfile(path):
        return False
    with reading(path), open(path, "rb") as stream:
        return not re.search(rb"\bv0\b", stream.readline(4096))


def _read_list(path: Path, count: int) -> Names:
    """Lines of `id` or `id speaker`, or a table with a header."""
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").strip().split("\n")
    if path.suffix == ".ids" and len(lines) == count and all(it.split() == [it] for it in lines):
        return Names([path_id(it) if AUDIO_FILE.search(it) else it for it in lines], {}, {})
    header, rows = read_table(path)
    ids_at = [at for at, name in enumerate(header) if ID_COLUMN.fullmatch(name)]
    at = [*ids_at, *(at for at, name in enumerate(header) if name not in COLUMN_NAMES), 0][0]
    if not header:
        if all(AUDIO_FILE.search(row.fields[-1]) for row in rows):  # paths, which may hold spaces
            return Names([path_id(" ".join(row.fields)) for row in rows], {}, {})
        header = ["id", "speaker"][: len(rows[0].fields)]
    for line, fields in rows:
        if not at < len(fields) <= len(header) or not fields[at]:
            raise SreError(f"{path}, line {line}: expected `id` or `id speaker`, or add a header")
    columns = {
        "id" if place == at else COLUMN_NAMES.get(name, name): [
            "".join(row.fields[place : place + 1]) for row in rows
        ]
        for place, name in enumerate(header)
        if place == at or name not in ("", "id")
    }
    columns["id"] = [path_id(it) if AUDIO_FILE.search(it) else as_id(it) for it in columns["id"]]
    for name in columns.keys() & set(MEASURES):
        columns[name] = [cell.replace(",", ".") for cell in columns[name]]
    named = named_vectors(path, columns, np.empty((len(rows), 0)))
    return Names(named.ids, named.labels, named.quality)
