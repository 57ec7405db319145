"""Finding audio that two recordings share, such as one announcement before two calls.

A bit of the fingerprint says whether the slope between two narrow bands rose or fell. The level
does not change that, and a filter hardly does. Only bits where a recording is loud count, so that
the same faint music under different speech is no match.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import soxr

from sre.core.jit import compiled_as, intrinsic, kernel, light_kernel
from sre.core.model import Array
from sre.frontend.contours import smooth
from sre.frontend.recording import Recording
from sre.frontend.sad.decisions import to_mask, to_spans, widen
from sre.frontend.spectrum import Framing, filtered_power

RATE = 8000
FRAMING = Framing(512, 160, "hann")
STEP = FRAMING.hop / RATE
BITS = 32
LOW_HZ, HIGH_HZ = 300.0, 2300.0  # what telephones and small loudspeakers pass
NEARBY = 75  # frames on each side, whose mean power a loud band exceeds
BLOCK = 60  # seconds that are analysed at once

KEYS = 4  # looked up for each frame
CROWD = 8  # the most frames tried for one key, or a steady tone would take quadratic time
GLANCE = 6  # frames on each side that decide whether a candidate is followed
SHORTEST, ERRORS, EVIDENCE = 0.9, 0.22, 30.0  # see `shared_spans`

INDEX_SHIFTS = 0, 8, 16  # of the 16 bits that an index files a frame under
INDEX_ERRORS = 16  # that its other bits and those of a later frame may have
LATER = 7  # frames, by when two voices of one pitch have parted
INDEX_GLANCE = 6.0  # bits of evidence; one good stretch is enough to find a recording


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """400 bytes for each second of audio."""

    bits: Array  # (frames,) uint32
    loud: Array  # (frames,) uint32, set where the bit comes from loud bands

    def within(self, spans: Array) -> Fingerprint:
        """With nothing loud outside the (count, 2) spans, so that no match starts there."""
        return Fingerprint(self.bits, self.loud * to_mask(spans, len(self.loud), STEP))


NO_AUDIO = Fingerprint(np.empty(0, np.uint32), np.empty(0, np.uint32))


class FingerprintIndex:
    """Many recordings, of which those that share audio with another are found at once."""

    def __init__(self, fingerprints: Sequence[Fingerprint]) -> None:
        bits = np.concatenate([it.bits for it in fingerprints])
        loud = np.concatenate([it.loud for it in fingerprints])
        edges = np.cumsum([0, *(len(it.bits) for it in fingerprints)])
        frames = np.flatnonzero(loud).astype(np.int32)
        keys = np.array([bits[frames] >> shift for shift in INDEX_SHIFTS]).astype(np.uint16)
        frames = frames[np.argsort(keys, kind="stable")]
        counts = [np.bincount(row, minlength=1 << 16) for row in keys]
        starts = np.pad(np.cumsum(counts, axis=1, dtype=np.int32), [(0, 0), (1, 0)])
        owners = np.arange(len(fingerprints), dtype=np.int32).repeat(np.diff(edges))
        unmarked = np.zeros(np.diff(edges).max(), bool)
        words = np.concatenate([_words(it.bits) for it in fingerprints])
        # Each row of `frames` is sorted by one key, and `starts` says where each value begins.
        self._tables = frames, starts, words[frames], owners, edges, bits, loud, unmarked

    def sharing(self, other: Fingerprint, wanted: Array) -> Array:
        """A mask of the `wanted` recordings that hold audio of `other`, each judged alone."""
        unfound = wanted.copy()
        _strike_off(*self._tables, other.bits, other.loud, _words(other.bits), unfound)
        return wanted & ~unfound


def fingerprint(recording: Recording) -> Fingerprint:
    """Of a recording at any sample rate and of any length."""
    samples, rate = recording.samples, recording.rate
    pieces = [np.empty((BITS + 1, 0), np.float32)]
    for start in range(0, math.ceil(len(samples) / rate), BLOCK):
        lead = min(start, 1)
        bands = _bands(samples[(start - lead) * rate : (start + BLOCK + 1) * rate], rate)
        pieces.append(bands[:, round(lead / STEP) : round((lead + BLOCK) / STEP)])
    return Fingerprint(*_signs(np.hstack(pieces)))


def shared_spans(
    first: Fingerprint,
    second: Fingerprint,
    *,
    shortest: float = SHORTEST,
    errors: float = ERRORS,
    evidence: float = EVIDENCE,
    pad: float = 0.2,
) -> tuple[Array, Array]:
    """The (count, 2) spans of each recording, in seconds, whose audio the other holds too.

    A match lasts `shortest` seconds or more. Its loud bits differ in a share below `errors`, by a
    margin of `evidence` bits; unrelated audio differs in half of them. Faint edges cannot be
    matched, so each span is `pad` seconds wider on both sides.
    """
    own, other = ((it.bits, it.loud, np.zeros(len(it.bits), bool)) for it in (first, second))
    for sides in (*own, *other), (*other, *own):  # both ways, since either may repeat it often
        _match(sides[0], sides, round(shortest / STEP), float(errors), float(evidence))
    spans, other_spans = (
        to_spans(widen(side[2], round(pad / STEP)), STEP) for side in (own, other)
    )
    return spans, other_spans


def _words(bits: Array) -> Array:
    """Each frame's bits beside those of a later one."""
    words = bits.astype(np.uint64)
    words[:-LATER] |= words[LATER:] << BITS
    return words


