"""Rating prediction: items' factors are stored, and a user's are inferred from their history."""

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.ratings import FACTORS, Posterior, update_posterior
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.ratings.factors import ITEM_BIAS, factorise
from quadwalk.methods.ratings.features import item_features_of, pool_history

SAMPLE_EVENTS = 10_000_000  # to learn from: accuracy on rare items against time and memory
USER_OVERHEAD = 20  # a user's own dense rows cost about as much as this many events
STEPS = 16  # of conjugate gradients for a user at request time

_BY_ITEM = Shape(np.float32, ("items", FACTORS), optional=True)
RATING_SHAPES = {
    "ratings/item_mean": _BY_ITEM,  # less the average item's, which zeros therefore stand for
    "ratings/item_variance": _BY_ITEM,
    "ratings/implicit": _BY_ITEM,  # as in SVD++: how having the item moves a user's prior
    # The average item's factors, the average user's, and the variances of a user's prior.
    "ratings/priors": Shape(np.float32, (3, FACTORS), optional=True),
    # The ratings' mean and unit, and the noise's variance in that unit.
    "ratings/scale": Shape(np.float32, (3,), optional=True),
}


def fit_ratings(graph: Graph) -> Tables:
    """The tables that `predict_ratings` needs; none if nothing is rated."""
    scale = graph.catalogue.scale
    if scale is None:
        return {}
    centre, unit = np.float32(scale.mean), np.float32(scale.spread) or np.float32(1)
    histories = graph.histories(_sample_users(graph))
    links = histories.links.weighted(1)
    implicit_factors, item_features = item_features_of(links, graph.categories)
    rated = histories.rated
    ratings = rated.weighted((rated.values - centre) / unit)
    users, items, noise = factorise(ratings, pool_history(links, implicit_factors), item_features)

    average_item = (
        items.posterior.mean[items.rated].mean(axis=0, dtype=np.float64).astype(np.float32)
    )
    average_user = users.weights[0].copy()
    average_user[ITEM_BIAS] = 1
    return {
        "ratings/item_mean": items.posterior.mean - average_item,
        "ratings/item_variance": items.posterior.variance,
        "ratings/implicit": implicit_factors @ users.weights[1:],
        "ratings/priors": np.vstack([average_item, average_user, users.prior.variance]),
        "ratings/scale": np.array([centre, unit, noise], np.float32),
    }


def predict_ratings(
    tables: Tables, catalogue: Catalogue, histories: Histories, asked: Sparse
) -> np.ndarray:
    """A rating within the data's range for each entry of `asked`, whose rows are the histories'."""
    scale = catalogue.scale
    assert scale is not None
    centre, unit, _ = tables["ratings/scale"]
    users = user_factors(tables, catalogue, histories)
    rows, scores = asked.rows, np.empty(len(asked.indices), np.float32)
    for start, stop in spans(len(scores), 8192):
        items = _item_factors(tables, asked.indices[start:stop])
        scores[start:stop] = (users[rows[start:stop]] * items).sum(axis=1)
    return np.clip(centre + unit * scores, scale.low, scale.high)


def predict_pools(tables: Tables, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, float]:
    """Expected ratings of `items` (n_users, n_candidates), and the deviation of real ones."""
    centre, unit, noise = tables["ratings/scale"]
    scores = np.einsum("uck,uk->uc", tables["ratings/item_mean"].take(items, axis=0), users)
    scores += np.einsum("uk,k->u", users, tables["ratings/priors"][0])[:, None]
    return centre + unit * scores, float(unit * noise**0.5)


def user_factors(tables: Tables, catalogue: Catalogue, histories: Histories) -> np.ndarray:
    scale, (centre, unit, _), rated = catalogue.scale, tables["ratings/scale"], histories.rated
    assert scale is not None
    ratings = rated.weighted((rated.values.clip(scale.low, scale.high) - centre) / unit)
    return _infer_users(tables, histories.links, ratings)


def _infer_users(tables: Tables, links: Sparse, ratings: Sparse) -> np.ndarray:
    """Each user's expected factors: a prior from what they touched, updated by what they rated."""
    _, average_user, variance = tables["ratings/priors"]
    prior = Posterior(
        average_user + pool_history(links, tables["ratings/implicit"]), np.array([variance])
    )
    rated, places = np.unique(ratings.indices, return_inverse=True)
    items = Posterior(_item_factors(tables, rated), tables["ratings/item_variance"][rated])
    users = Posterior(prior.mean.copy(), np.empty_like(prior.mean))
    renumbered = ratings._replace(indices=places.astype(np.uint32), width=len(rated))
    update_posterior(users, renumbered, items, prior, float(tables["ratings/scale"][2]), STEPS)
    return users.mean


def _item_factors(tables: Tables, items: np.ndarray) -> np.ndarray:
    return tables["ratings/item_mean"][items] + tables["ratings/priors"][0]


def _sample_users(graph: Graph) -> np.ndarray:
    """As many users as the budget allows, by hash, those who rated anything first."""
    events = graph.events
    lengths = np.diff(events.indptr)
    active = np.flatnonzero(lengths)
    unrated = np.isnan(np.fmax.reduceat(events.rating, events.indptr[active]))
    order = active[np.lexsort((graph.user_hashes[active], unrated))]
    costs = lengths[order] + USER_OVERHEAD
    return np.sort(order[costs.cumsum() - costs < SAMPLE_EVENTS])
