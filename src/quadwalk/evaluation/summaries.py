"""A comparison in words: the verdict, what was done, and tables of text."""

from collections.abc import Collection
from typing import Literal

import polars as pl

from quadwalk.evaluation.comparison import GAINS, Comparison
from quadwalk.evaluation.configs import BASELINES, MethodConfig
from quadwalk.evaluation.intervals import Interval, count_differing_users, relative_gain
from quadwalk.evaluation.metrics import METRICS
from quadwalk.io.table import counted

# Users on whom two methods score differently. With fewer, the t interval cannot be trusted, and
# the verdict is "unclear" whatever it says.
MIN_DIFFERING_USERS = 20

Verdict = Literal["better", "worse", "same", "unclear"]


def verdict(comparison: Comparison, config: MethodConfig, metric: str) -> Verdict:
    _, low, high = comparison.intervals[config][GAINS[metric]]
    differing = _differing_users(comparison, config, metric)
    if not differing and comparison.users(metric) >= MIN_DIFFERING_USERS:
        return "same"
    if low is None or high is None or low <= 0 <= high or differing < MIN_DIFFERING_USERS:
        return "unclear"
    return "better" if low > 0 else "worse"


def _differing_users(comparison: Comparison, config: MethodConfig, metric: str) -> int:
    ours, theirs = comparison.scores[config], comparison.scores[comparison.baseline(config)]
    return count_differing_users(ours, theirs, metric)


def _relative_gain(comparison: Comparison, config: MethodConfig, metric: str) -> Interval | None:
    ours, theirs = comparison.scores[config], comparison.scores[comparison.baseline(config)]
    return relative_gain(ours, theirs, metric)


def _scored_unit(comparison: Comparison) -> str:
    return "basket" if comparison.first_split.together else "user"


def headline(comparison: Comparison) -> str:
    """One sentence: whether the first method beats the baseline, by how much, and how surely."""
    config, metric = next(iter(comparison.lists)), comparison.lead_metric
    baseline = comparison.baseline(config)
    rival, sample = (
        BASELINES[baseline.method],
        counted(comparison.users(metric), _scored_unit(comparison)),
    )
    if config == baseline:
        return f"Only {rival} were scored, on {sample}, so there is nothing to compare."
    if (outcome := verdict(comparison, config, metric)) == "same":
        return f"The lists of {config.label} score the same as {rival}, for all {sample}."
    opening = {
        "better": f"The lists of {config.label} beat {rival}",
        "worse": f"The lists of {config.label} lose to {rival}",
        "unclear": f"It is unclear whether the lists of {config.label} beat {rival}",
    }[outcome]
    if relative := _relative_gain(comparison, config, metric):
        (change, low, high), style = relative, "+,.0%"
        size = f"{abs(change):,.0%} {'lower' if change < 0 else 'higher'}"
    else:
        (_, low, high), style = comparison.intervals[config][GAINS[metric]], "+.3f"
        ours, theirs = (comparison.intervals[each][metric].value for each in (config, baseline))
        size = f"{ours:.3f} against {theirs:.3f}"
    if _differing_users(comparison, config, metric) < MIN_DIFFERING_USERS:
        certainty = f"but too few of the {sample} scored tell the two apart"
    else:
        certainty = f"with 95% confidence between {low:{style}} and {high:{style}}, from {sample}"
    goal = "what users liked" if metric == "liked_ndcg" else "what users chose"
    if comparison.first_split.together:
        goal = "the rest of a basket"
    return f"{opening}: they score {size} at finding {goal}, {certainty}."


