"""What the benchmark scripts share: cases, clocks, memory and Markdown tables."""

import os
import platform
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import psutil

import quadwalk as qw
from quadwalk.evaluation import Split
from quadwalk.generated import generate
from quadwalk.kernels.threads import thread_count

QUADWALK = [sys.executable, "-m", "quadwalk"]
MEGABYTE = 1 << 20
CASES_HELP = "the folder that `accuracy.py --save` wrote, or some of the cases in it"


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @cached_property
    def train(self) -> qw.Data:
        items = self.folder / "items.csv"
        return qw.read(self.folder / "train.csv", items if items.exists() else None)

    @cached_property
    def test(self) -> qw.Data:
        return qw.read(self.folder / "test.csv")

    @cached_property
    def repeats(self) -> bool:
        """Whether the test asks for items that their users had before."""
        return not self.test.events.join(self.train.events, ["user", "item"], "semi").is_empty()

    @cached_property
    def split(self) -> Split:
        return Split.of(self.train, self.test, repeats=self.repeats, new_items=True)


def find_cases(folders: Iterable[Path], usual: Sequence[str]) -> list[Case]:
    """Each folder that is a case, and the `usual` cases inside each one that is not."""
    found = []
    for folder in folders:
        inside = [folder, *(folder / name for name in usual)]
        cases = [Case(place) for place in inside if (place / "train.csv").exists()]
        if not cases:
            sys.exit(f"{folder} holds no train.csv, and none of {', '.join(usual)}")
        found += cases
    return found


def warm_up(*methods: str) -> None:
    """Compile or load the kernels, so that no timing includes it."""
    events, items = generate(users=300, items=200, events=6000)
    for data in (qw.read(events, items), qw.read(events.select("user", "item"))):
        for method in methods:
            qw.fit(data, method).recommend()


class Timed(NamedTuple):
    wall: float
    cpu: float
    result: Any


def timed(job: Callable[[], Any]) -> Timed:
    wall, cpu = time.perf_counter(), time.process_time()
    result = job()
    return Timed(time.perf_counter() - wall, time.process_time() - cpu, result)


def best_times(jobs: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, Timed]:
    """Each job's quickest run. Jobs are interleaved, so background load affects them alike."""
    best: dict[str, Timed] = {}
    for _ in range(rounds):
        for name, job in jobs.items():
            run = timed(job)
            best[name] = min(run, best.get(name, run), key=lambda run: run.wall)
    return best


class Memory(NamedTuple):
    """Megabytes."""

    resident: float
    anonymous: float  # on Linux, without the pages of mapped files such as a model's


@contextmanager
def sampling_memory(pid: int | None = None) -> Iterator[list[Memory]]:
    """A process's memory, or this one's, every 10 ms while the block runs."""
    process, samples, done = psutil.Process(pid), [], threading.Event()

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            use = process.memory_info()
            if use.rss:
                own = use.rss - getattr(use, "shared", 0)
                samples.append(Memory(use.rss / MEGABYTE, own / MEGABYTE))

    def keep_sampling() -> None:
        while not done.wait(0.01):
            sample()

    sample()
    (watcher := threading.Thread(target=keep_sampling)).start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()
        sample()


def start_command(*arguments: object) -> subprocess.Popen:
    command = [*QUADWALK, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def run_command(*arguments: object) -> tuple[float, list[Memory]]:
    """The seconds that a whole `quadwalk` process takes, and its memory along the way."""
    started = time.perf_counter()
    with start_command(*arguments) as process, sampling_memory(process.pid) as samples:
        notes = process.communicate()[1]
        seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"quadwalk {arguments[0]} ended with status {process.returncode}:\n{notes}")
    return seconds, samples


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def note(text: str) -> None:
    print(f"\n{text}", flush=True)


def duration(seconds: float) -> str:
    amount, unit = (seconds, "s") if seconds >= 1 else (1000 * seconds, "ms")
    return f"{amount:,.{(amount < 100) + (amount < 10)}f} {unit}"


def describe_machine() -> None:
    memory = psutil.virtual_memory().total / (1 << 30)
    print(
        f"{thread_count()} of {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()} "
        f"{platform.machine()}, Python {platform.python_version()}, Polars {pl.__version__}."
    )
