"""The options of reading, declared once for the library and the command line."""

from typing import Any, Literal, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from quadwalk.errors import QuadwalkError, unknown

COLUMN_OPTIONS = (
    "user",
    "item",
    "rating",
    "time",
    "quantity",
    "type",
    "value",
    "clock",
    "cancelled",
    "visitor",
    "basket",
    "id",
    "items_id",
    "users_id",
    "title",
    "description",
)


def _option(placeholder: str, description: str) -> Any:
    return Field(default=None, title=placeholder, description=description)


class ReadOptions(BaseModel):
    """How to read events and items. Whatever is left out is worked out from the data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    user: str | None = _option("NAME", "The column of user ids, by name or number.")
    item: str | None = _option("NAME", "The column of item ids.")
    rating: str | None = _option("NAME", "The column of ratings, or 'none'.")
    value: str | None = _option("NAME", "A column that holds ratings on rows of that type.")
    time: str | None = _option("NAME", "The column of times, or 'none'.")
    clock: str | None = _option("NAME", "The column of times of day, beside one of dates.")
    quantity: str | None = _option("NAME", "The column of units or plays, or 'none'.")
    type: str | None = _option("NAME", "The column of event types, or 'none'.")
    cancelled: str | None = _option("NAME", "The column that marks cancelled orders, or 'none'.")
    visitor: str | None = _option("NAME", "The column of ids for rows with no user, or 'none'.")
    basket: str | None = _option("NAME", "The column of order or session numbers, or 'none'.")
    id: str | None = _option("NAME", "The column of the events' own ids, or 'none'.")
    users_id: str | None = _option("NAME", "The column of ids in the users file.")
    items_id: str | None = _option("NAME", "The column of ids in the items file.")
    title: str | None = _option("NAME", "The column of titles, or 'none'.")
    description: str | None = _option("NAME", "The column of descriptions, or 'none'.")
    categories: list[str] | None = _option("A,B", "The columns of categories, or 'none'.")
    category_separator: str | None = _option("MARK", "What stands between categories in a cell.")
    layout: Literal["baskets", "lists", "matrix"] | None = _option(
        "LAYOUT", "baskets, lists (a user, then their items) or matrix: many items on each line."
    )
    guest: str | None = _option("ID", "A user id that all guests share, such as 0, or 'none'.")
    rating_scale: tuple[float, float] | None = _option(
        "LOW,HIGH", "The lowest and highest rating possible."
    )
    unrated: float | None = _option("VALUE", "A rating that means 'not rated', such as 0.")
    types: list[str] | None = _option(
        "NAME=KIND", "What an event type means: purchase, cart, view, refund or skip."
    )
    dates: Literal["day-first", "month-first", "year-first"] | None = _option(
        "ORDER", "day-first, month-first or year-first, to settle 01/02/2024."
    )
    timezone: str | None = _option("ZONE", "The zone of local times, such as Asia/Shanghai.")
    time_unit: Literal["date", "counter"] | None = _option(
        "UNIT", "date or counter; counters only order events."
    )
    decimal: Literal["point", "comma"] | None = _option("MARK", "point or comma, to settle 1,234.")
    no_header: bool | None = _option("", "The first row is an event, not column names.")
    encoding: str | None = _option("NAME", "The encoding of text, such as gb18030.")
    sheet: str | None = _option("NAME", "The sheet that holds the events.")
    items_sheet: str | None = _option("NAME", "The sheet that holds the items.")
    users_sheet: str | None = _option("NAME", "The sheet that holds the users.")
    query: str | None = _option("SQL", "The query that selects the events.")
    items_query: str | None = _option("SQL", "The query that selects the items.")
    users_query: str | None = _option("SQL", "The query that selects the users.")

    @field_validator(*COLUMN_OPTIONS, "guest", mode="before")
    @classmethod
    def _number_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @field_validator("categories", "types", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{name}={meaning}" for name, meaning in value.items()]
        return [value] if isinstance(value, str) else value

    @field_validator("rating_scale", mode="before")
    @classmethod
    def _as_pair(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("rating_scale")
    @classmethod
    def _ascending(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the lowest rating comes first")
        return scale

    @classmethod
    def check(cls, given: dict[str, Any]) -> Self:
        """The options from keyword arguments, or one line on the first that is wrong."""
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            if name not in cls.model_fields:
                raise unknown("reading option", name, cls.model_fields) from None
            cause = first["msg"].lower().removeprefix("value error, ")
            raise QuadwalkError(f"{mention(name)}: {cause}") from None

    def column_names(self) -> list[str]:
        """The columns that these options ask for."""
        single = (getattr(self, name) for name in COLUMN_OPTIONS)
        return [name for name in single if name is not None] + (self.categories or [])

    def for_table(self, expected: str) -> Self:
        """The options with which to open the source of the events, the items or the users."""
        if expected not in ("items", "users"):
            return self
        own = {name: getattr(self, option_for(expected, name)) for name in ("query", "sheet")}
        return self.model_copy(update=own | {"no_header": None, "layout": None})


class ReadKeywords(TypedDict, total=False):
    """The same options as keyword arguments, for type checkers and editors."""

    user: str | int | None
    item: str | int | None
    rating: str | int | None
    value: str | int | None
    time: str | int | None
    clock: str | int | None
    quantity: str | int | None
    type: str | int | None
    cancelled: str | int | None
    visitor: str | int | None
    basket: str | int | None
    id: str | int | None
    users_id: str | int | None
    items_id: str | int | None
    title: str | int | None
    description: str | int | None
    guest: str | int | None
    categories: str | list[str] | None
    category_separator: str | None
    layout: Literal["baskets", "lists", "matrix"] | None
    rating_scale: tuple[float, float] | None
    unrated: float | None
    types: dict[str, str] | list[str] | str | None
    dates: Literal["day-first", "month-first", "year-first"] | None
    timezone: str | None
    time_unit: Literal["date", "counter"] | None
    decimal: Literal["point", "comma"] | None
    no_header: bool | None
    encoding: str | None
    sheet: str | None
    items_sheet: str | None
    users_sheet: str | None
    query: str | None
    items_query: str | None
    users_query: str | None


def option_for(expected: str, option: str) -> str:
    """The `query` or `sheet` option of the events, the items or the users."""
    return f"{expected}_{option}" if expected in ("items", "users") else option


def flag(name: str) -> str:
    """An option's spelling on the command line."""
    is_column = name in COLUMN_OPTIONS or name == "categories"
    return "--" + name.replace("_", "-") + ("-column" if is_column else "")


def mention(name: str) -> str:
    """An option as a message names it, for users of the command and of the library alike."""
    return f"{flag(name)} ({name}= in Python)"


LISTS_ADVICE = (
    f"if each line is a basket, give 'baskets' for {mention('layout')}, "
    "or 'lists' if it is a user and then their items"
)
