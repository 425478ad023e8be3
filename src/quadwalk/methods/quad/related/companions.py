"""Companions: what shares baskets with the asked items more often than chance would have it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.cooccurrence import Chance
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.criteria import Criteria, joined
from quadwalk.methods.quad.related.alternatives import Alternatives
from quadwalk.methods.quad.related.baskets import baskets_of, recent_purchases
from quadwalk.methods.quad.related.cooccurrence import nearest_beyond_chance, shares_of
from quadwalk.methods.relations import Kind, Relation, strongest, values_at
from quadwalk.methods.walk import ITEM_TABLE, inverse_power

BASKET_TABLE = "baskets/neighbours"
BASKET_SHAPES = {BASKET_TABLE: ITEM_TABLE._replace(optional=True)}

_NEIGHBOURS = 50  # kept for each item: the depth of a list against the model's size
_BASKETS_READ = 1000  # for each item
# A basket's weight halves with each such share of the events that came after it, down to a floor.
# A shorter memory follows the seasons, and knows less of rare items.
_HALF_LIFE, _MIN_WEIGHT = 0.2, 0.1
# Rising items are favoured by this power of their counts at a shorter half-life over the usual.
_TREND_POWER, _TREND_HALF_LIFE = 0.2, 0.02
# A pair counts by what it has above chance and so many standard deviations. More keeps out staples,
# and foresees fewer purchases.
_DEVIATIONS = 1.0
_SIZE_DISCOUNT = 0.6  # the power of size that keeps large baskets from ruling
_SOURCE_DISCOUNT, _SOURCE_PRIOR = 0.7, 10  # the same for a cart's best sellers: (count + prior)^-x
_USERS_WEIGHT = 0.1  # of the best neighbour through users, which fills in where baskets are few
# An item with fewer users borrows the companions of so many alternatives, with this weight in all.
_RARE, _LENDERS, _BORROWED_WEIGHT = 30, 12, 2.0
# Two items with about so few users may be a new range, which sells together. If they are described
# alike, that counts with this weight until baskets tell.
_NEW, _TEXT_WEIGHT = 2, 2.0
# What a customer's own items, and those like their latest ones, gain. More is more personal, and
# has less to do with the cart.
_HABIT_WEIGHT, _TASTE_WEIGHT, _TASTE_ITEMS = 8.0, 4.0, 50


def fit_baskets(graph: Graph, dislike: float | None) -> Tables:
    """On a cluster, this learns from the driver's sample of the users."""
    if not len(graph.events.time) and not len(graph.events.basket):
        return {}
    baskets, times = baskets_of(recent_purchases(graph, dislike), graph.size)
    sizes = baskets.lengths
    if not (sizes > 1).any():
        return {}
    steps = np.unique(times, return_inverse=True)[1]
    ages = 1 - np.bincount(steps, sizes).cumsum()[steps] / sizes.sum()
    occurrences, ones = baskets.transposed(), baskets.weighted(1)

    def basket_weights(recency: np.ndarray) -> np.ndarray:
        """Scaled so that the average line of a basket counts as 1."""
        weights = recency * inverse_power(sizes, _SIZE_DISCOUNT)
        return weights * (sizes.sum() / (weights @ sizes))

    weights = basket_weights(0.5 ** (ages / _HALF_LIFE) + _MIN_WEIGHT)
    counts = ones.scaled(weights).column_sums()
    latest = ones.scaled(basket_weights(0.5 ** (ages / _TREND_HALF_LIFE))).column_sums()
    prior = counts[counts > 0].mean() / 2
    trend = ((latest + prior) / (counts + prior)) ** _TREND_POWER
    partners = ones.scaled(weights * (sizes - 1)).column_sums()
    shares, rates = shares_of(partners, partners.sum()), shares_of(counts, weights.sum())
    chance = Chance(shares, rates, _DEVIATIONS, recurring=True)
    table = nearest_beyond_chance(
        ones,
        occurrences,
        weights,
        chance,
        trend,
        np.full(graph.size, _NEIGHBOURS),
        _BASKETS_READ,
    )
    return {BASKET_TABLE: table.scaled((counts + _SOURCE_PRIOR) ** -_SOURCE_DISCOUNT)}


