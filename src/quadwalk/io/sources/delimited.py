"""CSV and its relatives. Polars reads regular files; Python's `csv` first rewrites the others."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.names import NAMES, among
from quadwalk.io.options import LISTS_ADVICE, ReadOptions
from quadwalk.io.sources.dialect import DOUBLE_COLON, Dialect, find_dialect
from quadwalk.io.sources.header import TOTAL, column_names, say_left_out, without_total
from quadwalk.io.table import Table, check_size

MAX_CELL = 2**24  # characters

_TYPED_NAME = re.compile(r"(.+):(?:token|float)(_seq)?")


def open_delimited(text: bytes, name: str, options: ReadOptions, expected: str) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    dialect = find_dialect(text, name, options, expected)
    say_left_out(dialect.start.row, name)
    if dialect.separator == DOUBLE_COLON:
        text = text.replace(b"::", DOUBLE_COLON.encode())
    check_size(name, text.count(b"\n"), dialect.width, len(text))
    names = column_names(dialect.header, dialect.width, name)
    frame = _read_regular(text, dialect, names)
    if frame is None:
        frame = _read(_as_regular(text, name, dialect), names, ",", 0)[1:]
    frame = frame.slice(dialect.start.has_header)
    if frame.width > 2 and names[-1] == str(frame.width) and not frame[:, -1].count():
        frame = frame[:, :-1]  # every line ends in a separator
    first_line = dialect.lines_above + dialect.start.has_header + 1

    def place(row: int) -> str:
        breaks = frame.head(row).select(pl.col(pl.String).str.count_matches("\n", literal=True))
        return f"line {first_line + row + sum(int(column.sum()) for column in breaks)}"

    return Table(
        _without_types(without_total(frame, name)),
        name,
        place,
        dialect.start.has_header,
        is_text=True,
    )


def _without_types(frame: pl.DataFrame) -> pl.DataFrame:
    """RecBole writes `name:type`. In its sequences other than text, spaces separate values."""
    typed = {name: found for name in frame.columns if (found := _TYPED_NAME.fullmatch(name))}
    if len({found[1] for found in typed.values()}) < frame.width:
        return frame
    texts = among(frame.columns, *NAMES["title"], *NAMES["description"])
    return pl.DataFrame(
        (_bars_between(frame[name]) if found[2] and name not in texts else frame[name]).alias(
            found[1]
        )
        for name, found in typed.items()
    )


def _bars_between(cells: pl.Series) -> pl.Series:
    if cells.str.contains(", ").any():  # values of several words, perhaps quoted
        return cells.str.replace_all("'?, '?", "|").str.strip_chars("'")
    return cells.str.replace_all(" +", "|")


def _read(text: bytes, names: list[str], separator: str, skip: int) -> pl.DataFrame:
    schema = dict.fromkeys(names, pl.String)  # 007 is not 7
    return pl.read_csv(text, has_header=False, schema=schema, separator=separator, skip_lines=skip)


def _read_regular(text: bytes, dialect: Dialect, names: list[str]) -> pl.DataFrame | None:
    """The rows, if each is one line that is not too wide and has no stray quotes."""
    if dialect.separator == " ":  # runs of spaces count as one
        return None
    with suppress(pl.exceptions.PolarsError):
        if b'"' in text:  # Polars would take a stray quote for the start of a cell of many lines
            mark = f"\\x{ord(dialect.separator):02x}"
            cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
            is_regular = pl.first().str.contains(f"^{cell}(?:{mark}{cell})*$").all()
            if not pl.scan_lines(text).select(is_regular).collect().item():
                return None
        return _read(text, names, dialect.separator, dialect.lines_above)
    return None


def _as_regular(text: bytes, name: str, dialect: Dialect) -> bytes:
    """The rows as regular CSV, read with the first style of quoting that fits them all.

    A first row of full width is added, from which Polars takes the number of columns.
    """
    quotings: list[dict[str, Any]] = [{}]
    if b'\\"' in text:
        quotings.append({"escapechar": "\\"})
    if dialect.separator not in ",;":  # such files often quote nothing
        quotings.append({"quoting": csv.QUOTE_NONE})
    errors = []
    for quoting in quotings:
        regular = io.BytesIO()
        out = io.TextIOWrapper(regular, encoding="utf-8", newline="", write_through=True)
        try:
            csv.writer(out).writerows(_rows(text, dialect, quoting))
        except csv.Error as error:
            errors.append(error.args)
        else:
            return regular.getvalue()
    line, cause = max(errors)
    raise QuadwalkError(f"{name}, line {line}: {cause}")


def _rows(text: bytes, dialect: Dialect, quoting: dict[str, Any]) -> Iterator[list[str]]:
    lines = islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), dialect.lines_above, None)
    # Space after a closing quote, at the end of a line, is allowed.
    reader = csv.reader(
        (line.rstrip(" \n") + "\n" for line in lines),
        delimiter=dialect.separator,
        skipinitialspace=True,
        strict=True,
        **quoting,
    )
    width, done = dialect.width, 0
    yield ["-"] * width
    try:
        for row in reader:
            if len(row) > width:
                extra = "".join(row[width:]).strip()
                if extra and not TOTAL.fullmatch(extra.lower()):  # as Google Analytics marks it
                    advice = "" if dialect.start.known else f"; {LISTS_ADVICE}"
                    raise csv.Error(f"has {len(row)} cells, but the table has {width}{advice}")
                row = [""] * width if extra else row[:width]
            yield row
            done = reader.line_num
    except csv.Error as error:
        is_quoting = "expected" in str(error)
        cause = "a quote is left open or stands in the middle of a cell" if is_quoting else error
        raise csv.Error(dialect.lines_above + done + 1, str(cause)) from None
