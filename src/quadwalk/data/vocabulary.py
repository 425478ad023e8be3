"""Between the ids that people use and the numbers that methods use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data.ids import as_id
from quadwalk.errors import QuadwalkError, unknown

UNKNOWN = -1


@dataclass(frozen=True)
class Vocabulary:
    """The ids of the users, the items or the categories; each one's number is its place."""

    ids: pl.Series

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.ids.to_list(), range(len(self.ids)), strict=True))

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, name: str) -> bool:
        return name in self.numbers

    def normalise(self, given: Any) -> list[str]:
        """No id, one, or any collection of them, as a list of text."""
        if given is None:
            return []
        if isinstance(given, str | bytes) or not hasattr(given, "__iter__"):
            given = [given]
        known = self.numbers
        values = given.to_pylist() if hasattr(given, "to_pylist") else given
        return [name if type(name) is str and name in known else _one_id(name) for name in values]

    def find(self, names: list[str]) -> np.ndarray:
        """Each name's number, or UNKNOWN."""
        number = self.numbers.get
        return np.array([number(name, UNKNOWN) for name in names], np.int64)

    def as_series(self, names: list[str]) -> pl.Series:
        if len(names) == 1 and names[0] in self.numbers:  # a slice is far quicker to make
            return self.ids.slice(self.numbers[names[0]], 1)
        return pl.Series(self.ids.name, names, pl.String)

    def unknown(self, names: list[str]) -> list[str]:
        """The names that are not in the vocabulary."""
        known = self.numbers
        return [name for name in names if name not in known]

    def require(self, name: Any, suggest: bool = False) -> int:
        (text,) = self.normalise([name])
        if text not in self.numbers:
            raise unknown(self.ids.name, text, self.numbers if suggest else ())
        return self.numbers[text]


def _one_id(value: Any) -> str:
    """A row or a column, turned into text, would pass for an unknown id and match nothing."""
    if isinstance(value, tuple | list | set | dict | pl.Series):
        kind = type(value).__name__
        raise QuadwalkError(f"expected ids, but one is a {kind}; give a flat list or one column")
    return as_id(value)
