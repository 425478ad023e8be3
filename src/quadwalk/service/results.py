"""Live results as the API and the metrics give them."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Any

from pydantic import BaseModel, Field

from quadwalk.service.store import CHALLENGER, CHAMPION
from quadwalk.service.store.database import Database, Trial
from quadwalk.service.store.results import DAY, MEASURES, ArmTotals, arm_totals, daily_counts
from quadwalk.service.trial import Verdict, compare, wilson_interval

Interval = tuple[float, float]
DailyCounts = Mapping[tuple[int, str, str], Counter[str]]


class PlaceResults(BaseModel):
    model: str = Field(description="`champion`, or `challenger` in a trial.")
    place: str = Field(description="`recommendations`, `similar`, `together` or `trending`.")
    lists: int = Field(description="Lists served.")
    clicks: int = Field(description="Views of their items that cited them.")
    purchases: int = Field(description="Purchases of their items that cited them.")
    click_rate: float = Field(description="The share of lists with a click.")
    click_interval: Interval = Field(description="Its 95% interval.")
    purchase_rate: float = Field(description="The share of lists with a purchase.")
    purchase_interval: Interval = Field(description="Its 95% interval.")


class DayResults(PlaceResults):
    day: date = Field(description="When the lists were served, in UTC.")


class MeasureComparison(BaseModel):
    per_user: dict[str, float] = Field(description="The mean, by model.")
    lift: float | None = Field(description="0.1 if the challenger's mean is 10% higher.")
    interval: Interval | None = Field(description="The lift's 95% interval, over users.")
    verdict: Verdict = Field(description="`too early` until enough users have responded.")


class TrialResults(BaseModel):
    challenger: str = Field(description="The name of its file.")
    share: float = Field(description="Of users, who meet the challenger.")
    started: datetime = Field(description="In UTC.")
    ended: datetime | None = Field(description="Null while it runs.")
    users: dict[str, int] = Field(description="Users who were served a list, by model.")
    clicks: MeasureComparison = Field(description="Credited views per user.")
    purchases: MeasureComparison = Field(description="Credited purchases per user.")


class LiveResults(BaseModel):
    results: list[DayResults] = Field(description="By day, model and place.")
    totals: list[PlaceResults] = Field(description="The same over all those days.")
    trial: TrialResults | None = Field(description="The latest trial, over its whole length.")


def live_results(db: Database, days: int) -> LiveResults:
    with db.snapshot():
        counts, trial = daily_counts(db, int(time.time() // DAY) - days + 1), db.state().trial
        verdicts = _trial_results(db, trial) if trial else None
    daily = [
        DayResults(day=_moment(day * DAY).date(), **_fields(model, place, measured))
        for (day, model, place), measured in counts.items()
    ]
    return LiveResults(results=daily, totals=_totals(counts), trial=verdicts)


def place_totals(db: Database) -> list[PlaceResults]:
    with db.snapshot():
        return _totals(daily_counts(db))


def _totals(counts: DailyCounts) -> list[PlaceResults]:
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (_, model, place), measured in counts.items():
        totals[model, place] += measured
    return [PlaceResults(**_fields(*group, totals[group])) for group in sorted(totals)]


def _fields(model: str, place: str, counts: Counter[str]) -> dict[str, Any]:
    # A click may be counted before its list is, or after the list's worker was killed.
    lists = max(1, counts["lists"], *(counts[f"lists with {measure}"] for measure in MEASURES))
    fields: dict[str, Any] = {"model": model, "place": place, "lists": lists}
    for measure in MEASURES:
        successes, name = counts[f"lists with {measure}"], measure.removesuffix("s")
        fields[measure], fields[f"{name}_rate"] = counts[measure], successes / lists
        fields[f"{name}_interval"] = wilson_interval(successes, lists)
    return fields


def _trial_results(db: Database, trial: Trial) -> TrialResults:
    comparisons = {}
    for measure in MEASURES:
        arms = dict.fromkeys((CHAMPION, CHALLENGER), ArmTotals()) | arm_totals(db, measure)
        means = {role: arm.total / max(arm.users, 1) for role, arm in arms.items()}
        lift = compare(arms[CHAMPION], arms[CHALLENGER])
        comparisons[measure] = MeasureComparison(per_user=means, **lift._asdict())
    return TrialResults(
        challenger=trial.file,
        share=trial.share,
        started=_moment(trial.started),
        ended=_moment(trial.ended) if trial.ended else None,
        users={role: arm.users for role, arm in arms.items()},
        **comparisons,
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
