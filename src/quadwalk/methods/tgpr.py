"""The paper's tripartite baseline, reconstructed from its prose: diffusion to similar users."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Parts, Settings, Shape, Tables
from quadwalk.methods.bgpr import BgprSettings, first_step, walk_with_restart
from quadwalk.methods.walk import ITEM_TABLE, Walk


class TgprSettings(Settings):
    blend: float = Field(0.5, ge=0, le=1, description="the share of mass that goes through items")
    neighbours: int = Field(200, ge=1, description="entries kept for each item and category")


class Tgpr(Walk[TgprSettings]):
    """Users meet through items or categories, and each similar user spreads over their items.

    The two hops after the first are multiplied out in advance, so no user-by-user table exists.
    """

    name = "tgpr"
    settings_type = TgprSettings
    list_settings: ClassVar = {"blend"}
    shapes: ClassVar = {
        "neighbours": ITEM_TABLE,
        "from_items": ITEM_TABLE,
        "from_categories": Shape(Sparse, ("categories", "items")),
    }

    @classmethod
    def build(cls, graph: Graph, settings: TgprSettings) -> Tables:
        links, kept = graph.links, settings.neighbours
        step, to_users = first_step(links, kept), product(links, graph.categories).transposed()
        return {
            "neighbours": walk_with_restart(links, BgprSettings.parse({"neighbours": kept}), step),
            "from_items": step.where(step.positions < kept),
            "from_categories": product(to_users.shares(), links.shares(), kept),
        }

    @cached_property
    def route(self) -> Sparse:
        return Sparse.stack([self.tables["from_items"], self.tables["from_categories"]])

    def start(self, histories: Histories) -> Sparse:
        """A history's items and then its categories, numbered after the items."""
        links, blend = histories.links.weighted(1), self.settings.blend
        items, kinds = links.shares(), product(links, self.catalogue.categories).shares()
        kinds = kinds._replace(indices=kinds.indices + links.width, width=self.route.height)
        return items.weighted(blend * items.values).plus(kinds.weighted((1 - blend) * kinds.values))

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        start = self.start(histories)
        # At a blend of 0 or 1 one side carries no mass, and must not count as reaching items.
        return criteria.top_k(start.where(start.values > 0), self.route, k)

    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        sent, count = super().explain(history, items, criteria).by_item, len(history.links.indices)
        categories = self.start(history).indices[count:] - self.catalogue.size
        return Parts(sent[:, :count], dict(zip(categories.tolist(), sent.T[count:], strict=True)))
