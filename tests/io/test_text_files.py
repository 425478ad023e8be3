"""A file as people save it gives what the clean one gives, or a message that names the cause."""

import bz2
import gzip
import io as streams
import lzma
import os
import sys
import threading
import zipfile

import pandas as pd
import pytest

from quadwalk import io
from quadwalk.io.sources import unpacking

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADER = "user,item,rating,time\n"
BODY = "007,café,4.5,1700000000\n7,b,3,1700000060\n8,b,1,1700000120\n"
CLEAN = HEADER + BODY
EVENTS = [("007", "café", 4.5, 1.7e9), ("7", "b", 3, 1.7e9 + 60), ("8", "b", 1, 1.7e9 + 120)]


def quoted(text, separator=","):
    lines = (separator.join(f'"{cell}"' for cell in line.split(",")) for line in text.split())
    return "\n".join(lines)


def zipped(members):
    packed = streams.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


SAVED = {
    "clean": CLEAN,
    "no header": BODY,
    **{
        f"separator {mark!r}": CLEAN.replace(",", mark)
        for mark in ("\t", ";", "|", "::", " ", ", ")
    },
    **{f"no header, {mark!r}": BODY.replace(",", mark) for mark in ("\t", ";", "::", "  ")},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quotes": quoted(CLEAN),
    "quotes after spaces": quoted(CLEAN, ", "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "windows with quotes": quoted(CLEAN).replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title rows": "Sales, by customer\nCustomer,ACME\n\n" + CLEAN,
    "title and no header": "Sales of March\n\n" + BODY,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Who,,What,\n" + CLEAN,
    "units": HEADER + ",,stars,seconds\n" + BODY,
    "total": CLEAN + "Total,3,8.5,\n",
    "markdown fences": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("\n8", f"\n{HEADER}8"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators, no header": BODY.replace("\n", ",\n"),
    "grouped times, no header": BODY.replace(",", ";").replace("1700000", "1,700,000,"),
    "trailing separators in rows": HEADER + BODY.replace("\n", ",\n"),
    "pandas index": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.split())),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "float ids": CLEAN.replace("\n8,", "\n8.0,"),
    "ids as formulas": CLEAN.replace("007", '="007"'),
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")
    },
    **{packer.__name__: packer.compress(CLEAN.encode()) for packer in (gzip, bz2, lzma, zstd)},
    "zip": zipped({"a/events.csv": CLEAN, "__MACOSX/a/._events.csv": "x"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_events(rows, way):
    assert rows(SAVED[way]) == EVENTS


def test_a_guessed_encoding_is_said(rows, notes):
    assert rows("用户,商品,评分\n1,绿茶,3\n2,红色保温杯,4\n".encode("gbk"))[0] == ("1", "绿茶", 3)
    assert "GB18030 text; if its letters look wrong, name the encoding" in notes.text


def test_an_accent_far_down_a_file_is_read(rows):
    text = "user,item\n" + "1,2\n" * 100_000 + "1,crème brûlée\n"
    assert rows(text)[-1] == rows(text.encode("cp1252"), encoding="cp1252")[-1]
    assert rows(text)[-1] == ("1", "crème brûlée")


def test_the_encoding_can_be_named(rows, refusal):
    text = "user,item\n1,ř\n".encode("cp852")
    assert rows(text, encoding="cp852") == [("1", "ř")]
    assert "line 2: this is not utf-8" in refusal(rows, text, encoding="utf-8")
    assert "no text encoding" in refusal(rows, text, encoding="klingon")


def test_stray_quotes_swallow_no_rows(rows):
    assert rows('user,item\n1,12" pizza\n2,b\n3,7" single\n') == [
        ("1", '12" pizza'),
        ("2", "b"),
        ("3", '7" single'),
    ]
    assert rows('user\titem\n1\t"Best" of\n2\tb\n') == [("1", '"Best" of'), ("2", "b")]


def test_backslashes_escape_only_where_nothing_else_fits(rows):
    assert rows('"user";"item"\n"1";"a\\"b"\n"2";"c"\n') == [("1", 'a"b'), ("2", "c")]
    assert rows('user,item\n1,"C:\\"\n') == [("1", "C:\\")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("user,item\n", "no events"),
        ("user,item\n,1\n", "1 with no user"),
        ("user,item,rating\n1,2,3\n1,3,4,5\n", "line 3: has 4 cells"),
        ('user,item\n1,2\n3,"4\n5,6\n', "line 3: a quote is left open"),
        ('user,item\n1,"2\n3,4"\n', "line 2: '2\\n3,4' in column 'item' runs over several lines"),
        ('Title\n\nuser,item,note,rating\n1,2,"a\nb",3\n\n1,3,c,x\n', "line 7: 'x'"),
        ("1 2 3\n2 3 4\n3 4 5 6 7\n", "line 3: has 5 cells"),
        (gzip.compress(CLEAN.encode())[:-12], "may be damaged"),
        (zstd.compress(CLEAN.encode())[:9] + bytes(40), "may be damaged"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "unpack it first"),
        (b"PAR1" + bytes(50), "may be damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        ("user,item" + ",x" * 6000 + "\n1,2\n", "the limit is 5,000"),
        ("user,item" + ",x" * 4000 + "\n1,2" * 9000, "lack nearly all"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(save, refusal, text, message):
    said = refusal(io.read, save(text))
    assert message in said
    assert "events.csv" in said


def test_a_missing_file_is_named(tmp_path, refusal):
    assert "nowhere.csv: No such file" in refusal(io.read, tmp_path / "nowhere.csv")


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.csv": data})])
def test_a_file_that_expands_without_end_is_refused(save, refusal, monkeypatch, pack):
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED", 1000)
    assert "over 200 times" in refusal(io.read, save(pack(b"1,2\n" * 1_000_000)))


def test_a_name_with_brackets_is_no_pattern(save):
    path = save('user,item\n1,"2"\n', "orders [copy].CSV")
    assert io.read_events(path).rows() == [("1", "2")]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert io.read_events(pipe).rows() == EVENTS


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("user", [1, "ada"])
def test_pandas_column_numbers_are_no_event(rows, user, width, index):
    frame = pd.DataFrame([[user, 7, 4, 1_700_000_000], [user, 8, 5, 1_700_000_009]]).iloc[:, :width]
    assert rows(frame.to_csv(index=index)) == rows(frame.to_csv(index=False, header=False))


def test_a_first_event_may_look_like_column_numbers(rows, refusal):
    assert rows("0,1\n0,2\n1,1\n") == [("0", "1"), ("0", "2"), ("1", "1")]
    assert rows("0,1\n5,2\n", no_header=True) == [("0", "1"), ("5", "2")]
    assert "line 3" in refusal(rows, "0,1,2\n5,2,4\n5,3,inf\n", rating=3)
