"""Starts: the ways of weighting one history before a walk sets out from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.weighing import CONTEXT, weigh

# A user's cost in a route grows with the square of their history, so only this much is used.
LONGEST = 600
_DECAYS = {"latest": 0.3, "recent": 0.8, "lately": 0.96}
_STARTS = ["even", "liked", "rare", *_DECAYS]  # in the order of the kernel's columns
_FADED = np.array(list(_DECAYS.values())) ** np.arange(LONGEST)[:, None]
_FADED = np.where(_FADED > 0.04, _FADED, 0).astype(np.float32)


class Traits(NamedTuple):
    """What the data offers to weight a history by."""

    timed: bool
    graded: bool  # it has ratings, or strengths that differ
    baskets: bool  # many items come at one time, so their order says little

    @property
    def sequential(self) -> bool:
        return self.timed and not self.baskets

    @property
    def starts(self) -> list[str]:
        return ["even", *["liked"] * self.graded, *(_DECAYS if self.timed else ["rare"])]


def scatter(keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each 64-bit key, as if at random but always the same."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return (mixed * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(11)) / 2.0**53


def trim(histories: Histories, timed: bool) -> tuple[Sparse, np.ndarray, np.ndarray]:
    """Histories cut to `LONGEST`, newest first if timed; where each entry was; and its step.

    A step counts the distinct later times, so the items of a basket share one.
    """
    links = histories.links
    too_long = len(links.indices) > LONGEST and links.lengths.max() > LONGEST
    if timed:
        order, steps = newest_first(links.indptr, histories.time)
    else:
        order, steps = np.arange(len(links.indices)), np.zeros(len(links.indices), np.int64)
        if too_long:
            lengths = links.lengths.repeat(links.lengths)
            lots = scatter(links.indices + (lengths << 32)) * (lengths > LONGEST)
            order = newest_first(links.indptr, lots)[0]
    links = Sparse(links.indptr, links.indices[order], links.values[order], links.width)
    if not too_long:
        return links, order, steps
    kept = links.places < LONGEST
    return links.where(kept), order[kept], steps[kept]


@dataclass
class Query:
    """A block of histories, ready for the routes."""

    histories: Histories
    excluded: Sparse
    links: Sparse  # trimmed
    entries: np.ndarray  # where each link is in `histories`
    names: list[str]
    starts: np.ndarray  # links by names; each divided by the root of the user's total
    context: np.ndarray  # users by CONTEXT
    found: dict[str, Any] = field(default_factory=dict)  # what a route keeps between its calls

    @cached_property
    def _columns(self) -> dict[str, Sparse]:
        indptr, items, _, width = self.links
        columns = zip(self.names, self.starts.T.copy(), strict=True)
        return {name: Sparse(indptr, items, weights, width) for name, weights in columns}

    @property
    def leads(self) -> np.ndarray:
        """For each user, whether they have anything to walk from."""
        return self.context[:, 0] > 0

    def start(self, *preferred: str) -> Sparse:
        """The first of these starts that the data offers, or else the even one."""
        return self._columns[next((name for name in preferred if name in self.names), "even")]


def prepare(histories: Histories, excluded: Sparse, catalogue: Catalogue, traits: Traits) -> Query:
    links, entries, steps = trim(histories, traits.timed)
    scale, stars, dislike = catalogue.scale, histories.rating[entries], 0.0
    if scale and scale.spread:
        stars = np.minimum(np.maximum((stars - scale.mean) / scale.spread, -4), 4)
        # In the lowest third of the scale, and well below what people usually give.
        dislike = min(
            max(((2 * scale.low + scale.high) / 3 - scale.mean) / scale.spread, -4.0), -1.0
        )
    else:
        stars[:] = np.nan
    weights = np.empty((len(entries), len(_STARTS)), np.float32)
    context = np.empty((links.height, len(CONTEXT)), np.float32)
    weigh(links, stars, steps, dislike, _FADED, catalogue.degree, weights, context)
    names = traits.starts
    starts = weights.take([_STARTS.index(name) for name in names], axis=1)
    return Query(histories, excluded, links, entries, names, starts, context)
