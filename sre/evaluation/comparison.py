"""From scores and a key, in memory or in files, to metrics."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.trials import Column, Scores, Trials
from sre.evaluation.costs import COSTS, Cost, applicable, find_cost, stratify
from sre.evaluation.intervals import confidence_intervals
from sre.evaluation.join import align
from sre.evaluation.metrics import Metrics, measure, require_both_classes
from sre.io.tables.scores import read_scores
from sre.io.tables.trials import id_columns, read_trials

log = logging.getLogger(__name__)

ScoreSource = Scores | str | Path
KeySource = Trials | str | Path

# Trials that NIST's keys list and its costs leave out: SRE10's unscored ones, and SRE18's video.
UNSCORED = {"is_scored": "n", "data_source": "vast"}


@dataclass(frozen=True, eq=False)
class Comparison:
    """Systems' scores on the trials of one key, in the key's order."""

    key: Trials
    targets: Array
    systems: dict[str, Array]
    cost: Cost

    def metrics(self, system: str, *, by: Sequence[str] = (), resamples: int = 0) -> Metrics:
        values, strata = self.systems[system], stratify(self.cost, self.key)
        metrics = measure(values, self.targets, cost=self.cost, strata=strata)
        if resamples:
            intervals = confidence_intervals(values, self.key, self.cost, strata, resamples)
            metrics = replace(metrics, intervals=intervals)
        breakdown = {name: self._breakdown(system, name, resamples) for name in by}
        return replace(metrics, breakdown=breakdown)

    def take(self, rows: Array) -> "Comparison":
        systems = {name: values[rows] for name, values in self.systems.items()}
        return Comparison(self.key.take(rows), self.targets[rows], systems, self.cost)

    def _breakdown(self, system: str, name: str, resamples: int) -> dict[str, Metrics]:
        column = find_column(self.key, name)
        members = Groups(column.values, column.codes).members
        results, one_class = {}, []
        for value, rows in sorted(zip(column.values, members, strict=True), key=lambda it: it[0]):
            if 0 < np.count_nonzero(self.targets[rows]) < len(rows):
                results[value] = self.take(rows).metrics(system, resamples=resamples)
            elif len(rows):
                one_class.append(value)
        if one_class:
            log.warning("no figures for %s = %s: only one class", name, examples(one_class))
        return results


def evaluate(
    scores: ScoreSource,
    key: KeySource,
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    resamples: int = 0,
) -> Metrics:
    """EER, minDCF, actual DCF, Cllr and min Cllr. Scores are joined to the key by id.

    `cost` is a name in `COSTS` or a `Cost`; the default is a target prior of 0.01. `where` keeps
    the trials with these values in the key's columns, `by` breaks the figures down by columns, and
    `resamples` (1000, say) adds confidence intervals.
    """
    joined = join_to_key({"scores": scores}, key, cost=cost, where=where)
    return joined.metrics("scores", by=[by] if isinstance(by, str) else by, resamples=resamples)


def join_to_key(
    systems: Mapping[str, ScoreSource],
    key: KeySource,
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
) -> Comparison:
    cost = find_cost(cost)
    key_name = "the key" if isinstance(key, Trials) else str(key)
    if not systems:
        raise SreError("no scores to evaluate")
    aligned = {}
    with ThreadPoolExecutor(1) as beside:  # the key is read while the first scores are
        reading = beside.submit(_read_key, key, key_name, where or {})
        for name, source in systems.items():
            scores = source if isinstance(source, Scores) else read_scores(source)
            shown = name if isinstance(source, Scores) else str(source)
            whole, trials, kept = reading.result()
            if scores.trials.models:
                aligned[name] = align(scores, trials, source=shown, key=key_name)
            else:  # scores without ids follow the whole key
                aligned[name] = align(scores, whole, source=shown, key=key_name)[kept]
            if (spare := len(scores) - len(whole)) > 0:
                log.info("%s: left out %d scores that %s does not ask for", shown, spare, key_name)
    # A column that the user named must exist. NIST's own may be absent, with a warning.
    if cost.partitions not in [named.partitions for named in COSTS.values()]:
        columns = {name: find_column(trials, name) for name in cost.partitions}
        trials = replace(trials, columns=trials.columns | columns)
    assert trials.targets is not None
    require_both_classes(trials.targets, key_name + " as selected" * bool(where))
    return Comparison(trials, trials.targets, aligned, applicable(cost, trials))


def _read_key(
    source: KeySource, name: str, where: Mapping[str, str]
) -> tuple[Trials, Trials, Array | slice]:
    """The whole key, the trials of it that count, and their rows."""
    key = source if isinstance(source, Trials) else read_trials(source)
    if key.targets is None:
        raise SreError(f"{name} has no labels: give a key, with target or nontarget on each line")
    masks = []
    for column, value in where.items():
        masks.append(_equals(find_column(key, column), value))
        if not masks[-1].any():
            found = examples(find_column(key, column).values, 6)
            raise SreError(f"{name}: no trial has {column} = {value}; the values are {found}")
    for column, value in UNSCORED.items():
        if column in key.columns and column not in where:
            unscored = _equals(key.columns[column], value)
            if count := np.count_nonzero(unscored):
                log.warning("%s: left out %d trials with %s = %s", name, count, column, value)
                masks.append(~unscored)
    if not masks:
        return key, key, slice(None)
    kept = np.logical_and.reduce(masks)
    return key, key.take(kept), kept


def find_column(key: Trials, name: str) -> Column:
    if name.lower() in ("model", "test") and name.lower() not in key.columns:
        return id_columns(key)[name.lower() == "test"]
    column = key.columns.get(name) or key.columns.get("_".join(name.lower().split()))
    if column is None:
        names = ", ".join(["model", "test", *key.columns])
        raise SreError(f"the key has no column {name!r}: its columns are {names}")
    return column


def _equals(column: Column, value: str) -> Array:
    return np.array([it.lower() == value.lower() for it in column.values])[column.codes]
