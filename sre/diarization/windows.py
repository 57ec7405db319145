"""Speech regions to short steps with a window around each, and labelled steps back to spans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sre.core.model import Array

STEP = 0.24  # seconds
WINDOW = 1.2
SHORT_WINDOW = 0.72  # for an embedder that needs no more, as boundaries are then sharper
LONG_PAUSE = 0.5  # no window reaches across one
BRIDGED = 2.0  # a shorter pause is part of a turn, or is divided between two
PAD = 0.15  # of a longer one, for the faint ends of words


@dataclass(frozen=True, eq=False)
class Windows:
    """Each step gets one talker, who is told from the window around it."""

    steps: Array  # (count, 2) starts and ends in seconds, in order
    spans: Array  # (count, 2)
    width: float  # seconds of a whole one

    @classmethod
    def over(cls, regions: Array, width: float = WINDOW) -> Windows:
        """For (count, 2) regions of speech, in order and apart. No step crosses a pause."""
        counts = np.maximum(np.rint(np.diff(regions).ravel() / STEP), 1).astype(int)
        edges = [
            np.linspace(a, b, count + 1) for (a, b), count in zip(regions, counts, strict=True)
        ]
        steps = np.concatenate([np.column_stack([it[:-1], it[1:]]) for it in edges])
        stretch = np.cumsum(pauses_before(steps) > LONG_PAUSE)
        reach, each = round((width / STEP - 1) / 2), np.arange(len(steps))
        first = np.maximum(each - reach, stretch.searchsorted(stretch))
        last = np.minimum(each + reach, stretch.searchsorted(stretch, "right") - 1)
        return cls(steps, np.column_stack([steps[first, 0], steps[last, 1]]), width)

    @classmethod
    def given(cls, spans: Array) -> Windows:
        """For (count, 2) windows in the order of their middles. Neighbours divide their overlap."""
        steps = spans.astype(float)
        middles = (spans[:-1, 1] + spans[1:, 0]) / 2
        overlapping = spans[:-1, 1] > spans[1:, 0]
        steps[:-1, 1] = np.where(overlapping, middles, spans[:-1, 1])
        steps[1:, 0] = np.where(overlapping, middles, spans[1:, 0])
        width = float(np.quantile(np.diff(spans), 0.9))
        return cls(np.maximum.accumulate(steps.ravel()).reshape(-1, 2), spans, width)

    def __len__(self) -> int:
        return len(self.steps)

    @staticmethod
    def concatenate(pieces: Sequence[Windows]) -> Windows:
        """Of pieces that follow each other."""
        steps, spans = (
            np.vstack([it.steps for it in pieces]),
            np.vstack([it.spans for it in pieces]),
        )
        return Windows(steps, spans, pieces[0].width)

    def take(self, rows: Array) -> Windows:
        return Windows(self.steps[rows], self.spans[rows], self.width)


def pauses_before(steps: Array) -> Array:
    """(count,) seconds, which are 0 for the first."""
    return np.append(0, steps[1:, 0] - steps[:-1, 1])


def join_steps(steps: Array, talkers: Array, *, bridge: bool) -> tuple[Array, Array]:
    """(turns, 2) spans and their talkers. With `bridge`, short pauses count as part of turns."""
    pauses, changes = pauses_before(steps), np.diff(talkers, prepend=-1) != 0
    first = np.flatnonzero(changes | (pauses > (BRIDGED if bridge else 1e-6)))
    spans = np.column_stack([steps[first, 0], steps[np.append(first[1:], len(steps)) - 1, 1]])
    if bridge:
        margins = np.where(pauses[first[1:]] > BRIDGED, PAD, pauses[first[1:]] / 2)
        spans[1:, 0] -= margins
        spans[:-1, 1] += margins
    return spans, talkers[first]
