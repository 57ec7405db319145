"""A trained system: a speech finder, a list of parts and a calibrator."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from sre.core.errors import BadCuts, SreError, examples
from sre.core.model import Model
from sre.core.trials import Scores, Trials
from sre.core.vectors import Vectors
from sre.frontend.speech import SpeechFinder
from sre.io.bundled import bundled_path
from sre.io.data import Data, read_data
from sre.io.ids import respelled
from sre.io.model_file import load_model, save_model
from sre.scoring.calibration import Calibrator
from sre.scoring.driver import resolve_trials
from sre.system.cluster import computing
from sre.system.decisions import Identification, Verdict, bayes_threshold, identification
from sre.system.extraction import extract_vectors
from sre.system.part import Part, join_parts
from sre.system.settings import ALL_PARTS, SystemSettings
from sre.system.sides import Sides, ids_and_speakers

log = logging.getLogger(__name__)

T = TypeVar("T")
OnBad = Literal["fail", "skip", "neutral"]
BUNDLED = "default.sre"


class System(Model, frozen=True, tag="System"):
    """Wherever a method takes data, that is a path, `(samples, rate)`, vectors, or a list of them.

    Unusable cuts do not stop a job. At its end they raise `BadCuts`, whose `result` holds the rest,
    unless `on_bad` says otherwise.
    """

    parts: list[Part]
    calibrator: Calibrator | None
    settings: SystemSettings
    speech: SpeechFinder | None  # None if it was trained on vectors

    def save(self, path: str | Path) -> None:
        save_model(path, self)

    def extract(
        self,
        data: Any,
        *,
        part: str | None = None,
        on_bad: Literal["fail", "skip"] = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Vectors:
        """The vectors of the first part, of a named one, or of `"all"` side by side."""
        parts = (
            [it for it in self.parts if part in (it.name, ALL_PARTS)] if part else self.parts[:1]
        )
        if not parts:
            names = ", ".join(it.name for it in self.parts)
            raise SreError(f"the model has no part {part!r}: choose from {names}, or all")
        _require_choice(on_bad)
        source = read_data(data, allow_pipes=allow_pipes)
        if isinstance(source, Vectors):
            raise SreError("these are vectors already: extraction needs audio or features")
        with computing(jobs, scheduler):
            extracted = extract_vectors(self.speech, parts, source)
        return settle(join_parts(extracted.vectors), extracted.faults, on_bad)

    def score(
        self,
        enroll: Any,
        test: Any,
        trials: Trials | str | Path | None = None,
        *,
        on_bad: OnBad = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Scores:
        """In `enroll` a speaker is a model. With no trials, every model meets every test."""
        if isinstance(trials, str | Path):
            from sre.io.tables.trials import read_trials

            trials = read_trials(trials)
        _require_choice(on_bad, self.calibrator is not None)
        cuts, tests = (read_data(it, allow_pipes=allow_pipes) for it in (enroll, test))
        (ids, speakers), test_ids = ids_and_speakers(cuts), ids_and_speakers(tests)[0]
        listed = trials
        if listed is not None:
            models = respelled(listed.models, ids + speakers)
            trials = replace(listed, models=models, tests=respelled(listed.tests, test_ids))
        trials = resolve_trials(trials, ids, speakers, test_ids)
        if not len(trials):
            raise SreError("there are no trials to score")
        cuts, tests = self._needed(cuts, tests, trials)
        with computing(jobs, scheduler):
            sides = Sides.of(self.speech, self.parts, self.calibrator, cuts, tests)
            _require_choice(on_bad, sides.calibrator is not None)
            usable, kept = sides.usable(trials)
            values = sides.scores(usable, self.settings.known_speakers.out_of_set)
        calibrated = sides.calibrator is not None
        if not calibrated:
            log.warning("the model is uncalibrated: these scores are not likelihood ratios")
        if on_bad == "neutral" and kept is not None:
            values, scored = np.zeros(len(trials), np.float32), values
            values[kept], usable = scored, trials
        if listed is not None:
            usable = _as_listed(usable, trials, listed)
        return settle(Scores(usable, values, calibrated), sides.faults, on_bad)

    def verify(
        self,
        enroll: Any,
        test: Any,
        *,
        prior: float = 0.5,
        miss_cost: float = 1.0,
        false_alarm_cost: float = 1.0,
        allow_pipes: bool = False,
    ) -> Verdict:
        """Is the speaker of `enroll`, which may be several recordings, the one in `test`?"""
        threshold = bayes_threshold(prior, miss_cost, false_alarm_cost)
        cuts = _one_speaker([read_data(it, allow_pipes=allow_pipes) for it in sources(enroll)])
        tests = read_data(test, allow_pipes=allow_pipes)
        if len(tests) != 1:
            raise SreError(f"verify takes one test recording, not {len(tests)}: use `sre score`")
        with computing():
            sides = Sides.of(self.speech, self.parts, self.calibrator, cuts, tests)
            if sides.faults:
                raise SreError("; ".join(sides.faults))
            llr = float(sides.scores(sides.all_pairs())[0])
        calibrated = sides.calibrator is not None
        seconds = (_seconds(side[0]) for side in (sides.enroll, sides.test))
        return Verdict(
            llr, llr > threshold if calibrated else None, calibrated, threshold, *seconds
        )

    def identify(
        self,
        enroll: Any,
        test: Any,
        *,
        top: int = 3,
        out_of_set: float = 0.5,
        on_bad: Literal["fail", "skip"] = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> list[Identification]:
        """The best matches of each test. `out_of_set` is the prior that it is nobody enrolled."""
        if not 0 <= out_of_set < 1 or top < 1:
            raise SreError("out_of_set must be from 0 to below 1, and top at least 1")
        _require_choice(on_bad)
        cuts, tests = (read_data(it, allow_pipes=allow_pipes) for it in (enroll, test))
        with computing(jobs, scheduler):
            sides = Sides.of(self.speech, self.parts, self.calibrator, cuts, tests)
            trials = sides.all_pairs()
            matrix = sides.scores(trials).reshape(len(trials.models), len(trials.tests))
        calibrated = sides.calibrator is not None
        answers = [
            identification(name, trials.models, scores, calibrated, out_of_set, top)
            for name, scores in zip(trials.tests, matrix.T, strict=True)
            if trials.models
        ]
        return settle(answers, sides.faults, on_bad)

    def adapt(self, data: Any, **options: Any) -> "System":
        """Refit the back-ends and the calibration to other audio. See `adapt_system`."""
        from sre.system.adaptation import adapt_system

        return adapt_system(self, data, **options)

    def _needed(self, cuts: Data, tests: Data, trials: Trials) -> tuple[Data, Data]:
        """Without the audio that no score depends on, which is then neither read nor blamed."""
        compete = self.settings.known_speakers.out_of_set is not None or any(
            part.scorer and part.scorer.models_compete for part in self.parts
        )
        if isinstance(cuts, list) and not compete:
            models = set(trials.models)
            cuts = [cut for cut in cuts if cut.id in models or cut.labels.get("speaker") in models]
        if isinstance(tests, list):
            wanted = set(trials.tests)
            tests = [cut for cut in tests if cut.id in wanted]
        return cuts, tests


def load(path: str | Path | None = None) -> System:
    """A saved system, or with no path the bundled one."""
    return load_model(bundled_path(BUNDLED) if path is None else path, System)


def settle(result: T, faults: list[str], on_bad: str) -> T:
    """Ends a job that met unusable cuts, in the way that `on_bad` asks."""
    failure = BadCuts(faults, result)
    if faults and (on_bad == "fail" or failure.nothing_left):
        raise failure
    for fault in faults:
        log.warning("skipped %s", fault)
    return result


def sources(data: Any) -> list[Any]:
    """The items of a list, or else the one source, which may be `(samples, rate)`."""
    several = isinstance(data, list | tuple) and not any(isinstance(it, Real) for it in data)
    return list(data) if several and data else [data]


def _require_choice(on_bad: str, can_be_neutral: bool = False) -> None:
    if on_bad == "neutral" and not can_be_neutral:
        raise SreError("only the scores of a calibrated model can be neutral: use --on-bad skip")
    if on_bad not in get_args(OnBad):
        raise SreError(f"on_bad is one of {', '.join(get_args(OnBad))}, not {on_bad!r}")


def _as_listed(some: Trials, trials: Trials, listed: Trials) -> Trials:
    """`some` of the respelled `trials`, with the ids as the user's list has them."""
    models = dict(zip(trials.models, listed.models, strict=True))
    tests = dict(zip(trials.tests, listed.tests, strict=True))
    return replace(
        some, models=[models[it] for it in some.models], tests=[tests[it] for it in some.tests]
    )


def _one_speaker(pieces: Sequence[Data]) -> Data:
    """Files in different folders may share an id, and a speaker's subfolders look like speakers."""
    names = sorted({name for piece in pieces for name in ids_and_speakers(piece)[1] if name})
    several = f"the enrolment has {len(names)} speakers ({examples(names)})"
    if all(isinstance(piece, list) for piece in pieces):
        if len(names) > 1:
            log.warning("%s, who are taken to be one: `sre identify` tells them apart", several)
        cuts = [cut for piece in pieces if isinstance(piece, list) for cut in piece]
        once = {(cut.audio, cut.channel, cut.start, cut.end): cut for cut in cuts}.values()
        return [replace(cut, labels={**cut.labels, "speaker": "enrolled"}) for cut in once]
    if len(names) > 1:
        raise SreError(f"{several}: use `sre identify` or `sre score`")
    vectors = read_data(pieces)
    assert isinstance(vectors, Vectors)
    return replace(vectors, labels={**vectors.labels, "speaker": np.full(len(vectors), "enrolled")})


def _seconds(vectors: Vectors) -> float | None:
    total = float(np.sum(vectors.quality.get("duration", np.nan)))
    return round(total, 2) if np.isfinite(total) else None
