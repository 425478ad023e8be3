import polars as pl
import pytest

import quadwalk as qw
from quadwalk.data import Data
from quadwalk.data.schema import EVENT_SCHEMA, ITEM_SCHEMA
from quadwalk.generated import generate


@pytest.fixture(scope="session")
def films():
    return qw.read(*generate(150, 120, 3000))


@pytest.fixture(scope="session")
def make_data():
    """Data from lines of `user item detail...` with `-` for none, and categories by item."""

    def make(lines, details=(), categories=None):
        rows = [line.split() for line in lines.split(";")]
        events = pl.DataFrame(rows, ["user", "item", *details], orient="row")
        events = events.with_columns(pl.all().replace("-", None)).cast(
            {n: EVENT_SCHEMA[n] for n in details}
        )
        described = [(item, None, names) for item, names in (categories or {}).items()]
        return Data.from_tables(events, pl.DataFrame(described, ITEM_SCHEMA, orient="row"))

    return make
