"""Drawing, without pyplot and its global state. No text of the user's goes into a plot."""

from itertools import cycle

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quadwalk.evaluation.configs import BASELINES
from quadwalk.methods import METHODS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_MARKERS = "osD^vP"
_STYLES = dict(zip(METHODS, zip(cycle(_COLOURS), cycle(_MARKERS)), strict=False))
_STYLES |= dict.fromkeys(BASELINES, ("#8a8f98", "x"))


def colour(label: str) -> str:
    """A method's colour, from any label that starts with its name."""
    return _STYLES[label.split()[0]][0]


def panels(rows: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).flat)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e8eb")
        panel.set_axisbelow(True)
    return figure, axes


def draw_lines(panel: Axes, table: pl.DataFrame, x: str, y: str) -> None:
    """A line for each method of `table`."""
    for (label,), line in table.group_by("method", maintain_order=True):
        shade, marker = _STYLES[label.split()[0]]
        panel.plot(line[x].to_list(), line[y], color=shade, marker=marker, ms=4, label=label)
