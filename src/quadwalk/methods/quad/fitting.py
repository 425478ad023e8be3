"""Fitting `quad`: build the routes without a hold-out, train the blend on it, build them again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.kernels.threads import alongside, in_parallel
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.batches import TrainingBatch, features_of, make_batches
from quadwalk.methods.quad.blend import MAIN, OTHER, Blend
from quadwalk.methods.quad.cleaning import count_events
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.demand import demand_table
from quadwalk.methods.quad.holdout import HoldoutSplit, hold_out
from quadwalk.methods.quad.layout import QuadLayout
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.settings import QuadSettings
from quadwalk.methods.quad.simulation import simulate_new_items
from quadwalk.methods.quad.training import train
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.quad.validation import (
    ValidationBatch,
    beats_popular,
    route_shares,
    validation_scores,
)
from quadwalk.progress import log

_MIN_TRAINING_USERS = 200  # with fewer, fixed weights beat learned ones
# On this many events, skip the final build when this share of them was not held out.
_LARGE, _SKIP_REBUILD = 1_000_000, 0.997
_SCALE_USERS = 256  # whose signals set the blend's scales


class Fitted(NamedTuple):
    tables: Tables
    facts: dict[str, Any]
    layout: QuadLayout


def fit_quad(
    graph: Graph,
    traits: Traits,
    settings: QuadSettings,
    context_of: Callable[[Graph, Traits], FitContext],
    previous: Tables,
) -> Fitted:
    """`previous` are an earlier model's tables, from which embeddings are reused."""
    holdout: str = settings.holdout
    if holdout in {"last", "date"} and not traits.timed:
        raise QuadwalkError(f"holdout={holdout} needs times that order the users' events")
    holdout, folds = hold_out(graph, traits, holdout)
    reuse = len(folds) == 1 and _hides_little(folds[0].graph, graph)
    trainers = {MAIN: _Trainer(graph, graph.repeats)}
    if traits.repeated:
        trainers[OTHER] = _Trainer(graph, not graph.repeats)
    splits = [fold.splits for fold in folds]
    contexts = {number: context_of(fold.graph, traits) for number, fold in enumerate(folds)}
    del folds  # on large data, each of these takes much memory
    names, static = _choose_routes(
        contexts.get(0) or context_of(graph, traits), settings, holdout, previous
    )
    learned = [name for name in names if ROUTES[name].learned]

    trial, reused = None, contexts[0] if reuse else None
    trials = in_parallel(lambda n: Pipeline.build(contexts.pop(n), learned, static), [*contexts])
    for trial, own in zip(trials, splits, strict=True):
        for trainer in trainers.values():
            trainer.add(trial, own, holdout)
    warm_start = trial.reusable if trial else {}
    trial = trial if reuse else None  # its tables are as large as the final ones

    with alongside(lambda: list(in_parallel(_Trainer.train, [*trainers.values()]))) as training:
        final = Pipeline.build(
            reused or context_of(graph, traits), names, trial or static, warm_start
        )
        tables = final.tables | demand_table(graph)
        trained = dict(zip(trainers, training(), strict=True))
    for which, trainer in trainers.items():
        tables |= (trained[which] or trainer.fixed_on(final)).to_tables(which)

    main, blend = trainers[MAIN], trained[MAIN]
    if not blend:
        log.info("There is too little data to learn from, so the routes get fixed weights.")
    blend = blend or main.fixed or main.fixed_on(final)
    personal = any(each.beats_popular(trained[which]) for which, each in trainers.items())
    if not personal:
        log.info("Histories foretold no more than popularity does, so lists follow popularity.")
    facts = {
        "histories": {name: getattr(traits, name) for name in ("timed", "graded", "baskets")},
        "routes": route_shares(final.signals, blend, main.validation),
        "hold-out": {
            "kind": holdout,
            "weights": "learned" if trained[MAIN] else "fixed",
            "personal": personal,
            **validation_scores(blend, main.validation),
        },
    }
    found = {"signals": final.signals.names, "traits": traits._replace(personal=personal)}
    return Fitted(tables, facts, final.layout.model_copy(update=found))


@dataclass
class _Trainer:
    """One blend's examples, for lists with or without the user's own items."""

    graph: Graph
    repeats: bool
    fixed: Blend | None = None  # its scales squash the examples
    training: list[TrainingBatch] = field(default_factory=list)
    validation: list[ValidationBatch] = field(default_factory=list)
    fixed_gains: list[np.ndarray] = field(default_factory=list)

    def fixed_on(self, pipeline: Pipeline) -> Blend:
        graph, pipeline = self.graph, pipeline.with_repeats(self.repeats)
        active = np.flatnonzero(np.diff(graph.events.indptr))
        users = active[np.argsort(graph.user_hashes[active])[:_SCALE_USERS]]
        histories = graph.histories(users)
        features = features_of(pipeline, graph.user_attributes, users)
        query = pipeline.prepare(histories, pipeline.catalogue.excluded(histories), (), features)
        signals = pipeline.signals.measure(query, pipeline.candidates(query))
        return Blend.fixed(signals, pipeline.signals.priors)

    def add(self, pipeline: Pipeline, splits: list[HoldoutSplit], holdout: str) -> None:
        pipeline = pipeline.with_repeats(self.repeats)
        self.fixed = self.fixed or self.fixed_on(pipeline)
        simulation = simulate_new_items(pipeline, self.graph, holdout)
        for split in splits:
            batches = make_batches(
                pipeline, self.fixed, split, simulation, self.graph.user_attributes
            )
            self.training += batches.training
            self.validation += batches.validation
            self.fixed_gains += batches.fixed_gains

    def train(self) -> Blend | None:
        """None if there is too little to learn from."""
        enough = sum(len(batch.sizes) for batch in self.training) >= _MIN_TRAINING_USERS
        return train(self.fixed, self.training) if self.fixed and enough else None

    def beats_popular(self, trained: Blend | None) -> bool:
        if not self.fixed:
            return True
        gains = np.concatenate([np.empty(0), *self.fixed_gains])
        return beats_popular(trained or self.fixed, gains, self.validation)


def _hides_little(left: Graph, graph: Graph) -> bool:
    events = count_events(graph)
    return events > _LARGE and count_events(left) > _SKIP_REBUILD * events


def _choose_routes(
    context: FitContext, settings: QuadSettings, holdout: str, previous: Tables
) -> tuple[list[str], Pipeline]:
    """The routes that suit the data, and those of them built that read no events."""
    context = replace(context, encoder=settings.encoder)
    wanted = (route for name, route in ROUTES.items() if name != settings.without)
    names = [route.name for route in wanted if route.suits(context, holdout)]
    static = [name for name in names if ROUTES[name].static]
    return names, Pipeline.build(context, static, warm_start=previous)
