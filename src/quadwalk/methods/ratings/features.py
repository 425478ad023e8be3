"""What is known of users and items before any rating is read: who touched what, and categories."""

import numpy as np

from quadwalk.kernels.dense import principal_axes, random_axes, times_dense
from quadwalk.kernels.sparse import Sparse

RANK = 64
CATEGORY_RANK = 32
DAMPING = 0.25  # the power of degree that keeps busy users and items from ruling the axes
IMPRINT_LENGTH = 2  # above 1, as imprints partly cancel in a history's mean
SHORT_HISTORY = 20  # a history this long counts half toward its user's features


def describe(links: Sparse, categories: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """Each item's imprint on a history that holds it (see `pool`), and its own features."""
    degree = links.column_sums()
    rarity = ((degree + 1) ** -DAMPING).astype(np.float32)
    damped = links.weighted(rarity[links.indices]).scaled((links.lengths + 1) ** -DAMPING)
    axes = _axes(damped, RANK)

    imprints = axes * rarity[:, None]
    imprints *= IMPRINT_LENGTH / np.average(np.square(imprints).sum(axis=1), weights=degree) ** 0.5
    # Centred, so that the empty history stands for the average user.
    imprints[degree > 0] -= degree @ imprints / degree.sum()

    audiences = axes * np.linalg.norm(times_dense(damped, axes), axis=0)
    audiences /= np.linalg.norm(audiences, axis=1, keepdims=True) + 1e-6
    labels = categories.weighted(np.sqrt(categories.shares().values))
    return imprints, np.hstack([audiences, times_dense(labels, _axes(labels, CATEGORY_RANK))])


def pool(links: Sparse, imprints: np.ndarray) -> np.ndarray:
    """The mean imprint of each history's items, shrunk toward zero for a short history."""
    return times_dense(links.weighted(1).scaled(1 / (links.lengths + SHORT_HISTORY)), imprints)


def _axes(table: Sparse, rank: int) -> np.ndarray:
    return principal_axes(table, random_axes(table.width, rank), sweeps=3, trips=1)
