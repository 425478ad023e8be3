"""Running methods side by side on the same splits, and the table of what came out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.holdouts import Holdout
from quadwalk.evaluation.intervals import Interval, gain, interval
from quadwalk.evaluation.metrics import METRICS, Scores, mark_hits
from quadwalk.evaluation.splits import SetAside, Split
from quadwalk.evaluation.trials import BASELINE, Trial, plan, run
from quadwalk.io import read_events
from quadwalk.io.table import counted
from quadwalk.methods import DEFAULT_METHOD, find_method
from quadwalk.model.updating import usual_options

_SECTIONS = {
    "Accuracy": ["ndcg", "precision", "recall"],
    "Other measures": ["user_recall", "coverage", "novelty", "miscalibration"],
    "Errors of predicted ratings": ["mae", "listed_mae", "rmse"],
}


@dataclass(frozen=True)
class Comparison:
    hidden: str  # what the splits hid, in words
    scores: dict[Trial, list[Scores]]  # one for each split
    aside: SetAside  # summed over the splits
    first: Split
    lists: dict[Trial, pl.DataFrame] = field(repr=False)  # of each method's best trial on `first`

    @property
    def folds(self) -> int:
        return len(next(iter(self.scores.values())))

    @cached_property
    def users(self) -> int:
        folds = next(iter(self.scores.values()))
        return len(np.unique(np.concatenate([scores.users for scores in folds])))

    @cached_property
    def intervals(self) -> dict[Trial, dict[str, Interval]]:
        """Each trial's measures, and as `gain` its NDCG less the baseline's."""
        return {
            trial: {name: found for name in METRICS if (found := interval(folds, name))}
            | {"gain": gain(folds, self.scores[trial.baseline], "ndcg")}
            for trial, folds in self.scores.items()
        }

    @property
    def measured(self) -> list[str]:
        return [name for name in METRICS if any(name in row for row in self.intervals.values())]

    @property
    def summary(self) -> str:
        cold_users, cold_items, repeated = self.aside
        summed = ", summed over the folds" if self.folds > 1 else ""
        text = (
            f"Hid {self.hidden} and scored {counted(self.users, 'user')}, with 95% intervals. "
            f"Set aside for having no training events{summed}: "
            f"{counted(cold_users, 'cold user')} and {counted(cold_items, 'cold item')}."
        )
        if repeated:
            text += f" Also {counted(repeated, 'repeat')} of earlier items, which --repeats scores."
        return text

    def table(self) -> pl.DataFrame:
        """A row for each trial: its settings, its measures, their intervals, and the counts."""
        shown = dict.fromkeys([*(name for trial in self.scores for name in trial.shown), "k"])
        names = [*self.measured, "gain"]
        columns: dict[str, list[Any]] = {"method": [trial.method for trial in self.scores]}
        columns |= {name: [trial.options.get(name) for trial in self.scores] for name in shown}
        cells = [(name, name, "value") for name in names] + [
            (f"{name}_{end}", name, end)
            for name in names
            for end in ("low", "high")
            if name != "coverage"
        ]
        figures = {
            column: [getattr(row.get(name), part, None) for row in self.intervals.values()]
            for column, name, part in cells
        }
        return pl.DataFrame(
            columns | figures, schema_overrides=dict.fromkeys(figures, pl.Float64)
        ).with_columns(users=self.users, **self.aside._asdict())

    def readable(self, ranged: Sequence[str] = ("ndcg",)) -> dict[str, pl.DataFrame]:
        """The table as text under headings, with intervals on the `ranged` measures."""

        def text(names: list[str]) -> pl.DataFrame:
            columns = {
                METRICS[name].label: [
                    _text(row.get(name), name in ranged) for row in self.intervals.values()
                ]
                for name in names
            }
            return pl.DataFrame({"Method": [trial.label for trial in self.scores], **columns})

        verdicts = [
            "" if trial == trial.baseline else _verdict(row["gain"])
            for trial, row in self.intervals.items()
        ]
        lengths = {trial.request.k for trial in self.scores}
        tables = {}
        for heading, names in _SECTIONS.items():
            if measured := [name for name in names if name in self.measured]:
                tables[heading] = text(measured)
        accuracy = tables.pop("Accuracy").with_columns(pl.Series(f"vs {BASELINE}", verdicts))
        heading = f"Accuracy of lists of {min(lengths)}" if len(lengths) == 1 else "Accuracy"
        return {heading: accuracy, **tables}


def compare(
    data: Data,
    methods: Sequence[str] | str | None = None,
    *,
    k: int = 10,
    calibration: float = 0.0,
    settings: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    repeats: bool = False,
    new_items: bool = False,
    **holdout: Any,
) -> Comparison:
    """`evaluate`, keeping everything that was found."""
    if not isinstance(data, Data) or data.codes.is_empty():
        raise QuadwalkError("evaluate takes what quadwalk.read returns, with some events in it")
    names = [methods] if isinstance(methods, str) else list(methods or [DEFAULT_METHOD, "cwqg"])
    chosen = _holdout(data, holdout)
    options = {"k": k, "calibration": calibration, **(settings or {})}
    if chosen.is_random:
        options = _random_holdout(names) | options
        if repeats:
            raise QuadwalkError(
                "--repeats needs a date split, --last or --test: a random split hides all of a "
                "user's purchases of an item together, so no repeat could be a hit"
            )
    trials = plan(names, options, sweep or {})

    splits = chosen.splits(data, repeats=repeats, new_items=new_items)
    hidden, first = next(splits)
    scores, lists = _run_keeping_lists(trials, first)
    asides = [first.aside]
    for number, (_, split) in enumerate(splits, 2):
        asides.append(split.aside)
        for trial, found, _ in run(trials, split, f"Fold {number}"):
            scores[trial].append(found)
    return Comparison(hidden, scores, SetAside(*map(sum, zip(*asides, strict=True))), first, lists)


def _run_keeping_lists(
    trials: list[Trial], split: Split
) -> tuple[dict[Trial, list[Scores]], dict[Trial, pl.DataFrame]]:
    """Every trial's scores, and the marked lists of each method's best at the first length."""
    scores: dict[Trial, list[Scores]] = {trial: [] for trial in trials}
    best: dict[str, tuple[float, Trial, pl.DataFrame]] = {}
    length = trials[0].request.k
    for trial, found, lists in run(trials, split):
        scores[trial].append(found)
        ndcg = found.values["ndcg"]
        if trial.request.k == length and ndcg > best.get(trial.method, [-1.0])[0]:
            best[trial.method] = ndcg, trial, mark_hits(split, lists, length)
    return scores, {trial: listed for _, trial, listed in best.values()}


def _random_holdout(methods: Sequence[str]) -> dict[str, str]:
    """A method that tunes itself should hide events the way that it will be tested."""
    tunes = any("holdout" in find_method(name).settings_type.model_fields for name in methods)
    return {"holdout": "random"} if tunes else {}


def _holdout(data: Data, options: dict[str, Any]) -> Holdout:
    if strays := options.keys() - Holdout.model_fields:
        raise QuadwalkError(
            f"evaluate has no option {min(strays)!r}; a method's own go in settings={{...}}"
        )
    given = {name: value for name, value in options.items() if value is not None}
    if "test" in given and not isinstance(given["test"], Data):
        given["test"] = Data.from_tables(
            read_events(given["test"], usual=usual_options(data.reading))
        )
    return Holdout.parse(given).settled(data)


def _text(found: Interval | None, ranged: bool) -> str:
    if found is None:
        return ""
    ends = f" ({found.low:.3f}-{found.high:.3f})" if ranged and found.low is not None else ""
    return f"{found.value:.4f}{ends}"


def _verdict(gained: Interval) -> str:
    if gained.low is None or gained.high is None or gained.low <= 0 <= gained.high:
        return "unclear"
    return "better" if gained.low > 0 else "worse"
