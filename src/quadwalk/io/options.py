"""The options of reading, declared once for the library and the command line."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from quadwalk.errors import QuadwalkError, unknown

COLUMN_OPTIONS = (
    "user",
    "item",
    "rating",
    "time",
    "quantity",
    "type",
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
    time: str | None = _option("NAME", "The column of times, or 'none'.")
    quantity: str | None = _option("NAME", "The column of units or plays, or 'none'.")
    type: str | None = _option("NAME", "The column of event types, or 'none'.")
    basket: str | None = _option("NAME", "The column of order or session numbers, or 'none'.")
    id: str | None = _option("NAME", "The column of the events' own ids, or 'none'.")
    users_id: str | None = _option("NAME", "The column of ids in the users file.")
    items_id: str | None = _option("NAME", "The column of ids in the items file.")
    title: str | None = _option("NAME", "The column of titles, or 'none'.")
    description: str | None = _option("NAME", "The column of descriptions, or 'none'.")
    categories: list[str] | None = _option("A,B", "The columns of categories, or 'none'.")
    category_separator: str | None = _option("MARK", "What stands between categories in a cell.")
    unrated: float | None = _option("VALUE", "A rating that means 'not rated', such as 0.")
    types: list[str] | None = _option(
        "NAME=KIND", "What an event type means: purchase, cart, view, refund or skip."
    )
    dates: Literal["day-first", "month-first", "year-first"] | None = _option(
        "ORDER", "day-first, month-first or year-first, to settle 01/02/2024."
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

    @field_validator(*COLUMN_OPTIONS, mode="before")
    @classmethod
    def _number_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value

    @field_validator("categories", "types", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return [f"{name}={meaning}" for name, meaning in value.items()]
        return [value] if isinstance(value, str) else value

    @classmethod
    def check(cls, given: dict[str, Any]) -> Self:
        """The options from keyword arguments, or one line on the first that is wrong."""
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if name not in cls.model_fields:
                raise unknown("reading option", name, cls.model_fields) from None
            raise QuadwalkError(f"{mention(name)}: {fault['msg'].lower()}") from None

    def column_names(self) -> list[str]:
        """The columns that these options ask for."""
        single = (getattr(self, name) for name in COLUMN_OPTIONS)
        return [name for name in single if name is not None] + (self.categories or [])

    def for_table(self, holding: str) -> Self:
        """The options with which to open the source of the events, the items or the users."""
        if holding not in ("items", "users"):
            return self
        own = {name: getattr(self, f"{holding}_{name}") for name in ("query", "sheet")}
        return self.model_copy(update=own | {"no_header": None})


def flag(name: str) -> str:
    """An option's spelling on the command line."""
    is_column = name in COLUMN_OPTIONS or name == "categories"
    return "--" + name.replace("_", "-") + ("-column" if is_column else "")


def mention(name: str) -> str:
    """An option as a message names it, for users of the command and of the library alike."""
    return f"{flag(name)} ({name}= in Python)"
