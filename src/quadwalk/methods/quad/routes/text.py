"""Through text: from an item to those whose title and description are most like its own."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from pydantic import Field

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.signals import along_table
from quadwalk.methods.base import Parts, Tables
from quadwalk.methods.content.neighbours import nearest_by_terms
from quadwalk.methods.content.terms import count_terms, has_text, inverse_frequency, tf_idf
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import (
    Nomination,
    Route,
    TableConstants,
    similarities,
    split_credit,
    table_signals,
)
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.walk import ITEM_TABLE


class TextConstants(TableConstants):
    share: float = Field(default=1.5, gt=0)  # of the pool, against the other routes' shares


class ThroughText(Route):
    name = "text"
    shapes: ClassVar = {"neighbours": ITEM_TABLE}
    constants_type = TextConstants
    priors: ClassVar = {"even": 0.2}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return has_text(context.catalogue.attributes)

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        _, counts = count_terms(context.catalogue.attributes, np.empty(0, np.uint64))
        vectors = tf_idf(counts, inverse_frequency(counts.column_counts(), counts.height))
        return {"neighbours": nearest_by_terms(vectors, np.arange(counts.height, dtype=np.uint32))}

    @property
    def signals(self) -> list[str]:
        return table_signals(self.starts)

    def nominate(self, query: Query) -> Iterable[Nomination]:
        table, constants = self.tables["neighbours"], self.constants
        yield Nomination(query.start("recent"), table, constants.share, constants.budget)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        along_table(query.links, query.starts, self.tables["neighbours"], pool, out, first)

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        values = similarities(query, self.tables["neighbours"], items)
        parts.by_item[:, query.entries] += split_credit(credit, values, query.starts)
