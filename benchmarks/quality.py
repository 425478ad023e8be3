"""Measure what is claimed of `quad`'s lists: python benchmarks/quality.py CLAIM CASES

Given a folder of cases, each claim takes its usual ones.
"""

import argparse
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import CASES_HELP, Case, best_times, duration, find_cases, heading, note, row, warm_up

import quadwalk as qw
from quadwalk.evaluation import Split, measure
from quadwalk.methods import find_method
from quadwalk.methods.quad.routes import ROUTES

K = 10
CALIBRATION_WEIGHTS = [0, 0.1, 0.17, 0.3, 0.5, 1]
ORDINARY_EVENTS = 20


def fit(case: Case, data: qw.Data | None = None, **settings: str) -> qw.Model:
    """The cases count any rating as a hit, as published protocols do."""
    data = case.train if data is None else data
    return qw.fit(data, "quad", repeats=case.repeats, aim="any", **settings)


def lists_of(case: Case, model: qw.Model, **rules) -> pl.DataFrame:
    return model.recommend(case.split.user_ids, K, **rules)


def ndcgs(case: Case, lists: pl.DataFrame) -> np.ndarray:
    """Each scored user's NDCG."""
    return measure(case.split, lists, K).ratios["ndcg"].numerator


def routes(cases: Sequence[Case]) -> None:
    """What each route adds."""
    optional = list(filter(can_be_left_out, ROUTES))
    heading("Case", f"NDCG@{K}", *(name.capitalize() for name in optional))
    for case in cases:
        model = fit(case)
        used, whole = (
            model.info().filter(section="routes")["name"],
            ndcgs(case, lists_of(case, model)),
        )
        gains = [
            gain(whole, ndcgs(case, lists_of(case, fit(case, without=name))))
            if name in used
            else "unused"
            for name in optional
        ]
        row(case.name, f"{whole.mean():.4f}", *gains)
    note(
        f"What NDCG@{K} gains over a refit without the route, with a 95% interval that compares "
        "each user with themselves. `quad` chooses its routes from the data, so some are unused."
    )


def can_be_left_out(route: str) -> bool:
    try:
        find_method("quad").settings_type.parse({"without": route})
    except qw.QuadwalkError:
        return False
    return True


def gain(better: np.ndarray, worse: np.ndarray) -> str:
    changes = (better - worse) / worse.mean()
    return f"{changes.mean():+.1%} ± {196 * changes.std(ddof=1) / len(changes) ** 0.5:.1f}"


def untouched(cases: Sequence[Case]) -> None:
    """How items with no events are reached, and at what cost."""
    columns = [hide_a_tenth(case) for case in cases]
    heading("", *(case.name for case in cases))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))
    note(
        "A tenth of the items, chosen by a hash of the id, lose all their training events and keep "
        f"their categories. Recall is the share of their test events that lists of {K} find; "
        "chance is that of eligible items drawn at random. The harm to the rest is measured "
        "against the model fitted on everything with those items barred from its lists, and the "
        "remainder of the cost is their own lost hits."
    )


def hide_a_tenth(case: Case) -> dict[str, str]:
    items = case.train.items["item"]
    hidden = items.filter([zlib.crc32(item.encode()) % 10 == 0 for item in items])
    is_hidden = pl.col("item").is_in(hidden.implode())
    left = case.train.filter(case.train.events.select(~is_hidden).to_series())
    theirs = case.test.filter(case.test.events.select(is_hidden).to_series())
    split = Split.of(left, theirs, repeats=case.repeats, new_items=True)
    eventless = items.filter(split.catalogue.degree == 0)

    whole, model = fit(case), fit(case, left)
    lists, restricted = lists_of(case, model), model.recommend(split.user_ids, K, only=eventless)
    seen = split.catalogue.excluded(split.histories).lengths[split.relevant["row"]]
    before, barred, after, rest = (
        ndcgs(case, table).mean()
        for table in (
            lists_of(case, whole),
            lists_of(case, whole, exclude=hidden),
            lists,
            lists.filter(~is_hidden),
        )
    )

    def recall(lists: pl.DataFrame, eligible: np.ndarray | int) -> str:
        found = measure(split, lists, K).values["recall"]
        chance = np.mean(np.minimum(K / eligible, 1))
        return f"{found:.2%} ({found / chance:.1f} times chance, {chance:.2%})"

    return {
        "Items hidden": f"{len(hidden):,}",
        "Their recall in open lists": recall(lists, len(items) - seen),
        "Their recall in lists of untouched items": recall(restricted, len(eventless)),
        "Open places that go to untouched items": (
            f"{lists['item'].is_in(eventless.implode()).mean():.2%}"
        ),
        f"NDCG@{K} before and after hiding": f"{before:.4f}, {after:.4f}",
        "Change": f"{after / before - 1:+.1%}",
        "Of which their own hits": f"{(after - rest + barred - before) / before:+.1%}",
        "Of which harm to the rest": f"{(rest - barred) / before:+.1%}",
    }


