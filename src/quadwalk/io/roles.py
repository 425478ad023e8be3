"""Which column of an events table plays which role: by option, by usual name, or by its values."""

from collections.abc import Collection
from dataclasses import dataclass, field

from quadwalk.io import contents
from quadwalk.io.columns import named, not_found, the_one
from quadwalk.io.event_types import are_ratings
from quadwalk.io.names import (
    LABEL,
    LIKED,
    NAMES,
    OUTCOME,
    PRICE,
    UNCLEAR,
    USAGE,
    among,
    candidates,
    key,
)
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Table

# In the order in which they choose their columns.
OPTIONAL_ROLES = ["visitor", "basket", "id", "rating", "time", "clock", "quantity", "type"]
OPTIONAL_ROLES += ["cancelled", "value"]

_ASKED_ABOUT = {"user", "item", "rating", "time", "quantity", "type"}  # others take the first
_ASIN, _AMAZON_USER = r"^(B[0-9A-Z]{9}|\d{9}[\dX])$", r"^A[0-9A-Z]{8,}$"


def event_columns(
    table: Table,
    options: ReadOptions,
    required: Collection[str],
    optional: Collection[str] = (),
    item_columns: Collection[str] = (),
) -> dict[str, str]:
    """The column for each of the `required` roles, and for the `optional` ones that have one.

    `item_columns` are those of an items table, which show which ids it uses.
    """
    roles = [*required, *(role for role in OPTIONAL_ROLES if role in optional)]
    given = {
        role: named(table, wanted, role)
        for role in roles
        if (wanted := getattr(options, role)) is not None
    }
    chosen = {role: name for role, name in given.items() if name is not None}
    if len(set(chosen.values())) < len(chosen):
        raise table.error(f"one column cannot play two roles: {chosen}")
    search = _Search(table, options, chosen, set(map(key, item_columns)))
    for role in (role for role in roles if role not in given):
        found = search.by_name(role) if table.has_header else search.by_values(role, len(required))
        if name := the_one(table, found, role):
            chosen[role] = name
    if "user" in required and "user" not in chosen | given and "basket" in chosen:
        search.take_baskets_for_users()
    for role in required:
        is_guests_only = role == "user" and role in given and "basket" in chosen
        if role not in chosen and not is_guests_only:
            raise not_found(table, role, chosen)
    if "rating" in optional and not {"rating", "quantity", "value"} & {*given, *chosen}:
        search.ask_about_numbers()
    return chosen


