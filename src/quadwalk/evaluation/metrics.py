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
}


class Ratio(NamedTuple):
    """A metric as sum(numerator) / sum(denominator), kept per user for confidence intervals."""

    numerator: np.ndarray  # (n_users,)
    denominator: np.ndarray  # (n_users,)

    @property
    def value(self) -> float:
        return float(self.numerator.sum() / self.denominator.sum())


@dataclass(frozen=True)
class Scores:
    """One recommender's metrics on one split. Those that the data cannot give are left out."""

    users: np.ndarray  # (n_users,) indices in the training data
    ratios: dict[str, Ratio]  # `rmse` holds the mean squared error
    coverage: float

    @property
    def values(self) -> dict[str, float]:
        values = {name: ratio.value for name, ratio in self.ratios.items()}
        if "rmse" in values:
            values["rmse"] **= 0.5
        return values | {"coverage": self.coverage}


def measure(split: Split, lists: pl.DataFrame, k: int, ratings: pl.Series | None = None) -> Scores:
    """Score any recommender's lists (user, rank, item) and its rating for each row of `test`.

    A user with no list scores zero.
    """
    listed, size = mark_hits(split, lists, k), len(split.users)
    rows, items = listed["row"].to_numpy(), listed["item_index"].to_numpy()
    lengths, catalogue = np.bincount(rows, minlength=size), split.catalogue
    self_information = np.log2(catalogue.users / np.maximum(catalogue.degree[items], 1))
    list_shares = list_category_shares(split, listed)
    ratios = _accuracy(split, listed.filter("hit"), k) | {
        "novelty": Ratio(np.bincount(rows, self_information, size), lengths),
        "miscalibration": Ratio(
            kl_divergence(split.category_shares, list_shares), split.category_shares.lengths > 0
        ),
    }
    if ratings is not None:
        ratios |= _errors(split, listed, ratings)
    known = {name: ratio for name, ratio in ratios.items() if ratio.denominator.any()}
    return Scores(split.users, known, listed["item_index"].n_unique() / catalogue.size)


def mark_hits(split: Split, lists: pl.DataFrame, k: int) -> pl.DataFrame:
    """The first `k` of each scored user's list, with indices, and `hit` on relevant items."""
    top = lists.select("user", "rank", "item").filter(pl.col("rank") <= k)
    hidden = split.relevant.select("row", "item_index", hit=True)
    listed = (
        split.with_indices(top)
        .drop_nulls("item_index")
        .join(hidden, on=["row", "item_index"], how="left")
    )
    distinct = listed.sort("row", "rank").unique(
        ["row", "item_index"], keep="first", maintain_order=True
    )
    return distinct.with_columns(pl.col("hit").fill_null(False))


def list_category_shares(split: Split, listed: pl.DataFrame) -> Sparse:
    """Shape (n_users, n_categories): the category distribution of each list from `mark_hits`."""
    indptr = offsets(np.bincount(listed["row"], minlength=len(split.users)))
    items = listed["item_index"].to_numpy(writable=True)
    return split.catalogue.mix(Sparse.ones(indptr, items, split.catalogue.size))


def kl_divergence(target: Sparse, actual: Sparse) -> np.ndarray:
    """Each row's KL(p || (1 - a) q + a p) in nats, p the target, q the actual (Steck 2018)."""
    p = target.values.astype(np.float64)
    q = paired_dots(actual, Sparse.identity(target.width), target)
    terms = p * np.log(p / ((1 - SMOOTHING) * q + SMOOTHING * p))
    return np.bincount(target.rows, terms, target.height).clip(min=0)


def _accuracy(split: Split, found: pl.DataFrame, k: int) -> dict[str, Ratio]:
    """Precision and recall pool hits over users, as the paper's eq. 9 and 11 do."""
    size = len(split.users)
    n_relevant, ones = np.bincount(split.relevant["row"]), np.ones(size)
    hits = np.bincount(found["row"], minlength=size)
    dcg = np.bincount(found["row"], 1 / np.log2(found["rank"].to_numpy() + 1.0), size)
    ideal_dcg = np.cumsum(1 / np.log2(np.arange(n_relevant.max()) + 2))[
        np.minimum(n_relevant, k) - 1
    ]
    return {
        "ndcg": Ratio(dcg / ideal_dcg, ones),
        "precision": Ratio(hits, k * ones),
        "recall": Ratio(hits, n_relevant),
        "user_recall": Ratio(hits / n_relevant, ones),
    }


def _errors(split: Split, listed: pl.DataFrame, ratings: pl.Series) -> dict[str, Ratio]:
    error = (pl.col("rating").cast(pl.Float64) - ratings).abs()
    rated = split.relevant.with_columns(error=error).drop_nulls("rating")

    def mean(table: pl.DataFrame, power: int = 1) -> Ratio:
        rows, size = table["row"].to_numpy(), len(split.users)
        errors = table["error"].to_numpy() ** power
        return Ratio(np.bincount(rows, errors, size), np.bincount(rows, minlength=size))

    shown = rated.join(listed.filter("hit"), on=PAIR, how="semi", maintain_order="left")
    return {"mae": mean(rated), "listed_mae": mean(shown), "rmse": mean(rated, 2)}
