"""Whatever a shop does, and in whatever order, the service holds each of its events once."""

import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count

import polars as pl
import pytest

import quadwalk as qw
from quadwalk.service import jobs
from quadwalk.service.store import Store

USERS = [f"person-{number}@example.org" for number in range(6)]
ITEMS = [str(number) for number in range(1, 9)]
STEPS = 90


@dataclass(eq=False)
class Sale:
    user: str  # as posted and exported
    owner: str  # after merges
    item: str
    time: float
    quantity: int = 1
    id: str | None = None
    basket: str | None = None
    is_exported: bool = True
    skew: int = 0  # of the export's clock
    is_logged: bool = False
    arrived: float | None = None
    is_retracted: bool = False
    is_erased: bool = False

    def row(self, skew=0):
        fields = {
            name: getattr(self, name) for name in ("user", "item", "quantity", "id", "basket")
        }
        return fields | {"time": self.time + skew}


class Killed(BaseException):
    pass


class Shop:
    """The ledger is `sales`. Those in the log or in the model's file count, unless removed."""

    def __init__(self, seed, monkeypatch, open_site, url):
        self.chance, self.patch, self.numbers = random.Random(seed), monkeypatch, count()
        self.now = 1_750_000_001.0
        monkeypatch.setattr(time, "time", lambda: self.now)
        self.sales, self.backup, self.merged_away = [], None, set()
        self.regulars = [Sale("regular", "regular", item, self.now - 500) for item in ITEMS]
        for _ in range(8):
            self.sell_offline()
        self.in_file = set(self.sales)
        self.site = open_site(qw.fit(qw.read(self.export(self.sales)), "popular"), url)

    def export(self, sales):
        rows = [sale.row(sale.skew) for sale in self.regulars + list(sales)]
        return pl.DataFrame(rows, schema_overrides={"id": pl.String, "basket": pl.String})

    def counted(self):
        known = (sale for sale in self.sales if sale.is_logged or sale in self.in_file)
        return [sale for sale in known if not (sale.is_retracted or sale.is_erased)]

    def pick(self, sales):
        return self.chance.choice(sales) if sales else None

    def new_sale(self, **fields):
        self.now += 1000
        user, number = self.chance.choice(USERS), f"n{next(self.numbers)}"
        mark = self.chance.choice([{}, {"id": number}, {"basket": number}])
        usual = {"user": user, "owner": user, "item": self.chance.choice(ITEMS), **mark}
        sale = Sale(time=self.now - 200, skew=self.chance.randint(-3, 3), **usual | fields)
        self.sales.append(sale)
        return sale

    def send(self, sale):
        self.site.post("events", events=[sale.row()])
        sale.is_logged, sale.arrived = True, sale.arrived or self.now

    def sell_offline(self):
        self.new_sale()

    def post(self):
        self.send(self.new_sale(is_exported=self.chance.random() < 0.7))

    def post_twice_around_a_refit(self):
        self.send(first := self.new_sale(id=None, basket=None))
        self.refit()
        self.sales.append(second := replace(first, time=first.time + 30, arrived=None))
        self.send(second)

    def post_late(self):
        unposted = [s for s in self.counted() if not s.is_logged and s.user == s.owner]
        if sale := self.pick(unposted):
            self.send(sale)

    def retry(self):
        if sale := self.pick([s for s in self.sales if s.id and s.arrived and not s.is_retracted]):
            assert self.site.post("events", events=[sale.row()])["accepted"] == 0

    def refund(self):
        if sale := self.pick([sale for sale in self.counted() if sale.quantity > 0]):
            self.send(self.new_sale(user=sale.owner, owner=sale.owner, item=sale.item, quantity=-1))

    def refit(self):
        self.site.refit()
        self.check_model()

    def window(self):
        exported = [sale for sale in self.sales if sale.is_exported]
        start = self.chance.choice([0, self.chance.randrange(len(exported))])
        return exported[
            start : self.chance.randint(max(start + 1, len(exported) - 5), len(exported))
        ]

    def update(self):
        sales = self.window()
        self.site.replace_file(qw.load(self.site.path).update(self.export(sales)))
        self.in_file |= set(sales)
        self.check_model()

    def fit_on_a_rolling_export(self):
        sales = self.window()
        self.site.replace_file(qw.fit(qw.read(self.export(sales)), "popular"))
        self.in_file = set(sales)
        self.check_model()

    def back_up_or_restore(self):
        if self.backup is None:
            self.backup = self.site.path.read_bytes(), set(self.in_file)
            return
        (content, self.in_file), self.backup = self.backup, None
        self.site.path.write_bytes(content)
        self.site.settle()
        self.check_model()

    def forget(self):
        if not (sale := self.pick(self.counted())):
            return
        if self.chance.random() < 0.5:
            self.site.forget(sale.owner)
        else:
            self.site.replace_file(qw.load(self.site.path).update(forget=sale.owner))
        for other in self.sales:
            other.is_erased |= other.owner == sale.owner

    def merge(self):
        # An id that was merged away stands for another user from then on.
        sale, into = self.pick(self.counted()), self.pick(sorted(set(USERS) - self.merged_away))
        if not sale or into in (None, sale.owner):
            return
        self.merged_away.add(user := sale.owner)
        moved = [other for other in self.counted() if other.owner == user]
        self.site.post("merges", user=user, into=into)
        for other in self.sales:
            other.is_logged |= other in moved
            other.owner = into if other.owner == user else other.owner

    def retract_by_id(self):
        if sale := self.pick([s for s in self.counted() if s.id]):
            assert self.site.post("retractions", ids=[sale.id])["retracted"] == 1
            sale.is_retracted = True

    def retract_by_span(self):
        if sale := self.pick([sale for sale in self.counted() if sale.arrived]):
            since, until = sale.arrived - 1500, sale.arrived + 1
            self.site.post("retractions", since=since, until=until)
            for other in self.sales:
                other.is_retracted |= since <= (other.arrived or 0) < until

    def kill_a_refit(self):
        def die(*_):
            raise Killed

        self.site.post("refit")
        with self.patch.context() as patch, pytest.raises(Killed):
            patch.setattr(*self.chance.choice([(Store, "publish"), (jobs, "write_back")]), die)
            self.site.settle()
        self.site.stop()
        self.site.start().settle()
        self.check_model()

    def check_model(self):
        stored = self.site.served().events.filter(pl.col("user") != "regular")
        quantities = stored["quantity"] if "quantity" in stored else [1] * len(stored)
        found = Counter(zip(stored["user"], stored["item"], quantities, strict=True))
        assert found == Counter((sale.owner, sale.item, sale.quantity) for sale in self.counted())

    def check_histories(self):
        owned = Counter()
        for sale in sorted(self.counted(), key=lambda sale: sale.time):
            owned[sale.owner, sale.item] = max(owned[sale.owner, sale.item] + sale.quantity, 0)
        found = {(user, item) for user in USERS for item in self.site.history(user) or ()}
        assert found == set(+owned)


ACTIONS = {
    Shop.post: 8,
    Shop.sell_offline: 3,
    Shop.refund: 4,
    Shop.post_twice_around_a_refit: 1,
    Shop.post_late: 2,
    Shop.retry: 2,
    Shop.refit: 2,
    Shop.update: 2,
    Shop.fit_on_a_rolling_export: 2,
    Shop.back_up_or_restore: 2,
    Shop.forget: 1,
    Shop.merge: 1,
    Shop.retract_by_id: 1,
    Shop.retract_by_span: 1,
    Shop.kill_a_refit: 0.5,
}


@pytest.mark.parametrize("seed", range(2))
def test_the_served_history_is_the_ledgers(seed, monkeypatch, open_site, store_url):
    shop = Shop(f"{seed}{bool(store_url)}", monkeypatch, open_site, store_url)
    for action in shop.chance.choices(list(ACTIONS), list(ACTIONS.values()), k=STEPS):
        print(action.__name__)  # shown if the test fails
        shop.now += 1000
        action(shop)
        shop.check_histories()

    assert shop.site.files_with("@example.org")
    for user in USERS:
        shop.site.forget(user)
    shop.site.refit()
    assert shop.site.files_with("@example.org") == []
