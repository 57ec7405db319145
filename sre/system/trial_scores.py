"""The `score` job. Neither side need fit the memory: models meet tests a group at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.trials import Scores, Trials
from sre.io.folders import require_speaker_folders
from sre.io.ids import respelled
from sre.io.speaker_file import is_speaker_file
from sre.scoring.calibration import Calibrator
from sre.scoring.driver import model_names, resolve_trials, rows_by_model
from sre.system.enrolment import Enrolment
from sre.system.part import Part, models_compete
from sre.system.several_talkers import Crowd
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
from sre.system.untrained_scoring import Untrained

if TYPE_CHECKING:
    from sre.system.system import System

log = logging.getLogger(__name__)

MODEL_NUMBERS = 1 << 24  # of the vectors that are enrolled at once
TEST_NUMBERS = 1 << 23  # and of the tests that meet them at once
MOST_SCORES = 1 << 24  # that are held at once, counting each part's


@dataclass(frozen=True)
class ScoreJob:
    """The arguments of `System.score`."""

    system: System
    enroll: Any
    test: Any
    listed: Trials | None
    untrained: Untrained
    on_bad: str
    allow_pipes: bool
    most: int | None
    several_talkers: bool

    def __call__(self, faults: list[str]) -> Iterator[Scores]:
        calibrator = None if self.untrained else self.system.calibrator
        out_of_set = None if self.untrained else self.system.settings.known_speakers.out_of_set
        with Reader(self.system, self.allow_pipes) as reader:
            cuts = reader.enrolment(self.enroll)
            if self.listed is None or not set(self.listed.models) <= set(ids_and_speakers(cuts)[0]):
                require_speaker_folders(cuts)
            tests = cuts if _same_path(self.enroll, self.test) else reader.tests(self.test)
            trials = _resolved(self.listed, cuts, tests)
            parts = self.untrained.parts(reader, cuts, tests)
            compete = out_of_set is not None or models_compete(parts)
            needed = _needed(cuts, tests, trials, compete)
            used, crowd = shared_parts(parts, *needed), None
            if self.several_talkers:
                crowd = Crowd.of(self.system, used, needed[1], faults)
                needed = needed[0], crowd.voices
            heard = reader.omits_shared_audio and can_share_audio(*needed)
            enrolled, tested = reader.vectors(used, needed, faults, heard)
            if self.untrained.backend:  # a speaker file's rows are the model's own back-ends'
                enrolled = replace(enrolled, model_rows={})
            if calibrator is None:
                log.warning("the model is uncalibrated: these scores are not likelihood ratios")
            shared = SharedAudio(reader, enrolled) if heard else None
            grid = Grid(parts, calibrator, enrolled, tested, trials.models, out_of_set, shared)
            for block in self._blocks(trials):
                scores = self._scored(grid, crowd, block, bool(faults))
                if len(scores):
                    yield _as_listed(scores, trials, self.listed)

    def _blocks(self, trials: Trials) -> list[Trials]:
        """A list is in memory already, and its scores are smaller than it is."""
        if self.listed is not None or self.most is None:
            return [trials]
        runs = blocks(len(trials.models), max(1, self.most // len(trials.tests)))
        return [Trials(trials.models[at], trials.tests) for at in runs]

    def _scored(
        self, grid: Grid, crowd: Crowd | None, trials: Trials, some_are_bad: bool
    ) -> Scores:
        calibrated = grid.calibrator is not None
        score = partial(crowd.score, grid.score, calibrated) if crowd else grid.score
        if not some_are_bad:
            return Scores(trials, score(trials), calibrated)
        ids, speakers = ids_and_speakers(grid.cuts)
        tests = set(crowd.rows if crowd else grid.tests.cuts.ids)
        usable, kept = trials.among({*ids, *model_names(ids, speakers)}, tests)
        if self.on_bad != "neutral":
            return Scores(usable, score(usable), calibrated)
        values = np.zeros(len(trials), np.float32)
        values[kept] = score(usable)
        return Scores(trials, values, calibrated)


@dataclass(frozen=True)
class Grid:
    """Scores trials in tiles: a group of models that fits the memory, and a block of its tests."""

    parts: Sequence[Part]
    calibrator: Calibrator | None
    cuts: StoredVectors
    tests: StoredVectors
    models: list[str]  # all that trials will name
    out_of_set: float | None = None
    shared: SharedAudio | None = None

    def score(self, trials: Trials) -> Array:
        """(trials,) float32."""
        values = np.empty(len(trials), np.float32)
        if not len(trials):
            return values
        for places, group in _runs(trials, 0, self._group_of(trials.models)):
            enrolment, scores = self._enrolled(group.models), np.empty(len(group), np.float32)
            block_of = np.arange(len(group.tests)) // self._tests_at_once(group)
            for at, block in _runs(group, 1, block_of):
                _fill(scores, group, at, self._tile(enrolment, block))
            _fill(values, trials, places, scores)
        return values

    def _tile(self, enrolment: Enrolment, trials: Trials) -> Array:
        rows = [self._row_of[name] for name in trials.tests]
        scores = enrolment.score(self.tests.take(np.array(rows)), trials)
        if self.shared:
            self.shared.correct(scores, enrolment, [self.tests.heard[row] for row in rows], trials)
        return scores

    @cached_property
    def _compete(self) -> bool:
        return self.out_of_set is not None or models_compete(self.parts)

    @cached_property
    def _rows_of(self) -> dict[str, list[int]]:
        return rows_by_model(self.cuts.cuts)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.tests.cuts.ids)}

    @cached_property
    def _everyone(self) -> Enrolment:
        """Models that compete are enrolled once, together."""
        models = [name for name in self.models if name in self._rows_of]
        cuts, kept = self.cuts.take(), self.cuts.model_rows
        return Enrolment(self.parts, self.calibrator, cuts, models, self.out_of_set, kept)

    def _group_of(self, models: list[str]) -> Array:
        if self._compete:
            return np.zeros(len(models), int)
        sizes = np.array([len(self._rows_of[name]) for name in models])
        return (sizes.cumsum() - sizes) * self.cuts.dimension // MODEL_NUMBERS

    def _enrolled(self, models: list[str]) -> Enrolment:
        if self._compete:
            return self._everyone
        rows = np.unique([row for name in models for row in self._rows_of[name]])
        cuts, kept = self.cuts.take(rows), self.cuts.model_rows
        return Enrolment(self.parts, self.calibrator, cuts, models, kept=kept)

    def _tests_at_once(self, trials: Trials) -> int:
        each = len(trials) / len(trials.tests) if self.out_of_set is None else len(self.cuts)
        by_scores = MOST_SCORES / (each * len(self.parts))
        return max(1, int(min(TEST_NUMBERS / self.tests.dimension, by_scores)))


def _runs(trials: Trials, side: int, run_of: Array) -> Iterator[tuple[Any, Trials]]:
    """The trials of each run of models (side 0) or of tests (side 1), and their places.

    A list's places are numbers. Those of all pairs are slices of the matrix of scores.
    """
    if run_of[0] == run_of[-1]:
        yield slice(None), trials
    elif trials.pairs is None:
        for run in np.unique(run_of):
            at = [slice(None), slice(None)]
            at[side] = slice(*np.searchsorted(run_of, [run, run + 1]))
            yield tuple(at), Trials(trials.models[at[0]], trials.tests[at[1]])
    else:
        runs = run_of.astype(np.min_scalar_type(run_of[-1]))[trials.pairs[side]]  # sorts by radix
        order = np.argsort(runs, kind="stable")
        for places in np.split(order, np.cumsum(np.bincount(runs))):
            if len(places):
                models, model_places = _only_used(trials.models, trials.pairs[0][places])
                tests, test_places = _only_used(trials.tests, trials.pairs[1][places])
                yield places, Trials(models, tests, (model_places, test_places))


def _fill(values: Array, trials: Trials, places: Any, scores: Array) -> None:
    if trials.pairs is None:
        tile = values.reshape(len(trials.models), -1)[places]
        tile[:] = scores.reshape(tile.shape)
    else:
        values[places] = scores


def _only_used(names: list[str], places: Array) -> tuple[list[str], Array]:
    used = np.zeros(len(names), bool)
    used[places] = True
    return list(compress(names, used.tolist())), used.cumsum(dtype=np.int32)[places] - 1


def _same_path(enroll: Any, test: Any) -> bool:
    """VoxCeleb's lists have one set of cuts on both sides, which need be read only once."""
    sources = [*listed_sources(enroll), *listed_sources(test)]
    paths = [Path(it) for it in sources if isinstance(it, str | Path)]
    return (
        len(sources) == len(paths) == 2 and paths[0] == paths[1] and not is_speaker_file(paths[0])
    )


