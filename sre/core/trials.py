"""Which models meet which tests, and the scores that they get."""

from dataclasses import dataclass, field

import numpy as np

from sre.core.model import Array


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a key, coded so that millions of trials stay small."""

    values: list[str]
    codes: Array  # (trials,) places in `values`


@dataclass(frozen=True, eq=False)
class Trials:
    """With no `pairs`, every model meets every test, by model and then by test."""

    models: list[str]
    tests: list[str]
    pairs: tuple[Array, Array] | None = None  # each trial's places in `models` and `tests`, int32
    targets: Array | None = None  # (trials,) bool, where the trials are a key
    columns: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.models) * len(self.tests) if self.pairs is None else len(self.pairs[0])

    def indices(self) -> tuple[Array, Array]:
        """`pairs`, spelled out if need be."""
        if self.pairs is not None:
            return self.pairs
        models, tests = (np.arange(len(ids), dtype=np.int32) for ids in (self.models, self.tests))
        return np.repeat(models, len(tests)), np.tile(tests, len(models))

    def take(self, kept: Array) -> "Trials":
        """The trials picked by numbers or a mask. The id lists stay whole."""
        models, tests = self.indices()
        return Trials(
            self.models,
            self.tests,
            (models[kept], tests[kept]),
            None if self.targets is None else self.targets[kept],
            {name: Column(it.values, it.codes[kept]) for name, it in self.columns.items()},
        )


@dataclass(frozen=True, eq=False)
class Scores:
    trials: Trials
    values: Array  # (trials,)
    calibrated: bool = False  # whether the values are known to be natural log likelihood ratios

    def __len__(self) -> int:
        return len(self.values)
