"""The `verify` and `identify` jobs, from data to the scores that `decisions` turns into answers."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.data import read_data
from sre.io.speaker_file import SpeakerStore
from sre.system.decisions import Identification, Verdict, identification
from sre.system.enrolled_cuts import known_speakers
from sre.system.enrolment import Enrolment, without_numbers
from sre.system.part import models_compete, require_scorers
from sre.system.several_talkers import (
    any_talker,
    by_id,
    crowded_tests,
    enrol,
    enrolment_cuts,
    identify_talkers,
    main_talkers,
    talker_scores,
)
from sre.system.shared_audio import SharedAudio
from sre.system.sources import (
    Cuts,
    Reader,
    StoredVectors,
    can_share_audio,
    ids_and_speakers,
    listed_sources,
    shared_parts,
)

if TYPE_CHECKING:
    from sre.system.system import System

log = logging.getLogger(__name__)

ANYONE = "enrolled"  # the name of the one speaker that `verify` is given
SCORES_AT_ONCE = 1 << 22
TESTS_AT_ONCE = 512
SEVERAL = "The test holds {} talkers, and the answer is whether the speaker is one of them."
SAME_RECORDING = "Both sides hold the same recording, which matches itself whoever speaks in it."
SHARED = "About {:.0f} s of the test, such as an announcement, is in the enrolment too"


@dataclass(frozen=True)
class Ready:
    """A gallery's speakers, as they last from one call to the next."""

    enrolment: Enrolment
    printed_in: SpeakerStore | None

    def shared_audio(self, reader: Reader, tests: Cuts) -> SharedAudio | None:
        """None if either side is only vectors."""
        if self.printed_in is None or not isinstance(tests, list):
            return None
        return SharedAudio(reader, self.printed_in)


def verify_data(
    reader: Reader, enroll: Any, speaker: str | None, test: Any, threshold: float
) -> Verdict:
    """The speaker of all of `enroll`, or the named one of it, against one test."""
    system = reader.system
    require_scorers(system.parts)
    if speaker is None:
        cuts, speaker = _one_speaker([reader.enrolment(it) for it in listed_sources(enroll)])
    else:
        cuts, speaker = _named_speaker(reader, enroll, speaker)
    faults: list[str] = []
    mixed: list[str] = []
    sides = main_talkers(system, cuts, mixed, or_whole=True), _one_test(reader, test)
    heard = can_share_audio(*sides)
    enrolled, tests = reader.vectors(shared_parts(system.parts, *sides), sides, faults, heard)
    _require_usable(faults)
    shared = SharedAudio(reader, enrolled) if heard else None
    enrolment = enrol(system, enrolled, [speaker])
    return _verdict(reader, enrolment, shared, speaker, sides[1], tests, threshold, mixed)


def verify_enrolled(
    reader: Reader, ready: Ready, speaker: str, test: Any, threshold: float
) -> Verdict:
    """One of a gallery's speakers against one test."""
    faults: list[str] = []
    cut = _one_test(reader, test)
    shared = ready.shared_audio(reader, cut)
    (tests,) = reader.vectors(ready.enrolment.parts_in_use, [cut], faults, bool(shared))
    _require_usable(faults)
    return _verdict(reader, ready.enrolment, shared, speaker, cut, tests, threshold)


