"""Users' events, and the histories that they add up to."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.dataset import Data
from quadwalk.data.schema import DETAILS, EVENT_DEFAULTS, EVENT_TYPES, LABELS
from quadwalk.kernels.events import merge_events, order_pairs
from quadwalk.kernels.sparse import Sparse, gather_rows, kept_offsets, offsets
from quadwalk.kernels.threads import in_parallel

NO_LABEL = 0  # the code of an event with no basket, or with no id
# The optional arrays of `Events`: each one's type, and what stands for an event that lacks it.
BLANKS: dict[str, np.generic] = {
    "rating": np.float32(np.nan),
    "time": np.float64(-np.inf),
    "quantity": np.float32(EVENT_DEFAULTS["quantity"]),
    "type": np.uint8(EVENT_TYPES.index(EVENT_DEFAULTS["type"])),
    "basket": np.uint32(NO_LABEL),
}
_TIE_BREAKERS = "id", "basket", "type", "quantity", "rating", "time"  # the last one decides first
_ABSENT = {name: np.empty(0, blank.dtype) for name, blank in BLANKS.items()}
_EDGE_TYPES = np.uint32, np.float32, np.float64, np.float32, np.bool_
_FEW = 500  # events that one NumPy sort orders sooner than the kernels can be set up


def details_of(table: pl.DataFrame) -> dict[str, np.ndarray]:
    """The optional columns that a table like `Data.codes` has, as arrays."""
    return {
        name: table[name]
        .to_physical()
        .fill_null(blank.item())
        .to_numpy()
        .astype(blank.dtype, copy=False)
        for name, blank in (BLANKS | {"id": np.uint32(NO_LABEL)}).items()
        if name in table.columns
    }


def guest_baskets(codes: pl.DataFrame) -> pl.Series:
    """The codes of the baskets that have events with no user, ascending."""
    if not codes["user"].has_nulls():
        return pl.Series(dtype=pl.UInt32)
    return codes["basket"].filter(codes["user"].is_null()).unique().sort()


def sorted_events(data: Data) -> tuple["Events", np.ndarray]:
    """A row for each user, then one for each guest basket; and the codes of the events' ids."""
    rows, guests = data.codes["user"], guest_baskets(data.codes)
    if len(guests):
        rows = rows.fill_null(guests.search_sorted(data.codes["basket"]) + len(data.users))
    details, height = details_of(data.codes), len(data.users) + len(guests)
    events, order = _sorted(rows.to_numpy(), data.codes["item"].to_numpy(), details, height)
    return events, details["id"].take(order) if "id" in details else np.empty(0, np.uint32)


def _sorted(
    users: np.ndarray, items: np.ndarray, details: Mapping[str, np.ndarray], height: int
) -> tuple["Events", np.ndarray]:
    ties = [details[name] for name in _TIE_BREAKERS if name in details]
    if len(items) <= _FEW:
        order = np.lexsort([*ties, items, users])
        indptr = offsets(np.bincount(users, minlength=height))
        item = items[order].astype(np.uint32)
    else:
        indptr, item, order = _sort_many(users, items, ties, height)

    def arrange(name: str) -> np.ndarray:
        return details[name].take(order) if name in details else _ABSENT[name]

    each = in_parallel if len(order) > 100_000 else map
    return Events(indptr, item, *each(arrange, list(BLANKS))), order


def _sort_many(
    users: np.ndarray, items: np.ndarray, ties: list[np.ndarray], height: int
) -> tuple[np.ndarray, ...]:
    """Order by user and item in linear time, then only the repeated pairs by `ties`."""
    # Numba compiles anew for read-only arrays, which Polars hands out.
    users, items = (np.require(codes, np.uint32, ["C", "W"]) for codes in (users, items))
    indptr, item, order = order_pairs(users, items, height)
    again = np.zeros(len(item) + 1, np.bool_)
    again[1:-1] = item[1:] == item[:-1]
    again[indptr] = False
    if ties and again.any():
        tied = np.flatnonzero(again[:-1] | again[1:])
        rows = order[tied]
        order[tied] = rows[np.lexsort([*(key[rows] for key in ties), np.cumsum(~again[tied])])]
    return indptr, item, order


