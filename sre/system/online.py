"""The vector of all that has been said so far, every few frames, for a speech recogniser."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.embedders.base import Embedder
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.embedders.pooling import pooling_of
from sre.frontend.cut import Cut, naming
from sre.frontend.frontend import Frontend
from sre.frontend.speech import SpeechFinder
from sre.gmm.full import FullUbm
from sre.system.extraction import each_once
from sre.system.listeners import Listeners, each_cut
from sre.system.pooled import find_in_piece

PIECE = 10  # seconds; the latest one to two pieces are analysed anew each second
MOST_FRAMES = 10**9


@dataclass(frozen=True)
class Online:
    """Row i is the vector of a cut's frames 0 to i times `period`, as in Kaldi."""

    period: int

    def __post_init__(self) -> None:
        if not (isinstance(self.period, int | np.integer) and 1 <= self.period <= MOST_FRAMES):
            raise SreError(f"the period is a whole number of frames from 1 up, not {self.period}")

    def matrices(
        self, listeners: Listeners, segments: Sequence[Segment], faults: list[str]
    ) -> Iterator[tuple[str, Array]]:
        """Each usable cut's id, and its (rows, dimension) float32 matrix."""
        listeners.prepare(100 * len(segments))
        return each_cut(partial(self._matrix, listeners), each_once(segments)[0], faults)

    def _matrix(self, listeners: Listeners, segment: Segment) -> tuple[str, Array]:
        cut, speech = listeners.read.load(segment), listeners.read.speech
        embedders = list(listeners.embedders.values())
        clock = embedders[0].frontend if isinstance(embedders[0], GmmEmbedder) else speech.meter
        ends = self._ends(cut, clock)
        with naming(segment):
            listeners.require_room(len(ends), "lengthen the period")
            whole = cut.excerpt(0, cut.seconds) if cut.stored is None else cut
            speech.find(whole)
            speech.quality(whole)  # refuses what has no speech at all
            matrices = [
                pooling_of(it).running(whole, ends, np.zeros(1))
                if cut.stored is not None or _is_kaldis(it)
                else _second_by_second(speech, it, cut, ends)
                for it in embedders
            ]
        return segment.id, np.hstack(matrices)

    def _ends(self, cut: Cut, clock: Frontend) -> Array:
        """The time at which each row's last frame ends."""
        if cut.stored is None:
            frames = clock.framing.count(len(cut.recording(clock.settings.rate).samples))
        else:
            frames = len(cut.stored)
        return ((np.arange(0, frames, self.period) + 1) * clock.step).round(6)


def _is_kaldis(embedder: Embedder) -> bool:
    """An imported system keeps Kaldi's features, with all that they know of later frames."""
    return isinstance(embedder, GmmEmbedder) and isinstance(embedder.ubm, FullUbm)


def _second_by_second(speech: SpeechFinder, embedder: Embedder, cut: Cut, ends: Array) -> Array:
    """Front ends and detectors go by all that they are given, so they are given no future."""
    pooling, rows = pooling_of(embedder), []
    start, before = 0, np.zeros(pooling.width)

    def piece(end: int, *, alone: bool) -> Cut:
        find_in_piece(speech, excerpt := cut.excerpt(start, end), alone=alone)
        return excerpt

    seconds, firsts = np.unique(np.ceil(ends).astype(int), return_index=True)
    for now, due in zip(seconds.tolist(), np.split(ends, firsts[1:]), strict=True):
        while now - start > 2 * PIECE:
            with suppress(BadAudio):
                before += pooling.totals(piece(start + PIECE, alone=False))[0]
            start += PIECE
        try:
            rows.append(pooling.running(piece(now, alone=not start), due - start, before))
        except BadAudio:  # nobody has spoken lately
            rows.append(pooling.vectors(before[None]).repeat(len(due), axis=0))
    return np.concatenate(rows)
