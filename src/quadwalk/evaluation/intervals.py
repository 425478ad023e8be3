"""95% confidence intervals, with users as the sampling unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from quadwalk.evaluation.metrics import METRICS, Ratio, Scores

_CONFIDENCE = 0.95


class Interval(NamedTuple):
    value: float
    low: float | None = None  # None where there is only one user
    high: float | None = None


def interval(folds: Sequence[Scores], metric: str) -> Interval | None:
    """A metric's mean over the folds. Coverage has no interval: it grows with users."""
    values = [scores.values[metric] for scores in folds if metric in scores.values]
    if not values:
        return None
    value = float(np.mean(values))
    if metric == "coverage" or len(influence := _influence(folds, metric)) < 2:
        return Interval(value)
    error, quantile = _standard_error(influence), _quantile(influence)
    if METRICS[metric].is_share:
        return _wilson(value, error, quantile, len(influence))
    if metric == "rmse" and value:
        error /= 2 * value  # delta method: the ratio holds the squared error
    return Interval(value, max(value - quantile * error, 0.0), value + quantile * error)


def gain(folds: Sequence[Scores], baseline: Sequence[Scores], metric: str) -> Interval:
    """The paired difference between a metric and the baseline's."""
    pairs = zip(_ratios(folds, metric), _ratios(baseline, metric), strict=True)
    value = float(np.mean([ours.value - theirs.value for ours, theirs in pairs]))
    influence = _influence(folds, metric) - _influence(baseline, metric)
    if len(influence) < 2:
        return Interval(value)
    margin = _quantile(influence) * _standard_error(influence)
    return Interval(value, value - margin, value + margin)


def relative_gain(
    folds: Sequence[Scores], baseline: Sequence[Scores], metric: str
) -> Interval | None:
    """A metric over the baseline's, less 1, with Fieller's interval.

    That leaves out zero exactly when the interval of `gain` does. It is unbounded, and None is
    returned, where the baseline cannot be told from zero.
    """
    means = np.array(
        [np.mean([r.value for r in _ratios(each, metric)]) for each in (folds, baseline)]
    )
    influence = np.array([_influence(folds, metric), _influence(baseline, metric)])  # (2, n_users)
    if (n_users := influence.shape[1]) < 2:
        return None
    covariance = influence @ influence.T * n_users / (n_users - 1)
    # The ends are the roots of a - 2 b r + c r^2.
    (a, b), (_, c) = np.outer(means, means) - _quantile(influence[0]) ** 2 * covariance
    if c <= 0:
        return None
    margin = np.sqrt(max(b * b - a * c, 0))
    return Interval(
        *map(float, np.array([means[0] / means[1], (b - margin) / c, (b + margin) / c]) - 1)
    )


def count_users(folds: Sequence[Scores], metric: str) -> int:
    """How many distinct users a metric scored."""
    return _distinct([ratio.users[ratio.denominator > 0] for ratio in _ratios(folds, metric)])


def count_differing_users(folds: Sequence[Scores], baseline: Sequence[Scores], metric: str) -> int:
    """How many distinct users scored differently under the baseline."""
    pairs = zip(_ratios(folds, metric), _ratios(baseline, metric), strict=True)
    return _distinct([ours.users[ours.numerator != theirs.numerator] for ours, theirs in pairs])


def _distinct(users: list[np.ndarray]) -> int:
    return len(np.unique(np.concatenate(users))) if users else 0


def _ratios(folds: Sequence[Scores], metric: str) -> list[Ratio]:
    return [scores.ratios[metric] for scores in folds if metric in scores.ratios]


def _influence(folds: Sequence[Scores], metric: str) -> np.ndarray:
    """Shape (n_users,): each user's influence on the mean of the folds' ratios (delta method).

    A user's influence in several folds is summed, since the terms are not independent.
    """
    users, influence = [], []
    for ratio in _ratios(folds, metric):
        scored = ratio.denominator > 0
        residuals = ratio.numerator - ratio.value * ratio.denominator
        users.append(ratio.users[scored])
        influence.append(residuals[scored] / ratio.denominator.sum())
    user_rows = np.unique(np.concatenate(users), return_inverse=True)[1]
    return np.bincount(user_rows, np.concatenate(influence)) / len(influence)


def _standard_error(influence: np.ndarray) -> float:
    return float(np.sqrt(np.square(influence).sum() * len(influence) / (len(influence) - 1)))


def _quantile(influence: np.ndarray) -> float:
    return float(stdtrit(len(influence) - 1, (1 + _CONFIDENCE) / 2))


def _wilson(share: float, error: float, quantile: float, users: int) -> Interval:
    """Wilson's interval at the effective sample size, which stays valid when hits are few."""
    variance = share * (1 - share)
    weight = quantile**2 * (error**2 / variance if min(variance, error) > 1e-12 else 1 / users)
    centre = (share + weight / 2) / (1 + weight)
    margin = float(np.sqrt(max(weight * variance, 0) + weight**2 / 4)) / (1 + weight)
    return Interval(share, max(min(centre - margin, share), 0.0), min(centre + margin, 1.0))
