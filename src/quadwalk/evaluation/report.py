"""A comparison as one HTML page that loads nothing and runs nothing."""

from base64 import b64encode
from io import BytesIO

import polars as pl
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from quadwalk.evaluation import breakdowns
from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.metrics import METRICS
from quadwalk.evaluation.plots import colour, draw_bars, draw_lines, panels

_PLOTTED = ["ndcg", "recall", "coverage"]


def render(comparison: Comparison) -> str:
    pages = Environment(loader=PackageLoader("quadwalk.evaluation", "."), autoescape=True)
    by_length = breakdowns.by_history_length(comparison)
    by_popularity = breakdowns.by_item_popularity(comparison)
    return pages.get_template("report.html").render(
        comparison=comparison,
        tables=comparison.readable(ranged=list(METRICS)),
        metrics=[METRICS[name] for name in comparison.measured],
        overview=_overview(comparison),
        by_length=_groups(by_length, "ndcg", "users", "Items in the user's history"),
        by_popularity=_groups(by_popularity, "recall", "pairs", "Users of the item in training"),
        mix=breakdowns.category_mix(comparison),
        colours=["#1c2128", *(colour(config.label) for config in comparison.lists)],
        examples=breakdowns.examples(comparison),
    )


def _overview(comparison: Comparison) -> str:
    labels = [config.label for config in comparison.scores]
    figure, axes = panels(1, len(_PLOTTED), 11, 0.8 + 0.34 * len(labels))
    for panel, name in zip(axes, _PLOTTED, strict=True):
        draw_bars(panel, labels, (row[name] for row in comparison.intervals.values()))
        panel.set_title(METRICS[name].label, loc="left")
        panel.label_outer()
    return _embedded(figure)


def _groups(table: pl.DataFrame, metric: str, count: str, meaning: str) -> str:
    figure, (panel,) = panels(1, 1, 5.5, 3.6)
    named = table.with_columns(group=pl.format("{}\nn={}", "group", count))
    draw_lines(panel, named, "group", metric)
    panel.set(xlabel=meaning, ylabel=METRICS[metric].label, ylim=(0, None))
    columns = max(60 // (max(map(len, table["method"])) + 8), 1)  # as many as fit the width
    figure.legend(loc="outside upper center", ncols=columns, frameon=False)
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    figure.savefig(drawing := BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(drawing.getvalue()).decode()
