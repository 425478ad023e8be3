"""Copying the log between PostgreSQL and a host's SQLite file, which its workers read."""

from collections.abc import Iterator
from typing import Any

from quadwalk.service.store.database import UPSERTS, Database, StoreError
from quadwalk.service.store.erasing import erase_cancelled, erase_pruned

# Each table's column that rises with every change, and the field of the state with its last value.
_LOG_TABLES = {
    "entries": ("position", "head"),
    "removals": ("position", "head"),
    "items": ("position", "head"),
    "stock": ("revision", "stock_changes"),
}
UNREPLICATED = ("seen_files", "results", "credits", "trial_users")
_BLOCK = 10_000  # positions in one read


def pull(source: Database, replica: Database) -> None:
    """Bring a replica up to date, in one step."""
    if source.state() == replica.state():
        return
    with replica.transaction(), source.snapshot():
        new, old = source.state(), replica.state()
        if new.name != old.name:
            raise StoreError("PostgreSQL holds another event log than when the service started")
        if new.head < old.head or new.stock_changes < old.stock_changes:  # restored from a backup
            clear(replica)
        copy_changes(source, replica)


def clear(db: Database) -> None:
    for table in _LOG_TABLES:
        db.query(f"DELETE FROM {table}")
    db.set_state(head=0, stock_changes=0, pruned=0)


def copy_changes(source: Database, target: Database) -> None:
    """Within a transaction, add what `target` lacks of the log."""
    new, old = source.state(), target.state()
    for table, (column, field) in _LOG_TABLES.items():
        for rows in _blocks(source, table, column, getattr(old, field), getattr(new, field)):
            target.insert(table, rows, UPSERTS.get(table, ""))
    if old.head:  # rows that were copied just now are up to date already
        erase_cancelled(target, old.head)
        if new.pruned > old.pruned:
            erase_pruned(target, old.pruned, new.pruned)
    target.set_state(**new._asdict())


def _blocks(
    db: Database, table: str, column: str, after: int, until: int
) -> Iterator[list[tuple[Any, ...]]]:
    if not after:  # from the first row, whose position is negative after a migration
        after = min(db.value(f"SELECT min({column}) FROM {table}") or until + 1, until + 1) - 1
    query = f"SELECT * FROM {table} WHERE {column} > ? AND {column} <= ? ORDER BY {column}"
    for start in range(after, until, _BLOCK):
        yield db.query(query, start, start + _BLOCK)
