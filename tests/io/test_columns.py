import json

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from quadwalk import io
from quadwalk.cli.reading import with_read_options
from quadwalk.io.options import ReadKeywords, ReadOptions


@pytest.mark.parametrize(
    "header",
    [
        "userId,movieId,rating",
        "Customer ID,SKU,Stars",
        "household_id,product_id,Rating (1-5)",
        "User-ID,ISBN,Book-Rating",
        "用户,商品,评分",
        " USER , ITEM , SCORE ",
        "reviewerID,asin,overall",
    ],
)
def test_usual_names_are_recognised_in_any_order(rows, header):
    backwards = ",".join(header.split(",")[::-1])
    assert rows(f"{backwards}\n5,b,a\n") == [("a", "b", 5)]


@pytest.mark.parametrize(
    ("header", "first", "second", "flag"),
    [
        ("user_id,item,customer_id", "user_id", "customer_id", "--user-column"),
        ("user,product_id,SKU", "product_id", "SKU", "--item-column"),
        ("user,item,date,timestamp", "date", "timestamp", "--time-column"),
        ("user,item,rating,rating", "rating", "rating (4)", "--rating-column"),
    ],
)
def test_two_columns_that_could_serve_are_both_named(rows, refusal, header, first, second, flag):
    said = refusal(rows, f"{header}\n1,2,3\n")
    assert f"{first!r} and {second!r}" in said
    assert flag in said


def test_an_id_beats_a_name(rows):
    text = "Customer Name,Product,Customer ID,Product ID\nAda,Tea,1,2\n"
    assert rows(text) == [("1", "2")]


def test_options_name_columns_by_name_or_number(rows, refusal):
    text = "who,what,how much,rating\n1,2,3,x\n"
    assert "found no user column; name it with --user-column" in refusal(rows, text)
    assert rows(text, user="WHO", item=2, quantity="how_much", rating="none") == [("1", "2", 3)]
    assert "no column 'whom'" in refusal(rows, text, user="whom")
    assert "two roles" in refusal(rows, text, user="who", item="who")


def test_a_first_row_that_could_be_names_or_ids_is_asked_about(rows, refusal):
    assert "--no-header" in refusal(rows, "ada,tea\nbo,jam\n")
    assert rows("ada,tea\nbo,jam\n", no_header=True) == [("ada", "tea"), ("bo", "jam")]


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ("1 5 3 4", "rating"),
        ("0 0 0 10", "rating"),
        ("1 2 1 340", "quantity"),
        ("1700000000 1700000001 1700000002 1700000003", "time"),
        ("2024-01-01 2024-01-02 2024-01-03 2024-01-04", "time"),
        ("view buy view cart", "type"),
    ],
)
def test_a_third_column_with_no_name_is_told_by_its_values(save, values, role):
    text = "".join(f"u{n},i{n},{value}\n" for n, value in enumerate(values.split()))
    assert io.read_events(save(text)).columns == ["user", "item", role]


def test_many_columns_with_no_names_need_numbers(rows, refusal):
    text = "1,2,3,pv,1700000000\n"
    assert "has no header" in refusal(rows, text)
    assert rows(text, user=1, item=2, type=4, time=5) == [("1", "2", 1.7e9, "view")]


def test_bad_options_are_refused(rows, refusal):
    assert "nearest is 'unrated'" in refusal(rows, "1,2\n", unratd=0)
    assert "--dates" in refusal(rows, "1,2\n", dates="sideways")


def test_earlier_options_apply_where_they_fit(rows):
    usual = {"user": "who", "rating": "liked", "unrated": 0}
    assert rows("who,user,item,liked\n1,2,3,4\n", usual=usual) == [("1", "3", 4)]
    assert rows("user,item,rating\n1,2,0\n", usual=usual) == [("1", "2")]
    by_place = {"user": 1, "item": 2, "no_header": True}
    assert rows("item,user\ntea,ada\n", usual=by_place) == [("ada", "tea")]


def test_ratings_that_are_mostly_zero_get_a_hint(rows, notes):
    rows("1,2,0\n1,3,0\n1,4,9\n")
    assert "--unrated" in notes.text


def test_what_was_read_is_said_and_kept(save, notes):
    text = (
        "Customer,SKU,Qty,Date,Note\n1,a,2,2024-01-31,9\n,b,1,x,9\n2,a,0,,9\n2,c,1,2024-03-01,9\n"
    )
    reading = io.read(save(text), unrated=0).reading
    for fact in (
        "2 events, 2 users, 2 items, times 2024-01-31 to 2024-03-01",
        "user from 'Customer'",
        "not used: 'Note'",
        "1 row with no user",
        "1 row with a quantity of zero",
    ):
        assert fact in notes.text
    assert json.loads(json.dumps(reading)) == reading
    assert reading["options"] == {"unrated": 0}


def test_row_order_does_not_change_the_numbering():
    table = pl.DataFrame({"user": ["b", "10", "9", "b"], "item": [3, 1, 2, 1]})
    forwards, backwards = io.read(table), io.read(table.reverse())
    assert forwards.users.to_list() == ["10", "9", "b"]
    assert forwards.codes.equals(backwards.codes.reverse())


def test_a_command_gets_only_the_options_that_were_given():
    app, got = typer.Typer(), []

    @app.command()
    @with_read_options
    def command(user: str = "", *, read_options):
        got.append((user, read_options))

    arguments = "--user a --user-column b --unrated 0 --no-header --categories-column c"
    assert CliRunner().invoke(app, arguments.split()).exit_code == 0
    assert got == [("a", {"user": "b", "unrated": 0, "no_header": True, "categories": ["c"]})]


def test_every_option_is_a_typed_keyword():
    assert set(ReadKeywords.__annotations__) == set(ReadOptions.model_fields)
