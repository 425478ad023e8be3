"""What is measured of a set of lists and of predicted ratings."""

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
    """A measure as sum(above) / sum(below), with an entry for each user."""

    above: np.ndarray
    below: np.ndarray

    @property
    def value(self) -> float:
        return float(self.above.sum() / self.below.sum())


@dataclass(frozen=True)
class Scores:
    """One recommender's measures on one split. Those that the data cannot give are left out."""

    users: np.ndarray
    ratios: dict[str, Ratio]  # that of `rmse` is its square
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
    rows, numbers = listed["row"].to_numpy(), listed["number"].to_numpy()
    lengths, catalogue = np.bincount(rows, minlength=size), split.catalogue
    rarity = np.log2(catalogue.users / np.maximum(catalogue.degree[numbers], 1))
    offered = list_mixes(split, listed)
    ratios = _accuracy(split, listed.filter("hit"), k) | {
        "novelty": Ratio(np.bincount(rows, rarity, size), lengths),
        "miscalibration": Ratio(divergence(split.mixes, offered), split.mixes.lengths > 0),
    }
    if ratings is not None:
        ratios |= _errors(split, listed, ratings)
    known = {name: ratio for name, ratio in ratios.items() if ratio.below.any()}
    return Scores(split.users, known, listed["number"].n_unique() / catalogue.size)


def mark_hits(split: Split, lists: pl.DataFrame, k: int) -> pl.DataFrame:
    """The first `k` of each scored user's list, numbered, with `hit` where the item was hidden."""
    top = lists.select("user", "rank", "item").filter(pl.col("rank") <= k)
    hidden = split.wanted.select("row", "number", hit=True)
    listed = split.number(top).drop_nulls("number").join(hidden, on=["row", "number"], how="left")
    distinct = listed.sort("row", "rank").unique(
        ["row", "number"], keep="first", maintain_order=True
    )
    return distinct.with_columns(pl.col("hit").fill_null(False))


def list_mixes(split: Split, listed: pl.DataFrame) -> Sparse:
    """The category shares of each user's marked list."""
    indptr = offsets(np.bincount(listed["row"], minlength=len(split.users)))
    numbers = listed["number"].to_numpy(writable=True)
    return split.catalogue.mix(Sparse.ones(indptr, numbers, split.catalogue.size))


def divergence(wanted: Sparse, offered: Sparse) -> np.ndarray:
    """Each row's KL(p || (1 - a) q + a p) in nats, p wanted and q offered (Steck 2018)."""
    p = wanted.values.astype(np.float64)
    q = paired_dots(offered, Sparse.identity(wanted.width), wanted)
    terms = p * np.log(p / ((1 - SMOOTHING) * q + SMOOTHING * p))
    return np.bincount(wanted.rows, terms, wanted.height).clip(min=0)


def _accuracy(split: Split, found: pl.DataFrame, k: int) -> dict[str, Ratio]:
    """Precision and recall pool hits over users, as the paper's eq. 9 and 11 do."""
    size = len(split.users)
    wanted, each = np.bincount(split.wanted["row"]), np.ones(size)
    hits = np.bincount(found["row"], minlength=size)
    gain = np.bincount(found["row"], 1 / np.log2(found["rank"].to_numpy() + 1.0), size)
    perfect = np.cumsum(1 / np.log2(np.arange(wanted.max()) + 2))[np.minimum(wanted, k) - 1]
    return {
        "ndcg": Ratio(gain / perfect, each),
        "precision": Ratio(hits, k * each),
        "recall": Ratio(hits, wanted),
        "user_recall": Ratio(hits / wanted, each),
    }


def _errors(split: Split, listed: pl.DataFrame, ratings: pl.Series) -> dict[str, Ratio]:
    error = (pl.col("rating").cast(pl.Float64) - ratings).abs()
    rated = split.wanted.with_columns(error=error).drop_nulls("rating")

    def mean(table: pl.DataFrame, power: int = 1) -> Ratio:
        rows, size = table["row"].to_numpy(), len(split.users)
        errors = table["error"].to_numpy() ** power
        return Ratio(np.bincount(rows, errors, size), np.bincount(rows, minlength=size))

    shown = rated.join(listed.filter("hit"), on=PAIR, how="semi", maintain_order="left")
    return {"mae": mean(rated), "listed_mae": mean(shown), "rmse": mean(rated, 2)}
