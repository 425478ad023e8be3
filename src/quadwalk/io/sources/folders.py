"""Folders: one that holds the events, items and users, or one table in many parts."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.table import Table, listing

_SUFFIXES = "csv tsv dat parquet jsonl ndjson json xlsx xls ods inter item user"
# How the file of each table is called: the end of its name, or its suffix as in "u.item".
_FILE_NAMES = {
    "events": "ratings? events interactions transactions? transaction_data orders purchases "
    r"\.inter ^u\.data",
    "items": r"items movies products? books articles catalog catalogue anime ^meta_.* \.item",
    "users": r"users customers households demographics? \.user",
}
# These keep deleted and replaced rows in their Parquet files; only their log tells which count.
_TABLE_FORMATS = {
    "_delta_log": ("a Delta Lake", "polars.scan_delta"),
    "metadata/*.metadata.json": ("an Iceberg", "polars.scan_iceberg"),
    ".hoodie": ("a Hudi", "Spark"),
}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def tables_in(source: Any) -> dict[str, Any]:
    """The sources of "events", and of any "items" and "users", that a folder holds.

    Anything other than a folder of several tables is the source of the events.
    """
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(Path(source).expanduser()):  # noqa: PTH112
        return {"events": source}
    folder = Path(source).expanduser()
    try:
        _refuse_table_formats(folder, str(source))
        entries = _visible(folder)
    except OSError as error:
        raise QuadwalkError(f"cannot read {source}: {error.strerror}") from error
    if _are_parts(entries):
        return {"events": source}
    tables = [path for path in entries if _is_table(path)]
    found = {role: [path for path in tables if _role(path) == role] for role in _FILE_NAMES}
    found["events"] = found["events"] or [path for path in tables if not _role(path)]
    found["users"] = found["users"] if len(found["users"]) == 1 else []
    if not found["events"] or any(len(paths) > 1 for paths in found.values()):
        holds = listing([path.name for path in tables]) or "no tables"
        raise QuadwalkError(f"{source}: name the files to read, as the folder holds {holds}")
    return {role: paths[0] for role, paths in found.items() if paths}


def _role(path: Path) -> str | None:
    for role, names in _FILE_NAMES.items():
        if re.search(rf"({names.replace(' ', '|')})(\.|$)", path.name.lower()):
            return role
    return None


def _is_table(path: Path) -> bool:
    if path.is_dir():
        return bool(_role(path))
    suffixes = path.name.lower().split(".")[1:]
    return path.name == "u.data" or not set(_SUFFIXES.split()).isdisjoint(suffixes)


def _visible(folder: Path) -> list[Path]:
    """Leaves out checksums, _SUCCESS markers and the lock files of spreadsheets."""
    return sorted(path for path in folder.iterdir() if path.name[0] not in "._~")


def _are_parts(entries: list[Path]) -> bool:
    """Whether these are Hive partitions, or files as Spark, Hive, DuckDB or Arrow number them."""
    numbered = r"(part|data)[-_.]\d|\d{4,}_|[\da-f-]*\d[\da-f-]*\.parquet"
    return bool(entries) and all(
        "=" in path.name if path.is_dir() else re.match(numbered, path.name) for path in entries
    )


def _refuse_table_formats(folder: Path, name: str) -> None:
    roots = [folder.resolve()]
    while "=" in roots[-1].name or roots[-1].name == "data":  # a folder inside such a table
        roots.append(roots[-1].parent)
    for marker, (kind, reader) in _TABLE_FORMATS.items():
        if any(any(root.glob(marker)) for root in roots):
            raise QuadwalkError(
                f"{name}: is {kind} table, whose files also hold deleted rows; read it with "
                f"{reader} and pass the result, or export it as plain Parquet"
            )


def open_parts(folder: Path, name: str, open_part: Callable[[Path], Table]) -> Table:
    """A folder's files as one table. A partition's folder, `key=value`, adds a column."""
    _refuse_table_formats(folder, name)
    entries = _visible(folder)
    if not _are_parts(entries):
        entries = [path for path in entries if path.suffix == ".parquet"]
    tables = [
        _with_partitions(open_part(path), path.parent.relative_to(folder))
        for path in _files(entries)
    ]
    if not tables:
        raise QuadwalkError(f"{name}: the folder holds no parts of a table; name a file in it")
    starts = [0, *accumulate(len(table.frame) for table in tables)]
    places = [(os.path.relpath(table.name, folder), table.place) for table in tables]

    def place(row: int) -> str:
        part = bisect_right(starts, row) - 1
        file, place_in_file = places[part]
        return f"{file}, {place_in_file(row - starts[part])}"

    frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
    return replace(tables[0], frame=frame, name=name, place=place)


def _files(entries: list[Path]) -> list[Path]:
    """The files among and below these entries. Spark writes an empty one for an empty task."""
    nested = (_files(_visible(path)) if path.is_dir() else [path] for path in entries)
    return [path for paths in nested for path in paths if path.stat().st_size]


def _with_partitions(table: Table, folders: Path) -> Table:
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders.parts if "=" in folder)
    columns = [
        pl.lit(None if value == _HIVE_NULL else value, pl.String).alias(name)  # 007 stays text
        for name, value in pairs
        if name not in table.frame.columns
    ]
    return replace(table, frame=table.frame.with_columns(columns))
