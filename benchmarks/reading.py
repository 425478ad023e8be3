"""Time reading generated CSV rows, and building their graph, beside Polars' bare `read_csv`.

python benchmarks/reading.py [--rows 10000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

import quadwalk as qw
from quadwalk.generated import generate_events
from quadwalk.graph import Graph


def best_times(jobs: dict[str, Callable[[], object]], rounds: int) -> dict[str, tuple[float, ...]]:
    """Each job's least wall and CPU seconds. Jobs take turns, so a busy spell hits them alike."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            job()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {name: tuple(map(min, zip(*taken, strict=True))) for name, taken in times.items()}


def compare(label: str, path: Path, rounds: int) -> None:
    jobs = {
        "polars.read_csv": lambda: pl.read_csv(path),
        "qw.read": lambda: qw.read(path),
        "qw.read and graph": lambda: Graph.of(qw.read(path)).links,
    }
    times = best_times(jobs, rounds)
    bare_wall, bare_cpu = times["polars.read_csv"]
    print(f"{label}, {path.stat().st_size / 1e6:.0f} MB")
    for name, (wall, cpu) in times.items():
        print(
            f"  {name:18} {wall:5.2f} s ({wall / bare_wall:.1f}x)"
            f"   CPU {cpu:5.2f} s ({cpu / bare_cpu:.1f}x)"
        )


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
    with tempfile.TemporaryDirectory() as folder:
        for label, table in tables.items():
            table.write_csv(path := Path(folder, "events.csv"))
            compare(f"{rows:,} rows: {label}", path, arguments.rounds)


if __name__ == "__main__":
    main()
