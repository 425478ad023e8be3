"""From a user's attributes to what users with those attributes choose.

Each item's column of the interactions is regressed on one-hot attributes, by ridge regression of
reduced rank. The prediction over the item's mean is its lift for that user.
"""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from quadwalk.kernels.dense import gram, times_dense
from quadwalk.kernels.lanes import LANES, aligned
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.product import product
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.base import Parts, Settings, Shape, Tables
from quadwalk.methods.content.attributes import OneHot, column_numbers, one_hot, one_hot_columns
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.routes.base import Nomination, Route, add
from quadwalk.methods.quad.starts import Query

_RANK = 8  # ways in which attributes can shift a taste: more fit noise
_PENALTY = 50  # in users: an attribute that so many have keeps half its effect
_ITEMS_FOR_AXES = 2000  # the most popular, which show those ways best
_PRIOR_USERS = 10  # added to an item's own, so that a rare item gets little lift
_MIN_LIFT = 0.1  # a linear model can predict less than nothing


class UserAttributesConstants(Settings):
    columns: dict[str, OneHot] = Field(default_factory=dict)
    share: float = Field(default=0.5, gt=0)  # of the pool, against the other routes' shares


class UserAttributes(Route):
    name = "user attributes"
    dense = True
    shapes: ClassVar = {
        "features": Shape(np.float32, ("features", LANES)),
        "items": Shape(np.float32, ("items", _RANK)),
    }
    needs = ("popularity/top",)
    constants_type = UserAttributesConstants
    priors: ClassVar = {"lift": 0.05, "lift if short": 0.1}

    @classmethod
    def suits(cls, context: FitContext, holdout: str) -> bool:
        return bool(cls.constants_for(context).columns)

    @classmethod
    def constants_for(cls, context: FitContext) -> UserAttributesConstants:
        table = context.user_attributes
        active = table.filter(context.steps.lengths[: len(table)] > 0) if table.width else table
        return UserAttributesConstants(columns=one_hot_columns(active))

    @classmethod
    def build(cls, context: FitContext, needed: Tables) -> Tables:
        from scipy.linalg import eigh

        columns = cls.constants_for(context).columns
        features = one_hot(context.user_attributes, columns)
        lengths = context.links.lengths[: features.height]
        users = np.flatnonzero((features.lengths > 0) & (lengths > 0))
        features, links = features.take(users), context.links.take(users)
        # Each column's features are centred by themselves, so that a missing one says nothing.
        owners = column_numbers(columns)
        counts = (owners[:, None] == owners) * features.column_counts()
        centring = np.eye(len(owners)) - counts / counts.sum(axis=1, keepdims=True)
        covariance = centring.T @ gram(features) @ centring + _PENALTY * np.eye(len(owners))

        popular = links.renumbered(context.rows_for_popular(_ITEMS_FOR_AXES))
        together = product(features.transposed(), popular)
        cross = np.zeros((together.height, together.width))
        cross[together.rows, together.indices] = together.values
        cross = centring.T @ cross
        # These axes are orthonormal under `covariance`, so that regressing on them is a product.
        axes = aligned(len(owners), LANES)
        if len(owners):
            leading = eigh(cross @ cross.T, covariance)[1][:, ::-1][:, :_RANK]
            axes[:, : leading.shape[1]] = centring @ leading
        slopes = times_dense(links.transposed(), times_dense(features, axes))[:, :_RANK]
        lifts = slopes * len(users) / (links.column_counts() + _PRIOR_USERS)[:, None]
        return {"features": axes, "items": lifts.astype(np.float32)}

    def encode(self, attributes: pl.DataFrame) -> Sparse:
        return one_hot(attributes, self.constants.columns)

    def _features(self, query: Query) -> Sparse:
        given = query.user_features
        return Sparse.empty(query.links.height, 0) if given is None else given

    def _lifts(self, query: Query, items: np.ndarray) -> np.ndarray:
        """(n_users, n_candidates), for `items` of that shape or one row of them."""
        factors = times_dense(self._features(query), self.tables["features"])[:, :_RANK, None]
        return np.maximum(1 + (self.tables["items"][items] @ factors)[:, :, 0], _MIN_LIFT)

    @property
    def signals(self) -> list[str]:
        return ["lift", "lift if short"]

    def nominate(self, query: Query) -> Iterable[Nomination]:
        # Always, so that the other routes' shares do not depend on who else is in the block.
        top, features = self.needed["popularity/top"], self._features(query)
        rows = Sparse.empty(features.height, top.width)
        if len(features.indices):
            scores = self._lifts(query, top.indices[None]) * top.values
            rows = top.take(np.zeros(features.height, np.int64))._replace(values=scores.ravel())
            rows = rows.where(features.lengths[rows.rows] > 0)
        yield Nomination.of(rows, self.constants.share)

    def measure(self, query: Query, pool: Pool, out: np.ndarray, first: int) -> None:
        if len(self._features(query).indices):
            out[:, first] = np.log(self._lifts(query, pool.items))
            out[:, first + 1] = out[:, first] / (query.links.lengths[:, None] + 1)

    def adjust(self, query: Query, pool: Pool) -> np.ndarray | None:
        """With no history the blend is not asked, and the lift multiplies popularity."""
        if not len(query.blank) or not len(self._features(query).indices):
            return None
        terms = np.zeros(pool.items.shape, np.float32)
        terms[query.blank] = np.log(self._lifts(query, pool.items)[query.blank])
        return terms

    def explain(self, query: Query, items: np.ndarray, credit: np.ndarray, parts: Parts) -> None:
        """Split the credit among the user's attributes by how far each moves the item."""
        own, credit = self._features(query).indices, credit.sum(axis=0)
        effects = self.tables["features"][own, :_RANK] @ self.tables["items"][items].T
        shares = np.maximum(effects * np.sign(credit), 0) + 1e-9
        names = list(self.constants.columns)
        owners = column_numbers(self.constants.columns)[own]
        for owner, part in zip(owners, credit * shares / shares.sum(axis=0), strict=True):
            add(parts.by_attribute, names[owner], part)

    def check(self) -> None:
        if len(self.tables["features"]) != len(column_numbers(self.constants.columns)):
            raise ValueError("user attributes/features is out of shape")
