"""Metrics of top-k lists and of predicted ratings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.evaluation.splits import PAIR, Split
from quadwalk.kernels.lists import SMOOTHING
from quadwalk.kernels.product import paired_dots
from quadwalk.kernels.sparse import Sparse, offsets


class Metric(NamedTuple):
    label: str
    meaning: str
    is_share: bool = False
    lower_is_better: bool = False


METRICS = {
    "liked_ndcg": Metric("Liked NDCG", "NDCG on the hidden items that were rated highly", True),
    "ndcg": Metric("NDCG", "hits, worth more near the top, against a perfect list", True),
    "precision": Metric("Precision", "the share of list places that hold a hidden item", True),
    "recall": Metric("Recall", "the share of all hidden items that were listed", True),
    "user_recall": Metric("User recall", "recall for each user, then averaged", True),
    "coverage": Metric("Coverage", "the share of the catalogue that is in any list", True),
    "novelty": Metric("Novelty", "how rare the listed items are, in bits"),
    "miscalibration": Metric(
        "Miscalibration", "how far a list's category mix is from its user's", False, True
    ),
    "mae": Metric("MAE", "the mean error of predicted ratings", False, True),
    "listed_mae": Metric("Listed MAE", "the same, over listed hidden items only", False, True),
    "rmse": Metric("RMSE", "the root mean squared error of predicted ratings", False, True),
    "new_user_ndcg": Metric("New-user NDCG", "NDCG for users with no training events", True),
    "new_item_ndcg": Metric(
        "New-item NDCG", "NDCG among items with no training events, where popular is chance", True
    ),
}


class Ratio(NamedTuple):
    """A metric as sum(numerator) / sum(denominator), kept per user for confidence intervals.

    Each array has shape (n_users,). A user whose denominator is zero is not scored.
    """

    users: np.ndarray  # hashes of their ids
    numerator: np.ndarray
    denominator: np.ndarray

    @property
    def value(self) -> float:
        return float(self.numerator.sum() / self.denominator.sum())


@dataclass(frozen=True)
class Scores:
    """One recommender's metrics on one split. Those that the data cannot give are left out."""

    ratios: dict[str, Ratio]  # `rmse` holds the mean squared error
    coverage: float

    @property
    def values(self) -> dict[str, float]:
        values = {name: ratio.value for name, ratio in self.ratios.items()}
        if "rmse" in values:
            values["rmse"] **= 0.5
        return values | {"coverage": self.coverage}


_Terms = dict[str, tuple[np.ndarray, np.ndarray]]  # numerators and denominators, by metric


def measure(split: Split, lists: pl.DataFrame, k: int, ratings: pl.Series | None = None) -> Scores:
    """Score any recommender's lists (user, rank, item) and its rating for each row of `test`.

    A user with no list scores zero.
    """
    listed, n_users, catalogue = mark_hits(split, lists, k), len(split.user_ids), split.catalogue
    rows, items = listed["row"].to_numpy(), listed["item_index"].to_numpy()
    self_information = np.log2(catalogue.users / np.maximum(catalogue.degree[items], 1))
    target, actual = split.category_shares, catalogue.mix(list_matrix(split, listed))
    terms = _accuracy(split, listed.filter("hit"), k) | {
        "novelty": (np.bincount(rows, self_information, n_users), _count(listed, n_users)),
        "miscalibration": (kl_divergence(target, actual), target.lengths > 0),
    }
    if ratings is not None:
        terms |= _errors(split, listed, ratings)
    ratios = {
        name: Ratio(split.user_hashes, *pair) for name, pair in terms.items() if pair[1].any()
    }
    return Scores(ratios, listed["item_index"].n_unique() / catalogue.size)


def mark_hits(split: Split, lists: pl.DataFrame, k: int) -> pl.DataFrame:
    """The first `k` of each scored user's list, with indices, and `hit` on relevant items."""
    keys = ["row", "item_index"]
    top = split.with_indices(lists.select("user", "rank", "item").filter(pl.col("rank") <= k))
    listed = top.drop_nulls("item_index").join(split.relevant.select(*keys, hit=True), keys, "left")
    distinct = listed.sort("row", "rank").unique(keys, keep="first", maintain_order=True)
    return distinct.with_columns(pl.col("hit").fill_null(False))


def list_matrix(split: Split, listed: pl.DataFrame) -> Sparse:
    """Shape (n_users, n_items): a 1 for each item of the lists from `mark_hits`."""
    indptr = offsets(_count(listed, len(split.user_ids)))
    return Sparse.ones(indptr, listed["item_index"].to_numpy(writable=True), split.catalogue.size)


def least_liked_rating(split: Split) -> float | None:
    """None where the training events have no ratings, or only one value."""
    scale = split.catalogue.scale
    return None if scale is None or scale.low == scale.high else scale.like


def kl_divergence(target: Sparse, actual: Sparse) -> np.ndarray:
    """Each row's KL(p || (1 - a) q + a p) in nats, p the target, q the actual (Steck 2018)."""
    p = target.values.astype(np.float64)
    q = paired_dots(actual, Sparse.identity(target.width), target)
    terms = p * np.log(p / ((1 - SMOOTHING) * q + SMOOTHING * p))
    return np.bincount(target.rows, terms, target.height).clip(min=0)


def _count(table: pl.DataFrame, n_users: int) -> np.ndarray:
    return np.bincount(table["row"].to_numpy(), minlength=n_users)


def _accuracy(split: Split, hits: pl.DataFrame, k: int) -> _Terms:
    """Precision and recall pool hits over users, as the paper's eq. 9 and 11 do."""
    n_users = len(split.user_ids)
    n_relevant, n_hits = _count(split.relevant, n_users), _count(hits, n_users)
    terms = {
        "ndcg": _ndcg(hits, n_relevant, k),
        "precision": (n_hits, np.full(n_users, float(k))),
        "recall": (n_hits, n_relevant),
        "user_recall": (n_hits / n_relevant, np.ones(n_users)),
    }
    if (least := least_liked_rating(split)) is not None:
        liked = split.relevant.filter(pl.col("rating") >= pl.lit(least, pl.Float32))
        liked_hits = hits.join(liked, on=["row", "item_index"], how="semi")
        terms["liked_ndcg"] = _ndcg(liked_hits, _count(liked, n_users), k)
    return terms


def _ndcg(hits: pl.DataFrame, n_relevant: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each user's NDCG, and whether they have any relevant item."""
    discounts = 1 / np.log2(hits["rank"].to_numpy() + 1.0)
    dcg = np.bincount(hits["row"].to_numpy(), discounts, len(n_relevant))
    ideal_lengths = n_relevant.clip(1, k)
    ideal_dcg = np.cumsum(1 / np.log2(np.arange(ideal_lengths.max()) + 2))[ideal_lengths - 1]
    return dcg / ideal_dcg, n_relevant > 0


def _errors(split: Split, listed: pl.DataFrame, ratings: pl.Series) -> _Terms:
    error = (pl.col("rating").cast(pl.Float64) - ratings).abs()
    rated, n_users = (
        split.relevant.with_columns(error=error).drop_nulls("rating"),
        len(split.user_ids),
    )

    def mean(table: pl.DataFrame, power: int = 1) -> tuple[np.ndarray, np.ndarray]:
        errors = table["error"].to_numpy() ** power
        return np.bincount(table["row"].to_numpy(), errors, n_users), _count(table, n_users)

    shown = rated.join(listed.filter("hit"), on=PAIR, how="semi", maintain_order="left")
    return {"mae": mean(rated), "listed_mae": mean(shown), "rmse": mean(rated, 2)}
