"""Fits method configurations on a split and scores their lists."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from quadwalk.evaluation.baskets import text_hashes
from quadwalk.evaluation.configs import COUNTS, POPULAR, MethodConfig, RankingOptions
from quadwalk.evaluation.metrics import Ratio, Scores, measure
from quadwalk.evaluation.splits import PAIR, Split
from quadwalk.evaluation.together import co_occurrence_lists, together_lists
from quadwalk.graph import hashes_of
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
            metric: _cold_start_ndcg(model, split, metric, ranking) for metric in split.cold_start
        }
        yield config, replace(scores, ratios=scores.ratios | cold_start), lists


def _lists(model: Model, split: Split, ranking: RankingOptions) -> pl.DataFrame:
    if split.together:
        return together_lists(model, split, ranking.k)
    return model.recommend(
        split.user_ids, ranking.k, calibration=ranking.calibration, only=split.eligible
    )


def _cold_start_ndcg(model: Model, split: Split, metric: str, ranking: RankingOptions) -> Ratio:
    part = split.cold_start[metric]
    lists = _lists(model, part, ranking)
    if metric == "new_item_ndcg" and part.eligible is not None:
        # New items are all equally unpopular, so the order of ids would decide these places.
        shuffled = part.eligible.gather(np.argsort(hashes_of(part.eligible)))
        starts = text_hashes(lists["user"]) % len(shuffled)
        drawn = shuffled.gather(
            (starts + lists["rank"].to_numpy().astype(np.uint64)) % len(shuffled)
        )
        lists = lists.with_columns(item=drawn.zip_with(lists["source"] == POPULAR, lists["item"]))
    return measure(part, lists, ranking.k).ratios["ndcg"]
