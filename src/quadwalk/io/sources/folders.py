"""Finding the events and the items in a folder, such as one of MovieLens."""

import os
from pathlib import Path
from typing import Any

from quadwalk.errors import QuadwalkError
from quadwalk.io.table import listing

_TABLES = {"csv", "tsv", "dat", "parquet", "jsonl", "ndjson", "json", "xlsx", "xls", "ods"}
_EVENTS = ("ratings", "events", "interactions", "transactions", "orders", "purchases", "u.data")
_ITEMS = ("items", "movies", "products", "books", "articles", "catalog", "catalogue", "u.item")


def files_in(source: Any) -> tuple[Any, Path | None]:
    """The events file and any items file, if `source` is a folder; otherwise just `source`."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(Path(source).expanduser()):  # noqa: PTH112
        return source, None
    try:
        files = sorted(
            path
            for path in Path(source).expanduser().iterdir()
            if path.name in _EVENTS + _ITEMS
            or (_TABLES.intersection(path.name.lower().split(".")[1:]) and path.name[0] not in ".~")
        )
    except OSError as error:
        raise QuadwalkError(f"cannot read {source}: {error.strerror}") from error
    if files and all(path.match("part*.parquet") for path in files):  # one table, as Spark writes
        return source, None
    items = [path for path in files if _is_called(path, _ITEMS)]
    others = [path for path in files if path not in items]
    events = [path for path in others if _is_called(path, _EVENTS)] or others
    if len(events) != 1 or len(items) > 1:
        holds = listing([path.name for path in files]) or "no tables"
        raise QuadwalkError(f"{source}: name the files to read, as the folder holds {holds}")
    return events[0], items[0] if items else None


def _is_called(path: Path, names: tuple[str, ...]) -> bool:
    return path.name in names or path.name.lower().partition(".")[0].endswith(names)
