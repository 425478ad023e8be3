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
    timed,
    watching,
)
from serving import client, served

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.methods import DEFAULT_METHOD, METHODS

EVENTS_A_USER, EVENTS_AN_ITEM = 50, 100
STEP, TOO_STEEP = 10, 13
PATIENCE = 1  # seconds for which a quick feature is repeated
ALLOWED, CALIBRATION = 50, 0.5
LONG_TAIL_METHODS = [DEFAULT_METHOD, "cwqg", "rp3beta"]  # the paper's baselines take minutes


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None


Costs = Iterator[tuple[str, Cost]]


class Shop:
    """Data to work on, the files that the commands take, and what to ask for."""

    def __init__(self, folder: Path, events: Path, items: Path | None = None, **options) -> None:
        self.folder, self.events, self.items, self.options = folder, events, items, options
        self.model, self.data = folder / "model.qw", self.read()
        table = self.data.events
        self.users = self.data.users.sample(100, seed=0).to_list()
        self.asked = table["item"].sample(100, seed=0).to_list()
        self.allowed = self.data.items["item"].sample(ALLOWED, seed=0).to_list()
        self.pairs = table.select("user", "item").sample(fraction=0.1, seed=0)
        self.newer = table.sample(fraction=0.01, seed=0).with_columns(user="new " + pl.col("user"))
        categories = self.data.items["categories"].explode().drop_nulls()
        rarest = categories.value_counts().sort("count", "categories").head(1)
        self.category = rarest["categories"].first()

    @classmethod
    def generated(cls, parent: Path, size: int) -> "Shop":
        folder = Path(tempfile.mkdtemp(dir=parent))
        events, items = generate(size // EVENTS_A_USER, size // EVENTS_AN_ITEM, size)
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


def typical(job: Callable[[], object]) -> float:
    """The median seconds of as many runs as patience allows. It stretches to get three."""
    times = [timed(job).wall]
    while sum(times) < PATIENCE * (3 if len(times) < 3 else 1):
        times.append(timed(job).wall)
    return statistics.median(times)


def in_library(shop: Shop, methods: Iterable[str] = METHODS, refits: bool = True) -> Costs:
    def cost(job: Callable[[], object]) -> Cost:
        with watching() as samples:
            seconds = typical(job)
        return Cost(seconds, max(samples).resident - samples[0].resident)

    def fit(method: str) -> None:
        fitted[:] = [qw.fit(shop.data, method)]

    fitted: list[qw.Model] = []
    users, items = cycle(shop.users), cycle(shop.asked)
    yield "Read", cost(shop.read)
    for method in sorted(methods, key=DEFAULT_METHOD.__eq__):  # the default last, to be kept
        yield f"Fit `{method}`", cost(partial(fit, method))
    yield "Save", cost(lambda: fitted[0].save(shop.model))
    yield "Load", cost(lambda: qw.load(shop.model))
    model = qw.load(shop.model)
    for name, rules in shop.rules().items():
        yield f"One list{name}", cost(lambda rules=rules: model.recommend([next(users)], **rules))
        yield f"All lists{name}", cost(partial(model.recommend, **rules))
    yield "A visitor's list", cost(lambda: model.recommend_for([next(items), next(items)]))
    yield "Predict a tenth of the events", cost(lambda: model.predict(shop.pairs))
    yield "Similar", cost(lambda: model.similar(next(items)))
    yield "Explain", cost(lambda: model.explain(next(users), next(items)))
    if refits:
        yield "Evaluate", cost(lambda: qw.evaluate(shop.data, [DEFAULT_METHOD]))
        yield "Update with 1% more", cost(lambda: model.update(shop.newer))
        importing = [sys.executable, "-c", "from quadwalk import load"]
        yield (
            "Start Python and import",
            Cost(typical(partial(subprocess.check_call, importing)), None),
        )


def by_command(shop: Shop) -> Costs:
    def cost(*arguments: object) -> Cost:
        seconds, samples = run_command(*arguments)
        return Cost(seconds, max(samples).resident)

    folder, model, user, item = shop.folder, shop.model, shop.users[0], shop.asked[0]
    data, copy = [shop.events, "--items", shop.items], folder / "copy.qw"
    output = "-o", folder / "output.parquet"
    (allowed := folder / "allowed.txt").write_text("\n".join(shop.allowed))
    shop.pairs.write_csv(pairs := folder / "pairs.csv")
    shop.newer.write_csv(newer := folder / "newer.csv")
    rules = [[], ["--only", allowed], ["--category", shop.category], ["--calibration", CALIBRATION]]

    yield "Start: `--help`", cost("--help")
    for method in METHODS:
        yield f"Read, fit `{method}`, save", cost("fit", *data, "--method", method, "-o", copy)
    yield "Load: `info`", cost("info", model)
    yield "One list", cost("recommend", model, "--user", user)
    for name, options in zip(shop.rules(), rules, strict=True):
        yield f"All lists{name}", cost("recommend", model, "--all", *options, *output)
    yield "Predict a tenth of the events", cost("predict", model, pairs, *output)
    yield "Similar", cost("similar", model, item)
    yield "Explain", cost("explain", model, user, item)
    yield "Evaluate", cost("evaluate", *data, "--methods", DEFAULT_METHOD)
    yield "Update with 1% more", cost("update", shutil.copy(model, copy), newer)


def over_http(shop: Shop) -> Costs:
    users, items, started = cycle(shop.users), cycle(shop.asked), time.perf_counter()
    with served(shop.model, 1, "--refit-every", "0") as service, client(service) as http:
        ready = time.perf_counter() - started

        def megabytes() -> float:
            processes = [service.process, *service.process.children(recursive=True)]
            return max(process.memory_info().rss for process in processes) / MEGABYTE

        def cost(job: Callable[[], object]) -> Cost:
            return Cost(typical(job), megabytes())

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
        for name, rules in shop.rules().items():
            yield f"One list{name}", cost(partial(ask, "recommendations", **rules))
        yield "A visitor's list", cost(lambda: post("/recommendations", history=[next(items)]))
        yield "Predict one rating", cost(lambda: ask("predictions", item=next(items)))
        yield "Similar", cost(lambda: get(f"/items/{next(items)}/similar"))
        yield "Explain", cost(lambda: ask("explanation", item=next(items)))
        events = ({"user": f"new {user}", "item": next(items)} for user in users)
        yield "Post an event", cost(lambda: post("/events", events=[next(events)]))
        yield "Update: refit and swap", Cost(timed(refit).wall, megabytes())


DOORS = {
    "library": (in_library, "MB is the most that the process grew while the feature ran."),
    "command": (by_command, "Each is one whole process, run once; MB is its peak."),
    "http": (over_http, "One worker and one Python client; MB is the largest process afterwards."),
}


def megabytes(cost: Cost) -> str:
    return "" if cost.megabytes is None else f"{cost.megabytes:,.0f}"


def compare(door: str, small: Shop, large: Shop) -> list[str]:
    """Print a table, and return the features that grow too steeply."""
    measure, remark = DOORS[door]
    before, steep = dict(measure(small)), []
    sizes = [f"{len(shop.data.codes):,} events" for shop in (small, large)]
    heading(f"Through {door}", *sizes, "Growth", "MB, small", "MB, large")
    for name, after in measure(large):
        costs, growth = (before[name], after), after.seconds / before[name].seconds
        steep += [f"{name} ({door})"] * (growth > TOO_STEEP)
        shown = f"**{growth:.1f}**" if growth > TOO_STEEP else f"{growth:.1f}"
        row(name, *(duration(cost.seconds) for cost in costs), shown, *map(megabytes, costs))
    note(remark)
    return steep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="the small size")
    parser.add_argument("--through", choices=DOORS, nargs="*", default=list(DOORS))
    parser.add_argument("--long-tail", type=Path, metavar="EVENTS", help="such as Book-Crossing")
    parser.add_argument("--unrated", type=float, help="the long tail's value for no rating")
    options = parser.parse_args()
    describe_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dict(in_library(Shop.generated(folder, 10_000), refits=False))  # compiles the kernels
        if options.through:
            shops = [Shop.generated(folder, options.events * times) for times in (1, STEP)]
            if options.through[0] != "library":
                for shop in shops:
                    qw.fit(shop.data).save(shop.model)
            note(
                f"Generated data with {EVENTS_A_USER} events a user and {EVENTS_AN_ITEM} an item. "
                f"Features use `{DEFAULT_METHOD}` and lists of 10; quick ones show a median."
            )
            steep = [name for door in options.through for name in compare(door, *shops)]
            note(f"Growth above {TOO_STEEP}: {'; '.join(steep) or 'none'}.")
        if options.long_tail:
            shop = Shop(folder, options.long_tail, unrated=options.unrated)
            heading(f"{options.long_tail.name}, through library", "Time", "MB")
            for feature, cost in in_library(shop, LONG_TAIL_METHODS, refits=False):
                row(feature, duration(cost.seconds), megabytes(cost))
            counts = map(len, (shop.data.codes, shop.data.users, shop.data.items))
            note("{:,} events, {:,} users and {:,} items.".format(*counts))


if __name__ == "__main__":
    main()