class Events(NamedTuple):
    """Events by user, sorted by item and then time. A detail that none has is an empty array."""

    indptr: np.ndarray  # (n_rows + 1,) int64; the others are (n_events,), typed as in BLANKS
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    quantity: np.ndarray
    type: np.ndarray
    basket: np.ndarray = _ABSENT["basket"]  # equal within a row: bought together. NO_LABEL: none

    @staticmethod
    def sort(
        users: np.ndarray, items: np.ndarray, details: Mapping[str, np.ndarray], height: int
    ) -> "Events":
        """Put events in an order that does not depend on the order they came in."""
        return _sorted(users, items, details, height)[0]

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def user(self) -> np.ndarray:
        return np.arange(self.height, dtype=np.uint32).repeat(np.diff(self.indptr))

    @property
    def details(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in zip(BLANKS, self[2:], strict=True) if len(column)}

    def _pick(self, indptr: np.ndarray, events: np.ndarray) -> "Events":
        return Events(indptr, *[column[events] if len(column) else column for column in self[1:]])

    def between(self, start: int, stop: int) -> "Events":
        indptr = self.indptr[start : stop + 1]
        events = slice(indptr.item(0), indptr.item(-1))
        return Events(indptr - events.start, *[column[events] for column in self[1:]])

    def take(self, users: np.ndarray) -> "Events":
        if len(users) == 1:
            return self.between(users.item(), users.item() + 1)
        return self._pick(*gather_rows(self.indptr, users))

    def where(self, keep: np.ndarray) -> "Events":
        return self._pick(kept_offsets(self.indptr, keep), keep)

    def to_table(self, n_users: int, ids: np.ndarray) -> pl.DataFrame:
        """A copy of the events as `Data.codes` holds them. `ids` is as `sorted_events` gives it."""
        columns = {"item": self.item, **self.details, **({"id": ids} if len(ids) else {})}
        # Polars would share the arrays, which may be mapped from a file that can change.
        table = pl.DataFrame({"user": self.user, **{n: c.copy() for n, c in columns.items()}})
        restore = {
            "user": pl.when(pl.col("user") < n_users).then("user"),
            "rating": pl.col("rating").fill_nan(None),
            "time": pl.when(pl.col("time").is_finite()).then("time"),
            "type": pl.col("type").cat.to(DETAILS["type"]),
            **{name: pl.when(pl.col(name) != NO_LABEL).then(name) for name in LABELS},
        }
        return table.with_columns(rule for name, rule in restore.items() if name in table.columns)

    def histories(self, width: int) -> "Histories":
        """Merge each user's events on one item into one edge."""
        size, indptr = len(self.item), np.zeros(len(self.indptr), np.int64)
        columns = [np.empty(size, dtype) for dtype in _EDGE_TYPES]
        merge_events(self[:6], (indptr, *columns))
        if (edges := indptr.item(-1)) < size:
            columns = [column[:edges] for column in columns]
        item, rating, time, strength, seen = columns
        return Histories(Sparse(indptr, item, strength, width), rating, time, seen, self)


class Histories(NamedTuple):
    """A block of users, stored or visiting, as every method sees them: one edge for each item."""

    links: Sparse  # items ascending; the strength is 1 for a rating or a single purchase
    rating: np.ndarray  # NaN where unrated
    time: np.ndarray  # of the latest event; minus infinity where unknown
    seen: np.ndarray  # bought or rated, and not merely viewed or put in a cart
    events: Events

    @property
    def height(self) -> int:
        return self.links.height

    @property
    def rated(self) -> Sparse:
        """The edges that have a rating, with it as their value."""
        return self.links._replace(values=self.rating).where(~np.isnan(self.rating))

    def between(self, start: int, stop: int) -> "Histories":
        return self.events.between(start, stop).histories(self.links.width)

    def row(self, user: int) -> "Histories":
        """One user's history."""
        return self if self.height == 1 else self.between(user, user + 1)

    def mean_ratings(self, otherwise: float) -> np.ndarray:
        rated, means = self.rated, np.full(self.height, otherwise)
        return np.divide(rated.row_sums(), rated.lengths, out=means, where=rated.lengths > 0)
