"""Tables that are already in memory: Polars, pandas, Arrow, SciPy, NumPy and plain Python."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.sources.header import column_names
from quadwalk.io.table import Table

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


def open_frame(source: Any, name: str) -> Table:
    """Sources are recognised by their methods, so that pandas and SciPy need not be imported."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return Table(source.collect() if isinstance(source, pl.LazyFrame) else source, name)
    if hasattr(source, "tocoo"):
        return _from_sparse(source.tocoo(), name)
    if hasattr(source, "reset_index") and hasattr(source, "columns"):
        return _from_pandas(source, name)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema"):
        return Table(from_arrow(source), name)
    if isinstance(source, Mapping):
        if all(map(_is_collection, source.values())):
            return _from_columns(list(map(str, source)), list(map(list, source.values())), name)
    elif _is_collection(source):
        rows = source.tolist() if isinstance(source, np.ndarray) else list(source)
        if not rows:
            return _from_columns(["user", "item"], [[], []], name)
        if all(isinstance(row, Mapping) for row in rows):
            keys = list(dict.fromkeys(key for row in rows for key in row))
            return open_frame({key: [row.get(key) for row in rows] for key in keys}, name)
        if all(isinstance(row, tuple | list) for row in rows):
            if len(set(map(len, rows))) > 1:
                raise QuadwalkError(f"{name}: its rows differ in length")
            header = getattr(rows[0], "_fields", ())
            return _from_columns(header, list(map(list, zip(*rows, strict=True))), name)
    raise QuadwalkError(
        f"{name}: expected a path, a data frame or a list of rows, not this {type(source).__name__}"
    )


def from_arrow(source: Any, load: Callable[[Any], pl.DataFrame] = pl.DataFrame) -> pl.DataFrame:
    """Arrow or Parquet data with its times in UTC, even if their zone is an offset like +05:30."""
    # Polars knows only named zones, and has no other switch for accepting the rest.
    was_set = _ANY_ZONE in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        frame = load(source)
        zoned = [name for name, kind in frame.schema.items() if getattr(kind, "time_zone", None)]
        return frame.with_columns(frame[name].cast(pl.Datetime("us", "UTC")) for name in zoned)
    finally:
        if not was_set:
            os.environ.pop(_ANY_ZONE, None)


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _from_sparse(matrix: Any, name: str) -> Table:
    """Rows are users and columns are items. A stored zero is no event."""
    if matrix.ndim != 2:
        raise QuadwalkError(f"{name}: a sparse matrix must have two dimensions")
    frame = pl.DataFrame({"1": matrix.row, "2": matrix.col, "3": matrix.data.astype(np.float64)})
    frame = frame.filter(pl.col("3") != 0)
    return Table(frame.drop("3") if (frame["3"] == 1).all() else frame, name, has_header=False)


def _from_pandas(frame: Any, name: str) -> Table:
    """Column by column, which needs no PyArrow and allows ids of mixed types."""
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns: list[Any] = []
    for _, column in frame.items():
        if getattr(column.dtype, "tz", None):
            utc = column.dt.tz_convert(None).astype("datetime64[us]").to_numpy()
            columns.append(pl.Series(utc).dt.replace_time_zone("UTC"))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "Mm":
            columns.append(column.dt.as_unit("us").to_numpy())
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(column.to_numpy())
        elif getattr(column.dtype, "storage", None) == "pyarrow":
            columns.append(pl.from_pandas(column))
        else:
            columns.append(column.astype(object).where(column.notna(), None).tolist())
    is_unnamed = list(frame.columns) == list(range(len(columns)))
    return _from_columns([] if is_unnamed else list(map(str, frame.columns)), columns, name)


def _from_columns(header: Any, columns: list[Any], name: str) -> Table:
    if len(set(map(len, columns))) > 1:
        raise QuadwalkError(f"{name}: its columns differ in length")
    names = column_names(header, len(columns), name)
    frame = pl.DataFrame(dict(zip(names, map(_as_series, columns), strict=True)))
    return Table(frame, name, has_header=bool(header))


def _as_series(values: Any) -> pl.Series:
    """Values of one type keep it; a mixture becomes text, which loses nothing."""
    if not isinstance(values, list):
        return pl.Series(values)
    kinds = set(map(type, values)) - {type(None)}
    if kinds & {list, tuple, set, np.ndarray}:
        cells = (value if _is_collection(value) else [value] for value in values)
        return pl.Series([_as_text(cell) for cell in cells], dtype=pl.List(pl.String))
    if len(kinds) == 1 and not kinds & {dict, np.datetime64}:
        try:
            if (series := pl.Series(values)).dtype != pl.Object:
                return series
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            pass  # such as times in several zones, or huge integers
    return pl.Series(_as_text(values), dtype=pl.String)


def _as_text(values: Iterable[Any]) -> list[str | None]:
    return [
        None if value is None or value != value else str(value).encode(errors="replace").decode()
        for value in values
    ]
