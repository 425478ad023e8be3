"""Tables with many items on a row, made into tables with one: lists, baskets and matrices."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from pydantic_core import from_json

from quadwalk.errors import QuadwalkError
from quadwalk.io import contents
from quadwalk.io.lists import is_literal, read_lists
from quadwalk.io.names import ITEM_LISTS, NAMES, among, is_known, key
from quadwalk.io.options import LISTS_ADVICE, ReadOptions
from quadwalk.io.sources.matrix import read_matrix
from quadwalk.io.table import BLANKS, Table

Row = Sequence[str]


def refuse_ragged(lines: list[str], name: str) -> None:
    """Rows of many lengths under no known header are lists, not a table."""
    text = re.sub(r'"[^"]*"', "x", "".join(lines)).replace("::", "\t")
    separator = _separator(text)
    if separator != " " and re.search(rf"[{separator}]{{2}}[^{separator}\s]", text):
        return  # a blank between two values keeps a column's place
    rows = [_filled(line.split(separator)) for line in text.splitlines()]
    lengths = Counter(len(row) for row in rows if row)
    if len(lengths) > 2 and max(lengths.values()) * 3 <= lengths.total() * 2:
        raise QuadwalkError(f"{name}: its lines differ in length; {LISTS_ADVICE}")


def _separator(text: str) -> str:
    return next((mark for mark in "\t;,|" if mark in text), " ")


def has_event_header(text: bytes) -> bool:
    """Whether the text has a row for each event after all, as a later update may."""
    names = re.split("[\t;,|]", text[:10_000].partition(b"\n")[0].decode(errors="ignore"))
    return is_long(names)


def is_long(columns: list[str]) -> bool:
    items = among(columns, NAMES["item"][0] - ITEM_LISTS)
    return bool(items and among(columns, *NAMES["user"], *NAMES["basket"][:3]))


def from_text(text: str, name: str, options: ReadOptions) -> Table:
    separator = _separator(text[:100_000])
    try:
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise QuadwalkError(f"{name}: {error}") from None
    return _from_rows(rows, name, options)


def from_table(table: Table, options: ReadOptions) -> Table:
    lists = pl.col(pl.List).cast(pl.List(pl.String)).list.join("|")
    cells = table.frame.with_columns(lists).cast(pl.String).fill_null("").rows()
    header = [tuple(table.frame.columns)] if table.has_header else []
    return _from_rows(header + cells, table.name, options)


def _from_rows(rows: Sequence[Row], name: str, options: ReadOptions) -> Table:
    """Events from rows in the layout that the options name."""
    lines = [(number, row) for number, row in enumerate(rows, start=1) if _filled(row)]
    if not lines:
        raise QuadwalkError(f"{name}: the file is empty")
    if options.layout == "matrix":
        events = read_matrix(lines, options)
    else:
        events = _from_lists([(number, _filled(row)) for number, row in lines], options)
    numbers = events["line"]
    return Table(events.drop("line"), name, lambda row: f"line {numbers[row]}", is_text=True)


def _filled(row: Row) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell not in BLANKS]


def _from_lists(lines: list[tuple[int, list[str]]], options: ReadOptions) -> pl.DataFrame:
    first = lines[0][1]
    stems = {re.sub(r"\d+$", "", key(cell)) for cell in first}
    are_names = all(is_known(stem) or stem in ITEM_LISTS for stem in stems)
    is_numbering = len(first) > 2 and first == [str(number) for number in range(len(first))]
    if (are_names or (is_numbering and options.layout == "baskets")) and not options.no_header:
        lines = lines[1:]
    if max((len(cells) for _, cells in lines), default=0) <= 1 + (options.layout == "lists"):
        lines = [(number, cells[:-1] + _split(cells[-1])) for number, cells in lines]
    has_counts = all(cells[0] == str(len(cells) - 1) for _, cells in lines)
    has_users = options.layout == "lists" and not has_counts
    # Line numbers start again in the next file, whose baskets are other baskets.
    digest = hashlib.sha256(repr([cells for _, cells in lines]).encode()).hexdigest()[:8]
    prefix = f"{digest}-" if options.layout == "baskets" else ""
    rows = [
        (number, cells[0] if has_users else f"{prefix}{place}", cells[has_users or has_counts :])
        for place, (number, cells) in enumerate(lines, start=1)
    ]
    owner = "basket" if options.layout == "baskets" else "user"
    schema = {"line": pl.Int64(), owner: pl.String(), "item": pl.List(pl.String)}
    return pl.DataFrame(rows, schema, orient="row").explode("item").drop_nulls("item")


def _split(cell: str) -> list[str]:
    """The items of a list in one cell. Spaces separate only numbers."""
    return _filled(cell.split() if re.fullmatch(r"[\d ]+", cell) else re.split("[,;|]", cell))


def one_item_per_row(table: Table, options: ReadOptions) -> Table:
    """The table with a row for each element, if its items come as a list in one column."""
    names = table.frame.columns
    singles = [name for name in among(names, *NAMES["item"][:2]) if key(name) not in ITEM_LISTS]
    wanted = [name for name in names if key(name) == key(options.item or "")]
    for name in wanted or singles or among(names, ITEM_LISTS):
        column, sample = table.column(name), contents.sample(table.column(name))
        if len(sample) and sample.str.contains(r'^\[\s*(\{\s*"|\])').all():
            column = replace(column, cells=_decoded(table, name))
        is_plural = key(name) in ITEM_LISTS
        is_listed = is_literal(sample) and sample.str.starts_with("[").all()
        if (
            column.cells.dtype == pl.List
            or is_listed
            or (is_plural and sample.str.contains("[|,;]").any())
        ):
            return _exploded(table, read_lists(column, None, is_plural)[0].alias(name))
    return table


def _decoded(table: Table, name: str) -> pl.Series:
    """Lists of JSON objects, with every field as text."""
    try:
        lists: list[Any] = [from_json(cell) if cell else [] for cell in table.column(name).text()]
        fields = {field: pl.String() for records in lists for record in records for field in record}
        return table.column(name).text().str.json_decode(pl.List(pl.Struct(fields)))
    except (ValueError, TypeError, pl.exceptions.PolarsError):
        raise table.error(f"column {name!r} is not all lists of JSON objects") from None


def _exploded(table: Table, lists: pl.Series) -> Table:
    """Elements with fields become columns. An outer column of the same name is the order's."""
    lines = lists.to_frame("element").with_row_index("row").explode("element", empty_as_null=True)
    rows, elements = lines["row"], lines["element"]
    if elements.dtype == pl.Struct:
        inner = elements.struct.unnest()
    else:
        inner = elements.to_frame(lists.name if among([lists.name], *NAMES["item"]) else "item")
    outer = table.frame.drop(lists.name)[rows]
    outer = outer.rename({name: f"order {name}" for name in outer.columns if name in inner.columns})
    frame = pl.DataFrame([*outer, *inner])
    return replace(table, frame=frame, place=lambda row: table.place(rows[row]))
