"""How a text file is laid out: its separator, and where its table starts."""

import csv
import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources.header import SAMPLE_ROWS, TableStart, find_start
from quadwalk.io.sources.lines import refuse_ragged

DOUBLE_COLON = "\x1f"  # stands in for MovieLens' "::", as readers take one character

_SAMPLE_BYTES = 2**18
_SEPARATORS = ["\t", DOUBLE_COLON, ";", ",", "|", " "]  # the first wins a tie, as in "1;2;4,5"
_NO_SEPARATOR = "\x1e"


@dataclass(frozen=True)
class Dialect:
    separator: str
    start: TableStart
    header: list[str]
    width: int
    lines_above: int
    evenness: float  # the share of sampled rows that are as wide as the table


def find_dialect(text: bytes, name: str, options: ReadOptions, expected: str) -> Dialect:
    """The separator that reveals known column names or, failing that, the most even table."""
    lines = list(islice(io.StringIO(text[:_SAMPLE_BYTES].decode(errors="ignore")), SAMPLE_ROWS))
    tried = (_try_separator(lines, separator, options) for separator in _SEPARATORS)
    dialects = [dialect for dialect in tried if dialect and _is_plausible(dialect, expected)]
    # Titles and dates have spaces too, so spaces separate only where nothing else does.
    dialects = [dialect for dialect in dialects if dialect.separator != " "] or dialects
    best = max(dialects, key=lambda one: (one.start.known, round(one.evenness, 1)), default=None)
    if expected == "events" and options.layout is None and not (best and best.start.known):
        refuse_ragged(lines, name)
    dialect = best or _try_separator(lines, _NO_SEPARATOR, options)
    if dialect is None:
        raise QuadwalkError(f"{name}: the file is empty")
    return dialect


def _is_plausible(dialect: Dialect, expected: str) -> bool:
    if dialect.width < 2:
        return False
    if expected == "ids":  # the ids of a plain list may hold spaces, and some of them commas
        is_even = dialect.evenness == 1 and not dialect.start.row
        return dialect.separator != " " and (bool(dialect.start.known) or is_even)
    return bool(dialect.start.known) or dialect.evenness >= 0.5


def _try_separator(lines: list[str], separator: str, options: ReadOptions) -> Dialect | None:
    if separator == DOUBLE_COLON:
        lines = [line.replace("::", DOUBLE_COLON) for line in lines]
    if separator != _NO_SEPARATOR and not any(separator in line for line in lines):
        return None
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    with suppress(csv.Error):  # the full reading says what is wrong, and where
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    start = find_start(rows, options)
    if start is None:
        return None
    widths = Counter(len(row) for row in rows[start.row :] if "".join(row).strip())
    header = rows[start.row] if start.has_header else []
    width = len(header) or max(widths, key=lambda width: (widths[width], width))
    return Dialect(separator, start, header, width, ends[start.row], widths[width] / widths.total())