def identify_job(
    system: System, enroll: Any, test: Any, top: int, out_of_set: float, allow_pipes: bool
) -> Callable[[list[str]], Iterator[Identification]]:
    """For `stream`. `enroll` is data, or a gallery that is `Ready`."""
    if not 0 <= out_of_set < 1 or top < 1:
        raise SreError("out_of_set must be from 0 to below 1, and top at least 1")
    require_scorers(system.parts)

    def answers(faults: list[str]) -> Iterator[Identification]:
        with Reader(system, allow_pipes) as reader:
            tests = reader.tests(test)
            enrolment, shared = _enrolled(reader, enroll, tests, faults)
            if enrolment is None:
                return
            speakers, calibrator = enrolment.models, enrolment.calibrator
            usual = (calibrator.stranger, calibrator.margin) if calibrator else ()
            size = int(np.clip(SCORES_AT_ONCE // len(speakers), 1, TESTS_AT_ONCE))
            parts, audio = enrolment.parts_in_use, by_id(tests)
            for block, heard in reader.heard_blocks(parts, tests, size, faults, bool(shared)):
                matrix = enrolment.score(block, trials := Trials(speakers, block.ids))
                before = matrix.copy()
                if shared:
                    shared.correct(matrix, enrolment, heard, trials)
                unshared = (matrix == before).reshape(-1, len(block)).all(axis=0)
                voices = crowded_tests(
                    system, enrolment, audio, without_numbers(block).take(unshared)
                )
                for name, scores in zip(block.ids, matrix.reshape(-1, len(block)).T, strict=True):
                    if name in voices:
                        yield identify_talkers(name, enrolment, voices[name], out_of_set, top)
                    else:
                        yield identification(
                            name, speakers, scores, bool(calibrator), out_of_set, top, *usual
                        )

    return answers


def _enrolled(
    reader: Reader, enroll: Any, tests: Cuts, faults: list[str]
) -> tuple[Enrolment | None, SharedAudio | None]:
    """Neither, if no cut is usable."""
    if isinstance(enroll, Ready):
        shared = enroll.shared_audio(reader, tests) if reader.omits_shared_audio else None
        return enroll.enrolment, shared
    cuts, heard = enrolment_cuts(reader, enroll, tests, faults, listen=reader.omits_shared_audio)
    if not len(cuts):
        return None, None
    return enrol(reader.system, cuts), SharedAudio(reader, cuts) if heard else None


def _verdict(
    reader: Reader,
    enrolment: Enrolment,
    shared: SharedAudio | None,
    speaker: str,
    cut: Cuts,
    tests: StoredVectors,
    threshold: float,
    mixed: Sequence[str] = (),
) -> Verdict:
    test, calibrated = tests.take(), enrolment.calibrator is not None
    scores = enrolment.score(test, trial := Trials([speaker], test.ids))
    overlap = next(shared.overlaps(scores, tests.heard, trial), None) if shared else None
    copied = enrolment.holds_copy(speaker, test) or (overlap and overlap.same_recording)
    doubts, remarks = [SAME_RECORDING] if copied else [], []
    if shared and overlap and not overlap.same_recording:
        found = SHARED.format(sum(end - start for start, end in overlap.test.omitted))
        if not reader.omits_shared_audio:
            doubts.append(f"{found}, and a model with no voice detector cannot leave that out.")
        elif rest := shared.retrials(enrolment, [overlap]):
            enrolment, speaker, test = rest.enrolment, rest.trials.models[0], rest.tests
            scores = enrolment.score(test, rest.trials)
            remarks.append(f"{found}, and that shared audio was left out.")
        else:
            doubts.append(f"{found}, and one side has no other speech.")
            scores[:] = 0
    else:  # a shared announcement would count as a talker, and match itself
        doubts += [f"The enrolment {it}." for it in mixed]
        for voices in crowded_tests(reader.system, enrolment, by_id(cut), test).values():
            each = talker_scores(enrolment, voices, [speaker])
            scores, test = any_talker(each, calibrated), voices.take(each.argmax(axis=1))
            remarks.append(SEVERAL.format(len(voices)))
    seconds = _seconds(enrolment.cuts_of(speaker)), _seconds(test)
    return Verdict.of(float(scores[0]), calibrated, threshold, seconds, doubts, remarks)


def _seconds(vectors: Vectors) -> float | None:
    total = float(np.sum(vectors.quality.get("duration", np.nan)))
    return round(total, 2) if np.isfinite(total) else None


def _require_usable(faults: list[str]) -> None:
    if faults:
        raise SreError("; ".join(faults))


def _one_test(reader: Reader, test: Any) -> Cuts:
    tests = reader.tests(test)
    if len(tests) != 1:
        raise SreError(f"verify takes one test recording, not {len(tests)}: use `sre score`")
    return tests


def _named_speaker(reader: Reader, enroll: Any, speaker: str) -> tuple[Cuts, str]:
    """The cuts that this speaker's score depends on, and the name as they spell it."""
    compete, sources = models_compete(reader.system.parts), listed_sources(enroll)
    cuts = reader.enrolment(sources, None if compete else speaker)
    owners = [owner or name for name, owner in zip(*ids_and_speakers(cuts), strict=True)]
    source = sources[0] if len(sources) == 1 and isinstance(sources[0], str) else "the enrolment"
    (speaker,) = known_speakers([speaker], sorted(set(owners)), source)
    if compete or set(owners) == {speaker}:
        return cuts, speaker
    rows = np.flatnonzero(np.array(owners) == speaker)
    own = (
        [cuts[row] for row in rows] if isinstance(cuts, list) else StoredVectors.of(cuts.take(rows))
    )
    return own, speaker


def _one_speaker(pieces: list[Cuts]) -> tuple[Cuts, str]:
    """Files in different folders may share an id, and a speaker's subfolders look like speakers."""
    names = sorted({name for piece in pieces for name in ids_and_speakers(piece)[1] if name})
    several = f"the enrolment has {len(names)} speakers ({examples(names)})"
    if all(isinstance(piece, list) for piece in pieces):
        if len(names) > 1:
            log.warning("%s, who are taken to be one: --speaker picks one of them", several)
        cuts = [cut for piece in pieces if isinstance(piece, list) for cut in piece]
        once = {(cut.audio, cut.channel, cut.start, cut.end): cut for cut in cuts}.values()
        return [replace(cut, labels={**cut.labels, "speaker": ANYONE}) for cut in once], ANYONE
    if len(names) > 1:
        raise SreError(f"{several}: pick one with --speaker, or use `sre identify`")
    if len(pieces) == 1 and isinstance(pieces[0], StoredVectors) and pieces[0].printed_in:
        return pieces[0], names[0]
    vectors = read_data([it if isinstance(it, list) else it.take() for it in pieces])
    assert isinstance(vectors, Vectors)
    labels = {**vectors.labels, "speaker": np.full(len(vectors), ANYONE)}
    return StoredVectors.of(replace(vectors, labels=labels)), ANYONE
