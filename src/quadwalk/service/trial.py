"""The statistics of live results, and of a trial between two models."""

from math import exp, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

from xxhash import xxh64_intdigest

from quadwalk.service.store import CHALLENGER, CHAMPION
from quadwalk.service.store.database import Trial
from quadwalk.service.store.results import ArmTotals

Verdict = Literal["too early", "no clear difference", "challenger is better", "champion is better"]

_Z = NormalDist().inv_cdf(0.975)
# Responding users that the smaller group must be expected to hold. With fewer, the normal
# approximation fails on counts as skewed as clicks; with more, a verdict takes longer.
_LEAST_RESPONDERS = 50


class Lift(NamedTuple):
    """The challenger's mean per user over the champion's, less 1, and its 95% interval."""

    lift: float | None
    interval: tuple[float, float] | None
    verdict: Verdict


def assigned_role(trial: Trial, owner: bytes) -> str:
    """The model that a user meets, by the digest of their id."""
    return CHALLENGER if xxh64_intdigest(owner, trial.seed) < trial.share * 2**64 else CHAMPION


def wilson_interval(successes: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    centre = successes + _Z**2 / 2
    spread = _Z * sqrt(successes * (total - successes) / total + _Z**2 / 4)
    return max((centre - spread) / (total + _Z**2), 0), min((centre + spread) / (total + _Z**2), 1)


def compare(champion: ArmTotals, challenger: ArmTotals) -> Lift:
    """The delta method on the log of the ratio of means, with users as the independent units."""
    users = champion.users + challenger.users
    responding = (champion.responders + challenger.responders) / max(users, 1)
    if responding * min(champion.users, challenger.users) < _LEAST_RESPONDERS:
        return Lift(None, None, "too early")
    (base, base_variance), (mean, variance) = (
        _mean_and_variance(champion),
        _mean_and_variance(challenger),
    )
    ratio, margin = mean / base, exp(_Z * sqrt(variance + base_variance))
    low, high = ratio / margin - 1, ratio * margin - 1
    if low > 0 or high < 0:
        return Lift(
            ratio - 1, (low, high), "challenger is better" if low > 0 else "champion is better"
        )
    return Lift(ratio - 1, (low, high), "no clear difference")


def _mean_and_variance(arm: ArmTotals) -> tuple[float, float]:
    """The mean per user, and the variance of its logarithm. Half an event stands in for none."""
    total, squares = arm.total or 0.5, arm.squares or 0.5
    return total / arm.users, max(squares / total**2 - 1 / arm.users, 0)
