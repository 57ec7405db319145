"""Text tables of millions of lines, read and written a block at a time so that memory stays small.

Text columns come back coded, so that whatever is done to an id is done once, not once a line.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from sre.core.errors import SreError
from sre.core.job import note_inputs
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.trials import Column
from sre.io.atomic import atomic_path
from sre.io.ids import AUDIO_EXTENSION
from sre.io.tables.compression import DAMAGE, packed, unpacked
from sre.io.tables.dialect import COMMENT, SPACE, split_cells, without_empty_end

BLOCK_BYTES = 1 << 23
BLOCK_ROWS = 1 << 18
LONGEST_LINE = 1 << 16
MOST_FIELDS = 256
# Where two extensions mark the ends of the paths, spaces within them need no quotes.
TWO_PATHS = re.compile(
    rf'((?:(?:[-+\d.,e]+|\S*target|true|false) )?)([^"]+?{AUDIO_EXTENSION}) '
    rf'([^"]+?{AUDIO_EXTENSION})((?: .*)?)',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Shape:
    separator: str
    width: int
    required: tuple[int, ...]  # the fields that no line may leave empty
    number: int | None = None  # the one field that is a number
    skip: int = 0  # lines of title and header


def read_blocks(path: str | Path) -> Iterator[bytes]:
    """Whole lines of a plain or compressed file, with Unix line ends."""
    note_inputs([path])
    try:
        with open(path, "rb") as file:
            stream = unpacked(file)
            while block := stream.read(BLOCK_BYTES):
                rest = stream.readline(LONGEST_LINE)
                if len(rest) == LONGEST_LINE:
                    raise SreError(f"{path}: a line is over {LONGEST_LINE} bytes: is it a list?")
                block = (block + rest).removeprefix(b"\xef\xbb\xbf")
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield block
    except DAMAGE as error:
        raise SreError(
            f"{path}: the gzip, bzip2 or xz data is damaged or cut short: copy it again"
        ) from error
    except OSError as error:
        raise SreError(f"cannot read {path}: {error.strerror or error}") from error


def decode(path: str | Path, block: bytes) -> str:
    try:
        if b"\0" not in block:
            return block.decode()
    except UnicodeDecodeError:
        pass
    raise SreError(f"{path} is not UTF-8 text: save it as UTF-8")


def split_line(line: str, separator: str) -> list[str]:
    """The fields up to the last that is not empty. A blank line or a comment has none."""
    if COMMENT.match(line):
        return []
    if separator == SPACE:
        line = " ".join(line.split())
        if len(line) < 1000 and (paths := TWO_PATHS.fullmatch(line)):
            return [*paths[1].split(), paths[2], paths[3], *paths[4].split()]
    return without_empty_end(split_cells(line[:LONGEST_LINE], separator))


def read_columns(
    path: str | Path, pieces: Iterable[bytes], shape: Shape
) -> tuple[dict[int, Column], Array]:
    """The text fields by their place, with values in order of appearance, and the numbers.

    `pieces` are the blocks of lines below the header.
    """
    coders = {place: _Coder() for place in range(shape.width) if place != shape.number}
    schema = {
        str(place): coders[place].dtype if place in coders else pl.Float64()
        for place in range(shape.width)
    }
    numbers = [np.empty(0)]
    line = 1 + shape.skip
    for block, frame in _one_ahead(lambda block: _parse_clean(block, shape, schema), pieces):
        if frame is None:
            frame = _parse_untidy(path, block, shape, line).cast(pl.Schema(schema))
            line += block.count(b"\n")
        else:
            line += frame.height
        for place, coder in coders.items():
            coder.add(frame[str(place)])
        if shape.number is not None:
            numbers.append(frame[str(shape.number)].to_numpy())
    return {place: coder.finish() for place, coder in coders.items()}, np.concatenate(numbers)


def recode(column: Column, rename: Callable[[str], str]) -> Column:
    """The column with each value renamed. Values that become equal are merged."""
    places: dict[str, int] = {}
    new = [places.setdefault(rename(value), len(places)) for value in column.values]
    if len(places) == len(new):
        return Column(list(places), column.codes)
    return Column(list(places), np.array(new, dtype=column.codes.dtype)[column.codes])


def write_columns(
    path: str | Path, fields: list[Column | Array], separator: str, header: Sequence[str] = ()
) -> None:
    """One line for each row of `fields`, compressed if the name ends in .gz, .bz2 or .xz."""
    texts = {
        place: pl.Series([_quoted(value, separator) for value in field.values], dtype=pl.String)
        for place, field in enumerate(fields)
        if isinstance(field, Column)
    }
    arrays = [field.codes if isinstance(field, Column) else field for field in fields]

    def spell(rows: slice) -> memoryview:
        columns = {
            str(place): texts[place].gather(array[rows]) if place in texts else array[rows]
            for place, array in enumerate(arrays)
        }
        text = io.BytesIO()
        if rows.start == 0 and header:
            text.write(f"{separator.join(header)}\n".encode())
        pl.DataFrame(columns).write_csv(
            text, separator=separator, include_header=False, quote_style="never"
        )
        return text.getbuffer()

    with atomic_path(path) as temporary, open(temporary, "wb") as raw, packed(raw, path) as file:
        for _, text in _one_ahead(spell, blocks(len(arrays[0]), BLOCK_ROWS)):
            file.write(text)


def _one_ahead[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R]]:
    """Each item with its result. Polars works on the next while the caller deals with the disk."""
    with ThreadPoolExecutor(1) as executor:
        started = ((item, executor.submit(function, item)) for item in items)
        for current, _ in pairwise(chain(started, [None])):
            assert current
            yield current[0], current[1].result()


def _quoted(value: str, separator: str) -> str:
    if separator in value or value.startswith('"') or COMMENT.match(value):
        return '"' + value.replace('"', '""') + '"'
    return value


class _Coder:
    """Numbers a column's values by first appearance. Polars' own codes depend on its threads."""

    def __init__(self) -> None:
        self.dtype = pl.Categorical(pl.Categories.random())
        self.values: list[str] = []
        self.places = np.empty(0, dtype=np.int32)  # by Polars' code; -1 for values not yet met
        self.pieces: list[Array] = []
        self.held: list[pl.Series] = []  # Polars forgets its codes when no series uses them

    def add(self, series: pl.Series) -> None:
        codes = (series.fill_null("") if series.has_nulls() else series).to_physical().to_numpy()
        if (more := int(codes.max(initial=0)) + 1 - len(self.places)) > 0:
            self.places = np.pad(self.places, (0, more), constant_values=-1)
        places = self.places.take(codes)
        if places.min(initial=0) < 0:
            new = series.fill_null("").filter(places < 0).unique(maintain_order=True)
            self.places[new.to_physical().to_numpy()] = len(self.values) + np.arange(len(new))
            self.values += new.to_list()
            self.held.append(new)
            places = self.places.take(codes)
        self.pieces.append(places.astype(np.min_scalar_type(len(self.values))))

    def finish(self) -> Column:
        column = Column(self.values, np.concatenate(self.pieces))
        self.pieces.clear()
        return recode(column, str.strip)


def _parse_clean(block: bytes, shape: Shape, schema: dict) -> pl.DataFrame | None:
    """The quick way, for a block in which every line is a full row. None for any other."""
    if b'"' in block or b"\0" in block or (shape.separator == SPACE and b"\t" in block):
        return None
    if b"#" in block and re.search(rb"#\s", block):
        return None
    try:
        frame = pl.read_csv(
            block, has_header=False, separator=shape.separator, quote_char=None, schema=schema
        )
    except pl.exceptions.PolarsError, OSError:  # OSError: a line began like a zlib stream
        return None
    return None if any(frame[str(place)].has_nulls() for place in shape.required) else frame


def _parse_untidy(path: str | Path, block: bytes, shape: Shape, first_line: int) -> pl.DataFrame:
    """Blank lines, comments, padding, quotes and decimal commas. It names the line at fault."""
    text, separator = decode(path, block), shape.separator
    lines = pl.Series([text]).str.split("\n").explode(empty_as_null=False)
    tidy = lines.str.replace(COMMENT.pattern, "").str.strip_chars_end(f"{separator} \t\xa0")
    rows = tidy.str.extract_all(r"\S+") if separator == SPACE else tidy.str.split(separator)
    if '"' in text or (rows.list.len() > shape.width).any():
        rows = pl.Series([split_line(line, separator) for line in lines], dtype=pl.List(pl.String))
    fields = {
        str(place): rows.list.get(place, null_on_oob=True).str.strip_chars().fill_null("")
        for place in range(shape.width)
    }
    used = (rows.list.len() > 1) | (fields["0"] != "")

    def refuse(wrong: pl.Series, problem: str) -> None:
        if len(found := (wrong & used).arg_true()):
            others = f" (and at least {len(found) - 1} more)" if len(found) > 1 else ""
            place = f"{path}, line {first_line + found[0]}{others}"
            raise SreError(f"{place}: {problem}: {lines[found[0]][:120]!r}")

    refuse(rows.list.len() > shape.width, f"over {shape.width} fields; quote a name with spaces")
    for place in shape.required:
        refuse(fields[str(place)] == "", f"field {place + 1} is missing; fill or remove the line")
    if shape.number is not None:
        spelled = fields[str(shape.number)].str.replace("−", "-", literal=True)
        if spelled.str.contains(".", literal=True).any():
            refuse(spelled.str.contains(","), "a comma in a score, among decimal points")
        numbers = spelled.str.replace(",", ".").cast(pl.Float64, strict=False)
        refuse(numbers.is_null(), "the score is not a number")
        fields[str(shape.number)] = numbers
    return pl.DataFrame(fields).filter(used)
