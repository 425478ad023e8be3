"""What is known of users and items before any rating is read: who touched what, and categories."""

import numpy as np

from quadwalk.kernels.dense import principal_axes, random_axes, times_dense
from quadwalk.kernels.sparse import Sparse

RANK = 64  # singular vectors of the interactions that serve as features
CATEGORY_RANK = 32  # and of the categories
DAMPING = 0.25  # the power of degree that keeps busy users and items from ruling the axes
IMPLICIT_NORM = 2  # above 1, as the factors partly cancel in a history's mean
SHORT_HISTORY = 20  # a history this long counts half toward its user's features


def item_features_of(links: Sparse, categories: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """Each item's implicit factors (n_items, RANK), and the features for its own prior."""
    degree = links.column_sums()
    rarity = ((degree + 1) ** -DAMPING).astype(np.float32)
    damped = links.weighted(rarity[links.indices]).scaled((links.lengths + 1) ** -DAMPING)
    axes = _axes(damped, RANK)

    implicit_factors = axes * rarity[:, None]
    implicit_factors *= (
        IMPLICIT_NORM / np.average(np.square(implicit_factors).sum(axis=1), weights=degree) ** 0.5
    )
    # Centred, so that the empty history stands for the average user.
    implicit_factors[degree > 0] -= degree @ implicit_factors / degree.sum()

    embeddings = axes * np.linalg.norm(times_dense(damped, axes), axis=0)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6
    labels = categories.weighted(np.sqrt(categories.shares().values))
    return implicit_factors, np.hstack(
        [embeddings, times_dense(labels, _axes(labels, CATEGORY_RANK))]
    )


def pool_history(links: Sparse, implicit_factors: np.ndarray) -> np.ndarray:
    """The mean implicit factors of each history's items, shrunk toward zero for a short history."""
    return times_dense(
        links.weighted(1).scaled(1 / (links.lengths + SHORT_HISTORY)), implicit_factors
    )


def _axes(table: Sparse, rank: int) -> np.ndarray:
    return principal_axes(table, random_axes(table.width, rank), sweeps=3, powers=1)
