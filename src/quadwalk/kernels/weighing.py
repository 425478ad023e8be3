"""Weighting the links of each history in several ways."""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.sparse import Sparse

EVEN, LIKED, RARE, FADED = range(4)  # the weightings' columns; FADED is the first of several
CONTEXT = ["length", "mainstream", "generosity", "basket"]

_DOUBT = 3  # a user's mean rating counts this many average ones, so that a lone 1 is a dislike
_STRONGEST, _RARITY = 8, 0.4


@kernel
def weigh(
    links: Sparse,
    stars: np.ndarray,
    steps: np.ndarray,
    dislike: float,
    fading: np.ndarray,
    degree: np.ndarray,
    weights: np.ndarray,
    context: np.ndarray,
) -> None:
    """Fill `weights`, links by weightings, and `context`, users by CONTEXT.

    `stars` are standardised ratings or NaN. `fading` has a row for each step back in time.
    Dividing by the root of a user's total keeps short and long histories within one range.
    A history with nothing above `dislike` leads nowhere: it gets no weights and a length of 0.
    """
    indptr, items, strengths, _ = links
    totals = np.empty(weights.shape[1])
    for user in range(len(context)):
        history = range(indptr[user], indptr[user + 1])
        popularity, given, rated, basket, leads = 0.0, 0.0, 0, 0, False
        for link in history:
            leads |= not stars[link] <= dislike
            if stars[link] == stars[link]:
                given, rated = given + stars[link], rated + 1
        generosity = given / (rated + _DOUBT)

        for column in range(len(totals)):
            totals[column] = 0
        for link in history:
            even, fame = min(strengths[link], 1), np.log(degree[items[link]] + 2)
            popularity, basket = popularity + fame, basket + (steps[link] == 0)
            if stars[link] == stars[link]:
                weights[link, LIKED] = even * np.exp(stars[link] - generosity)
            else:
                weights[link, LIKED] = min(strengths[link], _STRONGEST) ** 2
            weights[link, EVEN], weights[link, RARE] = even, even * np.exp(-_RARITY * fame)
            for column in range(FADED):
                totals[column] += even
            for column in range(FADED, len(totals)):
                weights[link, column] = even * fading[steps[link], column - FADED]
                totals[column] += weights[link, column]
        for column in range(len(totals)):
            scale = leads / np.sqrt(totals[column])
            for link in history:
                weights[link, column] *= scale

        context[user, 0] = len(history) * leads
        context[user, 1] = np.exp(popularity / max(len(history), 1))
        context[user, 2], context[user, 3] = generosity, basket
