"""Made-up rows in the layouts of well-known exports and data sets."""

import json

import polars as pl
import pytest

from quadwalk import io

DAY, NOON = 1706659200, 1706702400  # 31 January 2024

# The text, any options, and the events: user, item, then any rating, time, quantity, type, basket.
EXPORTS = {
    "Amazon reviews 2014 and 2018": (
        '{"reviewerID":"A1","asin":"B1","overall":4.0,"summary":"Good","reviewerName":"Ada",'
        '"unixReviewTime":1706745600,"reviewTime":"02 1, 2024","vote":"3"}',
        [("A1", "B1", 4, 1706745600)],
    ),
    "Amazon ratings 2014": (
        f"A2CX7LUOHB2NDG,0321732944,5.0,{DAY}\n",
        [("A2CX7LUOHB2NDG", "0321732944", 5, DAY)],
    ),
    "Amazon ratings 2018": (
        f"B000ABCDEF,A2CX7LUOHB2NDG,5.0,{DAY}\n",
        [("A2CX7LUOHB2NDG", "B000ABCDEF", 5, DAY)],
    ),
    "Amazon Personalize": (
        "USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\nu,a,Rating,2\nu,b,Watch,0.75\nu,c,Rating,9\n",
        [("u", "a", 2), ("u", "b", None), ("u", "c", 9)],
    ),
    "Google Analytics 4 in BigQuery": (
        "event_date,event_timestamp,event_name,user_id,user_pseudo_id,items.item_id,transaction_id\n"
        f"20240131,{NOON}000000,view_item,,1.5,a,(not set)\n"
        f"20240201,{NOON}000000,add_payment_info,u,2.5,a,\n"
        f"20240131,{NOON}000000,purchase,u,2.5,a,T1\n"
        f"20240131,{NOON}000000,scroll,u,2.5,(not set),\n",
        [
            ("1.5", "a", NOON, "view", None),
            ("u", "a", NOON, "cart", None),
            ("u", "a", NOON, "purchase", "T1"),
        ],
    ),
    "Google Analytics 4 with nobody logged in": (
        "user_id,user_pseudo_id,item_id\n,1.5,a\n",
        [("1.5", "a")],
    ),
    "Google Analytics 4 nested": (
        '{"user_pseudo_id":"1.5","event_name":"purchase",'
        '"items":[{"item_id":"007","quantity":"2"},{"item_id":8,"quantity":1}]}\n'
        '{"user_pseudo_id":"1.5","event_name":"scroll","items":[]}',
        [("1.5", "007", 2), ("1.5", "8", 1)],
    ),
    "Google Analytics 4 exploration": (
        "# ------\n# Shop\n# 20240101-20240131\n# ------\n\n"
        "Effective user ID,Item ID,Date + hour (YYYYMMDDHH),Items purchased\n"
        ",,,3,Grand total\n1.5,a,2024013112,3\n",
        [("1.5", "a", NOON, 3)],
    ),
    "RecBole": (
        "user_id:token\titem_id:token\tlabel:float\n1\t7\t1\n1\t8\t0\n",
        [("1", "7")],
    ),
    "Dunnhumby": (
        "household_key,BASKET_ID,DAY,PRODUCT_ID,QUANTITY,SALES_VALUE,TRANS_TIME,WEEK_NO\n"
        "23,2698,1,100,2,1.39,1631,1\n",
        [("23", "100", 1, 2, "2698")],
    ),
    "Ta-Feng": (
        "TRANSACTION_DT,CUSTOMER_ID,AGE_GROUP,PRODUCT_SUBCLASS,PRODUCT_ID,AMOUNT,ASSET,SALES_PRICE\n"
        "1/31/2024,01104905,45-49,110411,4710199010372,2,24,30\n",
        [("01104905", "4710199010372", DAY, 2)],
    ),
    "Groceries": (
        "Member_number,Date,itemDescription\n18,31-01-2024,whole milk\n",
        [("18", "whole milk", DAY)],
    ),
    "a bakery's till": (
        "Date,Time,Transaction,Item\n2024-01-31,12:00:00,5,Bread\n2024-01-31,12:00:00,5,Jam\n"
        "2024-01-31,13:00:00,6,Jam\n",
        [("5", "Bread", NOON), ("5", "Jam", NOON), ("6", "Jam", NOON + 3600)],
    ),
    "Retailrocket": (
        f"timestamp,visitorid,event,itemid,transactionid\n{NOON}000,5,transaction,7,40\n"
        f"{NOON}000,5,view,8,\n",
        [("5", "7", NOON, "purchase", "40"), ("5", "8", NOON, "view", None)],
    ),
    "Steam": (
        "app_id,helpful,is_recommended,hours,user_id\n7,0,true,36.5,5\n8,2,false,1,5\n",
        [("5", "7", 1, 36.5), ("5", "8", 0, 1)],
    ),
    "Steam libraries": (
        "{'user_id': 'ada', 'items_count': 1, 'items': [{'item_id': '7', 'playtime_forever': 6}]}",
        [("ada", "7", 6)],
    ),
    "Last.fm": ("userID\tartistID\tweight\n2\t51\t13883\n", [("2", "51", 13883)]),
    "Last.fm 360K": ("0a1f\t3bd7\tthe kettles\t2137\n", [("0a1f", "3bd7", 2137)]),
    "Goodreads": (
        "user_id,book_id,is_read,rating,is_reviewed\n0,9,1,5,0\n0,8,0,0,0\n",
        [("0", "9", 5)],
    ),
    "Yoochoose": ("1,2024-01-31T12:00:00.000Z,2145\n", [("1", "2145", NOON)]),
    "impressions": ("user,item,clicked\n1,a,True\n1,b,False\n", [("1", "a")]),
    "a label made from ratings": (
        "user,item,rating,label\n1,a,5,1\n1,b,1,0\n",
        [("1", "a", 5), ("1", "b", 1)],
    ),
    "a parcel's weight": ("user,item,weight,price\n1,a,0,3\n", [("1", "a")]),
    "an amount of money": ("user,item,amount\n1,a,3.50\n1,b,2\n", [("1", "a"), ("1", "b")]),
    "WooCommerce Analytics": (
        'Order #,Customer,Product(s)\n7,Ada,"2\u00d7 Cap, 1\u00d7 Pin"\n',
        [("Ada", "Cap", 2, "7"), ("Ada", "Pin", 1, "7")],
    ),
    "Shopify's API": (
        '{"id":70,"customer":{"id":5,"note":"x"},"line_items":[{"sku":"a"},{"sku":"b"}]}',
        [("5", "a", "70"), ("5", "b", "70")],
    ),
    "Tianchi": ("user_id,item_id,time\n1,7,2024-01-31 12\n", [("1", "7", NOON)]),
    "a flag with a user's name": ("customer_id,member,item\n1,yes,a\n", [("1", "a")]),
    "a list in a cell": ('user,items\n1,"a, b"\n2,c\n', [("1", "a"), ("1", "b"), ("2", "c")]),
    "a printed list": ("user,product\n1,\"['a', 'b']\"\n", [("1", "a"), ("1", "b")]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_with_no_options(rows, name):
    text, events = EXPORTS[name]
    assert rows(text) == events


def test_nested_items_in_a_frame_become_rows_and_the_outer_id_their_basket():
    orders = pl.DataFrame(
        {"id": [70], "email": ["a@example.com"], "line_items": [[{"id": 5, "sku": "a"}]]}
    )
    assert io.read_events(orders).rows() == [("a@example.com", "a", "70", "5")]


def test_hours_beside_event_types_with_no_header_are_asked_about(rows, refusal):
    text = "5,Chess,purchase,1.0,0\n5,Chess,play,27.5,0\n"
    assert "column '4' may say how much" in refusal(rows, text, user=1, item=2)
    assert rows(text, user=1, item=2, quantity=4) == [("5", "Chess", 1), ("5", "Chess", 27.5)]


def test_columns_beside_numbered_ones_are_used_or_named(rows, notes):
    text = f"5,7,2520377,fav,{NOON}\n5,8,2520771,buy,{NOON}\n"
    assert rows(text, user=1, item=2) == [("5", "7", NOON, "cart"), ("5", "8", NOON, "purchase")]
    assert "not used: '3'" in notes.text


@pytest.mark.parametrize(
    ("text", "ids", "column"),
    [
        ("user,item,value\n1,a,3\n1,b,5\n", {}, "value"),
        ("user,item,label\n1,a,3\n1,b,5\n", {}, "label"),
        ("USER_ID,ITEM_ID,EVENT_TYPE,EVENT_VALUE\n1,a,watch,3\n1,b,watch,5\n", {}, "EVENT_VALUE"),
        ("3,1,a,9f,7c\n5,1,b,2e,7c\n", {"user": 2, "item": 3}, "1"),
    ],
)
def test_a_number_that_may_say_how_much_is_asked_about(rows, refusal, text, ids, column):
    assert f"column {column!r} may say how much" in refusal(rows, text, **ids)
    for role in ("rating", "quantity"):
        assert rows(text, **ids, **{role: column}) == [("1", "a", 3), ("1", "b", 5)]
    assert rows(text, **ids, quantity="none") == [("1", "a"), ("1", "b")]


@pytest.mark.parametrize(("ratings", "value"), [("-1 8 10", -1), ("-9.5 99 3", 99), ("0 0 5", 0)])
def test_a_value_that_may_mark_no_rating_gets_a_hint(rows, notes, ratings, value):
    rows("user,item,rating\n" + "".join(f"1,a,{rating}\n" for rating in ratings.split()))
    assert f"give {value} for --unrated" in notes.text


@pytest.mark.parametrize("ratings", ["-1 0 1", "-2 0 2", "50 99", "0 3 4 5"])
def test_the_end_of_a_scale_gets_no_hint(rows, notes, ratings):
    rows("user,item,rating\n" + "".join(f"1,a,{rating}\n" for rating in ratings.split()))
    assert "--unrated" not in notes.text


def test_of_two_times_the_finer_is_taken_only_if_they_agree(rows, refusal):
    text = "user,item,date,{}\n1,a,2024-01-31,2024-{} 12:00:00\n"
    for name in ("timestamp", "created_at"):
        assert rows(text.format(name, "01-31")) == [("1", "a", NOON)]
    assert rows(text.format("created_at", "01-02")) == [("1", "a", DAY)]
    assert "--time-column" in refusal(rows, text.format("timestamp", "01-02"))


BASKETS = [["tea", "whole milk", "jam"], ["jam"], ["tea", "rice"]]


@pytest.mark.parametrize(
    "text",
    [
        "tea,whole milk,jam\njam\ntea,rice\n",
        "```csv\n# Exported today\nMy baskets\n\ntea,whole milk,jam\njam\ntea,rice\n```",
        "tea;whole milk;jam\njam;;\ntea;rice;\n",
        "Item(s),Item 1,Item 2,Item 3\n3,tea,whole milk,jam\n1,jam,,\n2,tea,rice,\n",
        '"tea,whole milk,jam"\n"jam"\n"tea,rice"\n',
    ],
)
def test_a_basket_on_each_line_is_read_after_the_advice(save, refusal, text):
    assert "give 'baskets' for --layout" in refusal(io.read, save(text))
    events = io.read_events(save(text), layout="baskets")
    assert events.group_by("user", maintain_order=True).agg("item")["item"].to_list() == BASKETS


def test_the_baskets_of_another_file_are_other_baskets(save):
    first = io.read(save("a,b\nc\n"), layout="baskets")
    usual = first.reading["options"]
    assert set(io.read(save("a,b\nd\n"), usual=usual).users).isdisjoint(first.users)
    assert io.read_events(save("user,item\n1,a\n"), usual=usual).rows() == [("1", "a")]


@pytest.mark.parametrize(
    "text",
    [
        "1 7 8 9\n2 7\n",
        "1\t7,8,9\n2\t7\n",
        "3 7 8 9\n1 7\n",
        "user,item1,item2,item3\n1,7,8,9\n2,7,,",
    ],
)
def test_a_users_list_on_each_line(rows, text):
    assert rows(text, layout="lists") == [("1", "7"), ("1", "8"), ("1", "9"), ("2", "7")]


@pytest.mark.parametrize(
    ("text", "events"),
    [
        ("1,99,99,-2.5,99\n2,0,99,99,8\n", [("1", "3", -2.5), ("2", "1", 0), ("2", "4", 8)]),
        ("5,0,0,0,3\n0,4,0,0,0\n", [("1", "1", 5), ("1", "5", 3), ("2", "2", 4)]),
        (",Tea,Jam,Oil\nada,5,,\nbo,,,2\n", [("ada", "Tea", 5), ("bo", "Oil", 2)]),
        (",107,108,109\n1,5,,\n2,,,2\n", [("1", "107", 5), ("2", "109", 2)]),
        ("Ratings\n\nuser;A;B;C\nada;4,5;;1\nTotal;4,5;;1\n", [("ada", "A", 4.5), ("ada", "C", 1)]),
        ("userId,7,8,9\n1,5,,\n2,,,2\n", [("1", "7", 5), ("2", "9", 2)]),
        ("Tea,Jam,Oil,Ink\n1,0,0,1\n0,1,0,0\n", [("1", "Tea"), ("1", "Ink"), ("2", "Jam")]),
    ],
)
def test_a_matrix_is_named_and_read_after_the_advice(rows, refusal, text, events):
    assert "looks like a user-by-item matrix" in refusal(rows, text)
    assert rows(text, layout="matrix") == events


def test_orders_without_their_lines_are_told_so(rows, refusal):
    assert "join the two" in refusal(rows, "order_id,user_id,order_dow\n7,1,2\n")


def test_amazons_reviews_use_the_ids_of_its_items_and_lend_them_no_title(save):
    review = {"rating": 1, "title": "Broke", "text": "No", "asin": "B1", "parent_asin": "P1"}
    reviews = save(json.dumps(review | {"user_id": "U"}), "reviews.jsonl")
    assert io.read(reviews).items.rows() == [("B1", None, [])]
    meta = {"parent_asin": "P1", "title": "Kettle", "description": ["Boils.", "Fast."], "price": 9}
    items = io.read(reviews, save(json.dumps(meta), "meta.jsonl")).items
    assert items.rows() == [("P1", "Kettle", [], "Boils. Fast.", 9)]


def test_a_line_of_only_separators_is_no_basket(save):
    data = io.read(save('"a|b"\n";"\n"b|c"\n'), layout="baskets")
    assert sorted(data.events["item"]) == ["a", "b", "b", "c"]
