"""The report in a real browser: on a desktop, on a phone and at the printed width of A4."""

import re
import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.evaluation import compare
from quadwalk.evaluation.report import render
from quadwalk.generated import generate

A4_WIDTH = 688  # CSS pixels between the margins
LAYOUTS = {"desktop": (1280, "screen"), "phone": (360, "screen"), "print": (A4_WIDTH, "print")}


@pytest.fixture(scope="module")
def page():
    names = ["chromium", "chromium-browser", "google-chrome"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH; install it to test the report")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path).new_page()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    events, items = generate(400, 150, 10_000)
    events.write_csv(folder / "ratings.csv")
    items.with_columns(title=items["title"] + "_" + "long" * 12).write_csv(folder / "movies.csv")
    files = [
        folder / "ratings.csv",
        "--items",
        folder / "movies.csv",
        "--report",
        folder / "r.html",
    ]
    options = ["--methods", "rp3beta,cwqg", "--sweep", "beta=0.2,1.5", "--last", "3", "--repeats"]
    assert run(["evaluate", *map(str, files), *options]) == 0
    return (folder / "r.html").as_uri()


def test_the_first_sentence_is_the_verdict(page, report):
    page.goto(report)
    first = page.locator("body").inner_text().splitlines()[0]
    assert first.startswith("The lists of rp3beta beta=0.2 beat best sellers: they score ")
    assert "with 95% confidence between +" in first
    expect(page.locator("body")).to_contain_text("popular means best sellers")


def test_it_records_what_was_run(page, report):
    page.goto(report)
    year = str(datetime.now(UTC).year)
    for words in ("ratings.csv", "movies.csv", "last=3", "beta: 0.2,1.5", "(--repeats)", year):
        expect(page.locator("#record")).to_contain_text(words)


def test_a_database_url_is_not_recorded(films):
    comparison = compare(films, "popular")
    html = render(comparison, films, {"events": "postgresql://shop:s3cret@db/orders"}, {})
    assert "a postgresql database" in html
    assert "s3cret" not in html


def test_the_best_row_and_the_found_items_are_marked(page, report):
    page.goto(report)
    expect(page.locator(".figures").first.locator(".best th")).to_have_text(
        "rp3beta beta=0.2 (best)"
    )
    expect(page.locator(".best .verdict").first).to_have_text(re.compile(r"better\(\+\d+%\)"))
    hidden = page.locator(".example div:has(> h4:text('Hidden'))")
    assert hidden.locator("mark").count() == hidden.get_by_text("found by").count() > 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_nothing_is_cut_off_and_the_bars_are_drawn(page, report, layout):
    width, media = LAYOUTS[layout]
    page.set_viewport_size({"width": width, "height": 640})
    page.emulate_media(media=media)
    page.goto(report)
    expect(page.locator("h1")).to_be_in_viewport(ratio=1)
    expect(page.locator(".verdict.better").first).to_be_visible()
    overflowing = """elements => elements.filter(each =>
        each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1
    ).map(each => each.outerHTML)"""
    assert page.locator("body, th, td, li, dd, img").evaluate_all(overflowing) == []
    for table in (".lead", ".mix"):  # a shape prints where a background would not
        assert page.locator(f"{table} rect").first.bounding_box()["width"] > 10


def test_only_dated_histories_are_called_newest_first(page, report, films, tmp_path):
    page.goto(report)
    expect(page.get_by_text("newest first")).to_have_count(3)
    undated = qw.read(films.events.drop("time"))
    qw.evaluate(undated, "rp3beta", report=tmp_path / "undated.html")
    page.goto((tmp_path / "undated.html").as_uri())
    expect(page.get_by_text("in no order")).to_have_count(3)
    expect(page.get_by_text("newest first")).to_have_count(0)
