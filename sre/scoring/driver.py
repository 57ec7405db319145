"""The one scoring driver: finds the cuts that trials name, and scores dense and sparse lists."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise, product

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_each
from sre.core.trials import Trials
from sre.core.vectors import Vectors

Places = Array | slice
Comparison = Callable[[Places, Places], Array]  # some models and tests to their matrix of scores

TILE = (512, 2048)  # models and tests compared at once
WHOLE_MATRIX = 3  # pairs for each listed trial, up to which all are scored at once
WHOLE_STRIPS = 40  # and up to which scoring them all still beats picking out rows
STRIP_CELLS = 1 << 22
SCATTERED_MODELS, SCATTERED_TRIALS = 32, 16384
LOOKUPS = 1 << 16


def model_names(ids: Sequence[str], speakers: Iterable[str]) -> list[str]:
    """The model that each cut enrols: its speaker, or else itself."""
    return [str(speaker or cut) for cut, speaker in zip(ids, speakers, strict=True)]


def resolve_trials(
    trials: Trials | None,
    enroll_ids: Sequence[str],
    enroll_speakers: Iterable[str],
    test_ids: Sequence[str],
) -> Trials:
    """All pairs for None. A trial's model is a speaker of the enrolment or one of its cuts."""
    models = set(model_names(enroll_ids, enroll_speakers))
    if trials is None:
        return Trials(sorted(models), list(dict.fromkeys(test_ids)))
    _require_known(trials.models, models.union(enroll_ids), "model", "enrolment")
    _require_known(trials.tests, set(test_ids), "test", "test")
    return trials


def rows_by_model(enroll: Vectors) -> dict[str, list[int]]:
    """The cuts of every model that a trial may name: each speaker, and each cut alone."""
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(model_names(enroll.ids, enroll.label("speaker").tolist())):
        rows_of.setdefault(name, []).append(row)
    for row, cut in enumerate(enroll.ids):
        rows_of.setdefault(cut, [row])
    return rows_of


def model_cuts(enroll: Vectors, names: Sequence[str]) -> tuple[Vectors, Groups]:
    """The cuts of the named models, grouped in the order of `names`."""
    rows_of = rows_by_model(enroll)
    _require_known(names, rows_of, "model", "enrolment")
    rows = np.array([row for name in names for row in rows_of[name]], dtype=int)
    index = np.repeat(np.arange(len(names)), [len(rows_of[name]) for name in names])
    return enroll.take(rows), Groups(list(names), index)


def test_cuts(test: Vectors, names: Sequence[str]) -> Vectors:
    if names == test.ids:
        return test
    row_of = {cut: row for row, cut in enumerate(test.ids)}
    _require_known(names, row_of, "test", "test")
    return test.take(np.array([row_of[name] for name in names], dtype=int))


def rival_sets(enroll: Vectors, names: Sequence[str]) -> list[list[str]]:
    """The whole sets of models that `names` belong to, which no trial list can change.

    A speaker's rivals are all the speakers. Those of a cut that is tried alone are all the cuts.
    """
    speakers = set(model_names(enroll.ids, enroll.label("speaker").tolist()))
    cuts = set(enroll.ids) - speakers
    _require_known(names, speakers | cuts, "model", "enrolment")
    return [sorted(rivals) for rivals in (speakers, cuts) if not rivals.isdisjoint(names)]


def score_trials(compare: Comparison, trials: Trials) -> Array:
    """(trials,) float32, in memory that is linear in their number."""
    shape = len(trials.models), len(trials.tests)
    if trials.pairs is None:
        return score_matrix(compare, *shape).reshape(-1)
    if shape[0] * shape[1] <= WHOLE_MATRIX * len(trials):
        return _look_up(score_matrix(compare, *shape), *trials.pairs)
    if shape[0] * shape[1] <= WHOLE_STRIPS * len(trials):
        return _score_strips(compare, trials)
    return _score_scattered(compare, *trials.pairs)


def score_matrix(compare: Comparison, models: int, tests: int) -> Array:
    scores = np.empty((models, tests), np.float32)

    def fill(tile: tuple[slice, slice]) -> None:
        scores[tile] = compare(*tile)

    parallel_each(fill, list(product(blocks(models, TILE[0]), blocks(tests, TILE[1]))))
    return scores


def _look_up(matrix: Array, models: Array, tests: Array) -> Array:
    scores = np.empty(len(models), np.float32)

    def fill(at: slice) -> None:
        scores[at] = matrix.take(models[at].astype(np.intp) * matrix.shape[1] + tests[at])

    parallel_each(fill, blocks(len(scores), LOOKUPS))
    return scores


def _score_strips(compare: Comparison, trials: Trials) -> Array:
    """Compares some models at a time with every test, and keeps the scores that are wanted."""
    models, tests = trials.indices()
    scores = np.empty(len(trials), np.float32)
    height = int(np.clip(STRIP_CELLS // len(trials.tests), 1, TILE[0]))

    def fill(chosen: Array) -> None:
        first = models[chosen[0]] // height * height
        strip = slice(first, first + height)
        matrix = np.hstack([compare(strip, at) for at in blocks(len(trials.tests), TILE[1])])
        scores[chosen] = matrix[models[chosen] - first, tests[chosen]]

    parallel_each(fill, _batches(models, height, len(trials)))
    return scores


def _score_scattered(compare: Comparison, models: Array, tests: Array) -> Array:
    """Compares a few models at a time with just the tests that they meet."""
    scores = np.empty(len(models), np.float32)

    def fill(chosen: Array) -> None:
        some_models, rows = np.unique(models[chosen], return_inverse=True)
        some_tests, columns = np.unique(tests[chosen], return_inverse=True)
        scores[chosen] = compare(some_models, some_tests)[rows, columns]

    parallel_each(fill, _batches(models, SCATTERED_MODELS, SCATTERED_TRIALS))
    return scores


def _batches(models: Array, height: int, most: int) -> list[Array]:
    """The numbers of the trials of each `height` models, at most `most` to a batch."""
    strips = models // height
    narrowest = np.min_scalar_type(strips.max(initial=0))  # NumPy sorts 16 bits by radix
    ends = np.cumsum(np.bincount(strips))
    order = np.argsort(strips.astype(narrowest), kind="stable")
    return [order[a:b] for a, b in pairwise(np.union1d(ends, np.arange(0, len(order), most)))]


def _require_known(names: Sequence[str], known: Collection[str], kind: str, data: str) -> None:
    unknown = [name for name in names if name not in known]
    if unknown:
        raise SreError(
            f"the trials name {len(unknown)} {kind} id{'s' * (len(unknown) > 1)} missing from the "
            f"{data} data ({examples(unknown)}; it has ids such as {examples(sorted(known)[:2])}): "
            "add the cuts or remove those trials"
        )
