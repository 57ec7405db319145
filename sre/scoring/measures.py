"""Quality measures: what is known about the two sides of a trial, apart from its score."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array, Model
from sre.core.notices import warn_once
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

CUTS = "cuts"  # how many cuts a side has, which is counted and not read
LOGARITHMIC = {"duration", CUTS}
MOST_CATEGORIES = 16
FEWEST_CUTS = 5  # of a category; rarer values count as unknown
MOST_CLASSIFIER_CUTS = 5000


@dataclass(frozen=True, eq=False)
class Side:
    """The models or the tests of a trial list, each made of one or more cuts."""

    cuts: Vectors
    groups: Groups

    @classmethod
    def of(cls, cuts: Vectors) -> Side:
        """Each cut on its own."""
        return cls(cuts, Groups(cuts.ids, np.arange(len(cuts))))

    def bare(self) -> Side:
        """As the vectors would come from another toolkit."""
        return Side(Vectors(self.cuts.ids, self.cuts.array), self.groups)

    def total(self, values: Array) -> Array:
        """(cuts,) to (groups,)."""
        return np.bincount(self.groups.index, values, len(self.groups))

    def numbers(self, name: str) -> Array:
        """(cuts,) values of a measure, NaN where it is unknown or no number."""
        if name == CUTS:
            return self.groups.sizes[self.groups.index].astype(float)
        if name in self.cuts.quality:
            values = self.cuts.quality[name].astype(float)
        else:
            texts, index = np.unique(self.cuts.label(name), return_inverse=True)
            values = np.array([_number(text) for text in texts])[index]
        return np.where(np.isfinite(values), values, np.nan)


class Quantity(Model, frozen=True, tag="Quantity"):
    """A number, clipped to the range seen in training and standardised."""

    name: str
    low: float
    high: float
    mean: float
    deviation: float

    def encode(self, side: Side) -> Array:
        values = np.clip(side.numbers(self.name), self.low, self.high)
        return ((_on_scale(self.name, values) - self.mean) / self.deviation)[:, None]


class Category(Model, frozen=True, tag="Category"):
    """A label, as an indicator for each of its values less that value's share."""

    name: str
    values: list[str]
    shares: Array

    def encode(self, side: Side) -> Array:
        indicators = side.cuts.label(self.name)[:, None] == np.array(self.values)
        return np.where(indicators.any(axis=1, keepdims=True), indicators - self.shares, np.nan)


class Classifier(Model, frozen=True, tag="Classifier"):
    """A label estimated from the vector, as the posterior of each value less its share."""

    name: str
    values: list[str]
    shares: Array
    centre: Array  # (dimension,)
    weights: Array  # (dimension, values)
    biases: Array

    def posteriors(self, vectors: Array) -> Array:
        logits = unit_rows(vectors - self.centre) @ self.weights + self.biases
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))

    def encode(self, side: Side) -> Array:
        if side.cuts.dimension != len(self.centre):
            return np.full((len(side.cuts), len(self.values)), np.nan)
        return self.posteriors(np.asarray(side.cuts.array)) - self.shares


Measure = Quantity | Category | Classifier


def train_measures(
    names: Sequence[str], estimated: Sequence[str], sides: Sequence[Side], labelled: Vectors
) -> list[Measure]:
    """Those of the named measures that vary over `sides`. Classifiers learn from `labelled`."""
    measures = (
        train_classifier(name, labelled)
        if name in estimated and labelled.dimension
        else _train_column(name, sides)
        for name in dict.fromkeys(names)
    )
    return [measure for measure in measures if measure]


def train_classifier(name: str, vectors: Vectors) -> Classifier | None:
    from sklearn.linear_model import LogisticRegression

    labels = vectors.label(name)
    category = _train_category(name, labels)
    if category is None:
        return None
    rows = np.flatnonzero(np.isin(labels, category.values))
    rows = np.random.default_rng(0).permutation(rows)[:MOST_CLASSIFIER_CUTS]
    values, counts = np.unique(labels[rows], return_counts=True)
    if len(values) < 2:
        return None
    chosen = np.asarray(vectors.array[rows])
    centre = chosen.mean(axis=0)
    fit = LogisticRegression(alpha=0.1, max_iter=500)
    fit.fit(unit_rows(chosen - centre), labels[rows])
    weights, biases = fit.coef_.T, fit.intercept_
    if len(values) == 2:  # scikit-learn then gives the log odds of the second alone
        weights, biases = weights * [0, 1], biases * [0, 1]
    return Classifier(name, values.tolist(), counts / len(rows), centre, weights, biases)


def encode_side(measures: Sequence[Measure], side: Side, *, warn: bool = True) -> Array:
    """(columns, groups) means over each group's cuts.

    An unknown value is 0, the average, and a last column holds the share of such measures.
    """
    encoded = [measure.encode(side) for measure in measures]
    unknown = [np.isnan(values[:, 0]) for values in encoded]
    for measure, lacking in zip(measures, unknown, strict=True):
        if warn and lacking.any():
            warn_once(
                log,
                "%s is unknown for %d of %d cuts, which are calibrated without it",
                *(measure.name, lacking.sum(), len(lacking)),
            )
    columns = [column for values in encoded for column in np.nan_to_num(values).T]
    columns += [np.mean(unknown, axis=0)] if measures else []
    means = [side.total(column) / side.groups.sizes for column in columns]
    return np.array(means, np.float32).reshape(len(means), len(side.groups))


def trial_conditions(models: Array, tests: Array, pairs: tuple[Array, Array]) -> Array:
    """(2 · columns, trials) sums and products of the sides' measures, the same either way round."""
    first, second = models.take(pairs[0], axis=1), tests.take(pairs[1], axis=1)
    return np.concatenate([first + second, first * second])


def _train_column(name: str, sides: Sequence[Side]) -> Quantity | Category | None:
    numbers = np.concatenate([side.numbers(name) for side in sides])
    labels = np.concatenate([side.cuts.label(name) for side in sides])
    if (np.isnan(numbers) & (labels != "")).sum() > np.isfinite(numbers).sum():
        return _train_category(name, labels)
    numbers = numbers[numbers > 0] if name in LOGARITHMIC else numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    low, high = np.quantile(numbers, [0.005, 0.995]).tolist()
    values = _on_scale(name, np.clip(numbers, low, high))
    if low == high:
        return None
    return Quantity(name, low, high, float(values.mean()), float(values.std()))


def _train_category(name: str, labels: Array) -> Category | None:
    values, counts = np.unique(labels[labels != ""], return_counts=True)
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
    common = common[counts[common] >= FEWEST_CUTS]
    if len(common) < 2:
        return None
    return Category(name, values[common].tolist(), counts[common] / counts[common].sum())


def _on_scale(name: str, values: Array) -> Array:
    return np.log(values) if name in LOGARITHMIC else values


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan
