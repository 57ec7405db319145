"""Diarization error rate (DER) and Jaccard error rate (JER), in continuous time."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.turns import Turn, by_recording
from sre.io.ids import respelled
from sre.io.tables.rttm import read_rttm, read_uem

log = logging.getLogger(__name__)

COLLAR = 0.25  # seconds on each side of a boundary
DECIMALS = 6  # times are rounded, so that turns that touch leave no sliver between them

TurnSource = Iterable[Turn] | str | Path
UemSource = Mapping[str, Array] | str | Path


@dataclass(frozen=True)
class DiarizationMetrics:
    """Rates are fractions of `speech`. With no speech, a rate is 1 if there is any error."""

    der: float  # the sum of the next three
    missed: float
    false_alarm: float
    confusion: float
    jer: float  # the mean over the reference's speakers
    speech: float  # seconds that were scored, once for each reference speaker who speaks in them
    error_seconds: tuple[float, float, float]  # missed, false alarm and confusion
    reference_speakers: int  # those who speak in the scored time
    hypothesis_speakers: int
    collar: float
    overlap: bool  # whether overlapping speech was scored
    mapping: dict[str, str] = field(default_factory=dict)  # a hypothesis's name to the reference's
    recordings: dict[str, DiarizationMetrics] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Recording:
    hypothesis: list[Turn]
    reference: list[Turn]
    uem: Array | None  # (count, 2) starts and ends of what is scored; None for everything


def evaluate_diarization(
    hypothesis: TurnSource,
    reference: TurnSource,
    *,
    collar: float = COLLAR,
    overlap: bool = False,
    uem: UemSource | None = None,
) -> DiarizationMetrics:
    """DER and JER of turns or RTTM files, in all and for each of `recordings`.

    `collar` seconds on each side of the reference's boundaries are not scored, nor is overlapping
    speech unless `overlap` is true. `uem` is a file, or each recording's (count, 2) scored spans.
    """
    return measure_recordings(pair_recordings(hypothesis, reference, uem), collar, overlap)


def pair_recordings(
    hypothesis: TurnSource, reference: TurnSource, uem: UemSource | None = None
) -> dict[str, Recording]:
    """The recordings of the UEM, or else of the reference."""
    (found, found_in), (true, true_in) = (
        _read(hypothesis, "hypothesis"),
        _read(reference, "reference"),
    )
    if not true:
        raise SreError(f"{true_in} has no turns: give the hypothesis first, then the reference")
    scored: Mapping[str, Array | None] = dict.fromkeys(true)
    if uem is not None:
        spans = uem if isinstance(uem, Mapping) else read_uem(uem)
        scored = dict(zip(respelled(list(spans), true), spans.values(), strict=True))
        _require_common(scored, "the UEM" if isinstance(uem, Mapping) else str(uem), true, true_in)
        if outside := [name for name in true if name not in scored]:
            log.warning("left out %s, which the UEM does not name", examples(outside))
    found = dict(zip(respelled(list(found), [*true, *scored]), found.values(), strict=True))
    if found:
        _require_common(found, found_in, {**true, **scored}, true_in)
    if silent := [name for name in scored if name in true and name not in found]:
        log.warning("%s has no turns in %s: all that speech is missed", found_in, examples(silent))
    if spare := [name for name in found if name not in scored and name not in true]:
        log.warning("left out %s, which %s does not have", examples(spare), true_in)
    return {
        name: Recording(found.get(name, []), true.get(name, []), spans)
        for name, spans in sorted(scored.items(), key=lambda it: it[0])
    }


def measure_recordings(
    recordings: Mapping[str, Recording], collar: float, overlap: bool
) -> DiarizationMetrics:
    if not 0 <= collar < math.inf:
        raise SreError(f"the collar must be 0 seconds or more, not {collar}")
    each = {name: _measure(it, collar, overlap) for name, it in recordings.items()}
    parts = each.values()
    speech = sum(it.speech for it in parts)
    if not speech:
        raise SreError("no speech is left to score: check the UEM, or use a smaller collar")
    total = _as_rates(
        np.sum([it.error_seconds for it in parts], axis=0),
        speech,
        sum(it.jer * it.reference_speakers for it in parts),
        (sum(it.reference_speakers for it in parts), sum(it.hypothesis_speakers for it in parts)),
        collar,
        overlap,
    )
    return replace(total, recordings=each)


def _measure(recording: Recording, collar: float, overlap: bool) -> DiarizationMetrics:
    """Time is cut at every boundary, into pieces within which nothing changes."""
    true_spans, found_spans = _spans(recording.reference), _spans(recording.hypothesis)
    boundaries = true_spans[true_spans[:, 1] > true_spans[:, 0]].reshape(-1, 1)
    collars = (boundaries + np.array([-collar, collar])).round(DECIMALS)
    uem = np.reshape([] if recording.uem is None else recording.uem, (-1, 2)).round(DECIMALS)
    edges = np.unique(np.r_[true_spans, found_spans, collars, uem, [[0, 0]]])
    true_names, true = _activity(recording.reference, true_spans, edges)
    found_names, found = _activity(recording.hypothesis, found_spans, edges)
    true_count, found_count = true.sum(axis=0), found.sum(axis=0)

    seconds = np.diff(edges) * ~_covered(collars, edges)
    if recording.uem is not None:
        seconds *= _covered(uem, edges)
    if not overlap:
        seconds *= true_count < 2

    true_time, found_time = true @ seconds, found @ seconds
    together = (true.multiply(seconds) @ found.T).toarray()
    jaccard = together / np.maximum(true_time[:, None] + found_time - together, 1e-12)
    pairs = linear_sum_assignment(together + 1e-8 * jaccard, maximize=True)  # which breaks ties
    errors = [
        np.maximum(true_count - found_count, 0) @ seconds,
        np.maximum(found_count - true_count, 0) @ seconds,
        np.minimum(true_count, found_count) @ seconds - together[pairs].sum(),
    ]
    counts = int(np.count_nonzero(true_time)), int(np.count_nonzero(found_time))
    jaccard_error = counts[0] - jaccard[pairs].sum()
    metrics = _as_rates(np.array(errors), true_time.sum(), jaccard_error, counts, collar, overlap)
    mapping = {found_names[f]: true_names[t] for t, f in zip(*pairs, strict=True) if together[t, f]}
    return replace(metrics, mapping=mapping)


def _as_rates(
    errors: Array,
    speech: float,
    jaccard_error: float,
    speakers: tuple[int, int],
    collar: float,
    overlap: bool,
) -> DiarizationMetrics:
    errors = np.abs(errors.round(DECIMALS))
    missed, false_alarm, confusion = (errors / speech if speech else np.sign(errors)).tolist()
    der = missed + false_alarm + confusion
    jer = abs(round(float(jaccard_error / speakers[0]), 12)) if speakers[0] else der
    parts = der, missed, false_alarm, confusion, jer
    return DiarizationMetrics(
        *parts, float(speech), tuple(errors.tolist()), *speakers, collar, overlap
    )


def _spans(turns: Sequence[Turn]) -> Array:
    spans = np.array([(turn.start, turn.end) for turn in turns], float).reshape(-1, 2)
    if len(wrong := np.flatnonzero(~(np.isfinite(spans).all(1) & (spans[:, 0] <= spans[:, 1])))):
        raise SreError(f"{turns[wrong[0]]} must have a start, and an end that is not before it")
    return spans.round(DECIMALS)


def _activity(turns: Sequence[Turn], spans: Array, edges: Array) -> tuple[list[str], csr_array]:
    """The speakers, and (speakers, pieces) ones where they speak. No one overlaps themselves."""
    names, speakers = np.unique([str(turn.speaker) for turn in turns], return_inverse=True)
    first, after = np.searchsorted(edges, spans).T
    lengths = after - first
    pieces = np.arange(lengths.sum()) + np.repeat(after - lengths.cumsum(), lengths)
    places = np.repeat(speakers, lengths), pieces
    counts = csr_array((np.ones(len(pieces)), places), shape=(len(names), len(edges) - 1))
    return names.tolist(), counts.sign()


def _covered(spans: Array, edges: Array) -> Array:
    """(pieces,) whether each lies in any of the spans."""
    starts, ends = (np.bincount(it, minlength=len(edges)) for it in np.searchsorted(edges, spans).T)
    return np.cumsum(starts - ends)[:-1] > 0


def _read(source: TurnSource, role: str) -> tuple[dict[str, list[Turn]], str]:
    """The turns, and what to call their source in a message."""
    if isinstance(source, str | PathLike):
        return by_recording(read_rttm(source)), str(source)
    return by_recording(Turn(*turn) for turn in source), f"the {role}"


def _require_common(names: Mapping, source: str, known: Mapping, reference: str) -> None:
    if not names.keys() & known.keys():
        raise SreError(
            f"{source} names {examples(names)}, but {reference} names {examples(known)}: "
            "give the recordings the same ids"
        )