@dataclass(frozen=True)
class _Search:
    table: Table
    options: ReadOptions
    chosen: dict[str, str]  # by role, so far
    item_keys: set[str] = field(default_factory=set)

    @property
    def free(self) -> list[str]:
        return [name for name in self.table.frame.columns if name not in self.chosen.values()]

    def by_name(self, role: str) -> list[str]:
        """The candidates for a role. Where several remain, the user is asked."""
        tiers = NAMES["time" if role == "clock" else role]
        suitable = [name for name in among(self.free, *tiers) if self._suits(role, name)]
        if role in ("user", "item") and len(suitable) > 1:
            suitable = self._likeliest_ids(role, suitable)
        found = candidates(suitable, tiers)
        if role == "time" and len(suitable) > 1:
            return contents.finest_time(self.table, found, suitable, self.options)
        return found if role in _ASKED_ABOUT else found[:1]

    def _likeliest_ids(self, role: str, names: list[str]) -> list[str]:
        filled = [name for name in names if contents.could_be_ids(self.table.column(name))]
        if role == "item":
            ids = among(filled, *NAMES["item"][:2])
            return [name for name in ids if key(name) in self.item_keys] or filled or names
        # A visitor's id only stands in for the user's, however often that is blank.
        visitors = among(names, *NAMES["visitor"])
        accounts = [name for name in among(names, NAMES["user"][0]) if name not in visitors]
        return accounts if visitors and accounts else filled or names

    def _suits(self, role: str, name: str) -> bool:
        """Whether the values fit a name that can mean other things too."""
        column, word, chosen = self.table.column(name), key(name), self.chosen
        match role:
            case "basket":
                return self._is_basket(name)
            case "id":
                return self._is_event_id(name)
            case "clock":
                return "time" in chosen and self.options.time is None and contents.is_clock(column)
            case "time" if word in ("day", "dt"):  # not the day of a week or of a month
                is_number = len(contents.sampled_numbers(column)) > 0
                is_counter = is_number and "month" not in map(key, self.free)
                return is_counter or contents.is_date_text(column)
            case "time":
                return not contents.is_clock(column) or len(among(self.free, *NAMES["time"])) == 1
            case "rating" if word in LIKED:
                return contents.is_yes_or_no(column) or len(contents.sampled_numbers(column)) > 0
            case "quantity" if word == "amount":  # whole units, if the money has its own column
                numbers = contents.sampled_numbers(column)
                return self._has_prices() and len(numbers) > 0 and (numbers % 1 == 0).all()
            case "quantity" if word in USAGE:  # in an order, a weight is the parcel's
                is_order = self._has_prices() or (word == "weight" and "basket" in chosen)
                return not is_order and len(contents.sampled_numbers(column)) > 0
            case "type" if word in LABEL | OUTCOME:  # beside ratings, a label is made from them
                return contents.is_yes_or_no(column) and not (word in LABEL and "rating" in chosen)
            case "value":
                has_types = "type" in chosen and "rating" not in chosen and not self.options.rating
                return has_types and are_ratings(self.table.column(chosen["type"])).any()
            case "cancelled":
                return self.options.type != "none"
        return True

    def _has_prices(self) -> bool:
        return bool(among(self.table.frame.columns, *PRICE))

    def _is_basket(self, name: str) -> bool:
        table, word, user = self.table, key(name), self.chosen.get("user")
        column = table.column(name)
        if column.cells.dtype.is_nested():
            return False
        if word == "name":  # as Shopify calls an order's number
            numbers = contents.sample(column)
            is_shopify = any(key(other).startswith("lineitem") for other in table.frame.columns)
            return is_shopify or (len(numbers) > 0 and numbers.str.contains(r"^#\w*\d").all())
        if word in ("id", "number"):  # an order's, if it recurs with other items of the same user
            item = self.chosen.get("item")
            is_one_users = user is None or contents.determines(table, name, user)
            return is_one_users and item is not None and not contents.determines(table, name, item)
        if word == "order" and user and not contents.determines(table, name, user):
            return contents.repeats(table, user, name)  # or else each user's place in a sequence
        is_flag = word in ("order", "transaction", "invoice") and contents.is_yes_or_no(column)
        return not (is_flag or contents.is_empty(column))

    def _is_event_id(self, name: str) -> bool:
        """An id that two different events share would make them one."""
        column = self.table.column(name)
        if column.cells.dtype.is_nested() or contents.is_empty(column):
            return False
        if key(name) in ("id", "lineid", "orderitemid") and contents.are_row_numbers(column):
            return False
        if key(name) == "id" and "basket" in self.chosen:  # the order's, if it has just one
            basket = self.chosen["basket"]
            if contents.repeats(self.table, basket) and contents.determines(
                self.table, basket, name
            ):
                return False
        if not contents.repeats(self.table, name):
            return True
        return all(contents.determines(self.table, name, other) for other in self._meaningful())

    def _meaningful(self) -> list[str]:
        tiers = (tier for role in ("rating", "quantity", "type") for tier in NAMES[role])
        return [*self.chosen.values(), *among(self.free, *tiers)]

    def by_values(self, role: str, required: int) -> list[str]:
        """With no header: the ids by their place, and the others by what they hold."""
        columns = [self.table.column(name) for name in self.free]
        is_wide = self.table.frame.width > required + 2
        if role in ("user", "item"):
            is_narrow = self.table.frame.width == required
            ids = [column for column in columns if is_narrow or not contents.is_date_text(column)]
            if role == "user" and len(ids) > 1:  # Amazon's ratings of 2018 have the item first
                first, second = (contents.sample(column) for column in ids[:2])
                if first.str.contains(_ASIN).all() and second.str.contains(_AMAZON_USER).all():
                    ids = ids[1:] if len(first) and len(second) else ids
            return [] if is_wide else [column.cells.name for column in ids[:1]]
        if role not in (("time", "type") if is_wide else ("rating", "time", "quantity", "type")):
            return []  # among many columns, small numbers could be anything
        return [column.cells.name for column in columns if contents.guess_role(column) == role]

    def take_baskets_for_users(self) -> None:
        """If no other column could hold the customers, each basket is a user."""
        table, basket = self.table, self.chosen["basket"]
        for name in self.free:
            is_constant = contents.sample(table.column(name)).n_unique() < 2
            if not is_constant and contents.determines(table, basket, name):
                return
        self.chosen["user"] = self.chosen.pop("basket")

    def ask_about_numbers(self) -> None:
        """Rows are not taken for plain purchases while a column may say how much they count."""
        table, types = self.table, self.chosen.get("type")
        for name in among(self.free, UNCLEAR) if table.has_header else self.free:
            column = table.column(name)
            numbers = contents.sampled_numbers(column)
            if table.has_header:
                is_order = "basket" in self.chosen or self._has_prices()
                is_money = is_order or (key(name) == "amount" and (numbers % 1 != 0).any())
                is_unclear = not (is_money and key(name) in ("value", "amount"))
            else:
                is_rating = not types and contents.guess_role(column) == "rating"
                is_unclear = is_rating or (numbers % 1 != 0).any()  # a fraction is no id
            if is_unclear and numbers.n_unique() > 1 and table.has_options:
                raise table.error(
                    f"column {name!r} may say how much each row counts; name it with "
                    f"{mention('rating')} or {mention('quantity')}, or as 1 and 0 for yes and no "
                    f"with {mention('type')}; to ignore it, give 'none' for {mention('quantity')}"
                )
