"""Readers of the public data sets. Each takes the folder that holds them all."""

import gzip
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl
import xxhash

import quadwalk as qw

DAY = 86_400
_NOMINAL_END = 1_600_000_000  # the last time given to data that has an order but no dates


class Tables(NamedTuple):
    """Ids are text. In `events`, `published_test` marks the test rows of a published split."""

    events: pl.DataFrame
    items: pl.DataFrame | None = None
    users: pl.DataFrame | None = None


def movielens_100k(root: Path, fold: int) -> Tables:
    folder = root / "ml-100k"
    base, test = (
        qw.read(folder / f"u{fold}.{part}", folder / "u.item") for part in ("base", "test")
    )
    return Tables(_published(base.events, test.events).drop("time"), _genres(base))


def movielens_1m(root: Path, timed: bool = False, with_users: bool = False) -> Tables:
    folder = root / "ml-1m"
    data = qw.read(folder / "ratings.dat", folder / "movies.dat")
    people = [line.split("::")[:4] for line in _lines(folder / "users.dat")]
    users = pl.DataFrame(people, ["user", "gender", "age", "occupation"], orient="row")
    events = data.events if timed else data.events.drop("time")
    return Tables(events, _genres(data), users if with_users else None)


def lightgcn(root: Path, name: str) -> Tables:
    """Gowalla or Yelp 2018."""
    parts = (_sequences(_lines(root / name / f"{part}.txt.gz")) for part in ("train", "test"))
    return _with_hashed_items(_published(*parts).drop("step"))


def beauty(root: Path, titled: bool = False) -> Tables:
    folder = root / "beauty"
    events = _dated(_sequences(_lines(folder / "Beauty.txt")), DAY)
    attributes = json.loads((folder / "Beauty_item2attributes.json").read_text())
    items = pl.DataFrame({"item": list(attributes), "categories": list(attributes.values())})
    items = items.with_columns(pl.col("categories").cast(pl.List(pl.String)).list.join("|"))
    if titled:
        titles = pl.read_csv(folder / "titles.csv", infer_schema=False)
        items = items.join(titles, on="item", how="left")
    return _with_hashed_items(events, items)


def citeulike(root: Path) -> Tables:
    folder = root / "citeulike"
    # A library starts with its size, which gives way to the user's line number.
    libraries = enumerate(_lines(folder / "users.dat"))
    events = _sequences(f"{user} {line.partition(' ')[2]}" for user, line in libraries)
    items = pl.DataFrame({"title": _lines(folder / "titles.txt")}).with_row_index("item")
    return _with_hashed_items(events.drop("step"), items.cast({"item": str}))


def diginetica(root: Path) -> Tables:
    """Sessions are users, and clicks are a minute apart."""
    train, test = (
        _sequences(
            f"{part}{n} {line}"
            for n, line in enumerate(_lines(root / "diginetica" / f"{part}.txt.gz"))
        )
        for part in ("train", "test")
    )
    return _with_hashed_items(_dated(_published(train, test), 60))


def tafeng(root: Path) -> Tables:
    """Baskets are a week apart."""
    history, future = (
        json.loads("".join(_lines(root / "tafeng" / f"{part}.json.gz")))
        for part in ("history", "future")
    )
    rows = [
        (user, str(item), step)
        for user, baskets in history.items()
        for step, basket in enumerate(each for each in baskets + future[user] if each != [-1])
        for item in basket
    ]
    events = pl.DataFrame(rows, ["user", "item", "step"], orient="row")
    return _with_hashed_items(_dated(events, 7 * DAY))


def online_retail(root: Path) -> Tables:
    """Customers' purchases of goods: no guests, refunds, postage or fees."""
    lines = pl.read_csv(root / "online-retail" / "online_retail.csv.gz", infer_schema=False).select(
        user=pl.col("CustomerID").str.strip_suffix(".0"),
        item="StockCode",
        basket="InvoiceNo",
        time=pl.col("InvoiceDate").str.to_datetime().dt.epoch("s"),
        quantity=pl.col("Quantity").cast(float),
        title="Description",
        price=pl.col("UnitPrice").cast(float),
    )
    goods = lines.drop_nulls("user").filter(
        pl.col("quantity") > 0,
        pl.col("item").str.head(5).str.to_integer(strict=False).is_not_null(),
    )
    items = goods.unique("item", keep="first", maintain_order=True).select("item", "title", "price")
    return Tables(goods.drop("title", "price"), items)


def complete_journey(root: Path) -> Tables:
    sales, products = (
        pl.read_parquet(root / "grocery" / f"{name}.parquet")
        for name in ("transactions", "products")
    )
    item = pl.col("product_id").cast(str).alias("item")
    time = pl.col("transaction_timestamp").dt.epoch("s")
    maker = "maker " + pl.col("manufacturer_id").cast(str)
    categories = pl.concat_list("product_type", maker).list.join("|")
    return Tables(
        sales.select(pl.col("household_id").cast(str).alias("user"), item, time=time),
        products.select(item, categories=categories),
    )


def _lines(path: Path) -> list[str]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.decode() for line in content.splitlines()]


def _sequences(lines: Iterable[str]) -> pl.DataFrame:
    """user, item and step, from lines that hold a user and then their items in order."""
    words = pl.Series("words", list(lines)).str.extract_all(r"\S+").to_frame()
    table = words.select(user=pl.col("words").list.first(), item=pl.col("words").list.slice(1))
    return table.explode("item").drop_nulls().with_columns(step=pl.int_range(pl.len()).over("user"))


def _dated(events: pl.DataFrame, seconds: int) -> pl.DataFrame:
    """Turn steps into times. Every user ends together, so a time says nothing of popularity."""
    before_end = pl.col("step").max().over("user") - pl.col("step")
    return events.with_columns(time=_NOMINAL_END - seconds * before_end).drop("step")


def _published(train: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    marked = train.with_columns(published_test=False), test.with_columns(published_test=True)
    return pl.concat(marked)


def _genres(data: qw.Data) -> pl.DataFrame:
    return data.items.select("item", pl.col("categories").list.join("|"))


def _with_hashed_items(events: pl.DataFrame, items: pl.DataFrame | None = None) -> Tables:
    """These files number items by first appearance, so nearby numbers would hint at the answer."""

    def hashed(table: pl.DataFrame) -> pl.DataFrame:
        names = {
            item: "i" + xxhash.xxh3_64_hexdigest(item.encode()) for item in table["item"].unique()
        }
        return table.with_columns(pl.col("item").replace_strict(names))

    return Tables(hashed(events), None if items is None else hashed(items))
