"""Starts: the ways of weighting a history before the routes walk from it."""

from dataclasses import dataclass, field
from functools import cache, cached_property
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
_ALL = ["even", "liked", "rare", *_DECAYED]  # as the kernel numbers them
_NOBODY = np.empty(0, np.int64)


class StartConstants(Settings):
    max_history: int = Field(default=MAX_HISTORY, ge=1, le=10_000)  # more add little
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


def constants_for(traits: Traits) -> StartConstants:
    """Baskets make long histories, whose older half adds nothing but time."""
    return StartConstants(max_history=MAX_HISTORY // 2 if traits.baskets else MAX_HISTORY)


def start_names(traits: Traits) -> list[str]:
    """The starts that such data offers."""
    return _offered(traits.graded, traits.timed)[0]


@cache
def _offered(graded: bool, timed: bool) -> tuple[list[str], np.ndarray]:
    """Their names, and their numbers in the kernel."""
    names = ["even", *["liked"] * graded, *(_DECAYED if timed else ["rare"])]
    return names, np.array([_ALL.index(name) for name in names])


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
    # The numbers of users who have no start. A blank one has attributes or dislikes all the same,
    # and of an unusable one nothing is known that could shape a list.
    blank: np.ndarray = field(init=False)
    unusable: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.blank = self.unusable = _NOBODY
        if np.count_nonzero(self.summary[:, 0]) < len(self.summary):
            known = self.histories.links.lengths
            if self.user_features is not None:
                known = known + self.user_features.lengths
            blank = (self.links.lengths == 0) & (known > 0)
            self.blank = np.flatnonzero(blank)
            self.unusable = np.flatnonzero((self.summary[:, 0] == 0) & ~blank)
        self._starts: dict[tuple[str, ...], Sparse] = {}

    def start(self, *preferred: str) -> Sparse:
        """The first of these starts that the data offers, or else the even one."""
        if (start := self._starts.get(preferred)) is None:
            columns = [self.names.index(name) for name in preferred if name in self.names]
            weights, links = self.starts[:, columns[0] if columns else 0].copy(), self.links
            start = self._starts[preferred] = Sparse(
                links.indptr, links.indices, weights, links.width
            )
        return start


def prepare(
    histories: Histories,
    excluded: Sparse,
    viewing: tuple[int, ...],
    user_features: Sparse | None,
    catalogue: Catalogue,
    traits: Traits,
    constants: StartConstants,
) -> Query:
    histories = traits.odd_times.cleared(histories)
    links, entries, steps = truncate(histories, traits.timed, traits.dislike, constants.max_history)
    if not traits.personal:
        links, entries, steps = Sparse.empty(links.height, links.width), entries[:0], steps[:0]
    scale, limit = catalogue.scale, constants.max_deviation
    standard = np.nan, 1.0, limit, 0.0
    if scale and scale.spread:
        dislike = max((scale.dislike - scale.mean) / scale.spread, -limit) + 1e-6
        standard = scale.mean, scale.spread, limit, dislike
    names, columns = _offered(traits.graded, traits.timed)
    starts = np.empty((len(entries), len(names)), np.float32)
    summary = np.empty((len(links.indptr) - 1, len(HISTORY_SIGNALS)), np.float32)
    numbers = constants.bias_shrinkage, constants.max_strength
    by_item = catalogue.log_degree, constants.rarity_power
    ratings = histories.rating[entries]
    weigh(
        links, ratings, steps, standard, constants.decay, by_item, numbers, columns, starts, summary
    )
    return Query(
        histories, excluded, viewing, links, entries, names, starts, summary, user_features
    )
