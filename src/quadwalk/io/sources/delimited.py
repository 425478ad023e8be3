"""CSV and its relatives. Polars reads regular files; Python's `csv` first rewrites the others."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources.header import column_names, say_left_out, without_total
from quadwalk.io.sources.layout import DOUBLE_COLON, Layout, find_layout
from quadwalk.io.table import Table, check_size

MAX_CELL = 2**24  # characters


def open_delimited(text: bytes, name: str, options: ReadOptions, holding: str) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    layout = find_layout(text, name, options, holding)
    say_left_out(layout.top.row, name)
    if layout.separator == DOUBLE_COLON:
        text = text.replace(b"::", DOUBLE_COLON.encode())
    check_size(name, text.count(b"\n"), layout.width, len(text))
    names = column_names(layout.header, layout.width, name)
    frame = _read_regular(text, layout, names)
    if frame is None:
        frame = _read(_as_regular(text, name, layout), names, ",", 0)[1:]
    frame = frame.slice(layout.top.has_header)
    first_line = layout.lines_above + layout.top.has_header + 1

    def place(row: int) -> str:
        breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n", literal=True))
        return f"line {first_line + row + sum(int(column.sum()) for column in breaks)}"

    return Table(without_total(frame, name), name, place, layout.top.has_header, is_text=True)


def _read(text: bytes, names: list[str], separator: str, skip: int) -> pl.DataFrame:
    schema = dict.fromkeys(names, pl.String)  # 007 is not 7
    return pl.read_csv(text, has_header=False, schema=schema, separator=separator, skip_lines=skip)


def _read_regular(text: bytes, layout: Layout, names: list[str]) -> pl.DataFrame | None:
    """The rows, if each is one line that is not too wide and has no stray quotes."""
    if layout.separator == " ":  # runs of spaces count as one
        return None
    with suppress(pl.exceptions.PolarsError):
        if b'"' in text:  # Polars would take a stray quote for the start of a cell of many lines
            mark = f"\\x{ord(layout.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            is_regular = pl.first().str.contains(f"^{cell}(?:{mark}{cell})*$").all()
            if not pl.scan_lines(text).select(is_regular).collect().item():
                return None
        return _read(text, names, layout.separator, layout.lines_above)
    return None


def _as_regular(text: bytes, name: str, layout: Layout) -> bytes:
    """The rows as regular CSV, read with the first style of quoting that fits them all.

    A first row of full width is added, from which Polars takes the number of columns.
    """
    quotings: list[dict[str, Any]] = [{}]
    if b'\\"' in text:
        quotings.append({"escapechar": "\\"})
    if layout.separator not in ",;":  # such files often quote nothing
        quotings.append({"quoting": csv.QUOTE_NONE})
    errors = []
    for quoting in quotings:
        regular = io.BytesIO()
        out = io.TextIOWrapper(regular, encoding="utf-8", newline="", write_through=True)
        try:
            csv.writer(out).writerows(_rows(text, layout, quoting))
        except csv.Error as error:
            errors.append(error.args)
        else:
            return regular.getvalue()
    line, cause = max(errors)
    raise QuadwalkError(f"{name}, line {line}: {cause}")


def _rows(text: bytes, layout: Layout, quoting: dict[str, Any]) -> Iterator[list[str]]:
    lines = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), layout.lines_above, None)
    # Space after a closing quote, at the end of a line, is allowed.
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines),
        delimiter=layout.separator,
        skipinitialspace=True,
        strict=True,
        **quoting,
    )
    width, done = layout.width, 0
    yield ["-"] * width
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
