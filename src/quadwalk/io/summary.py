"""Saying what was read, so that a wrong guess shows at once."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from quadwalk.io.events import Events
from quadwalk.io.items import Items
from quadwalk.io.numbers import extremes
from quadwalk.io.options import mention
from quadwalk.io.table import Table, counted, listing
from quadwalk.io.times import is_date
from quadwalk.progress import log


def report_events(table: Table, events: Events, own_items: Items | None = None) -> dict[str, Any]:
    """Log what a table gave, and return the same facts as JSON."""
    details = {values.name: values for values in events.details}
    count = len(events.ids["item"].codes)
    facts = [
        counted(count, "event"),
        *(counted(len(ids.distinct), role) for role, ids in events.ids.items() if role != "id"),
    ]
    if "user" in events.ids and (guests := events.ids["user"].codes.null_count()):
        facts.append(f"{counted(guests, 'event')} of guests")
    if "rating" in details:
        ratings = details["rating"]
        unrated = f" ({ratings.null_count():,} unrated)" if ratings.has_nulls() else ""
        facts.append("ratings {:g} to {:g}".format(*extremes(ratings)) + unrated)
    if "quantity" in details and (refunds := int((details["quantity"] < 0).sum())):
        facts.append(counted(refunds, "refund"))
    span = _span(details["time"]) if "time" in details else None
    if span:
        facts.append(f"times {span[0]} to {span[1]}")
    columns = events.columns | (own_items.columns if own_items else {})
    log.info("Read %s: %s", table.name, ", ".join(facts))
    log.info("  %s", _roles(table, columns))
    if "rating" in details:
        _hint_at_zeros(details["rating"])
    for reason, rows in events.skipped.items():
        log.info("  skipped %s %s", counted(rows, "row"), reason)
    return {"columns": columns, "events": count, "span": span, "skipped": events.skipped}


def report_items(table: Table, items: Items) -> dict[str, Any]:
    categories = len(items.described.sources)
    log.info(
        "Read %s: %s",
        table.name,
        f"{len(items.described.table):,} items, {categories:,} categories",
    )
    log.info("  %s", _roles(table, items.columns | {"attributes": items.attributes}))
    if items.skipped:
        log.info("  skipped %s with no id", counted(items.skipped, "row"))
    return {"item_columns": items.columns}


def report_users(table: Table, users: pl.DataFrame, id_column: str) -> dict[str, Any]:
    log.info("Read %s: %s", table.name, counted(len(users), "user"))
    others = [name for name in table.frame.columns if name != id_column]
    log.info("  %s", _roles(table, {"user": id_column, "attributes": others}))
    return {"user_columns": {"user": id_column}}


def _hint_at_zeros(ratings: pl.Series) -> None:
    low, high = extremes(ratings)
    if low == 0 and high > 1 and (share := (ratings == 0).sum() / ratings.count()) > 0.3:
        advice = f"if that means 'not rated', give 0 for {mention('unrated')}"
        log.warning("  %s of the ratings are 0; %s", f"{share:.0%}", advice)


def _roles(table: Table, columns: dict[str, Any]) -> str:
    roles = {role: [n] if isinstance(n, str) else n for role, n in columns.items() if n}
    said = "; ".join(f"{role} from {listing(names, 6)}" for role, names in roles.items())
    if not table.has_header:
        return f"no header, so by place: {said}"
    used = {name for names in roles.values() for name in names}
    unused = [name for name in table.frame.columns if name not in used]
    return f"{said}; not used: {listing(unused, 8)}" if unused else said


def _span(times: pl.Series) -> list[str]:
    first, last = extremes(times)
    if first < 0 or not is_date(last):
        return [f"{first:g}", f"{last:g}"]
    return [f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d}" for end in (first, last)]
