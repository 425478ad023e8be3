"""Each event counts once, and what was taken out stays out."""

import logging
from collections import Counter

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import quadwalk as qw
from quadwalk.data.identity import match_events
from quadwalk.model.changes import Changes, apply_posted

DAY = 86_400
NOON, FUTURE = 19_000 * DAY + DAY / 2, 40_000 * DAY + DAY / 2
BASE = {"user": "u", "item": "a", "time": NOON}
OTHER = {"user": "other", "item": "z"}


def table(rows):
    return pl.DataFrame(rows, infer_schema_length=None)


def fitted(rows, **options):
    return qw.fit(qw.read(rows, **options), "popular")


def posted(model, rows):
    events = qw.read(rows).events
    return qw.Model(apply_posted(model._state, Changes(events=events)))


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "quadwalk")
    return caplog


@pytest.mark.parametrize(
    ("held", "new", "same"),
    [
        ({}, {}, True),
        ({}, {"time": NOON + 100}, True),
        ({}, {"time": NOON + 200}, False),
        ({}, {"time": NOON - DAY / 2}, True),
        ({}, {"time": NOON + DAY / 2}, False),
        ({}, {"time": None}, False),
        ({}, {"user": "v"}, False),
        ({}, {"quantity": -1}, False),
        ({}, {"quantity": 3}, True),
        ({"quantity": 1}, {"quantity": 3}, False),
        ({}, {"type": "view"}, False),
        ({"rating": 4}, {"rating": 5}, False),
        ({"id": "1"}, {"id": "1", "time": NOON + DAY}, True),
        ({"id": "1"}, {"id": "1", "user": "v"}, True),
        ({"id": "1"}, {"id": "1", "user": "v", "time": NOON + DAY}, False),
        ({"id": "1"}, {"id": "2"}, False),
        ({"id": "1"}, {"basket": "9"}, True),
        ({"basket": "9"}, {"basket": "9", "id": "1", "time": NOON + DAY}, True),
        ({"basket": "9"}, {"basket": "8"}, False),
        ({"basket": "9"}, {"basket": "9", "user": "v"}, False),
        ({"basket": "9"}, {"basket": "9", "user": None}, True),
        ({"basket": "9"}, {"basket": "9", "quantity": -1}, False),
        ({"basket": "9", "user": None}, {"basket": "9", "user": None}, True),
        (
            {"basket": "9", "type": "view"},
            {"basket": "9", "type": "view", "time": NOON + 999},
            False,
        ),
    ],
)
def test_when_two_rows_are_one_event(held, new, same):
    one, other = table([BASE | held]), table([BASE | new])
    expected = [0 if same else None]
    assert match_events(one, other).to_list() == match_events(other, one).to_list() == expected


def test_matching_is_one_to_one_and_prefers_equal_times():
    held = table([BASE | {"time": NOON + gap} for gap in (60, 9000)])
    new = table([BASE | {"time": NOON + gap} for gap in (0, 60, 9010, 9020)])
    assert match_events(held, new).to_list() == [None, 0, 1, None]
    assert match_events(held.drop("time"), new, undated=True).count() == 2


def test_a_refund_given_twice_cancels_one_purchase(notes):
    refund = [BASE | {"quantity": -1, "time": NOON + DAY}]
    model = fitted([BASE, BASE]).update(refund).update(refund)
    assert model.history("u")["item"].to_list() == ["a"]
    assert "Added 0 events; the model already had 1" in notes.text


def test_clocks_may_differ_only_between_a_post_and_an_export():
    model, later = fitted([OTHER | {"time": NOON}]), [BASE | {"time": NOON + 60, "id": "e1"}]
    assert len(model.update([BASE]).update(later).events) == 3
    assert posted(model, [BASE]).update(later).events["id"].to_list() == [None, "e1"]


def test_an_export_supplies_the_ids_that_events_lacked():
    rows = [BASE | {"item": item} for item in "abc"]
    model = fitted(rows).update([row | {"id": f"e{row['item']}"} for row in rows[::-1]])
    assert model.update(retract="eb").events["id"].to_list() == ["ea", "ec"]


def test_an_event_known_by_its_id_takes_a_correction():
    model = fitted([BASE | {"id": "e1", "rating": 2}]).update([BASE | {"id": "e1", "rating": 5}])
    assert model.events["rating"].to_list() == [5]
    assert len(fitted([BASE | {"id": "e1"}] * 2 + [BASE | {"id": "e2"}]).events) == 2


