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


def _walked(survey: Survey, start: Sparse) -> tuple[Sparse, np.ndarray]:
    """The walk through users with each row's best at 1, and the factor that put it there."""
    walked = product(start, survey.tables["users"])
    factors, reached = np.ones(walked.height), walked.lengths > 0
    factors[reached] /= walked.values[walked.indptr[:-1][reached]]
    return walked.scaled(factors), factors


def _categories(survey: Survey) -> ThroughCategories | None:
    route = survey.routes.get(ThroughCategories.name)
    return route if isinstance(route, ThroughCategories) else None


def kindred(
    survey: Survey, start: Sparse, k: int, gate: np.ndarray, banned: Sparse | None = None
) -> Sparse:
    """The best `k` items by the walk through users plus the cosine through categories."""
    walked, _ = _walked(survey, start)
    profile, members = Sparse.empty(start.height, 0), Sparse.empty(0, start.width)
    if route := _categories(survey):
        profile, members = product(start, route.vectors), route.members
    weighted = profile.weighted(_CATEGORY_WEIGHT * profile.values)
    return product(weighted, members, k, plus=walked, gate=gate, banned=banned)


def kinship_parts(
    survey: Survey, start: Sparse, items: np.ndarray
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The kinship of `items` to one history: items by its links, and by category."""
    by_link = contributions(start, survey.tables["users"], items) * _walked(survey, start)[1]
    if not (route := _categories(survey)):
        return by_link, {}
    profile = product(start, route.vectors)
    sent = _CATEGORY_WEIGHT * contributions(profile, route.members, items)
    return by_link, dict(zip(profile.indices.tolist(), sent.T, strict=True))
