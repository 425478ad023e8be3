"""Second-order similarity: items with the same neighbours, even if nobody has had both."""

from typing import ClassVar

from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.users import ThroughUsers
from quadwalk.methods.walk import unit_rows

_DESCRIBING = 60  # neighbours that describe an item: more blur it, and cost time
_ITSELF = 0.5  # its own weight beside theirs, which have unit norm
_DESCRIBED = 100  # items reached through one neighbour: keeps the time linear in the catalogue
_NEIGHBOURS = 100  # kept for each item: accuracy against the model's size and a list's time
_SHORT_HISTORY = 7  # mean items; with longer histories most pairs meet, and this adds little


class SharedNeighbours(ThroughUsers):
    """The cosine between two items' rows of the walk through users."""

    name = "shared neighbours"
    essential = by_item = False
    needs = ("users/neighbours",)
    priors: ClassVar = {}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        catalogue = context.catalogue
        return context.traits.timed and catalogue.degree.sum() < _SHORT_HISTORY * catalogue.users

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        walk = needed["users/neighbours"]
        itself = Sparse.identity(walk.height)
        vectors = unit_rows(walk.where(walk.positions < _DESCRIBING))
        vectors = unit_rows(vectors.plus(itself.weighted(_ITSELF)))
        described = product(itself, vectors.transposed(), _DESCRIBED)
        return {"neighbours": product(vectors, described, _NEIGHBOURS, excluded=itself)}
