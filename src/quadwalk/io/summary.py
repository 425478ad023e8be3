"""Saying what was read, so that a wrong guess shows at once."""

from datetime import UTC, datetime
from typing import Any

import polars as pl

from quadwalk.io.events import EventTable
from quadwalk.io.items import ItemTable
from quadwalk.io.numbers import extremes
from quadwalk.io.options import mention
from quadwalk.io.table import Table, counted, listing
from quadwalk.io.times import is_date
from quadwalk.progress import log

_MANY_ZEROS = 0.3  # the share from which zeros are more likely blanks than the lowest rating


def report_events(
    table: Table, events: EventTable, item_columns: dict[str, Any] | None = None
) -> dict[str, Any]:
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
    columns = events.columns | (item_columns or {})
    log.info("Read %s: %s", table.name, ", ".join(facts))
    log.info("  %s", _roles(table, columns))
    # Later files are read with these columns as options. Ids are checked anew in each.
    columns = {role: name for role, name in columns.items() if role not in ("price", "id")}
    if "rating" in details:
        _hint_at_unrated(details["rating"])
    for reason, rows in events.skipped.items():
        log.info("  skipped %s %s", counted(rows, "row"), reason)
    return {"columns": columns, "events": count, "span": span, "skipped": events.skipped}


def report_items(table: Table, items: ItemTable) -> dict[str, Any]:
    described = items.described
    facts = f"{counted(len(described.table), 'item')}, {len(described.sources):,} categories"
    log.info("Read %s: %s", table.name, facts)
    log.info("  %s", _roles(table, items.columns | {"attributes": items.attributes}))
    if items.skipped:
        log.info("  skipped %s with no id", counted(items.skipped, "row"))
    return {"item_columns": items.columns}


def report_users(table: Table, users: pl.DataFrame, id_column: str) -> dict[str, Any]:
    log.info("Read %s: %s", table.name, counted(len(users), "user"))
    others = [name for name in table.frame.columns if name != id_column]
    log.info("  %s", _roles(table, {"user": id_column, "attributes": others}))
    return {"user_columns": {"user": id_column}}


def _hint_at_unrated(ratings: pl.Series) -> None:
    """Point out a value at an end of the scale that probably marks the lack of a rating."""
    values = ratings.drop_nulls().unique().sort().to_list()
    if len(values) < 2:
        return
    low, high = values[0], values[-1]
    has_many_zeros = low == 0 and (ratings == 0).sum() > _MANY_ZEROS * ratings.count()
    is_only_negative = low < 0 <= values[1] and -low != high  # as -1 beside 1 to 10
    suspects = {
        low: high > 1 and (has_many_zeros or is_only_negative),
        high: high in (99, 999, 9999) and high > 2 * values[-2],
    }
    for value in (value for value, is_suspect in suspects.items() if is_suspect):
        share = (ratings == value).sum() / ratings.count()
        advice = f"if that means 'not rated', give {value:g} for {mention('unrated')}"
        log.warning("  %s of the ratings are %g; %s", f"{share:.0%}", value, advice)


def _roles(table: Table, columns: dict[str, Any]) -> str:
    roles = {role: [n] if isinstance(n, str) else n for role, n in columns.items() if n}
    said = "; ".join(f"{role} from {listing(names, 6)}" for role, names in roles.items())
    used = {name for names in roles.values() for name in names}
    unused = [name for name in table.frame.columns if name not in used]
    said += (
        f"; not used: {listing(unused, 8)}" if unused and used <= set(table.frame.columns) else ""
    )
    return said if table.has_header else f"no header, so by place: {said}"


def _span(times: pl.Series) -> list[str]:
    first, last = extremes(times)
    if first < 0 or not is_date(last):
        return [f"{first:g}", f"{last:g}"]
    return [f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d}" for end in (first, last)]
