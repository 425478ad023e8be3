"""Data for `features.py`, and the questions that it asks through every interface."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import quadwalk as qw
from quadwalk.generated import generate, generate_users

EVENTS_PER_USER, EVENTS_PER_ITEM = 50, 100
ALLOWED, MAKERS = 50, 200
SHOP_RULES = {
    "where": "price < most AND maker <> 3",
    "params": {"most": 30},
    "boost": "CASE WHEN maker < 20 THEN 1.5 ELSE 1 END",
    "at_most": {"maker": 2},
}


def with_prices_and_makers(items: pl.DataFrame) -> pl.DataFrame:
    """With generated attributes for SHOP_RULES to act on."""
    rng, size = np.random.default_rng(0), len(items)
    return items.with_columns(price=rng.uniform(1, 50, size), maker=rng.zipf(1.3, size) % MAKERS)


class Question(NamedTuple):
    """`call` is the library's name. It is asked about a user, an item or nothing."""

    call: str
    about: str | None
    rules: dict[str, Any]

    def options(self, folder: Path) -> list[object]:
        """The rules on a command line."""
        flags, options = {"categories": "category", "params": "param"}, list[object]()
        for name, value in self.rules.items():
            flag = "--" + flags.get(name, name).replace("_", "-")
            if name == "only":
                (path := folder / "allowed.txt").write_text("\n".join(value))
                value = path
            elif isinstance(value, dict):
                value = ",".join(f"{key}={each}" for key, each in value.items())
            elif isinstance(value, list):
                value = ",".join(value)
            options += [flag] if value is True else [flag, value]
        return options


class Workload:
    """Data to work on, the files that the commands take, and what to ask for."""

    def __init__(self, folder: Path, *sources: Path, **options) -> None:
        self.folder, self.sources, self.options = folder, sources, options
        self.model, self.data = folder / "model.qw", self.read()
        table = self.data.events
        self.ids = {
            name: table[name].unique().sort().sample(100, seed=0).to_list()
            for name in ("user", "item")
        }
        self.pairs = table.select("user", "item").sample(fraction=0.1, seed=0)
        self.newer = table.sample(fraction=0.01, seed=0).with_columns(user="new " + pl.col("user"))

    @classmethod
    def generated(cls, parent: Path, size: int) -> "Workload":
        folder = Path(tempfile.mkdtemp(dir=parent))
        events, items = generate(size // EVENTS_PER_USER, size // EVENTS_PER_ITEM, size)
        tables = events, with_prices_and_makers(items), generate_users(events, items)
        paths = [folder / f"{name}.csv" for name in ("events", "items", "users")]
        for table, path in zip(tables, paths, strict=True):
            table.write_csv(path)
        return cls(folder, *paths)

    def read(self) -> qw.Data:
        return qw.read(*self.sources, **self.options)

    def list_rules(self) -> dict[str, dict[str, Any]]:
        """By the words that end a feature's name."""
        rules = {
            "": {},
            ", with reasons": {"reasons": True},
            f", {ALLOWED} allowed items": {"only": self.ids["item"][:ALLOWED]},
            ", buy again": {"owned": "only"},
            ", third page": {"offset": 20},
            ", viewing an item": {"viewing": self.ids["item"][:1]},
        }
        categories = self.data.items["categories"].explode().drop_nulls()
        if len(categories):
            rarest = categories.value_counts().sort("count", "categories")["categories"][0]
            rules |= {
                ", one category": {"categories": [rarest]},
                ", calibrated": {"calibration": 0.5},
            }
        if "maker" in self.data.items:
            rules[", where, boost and at most"] = SHOP_RULES
        if "age" in self.data.user_attributes:
            rules[", by the user's age"] = {"where": "price < user.age"}
        return rules

    def questions(self) -> dict[str, Question]:
        lists = {f"One list{name}": rules for name, rules in self.list_rules().items()}
        cart, customer = self.ids["item"][:2], self.ids["user"][0]
        return {name: Question("recommend", "user", rules) for name, rules in lists.items()} | {
            "A visitor's list": Question("recommend", None, {"history": cart}),
            "Similar": Question("similar", "item", {}),
            "Similar, with reasons": Question("similar", "item", {"reasons": True}),
            "Together": Question("together", "item", {}),
            "Together, for a customer": Question("together", "item", {"user": customer}),
            "Trending": Question("trending", None, {}),
            "Audience": Question("audience", "item", {}),
        }