def calibration(cases: Sequence[Case]) -> None:
    """What the calibration dial trades."""
    heading("Case", "`calibration`", f"NDCG@{K}", "Change", f"Miscalibration@{K}", "Change")
    for case in cases:
        model, plain = fit(case), None
        for weight in CALIBRATION_WEIGHTS:
            values = measure(case.split, lists_of(case, model, calibration=weight), K).values
            plain = plain or values
            ndcg, gap = (
                (f"{values[name]:.4f}", f"{values[name] / plain[name] - 1:+.1%}")
                for name in ("ndcg", "miscalibration")
            )
            row(case.name, weight, *ndcg, *gap)


def bot(cases: Sequence[Case], rounds: int = 2) -> None:
    """What a user who touches every item does to the others."""
    warm_up("quad")
    heading("Case", "Added", f"Others' top {K} replaced", f"NDCG@{K}", "Fit", "Change")
    for case in cases:
        items, events = case.train.items["item"], case.train.events
        ordinary = events["item"].sample(ORDINARY_EVENTS, seed=0)
        versions = {
            "Nobody": case.train,
            f"A user with {len(ordinary)} events": with_user(case.train, ordinary),
            "A bot with half the items": with_user(case.train, items.gather_every(2)),
            f"A bot with all {len(items):,} items": with_user(case.train, items),
        }
        fits = best_times(
            {name: partial(fit, case, data) for name, data in versions.items()}, rounds
        )
        lists = {name: run.result.recommend(case.train.users, K) for name, run in fits.items()}
        for name, run in fits.items():
            new = lists[name].join(lists["Nobody"], ["user", "item"], "anti")
            replaced, ndcg = len(new) / len(lists[name]), ndcgs(case, lists[name]).mean()
            slower = f"{run.wall / fits['Nobody'].wall - 1:+.0%}"
            row(case.name, name, f"{replaced:.1%}", f"{ndcg:.4f}", duration(run.wall), slower)
    note(
        "The added user's ratings and times are drawn from the others'. The ordinary user shows "
        f"what any refit changes. Times are the best of {rounds}."
    )


def with_user(data: qw.Data, items: pl.Series) -> qw.Data:
    drawn = data.events.sample(len(items), with_replacement=True, seed=0)
    added = drawn.with_columns(user=pl.lit("the added user"), item=items)
    return qw.Data.from_tables(pl.concat([data.events, added]), data.items)


CLAIMS = {
    routes: ["ml100k-fold1", "ml1m-next", "beauty-next", "grocery-repeat", "gowalla"],
    untouched: ["ml1m-random", "beauty-next"],
    calibration: ["ml1m-random"],
    bot: ["ml1m-random"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for claim, usual in CLAIMS.items():
        command = commands.add_parser(claim.__name__, help=claim.__doc__)
        command.add_argument(
            "cases", nargs="+", type=Path, help=f"{CASES_HELP}: {', '.join(usual)}"
        )
        command.set_defaults(claim=claim)
    options = parser.parse_args()
    options.claim(find_cases(options.cases, CLAIMS[options.claim]))


if __name__ == "__main__":
    main()
