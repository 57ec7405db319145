"""Audio that arrives in chunks, and its vector or verdict so far."""

from pathlib import Path
from typing import Any

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import workers
from sre.core.segment import Samples, Segment
from sre.core.vectors import Vectors
from sre.system.decisions import Verdict
from sre.system.gallery import Gallery
from sre.system.listeners import Listeners
from sre.system.pooled import Pooled, find_in_piece, pooled_vectors
from sre.system.settings import ALL_PARTS
from sre.system.system import System, load

PIECE = 30  # seconds; the latest one to two pieces stay as samples
NAME = "stream"


class Stream:
    """One talker's audio as it comes, at `rate` hertz. `system` is a model or its file.

    It holds at most a minute of samples, and statistics of all before them. What it gives depends
    on the samples alone, and not on their chunks or on when it was asked.

        stream = sre.Stream(8000)
        for chunk in call:
            stream.add(chunk)
        stream.verdict("staff.spk", speaker="Ann")
    """

    def __init__(self, rate: int, system: System | str | Path | None = None) -> None:
        if not 4000 <= rate <= 384_000:
            raise SreError(f"rate is the samples in a second, from 4000 to 384000, not {rate!r}")
        self.rate = int(rate)
        self.system = system if isinstance(system, System) else load(system)
        self._waiting, self._kind = bytearray(), np.dtype("<i2")
        self._pieces = 0
        self._earlier: list[Pooled] = []  # their sum, once they have had speech
        self._everyone = self._listeners(ALL_PARTS)

    @property
    def seconds(self) -> float:
        """The length of all the audio that has been added."""
        return self._pieces * PIECE + len(self._waiting) // self._kind.itemsize / self.rate

    def add(self, chunk: Array | bytes) -> None:
        """Takes (samples,) floats in [-1, 1] or integers, or bytes of 16-bit little-endian PCM."""
        contents, kind = _contents(chunk)
        if not contents:
            return
        if kind != self._kind and self._waiting:
            raise SreError(f"this stream has had samples of {self._kind}: do not change to {kind}")
        self._kind = kind
        self._waiting += contents
        size = PIECE * self.rate * kind.itemsize
        while len(self._waiting) // kind.itemsize > 2 * PIECE * self.rate:
            heard = self._earlier + self._heard(self._everyone, size, alone=False)
            self._earlier = [sum(heard[1:], heard[0])] if heard else []
            self._pieces += 1
            del self._waiting[:size]

    def vector(self, part: str | None = None) -> Vectors | None:
        """The vector of all the speech so far, or None until there has been some."""
        listeners = self._listeners(part)
        heard = self._earlier + self._heard(listeners, len(self._waiting), alone=not self._pieces)
        if not heard:
            return None
        with workers(1):
            return pooled_vectors(listeners, {NAME: sum(heard[1:], heard[0])})

    def verdict(self, enroll: Any, speaker: str | None = None, **options: Any) -> Verdict | None:
        """Is it the speaker of `enroll`? None until there has been speech.

        `enroll` is a `Gallery`, or any enrolment that `System.verify` takes, as are the options.
        """
        if isinstance(enroll, Gallery) and speaker is None:
            raise SreError("say which speaker of the gallery to verify, with speaker=")
        if (test := self.vector(ALL_PARTS)) is None:
            return None
        if isinstance(enroll, Gallery) and speaker is not None:
            return enroll.verify(speaker, test, **options)
        return self.system.verify(enroll, test, speaker=speaker, **options)

    def _listeners(self, part: str | None) -> Listeners:
        parts = self.system.chosen_parts(part)
        return Listeners.of(self.system.speech, parts, [self._segment(0)])

    def _segment(self, size: int) -> Segment:
        samples = np.frombuffer(self._waiting[:size], self._kind, size // self._kind.itemsize)
        return Segment(NAME, Samples(samples, self.rate), channel=0)

    def _heard(self, listeners: Listeners, size: int, *, alone: bool) -> list[Pooled]:
        """The speech in the first `size` bytes that wait, if there is any."""
        try:
            with workers(1):
                cut = listeners.read.load(self._segment(size))
                find_in_piece(listeners.read.speech, cut, alone=alone)
                return [Pooled.of(listeners, cut)]
        except BadAudio:
            return []


def _contents(chunk: Array | bytes) -> tuple[bytes, np.dtype]:
    """A chunk of bytes may end in the middle of a sample."""
    if isinstance(chunk, bytes | bytearray):
        return bytes(chunk), np.dtype("<i2")
    samples = np.asarray(chunk)
    if samples.dtype.kind not in "iuf" or sum(size > 1 for size in samples.shape) > 1:
        raise SreError(
            f"a chunk is the samples of one channel, not {samples.dtype} of shape {samples.shape}"
        )
    if samples.dtype.kind == "f":
        samples = samples.astype(np.float32)
        if not np.isfinite(samples).all():
            raise SreError("the chunk has samples that are NaN or infinite, and was not added")
    return samples.tobytes(), samples.dtype
