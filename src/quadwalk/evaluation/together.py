"""Basket completion: show part of each held-out basket as a cart, and look for the rest."""

from itertools import pairwise

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.interactions import Histories
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.baskets import basket_table, mix, text_hashes
from quadwalk.evaluation.splits import (
    NothingToScoreError,
    Split,
    Unscored,
    has_purchases,
    is_purchase,
    plain_histories,
)
from quadwalk.graph import Graph
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.model import Model
from quadwalk.progress import track

_MAX_CART = 5  # a cart holds from one item, as on a product page, to this many
_MAX_BASKETS = 10_000  # each costs one call of the model; more would hardly narrow the intervals
_FILL_WEIGHT = 0.5  # of best sellers: under one count, so they never pass a larger count
_BLOCK_CARTS = 64  # carts counted at once; each can match most of the training baskets


def basket_split(train: Data, test: Data, *, new_items: bool = False, seed: int = 0) -> Split:
    """A split whose users are the baskets of `test` that hold two listable items or more."""
    if not {"basket", "time"} & set(test.codes.columns):
        raise QuadwalkError("--together needs baskets or times; name one with --basket-column")
    catalogue, items = Graph.of(train).catalogue, train.items["item"]
    is_listable = (catalogue.degree > 0) | new_items
    listable = items.to_frame().with_row_index("item_index").filter(is_listable)
    name = pl.coalesce("order", pl.format("time {}", "time"))
    lines = _purchased(test).select(
        user=pl.concat_str(name, "user", separator=" of user ", ignore_nulls=True),
        item=pl.lit(test.items["item"]).gather("item"),
    )
    unscored = Unscored(0, lines.join(listable, on="item", how="anti")["item"].n_unique(), 0)
    lines = lines.join(listable, on="item").filter(pl.len().over("user") > 1)
    if lines.is_empty():
        raise NothingToScoreError("no hidden basket holds two items that have training events")

    baskets = text_hashes(lines["user"])
    lines = (
        lines.with_columns(
            basket_hash=mix(baskets, baskets, seed),
            line_hash=mix(baskets, text_hashes(lines["item"]), seed),
        )
        .sort("basket_hash", "line_hash")
        .with_columns(row=pl.col("basket_hash").rle_id())
        .filter(pl.col("row") < _MAX_BASKETS)
    )
    cart_size = 1 + pl.col("basket_hash") % (pl.len() - 1).clip(1, _MAX_CART)
    in_cart = (pl.int_range(pl.len()) < cart_size).over("row")
    ids = lines["user"].unique(maintain_order=True)
    carts = _histories(lines.filter(in_cart), len(ids), catalogue.size)
    rest = lines.filter(~in_cart).select("user", "item", rating=pl.lit(None, pl.Float32))
    eligible = None if is_listable.all() else listable["item"]
    return Split(train, rest, ids, carts, catalogue, eligible, unscored, together=True)


def together_lists(model: Model, split: Split, k: int) -> pl.DataFrame:
    """`Model.together` for each cart."""
    items, carts = split.train.items["item"], split.histories.links
    if split.eligible is not None:
        model = model.with_hidden(items.filter(~items.is_in(split.eligible.implode())))
    ids = items.gather(carts.indices).to_list()
    spans = track(pairwise(carts.indptr), "Completing baskets", carts.height)
    lists = [model.together(ids[start:stop], k).select("rank", "item") for start, stop in spans]
    rows = np.arange(carts.height).repeat([len(listed) for listed in lists])
    return pl.concat(lists).with_columns(user=split.user_ids.gather(rows))


def co_occurrence_lists(split: Split, k: int) -> pl.DataFrame:
    """Items by how many training baskets they share with each item of the cart, summed.

    Best sellers break ties and fill short lists.
    """
    catalogue, n_carts = split.catalogue, len(split.user_ids)
    lines = _purchased(split.train).select(
        row=pl.col("basket").rank("dense") - 1, item_index="item"
    )
    # Columns in order of popularity, as `product` gives a tie to the lower column.
    by_popularity = catalogue.by_popularity
    columns = np.argsort(by_popularity).astype(np.uint32)
    lines = lines.with_columns(item_index=columns[lines["item_index"].to_numpy()])
    baskets = _histories(lines, lines["row"].n_unique(), catalogue.size).links
    by_item = baskets.transposed()
    n_fill = min(k + _MAX_CART, int(np.count_nonzero(catalogue.degree)))
    fill = Sparse.ones(np.array([0, n_fill]), np.arange(n_fill, dtype=np.uint32), catalogue.size)

    def rank(start: int) -> Sparse:
        carts = split.histories.between(start, min(start + _BLOCK_CARTS, n_carts)).links
        carts = plain_histories(carts.rows, columns[carts.indices], carts.height, carts.width).links
        each = Sparse.ones(np.arange(carts.height + 1), np.zeros(carts.height, np.uint32), 1)
        return product(
            product(carts, by_item),
            baskets,
            k,
            plus=(each, fill.weighted(_FILL_WEIGHT)),
            excluded=carts,
        )

    ranked = Sparse.stack(map(rank, range(0, n_carts, _BLOCK_CARTS)))
    return pl.DataFrame(
        {
            "user": split.user_ids.gather(ranked.rows),
            "rank": np.arange(len(ranked.indices)) - ranked.indptr[ranked.rows] + 1,
            "item": split.train.items["item"].gather(by_popularity[ranked.indices]),
        }
    )


def _purchased(data: Data) -> pl.DataFrame:
    """`basket_table`, with one row for each item bought in each basket."""
    bought = data.filter(is_purchase(data)) if has_purchases(data) else data
    return basket_table(bought).unique(["basket", "item"])


def _histories(lines: pl.DataFrame, n_rows: int, n_items: int) -> Histories:
    return plain_histories(lines["row"].to_numpy(), lines["item_index"].to_numpy(), n_rows, n_items)
