import warnings

import numpy as np
import polars as pl
import pytest

import quadwalk as qw
from quadwalk.generated import generate


@pytest.fixture(autouse=True)
def numerical_warnings_are_errors():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield


@pytest.fixture(scope="session")
def tables():
    """Generated ratings with times, enough for the blend to be learned, and their films."""
    return generate(users=800, items=400, events=16_000, seed=3)


@pytest.fixture(scope="session")
def model(tables):
    return qw.fit(qw.read(*tables))


@pytest.fixture(scope="session")
def facts():
    """One section of a model's `info`, by name."""
    return lambda model, section: dict(model.info().filter(section=section)["name", "value"].rows())


DAY, START = 86_400, 1_700_000_000


def generate_shop(returning, customers=6000, items=600, taste=0.6, seasons=0.5, seed=0):
    """A year of generated orders, and those that known customers place in the next month.

    `returning` is the share of customers who order more than once, `taste` the share of lines
    from a customer's own aisle, and `seasons` the share of items that sell for a few weeks only.
    """
    random, aisles, days = np.random.default_rng(seed), 20, 395
    counts = 1 + (random.random(customers) < returning) * random.geometric(0.3, customers)
    user = np.arange(customers).repeat(counts)
    time = random.integers(0, days * DAY, len(user))
    order = np.arange(len(user)).repeat(2 + random.poisson(3, len(user)))
    peaks, seasonal = random.uniform(0, days, items), random.random(items) < seasons
    weeks = np.arange(0, days, 7)[:, None]
    demand = np.where(seasonal, 0.05 + 6 * np.exp(-(((weeks - peaks) / 25) ** 2)), 1)
    demand /= random.permutation(items) ** 0.8 + 5
    # Items lie aisle by aisle, so a draw between two running totals stays in one aisle.
    totals = np.append(0, demand.cumsum())
    first, size = time[order] // (7 * DAY) * items, items // aisles
    own = random.random(len(order)) < taste
    low = first + own * random.integers(0, aisles, customers)[user[order]] * size
    draws = random.uniform(totals[low], totals[low + np.where(own, size, items)])
    item = random.permutation(items)[(totals.searchsorted(draws) - 1) % items]
    lines = {"user": user[order], "item": item, "time": START + time[order], "basket": order}
    lines = pl.DataFrame(lines).unique(maintain_order=True).cast({"user": str, "item": str})
    past = lines.filter(pl.col("time") < START + 365 * DAY)
    future = lines.join(past, on="basket", how="anti").join(past, on=["user", "item"], how="anti")
    return past, future


@pytest.fixture(scope="session")
def shop():
    return generate_shop


@pytest.fixture(scope="session")
def ndcg():
    """NDCG@10 of a model's lists, over the users of `future`."""

    def score(model, future, **rules):
        truth = future.select("user", "item").unique()
        hits = model.recommend(truth["user"].unique().sort(), **rules).join(
            truth, on=["user", "item"]
        )
        ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))
        sizes = truth.group_by("user").len()
        hits = hits.join(sizes, on="user")
        gains = 1 / np.log2(hits["rank"].to_numpy() + 1) / ideal[hits["len"].clip(1, 10) - 1]
        return gains.sum() / len(sizes)

    return score
