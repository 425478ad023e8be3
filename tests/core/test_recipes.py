"""The recipes of docs/your-own-data.md, on a generated shop."""

import re
import shlex
from pathlib import Path
from time import time

import polars as pl

from quadwalk import cli
from quadwalk.generated import generate

PAGE = Path(__file__).parents[2] / "docs" / "your-own-data.md"


def write_shop():
    orders, products = generate(users=150, items=200, events=3000)
    orders = orders.select("user", "item", time=pl.col("time") - pl.max("time") + int(time()))
    number, towns = pl.col("item").cast(int), pl.Series(["Leeds", "York", "Leeds|York"])
    products = products.select(
        "item",
        "title",
        categories=pl.when(number % 2 == 0).then(pl.lit("Tea")).otherwise(pl.lit("Cups")),
        price=number * 7 % 60 + 0.5,
        brand=pl.when(number % 9 == 0).then(pl.lit("Own")).otherwise(pl.format("b{}", number % 9)),
        in_stock=number % 10 > 0,
        stores=pl.lit(towns).gather(number % 3),
    )
    customers = orders.select(pl.col("user").unique())
    customers = customers.with_columns(store=pl.lit(towns).gather(pl.col("user").cast(int) % 2))
    # The last product is first bought today, so it is a new arrival.
    orders = orders.filter(pl.col("item") != "200").vstack(
        orders.filter(pl.col("user") != "17").top_k(1, by="time").with_columns(item=pl.lit("200"))
    )
    tables = {"orders": orders, "products": products, "customers": customers}
    tables |= {
        "visits": orders.head(30),
        "today": orders.tail(30),
        "last-week": orders.sort("item"),
    }
    for name, table in tables.items():
        table.write_csv(f"{name}.csv")
    Path("opted-out.txt").write_text("1\n3\n")
    return products, customers


def test_every_recipe_runs_and_the_email_keeps_its_rules(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    products, customers = write_shop()
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL))
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line)[1:]
        if words[0] not in ("update", "evaluate"):  # these refit, and have tests of their own
            status, (out, notes) = cli.run(words), capsys.readouterr()
            assert status == 0, (line, notes)
            assert "-o" in words or len(out.splitlines()) > 1, line

    sent = pl.read_csv("this-week.csv", infer_schema=False).join(products, on="item")
    sent = sent.join(customers, on="user")
    assert len(sent) == 6 * len(customers) and sent["price"].is_between(5, 40).all()
    assert sent["stores"].str.contains(sent["store"]).all()
    assert sent.group_by("user", "brand").len()["len"].max() == 2
    assert all(int(user) % 2 and user > 3 for user in pl.read_csv("campaign.csv")["user"])
