"""The sparse matrix that kernels take and return."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch, subkernel

_NO_INDICES, _NO_VALUES = np.empty(0, np.uint32), np.empty(0, np.float32)


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and where the last one ends."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=indptr[1:])
    return indptr


def kept_offsets(indptr: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The rows' offsets once only the entries marked in `keep` are left."""
    return indptr - (~keep).nonzero()[0].searchsorted(indptr)


def gather_rows(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of the chosen rows when laid end to end, and where their entries were."""
    starts = indptr[rows]
    lengths = indptr[1:][rows] - starts
    packed = offsets(lengths)
    return packed, np.arange(packed[-1]) + (starts - packed[:-1]).repeat(lengths)


class Sparse(NamedTuple):
    """A CSR matrix. A row's entries may come in any order; a product's come best first."""

    indptr: np.ndarray  # int64
    indices: np.ndarray  # uint32, which spares each lookup a test for negative indices
    values: np.ndarray  # float32
    width: int

    @staticmethod
    def empty(height: int, width: int) -> "Sparse":
        return Sparse(np.zeros(height + 1, np.int64), _NO_INDICES, _NO_VALUES, width)

    @staticmethod
    def ones(indptr: np.ndarray, indices: np.ndarray, width: int) -> "Sparse":
        return Sparse(indptr, indices, np.ones(len(indices), np.float32), width)

    @staticmethod
    def identity(size: int) -> "Sparse":
        if size == 1:
            return ONE
        return Sparse.ones(np.arange(size + 1), np.arange(size, dtype=np.uint32), size)

    @staticmethod
    def stack(blocks: Iterable["Sparse"]) -> "Sparse":
        """The blocks' rows, one block under the other."""
        parts = list(blocks)
        if len(parts) == 1:
            return parts[0]
        return Sparse(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].width,
        )

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> np.ndarray:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return np.arange(self.height).repeat(self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """The position of each entry in its row, from 0."""
        return np.arange(len(self.indices)) - self.indptr[:-1].repeat(self.lengths)

    def row_sums(self) -> np.ndarray:
        sums = np.zeros(self.height)
        _sum_rows(self.indptr, self.values, sums)
        return sums

    def column_sums(self) -> np.ndarray:
        sums = np.zeros(self.width)
        _sum_columns(self.indices, self.values, sums)
        return sums

    def column_counts(self) -> np.ndarray:
        cursors = np.zeros(self.width + 2, np.int64)
        count_ahead(self.indices, cursors)
        return np.diff(cursors[1:])

    def with_positions(self) -> "Sparse":
        """The same entries, valued by their `positions`."""
        positions = np.empty_like(self.values)
        _number_rows(self.indptr, positions)
        return self._replace(values=positions)

    def weighted(self, values: np.ndarray | float) -> "Sparse":
        """The same entries with other values."""
        filled = np.empty(len(self.indices), np.float32)
        filled[:] = values
        return Sparse(self.indptr, self.indices, filled, self.width)

    def scaled(self, by_row: np.ndarray) -> "Sparse":
        values = by_row.astype(np.float32).repeat(self.lengths)
        values *= self.values
        return self._replace(values=values)

    def shares(self) -> "Sparse":
        """Each row scaled to sum to one."""
        return self.weighted(self.values / self.row_sums().repeat(self.lengths))

    def take(self, rows: np.ndarray) -> "Sparse":
        if len(rows) == 1:
            start, stop = self.indptr.item(rows.item()), self.indptr.item(rows.item() + 1)
            own = self.indices[start:stop].copy(), self.values[start:stop].copy()
            return Sparse(np.array([0, stop - start]), *own, self.width)
        indptr, entries = gather_rows(self.indptr, rows)
        return Sparse(indptr, self.indices[entries], self.values[entries], self.width)

    def contains(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each (row, column) is an entry. The columns of each row must ascend."""
        asked = rows.astype(np.int64) * self.width + columns
        entries = np.append(self.rows * self.width + self.indices, np.iinfo(np.int64).max)
        return entries[np.searchsorted(entries, asked)] == asked

    def renumbered(self, numbers: np.ndarray) -> "Sparse":
        """With column c moved to `numbers[c]`, or dropped where that is 0."""
        moved = self._replace(indices=numbers[self.indices], width=int(numbers.max(initial=0)) + 1)
        return moved.where(moved.indices > 0)

    def where(self, keep: np.ndarray) -> "Sparse":
        """Only the entries marked in `keep`."""
        if np.count_nonzero(keep) == len(keep):
            return self
        indptr = kept_offsets(self.indptr, keep)
        return Sparse(indptr, self.indices[keep], self.values[keep], self.width)

    def plus(self, other: "Sparse") -> "Sparse":
        """Each row followed by the same row of `other`; a product adds up repeated columns."""
        interleaved = np.arange(2 * self.height).reshape(2, -1).T.ravel()
        both = Sparse.stack([self, other]).take(interleaved)
        return both._replace(indptr=both.indptr[::2].copy(), width=max(self.width, other.width))

    def with_rows(self, numbers: np.ndarray, others: "Sparse") -> "Sparse":
        """With `others` in place of the rows `numbers`, and as wide as they are."""
        order = np.arange(self.height)
        order[numbers] = self.height + np.arange(len(numbers))
        return Sparse.stack([self, others]).take(order)._replace(width=others.width)

    def transposed(self) -> "Sparse":
        indptr = np.zeros(self.width + 2, np.int64)
        indices, values = np.empty_like(self.indices), np.empty_like(self.values)
        _transpose(self, indptr, indices, values)
        return Sparse(indptr[:-1], indices, values, self.height)


# Its product with one row sums repeated columns and sorts them.
ONE = Sparse.ones(np.arange(2), np.zeros(1, np.uint32), 1)


@kernel
def _sum_rows(indptr: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for value in values[indptr[row] : indptr[row + 1]]:
            sums[row] += value


@kernel
def _sum_columns(indices: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for entry in range(len(indices)):
        sums[indices[entry]] += values[entry]


@kernel
def _number_rows(indptr: np.ndarray, positions: np.ndarray) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            positions[entry] = entry - indptr[row]


@subkernel
def prefetch_row(indices: np.ndarray, values: np.ndarray, start: int, stop: int) -> None:
    """Rows lie far apart in memory, so start reading the next while one is being worked on."""
    for entry in range(start, min(stop, start + 256), 16):
        prefetch(indices, entry)
        prefetch(values, entry)


@kernel
def count_ahead(keys: np.ndarray, cursors: np.ndarray) -> None:
    """Set `cursors[key + 1]` to the start of each key's run; filling the runs leaves offsets."""
    for key in keys:
        cursors[key + 2] += 1
    for key in range(1, len(cursors)):
        cursors[key] += cursors[key - 1]


@kernel
def _transpose(table: Sparse, cursors: np.ndarray, rows: np.ndarray, moved: np.ndarray) -> None:
    indptr, indices, values, _ = table
    count_ahead(indices, cursors)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            position = cursors[indices[entry] + 1]
            cursors[indices[entry] + 1] = position + 1
            rows[position], moved[position] = row, values[entry]
