"""Logging and progress. The library emits both; the command decides how to display them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int], Iterable[Any]]

log = logging.getLogger("quadwalk")
display: ContextVar[Display | None] = ContextVar("display", default=None)


def track(steps: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `steps`, moving a progress bar if one is on display."""
    show = display.get()
    return iter(show(steps, label, total) if show and total > 1 else steps)
