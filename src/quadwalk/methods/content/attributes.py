"""Attributes as numbers, and as one-hot features."""

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.methods.base import Settings

# A value counts if this many rows have it. Rarer ones teach nothing, and could identify someone.
_MIN_ROWS = 10
_MAX_VALUES = 64  # of a column of text, the commonest: more cost time and are too rare to learn
_MAX_CODES = 32  # a column with no more distinct numbers than this may hold codes
_BINS = 8  # of equal size, for other numbers: finer ones are each learned from fewer rows
_MAX_COLUMNS = 32
_DAY = 86_400


def is_ordered(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Datetime)


def as_numbers(column: pl.Series) -> np.ndarray:
    """Numbers, or dates as days since 1970, also where they come as text; else NaN."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("s").to_numpy() / _DAY
    if column.dtype.is_nested() or column.dtype.is_temporal():
        return np.full(len(column), np.nan)
    if column.dtype != pl.String:
        return column.cast(pl.Float64).to_numpy()
    text = pl.first().str.strip_chars()
    days = text.str.head(10).str.to_date("%Y-%m-%d", strict=False).to_physical()
    return column.to_frame().select(text.cast(float, strict=False).fill_null(days)).to_numpy()[:, 0]


class OneHot(Settings):
    """A column's features: one for each of `values`, or for the range that each edge starts."""

    values: list[str] = Field(default_factory=list)
    edges: list[float] = Field(default_factory=list)

    @staticmethod
    def of(column: pl.Series) -> "OneHot":
        if not is_ordered(column):
            counts = _texts(column)["text"].value_counts().filter(pl.col("count") >= _MIN_ROWS)
            commonest = counts.sort("count", "text", descending=True)["text"].head(_MAX_VALUES)
            return OneHot(values=commonest.sort().to_list())
        numbers = as_numbers(column.drop_nulls())
        edges, sizes = np.unique(numbers, return_counts=True)
        if len(edges) <= _MAX_CODES:
            return OneHot(edges=edges[sizes >= _MIN_ROWS].tolist())
        edges = np.quantile(numbers, np.arange(_BINS) / _BINS, method="lower")
        return OneHot(edges=np.unique(edges).tolist())

    @property
    def size(self) -> int:
        return len(self.edges or self.values)

    def find(self, column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a feature, and which one each has."""
        if self.edges:
            numbers = as_numbers(column)
            rows = np.flatnonzero(~np.isnan(numbers))
            return rows, np.searchsorted(self.edges[1:], numbers[rows], "right")
        feature = pl.col("text").cast(pl.Enum(self.values), strict=False).to_physical()
        found = _texts(column).select("row", feature).drop_nulls()
        return found["row"].to_numpy(), found["text"].to_numpy()


def one_hot_columns(table: pl.DataFrame) -> dict[str, OneHot]:
    """The columns that tell some rows from others."""
    found = {column.name: OneHot.of(column) for column in table}
    return dict([(name, each) for name, each in found.items() if each.size > 1][:_MAX_COLUMNS])


def column_numbers(columns: dict[str, OneHot]) -> np.ndarray:
    """(n_features,): the position of each feature's column."""
    return np.arange(len(columns)).repeat([each.size for each in columns.values()])


def one_hot(table: pl.DataFrame, columns: dict[str, OneHot]) -> Sparse:
    """(len(table), n_features). A column or a value that `columns` lacks gives nothing."""
    rows, features, width = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
    for name, encoding in columns.items():
        if name in table.columns:
            own_rows, own_features = encoding.find(table[name])
            rows.append(own_rows)
            features.append(own_features.astype(np.int64) + width)
        width += encoding.size
    row = np.concatenate(rows)
    ordered = np.concatenate(features)[np.argsort(row, kind="stable")].astype(np.uint32)
    return Sparse.ones(offsets(np.bincount(row, minlength=len(table))), ordered, width)


def _texts(column: pl.Series) -> pl.DataFrame:
    """row, text: each value, or each of a list, in lower case. Vectors give none."""
    table = column.to_frame("text").with_row_index("row")
    if column.dtype == pl.List(pl.String):
        table = table.explode("text")
    elif column.dtype.is_nested():
        table = table.with_columns(text=None)
    text = pl.col("text").cast(pl.String).str.strip_chars().str.to_lowercase()
    return table.with_columns(text).filter(pl.col("text") != "").unique(maintain_order=True)
