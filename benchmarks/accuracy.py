"""Cut the cases from public data, and score quadwalk and its peers on them.

    python benchmarks/accuracy.py DATA                  # every case
    python benchmarks/accuracy.py DATA ml100k retail    # those whose names start so
    python benchmarks/accuracy.py DATA --save CASES     # only write them, for the other scripts

quadwalk keeps its defaults. Each peer is tuned on validation rows, cut from the training rows as
the test rows were cut from the whole, then refitted on all training rows and tested once.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from baselines import SVD, Peer, Problem, ranking_peers
from cases import CASES, TEST_SEED, VALIDATION_SEED, save
from harness import heading, note, row

import quadwalk as qw
from quadwalk.evaluation import Split, measure
from quadwalk.evaluation.metrics import METRICS
from quadwalk.evaluation.splits import PAIR, plain_histories
from quadwalk.graph import Graph

NO_LISTS = pl.DataFrame(schema={"user": pl.String, "rank": pl.Int64, "item": pl.String})


class Scoring:
    """Scores every test row of a problem: none is set apart, and a missing list scores zero."""

    def __init__(self, problem: Problem) -> None:
        self.problem, (_, items, users) = problem, problem.tables
        data, test = qw.read(problem.partition.train, items, users), problem.partition.test
        rating = "rating" if "rating" in test else pl.lit(None, pl.Float32)
        test = test.select(*PAIR, rating=rating).unique(PAIR, maintain_order=True)
        catalogue, none = Graph.of(data).catalogue, np.empty(0, np.uint32)
        histories = plain_histories(none, none, len(problem.queries), catalogue.size)
        self.split = Split(data, test, problem.queries, histories, catalogue, None)

    def of_peer(self, peer: Peer, settings: dict[str, Any], metric: str, k: int) -> float:
        fitted = peer.fit(self.problem, **settings)
        if not k:
            return measure(self.split, NO_LISTS, 1, fitted).values[metric]
        return measure(self.split, self.problem.lists(fitted, k), k).values[metric]

    def of_quadwalk(self, metric: str, k: int, settings: dict[str, str]) -> float:
        # Published protocols count any rating as a hit.
        aim = {} if metric == "liked_ndcg" else {"aim": "any"}
        model = qw.fit(self.split.train, repeats=self.problem.recipe.repeats, **aim | settings)
        if not k:
            ratings = model.predict(self.split.test.select(PAIR))["rating"]
            return measure(self.split, NO_LISTS, 1, ratings).values[metric]
        return measure(self.split, self._lists(model, k), k).values[metric]

    def _lists(self, model: qw.Model, k: int) -> pl.DataFrame:
        _, _, visits, only = self.problem.partition
        if visits is None:
            return model.recommend(self.problem.queries, k, only=only)

        def ask(items: list[str]) -> pl.DataFrame:
            known = list(filter(model.has_item, items))
            if known and self.problem.recipe.together:
                return model.together(known, k)
            return model.recommend_for(known, k)

        ordered = visits.sort("time") if "time" in visits else visits
        return pl.concat(
            ask(items).select("rank", "item", user=pl.lit(user))
            for user, items in ordered.group_by("user").agg("item").rows()
        )


def tune(peer: Peer, score: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
    """One pass of coordinate ascent over the peer's grid."""
    best = {name: values[0] for name, values in peer.grid.items()}
    scored = cache(lambda settings: score(dict(settings)))
    for name, values in peer.grid.items():
        best = max(
            (best | {name: value} for value in values), key=lambda s: scored(tuple(s.items()))
        )
    return best


def run_case(
    root: Path, name: str, settings: dict[str, str], with_peers: bool
) -> Iterator[tuple[str, str, float, dict[str, Any]]]:
    """The metric, the method, its test score and its settings."""
    recipe = CASES[name]
    tables = recipe.read(root)
    partition = recipe.protocol(tables.events, TEST_SEED)
    test = Scoring(Problem(tables, partition, recipe))
    validation = Scoring(Problem(tables, recipe.protocol(partition.train, VALIDATION_SEED), recipe))
    for reported in recipe.metrics:
        metric, _, length = reported.partition("@")
        k, sign = int(length or 0), -1 if METRICS[metric].lower_is_better else 1
        label = METRICS[metric].label + f"@{k}" * bool(k)
        yield label, "quadwalk", test.of_quadwalk(metric, k, settings), settings
        peers = ranking_peers(test.problem, metric) if k else [SVD]
        for peer in peers if with_peers else []:
            print(f"{name}, {label}: tuning {peer.name}", file=sys.stderr)

            def score(tried: dict[str, Any], peer=peer, metric=metric, k=k, sign=sign) -> float:
                return sign * validation.of_peer(peer, tried, metric, k)

            best = tune(peer, score)
            yield label, peer.name, test.of_peer(peer, best, metric, k), best


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the public files, laid out as in datasets.py")
    parser.add_argument("cases", nargs="*", default=[""], help=", ".join(CASES))
    parser.add_argument("--save", type=Path, metavar="CASES", help="write the cases and stop")
    parser.add_argument("--no-peers", action="store_true", help="score quadwalk alone")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="of quad")
    options = parser.parse_args()
    groups = defaultdict(list)  # the folds of one data set are averaged
    for name in CASES:
        if name.startswith(tuple(options.cases)):
            groups[name.partition("-fold")[0]].append(name)
    if not groups:
        parser.error(f"no such case; there are {', '.join(CASES)}")

    if options.save:
        for name in (name for names in groups.values() for name in names):
            tables = CASES[name].read(options.data)
            save(options.save / name, tables, CASES[name].protocol(tables.events, TEST_SEED))
        return
    settings = dict(text.split("=", 1) for text in options.set)
    heading("Case", "Measure", "Method", "Test score", "Settings")
    for group, names in groups.items():
        folds = [run_case(options.data, name, settings, not options.no_peers) for name in names]
        label = names[0] if len(names) == 1 else f"{group}, {len(names)} folds"
        for results in zip(*folds, strict=True):
            metric, method, _, chosen = results[0]
            mean = statistics.mean(result[2] for result in results)
            shown = ", ".join(
                f"{key}={value}" for key, value in chosen.items() if value is not None
            )
            row(label, metric, method, f"{mean:.4f}", shown)
    note(
        "Peers are tuned on validation rows. Of several folds, the first one's settings are shown."
    )


if __name__ == "__main__":
    try:
        main()
    except (FileNotFoundError, qw.QuadwalkError) as error:
        sys.exit(f"Error: {error}")
