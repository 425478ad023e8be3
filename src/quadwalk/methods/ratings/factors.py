"""Variational Bayesian matrix factorisation whose priors are regressions on features.

A standardised rating is p(u) . q(i) plus noise, with p(u) ~ N(x(u) A, diag(s)) for features x(u),
and q(i) likewise. The weights A, the variances s and the noise are all learned, so how much to
regularise follows from the data. A factor that explains nothing fades away.
"""

import numpy as np

from quadwalk.kernels.lanes import aligned
from quadwalk.kernels.ratings import FACTORS, Posterior, update_posterior
from quadwalk.kernels.sparse import Sparse

ROUNDS = 18  # more lower the error a little, at a cost in time
STEPS = 2  # for each row and round; with one, the weights learn from a stale posterior and diverge
USER_BIAS, ITEM_BIAS = 0, 1  # factors that the other side holds at 1
# Of the best step for each factor's weights alone. All factors move at once, and on small data
# whole steps can diverge.
STEP_SHARE = 0.7
RIDGE = 1.0  # on the features' weights, relative to their factor's own variance

# Where learning starts, and how many observations that start is worth.
BIAS_VARIANCE, USER_VARIANCE, ITEM_VARIANCE, NOISE = 0.15, 0.1, 0.02, 0.65
CONFIDENCE = 5


class FactorSide:
    """The users or the items: the posterior of their factors, and the prior that they share."""

    def __init__(self, ratings: Sparse, features: np.ndarray, variance: float, pinned: int) -> None:
        self.ratings, self.rated = ratings, ratings.lengths > 0
        self.features = np.hstack([np.ones((ratings.height, 1), np.float32), features])
        self.first_variance = np.full((1, FACTORS), variance, np.float32)
        self.first_variance[0, [USER_BIAS, ITEM_BIAS]] = BIAS_VARIANCE
        self.first_variance[0, pinned] = 0

        mean = np.zeros((ratings.height, FACTORS), np.float32)
        mean[:, pinned] = 1
        self.prior = Posterior(mean, self.first_variance.copy())
        self.posterior = Posterior(*aligned(2, *mean.shape))
        self.posterior.mean[:] = mean
        self.weights = np.zeros((self.features.shape[1], FACTORS), np.float32)

        # Each factor's regression weighs the rows differently; one rough curvature serves all.
        row_weights = (0.3 * ratings.lengths / (ratings.lengths + 20)).astype(np.float32)
        curvature = (self.features.T * row_weights) @ self.features + RIDGE * np.eye(
            len(self.weights)
        )
        self.preconditioner = np.linalg.inv(curvature).astype(np.float32)

    def learn(self, other: "FactorSide", noise: float) -> float:
        """One round, given the other side. Returns the expected squared error."""
        error = update_posterior(
            self.posterior, self.ratings, other.posterior, self.prior, noise, STEPS
        )
        self._learn_weights()
        self._learn_variances()
        return error

    def _learn_weights(self) -> None:
        """A preconditioned gradient step, with the factors integrated out."""
        mean, variance = self.posterior
        prior_share = variance / np.maximum(
            self.prior.variance, 1e-20
        )  # of the posterior precision
        gradient = self.features.T @ (mean - self.prior.mean) - RIDGE * self.weights
        direction = self.preconditioner @ gradient
        shift = self.features @ direction
        curvature = _column_dots(shift, shift - shift * prior_share)
        curvature += RIDGE * _column_dots(direction, direction)
        length = STEP_SHARE * _column_dots(gradient, direction) / (curvature + 1e-20)
        shift *= length
        self.weights += direction * length
        self.prior.mean[:] += shift
        mean += shift * prior_share

    def _learn_variances(self) -> None:
        mean, variance = self.posterior
        squares = self.rated.astype(np.float32) @ (np.square(mean - self.prior.mean) + variance)
        squares += RIDGE * _column_dots(self.weights, self.weights)
        evidence = np.count_nonzero(self.rated) + CONFIDENCE
        self.prior.variance[:] = (squares + CONFIDENCE * self.first_variance) / evidence


def factorise(
    ratings: Sparse, user_features: np.ndarray, item_features: np.ndarray
) -> tuple[FactorSide, FactorSide, float]:
    """The users, the items and the noise's variance, from standardised ratings."""
    users = FactorSide(ratings, user_features, USER_VARIANCE, pinned=ITEM_BIAS)
    items = FactorSide(ratings.transposed(), item_features, ITEM_VARIANCE, pinned=USER_BIAS)
    jitter = np.random.default_rng(0).standard_normal((ratings.width, FACTORS - 2), np.float32)
    items.posterior.mean[:, 2:] = jitter * ITEM_VARIANCE**0.5
    noise = NOISE
    for _ in range(ROUNDS):
        users.learn(items, noise)
        error = items.learn(users, noise)
        noise = (error + CONFIDENCE * NOISE) / (len(ratings.indices) + CONFIDENCE)
    return users, items, noise


def _column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nk->k", left, right)
