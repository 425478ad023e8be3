"""Small helpers for what callers pass."""

from typing import Any

from quadwalk.io.table import listing


def is_table(given: Any) -> bool:
    return hasattr(given, "__fspath__") or hasattr(given, "columns")


def few(ids: list[str]) -> str:
    """The first ids, quoted for a message."""
    return listing(ids, 5)
