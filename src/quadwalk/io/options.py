"""The options of reading, declared once for the library and the command line."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from quadwalk.errors import QuadwalkError, unknown

COLUMN_OPTIONS = ("user", "item", "rating", "time", "quantity", "type", "items_id", "title")


class ReadOptions(BaseModel):
    """How to read events and items. Whatever is left out is worked out from the data."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    user: str | None = Field(None, description="The column of user ids: its name, or its number.")
    item: str | None = Field(None, description="The column of item ids.")
    rating: str | None = Field(None, description="The column of ratings, or 'none' to ignore it.")
    time: str | None = Field(None, description="The column of times, or 'none'.")
    quantity: str | None = Field(None, description="The column of units or plays, or 'none'.")
    type: str | None = Field(None, description="The column of event types, or 'none'.")
    items_id: str | None = Field(None, description="The column of item ids in the items file.")
    title: str | None = Field(None, description="The column of titles, or 'none'.")
    categories: list[str] | None = Field(
        None, description="A column of categories (repeat for several), or 'none'."
    )
    unrated: float | None = Field(None, description="A rating that means 'not rated', such as 0.")
    types: list[str] | None = Field(
        None,
        description="What an event type means, as NAME=purchase, cart, view, refund or skip "
        "(repeat for several).",
    )
    dates: Literal["day-first", "month-first", "year-first"] | None = Field(
        None, description="How to read a date such as 01/02/2024."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark, to settle a number such as 1,234."
    )
    header: bool | None = Field(None, description="Whether the table has a row of column names.")
    encoding: str | None = Field(None, description="The encoding of text files, such as gb18030.")
    sheet: str | None = Field(None, description="The workbook's sheet that holds the events.")
    items_sheet: str | None = Field(None, description="The sheet that holds the items.")
    query: str | None = Field(None, description="The SQL query that selects the events.")
    items_query: str | None = Field(None, description="The SQL query that selects the items.")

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

    def for_items(self) -> Self:
        """The options with which to open the items' source."""
        return self.model_copy(update={"query": self.items_query, "sheet": self.items_sheet})


def flag(name: str) -> str:
    """An option's spelling on the command line."""
    if name == "header":
        return "--header/--no-header"
    is_column = name in COLUMN_OPTIONS or name == "categories"
    return "--" + name.replace("_", "-") + ("-column" if is_column else "")


def mention(name: str) -> str:
    """An option as a message names it, for users of the command and of the library alike."""
    return f"{flag(name)} ({name}= in Python)"
