"""Tables in and out. A source becomes a `Table`, its columns get roles, their values are parsed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from quadwalk.io.ids import as_id
    from quadwalk.io.reading import (
        read,
        read_events,
        read_history,
        read_items,
        read_pairs,
    )
    from quadwalk.io.writing import write

__all__ = [
    "as_id",
    "read",
    "read_events",
    "read_history",
    "read_items",
    "read_pairs",
    "write",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the command line needs `io.options` without waiting for Polars.
    if name not in __all__:
        raise AttributeError(f"module 'quadwalk.io' has no attribute {name!r}")
    home = {"as_id": "ids", "write": "writing"}.get(name, "reading")
    value = globals()[name] = getattr(import_module(f"quadwalk.io.{home}"), name)
    return value
