"""Models with their rows ready in every part, which tests pass a block at a time."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.notices import warn_once
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.calibration import Calibrator
from sre.scoring.driver import model_cuts, model_names, rival_sets, rows_by_model
from sre.scoring.known_speakers import bayes_rule
from sre.scoring.model_rows import KeptRows, ModelRows
from sre.system.part import Part, split_parts

log = logging.getLogger(__name__)

LACKING = "lacking parts"  # a label: the fingerprints, joined by +, for which a cut has only zeros
SAME_CUT = 1e-3  # of a vector's length; the size of a batch changes its last digits
SAMPLED_NUMBERS = 16  # of a part's vector, which are enough to know it again


class Enrolment:
    """A trial is scored with the parts that both its model and its test have.

    `cuts` hold the parts' vectors side by side. `models` are some of their speakers or cuts, and by
    default all the speakers. With `out_of_set`, each model is weighed against all the others.
    `kept` has rows that need not be made again, by the part's name.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        calibrator: Calibrator | None,
        cuts: Vectors,
        models: list[str] | None = None,
        out_of_set: float | None = None,
        kept: Mapping[str, KeptRows] | None = None,
    ) -> None:
        if out_of_set is not None and calibrator is None:
            raise SreError("known_speakers.out_of_set needs a calibrated model")
        self.parts, self.calibrator, self.out_of_set = parts, calibrator, out_of_set
        self.models = sorted(set(_owners(cuts))) if models is None else models
        self._rivals = [] if out_of_set is None else rival_sets(cuts, self.models)
        names = [name for rivals in self._rivals for name in rivals] or self.models

        self._rows: dict[int, ModelRows] = {}
        held: dict[str, tuple[int, ...]] = dict.fromkeys(names, ())
        vectors = {
            at: _without_lacking(own) for at, own in _by_place(cuts, parts).items() if len(own)
        }
        for at, own in vectors.items():
            known = {*own.ids, *_owners(own)} if len(own) < len(cuts) else held
            present = [name for name in names if name in known]
            if present and (scorer := parts[at].scorer):
                self._rows[at] = scorer.enrol(own, present, (kept or {}).get(parts[at].name))
                held.update((name, (*held[name], at)) for name in present)
        self._models_with: dict[tuple[int, ...], set[str]] = {}
        for name, places in held.items():
            self._models_with.setdefault(places, set()).add(name)
        self._measured = _measured(cuts, vectors.get(0))
        self._sampled = {at: own.with_array(_sampled(own)) for at, own in vectors.items()}

    @property
    def parts_in_use(self) -> list[Part]:
        """Those that tests need vectors for."""
        return [self.parts[at] for at in self._rows]

    def model_rows(self, part: int) -> dict[str, Array]:
        """Of the models that have this part."""
        names = (it for held, models in self._models_with.items() if part in held for it in models)
        return {name: self._rows[part].row(name) for name in sorted(names)}

    def cuts_of(self, model: str) -> Vectors:
        """The cuts whose quality measures stand for a model."""
        return model_cuts(self._measured, [model])[0]

    def holds_copy(self, model: str, test: Vectors) -> bool:
        """Whether one of the model's cuts has the very vector of this one test."""
        for at, own in _by_place(test, self.parts).items():
            if cuts := self._sampled.get(at):
                vector, rows = _sampled(own)[0], rows_by_model(cuts).get(model, [])
                distances = np.linalg.norm(cuts.array[rows] - vector, axis=1)
                if (distances < SAME_CUT * np.linalg.norm(vector)).any():
                    return True
        return False

    def score(self, tests: Vectors, trials: Trials) -> Array:
        """(trials,) float32. `tests` hold parts side by side, in the order of `trials.tests`."""
        vectors = _by_place(tests, self.parts)
        if self.out_of_set is None:
            return self._each_with_its_parts(vectors, trials)
        rows: dict[str, Array] = {}
        for rivals in self._rivals:
            llrs = self._each_with_its_parts(vectors, Trials(rivals, trials.tests))
            weighed = bayes_rule(llrs.reshape(len(rivals), -1), self.out_of_set)
            rows.update(zip(rivals, weighed, strict=True))
        matrix = np.stack([rows[name] for name in trials.models])
        return matrix.ravel() if trials.pairs is None else matrix[trials.pairs]

    def _each_with_its_parts(self, tests: dict[int, Vectors], trials: Trials) -> Array:
        if len(self._models_with) == 1:
            return self._fused(next(iter(self._models_with)), tests, trials)
        values = np.empty(len(trials), np.float32)
        for places, models in self._models_with.items():
            some, kept = trials.among(models, set(trials.tests))
            if len(some):
                values[kept] = self._fused(places, tests, some)
        return values

    def _fused(self, held: tuple[int, ...], tests: dict[int, Vectors], trials: Trials) -> Array:
        places = [at for at in held if at in tests]
        if not places:
            raise different_parts()
        if len(places) < sum(part.scorer is not None for part in self.parts):
            warn_once(
                log,
                "scoring with the %s alone: the whole system is more accurate, and needs vectors "
                "from `sre extract --part all` or speakers enrolled with this model",
                f"part{'s' * (len(places) > 1)} {', '.join(self.parts[at].name for at in places)}",
            )
        scores = [self._rows[at].score(tests[at], trials) for at in places]
        if self.calibrator is None:
            return scores[0] if len(scores) == 1 else np.mean(scores, axis=0)
        measured = tests[0] if 0 in tests else without_numbers(tests[places[0]])
        return self.calibrator.for_parts(places).apply(scores, self._measured, measured, trials)


def different_parts() -> SreError:
    """For two sets of vectors that no part can compare."""
    return SreError("the two sets of vectors are from different parts: extract with --part all")


def without_numbers(vectors: Vectors) -> Vectors:
    """The ids, labels and quality measures alone."""
    return vectors.with_array(np.empty((len(vectors), 0), np.float32))


def _by_place(vectors: Vectors, parts: Sequence[Part]) -> dict[int, Vectors]:
    own = split_parts(vectors, parts)
    return {at: own[part.name] for at, part in enumerate(parts) if part.name in own}


def _sampled(vectors: Vectors) -> Array:
    return vectors.array[:, :: max(vectors.dimension // SAMPLED_NUMBERS, 1)].copy()


def _owners(cuts: Vectors) -> list[str]:
    return model_names(cuts.ids, cuts.label("speaker").tolist())


def _without_lacking(cuts: Vectors) -> Vectors:
    """Of one part's vectors, those that are real."""
    if LACKING not in cuts.labels:
        return cuts
    lacking = np.char.find(cuts.labels[LACKING], str(cuts.fingerprint)) >= 0
    return cuts.take(~lacking) if lacking.any() else cuts


def _measured(cuts: Vectors, first_part: Vectors | None) -> Vectors:
    """The cuts as calibration sees them, which estimates some measures from the first part.

    Of a speaker's cuts only those with the most parts count, or one second with the best part
    would be trusted like all the older audio together.
    """
    whole = first_part is not None and len(first_part) == len(cuts)
    measured = cuts.with_array(first_part.array.copy()) if first_part and whole else None
    measured = measured or without_numbers(cuts)
    if LACKING not in cuts.labels:
        return measured
    lacks, speakers = np.char.str_len(cuts.labels[LACKING]), Groups.of(_owners(cuts))
    least = np.full(len(speakers), lacks.max())
    np.minimum.at(least, speakers.index, lacks)
    counted = np.where(lacks == least[speakers.index], cuts.label("speaker"), "")
    return replace(measured, labels=cuts.labels | {"speaker": counted})
