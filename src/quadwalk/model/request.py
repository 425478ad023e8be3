"""What a caller may ask of a list, checked and turned into numbers."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple, TypedDict, get_args

import numpy as np
import polars as pl

from quadwalk.data.ids import as_id
from quadwalk.data.vocabulary import UNKNOWN
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.io.id_lists import read_id_lists
from quadwalk.model.arguments import RuleError, few, in_rule, is_file_name, is_table, whole_number
from quadwalk.model.attributes import AttributeTable, Bindings, Row
from quadwalk.model.rules import Boost, Caps, ItemsByUser, narrowed, without
from quadwalk.model.state import State
from quadwalk.progress import log

Owned = Literal["exclude", "allow", "only"]


class AudienceRules(TypedDict, total=False):
    """The rules that apply to a list of users as they do to a list of items."""

    only: Any  # among these: ids, a table or a Path; or items by user
    exclude: Any  # and not among these
    where: str | None  # a SQL condition on attributes
    boost: str | None  # a SQL expression that multiplies scores
    params: Mapping[str, Any] | None  # values for the names in `where` and `boost`
    at_most: Mapping[str, int] | None  # how many may share a value of each of these attributes
    owned: Owned | None  # what the user has bought or rated; the default is set at the fit
    offset: int | None  # how many of the best to skip
    reasons: bool  # add a `reason` column


class Rules(AudienceRules, total=False):
    """The rules of every list of items. They act before selection, so lists still fill."""

    categories: Iterable[str] | str | None  # in any of these
    viewing: Any  # the items on the current page, which stay out of the list


class PersonalRules(Rules, total=False):
    calibration: float  # 0 to 1: how far to move the category mix toward the user's own


class VisitorRules(Rules, total=False):
    """Also who is looking, for lists that are not mainly about them."""

    user: Any
    history: Any
    attributes: Mapping[str, Any] | None


class Expressions(NamedTuple):
    """`where` and `boost`, with what their names stand for."""

    table: AttributeTable
    where: str | None
    boost: str | None
    bindings: Bindings

    @staticmethod
    def of(table: AttributeTable, rules: Mapping[str, Any], page: Row | None) -> "Expressions":
        for name in ("where", "boost"):
            if not isinstance(rules.get(name), str | None):
                raise RuleError(name, "expected a SQL expression as text")
        if not isinstance(params := rules.get("params") or {}, Mapping):
            raise RuleError("params", "expected values by name, as in {'most': 20}")
        return Expressions(table, rules.get("where"), rules.get("boost"), Bindings(params, page))

    @property
    def user_attributes(self) -> list[str]:
        """The names that follow `user.`, which make the rules differ from user to user."""
        from quadwalk.model.sql import parse  # the parser is slow to load

        found = []
        for rule, text in (("where", self.where), ("boost", self.boost)):
            with in_rule(rule):
                names = parse(text).names if text else ()
            found += [name for qualifier, name in names if qualifier == "user"]
        return found

    def apply(self, mask: np.ndarray, user: Row | None = None) -> tuple[np.ndarray, Boost | None]:
        bindings = self.bindings._replace(user=user)
        if self.where:
            with in_rule("where"):
                mask = mask & self.table.mask(self.where, bindings)
        with in_rule("boost"):
            return mask, self.table.boost(self.boost, bindings) if self.boost else None


class Request(NamedTuple):
    """A list's length and rules."""

    k: int
    offset: int
    mask: np.ndarray  # (n_items,) bool: whether the item is eligible
    only: ItemsByUser | None
    exclude: ItemsByUser | None
    owned: Owned | None
    caps: Caps | None
    viewing: list[str]
    calibration: float
    reasons: bool
    boost: Boost | None = None
    pending: Expressions | None = None  # they name the user's attributes, so `for_user` is needed

    @staticmethod
    def of(
        state: State, attributes: AttributeTable, k: int, rules: Mapping[str, Any], page: int | None
    ) -> "Request":
        """`page` is the item asked about, if any. Otherwise it is the last of `viewing`."""
        size, viewing = len(state.everything), listed(state, rules.get("viewing"))
        only, exclude = (_item_set(state, name, rules.get(name)) for name in ("only", "exclude"))
        mask = _in_categories(state, rules.get("categories"))
        if isinstance(only, list):
            if unknown_ids := state.items.unknown(only):
                log.warning(f"Allowed items that the model does not know: {few(unknown_ids)}")
            mask = narrowed(mask, known_numbers(state, only))
        if excluded := (exclude if isinstance(exclude, list) else []) + viewing:
            mask = without(mask, known_numbers(state, excluded))
        request = Request(
            k=min(whole_number("k", k, 1), size),
            offset=min(check_offset(rules), size),
            mask=mask,
            only=only if isinstance(only, ItemsByUser) else None,
            exclude=exclude if isinstance(exclude, ItemsByUser) else None,
            owned=check_owned(rules),
            caps=check_caps(attributes, rules),
            viewing=viewing,
            calibration=_check_calibration(rules.get("calibration")),
            reasons=bool(rules.get("reasons")),
        )
        if rules.get("where") in (None, "") and rules.get("boost") in (None, ""):
            return request
        if page is None and viewing:
            page = state.items.numbers.get(viewing[-1], UNKNOWN)
        expressions = Expressions.of(
            attributes, rules, None if page is None else Row(attributes, page)
        )
        request = request._replace(pending=expressions)
        return request if expressions.user_attributes else request.for_user(None)

    def for_user(self, user: Row | None) -> "Request":
        """With `where` and `boost` worked out."""
        if self.pending is None:
            return self
        mask, boost = self.pending.apply(self.mask, user)
        return self._replace(mask=mask, boost=boost, pending=None)


