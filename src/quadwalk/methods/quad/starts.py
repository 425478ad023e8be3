"""Starts: the ways of weighting one history before a walk sets out from it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from quadwalk.graph import Catalogue, Histories
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.sparse import Sparse

# A user's cost in a route grows with the square of their history, so only this much is used.
LONGEST = 600
_DOUBT = 3  # a user's mean rating counts this many average ones, so that a lone 1 is a dislike
_DECAYS = {"latest": 0.3, "recent": 0.8, "lately": 0.96}
_FADED = np.array(list(_DECAYS.values())) ** np.arange(LONGEST)[:, None]
_FADED = np.where(_FADED > 0.01, _FADED, 0).astype(np.float32)


class Traits(NamedTuple):
    """What the data offers to weight a history by."""

    timed: bool
    graded: bool  # it has ratings, or strengths that differ
    baskets: bool  # many items come at one time, so their order says little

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
    banned: Sparse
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

    def start(self, *preferred: str) -> Sparse:
        """The first of these starts that the data offers, or else the even one."""
        return self._columns[next((name for name in preferred if name in self.names), "even")]


CONTEXT = ["length", "mainstream", "generosity", "basket"]


def prepare(histories: Histories, banned: Sparse, catalogue: Catalogue, traits: Traits) -> Query:
    links, entries, steps = trim(histories, traits.timed)
    users, rows, lengths = links.height, links.rows, links.lengths

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, users)

    even = np.minimum(links.values, 1)  # a view counts for less than a purchase
    popularity = np.log(catalogue.degree[links.indices] + 2)
    context = np.zeros((users, len(CONTEXT)), np.float32)
    context[:, 0], context[:, 1] = lengths, np.exp(total(popularity) / np.maximum(lengths, 1))

    names = traits.starts
    starts = np.empty((len(rows), len(names)), np.float32)
    starts[:, 0] = even / total(even)[rows] ** 0.5
    if traits.graded:
        liked = np.minimum(links.values, 8) ** 2 / even
        if (scale := catalogue.scale) and scale.spread:
            stars = ((histories.rating[entries] - scale.mean) / scale.spread).clip(-4, 4)
            rated = stars == stars
            stars[~rated] = 0
            context[:, 2] = mean = total(stars) / (total(rated) + _DOUBT)
            liked = np.where(rated, np.exp(stars - mean[rows]), liked)
        starts[:, 1] = starts[:, 0] * liked
    if traits.timed:
        faded = _FADED[steps] * even[:, None]
        for column, weights in enumerate(faded.T, len(names) - len(_DECAYS)):
            starts[:, column] = weights / total(weights)[rows] ** 0.5
        context[:, 3] = total(steps == 0)
    else:
        rare = even * np.exp(-0.4 * popularity)
        starts[:, -1] = rare / total(even)[rows] ** 0.5
    return Query(histories, banned, links, entries, names, starts, context)