def advice(comparison: Comparison) -> list[str]:
    """What to do next, where the figures suggest something."""
    config, metric = next(iter(comparison.lists)), comparison.lead_metric
    baseline, lines = comparison.baseline(config), []
    best = max(comparison.lists, key=lambda each: comparison.intervals[each][metric].value)
    if best not in (config, baseline):
        lines.append(f"Of the methods compared, {best.label} scored highest.")
    if best_of_sweeps(comparison):
        lines.append(
            "The best setting was picked on the hidden events, which flatters it a little."
        )
    outcome = verdict(comparison, config, metric)
    if outcome == "unclear" and config != baseline:
        can_fold = comparison.folds == 1 and not comparison.first_split.catalogue.repeats
        other = ", or score them all with --folds 5" if can_fold else ""
        lines.append(f"For a firmer answer, give more events{other}.")
    if outcome == "worse":
        lines.append(
            f"Keep to {BASELINES[baseline.method]} for now, and check that the columns were read "
            "as you meant."
        )
    if comparison.unscored.repeated_pairs > len(comparison.first_split.test) * comparison.folds / 2:
        lines.append(
            "Many hidden purchases were repeats, which these lists leave out. If yours should "
            "offer items again, run this with --repeats."
        )
    return lines


def summary(comparison: Comparison) -> str:
    """What was held out, and what was and was not scored."""
    users, items, repeats = comparison.unscored
    scored = counted(comparison.users(), _scored_unit(comparison))
    text = f"Hid {comparison.hidden}, and scored {scored}."
    cold = [counted(n, kind) for n, kind in [(users, "new user"), (items, "new item")] if n]
    summed = ", summed over the folds" if comparison.folds > 1 else ""
    if cold:
        text += f" Set apart for having no training events{summed}: {' and '.join(cold)}."
    if repeats:
        text += f" Left out {counted(repeats, 'repeat')} of earlier items, which --repeats scores."
    return text


def text_tables(comparison: Comparison, ranged: Collection[str] = ()) -> dict[str, pl.DataFrame]:
    """The metrics as text, by heading. Judged metrics and `ranged` ones show their intervals."""
    lengths = {config.ranking.k for config in comparison.scores}
    accuracy = f"Accuracy of lists of {min(lengths)}" if len(lengths) == 1 else "Accuracy"
    takers = counted(comparison.users("new_item_ndcg"), "user")
    sections = {
        accuracy: ["liked_ndcg", "ndcg", "precision", "recall"],
        f"New users ({comparison.users('new_user_ndcg'):,} scored)": ["new_user_ndcg"],
        f"New items (taken by {takers})": ["new_item_ndcg"],
        "Other measures": ["user_recall", "coverage", "novelty", "miscalibration"],
        "Errors of predicted ratings": ["mae", "listed_mae", "rmse"],
    }
    return {
        heading: _text_table(comparison, measured, ranged)
        for heading, names in sections.items()
        if (measured := [name for name in comparison.measured if name in names])
    }


def _text_table(comparison: Comparison, names: list[str], ranged: Collection[str]) -> pl.DataFrame:
    configs, best = list(comparison.scores), best_of_sweeps(comparison)
    columns = {"Method": [config.label + " (best)" * (config in best) for config in configs]}
    if names[0] in GAINS:
        ranged = [names[0], *ranged]
        columns[f"vs {configs[-1].method}"] = [
            _verdict_text(comparison, config, names[0]) for config in configs
        ]
    for name in names:
        cells = (row.get(name) for row in comparison.intervals.values())
        columns[METRICS[name].label] = [_text(cell, name in ranged) for cell in cells]
    return pl.DataFrame(columns)


def _verdict_text(comparison: Comparison, config: MethodConfig, metric: str) -> str:
    if config == comparison.baseline(config):
        return ""
    relative = _relative_gain(comparison, config, metric)
    change = f" ({relative.value:+,.0%})" if relative and relative.value else ""
    return verdict(comparison, config, metric) + change


def best_of_sweeps(comparison: Comparison) -> list[MethodConfig]:
    """The best config of each method that had several with lists of one length."""
    tried = [(config.method, config.ranking.k) for config in comparison.scores]
    return [best for best in comparison.lists if tried.count((best.method, best.ranking.k)) > 1]


def _text(found: Interval | None, ranged: bool) -> str:
    if found is None:
        return ""
    ends = f" ({found.low:.3f}-{found.high:.3f})" if ranged and found.low is not None else ""
    return f"{found.value:.4f}{ends}"
