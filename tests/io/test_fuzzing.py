"""Whatever comes in, reading gives the right table or one clear line."""

import csv
import io as streams
import json
import math
from datetime import UTC, datetime
from functools import partial

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from quadwalk import QuadwalkError, io
from quadwalk.data.dataset import Ids
from quadwalk.data.schema import DETAILS, ITEM_SCHEMA
from quadwalk.io.id_lists import read_id_lists
from quadwalk.io.reading import read_users

PIECES = [
    *("user", "item", "rating", "time", "date", "qty", "type", "title", "tags", "brand", "Total"),
    *(
        ",",
        ";",
        "\t",
        "|",
        "::",
        " ",
        "\n",
        "\r",
        '"',
        "'",
        "\\",
        "\0",
        "\ufeff",
        "[",
        "]",
        "{",
        "}",
    ),
    *("0", "1", "007", "-", ".", ":", "/", "E+", "2024", "13", "Jan", "pm", "T", "Z", "12:30"),
    *("inf", "NaN", "view", "refund", "é", "年", "\u0663", "=", "#"),
]
scraps = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
soup = st.lists(scraps, max_size=12).map("".join)
COLUMNS = [*PIECES[:10], "order", "id", "price", "value", "status", "items", "parent", "timestamp"]
names = st.lists(st.sampled_from([*COLUMNS, "x", "y"]), max_size=4, unique=True)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | scraps,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(scraps, inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing") / "table"


def as_csv(rows, **dialect):
    text = streams.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def check_every_reader(source, layouts=()):
    others = [io.read_items, read_users, read_id_lists, io.read_pairs, io.read_history]
    for reader in (io.read, *others, *(partial(io.read, layout=name) for name in layouts)):
        try:
            result = reader(source)
        except QuadwalkError as error:
            assert "\n" not in str(error)
            continue
        if reader is io.read_items:
            assert result[:, :3].schema == ITEM_SCHEMA
            assert result["item"].is_unique().all()
        if reader is io.read:
            json.dumps(result.reading, allow_nan=False)
            events = result.events
            assert all(events["user"].drop_nulls()) and all(events["item"])
            for name in set(events.columns) & set(DETAILS):
                assert events[name].dtype == DETAILS[name]
                assert name == "type" or all(map(math.isfinite, events[name].drop_nulls()))


@given(st.sampled_from([b"", b"user,item\n", b'{"user":']), soup.map(str.encode) | st.binary())
def test_any_bytes(path, start, rest):
    path.write_bytes(start + rest)
    check_every_reader(path, ["baskets", "lists", "matrix"])


@given(names, st.lists(st.lists(scraps, min_size=6, max_size=6), max_size=3))
def test_any_cells(path, extra, rows):
    header = list(dict.fromkeys(["user", "item", *extra]))
    path.write_bytes(as_csv([header, *(["1", *row][: len(header)] for row in rows)]))
    check_every_reader(path)


@given(st.lists(st.dictionaries(st.sampled_from(COLUMNS), anything, max_size=3), max_size=3))
def test_any_records(path, records):
    records = [{"user": 1, "item": 2} | record for record in records]
    path.write_text("\n".join(map(json.dumps, records)))
    check_every_reader(path)
    check_every_reader(records)


ids = st.text(""",;|"' \t\\:ab01é""", max_size=6).map(lambda text: f"u{text}.")


@given(
    st.lists(st.tuples(ids, ids, soup), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_back(path, rows, separator, quoting):
    rows = [(user, item, note.replace("\0", "")) for user, item, note in rows]
    path.write_bytes(as_csv([("user", "item", "x"), *rows], delimiter=separator, quoting=quoting))
    assert io.read_events(path, encoding="utf-8").rows() == [row[:2] for row in rows]


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y", "%A %d %B %Y"]),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%SZ", " %I:%M:%S %p"]),
)
def test_a_time_is_read_rightly_or_asked_about(moments, day, clock):
    moments = [moment.replace(microsecond=0, tzinfo=UTC) for moment in moments]
    table = pl.DataFrame({"item": 1, "time": [f"{moment:{day}{clock}}" for moment in moments]})
    try:
        assert io.read_history(table)["time"].to_list() == [m.timestamp() for m in moments]
    except QuadwalkError as error:
        assert "--dates" in str(error)


@given(
    st.lists(st.integers(-(10**6), 10**6), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_a_grouped_number_is_read_rightly(quarters, marks):
    cells = [f"{n / 4:,.2f}".translate(str.maketrans(",.", marks)) for n in quarters]
    ratings = io.read_history(pl.DataFrame({"item": 1, "rating": cells}))["rating"]
    assert ratings.to_list() == [n / 4 for n in quarters]


@given(st.text(min_size=1) | scraps)
def test_an_id_is_the_same_alone_in_a_column_and_cleaned_twice(text):
    cleaned = io.as_id(text)
    assert io.as_id(cleaned) == cleaned
    assert read_id_lists(pl.DataFrame({"item": [text]})).rows() == ([(cleaned,)] if cleaned else [])


@given(st.lists(st.none() | st.integers(-1, 9)), st.sampled_from([pl.Int8, pl.String]))
def test_numbering_loses_nothing(numbers, kind):
    numbered = Ids.of(pl.Series(numbers, dtype=pl.Int8).cast(kind))
    cells = [None if number is None else str(number) for number in numbers]
    assert numbered.text().to_list() == cells
    assert sorted(numbered.distinct) == sorted(set(cells) - {None})
