"""Scoring: the blend's logits and the routes' adjustments, as a softmax over the pool."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.network import softmax
from quadwalk.kernels.pools import Pool, top_k_of_pool
from quadwalk.kernels.product import product
from quadwalk.kernels.signals import in_rows
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Criteria, single
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.candidates import further_candidates, further_size
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.starts import Query

_BLOCK_USERS, _BLOCK_CANDIDATES = 512, 1 << 15  # in the two pools: they bound the signals' memory
# No item outside the pool outranks this many of it. Fewer let the blend order more of a narrowly
# filtered list, and make more lists pay for a second pool.
_SETTLED = 50
_MIN_POPULARITY = 1e-9  # added before a logarithm


class Scored(NamedTuple):
    """A pool's candidates. Arrays are (n_users, n_candidates) unless they say otherwise."""

    pool: Pool
    signals: np.ndarray  # (n_users, n_signals, n_candidates), squashed
    adjustments: dict[str, np.ndarray]
    normalisers: np.ndarray  # (n_users, 1): the log of the softmax's sum over the first pool
    scores: np.ndarray

    def at_rank(self, rank: int) -> np.ndarray:
        """(n_users, 1): the score at this rank from 1, or the lowest if there are fewer."""
        descending = np.sort(np.where(self.pool.filled, self.scores, 0), axis=1)[:, ::-1]
        return np.take_along_axis(
            descending, np.clip(self.pool.sizes[:, None], 1, rank) - 1, axis=1
        )


@dataclass(frozen=True)
class Scorer:
    pipeline: Pipeline
    blend: Blend
    popularity: np.ndarray  # (n_items,)
    by_popularity: np.ndarray  # every item, in its order

    @cached_property
    def _ranks(self) -> Sparse:
        order = self.by_popularity
        return single(order, len(order)).weighted(np.linspace(1.5, 1, len(order)))

    def prepare(self, histories: Histories, criteria: Criteria) -> Query:
        return self.pipeline.prepare(
            histories, criteria.excluded, criteria.viewing, criteria.user_features
        )

    def first(self, query: Query) -> Scored:
        """The pool's candidates."""
        return self._score(query, self.pipeline.candidates(query))

    def further(self, query: Query, first: Scored, pool: Pool) -> Scored:
        """Items outside the first pool. They keep their order, but stay below its best.

        So no filter can change a score, and a list that ends above them need not score them.
        """
        scored, ceilings = self._score(query, pool, first.normalisers), first.at_rank(_SETTLED)
        scores = scored.scores
        bent = np.nextafter(ceilings, 0) * (1 - ceilings / (4 * scores))
        return scored._replace(scores=np.where(scores <= ceilings / 2, scores, bent))

    def _score(self, query: Query, pool: Pool, normalisers: np.ndarray | None = None) -> Scored:
        signals = self.blend.squash(self.pipeline.signals.measure(query, pool))
        logits = self.blend.logits(signals, pool.sizes)
        if len(blank := query.blank):  # the blend has never seen such a history
            by_popularity = np.log(self.popularity[pool.items[blank]] + _MIN_POPULARITY)
            logits[blank] = np.where(pool.filled[blank], by_popularity, -np.inf)
        adjustments = self.pipeline.signals.adjustments(query, pool)
        for values in adjustments.values():
            logits += values
        if normalisers is None:
            normalisers = np.empty((len(logits), 1), np.float32)
            normalisers.fill(np.nan)
        softmax(logits, normalisers)
        return Scored(pool, signals, adjustments, normalisers, logits)

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        users, mask, weights = histories.height, criteria.mask, criteria.weights
        if users > _BLOCK_USERS:
            return self._in_blocks(histories, k, criteria, _BLOCK_USERS)
        query = self.prepare(histories, criteria)
        if len(query.unusable) == users:
            return Sparse.empty(users, len(mask))
        first = self.first(query)
        best, ahead = top_k_of_pool(first.pool, first.scores, mask, weights, k)
        # An item outside the pool could enter a list if the score that bounds it beats the last.
        short = ahead >= (
            np.minimum(first.pool.sizes, _SETTLED) if criteria.exact else first.pool.sizes
        )
        short[query.unusable] = False
        if not np.count_nonzero(short):
            return best
        rows = max(_BLOCK_CANDIDATES // further_size(mask, k), 1)
        if users > rows:
            chosen = np.flatnonzero(short)
            subset = histories.events.take(chosen).histories(histories.links.width)
            return best.with_rows(
                chosen, self._in_blocks(subset, k, criteria.for_rows(chosen), rows)
            )
        pool = further_candidates(self.pipeline.nominating, query, criteria, k, self._ranks)
        pool.sizes[~short] = 0
        repeated = in_rows(pool, _rows_of(first.pool, best.width).plus(criteria.excluded))
        scores = self.further(query, first, pool).scores * ~repeated
        rest, _ = top_k_of_pool(pool, scores, mask, weights, k)
        return product(Sparse.identity(users), best.plus(rest), k)

    def _in_blocks(self, histories: Histories, k: int, criteria: Criteria, rows: int) -> Sparse:
        return Sparse.stack(
            self.rank(histories.between(*span), k, criteria.for_rows(np.arange(*span)))
            for span in spans(histories.height, rows)
        )


def _rows_of(pool: Pool, width: int) -> Sparse:
    return Sparse.ones(offsets(pool.sizes), pool.items[pool.filled], width)
