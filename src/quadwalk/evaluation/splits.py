"""A train/test split, and the relevant items that it gives each test user."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Events, Histories
from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph, hashes_of
from quadwalk.kernels.sparse import Sparse

PAIR = ["user", "item"]


class NothingToScoreError(QuadwalkError):
    """No held-out event can be scored."""


class Unscored(NamedTuple):
    """Counts of held-out users, items and pairs that the main metrics leave out."""

    cold_users: int  # with no training events
    cold_items: int  # likewise
    repeated_pairs: int  # items that their user already had, which lists exclude


@dataclass(frozen=True)
class Split:
    train: Data
    test: pl.DataFrame  # user, item, rating: a row for each relevant item of each user
    user_ids: pl.Series  # (n_users,) the users of `test`
    histories: Histories  # their training histories
    catalogue: Catalogue  # item statistics of the training events
    eligible: pl.Series | None  # the items that lists may hold, if not all
    unscored: Unscored = field(default=Unscored(0, 0, 0))
    # Test sets of new users and of new items, under the name of the metric that each gives.
    cold_start: Mapping[str, "Split"] = field(default_factory=dict)
    # If set, each "user" is a held-out basket, and its history is the part shown as a cart.
    together: bool = False

    @classmethod
    def of(cls, train: Data, test: Data, *, repeats: bool = False, new_items: bool = False) -> Self:
        """With `new_items`, items that have no training events are listed and scored too."""
        graph, held_out = Graph.of(train, repeats), Graph.of(test)
        catalogue, items = graph.catalogue, train.items["item"]
        is_warm = catalogue.degree > 0
        warm_items = items.filter(is_warm)
        eligible = None if new_items or is_warm.all() else warm_items
        named = held_out.events.between(0, held_out.n_users)  # guests are never scored
        relevant = _with_ids(test, interaction_table(named.histories(held_out.size)))
        if has_purchases(train) or has_purchases(test):
            relevant = relevant.filter("seen")
        relevant = relevant.drop("seen")

        warm_users = train.users.filter(graph.links.lengths[: graph.n_users] > 0)
        new_user = ~pl.col("user").is_in(warm_users.implode())
        new_item = ~pl.col("item").is_in(warm_items.implode())
        unlisted = new_item & (not new_items)
        warm = relevant.filter(~new_user & ~unlisted)
        users = _indices(train.users, warm["user"])
        excluded = catalogue.excluded(graph.histories(users))
        owned = pl.DataFrame({"user": users[excluded.rows], "item": excluded.indices})
        scored = warm.join(_with_ids(train, owned), on=PAIR, how="anti", maintain_order="left")
        unscored = Unscored(
            cold_users=relevant.filter(new_user)["user"].n_unique(),
            cold_items=relevant.filter(unlisted)["item"].n_unique(),
            repeated_pairs=len(warm) - len(scored),
        )
        if scored.is_empty():
            raise NothingToScoreError(_nothing_left(unscored))

        def known_users(pairs: pl.DataFrame) -> tuple[pl.Series, Histories]:
            indices = _indices(train.users, pairs["user"])
            return train.users.gather(indices).rename("user"), graph.histories(indices)

        cold_start = {}
        if len(pairs := relevant.filter(new_user & ~unlisted)):
            ids, none = pairs["user"].unique(maintain_order=True), np.empty(0, np.uint32)
            empty = plain_histories(none, none, len(ids), catalogue.size)
            cold_start["new_user_ndcg"] = cls(train, pairs, ids, empty, catalogue, eligible)
        if len(pairs := relevant.filter(~new_user & new_item)) and not is_warm.all():
            cold = items.filter(~is_warm)
            cold_start["new_item_ndcg"] = cls(train, pairs, *known_users(pairs), catalogue, cold)
        return cls(train, scored, *known_users(scored), catalogue, eligible, unscored, cold_start)

    @classmethod
    def from_mask(cls, data: Data, hidden: pl.Series, **options: bool) -> Self:
        """Split `data` by a mask over its events."""
        return cls.of(data.filter(~hidden), data.filter(hidden), **options)

    @cached_property
    def user_hashes(self) -> np.ndarray:
        """Shape (n_users,): identifies a user across folds."""
        return hashes_of(self.user_ids)

    @cached_property
    def category_shares(self) -> Sparse:
        """Shape (n_users, n_categories): each history's category shares, less its dislikes."""
        return self.catalogue.mix(self.catalogue.tastes(self.histories))

    @cached_property
    def relevant(self) -> pl.DataFrame:
        """`test`, with `row` and `item_index`."""
        return self.with_indices(self.test)

    def with_indices(self, table: pl.DataFrame) -> pl.DataFrame:
        """The test users' rows, with `row` (the position in `user_ids`) and `item_index`."""
        users = self.user_ids.to_frame().with_row_index("row")
        items = self.train.items.select("item").with_row_index("item_index")
        scored = table.join(users, on="user", maintain_order="left")
        return scored.join(items, on="item", how="left", maintain_order="left")


def interaction_table(histories: Histories) -> pl.DataFrame:
    """One row for each user-item pair, net of refunds: user and item indices, rating, seen."""
    links, ratings = histories.links, pl.Series(histories.rating, nan_to_null=True)
    users = links.rows.astype(np.uint32)
    return pl.DataFrame([users, links.indices, ratings, histories.seen], [*PAIR, "rating", "seen"])


def plain_histories(rows: np.ndarray, items: np.ndarray, n_rows: int, n_items: int) -> Histories:
    """Histories of one undated, unrated purchase for each (row, item)."""
    return Events.sort(rows, items, {}, n_rows).histories(n_items)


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
    users, items = data.users.gather(table["user"]), data.items["item"].gather(table["item"])
    return table.with_columns(user=users, item=items)


def _indices(ids: pl.Series, chosen: pl.Series) -> np.ndarray:
    return np.flatnonzero(ids.is_in(chosen.implode()).to_numpy())


def _nothing_left(unscored: Unscored) -> str:
    advice = "--repeats" if unscored.repeated_pairs else "another --split"
    return (
        f"nothing hidden can be scored: {unscored.cold_users:,} users and "
        f"{unscored.cold_items:,} items have no training events, and "
        f"{unscored.repeated_pairs:,} purchases repeat earlier ones; "
        f"try {advice}, more events, or --together if each user has one basket"
    )
