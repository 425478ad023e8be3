"""The users most likely to take some items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError
from quadwalk.io.reading import read_users
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.methods.base import single
from quadwalk.model.arguments import is_file_name, is_table, whole_number
from quadwalk.model.attributes import AttributeTable, Row
from quadwalk.model.request import Expressions, Owned, check_caps, check_offset, check_owned
from quadwalk.model.rules import best_first, narrowed, without
from quadwalk.model.state import State
from quadwalk.progress import log, track

_BLOCK_USERS = 16_384  # larger blocks take more memory, and smaller ones more calls


def audience_table(
    state: State,
    users: AttributeTable,
    items: np.ndarray,
    page: Row,
    k: int,
    rules: Mapping[str, Any],
) -> pl.DataFrame:
    """rank, user, score, source, and reason if asked for. The rules read users' attributes."""
    state.require_events("choose an audience")
    method, caps = state.recommender, check_caps(users, rules)
    offset = min(check_offset(rules), len(state.users))
    stop = min(offset + whole_number("k", k, 1), len(state.users))
    owned = check_owned(rules) or ("allow" if method.catalogue.repeats else "exclude")
    mask, boost = Expressions.of(users, rules, page).apply(np.ones(len(state.users), np.bool_))
    if rules.get("only") is not None:
        mask = narrowed(mask, _numbers(state, rules["only"]))
    mask = without(mask, _numbers(state, rules.get("exclude")))

    scores, eligible = _scores(state, items, owned)
    if boost:
        scores *= boost.weights
    eligible = np.flatnonzero(mask & eligible)
    order = eligible[best_first(scores[eligible])]
    if caps:
        order = order[caps.admit(single(order, len(mask)), stop)]
    chosen = order[offset:stop]
    columns = [
        pl.Series("rank", np.arange(len(chosen)) + offset + 1),
        state.users.ids.gather(chosen),
        pl.Series("score", scores[chosen]),
        state.sources.new_from_index(0, len(chosen)),
    ]
    if rules.get("reasons"):
        columns.append(_reasons(state, items, chosen))
    return pl.DataFrame(columns)


def _numbers(state: State, users: Any) -> np.ndarray:
    if isinstance(users, str) and users not in state.users and is_file_name(users):
        raise QuadwalkError(f"{users!r} is no user; to name a file, pass a Path")
    ids = read_users(users)["user"] if is_table(users) else users
    found = state.users.find(state.users.normalise(ids)) if ids is not None else np.empty(0, int)
    if len(found) and (found == UNKNOWN).all():
        log.warning("The model knows none of the users in `only` or `exclude`; are they its ids?")
    return found[found != UNKNOWN]


def _scores(state: State, items: np.ndarray, owned: Owned) -> tuple[np.ndarray, np.ndarray]:
    """Each user's score, and whether `owned` admits them."""
    method = state.recommender
    asked = narrowed(np.ones(method.catalogue.size, np.bool_), items)

    def block(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        histories = state.events.between(*span).histories(len(asked))
        links = histories.links
        had = links.weighted(histories.seen & asked[links.indices]).row_sums()
        admitted = {"exclude": had < len(items), "allow": had >= 0, "only": had > 0}[owned]
        return method.audience(items, histories), admitted

    blocks = spans(len(state.users), _BLOCK_USERS)
    done = track(in_parallel(block, blocks), "Scoring users", len(blocks))
    scores, admitted = zip(*done, strict=True)
    return np.concatenate(scores), np.concatenate(admitted)


def _reasons(state: State, items: np.ndarray, users: np.ndarray) -> pl.Series:
    histories = state.events.take(users).histories(state.recommender.catalogue.size)
    sources = state.recommender.explain_audience(items, histories).tolist()
    words = [
        f"had {state.captions[source]}" if source >= 0 else "active" if length else "no history"
        for source, length in zip(sources, histories.links.lengths, strict=True)
    ]
    return pl.Series("reason", words, pl.String)
