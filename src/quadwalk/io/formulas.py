"""Keeps text in a CSV file from running as a spreadsheet formula."""

import re

import polars as pl

# Where a formula could start: at the start of a cell, or after a character at which a spreadsheet
# set to another separator would start one.
_RUNS = r"""(^\s*|[;\t\r\n]"*)('*[=+\-@])"""
_GUARDED = re.compile(r"""(^\s*|[;\t\r\n]"{0,9})'('{0,9}[=+\-@])""")
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_QUOTED = re.compile(r'="([^"]*)"')  # how exports keep the zeros of 007


def escape(text: pl.Series) -> pl.Series:
    """The text with an apostrophe before whatever would run. A signed number is harmless."""
    runs = text.str.contains(_RUNS) & ~text.str.contains(_NUMBER)
    if not runs.any():
        return text
    return text.str.replace_all(_RUNS, "${1}'${2}").zip_with(runs, text)


def unescape(text: str) -> str:
    """An id as it was before `escape`, or before an export wrapped it in a formula."""
    quoted = _QUOTED.fullmatch(text)
    return quoted[1] if quoted else _GUARDED.sub(r"\1\2", text)
