"""Errors that a user can put right. The command line prints them as one line."""

from collections.abc import Iterable, Sized
from typing import Any


class SreError(Exception):
    """A mistake in the input. The message names the file, the place and the remedy."""


class BadAudio(SreError):
    """One cut cannot be used. A long job notes it and goes on with the others."""


class BadCuts(SreError):
    """Some cuts of a job were unusable. `result` is the job's result without them."""

    def __init__(self, faults: list[str], result: Any) -> None:
        super().__init__(faults, result)
        self.faults, self.result = faults, result

    @property
    def nothing_left(self) -> bool:
        return isinstance(self.result, Sized) and not len(self.result)

    def __str__(self) -> str:
        count = f"{len(self.faults)} cut{'s' * (len(self.faults) > 1)}"
        problem = f"{count} could not be used ({examples(self.faults, 10)})"
        if self.nothing_left:
            return f"there is no result, since {problem}"
        return f"the rest is done, but {problem}: mend them, or pass --on-bad skip"


def examples(names: Iterable[object], most: int = 3) -> str:
    """The first few names, for a message: `a, b, c and 7 more`."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
