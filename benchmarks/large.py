"""The default fit and everyone's lists on large generated data: python benchmarks/large.py FOLDER

The data is generated into FOLDER once and kept there, as are the model and the lists.
"""

import argparse
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from harness import (
    MEGABYTE,
    describe_machine,
    duration,
    heading,
    note,
    row,
    run_command,
    start_command,
    warm_up,
)

from quadwalk.generated import generate_events, generate_items
from quadwalk.io import write

EVENTS_PER_USER, EVENTS_PER_ITEM, BASKET_SIZE = 50, 500, 5
K = 10
STOP_TIMEOUT = 60  # seconds after Ctrl-C


def in_baskets(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each user's events in numbered orders of a few lines, which share a time."""
    used = 0
    for block in blocks:
        is_first = pl.int_range(pl.len()).over("user") % BASKET_SIZE == 0
        block = block.with_columns(
            time=pl.when(is_first).then("time").forward_fill(), basket=is_first.cum_sum() + used
        )
        used = block["basket"][-1]
        yield block


def prepare(folder: Path, users: int, items: int, events: int) -> tuple[Path, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    events_file, items_file = folder / f"events-{events}.parquet", folder / f"items-{items}.parquet"
    if not events_file.exists():
        write(in_baskets(generate_events(users, items, events)), events_file)
    write([generate_items(items)], items_file)
    return events_file, items_file


def complete(label: str, command: Sequence[object], output: Path) -> float:
    seconds, samples = run_command(*command, "-o", output)
    resident, anonymous = np.transpose(samples)
    fifths = ", ".join(f"{part.max():,.0f}" for part in np.array_split(anonymous, 5))
    size = output.stat().st_size / MEGABYTE
    row(label, duration(seconds), f"{resident.max():,.0f}", fifths, f"{size:,.0f}")
    return seconds


def interrupt(label: str, command: Sequence[object], output: Path, after: float) -> None:
    """Press Ctrl-C on a command that writes to an empty folder beside `output`."""
    with (
        tempfile.TemporaryDirectory(dir=output.parent) as name,
        start_command(*command, "-o", Path(name, output.name)) as process,
    ):
        folder = Path(name)
        time.sleep(after)
        if process.poll() is not None:
            row(label, duration(after), "", "had ended", process.returncode, "")
            return
        writing, pressed = any(folder.iterdir()), time.perf_counter()
        process.send_signal(signal.SIGINT)
        try:
            process.communicate(timeout=STOP_TIMEOUT)
            stopped = duration(time.perf_counter() - pressed)
        except subprocess.TimeoutExpired:
            process.kill()
            stopped = f"over {STOP_TIMEOUT} s"
        left = ", ".join(path.name for path in folder.iterdir()) or "none"
        row(label, duration(after), "yes" if writing else "no", stopped, process.wait(), left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--generate-only", action="store_true")
    parser.add_argument(
        "--interrupt-at",
        type=float,
        nargs="*",
        default=[0.03, 0.12],
        metavar="SHARE",
        help="when to press Ctrl-C, as shares of each command's time; each costs that much again",
    )
    options = parser.parse_args()
    events, folder = options.events, options.folder
    users, items = events // EVENTS_PER_USER, events // EVENTS_PER_ITEM
    events_file, items_file = prepare(folder, users, items, events)
    if options.generate_only:
        return
    # A background job ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warm_up("quad")

    model, lists = folder / "model.qw", folder / "lists.parquet"
    jobs = [
        ("`fit`", ["fit", events_file, "--items", items_file], model),
        ("`recommend --all`", ["recommend", model, "--all", "-k", K], lists),
    ]
    describe_machine()
    note(f"Generated: {events:,} rated events in baskets, {users:,} users, {items:,} titled items.")
    heading("Command", "Time", "Peak MB", "Anonymous MB, by fifths of the time", "File MB")
    times = [complete(*job) for job in jobs]
    rows = pl.scan_parquet(lists).select(pl.len()).collect().item()
    note(
        f"Whole processes, from Parquet to Parquet; the lists hold {rows:,} of {K * users:,} rows. "
        "Memory is sampled every 10 ms. The peak includes mapped files, which the system can drop; "
        "anonymous memory does not."
    )

    if options.interrupt_at:
        heading("Command", "Ctrl-C after", "Was writing", "Stopped in", "Status", "Files left")
    for job, seconds in zip(jobs, times, strict=True):
        for share in options.interrupt_at:
            interrupt(*job, share * seconds)


if __name__ == "__main__":
    main()
