"""The tokens, numbers and matrices that Kaldi's model files are made of, binary or text."""

import math
import re
from codecs import BOM_UTF8
from pathlib import Path
from typing import Literal

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array

BINARY = b"\0B"
FLOATS = {b"F": "<f4", b"D": "<f8", b"\4": "<f4", b"\x08": "<f8"}
WORD = re.compile(rb"\s*(\S{1,40})(?:\s|\Z)")
OPENING = re.compile(rb"\s*\[")
LARGEST = 1e30  # so that any value fits a float32

Layout = Literal[b"V", b"M", b"P"]  # Kaldi's letters for a vector, a matrix and a packed triangle


class ModelStream:
    """Reads a file from its start. Arrays are views of it, so a claimed size allocates nothing."""

    def __init__(self, path: str | Path, expected: str) -> None:
        if not Path(path).is_file():
            raise SreError(f"{path}: no such file, which should hold {expected}")
        self.path, self.expected = path, expected
        self.data = Path(path).read_bytes()
        self.binary = self.data.startswith(BINARY)
        self.at = next(len(it) for it in (BINARY, BOM_UTF8, b"") if self.data.startswith(it))

    def error(self, cause: str) -> SreError:
        return SreError(
            f"{self.path} is damaged or is not {self.expected} ({cause}, at byte {self.at}): "
            "check the name, or copy the file again"
        )

    def accept(self, token: str) -> bool:
        """Step over this token if it comes next."""
        word = WORD.match(self.data, self.at)
        if word and word[1] == token.encode():
            self.at = word.end()
            return True
        return False

    def expect(self, token: str) -> None:
        if not self.accept(token):
            word = WORD.match(self.data, self.at)
            named = word and re.fullmatch(rb"<[\w/]+>", word[1])
            raise self.error(f"{named[0].decode()} for {token}" if named else f"no {token}")

    def finish(self) -> None:
        if self.data[self.at :].strip():
            raise self.error("more follows its end")

    def size(self) -> int:
        if self.binary:
            width, value = self._take("u1", 1)[0], self._take("<i4", 1)[0]
        else:
            width, value = 4, self.number()
        if width != 4 or value < 0 or value % 1:
            raise self.error("no valid size")
        return int(value)

    def number(self) -> float:
        if self.binary:
            return float(self._in_range(self._take(self._float_type(), 1))[0])
        word = WORD.match(self.data, self.at)
        if not word:
            raise self.error("no number")
        self.at = word.end()
        return float(self._in_range(self._parse(word[1]))[0])

    def vector(self) -> Array:
        return self._array(b"V")

    def matrix(self) -> Array:
        return self._array(b"M")

    def symmetric(self, side: int) -> Array:
        """A (side, side) matrix, of which Kaldi stores the lower triangle."""
        packed = self._array(b"P")
        if len(packed) != side * (side + 1) // 2:
            raise self.error(f"a covariance that is not {side} by {side}")
        square = np.empty((side, side))
        lower = np.tri(side, dtype=bool)
        square[lower] = square.T[lower] = packed
        return square

    def _array(self, layout: Layout) -> Array:
        return self._in_range(self._binary(layout) if self.binary else self._text(layout))

    def _binary(self, layout: Layout) -> Array:
        dtype = self._float_type()
        if self._take("u1", 2).tobytes() != layout + b" ":
            raise self.error("another kind of array")
        shape = [self.size() for _ in range(2 if layout == b"M" else 1)]
        if layout == b"P":
            shape = [shape[0] * (shape[0] + 1) // 2]
        if any(shape) and not all(shape):
            raise self.error("no valid size")
        return self._take(dtype, math.prod(shape)).reshape(shape)

    def _text(self, layout: Layout) -> Array:
        opening, end = OPENING.match(self.data, self.at), self.data.find(b"]", self.at)
        if not opening or end < 0:
            raise self.error("no array" if end >= 0 else "it stops early")
        body = self.data[opening.end() : end].strip()
        lines = body.splitlines() if layout == b"M" else [body]
        rows = [self._parse(line) for line in lines]
        if len({len(row) for row in rows}) > 1:
            raise self.error("rows of different lengths")
        if layout == b"V" and b"\n" in body:
            raise self.error("another kind of array")
        self.at = end + 1
        return np.array(rows, ndmin=2) if layout == b"M" else rows[0]

    def _float_type(self) -> str:
        dtype = FLOATS.get(self._take("u1", 1).tobytes())
        if dtype is None:
            raise self.error("no numbers")
        return dtype

    def _take(self, dtype: str, count: int) -> Array:
        claimed, left = count * np.dtype(dtype).itemsize, len(self.data) - self.at
        if claimed > left:
            raise self.error(f"it stops early: {claimed} more bytes are needed and {left} are left")
        self.at += claimed
        return np.frombuffer(self.data, dtype, count, self.at - claimed)

    def _parse(self, text: bytes) -> Array:
        try:
            return np.array(text.split(), float)
        except ValueError:
            raise self.error("text where numbers belong") from None

    def _in_range(self, values: Array) -> Array:
        if values.size and not -LARGEST < values.min() <= values.max() < LARGEST:
            raise self.error("NaN or an enormous value")
        return values
