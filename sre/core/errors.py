"""Errors that a user can put right. The command line prints them as one line."""

from collections.abc import Iterable


class SreError(Exception):
    """A mistake in the input. The message names the file, the place and the remedy."""


class BadAudio(SreError):
    """One cut cannot be used. A long job notes it and goes on with the others."""


def examples(names: Iterable[object], most: int = 3) -> str:
    """The first few names, for a message: `a, b, c and 7 more`."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
