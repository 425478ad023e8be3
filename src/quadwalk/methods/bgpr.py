"""The paper's bipartite baselines, reconstructed from its prose: walks with restart."""

from pydantic import Field

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Settings, Tables
from quadwalk.methods.walk import Walk


class BgprSettings(Settings):
    restart: float = Field(0.8, ge=0, lt=1, description="the chance of restarting at each step")
    steps: int = Field(3, ge=1, le=100, description="item-to-item steps that are summed")
    neighbours: int = Field(200, ge=1, description="entries kept for each source item")


class Bgpr(Walk[BgprSettings]):
    """Every hop is uniform."""

    name = "bgpr"
    settings_type = BgprSettings

    @classmethod
    def build(cls, graph: Graph, settings: BgprSettings) -> Tables:
        return {"neighbours": walk_with_restart(graph.links, settings)}

    def start(self, histories: Histories) -> Sparse:
        return histories.links.weighted(1).shares()


class InBgpr(Walk[BgprSettings]):
    """The start and every hop go in proportion to ratings."""

    name = "in-bgpr"
    settings_type = BgprSettings

    @classmethod
    def build(cls, graph: Graph, settings: BgprSettings) -> Tables:
        return {"neighbours": walk_with_restart(graph.weights, settings)}

    def start(self, histories: Histories) -> Sparse:
        return self.catalogue.weights(histories).shares()


def first_step(edges: Sparse, neighbours: int) -> Sparse:
    """P, from item to user to item. It keeps one more for each item, which may be the item."""
    return product(edges.transposed().shares(), edges.shares(), neighbours + 1)


def walk_with_restart(edges: Sparse, settings: BgprSettings, step: Sparse | None = None) -> Sparse:
    """sum_t ((1 - restart) P)^t by Horner's rule. `step` is `first_step`, if that is at hand.

    Each later step goes through a cut row for each user, so its cost is linear in the edges.
    """
    step, damping = step or first_step(edges, settings.neighbours), 1 - settings.restart
    to_users, to_items = edges.transposed().shares(), edges.shares()
    to_users, itself = to_users.weighted(to_users.values * damping), Sparse.identity(edges.width)
    first = itself.weighted(damping), step
    if settings.steps == 1:
        return product(*first, settings.neighbours, excluded=itself)
    by_user = product(to_items.weighted(to_items.values * damping), step, settings.neighbours + 1)
    for _ in range(settings.steps - 2):
        walk = product(to_users, by_user, settings.neighbours + 1, plus=first)
        by_user = product(to_items, walk, settings.neighbours + 1)
    return product(to_users, by_user, settings.neighbours, plus=first, excluded=itself)
