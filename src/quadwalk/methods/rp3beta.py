"""RP3beta (Paudel et al. 2016): a three-hop walk that discounts popular items."""

import numpy as np
from pydantic import Field

from quadwalk.graph import Graph
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Settings, Tables
from quadwalk.methods.walk import Walk, inverse_power


class Rp3betaSettings(Settings):
    alpha: float = Field(0.7, ge=0, le=3, description="the power of each hop's probability")
    beta: float = Field(0.3, ge=0, le=3, description="the discount on popular items")
    neighbours: int = Field(200, ge=1, description="entries kept for each source item")


class Rp3beta(Walk[Rp3betaSettings]):
    """T(i,j) = sum_u (d(i) d(u))^-alpha d(j)^-beta"""

    name = "rp3beta"
    settings_type = Rp3betaSettings

    @classmethod
    def build(cls, graph: Graph, settings: Rp3betaSettings) -> Tables:
        return cls.walk(graph.links, graph.links.transposed(), graph.catalogue.degree, settings)

    @staticmethod
    def walk(
        links: Sparse, item_users: Sparse, degree: np.ndarray, settings: Rp3betaSettings
    ) -> Tables:
        """The rows of the items that have `item_users`, from the `links` of those users."""
        neighbours = product(
            item_users.scaled(inverse_power(degree, settings.alpha)),
            links.scaled(inverse_power(links.lengths, settings.alpha)),
            settings.neighbours,
            weights=inverse_power(degree, settings.beta),
            excluded=Sparse.identity(links.width),
        )
        return {"neighbours": neighbours}
