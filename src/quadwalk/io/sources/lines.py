"""Files with a basket, or a user and their items, on each line."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, pairwise

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.names import ITEM_LISTS, NAMES, among, is_known, key
from quadwalk.io.options import LISTS_ADVICE, ReadOptions
from quadwalk.io.sources.header import is_comment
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
    """The usual mark that most lines have, or else a space."""
    counts = {mark: sum(mark in line for line in text.splitlines()) for mark in "\t;,|"}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else " "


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
    header = [tuple(table.frame.columns)] if table.has_header else []
    return _from_rows(header + table.text_rows(), table.name, options)


def _from_rows(rows: Sequence[Row], name: str, options: ReadOptions) -> Table:
    lines = [(number, cells) for number, cells in enumerate(map(_filled, rows), start=1) if cells]
    lines = list(dropwhile(lambda line: is_comment(line[1][0]), lines))
    gaps = [below - above for (above, _), (below, _) in pairwise(lines[:3])]
    if len(gaps) == 2 and gaps[0] > gaps[1] and len(lines[0][1]) == 1:
        lines = lines[1:]  # a title, with a blank line below it
    if not lines:
        raise QuadwalkError(f"{name}: the file is empty")
    events = _from_lists(lines, options)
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
        lines = [(number, cells) for number, cells in lines if cells]  # not only separators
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
