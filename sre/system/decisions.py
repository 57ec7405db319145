"""From log likelihood ratios to answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array

# The strength of the evidence, below each likelihood ratio.
STRENGTHS = ((2, "no real"), (10, "weak"), (100, "moderate"), (1e4, "strong"))
TOO_CLOSE = 3  # a likelihood ratio within this factor of the threshold decides nothing
TOO_SHORT = 1.0  # seconds of speech

Decision = Literal["same speaker", "different speakers", "cannot tell"]


@dataclass(frozen=True)
class Verdict:
    """The answer of `verify`, which is true only for the decision "same speaker".

    From an uncalibrated model, `llr` is a bare score and the decision is "cannot tell".
    """

    llr: float  # natural log of how much likelier the audio is from one speaker than from two
    same_speaker: bool | None  # whether `llr` is above the threshold, whatever the doubts
    calibrated: bool
    threshold: float  # on `llr`, for the prior and costs
    enroll_seconds: float | None  # of speech
    test_seconds: float | None
    decision: Decision
    notes: list[str]  # sentences: why it cannot tell, and then what else bears on the answer

    @classmethod
    def of(
        cls,
        llr: float,
        calibrated: bool,
        threshold: float,
        seconds: tuple[float | None, float | None] = (None, None),
        doubts: Sequence[str] = (),
        remarks: Sequence[str] = (),
    ) -> Verdict:
        """Any of the `doubts` makes the decision "cannot tell". `remarks` only join the notes."""
        doubts = [*doubts, *_shortages(seconds)]
        if not calibrated:
            doubts.append("The model is uncalibrated, so its scores have no threshold.")
        elif abs(llr - threshold) < math.log(TOO_CLOSE):
            doubts.append(f"The ratio is within a factor of {TOO_CLOSE} of the threshold.")
        same = llr > threshold if calibrated else None
        decision: Decision = (
            "cannot tell" if doubts else "same speaker" if same else "different speakers"
        )
        return cls(llr, same, calibrated, threshold, *seconds, decision, [*doubts, *remarks])

    def __bool__(self) -> bool:
        """So that `if system.verify(a, b):` accepts only the decision "same speaker"."""
        if self.same_speaker is None:
            raise SreError("an uncalibrated model makes no decision: compare `llr` to a threshold")
        return self.decision == "same speaker"

    @property
    def words(self) -> str:
        if not self.calibrated:
            return "the model is uncalibrated, so this score is no likelihood ratio"
        ratio = math.exp(min(abs(self.llr), 50))
        strength = next((name for limit, name in STRENGTHS if ratio < limit), "very strong")
        if ratio < 1.05:
            return "no support for either answer"
        favoured = "the same speaker" if self.llr > 0 else "different speakers"
        odds = f"{float(f'{ratio:.2g}'):,g}" if ratio < 9e5 else "about a million or more"
        return f"{strength} support for {favoured} ({odds} to 1)"


def _shortages(seconds: tuple[float | None, float | None]) -> list[str]:
    return [
        f"The {side} is too short: it has {own:.2f} s of speech, and {TOO_SHORT:g} s is the least."
        for side, own in zip(("enrolment", "test"), seconds, strict=True)
        if own is not None and own < TOO_SHORT
    ]


@dataclass(frozen=True)
class Match:
    speaker: str
    llr: float
    probability: float | None  # None from an uncalibrated model


@dataclass(frozen=True)
class Identification:
    test: str
    speaker: str | None  # None: probably nobody enrolled, or an uncalibrated model cannot tell
    matches: list[Match]  # the best first
    talkers: int = 1  # if there are plainly more, each match is for being one of them


def bayes_threshold(prior: float, miss_cost: float, false_alarm_cost: float) -> float:
    if not (0 < prior < 1 and 0 < miss_cost < math.inf and 0 < false_alarm_cost < math.inf):
        raise SreError("the prior must lie between 0 and 1, and the costs above 0")
    return math.log((1 - prior) * false_alarm_cost / (prior * miss_cost))


def identification(
    test: str,
    speakers: list[str],
    scores: Array,
    calibrated: bool,
    out_of_set: float,
    top: int,
    stranger: float | None = None,
    margin: float = 0.0,
) -> Identification:
    """The enrolled speakers share the prior that `out_of_set` leaves.

    `stranger` is the usual log ratio of two different speakers. Where the other enrolled speakers
    score above it, everyone sounds alike in this domain, and the probabilities allow for that.
    Where they score below it, the ratios' `margin` of caution was not needed, and is given back.
    """
    best = np.argsort(-scores, kind="stable")[:top]
    if not calibrated:
        return Identification(
            test, None, [Match(speakers[i], float(scores[i]), None) for i in best]
        )
    joint = scores.astype(float) + math.log((1 - out_of_set) / len(speakers))
    if stranger is not None and len(others := np.delete(scores, best[0])):
        excess = min(float(others.mean()), 0) - stranger  # one above 0 may be enrolled twice
        excess *= len(others) / (len(others) + 1)
        joint -= max(excess, -margin)
    nobody = math.log(out_of_set) if out_of_set else -math.inf
    posteriors = np.exp(joint - np.logaddexp(np.logaddexp.reduce(joint), nobody))
    matches = [Match(speakers[i], float(scores[i]), float(posteriors[i])) for i in best]
    return Identification(test, matches[0].speaker if joint[best[0]] > nobody else None, matches)
