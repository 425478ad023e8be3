"""The fitted method: candidates in order of the blend, then the rest in order of fallback."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.dense import serial_blas
from quadwalk.kernels.pools import Pool, top_k_of_pool
from quadwalk.kernels.product import build_rows
from quadwalk.kernels.selection import Accumulator
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import alongside, spans
from quadwalk.methods.base import Criteria, Parts, Recommender, Settings, Shape, single
from quadwalk.methods.quad.blend import BLEND_SHAPES, Blend
from quadwalk.methods.quad.cleaning import cleaned
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.fallback import LARGEST, fallback_parts, fallback_start, fallback_top_k
from quadwalk.methods.quad.layout import Layout
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.routes import ROUTES, Popularity, ThroughUsers
from quadwalk.methods.quad.routes.base import add
from quadwalk.methods.quad.signals import HISTORY_ROWS
from quadwalk.methods.quad.starts import Query
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.ratings import RATING_SHAPES, fit_ratings, predict_ratings

_BLOCK_USERS = 256  # bounds the memory for their signals


class QuadSettings(Settings):
    holdout: Literal["auto", "random", "last", "date"] = Field(
        "auto", description="which events the blend learns to foresee"
    )
    without: str = Field(default="none", description="a route to leave out, to see what it adds")

    @field_validator("without")
    @classmethod
    def _is_optional_route(cls, name: str) -> str:
        choices = ["none", *(name for name, route in ROUTES.items() if not route.essential)]
        if name not in choices:
            raise PydanticCustomError("route", f"input should be one of {', '.join(choices)}")
        return name


class Scored(NamedTuple):
    query: Query
    pool: Pool
    signals: np.ndarray  # squashed
    scores: np.ndarray

    def floors(self) -> np.ndarray:
        """For each user, a power of two that puts any fallback below every candidate, exactly."""
        lowest = self.scores.min(axis=1, where=self.pool.filled, initial=1)
        return np.ldexp(1 / LARGEST, np.frexp(lowest)[1] - 1)


class Quad(Recommender[QuadSettings]):
    name = "quad"
    settings_type = QuadSettings

    @classmethod
    def shapes_for(cls, layout: Mapping[str, Any]) -> dict[str, Shape]:
        return Layout.from_json(layout).shapes | BLEND_SHAPES | RATING_SHAPES

    @classmethod
    def fit(
        cls,
        graph: Graph,
        settings: QuadSettings,
        context_of: Callable[[Graph, Traits], FitContext] = FitContext.of,
    ) -> Self:
        from quadwalk.methods.quad.fitting import fit_quad

        graph = cleaned(graph)
        with serial_blas(), alongside(partial(fit_ratings, graph)) as ratings:
            tables, facts, layout = fit_quad(graph, settings.holdout, settings.without, context_of)
            return cls(settings, graph.catalogue, tables | ratings(), facts, layout.to_json())

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.catalogue, Layout.from_json(self.layout), self.tables)

    @cached_property
    def blend(self) -> Blend:
        pipeline = self.pipeline
        return Blend.from_tables(self.tables, pipeline.layout.signals, pipeline.signals.names)

    def _score(self, histories: Histories, excluded: Sparse) -> Scored:
        query = self.pipeline.prepare(histories, excluded)
        pool = self.pipeline.candidates(query)
        signals = self.blend.squash(self.pipeline.signals.measure(query, pool))
        return Scored(query, pool, signals, self.blend.scores(signals, pool.sizes))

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
        mask, excluded = criteria.mask, criteria.excluded
        scored = self._score(histories, excluded)
        query, pool, _, scores = scored

        def fill(first: int, accumulator: Accumulator, block: Sparse) -> None:
            top_k_of_pool(pool, scores, mask, k, accumulator, block)

        best = build_rows(fill, histories.height, len(mask), min(k, scores.shape[1]), 0)
        if len(best.indices) == k * best.height:
            return best
        start = fallback_start(query)
        start = start.where((best.lengths < k).repeat(start.lengths))
        pooled = Sparse.ones(offsets(pool.sizes), pool.items[pool.filled], len(mask))
        rest = fallback_top_k(self.pipeline, start, k, mask, excluded.plus(pooled))
        both = best.plus(rest.scaled(scored.floors()))
        return both.where(both.places < k)

    def similar(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        return fallback_top_k(self.pipeline, single(items, self.catalogue.size), k, criteria.mask)

    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        return predict_ratings(self.tables, self.catalogue, histories, asked)

    def explain(self, history: Histories, items: np.ndarray) -> Parts:
        parts = Parts(np.zeros((len(items), len(history.links.indices))))
        scored = self._score(history, self.catalogue.excluded(history))
        query, pool = scored.query, scored.pool
        matches = (items[:, None] == pool.items) & pool.filled
        pooled = matches.any(axis=1)
        if pooled.any():
            self._explain_blend(scored, items, matches.argmax(axis=1), pooled, parts)
        if not pooled.all():
            by_link, by_category = fallback_parts(self.pipeline, fallback_start(query), items)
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
        pipeline, signals = self.pipeline, scored.signals[0]
        reference = np.zeros((len(signals), 1))
        common = [
            pipeline.signals.rows[name] for name, route in pipeline.routes.items() if route.dense
        ]
        for rows in (HISTORY_ROWS, *common):
            reference[rows, 0] = signals[rows, : scored.pool.sizes[0]].mean(axis=1)
        logits = self.blend.attribute(signals[:, places], reference)
        # The same rule carries the parts through the softmax: score = baseline * exp(rise).
        scores, rise = scored.scores[0, places] * pooled, logits.sum(axis=0).clip(-5, None)
        slopes = scores * np.divide(-np.expm1(-rise), rise, out=np.ones_like(rise), where=rise != 0)
        credit = logits * slopes
        for name, rows in pipeline.signals.rows.items():
            pipeline.routes[name].explain(scored.query, items, credit[rows], parts)
        parts.other["baseline"] = scores - credit.sum(axis=0)

    def check(self) -> None:
        routes = self.pipeline.routes
        needed = RATING_SHAPES if self.catalogue.scale else ()
        if missing := set(needed) - set(self.tables):
            raise ValueError(f"{min(missing)} is missing")
        if not {ThroughUsers.name, Popularity.name} <= set(routes):
            raise ValueError("an essential route is missing")
        for route in routes.values():
            route.check()
        _ = self.blend