def _resolved(listed: Trials | None, cuts: Cuts, tests: Cuts) -> Trials:
    """With the ids as the data spells them. Unknown ids fail here, before any work."""
    (ids, speakers), test_ids = ids_and_speakers(cuts), ids_and_speakers(tests)[0]
    if listed is not None:
        models = respelled(listed.models, ids + speakers)
        listed = replace(listed, models=models, tests=respelled(listed.tests, test_ids))
    trials = resolve_trials(listed, ids, speakers, test_ids)
    if not len(trials):
        raise SreError("there are no trials to score")
    return trials


def _needed(cuts: Cuts, tests: Cuts, trials: Trials, compete: bool) -> tuple[Cuts, Cuts]:
    """Without the audio that no score depends on, which is then neither read nor blamed."""
    if isinstance(cuts, list) and not compete:
        models = set(trials.models)
        cuts = [cut for cut in cuts if cut.id in models or cut.labels.get("speaker") in models]
    if isinstance(tests, list):
        wanted = set(trials.tests)
        tests = [cut for cut in tests if cut.id in wanted]
    return cuts, tests


def _as_listed(scores: Scores, trials: Trials, listed: Trials | None) -> Scores:
    """Scores of some of the respelled `trials`, with the ids as the user's list has them."""
    if listed is None:
        return scores
    models = dict(zip(trials.models, listed.models, strict=True))
    tests = dict(zip(trials.tests, listed.tests, strict=True))
    some = scores.trials
    names = [models[it] for it in some.models], [tests[it] for it in some.tests]
    return replace(scores, trials=replace(some, models=names[0], tests=names[1]))
