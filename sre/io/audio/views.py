"""Bytes that are not a file of their own: a part of one, or what a pipe gave."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO, cast

from sre.core.errors import BadAudio

SMALL_FILE = 2**20  # bytes, which are read in one call
MAX_IN_MEMORY = 2**25
MAX_SPOOLED = 2**33

_seeking = threading.RLock()


class _View(io.RawIOBase):
    def __init__(self, base: BinaryIO, start: int, stop: int, head: bytes) -> None:
        self.base, self.start, self.size, self.head = base, start, stop - start, head
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max((0, self.position, self.size)[whence] + offset, 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        count = max(min(len(buffer), self.size - self.position), 0)
        data = self.head[self.position : self.position + count]
        with _seeking:
            data += read_at(self.base, self.start + self.position + len(data), count - len(data))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def view(
    contents: bytes | BinaryIO, start: int = 0, stop: int | None = None, head: bytes = b""
) -> BinaryIO:
    """A stream of some of the bytes, with `head` in place of the first. Threads may share them."""
    if isinstance(contents, bytes):
        return io.BytesIO(head + contents[start + len(head) : stop])
    with _seeking:
        stop = contents.seek(0, io.SEEK_END) if stop is None else stop
    return cast(BinaryIO, _View(contents, start, stop, head))


def spool(pieces: Iterable[bytes]) -> bytes | BinaryIO:
    """All the pieces: in memory if they are few, and otherwise in a file that has no name."""
    pieces, held, size = iter(pieces), [], 0
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) > MAX_IN_MEMORY:
            break
    else:
        return b"".join(held)
    file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with its last reader)
    try:
        for piece in chain(held, pieces):
            file.write(piece)
            if file.tell() > MAX_SPOOLED:
                raise BadAudio(f"it is over the limit of {MAX_SPOOLED:,} bytes: cut it up")
    except BaseException:
        file.close()
        raise
    contents = view(file)
    weakref.finalize(contents, file.close)
    return contents


def read_at(stream: BinaryIO, offset: int, count: int) -> bytes:
    stream.seek(offset)
    return stream.read(count)


def find_all(stream: BinaryIO, needle: bytes, start: int, stop: int) -> Iterator[int]:
    """Each place from `start` to before `stop` where `needle` begins."""
    for offset in range(start, stop, SMALL_FILE):
        data = read_at(stream, offset, min(SMALL_FILE, stop - offset) + len(needle) - 1)
        at = -1
        while (at := data.find(needle, at + 1)) >= 0:
            yield offset + at
