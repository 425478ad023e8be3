"""Which items a list may hold, and choosing the best of those."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import ONE, Sparse


class Criteria(NamedTuple):
    """What a request asks of the lists for a block of users."""

    mask: np.ndarray  # (n_items,) bool: whether the item may be listed
    excluded: Sparse  # (n_users, n_items): items kept out of that user's list alone
    weights: np.ndarray | None = None  # (n_items,) float32, above 0: they multiply the scores
    viewing: tuple[int, ...] = ()  # the items on the current page
    repeats: bool | None = None  # whether the user's own items compete; None: as at the fit
    user_features: Sparse | None = None  # (n_users, n_features), from `Recommender.user_features`
    exact: bool = True  # if not, the list is a shortlist, and its far end may miss an item

    @staticmethod
    def allowing_all(n_items: int) -> "Criteria":
        """For one list."""
        return Criteria(np.ones(n_items, np.bool_), Sparse.empty(1, n_items))

    def for_rows(self, rows: np.ndarray) -> "Criteria":
        features = None if self.user_features is None else self.user_features.take(rows)
        return self._replace(excluded=self.excluded.take(rows), user_features=features)

    def top_k(self, start: Sparse, table: Sparse, k: int) -> Sparse:
        """The best `k` eligible items in each row of `start @ table`."""
        return product(
            start, table, k, mask=self.mask, weights=self.weights, excluded=self.excluded
        )

    def without(self, items: np.ndarray) -> "Criteria":
        """For one list, with `items` excluded too."""
        excluded = np.concatenate([self.excluded.indices, items])
        return self._replace(excluded=single(excluded, self.excluded.width))

    def best(self, rows: Sparse, k: int) -> Sparse:
        """One list: the best `k` eligible items in the sum of `rows`.

        Unlike `top_k`, it reads the mask and the weights only at the items of `rows`.
        """
        keep = self.mask[rows.indices] & (rows.values > 0)
        items, scores = rows.indices[keep], rows.values[keep]
        if self.weights is not None:
            scores = scores * self.weights[items]
        row = Sparse(np.array([0, len(items)]), items, scores, rows.width)
        return product(ONE, row, k, excluded=self.excluded)

    def is_settled(self, best: Sparse, k: int, ceiling: float) -> bool:
        """Whether no item whose unweighted score is below `ceiling` could enter the list `best`."""
        largest = 1 if self.weights is None else self.weights.max()
        return len(best.values) == k and (not k or best.values[-1] >= ceiling * largest)


def joined(tables: list[Sparse]) -> Sparse:
    """One row with the entries of all the rows of `tables`; a column may come many times."""
    columns = np.concatenate([table.indices for table in tables])
    values = np.concatenate([table.values for table in tables])
    return Sparse(np.array([0, len(columns)]), columns, values, tables[0].width)


def single(columns: np.ndarray, width: int) -> Sparse:
    """One row with a 1 in each of `columns`."""
    return Sparse.ones(np.array([0, len(columns)]), np.array(columns, np.uint32), width)


def relative(row: Sparse) -> Sparse:
    """Scaled so that the largest value is 1."""
    return row._replace(values=row.values / row.values.max(initial=1e-30))
