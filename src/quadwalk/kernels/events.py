"""Putting events in order and merging each user's events on an item into one edge."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.selection import sort_keys
from quadwalk.kernels.sparse import count_ahead
from quadwalk.kernels.threads import finish, in_parallel, spans

PURCHASE, CART, VIEW = range(3)  # places in the schema's EVENT_TYPES
# What a unit adds to an edge, beside 1 for a purchase. More lets browsing outweigh buying.
_CART_WEIGHT, _VIEW_WEIGHT = 0.5, 0.25


def order_pairs(rows: np.ndarray, keys: np.ndarray, height: int) -> tuple[np.ndarray, ...]:
    """Sort by row and then key: the rows' offsets, the sorted keys, and where each one was."""
    cursors, packed = np.zeros(height + 2, np.int64), np.empty(len(rows), np.uint64)
    _group(rows, keys, cursors, packed)
    indptr = cursors[:-1]
    blocks = [indptr[start : stop + 1] for start, stop in spans(height, 8192)]
    finish(in_parallel(lambda block: _sort_rows(block, packed), blocks))
    order = packed.astype(np.uint32)
    packed >>= np.uint64(32)
    return indptr, packed.astype(np.uint32), order


@kernel
def _group(rows: np.ndarray, keys: np.ndarray, cursors: np.ndarray, packed: np.ndarray) -> None:
    count_ahead(rows, cursors)
    for entry in range(len(rows)):
        place = cursors[rows[entry] + 1]
        cursors[rows[entry] + 1] = place + 1
        packed[place] = np.uint64(keys[entry]) << np.uint64(32) | np.uint64(entry)


@kernel
def _sort_rows(indptr: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        sort_keys(packed, indptr[row], indptr[row + 1])


@kernel
def merge_events(events: tuple[np.ndarray, ...], edges: tuple[np.ndarray, ...]) -> None:
    """Fill (indptr, item, rating, time, strength, seen) from events sorted by item, then time.

    The latest rating stands. Refunds cancel purchases, though not later ones, and a pair with
    nothing left has no edge.
    """
    indptr, item, rating, time, quantity, kind = events
    out_indptr, out_item, out_rating, out_time, out_strength, out_seen = edges
    edge = 0
    for user in range(len(indptr) - 1):
        event, stop = indptr[user], indptr[user + 1]
        while event < stop:
            current = item[event]
            bought, browsed, stars, latest = 0.0, 0.0, np.nan, -np.inf
            while event < stop and item[event] == current:
                units = quantity[event] if len(quantity) else 1.0
                if bought < 0 and len(time) and -np.inf < time[event - 1] < time[event]:
                    bought = 0.0  # what was refunded was bought before the data begins
                if len(kind) == 0 or kind[event] == PURCHASE:
                    bought += units
                elif kind[event] == CART:
                    browsed += units * _CART_WEIGHT
                elif kind[event] == VIEW:
                    browsed += units * _VIEW_WEIGHT
                if units > 0 and len(time):
                    latest = time[event]
                if len(rating) and rating[event] == rating[event]:
                    stars = rating[event]
                event += 1
            # Fractions such as 0.1 + 0.2 - 0.3 leave a rounding error.
            bought = bought if bought > 1e-6 else 0.0
            amount, rated = bought + max(browsed, 0.0), stars == stars
            if amount > 0 or rated:
                out_item[edge], out_rating[edge], out_time[edge] = current, stars, latest
                out_strength[edge] = 1.0 if rated or amount == 1 else np.log2(1 + amount)
                out_seen[edge] = bought > 0 or rated
                edge += 1
        out_indptr[user + 1] = edge


@kernel
def pair_by_time(
    left: tuple[np.ndarray, ...], right: tuple[np.ndarray, ...], tolerance: float, out: np.ndarray
) -> None:
    """Pair rows of one group, one to one, whose times differ by at most `tolerance`.

    Each side is (group, time), sorted by both. `out` gets the left row of each paired right row.
    """
    (left_group, left_time), (right_group, right_time) = left, right
    one, other = 0, 0
    while one < len(left_group) and other < len(right_group):
        if left_group[one] != right_group[other]:
            is_behind = left_group[one] < right_group[other]
        elif left_time[one] == right_time[other] or (
            abs(left_time[one] - right_time[other]) <= tolerance
        ):
            out[other] = one
            one, other = one + 1, other + 1
            continue
        else:
            is_behind = left_time[one] < right_time[other]
        one, other = one + is_behind, other + (not is_behind)
