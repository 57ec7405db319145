"""Errors that a user can put right. The command line prints them as one line.

Messages are written with the command line's options. In Python they name its arguments instead.
"""

import re
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from threading import Event
from typing import Any

# An option that is missing here keeps its spelling, as Kaldi's and other programs' must.
_FLAGS = {
    "--allow-pipes": "allow_pipes=True",
    "--force": "force=True to sre.job",
    "--no-normalise-first": "normalise_first=False",
}
_ARGUMENTS = {
    "--set": "settings",
    "--from": "start",
    "--data": "stage_data",
    "--on-bad": "on_bad",
    "--model": "system",
    **{f"--{it}": it for it in ("backend", "cohort", "config", "jobs", "part", "plda")},
    **{f"--{it}": it for it in ("side", "speaker", "until", "work")},
}
_VALUES = {  # what may follow an option, to be told from the sentence's next word
    "--on-bad": r"fail|skip|neutral",
    "--part": r"all|NAME",
    "--side": r"A|B|both",
    "--backend": r"cosine|mvdr|lcmv|plda|svm|graph",
    "--set": r"[\w.]+=[^\s,;]+",
    "--data": r"\w+=[^\s,;]+",
}
# A quoted command stays a command.
_MENTION = re.compile(
    r"`sre [^`]*`|(?<![^\s(])(?:"
    + "".join(f"{option} (?:{value})|" for option, value in _VALUES.items())
    + r"--[a-z-]+)(?![\w=/-]|\.\w)"
)

_on_command_line = Event()  # for the whole process, since tasks put messages inside others


class SreError(Exception):
    """A mistake in the input. The message names the file, the place and the remedy."""

    def __str__(self) -> str:
        return worded(super().__str__())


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
        return worded(f"the rest is done, but {problem}: mend them, or pass --on-bad skip")


@contextmanager
def naming_options() -> Iterator[None]:
    """Inside, messages keep the command line's spelling."""
    _on_command_line.set()
    try:
        yield
    finally:
        _on_command_line.clear()


def worded(message: str) -> str:
    """For whoever is calling: in Python, `--on-bad skip` becomes `on_bad="skip"`."""
    return message if _on_command_line.is_set() else _MENTION.sub(_in_python, message)


def _in_python(mention: re.Match[str]) -> str:
    option, _, value = mention[0].partition(" ")
    if option not in _ARGUMENTS:
        return _FLAGS.get(option, mention[0])
    key, sign, setting = value.partition("=")
    spelled = f'{{"{key}": "{setting}"}}' if sign else value and f'"{value}"'
    return f"{_ARGUMENTS[option]}={spelled}"


def examples(names: Iterable[object], most: int = 3) -> str:
    """The first few names, for a message: `a, b, c and 7 more`."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
