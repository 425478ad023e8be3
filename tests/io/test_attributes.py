"""Variants, descriptions, and the attributes of items and users."""

from datetime import date, datetime

import polars as pl
import pytest

from quadwalk import io

EVENTS = pl.DataFrame({"user": [1, 2], "item": [1, 2]})


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("price", ["$1,299", "$5", "Free", "on request"], [1299, 5, 0, None]),
        ("Price (EUR)", ["1.299,50 €", "3,5 EUR"], [1299.5, 3.5]),
        ("Variant Price", ["R$ 12.50", "7"], [12.5, 7]),
        ("price", ["\uff13.50", "1.2E+03"], [3.5, 1200]),
        ("cost", ["£3.50", "£4"], [3.5, 4]),
        ("released", ["01-Jan-1995", ""], [date(1995, 1, 1), None]),
        ("release_date", ["19950131"], [date(1995, 1, 31)]),
        ("released", ["45322"], [date(2024, 1, 31)]),
        ("created_at", ["1706702400"], [datetime(2024, 1, 31, 12)]),
        ("Year-Of-Publication", ["2002.0", "0"], [2002, None]),
        ("vegan", ["Y", "N"], [True, False]),
        ("is_new", ["1", "0"], [True, False]),
        ("stock", ["1", "0"], [1, 0]),
        ("gender", ["F", "F"], ["F", "F"]),
        ("zip", ["94043", "85711"], ["94043", "85711"]),
        ("barcode 2", ["0123", "7"], ["0123", "7"]),
        ("picture", ["[0.5, -1]", "[2, 0]"], [[0.5, -1], [2, 0]]),
        ("picture", ["0.5 -1.0 0.25", "2.0 0.0 1.0"], [[0.5, -1, 0.25], [2, 0, 1]]),
        ("also bought", ["[7, 8]", "[9, 7]"], [["7", "8"], ["9", "7"]]),
    ],
)
def test_an_attribute_gets_the_type_of_its_values(save, name, cells, values):
    text = f"item\t{name}\n" + "".join(f"i{n}\t{cell}\n" for n, cell in enumerate(cells))
    found = io.read_items(save(text))[name].to_list()
    assert found == values
    assert isinstance(found[0], bool) == isinstance(values[0], bool)


def test_a_frames_text_stays_text_unless_it_is_a_price_or_a_date():
    items = pl.DataFrame({"item": 1, "size": "10", "price": "$3", "release date": "2024-01-31"})
    assert io.read_items(items).row(0)[3:] == ("10", 3, date(2024, 1, 31))


def test_a_shopify_variant_takes_what_only_its_product_says(save):
    text = """Handle,Title,Body (HTML),Type,Published,Variant SKU,Variant Price,Variant Barcode
        scarf,Scarf,<p>Silk &amp; wool</p>,Wraps,TRUE,S-RED,20,
        scarf,,,,,S-BLUE,,
        scarf,,,,,S-GREY,25,
        scarf,,,,,,,
    """
    items = io.read_items(save(text)).select("item", "title", "categories", "description")
    assert items.rows() == [
        (f"S-{c}", "Scarf", ["Wraps"], "Silk & wool") for c in ("RED", "BLUE", "GREY")
    ]
    others = io.read_items(save(text)).select("Published", "Variant Price")
    assert others.rows() == [(True, 20), (True, None), (True, 25)]


@pytest.mark.parametrize(("sku", "parent"), [("HOOD", "HOOD"), ("", "id:40"), ("", "40")])
def test_a_woocommerce_variation_takes_its_parents_categories(save, sku, parent):
    text = f"""ID,Type,SKU,Name,Categories,Parent
        41,"variation, virtual",{sku and "HOOD-S"},,,{parent}
        40,variable,{sku},Hoodie,"Tops, Winter",
        50,simple,{sku and "PIN"},Pin,Gifts,
    """
    orders = pl.DataFrame({"customer_id": [5], "product_id": [41]})
    assert io.read(orders, save(text)).items[:, :3].rows() == [
        ("40", "Hoodie", ["Tops", "Winter"]),
        ("41", "Hoodie", ["Tops", "Winter"]),
        ("50", "Pin", ["Gifts"]),
    ]


