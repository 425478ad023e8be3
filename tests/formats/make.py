"""Write model files from generated data, each with the lists that it gave.

Run it with the release whose format is to be kept: python tests/formats/make.py FORMAT
Once a format is released, its files stay as they are.
"""

import sys
from pathlib import Path

import polars as pl
from pyspark.sql import SparkSession

import quadwalk as qw
import quadwalk.spark
from quadwalk.generated import generate

ratings, films = generate(users=500, items=60, events=5000)
wider, more_films = generate(users=500, items=140, events=5000)  # enough items for factors
# Up to eight items at a time, and half of them bought again a month later.
first = ratings.drop("rating").with_columns(
    pl.col("time").min().over("user", pl.int_range(pl.len()).over("user") // 8)
)
orders = pl.concat([first, first.gather_every(2).with_columns(pl.col("time") + 2_600_000)])
ON_ONE_MACHINE = {
    "quad-ratings": (ratings, films, {"holdout": "random"}),
    "quad-orders": (orders, films, {"repeats": True}),
}
ON_SPARK = {
    "spark-ratings": (ratings, films, {"holdout": "random", "repeats": True}),
    "spark-orders": (orders, None, {"repeats": True}),
    "spark-pairs": (wider.select("user", "item"), more_films, {}),
}


def keep(name, model, events):
    path = Path(__file__).with_name(f"{name}-format-{sys.argv[1]}.qw")
    model.save(path)
    histories = events.filter(pl.col("user").cast(pl.Int64) <= 5).sort(pl.all())
    histories.write_csv(path.with_suffix(".histories.csv"))
    lists = [
        model.recommend_for(history, k=10).select("item", "score", user=pl.lit(str(user)))
        for (user,), history in histories.group_by("user", maintain_order=True)
    ]
    pl.concat(lists).write_csv(path.with_suffix(".csv"))


for method in ("quad", "cwqg"):  # too small to learn from
    model = qw.fit(qw.read(*generate(users=60, items=40, events=700)), method)
    path = Path(__file__).with_name(f"{method}-format-{sys.argv[1]}.qw")
    model.save(path)
    model.recommend(["1", "2", "3"], k=5).write_csv(path.with_suffix(".csv"))
for name, (events, items, settings) in ON_ONE_MACHINE.items():
    keep(name, qw.fit(qw.read(events, items), **settings), events)
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
for name, (events, items, settings) in ON_SPARK.items():
    rows = spark.createDataFrame(events.rows(), events.columns)
    keep(name, quadwalk.spark.fit(rows, items, **settings), events)
spark.stop()
