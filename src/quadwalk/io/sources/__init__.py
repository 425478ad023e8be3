"""Opening a source as a `Table`: one module for each kind of source."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources import content, database, delimited, frames, jsonlines, workbook
from quadwalk.io.sources.header import without_numbering
from quadwalk.io.table import Table, shorten


def open_table(source: Any, options: ReadOptions, holding: str = "events") -> Table:
    """The table in a file, a database or an object. `holding` says what is expected of it."""
    if not isinstance(source, str | os.PathLike):
        return frames.open_frame(source, f"the {holding} table")
    name = os.fsdecode(source)
    if re.match(r"[\w+:]{2,}:/", name):
        return database.open_url(name, options, holding)
    try:
        table = _open_file(Path(name).expanduser(), name, options, holding)
        return table if options.no_header else without_numbering(table)
    except OSError as error:
        raise QuadwalkError(f"cannot read {name}: {error.strerror or error}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = shorten(str(error).partition("\n")[0], 200)
        raise QuadwalkError(f"cannot read {name}, which may be damaged: {cause}") from error


def _open_file(path: Path, name: str, options: ReadOptions, holding: str) -> Table:
    """A file's first bytes say what it is; its name may not."""
    if path.is_dir() and (parts := sorted(path.glob("*.parquet"))):
        return Table(pl.read_parquet(parts, glob=False), name)
    data = content.load(path, name)
    start = data[:16]
    if start.startswith(b"SQLite format 3"):
        return database.open_sqlite(path, options, holding)
    if start.startswith(b"PAR1"):
        return Table(pl.read_parquet(content.for_polars(data, path), glob=False), name)
    if start.startswith(b"ARROW1"):
        return Table(pl.read_ipc(data[:]), name)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook.open_workbook(data[:], name, options, holding)
    text = content.with_line_feeds(content.as_utf8(data, name, options.encoding))
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(
        rb'\s*(\[\s*)?\{\s*"', text[:1000]
    ):
        return jsonlines.open_json(text[:], name)
    return delimited.open_delimited(text, path, name, options, holding)
