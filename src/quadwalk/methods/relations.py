"""Why an item is listed beside the items that were asked about."""

from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["users", "baskets", "category", "text", "popular"]


class Relation(NamedTuple):
    """What the two items share: users, baskets, a category or text. "popular" is nothing."""

    kind: Kind
    source: int = -1  # the asked item that did most for the listed one
    category: int = -1  # if that is the kind


def strongest(kind: Kind, items: np.ndarray, values: np.ndarray) -> list[Relation]:
    """For each row of `values`, shaped (n_listed, n_items), the one of `items` with the largest."""
    sources, reached = items[values.argmax(axis=1)].tolist(), values.max(axis=1) > 0
    return [
        Relation(kind, source) if found else Relation("popular")
        for source, found in zip(sources, reached, strict=True)
    ]
