"""Logging and progress. The library emits both; the command decides how to display them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

log = logging.getLogger("quadwalk")
display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def without_repeated_messages() -> Iterator[None]:
    """Log each distinct message once while the block runs."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        repeated = record.getMessage() in seen
        seen.add(record.getMessage())
        return not repeated

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def track(steps: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `steps`, moving a progress bar if one is on display."""
    show = display.get()
    return iter(show(steps, label, total) if show and total > 1 else steps)
