"""Reading events and items into canonical form."""

from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.data import DETAILS, Data
from quadwalk.io.options import ReadOptions

_NAMES = {"userId": "user", "movieId": "item", "timestamp": "time", "genres": "categories"}
_LAYOUTS = {"u.data": "u.item", "ratings.dat": "movies.dat", "ratings.csv": "movies.csv"}


def _table(source: Any) -> pl.DataFrame:
    if not isinstance(source, str | Path):
        return pl.DataFrame(source).rename(_NAMES, strict=False)
    path = Path(source)
    if path.suffix == ".parquet":
        return pl.read_parquet(path).rename(_NAMES, strict=False)
    if path.suffix == ".csv":
        return pl.read_csv(path, infer_schema=False).rename(_NAMES, strict=False)
    separator = {".dat": "::", ".item": "|"}.get(path.suffix, "\t")
    rows = [line.split(separator) for line in path.read_text("latin-1").splitlines()]
    if path.suffix == ".item":
        genres = [line.split("|")[0] for line in path.with_name("u.genre").read_text().split()]
        rows = [
            [*row[:2], "|".join(g for g, on in zip(genres, row[5:], strict=True) if on == "1")]
            for row in rows
        ]
    names = ["item", "title", "categories"] if len(rows[0]) == 3 else ["user", "item", *DETAILS][:4]
    return pl.DataFrame(rows, schema=names, orient="row")


def read(events: Any, items: Any = None, **options: Any) -> Data:
    given = ReadOptions.check(options).model_dump(exclude_none=True)
    if isinstance(events, str | Path) and Path(events).is_dir():
        name = next(name for name in _LAYOUTS if (Path(events) / name).exists())
        events, items = Path(events) / name, items or Path(events) / _LAYOUTS[name]
    described = None if items is None else read_items(items)
    return Data.from_tables(read_events(events), described, {"options": given})


def read_events(source: Any, **options: Any) -> pl.DataFrame:
    table = _table(source)
    return table.select(
        pl.col(name).cast(kind)
        for name, kind in ({"user": pl.String(), "item": pl.String()} | DETAILS).items()
        if name in table.columns
    )


def read_items(source: Any, **options: Any) -> pl.DataFrame:
    table = _table(source).cast(pl.String)
    missing = {name: pl.lit(None, pl.String) for name in {"title", "categories"} - {*table.columns}}
    return table.with_columns(**missing).select(
        "item", "title", pl.col("categories").str.split("|").fill_null([])
    )


def read_history(table: Any) -> pl.DataFrame:
    return read_events(table).drop("user", strict=False)


def read_pairs(source: Any) -> pl.DataFrame:
    if isinstance(source, list):
        source = pl.DataFrame(source, schema=["user", "item"], orient="row")
    return read_events(source).select("user", "item")


def read_ids(source: Any) -> list[str]:
    return Path(source).read_text().split()
