"""Items' prices, dates and other numbers, by themselves and against the user's usual.

Every column of numbers or dates gets these signals. To draw one from any other attribute, add an
expression to `_numbers`: nothing outside this file need change.
"""

from functools import cached_property
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.methods.base import Parts, Settings
from quadwalk.methods.content.attributes import as_numbers, is_ordered
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Route, add
from quadwalk.methods.quad.starts import Query

_MAX_COLUMNS = 6  # the best filled: each slows the fit and the lists a little
_QUANTILES = 33  # that turn a value into its rank, so that units and outliers do not matter
_KINDS = "rank", "above usual", "from usual"


def _numbers(attributes: pl.DataFrame) -> pl.DataFrame:
    """The columns to draw signals from."""
    return attributes.select(column.name for column in attributes if is_ordered(column))


class ItemAttributesConstants(Settings):
    quantiles: dict[str, Annotated[list[float], Field(min_length=2)]] = Field(default_factory=dict)


class ItemAttributes(Route):
    name = "item attributes"
    static = dense = True
    constants_type = ItemAttributesConstants

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return bool(cls.constants_for(context).quantiles)

    @classmethod
    def constants_for(cls, context: FitContext) -> ItemAttributesConstants:
        columns = _numbers(context.catalogue.attributes).get_columns()
        varied = [column for column in columns if column.min() != column.max()]
        levels = np.linspace(0, 1, _QUANTILES)
        quantiles = {
            column.name: np.quantile(as_numbers(column.drop_nulls()), levels).tolist()
            for column in sorted(varied, key=pl.Series.null_count)[:_MAX_COLUMNS]
        }
        return ItemAttributesConstants(quantiles=quantiles)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """(n_items, n_columns), from -1 to 1. A missing value counts as the median."""
        attributes = self.catalogue.attributes
        table = attributes.with_columns(_numbers(attributes).get_columns())
        ranks = np.zeros((self.catalogue.size, len(self.constants.quantiles)), np.float32)
        for own, (name, quantiles) in zip(ranks.T, self.constants.quantiles.items(), strict=True):
            values, levels = as_numbers(table[name]), np.linspace(-1, 1, len(quantiles))
            own[:] = np.nan_to_num(np.interp(values, quantiles, levels))
        return ranks

    @property
    def signals(self) -> list[str]:
        return [f"{name} {kind}" for kind in _KINDS for name in self.constants.quantiles]

    @property
    def content_signals(self) -> list[str]:
        return self.signals

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        start, count = query.start("lately"), self._ranks.shape[1]
        # Running sums give each user's total; a first column of ones gives the total weight.
        sums = np.zeros((len(start.indices) + 1, count + 1))
        sums[1:, 0], sums[1:, 1:] = start.values, start.values[:, None] * self._ranks[start.indices]
        totals = np.diff(sums.cumsum(axis=0)[start.indptr], axis=0)
        usual = totals[:, 1:] / (totals[:, :1] + 1e-9)
        ranks = self._ranks[pool.items].transpose(0, 2, 1)
        above = ranks - usual[:, :, None]
        out[:, first : first + 3 * count] = np.concatenate([ranks, above, np.abs(above)], axis=1)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        add(parts.other, self.name, credit.sum(axis=0))

    def check(self) -> None:
        _ = self._ranks
