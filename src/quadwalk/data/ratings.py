"""Ratings that are off the scale. They are named, and their events count as unrated."""

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.progress import log

Range = tuple[float, float]

# "A few" is this many ratings, or this share of them if that is more.
_FEW, _FEW_SHARE = 3, 0.01
_ENOUGH = 20  # fewer ratings than this show no scale
_LEAST_GAP = 5  # so that a 5 among many 1s is no stray


def accepted_range(counts: pl.DataFrame, stated: Range | None) -> Range:
    """The ratings to keep, from each distinct `rating` and its `count`. Says what is left out.

    With no stated scale, a stray is one of a few that lie further from the rest than the rest
    reach from zero: 45 beside 1 to 5, but not 10.
    """
    counts = counts.drop_nulls().sort("rating")
    total = int(counts["count"].sum())
    few = max(_FEW, int(_FEW_SHARE * total))
    low, high = stated or _usual_range(counts, few, total)
    low, high = pl.Series([low, high], dtype=pl.Float32)  # as ratings are held
    strays = counts.filter(~pl.col("rating").is_between(low, high))
    if number := int(strays["count"].sum()):
        values = ", ".join(f"{value:g}" for value in strays["rating"].head(5))
        what = f"{number:,} of the ratings {'is' if number == 1 else 'are'} off the scale"
        what += f" of {low:g} to {high:g} ({values}{', ...' * (len(strays) > 5)})"
        if stated and number > few:
            raise QuadwalkError(f"{what}; check --rating-scale (rating_scale= in Python)")
        log.warning(f"{what}: such events count as unrated. If that is wrong, give --rating-scale.")
    return low, high


def without_strays(ratings: pl.Series, stated: Range | None) -> pl.Series:
    low, high = accepted_range(ratings.rename("rating").value_counts(), stated)
    strays = ~ratings.is_between(low, high).fill_null(True)
    return ratings.set(strays, None) if strays.any() else ratings


def _usual_range(counts: pl.DataFrame, few: int, total: int) -> Range:
    values = counts["rating"]
    if total < _ENOUGH:
        return -float("inf"), float("inf")
    first, last = (
        counts["count"].cum_sum().search_sorted(n, "right") for n in (few, total - few - 1)
    )
    reach = max(_LEAST_GAP, abs(values[first]), abs(values[last]))
    while last + 1 < len(values) and values[last + 1] - values[last] <= max(reach, values[last]):
        last += 1
    while first and values[first] - values[first - 1] <= max(reach, -values[first]):
        first -= 1
    return values[first], values[last]
