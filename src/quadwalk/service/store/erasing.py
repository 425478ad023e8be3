"""Overwriting the rows that later rows cancel. A replica does the same as it copies them."""

from quadwalk.service.store.database import INTACT, Database

_OVERWRITE = f"SET body = zeroblob(length(body)) WHERE {INTACT}"
# Pruned entries that stay as empty rows. Deleting rows moves their neighbours between pages and
# leaves stale copies of them, so those neighbours must hold nothing.
_PRUNING_MARGIN = 1000


def erase_cancelled(db: Database, after: int) -> None:
    """Overwrite what the entries and removals past a position replace or remove."""
    replaced = "SELECT replaces FROM entries WHERE position > ?"
    db.query(f"UPDATE entries {_OVERWRITE} AND position IN ({replaced})", after)
    query = "SELECT owner, position, target FROM removals WHERE position > ?"
    for owner, position, target in db.query(query, after):
        db.query(f"UPDATE entries {_OVERWRITE} AND owner = ? AND position < ?", owner, position)
        if target is None:
            _erase_identity(db, owner, position)


def _erase_identity(db: Database, owner: bytes, position: int) -> None:
    """Erase the other records of a user, and of each id that was merged into them."""
    remaining = [(owner, position)]
    while remaining:
        owner, position = remaining.pop()
        db.query("DELETE FROM trial_users WHERE owner = ?", owner)
        merges = "target = ? AND position < ?"
        db.query(f"UPDATE removals {_OVERWRITE} AND {merges}", owner, position)
        query = f"SELECT owner, position FROM removals WHERE {merges}"
        remaining += db.query(query, owner, position)


def erase_pruned(db: Database, after: int, until: int) -> None:
    db.query(f"UPDATE entries {_OVERWRITE} AND position > ? AND position <= ?", after, until)
    last = "SELECT position FROM entries WHERE position <= ? ORDER BY 1 DESC LIMIT 1 OFFSET ?"
    db.query(f"DELETE FROM entries WHERE position <= ({last})", until, _PRUNING_MARGIN)
