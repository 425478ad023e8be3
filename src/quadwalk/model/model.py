"""The model that users hold."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.data.interactions import Histories
from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError
from quadwalk.io import as_id, read_pairs
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.methods import DEFAULT_METHOD
from quadwalk.methods.base import Criteria
from quadwalk.model import updating
from quadwalk.model.arguments import few
from quadwalk.model.fitting import fitted_state
from quadwalk.model.lists import topped_up
from quadwalk.model.predictions import predict_pairs
from quadwalk.model.reasons import explanation
from quadwalk.model.results import list_columns, list_table
from quadwalk.model.rules import Filters, Request, Rules, check_k, listed
from quadwalk.model.state import State
from quadwalk.model.storage import load_state, save_state
from quadwalk.model.summary import summary
from quadwalk.model.visits import histories_for, parse_visit
from quadwalk.progress import log, track

_BLOCK_USERS, _BLOCK_ROWS = 512, 1 << 20


def fit(
    data: Data, method: str = DEFAULT_METHOD, *, repeats: bool = False, **settings: Any
) -> "Model":
    """Fit a method. With `repeats`, lists may hold what a user has had before."""
    if not isinstance(data, Data):
        raise QuadwalkError("fit takes what quadwalk.read returns: fit(read(events, items=items))")
    return Model(fitted_state(data, method, bool(repeats), settings))


def load(path: str | PathLike[str]) -> "Model":
    """Open a saved model. Its arrays are mapped from the file, not copied."""
    return Model(load_state(Path(path).expanduser()))


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted recommender: immutable, and safe to share between threads.

    A `history` is ratings by item, items oldest first, event records, or a table with times.
    Given with a user, it is added to what the model stores of them.
    """

    _held: State

    @property
    def _state(self) -> State:
        if self._held.file_check:
            self._held.file_check.check()
        return self._held

    def __repr__(self) -> str:
        return (
            f"<quadwalk {self.method} model: {len(self.users):,} users, {len(self.items):,} items>"
        )

    @property
    def method(self) -> str:
        return self._state.recommender.name

    @property
    def users(self) -> pl.Series:
        return self._state.users.ids.clone()

    @property
    def user_attributes(self) -> pl.DataFrame:
        """user, then any attributes"""
        return self.users.to_frame().hstack(self._state.user_attributes.get_columns())

    @property
    def items(self) -> pl.DataFrame:
        """item, title, categories, then any attributes"""
        return self._state.item_table.clone()

    @property
    def events(self) -> pl.DataFrame:
        """The stored events: user, item, and any of rating, time, quantity, type, basket, id."""
        return self._state.to_data().events

    @property
    def tags(self) -> Mapping[str, Any]:
        """The caller's own JSON notes, saved with the model and kept by `update`."""
        return deepcopy(self._state.tags)

    def has_user(self, user: Any) -> bool:
        return as_id(user) in self._state.users

    def has_item(self, item: Any) -> bool:
        return as_id(item) in self._state.items

    def recommend(self, users: Any = None, k: int = 10, **rules: Unpack[Rules]) -> pl.DataFrame:
        """Lists for some users, or for everyone: user, rank, item, score, source, title."""
        blocks = list(self.stream(users, k, **rules))
        return blocks[0] if len(blocks) == 1 else pl.concat(blocks)

    def stream(
        self, users: Any = None, k: int = 10, **rules: Unpack[Rules]
    ) -> Iterator[pl.DataFrame]:
        """`recommend`, a block of users at a time, so that memory stays flat."""
        state = self._state
        request = Request.of(state, k, rules)
        visit = parse_visit(state, viewing=request.viewing)
        if users is None:
            state.require_events("list for everyone")
            ids, numbers = state.users.ids, np.arange(len(state.users))
        else:
            asked = list(dict.fromkeys(state.users.normalise(users)))
            ids, numbers = pl.Series("user", asked, pl.String), state.users.find(asked)
            if not visit and (unknown_ids := state.users.unknown(asked)):
                log.info(f"Unknown users get popular items: {few(unknown_ids)}")

        def block(span: tuple[int, int]) -> pl.DataFrame:
            start, stop = span
            histories = histories_for(self._state, numbers[start:stop], visit)
            return list_table(state, histories, request, ids.slice(start, stop - start))

        blocks = spans(len(numbers), min(_BLOCK_USERS, _BLOCK_ROWS // request.k + 1))
        return track(in_parallel(block, blocks), "Recommending", len(blocks))

    def recommend_for(
        self, history: Any, k: int = 10, *, user: Any = None, **rules: Unpack[Rules]
    ) -> pl.DataFrame:
        """A list for a visitor, or for `user` with newer events; it has no user column."""
        request = Request.of(self._state, k, rules)
        return list_table(self._state, self._history(user, history, request.viewing), request)

    def rank(self, user: Any, candidates: Any, *, history: Any = None) -> pl.DataFrame:
        """The eligible ones among `candidates`, best first."""
        ids = listed(self._state, candidates)
        return self.recommend_for(history, max(len(ids), 1), user=user, only=ids)

    def similar(self, item: Any, k: int = 10, **filters: Unpack[Filters]) -> pl.DataFrame:
        """Alternatives to one item or several: rank, item, score, source, title."""
        state, method = self._state, self._state.recommender
        numbers = np.unique([state.items.require(each) for each in listed(state, item)])
        if not len(numbers):
            raise QuadwalkError("similar needs at least one item")
        request = Request.of(state, k, filters, Filters)
        k, mask = request.k, request.mask.copy()
        mask[numbers] = False
        criteria = Criteria(mask, Sparse.empty(1, len(mask)))
        ranked = method.similar(numbers, k, criteria)
        lists = topped_up(method, ranked, k, criteria, np.array([method.personal]))
        return pl.DataFrame(list_columns(state, lists))

    def predict(self, pairs: Any, *, history: Any = None) -> pl.DataFrame:
        """A rating for each (user, item), in order: user, item, rating, source."""
        state = self._state
        # The events' column names may serve here too, but their numbers would mislead.
        named = {n: v for n, v in state.reading.get("options", {}).items() if not str(v).isdigit()}
        return predict_pairs(state, read_pairs(pairs, usual=named), parse_visit(state, history))

    def profile(self, user: Any = None, *, history: Any = None) -> pl.DataFrame:
        """The user's categories, largest first: category, share."""
        shares = self._state.recommender.profile(self._known_history(user, history))
        names = self._state.categories.ids.gather(shares.indices)
        return pl.DataFrame({"category": names, "share": shares.values})

    def explain(self, user: Any, item: Any, *, history: Any = None, k: int = 10) -> pl.DataFrame:
        """Parts that sum to the item's score: kind, name, title, contribution, detail.

        `k` is the length of the list, which matters only to remarks on quotas.
        """
        state = self._state
        number, k = state.items.require(item), check_k(k, state)
        histories = self._history(user, history)
        criteria = Criteria(state.everything, state.recommender.catalogue.excluded(histories))
        return explanation(state, histories, number, k, criteria)

    def history(self, user: Any = None, *, history: Any = None) -> pl.DataFrame:
        """The user's items as methods see them, newest first: item, title, rating, time, seen."""
        edges = self._known_history(user, history)
        table = pl.DataFrame(self._state.label(edges.links.indices)).with_columns(
            rating=pl.Series(edges.rating, nan_to_null=True),
            time=pl.Series(edges.time).replace(-np.inf, None),
            seen=pl.Series(edges.seen),
        )
        return table.sort("time", descending=True, nulls_last=True, maintain_order=True)

    def info(self) -> pl.DataFrame:
        """What the model is and what fitting found: section, name, value."""
        return summary(self._state)

    def update(
        self, events: Any = None, items: Any = None, *, users: Any = None, **options: Any
    ) -> "Model":
        """The model that a fit on the old and new data gives.

        `forget=` removes users. The other options are those of `quadwalk.read`.
        """
        return Model(updating.update(self._state, events, items, users, **options))

    def with_items(self, items: Any) -> "Model":
        """The same model with these items added, or changed if it knows them, without a refit."""
        return Model(updating.with_items(self._state, items))

    def with_hidden(self, items: Any) -> "Model":
        """The same model, keeping just these items out of every list. Saving does not keep them."""
        return Model(self._state.with_hidden(listed(self._state, items)))

    def with_settings(self, /, **settings: Any) -> "Model":
        """The model that a fit with these settings gives, if they change its lists alone."""
        return Model(replace(self._state, recommender=self._state.recommender.retuned(settings)))

    def with_tags(self, /, **tags: Any) -> "Model":
        """The same model with these notes added to `tags`."""
        try:
            merged = json.loads(json.dumps({**self._state.tags, **tags}))
        except (TypeError, ValueError) as error:
            raise QuadwalkError(f"tags must be JSON: {error}") from None
        return Model(replace(self._state, tags=merged))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file. If that fails, a file already there is left intact."""
        save_state(self._state, Path(path))

    def _history(self, user: Any, history: Any, viewing: Sequence[str] = ()) -> Histories:
        state = self._state
        number = UNKNOWN if user is None else state.users.numbers.get(as_id(user), UNKNOWN)
        return histories_for(state, np.array([number]), parse_visit(state, history, viewing))

    def _known_history(self, user: Any, history: Any) -> Histories:
        if history is None:
            self._state.users.require(user)
        return self._history(user, history)
