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
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple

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
from workloads import EVENTS_PER_ITEM, EVENTS_PER_USER, Question, Workload

import quadwalk as qw
from quadwalk.methods import DEFAULT_METHOD, METHODS

SIZE_RATIO = 10  # of the large data to the small
MAX_GROWTH = 13  # a feature whose time grows by more is flagged as superlinear
REPEAT_SECONDS = 0.5  # for which a quick feature is repeated
NEW_ITEM = {"item": "new", "title": "The Quiet Archive V"}


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None


Costs = Iterator[tuple[str, Cost]]


def median_seconds(job: Callable[[], object]) -> float:
    """Repeat the job for REPEAT_SECONDS, or up to three times as long to get three runs."""
    times = [timed(job).wall]
    while sum(times) < REPEAT_SECONDS * (3 if len(times) < 3 else 1):
        times.append(timed(job).wall)
    return statistics.median(times)


def in_library(workload: Workload, refits: bool = True) -> Costs:
    def cost(job: Callable[[], object]) -> Cost:
        with sampling_memory() as samples:
            seconds = median_seconds(job)
        return Cost(seconds, max(samples).resident - samples[0].resident)

    def fit(method: str) -> None:
        fitted[:] = [qw.fit(workload.data, method)]

    def ask(question: Question) -> None:
        call, about, rules = question
        call = "recommend_for" if "history" in rules else call
        getattr(model, call)(*([next(ids[about])] if about else []), **rules)

    fitted: list[qw.Model] = []
    ids = {name: cycle(own) for name, own in workload.ids.items()}
    yield "Read", cost(workload.read)
    for method in sorted(METHODS, key=DEFAULT_METHOD.__eq__):  # the default last, to be kept
        yield f"Fit `{method}`", cost(partial(fit, method))
    yield "Save", cost(lambda: fitted[0].save(workload.model))
    yield "Load", cost(lambda: qw.load(workload.model))
    model = qw.load(workload.model)
    for name, question in workload.questions().items():
        yield name, cost(partial(ask, question))
    for name, rules in workload.list_rules().items():
        yield f"All lists{name}", cost(partial(model.recommend, **rules))
    yield "Lists for visitors", cost(lambda: model.recommend(histories=workload.pairs))
    yield "Predict a tenth of the events", cost(lambda: model.predict(workload.pairs))
    yield "Explain", cost(lambda: model.explain(next(ids["user"]), next(ids["item"])))
    yield "Add an item, and list", cost(lambda: model.with_items([NEW_ITEM]).similar("new"))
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

    folder, model, copy = workload.folder, workload.model, workload.folder / "copy.qw"
    (events, items, users), output = workload.sources, ("-o", folder / "output.parquet")
    data, (user, item) = (
        [events, "--items", items, "--users", users],
        (own[0] for own in workload.ids.values()),
    )
    workload.pairs.write_csv(pairs := folder / "pairs.csv")
    workload.newer.write_csv(newer := folder / "newer.csv")

    yield "Start: `--help`", cost("--help")
    yield "Read, fit and save", cost("fit", *data, "-o", copy)
    yield "Load: `info`", cost("info", model)
    for name, question in workload.questions().items():
        about = {"user": ["--user", user], "item": [item], None: []}[question.about]
        yield name, cost(question.call, model, *about, *question.options(folder))
    yield "All lists", cost("recommend", model, "--all", *output)
    yield "Lists for visitors", cost("recommend", model, "--histories", pairs, *output)
    yield "Predict a tenth of the events", cost("predict", model, pairs, *output)
    yield "Explain", cost("explain", model, user, item)
    yield "Evaluate", cost("evaluate", *data, "--methods", DEFAULT_METHOD)
    yield "Update with 1% more", cost("update", shutil.copy(model, copy), newer)


def over_http(workload: Workload) -> Costs:
    (users, items), started = map(cycle, workload.ids.values()), time.perf_counter()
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

        def ask(question: Question) -> None:
            call, about, rules = question
            whom = {"user": {"user": next(users)}, "item": {"items": [next(items)]}, None: {}}[
                about
            ]
            post(
                "/recommendations" if call == "recommend" else f"/{call}",
                **whom,
                **rules or {"k": 10},
            )

        def add_item() -> None:
            post("/items", items=[NEW_ITEM | {"price": next(prices)}])
            get("/items/new/similar")

        def refit() -> None:
            before = get("/model")["generation"]
            post("/refit")
            while (state := get("/model"))["generation"] == before:
                if not state["refitting"]:
                    sys.exit(f"The refit failed: {state}")
                time.sleep(0.05)

        prices = count(1)
        yield "Start and load", Cost(ready, megabytes())
        for name, question in workload.questions().items():
            yield name, cost(partial(ask, question))
        for name, path in (("Predict one rating", "predictions"), ("Explain", "explanation")):
            yield (
                name,
                cost(lambda path=path: get(f"/users/{next(users)}/{path}", item=next(items))),
            )
        yield "Add an item, and list", cost(add_item)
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
            for feature, cost in in_library(workload, refits=False):
                row(feature, duration(cost.seconds), megabytes(cost))
            counts = map(len, (workload.data.codes, workload.data.users, workload.data.items))
            note("{:,} events, {:,} users and {:,} items.".format(*counts))


if __name__ == "__main__":
    main()
