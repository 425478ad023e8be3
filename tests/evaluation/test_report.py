import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import polars as pl
import pytest

import quadwalk as qw
from quadwalk.evaluation import breakdowns, compare

MARKUP = '</td><script>alert("1")</script><img src=x> {{ 7*7 }} $\\frac$ 电影'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_users_text_stays_text(films, tmp_path):
    items = films.items.with_columns(
        title="title " + pl.lit(MARKUP), categories=pl.concat_list(pl.lit("category " + MARKUP))
    )
    data = replace(films, users="user " + MARKUP + films.users, items=items)
    table = qw.evaluate(data, "cwqg", report=tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert all(f"{kind} {MARKUP}" in page.text for kind in ("title", "category", "user"))
    assert not page.tags & {"script", "link", "iframe"}
    assert len(page.links) == 2
    assert all(link.startswith("data:image/") for link in page.links)
    assert f"{table['ndcg'][0]:.4f}" in page.text


def test_the_barest_data_gets_a_page(make_data, tmp_path):
    test = make_data("1 b;1 unheard-of")
    qw.evaluate(make_data("1 a;2 b"), test=test, new_items=True, report=tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "unheard-of" in text
    assert "Category mix" not in text


def test_breakdowns_add_up_to_the_whole(films):
    comparison = compare(films, "rp3beta")
    whole = comparison.table().row(0, named=True)
    for table, name, count in [
        (breakdowns.by_history_length(comparison), "liked_ndcg", "users"),
        (breakdowns.by_item_popularity(comparison), "recall", "pairs"),
    ]:
        groups = table.filter(method="rp3beta")
        assert len(groups) > 2
        assert groups["value"].dot(groups[count]) / groups[count].sum() == pytest.approx(
            whole[name]
        )


def test_examples_mark_exactly_the_hidden_items(films):
    comparison = compare(films, "rp3beta")
    for example in breakdowns.examples(comparison):
        hidden = set(comparison.first_split.test.filter(user=example.user)["item"])
        listed = example.lists["rp3beta"]
        assert [entry["hit"] for entry in listed] == [entry["item"] in hidden for entry in listed]
        found = {
            entry["item"] for entry in example.hidden if "rp3beta" in (entry["found_by"] or [])
        }
        assert found == {entry["item"] for entry in listed if entry["hit"]}


def test_category_shares_are_counted_within_each_column():
    items = {
        "item": list("abcd"),
        "department": ["Food", "Food", "Food", "Toys"],
        "brand": ["Acme", "Bolt", "Acme", "Bolt"],
    }
    data = qw.read({"user": list("11122"), "item": list("abdcd")}, pl.DataFrame(items))
    test = qw.read({"user": ["1"], "item": ["c"]})
    mixes = breakdowns.category_mix(compare(data, "popular", test=test))
    assert mixes["department"].rows() == [
        ("Food", pytest.approx(2 / 3), 1),
        ("Toys", pytest.approx(1 / 3), 0),
    ]
    assert mixes["brand"]["Histories"].to_list() == pytest.approx([2 / 3, 1 / 3])


def test_a_failed_run_leaves_the_old_page(films, tmp_path):
    (page := tmp_path / "report.html").write_text("old")
    with pytest.raises(qw.QuadwalkError):
        qw.evaluate(films, "nonesuch", report=page)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_only_the_report_needs_its_extra(tmp_path):
    script = """
import sys
sys.modules.update(matplotlib=None, jinja2=None, pooch=None)
from quadwalk.cli import run
assert run(["demo", "-o", "films"]) == 0
assert run(["evaluate", "films/ratings.csv", "--report", "report.html"]) == 1
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert 'pip install ".[report]"' in done.stderr
