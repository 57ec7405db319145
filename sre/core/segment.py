"""A stretch of one channel of a recording, before its audio is loaded."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from sre.core.model import Array


@dataclass(frozen=True, eq=False)
class Samples:
    """Audio in memory: (samples,) or (samples, channels)."""

    array: Array
    rate: int


@dataclass(frozen=True, eq=False)
class Encoded:
    """The contents of an audio file that has no path, in memory or in a temporary file."""

    contents: bytes | BinaryIO = field(repr=False)
    piped: bool = False  # so its writer could not go back to correct the length in its header


@dataclass(frozen=True)
class Pipe:
    """A shell command that writes audio, which the user has allowed to run."""

    command: str


@dataclass(frozen=True)
class StoredFeatures:
    """A finished feature matrix in a Kaldi archive or in memory, in the front end's place."""

    path: Path | None
    offset: int  # in the archive; for a matrix in memory, a checksum that tells it from others
    rows: tuple[int, int] | None = None  # half-open
    columns: tuple[int, int] | None = None
    matrix: Array | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Segment:
    """Each `utt2NAME` file gives a label. These have a meaning of their own:

    speaker, session, gender (`m` or `f`), language, channel (such as `tel` or `mic`);
    and on an augmented copy, source (the id of its original) and condition (what was done to it).
    """

    id: str
    audio: Path | Samples | Encoded | Pipe | StoredFeatures
    channel: int | None = None  # counts from 0
    start: float = 0.0  # seconds
    end: float | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    recording: str | None = None  # its id in `wav.scp`, where a `segments` file cuts it up
    or_mono: bool = field(default=False, compare=False)  # a mono file will do for any channel

    def files(self) -> list[Path]:
        """Those that loading it may read. For a command, that is any of its words."""
        source = self.audio
        if isinstance(source, Pipe):
            words = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s|<;]+)""", source.command)
            return [Path("".join(word)) for word in words]
        if isinstance(source, StoredFeatures):
            return [source.path] if source.path else []
        return [source] if isinstance(source, Path) else []
