"""Ways to choose held-out events. None cuts a basket, or depends on the order of rows or ids."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.baskets import basket_table, end_times, has_times, random_positions
from quadwalk.evaluation.splits import (
    PAIR,
    NothingToScoreError,
    Split,
    has_purchases,
    interaction_table,
    is_purchase,
)
from quadwalk.evaluation.together import basket_split
from quadwalk.graph import Graph
from quadwalk.io.table import counted
from quadwalk.io.times import is_date
from quadwalk.methods.base import Settings

# A date split keeps the future out of training, but scores only users who span the date. With
# fewer than this, a large gain is often within its interval, so the default tries a split per user.
_ENOUGH_USERS = 200
_MIN_USER_FACTOR = 2  # the split per user must score this many times the users to be worth it

# The splits that each option belongs to. Given with no split, an option chooses the first.
_SPLITS_OF_OPTION = {
    "test": ["test"],
    "since": ["date"],
    "last": ["last"],
    "folds": ["folds"],
    "share": ["date", "random", "last"],
}


class HeldOutEvents(NamedTuple):
    mask: pl.Series  # (n_events,) true where held out
    description: str


class Holdout(Settings):
    split: Literal["auto", "date", "last", "random", "folds", "test"] = "auto"
    share: float = Field(0.2, gt=0, lt=1, description="the share that is hidden")
    since: datetime | None = Field(None, description="the first date that is hidden")
    last: int = Field(1, ge=1, le=10**9, description="how many of each user's items are hidden")
    folds: int = Field(5, ge=2, le=100)
    test: Any = Field(None, description="the hidden events, as Data")
    seed: int = Field(0, ge=0)

    def kind(self, data: Data) -> str:
        """`split`, with `auto` replaced by the one that suits the options and the data."""
        timed = has_times(data)
        given = [name for name in _SPLITS_OF_OPTION if name in self.model_fields_set]
        split: str = self.split
        if split == "auto":
            implied = [_SPLITS_OF_OPTION[name][0] for name in given if name != "share"]
            split = implied[0] if implied else "date" if timed else "random"
        for name in given:
            if split not in _SPLITS_OF_OPTION[name]:
                raise QuadwalkError(f"--{name} does not go with the {split} split")
        if "share" in given and len(given) > 1:
            raise QuadwalkError(f"--share does not go with --{given[0]}; give one, not both")
        if split == "test" and self.test is None:
            raise QuadwalkError("the test split needs --test FILE")
        if split in ("date", "last") and not timed:
            raise QuadwalkError(f"the {split} split needs events at different times; try random")
        return split

    def splits(
        self, data: Data, *, repeats: bool = False, new_items: bool = False, together: bool = False
    ) -> Iterator[tuple[str, Split]]:
        """Each split in turn, with a description of what it holds out."""
        kind = self.kind(data)
        make: Callable[[Data, Data], Split] = (
            partial(basket_split, new_items=new_items, seed=self.seed)
            if together
            else partial(Split.of, repeats=repeats, new_items=new_items)
        )

        def apply(held_out: HeldOutEvents) -> tuple[str, Split]:
            mask, description = held_out
            if mask.all() or not mask.any():
                extent = "every event" if mask.any() else "no event"
                raise QuadwalkError(f"hiding {description} hides {extent}; choose another split")
            return description, make(data.filter(~mask), data.filter(mask))

        def per_user(amount: float) -> tuple[str, Split]:
            return apply(leave_last_out(data, amount, repeats or together))

        if kind == "test":
            yield "the given test events", make(data, self.test)
        elif kind == "last":
            yield per_user(self.share if "share" in self.model_fields_set else self.last)
        elif kind != "date":
            yield from map(apply, self._random_parts(data, kind, guests=together))
        elif self.since is not None:
            yield apply(since(data, self.since))
        elif self.split == "date" or "share" in self.model_fields_set:
            yield apply(latest(data, self.share))
        else:
            unit = "basket" if together else "user"
            by_date = partial(apply, latest(data, self.share))
            yield _with_enough_users(by_date, partial(per_user, self.share), unit)

    def _random_parts(self, data: Data, kind: str, guests: bool) -> list[HeldOutEvents]:
        positions, has_baskets = random_positions(data, self.seed, guests)
        units = "baskets (a user's events in one order or at one time)"
        units = units if has_baskets else "user-item pairs"
        if kind == "random":
            words = f"a random {self.share * 100:g}% of the {units}"
            return [HeldOutEvents((positions < self.share).fill_null(False), words)]
        fold = (positions * self.folds).floor()
        words = f"in turn each of {self.folds} random folds of the {units}"
        return [HeldOutEvents(fold.eq_missing(n), words) for n in range(self.folds)]


def _with_enough_users(
    by_date: Callable[[], tuple[str, Split]], per_user: Callable[[], tuple[str, Split]], unit: str
) -> tuple[str, Split]:
    """The split by date, unless it scores few users and the split per user scores many more."""
    chosen, n_users = None, 0
    with suppress(NothingToScoreError):
        chosen = by_date()
        n_users = len(chosen[1].user_ids)
    if n_users < _ENOUGH_USERS:
        with suppress(QuadwalkError):
            description, split = per_user()
            if len(split.user_ids) >= _MIN_USER_FACTOR * n_users:
                reason = f"as a split by date would score only {counted(n_users, unit)}"
                return f"{description}, {reason}", split
    return chosen or by_date()  # raises its error if neither split works


def latest(data: Data, share: float) -> HeldOutEvents:
    """Hide about `share` of the events from some time on. Equal times stay on one side."""
    ends = end_times(data)
    times, counts = np.unique(ends, return_counts=True)
    later = counts[::-1].cumsum()[::-1] / counts.sum()  # the share at or after each time
    first = min(1, len(times) - 1)  # the earliest time stays in training
    return _from(ends, times[first + np.abs(later[first:] - share).argmin()])


def since(data: Data, date: datetime) -> HeldOutEvents:
    return _from(end_times(data), date.replace(tzinfo=date.tzinfo or UTC).timestamp())


def _from(ends: pl.Series, start: float) -> HeldOutEvents:
    return HeldOutEvents(ends >= start, f"the events from {time_text(start)} on")


def time_text(time: float) -> str:
    if is_date(time):
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
    return f"time {time:g}"


def leave_last_out(data: Data, amount: float, repeats: bool = False) -> HeldOutEvents:
    """Hide the baskets of each user's last purchases, and all that follows them.

    `amount` is a number of items or, under 1, a share. A user who would be left with no purchase
    keeps everything, and so do guests.
    """
    graph, buys = Graph.of(data), has_purchases(data)
    events = data.codes.with_columns(time=end_times(data), basket=basket_table(data)["basket"])
    kept = interaction_table(graph.events.histories(graph.size)).filter(pl.col("seen") | (not buys))
    browsing = ~is_purchase(data) & buys
    purchases = events.filter(~browsing).join(kept, on=PAIR, how="semi").select(*PAIR, "time")
    purchases = purchases.unique() if repeats else purchases.group_by(PAIR).min()

    time = pl.col("time")
    count = (pl.len().over("user") * amount).round().clip(1) if amount < 1 else pl.lit(amount)
    is_last = time.rank("min", descending=True).over("user") <= count
    cutoffs = (
        purchases.with_columns(cutoff=pl.when(is_last).then(time))
        .group_by("user")
        .agg(pl.min("cutoff"), first=time.min())
        .filter(pl.col("cutoff") > pl.col("first"))
    )
    marked = events.join(cutoffs, on="user", how="left", maintain_order="left").with_columns(
        after=(time >= pl.col("cutoff")).fill_null(False), browsing=browsing
    )
    # An earlier view or cart of a held-out purchase would leak it.
    leaks = pl.col("browsing") & (pl.col("after") & ~pl.col("browsing")).any().over(PAIR)
    if "quantity" in events.columns:
        leaks &= pl.col("quantity") > 0
    hidden = (pl.col("after").any() | pl.col("leaks").all()).over("basket")
    mask = marked.with_columns(leaks=leaks).select(hidden).to_series()
    if amount < 1:
        return HeldOutEvents(mask, f"the latest {amount * 100:g}% of each user's items")
    return HeldOutEvents(mask, "each user's last " + (f"{amount} items" if amount > 1 else "item"))
