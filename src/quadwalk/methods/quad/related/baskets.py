"""Events as baskets: by their label, or else by closeness in time."""

from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import NO_LABEL, Events
from quadwalk.graph import Graph
from quadwalk.kernels.events import VIEW
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction, latest_dates
from quadwalk.methods.trends import EARLIEST_DATE

_SESSION_GAP = 30 * 60  # seconds without an event that end a basket, as in web analytics
_MAX_EVENTS = 10_000_000  # the newest are read: more would cost time, and count for little
# The largest baskets are restocks or batches of many orders, and their cost grows with the square.
# This share of baskets is kept, though the limit stays between these sizes.
_KEPT_SHARE, _SIZE_LIMITS = 0.95, (100, 600)


class Baskets(NamedTuple):
    items: Sparse  # (n_baskets, n_items)
    times: np.ndarray  # (n_baskets,): minus infinity where unknown


def baskets_of(events: Events, n_items: int) -> Baskets:
    """Undated events with no label are each a basket of their own."""
    times = events.time if len(events.time) else np.full(len(events.item), -np.inf)
    order, users = newest_first(events.indptr, times)[0], events.user.astype(np.int64)
    times = times[order]
    gap = np.where(times[1:] > EARLIEST_DATE, _SESSION_GAP, 0)  # a counter's unit is unknown
    starts = np.ones(len(times), np.bool_)
    starts[1:] = (users[1:] != users[:-1]) | (times[1:] + gap < times[:-1]) | np.isinf(times[1:])
    numbers = starts.cumsum() - 1
    if len(events.basket):
        labels = events.basket[order]
        keys = np.where(labels == NO_LABEL, -1 - numbers, users << 32 | labels)
        numbers = np.unique(keys, return_inverse=True)[1]
    latest = np.full(numbers.max(initial=-1) + 1, -np.inf)
    np.maximum.at(latest, numbers, times)
    items = Events.sort(numbers, events.item[order], {}, len(latest)).histories(n_items).links
    limit = np.clip(np.quantile(np.append(items.lengths, 0), _KEPT_SHARE), *_SIZE_LIMITS)
    kept = np.flatnonzero(items.lengths <= limit)
    return Baskets(items.take(kept), latest[kept])


def recent_purchases(graph: Graph, dislike: float | None) -> Events:
    """Without refunds and dislikes, and without views unless there is nothing else."""
    events = graph.events
    keep = np.ones(len(events.item), np.bool_)
    if len(events.type) and events.type.min() != VIEW:
        keep &= events.type != VIEW
    if len(events.quantity):
        keep &= events.quantity > 0
    if len(events.rating) and dislike is not None:
        keep &= ~(events.rating <= dislike)
    if (share := _MAX_EVENTS / max(int(keep.sum()), 1)) < 1:
        if np.isfinite(since := latest_dates(events.time, [share])[0]):
            keep &= events.time >= since
        else:
            keep &= (hash_fraction(graph.user_hashes) < share).repeat(np.diff(events.indptr))
    return events if keep.all() else events.where(keep)
