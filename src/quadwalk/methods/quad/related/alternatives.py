"""Alternatives: items that the same people choose, of the same kind, described alike.

    score(j) = (users(j) + text(j) + members(j)) * (cosine(j) + floor)

Each term is summed over the asked items, and the cosine is between their categories and j's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quadwalk.data.catalogue import Catalogue
from quadwalk.kernels.cooccurrence import Chance
from quadwalk.kernels.product import paired_dots, product
from quadwalk.kernels.sparse import ONE, Sparse
from quadwalk.methods.base import Tables
from quadwalk.methods.criteria import Criteria, joined, single
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.related.cooccurrence import nearest_beyond_chance, shares_of
from quadwalk.methods.quad.truncation import neighbours_kept
from quadwalk.methods.relations import Kind, Relation, strongest, values_at
from quadwalk.methods.walk import unit_rows

_NEIGHBOURS = 40  # kept for each item: the depth of a list against the model's size
_USERS_READ = 500  # for each item
_SHRINKAGE = 20  # users added to each item's count: more distrusts rare items more
_COSINE_FLOOR = 0.1  # the lower, the more a neighbour needs a category in common
# Tables of cosines between descriptions, each with a power that leaves only close matches.
# Embeddings need a higher one, as even unrelated texts have a fair cosine there.
TEXT_TABLES = {"text/neighbours": 2, "embeddings/neighbours": 4}
_TEXT_WEIGHT = 1.5  # more finds sequels and variants, and also titles that share a word by chance
_MEMBER_WEIGHT = 0.08  # of sharing categories alone; it decides for items with few events
_POPULARITY_POWER = 0.2  # in ordering a category's members: more favours best sellers
_MEMBERS, _CATEGORIES = 100, 12  # read for a list, unless they leave it short: more cost time
_FAR = 1e-6  # other members of the categories score below this, and all else above


def build_neighbours(context: FitContext) -> Tables:
    """(shared users - expected ones) / sqrt((d(i) + s) (d(j) + s)), on truncated histories."""
    counts = context.summed(lambda part: part.steps.column_counts())
    scale = (counts + _SHRINKAGE) ** -0.5
    chance = Chance(shares_of(counts, counts.sum()), np.empty(0, np.float32))

    kept = neighbours_kept(context.catalogue.degree, _NEIGHBOURS)

    def build(part: FitContext) -> Tables:
        weights = np.ones(part.steps.height)
        table = nearest_beyond_chance(
            part.links, part.occurrences, weights, chance, scale, kept, _USERS_READ
        )
        return {"neighbours": table.scaled(scale)}

    return context.by_item(build)


@dataclass(frozen=True)
class Alternatives:
    catalogue: Catalogue
    tables: Tables  # the model's, each as "route/table"

    @cached_property
    def neighbours(self) -> Sparse:
        """(n_items, n_items), through users."""
        if "related/neighbours" in self.tables:
            return self.tables["related/neighbours"]
        # A model with no events to build that table from makes do with the walk through users.
        walk, degree = self.tables["users/neighbours"], self.catalogue.degree
        damped = walk.weighted(walk.values * (degree[walk.indices] + _SHRINKAGE) ** -0.3)
        return unit_rows(product(Sparse.identity(walk.height), damped, _NEIGHBOURS))

    @cached_property
    def _vectors(self) -> Sparse:
        """(n_items, n_categories): inverse frequencies, in rows of unit norm."""
        categories = self.catalogue.categories
        idf = np.log1p(categories.height / (categories.column_counts() + 1))
        return unit_rows(categories.weighted(idf[categories.indices]))

    @cached_property
    def _members(self) -> Sparse:
        """(n_categories, n_items), weighted toward popular items."""
        degree = self.catalogue.degree + 1
        return self._vectors.scaled((degree / degree.max()) ** _POPULARITY_POWER).transposed()

    @cached_property
    def _top_members(self) -> Sparse:
        top = product(Sparse.identity(self._members.height), self._members, _MEMBERS)
        return top.weighted(top.values * _MEMBER_WEIGHT)

    def top_k(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        """One row of the best `k` eligible alternatives to all of `items`."""
        criteria, width = criteria.without(items), self.catalogue.size
        profile = product(single(items, width), self._vectors)
        values = profile.values / np.sqrt(profile.values @ profile.values)
        profile = profile._replace(values=values)
        leading = profile.indices[:_CATEGORIES]
        terms = [self.neighbours.take(items), *self.texts(items)]
        terms.append(self._top_members.take(leading).scaled(values[:_CATEGORIES]))
        near = joined(terms)
        cosines = paired_dots(profile, self._vectors, near)
        scores = np.maximum(near.values * (cosines + _COSINE_FLOOR), _FAR)
        best = criteria.best(near._replace(values=scores), k)
        if not len(leading) or criteria.is_settled(best, k, _FAR):
            return best
        faint = profile._replace(values=values * (_FAR / 2))
        far = criteria.without(near.indices).top_k(faint, self._members, k)
        return product(ONE, joined([best, far]), k)

    def texts(self, items: np.ndarray) -> list[Sparse]:
        """For each table of text that the model has, a row for each of `items`."""
        found = {name: self.tables[name].take(items) for name in TEXT_TABLES if name in self.tables}
        return [
            rows._replace(values=_TEXT_WEIGHT * rows.values ** TEXT_TABLES[name])
            for name, rows in found.items()
        ]

    def explain(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        """For each of `found`, the largest term of its score."""
        own = self._vectors.take(items)
        theirs = self._vectors.take(found)
        popularity = (self.catalogue.degree[found, None] + 1) / (self.catalogue.degree.max() + 1)
        cosines = values_at(product(own, theirs.transposed()), np.arange(len(found)))
        terms: dict[Kind, np.ndarray] = {
            "users": values_at(self.neighbours.take(items), found),
            "category": cosines * _MEMBER_WEIGHT * popularity**_POPULARITY_POWER,
        }
        if texts := self.texts(items):
            terms["text"] = np.sum([values_at(rows, found) for rows in texts], axis=0)
        relations = strongest(terms, items)
        return [
            relation._replace(category=self._narrowest_shared(relation.source, item))
            if relation.kind == "category"
            else relation
            for relation, item in zip(relations, found.tolist(), strict=True)
        ]

    def _narrowest_shared(self, one: int, other: int) -> int:
        first, second = (self.catalogue.categories.take(np.array([item])) for item in (one, other))
        shared = np.intersect1d(first.indices, second.indices)
        return int(shared[self._members.lengths[shared].argmin()])
