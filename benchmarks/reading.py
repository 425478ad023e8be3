"""Time reading generated CSV rows, and building their graph, beside Polars' bare `read_csv`.

python benchmarks/reading.py [--rows 10000000]
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from harness import MEGABYTE, best_times, duration, heading, row

import quadwalk as qw
from quadwalk.generated import generate_events
from quadwalk.graph import Graph


def compare(label: str, path: Path, rounds: int) -> None:
    jobs = {
        "polars": lambda: len(pl.read_csv(path)),
        "read": lambda: len(qw.read(path).codes),
        "graph": lambda: Graph.of(qw.read(path)).links.height,
    }
    bare, *ours = best_times(jobs, rounds).values()
    cells = (
        f"{duration(run.wall)} ({run.wall / bare.wall:.1f} times; CPU {run.cpu / bare.cpu:.1f})"
        for run in ours
    )
    row(label, f"{path.stat().st_size / MEGABYTE:.0f}", duration(bare.wall), *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rows = arguments.rows
    events = pl.concat(generate_events(rows // 50, rows // 200, rows, seed=0))
    numbers = events.cast({"time": pl.Int64})
    shuffled = numbers.sample(fraction=1, shuffle=True, seed=0)
    tables = {
        "numeric ids and times, user by user": numbers,
        "the same, shuffled": shuffled,
        "text ids and ISO dates, shuffled": shuffled.with_columns(
            user=pl.format("C{}", "user"),
            item=pl.format("SKU-{}", "item"),
            time=pl.from_epoch("time").dt.strftime("%Y-%m-%d %H:%M:%S"),
        ),
    }
    heading(f"{rows:,} rows", "MB", "`polars.read_csv`", "`qw.read`", "`qw.read` and the graph")
    with tempfile.TemporaryDirectory() as folder:
        for label, table in tables.items():
            table.write_csv(path := Path(folder, "events.csv"))
            compare(label, path, arguments.rounds)


if __name__ == "__main__":
    main()
