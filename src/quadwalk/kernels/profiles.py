"""A history's profile, dotted with its candidates' sparse rows."""

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sparse import Sparse, prefetch_row
from quadwalk.kernels.threads import scratch

u64 = np.uint64


def profile_dots(
    start: Sparse, table: Sparse, rows: Sparse, pool: Pool, out: np.ndarray, signal: int
) -> None:
    """Set `out[user, signal]` to `start @ table` dotted with each candidate's row of `rows`."""
    _profile_dots(start, table, rows, pool, scratch("sums", table.width, np.float32), out, signal)


@kernel
def _profile_dots(
    start: Sparse,
    table: Sparse,
    rows: Sparse,
    pool: Pool,
    profile: np.ndarray,
    out: np.ndarray,
    signal: int,
) -> None:
    (indptr, columns, values, _), (items, sizes) = table, pool
    (row_indptr, row_columns, row_values, _), last = rows, len(start.indices) - 1
    for user in range(len(sizes)):
        history = range(start.indptr[user], start.indptr[user + 1] * (sizes[user] > 0))
        for entry in history:
            source, weight = start.indices[entry], start.values[entry]
            if weight != 0:
                ahead = start.indices[min(entry + 2, last)]
                prefetch_row(columns, values, indptr[ahead], indptr[ahead + 1])
                for step in range(u64(indptr[source]), u64(indptr[source + 1])):
                    profile[columns[step]] += weight * values[step]
        for position in range(sizes[user]):
            item, ahead = items[user, position], items[user, min(position + 4, sizes[user] - 1)]
            prefetch(row_indptr, np.int64(items[user, min(position + 12, sizes[user] - 1)]))
            prefetch_row(row_columns, row_values, row_indptr[ahead], row_indptr[ahead + 1])
            total = np.float32(0)
            for step in range(u64(row_indptr[item]), u64(row_indptr[item + 1])):
                total += row_values[step] * profile[row_columns[step]]
            out[user, signal, position] = total
        for entry in history:
            if start.values[entry] != 0:
                source = start.indices[entry]
                for step in range(u64(indptr[source]), u64(indptr[source + 1])):
                    profile[columns[step]] = 0
