"""Item similarity with nothing learned: it orders `similar` and the far ends of lists."""

import numpy as np

from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.routes import ThroughCategories
from quadwalk.methods.walk import inverse_power

_CATEGORY_WEIGHT = 0.5
LARGEST = 2.0  # no fallback score reaches this


def _normalised(pipeline: Pipeline, start: Sparse) -> Sparse:
    """`start`, scaled so that the best item of its walk through users gets 1."""
    return start.scaled(
        inverse_power(product(start, pipeline.tables["users/neighbours"], 1).row_sums())
    )


def _categories(pipeline: Pipeline) -> ThroughCategories | None:
    route = pipeline.routes.get(ThroughCategories.name)
    return route if isinstance(route, ThroughCategories) else None


def _profile(start: Sparse, route: ThroughCategories) -> Sparse:
    return product(start.weighted(_CATEGORY_WEIGHT * start.values), route.vectors)


def fallback_top_k(
    pipeline: Pipeline, start: Sparse, k: int, mask: np.ndarray, excluded: Sparse | None = None
) -> Sparse:
    """The best `k` items by the walk through users plus the cosine through categories."""
    plus = None
    if route := _categories(pipeline):
        plus = _profile(start, route), route.members_within(mask)
    table = pipeline.tables["users/neighbours"]
    return product(_normalised(pipeline, start), table, k, plus=plus, mask=mask, excluded=excluded)
