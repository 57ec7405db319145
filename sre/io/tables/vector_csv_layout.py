"""Tells from the first rows of a csv of vectors which column is which."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from sre.core.errors import SreError
from sre.io.tables.rows import Row, heading, is_heading

TIMES = ("start", "end")
MEASURES = ("duration", *TIMES)
ID_COLUMN = re.compile(r"id|key|(utt(erance)?|cut|seg(ment)?|file)(id|name)?|[ix]?vectorid")
COLUMN_NAMES = {name: name for name in ("speaker", "session", "gender", "language", *MEASURES)}
COLUMN_NAMES |= {"spk": "speaker", "spkid": "speaker", "speakerid": "speaker"}
COLUMN_NAMES |= {"durationsecs": "duration"}
NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Layout:
    first: int  # the place among the rows of the first vector
    header: list[str]  # as written; empty if there is none
    named: dict[str, int]  # the places of the id, the labels and the measures
    numbered: list[int]  # the places of v0, v1 and so on; if none, all else is values, in order

    def value_cells(self, fields: list[str]) -> list[str]:
        if self.numbered:
            return [fields[at] for at in self.numbered] + fields[len(self.header) :]
        cells = fields.copy()
        for at in sorted(self.named.values(), reverse=True):
            del cells[at]
        return cells


def find_layout(path: Path, top: list[Row]) -> Layout:
    first = next((at for at, row in enumerate(top) if _is_data(row.fields)), None)
    if first is None:
        raise SreError(f"{path} holds no vectors: each row needs an id and then its values")
    header = max((row.fields for row in top[:first]), key=_likeness_to_header, default=[])
    names = [COLUMN_NAMES.get(heading(it), heading(it)) for it in header]
    numbered = _numbered_columns(path, header)
    cells = zip_longest(names, top[first].fields[: len(names)], fillvalue="")
    texts = [at for at, (_, it) in enumerate(cells) if not re.match(rf"[\s\[]*{NUMBER}", it)]
    spare = sorted(set(range(len(names))) - set(numbered)) if numbered else []

    ids = [at for at, name in enumerate(names) if ID_COLUMN.fullmatch(name)]
    if not ids and re.fullmatch(r"-?\d+\.\d+(e.*)?", top[first].fields[0]):
        ids = sorted(spare or texts, key=lambda at: names[at] in COLUMN_NAMES)
    elif not ids and 0 in numbered:
        ids = spare
    fractions = (re.fullmatch(r"-?\d+\.\d+(e.*)?", it.fields[0]) for it in top[first:])
    if not ids and (0 in numbered or all(fractions)):
        raise SreError(f"{path} has values in its first column: put the ids there")
    if not ids and names and names[0] in COLUMN_NAMES:  # `speaker,name,v0`
        ids = [at for at in texts if names[at] not in COLUMN_NAMES]
    named = {"id": (ids or [0])[0]}
    for at, name in enumerate(names):
        is_label = at in spare or name in COLUMN_NAMES or (at in texts and name.isalpha())
        if is_label and name and at != named["id"]:
            named.setdefault(name, at)
    return Layout(first, header, named, numbered)


def words(fields: list[str]) -> list[str]:
    return " ".join(fields).replace("[", " ").replace("]", " ").split()


def _numbered_columns(path: Path, header: list[str]) -> list[int]:
    """The places of columns such as v0, v1, v2, in that order wherever they stand."""
    families: dict[str, list[tuple[int, int]]] = {}
    for at, name in enumerate(header):
        if match := re.fullmatch(r"(\D*)(\d{1,9})[\])]?", name.strip().lower()):
            families.setdefault(match[1], []).append((int(match[2]), at))
    columns = sorted(max([[], *families.values()], key=lambda it: len(it)))
    others = sum(map(len, families.values())) - len(columns)
    if len(columns) < 2 or others > 1:  # `mean0,mean1,std0,std1` are all values
        return []
    if len({number for number, _ in columns}) < len(columns):
        raise SreError(f"{path}: two columns of values have the same name: remove one")
    return [at for _, at in columns]


def _likeness_to_header(fields: list[str]) -> tuple[int, int]:
    return sum(is_heading(heading(it)) for it in fields), len(fields)


def _is_data(fields: list[str]) -> bool:
    """Whether it has values. A header may number its columns, as pandas does."""
    cells = words([re.sub(r"(?<=\w)\[\d+\]", "", it) for it in fields])  # not `values[600]`
    numbers = [cell for cell in cells if re.fullmatch(NUMBER, cell)]
    counts = len(numbers) > 2 and set(numbers) == set(map(str, range(len(numbers))))
    if counts and any(not it or is_heading(heading(it)) for it in fields):
        return False
    return any(re.fullmatch(NUMBER, cell) for cell in cells[bool(fields[0]) :]) or (
        len(fields) > 1 and bool(re.fullmatch(NUMBER, cells[0]))
    )
