"""Ratings for pairs of users and items, with averages where either is unknown."""

import numpy as np
import polars as pl

from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.model.state import State
from quadwalk.model.visits import Visit, histories_for
from quadwalk.progress import track


def predict_pairs(state: State, pairs: pl.DataFrame, visit: Visit | None) -> pl.DataFrame:
    method, catalogue = state.recommender, state.recommender.catalogue
    if (scale := catalogue.scale) is None:
        raise QuadwalkError("this model was fitted without ratings, so it cannot predict any")
    users, items = (
        state.users.find(pairs["user"].to_list()),
        state.items.find(pairs["item"].to_list()),
    )
    order = np.argsort(users, kind="stable")
    distinct, counts = np.unique(users, return_counts=True)
    indptr = offsets(counts)
    ratings, sources = np.empty(len(pairs)), np.empty(len(pairs), np.uint32)

    def predict(span: tuple[int, int]) -> None:
        start, stop = span
        rows = order[indptr[start] : indptr[stop]]
        histories = histories_for(state, distinct[start:stop], visit)
        asked = Sparse.ones(
            offsets(counts[start:stop]), items[rows].astype(np.uint32), catalogue.size
        )
        no_item, no_user = items[rows] == UNKNOWN, (histories.links.lengths == 0)[asked.rows]
        predicted = histories.mean_ratings(scale.mean)[asked.rows]
        predicted += np.where(no_item, 0, catalogue.item_bias[items[rows]])
        both = ~(no_item | no_user)
        predicted[both] = method.predict(histories, asked.where(both))
        ratings[rows], sources[rows] = predicted, no_item + 2 * no_user

    blocks = spans(len(distinct), 256)
    for _ in track(in_parallel(predict, blocks), "Predicting", len(blocks)):
        pass
    labels = pl.Series([method.name, "user-average", "item-average", "average"])
    rating = pl.Series(ratings.clip(scale.low, scale.high), dtype=pl.Float32)
    return pairs.with_columns(rating=rating, source=labels.gather(sources))
