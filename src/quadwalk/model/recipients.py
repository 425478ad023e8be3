"""Whom a request is for: stored users, a visitor or a table of visitors, with their attributes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.ids import as_id
from quadwalk.data.interactions import Events
from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.model.arguments import RuleError, in_rule
from quadwalk.model.attributes import AttributeTable, Row
from quadwalk.model.request import Request
from quadwalk.model.results import UserBlock, list_table
from quadwalk.model.state import State
from quadwalk.model.terms import constant_of
from quadwalk.model.visits import histories_for, parse_visit
from quadwalk.progress import track

_BLOCK_USERS, _BLOCK_ROWS = 512, 1 << 20  # they bound the memory of a block of lists


@dataclass(frozen=True, eq=False)
class Recipients:
    """Turns users and visitors into what methods take, and keeps their encoded attributes."""

    state: State

    @cached_property
    def attributes(self) -> AttributeTable:
        return AttributeTable.of_users(self.state)

    @cached_property
    def _features(self) -> Sparse | None:
        """A row for each stored user, then an empty one for an unknown user."""
        features = self.state.recommender.user_features(self.state.user_attributes)
        if not len(features.indices):
            return None
        return Sparse.stack([features, Sparse.empty(1, features.width)])

    def _features_of(self, numbers: np.ndarray) -> Sparse | None:
        if self._features is None:
            return None
        return self._features.take(np.where(numbers == UNKNOWN, self._features.height - 1, numbers))

    def one(
        self, user: Any, history: Any, attributes: Any, request: Request
    ) -> tuple[UserBlock, Request]:
        """A user or a visitor with what the request adds to them, and the request for them."""
        state, ids = self.state, None if user is None else [as_id(user)]
        numbers = state.users.find(ids) if ids else np.array([UNKNOWN])
        visit = parse_visit(state, history, request.viewing)
        histories = histories_for(state, numbers, visit)
        if attributes is None and request.pending is None:
            return UserBlock(histories, ids, self._features_of(numbers)), request
        row = Row(self.attributes, numbers.item(), self._checked(attributes))
        stored = list(self.attributes.columns)[1:]
        values = pl.DataFrame([pl.Series(name, [row.value(name)]) for name in stored])
        features = state.recommender.user_features(values) if stored else None
        return UserBlock(histories, ids, features), request.for_user(row)

    def _checked(self, attributes: Any) -> dict[str, Any]:
        if not isinstance(attributes := attributes or {}, Mapping):
            raise RuleError("attributes", "expected values by name, as in {'age': 25}")
        with in_rule("attributes"):
            if attributes and not self.state.user_attributes.width:
                raise QuadwalkError("this model knows none; fit it with a users file")
            given = {self.attributes.require(str(n)): constant_of(v) for n, v in attributes.items()}
        return {name: _as_cell(value) for name, value in given.items()}

    def lists(
        self,
        ids: pl.Series,
        numbers: np.ndarray,
        request: Request,
        visitors: Events | None = None,
        stored: np.ndarray | None = None,
    ) -> Iterator[pl.DataFrame]:
        """A table for each block of users. `numbers` are stored users, or rows of `visitors`.

        `stored` says whose stored attributes each visitor has, if anyone's.
        """
        state = self.state
        visit = parse_visit(state, viewing=request.viewing)
        if stored is None:
            stored = numbers if visitors is None else np.full(len(numbers), UNKNOWN)

        def table(rows: slice | np.ndarray, own: Request) -> pl.DataFrame:
            state.check_usable()
            histories = histories_for(state, numbers[rows], visit, visitors)
            features = self._features_of(stored[rows])
            return list_table(
                state, UserBlock(histories, ids if len(ids) == 1 else ids[rows], features), own
            )

        def block(span: tuple[int, int]) -> pl.DataFrame:
            if request.pending is None:
                return table(slice(*span), request)
            groups = self._alike(stored, span, request.pending.user_attributes)
            tables = [table(rows, request.for_user(row)) for row, rows in groups]
            order = ids[slice(*span)].to_frame()
            return order.join(pl.concat(tables), on="user", maintain_order="left_right")

        if request.pending:  # a mistake is reported now, and not once the lists are read
            request.for_user(Row(self.attributes, UNKNOWN))
        size = min(_BLOCK_USERS, _BLOCK_ROWS // (request.offset + request.k) + 1)
        blocks = spans(len(numbers), size)
        return track(in_parallel(block, blocks), "Recommending", len(blocks))

    def _alike(
        self, numbers: np.ndarray, span: tuple[int, int], names: list[str]
    ) -> list[tuple[Row, np.ndarray]]:
        """The block's positions, grouped by their users' values of `names`."""
        groups: dict[Any, tuple[Row, list[int]]] = {}
        for position in range(*span):
            row = Row(self.attributes, numbers.item(position))
            key = tuple(constant_of(row.value(name)) for name in names)
            groups.setdefault(key, (row, []))[1].append(position)
        found = list(groups.values()) or [(Row(self.attributes, UNKNOWN), [])]
        return [(row, np.array(positions, np.int64)) for row, positions in found]


def _as_cell(value: Any) -> Any:
    """A value that any column can be built from."""
    if isinstance(value, tuple):
        return [str(each) for each in value if each is not None]
    return str(value) if isinstance(value, int) and abs(value) >= 1 << 63 else value
