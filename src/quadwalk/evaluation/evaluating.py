"""The public `evaluate`: compare methods, log a summary and write the report."""

from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from quadwalk.data import Data
from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.evaluation.comparison import Comparison, compare
from quadwalk.io.atomic import replacing
from quadwalk.progress import log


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
    The split: `split` (date, last, random or folds; by default date where there are times),
    `share`, `since`, `last`, `folds`, `seed`, or the events of `test`.
    `report` names an HTML page to write.
    """
    return compare_and_report(data, methods, report, **options).table()


def compare_and_report(data: Data, methods: Any, report: Any, **options: Any) -> Comparison:
    with ExitStack() as stack:
        if report is not None:  # fail before fitting if the report cannot be written
            if Path(report).suffix.lower() not in (".html", ".htm"):
                raise QuadwalkError(f"cannot write {report}: a report's name must end in .html")
            with needs_extra("report"):
                from quadwalk.evaluation.report import render
            draft = stack.enter_context(replacing(report))
        comparison = compare(data, methods, **options)
        log.info(comparison.summary)
        if report is not None:
            draft.write_text(render(comparison), "utf-8")
    return comparison
