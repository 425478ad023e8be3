"""A new item with nearly the title of one that a user loved: a sequel, a new edition or colour.

A hold-out cannot teach what these are worth. Fans have long had the old sequels, so those that
pass for new in training are left with the users who did not want them.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import paired_dots, product
from quadwalk.kernels.signals import match_entries
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings
from quadwalk.methods.content.terms import has_text
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, similarities
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import unit_rows


class SequelsConstants(Settings):
    # The cosines of text at which a match starts to count, and counts in full. Lower ones find
    # more sequels, and more titles that share a word by chance.
    weak: float = Field(default=0.35, ge=0, lt=1)
    full: float = Field(default=0.5, gt=0, le=1)
    boost: float = Field(default=4, ge=0)  # added to the logit for a full match to a top rating
    cap: float = Field(default=1.4, ge=0)  # on the sum of matches: a whole series counts for more
    most: int = Field(default=2, ge=1)  # boosted for a user, as each may take a place in the list
    share: float = Field(default=0.2, gt=0)  # of the pool, against the other routes' shares


class Sequels(Route):
    name = "sequels"
    learned = False
    needs = ("text/neighbours",)
    constants_type = SequelsConstants

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return has_text(context.catalogue.attributes)

    @cached_property
    def _matches(self) -> Sparse:
        """(n_items, n_items): from an item to its new sequels, valued from 0 to 1."""
        size, constants = self.catalogue.size, self.constants
        table = self.needed.get("text/neighbours") or Sparse.empty(size, size)
        table = table.where(self.new.repeat(table.lengths) & (table.values > constants.weak))
        # Where both items have categories, sharing none halves the cosine.
        categories = unit_rows(self.catalogue.categories)
        both = (categories.lengths[table.rows] > 0) & (categories.lengths[table.indices] > 0)
        cosines = table.values * (1 - both * (1 - paired_dots(categories, categories, table)) / 2)
        matches = np.interp(cosines, [constants.weak, constants.full], [0, 1])
        return table.weighted(matches).where(matches > 0).transposed()

    def _love(self, query: Query) -> Sparse:
        """The history, valued from 0 for an average rating to 1 for the top one.

        Unrated purchases share one vote: among many, each says little.
        """
        histories, scale = query.histories, self.catalogue.scale
        love = histories.seen[query.entries] / np.maximum(query.links.lengths, 2)[query.links.rows]
        if scale and scale.spread:
            above = (histories.rating[query.entries] - scale.mean) / (scale.high - scale.mean)
            love = np.where(np.isnan(above), love, above.clip(0, 1))
        return query.links.weighted(love)

    @cached_property
    def _has_sequel(self) -> np.ndarray:
        return self._matches.lengths > 0

    def _best(self, query: Query) -> Sparse:
        """(n_users, n_items): each user's boosted items."""
        if self.name not in query.cache:
            links, most = query.links, self.constants.most
            query.cache[self.name] = (
                product(self._love(query), self._matches, most, excluded=query.excluded)
                if self._has_sequel[links.indices].any()
                else Sparse.empty(links.height, links.width)
            )
        return query.cache[self.name]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        if len(self._matches.indices):
            yield Nomination.of(self._best(query), self.constants.share)

    def adjust(self, query: Query, pool: Pool) -> np.ndarray | None:
        if not len(self._matches.indices) or not len((best := self._best(query)).indices):
            return None
        boosts = np.zeros((len(pool.sizes), 1, pool.items.shape[1]), np.float32)
        values = np.minimum(best.values, self.constants.cap) * np.float32(self.constants.boost)
        match_entries(best, values[:, None], pool, boosts, 0)
        return boosts[:, 0]

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        shares = similarities(query, self._matches, items) * self._love(query).values
        shares /= shares.sum(axis=1, keepdims=True) + 1e-30
        parts.by_item[:, query.entries] += shares * credit[0][:, None]
