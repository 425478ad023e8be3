"""An item's explanation under a request's rules."""

import math

import numpy as np
import polars as pl

from quadwalk.model.ranking import fallback_scores, is_personal
from quadwalk.model.reasons import explanation
from quadwalk.model.request import Request
from quadwalk.model.results import UserBlock, criteria_for
from quadwalk.model.state import State


def explain_item(state: State, item: int, user: UserBlock, request: Request) -> pl.DataFrame:
    """The method's parts of the score, and the boost's part if it has one."""
    method, boost, criteria = state.recommender, request.boost, criteria_for(state, user, request)
    parts = explanation(state, user.histories, item, request.k, criteria)
    if boost is None:
        return parts
    plain, factor = float(parts["contribution"].sum()), boost.weights.item(item)
    asked = np.array([item]), is_personal(method, user.histories, criteria)
    is_fallback = math.isclose(plain, fallback_scores(method, *asked).item(), rel_tol=1e-6)
    boosted = fallback_scores(method, *asked, boost).item() if is_fallback else plain * factor
    if factor == 1 and math.isclose(boosted, plain, rel_tol=1e-6):
        return parts
    part = {"kind": "boost", "name": "boost", "contribution": boosted - plain}
    row = pl.DataFrame([part | {"detail": f"times {factor:.4g}"}])
    both = pl.concat([parts, row], how="diagonal")
    return both.sort("contribution", descending=True, maintain_order=True)
