import polars as pl
import pytest

from quadwalk import QuadwalkError, io
from quadwalk.data.schema import ITEM_SCHEMA
from quadwalk.io.id_lists import read_id_lists

EVENTS = pl.DataFrame({"user": [1, 2], "item": [1, 2]})
ITEMS = [("1", "Tea", ["Drinks", "Hot"]), ("2", "Cola", ["Drinks"])]

LAYOUTS = {
    "bars": "item,title,categories\n1,Tea,Hot|Drinks\n2,Cola,Drinks\n",
    "commas": 'id,name,tags\n1,Tea,"Hot, Drinks"\n2,Cola,Drinks\n',
    "semicolons": "sku,name,category\n1,Tea,Hot;Drinks\n2,Cola,Drinks\n",
    "literals": "sku,name,genres\n1,Tea,\"['Hot', 'Drinks']\"\n2,Cola,['Drinks']\n",
    "a row for each": "sku,name,category\n1,Tea,Hot\n2,Cola,Drinks\n1,Tea,Drinks\n1,,Hot\n",
    "several columns": "sku,name,department,brand,size\n1,Tea,Drinks,Hot,9\n2,Cola,Drinks,,8\n",
    "flags": "sku,name,Drinks,Hot,price\n1,Tea,1,yes,3\n2,Cola,1,,4\n",
    "no header": "1::Tea::Hot|Drinks\n2::Cola::Drinks\n",
    "json": '{"id":1,"title":"Tea","tags":["Hot","Drinks"]}\n'
    '{"id":2,"title":"Cola","tags":["Drinks"]}',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_categories_gives_the_same_items(save, layout):
    items = io.read(EVENTS, save(LAYOUTS[layout])).items[:, :3]
    assert items.schema == ITEM_SCHEMA
    assert items.rows() == ITEMS


def test_a_flag_may_have_a_name_that_means_something_else(save):
    items = io.read_items(save("item,Action,Score\n1,1,1\n2,0,1\n"))
    assert items["categories"].to_list() == [["Action", "Score"], ["Score"]]


def test_canonical_items_come_back_as_they_are():
    rows = [*ITEMS, ("NA", "None", ["a|b", "c, d"]), ("4", None, [])]
    assert io.read_items(pl.DataFrame(rows, ITEM_SCHEMA, orient="row")).rows() == rows


def test_a_comma_within_a_name_does_not_split_it(save):
    items = io.read_items(save('sku,category\n1,"Toys, Games"\n2,"Acme, Inc."\n3,Tea &amp; Co\n'))
    assert items["categories"].to_list() == [["Toys, Games"], ["Acme, Inc."], ["Tea &amp; Co"]]


def test_the_separator_of_categories_can_be_named_and_is_kept_for_later_files(save):
    path = save("item,categories\n1,Home > Kitchen\n")
    assert io.read_items(path, category_separator=">")["categories"].to_list() == [
        ["Home", "Kitchen"]
    ]
    usual = io.read(EVENTS, save(LAYOUTS["bars"])).reading["options"]
    later = io.read_items(save('item,categories\n3,"Toys, Games"\n'), usual=usual)
    assert later["categories"].to_list() == [["Toys, Games"]]


def test_numbered_categories_of_different_columns_stay_apart():
    items = io.read_items(pl.DataFrame({"item": [1], "brand": [7.0], "aisle_id": [7]}))
    assert items["categories"].to_list() == [["aisle_id 7", "brand 7"]]


def test_options_choose_the_columns(save):
    path = save("ref,label,shelf,brand,vegan\n1,Tea,Hot,Acme,1\n")
    items = io.read_items(path, items_id="ref", title="label", categories=["shelf", "vegan"])
    assert items.rows() == [("1", "Tea", ["Hot", "vegan"], "Hot", "Acme", 1)]
    assert io.read_items(path, items_id="ref", categories="none").row(0)[:3] == ("1", None, [])


def test_the_id_column_is_the_one_that_the_events_use(save):
    events = pl.DataFrame({"user": [1], "SKU": ["a"]})
    assert io.read(events, save("product_id,sku\n1,a\n")).items["item"].to_list() == ["a"]


def test_items_that_match_no_event_are_an_error(save, refusal):
    said = refusal(io.read, EVENTS, save("item,title\n001,Tea\n", "items.csv"))
    assert "items.csv: no id in column 'item' ('001') is an item of the events" in said


def test_untouched_and_undescribed_items_are_both_kept(save, notes):
    items = io.read(EVENTS, save("item,title\n2,Cola\n3,Jam\n,Lost\n")).items
    assert items.rows() == [("1", None, []), ("2", "Cola", []), ("3", "Jam", [])]
    assert "1 of the events' 2 items" in notes.text
    assert "with no id" in notes.text


def test_an_orders_export_describes_its_own_items(save):
    text = (
        "Customer,Name,SKU,Description,Category\n1,Ada,a,Tea,Hot\n2,Bo,a,Tea,Hot\n,Cy,b,Jam,Jars\n"
    )
    assert io.read(save(text)).items.rows() == [("a", "Tea", ["Hot"])]


def test_the_title_of_a_review_is_not_the_title_of_its_item(save):
    text = "user,item,title\n1,a,Great\n2,a,Awful\n3,a,Fine\n"
    assert io.read(save(text)).items.rows() == [("a", None, [])]


@pytest.mark.parametrize(
    "text",
    [
        "007\n8\n007\n",
        "sku\r\n007\r\n\r\n8.0",
        "\ufeff007\n 8 \n",
        "SKU,In stock\n007,4\n8,1\n",
        "In stock\n\nsku\n007\n8\n",
        "sep=,\nsku\n007\n8\n",
    ],
)
def test_an_allow_list_is_one_id_a_line_or_a_table(save, text):
    assert listed(save(text)) == ["007", "8"]


def test_listed_ids_may_hold_spaces_and_commas(save):
    assert listed(save("green tea\nsalt, coarse\n")) == ["green tea", "salt, coarse"]
    assert listed(save("only")) == ["only"]
    assert listed(save("1,2,3\n")) == ["1", "2", "3"]
    assert listed(save("item\n")) == []
    assert listed(pl.DataFrame({"item": [1.0, 2.0]})) == listed(EVENTS) == ["1", "2"]


def test_pairs_keep_their_order_and_lose_no_row(save, refusal):
    text = "item,user,rating\nb,2,x\n\na,1,\nb,2,\n"
    assert io.read_pairs(save(text)).rows() == [("2", "b"), ("1", "a"), ("2", "b")]
    assert io.read_pairs([]).columns == ["user", "item"]
    assert "line 3" in refusal(io.read_pairs, save("user,item\n1,2\n,3\n"))
    assert "row 2" in refusal(io.read_pairs, [(1, 2), (None, None)])


def test_a_history_needs_no_user():
    history = io.read_history(pl.DataFrame({"movieId": [5, 6], "Stars": [4, None]}))
    assert history.rows(named=True) == [{"item": "5", "rating": 4}, {"item": "6", "rating": None}]


def test_a_visitors_pairs_need_no_user():
    for pairs in ([(None, 7)], {"item": [7]}, {"user": [None], "item": [7]}):
        assert io.read_pairs(pairs, anonymous=True).rows() == [(None, "7")]


def listed(source):
    return read_id_lists(source)["item"].to_list()


@pytest.mark.parametrize("text", ["17,42\n18,7\n", "u1\tA7\nu2\tB8\n", "007;Tea\n8;Jam\n"])
def test_a_list_of_pairs_needs_a_header(save, text):
    with pytest.raises(QuadwalkError, match="add a header such as user,item"):
        read_id_lists(save(text))


@pytest.mark.parametrize("user", ["user", "Customer ID", "session", "email"])
def test_a_list_names_its_users_as_events_do(save, user):
    assert read_id_lists(save(f"{user},sku\na,7\nb,8\n")).rows() == [("7", "a"), ("8", "b")]
