"""Writing result tables block by block, as CSV, Parquet or JSON Lines."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from queue import Full, Queue

import polars as pl
from polars.io.plugins import register_io_source

from quadwalk.errors import QuadwalkError
from quadwalk.io.atomic import replacing
from quadwalk.io.formulas import escape
from quadwalk.progress import log

Blocks = Iterable[pl.DataFrame]


def write(blocks: Blocks, path: Path | None) -> None:
    """Write one block or more in the format of the suffix; None is CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.writelines(_as_csv(blocks))
        sys.stdout.buffer.flush()
        return
    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None:
        raise QuadwalkError(
            f"cannot write {path}: the name must end in one of {' '.join(_WRITERS)}"
        )
    with replacing(path) as draft:
        writer(blocks, draft)


def _as_csv(blocks: Blocks, separator: str = ",") -> Iterable[bytes]:
    changed_ids = False
    for number, block in enumerate(blocks):
        flat = block.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
        text = flat.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
        safe = flat.with_columns(map(escape, text))
        changed_ids |= any(
            not safe[n].equals(text[n]) for n in ("user", "item") if n in text.columns
        )
        cells = io.BytesIO()
        safe.write_csv(cells, include_header=number == 0, separator=separator)
        yield cells.getvalue()
    if changed_ids:
        log.warning(
            "Ids that a spreadsheet would run as formulas were written with an apostrophe; "
            "Parquet and JSON Lines keep them as they are"
        )


def _write_csv(blocks: Blocks, path: Path, separator: str = ",") -> None:
    with path.open("wb") as file:
        file.writelines(_as_csv(blocks, separator))


def _write_json_lines(blocks: Blocks, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(block.write_ndjson().encode() for block in blocks)


def _write_parquet(blocks: Blocks, path: Path) -> None:
    """Polars pulls on its own threads, so blocks are made here and handed over through a queue."""
    blocks = iter(blocks)
    first = next(blocks)
    waiting: Queue[pl.DataFrame | None] = Queue(maxsize=1)
    source = register_io_source(lambda *_: _until_none(waiting), schema=first.schema)
    with ThreadPoolExecutor(1) as pool, path.open("wb") as file:
        sinking = pool.submit(source.sink_parquet, file)

        def hand_over(block: pl.DataFrame | None) -> None:
            while not sinking.done():
                with suppress(Full):
                    return waiting.put(block, timeout=0.1)

        try:
            for block in chain([first], blocks):
                hand_over(block)
                if sinking.done():
                    break
        finally:
            hand_over(None)
        if error := sinking.exception():  # Polars wraps a full disk in errors of its own
            raise OSError(str(error).partition("\n")[0]) from error


def _until_none(waiting: "Queue[pl.DataFrame | None]") -> Iterator[pl.DataFrame]:
    while (block := waiting.get()) is not None:
        yield block


_WRITERS: dict[str, Callable[[Blocks, Path], None]] = {
    ".csv": _write_csv,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
