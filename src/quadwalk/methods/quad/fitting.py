"""Fitting `quad`: try the routes on a hold-out, learn their blend, build them on everything."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.graph import Graph
from quadwalk.kernels.threads import alongside
from quadwalk.methods.base import Tables
from quadwalk.methods.quad.blend import Blend, typical_scales
from quadwalk.methods.quad.ground import Ground, count_events, traits_of
from quadwalk.methods.quad.holdout import choose_holdout, rounds
from quadwalk.methods.quad.lessons import LIST_LENGTH, Batch, lessons_and_exam, ndcg
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.starts import Traits
from quadwalk.methods.quad.survey import Survey
from quadwalk.methods.quad.training import train
from quadwalk.progress import log

_ENOUGH_LESSONS, _NEARLY_ALL = 300, 0.997


def fit_quad(
    graph: Graph, holdout: str, without: Iterable[str], lay: Callable[[Graph, Traits], Ground]
) -> tuple[Tables, dict[str, Any]]:
    traits = traits_of(graph)
    if holdout in {"last", "date"} and not traits.timed:
        raise QuadwalkError(f"holdout={holdout} needs times that order the users' events")
    holdout = choose_holdout(graph, traits) if holdout == "auto" else holdout
    pending = list(rounds(graph, holdout))
    # On large data the hold-out is a trifle, and the routes built without it serve as they are.
    trifling = bool(pending) and count_events(pending[0].graph) > _NEARLY_ALL * count_events(graph)

    names: list[str] = []
    lessons: list[Batch] = []
    exam: list[Batch] = []

    def build(ground: Ground) -> Survey:
        if not names:
            suited = (name for name, route in ROUTES.items() if route.suits(ground, holdout))
            names.extend(name for name in suited if name not in without)
        return Survey.build(ground, names)

    trial = None
    while pending:
        cuts = pending[0].cuts
        trial = build(lay(pending.pop(0).graph, traits))  # frees the copy of the events early
        for cut in cuts:
            learned_from, scored_on = lessons_and_exam(trial, cut)
            lessons, exam = lessons + learned_from, exam + scored_on

    def build_final() -> Survey:
        if trial and trifling:
            return replace(trial, catalogue=graph.catalogue)
        return build(replace(lay(graph, traits), earlier=trial.tables if trial else {}))

    enough = sum(len(batch.sizes) for batch in lessons) >= _ENOUGH_LESSONS
    if trial and enough:
        with alongside(partial(train, trial.trust, lessons)) as learning:
            final = build_final()
            blend = learning()
    else:
        log.info("There is too little data to learn from, so the routes get fixed weights.")
        final = build_final()
        blend = _fixed_blend(final, graph)
    for batch in exam:
        blend.squash(batch.signals)
    facts = {
        "histories": traits._asdict(),
        "routes": _route_weights(final, blend, exam),
        "hold-out": {
            "kind": holdout,
            "weights": "learned" if enough else "fixed",
            **_scores(blend, exam),
        },
    }
    return final.tables | blend._asdict(), facts


def _fixed_blend(survey: Survey, graph: Graph) -> Blend:
    histories = graph.histories(np.argsort(graph.user_hashes)[:256])
    query = survey.prepare(histories, graph.catalogue.banned(histories))
    return Blend.fixed(
        typical_scales([survey.measure(query, survey.candidates(query))]), survey.trust
    )


def _scores(blend: Blend, exam: list[Batch]) -> dict[str, Any]:
    """NDCG of the blend and of popularity, on held-out users that the blend did not learn from."""
    if not exam:
        return {}
    ours, popular = [], []
    for batch in exam:
        best = np.argsort(-blend.chances(batch.signals, batch.sizes), axis=1)[:, :LIST_LENGTH]
        ours.append(ndcg(np.take_along_axis(batch.hits, best, axis=1), batch.wanted))
        popular.append(ndcg(batch.popular_hits, batch.wanted))
    return {
        "lists scored": sum(map(len, ours)),
        f"ndcg@{LIST_LENGTH} of quad": float(np.concatenate(ours).mean()),
        f"ndcg@{LIST_LENGTH} of popular": float(np.concatenate(popular).mean()),
    }


def _route_weights(survey: Survey, blend: Blend, exam: list[Batch]) -> dict[str, float]:
    """Each route's share of what sets a user's candidates apart."""
    weights = np.array([survey.trust[rows].sum() for rows in survey.rows.values()], float)
    pools = [
        signals[:, :size]
        for batch in exam[:2]
        for signals, size in zip(batch.signals, batch.sizes, strict=True)
        if size > 1
    ]
    if pools:
        parts = np.hstack(
            [blend.attribute(pool, pool.mean(axis=1, keepdims=True)) for pool in pools]
        )
        weights = np.array(
            [np.abs(parts[rows].sum(axis=0)).mean() for rows in survey.rows.values()]
        )
    return dict(zip(survey.names, (weights / (weights.sum() or 1)).round(3).tolist(), strict=True))
