"""Runs methods on the same splits and tabulates their metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError
from quadwalk.evaluation.configs import BASELINE, MethodConfig, plan, run
from quadwalk.evaluation.holdouts import Holdout
from quadwalk.evaluation.intervals import Interval, gain, interval
from quadwalk.evaluation.metrics import METRICS, Scores, mark_hits
from quadwalk.evaluation.splits import Split, Unscored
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
    scores: dict[MethodConfig, list[Scores]]  # one for each split
    unscored: Unscored  # summed over the splits
    first_split: Split
    lists: dict[MethodConfig, pl.DataFrame] = field(
        repr=False
    )  # each method's best, on `first_split`

    @property
    def folds(self) -> int:
        return len(next(iter(self.scores.values())))

    @cached_property
    def users(self) -> int:
        folds = next(iter(self.scores.values()))
        return len(np.unique(np.concatenate([scores.users for scores in folds])))

    @cached_property
    def intervals(self) -> dict[MethodConfig, dict[str, Interval]]:
        """Each config's metrics, and as `gain` its NDCG less the baseline's."""
        return {
            config: {name: found for name in METRICS if (found := interval(folds, name))}
            | {"gain": gain(folds, self.scores[config.baseline], "ndcg")}
            for config, folds in self.scores.items()
        }

    @property
    def measured(self) -> list[str]:
        return [name for name in METRICS if any(name in row for row in self.intervals.values())]

    @property
    def summary(self) -> str:
        cold_users, cold_items, repeated = self.unscored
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
        """A row for each config: its settings, its metrics, their intervals, and the counts."""
        shown = dict.fromkeys([*(name for config in self.scores for name in config.shown), "k"])
        names = [*self.measured, "gain"]
        columns: dict[str, list[Any]] = {"method": [config.method for config in self.scores]}
        columns |= {name: [config.options.get(name) for config in self.scores] for name in shown}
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
        ).with_columns(users=self.users, **self.unscored._asdict())

    def readable(self, ranged: Sequence[str] = ("ndcg",)) -> dict[str, pl.DataFrame]:
        """The table as text under headings, with intervals on the `ranged` metrics."""

        def text(names: list[str]) -> pl.DataFrame:
            columns = {
                METRICS[name].label: [
                    _text(row.get(name), name in ranged) for row in self.intervals.values()
                ]
                for name in names
            }
            return pl.DataFrame({"Method": [config.label for config in self.scores], **columns})

        verdicts = [
            "" if config == config.baseline else _verdict(row["gain"])
            for config, row in self.intervals.items()
        ]
        lengths = {config.ranking.k for config in self.scores}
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
    """Like `evaluate`, but returns the per-user scores and the lists too."""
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
    configs = plan(names, options, sweep or {})

    splits = chosen.splits(data, repeats=repeats, new_items=new_items)
    hidden, first = next(splits)
    scores, lists = _run_keeping_lists(configs, first)
    unscored_by_fold = [first.unscored]
    for number, (_, split) in enumerate(splits, 2):
        unscored_by_fold.append(split.unscored)
        for config, found, _ in run(configs, split, f"Fold {number}"):
            scores[config].append(found)
    return Comparison(
        hidden, scores, Unscored(*map(sum, zip(*unscored_by_fold, strict=True))), first, lists
    )


def _run_keeping_lists(
    configs: list[MethodConfig], split: Split
) -> tuple[dict[MethodConfig, list[Scores]], dict[MethodConfig, pl.DataFrame]]:
    """Every config's scores, and the marked lists of each method's best at the first length."""
    scores: dict[MethodConfig, list[Scores]] = {config: [] for config in configs}
    best: dict[str, tuple[float, MethodConfig, pl.DataFrame]] = {}
    length = configs[0].ranking.k
    for config, found, lists in run(configs, split):
        scores[config].append(found)
        ndcg = found.values["ndcg"]
        if config.ranking.k == length and ndcg > best.get(config.method, [-1.0])[0]:
            best[config.method] = ndcg, config, mark_hits(split, lists, length)
    return scores, {config: listed for _, config, listed in best.values()}


def _random_holdout(methods: Sequence[str]) -> dict[str, str]:
    """A method's own validation split should be of the same kind as the test split."""
    tunes = any("holdout" in find_method(name).settings_type.model_fields for name in methods)
    return {"holdout": "random"} if tunes else {}


def _holdout(data: Data, options: dict[str, Any]) -> Holdout:
    if unexpected := options.keys() - Holdout.model_fields:
        raise QuadwalkError(
            f"evaluate has no option {min(unexpected)!r}; a method's own go in settings={{...}}"
        )
    given = {name: value for name, value in options.items() if value is not None}
    if "test" in given and not isinstance(given["test"], Data):
        given["test"] = Data.from_tables(
            read_events(given["test"], usual=usual_options(data.reading))
        )
    return Holdout.parse(given).resolved(data)


def _text(found: Interval | None, ranged: bool) -> str:
    if found is None:
        return ""
    ends = f" ({found.low:.3f}-{found.high:.3f})" if ranged and found.low is not None else ""
    return f"{found.value:.4f}{ends}"


def _verdict(gained: Interval) -> str:
    if gained.low is None or gained.high is None or gained.low <= 0 <= gained.high:
        return "unclear"
    return "better" if gained.low > 0 else "worse"
