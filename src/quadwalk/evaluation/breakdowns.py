"""Breakdowns of a comparison's first split by user, by item and by category."""

from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.catalogue import number_categories
from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.metrics import list_category_shares
from quadwalk.evaluation.splits import Split, interaction_table

_LENGTH_GROUPS, _POPULARITY_GROUPS = 5, 4
_CATEGORIES, _EXAMPLES, _EXAMPLE_ITEMS = 12, 3, 10


def by_history_length(comparison: Comparison) -> pl.DataFrame:
    """Mean NDCG in groups of users of about equal size: method, group, users, ndcg."""
    groups = _grouped(comparison.first_split.histories.links.lengths, _LENGTH_GROUPS)
    return pl.concat(
        groups.with_columns(ndcg=comparison.scores[config][0].ratios["ndcg"].numerator)
        .group_by("least", "group")
        .agg(pl.mean("ndcg"), users=pl.len())
        .sort("least")
        .select(pl.lit(config.label).alias("method"), "group", "users", "ndcg")
        for config in comparison.lists
    )


def by_item_popularity(comparison: Comparison) -> pl.DataFrame:
    """Recall in groups of hidden items, from rare to popular: method, group, pairs, recall."""
    split = comparison.first_split
    degrees = pl.Series(split.catalogue.degree).gather(split.relevant["item_index"]).fill_null(0)
    relevant = split.relevant.hstack(_grouped(degrees.to_numpy(), _POPULARITY_GROUPS))
    return pl.concat(
        relevant.join(listed, on=["row", "item_index"], how="left")
        .group_by("least", "group")
        .agg(recall=pl.col("hit").fill_null(False).mean(), pairs=pl.len())
        .sort("least")
        .select(pl.lit(config.label).alias("method"), "group", "pairs", "recall")
        for config, listed in comparison.lists.items()
    )


def category_mix(comparison: Comparison) -> pl.DataFrame:
    """The mean user's largest categories: their shares of the history and of each method's list."""
    split = comparison.first_split
    names = number_categories(split.train.items)[0]
    mixes = {"Histories": split.category_shares} | {
        config.label: list_category_shares(split, listed)
        for config, listed in comparison.lists.items()
    }
    shares = {
        label: mix.column_sums() / max(np.count_nonzero(mix.lengths), 1)
        for label, mix in mixes.items()
    }
    table = pl.DataFrame({"Category": names, **shares})
    return table.sort("Histories", descending=True, maintain_order=True).head(_CATEGORIES)


def examples(comparison: Comparison) -> list[dict[str, Any]]:
    """Users with a short, a median and a long history, chosen without a look at their lists."""
    split = comparison.first_split
    lengths = split.histories.links.lengths
    places = (np.arange(1, _EXAMPLES + 1) * len(lengths)) // (_EXAMPLES + 1)
    shown = []
    for row in dict.fromkeys(np.argsort(lengths, kind="stable")[places].tolist()):
        history = split.histories.row(row)
        newest = interaction_table(history).with_columns(item_index="item", time=history.time)
        newest = newest.sort("time", descending=True, maintain_order=True).drop("item")
        hidden = split.relevant.filter(row=row)
        columns = {
            f"History ({len(newest):,})": newest.with_columns(
                item=split.train.items["item"].gather(newest["item_index"])
            ),
            f"Hidden ({len(hidden):,})": hidden,
            **{config.label: listed.filter(row=row) for config, listed in comparison.lists.items()},
        }
        described = {label: _described(split, table) for label, table in columns.items()}
        shown.append({"user": split.user_ids[row], "columns": described})
    return shown


def _described(split: Split, table: pl.DataFrame) -> list[dict[str, Any]]:
    top = table.head(_EXAMPLE_ITEMS)
    return top.join(split.train.items, on="item", how="left", maintain_order="left").to_dicts()


def _grouped(counts: np.ndarray, groups: int) -> pl.DataFrame:
    """For each count, its group's `least` member and its name. Equal counts share a group."""
    starts = np.unique(np.quantile(counts, np.arange(groups) / groups, method="higher"))
    count = pl.col("count")
    least, most = count.min().over("place"), count.max().over("place")
    table = pl.DataFrame({"count": counts, "place": np.searchsorted(starts, counts, "right")})
    name = pl.when(least < most).then(pl.format("{}-{}", least, most))
    return table.select(least=least, group=name.otherwise(least.cast(pl.String)))
