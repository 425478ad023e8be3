"""Weighting the entries of each history in several ways."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse

EVEN, LIKED, RARE, DECAYED = range(4)  # kinds of start; DECAYED is the first of several
HISTORY_SIGNALS = ["length", "mainstream", "rating bias", "basket size"]


@kernel
def weigh(
    links: Sparse,
    ratings: np.ndarray,
    steps: np.ndarray,
    standard: tuple[float, float, float, float],
    decay: np.ndarray,
    by_item: tuple[np.ndarray, float],
    constants: tuple[float, float],
    kinds: np.ndarray,
    starts: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Fill `starts` (n_entries, len(kinds)) and `summary` (n_users, len(HISTORY_SIGNALS)).

    `ratings` are standardised in place, by the mean, deviation and limit in `standard`. A history
    with nothing above its last value, a dislike, gets no weights and a length of 0.
    `by_item` is the log of degree and its power in RARE. `decay` has a row for each step back.
    Dividing by the root of a user's total keeps short and long histories within one range.
    """
    (indptr, items, strengths, _), (mean, spread, limit, dislike) = links, standard
    (log_degree, rarity_power), (bias_shrinkage, max_strength) = by_item, constants
    for user in range(len(summary)):
        history = range(indptr[user], indptr[user + 1])
        log_degrees, rating_sum, rated, basket, usable = 0.0, 0.0, 0, 0, False
        for entry in history:
            rating = ratings[entry] = (ratings[entry] - mean) / spread
            if rating == rating:
                rating = ratings[entry] = min(max(rating, -limit), limit)
                rating_sum, rated = rating_sum + rating, rated + 1
            usable |= not rating <= dislike
            log_degrees, basket = (
                log_degrees + log_degree[items[entry]],
                basket + (steps[entry] == 0),
            )
        bias = rating_sum / (rated + bias_shrinkage)
        for column in range(len(kinds)):
            kind, total = kinds[column], np.float64(0)
            for entry in history:
                even = min(strengths[entry], np.float32(1))
                weight = even
                if kind >= DECAYED:
                    weight = even = even * decay[steps[entry], kind - DECAYED]
                elif kind == RARE:
                    weight *= np.exp(np.float32(-rarity_power * log_degree[items[entry]]))
                elif kind == LIKED and ratings[entry] == ratings[entry]:
                    weight *= np.exp(np.float32(ratings[entry] - bias))
                elif kind == LIKED:
                    weight = min(strengths[entry], np.float32(max_strength))
                    weight *= weight
                starts[entry, column], total = weight, total + even
            scale = usable / np.sqrt(total)
            for entry in history:
                starts[entry, column] *= scale
        summary[user, 0] = len(history) * usable
        summary[user, 1] = np.exp(log_degrees / max(len(history), 1))
        summary[user, 2], summary[user, 3] = bias, basket
