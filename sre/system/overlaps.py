"""The trials whose two sides hold some of the same audio, and where it lies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from sre.core.model import Array
from sre.core.scratch import ScratchRows
from sre.core.segment import Segment
from sre.core.trials import Trials
from sre.frontend.repeats import STEP, Fingerprint, FingerprintIndex, shared_spans
from sre.frontend.sad.decisions import join_spans, to_mask

INDEX_FRAMES = 1 << 18  # of enrolled audio, which tests are looked up in at once
MARGIN = 0.15  # seconds, since the quiet ends of shared audio are not found
ROUNDING = 0.25  # seconds, so that many trials leave the very same spans out of a cut
LONGEST_PAUSE = 0.5  # between the rounded spans of one announcement
SCRAPS = 0.2, 0.03  # the seconds, plus the share of its voice, that a copy may leave unmatched
KEPT_FRAMES = 600, 150  # from the start and the end of a voice, which take 6 kB
NOWHERE = np.empty((0, 2))

Spans = tuple[tuple[float, float], ...]  # starts and ends in seconds, in order and apart


@dataclass(frozen=True, eq=False, slots=True)
class Heard:
    """A cut that was extracted from audio, whose fingerprint waits in a scratch file."""

    segment: Segment | None  # None for a cut of a speaker file
    table: ScratchRows
    start: int
    frames: int

    @classmethod
    def of(cls, segment: Segment | None, frames: Array, table: ScratchRows) -> Heard:
        """Appends a fingerprint's (frames, 2) bits and loud bits to a table of uint32."""
        start = table.shape[0]
        table.append(frames)
        return cls(segment, table, start, len(frames))

    def abridged(self) -> Array:
        """Those frames where announcements are likeliest, for a speaker file."""
        frames, (head, tail) = self.table[self.start : self.start + self.frames], KEPT_FRAMES
        voice = np.flatnonzero(frames[:, 1])
        frames = frames[voice[0] : voice[-1] + 1] if len(voice) else frames[:0]
        return np.vstack([frames[:head], frames[head:][-tail:]])

    def fingerprint(self) -> Fingerprint:
        """Read anew at each call."""
        return Fingerprint(*self.table[self.start : self.start + self.frames].T.copy())


@dataclass(frozen=True)
class Excerpt:
    """A cut without some spans of its audio."""

    cut: Heard
    omitted: Spans

    @property
    def segment(self) -> Segment:
        assert self.cut.segment  # a speaker file's cuts are never embedded again
        return self.cut.segment


@dataclass(frozen=True)
class Overlap:
    """What is left of a trial without the audio that both sides hold."""

    place: int  # among the trials
    model: str
    enrolled: tuple[Excerpt, ...]  # without the cuts that are shared whole
    test: Excerpt
    same_recording: bool  # all the voice of one side is in the other


def overlaps(
    cuts_of: Mapping[str, Sequence[Heard]], tests: Sequence[Heard], trials: Trials
) -> Iterator[Overlap]:
    """`tests` are in the order of `trials.tests`. Each overlap depends on its own trial alone."""
    sizes = np.array([sum(cut.frames for cut in cuts_of[name]) for name in trials.models])
    firsts = np.unique((sizes.cumsum() - sizes) // INDEX_FRAMES, return_index=True)[1]
    for first, stop in pairwise([*firsts.tolist(), len(sizes)]):
        names = trials.models[first:stop]
        prints = [cut.fingerprint() for name in names for cut in cuts_of[name]]
        counts = [len(cuts_of[name]) for name in names]
        index, edges = FingerprintIndex(prints), np.cumsum([0, *counts])
        for test, models, places in _by_test(trials, first, stop):
            own, tried = tests[test].fingerprint(), np.zeros(len(names), bool)
            tried[models] = True
            found = index.sharing(own, tried.repeat(counts))
            for at in np.flatnonzero(np.logical_or.reduceat(found, edges[:-1])[models]):
                name, rows = names[models[at]], slice(*edges[models[at] : models[at] + 2])
                pairs = [
                    _shared(cut, own) if shares else (NOWHERE, NOWHERE)
                    for cut, shares in zip(prints[rows], found[rows], strict=True)
                ]
                if len(in_test := np.vstack([spans for _, spans in pairs])):
                    enrolled = tuple(
                        Excerpt(cut, _rounded(spans))
                        for cut, its, (spans, _) in zip(
                            cuts_of[name], prints[rows], pairs, strict=True
                        )
                        if not _covers(spans, its)
                    )
                    rest = Excerpt(tests[test], _rounded(in_test))
                    same = not enrolled or _covers(in_test, own)
                    yield Overlap(int(places[at]), name, enrolled, rest, same)


def _by_test(trials: Trials, first: int, stop: int) -> Iterator[tuple[int, Array, Array]]:
    """Each test that meets this run of models, those that it meets, and the trials' places."""
    if trials.pairs is None:
        run, count = np.arange(stop - first), len(trials.tests)
        yield from ((test, run, (first + run) * count + test) for test in range(count))
        return
    models, tests = trials.pairs
    places = np.flatnonzero((models >= first) & (models < stop))
    places = places[np.argsort(tests[places], kind="stable")]
    for own in np.split(places, np.flatnonzero(np.diff(tests[places])) + 1):
        if len(own):
            yield tests[own[0]], models[own] - first, own


def _shared(cut: Fingerprint, test: Fingerprint) -> tuple[Array, Array]:
    if np.array_equal(cut.bits, test.bits):
        whole = np.array([[0, len(cut.bits) * STEP]])
        return whole, whole
    return shared_spans(cut, test, pad=0)


def _rounded(spans: Array) -> Spans:
    steps = np.column_stack(
        [np.floor((spans[:, 0] - MARGIN) / ROUNDING), np.ceil((spans[:, 1] + MARGIN) / ROUNDING)]
    )
    joined = join_spans(steps[steps[:, 0].argsort()].clip(0) * ROUNDING, LONGEST_PAUSE)
    return tuple((start, end) for start, end in joined.tolist())


def _covers(spans: Array, cut: Fingerprint) -> bool:
    """Whether the spans hold all the cut's voice."""
    left = np.count_nonzero(cut.loud[~to_mask(spans, len(cut.loud), STEP)])
    allowed = SCRAPS[0] / STEP + SCRAPS[1] * np.count_nonzero(cut.loud)
    return bool(len(spans) and left <= allowed)
