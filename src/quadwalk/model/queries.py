"""The calls that ask a model for lists, explanations and predictions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io import as_id, read_pairs
from quadwalk.model.arguments import few
from quadwalk.model.attributes import AttributeTable, Row
from quadwalk.model.audience import audience_table
from quadwalk.model.explanations import explain_item
from quadwalk.model.places import ItemPlace, place_table
from quadwalk.model.predictions import predict_pairs
from quadwalk.model.recipients import Recipients
from quadwalk.model.request import (
    AudienceRules,
    PersonalRules,
    Request,
    VisitorRules,
    check_names,
    known_numbers,
    listed,
)
from quadwalk.model.results import list_table
from quadwalk.model.rules import narrowed
from quadwalk.model.state import State
from quadwalk.model.visits import histories_for, parse_visit, read_visitors
from quadwalk.progress import log

Attributes = Mapping[str, Any] | None


@dataclass(frozen=True, eq=False, repr=False)
class Queries:
    """The part of `Model` that answers questions."""

    _held: State

    @property
    def _state(self) -> State:
        self._held.check_usable()
        return self._held

    @cached_property
    def _items(self) -> AttributeTable:
        return AttributeTable.of_items(self._held)

    @cached_property
    def _recipients(self) -> Recipients:
        return Recipients(self._held)

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        histories: Any = None,
        **rules: Unpack[PersonalRules],
    ) -> pl.DataFrame:
        """Lists for some users, or for everyone: user, rank, item, score, source, title.

        `histories` is a table of visitors' events, who are listed for in place of stored users.
        """
        blocks = list(self.stream(users, k, histories=histories, **rules))
        return blocks[0] if len(blocks) == 1 else pl.concat(blocks)

    def stream(
        self,
        users: Any = None,
        k: int = 10,
        *,
        histories: Any = None,
        **rules: Unpack[PersonalRules],
    ) -> Iterator[pl.DataFrame]:
        """`recommend`, a block of users at a time, so that memory stays flat."""
        state, request, visitors = self._held, self._request(k, rules, PersonalRules), None
        if histories is not None:
            if users is not None:
                raise QuadwalkError("give users or histories, not both")
            ids, visitors = read_visitors(state, histories)
            numbers = np.arange(len(ids))
        elif users is None:
            state.require_events("list for everyone")
            ids, numbers = state.users.ids, np.arange(len(state.users))
        else:
            asked = list(dict.fromkeys(state.users.normalise(users)))
            ids, numbers = state.users.as_series(asked), state.users.find(asked)
            if not request.viewing and (unknown_ids := state.users.unknown(asked)):
                log.info(f"Unknown users get popular items: {few(unknown_ids)}")
        return self._recipients.lists(ids, numbers, request, visitors)

    def recommend_for(
        self,
        history: Any = None,
        k: int = 10,
        *,
        user: Any = None,
        attributes: Attributes = None,
        **rules: Unpack[PersonalRules],
    ) -> pl.DataFrame:
        """A list for a visitor, or for `user` with newer events; it has no user column."""
        request = self._request(k, rules, PersonalRules)
        return list_table(self._held, *self._recipients.one(user, history, attributes, request))

    def rank(
        self,
        user: Any,
        candidates: Any,
        *,
        history: Any = None,
        attributes: Attributes = None,
        **rules: Unpack[PersonalRules],
    ) -> pl.DataFrame:
        """The candidates that the rules allow, best first. A warning names unknown ones."""
        state, ids = self._state, listed(self._state, candidates)
        request = self._request(max(len(ids), 1), rules, PersonalRules)
        if unknown_ids := state.items.unknown(ids):
            log.warning(f"Candidates that the model does not know: {few(unknown_ids)}")
        request = request._replace(mask=narrowed(request.mask, known_numbers(state, ids)))
        return list_table(state, *self._recipients.one(user, history, attributes, request))

    def similar(self, item: Any, k: int = 10, **rules: Unpack[VisitorRules]) -> pl.DataFrame:
        """Alternatives to one item or several: rank, item, score, source, title."""
        return self._place("similar", self._subjects(item), k, rules)

    def together(self, items: Any, k: int = 10, **rules: Unpack[VisitorRules]) -> pl.DataFrame:
        """What is bought with one item or a cart of them, by anyone or by `user`."""
        return self._place("together", self._subjects(items), k, rules)

    def trending(self, k: int = 10, **rules: Unpack[VisitorRules]) -> pl.DataFrame:
        """What is rising now, and then what is popular."""
        return self._place("trending", [], k, rules)

    def audience(self, items: Any, k: int = 10, **rules: Unpack[AudienceRules]) -> pl.DataFrame:
        """The users most likely to take any of `items`: rank, user, score, source."""
        check_names(rules, AudienceRules)
        subjects = self._subjects(items)
        users, page = self._recipients.attributes, Row(self._items, subjects[-1])
        return audience_table(self._state, users, np.unique(subjects), page, k, rules)

    def explain(
        self,
        user: Any,
        item: Any,
        *,
        history: Any = None,
        attributes: Attributes = None,
        k: int = 10,
        **rules: Unpack[PersonalRules],
    ) -> pl.DataFrame:
        """Parts that sum to the score under `rules`: kind, name, title, contribution, detail.

        `k` is the length of the list, which matters only to remarks on quotas.
        """
        number, request = self._state.items.require(item), self._request(k, rules, PersonalRules)
        return explain_item(
            self._held, number, *self._recipients.one(user, history, attributes, request)
        )

    def predict(self, pairs: Any, *, history: Any = None) -> pl.DataFrame:
        """A rating for each (user, item), in order: user, item, rating, source."""
        state = self._state
        # The events' column names may serve here too, but their numbers would mislead.
        named = {n: v for n, v in state.reading.get("options", {}).items() if not str(v).isdigit()}
        table = read_pairs(pairs, usual=named, anonymous=history is not None)
        return predict_pairs(state, table, parse_visit(state, history))

    def profile(self, user: Any = None, *, history: Any = None) -> pl.DataFrame:
        """The user's categories, largest first: category, share."""
        shares = self._state.recommender.profile(self._known_history(user, history))
        names = self._state.categories.ids.gather(shares.indices)
        return pl.DataFrame({"category": names, "share": shares.values})

    def history(self, user: Any = None, *, history: Any = None) -> pl.DataFrame:
        """The user's items as methods see them, newest first: item, title, rating, time, seen."""
        edges = self._known_history(user, history)
        table = pl.DataFrame(self._state.label(edges.links.indices)).with_columns(
            rating=pl.Series(edges.rating, nan_to_null=True),
            time=pl.Series(edges.time).replace(-np.inf, None),
            seen=pl.Series(edges.seen),
        )
        return table.sort("time", descending=True, nulls_last=True, maintain_order=True)

    def _request(
        self, k: int, rules: Mapping[str, Any], allowed: type[Any], page: int | None = None
    ) -> Request:
        check_names(rules, allowed)
        return Request.of(self._state, self._items, k, rules, page)

    def _subjects(self, items: Any) -> list[int]:
        """The known ones of the items asked about, in order. One stray in a cart is no error."""
        state = self._state
        if not (ids := listed(state, items)):
            raise QuadwalkError("give at least one item")
        if not (numbers := known_numbers(state, ids).tolist()):
            raise unknown("item", ids[0])
        if len(numbers) < len(ids):
            log.warning(
                f"Left out, as the model does not know them: {few(state.items.unknown(ids))}"
            )
        return numbers

    def _place(
        self, place: ItemPlace, subjects: list[int], k: int, rules: Mapping[str, Any]
    ) -> pl.DataFrame:
        request = self._request(k, rules, VisitorRules, subjects[-1] if subjects else None)
        user, history, attributes = map(rules.get, ("user", "history", "attributes"))
        items = np.array(sorted(set(subjects)), np.uint32)
        block, request = self._recipients.one(
            user, history, attributes, request._replace(viewing=[])
        )
        return place_table(self._held, place, items, block, request)

    def _known_history(self, user: Any, history: Any) -> Histories:
        state = self._state
        if history is None:
            state.users.require(user)
        numbers = np.array([UNKNOWN]) if user is None else state.users.find([as_id(user)])
        return histories_for(state, numbers, parse_visit(state, history))
