"""Telling whether two rows are the same event, so that it counts once however it arrives."""

from itertools import product

import numpy as np
import polars as pl
import xxhash

from quadwalk.data.dataset import Ids, stacked
from quadwalk.data.schema import EVENT_SCHEMA, LABELS
from quadwalk.kernels.events import pair_by_time

# How far a post's time may be from the export's, in seconds. More forgives worse clocks, and
# takes more real repeats for one event.
CLOCK_TOLERANCE = 120.0
_DAY = 86_400
_ACTION = ["item", "type", "is_refund"]
_DATED, _ANY = pl.col("time").is_finite(), pl.lit(True)


def match_events(
    held: pl.DataFrame, new: pl.DataFrame, tolerance: float = CLOCK_TOLERANCE, undated: bool = False
) -> pl.Series:
    """For each row of `new`, the row of `held` that is the same event, or null; one to one.

    The tables have text ids and any of the events' columns. Rows with ids are compared by them,
    else rows with baskets by basket and item, else by content and time. With `undated`, a row
    that has no time matches by content alone.
    """
    matcher = _Matcher(held, new)
    content = [
        "user",
        *_ACTION,
        "rating",
        *["quantity"] * all("quantity" in t for t in (held, new)),
    ]
    has_id, has_basket = (pl.col(name).is_not_null() for name in ("id", "basket"))

    # Ids that count the rows of each file recur, so the user or the time must agree too.
    matcher.pair(has_id, has_id, ["id", "user", *_ACTION], np.inf)
    matcher.pair(has_id & _DATED, has_id & _DATED, ["id", *_ACTION], tolerance)

    # What is left may match only where one side has no id, and likewise for baskets.
    by_id = [(~has_id, _ANY), (has_id, ~has_id)]
    by_basket = [(~has_basket, _ANY), (has_basket, ~has_basket)]
    # A session may hold many views of an item, so for those the time still counts.
    lines = has_basket & ((pl.col("type") == "purchase") | ~_DATED)
    for keys, gap in ((content, 0), (content, np.inf), (["user", *_ACTION, "rating"], np.inf)):
        for ours, theirs in by_id:
            matcher.pair(ours & lines, theirs & lines, ["basket", *keys], gap)

    # An export may show as a guest's the order that was posted under a visitor's id.
    for (first, second), (ours, theirs) in product(_either(pl.col("user").is_null(), _ANY), by_id):
        matcher.pair(ours & lines & first, theirs & lines & second, ["basket", *_ACTION], np.inf)

    rounds = [(_DATED, _DATED, content, gap) for gap in sorted({0, tolerance})]
    if tolerance:  # an export may give only the day
        midnight = pl.col("time") % _DAY == 0
        rounds += [
            (a, b, [*content, "day"], _DAY) for a, b in _either(midnight, _DATED & ~midnight)
        ]
    if undated:
        rounds += [(a, b, content, np.inf) for a, b in _either(~_DATED, _ANY)]
    for (first, second, keys, gap), (ours, theirs) in product(rounds, by_id):
        ours, theirs = ours & first, theirs & second
        matcher.pair(ours & has_basket, theirs & has_basket, ["basket", *keys], gap)
        for held_basket, new_basket in by_basket:
            matcher.pair(ours & held_basket, theirs & new_basket, keys, gap)
    return matcher.result()


def indistinct(events: pl.DataFrame) -> pl.Series:
    """Which rows have no id, basket or time to tell them from a real repeat."""
    marks = [events[name].is_null() for name in (*LABELS, "time") if name in events]
    return pl.select(pl.all_horizontal(pl.repeat(True, len(events)), *marks)).to_series()


def fingerprint(events: pl.DataFrame) -> str:
    """A digest of indistinct rows that does not depend on their order or on absent columns."""
    sums = np.zeros(len(events), np.uint64)
    for column in _completed(events).select("user", "item", "rating", "quantity", "type"):
        values = Ids.of(column.cast(pl.String).fill_null(""))
        hashes = map(xxhash.xxh3_64_intdigest, values.labels.fill_null("").cast(pl.Binary))
        sums += np.fromiter(hashes, np.uint64)[values.codes.to_numpy()]
        sums = (sums ^ sums >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return f"{sums.sum():016x}"


def _completed(events: pl.DataFrame) -> pl.DataFrame:
    present = {name: dtype for name, dtype in EVENT_SCHEMA.items() if name in events}
    typed = events.select(pl.col(name).cast(dtype) for name, dtype in present.items())
    return stacked([EVENT_SCHEMA.to_frame(), typed])


def _either(one: pl.Expr, other: pl.Expr) -> list[tuple[pl.Expr, pl.Expr]]:
    return [(one, other), (other, one)]


class _Matcher:
    """Pairs rows in rounds. Each round sees only the rows that earlier ones left."""

    def __init__(self, held: pl.DataFrame, new: pl.DataFrame) -> None:
        self._matches = np.full(len(new), -1)
        near = pl.col("user").is_null() | pl.col("user").is_in(
            new["user"].cast(pl.String).implode()
        )
        for name in LABELS:
            if name in held and name in new:
                near |= pl.col(name).is_in(new[name].cast(pl.String).implode())
        rows = held.select(near.fill_null(False)).to_series().arg_true()
        tables = [
            _completed(held[rows]).with_columns(row=rows),
            _completed(new).with_row_index("row"),
        ]
        both = pl.concat(tables, how="diagonal")
        both = both.with_columns(
            *(Ids.of(both[name]).codes.alias(name) for name in ("user", "item", *LABELS)),
            time=pl.col("time").fill_null(-np.inf),
            day=pl.col("time") // _DAY,
            is_refund=pl.col("quantity") < 0,
        )
        self._held, self._new = both[: len(rows)], both[len(rows) :]

    def pair(self, ours: pl.Expr, theirs: pl.Expr, keys: list[str], tolerance: float) -> None:
        """Pair chosen held and new rows that agree on `keys`, and on time within `tolerance`."""
        new = self._new.filter(theirs)
        if new.is_empty() or (held := self._held.filter(ours)).is_empty():
            return
        groups = pl.concat([held, new]).select(pl.struct(keys).rank("dense")).to_series()
        order = ["group", "time", "quantity", "rating"]
        held = held.with_columns(group=groups[: len(held)]).sort(order)
        new = new.with_columns(group=groups[len(held) :]).sort(order)
        left, right = [
            tuple(side[n].to_numpy(writable=True) for n in order[:2]) for side in (held, new)
        ]
        found = np.full(len(new), -1)
        pair_by_time(left, right, float(tolerance), found)
        held_rows, new_rows = held["row"].gather(found[found >= 0]), new["row"].filter(found >= 0)
        self._matches[new_rows.to_numpy()] = held_rows.to_numpy()
        self._held = self._held.filter(~pl.col("row").is_in(held_rows.implode()))
        self._new = self._new.filter(~pl.col("row").is_in(new_rows.implode()))

    def result(self) -> pl.Series:
        return pl.Series("row", self._matches).cast(pl.UInt32, strict=False)
