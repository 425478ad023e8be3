"""Floors under the item-to-item lists and audiences, on public data."""

import numpy as np
import polars as pl
import pytest

import quadwalk as qw


@pytest.fixture(scope="module")
def retail(shared_data):
    """Online Retail's customers up to a date, and the last tenth of their lines."""
    data = qw.read(shared_data / "online-retail" / "online_retail.csv.gz")
    events = data.events.filter(pl.col("user").is_not_null(), pl.col("quantity") > 0)
    later = pl.col("time") > pl.col("time").quantile(0.9)
    return qw.fit(qw.Data.from_tables(events.filter(~later), data.items)), events.filter(later)


def test_together_finds_the_rest_of_a_basket(retail):
    model, later = retail
    baskets = later.group_by("basket").agg(pl.col("item").unique().sort()).sort("basket")["item"]
    random, hits = np.random.default_rng(0), []
    for basket in baskets.filter(baskets.list.len().is_between(2, 30)):
        first, *rest = random.permutation(basket.to_list())
        hits.append(model.together(first, 5)["item"].is_in(rest).mean())
    assert np.mean(hits) > 0.165


def test_an_audience_holds_more_new_buyers_than_the_busiest_customers(retail):
    model, later = retail
    past = model.events
    busiest = past["user"].value_counts().sort("count", "user", descending=True)["user"]
    new = later.join(past, on=["user", "item"], how="anti").group_by("item").agg("user")
    ours = plain = 0
    for item, buyers in new.filter(pl.col("user").list.len() >= 10).sort("item")[::4].rows():
        owners = past.filter(item=item)["user"].implode()
        ours += model.audience(item, 50)["user"].is_in(buyers).sum()
        plain += busiest.filter(~busiest.is_in(owners)).head(50).is_in(buyers).sum()
    assert ours > 1.15 * plain


def test_similar_films_are_sequels_and_not_best_sellers(shared_data):
    model = qw.fit(qw.read(shared_data / "ml-latest-small"))
    films = model.items.select("item", name=pl.col("title").str.replace(r" \(\d{4}\)$", ""))
    sequels = films.select(sequel="item", name=pl.col("name").str.extract(r"^(.+) (2|II)$"))
    pairs = films.join(sequels, on="name")["item", "sequel"].rows()
    found = [sequel in model.similar(item, 3)["item"] for item, sequel in pairs]
    popular = model.recommend_for(None, 300)["item"]
    listed = pl.concat(model.similar(item)["item"] for item in popular)
    assert len(found) > 50 and np.mean(found) > 0.9
    assert listed.unique_counts().max() < 0.1 * len(popular)
