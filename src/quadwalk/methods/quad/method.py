"""The fitted method: candidates in order of the blend, then the rest in order of kinship."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.dense import serial_blas
from quadwalk.kernels.pools import Pool, best_of_pool
from quadwalk.kernels.product import build_rows
from quadwalk.kernels.selection import Accumulator
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import alongside, spans
from quadwalk.kernels.weighing import CONTEXT
from quadwalk.methods.base import Criteria, Parts, Recommender, Settings, single
from quadwalk.methods.quad.blend import BLEND_SHAPES, Blend
from quadwalk.methods.quad.context import FitContext, cleaned
from quadwalk.methods.quad.kinship import LARGEST, kindred, kinship_parts, kinship_start
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.routes.base import add
from quadwalk.methods.quad.starts import Query, Traits
from quadwalk.methods.quad.survey import Survey
from quadwalk.methods.ratings import RATING_SHAPES, fit_ratings, predict_ratings

_BLOCK_USERS = 256  # bounds the memory for their signals
_OPTIONAL = [name for name, route in ROUTES.items() if not route.essential]


class QuadSettings(Settings):
    holdout: Literal["auto", "random", "last", "date"] = Field(
        "auto", description="which events the blend learns to foresee"
    )
    without: Literal["none", *_OPTIONAL] = Field(  # type: ignore[valid-type]
        "none", description="a route to leave out, to see what it adds"
    )


class Scored(NamedTuple):
    query: Query
    pool: Pool
    signals: np.ndarray  # squashed
    chances: np.ndarray

    def floors(self) -> np.ndarray:
        """For each user, a power of two that puts any kinship below every candidate, exactly."""
        lowest = self.chances.min(axis=1, where=self.pool.taken, initial=1)
        return np.ldexp(1 / LARGEST, np.frexp(lowest)[1] - 1)


class Quad(Recommender[QuadSettings]):
    name = "quad"
    settings_type = QuadSettings
    shapes: ClassVar = {
        **{name: shape for route in ROUTES.values() for name, shape in route.shapes.items()},
        **BLEND_SHAPES,
        **RATING_SHAPES,
    }

    @classmethod
    def fit(
        cls,
        graph: Graph,
        settings: QuadSettings,
        lay: Callable[[Graph, Traits], FitContext] = FitContext.of,
    ) -> Self:
        from quadwalk.methods.quad.fitting import fit_quad

        graph = cleaned(graph)
        with serial_blas(), alongside(partial(fit_ratings, graph)) as ratings:
            tables, facts = fit_quad(graph, settings.holdout, [settings.without], lay)
            return cls(settings, graph.catalogue, tables | ratings(), facts)

    @cached_property
    def survey(self) -> Survey:
        traits = Traits(*(bool(self.facts["histories"][name]) for name in Traits._fields))
        return Survey(self.catalogue, traits, list(self.facts["routes"]), self.tables)

    @cached_property
    def blend(self) -> Blend:
        return Blend(*(self.tables[name] for name in Blend._fields))

    def _score(self, histories: Histories, excluded: Sparse) -> Scored:
        query = self.survey.prepare(histories, excluded)
        pool = self.survey.candidates(query)
        signals = self.blend.squash(self.survey.measure(query, pool))
        return Scored(query, pool, signals, self.blend.chances(signals, pool.sizes))

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        if histories.height > _BLOCK_USERS:
            return Sparse.stack(
                self.rank(
                    histories.between(*span),
                    k,
                    criteria._replace(excluded=criteria.excluded.take(np.arange(*span))),
                )
                for span in spans(histories.height, _BLOCK_USERS)
            )
        gate, excluded = criteria.mask.astype(np.float32), criteria.excluded
        scored = self._score(histories, excluded)
        query, pool, _, chances = scored

        def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
            best_of_pool(pool, chances, gate, k, accumulator, block)

        best = build_rows(fill, histories.height, len(gate), min(k, chances.shape[1]), 0)
        if len(best.indices) == k * best.height:
            return best
        start = kinship_start(query)
        start = start.where((best.lengths < k).repeat(start.lengths))
        pooled = Sparse.ones(offsets(pool.sizes), pool.items[pool.taken], len(gate))
        rest = kindred(self.survey, start, k, gate, excluded.plus(pooled))
        both = best.plus(rest.scaled(scored.floors()))
        return both.where(both.places < k)

    def similar(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        return kindred(
            self.survey, single(items, self.catalogue.size), k, criteria.mask.astype(np.float32)
        )

    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        return predict_ratings(self.tables, self.catalogue, histories, asked)

    def explain(self, history: Histories, items: np.ndarray) -> Parts:
        parts = Parts(np.zeros((len(items), len(history.links.indices))))
        scored = self._score(history, self.catalogue.excluded(history))
        query, pool = scored.query, scored.pool
        matches = (items[:, None] == pool.items) & pool.taken
        pooled = matches.any(axis=1)
        if pooled.any():
            self._explain_blend(scored, items, matches.argmax(axis=1), pooled, parts)
        if not pooled.all():
            by_link, by_category = kinship_parts(self.survey, kinship_start(query), items)
            floors = scored.floors() * ~pooled
            parts.by_item[:, query.entries] += by_link * floors[:, None]
            for name, part in by_category.items():
                add(parts.by_category, name, part * floors)
        return parts

    def _explain_blend(
        self,
        scored: Scored,
        items: np.ndarray,
        places: np.ndarray,
        pooled: np.ndarray,
        parts: Parts,
    ) -> None:
        """Credit each signal for lifting an item above a typical one that nothing leads to."""
        survey, signals = self.survey, scored.signals[0]
        reference = np.zeros((len(signals), 1))
        common = [survey.rows[name] for name, route in survey.routes.items() if route.everywhere]
        for rows in (slice(len(CONTEXT)), *common):
            reference[rows, 0] = signals[rows, : scored.pool.sizes[0]].mean(axis=1)
        logits = self.blend.attribute(signals[:, places], reference)
        # The same rule carries the parts through the softmax: score = baseline * exp(rise).
        scores, rise = scored.chances[0, places] * pooled, logits.sum(axis=0).clip(-5, None)
        slopes = scores * np.divide(-np.expm1(-rise), rise, out=np.ones_like(rise), where=rise != 0)
        credit = logits * slopes
        for name, rows in survey.rows.items():
            survey.routes[name].explain(scored.query, items, credit[rows], parts)
        parts.other["baseline"] = scores - credit.sum(axis=0)

    def check(self) -> None:
        routes = self.survey.routes
        needed = [name for route in routes.values() for name in route.shapes]
        needed += RATING_SHAPES if self.catalogue.scale else ()
        if missing := set(needed) - set(self.tables):
            raise ValueError(f"{min(missing)} is missing")
        units, signals = self.blend.weights.shape
        if set(ROUTES) - {*routes, *_OPTIONAL} or not units or signals != len(self.survey.trust):
            raise ValueError("the blend does not match the routes")
        for route in routes.values():
            route.check()
