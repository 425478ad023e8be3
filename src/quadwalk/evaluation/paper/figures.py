"""The paper's figures, redrawn from our numbers."""

import polars as pl
from matplotlib.figure import Figure

from quadwalk.evaluation.metrics import METRICS
from quadwalk.evaluation.paper.experiment import FIGURES, LENGTH, MEASURES, fold_means
from quadwalk.evaluation.plots import draw_lines, panels


def draw(name: str, table: pl.DataFrame) -> Figure:
    """A panel for each measure, and the legend in the place left over."""
    sweep, means = FIGURES[name], fold_means(table)
    figure, (*axes, spare) = panels(2, 3, 10.5, 6)
    for panel, measure in zip(axes, MEASURES, strict=True):
        metric = METRICS[measure]
        draw_lines(panel, means, sweep.setting, measure)
        panel.set_title(metric.label + " (lower is better)" * metric.lower_is_better, loc="left")
        panel.set_xlabel(sweep.meaning)
        panel.ticklabel_format(useOffset=False)
    spare.axis("off")
    spare.legend(*axes[0].get_legend_handles_labels(), loc="center", frameon=False)
    lists = "" if sweep.setting == "k" else f", lists of {LENGTH}"
    figure.suptitle(f"Figure {name[-1]}: MovieLens 100k, mean of five folds{lists}")
    return figure
