"""Plain likeness to a history, with nothing learned: it orders `similar` and lists' far ends."""

import numpy as np

from quadwalk.kernels.lists import contributions
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.quad.routes import ThroughCategories
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.quad.survey import Survey
from quadwalk.methods.walk import inverse_power

_CATEGORY_WEIGHT = 0.5
LARGEST = 2.0  # no kinship reaches this


def kinship_start(query: Query) -> Sparse:
    start = query.start("lately")
    return start.scaled(inverse_power(start.row_sums()))


def _levelled(survey: Survey, start: Sparse) -> Sparse:
    """`start`, scaled so that the best item of its walk through users gets 1."""
    return start.scaled(inverse_power(product(start, survey.tables["users"], 1).row_sums()))


def _categories(survey: Survey) -> ThroughCategories | None:
    route = survey.routes.get(ThroughCategories.name)
    return route if isinstance(route, ThroughCategories) else None


def _profile(start: Sparse, route: ThroughCategories) -> Sparse:
    return product(start.weighted(_CATEGORY_WEIGHT * start.values), route.vectors)


def kindred(
    survey: Survey, start: Sparse, k: int, gate: np.ndarray, excluded: Sparse | None = None
) -> Sparse:
    """The best `k` items by the walk through users plus the cosine through categories."""
    plus = None
    if route := _categories(survey):
        plus = _profile(start, route), route.members_within(gate)
    table = survey.tables["users"]
    return product(_levelled(survey, start), table, k, plus=plus, weights=gate, excluded=excluded)


def kinship_parts(
    survey: Survey, start: Sparse, items: np.ndarray
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The kinship of `items` to one history: items by its links, and by category."""
    by_link = contributions(_levelled(survey, start), survey.tables["users"], items)
    if not (route := _categories(survey)):
        return by_link, {}
    profile = _profile(start, route)
    sent = contributions(profile, route.members, items)
    return by_link, dict(zip(profile.indices.tolist(), sent.T, strict=True))
