"""What a model remembers of its updates, so that an overlapping export cannot undo them."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import polars as pl
from pydantic import BaseModel, ConfigDict, field_serializer


class UpdateRecord(BaseModel):
    """Ids of users and events are kept only as digests under a key of this model's own."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    key: str = ""
    forgotten: dict[str, float] = {}  # when each user was erased
    postdated: frozenset[str] = frozenset()  # their erased events that were dated after that
    merged: dict[str, str] = {}  # the user whom each former id now stands for
    retracted: frozenset[str] = frozenset()  # event ids
    deleted_items: frozenset[str] = frozenset()  # as plain ids
    fingerprints: frozenset[str] = frozenset()  # of the tables whose rows were indistinct
    has_posts: bool = False  # whether events have come from the service, with its own clock

    @field_serializer("postdated", "retracted", "deleted_items", "fingerprints")
    def _in_order(self, values: frozenset[str]) -> list[str]:
        return sorted(values)

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def erased_at(self, users: pl.Series) -> pl.Series:
        """When each user was last forgotten; null if never."""
        if not self.forgotten:
            return pl.Series(dtype=pl.Float64).clear(len(users))
        return self._looked_up(users, self.forgotten.get, pl.Float64())

    def current_ids(self, users: pl.Series) -> pl.Series:
        """Each user, or the one whom they were merged into."""
        if not self.merged:
            return users
        return self._looked_up(users, self.merged.get, pl.String()).fill_null(users)

    def is_erased(self, events: pl.DataFrame) -> pl.Series:
        """Which events are of a forgotten user, and not dated after the erasure."""
        erased_at = self.erased_at(events["user"])
        if "time" not in events:
            return erased_at.is_not_null()
        is_later = (events["time"] > erased_at).fill_null(False)
        later = is_later.arg_true()
        again = [self._digest(moment) in self.postdated for moment in _moments(events[later])]
        return (erased_at.is_not_null() & ~is_later).scatter(
            later, pl.Series(again, dtype=pl.Boolean)
        )

    def is_withdrawn(self, events: pl.DataFrame) -> pl.Series:
        """Which events were retracted, or are on a deleted item."""
        withdrawn = events["item"].is_in(list(self.deleted_items))
        if self.retracted and "id" in events:
            found = self._looked_up(events["id"], self.retracted.__contains__, pl.Boolean())
            withdrawn |= found.fill_null(False)
        return withdrawn

    def with_erasures(self, times: Mapping[str, float], events: pl.DataFrame) -> Self:
        """With these users erased at these times, and with them their former ids and `events`."""
        if not times:
            return self
        record = self._keyed()
        erased = {record._digest(user): time for user, time in times.items()}
        erased |= {former: times[user] for former, user in self.merged.items() if user in times}
        latest = {user: max(time, self.forgotten.get(user, time)) for user, time in erased.items()}
        record = record.changed(
            forgotten=self.forgotten | latest,
            merged={former: user for former, user in self.merged.items() if user not in times},
        )
        # An export in local time can date a past order hours ahead.
        ahead = _moments(events.filter(~record.is_erased(events)))
        return record.changed(postdated=self.postdated.union(map(record._digest, ahead)))

    def with_merges(self, targets: Mapping[str, str]) -> Self:
        record = self._keyed() if targets else self
        merged = dict(self.merged)
        for former, user in targets.items():
            former, user = (merged.get(record._digest(name), name) for name in (former, user))
            if former != user:
                merged = {old: user if new == former else new for old, new in merged.items()}
                merged[record._digest(former)] = user
        return record.changed(merged=merged)

    def with_retractions(self, ids: Iterable[str]) -> Self:
        record = self._keyed() if (ids := list(ids)) else self
        return record.changed(retracted=self.retracted.union(map(record._digest, ids)))

    def _keyed(self) -> Self:
        return self if self.key else self.changed(key=secrets.token_hex(16))

    def _digest(self, text: str) -> str:
        return hashlib.blake2b(
            text.encode(), key=self.key.encode()[:64], digest_size=16
        ).hexdigest()

    def _looked_up(
        self, ids: pl.Series, find: Callable[[str], Any], dtype: pl.DataType
    ) -> pl.Series:
        distinct = ids.drop_nulls().unique()
        found = pl.Series([find(self._digest(name)) for name in distinct], dtype=dtype)
        return ids.replace_strict(distinct, found, default=None, return_dtype=dtype)


def _moments(events: pl.DataFrame) -> list[str]:
    if "time" not in events:
        return []
    return [f"{user}\0{time!r}" for user, time in events.select("user", "time").iter_rows()]
