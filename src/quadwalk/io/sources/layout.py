"""How a text file is laid out: its separator, and where its table starts."""

import csv
import io
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from quadwalk.errors import QuadwalkError
from quadwalk.io.options import ReadOptions
from quadwalk.io.sources.header import SAMPLE_ROWS, Top, find_top

DOUBLE_COLON = "\x1f"  # stands in for MovieLens' "::", as readers take one character

_SAMPLE_BYTES = 2**18
_SEPARATORS = ["\t", DOUBLE_COLON, ";", ",", "|", " "]  # the first wins a tie, as in "1;2;4,5"
_NO_SEPARATOR = "\x1e"


@dataclass(frozen=True)
class Layout:
    separator: str
    top: Top
    header: list[str]
    width: int
    lines_above: int
    evenness: float  # the share of sampled rows that are as wide as the table


def find_layout(text: bytes, name: str, options: ReadOptions, holding: str) -> Layout:
    """The separator that reveals known column names or, failing that, the most even table."""
    lines = list(islice(io.StringIO(text[:_SAMPLE_BYTES].decode(errors="ignore")), SAMPLE_ROWS))
    tried = (_try_separator(lines, separator, options) for separator in _SEPARATORS)
    layouts = [layout for layout in tried if layout and _is_plausible(layout, holding)]
    # Titles and dates have spaces too, so spaces separate only where nothing else does.
    layouts = [layout for layout in layouts if layout.separator != " "] or layouts
    best = max(layouts, key=lambda one: (one.top.known, round(one.evenness, 1)), default=None)
    layout = best or _try_separator(lines, _NO_SEPARATOR, options)
    if layout is None:
        raise QuadwalkError(f"{name}: the file is empty")
    return layout


def _is_plausible(layout: Layout, holding: str) -> bool:
    if layout.width < 2:
        return False
    if holding == "ids":  # the ids of a plain list may hold spaces, and some of them commas
        is_even = layout.evenness == 1 and not layout.top.row
        return layout.separator != " " and (bool(layout.top.known) or is_even)
    return bool(layout.top.known) or layout.evenness >= 0.5


def _try_separator(lines: list[str], separator: str, options: ReadOptions) -> Layout | None:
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
    top = find_top(rows, options)
    if top is None:
        return None
    widths = Counter(len(row) for row in rows[top.row :] if "".join(row).strip())
    header = rows[top.row] if top.has_header else []
    width = len(header) or max(widths, key=lambda width: (widths[width], width))
    return Layout(separator, top, header, width, ends[top.row], widths[width] / widths.total())
