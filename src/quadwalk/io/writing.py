"""Writing result tables block by block, as CSV, Parquet or JSON Lines."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import replacing

# Text that a spreadsheet would run: it starts like a formula and is not just a negative number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def write(blocks: Iterable[pl.DataFrame], path: Path | None) -> None:
    """Write `blocks` (at least one) in the format that the suffix names; None is standard output."""
    if path is None:
        sys.stdout.flush()
        _write_csv(iter(blocks), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise QuadwalkError(f"cannot write {path}: the name must end in {', '.join(_WRITERS)}")
    with replacing(path) as draft, draft.open("wb") as file:
        writer(iter(blocks), file)


def _write_csv(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for number, block in enumerate(blocks):
        file.write(_as_cells(block).write_csv(include_header=number == 0).encode())


def _as_cells(block: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return block.with_columns(pl.when(runs).then("'" + text).otherwise(text).name.keep())


def _write_json_lines(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    for block in blocks:
        file.write(block.write_ndjson().encode())


def _write_parquet(blocks: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(blocks)
    register_io_source(lambda *_: chain([first], blocks), schema=first.schema).sink_parquet(file)


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
}
