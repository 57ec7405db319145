"""Progress reports. The library is silent; the command line draws them as bars."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

Reporter = Callable[[Iterable[Any], str, int], Iterable[Any]]
reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


def track[T](items: Iterable[T], title: str | None, total: int) -> Iterable[T]:
    report = reporter.get()
    return report(items, title, total) if report and title else items
