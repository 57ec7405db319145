"""Scores for recordings that may hold several talkers."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import Segment, StoredFeatures
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.audio import describe
from sre.io.folders import require_speaker_folders
from sre.io.speech_labels import LABEL, as_label
from sre.system.decisions import Identification, identification
from sre.system.diarizer import LEAST_PLAIN, Diarizer, Talkers
from sre.system.enrolment import Enrolment
from sre.system.part import Part
from sre.system.sources import (
    NO_VECTORS,
    Cuts,
    Reader,
    StoredVectors,
    can_share_audio,
    shared_parts,
)

if TYPE_CHECKING:
    from sre.system.system import System

log = logging.getLogger(__name__)

MAIN_SHARE = 2 / 3  # of the speech
ALSO_THEIRS = 0.5  # of the best talker's log ratio; a voice may have been taken for two talkers


def require_audio(tests: Cuts) -> list[Segment]:
    if not isinstance(tests, list):
        raise SreError("a vector has blended its recording's talkers: give the tests as audio")
    return list(by_id(tests).values())


def with_voices(
    diarizer: Diarizer, cuts: list[Segment], faults: list[str]
) -> Iterator[tuple[Segment, Talkers]]:
    """`Diarizer.each`, where a cut in which nobody talks is a fault."""
    for cut, talkers in diarizer.each(cuts, faults):
        if talkers.voices:
            yield cut, talkers
        else:
            faults.append(f"{describe(cut)}: no speech")


def talker_scores(enrolment: Enrolment, voices: Vectors, models: list[str]) -> Array:
    """(models, voices)"""
    return enrolment.score(voices, Trials(models, voices.ids)).reshape(len(models), -1)


def any_talker(scores: Array, calibrated: bool) -> Array:
    """(models, talkers) scores to (models,) for being any of them."""
    return _any_of_runs(scores.ravel(), np.full(len(scores), scores.shape[1]), calibrated)


def _any_of_runs(scores: Array, counts: Array, calibrated: bool) -> Array:
    """A voice that is there is as likely to be each talker. Bare scores have only a best."""
    firsts = counts.cumsum() - counts
    if not calibrated:
        return np.maximum.reduceat(scores, firsts)
    return np.logaddexp.reduceat(scores, firsts) - np.log(counts, dtype=np.float32)


def enrolment_cuts(
    reader: Reader, enroll: Any, tests: Cuts, faults: list[str], *, listen: bool = False
) -> tuple[StoredVectors, bool]:
    """The vectors of `enroll`'s main talkers, with the parts that `tests` have.

    The flag says whether they can be searched for shared audio, which `listen` asks for.
    """
    system, given = reader.system, reader.enrolment(enroll)
    require_speaker_folders(given)
    given = main_talkers(system, given, faults)
    heard = listen and can_share_audio(given, tests)
    (cuts,) = reader.vectors(shared_parts(system.parts, given, tests), [given], faults, heard)
    return cuts, heard


def enrol(system: System, cuts: StoredVectors, models: list[str] | None = None) -> Enrolment:
    """The named models, or all the speakers, with the system's own scoring."""
    return Enrolment(system.parts, system.calibrator, cuts.take(), models, kept=cuts.model_rows)


def enrol_data(reader: Reader, enroll: Any, tests: Cuts, faults: list[str]) -> Enrolment | None:
    """All the speakers of `enroll`. None if no cut is usable."""
    cuts, _ = enrolment_cuts(reader, enroll, tests, faults)
    return enrol(reader.system, cuts) if len(cuts) else None


def crowded(
    system: System, cuts: Sequence[Segment], voice_parts: Sequence[Part] = ()
) -> Iterator[tuple[Segment, Talkers]]:
    """The cuts that plainly hold several talkers. Only a model trained for windows can tell.

    Where the user has marked a cut's speech, it is taken to be one person's.
    """
    plain = (it for it in cuts if LABEL not in it.labels)
    unmarked = [it for it in plain if not isinstance(it.audio, StoredFeatures)]
    if unmarked and any(part.windows for part in system.parts):
        diarizer = replace(Diarizer.of(system, voice_parts), only_plain=True)
        for cut, talkers in diarizer.each(unmarked, []):  # extraction names the bad ones
            if talkers.count > 1:
                yield cut, talkers


