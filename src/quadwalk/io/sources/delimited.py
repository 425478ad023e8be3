"""CSV and its relatives. Polars reads regular files; Python's `csv` first tidies the others."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources.content import Content, for_polars
from quadwalk.io.sources.header import (
    SAMPLE_ROWS,
    Top,
    column_names,
    find_top,
    say_left_out,
    without_total,
)
from quadwalk.io.table import Table

MAX_CELL = 2**24  # characters
_SAMPLE_BYTES = 2**18
_UNIT = "\x1f"  # stands in for MovieLens' "::", as readers take one character
_SEPARATORS = ["\t", _UNIT, ";", ",", "|", " "]  # the first wins a tie: "1;2;4,5" has a decimal


@dataclass(frozen=True)
class _Layout:
    separator: str
    top: Top
    header: list[str]
    width: int
    lines_above: int
    evenness: float  # the share of sampled rows that are as wide as the table


def open_delimited(
    text: Content, path: Path, name: str, options: ReadOptions, holding: str
) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    layout = _find_layout(text, name, options, holding)
    if layout.separator == _UNIT:
        text = text[:].replace(b"::", _UNIT.encode())
    names = column_names(layout.header, layout.width, name)
    frame = _read_regular(text, path, layout, names)
    if frame is None:
        frame = _read(_tidy(text[:], name, layout), names, ",", 0, '"').slice(1)
    first_line = layout.lines_above + layout.top.has_header + 1
    frame = frame.slice(layout.top.has_header)
    say_left_out(layout.top.row, name)

    def place(row: int) -> str:
        breaks = frame.head(row).select(pl.all().str.count_matches("\n", literal=True).sum())
        return f"line {first_line + row + sum(breaks.row(0))}"

    return Table(without_total(frame, name), name, place, layout.top.has_header, is_text=True)


def _find_layout(text: Content, name: str, options: ReadOptions, holding: str) -> _Layout:
    """The separator that reveals known column names or, failing that, the most even table."""
    sample = text[:_SAMPLE_BYTES].decode(errors="ignore")
    lines = list(islice(io.StringIO(sample), SAMPLE_ROWS))
    if not sample.strip():
        raise QuadwalkError(f"{name}: the file is empty")
    layouts = [
        layout
        for separator in (_SEPARATORS if holding != "ids" else _SEPARATORS[:-1])
        if (layout := _try_separator(lines, separator, options)) and layout.width > 1
    ]
    if holding == "ids":  # some lines of a plain list may have commas
        layouts = [x for x in layouts if x.top.known or (x.evenness == 1 and not x.top.row)]
    layouts = [layout for layout in layouts if layout.top.known or layout.evenness >= 0.5]
    if any(layout.separator != " " for layout in layouts):  # titles and dates have spaces
        layouts = [
            x for x in layouts if x.separator != " " or (x.top.known > 1 and x.evenness == 1)
        ]
    best = max(layouts, key=lambda x: (x.top.known, round(x.evenness, 1)), default=None)
    layout = best or _try_separator(lines, "\x1e", options)  # a single column
    if layout is None:
        raise QuadwalkError(f"{name}: the file is empty")
    return layout


def _try_separator(lines: list[str], separator: str, options: ReadOptions) -> _Layout | None:
    if separator == _UNIT:
        lines = [line.replace("::", _UNIT) for line in lines]
    if separator in _SEPARATORS and not any(separator in line for line in lines):
        return None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):  # the full reading says what is wrong, and where
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    top = find_top(rows, options)
    if top is None:
        return None
    widths = Counter(len(row) for row in rows[top.row :] if "".join(row).strip())
    header = rows[top.row] if top.has_header else []
    width = len(header) or max(widths, key=lambda width: (widths[width], width))
    return _Layout(separator, top, header, width, ends[top.row], widths[width] / widths.total())


def _read(
    source: Path | bytes, names: list[str], separator: str, skip: int, quote: str | None
) -> pl.DataFrame:
    return pl.read_csv(
        source,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        separator=separator,
        skip_lines=skip,
        quote_char=quote,
        glob=False,
    )


def _read_regular(
    text: Content, path: Path, layout: _Layout, names: list[str]
) -> pl.DataFrame | None:
    """The rows, if each is one line that is not too wide and has no stray quotes."""
    if layout.separator == " ":  # runs of spaces count as one
        return None
    source = for_polars(text, path)
    has_quotes = text.find(b'"') >= 0
    with suppress(pl.exceptions.PolarsError, OSError):
        if has_quotes:  # Polars would take a stray quote for the start of a cell of many lines
            mark = f"\\x{ord(layout.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            is_regular = pl.first().str.contains(f"^{cell}(?:{mark}{cell})*$").all()
            if not pl.scan_lines(source, glob=False).select(is_regular).collect().item():
                return None
        quote = '"' if has_quotes else None
        return _read(source, names, layout.separator, layout.lines_above, quote)
    return None


def _tidy(text: bytes, name: str, layout: _Layout) -> bytes:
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


def _rows(text: bytes, layout: _Layout, quoting: dict[str, Any]) -> Iterator[list[str]]:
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