def test_undated_rows_are_repeats_unless_the_table_is():
    first, second = [("u", "a"), ("u", "b"), ("v", "a")], [("u", "a"), ("v", "a")]
    model = fitted(first).update(second)
    assert len(model.events) == len(model.update(second[::-1]).update(first).events) == 5
    assert len(model.update([("u", "a")]).events) == 6
    assert len(model.update([*first, *second, ("w", "a")]).events) == 6


def test_a_post_gives_way_to_its_undated_export_once():
    model = posted(fitted([OTHER]), [BASE]).update([("u", "a")])
    assert len(model.events) == 2
    assert len(model.update([("u", "a"), ("w", "a")]).events) == 4


def test_a_forgotten_user_stays_out_until_they_return(tmp_path):
    secret = {
        "user": "ann@example.org",
        "item": "only-hers",
        "basket": "order-77",
        "id": "event-88",
    }
    export = [secret | {"time": NOON}, secret | {"time": FUTURE, "id": "event-99"}, BASE]
    people = [{"user": secret["user"], "town": "Her Town"}]
    model = qw.fit(qw.read(export, users=people)).update(merge={"cookie-55": secret["user"]})
    model.update(forget=secret["user"]).save(path := tmp_path / "model.qw")
    qw.load(path).update([*export, BASE | {"user": "cookie-55"}], users=people).save(path)
    for trace in (*secret.values(), "Her Town", "cookie-55"):
        assert trace.encode() not in path.read_bytes()

    back = qw.load(path).update([*export, BASE | {"user": secret["user"], "time": FUTURE - DAY}])
    assert back.history(secret["user"])["item"].to_list() == ["a"]


def test_forgetting_takes_the_files_spelling_and_says_who_was_found(tmp_path, notes):
    (tmp_path / "orders.csv").write_text('user,item\n"17,850",a\nv,a\n')
    model = fitted(tmp_path / "orders.csv").update(forget=["17,850", "nobody"])
    assert model.users.to_list() == ["v"]
    assert "Forgot 1 user" in notes.text and "no such user: 'nobody'" in notes.text


def test_a_table_of_ids_to_forget_is_an_error():
    with pytest.raises(qw.QuadwalkError, match="as one column"):
        fitted([BASE, OTHER]).update(forget=table([BASE]))


def test_a_misspelt_keyword_is_an_error():
    with pytest.raises(qw.QuadwalkError, match="'forgett'; the nearest is 'forget'"):
        fitted([BASE]).update(forgett=["u"])


def test_a_deleted_item_stays_out_whatever_describes_it():
    items = [{"item": "a", "title": "Ale", "category": "Beer"}, {"item": "z", "title": "Zest"}]
    model = fitted([BASE, OTHER], items=items).update(delete_items="a")
    for later in (model, model.update([BASE], items), model.with_items(items)):
        assert later.items["item"].to_list() == ["z"] and len(later._state.categories) == 0


def test_a_merged_id_brings_its_attributes_and_its_later_events():
    people = [{"user": "anon", "age": 30, "town": "Ayr"}, {"user": "u", "age": 31}]
    model = fitted([BASE, BASE | {"user": "anon", "item": "b"}], users=people)
    model = model.update(merge={"anon": "u"}).update([BASE | {"user": "anon", "item": "c"}])
    assert model.user_attributes.rows() == [("u", 31, "Ayr")]
    assert sorted(model.history("u")["item"]) == ["a", "b", "c"]


def test_a_visitor_keeps_their_events_when_merged_into_someone_once_forgotten():
    model = fitted([BASE, OTHER]).update(forget="u").update(merge={"anon": "u"})
    model = model.update([BASE, BASE | {"user": "anon", "item": "c"}])
    assert model.history("u")["item"].to_list() == ["c"]
    model = model.update(forget="u").update([BASE | {"user": "anon", "item": "c"}])
    assert not model.has_user("u") and not model.has_user("anon")


