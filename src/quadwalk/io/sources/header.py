"""Finding the table in a grid of text: below any title rows, and above any total."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from quadwalk.io.names import NAMES, is_known, key
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Table, check_size, counted
from quadwalk.progress import log

SAMPLE_ROWS = 100  # the header must be among this many first rows

Row = Sequence[str]
_NUMBER = re.compile(r"[+-]?\d[\d.,:/ -]*")  # or a date
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计):?")


@dataclass(frozen=True)
class TableStart:
    """Where a table starts."""

    row: int
    has_header: bool
    known: int = 0  # how many of the header's names are known


def find_start(rows: Sequence[Row], options: ReadOptions) -> TableStart | None:
    """The row with the most known names if there is one, or else the first full row."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    widths = Counter(len(cells) for cells in filled if cells)
    if not widths:
        return None
    given = {key(name) for name in options.column_names() if not name.isdigit()}
    known = [
        len({key(cell) for cell in cells if is_known(cell) or key(cell) in given})
        for cells in filled
    ]
    usual = max(widths, key=lambda width: (widths[width], width))
    starts = [number for number, cells in enumerate(filled) if _starts_table(cells, usual)]
    first = starts[0] if starts else next(number for number, cells in enumerate(filled) if cells)
    best = known.index(max(known))
    may_be_header = not options.no_header
    is_matrix = len(filled[best]) > 3 and key(filled[best][0]) in NAMES["user"][0]
    has_numbers = not is_matrix and any(_NUMBER.fullmatch(cell) for cell in filled[best])
    is_first = best == first or (usual == 1 and not filled[best - 1])  # or below a list's title
    if known[best] > has_numbers and (known[best] > 1 or (is_first and may_be_header)):
        return TableStart(best, has_header=True, known=known[best])
    return TableStart(
        first, may_be_header and usual > 1 and _is_header(rows[first], rows[first + 1 :])
    )


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(("# ", "sep="))


def _starts_table(cells: Row, usual: int) -> bool:
    """A title or a comment does not; a short row that opens with an id does."""
    if not cells or is_comment(cells[0]):
        return False
    opens_with_id = " " not in cells[0] and not cells[0].endswith(":")
    return len(cells) >= usual or (len(cells) > 1 and opens_with_id)


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row of no known names stands out from the rows below it."""
    cells = [cell.strip() for cell in row]
    columns = [
        {other[place].strip() for other in below if place < len(other)} - {""}
        for place in range(len(cells))
    ]
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    if any(values and all(map(_NUMBER.fullmatch, values)) for values in columns):
        return True
    recurs = any(cell in values for cell, values in zip(cells, columns, strict=True))
    return not recurs and not any(re.search(r"\d", cell) for cell in cells)


def say_left_out(rows: int, name: str) -> None:
    if rows:
        log.info("Left out %s above the table in %s", counted(rows, "row"), name)


def column_names(header: Row, width: int, name: str) -> list[str]:
    """Distinct names for `width` columns; one with no name is called by its number."""
    check_size(name, 0, width, 0)
    names: dict[str, None] = {}
    for place in range(width):
        wanted = (header[place].strip() if place < len(header) else "") or str(place + 1)
        while wanted in names or _is_pattern(wanted):
            wanted = f"{wanted} ({place + 1})"
        names[wanted] = None
    return list(names)


def without_patterns(table: Table) -> Table:
    """The table with a column such as `*` renamed, as `column_names` would."""
    if not any(map(_is_pattern, table.frame.columns)):
        return table
    frame = table.frame.clone()
    frame.columns = column_names(frame.columns, frame.width, table.name)
    return replace(table, frame=frame)


def _is_pattern(name: str) -> bool:
    """Whether Polars would take the name for a selection of columns."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def without_numbering(table: Table) -> Table:
    """The table below the 0,1,2 that pandas writes over nameless columns, less its index."""
    if table.has_header or len(table.frame) < 2:
        return table
    top, below = table.frame.head(2).cast(pl.String).rows()
    has_index = not top[0]
    numbers = [str(number) for number in range(len(top) - has_index)]
    if len(numbers) < 2 or list(top[has_index:]) != numbers:
        return table
    if below[0] == "0" and not has_index and len(numbers) < 4:  # the first events of user 0
        return table
    log.info("Left out the row that numbers the columns of %s", table.name)
    frame = table.frame[1:, int(has_index) :]
    frame.columns = column_names([], frame.width, table.name)
    return replace(table, frame=frame, place=lambda row: table.place(row + 1))


def without_total(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows above a closing row of totals, or all if there is none."""
    for back, row in enumerate(reversed(frame.tail(SAMPLE_ROWS).cast(pl.String).rows()), start=1):
        cells = [cell.strip() for cell in row if cell and cell.strip()]
        if cells:
            is_total = TOTAL.fullmatch(cells[0].lower()) and all(map(_NUMBER.fullmatch, cells[1:]))
            if is_total and frame.width > 1 and not _is_in_column(frame, row, cells[0]):
                log.info("Left out the row of totals at the end of %s", name)
                return frame.head(-back)
            break
    return frame


def _is_in_column(frame: pl.DataFrame, row: Row, word: str) -> bool:
    """Whether other rows have the word too, which makes it an id."""
    place = next(place for place, cell in enumerate(row) if cell and cell.strip())
    return (frame[:, place] == word).sum() > 1
