"""Cells that hold several values."""

import polars as pl

from quadwalk.io.table import Column

LITERAL = r"(?s)^(\[.*\]|\{.*\})$"  # a list as JSON, Python or PostgreSQL prints it
_ELEMENT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,\s\[\]{}][^,\[\]{}]*"""
_NAMED_OBJECT = r"""\{[^{}]*["']name["']:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')[^{}]*\}"""
_NULLS = ["NULL", "null", "None", "nan", "NaN"]  # in such a list, unless quoted


def is_literal(text: pl.Series) -> bool:
    return text.count() > 0 and text.str.contains(LITERAL).all()


def from_literals(text: pl.Series) -> pl.Series:
    """Printed lists as lists of text. Nested ones are flattened, and objects give their name."""
    text = text.str.replace_all(_NAMED_OBJECT, "$1")
    element = pl.element().str.strip_chars()
    value = element.filter(~element.is_in(_NULLS)).str.replace(r"""(?s)^["'](.*)["']$""", "$1")
    unescaped = value.str.replace_all(r"\\[nrt]", " ").str.replace_all(r"\\(.)", "$1")
    return text.str.extract_all(_ELEMENT).list.eval(unescaped)


def read_lists(
    column: Column, separator: str | None, is_plural: bool
) -> tuple[pl.Series, str | None]:
    """Each cell's values, and the separator between them. A bar always separates."""
    if column.cells.dtype in (pl.List, pl.Array):
        return column.cells if column.cells.dtype == pl.List else column.cells.arr.to_list(), None
    text = column.labels()
    if is_literal(text):
        return from_literals(text), None
    separator = separator or _separator(text.drop_nulls().unique(), is_plural)
    return text.str.replace_all(separator or "|", "|", literal=True).str.split("|"), separator


def _separator(cells: pl.Series, is_plural: bool) -> str | None:
    """A comma may be part of "Toys, Games & More": it separates what also stands alone."""
    if cells.str.contains("|", literal=True).any():
        return "|"
    cells = cells.filter(~cells.str.contains(r"&#?\w+;"))  # as in "Tea &amp; Coffee"
    for separator in (";", "\N{IDEOGRAPHIC COMMA}", "\N{FULLWIDTH COMMA}", ","):
        several = cells.filter(cells.str.contains(separator, literal=True))
        parts = several.str.split(separator).explode().str.strip_chars()
        if len(several) and (is_plural or parts.is_in(cells.implode()).sum() * 2 >= len(parts)):
            return separator
    return None
