"""Small text lists, as people save them: any separator, with or without a header."""

import csv
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from sys import intern
from typing import NamedTuple, NoReturn
from unicodedata import normalize

from sre.core.errors import SreError
from sre.core.job import note_inputs
from sre.io.tables.dialect import SPACE, find_separator, has_fields, split_cells, without_empty_end

log = logging.getLogger(__name__)

Lines = Iterator[tuple[int, str]]
Complain = Callable[[str], object]  # told of each fault that reading could go on after

_HEADING = re.compile(
    r"(utt(erance)?|cut|seg(ment)?|rec(o|ording)?|file|audio|wav|path|key|sp(ea)?ke?r|subject|model"
    r"|target|test|session|gender|sex|lang(uage)?|channel|side|label|value|type|start|begin|end"
    r"|time|dur(ation)?|secs|[ix]?vector|id|name|s"
    r"|(call|phone)id)+"
)
_HEADER_WITHIN = 6  # lines; those above a header are a title


class Row(NamedTuple):
    line: int
    fields: list[str]


class Table(NamedTuple):
    header: list[str]  # empty if the list has none
    rows: list[Row]


def refuse(message: str) -> NoReturn:
    raise SreError(message)


def mention(message: str, complain: Complain) -> None:
    """For what may be a fault but stops no job: a warning, unless faults are being collected."""
    (log.warning if complain is refuse else complain)(message)


def gap_after(key: str) -> str:
    """What to write after an id: a space, or a tab if the id holds another separator."""
    return "\t" if "," in key or ";" in key else " "


def heading(field: str) -> str:
    """A column's name in lower case, without spaces or punctuation."""
    return re.sub(r"\[\d+\]|[\W_]", "", field).lower()


def is_heading(name: str) -> bool:
    """Whether a `heading` is made of the words that lists' columns are called by."""
    return len(name) < 40 and bool(_HEADING.fullmatch(name))


def read_table(
    path: str | Path, *, columns: int | None = None, select: Callable[[Lines], Lines] = iter
) -> Table:
    """The rows that are not blank or `#` comments. The last of `columns` may hold spaces.

    `select` thins the numbered lines of a long file before they are parsed.
    """
    header, rows = _stream_table(path, columns, select)
    return Table(header, list(rows))


def _stream_table(
    path: str | Path, columns: int | None, select: Callable[[Lines], Lines] = iter
) -> tuple[list[str], Iterator[Row]]:
    with reading(path), open(path, encoding="utf-8-sig") as file:
        chosen = select(enumerate(file, 1))
        lines = [(number, line.strip(" \n")) for number, line in chosen if has_fields(line)]
    if any("\0" in line for _, line in lines):
        raise SreError(f"{path} is not UTF-8 text, for it has NUL characters: save it as UTF-8")
    separator = find_separator(line for _, line in lines)

    def rows(at: slice) -> Iterator[Row]:
        with reading(path):
            yield from (Row(number, _split(line, separator, columns)) for number, line in lines[at])

    for place, row in enumerate(rows(slice(_HEADER_WITHIN))):
        names = [heading(field) for field in row.fields]
        known = {name for name in names if is_heading(name)}
        has_paths = any(re.search(r"[./\\]\w", field) for field in row.fields)
        if len(known) >= (1 if place == 0 and len(names) == 1 else 2) and not has_paths:
            return names, rows(slice(place + 1, None))
    return [], rows(slice(None))


def read_rows(path: str | Path, *, columns: int | None = None) -> Iterator[Row]:
    """The rows of `read_table`, without their empty fields."""
    _, rows = _stream_table(path, columns)
    return (Row(line, [it for it in fields if it] or [""]) for line, fields in rows)


def read_pairs(path: str | Path, complain: Complain = refuse) -> dict[str, str]:
    """A Kaldi table: an id, then its value."""
    pairs: dict[str, str] = {}
    for line, (key, *values) in read_rows(path, columns=2):
        if not key or not values:
            complain(f"{path}, line {line}: expected an id and then its value")
        elif pairs.setdefault(intern(key), values[0]) != values[0]:
            complain(f"{path}, line {line}: {key} comes twice with different values: keep one")
    return pairs


def locate(name: str, listed_in: Path) -> Path:
    """A listed file: from the working directory as in Kaldi, or else from the list's folder or
    one above it. A path that leads nowhere is returned as it stands."""
    if os.path.isabs(name) and os.path.exists(name):
        return Path(name)
    folders = [Path.cwd(), *listed_in.absolute().parents[:3]]
    portable = os.path.expanduser(name).replace("\\", "/")
    spellings = dict.fromkeys([name, normalize("NFC", portable), normalize("NFD", portable)])
    places = (folder / spelling for spelling in spellings for folder in folders)
    return next(filter(os.path.exists, places), Path(name))


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turns a failure to open or decode `path` into a message, and notes it as an input."""
    note_inputs([path])
    try:
        yield
    except UnicodeDecodeError as error:
        raise SreError(f"{path} is not UTF-8 text: save it as UTF-8") from error
    except (OSError, csv.Error) as error:
        raise SreError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def _split(line: str, separator: str, columns: int | None) -> list[str]:
    """Spaces part a line that lacks the separator, as in a list that several programs wrote."""
    if separator == SPACE or separator not in line:
        fields = line.split(None, columns - 1 if columns else -1)
        return [re.sub(r'^"([^"]*)"$', r"\1", field.strip()) for field in fields]
    return without_empty_end(split_cells(line, separator)) or [""]
