"""`quad` as a method: its settings, its tables, and the calls that the model makes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.graph import Graph
from quadwalk.kernels.dense import serial_blas
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import alongside
from quadwalk.methods.base import (
    TREND_SHAPES,
    Criteria,
    Parts,
    Recommender,
    Shape,
    Tables,
)
from quadwalk.methods.quad.attribution import attribute, related_to
from quadwalk.methods.quad.blend import BLEND_SHAPES, MAIN, OTHER, Blend
from quadwalk.methods.quad.cleaning import cleaned
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.demand import DEMAND_SHAPES
from quadwalk.methods.quad.layout import QuadLayout
from quadwalk.methods.quad.odd_times import OddTimes
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.related.alternatives import Alternatives
from quadwalk.methods.quad.related.companions import BASKET_SHAPES, Companions, fit_baskets
from quadwalk.methods.quad.routes import Popularity, ThroughUsers
from quadwalk.methods.quad.scoring import Scorer
from quadwalk.methods.quad.settings import QuadSettings
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.ratings import RATING_SHAPES, fit_ratings, predict_ratings
from quadwalk.methods.relations import Relation
from quadwalk.methods.trends import fit_trends


class Quad(Recommender[QuadSettings]):
    name = "quad"
    settings_type = QuadSettings

    @classmethod
    def shapes_for(cls, layout: Mapping[str, Any]) -> dict[str, Shape]:
        others = BLEND_SHAPES | DEMAND_SHAPES | RATING_SHAPES | BASKET_SHAPES | TREND_SHAPES
        return QuadLayout.from_json(layout).shapes | others

    @classmethod
    def fit(
        cls,
        graph: Graph,
        settings: QuadSettings,
        context_of: Callable[[Graph, Traits], FitContext] = FitContext.of,
        previous: Tables | None = None,
    ) -> Self:
        from quadwalk.methods.quad.fitting import fit_quad

        odd_times = OddTimes.of(graph)
        graph = cleaned(odd_times.cleared_graph(graph))
        traits = Traits.of(graph, settings.aim, odd_times)
        with serial_blas(), alongside(partial(fit_ratings, graph)) as ratings:
            tables, facts, layout = fit_quad(graph, traits, settings, context_of, previous or {})
            tables |= fit_baskets(graph, traits.dislike) | fit_trends(graph)
            return cls(settings, graph.catalogue, tables | ratings(), facts, layout.to_json())

    @classmethod
    def refit(cls, graph: Graph, previous: Self) -> Self:
        return cls.fit(graph, previous.settings, previous=previous.tables)

    def with_items(self, changed: np.ndarray) -> Self:
        with serial_blas():
            return replace(self, tables=self.tables | self.pipeline.with_items(changed))

    def user_features(self, attributes: pl.DataFrame) -> Sparse:
        return self.pipeline.user_features(attributes)

    @cached_property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.catalogue, QuadLayout.from_json(self.layout), self.tables)

    @cached_property
    def _scorers(self) -> dict[bool | None, Scorer]:
        """By `Criteria.repeats`."""
        pipeline, usual = self.pipeline, self.catalogue.repeats
        names = pipeline.layout.signals, pipeline.signals.names

        def scorer(repeats: bool, which: str) -> Scorer:
            blend = Blend.from_tables(self.tables, which, *names)
            return Scorer(
                pipeline.with_repeats(repeats), blend, self.popularity, self.by_popularity
            )

        main = scorer(usual, MAIN)
        other = scorer(not usual, OTHER if f"{OTHER}/weights" in self.tables else MAIN)
        return {None: main, usual: main, not usual: other}

    @property
    def popularity(self) -> np.ndarray:
        return self.tables.get("demand", self.catalogue.popularity)

    def rank(self, histories: Histories, k: int, criteria: Criteria) -> Sparse:
        return self._scorers[criteria.repeats].rank(histories, k, criteria)

    def explain(self, history: Histories, items: np.ndarray, criteria: Criteria) -> Parts:
        parts = attribute(self._scorers[criteria.repeats], history, items, criteria)
        own = history.links.indices
        if (related := related_to(self.tables, own, items)) is None:
            return parts
        return replace(parts, related=related | np.isin(own, criteria.viewing))

    @cached_property
    def companions(self) -> Companions:
        return Companions(Alternatives(self.catalogue, self.tables))

    def similar(self, items: np.ndarray, k: int, criteria: Criteria) -> Sparse:
        return self.companions.alternatives.top_k(items, k, criteria)

    def explain_similar(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        return self.companions.alternatives.explain(items, found)

    def together(
        self, items: np.ndarray, k: int, criteria: Criteria, history: Histories | None = None
    ) -> Sparse:
        return self.companions.top_k(items, k, criteria, history)

    def explain_together(self, items: np.ndarray, found: np.ndarray) -> list[Relation]:
        return self.companions.explain(items, found)

    def predict(self, histories: Histories, asked: Sparse) -> np.ndarray:
        return predict_ratings(self.tables, self.catalogue, histories, asked)

    def profile(self, histories: Histories) -> Sparse:
        return self.catalogue.mix(self.catalogue.tastes(histories))

    def check(self) -> None:
        routes = self.pipeline.routes
        needed = RATING_SHAPES if self.catalogue.scale else ()
        if missing := set(needed) - set(self.tables):
            raise ValueError(f"{min(missing)} is missing")
        if not {ThroughUsers.name, Popularity.name} <= set(routes):
            raise ValueError("an essential route is missing")
        for route in routes.values():
            route.check()
        _ = self._scorers  # matches the blend's signals to the routes'
