"""From the items on the current page to their alternatives and companions."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import ONE, Sparse
from quadwalk.methods.base import Parts, Settings, Tables
from quadwalk.methods.criteria import joined, relative
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.related.alternatives import TEXT_TABLES, Alternatives, build_neighbours
from quadwalk.methods.quad.related.companions import BASKET_TABLE, Companions
from quadwalk.methods.quad.routes.base import Nomination, Route, add
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.relations import values_at
from quadwalk.methods.walk import ITEM_TABLE

_CACHED_PAGES = 1024


class RelatedConstants(Settings):
    depth: int = Field(default=40, ge=1)  # alternatives, and as many companions, that are lifted
    share: float = Field(default=12, gt=0)  # of the pool, against the other routes' shares
    # A score is multiplied by (1 + relatedness / threshold) ^ power, where the page's nearest item
    # has relatedness 1. A higher power leaves the customer's own history less say.
    power: float = Field(default=2.5, ge=0)
    threshold: float = Field(default=0.05, gt=0)


class Related(Route):
    """No hold-out shows what a page is worth, so it adjusts the blend's logits by a fixed rule."""

    name = "related"
    essential = True
    learned = False
    shapes: ClassVar = {"neighbours": ITEM_TABLE}
    needs = ("time/around", BASKET_TABLE, *TEXT_TABLES)
    constants_type = RelatedConstants

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        return build_neighbours(context)

    @cached_property
    def _companions(self) -> Companions:
        tables = self.needed | {f"{self.name}/neighbours": self.tables["neighbours"]}
        return Companions(Alternatives(self.catalogue, tables))

    @cached_property
    def _pages(self) -> dict[tuple[int, ...], Sparse]:
        return {}

    def _related(self, viewing: tuple[int, ...]) -> Sparse:
        """One row of relatedness to a page's items, best first."""
        if (related := self._pages.get(viewing)) is None:
            items, companions = np.unique(viewing), self._companions
            lists = companions.alternatives.top_k, companions.top_k
            rows = [
                relative(top_k(items, self.constants.depth, companions.anything)) for top_k in lists
            ]
            if len(self._pages) >= _CACHED_PAGES:
                self._pages.clear()
            related = self._pages[viewing] = relative(product(ONE, joined(rows)))
        return related

    def nominate(self, query: Query) -> Iterable[Nomination]:
        if query.viewing:
            related = self._related(query.viewing)
            yield Nomination.for_all(query.links.height, related, self.constants.share)

    def adjust(self, query: Query, pool: Pool) -> np.ndarray | None:
        if not query.viewing:
            return None
        relatedness = self._related(query.viewing).column_sums()[pool.items]
        lift = self.constants.power * np.log1p(relatedness / self.constants.threshold)
        return lift.astype(np.float32)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Credit the viewed item that each is most related to."""
        viewed = np.unique(query.viewing)
        alone = Sparse.stack(self._related((item,)) for item in viewed.tolist())
        sources = viewed[values_at(alone, items).argmax(axis=1)]
        is_source = sources[:, None] == query.histories.links.indices
        parts.by_item[:] += is_source * credit.sum(axis=0)[:, None]
        if not is_source.any(axis=1).all():
            add(parts.other, "viewing", credit.sum(axis=0) * ~is_source.any(axis=1))
