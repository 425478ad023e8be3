"""Frames, Parquet, JSON, workbooks, folders and the public data sets."""

from datetime import datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy import sparse

from quadwalk import io

NOON = datetime(2024, 1, 31, 12)
TABLE = pl.DataFrame(
    {
        "user": [17850.0, None, 2.0],
        "item": ["007", "a", "b"],
        "rating": [4.5, 1, None],
        "time": NOON,
    }
)
EVENTS = [("17850", "007", 4.5, 1706702400), ("2", "b", None, 1706702400)]

OBJECTS = {
    "polars": lambda: TABLE,
    "lazy": TABLE.lazy,
    "categorical": lambda: TABLE.cast({"item": pl.Categorical}),
    "arrow": TABLE.to_arrow,
    "pandas": TABLE.to_pandas,
    "pandas index": lambda: TABLE.to_pandas().set_index("user"),
    "pandas objects": lambda: TABLE.to_pandas().astype(object).assign(user=[17850, np.nan, "2"]),
    "pandas nullable": lambda: TABLE.to_pandas().convert_dtypes().astype({"item": "category"}),
    "pandas zones": lambda: TABLE.to_pandas().assign(time=pd.Timestamp("2024-01-31 13:00+01:00")),
    "pandas unnamed": lambda: pd.DataFrame(TABLE.rows()),
    "columns": lambda: TABLE.to_dict(as_series=False),
    "records": TABLE.to_dicts,
    "tuples": TABLE.rows,
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_every_kind_of_table_gives_the_same_events(kind):
    assert io.read(OBJECTS[kind]()).events.rows() == EVENTS


@pytest.mark.parametrize("kind", ["parquet", "ipc", "ndjson", "json", "csv", "excel"])
def test_every_kind_of_file_gives_the_same_events_whatever_its_name(tmp_path, kind):
    path = tmp_path / "events.xlsx"
    getattr(TABLE, f"write_{kind}")(path)
    assert io.read(path).events.rows() == EVENTS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (7, "expected a path"),
        ([(1, 2), (3,)], "differ in length"),
        (pl.DataFrame({"user": [[1]], "item": [1]}), "holds List values"),
        (TABLE.with_columns(rating=np.inf), "row 1: 'inf'"),
        (TABLE.clear(), "no events"),
    ],
)
def test_a_bad_table_is_refused(refusal, source, message):
    assert message in refusal(io.read, source)


def test_a_sparse_matrix_has_users_for_rows():
    assert io.read_events(sparse.eye_array(2, dtype=bool)).rows() == [("0", "0"), ("1", "1")]
    matrix = sparse.csr_matrix([[0, 5], [3, 0]])
    assert io.read_events(matrix).rows(named=True)[0] == {"user": "0", "item": "1", "rating": 5}
    assert io.read_events(matrix, quantity=3).columns == ["user", "item", "quantity"]


def test_json_lines_may_mix_types_and_gain_keys_late(rows):
    text = '{"user":7,"item":1,"x":{"y":[1]}}\n' * 500 + '\n{"user":"007","item":1.0,"stars":2}\n'
    assert rows(text + '{"user":NaN,"item":1}')[-2:] == [("7", "1", None), ("007", "1", 2)]


@pytest.mark.parametrize(
    "line",
    ['{"user":1,', "[1]", '{"user":1,"item":2,"rating":Infinity}', '{"a":' + "[" * 99_999],
    ids=["cut", "list", "infinite", "deep"],
)
def test_a_bad_json_line_is_named(rows, refusal, line):
    assert "line 3" in refusal(rows, '{"user":1,"item":2}\n\n' + line)


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx") as book:
            styles = {datetime: "yyyy-mm-dd", time: "hh:mm"}
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    for place, cell in enumerate(row):
                        style = book.add_format({"num_format": styles.get(type(cell), "General")})
                        sheet.write(number, place + 1, cell, style)
        return path

    return workbook


