"""Baum-Welch statistics."""

from dataclasses import dataclass

from sre.core.model import Array


@dataclass(frozen=True, eq=False)
class Stats:
    """Sums over frames, weighted by each component's posterior. They are not centred.

    A batch of cuts has a leading axis with one entry for each cut.
    """

    counts: Array  # (..., components)
    sums: Array  # (..., components, features)

    def __add__(self, other: Stats) -> Stats:
        return Stats(self.counts + other.counts, self.sums + other.sums)

    def __getitem__(self, cuts: int | slice | Array) -> Stats:
        return Stats(self.counts[cuts], self.sums[cuts])

    def __len__(self) -> int:
        return len(self.counts)
