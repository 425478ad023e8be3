"""Polars tables as the arrays of a model file: JSON Lines, with vectors as float arrays."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from quadwalk.data.schema import ATTRIBUTE_TYPES
from quadwalk.errors import QuadwalkError

_VECTOR = "vector"
_TYPE_NAMES = {dtype: name for name, dtype in ATTRIBUTE_TYPES.items()}
_AS_STORED = {"date": pl.Int32(), "datetime": pl.Int64()}  # days and microseconds since 1970


def column_types(table: pl.DataFrame) -> dict[str, str]:
    return {
        name: _VECTOR if dtype == pl.Array else _TYPE_NAMES[dtype]
        for name, dtype in table.schema.items()
    }


def encode_table(name: str, table: pl.DataFrame) -> dict[str, np.ndarray]:
    vectors = [column for column in table if column.dtype == pl.Array]
    plain = pl.DataFrame([column.to_physical() for column in table if column.dtype != pl.Array])
    text = io.BytesIO()
    # Ids of people stay plain, so that a search of the file can show that one was erased.
    plain.write_ndjson(text, compression="zstd" if name == "items" else "uncompressed")
    arrays = {f"text.{name}": np.frombuffer(text.getbuffer(), np.uint8)}
    # A missing vector is stored as NaNs.
    return arrays | {f"vectors.{name}.{column.name}": column.to_numpy() for column in vectors}


def decode_table(
    name: str, types: Mapping[str, str], arrays: Mapping[str, np.ndarray]
) -> pl.DataFrame:
    dtypes = {column: ATTRIBUTE_TYPES[kind] for column, kind in types.items() if kind != _VECTOR}
    stored = {column: _AS_STORED.get(types[column], dtype) for column, dtype in dtypes.items()}
    table = pl.read_ndjson(arrays[f"text.{name}"].tobytes(), schema=stored).rechunk()

    def restored(column: str) -> pl.Series:
        if column in dtypes:
            return table[column].cast(dtypes[column])
        values = arrays[f"vectors.{name}.{column}"]
        if values.dtype != np.float32 or values.ndim != 2 or len(values) != len(table):
            raise ValueError(f"{name} has the wrong shape or values")
        given = pl.Series(~np.isnan(values).all(axis=1))
        return pl.select(pl.when(given).then(pl.Series(column, values.copy()))).to_series()

    return pl.DataFrame([restored(column) for column in types])


class StoredLabels(Mapping[str, pl.Series]):
    """The text of baskets and event ids. It can be long, so it is decoded only when asked for."""

    def __init__(self, sizes: Mapping[str, int], arrays: Mapping[str, np.ndarray]) -> None:
        self._sizes = sizes
        self._arrays = {f"text.{name}": arrays[f"text.{name}"] for name in sizes}

    def __getitem__(self, name: str) -> pl.Series:
        size = self._sizes[name]
        try:
            if len(labels := decode_table(name, {name: "text"}, self._arrays)) == size:
                return labels.to_series()
        except pl.exceptions.PolarsError:
            pass
        raise QuadwalkError(f"not a valid quadwalk model: the text of its {name}s is damaged")

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)
