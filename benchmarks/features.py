"""Time each feature through the library, the command and HTTP: python benchmarks/features.py

It runs on generated data at one size and at ten times its users, items and events.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import polars as pl
from harness import (
    MEGABYTE,
    describe_machine,
    duration,
    heading,
    note,
    row,
    run_command,
    sampling_memory,
    timed,
)
from serving import client, served

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.methods import DEFAULT_METHOD, METHODS

EVENTS_PER_USER, EVENTS_PER_ITEM = 50, 100
SIZE_RATIO = 10  # of the large data to the small
MAX_GROWTH = 13  # a feature whose time grows by more is flagged as superlinear
REPEAT_SECONDS = 1  # seconds for which a quick feature is repeated
ALLOWED, CALIBRATION = 50, 0.5
LONG_TAIL_METHODS = [DEFAULT_METHOD, "cwqg", "rp3beta"]  # the paper's baselines take minutes


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None


Costs = Iterator[tuple[str, Cost]]


class Workload:
    """Data to work on, the files that the commands take, and what to ask for."""

    def __init__(self, folder: Path, events: Path, items: Path | None = None, **options) -> None:
        self.folder, self.events, self.items, self.options = folder, events, items, options
        self.model, self.data = folder / "model.qw", self.read()
        table = self.data.events
        self.users = self.data.users.sample(100, seed=0).to_list()
        self.query_items = table["item"].sample(100, seed=0).to_list()
        self.allowed = self.data.items["item"].sample(ALLOWED, seed=0).to_list()
        self.pairs = table.select("user", "item").sample(fraction=0.1, seed=0)
        self.newer = table.sample(fraction=0.01, seed=0).with_columns(user="new " + pl.col("user"))
        categories = self.data.items["categories"].explode().drop_nulls()
        rarest = categories.value_counts().sort("count", "categories").head(1)
        self.category = rarest["categories"].first()

    @classmethod
    def generated(cls, parent: Path, size: int) -> "Workload":
        folder = Path(tempfile.mkdtemp(dir=parent))
        events, items = generate(size // EVENTS_PER_USER, size // EVENTS_PER_ITEM, size)
        events.write_csv(folder / "events.csv")
        items.write_csv(folder / "items.csv")
        return cls(folder, folder / "events.csv", folder / "items.csv")

    def read(self) -> qw.Data:
        return qw.read(self.events, self.items, **self.options)

    def rules(self) -> dict[str, dict]:
        """Lists' rules, by the words that end a feature's name."""
        rules = {"": {}, f", {ALLOWED} allowed items": {"only": self.allowed}}
        if self.category:
            rules[", one category"] = {"categories": [self.category]}
            rules[", calibrated"] = {"calibration": CALIBRATION}
        return rules


def median_seconds(job: Callable[[], object]) -> float:
    """Repeat the job for REPEAT_SECONDS, or up to three times as long to get three runs."""
    times = [timed(job).wall]
    while sum(times) < REPEAT_SECONDS * (3 if len(times) < 3 else 1):
        times.append(timed(job).wall)
    return statistics.median(times)


def in_library(workload: Workload, methods: Iterable[str] = METHODS, refits: bool = True) -> Costs:
    def cost(job: Callable[[], object]) -> Cost:
        with sampling_memory() as samples:
            seconds = median_seconds(job)
        return Cost(seconds, max(samples).resident - samples[0].resident)

    def fit(method: str) -> None:
        fitted[:] = [qw.fit(workload.data, method)]

    fitted: list[qw.Model] = []
    users, items = cycle(workload.users), cycle(workload.query_items)
    yield "Read", cost(workload.read)
    for method in sorted(methods, key=DEFAULT_METHOD.__eq__):  # the default last, to be kept
        yield f"Fit `{method}`", cost(partial(fit, method))
    yield "Save", cost(lambda: fitted[0].save(workload.model))
    yield "Load", cost(lambda: qw.load(workload.model))
    model = qw.load(workload.model)
    for name, rules in workload.rules().items():
        yield f"One list{name}", cost(lambda rules=rules: model.recommend([next(users)], **rules))
        yield f"All lists{name}", cost(partial(model.recommend, **rules))
    yield "A visitor's list", cost(lambda: model.recommend_for([next(items), next(items)]))
    yield "Predict a tenth of the events", cost(lambda: model.predict(workload.pairs))
    yield "Similar", cost(lambda: model.similar(next(items)))
    yield "Explain", cost(lambda: model.explain(next(users), next(items)))
    if refits:
        yield "Evaluate", cost(lambda: qw.evaluate(workload.data, [DEFAULT_METHOD]))
        yield "Update with 1% more", cost(lambda: model.update(workload.newer))
        importing = [sys.executable, "-c", "from quadwalk import load"]
        yield (
            "Start Python and import",
            Cost(median_seconds(partial(subprocess.check_call, importing)), None),
        )


def by_command(workload: Workload) -> Costs:
    def cost(*arguments: object) -> Cost:
        seconds, samples = run_command(*arguments)
        return Cost(seconds, max(samples).resident)

    folder, model, user, item = (
        workload.folder,
        workload.model,
        workload.users[0],
        workload.query_items[0],
    )
    data, copy = [workload.events, "--items", workload.items], folder / "copy.qw"
    output = "-o", folder / "output.parquet"
    (allowed := folder / "allowed.txt").write_text("\n".join(workload.allowed))
    workload.pairs.write_csv(pairs := folder / "pairs.csv")
    workload.newer.write_csv(newer := folder / "newer.csv")
    rules = [
        [],
        ["--only", allowed],
        ["--category", workload.category],
        ["--calibration", CALIBRATION],
    ]

    yield "Start: `--help`", cost("--help")
    for method in METHODS:
        yield f"Read, fit `{method}`, save", cost("fit", *data, "--method", method, "-o", copy)
    yield "Load: `info`", cost("info", model)
    yield "One list", cost("recommend", model, "--user", user)
    for name, options in zip(workload.rules(), rules, strict=True):
        yield f"All lists{name}", cost("recommend", model, "--all", *options, *output)
    yield "Predict a tenth of the events", cost("predict", model, pairs, *output)
    yield "Similar", cost("similar", model, item)
    yield "Explain", cost("explain", model, user, item)
    yield "Evaluate", cost("evaluate", *data, "--methods", DEFAULT_METHOD)
    yield "Update with 1% more", cost("update", shutil.copy(model, copy), newer)


def over_http(workload: Workload) -> Costs:
    users, items, started = cycle(workload.users), cycle(workload.query_items), time.perf_counter()
    with served(workload.model, 1, "--refit-every", "0") as service, client(service) as http:
        ready = time.perf_counter() - started

        def megabytes() -> float:
            processes = [service.process, *service.process.children(recursive=True)]
            return max(process.memory_info().rss for process in processes) / MEGABYTE

        def cost(job: Callable[[], object]) -> Cost:
            return Cost(median_seconds(job), megabytes())

        def get(path: str, **query: object) -> dict:
            return http.get(path, params=query).raise_for_status().json()

        def post(path: str, **body: object) -> None:
            http.post(path, json=body or None).raise_for_status()

        def ask(what: str, **query: object) -> None:
            get(f"/users/{next(users)}/{what}", **query)

        def refit() -> None:
            before = get("/model")["generation"]
            post("/refit")
            while (state := get("/model"))["generation"] == before:
                if not state["refitting"]:
                    sys.exit(f"The refit failed: {state}")
                time.sleep(0.05)

        yield "Start and load", Cost(ready, megabytes())
        for name, rules in workload.rules().items():
            yield f"One list{name}", cost(partial(ask, "recommendations", **rules))
        yield "A visitor's list", cost(lambda: post("/recommendations", history=[next(items)]))
        yield "Predict one rating", cost(lambda: ask("predictions", item=next(items)))
        yield "Similar", cost(lambda: get(f"/items/{next(items)}/similar"))
        yield "Explain", cost(lambda: ask("explanation", item=next(items)))
        events = ({"user": f"new {user}", "item": next(items)} for user in users)
        yield "Post an event", cost(lambda: post("/events", events=[next(events)]))
        yield "Update: refit and swap", Cost(timed(refit).wall, megabytes())


INTERFACES = {
    "library": (in_library, "MB is the most that the process grew while the feature ran."),
    "command": (by_command, "Each is one whole process, run once; MB is its peak."),
    "http": (over_http, "One worker and one Python client; MB is the largest process afterwards."),
}


def megabytes(cost: Cost) -> str:
    return "" if cost.megabytes is None else f"{cost.megabytes:,.0f}"


def compare(interface: str, small: Workload, large: Workload) -> list[str]:
    """Print a table, and return the features that grow too steeply."""
    measure, remark = INTERFACES[interface]
    before, steep = dict(measure(small)), []
    sizes = [f"{len(workload.data.codes):,} events" for workload in (small, large)]
    heading(f"Through {interface}", *sizes, "Growth", "MB, small", "MB, large")
    for name, after in measure(large):
        costs, growth = (before[name], after), after.seconds / before[name].seconds
        steep += [f"{name} ({interface})"] * (growth > MAX_GROWTH)
        shown = f"**{growth:.1f}**" if growth > MAX_GROWTH else f"{growth:.1f}"
        row(name, *(duration(cost.seconds) for cost in costs), shown, *map(megabytes, costs))
    note(remark)
    return steep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="the small size")
    parser.add_argument("--through", choices=INTERFACES, nargs="*", default=list(INTERFACES))
    parser.add_argument("--long-tail", type=Path, metavar="EVENTS", help="such as Book-Crossing")
    parser.add_argument("--unrated", type=float, help="the long tail's value for no rating")
    options = parser.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dict(in_library(Workload.generated(folder, 10_000), refits=False))  # compiles the kernels
        if options.through:
            workloads = [
                Workload.generated(folder, options.events * times) for times in (1, SIZE_RATIO)
            ]
            if options.through[0] != "library":
                for workload in workloads:
                    qw.fit(workload.data).save(workload.model)
            note(
                f"Generated data with {EVENTS_PER_USER} events a user "
                f"and {EVENTS_PER_ITEM} an item. "
                f"Features use `{DEFAULT_METHOD}` and lists of 10; quick ones show a median."
            )
            steep = [
                name for interface in options.through for name in compare(interface, *workloads)
            ]
            note(f"Growth above {MAX_GROWTH}: {'; '.join(steep) or 'none'}.")
        if options.long_tail:
            workload = Workload(folder, options.long_tail, unrated=options.unrated)
            heading(f"{options.long_tail.name}, through library", "Time", "MB")
            for feature, cost in in_library(workload, LONG_TAIL_METHODS, refits=False):
                row(feature, duration(cost.seconds), megabytes(cost))
            counts = map(len, (workload.data.codes, workload.data.users, workload.data.items))
            note("{:,} events, {:,} users and {:,} items.".format(*counts))


if __name__ == "__main__":
    main()
