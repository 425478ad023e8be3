"""Events to fit on, beside the hidden ones that lists are scored against."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.kernels.sparse import Sparse

PAIR = ["user", "item"]


class SetAside(NamedTuple):
    """What was hidden but is not scored, as no list could be judged by it."""

    cold_users: int  # with no training events
    cold_items: int  # likewise
    repeated_pairs: int  # a user's item that they had before, which lists leave out


@dataclass(frozen=True)
class Split:
    train: Data
    test: pl.DataFrame  # user, item, rating: a row for each item that a user's list should hold
    users: np.ndarray  # the numbers in `train` of the users of `test`, ascending
    histories: Histories  # what training shows of each of them
    catalogue: Catalogue  # and of the items
    eligible: pl.Series | None  # the items that lists may hold, if not all
    aside: SetAside

    @classmethod
    def of(cls, train: Data, test: Data, *, repeats: bool = False, new_items: bool = False) -> Self:
        """With `new_items`, items that have no training events are listed and scored too."""
        graph, hidden = Graph.of(train, repeats), Graph.of(test)
        touched = graph.catalogue.degree > 0
        warm_users = train.users.filter(graph.links.lengths > 0)
        warm_items = train.items["item"].filter(touched)
        wanted = _with_ids(test, edges(hidden.events.histories(hidden.size)))
        if has_purchases(train) or has_purchases(test):
            wanted = wanted.filter("seen")

        cold_user = ~pl.col("user").is_in(warm_users.implode())
        cold_item = ~pl.col("item").is_in(warm_items.implode()) & (not new_items)
        cold = [wanted.filter(cold_user)["user"], wanted.filter(cold_item)["item"]]
        wanted = wanted.filter(~cold_user & ~cold_item)

        before = graph.histories(askers := _numbers(train.users, wanted["user"]))
        excluded = graph.catalogue.excluded(before)
        had = pl.DataFrame({"user": askers[excluded.rows], "item": excluded.indices})
        fresh = wanted.join(_with_ids(train, had), on=PAIR, how="anti", maintain_order="left")
        aside = SetAside(cold[0].n_unique(), cold[1].n_unique(), len(wanted) - len(fresh))
        if fresh.is_empty():
            raise QuadwalkError(_nothing_left(aside))

        users = _numbers(train.users, fresh["user"])
        eligible = None if new_items or touched.all() else warm_items
        histories = graph.histories(users)
        return cls(train, fresh.drop("seen"), users, histories, graph.catalogue, eligible, aside)

    @classmethod
    def hiding(cls, data: Data, hidden: pl.Series, **options: bool) -> Self:
        """Split `data` by a mark on each of its events."""
        return cls.of(data.filter(~hidden), data.filter(hidden), **options)

    @cached_property
    def user_ids(self) -> pl.Series:
        return self.train.users.gather(self.users).rename("user")

    @cached_property
    def mixes(self) -> Sparse:
        """Each user's category shares in training."""
        return self.catalogue.mix(self.histories.links)

    @cached_property
    def wanted(self) -> pl.DataFrame:
        """`test`, numbered."""
        return self.number(self.test)

    def number(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of scored users, with each one's `row` here and the item's `number`."""
        users = self.user_ids.to_frame().with_row_index("row")
        items = self.train.items.select("item").with_row_index("number")
        scored = table.join(users, on="user", maintain_order="left")
        return scored.join(items, on="item", how="left", maintain_order="left")


def edges(histories: Histories) -> pl.DataFrame:
    """What events add up to, refunds taken off: user and item numbers, rating, seen."""
    links, ratings = histories.links, pl.Series(histories.rating, nan_to_null=True)
    users = links.rows.astype(np.uint32)
    return pl.DataFrame([users, links.indices, ratings, histories.seen], [*PAIR, "rating", "seen"])


def is_purchase(data: Data) -> pl.Expr:
    """Whether an event is a purchase or a rating, and not a look or a refund."""
    present = data.codes.columns
    bought = pl.col("type") == "purchase" if "type" in present else pl.lit(True)
    bought &= pl.col("quantity") > 0 if "quantity" in present else True
    return bought | (pl.col("rating").is_not_null() if "rating" in present else False)


def has_purchases(data: Data) -> bool:
    """Where there are none, views and carts are what lists should foresee."""
    return not data.codes.lazy().filter(is_purchase(data)).head(1).collect().is_empty()


def _with_ids(data: Data, table: pl.DataFrame) -> pl.DataFrame:
    return Data(data.users, data.items, table).events


def _numbers(ids: pl.Series, chosen: pl.Series) -> np.ndarray:
    return np.flatnonzero(ids.is_in(chosen.implode()).to_numpy())


def _nothing_left(aside: SetAside) -> str:
    advice = "--repeats" if aside.repeated_pairs else "another --split"
    return (
        f"nothing hidden can be scored: {aside.cold_users:,} users and {aside.cold_items:,} items "
        f"have no training events, and {aside.repeated_pairs:,} purchases repeat earlier ones; "
        f"try {advice}, or more events"
    )
