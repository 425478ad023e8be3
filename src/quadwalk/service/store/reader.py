"""Reading the event log."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from quadwalk.service.store.database import INTACT, Database

Kind = Literal["event", "retraction", "attributes"]

_BLOCK = 10_000  # positions in one read; a long read would hold up an erasure's checkpoint
_ENTRIES = f"SELECT position, kind, arrived, body FROM entries WHERE {INTACT}"


class Entry(NamedTuple):
    """Something posted about a user: an event, an event since retracted, or their attributes."""

    position: int
    kind: Kind
    arrived: float
    body: bytes  # a JSON object of the columns that data/schema.py declares

    @property
    def record(self) -> dict[str, Any]:
        return json.loads(self.body)


class Removal(NamedTuple):
    """A user's events up to `time` were erased, or else merged into another user's."""

    position: int
    owner: bytes  # the digest of the user's id
    time: float
    into: str | None  # None also once that other user has been erased


class ItemChange(NamedTuple):
    position: int
    deleted: bool
    record: dict[str, Any]  # the item's id, and every attribute ever posted for it


class UserLogStatus(NamedTuple):
    items_at: int
    stock_changes: int
    latest: int | None  # the position of the user's latest entry, if past the given position
    is_removed: bool  # whether they were erased or merged past it


class LogReader:
    def __init__(self, db: Database, name: str | None = None) -> None:
        self.db = db
        self.name = name or db.state().name

    def digest(self, text: str | None) -> bytes:
        """Ids that outlive a forgotten user are kept only in this form. None is a guest."""
        data = (text or "").encode()
        return hashlib.blake2b(data, digest_size=16, key=self.name.encode()).digest()

    def status(self, owner: bytes, after: int) -> UserLogStatus:
        """All that most requests need of the log, in one read."""
        query = (
            "SELECT items_at, stock_changes, "
            "(SELECT max(position) FROM entries WHERE owner = ? AND position > ?), "
            "EXISTS (SELECT 1 FROM removals WHERE owner = ? AND position > ?) FROM state"
        )
        return UserLogStatus(*self.db.query(query, owner, after, owner, after)[0])

    def latest_entries(self, owner: bytes, after: int, most: int) -> list[Entry]:
        """A user's latest entries past a position, oldest first."""
        query = f"{_ENTRIES} AND owner = ? AND position > ? ORDER BY position DESC LIMIT ?"
        return [Entry(*row) for row in reversed(self.db.query(query, owner, after, most))]

    def entries_of(self, users: Iterable[str | None]) -> list[Entry]:
        rows = self.db.query_in(f"{_ENTRIES} AND owner IN (?)", map(self.digest, users))
        return sorted(Entry(*row) for row in rows)

    def entries(self, after: int, until: int) -> Iterator[list[Entry]]:
        """Blocks of the entries in a span of positions."""
        query = f"{_ENTRIES} AND position > ? AND position <= ? ORDER BY position"
        return ([Entry(*row) for row in rows] for rows in self._blocks(query, after, until))

    def retractions(self, until: int) -> list[Entry]:
        query = f"{_ENTRIES} AND kind = 'retraction' AND position <= ?"
        return [Entry(*row) for row in self.db.query(query, until)]

    def users(self, after: int = 0) -> list[str]:
        """The users who have entries past a position."""
        users: dict[bytes, str | None] = {}
        query = f"SELECT owner, body FROM entries WHERE {INTACT} AND position > ? AND position <= ?"
        for rows in self._blocks(query, after, self.db.state().head):
            new = {owner: body for owner, body in rows if owner not in users}
            users |= {owner: json.loads(body).get("user") for owner, body in new.items()}
        return list(filter(None, users.values()))

    def _blocks(self, query: str, after: int, until: int) -> Iterator[list[tuple[Any, ...]]]:
        for start in range(max(after, self.db.state().pruned), until, _BLOCK):
            yield self.db.query(query, start, min(start + _BLOCK, until))

    def removals(self, after: int, until: int) -> list[Removal]:
        query = (
            f"SELECT position, owner, time, CASE WHEN {INTACT} THEN body END FROM removals "
            "WHERE position > ? AND position <= ? ORDER BY position"
        )
        rows = self.db.query(query, after, until)
        return [
            Removal(at, owner, time, body and json.loads(body)["user"])
            for at, owner, time, body in rows
        ]

    def erasure_times(self, owners: Iterable[bytes]) -> dict[bytes, float]:
        """When each of these users was last erased, for those who were."""
        query = f"SELECT owner, max(time) FROM removals WHERE NOT {INTACT} AND owner IN (?)"
        return dict(self.db.query_in(f"{query} GROUP BY owner", owners))

    def items(self, after: int) -> list[ItemChange]:
        rows = self.db.query("SELECT position, deleted, body FROM items WHERE position > ?", after)
        return [ItemChange(at, bool(deleted), json.loads(body)) for at, deleted, body in rows]

    def deleted_items(self) -> list[str]:
        rows = self.db.query("SELECT body FROM items WHERE deleted = 1")
        return [json.loads(body)["item"] for (body,) in rows]

    def hidden(self) -> list[str]:
        rows = self.db.query("SELECT body FROM stock WHERE hidden = 1")
        return sorted(json.loads(body)["item"] for (body,) in rows)
