"""What is known of users and items before any rating is read: who touched what, and categories."""

from typing import Any

import numpy as np

from quadwalk.kernels.sparse import Sparse

RANK = 64
CATEGORY_RANK = 32
POWER_STEPS = 3
DAMPING = 0.25  # the power of degree that keeps busy users and items from ruling the axes
IMPRINT_LENGTH = 2  # above 1, as imprints partly cancel in a history's mean
SHORT_HISTORY = 20  # a history this long counts half toward its user's features


def describe(links: Sparse, categories: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """Each item's imprint on a history that holds it (see `pool`), and its own features."""
    degree = links.column_sums()
    rarity = ((degree + 1) ** -DAMPING).astype(np.float32)
    activity = links.lengths + 1
    damped = links.weighted(rarity[links.indices]).scaled(activity**-DAMPING).to_scipy()
    axes = _principal_axes(damped, RANK)

    imprints = axes * rarity[:, None]
    imprints *= IMPRINT_LENGTH / np.average(np.square(imprints).sum(axis=1), weights=degree) ** 0.5
    # Centred, so that the empty history stands for the average user.
    imprints[degree > 0] -= degree @ imprints / degree.sum()

    audiences = axes * np.linalg.norm(damped @ axes, axis=0)
    audiences /= np.linalg.norm(audiences, axis=1, keepdims=True) + 1e-6
    labels = categories.weighted(np.sqrt(categories.shares().values)).to_scipy()
    return imprints, np.hstack([audiences, labels @ _principal_axes(labels, CATEGORY_RANK)])


def pool(links: Sparse, imprints: np.ndarray) -> np.ndarray:
    """The mean imprint of each history's items, shrunk toward zero for a short history."""
    return links.weighted(1).scaled(1 / (links.lengths + SHORT_HISTORY)).to_scipy() @ imprints


def _principal_axes(matrix: Any, rank: int) -> np.ndarray:
    """Up to `rank` leading right singular vectors, by subspace iteration from a fixed start."""
    axes = np.random.default_rng(0).standard_normal((matrix.shape[1], rank), np.float32)
    for _ in range(POWER_STEPS):
        axes = _orthonormal(matrix.T @ _orthonormal(matrix @ axes))
    return axes


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the columns, without the directions that are only rounding."""
    energy, turn = np.linalg.eigh(columns.T @ columns)
    kept = energy > 1e-5 * energy.max(initial=0)
    return columns @ (turn[:, kept] / np.sqrt(energy[kept]))
