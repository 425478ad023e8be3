"""What a caller may ask of a list."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, TypedDict

import numpy as np

from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io import read_ids
from quadwalk.model.arguments import few, is_table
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


class Request(NamedTuple):
    """A list's length and rules, checked."""

    k: int
    mask: np.ndarray  # (n_items,) bool: whether the item is eligible
    viewing: list[str]
    calibration: float
    reasons: bool

    @staticmethod
    def of(state: State, k: int, rules: Mapping[str, Any], allowed: type = Rules) -> "Request":
        for name in rules:
            if name not in allowed.__annotations__:
                raise unknown("rule", name, allowed.__annotations__)
        viewing = listed(state, rules.get("viewing"))
        return Request(
            check_k(k, state),
            _mask(state, rules, shut=listed(state, rules.get("exclude")) + viewing),
            viewing,
            _check_calibration(rules.get("calibration")),
            bool(rules.get("reasons")),
        )


def listed(state: State, items: Any) -> list[str]:
    """The ids in a collection, a table or a file."""
    return read_ids(items) if is_table(items) else state.items.normalise(items)


def check_k(k: int, state: State) -> int:
    if not isinstance(k, int | Integral) or isinstance(k, bool) or k < 1:
        raise QuadwalkError(f"k must be a whole number above 0, not {k!r}")
    return min(int(k), len(state.everything))


def _check_calibration(calibration: float | None) -> float:
    if calibration is not None and not (
        isinstance(calibration, float | Real) and 0 <= calibration <= 1
    ):
        raise QuadwalkError(f"calibration must be between 0 and 1, not {calibration!r}")
    return float(calibration or 0)


def _mask(state: State, rules: Mapping[str, Any], shut: list[str]) -> np.ndarray:
    mask = state.everything
    if names := state.categories.normalise(rules.get("categories")):
        if not len(state.categories):
            raise QuadwalkError("this model has no categories; fit it with an items file")
        wanted = np.array([number for name in names for number in state.find_categories(name)])
        mask = _narrowed(mask, state.members.take(wanted).indices)
    if rules.get("only") is not None:
        ids = listed(state, rules["only"])
        if unknown_ids := state.items.unknown(ids):
            log.warning(f"Allowed items that the model does not know: {few(unknown_ids)}")
        mask = _narrowed(mask, _known(state, ids))
    if shut:
        mask = mask.copy()
        mask[_known(state, shut)] = False
    return mask


def _known(state: State, ids: list[str]) -> np.ndarray:
    found = state.items.find(ids)
    return found[found != UNKNOWN]


def _narrowed(mask: np.ndarray, items: np.ndarray) -> np.ndarray:
    narrow = np.zeros_like(mask)
    narrow[items] = mask[items]
    return narrow
