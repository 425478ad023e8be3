"""Fitting `quad`: build the routes without a hold-out, train the blend on it, build them again."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.kernels.threads import alongside
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.batches import Batches, make_batches
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.cleaning import count_events
from quadwalk.methods.quad.context import FitContext
from quadwalk.methods.quad.demand import demand_table
from quadwalk.methods.quad.holdout import hold_out
from quadwalk.methods.quad.layout import QuadLayout
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.training import train
from quadwalk.methods.quad.traits import Traits
from quadwalk.methods.quad.validation import beats_popular, route_shares, validation_scores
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
    holdout: str,
    without: str,
    context_of: Callable[[Graph, Traits], FitContext],
) -> Fitted:
    if holdout in {"last", "date"} and not traits.timed:
        raise QuadwalkError(f"holdout={holdout} needs times that order the users' events")
    holdout, pending = hold_out(graph, traits, holdout)
    events = count_events(graph)
    reuse = (
        len(pending) == 1
        and events > _LARGE
        and count_events(pending[0].graph) > _SKIP_REBUILD * events
    )
    names: list[str] = []
    training, validation, fixed_gains = Batches([], [], [np.empty(0)])

    def build(context: FitContext, final: bool, base: Pipeline | None = None) -> Pipeline:
        if not names:
            suited = (name for name, route in ROUTES.items() if route.suits(context, holdout))
            names.extend(name for name in suited if name != without)
        return Pipeline.build(context, [n for n in names if final or ROUTES[n].learned], base)

    trial, fixed = None, None
    while pending:
        splits = pending[0].splits
        trial = build(context_of(pending.pop(0).graph, traits), False)  # frees its events early
        fixed = fixed or _fixed_blend(trial, graph)
        for split in splits:
            batches = make_batches(trial, fixed, split)
            training += batches.training
            validation += batches.validation
            fixed_gains += batches.fixed_gains
    reused = trial if trial and reuse else None
    warm_start = _dense(trial.tables) if trial else {}
    del trial  # its sparse tables are as large as the final ones

    def build_final() -> Pipeline:
        return build(replace(context_of(graph, traits), warm_start=warm_start), True, reused)

    enough = sum(len(batch.sizes) for batch in training) >= _MIN_TRAINING_USERS
    if fixed and enough:
        with alongside(partial(train, fixed, training)) as trained:
            final = build_final()
            blend = trained()
    else:
        log.info("There is too little data to learn from, so the routes get fixed weights.")
        final = build_final()
        blend = _fixed_blend(final, graph)
    personal = beats_popular(blend, np.concatenate(fixed_gains), validation)
    if not personal:
        log.info(
            "Histories foretold held-out events no better than popularity, so lists follow that."
        )
    scores = validation_scores(blend, validation)
    facts = {
        "histories": {name: getattr(traits, name) for name in ("timed", "graded", "baskets")},
        "routes": route_shares(final.signals, blend, validation),
        "hold-out": {
            "kind": holdout,
            "weights": "learned" if enough else "fixed",
            "personal": personal,
            **scores,
        },
    }
    tables = final.tables | blend.to_tables() | demand_table(graph)
    layout = final.layout.model_copy(
        update={"signals": final.signals.names, "traits": traits._replace(personal=personal)}
    )
    return Fitted(tables, facts, layout)


def _dense(tables: Tables) -> Tables:
    return {name: table for name, table in tables.items() if isinstance(table, np.ndarray)}


def _fixed_blend(pipeline: Pipeline, graph: Graph) -> Blend:
    active = np.flatnonzero(np.diff(graph.events.indptr))
    histories = graph.histories(active[np.argsort(graph.user_hashes[active])[:_SCALE_USERS]])
    query = pipeline.prepare(histories, graph.catalogue.excluded(histories))
    signals = pipeline.signals.measure(query, pipeline.candidates(query))
    return Blend.fixed(signals, pipeline.signals.priors)
