"""Why an item is listed beside the items that were asked about."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from quadwalk.kernels.lists import contributions
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.criteria import single

Kind = Literal["users", "baskets", "alternatives", "category", "text", "popular"]


class Relation(NamedTuple):
    """What the two items share: users, baskets, a category or text.

    "alternatives" means that it goes with items like the source, and "popular" means nothing.
    """

    kind: Kind
    source: int = -1  # the asked item that did most for the listed one
    category: int = -1  # if that is the kind


def values_at(rows: Sparse, columns: np.ndarray) -> np.ndarray:
    """(n_columns, n_rows): the values of `rows` in these distinct columns."""
    return contributions(single(np.arange(rows.height), rows.height), rows, columns)


def strongest(terms: Mapping[Kind, np.ndarray], items: np.ndarray) -> list[Relation]:
    """For each listed item, its largest term. Each array is (n_listed, len(items))."""
    kinds, values = list(terms), np.hstack(list(terms.values()))
    return [
        Relation(kinds[best // len(items)], int(items[best % len(items)]))
        if row[best] > 0
        else Relation("popular")
        for row, best in zip(values, values.argmax(axis=1).tolist(), strict=True)
    ]
