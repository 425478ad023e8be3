"""Fits method configurations on a split and scores their lists."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from quadwalk.evaluation.configs import COUNTS, MethodConfig, RankingOptions
from quadwalk.evaluation.metrics import Scores, measure
from quadwalk.evaluation.splits import PAIR, Split
from quadwalk.evaluation.together import co_occurrence_lists, together_lists
from quadwalk.methods import find_method
from quadwalk.model import Model, fit
from quadwalk.progress import track

_Results = Iterator[tuple[MethodConfig, Scores, pl.DataFrame]]


def run(configs: Iterable[MethodConfig], split: Split, label: str = "Evaluating") -> _Results:
    """Each config with its scores and its lists. Those that differ only in ranking share a fit."""
    by_fit: dict[tuple[str, str], list[MethodConfig]] = {}
    for config in configs:
        no_refit = None if config.method == COUNTS else find_method(config.method).list_settings
        key = config.method, config.settings.model_dump_json(exclude=no_refit)
        by_fit.setdefault(key, []).append(config)
    for (method, _), group in track(by_fit.items(), label, len(by_fit)):
        yield from (_run_counts if method == COUNTS else _run_on_one_fit)(group, split)


def _run_counts(configs: list[MethodConfig], split: Split) -> _Results:
    lists = co_occurrence_lists(split, max(config.ranking.k for config in configs))
    for config in configs:
        yield config, measure(split, lists, config.ranking.k), lists


def _run_on_one_fit(configs: list[MethodConfig], split: Split) -> _Results:
    first, catalogue = configs[0], split.catalogue
    fitted = fit(
        split.train, first.method, repeats=catalogue.repeats, **first.settings.model_dump()
    )
    rated = catalogue.scale is not None and split.test["rating"].count() > 0
    ratings = fitted.predict(split.test.select(PAIR))["rating"] if rated else None
    for config in configs:
        model, ranking = fitted.with_settings(**config.settings.model_dump()), config.ranking
        lists = _lists(model, split, ranking)
        scores = measure(split, lists, ranking.k, ratings)
        cold_start = {
            metric: measure(part, _lists(model, part, ranking), ranking.k).ratios["ndcg"]
            for metric, part in split.cold_start.items()
        }
        yield config, replace(scores, ratios=scores.ratios | cold_start), lists


def _lists(model: Model, split: Split, ranking: RankingOptions) -> pl.DataFrame:
    if split.together:
        return together_lists(model, split, ranking.k)
    return model.recommend(
        split.user_ids, ranking.k, calibration=ranking.calibration, only=split.eligible
    )