def _bands(samples: Array, rate: int) -> Array:
    if rate != RATE:
        samples = soxr.resample(np.asarray(samples, np.float32), rate, RATE, "LQ")
    return filtered_power(samples, FRAMING, _bank())[0]


@cache
def _bank() -> Array:
    """Even triangles, narrow enough to tell harmonics apart."""
    centres, width = np.linspace(LOW_HZ, HIGH_HZ, BITS + 1, retstep=True)
    distances = np.abs(np.fft.rfftfreq(FRAMING.width, 1 / RATE) - centres[:, None])
    return (1 - distances / width).clip(0).astype(np.float32)


def _signs(bands: Array) -> tuple[Array, Array]:
    """A bit compares two frames with two that come 0.1 s later, which forgives a small offset."""
    # Each pair of frames is lifted by twice its usual power, which noise then hardly changes.
    usual = smooth(bands.sum(axis=0, dtype=float) + 1e-14, NEARBY)
    lifts = (usual[3:-3] * (4 / (BITS + 1))).astype(np.float32)
    pairs = bands[:, :-1] + bands[:, 1:]
    before, after = pairs[:, :-5] + lifts, pairs[:, 5:] + lifts
    both = before + after

    def words(flags: Array) -> Array:
        packed = np.zeros(bands.shape[1], np.uint32)
        packed[3:-3] = (flags << np.arange(BITS, dtype=np.uint32)[:, None]).sum(0, np.uint32)
        return packed

    rising = after[1:] * before[:-1] > before[1:] * after[:-1]
    return words(rising), words(both[:-1] + both[1:] > 6 * lifts)


@light_kernel
def _match(bits: Array, sides: tuple, shortest: int, errors: float, evidence: float) -> None:
    """Marks the shared frames. Those with some equal bits are candidates, which are followed both
    ways while they agree. Longer recordings take longer keys, for about one candidate by chance."""
    _, loud, shared, other_bits, other_loud, other_shared = sides
    width = min(max(int(math.log2(len(other_bits) + 1)), 8), 20)
    for key in range(KEYS):
        shift, keep = key * (BITS - width) // (KEYS - 1), (1 << width) - 1
        latest, earlier = np.full(1 << width, -1, np.int32), np.empty(len(other_bits), np.int32)
        for u in range(len(other_bits)):
            if other_loud[u]:
                slot = other_bits[u] >> shift & keep
                earlier[u], latest[slot] = latest[slot], u
        for t in range(len(bits)):
            u = latest[bits[t] >> shift & keep] if loud[t] else -1
            for _ in range(CROWD):
                if u < 0:
                    break
                if not (shared[t] and other_shared[u]) and (
                    _glance(bits, loud, other_bits, other_loud, t, u, 0, len(bits), errors)
                    > evidence / 10
                ):
                    back, on = _extent(sides, t, u, shortest, errors, evidence)
                    if back + on:
                        shared[t - back : t + on] = True
                        other_shared[u - back : u + on] = True
                u = earlier[u]


