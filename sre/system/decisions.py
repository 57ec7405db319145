"""From log likelihood ratios to answers."""

import math
from dataclasses import dataclass

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array

# The strength of the evidence, below each likelihood ratio.
STRENGTHS = ((2, "no real"), (10, "weak"), (100, "moderate"), (1e4, "strong"))


@dataclass(frozen=True)
class Verdict:
    """From an uncalibrated model, `llr` is a bare score and there is no decision."""

    llr: float  # natural log of how much likelier the audio is from one speaker than from two
    same_speaker: bool | None
    calibrated: bool
    threshold: float  # on `llr`, for the prior and costs
    enroll_seconds: float | None  # of speech
    test_seconds: float | None

    def __bool__(self) -> bool:
        """So that `if system.verify(a, b):` does not accept everyone."""
        if self.same_speaker is None:
            raise SreError("an uncalibrated model makes no decision: compare `llr` to a threshold")
        return self.same_speaker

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


def bayes_threshold(prior: float, miss_cost: float, false_alarm_cost: float) -> float:
    if not (0 < prior < 1 and 0 < miss_cost < math.inf and 0 < false_alarm_cost < math.inf):
        raise SreError("the prior must lie between 0 and 1, and the costs above 0")
    return math.log((1 - prior) * false_alarm_cost / (prior * miss_cost))


def identification(
    test: str, speakers: list[str], scores: Array, calibrated: bool, out_of_set: float, top: int
) -> Identification:
    """The enrolled speakers share the prior that `out_of_set` leaves."""
    best = np.argsort(-scores, kind="stable")[:top]
    if not calibrated:
        return Identification(
            test, None, [Match(speakers[i], float(scores[i]), None) for i in best]
        )
    joint = scores.astype(float) + math.log((1 - out_of_set) / len(speakers))
    nobody = math.log(out_of_set) if out_of_set else -math.inf
    posteriors = np.exp(joint - np.logaddexp(np.logaddexp.reduce(joint), nobody))
    matches = [Match(speakers[i], float(scores[i]), float(posteriors[i])) for i in best]
    return Identification(test, matches[0].speaker if joint[best[0]] > nobody else None, matches)
