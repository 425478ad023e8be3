"""Ids as text."""

from typing import Any


def as_id(value: Any) -> str:
    """One id as text: 196 is "196", 17850.0 is "17850", and "007" stays."""
    return str(value).strip().removesuffix(".0")
