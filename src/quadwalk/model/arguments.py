"""Small helpers for what callers pass."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from quadwalk.errors import QuadwalkError
from quadwalk.io.table import listing

_TABLE_SUFFIXES = ".csv", ".tsv", ".txt", ".parquet", ".jsonl", ".xlsx", ".gz"


class RuleError(QuadwalkError):
    """A mistake in one rule of a request. Its arguments are the rule's name and the reason."""

    def __str__(self) -> str:
        return ": ".join(self.args)


@contextmanager
def in_rule(rule: str) -> Iterator[None]:
    """Name the rule in any error of the block."""
    try:
        yield
    except RuleError:
        raise
    except QuadwalkError as error:
        raise RuleError(rule, str(error)) from None


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, int | Integral) or isinstance(value, bool) or value < least:
        raise QuadwalkError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def named_values(entries: Iterable[str]) -> dict[str, Any]:
    """NAME=VALUE texts, from a command or a URL, as a mapping. A repeated name makes a list."""
    found: dict[str, list[str]] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals:
            raise QuadwalkError(f"expected NAME=VALUE, not {entry[:60]!r}")
        found.setdefault(name.strip(), []).append(value.strip())
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def is_table(given: Any) -> bool:
    return hasattr(given, "__fspath__") or hasattr(given, "columns")


def is_file_name(text: str) -> bool:
    return text.lower().endswith(_TABLE_SUFFIXES)


def few(ids: list[str]) -> str:
    """The first ids, quoted for a message."""
    return listing(ids, 5)
