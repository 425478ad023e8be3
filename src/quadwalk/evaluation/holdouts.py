"""Ways to choose which events to hide. None depends on the order of the rows."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.splits import PAIR, Split, has_purchases, interaction_table, is_purchase
from quadwalk.graph import Graph
from quadwalk.io.times import is_date
from quadwalk.methods.base import Settings

_TIME = pl.col("time").fill_null(-np.inf)  # an event with no time is the oldest
# The splits that each option belongs to. Given with no split, an option chooses the first.
_SPLITS_OF_OPTION = {
    "test": ["test"],
    "since": ["date"],
    "last": ["last"],
    "folds": ["folds"],
    "share": ["date", "random"],
}


class HeldOutEvents(NamedTuple):
    mask: pl.Series  # (n_events,) true where held out
    description: str


class Holdout(Settings):
    split: Literal["auto", "date", "last", "random", "folds", "test"] = "auto"
    share: float = Field(0.2, gt=0, lt=1, description="how much a date or random split hides")
    since: datetime | None = Field(None, description="the first date that is hidden")
    last: int = Field(1, ge=1, le=10**9, description="how many of each user's items are hidden")
    folds: int = Field(5, ge=2, le=100)
    test: Any = Field(None, description="the hidden events, as Data")
    seed: int = Field(0, ge=0)

    def resolved(self, data: Data) -> Self:
        """The same, with `auto` replaced by the split that suits the options and the data."""
        timed = "time" in data.codes.columns and data.codes["time"].drop_nulls().n_unique() > 1
        given = [name for name in _SPLITS_OF_OPTION if name in self.model_fields_set]
        split: str = self.split
        if split == "auto":
            implied = [_SPLITS_OF_OPTION[name][0] for name in given if name != "share"]
            split = implied[0] if implied else "date" if timed else "random"
        for name in given:
            if split not in _SPLITS_OF_OPTION[name]:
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
        """Each split in turn, with a description of what it holds out."""
        kind, options = self.resolved(data).split, {"repeats": repeats, "new_items": new_items}
        if kind == "test":
            yield "the given test events", Split.of(data, self.test, **options)
            return
        if kind == "date":
            parts = [latest(data, self.share) if self.since is None else since(data, self.since)]
        elif kind == "last":
            parts = [leave_last_out(data, self.last, repeats)]
        elif kind == "random":
            words = f"a random {self.share * 100:g}% of the user-item pairs"
            parts = [HeldOutEvents(pair_quantiles(data, self.seed) < self.share, words)]
        else:
            fold = (pair_quantiles(data, self.seed) * self.folds).floor()
            words = f"each of {self.folds} random folds of the user-item pairs in turn"
            parts = [HeldOutEvents(fold == number, words) for number in range(self.folds)]
        for mask, description in parts:
            if mask.all() or not mask.any():
                extent = "every event" if mask.any() else "no event"
                raise QuadwalkError(f"hiding {description} hides {extent}; choose another split")
            yield description, Split.from_mask(data, mask, **options)


def latest(data: Data, share: float) -> HeldOutEvents:
    """Hide about `share` of the events from some time on. Equal times stay on one side."""
    times, counts = np.unique(data.codes.select(_TIME).to_series(), return_counts=True)
    later = 1 - counts.cumsum()[:-1] / counts.sum()
    return _from(data, times[1 + np.abs(later - share).argmin()])


def since(data: Data, date: datetime) -> HeldOutEvents:
    return _from(data, date.replace(tzinfo=date.tzinfo or UTC).timestamp())


def _from(data: Data, start: float) -> HeldOutEvents:
    when = (
        f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M}"
        if is_date(start)
        else f"time {start:g}"
    )
    return HeldOutEvents(
        data.codes.select(_TIME.ge(start)).to_series(), f"the events from {when} on"
    )


def leave_last_out(data: Data, count: int, repeats: bool = False) -> HeldOutEvents:
    """Hide each user's last `count` purchases, whatever shares their time, and all that follows.

    A user who would be left with nothing keeps everything.
    """
    graph, events = Graph.of(data), data.codes.with_columns(_TIME)
    buys = has_purchases(data)
    kept = interaction_table(graph.events.histories(graph.size)).filter(pl.col("seen") | (not buys))
    browsing = ~is_purchase(data) & buys
    purchases = events.filter(~browsing).join(kept, on=PAIR, how="semi").select(*PAIR, "time")
    purchases = purchases.unique() if repeats else purchases.group_by(PAIR).min()
    cutoffs = (
        purchases.group_by("user")
        .agg(cutoff=pl.col("time").top_k(count).min(), first=pl.col("time").min())
        .filter(pl.col("cutoff") > pl.col("first"))
    )
    after = (pl.col("time") >= pl.col("cutoff")).fill_null(False)
    marked = events.join(cutoffs, on="user", how="left", maintain_order="left").with_columns(
        after=after, browsing=browsing
    )
    # A view or cart of a held-out purchase would leak it.
    leaks = pl.col("browsing") & (pl.col("after") & ~pl.col("browsing")).any().over(PAIR)
    if "quantity" in events.columns:
        leaks &= pl.col("quantity") > 0
    words = "each user's last item" if count == 1 else f"each user's last {count} items"
    return HeldOutEvents(marked.select(pl.col("after") | leaks).to_series(), words)


def pair_quantiles(data: Data, seed: int) -> pl.Series:
    """For each event, its user-item pair's position in a random order, scaled to (0, 1).

    A pair's views, purchases and refunds share a position, so none leaks another.
    """
    key = pl.col("user").cast(pl.UInt64) * len(data.items) + pl.col("item")
    pairs = data.codes.select(key.rank("dense") - 1).to_series().to_numpy()
    count = int(pairs.max()) + 1
    return pl.Series((np.random.default_rng(seed).permutation(count)[pairs] + 0.5) / count)
