"""The `find` job: whether and when enrolled voices talk in recordings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.system.decisions import bayes_threshold
from sre.system.diarizer import Diarizer, Talkers
from sre.system.enrolment import Enrolment
from sre.system.part import require_scorers
from sre.system.several_talkers import (
    ALSO_THEIRS,
    any_talker,
    enrol_data,
    require_audio,
    talker_scores,
    with_voices,
)
from sre.system.sources import Reader
from sre.system.streams import FailOrSkip, require_on_bad, stream

if TYPE_CHECKING:
    from sre.system.system import System


@dataclass(frozen=True)
class Presence:
    """Whether one enrolled voice is in one recording.

    From an uncalibrated model, `llr` is the best talker's score, and nothing is decided.
    """

    speaker: str
    llr: float  # natural log of how much likelier the recording is with this voice than without
    present: bool | None
    spans: list[tuple[float, float]]  # when it talks, in seconds; none if it is not present


@dataclass(frozen=True)
class Finding:
    test: str
    talkers: int
    voices: list[Presence]  # of all who are enrolled, the likeliest first


def find_each(
    system: System,
    enroll: Any,
    test: Any,
    *,
    prior: float = 0.5,
    on_bad: FailOrSkip = "fail",
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> Iterator[Finding]:
    """A finding for each test. `prior` is the chance that a given voice is in it."""
    require_on_bad(on_bad)
    require_scorers(system.parts)
    threshold = bayes_threshold(prior, 1, 1)

    def job(faults: list[str]) -> Iterator[Finding]:
        with Reader(system, allow_pipes) as reader:
            tests = require_audio(reader.tests(test))
            if enrolment := enrol_data(reader, enroll, tests, faults):
                diarizer = Diarizer.of(system, enrolment.parts_in_use)
                for cut, talkers in with_voices(diarizer, tests, faults):
                    voices = _presences(enrolment, talkers, threshold)
                    yield Finding(cut.id, talkers.count, sorted(voices, key=lambda it: -it.llr))

    return stream(job, on_bad, jobs, scheduler)


def _presences(enrolment: Enrolment, talkers: Talkers, threshold: float) -> Iterator[Presence]:
    assert talkers.voices
    calibrated = enrolment.calibrator is not None
    scores = talker_scores(enrolment, talkers.voices, enrolment.models)
    numbers, likeliest = np.array(talkers.voices.ids, int), scores.max(axis=0)
    for name, own, llr in zip(
        enrolment.models, scores, any_talker(scores, calibrated), strict=True
    ):
        present = bool(llr > threshold) if calibrated else None
        theirs = own == own.max()
        if calibrated:
            theirs |= (own == likeliest) & (own > ALSO_THEIRS * abs(own.max()))
        spans = talkers.spans[np.isin(talkers.owners, numbers[theirs]) & (present is not False)]
        yield Presence(name, float(llr), present, [(a, b) for a, b in spans.round(2).tolist()])
