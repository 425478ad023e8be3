"""The item side of the graph, which is all that scoring a history needs of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.data.schema import ITEM_COLUMNS
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse, offsets


class RatingScale(NamedTuple):
    low: float
    high: float
    mean: float
    spread: float  # the standard deviation

    @staticmethod
    def of(ratings: np.ndarray) -> "RatingScale | None":
        given = ratings[~np.isnan(ratings)]
        if len(given) == 0:
            return None
        moments = given.mean(dtype=np.float64), given.std(dtype=np.float64)
        return RatingScale(*map(float, (given.min(), given.max(), *moments)))

    @property
    def _nominal_low(self) -> float:
        """Data that happens to hold only fours and fives is still on a scale from 1."""
        return min(self.low, 1.0)

    @property
    def dislike(self) -> float:
        """The highest rating that is a dislike: in the lowest third, and well below the usual.

        Where there are only two ratings, the lower is a dislike however common it is.
        """
        if not self.spread:
            return -np.inf
        two_valued = self.spread**2 > 0.999 * (self.high - self.mean) * (self.mean - self.low)
        unusual = self.low if two_valued else self.mean - self.spread
        return min((2 * self._nominal_low + self.high) / 3, unusual)

    @property
    def like(self) -> float:
        """The lowest rating that is a like: the top 30% of the scale."""
        return self.high - 0.3 * (self.high - self._nominal_low)

    @property
    def shift(self) -> float:
        """What walks add to a rating to make it positive: 0 to 4 becomes 1 to 5."""
        return 0.0 if self.low > 0 else ((self.high - self.low) / 4 or 1.0) - self.low


def item_attributes(items: pl.DataFrame) -> pl.DataFrame:
    """An items table as `Catalogue.attributes` holds it."""
    description = pl.col("description") if "description" in items else pl.lit(None)
    others = pl.exclude(*ITEM_COLUMNS)
    return items.select("title", description.cast(pl.String).alias("description"), others)


def number_categories(
    items: pl.DataFrame, known: pl.Series | None = None
) -> tuple[pl.Series, Sparse]:
    """The category names, ascending after any `known` ones, and each item's places among them."""
    lengths = items["categories"].list.len()
    flat = items["categories"].filter(lengths > 0).explode().drop_nulls()
    names = flat.unique().sort().rename("category")
    if known is not None:
        names = pl.concat([known, names]).unique(maintain_order=True)
    places = flat.cast(pl.Enum(names)).to_physical().cast(pl.UInt32).to_numpy(writable=True)
    return names, Sparse.ones(offsets(lengths.to_numpy()), places, len(names))


@dataclass(frozen=True)
class Catalogue:
    degree: np.ndarray  # how many users have touched each item
    item_bias: np.ndarray  # each item's mean rating less everyone's, shrunk where ratings are few
    categories: Sparse  # items by categories
    users: int  # how many users and guest baskets have touched any
    scale: RatingScale | None
    now: float | None  # the time of the latest event, if times tell events apart
    repeats: bool  # whether a list may hold what the user has already had
    guests: int = 0  # how many of `users` are guest baskets
    # A row for each item: title, description, then the other attributes.
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    category_columns: tuple[str, ...] = ()  # the source column of each category

    @property
    def size(self) -> int:
        return len(self.degree)

    @cached_property
    def by_popularity(self) -> np.ndarray:
        return np.argsort(-self.degree, kind="stable").astype(np.uint32)

    @cached_property
    def popularity(self) -> np.ndarray:
        """The share of users who have touched each item."""
        return (self.degree / max(self.users, 1)).astype(np.float32)

    @cached_property
    def log_degree(self) -> np.ndarray:
        """log(degree + 2), which is above 0 for every item."""
        return np.log(self.degree + 2)

    @cached_property
    def category_shares(self) -> Sparse:
        return self.categories.shares()

    def mix(self, links: Sparse) -> Sparse:
        """Each row's category shares, largest first: an item splits one vote among its own."""
        return product(links.weighted(1), self.category_shares).shares()

    def tastes(self, histories: Histories) -> Sparse:
        """The histories without the items that their users disliked."""
        if self.scale is None:
            return histories.links
        return histories.links.where(~(histories.rating <= self.scale.dislike))

    def excluded(self, histories: Histories) -> Sparse:
        """The items that each user must not be offered."""
        if self.repeats:
            return Sparse.empty(histories.height, self.size)
        return histories.links.where(histories.seen)

    def weights(self, histories: Histories) -> Sparse:
        """The paper's r(u,i), always positive. An unrated edge counts as a mean rating."""
        links, scale = histories.links, self.scale
        if scale is None:
            return links
        stars = np.clip(histories.rating, scale.low, scale.high) + scale.shift
        return links.weighted(
            np.where(np.isnan(stars), links.values * (scale.mean + scale.shift), stars)
        )