def check_names(rules: Mapping[str, Any], allowed: type[Any]) -> None:
    for name in rules:
        if name not in allowed.__annotations__:
            raise unknown("rule", name, allowed.__annotations__)


def check_offset(rules: Mapping[str, Any]) -> int:
    return 0 if rules.get("offset") is None else whole_number("offset", rules["offset"], 0)


def check_owned(rules: Mapping[str, Any]) -> Owned | None:
    owned: Owned | None = rules.get("owned")
    if owned is not None and owned not in get_args(Owned):
        raise RuleError("owned", f"expected 'exclude', 'allow' or 'only', not {owned!r}")
    return owned


def check_caps(table: AttributeTable, rules: Mapping[str, Any]) -> Caps | None:
    if rules.get("at_most") in (None, {}):
        return None
    with in_rule("at_most"):
        return table.caps(rules["at_most"])


def _check_calibration(calibration: float | None) -> float:
    if calibration is not None and not (
        isinstance(calibration, float | Real) and 0 <= calibration <= 1
    ):
        raise QuadwalkError(f"calibration must be between 0 and 1, not {calibration!r}")
    return float(calibration or 0)


def listed(state: State, items: Any) -> list[str]:
    """The item ids in a collection, a table or a file."""
    return (
        _read(state, items)["item"].to_list() if is_table(items) else state.items.normalise(items)
    )


def known_numbers(state: State, ids: list[str]) -> np.ndarray:
    found = state.items.find(ids)
    return found[found != UNKNOWN]


def _read(state: State, table: Any) -> pl.DataFrame:
    columns = state.reading.get("columns", {})
    return read_id_lists(table, columns.get("user"), columns.get("item"))


def _item_set(state: State, rule: str, given: Any) -> list[str] | ItemsByUser | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        if any(isinstance(items, int | Real) for items in given.values()):
            raise RuleError(rule, "a mapping gives each user's items; for its keys, pass a list")
        rows = [(as_id(user), item) for user, own in given.items() for item in listed(state, own)]
        pairs = pl.DataFrame(rows, {"user": pl.String, "item": pl.String}, orient="row")
    elif not is_table(given):
        if isinstance(given, str) and given not in state.items and is_file_name(given):
            raise RuleError(rule, f"{given!r} is no item; to name a file, pass a Path")
        return state.items.normalise(given)
    elif "user" not in (pairs := _read(state, given)):
        return pairs["item"].to_list()
    named = pairs["user"].unique().to_list()
    if named and len(state.users) and state.users.unknown(named) == named:
        log.warning(f"The model knows none of the users in `{rule}`, such as {few(named)}")
    return ItemsByUser.of(pairs, state.items)


def _in_categories(state: State, categories: Any) -> np.ndarray:
    if categories is None or not (names := state.categories.normalise(categories)):
        return state.everything
    if not len(state.categories):
        raise QuadwalkError("this model has no categories; fit it with an items file")
    wanted = np.array([number for name in names for number in state.find_categories(name)])
    return narrowed(state.everything, state.members.take(wanted).indices)
