"""What each of the paper's figures varies, and the run that fills them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from quadwalk.evaluation.configs import POPULAR, MethodConfig
from quadwalk.evaluation.runner import run
from quadwalk.evaluation.splits import Split

PAPER_METHODS = ["cwqg", "bgpr", "in-bgpr", "tgpr"]
MEASURES = ["precision", "recall", "coverage", "listed_mae", "mae"]
LENGTH = 20  # of the lists, where a figure varies something else


class Sweep(NamedTuple):
    methods: list[str]
    setting: str
    values: Sequence[Any]
    meaning: str


FIGURES = {
    "figure6": Sweep(["cwqg", "tgpr"], "blend", [n / 10 for n in range(11)], "Blend (lambda)"),
    "figure7": Sweep(["cwqg"], "restarts", [10, 20, 50, *range(100, 1001, 100)], "Restarts"),
    "figure8": Sweep(["quad", *PAPER_METHODS, POPULAR], "k", range(20, 101, 20), "List length"),
}


def paper_config(method: str, items: int, **options: Any) -> MethodConfig:
    """A method as the experiment runs it: baselines exact, and `quad` aimed at any rating."""
    exact = {"neighbours": items} if method in PAPER_METHODS[1:] else {}
    return MethodConfig.of(
        method, **{"k": LENGTH, "holdout": "random", "aim": "any", **exact, **options}
    )


def run_experiment(folds: list[Split]) -> dict[str, pl.DataFrame]:
    """Each figure's table: method, the swept setting, fold, and the measures."""
    items = folds[0].catalogue.size
    points = {
        name: [
            paper_config(method, items, **{sweep.setting: value})
            for method in sweep.methods
            for value in sweep.values
        ]
        for name, sweep in FIGURES.items()
    }
    distinct = dict.fromkeys(config for configs in points.values() for config in configs)
    found = [
        {config: scores.values for config, scores, _ in run(distinct, fold, f"Fold {number}")}
        for number, fold in enumerate(folds, 1)
    ]
    return {
        name: pl.DataFrame(
            {"method": config.method, sweep.setting: config.options[sweep.setting], "fold": number}
            | {measure: values[config].get(measure) for measure in MEASURES}
            for config in points[name]
            for number, values in enumerate(found, 1)
        )
        for name, sweep in FIGURES.items()
    }


def fold_means(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by(pl.nth(0, 1), maintain_order=True).agg(pl.mean(*MEASURES))
