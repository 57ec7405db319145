"""Calibration on speakers whom the back-end has not seen.

A back-end's scores of its own training speakers are far too good. So each fold of speakers is
scored by back-ends trained on everyone else, and the calibration is fitted on those scores.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched, compress

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.progress import track
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.calibration import CalibrationSettings, Calibrator, fit_calibrator
from sre.scoring.held_out import (
    DOMAIN_ENROLMENT_SIZES,
    ENROLMENT_SIZES,
    FEWEST_SPEAKERS,
    Round,
    deal_folds,
    draw_rounds,
    families,
    sources,
    trial_speakers,
    within_domain,
)
from sre.scoring.scorer import Scorer

log = logging.getLogger(__name__)

Trainer = Callable[[Vectors], Scorer]
ROUNDS_AT_ONCE = 8
MODELS = 1200  # the rounds are repeated, up to four times, to enrol about this many


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    part_scores: list[Array]
    key: Trials
    enroll: Vectors
    test: Vectors
    independent: tuple[int, int]  # targets and non-targets that differ in speaker or in source


def train_calibrator(
    settings: CalibrationSettings,
    part_vectors: Sequence[Vectors],
    trainers: Sequence[Trainer],
    development: Sequence[Vectors] | None = None,
    *,
    only: Collection[str] | None = None,
    domains: Sequence[Vectors] | None = None,
) -> Calibrator | None:
    """Fit on trials among the `development` speakers, or else among the training speakers.

    The trials use the cuts that every part has, of `only` some speakers if those are named.
    `domains` are copies of their cuts, which meet others of the same `condition`. The result is
    None where the data cannot support a calibration.
    """
    if settings.method == "none":
        return None
    settings.methods(len(trainers))  # a wrong count fails before the long work
    try:
        held = score_held_out(
            part_vectors, trainers, development, folds=settings.folds, only=only, domains=domains
        )
    except SreError as error:
        log.warning("the model is uncalibrated: %s", error)
        return None
    trials = held.part_scores, held.key, held.enroll, held.test
    return fit_calibrator(settings, *trials, labelled=part_vectors[0], independent=held.independent)


def score_held_out(
    part_vectors: Sequence[Vectors],
    trainers: Sequence[Trainer],
    development: Sequence[Vectors] | None = None,
    *,
    folds: int,
    only: Collection[str] | None = None,
    domains: Sequence[Vectors] | None = None,
) -> HeldOutScores:
    pool = _shared_cuts(development or part_vectors)
    both = _every_cut(part_vectors), pool[0]
    family = families(
        np.concatenate([vectors.label("speaker") for vectors in both]),
        np.concatenate([sources(vectors) for vectors in both]),
    )
    training_family, pool_family = np.split(family, [len(both[0])])
    speakers = trial_speakers(pool[0], pool_family)
    speakers = [it for it in speakers if only is None or it.name in only]
    if (count := len({speaker.family for speaker in speakers})) < FEWEST_SPEAKERS:
        raise SreError(
            f"calibration needs {FEWEST_SPEAKERS} speakers with two or more cuts, and there are "
            f"{count}: add speakers, or give --data calibration=DIR"
        )
    seen = np.isin([speaker.family for speaker in speakers], training_family).any()
    dealt = deal_folds(speakers, folds if seen and only is None else 1)
    count = sum(map(len, dealt))
    log.info("calibration: scoring %d held-out speakers in %d folds", count, len(dealt))

    copies = _copies_by_domain(pool[0], domains[0]) if domains else []
    if domains:
        pool = [Vectors.concatenate(both) for both in zip(pool, domains, strict=True)]
    rng = np.random.default_rng(0)
    rounds: list[Round] = []
    part_scores: list[list[Array]] = [[] for _ in trainers]
    for fold in track(dealt, "Calibrating", len(dealt)):
        held = set(compress(both[0].ids, np.isin(training_family, [it.family for it in fold])))
        repeats = int(np.clip(MODELS // (len(ENROLMENT_SIZES) * count), 1, 4))
        drawn = list(draw_rounds(fold, ENROLMENT_SIZES * repeats, rng))
        for copy_of in copies:
            drawn += draw_rounds(within_domain(fold, copy_of), DOMAIN_ENROLMENT_SIZES, rng)
        for part, train in enumerate(trainers):
            with quietly():
                scorer = train(_without(held, part_vectors[part]))
            # Rounds are small, so several go together, unless their models would be rivals.
            batches = batched(drawn, 1 if scorer.models_compete else ROUNDS_AT_ONCE, strict=False)
            part_scores[part] += [scorer.score(*_as_trials(it, pool[part])) for it in batches]
        rounds += drawn
    enroll, test, key = _as_trials(rounds, pool[0])
    scores = [np.concatenate(pieces) for pieces in part_scores]
    return HeldOutScores(scores, key, enroll, test, _independent(rounds, pool[0]))


def _independent(rounds: Sequence[Round], pool: Vectors) -> tuple[int, int]:
    """Rounds and copies bring one speaker and one stretch of speech together many times."""
    speaker, source = (
        np.unique(it, return_inverse=True)[1] for it in (pool.label("speaker"), sources(pool))
    )
    pairs = np.concatenate(
        [
            speaker[[rows[0] for rows in one.enrolments]][one.pairs[0]] * len(pool)
            + source[one.tests[one.pairs[1]]]
            for one in rounds
        ]
    )
    targets = np.concatenate([one.targets for one in rounds])
    return len(np.unique(pairs[targets])), len(np.unique(pairs[~targets]))


def _copies_by_domain(pool: Vectors, domains: Vectors) -> list[dict[int, int]]:
    """From each original's row to its copy's, once `domains` follow the `pool`."""
    row_of = {name: row for row, name in enumerate(pool.ids)}
    copies: dict[str, dict[int, int]] = {}
    names = zip(domains.label("condition").tolist(), sources(domains).tolist(), strict=True)
    for row, (domain, source) in enumerate(names, len(pool)):
        if source in row_of:
            copies.setdefault(domain, {})[row_of[source]] = row
    return list(copies.values())


def _every_cut(parts: Sequence[Vectors]) -> Vectors:
    """The ids and labels of the cuts that any part has."""
    pieces: list[Vectors] = []
    for vectors in parts:
        seen = {name for piece in pieces for name in piece.ids}
        pieces.append(_without(seen, vectors.with_array(vectors.array[:, :0])))
    return Vectors.concatenate(pieces)


def _shared_cuts(parts: Sequence[Vectors]) -> Sequence[Vectors]:
    ids = [set(vectors.ids) for vectors in parts]
    lacking = set.union(*ids) - set.intersection(*ids)
    return [
        _without(lacking, it) if lacking & own else it for it, own in zip(parts, ids, strict=True)
    ]


def _without(ids: set[str], vectors: Vectors) -> Vectors:
    return vectors.take(np.array([name not in ids for name in vectors.ids]))


@contextmanager
def quietly() -> Iterator[None]:
    """Each fold would repeat what training on all the speakers has logged."""
    package = logging.getLogger("sre")
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def _as_trials(rounds: Sequence[Round], vectors: Vectors) -> tuple[Vectors, Vectors, Trials]:
    enrolments = [rows for one in rounds for rows in one.enrolments]
    names = [f"model{number}" for number in range(len(enrolments))]
    enroll = vectors.take(np.concatenate(enrolments))
    owners = np.repeat(names, [len(rows) for rows in enrolments])
    starts = np.cumsum([0, *(len(one.enrolments) for one in rounds)])[:-1]
    models = np.concatenate([one.pairs[0] + at for one, at in zip(rounds, starts, strict=True)])
    rows, tests = np.unique(
        np.concatenate([one.tests[one.pairs[1]] for one in rounds]), return_inverse=True
    )
    test = vectors.take(rows)
    pairs = models.astype(np.int32), tests.astype(np.int32)
    key = Trials(names, test.ids, pairs, np.concatenate([one.targets for one in rounds]))
    return replace(enroll, labels={**enroll.labels, "speaker": owners}), test, key
