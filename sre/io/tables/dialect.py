"""What parts a text table's fields, and which lines hold none. Every reader of tables asks here."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

SPACE = " "  # stands for any run of spaces and tabs
SEPARATORS = ("\t", ";", ",", SPACE)
SAMPLE_LINES = 200
COMMENT = re.compile(r'^\s*"?#+(\s.*)?$')  # the space is needed, since an id may start with #

_NO_FIELDS = re.compile(rf'[\s,;"]*$|sep=.$|{COMMENT.pattern}')  # `sep=;` is Excel's hint
_NO_SEPARATOR = re.compile(r'"[^"]*"|[,;]_(?=\w)')  # quoted text, or the id `Lee,_Ann`
_DECIMAL_COMMA = re.compile(r"(?<=[\s;])[-+−]?\d+,\d+(?:[eE][-+]?\d+)?(?=[\s;]|$)")


def has_fields(line: str) -> bool:
    """False for a blank line, an empty row of a spreadsheet and a comment."""
    return not _NO_FIELDS.match(line)


def find_separator(lines: Iterable[str]) -> str:
    """One of `SEPARATORS`, by the vote of a table's first lines.

    The first line settles it if all the others have its mark too: a header is plainer than rows
    with spaces in their paths.
    """
    sample = list(islice(filter(has_fields, lines), SAMPLE_LINES))
    votes = [_vote(line) for line in sample]
    if not votes:
        return SPACE
    winner = Counter(reversed(votes)).most_common(1)[0][0]
    return votes[0] if winner == SPACE and all(votes[0] in line for line in sample) else winner


def split_cells(line: str, separator: str) -> list[str]:
    """All the fields, without their quotes and padding."""
    if separator == SPACE:
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def without_empty_end(cells: list[str]) -> list[str]:
    """Spreadsheets fill every row to the width of the longest."""
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _vote(line: str) -> str:
    """The commas of `model a.sph:A,b.sph:B` and of `a 0,5 1,5` part no fields."""
    line = _NO_SEPARATOR.sub("x", line.strip())[:2000]
    if "\t" in line:
        return "\t"
    if first := re.match(r"(?:[-+]?\d+,\d+(?=;)|[^\s,;]*) *([,;])", line):
        return first[1]
    line = _DECIMAL_COMMA.sub("0", line)
    is_words = not re.search(r"[/:]", line) or re.fullmatch(r"[^,;]*[,;][-+\d.,;eE ]*", line)
    return next((mark for mark in ";," if is_words and line.count(mark) > 1), SPACE)
