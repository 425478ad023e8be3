"""How results, notes, progress and errors look. Only results go to standard output."""

import logging
import math
import re
import sys
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from quadwalk import progress
from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    import polars as pl

_TERMINAL_ROWS = 500  # longer results are cut short on a terminal, never in a file or a pipe
_BAR_DELAY = 0.4  # seconds of work before a progress bar appears
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_bar_lock = threading.Lock()


def say(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    """Replace control characters, so that users' text cannot send escape sequences."""
    return _CONTROL.sub(" ", text)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _progress_bar(steps: Iterable[Any], label: str, total: int) -> Iterator[Any]:
    if not _bar_lock.acquire(blocking=False):  # only the outermost loop gets a bar
        yield from steps
        return
    started, task = time.monotonic(), None
    with ExitStack() as stack:
        stack.callback(_bar_lock.release)
        for done, step in enumerate(steps, 1):
            if task is None and time.monotonic() - started > _BAR_DELAY:
                from rich.console import Console
                from rich.progress import Progress

                bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                task = stack.enter_context(bars).add_task(label, total=total)
            if task is not None:
                bars.update(task, completed=done)
            yield step


@contextmanager
def reporting() -> Iterator[None]:
    """Show notes and progress on standard error."""
    log, handler = progress.log, _StderrHandler()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    shown = progress.display.set(_progress_bar if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        progress.display.reset(shown)
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def is_terminal(path: Path | None) -> bool:
    """Whether a person will read the result as a table."""
    if path is None and sys.stdout is None:
        raise QuadwalkError("standard output is closed, so the result has nowhere to go")
    return path is None and sys.stdout.isatty()


def output(blocks: Iterable["pl.DataFrame"], path: Path | None = None) -> None:
    """Write to `path`; without one, a terminal gets a table and a pipe gets CSV."""
    import polars as pl

    from quadwalk.io import write

    if not is_terminal(path):
        write(blocks, path)
        return
    shown: list[pl.DataFrame] = []
    for block in blocks:
        shown.append(block)
        if sum(map(len, shown)) > _TERMINAL_ROWS:
            break
    if isinstance(blocks, Generator):
        blocks.close()  # or its progress bar would draw over the table
    table = pl.concat(shown)
    show(table.head(_TERMINAL_ROWS))
    if len(table) > _TERMINAL_ROWS:
        say(f"Showing the first {_TERMINAL_ROWS} rows. For all of them, use -o FILE or a pipe.")


def show(table: "pl.DataFrame", title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    heading = Text(_printable(title), "bold") if title else None
    drawn = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD)
    for name, kind in table.schema.items():
        drawn.add_column(
            Text(name), justify="right" if kind.is_numeric() else "left", overflow="fold"
        )
    for row in zip(*map(_cells, table.iter_columns()), strict=True):
        drawn.add_row(*map(Text, row))
    Console().print(drawn)


def _cells(column: "pl.Series") -> list[str]:
    """Format a column. Floats get the decimals that show four digits of the largest value."""
    style = ""
    if column.dtype.is_float():
        largest = max(filter(math.isfinite, column.drop_nulls().abs()), default=0) or 1
        style = f".{max(3 - math.floor(math.log10(largest)), 0)}f"
    return ["" if value is None else _printable(format(value, style)) for value in column.to_list()]
