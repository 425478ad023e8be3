"""Histories and rows of neighbours, cut to lengths that bound their cost."""

from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.sampling import hash_fraction

MAX_HISTORY = 600  # items; a user's cost in building a route grows with the square of this
# The users that an item needs to keep all its neighbours, in catalogues of these sizes and between.
# More make a smaller model that knows less of rare items.
_ITEMS, _ENOUGH_USERS = (16_000, 64_000), (10, 40)
_MIN_NEIGHBOURS = 12  # enough for a list from one item


def neighbours_kept(degree: np.ndarray, most: int) -> np.ndarray:
    """(n_items,): up to `most`, and fewer in proportion for an item with few users.

    Its far neighbours are mostly chance, the more so the more items there are to meet.
    """
    enough = round(np.interp(np.count_nonzero(degree), _ITEMS, _ENOUGH_USERS))
    return np.clip(most * degree // enough, _MIN_NEIGHBOURS, most)


class Truncated(NamedTuple):
    links: Sparse  # (n_users, n_items), newest first if timed
    entries: np.ndarray  # (n_entries,): where each is in the whole histories
    steps: np.ndarray  # (n_entries,): how many distinct times are later, so a basket shares one


def truncate(
    histories: Histories, timed: bool, dislike: float | None = None, length: int = MAX_HISTORY
) -> Truncated:
    """Each history's newest items, or without times a sample, less those rated up to `dislike`."""
    links, times, entries = histories.links, histories.time, np.arange(len(histories.time))
    if dislike is not None and (disliked := histories.rating <= dislike).any():
        links, times, entries = links.where(~disliked), times[~disliked], entries[~disliked]
    too_long = len(entries) > length and links.lengths.max() > length
    if timed:
        order, steps = newest_first(links.indptr, times)
    else:
        order, steps = np.arange(len(entries)), np.zeros(len(entries), np.int64)
        if too_long:
            lengths = links.lengths.repeat(links.lengths)
            fractions = hash_fraction(links.indices + (lengths << 32)) * (lengths > length)
            order = newest_first(links.indptr, fractions)[0]
    links = Sparse(links.indptr, links.indices[order], links.values[order], links.width)
    if not too_long:
        return Truncated(links, entries[order], steps)
    kept = links.positions < length
    return Truncated(links.where(kept), entries[order[kept]], steps[kept])
