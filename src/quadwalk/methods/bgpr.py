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


def walk_with_restart(edges: Sparse, settings: BgprSettings) -> Sparse:
    """sum_t ((1 - restart) P)^t, where P steps from item to user to item, by Horner's rule."""
    to_users, to_items = edges.transposed().shares(), edges.shares()
    to_items = to_items.weighted(to_items.values * (1 - settings.restart))
    # Later steps use the cut table. Through users, each would cost a popular item's whole degree.
    kept = settings.neighbours + 1  # and the item itself, until the end
    stay = Sparse.identity(edges.width)
    walk = step = product(to_users, to_items, kept)
    for _ in range(settings.steps - 1):
        walk = product(walk, step, kept, plus=(stay, step))
    return product(stay, walk, settings.neighbours, excluded=stay)