def test_an_empty_column_is_never_the_id(save, rows):
    assert io.read_items(save("ID,SKU,Name\n7,,Tea\n"))["item"].to_list() == ["7"]
    assert rows("Email,Lineitem sku,Lineitem name\nada,,Tea\n") == [("ada", "Tea")]


def test_authors_and_their_like_are_categories(save):
    text = (
        "id,title,authors,publisher,genres\n1,Dune,\"Ada, Bo\",Acme,\"[{'id': 5, 'name': 'SF'}]\""
    )
    assert io.read_items(save(text))["categories"].to_list() == [["Acme", "Ada", "Bo", "SF"]]


@pytest.mark.parametrize(
    "text",
    [
        "item,Clearance,Recalled\n1,Yes,No\n2,No,No\n",
        "item,In stock,Featured\n1,1,0\n2,1,1\n",
        "item,Fragile,Heavy\n1,1,1\n2,0,0\n3,0,0\n",
    ],
)
def test_flags_of_state_are_attributes(save, text):
    items = io.read_items(save(text))
    assert not items["categories"].explode().count()
    assert items.width == 5


@pytest.mark.parametrize("name", ["description", "Body (HTML)", "overview", "detail_desc"])
def test_a_description_is_found_by_its_usual_names(save, name):
    assert io.read_items(save(f"id,name,{name}\n1,Tea,Hot\n")).row(0) == ("1", "Tea", [], "Hot")


def test_only_short_descriptions_stand_in_for_titles(save):
    assert io.read_items(save("id,description\n1,Tea\n")).row(0) == ("1", "Tea", [])
    long = "Strong tea. " * 20 + "End"
    assert io.read_items(save(f"id,description\n1,{long}\n")).row(0) == ("1", None, [], long)


def test_a_later_description_does_not_replace_a_title(save):
    usual = io.read(EVENTS, save("id,name\n1,Tea\n")).reading["options"]
    later = io.read_items(save("id,description\n1,Hot\n"), usual=usual)
    assert later.row(0) == ("1", None, [], "Hot")


def test_recboles_sequences_are_categories_but_its_titles_stay_whole(save):
    text = "item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tToy Tale\tAnimation Comedy\n"
    assert io.read_items(save(text)).row(0)[:3] == ("1", "Toy Tale", ["Animation", "Comedy"])


def test_a_file_of_items_with_no_rows_says_so(save, refusal):
    assert "has a header but no rows" in refusal(io.read, EVENTS, save("sku,name\n"))


@pytest.mark.parametrize(
    ("name", "text"), [("u.user", "1|24|M|7|02138\n"), ("users.dat", "1::M::24::7::02138\n")]
)
def test_movielens_users_are_found_beside_the_events(save, tmp_path, name, text):
    path, _ = save(text, name), save("1,2,5\n", "ratings.csv")
    user = {"user": "1", "age": 24, "gender": "M", "occupation": "7", "zip": "02138"}
    for data in (io.read(tmp_path), io.read(EVENTS, users=path)):
        assert data.user_table.row(0, named=True) == user


def test_a_users_file_that_nobody_asked_for_cannot_stop_a_reading(save, tmp_path, notes, refusal):
    path, _ = save("id,role\n900,admin\n", "users.csv"), save("1,2,5\n", "ratings.csv")
    assert io.read(tmp_path).user_table.columns == ["user"]
    assert "Left out the users' file" in notes.text
    assert "--users-id-column" in refusal(io.read, tmp_path, users=path)


@pytest.mark.parametrize(
    ("folder", "described", "age"),
    [("ml-100k", 943, 24), ("ml-1m", 6040, 1), ("grocery", 801, "65+")],
)
def test_public_users_are_read_with_their_events(shared_data, folder, described, age):
    ages = io.read(shared_data / folder).user_table["age"]
    assert (ages.count(), ages[0]) == (described, age)
