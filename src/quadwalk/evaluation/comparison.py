"""The scores of several methods on the same splits, and their table."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from quadwalk.evaluation.configs import MethodConfig
from quadwalk.evaluation.intervals import Interval, count_users, gain, interval
from quadwalk.evaluation.metrics import METRICS, Scores
from quadwalk.evaluation.splits import Split, Unscored

# The metrics that are compared with the baseline's, and the column of each difference.
GAINS = {name: name.replace("ndcg", "gain") for name in METRICS if name.endswith("ndcg")}


@dataclass(frozen=True)
class Comparison:
    hidden: str  # what the splits held out, in words
    scores: dict[MethodConfig, list[Scores]]  # one for each split; the baselines come last
    unscored: Unscored  # summed over the splits
    lead_metric: str  # decides the verdicts and each method's best config
    first_split: Split
    # Each method's best config at the first list length, with its lists on `first_split`.
    lists: dict[MethodConfig, pl.DataFrame] = field(repr=False)

    @property
    def folds(self) -> int:
        return len(next(iter(self.scores.values())))

    def users(self, metric: str = "ndcg") -> int:
        """How many users a metric was averaged over."""
        return count_users(next(iter(self.scores.values())), metric)

    def baseline(self, config: MethodConfig) -> MethodConfig:
        """The baseline with lists as long as those of `config`."""
        return next(other for other in reversed(self.scores) if other.ranking.k == config.ranking.k)

    @cached_property
    def intervals(self) -> dict[MethodConfig, dict[str, Interval]]:
        """Each config's metrics and gains."""
        rows = {}
        for config, folds in self.scores.items():
            row = {name: found for name in METRICS if (found := interval(folds, name))}
            baseline = self.scores[self.baseline(config)]
            rows[config] = row | {GAINS[n]: gain(folds, baseline, n) for n in GAINS if n in row}
        return rows

    @property
    def measured(self) -> list[str]:
        """The metrics that the data allows, with the lead metric first."""
        names = [name for name in METRICS if any(name in row for row in self.intervals.values())]
        return sorted(names, key=self.lead_metric.__ne__)

    def table(self) -> pl.DataFrame:
        """A row for each config: its settings, its metrics, their intervals, and the counts."""
        shown = dict.fromkeys([*(name for config in self.scores for name in config.shown), "k"])
        names = [*self.measured, *(GAINS[name] for name in self.measured if name in GAINS)]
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
        ).with_columns(users=self.users(), **self.unscored._asdict())
