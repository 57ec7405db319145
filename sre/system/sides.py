"""The vectors of both sides of some trials, and their scores from all the parts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.embedders.base import untrained
from sre.frontend.speech import SpeechFinder
from sre.io.data import Data
from sre.scoring.calibration import Calibrator
from sre.scoring.driver import model_names, resolve_trials, rival_sets
from sre.scoring.known_speakers import bayes_rule
from sre.system.extraction import extract_vectors
from sre.system.part import Part, split_parts

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sides:
    parts: Sequence[Part]
    calibrator: Calibrator | None
    enroll: list[Vectors]  # for each part
    test: list[Vectors]
    faults: list[str]  # of the cuts that are left out

    @classmethod
    def of(
        cls,
        speech: SpeechFinder | None,
        parts: Sequence[Part],
        calibrator: Calibrator | None,
        enroll: Data,
        test: Data,
    ) -> "Sides":
        """Extracts whichever sides are audio."""
        if not all(part.scorer for part in parts):
            raise untrained("back-end")
        given = [
            split_parts(it, parts) if isinstance(it, Vectors) else None for it in (enroll, test)
        ]
        held = [part for part in parts if all(part.name in it for it in given if it is not None)]
        if len(held) < len(parts):
            parts, calibrator = _one_part(held, calibrator if held[:1] == parts[:1] else None)

        audio = [it if isinstance(it, list) else [] for it in (enroll, test)]
        sides = [[it[part.name] for part in parts] if it else [] for it in given]
        if not any(audio):
            return cls(parts, calibrator, sides[0], sides[1], [])
        extracted = extract_vectors(speech, parts, audio[0] + audio[1])
        enrolled = int(extracted.good[: len(audio[0])].sum())
        return cls(
            parts,
            calibrator,
            sides[0] or [vectors.take(slice(enrolled)) for vectors in extracted.vectors],
            sides[1] or [vectors.take(slice(enrolled, None)) for vectors in extracted.vectors],
            extracted.faults,
        )

    def all_pairs(self) -> Trials:
        return resolve_trials(None, *ids_and_speakers(self.enroll[0]), self.test[0].ids)

    def usable(self, trials: Trials) -> tuple[Trials, Array | None]:
        """The trials that the bad cuts leave, and a mask of them unless they are all."""
        if not self.faults:
            return trials, None
        ids, speakers = ids_and_speakers(self.enroll[0])
        return trials.among({*ids, *model_names(ids, speakers)}, set(self.test[0].ids))

    def scores(self, trials: Trials, out_of_set: float | None = None) -> Array:
        """With `out_of_set`, each model is weighed against all that are enrolled."""
        if not len(trials):
            return np.empty(0, np.float32)
        if out_of_set is not None:
            return self._against_known_speakers(trials, out_of_set)
        part_scores = [
            part.scorer.score(enroll, test, trials)
            for part, enroll, test in zip(self.parts, self.enroll, self.test, strict=True)
            if part.scorer
        ]
        if self.calibrator:
            return self.calibrator.apply(part_scores, self.enroll[0], self.test[0], trials)
        return part_scores[0] if len(part_scores) == 1 else np.mean(part_scores, axis=0)

    def _against_known_speakers(self, trials: Trials, out_of_set: float) -> Array:
        if self.calibrator is None:
            raise SreError("known_speakers.out_of_set needs a calibrated model")
        rows: dict[str, Array] = {}
        for rivals in rival_sets(self.enroll[0], trials.models):
            llrs = self.scores(Trials(rivals, trials.tests)).reshape(len(rivals), -1)
            rows.update(zip(rivals, bayes_rule(llrs, out_of_set), strict=True))
        matrix = np.stack([rows[name] for name in trials.models])
        return matrix.ravel() if trials.pairs is None else matrix[trials.pairs]


def ids_and_speakers(data: Data) -> tuple[list[str], list[str]]:
    if isinstance(data, Vectors):
        return data.ids, data.label("speaker").tolist()
    return [cut.id for cut in data], [cut.labels.get("speaker", "") for cut in data]


def _one_part(
    held: Sequence[Part], calibrator: Calibrator | None
) -> tuple[Sequence[Part], Calibrator | None]:
    """For vectors from only some parts of a fusion. The first part has a calibration of its own."""
    if not held:
        raise SreError("the two sets of vectors are from different parts: extract with --part all")
    log.warning(
        "scoring with the part %s alone: `sre extract --part all` gives vectors for the whole "
        "system, which is more accurate",
        held[0].name,
    )
    return held[:1], calibrator and calibrator.for_parts([0])
