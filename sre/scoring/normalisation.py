"""Z-, T-, ZT-, S- and adaptive S-norm, for any back-end."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np

from sre.backends.base import Backend, Where
from sre.backends.clustering import source_ids
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.model import Array, Model, Settings
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors, matching
from sre.scoring.driver import Comparison, Places, model_names

log = logging.getLogger(__name__)

FEWEST_IMPOSTORS = 3
ROWS_PER_TASK = 512
DEVIATION_FLOOR = 1e-6


class NormalisationSettings(Settings, frozen=True):
    method: Literal["none", "z", "t", "zt", "s", "as"] = "none"
    cohort_size: Annotated[int, msgspec.Meta(ge=FEWEST_IMPOSTORS)] = 2000
    top: Annotated[int, msgspec.Meta(ge=2)] = 200  # the closest impostors, which "as" keeps
    where: Where = msgspec.field(default_factory=dict)  # the cohort's rows, by label
    t_cohort: Literal["cohort", "targets"] = "cohort"
    gender_dependent: bool = False

    @property
    def over_targets(self) -> bool:
        return self.t_cohort == "targets" and self.method not in ("none", "z")

    @property
    def needs_cohort(self) -> bool:
        return self.method != "none" and not (self.method == "t" and self.over_targets)


class Cohort(Model, frozen=True, tag="Cohort"):
    """Impostor cuts. Each serves as a test for Z-norm and as a model for T-norm."""

    array: Array
    speakers: Array  # (cuts,) numbers

    def vectors(self) -> Vectors:
        return Vectors([f"cohort-{row}" for row in range(len(self.array))], self.array)


def make_cohort(
    settings: NormalisationSettings, vectors: Vectors, old: Cohort | None = None
) -> Cohort:
    """Cuts of as many speakers as possible. Those of an `old` cohort fill any places left."""
    speakers = _speakers(vectors)
    shuffled = np.random.default_rng(0).permutation(np.argsort(vectors.ids, kind="stable"))
    chosen = speakers.in_turns(shuffled)[: settings.cohort_size]
    array, numbers = vectors.array[chosen], speakers.index[chosen]
    if old is not None:
        rest = slice(settings.cohort_size - len(chosen))
        array = np.vstack([array, old.array[rest]])
        numbers = np.append(numbers, len(speakers) + old.speakers[rest])
    if len(array) < FEWEST_IMPOSTORS:
        raise SreError(
            f"{settings.method}-norm needs a cohort of {FEWEST_IMPOSTORS} or more cuts, not "
            f"{len(array)}: add cuts, or set normalisation.method=none"
        )
    log.info("Cohort: %d cuts, where up to %d were asked for", len(array), settings.cohort_size)
    return Cohort(array, numbers)


def set_cohort_aside(settings: NormalisationSettings, vectors: Vectors) -> tuple[Vectors, Vectors]:
    """The training vectors, and up to a quarter of their speakers, taken out for the cohort.

    A back-end that keeps its training cuts scores those as it scores no real impostor.
    """
    speakers = _speakers(vectors).index
    rows = np.random.default_rng(0).permutation(len(vectors))
    if settings.where:
        rows = rows[matching(vectors.labels, settings.where)[rows]]
    eligible, first = np.unique(speakers[rows], return_index=True)
    by_gender = eligible[np.lexsort([first, vectors.label("gender")[rows[first]]])]
    aside = np.isin(speakers, by_gender[:: max(4, len(eligible) // settings.cohort_size)])
    return vectors.take(~aside), vectors.take(aside)


def _speakers(vectors: Vectors) -> Groups:
    return Groups.of(model_names(source_ids(vectors).tolist(), vectors.label("speaker").tolist()))


@dataclass(frozen=True)
class Moments:
    """Of the impostor scores that each model, or each test, gets."""

    mean: Array
    deviation: Array
    lowest: Array
    count: int

    @classmethod
    def of(cls, scores: Callable[[slice], Array], rows: int, top: int | None) -> Moments:
        """`scores` gives a block of rows, with NaN where a pair is no impostor trial."""

        def summarise(at: slice) -> tuple[Array, int]:
            block = scores(at)
            if top and top < block.shape[1]:
                block = np.partition(block, -top, axis=1)[:, -top:]
            block, valid = block.astype(np.float64), ~np.isnan(block)
            mean, deviation = block.mean(axis=1, where=valid), block.std(axis=1, where=valid)
            floored = np.maximum(deviation, DEVIATION_FLOOR)
            return np.stack([mean, floored, block.min(axis=1)]), block.shape[1]

        pieces, counts = zip(*parallel_map(summarise, blocks(rows, ROWS_PER_TASK)), strict=True)
        mean, deviation, lowest = np.hstack(pieces).astype(np.float32)
        return cls(mean, deviation, lowest, counts[0])

    def of_models(self, scores: Array, models: Places) -> Array:
        return (scores - self.mean[models, None]) / self.deviation[models, None]

    def of_tests(self, scores: Array, tests: Places) -> Array:
        return (scores - self.mean[tests]) / self.deviation[tests]

    def of_tests_without_own(self, scores: Array, tests: Places) -> Array:
        """`of_tests` with the score itself left out, or the lowest if it missed the top ones."""
        mean, others = self.mean[tests].astype(np.float64), self.count - 1
        left_out = np.maximum(scores, self.lowest[tests]) - mean
        variance = (self.deviation[tests] ** 2 - left_out**2 / others) * self.count / others
        deviation = np.sqrt(np.maximum(variance, DEVIATION_FLOOR**2))
        return (scores - mean + left_out / others) / deviation


class Normaliser:
    """A back-end with its cohort's rows, which are worked out once and only when needed."""

    def __init__(
        self, settings: NormalisationSettings, backend: Backend, cohort: Cohort | None
    ) -> None:
        self.settings, self.backend = settings, backend
        self.top = settings.top if settings.method == "as" else None
        if cohort is None:
            return
        cuts = cohort.vectors()
        if settings.method != "t":
            self.cohort_tests = backend.test_rows(cuts)
        if settings.method != "z" and not settings.over_targets:
            self.cohort_models = backend.model_rows(cuts, Groups(cuts.ids, np.arange(len(cuts))))
            if settings.method == "zt":
                self.cohort_z = self._z_moments(self.cohort_models, cohort.speakers)

    def model_moments(self, model_rows: Array) -> Moments | None:
        """What the method needs to know of the models, whatever tests they will meet."""
        return None if self.settings.method in ("none", "t") else self._z_moments(model_rows)

    def comparison(self, model_rows: Array, z: Moments | None, test_rows: Array) -> Comparison:
        """`z` is the `model_moments` of these models."""
        method, over_targets = self.settings.method, self.settings.over_targets

        def raw(models: Places, tests: Places) -> Array:
            return self.backend.compare(model_rows[models], test_rows[tests])

        if method == "none":
            return raw
        t = self._t_moments(model_rows, test_rows, z) if method != "z" else None

        def normalised(models: Places, tests: Places) -> Array:
            scores = raw(models, tests)
            by_model = z.of_models(scores, models) if z else scores
            if t is None:
                return by_model
            by_test = t.of_tests_without_own if over_targets else t.of_tests
            if method in ("t", "zt"):
                return by_test(by_model, tests)
            return (by_model + by_test(scores, tests)) / 2

        return normalised

    def _z_moments(self, model_rows: Array, speakers: Array | None = None) -> Moments:
        """With `speakers` the models are the cohort's own, and skip their speaker's cuts."""
        if speakers is not None and np.bincount(speakers).max() > len(speakers) - 2:
            speakers = np.arange(len(speakers))  # too few other speakers: skip just the cut

        def scores(at: slice) -> Array:
            block = self.backend.compare(model_rows[at], self.cohort_tests)
            return (
                block
                if speakers is None
                else np.where(speakers[at, None] == speakers, np.nan, block)
            )

        return Moments.of(scores, len(model_rows), self.top)

    def _t_moments(self, model_rows: Array, test_rows: Array, z: Moments | None) -> Moments:
        top, after_z = self.top, self.settings.method == "zt"
        if not self.settings.over_targets:
            model_rows, z = self.cohort_models, self.cohort_z if after_z else None
        elif len(model_rows) <= FEWEST_IMPOSTORS:
            raise SreError(
                f"T-norm over the targets needs more than {FEWEST_IMPOSTORS} enrolled models, not "
                f"{len(model_rows)}: enrol more, or train with normalisation.t_cohort=cohort"
            )
        elif top:
            top += 1  # one is left out again for each trial

        def scores(at: slice) -> Array:
            block = self.backend.compare(model_rows, test_rows[at])
            return (z.of_models(block, slice(None)) if z and after_z else block).T

        return Moments.of(scores, len(test_rows), top)