def test_stored_events_are_found_by_user_or_id_and_replaced():
    guest = {"item": "a", "basket": "9", "id": "g"}
    state = fitted([BASE | {"id": "e"}, OTHER, guest])._state
    assert state.events_of(["u", "nobody", None])["id"].to_list() == ["e", "g"]
    assert state.events_with_ids(["g", "none"]).select("user", "basket").rows() == [(None, "9")]
    assert state.events_of([]).is_empty() and state.events_with_ids([]).is_empty()
    changes = Changes(events=state.events_of(["u"]), replace_users=["u", None])
    assert qw.Model(apply_posted(state, changes)).events["user"].to_list() == ["other", "u"]


USERS, ITEMS = st.sampled_from("uvwx"), st.sampled_from("abcde")


class Shop(RuleBasedStateMachine):
    """A shop's own ledger, beside a model that sees it only through posts and exports."""

    columns, path = (), None

    def __init__(self):
        super().__init__()
        self.ledger, self.known, self.out, self.forgotten = [], set(), set(), set()
        self.owners, self.deleted = {}, set()
        self.add("other", "z", 1, 1)
        self.model = fitted(self.export(0, 1))
        self.known.add(0)

    def export(self, start, stop):
        names = ("user", "item", "quantity", "time", *self.columns)
        return [{name: event[name] for name in names} for event in self.ledger[start:stop]]

    def owner(self, user):
        return self.owners.get(user, user)

    @rule(user=USERS, item=ITEMS, quantity=st.sampled_from([1, 2, -1]), lines=st.integers(1, 2))
    def add(self, user, item, quantity, lines):
        # A return after an erasure is dated after it, and so after the present.
        order = len(self.ledger)
        time = (FUTURE if user in self.forgotten else NOON) + 1000 * order
        event = {
            "user": user,
            "item": item,
            "quantity": quantity,
            "time": time,
            "basket": f"o{order}",
        }
        self.ledger += [event | {"id": f"e{order + line}"} for line in range(lines)]

    @rule(start=st.integers(0, 20), length=st.integers(1, 20))
    def update(self, start, length):
        start %= len(self.ledger)
        baskets = {event["basket"] for event in self.ledger[start : start + length]}
        places = [n for n, event in enumerate(self.ledger) if event["basket"] in baskets]
        self.model = self.model.update(self.export(places[0], places[-1] + 1)[::-1])
        self.known.update(places)

    @rule(user=USERS, item=ITEMS, skew=st.integers(-100, 100))
    def post(self, user, item, skew):
        self.add(user, item, 1, 1)
        (event,) = self.export(len(self.ledger) - 1, None)
        self.model = posted(self.model, [event | {"time": event["time"] + skew}])
        self.known.add(len(self.ledger) - 1)

    @rule(user=USERS)
    def forget(self, user):
        names = {name for name in "uvwx" if self.owner(name) == self.owner(user)}
        if not names & self.forgotten:
            self.model = self.model.update(forget=user)
            self.out.update(n for n, event in enumerate(self.ledger) if event["user"] in names)
            self.forgotten |= names
            self.owners = {name: to for name, to in self.owners.items() if name not in names}

    @rule(former=USERS, user=USERS)
    def merge(self, former, user):
        if not {former, user} & self.forgotten:
            self.model = self.model.update(merge={former: user})
            old, new = self.owner(former), self.owner(user)
            self.owners = {n: new if self.owner(n) == old else self.owner(n) for n in "uvwx"}

    @rule(place=st.integers(1, 20))
    def retract(self, place):
        if "id" in self.columns:
            self.model = self.model.update(retract=f"e{place}")
            self.out.add(place)

    @rule(item=ITEMS)
    def delete(self, item):
        self.model = self.model.update(delete_items=item)
        self.deleted.add(item)

    @rule()
    def reload(self):
        self.model.save(self.path)
        self.model = qw.load(self.path)

    @invariant()
    def holds_what_the_ledger_does(self):
        counted = (self.ledger[place] for place in self.known - self.out)
        expected = Counter(
            (self.owner(event["user"]), event["item"], event["quantity"])
            for event in counted
            if event["item"] not in self.deleted
        )
        assert Counter(self.model.events.select("user", "item", "quantity").rows()) == expected


@pytest.mark.parametrize("columns", [(), ("basket",), ("id",), ("basket", "id")])
def test_a_model_follows_the_ledger(columns, tmp_path):
    shop = type("Shop", (Shop,), {"columns": columns, "path": tmp_path / "model.qw"})
    quick = settings(max_examples=6, stateful_step_count=25, deadline=None, derandomize=True)
    run_state_machine_as_test(shop, settings=quick)
