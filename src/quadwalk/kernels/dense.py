"""Dense algebra in fixed blocks, so that results do not depend on the number of threads.

Call these inside `serial_blas`: the blocks use the cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from quadwalk.kernels.compiler import kernel, prefetch
from quadwalk.kernels.lanes import LANES, aligned, load, splat, store
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import finish, in_parallel, spans

_SMALL = 96  # rows of a matrix that NumPy inverts at once
_lock, _limit, _holders = threading.Lock(), ExitStack(), list[int]()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, as it rounds differently at each count.

    The limit is the whole process's, so of blocks that overlap only the last may lift it.
    """
    import scipy.linalg  # noqa: F401  (its own BLAS must be loaded to be limited)
    from threadpoolctl import threadpool_limits

    with _lock:
        _limit.enter_context(threadpool_limits(1, "blas"))
        _holders.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(threading.get_ident())
            if not _holders:
                _limit.close()


def matmul(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    result = np.empty((len(left), right.shape[1]), np.float32) if out is None else out
    blocks = [slice(*span) for span in spans(len(left), max(256, len(left) // 16))]
    finish(in_parallel(lambda rows: np.matmul(left[rows], right, out=result[rows]), blocks))
    return result


def column_products(tall: np.ndarray) -> np.ndarray:
    """`tall.T @ tall`"""
    blocks = [tall[start:stop] for start, stop in spans(len(tall), 4096)]
    total = np.zeros((tall.shape[1],) * 2)
    for part in in_parallel(lambda block: block.T @ block, blocks):
        total += part
    return total


def invert(matrix: np.ndarray) -> None:
    """Invert a symmetric positive-definite matrix in place, by the Schur complement of a half.

    SciPy's inverse holds the GIL, and with it a fit on Online Retail takes 40% longer.
    """
    if len(matrix) <= _SMALL:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    first, corner, second = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    invert(first)
    solved = matmul(first, corner)
    second -= matmul(corner.T, solved)
    invert(second)
    np.negative(matmul(solved, second), out=corner)
    first -= matmul(corner, solved.T)
    matrix[half:, :half] = corner.T


def times_dense(table: Sparse, dense: np.ndarray) -> np.ndarray:
    """`table @ dense`, whose rows are whole lanes."""
    out = aligned(table.height, dense.shape[1])
    _times_dense(table, dense, out)
    return out


@kernel
def _times_dense(table: Sparse, dense: np.ndarray, out: np.ndarray) -> None:
    indptr, indices, values, _ = table
    last, width = np.uint64(len(indices) - 1), dense.shape[1]
    for column in range(0, width, LANES):
        for row in range(len(out)):
            one, other = splat(0), splat(0)  # two chains hide the latency of an addition
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                prefetch(dense, width * indices[min(entry + np.uint64(24), last)] + column)
                one, other = other, one + values[entry] * load(dense, (indices[entry], column))
            store(out, (row, column), one + other)


def gram(table: Sparse) -> np.ndarray:
    """`table.T @ table`, dense."""
    columns, out = table.transposed(), aligned(table.width, table.width)
    finish(in_parallel(lambda span: _gram(columns, table, out, *span), spans(table.width, 16)))
    return out


@kernel
def _gram(columns: Sparse, table: Sparse, out: np.ndarray, start: int, stop: int) -> None:
    indptr, indices, values, _ = table
    for column in range(start, stop):
        total = out[column]
        for link in range(columns.indptr[column], columns.indptr[column + 1]):
            row, weight = columns.indices[link], columns.values[link]
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total[indices[entry]] += weight * values[entry]


def random_axes(width: int, rank: int) -> np.ndarray:
    """A first guess for `principal_axes`, always the same."""
    axes = np.random.default_rng(0).random(dtype=np.float32, out=aligned(width, rank))
    axes -= 0.5
    return axes


def principal_axes(table: Sparse, axes: np.ndarray, sweeps: int, powers: int) -> np.ndarray:
    """The leading right singular vectors of `table`, by subspace iteration from `axes`.

    Each sweep multiplies by (table.T @ table) ** powers. `axes`, in whole lanes, change in place.
    """
    columns = table.transposed()

    def iterate(span: tuple[int, int]) -> None:
        # A strip of the axes fits the cache where all of them would not.
        strip, image = aligned(table.width, LANES), aligned(table.height, LANES)
        strip[:] = axes[:, slice(*span)]
        for _ in range(powers):
            _times_dense(table, strip, image)
            _times_dense(columns, image, strip)
        axes[:, slice(*span)] = strip

    for _ in range(sweeps):
        finish(in_parallel(iterate, spans(axes.shape[1], LANES)))
        eigenvalues, rotation = np.linalg.eigh(column_products(axes))
        # Directions that hold only rounding error become zero.
        lengths = np.sqrt(np.where(eigenvalues > 1e-10 * eigenvalues[-1], eigenvalues, np.inf))
        matmul(axes, (rotation / lengths)[:, ::-1].astype(np.float32), out=axes)
    return axes
