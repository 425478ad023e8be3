"""Ids, numbers, times and event types."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import polars as pl
import pytest

from quadwalk import io


@pytest.fixture
def values(rows):
    """What the cells of one column are read as."""

    def values(name, cells, **options):
        text = f"user\titem\t{name}\n" + "".join(f"1\t2\t{cell}\n" for cell in cells)
        return [row[2] for row in rows(text, **options)]

    return values


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (196, "196"),
        (np.uint8(7), "7"),
        (17850.0, "17850"),
        (np.float32(3), "3"),
        ("17850.0", "17850"),
        ("17850.0000", "17850"),
        (Decimal("7.000"), "7"),
        (Decimal("17850.0000"), "17850"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (" a ", "a"),
        *((same, same) for same in ("007", "-5", "v2.0", "1.0.0", "1.10", "12e3", "NA")),
        (2**63 - 1, "9223372036854775807"),
    ],
)
def test_a_value_and_a_column_give_the_same_id(value, text):
    assert io.as_id(value) == io.as_id(text) == text
    assert io.read_pairs([(value, value)]).row(0) == (text, text)


def test_numbers_that_are_spelled_differently_are_different_ids(rows):
    users = ["7"] * 200 + ["007", "+7", "0"]
    assert [row[0] for row in rows("user,item\n" + "".join(f"{u},1\n" for u in users))] == users


def test_three_zeros_are_decimals_only_if_every_id_has_them(rows):
    assert rows("user;item\n1.000;1.000\n17850.000;1.001\n") == [("1", "1.000"), ("17850", "1.001")]


def test_ids_that_have_lost_digits_are_refused(rows, refusal):
    assert "line 2: '9.78031E+12'" in refusal(rows, "user,isbn\n1,9.78031E+12\n")
    assert rows("user,item\n1.785E+04,1\n") == [("17850", "1")]
    assert "lost digits" in refusal(io.read, pl.DataFrame({"user": [1e17], "item": [1]}))


def test_ids_lose_a_spreadsheets_number_format(rows):
    assert rows("user;item\n17,850;1\u00a0200\n\uff10\uff17;1\n#REF!;1\n-;1\n") == [
        ("17850", "1200"),
        ("07", "1"),
    ]


def test_rows_with_no_user_or_item_are_skipped_and_counted(save):
    data = io.read(save("user,item,rating\n1,a,5\n,b,x\nNULL,c,1\n2, ,1\n"))
    assert data.events.rows() == [("1", "a", 5)]
    assert data.reading["skipped"] == {"with no user": 2, "with no item": 1}
    assert (data.users.to_list(), data.items["item"].to_list()) == (["1"], ["a"])


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0", "-2.5", "1e2", " 3 "], [0, -2.5, 100, 3]),
        (["(2)", "1.5-"], [-2, -1.5]),
        (["4,5", "1,250"], [4.5, 1.25]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u00a0234,5", "\uff14"], [1234.5, 4]),
        (["", "NaN", "n/a", "NULL", "2"], [None, None, None, None, 2]),
    ],
)
def test_ratings_in_any_spelling(values, cells, numbers):
    assert values("rating", cells) == numbers


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "good", "#DIV/0!", "2e9", "1,2,3"])
def test_a_bad_rating_is_refused_with_its_line(values, refusal, cell):
    assert f"line 3: {cell!r} in column 'rating'" in refusal(values, "rating", ["1", cell])


def test_a_number_with_two_meanings_is_asked_about(values, refusal):
    assert "--decimal" in refusal(values, "quantity", ["1,234", "2"])
    assert "--decimal" in refusal(values, "quantity", ["1.200", "2"])
    assert values("quantity", ["1.000", "2.500"]) == [1, 2.5]
    assert values("quantity", ["1,234"], decimal="point") == [1234]
    assert values("quantity", ["1.234"], decimal="comma") == [1234]


def test_a_value_can_mean_unrated(values):
    assert values("rating", ["0", "7"], unrated=0) == [None, 7]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 15:04:00",
        "2024-01-31T15:04:00Z",
        "2024-01-31T15:04:00.000Z",
        "2024-01-31T16:04:00+01:00",
        "2024-01-31 10:04:00 -0500",
        "2024-01-31 15:04:00 UTC",
        "2024-01-31 07:04:00 PST",
        "2024-01-31T15:04",
        "2024/1/31 15:04",
        "31/01/2024 15:04",
        "31.01.2024, 15:04:00",
        "1/31/2024 3:04 PM",
        "1/31/24 3:04:00 pm",
        "31 Jan 2024 15:04",
        "31-JAN-2024 15:04",
        "January 31st, 2024 at 3:04 p.m.",
        "Wed, 31 Jan 2024 15:04:00 GMT",
        "Wed Jan 31 15:04:00 +0000 2024",
        "2024年1月31日 15:04",
        "20240131150400",
        "1706713440",
        "1706713440000",
        "1706713440000000000",
        "45322.6277777778",
        "45322,6277777778",
    ],
)
def test_a_time_in_any_spelling(values, cell):
    assert values("time", [cell, ""]) == [seconds(2024, 1, 31, 15, 4), None]


def test_spellings_may_be_mixed_and_midnight_is_not_noon(values):
    cells = ["2024-01-31", "31 Jan 2024", "1/31/2024 12:00 AM", "20240131"]
    assert values("date", cells) == [seconds(2024, 1, 31)] * 4


def test_small_numbers_only_order_events(values):
    assert values("time", ["3", "-1", "2.5"]) == [3, -1, 2.5]


def test_one_date_settles_the_order_of_all(values):
    assert values("date", ["01/02/2024", "13/02/2024"])[0] == seconds(2024, 2, 1)
    assert values("date", ["01/02/2024", "02/13/2024"])[0] == seconds(2024, 1, 2)


def test_the_order_of_dates_is_kept_for_later_files(save, rows):
    usual = io.read(save("user,item,date\n1,2,31/01/2024\n")).reading["options"]
    assert rows("user,item,date\n1,2,01/02/2024\n", usual=usual)[0][2] == seconds(2024, 2, 1)


def test_dates_with_two_meanings_are_asked_about(values, refusal):
    said = refusal(values, "date", ["01/01/2024", "01/02/2024"])
    assert "line 3: '01/02/2024' in column 'date' could be day-first or month-first" in said
    assert "--dates" in said
    assert values("date", ["01/02/2024"], dates="day-first") == [seconds(2024, 2, 1)]
    assert values("date", ["01/02/2024"], dates="month-first") == [seconds(2024, 1, 2)]
    assert "year-first" in refusal(values, "date", ["24-01-15"])


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "02/13/2024", "2024-01-01 25:00", "inf"])
def test_a_bad_time_is_refused_with_its_line(values, refusal, cell):
    assert f"line 3: {cell!r}" in refusal(values, "time", ["13/02/2024", cell])


def test_a_date_and_a_time_of_day_in_two_columns_are_joined(rows):
    text = "user,item,Time,Date\n1,2,3:04 PM,2024-01-31\n"
    assert rows(text) == [("1", "2", seconds(2024, 1, 31, 15, 4))]


def test_typed_times():
    moments = pl.Series([datetime(2024, 1, 31, 1)]).dt.replace_time_zone("Europe/Paris")
    for times in (moments, [date(2024, 1, 31)]):
        events = io.read_events(pl.DataFrame({"user": [1], "item": [2], "time": times}))
        assert events["time"][0] == seconds(2024, 1, 31)


def test_plays_are_quantities_and_a_missing_one_is_one(save):
    events = io.read_events(save("user,artist,plays\n1,a,300\n1,b,\n1,c,0\n1,d,-2\n"))
    assert events.columns == ["user", "item", "quantity"]
    assert events["quantity"].to_list() == [300, 1, -2]


def test_event_types(rows):
    kinds = ["View", "add_to_cart", "transaction", "refund", "remove_from_cart", ""]
    assert [
        row[2:] for row in rows("user,item,event\n" + "".join(f"1,2,{k}\n" for k in kinds))
    ] == [
        (1, "view"),
        (1, "cart"),
        (1, "purchase"),
        (-1, "purchase"),
        (1, "purchase"),
    ]


def test_a_refund_is_negative_whatever_its_sign(rows):
    text = "user,item,qty,type\n1,2,3,refund\n1,2,-3,refund\n"
    assert rows(text) == [("1", "2", -3)] * 2


def test_an_unknown_event_type_is_asked_about(values, refusal):
    assert "line 3: 'poke'" in refusal(values, "type", ["view", "poke"])
    assert values("type", ["poke", "spam"], types={"poke": "view", "spam": "skip"}) == ["view"]
    assert "takes NAME=" in refusal(values, "type", ["poke"], types="poke=hug")


def test_an_order_that_came_to_nothing_is_no_purchase(rows):
    text = "user,item,status\n1,a,shipped\n1,a,Cancelled\n1,b,refunded\n"
    assert rows(text) == [("1", "a")]


def test_an_ambiguous_zone_is_asked_about(values, refusal):
    cells = ["2024-01-31 23:04:00 CST"]
    assert "China or America; name the zone" in refusal(values, "time", cells)
    assert values("time", cells, timezone="Asia/Shanghai") == [seconds(2024, 1, 31, 15, 4)]
    assert values("time", [*cells, "2024-07-01 12:00 CDT"])[0] == seconds(2024, 2, 1, 5, 4)
    assert "is no time zone" in refusal(values, "time", cells, timezone="China")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 20:34:00",
        "31 Jan 2024 20:34",
        "20240131203400",
        "2024-01-31T15:04:00Z",
        "31 Jan 2024 16:04 +01:00",
        "1706713440",
    ],
)
def test_a_named_zone_applies_only_to_local_times(values, cell):
    assert values("time", [cell], timezone="Asia/Kolkata") == [seconds(2024, 1, 31, 15, 4)]


def test_the_hours_that_summer_time_skips_or_repeats_are_read(values):
    found = values("time", ["2024-03-31 02:30:00", "2024-10-27 02:30:00"], timezone="Europe/Paris")
    assert found == [seconds(2024, 3, 31, 1, 30), seconds(2024, 10, 27, 0, 30)]


def test_counters_are_never_read_as_dates(values, refusal):
    assert values("time", ["45322", "45323"], time_unit="counter") == [45322, 45323]
    assert "is not a number" in refusal(values, "time", ["2024-01-31"], time_unit="counter")


def test_a_rating_scale_is_kept_with_the_options(save, refusal):
    path = save("1,2,3\n")
    for scale in ("1,5", (1, 5)):
        assert io.read(path, rating_scale=scale).reading["options"] == {"rating_scale": [1, 5]}
    assert "the lowest rating comes first" in refusal(io.read, path, rating_scale=(5, 1))
