"""CSV and its relatives. Polars reads regular files; Python's `csv` first tidies the others."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.numbers import extremes
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources.content import Content, count, for_polars
from quadwalk.io.sources.header import column_names, say_left_out, without_total
from quadwalk.io.sources.layout import DOUBLE_COLON, Layout, find_layout
from quadwalk.io.table import Table, check_size

MAX_CELL = 2**24  # characters

_NARROW = 16  # columns; with so few, lines need not be counted first
_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")


def open_delimited(
    text: Content, path: Path, name: str, options: ReadOptions, holding: str
) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    layout = find_layout(text, name, options, holding)
    say_left_out(layout.top.row, name)
    if layout.separator == DOUBLE_COLON:
        text = text[:].replace(b"::", DOUBLE_COLON.encode())
    if layout.width > _NARROW:
        check_size(name, count(text, b"\n"), layout.width, len(text))
    schema = dict.fromkeys(column_names(layout.header, layout.width, name), pl.String())
    frame = _read_regular(text, path, layout, schema)
    if frame is None:
        frame = _read(_tidy(text[:], name, layout), schema, ",", 0, '"')[
            1 + layout.top.has_header :
        ]
    first_line = layout.lines_above + layout.top.has_header + 1

    def place(row: int) -> str:
        breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n", literal=True))
        return f"line {first_line + row + sum(int(column.sum()) for column in breaks)}"

    return Table(without_total(frame, name), name, place, layout.top.has_header, is_text=True)


def _read(
    source: Path | bytes, schema: dict[str, Any], separator: str, skip: int, quote: str | None
) -> pl.DataFrame:
    return pl.read_csv(
        source,
        has_header=False,
        schema=schema,
        separator=separator,
        skip_lines=skip,
        quote_char=quote,
        glob=False,
    )


def _read_regular(
    text: Content, path: Path, layout: Layout, schema: dict[str, Any]
) -> pl.DataFrame | None:
    """The rows, if each is one line that is not too wide and has no stray quotes."""
    if layout.separator == " ":  # runs of spaces count as one
        return None
    source, quote = for_polars(text, path), '"' if text.find(b'"') >= 0 else None
    with suppress(pl.exceptions.PolarsError, OSError):
        if quote:  # Polars would take a stray quote for the start of a cell of many lines
            mark = f"\\x{ord(layout.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            is_regular = pl.first().str.contains(f"^{cell}(?:{mark}{cell})*$").all()
            if not pl.scan_lines(source, glob=False).select(is_regular).collect().item():
                return None
        elif (numbers := _read_numbers(text, source, layout, schema)) is not None:
            return numbers
        frame = _read(source, schema, layout.separator, layout.lines_above, quote)
        return frame.slice(layout.top.has_header)
    return None


def _read_numbers(
    text: Content, source: Path | bytes, layout: Layout, schema: dict[str, Any]
) -> pl.DataFrame | None:
    """The rows with their columns of whole numbers parsed at once, which halves the work.

    007 must not become 7. Any such spelling is longer than its number, so none was lost if the
    cells add up to the size of the file.
    """
    columns = zip(schema, zip(*layout.sample, strict=False), strict=False)
    whole = {name: pl.Int64 for name, cells in columns if all(map(_PLAIN_NUMBER.fullmatch, cells))}
    if not whole or not all(row[-1] for row in layout.sample):
        return None
    skip, start = layout.lines_above + layout.top.has_header, 0
    for _ in range(skip):
        start = text.find(b"\n", start) + 1
    try:
        frame = _read(source, schema | whole, layout.separator, skip, None)
    except pl.exceptions.PolarsError:
        return None
    if frame[:, -1].has_nulls():  # a row that stops short would hide a longer spelling
        return None
    marks = frame.height * frame.width - (text[-1:] != b"\n")  # separators and line feeds
    returns = count(text, b"\r") - text[:start].count(b"\r")
    return frame if sum(map(_length, frame)) + marks + returns == len(text) - start else None


def _length(cells: pl.Series) -> int:
    """The bytes that a column takes in its shortest spelling, or fewer if it has negatives."""
    if cells.dtype == pl.String:
        return int(cells.str.len_bytes().cast(pl.UInt64).sum())
    least, most = (len(str(max(end, 0))) for end in extremes(cells))
    longer = sum(int((cells >= 10**digits).sum()) for digits in range(least, most))
    return least * cells.count() + longer


def _tidy(text: bytes, name: str, layout: Layout) -> bytes:
    """The rows as regular CSV under a spare header, read with the first quoting that fits all."""
    quotings: list[dict[str, Any]] = [{}]
    if b'\\"' in text:
        quotings.append({"escapechar": "\\"})
    if layout.separator not in ",;":  # such files often quote nothing
        quotings.append({"quoting": csv.QUOTE_NONE})
    faults = []
    for quoting in quotings:
        tidied = io.BytesIO()
        out = io.TextIOWrapper(tidied, encoding="utf-8", newline="", write_through=True)
        try:
            csv.writer(out).writerows(_rows(text, layout, quoting))
        except csv.Error as error:
            faults.append(error.args)
        else:
            return tidied.getvalue()
    line, cause = max(faults)
    raise QuadwalkError(f"{name}, line {line}: {cause}")


def _rows(text: bytes, layout: Layout, quoting: dict[str, Any]) -> Iterator[list[str]]:
    lines = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), layout.lines_above, None)
    # Space after a closing quote, at the end of a line, is no fault.
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines),
        delimiter=layout.separator,
        skipinitialspace=True,
        strict=True,
        **quoting,
    )
    width, done = layout.width, 0
    yield ["spare"] * width
    try:
        for row in reader:
            if len(row) > width:
                if "".join(row[width:]).strip():
                    raise csv.Error(f"has {len(row)} cells, but the table has {width} columns")
                del row[width:]
            yield row
            done = reader.line_num
    except csv.Error as error:
        is_quoting = "expected" in str(error)
        cause = "a quote is left open or stands in the middle of a cell" if is_quoting else error
        raise csv.Error(layout.lines_above + done + 1, str(cause)) from None
