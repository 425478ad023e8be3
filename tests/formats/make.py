"""Write model files from generated data, each with the lists that it gave.

Run it when a format is released: python tests/formats/make.py
From then on that format's files stay as they are.
"""

from pathlib import Path

import numpy as np
import polars as pl
from pyspark.sql import SparkSession

import quadwalk as qw
import quadwalk.spark
from quadwalk.generated import generate, generate_users
from quadwalk.io.modelfile import FORMAT_VERSION

ratings, films = generate(users=500, items=140, events=5000)  # enough items for factors
people = generate_users(ratings, films)
pictures = np.random.default_rng(0).random((len(films), 4))
described = films.with_columns(
    price=pl.col("item").cast(int) % 30 + 0.5, picture=pl.Series(pictures)
)
few, few_films = generate(users=500, items=60, events=5000)
# Up to eight items at a time, and half of them bought again a month later.
first = few.drop("rating").with_columns(
    pl.col("time").min().over("user", pl.int_range(pl.len()).over("user") // 8)
)
orders = pl.concat([first, first.gather_every(2).with_columns(pl.col("time") + 2_600_000)])
orders = orders.with_columns(
    basket=pl.struct("user", "time").rank("dense").cast(str), id=pl.format("e{}", pl.row_index())
)
sessions = generate(users=1200, items=60, events=5000)[0].drop("rating")


def keep(name, model, events):
    path = Path(__file__).with_name(f"{name}-format-{FORMAT_VERSION}.qw")
    model.save(path)
    histories = events.filter(pl.col("user").cast(pl.Int64) <= 5).drop("id", strict=False)
    histories.sort(pl.all()).write_csv(path.with_suffix(".histories.csv"))
    lists = [
        model.recommend_for(history, k=10).select("item", "score", user=pl.lit(str(user)))
        for (user,), history in histories.sort(pl.all()).group_by("user", maintain_order=True)
    ]
    pl.concat(lists).write_csv(path.with_suffix(".csv"))


keep("quad-ratings", qw.fit(qw.read(ratings, described, people), holdout="random"), ratings)
shop = qw.fit(qw.read(orders, few_films), repeats=True)
keep("quad-orders", shop.update(forget="7", merge={"8": "9"}, retract="e0"), orders)
keep("cwqg", qw.fit(qw.read(few, few_films), "cwqg"), few)
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
rows = spark.createDataFrame(sessions.rows(), sessions.columns)
keep("spark-sessions", quadwalk.spark.fit(rows, holdout="last"), sessions)
spark.stop()
