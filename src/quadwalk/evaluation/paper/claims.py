"""The paper's claims, judged measure by measure from the folds."""

from typing import Any

import polars as pl

from quadwalk.evaluation.metrics import METRICS
from quadwalk.evaluation.paper.experiment import MEASURES, PAPER_METHODS

_VERDICTS = ["does not hold", "tie", "holds"]


def judge(figures: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """claim, measure, verdict, and the comparison that decided it: rival, lead, spread."""
    blends, restarts, lengths = (figures[f"figure{number}"] for number in (6, 7, 8))
    among_four = lengths.filter(pl.col("method").is_in(PAPER_METHODS))
    claims = {
        "blend 0.5 is best for cwqg": (blends.filter(method="cwqg"), "blend", 0.5),
        "blend 0.5 is best for tgpr": (blends.filter(method="tgpr"), "blend", 0.5),
        "600 restarts are best": (restarts, "restarts", 600),
        "cwqg is best of the four": (among_four, "method", "cwqg"),
    }
    return pl.concat(
        verdict(*comparison, measure).select(pl.lit(claim).alias("claim"), pl.all())
        for claim, comparison in claims.items()
        for measure in MEASURES
    )


def verdict(table: pl.DataFrame, column: str, claimed: Any, measure: str) -> pl.DataFrame:
    """How the rows where `column` is `claimed` fare against the strongest alternative.

    A lead is the mean of the gaps on the same folds; one within their standard deviation is a tie.
    """
    alike = ["fold", *{"k"} & set(table.columns)]
    ours = table.filter(pl.col(column) == claimed).select(*alike, ours=measure)
    gap = (pl.col("ours") - pl.col(measure)) * (-1 if METRICS[measure].lower_is_better else 1)
    rival = (
        pl.format("{} at k={}", column, "k")
        if "k" in alike
        else pl.format(f"{column}={{}}", column)
    )
    lead, spread = pl.col("lead"), pl.col("spread") + 1e-9  # rounding decides nothing
    outcome = (lead > spread).cast(pl.UInt8) + (lead >= -spread).cast(pl.UInt8)
    return (
        table.filter(pl.col(column) != claimed)
        .join(ours, on=alike, maintain_order="left")
        .group_by(rival=rival, maintain_order=True)
        .agg(lead=gap.mean(), spread=gap.std())
        .sort(outcome, lead, nulls_last=True, maintain_order=True)
        .head(1)
        .select(
            measure=pl.lit(measure),
            verdict=pl.lit(pl.Series(_VERDICTS)).gather(outcome),
            rival="rival",
            lead="lead",
            spread="spread",
        )
    )
