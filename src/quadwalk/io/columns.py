"""Finding the column that an option names, and asking where none or several could serve."""

from collections.abc import Collection, Mapping

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io import contents
from quadwalk.io.ids import read_id_column
from quadwalk.io.names import ITEM_NAMES, USER_NAMES, among, candidates, is_known, key
from quadwalk.io.options import COLUMN_OPTIONS, LISTS_ADVICE, ReadOptions, mention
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
    raise table.error(f"no column {wanted!r} for {mention(option)}; it has {listing(columns)}")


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


def id_column(
    table: Table,
    options: ReadOptions,
    role: str,
    events_column: str | None = None,
    events_ids: pl.Series | None = None,
) -> str:
    """The column of ids in a table of items or users, as `role` says.

    Of those named like ids, it is the one with most of the events' ids, and then by its name.
    """
    columns, option = table.frame.columns, f"{role}s_id"
    if (wanted := getattr(options, option)) is not None:
        found = named(table, wanted, option)
    elif not table.has_header or len(columns) == 1:
        found = columns[0]
    else:
        alike = frozenset([key(events_column or getattr(options, role) or role)])
        tiers = [alike, *(ITEM_NAMES["item"] if role == "item" else USER_NAMES)]
        names = among(columns, *tiers)
        names = [name for name in names if contents.could_be_ids(table.column(name))] or names
        best = candidates(names, tiers)
        if events_ids is not None and len(names) > 1:
            shared = {name: _count_shared(table, name, events_ids) for name in names}
            most = max(shared.values())
            matching = candidates([name for name in names if shared[name] == most], tiers)[:1]
            if most and matching != best:
                best, table.inferred[option] = matching, matching[0]
        found = the_one(table, best, option)
    if found is None:
        raise not_found(table, option)
    return found


def _count_shared(table: Table, name: str, ids: pl.Series) -> int:
    try:
        return int(read_id_column(table.column(name)).distinct.is_in(ids.implode()).sum())
    except QuadwalkError:  # it holds no ids
        return 0


def the_one(table: Table, found: list[str], option: str) -> str | None:
    """The only candidate for a role, if there is any. Between two the user must choose."""
    if len(found) > 1:
        role = option.replace("s_id", " id")
        advice = f"choose with {mention(option)}" if table.has_options else "keep only one"
        both = " and ".join(map(repr, found[:5]))
        raise table.error(f"columns {both} could each be the {role}; {advice}")
    return found[0] if found else None


def not_found(table: Table, option: str, chosen: Mapping[str, str] | None = None) -> QuadwalkError:
    """The error for a missing column, with the advice that fits the roles `chosen` so far."""
    role, columns, chosen = option.replace("s_id", " id"), table.frame.columns, chosen or {}
    if not table.has_options:
        return table.error(f"needs a column named {role.split()[0]!r}; it has {listing(columns)}")
    is_event = option in ("user", "item")
    if is_event and len(columns) < 2:
        return table.error(f"has one column, but events need a user and an item; {LISTS_ADVICE}")
    if not table.has_header:
        numbers = f"{mention('user')} and {mention('item')}" if is_event else mention(option)
        advice = f"; {LISTS_ADVICE}" if is_event else ""
        return table.error(f"has no header, so give column numbers with {numbers}{advice}")
    advice = ""
    if option == "user" and "basket" in chosen:
        advice = f"; if there are no customers, name {chosen['basket']!r}"
    elif option == "item" and "basket" in chosen:
        advice = "; if the orders' lines are in another table, join the two first"
    elif is_event and len({key(name).rstrip("0123456789") for name in columns}) < len(columns):
        advice = f"; {LISTS_ADVICE}"  # as with "item 1", "item 2"
    elif is_event and table.is_text and not any(map(is_known, columns)):
        advice = f"; if these are ids, say so with {mention('no_header')}; {LISTS_ADVICE}"
    return table.error(
        f"found no {role} column; name it with {mention(option)}; it has {listing(columns)}{advice}"
    )
