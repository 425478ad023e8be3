"""Ways to choose which events to hide. None depends on the order of the rows."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.splits import PAIR, Split, edges, has_purchases, is_purchase
from quadwalk.graph import Graph
from quadwalk.io.times import is_date
from quadwalk.methods.base import Settings

_TIME = pl.col("time").fill_null(-np.inf)  # an event with no time is the oldest
# The splits that each option belongs to. Given with no split, an option chooses the first.
_OWNERS = {
    "test": ["test"],
    "since": ["date"],
    "last": ["last"],
    "folds": ["folds"],
    "share": ["date", "random"],
}


class Hidden(NamedTuple):
    marks: pl.Series  # for each event
    description: str


class Holdout(Settings):
    split: Literal["auto", "date", "last", "random", "folds", "test"] = "auto"
    share: float = Field(0.2, gt=0, lt=1, description="how much a date or random split hides")
    since: datetime | None = Field(None, description="the first date that is hidden")
    last: int = Field(1, ge=1, le=10**9, description="how many of each user's items are hidden")
    folds: int = Field(5, ge=2, le=100)
    test: Any = Field(None, description="the hidden events, as Data")
    seed: int = Field(0, ge=0)

    def settled(self, data: Data) -> Self:
        """The same, with `auto` replaced by the split that suits the options and the data."""
        timed = "time" in data.codes.columns and data.codes["time"].drop_nulls().n_unique() > 1
        given = [name for name in _OWNERS if name in self.model_fields_set]
        split: str = self.split
        if split == "auto":
            implied = [_OWNERS[name][0] for name in given if name != "share"]
            split = implied[0] if implied else "date" if timed else "random"
        for name in given:
            if split not in _OWNERS[name]:
                raise QuadwalkError(f"--{name} does not go with the {split} split")
        if {"since", "share"} <= set(given):
            raise QuadwalkError("give --since or --share, not both")
        if split == "test" and self.test is None:
            raise QuadwalkError("the test split needs --test FILE")
        if split in ("date", "last") and not timed:
            raise QuadwalkError(f"the {split} split needs events at different times; try random")
        return self.model_copy(update={"split": split})

    @property
    def is_random(self) -> bool:
        return self.split in ("random", "folds")

    def splits(
        self, data: Data, *, repeats: bool = False, new_items: bool = False
    ) -> Iterator[tuple[str, Split]]:
        """Each split in turn, after a few words on what it hides."""
        kind, options = self.settled(data).split, {"repeats": repeats, "new_items": new_items}
        if kind == "test":
            yield "the given test events", Split.of(data, self.test, **options)
            return
        if kind == "date":
            parts = [latest(data, self.share) if self.since is None else since(data, self.since)]
        elif kind == "last":
            parts = [last_of_each(data, self.last, repeats)]
        elif kind == "random":
            words = f"a random {self.share * 100:g}% of the user-item pairs"
            parts = [Hidden(shuffled_pairs(data, self.seed) < self.share, words)]
        else:
            fold = (shuffled_pairs(data, self.seed) * self.folds).floor()
            words = f"each of {self.folds} random folds of the user-item pairs in turn"
            parts = [Hidden(fold == number, words) for number in range(self.folds)]
        for marks, description in parts:
            if marks.all() or not marks.any():
                extent = "every event" if marks.any() else "no event"
                raise QuadwalkError(f"hiding {description} hides {extent}; choose another split")
            yield description, Split.hiding(data, marks, **options)


def latest(data: Data, share: float) -> Hidden:
    """Hide about `share` of the events from some time on. Equal times stay on one side."""
    times, counts = np.unique(data.codes.select(_TIME).to_series(), return_counts=True)
    later = 1 - counts.cumsum()[:-1] / counts.sum()
    return _from(data, times[1 + np.abs(later - share).argmin()])


def since(data: Data, date: datetime) -> Hidden:
    return _from(data, date.replace(tzinfo=date.tzinfo or UTC).timestamp())


def _from(data: Data, start: float) -> Hidden:
    when = (
        f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M}"
        if is_date(start)
        else f"time {start:g}"
    )
    return Hidden(data.codes.select(_TIME.ge(start)).to_series(), f"the events from {when} on")


def last_of_each(data: Data, count: int, repeats: bool = False) -> Hidden:
    """Hide each user's last `count` purchases, whatever shares their time, and all that follows.

    A user who would be left with nothing keeps everything.
    """
    graph, events = Graph.of(data), data.codes.with_columns(_TIME)
    buys = has_purchases(data)
    kept = edges(graph.events.histories(graph.size)).filter(pl.col("seen") | (not buys))
    looks = ~is_purchase(data) & buys
    purchases = events.filter(~looks).join(kept, on=PAIR, how="semi").select(*PAIR, "time")
    purchases = purchases.unique() if repeats else purchases.group_by(PAIR).min()
    cuts = (
        purchases.group_by("user")
        .agg(cut=pl.col("time").top_k(count).min(), first=pl.col("time").min())
        .filter(pl.col("cut") > pl.col("first"))
    )
    after = (pl.col("time") >= pl.col("cut")).fill_null(False)
    marked = events.join(cuts, on="user", how="left", maintain_order="left").with_columns(
        after=after, looks=looks
    )
    # The view or cart just before a hidden purchase would give it away.
    leads_up = pl.col("looks") & (pl.col("after") & ~pl.col("looks")).any().over(PAIR)
    if "quantity" in events.columns:
        leads_up &= pl.col("quantity") > 0
    words = "each user's last item" if count == 1 else f"each user's last {count} items"
    return Hidden(marked.select(pl.col("after") | leads_up).to_series(), words)


def shuffled_pairs(data: Data, seed: int) -> pl.Series:
    """For each event, its user-item pair's place in a shuffle, between 0 and 1.

    A pair's views, purchases and refunds share a place, so none gives another away.
    """
    key = pl.col("user").cast(pl.UInt64) * len(data.items) + pl.col("item")
    pairs = data.codes.select(key.rank("dense") - 1).to_series().to_numpy()
    count = int(pairs.max()) + 1
    return pl.Series((np.random.default_rng(seed).permutation(count)[pairs] + 0.5) / count)
