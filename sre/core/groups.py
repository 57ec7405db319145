"""Rows grouped by a name: cuts by speaker, or enrolment cuts by model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sre.core.model import Array


@dataclass(frozen=True, eq=False)
class Groups:
    names: list[str]
    index: Array  # (rows,) each row's place in `names`; no group is empty

    @classmethod
    def of(cls, labels: Sequence[str] | Array) -> Groups:
        names, index = np.unique(np.asarray(labels, dtype=str), return_inverse=True)
        return cls(names.tolist(), index)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.index, minlength=len(self))

    @cached_property
    def members(self) -> list[Array]:
        """The row numbers of each group."""
        return np.split(np.argsort(self.index, kind="stable"), np.cumsum(self.sizes)[:-1])

    def in_turns(self, order: Array) -> Array:
        """The rows of `order`, rearranged: the first of each group, then the second, and so on."""
        turns = np.empty(len(order), int)
        for members in Groups(self.names, self.index[order]).members:
            turns[members] = np.arange(len(members))
        return order[np.argsort(turns, kind="stable")]

    def means(self, rows: Array) -> Array:
        """(rows, ...) to (groups, ...)."""
        return np.stack([rows[members].mean(axis=0) for members in self.members])
