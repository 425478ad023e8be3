"""A train/test split, and the relevant items that it gives each test user."""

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


class Unscored(NamedTuple):
    """Counts of held-out users, items and pairs that the accuracy metrics leave out."""

    cold_users: int  # with no training events
    cold_items: int  # likewise
    repeated_pairs: int  # items that their user already had, which lists exclude


@dataclass(frozen=True)
class Split:
    train: Data
    test: pl.DataFrame  # user, item, rating: a row for each relevant item of each user
    users: np.ndarray  # (n_users,) the test users' indices in `train`, ascending
    histories: Histories  # the test users' training histories
    catalogue: Catalogue  # item statistics of the training events
    eligible: pl.Series | None  # the items that lists may hold, if not all
    unscored: Unscored

    @classmethod
    def of(cls, train: Data, test: Data, *, repeats: bool = False, new_items: bool = False) -> Self:
        """With `new_items`, items that have no training events are listed and scored too."""
        graph, hidden = Graph.of(train, repeats), Graph.of(test)
        is_warm = graph.catalogue.degree > 0
        warm_users = train.users.filter(graph.links.lengths > 0)
        warm_items = train.items["item"].filter(is_warm)
        relevant = _with_ids(test, interaction_table(hidden.events.histories(hidden.size)))
        if has_purchases(train) or has_purchases(test):
            relevant = relevant.filter("seen")

        cold_user = ~pl.col("user").is_in(warm_users.implode())
        cold_item = ~pl.col("item").is_in(warm_items.implode()) & (not new_items)
        cold = [relevant.filter(cold_user)["user"], relevant.filter(cold_item)["item"]]
        relevant = relevant.filter(~cold_user & ~cold_item)

        before = graph.histories(test_users := _indices(train.users, relevant["user"]))
        excluded = graph.catalogue.excluded(before)
        had = pl.DataFrame({"user": test_users[excluded.rows], "item": excluded.indices})
        scored = relevant.join(_with_ids(train, had), on=PAIR, how="anti", maintain_order="left")
        unscored = Unscored(cold[0].n_unique(), cold[1].n_unique(), len(relevant) - len(scored))
        if scored.is_empty():
            raise QuadwalkError(_nothing_left(unscored))

        users = _indices(train.users, scored["user"])
        eligible = None if new_items or is_warm.all() else warm_items
        histories = graph.histories(users)
        return cls(
            train, scored.drop("seen"), users, histories, graph.catalogue, eligible, unscored
        )

    @classmethod
    def from_mask(cls, data: Data, hidden: pl.Series, **options: bool) -> Self:
        """Split `data` by a mask over its events."""
        return cls.of(data.filter(~hidden), data.filter(hidden), **options)

    @cached_property
    def user_ids(self) -> pl.Series:
        return self.train.users.gather(self.users).rename("user")

    @cached_property
    def category_shares(self) -> Sparse:
        """Shape (n_users, n_categories): the category distribution of each training history."""
        return self.catalogue.mix(self.histories.links)

    @cached_property
    def relevant(self) -> pl.DataFrame:
        """`test`, with `row` and `item_index`."""
        return self.with_indices(self.test)

    def with_indices(self, table: pl.DataFrame) -> pl.DataFrame:
        """The test users' rows, with `row` (the user's position in `users`) and `item_index`."""
        users = self.user_ids.to_frame().with_row_index("row")
        items = self.train.items.select("item").with_row_index("item_index")
        scored = table.join(users, on="user", maintain_order="left")
        return scored.join(items, on="item", how="left", maintain_order="left")


def interaction_table(histories: Histories) -> pl.DataFrame:
    """One row for each user-item pair, net of refunds: user and item indices, rating, seen."""
    links, ratings = histories.links, pl.Series(histories.rating, nan_to_null=True)
    users = links.rows.astype(np.uint32)
    return pl.DataFrame([users, links.indices, ratings, histories.seen], [*PAIR, "rating", "seen"])


def is_purchase(data: Data) -> pl.Expr:
    """Whether an event is a purchase or a rating, and not a view, a cart or a refund."""
    present = data.codes.columns
    bought = pl.col("type") == "purchase" if "type" in present else pl.lit(True)
    bought &= pl.col("quantity") > 0 if "quantity" in present else True
    return bought | (pl.col("rating").is_not_null() if "rating" in present else False)


def has_purchases(data: Data) -> bool:
    """Where there are none, views and carts count as relevant."""
    return not data.codes.lazy().filter(is_purchase(data)).head(1).collect().is_empty()


def _with_ids(data: Data, table: pl.DataFrame) -> pl.DataFrame:
    return Data(data.users, data.items, table).events


def _indices(ids: pl.Series, chosen: pl.Series) -> np.ndarray:
    return np.flatnonzero(ids.is_in(chosen.implode()).to_numpy())


def _nothing_left(unscored: Unscored) -> str:
    advice = "--repeats" if unscored.repeated_pairs else "another --split"
    return (
        f"nothing hidden can be scored: {unscored.cold_users:,} users and "
        f"{unscored.cold_items:,} items have no training events, and "
        f"{unscored.repeated_pairs:,} purchases repeat earlier ones; "
        f"try {advice}, or more events"
    )
