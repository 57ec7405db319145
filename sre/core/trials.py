"""Which models meet which tests, and the scores that they get."""

from collections.abc import Set
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from sre.core.model import Array


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a key, coded so that millions of trials stay small."""

    values: list[str]
    codes: Array  # (trials,) places in `values`


@dataclass(frozen=True, eq=False)
class Trials:
    """A trial list or a key. With no `pairs`, it is every test for each model in turn."""

    models: list[str]
    tests: list[str]
    pairs: tuple[Array, Array] | None = None  # each trial's places in `models` and `tests`, int32
    targets: Array | None = None  # (trials,) bool, where the trials are a key
    columns: dict[str, Column] = field(default_factory=dict)
    test_heading: str | None = None  # `segment` or `segmentid`, where a list of NIST's has either

    def __len__(self) -> int:
        return len(self.models) * len(self.tests) if self.pairs is None else len(self.pairs[0])

    def indices(self) -> tuple[Array, Array]:
        """Each trial's places in `models` and in `tests`, also where `pairs` is None."""
        if self.pairs is not None:
            return self.pairs
        models, tests = (np.arange(len(ids), dtype=np.int32) for ids in (self.models, self.tests))
        return np.repeat(models, len(tests)), np.tile(tests, len(models))

    def take(self, kept: Array) -> Trials:
        """The trials picked by numbers or a mask. The id lists stay whole."""
        models, tests = self.indices()
        return Trials(
            self.models,
            self.tests,
            (models[kept], tests[kept]),
            None if self.targets is None else self.targets[kept],
            {name: Column(it.values, it.codes[kept]) for name, it in self.columns.items()},
            self.test_heading,
        )

    def among(self, models: Set[str], tests: Set[str]) -> tuple[Trials, Array]:
        """The trials between these models and tests, naming no others, and a mask of them."""
        has_model = np.array([name in models for name in self.models], bool)
        has_test = np.array([name in tests for name in self.tests], bool)
        kept = has_model[self.indices()[0]] & has_test[self.indices()[1]]
        some = self.take(kept)
        old_models, old_tests = some.indices()
        pairs = (
            has_model.cumsum(dtype=np.int32)[old_models] - 1,
            has_test.cumsum(dtype=np.int32)[old_tests] - 1,
        )
        ids = list(compress(self.models, has_model)), list(compress(self.tests, has_test))
        return Trials(*ids, pairs, some.targets, some.columns, self.test_heading), kept


@dataclass(frozen=True, eq=False)
class Scores:
    trials: Trials
    values: Array  # (trials,)
    calibrated: bool = False  # whether the values are known to be natural log likelihood ratios

    def __len__(self) -> int:
        return len(self.values)
