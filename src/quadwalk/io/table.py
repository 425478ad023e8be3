"""A table as it was found, and how to point at one of its cells."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from quadwalk.errors import QuadwalkError

MAX_COLUMNS = 5_000
_MAX_CELLS_A_BYTE, _ALWAYS_READ = 2, 10_000_000

# What exports write in a cell that has no value.
BLANKS = frozenset(
    {
        "",
        "-",
        "NA",
        "N/A",
        "n/a",
        "#N/A",
        "<NA>",
        "NaN",
        "nan",
        "NaT",
        "NULL",
        "null",
        "None",
        "(not set)",
        r"\N",
    }
)


def row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str  # for messages: a path, never a database URL
    place: Callable[[int], str] = row_number  # where the user would look for a row of the frame
    has_header: bool = True  # if not, the columns are called "1", "2", ...
    is_text: bool = False  # saved by a spreadsheet or an export, so "NULL" means no value
    has_types: bool = True  # if not, numbers and dates are text, as they are where `is_text`
    has_options: bool = True  # whether the caller offers options to name its columns
    inferred: dict[str, str] = field(default_factory=dict)  # options that its values showed

    def column(self, name: str) -> "Column":
        cells = self.frame[name]
        if cells.dtype in (pl.Categorical, pl.Enum, pl.Null):
            cells = cells.cast(pl.String)
        return Column(cells, self)

    def text_rows(self) -> list[tuple[str, ...]]:
        """Every cell as text; a list has bars between its values."""
        try:
            lists = pl.col(pl.List).cast(pl.List(pl.String)).list.join("|")
            return self.frame.with_columns(lists).cast(pl.String).fill_null("").rows()
        except pl.exceptions.PolarsError:
            raise self.error("holds values that are neither text nor numbers") from None

    def error(self, cause: str) -> QuadwalkError:
        return QuadwalkError(f"{self.name}: {cause}")


@dataclass(frozen=True)
class Column:
    cells: pl.Series
    table: Table

    def only(self, keep: pl.Series) -> Self:
        """The column with the other rows blank: a skipped row cannot cause an error."""
        if keep.all():
            return self
        return replace(self, cells=pl.select(pl.when(keep).then(self.cells)).to_series())

    def text(self, blanks: Collection[str] = BLANKS) -> pl.Series:
        """The cells as trimmed text, null where there is no value."""
        self.require_plain()
        text = self.cells.cast(pl.String).str.strip_chars()
        return text.set(text.is_in(blanks).fill_null(False), None)

    def labels(self) -> pl.Series:
        """Titles or categories, with one spelling for each accented letter and for a space."""
        is_verbatim = not (self.table.is_text or self.cells.dtype.is_float())
        text = self.text([""] if is_verbatim else BLANKS)
        return text.str.replace_many(["\N{NO-BREAK SPACE}", "\0"], [" ", ""]).str.normalize("NFC")

    def require_plain(self) -> None:
        kind = self.cells.dtype
        if kind.is_nested() or kind in (pl.Object, pl.Binary):
            raise self.table.error(
                f"column {self.cells.name!r} holds {kind.base_type()} values, not text or numbers"
            )

    def refuse(self, wrong: pl.Series, cause: str) -> None:
        """Raise an error that points at the first `wrong` cell, if there is one."""
        if wrong.any():
            raise self.error(wrong.arg_true()[0], cause)

    def error(self, row: int, cause: str) -> QuadwalkError:
        value = shorten("" if self.cells[row] is None else str(self.cells[row]))
        where = f"{self.table.name}, {self.table.place(row)}"
        return QuadwalkError(f"{where}: {value!r} in column {self.cells.name!r} {cause}")


def check_size(name: str, rows: int, columns: int, size: int) -> None:
    """Refuse a file of `size` bytes whose table, with all its blanks, would exhaust memory."""
    if columns > MAX_COLUMNS:
        raise QuadwalkError(f"{name}: has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > max(_ALWAYS_READ, _MAX_CELLS_A_BYTE * size):
        raise QuadwalkError(f"{name}: most rows lack nearly all of its {columns:,} columns")


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}" + ("" if number == 1 else "s")


def listing(names: list[str], most: int = 12) -> str:
    """Some names, quoted, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(shorten(name)) for name in names[:most]) + more
