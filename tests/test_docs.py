"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path
from unittest.mock import patch

import pytest

from quadwalk.cli import run
from quadwalk.generated import generate
from quadwalk.io import write
from quadwalk.methods import METHODS
from quadwalk.methods.quad.routes import ROUTES

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def pages(chosen):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


def examples(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def films(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = generate(users=200, items=120, events=4000)
    for table, name in zip(tables, ["ratings.csv", "movies.csv"], strict=True):
        write([table], tmp_path / name)


@pages([page for page in PAGES if examples(page, "python")])
def test_python_examples_run_in_order(page, films):
    names = {"__name__": "__main__"}
    with patch.dict(METHODS), patch.dict(ROUTES):  # an example adds to them
        for code in examples(page, "python"):
            exec(compile(code, page.name, "exec"), names)


@pages([README, DOCS / "zh.md"])
def test_the_commands_of_a_quick_start_run(page, films):
    lines = [shlex.split(line, comments=True) for line in "".join(examples(page, "sh")).split("\n")]
    commands = [words[1:] for words in lines if words[:1] == ["quadwalk"]]
    # These have tests of their own: they write the films, never return, and download.
    runnable = [words for words in commands if words[0] not in {"demo", "serve", "reproduce"}]
    assert [run(words) for words in runnable] == [0, 0, 0]
    assert Path("report.html").is_file()


@pages(PAGES)
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert set(PAGES) - {README} <= {ROOT / link for link in links(README)}


def test_every_route_and_setting_is_described():
    methods, reference = prose(DOCS / "methods.md"), prose(DOCS / "reference.md")
    described = re.findall(r"^\| ([\w ]+) \| `\w+\.py` \|", methods, re.MULTILINE)
    assert set(described) == set(ROUTES)
    names = [name for method in METHODS.values() for name in method.settings_type.model_fields]
    names += [name for name, route in ROUTES.items() if not route.essential]
    assert [name for name in [*METHODS, *names] if f"`{name}`" not in reference] == []
