"""Starts: the ways of weighting a history before the routes walk from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.starts import HISTORY_SIGNALS, weigh
from quadwalk.methods.base import Settings
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.quad.truncation import MAX_HISTORY, truncate

_DECAYED = ["latest", "recent", "lately"]
_ALL = ["even", "liked", "rare", *_DECAYED]  # in the order of the kernel's columns


class StartConstants(Settings):
    max_history: int = Field(
        default=MAX_HISTORY, ge=1, le=10_000
    )  # more costs time and adds little
    # What a weight is multiplied by for each step back: the lower, the shorter the memory.
    latest: float = Field(default=0.3, gt=0, le=1)
    recent: float = Field(default=0.8, gt=0, le=1)
    lately: float = Field(default=0.96, gt=0, le=1)
    min_weight: float = Field(
        default=0.04, ge=0, lt=1
    )  # smaller ones are dropped, which saves time
    bias_shrinkage: float = Field(
        default=3, gt=0
    )  # pulls a user's mean to all's: a lone 1 is a dislike
    max_strength: float = Field(default=8, gt=0)  # keeps one bulk order from ruling a history
    rarity_power: float = 0.4  # how far `rare` discounts popular items
    max_deviation: float = Field(
        default=4, gt=0
    )  # of a rating, in standard deviations: bounds `liked`

    @cached_property
    def decay(self) -> np.ndarray:
        """(max_history, len(_DECAYED)): the weights at each step."""
        rates = np.array([getattr(self, name) for name in _DECAYED])
        weights = rates ** np.arange(self.max_history)[:, None]
        return np.where(weights > self.min_weight, weights, 0).astype(np.float32)


def start_names(traits: Traits) -> list[str]:
    """The starts that such data offers."""
    return ["even", *["liked"] * traits.graded, *(_DECAYED if traits.timed else ["rare"])]


@dataclass
class Query:
    """A block of histories, ready for the routes."""

    histories: Histories
    excluded: Sparse  # (n_users, n_items)
    viewing: tuple[int, ...]  # the items on the current page
    links: Sparse  # the histories, truncated and without dislikes
    entries: np.ndarray  # (n_entries,): where each entry of `links` is in `histories`
    names: list[str]  # of the starts
    starts: np.ndarray  # (n_entries, n_starts), each divided by the root of the user's total
    summary: np.ndarray  # (n_users, len(HISTORY_SIGNALS))
    user_features: Sparse | None = None  # (n_users, n_features), from their attributes
    cache: dict[str, Any] = field(default_factory=dict)  # what a route keeps between its calls

    @cached_property
    def _columns(self) -> dict[str, Sparse]:
        indptr, items, _, width = self.links
        columns = zip(self.names, self.starts.T.copy(), strict=True)
        return {name: Sparse(indptr, items, weights, width) for name, weights in columns}

    @cached_property
    def usable(self) -> np.ndarray:
        """(n_users,) bool: whether anything is known that could shape the user's list."""
        return (self.summary[:, 0] > 0) | self.blank

    @cached_property
    def blank(self) -> np.ndarray:
        """(n_users,) bool: whether a user has no start, but has attributes or dislikes."""
        known = self.histories.links.lengths
        if self.user_features is not None:
            known = known + self.user_features.lengths
        return (self.links.lengths == 0) & (known > 0)

    def start(self, *preferred: str) -> Sparse:
        """The first of these starts that the data offers, or else the even one."""
        return self._columns[next((name for name in preferred if name in self.names), "even")]


def prepare(
    histories: Histories,
    excluded: Sparse,
    viewing: tuple[int, ...],
    catalogue: Catalogue,
    traits: Traits,
    constants: StartConstants,
) -> Query:
    histories = traits.odd_times.cleared(histories)
    links, entries, steps = truncate(histories, traits.timed, traits.dislike, constants.max_history)
    if not traits.personal:
        links, entries, steps = Sparse.empty(links.height, links.width), entries[:0], steps[:0]
    scale, ratings, dislike = catalogue.scale, histories.rating[entries], 0.0
    if scale and scale.spread:
        limit = constants.max_deviation
        ratings = np.minimum(np.maximum((ratings - scale.mean) / scale.spread, -limit), limit)
        dislike = max((scale.dislike - scale.mean) / scale.spread, -limit) + 1e-6
    else:
        ratings[:] = np.nan
    weights = np.empty((len(entries), len(_ALL)), np.float32)
    summary = np.empty((links.height, len(HISTORY_SIGNALS)), np.float32)
    numbers = constants.bias_shrinkage, constants.max_strength, constants.rarity_power
    weigh(
        links, ratings, steps, dislike, constants.decay, catalogue.degree, numbers, weights, summary
    )
    names = start_names(traits)
    starts = weights.take([_ALL.index(name) for name in names], axis=1)
    return Query(histories, excluded, viewing, links, entries, names, starts, summary)
