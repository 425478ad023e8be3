"""What a caller may ask of a list."""

from collections.abc import Iterable
from numbers import Integral, Real
from os import PathLike
from typing import Any, TypedDict

import numpy as np

from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io import read_ids
from quadwalk.model.names import UNKNOWN, as_ids, few
from quadwalk.model.state import State
from quadwalk.progress import log


class Filters(TypedDict, total=False):
    """Which items are eligible. They act before selection, so a narrow one still fills a list."""

    categories: Iterable[str] | str | None  # in any of these
    only: Any  # among these: ids, a table or a Path
    exclude: Any  # and not among these


class Rules(Filters, total=False):
    viewing: Any  # the items on the current page: they shape the list and stay out of it
    calibration: float  # 0 to 1: how hard to pull the category mix toward the user's own
    reasons: bool  # add a `reason` column


def check_k(k: int, state: State) -> int:
    if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
        raise QuadwalkError(f"k must be a whole number above 0, not {k!r}")
    return min(int(k), len(state.items))


def check_calibration(pull: float | None) -> float:
    if pull is not None and not (isinstance(pull, Real) and 0 <= pull <= 1):
        raise QuadwalkError(f"calibration must be between 0 and 1, not {pull!r}")
    return float(pull or 0)


def gate_for(state: State, rules: Rules | Filters, allowed: type = Rules) -> np.ndarray:
    """1 for each item that the rules let through, 0 for the others."""
    given: dict[str, Any] = {name: rule for name, rule in rules.items() if rule is not None}
    for name in rules:
        if name not in allowed.__annotations__:
            raise unknown("rule", name, allowed.__annotations__)
    gate = state.everything
    if names := as_ids(given.get("categories", ())):
        wanted = np.array([state.categories.require(name, suggest=True) for name in names])
        gate = _marked(state, state.members.take(wanted).indices)
    if "only" in given:
        ids = _listed(given["only"])
        found = state.items.find(ids)
        if strangers := [ids[place] for place in np.flatnonzero(found == UNKNOWN)]:
            log.warning(f"Allowed items that the model does not know: {few(strangers)}")
        gate = gate * _marked(state, found[found != UNKNOWN])
    if ids := _listed(given.get("exclude", ())) + _listed(given.get("viewing", ())):
        found, gate = state.items.find(ids), gate.copy()
        gate[found[found != UNKNOWN]] = 0
    return gate


def _listed(items: Any) -> list[str]:
    is_table = isinstance(items, PathLike) or hasattr(items, "columns")
    return read_ids(items) if is_table else as_ids(items)


def _marked(state: State, items: np.ndarray) -> np.ndarray:
    marks = np.zeros(len(state.items), np.float32)
    marks[items] = 1
    return marks
