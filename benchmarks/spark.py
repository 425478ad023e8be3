"""Cost per event, shuffle size and accuracy on a loopback Spark cluster, beside one machine's.

    python benchmarks/spark.py --events 4000000 --sample-events 1000000
    python benchmarks/spark.py --data ml-1m --sample-events 500000

Each user's last event (any one, without times) is hidden, and lists of ten are scored on it.
`quad` is given the hold-out to match: under another, the score swings with the users it draws.
"""

import argparse
import json
import runpy
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import quadwalk as qw
import quadwalk.spark as qs
from quadwalk.generated import generate

CLUSTER = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "spark" / "cluster.py"))


def split(events):
    """The training events, and the held-out event of each user who has several."""
    events = events.cast({"user": str, "item": str}).sample(fraction=1, shuffle=True, seed=0)
    if "time" in events.columns:
        events = events.sort("time", maintain_order=True)
    hidden = pl.col("user").is_last_distinct() & pl.col("user").is_duplicated()
    return events.filter(~hidden), events.filter(hidden)


def ndcg(lists, test):
    hits = lists.join(test, on=["user", "item"])
    return (1 / np.log2(hits["rank"] + 1)).sum() / len(test)


@contextmanager
def measuring(row):
    """Add to `row` the CPU time of this process and its descendants, and their peak memory."""
    me, last, peaks, done = psutil.Process(), {}, Counter(), threading.Event()

    def sample():
        for process in [me, *me.children(recursive=True)]:
            with suppress(psutil.Error):
                last[process.pid] = sum(process.cpu_times()[:2])
                kind = "driver" if process == me else "JVM" if process.name() == "java" else "task"
                peaks[kind] = max(peaks[kind], process.memory_info().rss)

    def watch():
        while not done.wait(0.25):
            sample()

    sample()
    first, start, watcher = dict(last), time.perf_counter(), threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    sample()
    row["wall s"] = round(time.perf_counter() - start, 1)
    row["CPU s"] = round(sum(last.values()) - sum(first.values()), 1)
    row |= {f"{kind} MB": peak >> 20 for kind, peak in peaks.items()}


def shuffled_bytes(folder):
    """What each group of jobs wrote to shuffles, by Spark's event log."""
    groups, written = {}, defaultdict(int)
    for line in next(folder.iterdir()).open():
        event = json.loads(line)
        if event["Event"] == "SparkListenerStageSubmitted":
            groups[event["Stage Info"]["Stage ID"]] = event["Properties"].get("spark.jobGroup.id")
        elif event["Event"] == "SparkListenerTaskEnd" and (metrics := event.get("Task Metrics")):
            size = metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            written[groups[event["Stage ID"]]] += size
    return written


def on_spark(folder, items, test, methods, sizes):
    (logs := folder / "logs").mkdir()
    logging = {"enabled": "true", "dir": logs, "compress": "false", "rolling.enabled": "false"}
    settings = {f"spark.eventLog.{name}": value for name, value in logging.items()}
    rows = []
    with (
        CLUSTER["standalone"](folder, memory="2g", java_options="", **settings) as url,
        CLUSTER["session"](url) as spark,
    ):
        events = spark.read.parquet(str(folder / "train.parquet"))
        few = events.limit(50_000)
        qs.recommend(qs.fit(few, items, "rp3beta"), few).collect()  # start the executors' Pythons
        for method, chosen in methods.items():
            fitting, listing = {"job": f"{method} fit"}, {"job": f"{method} lists"}
            spark.sparkContext.setJobGroup(fitting["job"], "")
            with measuring(fitting):
                model = qs.fit(events, items, method, **sizes, **chosen)
            spark.sparkContext.setJobGroup(listing["job"], "")
            with measuring(listing):
                qs.recommend(model, events).write.parquet(str(folder / method))
            listing["NDCG@10"] = ndcg(pl.read_parquet(folder / method / "*.parquet"), test)
            rows += [fitting, listing]
    written = shuffled_bytes(logs)
    return [row | {"on": "Spark", "shuffled": written[row["job"]]} for row in rows]


def on_one_machine(folder, items, test, methods):
    rows = []
    for method, chosen in methods.items():
        fitting, listing = {"job": f"{method} fit"}, {"job": f"{method} lists"}
        with measuring(fitting):
            model = qw.fit(qw.read(folder / "train.parquet", items), method, **chosen)
        with measuring(listing):
            lists = model.recommend()
        rows += [fitting, listing | {"NDCG@10": ndcg(lists, test)}]
    return [row | {"on": "one machine"} for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", help="events to read, in place of generated ones")
    parser.add_argument("--events", type=int, default=4_000_000, help="50 a user, 200 an item")
    parser.add_argument("--sample-events", type=int, default=1_000_000)
    parser.add_argument("--shard-events", type=int, default=100_000_000)
    parser.add_argument("--methods", default="rp3beta,quad")
    given = parser.parse_args()
    if given.data:
        data = qw.read(given.data)
        events, items = data.events, data.items
    else:
        events, items = generate(given.events // 50, given.events // 200, given.events)
    train, test = split(events)
    count, holdout = len(train), {"holdout": "last" if "time" in train.columns else "random"}
    methods = {
        name: holdout | {"aim": "any"} if name == "quad" else {}
        for name in given.methods.split(",")
    }
    sizes = {"sample_events": given.sample_events, "shard_events": given.shard_events}
    with tempfile.TemporaryDirectory() as name:
        train.write_parquet((folder := Path(name)) / "train.parquet")
        del events, train
        rows = on_spark(folder, items, test, methods, sizes)
        rows += on_one_machine(folder, items, test, methods)

    table = pl.DataFrame(rows).select(
        "on",
        pl.exclude("on", "shuffled"),
        (pl.col("CPU s") * 1e6 / count).round(1).alias("CPU us/event"),
        (pl.col("shuffled") / count).round(1).alias("shuffle B/event"),
    )
    print(f"{count:,} events, {len(test):,} users scored, {len(items):,} items")
    with pl.Config(tbl_cols=-1, tbl_rows=-1, tbl_width_chars=160, tbl_hide_column_data_types=True):
        print(table.sort("job", maintain_order=True))


if __name__ == "__main__":
    main()
