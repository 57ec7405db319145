"""Scores for recordings that may hold several talkers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.audio import describe
from sre.io.folders import require_speaker_folders
from sre.system.diarizer import Diarizer, Talkers
from sre.system.enrolment import Enrolment
from sre.system.sources import Cuts, Reader, shared_parts

ALSO_THEIRS = 0.5  # of the best talker's log ratio; a voice may have been taken for two talkers


def require_audio(tests: Cuts) -> list[Segment]:
    if not isinstance(tests, list):
        raise SreError("a vector has blended its recording's talkers: give the tests as audio")
    return list({cut.id: cut for cut in tests}.values())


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
    """(models, talkers) to (models,). A voice that is there is as likely to be each talker."""
    if not calibrated:
        return scores.max(axis=1)
    return np.logaddexp.reduce(scores, axis=1) - np.log(scores.shape[1], dtype=scores.dtype)


def enrol_data(reader: Reader, enroll: Any, tests: Cuts, faults: list[str]) -> Enrolment | None:
    """All the speakers of `enroll`, with the parts that `tests` have. None if no cut is usable."""
    system, given = reader.system, reader.enrolment(enroll)
    require_speaker_folders(given)
    (cuts,) = reader.vectors(shared_parts(system.parts, given, tests), [given], faults)
    if not len(cuts):
        return None
    return Enrolment(system.parts, system.calibrator, cuts.take(), kept=cuts.model_rows)
