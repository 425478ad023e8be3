"""Breakdowns of a comparison's first split by user, by item and by category."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.descriptions import category_sources
from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.metrics import list_matrix
from quadwalk.evaluation.splits import interaction_table
from quadwalk.kernels.product import product

# How much the report shows: more is more complete, and harder to take in.
_LENGTH_GROUPS, _POPULARITY_GROUPS = 5, 4
_CATEGORY_COLUMNS, _CATEGORIES = 6, 8
_EXAMPLES, _EXAMPLE_ITEMS, _EXAMPLE_CATEGORIES = 3, 10, 3


class ExampleUser(NamedTuple):
    """Items are rows of the items table, with any `rating`; `hit` and `found_by` mark the hits."""

    user: str
    history: list[dict[str, Any]]
    history_length: int
    is_ordered: bool  # whether times order the history
    hidden: list[dict[str, Any]]
    hidden_length: int
    lists: dict[str, list[dict[str, Any]]]


def by_history_length(comparison: Comparison) -> pl.DataFrame:
    """The lead metric in groups of users of about equal size: method, group, users, value."""
    ratios = {c: comparison.scores[c][0].ratios[comparison.lead_metric] for c in comparison.lists}
    scored = next(iter(ratios.values())).denominator > 0
    groups = _grouped(comparison.first_split.histories.links.lengths[scored], _LENGTH_GROUPS)
    return pl.concat(
        groups.with_columns(value=ratio.numerator[scored])
        .group_by("least", "group")
        .agg(pl.mean("value"), users=pl.len())
        .sort("least")
        .select(pl.lit(config.label).alias("method"), "group", "users", "value")
        for config, ratio in ratios.items()
    )


def by_item_popularity(comparison: Comparison) -> pl.DataFrame:
    """Recall in groups of hidden items, from rare to popular: method, group, pairs, value."""
    split = comparison.first_split
    degrees = pl.Series(split.catalogue.degree).gather(split.relevant["item_index"]).fill_null(0)
    relevant = split.relevant.hstack(_grouped(degrees.to_numpy(), _POPULARITY_GROUPS))
    return pl.concat(
        relevant.join(listed, on=["row", "item_index"], how="left")
        .group_by("least", "group")
        .agg(value=pl.col("hit").fill_null(False).mean(), pairs=pl.len())
        .sort("least")
        .select(pl.lit(config.label).alias("method"), "group", "pairs", "value")
        for config, listed in comparison.lists.items()
    )


def category_mix(comparison: Comparison) -> dict[str, pl.DataFrame]:
    """By column of the items file: its largest categories' mean shares of histories and lists."""
    split = comparison.first_split
    owned = {"Carts" if split.together else "Histories": split.histories.links.weighted(1)}
    matrices = owned | {c.label: list_matrix(split, rows) for c, rows in comparison.lists.items()}
    sources = category_sources(split.train.items, split.train.category_sources)
    categories, tables = split.catalogue.categories, {}
    for column in sources["column"].unique().sort():
        in_column = (sources["column"] == column).to_numpy()
        # Shape (n_items, n_categories): an item has one vote in each column.
        votes, shares = categories.where(in_column[categories.indices]).shares(), {}
        for label, matrix in matrices.items():
            mix = product(matrix, votes).shares()
            shares[label] = mix.column_sums() / max(np.count_nonzero(mix.lengths), 1)
        table = pl.DataFrame({"Category": sources["value"], **shares}).filter(
            pl.max_horizontal(*shares) > 0
        )
        if len(table):
            tables[column] = table.sort(*owned, descending=True, maintain_order=True)
    broadest = sorted(tables, key=lambda column: len(tables[column]))[:_CATEGORY_COLUMNS]
    return {column: tables[column].head(_CATEGORIES) for column in broadest}


def examples(comparison: Comparison) -> list[ExampleUser]:
    """Users with a short, a median and a long history, chosen without a look at their lists."""
    lengths = comparison.first_split.histories.links.lengths
    places = (np.arange(1, _EXAMPLES + 1) * len(lengths)) // (_EXAMPLES + 1)
    rows = dict.fromkeys(np.argsort(lengths, kind="stable")[places].tolist())
    return [_example(comparison, row) for row in rows]


def _example(comparison: Comparison, row: int) -> ExampleUser:
    split = comparison.first_split
    items = split.train.items.select("item", "title", "categories")
    sizes = dict(items["categories"].explode().drop_nulls().value_counts().rows())

    def described(table: pl.DataFrame) -> list[dict[str, Any]]:
        top = table.head(_EXAMPLE_ITEMS)
        entries = top.join(items, on="item", how="left", maintain_order="left").to_dicts()
        for entry in entries:  # the rarest categories say most about an item
            names = sorted(entry["categories"] or [], key=sizes.__getitem__)
            entry["categories"] = names[:_EXAMPLE_CATEGORIES]
        return entries

    edges = split.histories.row(row)
    history = (
        interaction_table(edges)
        .with_columns(item=items["item"].gather(edges.links.indices), time=edges.time)
        .sort("time", descending=True, maintain_order=True)
    )
    lists = {config.label: listed.filter(row=row) for config, listed in comparison.lists.items()}
    hits = pl.concat(
        listed.filter("hit").select("item", found_by=pl.lit(label))
        for label, listed in lists.items()
    )
    hidden = (
        split.relevant.filter(row=row)
        .join(hits.group_by("item").agg("found_by"), on="item", how="left", maintain_order="left")
        .with_columns(hit=pl.col("found_by").is_not_null())
        .sort("hit", "rating", descending=True, nulls_last=True, maintain_order=True)
    )
    return ExampleUser(
        user=split.user_ids[row],
        history=described(history),
        history_length=len(history),
        is_ordered=history["time"].n_unique() > 1,
        hidden=described(hidden),
        hidden_length=len(hidden),
        lists={label: described(listed) for label, listed in lists.items()},
    )


def _grouped(counts: np.ndarray, groups: int) -> pl.DataFrame:
    """For each count, its group's `least` member and its name. Equal counts share a group."""
    starts = np.unique(np.quantile(counts, np.arange(groups) / groups, method="higher"))
    count = pl.col("count")
    least, most = count.min().over("place"), count.max().over("place")
    table = pl.DataFrame({"count": counts, "place": np.searchsorted(starts, counts, "right")})
    name = pl.when(least < most).then(pl.format("{}-{}", least, most))
    return table.select(least=least, group=name.otherwise(least.cast(pl.String)))
