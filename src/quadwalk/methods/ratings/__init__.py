"""Rating prediction: items' factors are stored, and a user's are inferred from their history."""

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.ratings import FACTORS, Posterior, refine
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import spans
from quadwalk.methods.base import Shape, Tables
from quadwalk.methods.ratings.factors import ITEM_BIAS, factorise
from quadwalk.methods.ratings.features import describe, pool

SAMPLE_EVENTS = 10_000_000
USER_OVERHEAD = 20  # a user's own dense rows cost about as much as this many events
STEPS = 16

_BY_ITEM = Shape(np.float32, ("items", FACTORS), optional=True)
RATING_SHAPES = {
    "rating_item_mean": _BY_ITEM,  # less the average item's, which zeros therefore stand for
    "rating_item_variance": _BY_ITEM,
    "rating_imprint": _BY_ITEM,  # how having touched the item moves a user's prior
    # The average item's factors, the average user's, and the variances of a user's prior.
    "rating_priors": Shape(np.float32, (3, FACTORS), optional=True),
    # The ratings' mean and unit, and the noise's variance in that unit.
    "rating_scale": Shape(np.float32, (3,), optional=True),
}


def fit_ratings(graph: Graph) -> Tables:
    """The tables that `predict_ratings` needs; none if nothing is rated."""
    scale = graph.catalogue.scale
    if scale is None:
        return {}
    centre, unit = np.float32(scale.mean), np.float32(scale.spread) or np.float32(1)
    histories = graph.histories(_sample_users(graph))
    links = histories.links.weighted(1)
    imprints, item_features = describe(links, graph.categories)
    rated = histories.rated
    ratings = rated.weighted((rated.values - centre) / unit)
    users, items, noise = factorise(ratings, pool(links, imprints), item_features)

    average_item = (
        items.posterior.mean[items.rated].mean(axis=0, dtype=np.float64).astype(np.float32)
    )
    average_user = users.weights[0].copy()
    average_user[ITEM_BIAS] = 1
    return {
        "rating_item_mean": items.posterior.mean - average_item,
        "rating_item_variance": items.posterior.variance,
        "rating_imprint": imprints @ users.weights[1:],
        "rating_priors": np.vstack([average_item, average_user, users.prior.variance]),
        "rating_scale": np.array([centre, unit, noise], np.float32),
    }


def predict_ratings(
    tables: Tables, catalogue: Catalogue, histories: Histories, asked: Sparse
) -> np.ndarray:
    """A rating within the data's range for each entry of `asked`, whose rows are the histories'."""
    scale = catalogue.scale
    assert scale is not None
    centre, unit, _ = tables["rating_scale"]
    rated = histories.rated
    ratings = rated.weighted((rated.values.clip(scale.low, scale.high) - centre) / unit)
    users = _infer_users(tables, histories.links, ratings)
    askers, scores = asked.rows, np.empty(len(asked.indices), np.float32)
    for start, stop in spans(len(scores), 8192):
        items = _item_factors(tables, asked.indices[start:stop])
        scores[start:stop] = (users[askers[start:stop]] * items).sum(axis=1)
    return np.clip(centre + unit * scores, scale.low, scale.high)


def _infer_users(tables: Tables, links: Sparse, ratings: Sparse) -> np.ndarray:
    """Each user's expected factors: a prior from what they touched, updated by what they rated."""
    _, average_user, variance = tables["rating_priors"]
    prior = Posterior(average_user + pool(links, tables["rating_imprint"]), np.array([variance]))
    rated, places = np.unique(ratings.indices, return_inverse=True)
    items = Posterior(_item_factors(tables, rated), tables["rating_item_variance"][rated])
    users = Posterior(prior.mean.copy(), np.empty_like(prior.mean))
    renumbered = ratings._replace(indices=places.astype(np.uint32), width=len(rated))
    refine(users, renumbered, items, prior, float(tables["rating_scale"][2]), STEPS)
    return users.mean


def _item_factors(tables: Tables, items: np.ndarray) -> np.ndarray:
    return tables["rating_item_mean"][items] + tables["rating_priors"][0]


def _sample_users(graph: Graph) -> np.ndarray:
    """As many users as the budget allows, by hash, those who rated anything first."""
    events = graph.events
    lengths = np.diff(events.indptr)
    active = np.flatnonzero(lengths)
    silent = np.isnan(np.fmax.reduceat(events.rating, events.indptr[active]))
    queue = active[np.lexsort((graph.user_hashes[active], silent))]
    costs = lengths[queue] + USER_OVERHEAD
    return np.sort(queue[costs.cumsum() - costs < SAMPLE_EVENTS])
