"""Finds each trial's score by its ids, whatever the order of the lines."""

import logging

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.parallel import blocks
from sre.core.trials import Scores, Trials
from sre.io.ids import respelled
from sre.io.tables.scores import require_finite, some_trials, sorted_places

log = logging.getLogger(__name__)


def align(
    scores: Scores, trials: Trials, *, source: str = "the scores", key: str = "the key"
) -> Array:
    """The scores in the order of `trials`. Scores of other trials are left out.

    `source` and `key` name the two in messages.
    """
    require_finite(scores, source)
    if not scores.trials.models and len(scores):
        if len(scores) == len(trials) and (places := sorted_places(trials)) is not None:
            if (places[1:] < places[:-1]).any():
                log.warning("%s has no ids, so is taken as sorted by model and test id", source)
            return scores.values[places]
        raise SreError(
            f"{source}: {len(scores)} scores without ids need a key of as many trials that lists "
            f"every pair of a model and a test; {key} ({len(trials)} trials) is not one"
        )
    models, model_count = _places(scores.trials.models, trials.models)
    tests, test_count = _places(scores.trials.tests, trials.tests)
    cells = model_count * test_count
    dtype = np.int32 if cells < 2**31 else np.int64
    given = _cells(scores.trials, (models * test_count).astype(dtype), tests.astype(dtype))
    wanted = _cells(
        trials,
        np.arange(len(trials.models), dtype=dtype) * test_count,
        np.arange(len(trials.tests), dtype=dtype),
    )
    in_step = np.array_equal(given, wanted)
    _refuse_repeats(given, scores.trials, f"{source}: more than one score for")
    if in_step:
        return scores.values
    _refuse_repeats(wanted, trials, f"{key}: more than one line for")
    rows = _find(wanted, given, cells)
    del given, wanted
    if len(missing := np.flatnonzero(rows < 0)):
        raise SreError(
            f"{source}: no score for {some_trials(trials, missing)} of the {len(trials)} in {key}; "
            "score them, or remove them from the key"
        )
    return scores.values[rows]


def _places(ids: list[str], known: list[str]) -> tuple[Array, int]:
    """Each id's place in `known`, or a new one past its end, and the number of places."""
    places = {name: place for place, name in enumerate(known)}
    found = [places.setdefault(name, len(places)) for name in respelled(ids, known)]
    return np.array(found, dtype=np.int64), len(places)


def _cells(trials: Trials, starts: Array, offsets: Array) -> Array:
    """One number for each trial: its place in the table of models by tests."""
    if trials.pairs is None:
        return (starts[:, None] + offsets).ravel()
    models, tests = trials.pairs
    cells = np.empty(len(trials), dtype=starts.dtype)
    for rows in blocks(len(trials), 1 << 16):
        np.add(starts.take(models[rows]), offsets.take(tests[rows]), out=cells[rows])
    return cells


def _refuse_repeats(cells: Array, trials: Trials, problem: str) -> None:
    if (cells[1:] > cells[:-1]).all():
        return
    ordered = np.sort(cells)
    if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        rows = np.flatnonzero(np.isin(cells, repeated))
        firsts = np.sort(rows[np.unique(cells[rows], return_index=True)[1]])
        raise SreError(f"{problem} {some_trials(trials, firsts)}; keep one of each")


def _find(wanted: Array, given: Array, cells: int) -> Array:
    """The place in `given` of each of `wanted`, or -1."""
    if cells <= 3 * len(given) or not len(given):
        table = np.full(cells, -1, dtype=np.int32)
        table[given] = np.arange(len(given), dtype=np.int32)
        return table[wanted]
    order = np.argsort(given).astype(np.int32)
    ordered = given[order]
    rows = np.empty(len(wanted), dtype=np.int32)
    for block in blocks(len(wanted), 1 << 22):
        # Searching for sorted values stays in the cache.
        by_cell = np.argsort(wanted[block])
        sought = wanted[block][by_cell]
        found = np.searchsorted(ordered, sought).clip(max=len(given) - 1)
        rows[block][by_cell] = np.where(ordered[found] == sought, order[found], -1)
    return rows
