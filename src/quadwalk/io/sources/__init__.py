"""Opening a source as a `Table`: one module for each kind of source."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.sources import database, delimited, folders, frames, jsonlines, lines, workbook
from quadwalk.io.sources.header import without_numbering, without_patterns
from quadwalk.io.sources.matrix import read_matrix, refuse_matrix
from quadwalk.io.sources.nested import flattened
from quadwalk.io.sources.unpacking import unpacked
from quadwalk.io.table import Table, shorten
from quadwalk.progress import log


def open_table(source: Any, options: ReadOptions, expected: str = "events") -> Table:
    """The table in a file, a database or an object. `expected` says what it should hold."""
    table = without_patterns(_open(source, options, expected))
    if expected != "events":
        return table
    if options.layout is None or lines.is_long(table.frame.columns):
        refuse_matrix(table, options)
        return without_patterns(flattened(table, options))
    if options.layout == "matrix":
        return read_matrix(table, options)
    return lines.from_table(table, options)


def _open(source: Any, options: ReadOptions, expected: str) -> Table:
    if not isinstance(source, str | os.PathLike):
        return frames.open_frame(source, f"the {expected} table")
    name = os.fsdecode(source)
    if re.match(r"[\w+:]{2,}:/", name):
        return database.open_url(name, options, expected)
    path = Path(name).expanduser()
    try:
        if path.is_dir():
            return folders.open_parts(path, name, lambda part: _open(part, options, expected))
        if database.is_sqlite(path):
            return database.open_sqlite(path, options, expected)
        table = _open_file(path, name, options, expected)
        return table if options.no_header else without_numbering(table)
    except OSError as error:
        raise QuadwalkError(f"cannot read {name}: {error.strerror or error}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = shorten(str(error).partition("\n")[0], 200)
        raise QuadwalkError(f"cannot read {name}, which may be damaged: {cause}") from error


def _open_file(path: Path, name: str, options: ReadOptions, expected: str) -> Table:
    """A file's first bytes say what it is; its name may not."""
    data = unpacked(path.read_bytes(), name)
    if data.startswith(b"PAR1"):
        return Table(frames.from_arrow(data, pl.read_parquet), name)
    if data.startswith(b"ARROW1"):
        return Table(frames.from_arrow(data, pl.read_ipc), name)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook.open_workbook(data, name, options, expected)
    data = _as_utf8(data, name, options.encoding)
    if path.suffix.lower() in jsonlines.SUFFIXES or jsonlines.START.match(data):
        return jsonlines.open_json(data, name)
    if options.layout in ("baskets", "lists") and not lines.has_event_header(data):
        return lines.from_text(data.decode(), name, options)
    return delimited.open_delimited(data, name, options, expected)


def _as_utf8(data: bytes, name: str, given: str | None) -> bytes:
    """The text in UTF-8 with line feeds, and without a byte-order mark or NUL characters."""
    import chardet

    encoding = (
        given
        or (
            chardet.detect(
                data,
                encoding_era=chardet.EncodingEra.MODERN_WEB,
                prefer_superset=True,
                max_bytes=len(data) + 1,
            )["encoding"]
        )
    )
    if encoding is None:
        raise QuadwalkError(f"{name}: not a table in text, Parquet, a workbook or SQLite")
    advice = f"name the encoding with {mention('encoding')}"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise QuadwalkError(f"{mention('encoding')}: {encoding!r} is no text encoding") from None
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise QuadwalkError(f"{name}, line {line}: this is not {encoding} text; {advice}") from None
    if not (given or text.isascii() or encoding.lower().startswith("utf")):
        log.info("Took %s for %s text; if its letters look wrong, %s", name, encoding, advice)
    text = text.removeprefix("\ufeff").replace("\0", "")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"\s*```", text):  # pasted from Markdown
        text = re.sub(r"(?m)^```\w* *$", "", text)
    return text.encode()
