"""Warnings that a job gives once, though each of its blocks has cause for them."""

from contextvars import ContextVar
from logging import Logger

given: ContextVar[set[tuple[str, object]] | None] = ContextVar("given", default=None)


def warn_once(log: Logger, message: str, subject: object, *details: object) -> None:
    """`log.warning`, unless the running stream has said this of the same subject."""
    earlier = given.get()
    if earlier is None or (message, subject) not in earlier:
        log.warning(message, subject, *details)
    if earlier is not None:
        earlier.add((message, subject))
