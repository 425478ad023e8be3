"""Spreadsheets: xlsx, xls and ods."""

import fnmatch
import io
import re
import zipfile
import zlib
from collections import defaultdict
from typing import Any

import polars as pl

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.io.names import ITEM_NAMES, NAMES, candidates
from quadwalk.io.options import ReadOptions, mention, option_for
from quadwalk.io.sources.header import (
    SAMPLE_ROWS,
    column_names,
    find_start,
    say_left_out,
    without_total,
)
from quadwalk.io.table import Table, check_size, listing

_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^/>]*>')  # filled, and beyond column Z
_ROW = re.compile(rb'<row r="(\d{1,9})"')
_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "  # the date that a time of day comes with
_ODS_TIME = re.compile(r'DurationIso\("PT(\d+)H(\d+)M([\d.]+)S')
_EXACT_DIGITS = 15  # all that a spreadsheet keeps of a number


def open_workbook(data: bytes, name: str, options: ReadOptions, expected: str) -> Table:
    """The sheet that was asked for, or else the only one that could hold what is expected."""
    with needs_extra("excel"):
        import fastexcel
        import pyarrow  # noqa: F401  (only through it does fastexcel tell of failed formulas)
    option = mention(option_for(expected, "sheet"))
    try:
        _check_extent(data, name)
        book = fastexcel.read_excel(data)
        sheets = book.sheet_names
        if options.sheet is not None:
            sheets = [sheet for sheet in sheets if sheet.casefold() == options.sheet.casefold()]
            if not sheets:
                has = listing(book.sheet_names)
                raise QuadwalkError(
                    f"{name}: no sheet {options.sheet!r} for {option}; it has {has}"
                )
        tables = {
            sheet: table for sheet in sheets if (table := _open_sheet(book, sheet, name, options))
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise QuadwalkError(f"cannot read {name} as a workbook: {cause}") from error
    if not tables:
        raise QuadwalkError(f"{name}: the sheet is empty")
    suitable = [sheet for sheet, table in tables.items() if _suits(table, expected)] or list(tables)
    if len(suitable) > 1:
        raise QuadwalkError(f"{name}: choose one of the sheets {listing(suitable)} with {option}")
    return tables[suitable[0]]


def _check_extent(data: bytes, name: str) -> None:
    """One stray cell in a far corner would have the reader allocate all the cells before it."""
    if not data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    for member in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        sheet = archive.read(member)
        if far := _FAR_CELL.findall(sheet):
            letters = max(far, key=lambda letters: (len(letters), letters))
            columns = sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters)))
            rows = max(map(int, _ROW.findall(sheet)), default=1)
            check_size(f"{name}, up to cell {letters.decode()}{rows}", rows, columns, len(sheet))


def _open_sheet(book: Any, sheet: str, name: str, options: ReadOptions) -> Table | None:
    grid = _cells(book, sheet)
    rows = [[cell or "" for cell in row] for row in grid.head(SAMPLE_ROWS).rows()]
    top = find_start(rows, options)
    if top is None:
        return None
    name = f"{name}, sheet {sheet!r}"
    say_left_out(top.row, name)
    start = top.row + top.has_header
    grid.columns = column_names(rows[top.row] if top.has_header else [], grid.width, name)
    frame = without_total(grid.slice(start), name).select(pl.all().str.replace(_DAY_ZERO, ""))
    return Table(frame, name, lambda row: f"row {start + row + 1}", top.has_header, is_text=True)


def _cells(book: Any, sheet: str) -> pl.DataFrame:
    """A sheet as text."""

    def load(dtype: str) -> Any:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

    loaded = load("string")
    if not loaded.height:
        return pl.DataFrame()
    batch, unread = loaded.to_arrow_with_errors()
    grid = pl.DataFrame(batch)
    patches: dict[int, dict[int, str]] = defaultdict(dict)  # by column, then by row
    for error in unread.errors if unread else ():
        row, column = error.position
        if clock := _ODS_TIME.search(error.detail):
            patches[column][row] = ":".join(clock.groups())
        elif "Error(" in error.detail and "Error(NA)" not in error.detail:
            patches[column][row] = "#ERROR!"  # a formula that failed is not a blank
    is_long = grid.select(pl.all().str.contains(rf"^\d{{{_EXACT_DIGITS + 1},}}$"))
    if any(cells.any() for cells in is_long):
        # A rounded number is spelled as the sheet shows it, so that it is refused if it is an id.
        is_number = load("boolean").to_polars()  # null for text
        for column, cells in enumerate(grid):
            rows = (is_long[:, column] & is_number[:, column]).arg_true()
            numbers = [int(digits) for digits in cells.gather(rows)]
            # Other programs than spreadsheets write every digit that a float can hold.
            if max(numbers, default=0) > 2**53 or not any(number % 10 for number in numbers):
                for row, number in zip(rows, numbers, strict=True):
                    patches[column][row] = f"{number:.{_EXACT_DIGITS - 1}E}"
    return grid.with_columns(
        grid[:, column].scatter(list(new), list(new.values())) for column, new in patches.items()
    )


def _suits(table: Table, expected: str) -> bool:
    columns = table.frame.columns
    has_users = bool(candidates(columns, NAMES["user"]))
    if expected == "users":
        return has_users and not candidates(columns, NAMES["item"])
    wants_users = expected in ("events", "pairs")
    return has_users == wants_users and bool(candidates(columns, ITEM_NAMES["item"]))
