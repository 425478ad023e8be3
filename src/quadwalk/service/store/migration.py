"""Converting a log of format 1, in place and in one transaction."""

import json
import time

from quadwalk.service.store.sqlite import SqliteDatabase
from quadwalk.service.store.writer import LogWriter, encode

_OLD_TABLES = ("state", "events", "event_ids", "items", "hidden", "forgotten")
_EVENT_FIELDS = ("user", "item", "rating", "time", "quantity", "type")
_BLOCK = 100_000


def migrate(db: SqliteDatabase) -> None:
    """Positions and digests stay as they were. The model is then loaded anew from its file."""
    with db.transaction():
        for table in _OLD_TABLES:
            db.query(f"ALTER TABLE {table} RENAME TO old_{table}")
        ((name, head, items_at, generation, position),) = db.query(
            "SELECT name, head, items_at, generation, position FROM old_state"
        )
        db.create_tables(name)
        # No file has this digest, but the generation and position carry over.
        models = {"champion": ("", generation, position, 0)} if generation else {}
        db.set_state(head=head, items_at=items_at, stock_changes=1, models=models)
        _convert(LogWriter(db), head)
        for table in _OLD_TABLES:
            db.query(f"DROP TABLE old_{table}")
    db.query("VACUUM")
    db.checkpoint()


def _convert(log: LogWriter, head: int) -> None:
    db, now = log.db, time.time()
    # Format 1 did not link ids to events. Empty entries before the first keep them from reuse.
    db.query(
        "INSERT INTO entries SELECT -row_number() OVER (), 'event', x'', ?, digest, NULL, x'00' "
        "FROM old_event_ids",
        now,
    )
    query = "SELECT * FROM old_events WHERE position > ? AND position <= ? ORDER BY position"
    for start in range(0, head, _BLOCK):
        rows = []
        for position, *values in db.query(query, start, start + _BLOCK):
            event = dict(zip(_EVENT_FIELDS, values, strict=True))
            owner, arrived = log.digest(event["user"]), min(event["time"], now)  # the best guess
            rows.append((position, "event", owner, arrived, None, None, encode(event)))
        db.insert("entries", rows)
    db.query("INSERT INTO removals SELECT position, digest, time, NULL, x'00' FROM old_forgotten")
    for item, title, categories, position in db.query("SELECT * FROM old_items"):
        record = {"item": item, "title": title, "categories": json.loads(categories or "null")}
        db.insert("items", [(log.digest(item), position, 0, encode(record))])
    hidden = db.query("SELECT item FROM old_hidden")
    db.insert("stock", [(log.digest(item), 1, 1, encode({"item": item})) for (item,) in hidden])
