"""From scores and a key, in memory or in files, to metrics."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sre.core.errors import SreError, examples
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.trials import Column, Scores, Trials
from sre.evaluation.arrays import has_ids, key_from_labels, scores_in_order
from sre.evaluation.costs import COSTS, Cost, applicable, find_cost, stratify
from sre.evaluation.intervals import confidence_intervals
from sre.evaluation.join import align
from sre.evaluation.metrics import Metrics, measure, require_both_classes
from sre.io.tables.scores import read_scores
from sre.io.tables.trials import id_columns, read_trials

log = logging.getLogger(__name__)

type ScoreSource = Scores | str | Path | ArrayLike
type KeySource = Trials | str | Path | ArrayLike

# Trials that NIST's keys list and its costs leave out: SRE10's unscored ones, and SRE18's video.
UNSCORED = {"is_scored": "n", "data_source": "vast"}
SAME_PHONE = "phone_num_match"
FEWEST_FALSE_ALARMS = 3  # none in n trials only shows, at 95%, a rate below 3 / n


@dataclass(frozen=True, eq=False)
class Comparison:
    """Systems' scores on the trials of one key, in the key's order."""

    key: Trials
    targets: Array
    systems: dict[str, Array]
    cost: Cost

    def metrics(
        self,
        system: str,
        *,
        by: Sequence[str] = (),
        resamples: int = 0,
        thresholds: Sequence[float] = (),
        false_alarm_rates: Sequence[float] = (),
    ) -> Metrics:
        """Options are as for `evaluate`."""
        if resamples and not has_ids(self.key):
            raise SreError("intervals come from resampling speakers: give a key with ids")

        def figures(part: Comparison) -> Metrics:
            values, strata = part.systems[system], stratify(part.cost, part.key)
            metrics = measure(
                values,
                part.targets,
                cost=part.cost,
                strata=strata,
                thresholds=thresholds,
                false_alarm_rates=false_alarm_rates,
            )
            if not resamples:
                return metrics
            intervals = confidence_intervals(values, part.key, part.cost, strata, resamples)
            return replace(metrics, intervals=intervals)

        whole = figures(self)
        for rate in false_alarm_rates:
            if 0 < rate * whole.nontargets < FEWEST_FALSE_ALARMS:
                log.warning(
                    "%d non-targets are too few to show a rate of %g", whole.nontargets, rate
                )
        breakdown = {
            name: {value: figures(part) for value, part in self._parts(name)}
            for name in ([by] if isinstance(by, str) else by)
        }
        return replace(whole, breakdown=breakdown)

    def take(self, rows: Array) -> Comparison:
        systems = {name: values[rows] for name, values in self.systems.items()}
        return Comparison(self.key.take(rows), self.targets[rows], systems, self.cost)

    def _parts(self, name: str) -> Iterator[tuple[str, Comparison]]:
        column = find_column(self.key, name)
        members = Groups(column.values, column.codes).members
        one_class = []
        for value, rows in sorted(zip(column.values, members, strict=True), key=lambda it: it[0]):
            if 0 < np.count_nonzero(self.targets[rows]) < len(rows):
                yield value, self.take(rows)
            elif len(rows):
                one_class.append(value)
        if one_class:
            log.warning("no figures for %s = %s: only one class", name, examples(one_class))


def evaluate(
    scores: ScoreSource,
    key: KeySource,
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    resamples: int = 0,
    thresholds: Sequence[float] = (),
    false_alarm_rates: Sequence[float] = (),
) -> Metrics:
    """EER, minDCF, actual DCF, Cllr and min Cllr, with the thresholds that give them.

    Files, `Scores` and `Trials` are joined by id. An array of scores, or of labels that are true
    for targets, goes by position: `evaluate([2.1, -0.3, 0.4], [1, 0, 0]).eer`.

    `cost` is a name in `COSTS` or a `Cost`; the default is a target prior of 0.01. `where` keeps
    the trials with these values in the key's columns, `by` breaks the figures down by columns, and
    `resamples` (1000, say) adds confidence intervals. `thresholds` adds the error rates at each,
    and `false_alarm_rates` a threshold for each.
    """
    return join_to_key({"scores": scores}, key, cost=cost, where=where).metrics(
        "scores",
        by=by,
        resamples=resamples,
        thresholds=thresholds,
        false_alarm_rates=false_alarm_rates,
    )


def join_to_keys(
    systems: Mapping[str, ScoreSource | Mapping[str, ScoreSource]],
    keys: Mapping[str, KeySource],
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
) -> Iterator[tuple[str, Comparison]]:
    """For one key at a time. A system has one set of scores, or one under each key's name."""
    for name, source in systems.items():
        if isinstance(source, Mapping) and (missing := keys.keys() - source.keys()):
            raise SreError(f"{name} has no scores for {examples(missing)}: give some for each key")
    for key, trials in keys.items():
        own = {name: it[key] if isinstance(it, Mapping) else it for name, it in systems.items()}
        yield key, join_to_key(own, trials, cost=cost, where=where)


def join_to_key(
    systems: Mapping[str, ScoreSource],
    key: KeySource,
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
) -> Comparison:
    cost = find_cost(cost)
    key_name = str(key) if isinstance(key, str | PathLike) else "the key"
    if not systems:
        raise SreError("no scores to evaluate")
    aligned = {}
    with ThreadPoolExecutor(1) as beside:  # the key is read while the first scores are
        reading = beside.submit(copy_context().run, _read_key, key, key_name, where or {}, cost)
        for name, source in systems.items():
            scores = read_scores(Path(source)) if isinstance(source, str | PathLike) else source
            shown = str(source) if isinstance(source, str | PathLike) else name
            whole, trials, kept = reading.result()
            if not (isinstance(scores, Scores) and has_ids(whole)):
                values = scores.values if isinstance(scores, Scores) else scores
                aligned[name] = scores_in_order(values, whole, shown)[kept]
                continue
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
    source: KeySource, name: str, where: Mapping[str, str], cost: Cost
) -> tuple[Trials, Trials, Array | slice]:
    """The whole key, the trials of it that count, and their rows."""
    if isinstance(source, str | PathLike):
        key = read_trials(Path(source))
    else:
        key = source if isinstance(source, Trials) else key_from_labels(source)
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
    if not cost.same_phone_nontargets and SAME_PHONE in key.columns and SAME_PHONE not in where:
        unscored = _equals(key.columns[SAME_PHONE], "y") & ~key.targets
        if count := np.count_nonzero(unscored):
            log.info("%s: left out %d non-targets from the same phone number", name, count)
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
