"""Weighting the entries of each history in several ways."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse

EVEN, LIKED, RARE, DECAYED = range(4)  # the starts' columns; DECAYED is the first of several
HISTORY_SIGNALS = ["length", "mainstream", "rating bias", "basket size"]


@kernel
def weigh(
    links: Sparse,
    ratings: np.ndarray,
    steps: np.ndarray,
    dislike: float,
    decay: np.ndarray,
    degree: np.ndarray,
    constants: tuple[float, float, float],
    starts: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Fill `starts` (n_entries, n_starts) and `summary` (n_users, len(HISTORY_SIGNALS)).

    `ratings` are standardised or NaN. `decay` has a row for each step back in time.
    Dividing by the root of a user's total keeps short and long histories within one range.
    A history with nothing above `dislike` gets no weights and a length of 0.
    """
    indptr, items, strengths, _ = links
    bias_shrinkage, max_strength, rarity_power = constants
    totals = np.empty(starts.shape[1])
    for user in range(len(summary)):
        history = range(indptr[user], indptr[user + 1])
        log_degrees, rating_sum, rated, basket, usable = 0.0, 0.0, 0, 0, False
        for entry in history:
            usable |= not ratings[entry] <= dislike
            if ratings[entry] == ratings[entry]:
                rating_sum, rated = rating_sum + ratings[entry], rated + 1
        bias = rating_sum / (rated + bias_shrinkage)
        for column in range(len(totals)):
            totals[column] = 0
        for entry in history:
            even, log_degree = min(strengths[entry], 1), np.log(degree[items[entry]] + 2)
            log_degrees, basket = log_degrees + log_degree, basket + (steps[entry] == 0)
            if ratings[entry] == ratings[entry]:
                starts[entry, LIKED] = even * np.exp(ratings[entry] - bias)
            else:
                starts[entry, LIKED] = min(strengths[entry], max_strength) ** 2
            starts[entry, EVEN] = even
            starts[entry, RARE] = even * np.exp(-rarity_power * log_degree)
            for column in range(DECAYED):
                totals[column] += even
            for column in range(DECAYED, len(totals)):
                starts[entry, column] = even * decay[steps[entry], column - DECAYED]
                totals[column] += starts[entry, column]
        for column in range(len(totals)):
            scale = usable / np.sqrt(totals[column])
            for entry in history:
                starts[entry, column] *= scale
        summary[user, 0] = len(history) * usable
        summary[user, 1] = np.exp(log_degrees / max(len(history), 1))
        summary[user, 2], summary[user, 3] = bias, basket