def main_talkers(system: System, cuts: Cuts, faults: list[str], *, or_whole: bool = False) -> Cuts:
    """Cuts to enrol. Of one with several talkers, only the main one stays.

    Without a main one the cut is a fault, and is left out unless `or_whole`.
    """
    if not isinstance(cuts, list):
        return cuts
    changed: dict[int, Segment | None] = {}
    for cut, talkers in crowded(system, cuts):
        main, share = talkers.seconds.argmax(), talkers.seconds.max() / talkers.seconds.sum()
        found = f"{describe(cut)} holds {talkers.count} talkers"
        if share < MAIN_SHARE:
            changed[id(cut)] = cut if or_whole else None
            faults.append(
                f"{found}, and none is plainly the main one: enrol one talker's turns from `sre "
                "diarize`, or a span of it"
            )
        else:
            log.warning("%s: only the one who speaks for %.0f%% is enrolled", found, 100 * share)
            spans = talkers.spans[talkers.owners == main] - cut.start
            changed[id(cut)] = replace(cut, labels={**cut.labels, LABEL: as_label(spans)})
    return [kept for cut in cuts if (kept := changed.get(id(cut), cut))]


def by_id(tests: Cuts) -> dict[str, Segment]:
    """Those that are audio."""
    return {cut.id: cut for cut in tests} if isinstance(tests, list) else {}


def crowded_tests(
    system: System, enrolment: Enrolment, tests: Mapping[str, Segment], block: Vectors
) -> dict[str, Vectors]:
    """The talkers' voices for those of a block of test vectors that have blended several."""
    seconds = block.quality.get("duration", np.zeros(len(block)))
    long = (name for name, own in zip(block.ids, seconds, strict=True) if own >= LEAST_PLAIN)
    cuts = [tests[name] for name in long if name in tests]
    found = crowded(system, cuts, enrolment.parts_in_use)
    return {cut.id: it.voices for cut, it in found if it.voices and len(it.voices) > 1}


def identify_talkers(
    name: str, enrolment: Enrolment, voices: Vectors, out_of_set: float, top: int
) -> Identification:
    """Each match is for being one of the talkers, so the probabilities may sum to more than 1."""
    models, calibrated = enrolment.models, enrolment.calibrator is not None
    scores = talker_scores(enrolment, voices, models)
    whole = identification(name, models, any_talker(scores, calibrated), False, out_of_set, top)
    if not calibrated:
        return replace(whole, talkers=len(voices))
    absent = dict.fromkeys(models, 1.0)
    for own in scores.T:
        for match in identification(name, models, own, True, out_of_set, len(models)).matches:
            absent[match.speaker] *= 1 - (match.probability or 0)
    matches = [replace(it, probability=1 - absent[it.speaker]) for it in whole.matches]
    best = matches[0].speaker
    return Identification(name, best if absent[best] < 0.5 else None, matches, len(voices))


@dataclass(frozen=True)
class Crowd:
    """The talkers of some tests, each of whom is scored as a test of its own."""

    voices: StoredVectors
    rows: dict[str, range]  # of each usable test

    @classmethod
    def of(cls, system: System, parts: Sequence[Part], tests: Cuts, faults: list[str]) -> Crowd:
        pieces, rows, done = [], {}, 0
        for cut, talkers in with_voices(Diarizer.of(system, parts), require_audio(tests), faults):
            assert talkers.voices
            rows[cut.id] = range(done, done := done + len(talkers.voices))
            pieces.append(replace(talkers.voices, ids=list(map(str, rows[cut.id]))))
        return cls(StoredVectors.of(Vectors.concatenate(pieces or [NO_VECTORS])), rows)

    def score(self, score: Callable[[Trials], Array], calibrated: bool, trials: Trials) -> Array:
        """(trials,) from the `score` of each model against each talker of its test."""
        models, tests = trials.indices()
        if not len(trials):
            return np.empty(0, np.float32)
        starts, stops = np.array(
            [(self.rows[it].start, self.rows[it].stop) for it in trials.tests]
        ).T
        counts = (stops - starts)[tests]
        firsts = counts.cumsum() - counts
        talkers = np.repeat(starts[tests] - firsts, counts) + np.arange(counts.sum())
        pairs = np.repeat(models, counts), talkers.astype(np.int32)
        scores = score(Trials(trials.models, self.voices.cuts.ids, pairs))
        return _any_of_runs(scores, counts, calibrated)
