"""Rules in the form that selection applies: boosts, caps, and item sets for each user."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.vocabulary import UNKNOWN, Vocabulary
from quadwalk.kernels.caps import within_caps
from quadwalk.kernels.sparse import Sparse, offsets

# A boost is clipped to this range, within which no weighted score is 0 or infinite in float32.
MIN_BOOST, MAX_BOOST = 1e-18, 1e9


def best_first(scores: np.ndarray) -> np.ndarray:
    """Positions by falling score, ties in order. Polars sorts several times faster than NumPy."""
    table = pl.DataFrame({"score": scores}).with_row_index()
    return table.sort("score", descending=True, maintain_order=True)["index"].to_numpy(
        writable=True
    )


@dataclass(frozen=True)
class Boost:
    """A factor for each item's score."""

    weights: np.ndarray  # (n_items,) float32, above 0
    popularity: np.ndarray  # (n_items,) as the method gives it

    @cached_property
    def ceiling(self) -> float:
        return float(self.weights.max(initial=1))

    @cached_property
    def by_popularity(self) -> np.ndarray:
        """The order of the fallback."""
        return best_first(self.popularity * self.weights)


class Caps(NamedTuple):
    """`at_most`. A group is the items that share one value of a capped attribute."""

    groups: Sparse  # (n_items, n_groups)
    members: Sparse  # its transpose
    limits: np.ndarray  # (n_groups,) int64

    def admit(self, ranked: Sparse, k: int) -> np.ndarray:
        """Mark the best `k` entries of each row that keep within the caps."""
        return within_caps(ranked, self.groups, self.limits, k)

    def close_full_groups(self, mask: np.ndarray, listed: np.ndarray) -> None:
        """Take out of `mask` every item that could not join `listed`."""
        groups, counts = np.unique(self.groups.take(listed).indices, return_counts=True)
        indptr, members = self.members.indptr, self.members.indices
        for group in groups[counts >= self.limits[groups]].tolist():
            mask[members[indptr[group] : indptr[group + 1]]] = False


class ItemsByUser(NamedTuple):
    """An `only` or `exclude` that differs from user to user."""

    users: Vocabulary
    items: Sparse  # a row for each user, ascending, then an empty one for everyone else

    @staticmethod
    def of(pairs: pl.DataFrame, items: Vocabulary) -> "ItemsByUser":
        numbered = items.ids.to_frame("item").with_row_index("number")
        known = pairs.join(numbered, on="item").select("user", "number").unique()
        known = known.sort("user", "number")
        runs = known["user"].rle().struct.unnest()
        indptr = offsets(np.append(runs["len"].to_numpy(), 0))
        numbers = known["number"].to_numpy(writable=True)
        return ItemsByUser(Vocabulary(runs["value"]), Sparse.ones(indptr, numbers, len(items)))

    def rows(self, users: list[str]) -> Sparse:
        found = self.users.find(users)
        return self.items.take(np.where(found == UNKNOWN, len(self.users), found))


def narrowed(mask: np.ndarray, items: np.ndarray) -> np.ndarray:
    """A copy of `mask` that allows nothing but `items`."""
    narrow = np.zeros_like(mask)
    narrow[items] = mask[items]
    return narrow


def without(mask: np.ndarray, items: np.ndarray) -> np.ndarray:
    """A copy of `mask` that does not allow `items`."""
    narrow = mask.copy()
    narrow[items] = False
    return narrow
