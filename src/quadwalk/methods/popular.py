"""The same most-touched items for everyone."""

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Criteria, Parts, Recommender, Settings


class Popular(Recommender[Settings]):
    """It ranks nothing itself, so the fallback that tops up every list fills all of it."""

    name = "popular"
    personal = False

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        return Sparse.empty(histories.height, self.catalogue.size)

    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        return Parts(np.zeros((len(items), len(history.links.indices))))

    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        assert self.catalogue.scale is not None
        return self.catalogue.scale.mean + self.catalogue.item_bias[asked.indices]
