"""The attributes that rules read, and the masks, boosts and caps computed from them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from quadwalk.data.vocabulary import UNKNOWN, Vocabulary
from quadwalk.errors import QuadwalkError, unknown
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.model.arguments import whole_number
from quadwalk.model.rules import MAX_BOOST, MIN_BOOST, Boost, Caps
from quadwalk.model.state import State
from quadwalk.model.terms import Constant, Kind, Term, constant_of

if TYPE_CHECKING:
    from quadwalk.model.sql import Name

T = TypeVar("T")

# Results are kept for repeated requests until they hold about this much, and then dropped.
_CACHE_BYTES, _CACHE_ENTRIES = 64 << 20, 4096


class Row(NamedTuple):
    """One item or user as an expression sees it: `page.price`, `user.store`."""

    table: "AttributeTable"
    number: int  # UNKNOWN has only nulls
    given: Mapping[str, Any] = {}  # values that replace the stored ones

    def value(self, name: str) -> Any:
        column = name if name in self.given else self.table.require(name)
        if self.given.get(column) is not None:
            return self.given[column]
        is_stored = self.number != UNKNOWN and column in self.table.columns
        return self.table.columns[column][self.number] if is_stored else None


class Bindings(NamedTuple):
    """What the names of an expression stand for, apart from the table's columns."""

    params: Mapping[str, Any]
    page: Row | None = None
    user: Row | None = None


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """A row for each item, or for each user. The first column is the id."""

    frame: pl.DataFrame
    popularity: np.ndarray
    category_sources: pl.DataFrame | None = None
    _cache: dict[Hashable, tuple[Any, int]] = field(default_factory=dict)  # with sizes in bytes

    @staticmethod
    def of_items(state: State) -> "AttributeTable":
        method, table = state.recommender, state.item_table
        seconds = pl.Series("first_seen", method.first_seen, nan_to_null=True)
        derived = [
            (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us")),
            pl.Series("popularity", np.array(method.popularity)),
        ]
        frame = table.hstack([column for column in derived if column.name not in table])
        return AttributeTable(frame, method.popularity, state.category_sources)

    @staticmethod
    def of_users(state: State) -> "AttributeTable":
        return AttributeTable(state.user_table, np.empty(0, np.float32))

    @cached_property
    def columns(self) -> dict[str, pl.Series]:
        return self.frame.to_dict()

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Names are matched in any case and with `_` for a space, unless that is ambiguous."""
        ways = (lambda name: name.casefold().replace(" ", "_"), str.casefold, str)
        return {way(name): name for way in ways for name in self.columns}

    @cached_property
    def _categories(self) -> dict[str, list[str]]:
        if (sources := self.category_sources) is None:
            return {}
        by_value = dict(sources.group_by("value").agg("category").iter_rows())
        return by_value | {name: [name] for name in sources["category"]}

    def find(self, name: str) -> str | None:
        return self._spellings.get(name) or self._spellings.get(name.casefold())

    def require(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise unknown("attribute", name, self.columns)
        return column

    def mask(self, where: str, bindings: Bindings) -> np.ndarray:
        """(n_rows,) bool. As in SQL, a condition that is null does not hold."""

        def finish(values: pl.Series) -> np.ndarray:
            return values.fill_null(False).to_numpy(writable=True)

        return self._evaluate(where, bindings, "boolean", finish)

    def boost(self, boost: str, bindings: Bindings) -> Boost:
        """A null leaves the score as it is, and 0 or less puts the item last."""

        def finish(values: pl.Series) -> Boost:
            weights = values.fill_nan(None).fill_null(1).clip(MIN_BOOST, MAX_BOOST)
            return Boost(weights.cast(pl.Float32).to_numpy(writable=True), self.popularity)

        return self._evaluate(boost, bindings, "number", finish)

    def caps(self, at_most: Any) -> Caps:
        if not isinstance(at_most, Mapping):
            raise QuadwalkError("give a limit for each attribute, as in {'brand': 2}")
        limits = {
            self.require(str(name)): min(whole_number(name, limit, 1), len(self.frame))
            for name, limit in at_most.items()
        }
        return self._cached(tuple(limits.items()), 32, lambda: self._caps(limits))

    def _caps(self, limits: dict[str, int]) -> Caps:
        """A row with no value is in no group."""
        groups, sizes = Sparse.empty(len(self.frame), 0), list[int]()
        for column in map(self.columns.__getitem__, limits):
            if column.dtype == pl.Array:
                raise QuadwalkError(f"{column.name} holds vectors, which a rule cannot use")
            if column.dtype == pl.List:
                column = column.list.drop_nulls().list.unique()
                lengths, values = column.list.len().fill_null(0), column.explode().drop_nulls()
            else:
                lengths, values = column.is_not_null().cast(pl.UInt32), column.drop_nulls()
            codes = values.rank("dense").to_numpy().astype(np.uint32) - 1 + sum(sizes)
            sizes.append(values.n_unique())
            groups = groups.plus(Sparse.ones(offsets(lengths.to_numpy()), codes, sum(sizes)))
        return Caps(groups, groups.transposed(), np.repeat(list(limits.values()), sizes))

    def _evaluate(
        self, text: str, bindings: Bindings, kind: Kind, finish: Callable[[pl.Series], T]
    ) -> T:
        # Imported on first use: loading the SQL parser takes longer than most commands do.
        from quadwalk.model.expressions import Evaluator
        from quadwalk.model.sql import parse

        tree, names = parse(text)
        columns = {name: self._column(name, bindings) for name in names}
        constants = {name: self._constant(name, bindings) for name in names if not columns[name]}

        def compute() -> T:
            terms = {n: Term.of_column(self.columns[each]) for n, each in columns.items() if each}
            terms |= {name: Term.of_constant(value, str(name)) for name, value in constants.items()}
            evaluator = Evaluator(len(self.frame), terms, self._categories, self._holding)
            try:
                result = evaluator.term(tree)
            except RecursionError:
                raise QuadwalkError("nested too deeply") from None
            if (result.kind, kind) == ("boolean", "number"):
                raise QuadwalkError("a condition is no factor; use CASE WHEN ... THEN 2 ELSE 1 END")
            return finish(evaluator.computed(result.as_kind(kind)))

        values = blake2b(ascii(list(constants.values())).encode(), digest_size=16).digest()
        return self._cached((kind, text, values), 1 if kind == "boolean" else 8, compute)

    def _holding(self, column: str, values: list[str]) -> pl.Series:
        """Through an inverted index, which is many times quicker than a search of every list."""

        def index() -> tuple[dict[str, int], pl.Series]:
            lists = pl.select(value=Term.of_column(self.columns[column]).as_kind("list"))
            groups = lists.with_row_index().explode("value").group_by("value").agg("index")
            return Vocabulary(groups["value"]).numbers, groups["index"]

        numbers, rows = self._cached(("index", column), 32, index)
        found = np.zeros(len(self.frame), np.bool_)
        for value in numbers.keys() & values:
            found[rows[numbers[value]].to_numpy()] = True
        return pl.Series(found)

    def _column(self, name: "Name", bindings: Bindings) -> str | None:
        if name.qualifier == self.frame.columns[0]:
            return self.require(name.name)
        if name.qualifier:
            return None
        column = self.find(name.name)
        if name.name not in bindings.params:
            if column is None:
                error = unknown("name", name.name, [*self.columns, *map(str, bindings.params)])
                raise QuadwalkError(f"{error} (text goes in single quotes)")
            return column
        if column == name.name:
            raise QuadwalkError(
                f"{column!r} is both an attribute and in params; rename the param, or write "
                f"{self.frame.columns[0]}.{column} and :{column}"
            )
        return None

    def _constant(self, name: "Name", bindings: Bindings) -> Constant:
        match name:
            case "page", column if bindings.page is not None:
                value = bindings.page.value(column)
            case "page", _:
                raise QuadwalkError(f"{name} needs an item in view; give one as `viewing`")
            case "user", column if bindings.user is not None:
                value = bindings.user.value(column)
            case "clock", moment:  # to the minute, so that results can be kept
                now = datetime.now(UTC).replace(second=0, microsecond=0)
                value = now if moment == "now" else now.date()
            case "" | ":", param if param in bindings.params:
                value = bindings.params[param]
            case ":", param:
                raise unknown("param", param, map(str, bindings.params))
            case _:
                raise unknown("table", name.qualifier, ["page", "user", self.frame.columns[0]])
        try:
            return constant_of(value)
        except QuadwalkError as error:
            raise QuadwalkError(f"{name}: {error}") from None

    def _cached(self, key: Hashable, bytes_per_row: int, compute: Callable[[], T]) -> T:
        """Threads may race here, which at worst computes a result twice."""
        if (found := self._cache.get(key)) is None:
            held = [size for _, size in self._cache.copy().values()]
            if sum(held) > _CACHE_BYTES or len(held) >= _CACHE_ENTRIES:
                self._cache.clear()
            found = self._cache[key] = compute(), bytes_per_row * len(self.frame)
        result: T = found[0]
        return result
