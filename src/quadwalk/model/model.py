"""The model that users hold."""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.io import as_id
from quadwalk.methods import DEFAULT_METHOD
from quadwalk.model import updating
from quadwalk.model.fitting import fitted_state
from quadwalk.model.queries import Queries
from quadwalk.model.request import listed
from quadwalk.model.storage import load_state, save_state
from quadwalk.model.summary import summary


def fit(
    data: Data, method: str = DEFAULT_METHOD, *, repeats: bool = False, **settings: Any
) -> "Model":
    """Fit a method. With `repeats`, lists by default may hold what a user has had before."""
    if not isinstance(data, Data):
        raise QuadwalkError("fit takes what quadwalk.read returns: fit(read(events, items=items))")
    return Model(fitted_state(data, method, bool(repeats), settings))


def load(path: str | PathLike[str]) -> "Model":
    """Open a saved model. Its arrays are mapped from the file, not copied."""
    return Model(load_state(Path(path).expanduser()))


class Model(Queries):
    """A fitted recommender: immutable, and safe to share between threads.

    A `history` is ratings by item, items oldest first, event records, or a table with times.
    Given with a user, it is added to what the model stores of them.
    """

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
        return self._state.user_table.clone()

    @property
    def items(self) -> pl.DataFrame:
        """item, title, categories, then any attributes"""
        return self._state.item_table.clone()

    @property
    def item_attributes(self) -> pl.DataFrame:
        """What `where` and `boost` can read: `items`, with first_seen and popularity."""
        return self._items.frame.clone()

    @property
    def rating_scale(self) -> tuple[float, float] | None:
        return self._state.rating_scale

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

    def info(self) -> pl.DataFrame:
        """What the model is and what fitting found: section, name, value."""
        return summary(self._state)

    def update(
        self,
        events: Any = None,
        items: Any = None,
        *,
        users: Any = None,
        forget: Any = None,
        retract: Any = None,
        delete_items: Any = None,
        merge: Any = None,
        **options: Any,
    ) -> "Model":
        """The model that a fit on the old and new data gives, with each event once.

        `forget` erases users, `retract` takes back events by id, `delete_items` removes items for
        good, and `merge` maps former ids to users. `options` are those of `quadwalk.read`.
        """
        options.update(forget=forget, retract=retract, delete_items=delete_items, merge=merge)
        return Model(updating.update(self._state, events, items, users, **options))

    def with_items(self, items: Any) -> "Model":
        """The same model with these items added, or changed if it knows them, without a refit."""
        return Model(updating.with_items(self._state, items))

    def with_hidden(self, items: Any) -> "Model":
        """The same model, keeping just these items out of every list. Saving does not keep them."""
        return Model(self._state.with_hidden(listed(self._state, items)))

    def with_settings(self, /, **settings: Any) -> "Model":
        """The model that a fit with these settings gives, if they change its lists alone."""
        return Model(
            replace(self._state, recommender=self._state.recommender.with_settings(settings))
        )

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
