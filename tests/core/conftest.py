import polars as pl
import pytest

import quadwalk as qw
from quadwalk.data.schema import DETAILS, ITEM_SCHEMA
from quadwalk.generated import generate
from quadwalk.methods import METHODS


@pytest.fixture(scope="session")
def tables():
    """Generated ratings, with more users than one block of lists holds, and their films."""
    return generate(users=600, items=150, events=9000, seed=1)


@pytest.fixture(scope="session")
def data(tables):
    return qw.read(*tables)


@pytest.fixture(scope="session", params=list(METHODS))
def method(request):
    return request.param


@pytest.fixture(scope="session")
def model(data, method):
    return qw.fit(data, method)


@pytest.fixture(scope="session")
def described(tables):
    """The generated data with attributes of films and of users, some of them missing."""
    events, items = tables
    number = pl.col("item").cast(int)
    items = items.with_columns(
        price=pl.when(number % 25 > 0).then(number * 7 % 40 + 0.5),
        maker=pl.when(number % 31 > 0).then(pl.format("m{}", number % 12)),
        shops=pl.concat_list(pl.format("s{}", number % 3), pl.format("s{}", number % 5)),
    )
    number = pl.col("user").cast(int)
    users = pl.DataFrame({"user": [*map(str, range(1, 601)), "601"]})
    users = users.with_columns(age=18 + number % 50, shop=pl.format("s{}", number % 4))
    return qw.read(events, items, users, categories="categories")


@pytest.fixture(scope="session")
def make_data():
    """Data from rows of (user, item, *details), and categories by item."""

    def make(rows, *details, categories=None):
        schema = {"user": pl.String, "item": pl.String} | {name: DETAILS[name] for name in details}
        described = [(item, None, list(names)) for item, names in (categories or {}).items()]
        return qw.Data.from_tables(
            pl.DataFrame(rows, schema, orient="row"),
            pl.DataFrame(described, ITEM_SCHEMA, orient="row"),
        )

    return make
