"""95% confidence intervals, with users as the things sampled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from quadwalk.evaluation.metrics import METRICS, Scores


class Interval(NamedTuple):
    value: float
    low: float | None = None  # None where there is only one user to go by
    high: float | None = None


def interval(folds: Sequence[Scores], metric: str) -> Interval | None:
    """A measure's mean over the folds. Coverage has no ends: it grows with users."""
    values = [scores.values[metric] for scores in folds if metric in scores.values]
    if not values:
        return None
    value = float(np.mean(values))
    if metric == "coverage" or len(pulls := _pulls(folds, metric)) < 2:
        return Interval(value)
    error, quantile = _standard_error(pulls), _quantile(pulls)
    if METRICS[metric].is_share:
        return _wilson(value, error, quantile, len(pulls))
    if metric == "rmse" and value:
        error /= 2 * value  # the pulls are those on its square
    return Interval(value, max(value - quantile * error, 0.0), value + quantile * error)


def gain(folds: Sequence[Scores], baseline: Sequence[Scores], metric: str) -> Interval:
    """How far a measure is above the baseline's, each user compared with themselves."""
    pairs = zip(folds, baseline, strict=True)
    value = float(np.mean([ours.values[metric] - theirs.values[metric] for ours, theirs in pairs]))
    pulls = _pulls(folds, metric) - _pulls(baseline, metric)
    if len(pulls) < 2:
        return Interval(value)
    margin = _quantile(pulls) * _standard_error(pulls)
    return Interval(value, value - margin, value + margin)


def _pulls(folds: Sequence[Scores], metric: str) -> np.ndarray:
    """How far each user moves the mean of the folds' ratios (the delta method).

    A user's pulls in several folds are added up, since they are not independent.
    """
    users, pulls = [], []
    for scores in folds:
        if (ratio := scores.ratios.get(metric)) is not None:
            counted = ratio.below > 0
            users.append(scores.users[counted])
            pulls.append((ratio.above - ratio.value * ratio.below)[counted] / ratio.below.sum())
    places = np.unique(np.concatenate(users), return_inverse=True)[1]
    return np.bincount(places, np.concatenate(pulls)) / len(pulls)


def _standard_error(pulls: np.ndarray) -> float:
    return float(np.sqrt(np.square(pulls).sum() * len(pulls) / (len(pulls) - 1)))


def _quantile(pulls: np.ndarray) -> float:
    return float(stdtrit(len(pulls) - 1, 0.975))


def _wilson(share: float, error: float, quantile: float, users: int) -> Interval:
    """Wilson's interval at the effective sample size, which stays honest when hits are few."""
    variance = share * (1 - share)
    weight = quantile**2 * (error**2 / variance if min(variance, error) > 1e-12 else 1 / users)
    centre = (share + weight / 2) / (1 + weight)
    margin = float(np.sqrt(max(weight * variance, 0) + weight**2 / 4)) / (1 + weight)
    return Interval(share, max(min(centre - margin, share), 0.0), min(centre + margin, 1.0))
