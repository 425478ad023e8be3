"""A comparison as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from os import PathLike
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader

from quadwalk.data import Data
from quadwalk.evaluation import breakdowns, summaries
from quadwalk.evaluation.baskets import has_times
from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.configs import BASELINES
from quadwalk.evaluation.holdouts import time_text
from quadwalk.evaluation.metrics import METRICS, least_liked_rating
from quadwalk.evaluation.plots import colour, draw_lines, panels
from quadwalk.io.table import counted

_LEGEND_CHARS = 60  # that fit across a plot
_LEGEND_KEY_CHARS = 8  # the width of a legend's line and marker


def render(
    comparison: Comparison, data: Data, sources: Mapping[str, Any], options: Mapping[str, Any]
) -> str:
    """`sources` and `options` are what `evaluate` was given."""
    pages = Environment(loader=PackageLoader("quadwalk.evaluation", "."), autoescape=True)
    split, lead = comparison.first_split, METRICS[comparison.lead_metric]
    length = "Items in the cart" if split.together else "Items in the user's history"
    return pages.get_template("report.html").render(
        comparison=comparison,
        together=split.together,
        headline=summaries.headline(comparison),
        advice=summaries.advice(comparison),
        summary=summaries.summary(comparison),
        baselines=BASELINES,
        baseline=next(reversed(comparison.scores)).method,
        min_differing=summaries.MIN_DIFFERING_USERS,
        lead=lead,
        least_liked=least_liked_rating(split),
        tables=summaries.text_tables(comparison, ranged=METRICS),
        metrics=[METRICS[name] for name in comparison.measured],
        by_length=_plot(breakdowns.by_history_length(comparison), "users", length, lead.label),
        by_popularity=_plot(
            breakdowns.by_item_popularity(comparison),
            "pairs",
            "Users of the item in training",
            "Recall",
        ),
        mixes=breakdowns.category_mix(comparison),
        colour=colour,
        examples=breakdowns.examples(comparison),
        record=_record(comparison, data, sources, options),
    )


def _record(
    comparison: Comparison, data: Data, sources: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, str]:
    """What was run, in enough detail to run it again."""
    counts = {"event": len(data.codes), "user": len(data.users), "item": len(data.items)}
    size = ", ".join(counted(count, kind) for kind, count in counts.items())
    if has_times(data):
        times = data.codes["time"].drop_nulls().to_numpy()
        size += f"; from {time_text(times.min())} to {time_text(times.max())}"
    files = {**sources, "test": options.get("test")}
    given = {name: value for name, value in options.items() if name != "test"}
    record = {
        "Run": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, by quadwalk {version('quadwalk')}",
        **{role.capitalize(): _source(file) for role, file in files.items() if file is not None},
        "Data": size,
        "Read with": _flags(data.reading.get("options", {})),
        "Methods": ", ".join(dict.fromkeys(config.method for config in comparison.scores)),
        "Options": _flags(given),
    }
    if options.get("repeats"):
        record["Repeats"] = "lists may hold what a user has had before (--repeats)"
    elif not comparison.first_split.together:
        record["Repeats"] = "lists leave out what a user has had before (no --repeats)"
    return record


def _source(source: Any) -> str:
    if not isinstance(source, str | PathLike):
        return "a table in memory"
    scheme, is_url, _ = str(source).partition("://")
    return f"a {scheme} database" if is_url else str(source)  # a URL may hold a password


def _flags(options: Mapping[str, Any]) -> str:
    """The options that were given, as name=value."""

    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{name}: {text(each)}" for name, each in value.items()) + "}"
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    unset: tuple[Any, ...] = (None, False, {}, [])
    given = {
        n: v for n, v in options.items() if not any(type(v) is type(u) and v == u for u in unset)
    }
    return "; ".join(f"{name}={text(value)}" for name, value in given.items()) or "the defaults"


def _plot(table: pl.DataFrame, count: str, x_label: str, y_label: str) -> str:
    """A line for each method across the groups of a breakdown, as a data URL."""
    figure, (panel,) = panels(1, 1, 5, 3.4)
    draw_lines(
        panel, table.with_columns(group=pl.format("{}\nn={}", "group", count)), "group", "value"
    )
    panel.set(xlabel=x_label, ylabel=y_label, ylim=(0, None))
    columns = max(_LEGEND_CHARS // (max(map(len, table["method"])) + _LEGEND_KEY_CHARS), 1)
    figure.legend(loc="outside upper center", ncols=columns, frameon=False)
    figure.savefig(drawing := BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(drawing.getvalue()).decode()
