"""Counts of served lists and of the events credited to them. They never reach a model."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from quadwalk.service import limits
from quadwalk.service.store.database import Database
from quadwalk.service.store.reader import LogReader

DAY = 86_400
MEASURES = ("clicks", "purchases")

_ADD = (
    "ON CONFLICT (day, model, place, measure) DO UPDATE SET total = results.total + excluded.total"
)


class Impression(NamedTuple):
    """One served list."""

    time: float
    model: str
    place: str
    owner: bytes | None  # the digest of its user's id, if it counts toward a trial

    @property
    def group(self) -> tuple[int, str, str]:
        return int(self.time // DAY), self.model, self.place


class Credit(NamedTuple):
    """An event on an item of a served list."""

    impression: Impression
    list: bytes  # tells the list from all others
    item: bytes  # tells the item from the list's others
    measure: str  # one of MEASURES


class ArmTotals(NamedTuple):
    """One measure, summed over the users who met one model in a trial."""

    users: int = 0
    responders: int = 0  # users with a count above zero
    total: int = 0
    squares: int = 0


def add_lists(
    log: LogReader, counts: Mapping[tuple[int, str, str], int], users: Iterable[Impression]
) -> None:
    """Add to the lists served by day, model and place, and enrol their users in the trial."""
    with log.db.transaction():
        log.db.insert("results", [(*group, "lists", n) for group, n in counts.items()], _ADD)
        _enrol(log, users)
        expired = int(time.time() // DAY) - limits.CREDIT_DAYS
        log.db.query("DELETE FROM credits WHERE day < ?", expired)


def add_credits(log: LogReader, credits: Iterable[Credit]) -> int:
    """Within a transaction, count each (list, measure, item) once. Returns how many were new."""
    counts: Counter[tuple[int, str, str, str]] = Counter()
    new = 0
    for credit in credits:
        group, measure = credit.impression.group, credit.measure
        key = (group[0], credit.list, measure)
        query = "SELECT item FROM credits WHERE day = ? AND list = ? AND measure = ?"
        earlier = log.db.query(query, *key)
        if (credit.item,) in earlier:
            continue
        new += 1
        log.db.insert("credits", [(*key, credit.item)])
        counts[*group, measure] += 1
        counts[*group, f"lists with {measure}"] += not earlier
        for owner in _enrol(log, [credit.impression]):
            log.db.query(f"UPDATE trial_users SET {measure} = {measure} + 1 WHERE owner = ?", owner)
    log.db.insert("results", [(*key, n) for key, n in counts.items()], _ADD)
    return new


def _enrol(log: LogReader, impressions: Iterable[Impression]) -> list[bytes]:
    """Record the users of lists in the running trial, unless erased since. Returns those."""
    by_owner = {shown.owner: shown for shown in impressions if shown.owner}
    trial = log.db.state().running_trial if by_owner else None
    if trial is None:
        return []
    erased = log.erasure_times(by_owner)
    rows = [
        (owner, shown.model, 0, 0)
        for owner, shown in by_owner.items()
        if shown.time > max(trial.started, erased.get(owner, 0))
    ]
    log.db.insert("trial_users", rows, "ON CONFLICT DO NOTHING")
    return [row[0] for row in rows]


def daily_counts(db: Database, first_day: int = 0) -> dict[tuple[int, str, str], Counter[str]]:
    """The count of each measure, by day, model and place."""
    counts: dict[tuple[int, str, str], Counter[str]] = {}
    for day, model, place, measure, total in db.query(
        "SELECT * FROM results WHERE day >= ? ORDER BY 1, 2, 3", first_day
    ):
        counts.setdefault((day, model, place), Counter())[measure] = total
    return counts


def arm_totals(db: Database, measure: str) -> dict[str, ArmTotals]:
    sums = f"count(nullif({measure}, 0)), sum({measure}), sum({measure} * {measure})"
    rows = db.query(f"SELECT model, count(*), {sums} FROM trial_users GROUP BY model")
    return {model: ArmTotals(*map(int, totals)) for model, *totals in rows}
