"""Samples that do not depend on the order of rows, and that one more user does not reshuffle."""

import numpy as np

_QUANTILE_SAMPLE = 4_000_000  # events; more would cost time and hardly move a quantile


def hash_fraction(keys: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each 64-bit key, uniform and always the same."""
    mixed = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    return (mixed * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(11)) / 2.0**53


def known_times(times: np.ndarray) -> np.ndarray:
    """The times that are not missing, or on large data a sample of them."""
    sample = times[:: 1 + len(times) // _QUANTILE_SAMPLE]
    return sample[np.isfinite(sample)]


def latest_dates(times: np.ndarray, shares: list[float]) -> list[float]:
    """For each share, the time from which on that share of the dated events falls."""
    known = known_times(times)
    if not len(known):
        return [np.inf] * len(shares)
    return np.quantile(known, 1 - np.array(shares), method="lower").tolist()
