"""Which column plays which role: named by an option, by its usual name, or by its place."""

from collections.abc import Collection

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.names import NAMES, candidates, is_known, key
from quadwalk.io.options import COLUMN_OPTIONS, ReadOptions, mention
from quadwalk.io.table import Table, listing

NONE = "none"  # as an option's value: no column plays this role


def named(table: Table, wanted: str, option: str) -> str | None:
    """The column that an option asks for, by name or by number from 1."""
    columns = table.frame.columns
    if wanted in columns:
        return wanted
    if wanted.lower() == NONE:
        return None
    alike = [name for name in columns if key(name) == key(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted in map(str, range(1, len(columns) + 1)):
        return columns[int(wanted) - 1]
    raise table.fault(f"no column {wanted!r} for {mention(option)}; it has {listing(columns)}")


def all_named(table: Table, wanted: list[str], option: str) -> list[str]:
    """The columns that a repeatable option asks for; commas may separate them too."""
    columns = table.frame.columns
    parts = [part for name in wanted for part in ([name] if name in columns else name.split(","))]
    return list(dict.fromkeys(filter(None, (named(table, part, option) for part in parts))))


def without_absent(table: Table, options: ReadOptions, optional: Collection[str]) -> ReadOptions:
    """The options, less those among `optional` that name a column which the table lacks."""
    absent: dict[str, None] = {}
    for option in {*COLUMN_OPTIONS, "categories"}.intersection(optional):
        wanted = getattr(options, option) or []
        names = [wanted] if isinstance(wanted, str) else wanted
        # Not by number: that was the place of a column in a file that had no names.
        if any(name.isdigit() and name not in table.frame.columns for name in names):
            absent[option] = None
        try:
            all_named(table, names, option)
        except QuadwalkError:
            absent[option] = None
    return options.model_copy(update=absent)


def the_one(table: Table, found: list[str], option: str) -> str | None:
    """The only candidate for a role, if there is any. Between two the user must choose."""
    if len(found) > 1:
        role = option.replace("s_id", " id")
        advice = f"choose with {mention(option)}" if table.has_options else "keep only one"
        both = " and ".join(map(repr, found[:5]))
        raise table.fault(f"columns {both} could each be the {role}; {advice}")
    return found[0] if found else None


def not_found(table: Table, option: str) -> QuadwalkError:
    role = option.replace("s_id", " id")
    if not table.has_options:
        return table.fault(
            f"needs a column named {role.split()[0]!r}; it has {listing(table.frame.columns)}"
        )
    if not table.has_header:
        return table.fault(
            f"has no header, so give the {role} column's number with {mention(option)}"
        )
    hint = f"; if these are ids, say so with {mention('no_header')}"
    is_doubtful = option == "user" and table.is_text and not any(map(is_known, table.frame.columns))
    has = listing(table.frame.columns) + (hint if is_doubtful else "")
    return table.fault(f"found no {role} column; name it with {mention(option)}; it has {has}")


def event_columns(
    table: Table, options: ReadOptions, ids: Collection[str], details: Collection[str] = ()
) -> dict[str, str]:
    """The column for each of the roles `ids`, which must be there, and `details`, which may."""
    given = {
        role: named(table, wanted, role)
        for role in (*ids, *details)
        if (wanted := getattr(options, role)) is not None
    }
    chosen = {role: name for role, name in given.items() if name is not None}
    if len(set(chosen.values())) < len(chosen):
        raise table.fault(f"one column cannot play two roles: {chosen}")
    for role in (role for role in (*ids, *details) if role not in given):
        free = [name for name in table.frame.columns if name not in chosen.values()]
        if table.has_header:
            found = candidates(free, NAMES.get(role, [frozenset([role])]))
        elif table.frame.width > len(ids) + 2:
            found = []  # too many columns to tell by place
        else:
            found = free[:1] if role in ids else [n for n in free if _role(table, n) == role]
        if role == "time" and table.has_header:
            found = _without_clocks(table, found, chosen)
        if name := the_one(table, found, role):
            chosen[role] = name
    for role in ids:
        is_guests_only = role == "user" and role in given and "basket" in chosen
        if role not in chosen and not is_guests_only:
            raise not_found(table, role)
    return chosen


def _without_clocks(table: Table, found: list[str], chosen: dict[str, str]) -> list[str]:
    """Where one column has the date and another the time of day, choose the second as "clock"."""
    if len(found) == 2:
        for name, other in (found, found[::-1]):
            cells = table.frame[name].drop_nulls().head(100)
            is_clock = cells.dtype == pl.String and cells.str.contains(r"^\s*\d\d?:\d\d").all()
            if len(cells) and (is_clock or cells.dtype == pl.Time):
                chosen["clock"] = name
                return [other]
    return found


def _role(table: Table, name: str) -> str | None:
    """What a column with no name holds, going by its values."""
    column = table.column(name)
    if column.cells.dtype.is_temporal():
        return "time"
    text = column.text().drop_nulls()
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).drop_nulls()
    if text.is_empty():
        return None
    if len(numbers) * 2 < len(text):
        return "time" if text.str.contains(r"\d").sum() * 2 > len(text) else "type"
    low, middle, high = (numbers.quantile(share) or 0.0 for share in (0.0, 0.5, 1.0))
    if middle > 1e7:
        return "time"
    # Counts have a long tail, or outgrow any scale of ratings.
    is_count = high > 100 or (low >= 1 and high > 5 and middle <= high / 4)
    return "quantity" if is_count else "rating"
