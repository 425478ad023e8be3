"""The public `evaluate`: run methods on the same splits, log a summary and write the report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.configs import COUNTS, POPULAR, MethodConfig, plan
from quadwalk.evaluation.holdouts import Holdout
from quadwalk.evaluation.metrics import Scores, least_liked_rating, mark_hits
from quadwalk.evaluation.runner import run
from quadwalk.evaluation.splits import Split, Unscored
from quadwalk.evaluation.summaries import advice, headline, summary
from quadwalk.io import read_events
from quadwalk.io.atomic import replacing
from quadwalk.methods import DEFAULT_METHOD, find_method
from quadwalk.model.updating import usual_options
from quadwalk.progress import log, without_repeated_messages

# Liked NDCG leads once this share of the relevant items have a rating. A shop with a few reviews
# among its orders is judged on the orders.
_MIN_RATED_SHARE = 0.5


def evaluate(
    data: Data,
    methods: Sequence[str] | str | None = None,
    *,
    report: str | PathLike[str] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Hide some events, fit each method on the rest, and score its lists beside `popular`'s.

    The table has a row for each method and swept value, with 95% intervals as `_low` and `_high`.

    Lists: `k`, `calibration`, `repeats`, `new_items`, `settings={"neighbours": 50}`,
    `sweep={"blend": [0, 0.5, 1]}`.
    The split: `split` (date, last, random or folds; by default by time where there are times),
    `share`, `since`, `last`, `folds`, `seed`, or the events of `test`.
    `together=True` scores `Model.together` on hidden baskets, beside co-occurrence counts.
    `report` names an HTML page to write.
    """
    return compare_and_report(data, methods, report, {}, options).table()


def compare_and_report(
    data: Data, methods: Any, report: Any, sources: Mapping[str, Any], options: Mapping[str, Any]
) -> Comparison:
    """`sources` are the files that `data` was read from, by role, for the report to record."""
    with ExitStack() as stack:
        if report is not None:  # fail before fitting if the report cannot be written
            if Path(report).suffix.lower() not in (".html", ".htm"):
                raise QuadwalkError(f"cannot write {report}: a report's name must end in .html")
            with needs_extra("report"):
                from quadwalk.evaluation.report import render
            draft = stack.enter_context(replacing(report))
        comparison = compare(data, methods, **options)
        for line in (summary(comparison), headline(comparison), *advice(comparison)):
            log.info(line)
        if report is not None:
            draft.write_text(render(comparison, data, sources, options), "utf-8")
    return comparison


@without_repeated_messages()  # each fit would say the same of the data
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
    together: bool = False,
    **holdout: Any,
) -> Comparison:
    """Like `evaluate`, but returns the per-user scores and the lists too."""
    if not isinstance(data, Data) or data.codes.is_empty():
        raise QuadwalkError("evaluate takes what quadwalk.read returns, with some events in it")
    usual = [DEFAULT_METHOD] if together else [DEFAULT_METHOD, "cwqg"]
    names = [methods] if isinstance(methods, str) else list(methods or usual)
    chosen = _holdout(data, holdout)
    options = {"k": k, "calibration": calibration, **(settings or {})}
    if chosen.kind(data) in ("random", "folds"):
        options = _random_holdout(names) | options
        if repeats:
            raise QuadwalkError(
                "--repeats needs a date split, --last or --test: under a random split, "
                "later purchases of an item would give the hidden ones away"
            )
    configs = plan(names, options, sweep or {}, COUNTS if together else POPULAR)
    if together and (repeats or any(config.ranking.calibration for config in configs)):
        raise QuadwalkError(
            "--together knows no customer, so it takes no --repeats or --calibration"
        )

    splits = chosen.splits(data, repeats=repeats, new_items=new_items, together=together)
    hidden, first = next(splits)
    scores: dict[MethodConfig, list[Scores]] = {config: [] for config in configs}
    unscored = np.array(first.unscored)
    for number, (_, split) in enumerate(splits, 1):
        unscored += split.unscored
        for config, found, _ in run(configs, split, f"Fold {number}"):
            scores[config].append(found)
    metric = _lead_metric(first)
    lists = _run_first_split(scores, first, metric)
    return Comparison(hidden, scores, Unscored(*unscored.tolist()), metric, first, lists)


def _run_first_split(
    scores: dict[MethodConfig, list[Scores]], split: Split, metric: str
) -> dict[MethodConfig, pl.DataFrame]:
    """Prepend each config's scores on `split`, and return the lists of each method's best.

    This split runs last, so that the best is known over all folds and no other lists are kept.
    """
    best: dict[str, tuple[float, MethodConfig, pl.DataFrame]] = {}
    k = next(iter(scores)).ranking.k
    for config, found, lists in run(scores, split):
        scores[config].insert(0, found)
        total = sum(fold.values.get(metric, 0) for fold in scores[config])
        if config.ranking.k == k and total > best.get(config.method, [-1.0])[0]:
            best[config.method] = total, config, mark_hits(split, lists, k)
    return {config: listed for _, config, listed in best.values()}


def _lead_metric(split: Split) -> str:
    least, ratings = least_liked_rating(split), split.test["rating"]
    is_rated = ratings.count() >= _MIN_RATED_SHARE * len(ratings)
    return "liked_ndcg" if least is not None and is_rated and (ratings >= least).any() else "ndcg"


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
    return Holdout.parse(given)