def test_a_workbook_with_a_title_a_total_and_other_sheets(workbook):
    orders = [[], ["Orders"], ["Customer", "SKU", "Qty", "Date", "Time"]]
    orders += [[17850, "007", 2, datetime(2024, 1, 31), time(12)], [], ["Total", None, 2]]
    path = workbook(Notes=[["Read me"]], Orders=orders, Stock=[["SKU", "Name"], ["007", "Tea"]])
    for data in (io.read(path, path), io.read(path, items_sheet="stock")):
        assert data.events.rows() == [("17850", "007", 1706702400, 2)]
        assert data.items["title"].to_list() == ["Tea"]


def test_two_sheets_that_could_serve_are_asked_about(workbook, refusal):
    header = ["user", "item", "rating"]
    path = workbook(Jan=[header, [1, 2, 3]], Feb=[[], header, [1, 2, "good"]])
    assert "'Jan', 'Feb' with --sheet" in refusal(io.read, path)
    assert "no sheet 'Mar'" in refusal(io.read, path, sheet="Mar")
    assert "sheet 'Feb', row 3: 'good'" in refusal(io.read, path, sheet="Feb")
    assert io.read_events(path, sheet="Jan").rows() == [("1", "2", 3)]


def test_a_formula_that_failed_is_no_missing_rating(tmp_path, refusal):
    with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["user", "item", "rating"], [1, 2], [1, 3]], start=2):
            sheet.write_row(number, 1, row)
        sheet.write_formula(3, 3, "=NA()", None, "#N/A")
        sheet.write_formula(4, 3, "=1/0", None, "#DIV/0!")
        book.add_worksheet("Empty")
    assert "row 5: '#ERROR!' in column 'rating'" in refusal(io.read, path)


def test_a_stray_cell_in_a_far_corner_is_named(tmp_path, refusal):
    with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["user", "item"])
        sheet.write("ZZ20000", "x")
    assert "up to cell ZZ20000" in refusal(io.read, path)
    path.write_bytes(path.read_bytes()[:900])
    assert "may be damaged" in refusal(io.read, path)


def test_a_folder_gives_its_events_and_items(tmp_path, save, refusal):
    assert "no tables" in refusal(io.read, tmp_path)
    save("1::1::5::978300760\n", "ratings.dat")
    save("1::Amélie: Part 1, The (2001)::Comedy|Drama\n".encode("latin-1"), "movies.dat")
    save("1::F::1\n", "users.dat")
    assert io.read(tmp_path).items.rows() == [
        ("1", "Amélie: Part 1, The (2001)", ["Comedy", "Drama"])
    ]
    save("1,2\n", "orders.csv")
    assert "name the files" in refusal(io.read, tmp_path)


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    for number, part in enumerate(TABLE.iter_slices(2)):
        part.write_parquet(tmp_path / f"part-{number}.snappy.parquet")
    assert io.read(tmp_path).events.rows() == EVENTS


@pytest.mark.parametrize(
    ("folder", "events", "users", "item", "title", "category"),
    [
        ("ml-100k", 100_000, 943, "543", "Misérables, Les (1995)", "Musical"),
        ("ml-1m", 1_000_209, 6040, "1", "Toy Story (1995)", "Comedy"),
        ("ml-latest-small", 100_836, 610, "73", "Misérables, Les (1995)", "War"),
        ("grocery", 1_469_307 - 8869, 2469, "25671", None, "FRZN ICE"),
    ],
)
def test_public_data_is_read_as_it_is(shared_data, folder, events, users, item, title, category):
    data = io.read(shared_data / folder)
    assert (len(data.codes), len(data.users)) == (events, users)
    found = data.items.row(by_predicate=pl.col("item") == item)
    assert found[1] == title
    assert category in found[2]


def test_book_crossing_is_read_as_it_is(shared_data):
    events = io.read_events(shared_data / "book-crossing", unrated=0)
    assert (len(events), events["rating"].count()) == (1_149_780, 433_671)
    assert events.row(1) == ("276726", "0155061224", 5)
