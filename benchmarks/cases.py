"""The benchmark cases: a data set, a protocol that splits it, and the metrics reported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import datasets
import numpy as np
import polars as pl

from quadwalk.evaluation.baskets import mix, text_hashes
from quadwalk.evaluation.splits import PAIR

TEST_SEED, VALIDATION_SEED = 0, 1
HELD_OUT = 0.2  # the share of rows, users or items that a random protocol holds out
MAX_BASKET, MAX_CART = 30, 3  # larger baskets are wholesale restocking, not a shopper's cart

_TIME = pl.col("time")


class Partition(NamedTuple):
    train: pl.DataFrame
    test: pl.DataFrame
    visits: pl.DataFrame | None = None  # the test users' histories, if training does not have them
    only: pl.DataFrame | None = None  # the items that lists are restricted to


def draw(events: pl.DataFrame, *columns: str, seed: int) -> pl.Series:
    """A number in [0, 1) for each row, which depends only on its ids in `columns` and the seed."""
    first, last = (text_hashes(events[name]) for name in (columns[0], columns[-1]))
    return pl.Series((mix(first, last, seed) >> np.uint64(11)) / 2**53)


def by_mask(events: pl.DataFrame, held_out: pl.Expr | pl.Series) -> Partition:
    return Partition(events.filter(~held_out), events.filter(held_out))


def random_rows(events: pl.DataFrame, seed: int) -> Partition:
    return by_mask(events, draw(events, *PAIR, seed=seed) < HELD_OUT)


def published(events: pl.DataFrame, seed: int) -> Partition:
    """The published split. Its training rows have no mark, and are split at random."""
    if "published_test" not in events:
        return random_rows(events, seed)
    return by_mask(events.drop("published_test"), events["published_test"])


def last_events(events: pl.DataFrame, seed: int, count: int = 1) -> Partition:
    """Each user's last events. Published protocols break ties in time, here at random."""
    ordered = events.sort(_TIME, draw(events, *PAIR, seed=seed), descending=True)
    is_last = (pl.int_range(pl.len()) < count) & (pl.len() > count)
    return by_mask(ordered, is_last.over("user"))


def last_baskets(events: pl.DataFrame, seed: int) -> Partition:
    """The last basket of a random share of the users."""
    is_last = ((_TIME.max() == _TIME) & (_TIME.min() < _TIME)).over("user")
    return by_mask(events, is_last & (draw(events, "user", seed=seed) < HELD_OUT))


def latest(events: pl.DataFrame, seed: int, share: float, repeats: bool) -> Partition:
    """The latest events of known users; without `repeats`, only on items new to them."""
    train, test, *_ = by_mask(events, _TIME.gt(_TIME.quantile(1 - share)))
    test = test.select(PAIR).unique().join(train, on="user", how="semi")
    return Partition(train, test if repeats else test.join(train, on=PAIR, how="anti"))


def new_users(events: pl.DataFrame, seed: int) -> Partition:
    return by_mask(events, draw(events, "user", seed=seed) < HELD_OUT)


def new_items(events: pl.DataFrame, seed: int) -> Partition:
    train, test, *_ = by_mask(events, draw(events, "item", seed=seed) < HELD_OUT)
    return Partition(
        train, test.join(train, on="user", how="semi"), only=test.select("item").unique()
    )


def next_click(events: pl.DataFrame, seed: int) -> Partition:
    """The last click of sessions that training never sees."""
    train, sessions, *_ = (published if "published_test" in events else new_users)(events, seed)
    visits, test, *_ = last_events(sessions, seed)
    return Partition(train, test, visits)


def rest_of_basket(events: pl.DataFrame, seed: int, share: float) -> Partition:
    """Each of the latest baskets is a visitor, with some of its items in the cart."""
    train, later, *_ = by_mask(events, _TIME.max().over("basket") > _TIME.quantile(1 - share))
    lines = later.select("item", user="basket").unique()
    lines = lines.filter(pl.len().over("user").is_between(2, MAX_BASKET))
    lines = lines.with_columns(
        place=draw(lines, *PAIR, seed=seed), cart=draw(lines, "user", seed=seed) * MAX_CART
    )
    size = pl.min_horizontal(pl.col("cart").floor() + 1, pl.len() - 1)
    test, visits, *_ = by_mask(lines, (pl.col("place").rank("ordinal") <= size).over("user"))
    return Partition(train, test.select(PAIR), visits.select(PAIR))


class Recipe(NamedTuple):
    read: Callable[[Path], datasets.Tables]
    protocol: Callable[[pl.DataFrame, int], Partition]  # of all events, or of the training rows
    metrics: tuple[str, ...] = ("ndcg@10",)  # columns of `evaluate`, with the list length
    repeats: bool = False
    together: bool = False


_RATED = "liked_ndcg@10", "ndcg@10"
CASES = {
    **{
        f"ml100k-fold{fold}": Recipe(
            partial(datasets.movielens_100k, fold=fold), published, ("precision@20", "mae", "rmse")
        )
        for fold in range(1, 6)
    },
    "ml1m-random": Recipe(datasets.movielens_1m, random_rows, _RATED),
    "ml1m-next": Recipe(
        partial(datasets.movielens_1m, timed=True), partial(last_events, count=5), _RATED
    ),
    "ml1m-new-users": Recipe(partial(datasets.movielens_1m, with_users=True), new_users),
    "beauty-next": Recipe(datasets.beauty, last_events),
    "beauty-text": Recipe(partial(datasets.beauty, titled=True), last_events),
    "citeulike-random": Recipe(datasets.citeulike, random_rows),
    "citeulike-new-items": Recipe(datasets.citeulike, new_items),
    **{
        f"{name}-{'repeat' if repeats else 'new'}": Recipe(
            read, partial(latest, share=share, repeats=repeats), repeats=repeats
        )
        for name, read, share in [
            ("retail", datasets.online_retail, 0.1),
            ("grocery", datasets.complete_journey, 0.04),
        ]
        for repeats in (False, True)
    },
    "retail-together": Recipe(
        datasets.online_retail, partial(rest_of_basket, share=0.1), together=True
    ),
    "tafeng-repeat": Recipe(datasets.tafeng, last_baskets, ("user_recall@10",), repeats=True),
    "diginetica-repeat": Recipe(datasets.diginetica, next_click, ("user_recall@20",), repeats=True),
    **{
        name: Recipe(partial(datasets.lightgcn, name=name), published, ("user_recall@20",))
        for name in ("gowalla", "yelp2018")
    },
}


def save(folder: Path, tables: datasets.Tables, partition: Partition) -> None:
    """Write a case as CSV files, which the other benchmarks take."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in {
        **partition._asdict(),
        "items": tables.items,
        "users": tables.users,
    }.items():
        if table is not None:
            table.write_csv(folder / f"{name}.csv")
