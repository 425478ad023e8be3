"""Frames, Parquet, JSON, workbooks, folders and the public data sets."""

import os
import zipfile
from datetime import datetime, time
from importlib.metadata import version
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from scipy import sparse

import quadwalk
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


@pytest.mark.parametrize("zone", ["+05:30", "-03:00", "Asia/Kathmandu"])
def test_times_with_any_offset_in_arrow_and_parquet(tmp_path, zone):
    times = pa.array([1706702400_000], pa.timestamp("ms", zone))
    table = pa.table({"user": [1], "item": [2], "time": times})
    pq.write_table(table, path := tmp_path / "events.parquet")
    before = dict(os.environ)
    for source in (table, path, table.to_pandas()):
        assert io.read_events(source).rows() == [("1", "2", 1706702400)]
    assert os.environ == before


def test_binary_ids_in_parquet_are_uuids_or_text(tmp_path):
    user = UUID("123e4567-e89b-12d3-a456-426614174000")
    table = pa.table({"user": pa.array([user.bytes], pa.uuid()), "item": [b"sixteen-letters!"]})
    pq.write_table(table, path := tmp_path / "events.parquet")
    assert io.read_events(path).rows() == [(str(user), "sixteen-letters!")]


def test_the_package_has_its_version():
    assert quadwalk.__version__ == version("quadwalk")


def test_lines_of_python_dictionaries(rows, refusal):
    assert rows("{'user': u'a', 'item': 7, 'seen': True}\n") == [("a", "7")]
    assert "line 2" in refusal(rows, "{'user': 1, 'item': 7}\n{'user': open('x')}\n")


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
    def workbook(date_1904=False, **sheets):
        with xlsxwriter.Workbook(path := tmp_path / "shop.xlsx", {"date_1904": date_1904}) as book:
            styles = {datetime: "yyyy-mm-dd", time: "hh:mm"}
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    for place, cell in enumerate(row):
                        style = book.add_format({"num_format": styles.get(type(cell), "General")})
                        sheet.write(number, place + 1, cell, style)
        return path

    return workbook


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbook_with_a_title_a_total_and_other_sheets(workbook, date_1904):
    orders = [[], ["Orders"], ["Customer", "SKU", "Qty", "Date", "Time"]]
    orders += [[17850, "007", 2, datetime(2024, 1, 31), time(12)], [], ["Total", None, 2]]
    path = workbook(
        date_1904, Notes=[["Read me"]], Orders=orders, Stock=[["SKU", "Name"], ["007", "Tea"]]
    )
    for data in (io.read(path, path), io.read(path, items_sheet="stock")):
        assert data.events.rows() == [("17850", "007", 1706702400, 2)]
        assert data.items["title"].to_list() == ["Tea"]


def test_a_date_and_a_time_of_day_are_joined_in_ods(tmp_path):
    names = (f'"string"><text:p>{name}</text:p>' for name in ("user", "item", "date", "time"))
    values = ['"float" office:value="1">'] * 2
    values += ['"date" office:date-value="2024-01-31">', '"time" office:time-value="PT12H00M00S">']
    cell = "<table:table-cell office:value-type={}</table:table-cell>".format
    rows = (f"<table:table-row>{''.join(map(cell, r))}</table:table-row>" for r in (names, values))
    with zipfile.ZipFile(path := tmp_path / "shop.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{"".join(rows)}</table:table>')
    assert io.read_events(path).rows() == [("1", "1", 1706702400)]


def test_long_ids_in_a_workbook_are_whole_or_refused(workbook, refusal):
    header, long = ["user", "item", "time"], 1234567890123456789
    path = workbook(Orders=[header, [str(long), 1234567890123456, 1706702400 * 10**9]])
    assert io.read_events(path).rows() == [(str(long), "1234567890123456", 1706702400)]
    for rounded in (long, 1234567890123450):
        path = workbook(Orders=[header, ["a", 1], [rounded, 1]])
        assert "row 3: '1.2345678901234" in refusal(io.read, path)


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


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_hive_partitions_are_one_table_with_their_columns(tmp_path, refusal, suffix):
    def write(partition, rating):
        (folder := tmp_path / "orders" / partition).mkdir(parents=True)
        table = pl.DataFrame({"item": ["a"], "rating": [rating]})
        getattr(table, f"write_{suffix}")(folder / f"part-0.{suffix}")
        (folder / "_SUCCESS").write_text("{}")

    write("date=2024-01-31 12%3A00/user=007", 4.0)
    write("date=__HIVE_DEFAULT_PARTITION__/user=7", 5.0)
    for source in (tmp_path / "orders", tmp_path):
        assert io.read(source).events.rows() == [("007", "a", 4, 1706702400), ("7", "a", 5, None)]
    write("date=2024-02-01/user=8", np.inf)
    assert f"user=8{os.sep}part-0.{suffix}, " in refusal(io.read, tmp_path)


@pytest.mark.parametrize(
    ("log", "kind"), [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_a_table_whose_files_keep_deleted_rows_is_refused_by_name(tmp_path, refusal, log, kind):
    for path in (tmp_path / log, tmp_path / "data" / "part-0.parquet"):
        path.parent.mkdir()
        TABLE.write_parquet(path)
    assert kind in refusal(io.read, tmp_path)
    assert kind in refusal(io.read, tmp_path / "data")
    assert kind in refusal(io.read, TABLE, items=tmp_path)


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
