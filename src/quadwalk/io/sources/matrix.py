"""A table with a row for each user and a column for each item."""

import re
from dataclasses import replace

import polars as pl

from quadwalk.io import contents
from quadwalk.io.names import NAMES, among
from quadwalk.io.numbers import NO, YES
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import BLANKS, Table

Lines = list[tuple[int, tuple[str, ...]]]  # each row's number in the table, and its cells

_MATRIX_WIDTH = 5  # the fewest columns that are taken for a matrix without a header
_LARGEST_CELL = 100  # of a matrix of ratings
_NUMBER = pl.col("rating").str.replace(",", ".").cast(pl.Float64, strict=False)


def read_matrix(table: Table, options: ReadOptions) -> Table:
    """A row for each filled cell. Rows and columns with no names are numbered from 1."""
    lines = [(row, cells) for row, cells in enumerate(table.text_rows()) if "".join(cells).strip()]
    if table.has_header:
        names = table.frame.columns
        lines.insert(0, (-1, ("" if names[0] == "1" else names[0], *names[1:])))  # 1: no name
    if not lines:
        raise table.error("no events")
    events = _events(lines, options)
    rows = events["line"]
    return Table(events.drop("line"), table.name, lambda row: table.place(rows[row]), is_text=True)


def _events(lines: Lines, options: ReadOptions) -> pl.DataFrame:
    """line, user, item and any rating"""
    header = [cell.strip() for cell in lines[0][1]]
    has_header = not options.no_header and not (header[0] and all(map(_is_value, header[1:])))
    has_header |= bool(among(header[:1], *NAMES["user"], *NAMES["basket"]))
    cells = _filled_cells(lines[has_header:])
    rest = cells.filter(pl.col("column") > 0).with_columns(pl.col("column") - 1)
    is_named = has_header and (not header[0] or among(header[:1], *NAMES["user"], *NAMES["basket"]))
    if is_named or not all(map(_is_value, cells["first"].unique())):
        cells, header = rest.with_columns(user="first"), header[1:]
    elif not has_header:
        # Jester's first column counts a row's ratings, which shows the value that marks none.
        is_counted = pl.len().over("line").cast(pl.String) == pl.col("first")
        for rated in (rest, rest.filter(_NUMBER.ne_missing(_NUMBER.mode().max()))):
            if len(rated) and rated.select(is_counted.all()).item():
                cells = rated
    if cells["rating"].is_in([*YES, *NO]).all():
        cells = cells.filter(pl.col("rating").is_in(YES)).drop("rating")
    elif options.unrated is not None or not cells.select((_NUMBER < 0).any()).item():
        cells = cells.filter(_NUMBER.ne_missing(options.unrated or 0))
    item = (pl.col("column") + 1).cast(pl.String)
    if has_header:
        item = pl.col("column").replace_strict(dict(enumerate(header)), default=None)
    return cells.with_columns(item=item).drop("first", "column")


def _filled_cells(lines: Lines) -> pl.DataFrame:
    """A row for each: line, rating, user (the row's number), first (of its cells) and column."""
    rows = pl.DataFrame(lines, {"line": pl.Int64, "rating": pl.List(pl.String)}, orient="row")
    cells = rows.with_columns(
        user=pl.int_range(1, pl.len() + 1).cast(pl.String),
        first=pl.col("rating").list.first().str.strip_chars(),
        column=pl.int_ranges(pl.col("rating").list.len()),
    ).explode("rating", "column")
    text = pl.col("rating").str.strip_chars()
    return cells.filter(~text.is_in(BLANKS)).with_columns(text.str.to_lowercase())


def _is_value(cell: str) -> bool:
    text = cell.strip()
    return text in BLANKS or text.lower() in YES + NO or bool(re.fullmatch(r"-?[\d.,]+", text))


def refuse_matrix(table: Table, options: ReadOptions) -> None:
    """Name a table that has a row for each user and a column for each item."""
    names = table.frame.columns
    if table.has_header and (options.item or among(names, *NAMES["item"], *NAMES["rating"])):
        return
    # Item numbers over the columns, with none over the users, are not found to be a header.
    has_numbers = not table.has_header and len(table.frame) > 1 and table.frame[0, 0] is None
    body = replace(table, frame=table.frame.slice(has_numbers))
    columns = [body.column(name) for name in names[1:20]]
    numbers = [contents.sampled_numbers(column) for column in columns]
    is_matrix = len(names) >= _MATRIX_WIDTH - (table.has_header or has_numbers) and all(
        contents.is_yes_or_no(column)
        or contents.is_empty(column)
        or (len(values) and (values.abs() <= _LARGEST_CELL).all())
        for column, values in zip(columns, numbers, strict=True)
    )
    # Columns given by number are believed, unless the ids would then be fractions.
    if is_matrix and (
        options.item is None or any((values % 1 != 0).any() for values in numbers[:1])
    ):
        raise table.error(
            "this looks like a user-by-item matrix, with a row for each user; read it with "
            f"'matrix' for {mention('layout')}, and give any value that marks no rating as "
            f"{mention('unrated')}; if it is none, name its columns with {mention('item')}"
        )
