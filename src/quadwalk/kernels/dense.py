"""Dense algebra in fixed blocks, so that results do not depend on the number of threads.

Call these with BLAS held to one thread: the blocks use the cores.
"""

import numpy as np

from quadwalk.kernels.compiler import kernel, vector_kernel
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import finish, in_parallel, spans

_SMALL = 128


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
    """Invert a symmetric positive-definite matrix in place, half by half (Schur complements)."""
    if len(matrix) <= _SMALL:
        matrix[:] = np.linalg.inv(matrix)
        return
    half = len(matrix) // 2
    top, side, bottom = matrix[:half, :half], matrix[:half, half:], matrix[half:, half:]
    invert(top)
    bridge = matmul(top, side)
    bottom -= matmul(side.T, bridge)
    invert(bottom)
    np.negative(matmul(bridge, bottom), out=side)
    top -= matmul(side, bridge.T)
    matrix[half:, :half] = side.T


def times_dense(table: Sparse, dense: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`table @ dense`, written to `out`."""
    finish(
        in_parallel(lambda span: _times_dense(table, dense, out, *span), spans(table.height, 1024))
    )
    return out


@vector_kernel
def _times_dense(table: Sparse, dense: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    indptr, indices, values, _ = table
    for row in range(start, stop):
        total, last = out[row], indptr[row + 1] - 1
        for column in range(len(total)):
            total[column] = 0
        # Four rows at a time keep more reads from memory under way.
        for entry in range(indptr[row], last + 1, 4):
            b, c, d = min(entry + 1, last), min(entry + 2, last), min(entry + 3, last)
            wa, wb = values[entry], values[b] * np.float32(b > entry)
            wc, wd = values[c] * np.float32(c > b), values[d] * np.float32(d > c)
            ia, ib, ic, id_ = indices[entry], indices[b], indices[c], indices[d]
            for column in range(len(total)):
                near = wa * dense[ia, column] + wb * dense[ib, column]
                total[column] += near + wc * dense[ic, column] + wd * dense[id_, column]


def gram(table: Sparse) -> np.ndarray:
    """`table.T @ table`, dense."""
    columns, out = table.transposed(), np.zeros((table.width, table.width), np.float32)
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


def principal_axes(table: Sparse, guess: np.ndarray, sweeps: int) -> np.ndarray:
    """The leading right singular vectors of `table`, by subspace iteration from `guess`."""
    columns, axes = table.transposed(), guess
    image, spare = np.empty((table.height, guess.shape[1]), np.float32), np.empty_like(guess)
    for _ in range(sweeps):
        for _ in range(2):
            times_dense(columns, times_dense(table, axes, image), axes)
        energy, turn = np.linalg.eigh(column_products(axes))
        # Directions that are only rounding become zero.
        lengths = np.sqrt(np.where(energy > 1e-10 * energy[-1], energy, np.inf))
        axes, spare = matmul(axes, (turn / lengths).astype(np.float32), spare), axes
    turn = np.linalg.eigh(column_products(times_dense(table, axes, image)))[1]
    return matmul(axes, turn[:, ::-1].astype(np.float32), spare)