@dataclass(frozen=True)
class Companions:
    alternatives: Alternatives

    @cached_property
    def _baskets(self) -> Sparse:
        size = self.alternatives.catalogue.size
        return self.alternatives.tables.get(BASKET_TABLE) or Sparse.empty(size, size)

    @cached_property
    def anything(self) -> Criteria:
        return Criteria.allowing_all(self.alternatives.catalogue.size)

    def top_k(
        self, items: np.ndarray, k: int, criteria: Criteria, history: Histories | None = None
    ) -> Sparse:
        """One row of the best `k` eligible companions of all of `items`."""
        terms = [self._baskets.take(items), self._through_users(items)]
        if (rare := self._rare(items)).any():
            terms += [self._borrowed(items[rare]), *self._same_range(items)]
        near = joined(terms)
        if history is not None and len(history.time):
            near = near.weighted(near.values * self._preference(history, near.indices))
        return criteria.without(items).best(near, k)

    def explain(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        """For each of `found`, the largest term of its score."""
        terms: dict[Kind, np.ndarray] = {
            "baskets": values_at(self._baskets.take(items), found),
            "users": values_at(self._through_users(items), found),
        }
        if (rare := self._rare(items)).any():
            # They borrow as one, so each sum goes to the item that would borrow most alone.
            alone = Sparse.stack(joined([self._borrowed(item)]) for item in items[rare, None])
            sources = items[rare][values_at(alone, found).argmax(axis=1)]
            sums = values_at(self._borrowed(items[rare]), found).sum(axis=1, keepdims=True)
            terms["alternatives"] = sums * (sources[:, None] == items)
            if texts := self._same_range(items):
                terms["text"] = np.sum([values_at(rows, found) for rows in texts], axis=0)
        return strongest(terms, items)

    def _through_users(self, items: np.ndarray) -> Sparse:
        """A row for each item: what the same users had, at about the same time if that is known."""
        table = self.alternatives.tables.get("time/around") or self.alternatives.neighbours
        rows = table.take(items)
        best = rows.values[rows.indptr[:-1].repeat(rows.lengths)]
        return rows._replace(values=rows.values * (_USERS_WEIGHT / best))

    def _rare(self, items: np.ndarray) -> np.ndarray:
        return self.alternatives.catalogue.degree[items] < _RARE

    def _borrowed(self, items: np.ndarray) -> Sparse:
        """The rows of the nearest alternatives, weighted by how much better known those are."""
        lenders = self.alternatives.top_k(items, _LENDERS, self.anything)
        degree = self.alternatives.catalogue.degree
        known = np.minimum(degree[lenders.indices], _RARE) + 1
        gains = np.maximum(1 - (degree[items, None] + 1) / known, 0).sum(axis=0)
        weights = _BORROWED_WEIGHT * gains * lenders.values / (lenders.values.sum() or 1)
        if BASKET_TABLE in self.alternatives.tables:
            return self._baskets.take(lenders.indices).scaled(weights)
        return self._through_users(lenders.indices).scaled(weights)

    def _same_range(self, items: np.ndarray) -> list[Sparse]:
        """For each table of text, a row for each of `items`: new items that are described alike."""

        def newness(some: np.ndarray) -> np.ndarray:
            return _NEW / (_NEW + self.alternatives.catalogue.degree[some])

        own = _TEXT_WEIGHT * newness(items) * self._rare(items)
        tables = self.alternatives.texts(items)
        return [rows.weighted(rows.values * newness(rows.indices)).scaled(own) for rows in tables]

    def _preference(self, history: Histories, items: np.ndarray) -> np.ndarray:
        """For each of `items`, 1 or more: how far this customer favours it."""
        scale, own = self.alternatives.catalogue.scale, history.links.indices
        liked = ~(history.rating <= (scale.dislike if scale else -np.inf))
        latest = own[liked][np.argsort(-history.time[liked], kind="stable")[:_TASTE_ITEMS]]
        taste = self.alternatives.neighbours.take(latest).column_sums()[items]
        events = history.events.item  # ascending
        counts = events.searchsorted(items, "right") - events.searchsorted(items)
        places = own.searchsorted(items).clip(None, len(own) - 1)
        counts *= (own[places] == items) & liked[places]
        habit = np.sqrt(np.minimum(counts / (len(np.unique(history.time)) + 2), 1))
        return 1 + _HABIT_WEIGHT * habit + _TASTE_WEIGHT * taste / np.sqrt(len(latest) or 1)
