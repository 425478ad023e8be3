"""Offline evaluation: hold out some events, fit on the rest, and score the lists."""

from quadwalk.evaluation.comparison import Comparison
from quadwalk.evaluation.evaluating import compare, evaluate
from quadwalk.evaluation.holdouts import Holdout
from quadwalk.evaluation.metrics import Scores, measure
from quadwalk.evaluation.splits import Split

__all__ = ["Comparison", "Holdout", "Scores", "Split", "compare", "evaluate", "measure"]