@light_kernel
def _strike_off(
    frames: Array,
    starts: Array,
    words: Array,
    owners: Array,
    edges: Array,
    bits: Array,
    loud: Array,
    unmarked: Array,
    other_bits: Array,
    other_loud: Array,
    other_words: Array,
    unfound: Array,
) -> None:
    """Clears the entry of `unfound` for each recording of an index that has a match."""
    other, left = (other_bits, other_loud, np.zeros(len(other_bits), np.bool_)), unfound.sum()
    for u in range(len(other_bits)):
        for row in range(len(INDEX_SHIFTS) if other_loud[u] and left else 0):
            key = other_bits[u] >> INDEX_SHIFTS[row] & 0xFFFF
            for entry in range(starts[row, key], starts[row, key + 1]):
                if _ones(words[row, entry] ^ other_words[u]) > INDEX_ERRORS:
                    continue
                t = frames[row, entry]
                owner = owners[t]
                start, stop = edges[owner], edges[owner + 1]
                if unfound[owner] and (
                    _glance(bits, loud, other_bits, other_loud, t, u, start, stop, ERRORS)
                    > INDEX_GLANCE
                ):
                    sides = (bits[start:stop], loud[start:stop], unmarked) + other  # noqa: RUF005
                    if sum(_extent(sides, t - start, u, round(SHORTEST / STEP), ERRORS, EVIDENCE)):
                        unfound[owner], left = False, left - 1


@light_kernel
def _glance(
    bits: Array,
    loud: Array,
    other_bits: Array,
    other_loud: Array,
    t: int,
    u: int,
    start: int,
    stop: int,
    errors: float,
) -> float:
    """The evidence close to `t` and `u`. The recording of `t` runs from `start` to `stop`."""
    differing = counted = np.int64(0)
    for step in range(-min(GLANCE, t - start, u), min(GLANCE, stop - t, len(other_bits) - u)):
        either = loud[t + step] | other_loud[u + step]
        differing += np.int64(_ones((bits[t + step] ^ other_bits[u + step]) & either))
        counted += np.int64(_ones(either))
    return errors * counted - differing


@light_kernel
def _extent(
    sides: tuple, t: int, u: int, shortest: int, errors: float, evidence: float
) -> tuple[int, int]:
    """The frames that match before `t` and `u`, and from them on. Both are 0 for no match."""
    back, before = _follow(sides, t - 1, u - 1, -1, shortest, errors, evidence)
    on, after = _follow(sides, t, u, 1, shortest, errors, evidence)
    return (back, on) if back + on >= shortest and before + after >= evidence else (0, 0)


@light_kernel
def _follow(
    sides: tuple, t: int, u: int, direction: int, shortest: int, errors: float, evidence: float
) -> tuple[int, float]:
    """How many frames from `t` and `u` gather the most evidence of a match, and how much."""
    bits, loud, shared, other_bits, other_loud, other_shared = sides
    total, best, length, steps, known = 0.0, 0.0, 0, 0, 0
    while 0 <= t < len(bits) and 0 <= u < len(other_bits) and total > best - evidence:
        # Silence costs a little, so that it cannot join two chance likenesses.
        total += _lead(bits[t] ^ other_bits[u], loud[t] | other_loud[u], errors) - 0.1
        steps += 1
        if total > best:
            best, length = total, steps
        known = known + 1 if shared[t] and other_shared[u] else 0
        if known > 2 * shortest:  # or a loop would be followed to its end from every turn
            break
        t, u = t + direction, u + direction
    return length, best


@light_kernel
def _lead(differing: int, counted: int, errors: float) -> float:
    """How many fewer of the counted bits differ than may."""
    return errors * _ones(counted) - _ones(differing & counted)


@intrinsic
def _population(_: Any, word: Any) -> Any:
    """Most processors count the bits of a word in one step."""
    return word(word), lambda context, builder, signature, given: builder.ctpop(given[0])


@kernel
def _count_at_once(word: int) -> int:
    return _population(word)


@compiled_as(_count_at_once)
def _ones(word: int) -> int:
    return int(word).bit_count()
