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
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.context import FitContext, count_events, traits_of
from quadwalk.methods.quad.exam import Exam, results
from quadwalk.methods.quad.holdout import choose_holdout, rounds
from quadwalk.methods.quad.lessons import Lesson, study
from quadwalk.methods.quad.routes import ROUTES
from quadwalk.methods.quad.starts import Traits
from quadwalk.methods.quad.survey import Survey
from quadwalk.methods.quad.training import train
from quadwalk.progress import log

_ENOUGH_LESSONS, _NEARLY_ALL = 300, 0.997


def fit_quad(
    graph: Graph, holdout: str, without: Iterable[str], lay: Callable[[Graph, Traits], FitContext]
) -> tuple[Tables, dict[str, Any]]:
    traits = traits_of(graph)
    if holdout in {"last", "date"} and not traits.timed:
        raise QuadwalkError(f"holdout={holdout} needs times that order the users' events")
    holdout = choose_holdout(graph, traits) if holdout == "auto" else holdout
    pending = list(rounds(graph, holdout))
    # On large data the hold-out is a trifle, and the routes built without it serve as they are.
    trifling = bool(pending) and count_events(pending[0].graph) > _NEARLY_ALL * count_events(graph)

    names: list[str] = []
    lessons: list[Lesson] = []
    exams: list[Exam] = []

    def build(context: FitContext) -> Survey:
        if not names:
            suited = (name for name, route in ROUTES.items() if route.suits(context, holdout))
            names.extend(name for name in suited if name not in without)
        return Survey.build(context, names)

    trial, fixed = None, None
    while pending:
        cuts = pending[0].cuts
        trial = build(lay(pending.pop(0).graph, traits))  # frees the copy of the events early
        fixed = fixed or _fixed_blend(trial, graph)
        for cut in cuts:
            learned_from, scored_on = study(trial, fixed, cut)
            lessons, exams = lessons + learned_from, exams + scored_on

    reused = replace(trial, catalogue=graph.catalogue) if trial and trifling else None
    earlier = _dense(trial.tables) if trial else {}
    del trial  # its sparse tables are as large as the final ones

    def build_final() -> Survey:
        return reused or build(replace(lay(graph, traits), earlier=earlier))

    enough = sum(len(lesson.sizes) for lesson in lessons) >= _ENOUGH_LESSONS
    if fixed and enough:
        with alongside(partial(train, fixed, lessons)) as learning:
            final = build_final()
            blend = learning()
    else:
        log.info("There is too little data to learn from, so the routes get fixed weights.")
        final = build_final()
        blend = _fixed_blend(final, graph)
    shares, scores = results(final, blend, exams)
    facts = {
        "histories": traits._asdict(),
        "routes": shares,
        "hold-out": {"kind": holdout, "weights": "learned" if enough else "fixed", **scores},
    }
    return final.tables | blend._asdict(), facts


def _dense(tables: Tables) -> Tables:
    return {name: table for name, table in tables.items() if isinstance(table, np.ndarray)}


def _fixed_blend(survey: Survey, graph: Graph) -> Blend:
    active = np.flatnonzero(np.diff(graph.events.indptr))
    histories = graph.histories(active[np.argsort(graph.user_hashes[active])[:256]])
    query = survey.prepare(histories, graph.catalogue.excluded(histories))
    return Blend.fixed(survey.measure(query, survey.candidates(query)), survey.trust)
