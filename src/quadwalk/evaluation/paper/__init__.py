"""The paper's experiment on MovieLens 100k: its figures 6 to 8 and its claims."""

from os import PathLike
from pathlib import Path

import polars as pl

from quadwalk.errors import needs_extra
from quadwalk.evaluation.paper.claims import judge
from quadwalk.evaluation.paper.experiment import run_experiment
from quadwalk.evaluation.paper.movielens import download, read_folds
from quadwalk.io import write
from quadwalk.io.atomic import replacing


def reproduce(
    movielens: str | PathLike[str] | None, output: str | PathLike[str]
) -> dict[str, pl.DataFrame]:
    """Write each figure as PNG and CSV, and the claims as CSV. Returns those tables by name."""
    with needs_extra("report"):
        from quadwalk.evaluation.paper.figures import draw
    folds = read_folds(download() if movielens is None else Path(movielens))
    folder = Path(output)
    folder.mkdir(parents=True, exist_ok=True)
    figures = run_experiment(folds)
    tables = figures | {"claims": judge(figures)}
    for name, table in tables.items():
        write([table], folder / f"{name}.csv")
    for name, table in figures.items():
        with replacing(folder / f"{name}.png") as draft:
            draw(name, table).savefig(draft, format="png", dpi=100)
    return tables
