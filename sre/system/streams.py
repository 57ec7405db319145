"""How a job gives its result a block at a time, and how it ends if some cuts were unusable."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextvars import copy_context
from typing import Literal, get_args

from sre.core import notices
from sre.core.errors import BadCuts, SreError
from sre.system.cluster import computing

log = logging.getLogger(__name__)

OnBad = Literal["fail", "skip", "neutral"]
FailOrSkip = Literal["fail", "skip"]


def stream[T](
    job: Callable[[list[str]], Iterable[T]],
    on_bad: str,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[T]:
    """The blocks of a job, which notes its faults in the list that it is given.

    The job has a context of its own, so that its workers are not its reader's.
    """

    def blocks() -> Generator[T]:
        notices.given.set(set())
        faults: list[str] = []
        delivered: list[T] | None = []  # empty until there is a block
        with computing(jobs, scheduler):
            for block in job(faults):
                delivered = None
                yield block
        report_bad_cuts(delivered, faults, on_bad)

    context, running = copy_context(), blocks()
    try:
        while (block := context.run(next, running, None)) is not None:
            yield block
    finally:
        context.run(running.close)


def collected[T, R](blocks: Iterable[T], join: Callable[[list[T]], R]) -> R:
    """The whole of a stream, which is also the `result` of the `BadCuts` that may end it."""
    pieces: list[T] = []
    try:
        for block in blocks:
            pieces.append(block)
    except BadCuts as error:
        raise BadCuts(error.faults, join(pieces)) from None
    return join(pieces)


def report_bad_cuts[T](result: T, faults: list[str], on_bad: str) -> T:
    """Raises `BadCuts` or warns of each fault, as `on_bad` asks. No result is always an error."""
    failure = BadCuts(faults, result)
    if faults and (on_bad == "fail" or failure.nothing_left):
        raise failure
    for fault in faults:
        log.warning("skipped %s", fault)
    return result


def require_on_bad(on_bad: str, can_be_neutral: bool = False) -> None:
    """Refuses a policy that the job cannot follow."""
    if on_bad == "neutral" and not can_be_neutral:
        raise SreError("only the scores of a calibrated model can be neutral: use --on-bad skip")
    if on_bad not in get_args(OnBad):
        raise SreError(f"on_bad is one of {', '.join(get_args(OnBad))}, not {on_bad!r}")
