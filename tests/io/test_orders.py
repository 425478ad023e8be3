"""Baskets, guests and events' own ids."""

import polars as pl
import pytest

from quadwalk import io


@pytest.fixture
def events(save):
    return lambda text, **options: io.read_events(save(text), **options)


@pytest.mark.parametrize(
    "name",
    [
        "Order ID",
        "Order #",
        "order_number",
        "InvoiceNo",
        "Invoice",
        "BASKET_ID",
        "BillNo",
        "订单号",
        "transactionid",
        "receipt_no",
        "session_id",
        "ecommerce.transaction_id",
    ],
)
def test_a_basket_is_found_by_its_usual_names(events, name):
    found = events(f"{name},user,item\nA7,1,a\nA7,1,b\nA8,2,a\n")
    assert found["basket"].to_list() == ["A7", "A7", "A8"]


def test_an_order_beats_a_session_and_its_id_beats_its_number(events):
    found = events("user,item,session_id,order_number,order_id\n1,a,s,1,70\n")
    assert found["basket"].to_list() == ["70"]


def test_a_session_is_the_user_where_there_is_no_other(rows):
    assert rows("session_id,item\ns1,a\ns1,b\n") == [("s1", "a"), ("s1", "b")]


def test_an_order_is_the_user_unless_a_column_could_be_the_customer(rows, refusal):
    text = "order_id,product_id,add_to_cart_order\n7,a,1\n7,b,2\n8,a,1\n"
    assert rows(text) == [("7", "a"), ("7", "b"), ("8", "a")]
    text = "order_id,product_id,patron\n7,a,ada\n7,b,ada\n8,a,bo\n"
    assert "if there are no customers, name 'order_id'" in refusal(rows, text)
    assert rows(text, user="order_id") == [("7", "a"), ("7", "b"), ("8", "a")]


def test_a_place_in_a_sequence_is_no_basket(events):
    assert "basket" not in events("user,item,order\n1,a,1\n1,b,2\n2,a,1\n2,c,2\n")
    assert "basket" in events("user,item,order\n1,a,1\n1,b,1\n2,a,1\n2,c,2\n")


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("event_id", "1 2 3", "id"),
        ("id", "e7 e8 e9", "id"),
        ("id", "5001 5002 5003", "id"),
        ("id", "5001 5001 5002", "basket"),
        ("id", "1 2 3", None),  # the next export starts at 1 again
        ("id", "0 1 2", None),
        ("event_id", "7 8 8", None),
    ],
)
def test_an_id_is_an_events_only_if_it_tells_events_apart(events, name, values, role):
    lines = zip(values.split(), ["1,a", "1,b", "2,a"], strict=True)
    found = events(f"{name},user,item\n" + "\n".join(map(",".join, lines)))
    assert found.columns[2:] == ([role] if role else [])


def test_a_retried_event_keeps_its_id_but_a_refund_does_not_share_one(events):
    assert "id" in events("event_id,user,item,qty\ne1,1,a,1\ne1,1,a,1\n")
    assert "id" not in events("event_id,user,item,qty\ne1,1,a,1\ne1,1,a,-1\n")


def test_guests_orders_are_anonymous_baskets(save):
    data = io.read(save("Invoice,Customer,SKU\n71,,a\n71,,b\n72,Guest,a\n73,5,a\n,,\n"))
    assert data.events.rows() == [
        (None, "a", "71"),
        (None, "b", "71"),
        (None, "a", "72"),
        ("5", "a", "73"),
    ]
    assert data.users.to_list() == ["5"]


def test_the_number_that_guests_share_is_no_customer(save, events):
    header = "order_id,customer_id,billing_email,sku\n"
    data = io.read(save(header + "7,0,a@example.com,a\n8,0,b@example.com,a\n9,1,c@example.com,a\n"))
    assert data.events["user"].to_list() == [None, None, "1"]
    later = header + "10,0,a@example.com,a\n11,1,c@example.com,a\n"
    assert events(later, usual=data.reading["options"])["user"].to_list() == [None, "1"]
    assert events("user,item\n99,a\n5,a\n", guest=99)["user"].to_list() == ["5"]


def test_users_numbered_from_zero_stay_users_in_later_files_too(save, events):
    data = io.read(save("order_id,user,item\n7,0,a\n8,1,a\n"))
    assert data.users.to_list() == ["0", "1"]
    later = events("order_id,user,item\n9,0,a\n", usual=data.reading["options"])
    assert later["user"].to_list() == ["0"]


def test_an_orders_first_line_holds_for_all_its_lines(save):
    text = """order_id,customer,date,status,sku
        7,ada,2024-01-31,wc-completed,a
        8,bo,2024-02-01,wc-cancelled,a
        7,,,,b
        8,,,,b
    """
    data = io.read(save(text.strip()))
    assert data.events.rows() == [("ada", item, 1706659200, "7") for item in "ab"]
    assert data.reading["skipped"] == {"for the value of 'status'": 2}


def test_an_order_number_in_merged_cells_holds_for_the_lines_below(rows):
    text = "order,customer,sku\n7,ada,a\n,,b\n8,,a\n,,c\n"
    assert rows(text) == [("ada", "a", "7"), ("ada", "b", "7"), (None, "a", "8"), (None, "c", "8")]


def test_orders_numbered_for_each_customer_do_not_mix(rows):
    text = "order_no,customer,status,sku\n1,ada,cancelled,a\n1,bo,paid,a\n1,bo,,b\n1,ada,,b\n"
    assert rows(text) == [("bo", "a", "1"), ("bo", "b", "1")]


def test_a_paid_order_that_was_cancelled_is_skipped(rows):
    text = """Name,Email,Financial Status,Cancelled at,Lineitem sku,Id
        #1001,a@example.com,paid,2024-05-02 08:00:00 +0200,a,5550001
        #1001,a@example.com,,,b,
        #1002,b@example.com,partially_refunded,,c,5550002
    """
    assert rows(text) == [("b@example.com", "c", "#1002")]


def test_the_price_in_an_orders_export_is_its_items_usual_one(save):
    text = "user,sku,Unit price\n1,a,£2.50\n2,a,£2.50\n3,a,£9.00\n3,b,0\n"
    assert io.read(save(text)).items["price"].to_list() == [2.5, None]
    items = pl.DataFrame({"sku": ["a", "b"], "title": ["Tea", "Jam"]})
    assert io.read(save(text), items).items["price"].to_list() == [2.5, None]
    priced = io.read(save(text), items.with_columns(Price=4.0)).items
    assert priced.columns[3:] == ["Price"]


@pytest.mark.parametrize(
    ("folder", "events", "users", "baskets", "of_guests"),
    [("online-retail", 541_909, 4372, 25_900, 135_080), ("grocery", 1_460_438, 2469, 155_518, 0)],
)
def test_public_orders_have_their_baskets(shared_data, folder, events, users, baskets, of_guests):
    data = io.read(shared_data / folder)
    assert (len(data.codes), len(data.users)) == (events, users)
    assert data.codes["basket"].n_unique() == baskets
    assert data.codes["user"].null_count() == of_guests
