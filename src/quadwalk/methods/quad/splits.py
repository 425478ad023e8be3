"""Dividing users' events into numbered groups, none of which cuts a basket in two.

A basket is the events with one basket id or, where there is none, those at one time. Split n
hides group n, and its histories are the groups with higher numbers.
"""

import numpy as np

from quadwalk.data.interactions import NO_LABEL, Events
from quadwalk.kernels.sequences import basket_times, newest_first
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction

NEVER = 1 << 30  # the number of events that no split hides
_RANDOM_SHARE = 0.15  # of a history in each group: more examples against a thinner history
# A group from the end has this share of a history, up to so many events, and whole baskets.
_LAST_SHARE, _MAX_LAST = 1 / 8, 5


def times_of(events: Events) -> np.ndarray:
    """(n_events,): times, the same throughout each basket."""
    return basket_times(events.indptr, events.basket, events.time)


def by_date(events: Events, dates: list[float]) -> np.ndarray:
    """0 from the first of the descending `dates` on, 1 from the second, and so on."""
    numbers = np.searchsorted(-np.array(dates), -times_of(events))
    return np.where(numbers < len(dates), numbers, NEVER)


def from_the_end(events: Events, tie_breakers: np.ndarray | None = None) -> np.ndarray:
    """0 for each user's last few events, 1 for the few before, and so on but for the first.

    Events at one time stay together, unless `tie_breakers` (n_events,) put them in order.
    """
    rows = Sparse.ones(events.indptr, events.item, 0)
    if tie_breakers is None:
        order, steps = newest_first(events.indptr, times_of(events))
    else:
        shuffled = newest_first(events.indptr, tie_breakers)[0]
        order = shuffled[newest_first(events.indptr, events.time[shuffled])[0]]
        steps = rows.positions
    positions, lengths = rows.positions, rows.lengths
    few = np.clip(lengths * _LAST_SHARE, 1, _MAX_LAST).astype(np.int64).repeat(lengths)
    new_time = (positions == 0) | (np.diff(steps, prepend=0) > 0)
    new_group = new_time & (np.diff(_carried(positions, new_time) // few, prepend=0) > 0)
    count = np.cumsum(new_group)
    groups = count - _carried(count, positions == 0)
    oldest = groups[(events.indptr[1:] - 1).repeat(lengths)]
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.where(groups < oldest, groups, NEVER)
    return numbers


def at_random(
    events: Events, user_hashes: np.ndarray, item_hashes: np.ndarray, by_time: bool, repeats: bool
) -> np.ndarray:
    """Groups by hash: of the basket, of the time if `by_time`, or else of the item."""
    users, keys = events.user, item_hashes[events.item]
    if repeats:  # so that one purchase of an item can be hidden while another is known
        keys += (np.arange(len(keys)) - events.indptr[users]).astype(np.uint64)
    if by_time:
        keys = np.where(np.isfinite(events.time), events.time.view(np.uint64), keys)
    if len(events.basket):
        # By its items, as a basket's code changes when other baskets are added.
        pairs = users.astype(np.int64) << 32 | events.basket
        baskets = np.unique(pairs, return_inverse=True)[1]
        contents = np.zeros(baskets.max() + 1, np.uint64)
        np.add.at(contents, baskets, keys)
        keys = np.where(events.basket == NO_LABEL, keys, contents[baskets])
    return (hash_fraction(user_hashes[users] ^ keys) / _RANDOM_SHARE).astype(np.int64)


def _carried(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each value replaced by the one at the latest of `starts`."""
    return values[np.maximum.accumulate(np.arange(len(values)) * starts)]
