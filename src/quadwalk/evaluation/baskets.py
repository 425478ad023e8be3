"""Groups events into baskets, which every split keeps whole.

A basket is a user's events with one `basket` id or, where they have none, with one time. Events
with neither are grouped by item.
"""

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.graph import Graph, hashes_of
from quadwalk.methods.quad.odd_times import OddTimes


def has_times(data: Data) -> bool:
    """Whether times tell some events apart."""
    codes = data.codes
    return "time" in codes.columns and codes["time"].min() != codes["time"].max()


def end_times(data: Data) -> pl.Series:
    """Shape (n_events,): when each event's basket ended; minus infinity if that is unknown.

    A time in the future or of a bulk import is unknown, or it would be held out as the latest.
    """
    times = data.codes["time"].fill_null(-np.inf).to_numpy()
    known = pl.Series("time", np.where(OddTimes.of(Graph.of(data)).among(times), -np.inf, times))
    if "basket" not in data.codes.columns:
        return known
    ends = basket_table(data).with_columns(known).select(pl.col("time").max().over("basket"))
    return ends.to_series()


def basket_table(data: Data, timed: bool = True) -> pl.DataFrame:
    """A row for each event: ids of `user` and `order`, `item` index, `time`, and a `basket` number.

    `order` is the event's own `basket` id. Unless `timed`, times are ignored.
    """
    events = data.events
    table = events.select(
        "user",
        item=data.codes["item"],
        order="basket" if "basket" in events.columns else pl.lit(None, pl.String),
        time="time" if timed and "time" in events.columns else pl.lit(None, pl.Float64),
    )
    if table["user"].has_nulls():  # a guest may log in halfway through a basket
        table = table.with_columns(pl.col("user").fill_null(pl.col("user").min().over("order")))
    time = pl.when(pl.col("order").is_null()).then("time")
    item = pl.when(pl.col("order").is_null(), pl.col("time").is_null()).then("item")
    first_row = pl.col("basket").min().over("user", "order", time, item)
    return table.with_row_index("basket").with_columns(first_row)


def random_positions(data: Data, seed: int, guests: bool) -> tuple[pl.Series, bool]:
    """Each event's place in a shuffle of the baskets, in (0, 1), and whether any has two items.

    A basket of one item goes with its user's other events on that item, so that a view or a refund
    does not leak a purchase. The shuffle is by hash, so the order of rows and ids plays no part.
    Guests' baskets get a null, unless `guests`.
    """
    table = basket_table(data, has_times(data))
    is_drawn = pl.lit(table["user"].is_not_null() | guests)
    owners = text_hashes(table["user"].fill_null(table["order"]))
    items = hashes_of(data.items["item"])[table["item"].to_numpy()]
    table = table.select("basket", pair=pl.Series(mix(owners, items, seed)))
    baskets = (
        table.unique()
        .group_by("basket")
        .agg(key=pl.col("pair").bitwise_xor(), size=pl.len())
        .filter(pl.col("size") > 1)
    )
    key = pl.coalesce("key", pl.col("key").min().over("pair"), "pair")
    joined = table.join(baskets, on="basket", how="left", maintain_order="left")
    ranks = pl.when(is_drawn).then(key).rank("dense")
    return joined.select((ranks - 0.5) / ranks.max()).to_series(), not baskets.is_empty()


def text_hashes(ids: pl.Series) -> np.ndarray:
    """`hashes_of` for a column with many repeats."""
    distinct = ids.unique()
    return hashes_of(distinct)[ids.cast(pl.Enum(distinct)).to_physical().to_numpy()]


def mix(first: np.ndarray, second: np.ndarray, seed: int) -> np.ndarray:
    """One 64-bit hash from two and a seed, by SplitMix64's finaliser."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    hashes = first * np.uint64(0x9E3779B97F4A7C15) + second + salt
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes
