"""Examples for the blend: held-out users' candidates, and which of them came true."""

from typing import NamedTuple

import numpy as np

from quadwalk.graph import Histories
from quadwalk.kernels.lists import top_up
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import on_themselves
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel
from quadwalk.methods.quad.ground import among
from quadwalk.methods.quad.holdout import Cut
from quadwalk.methods.quad.starts import Query, scatter
from quadwalk.methods.quad.survey import Survey
from quadwalk.progress import track

LIST_LENGTH = 10
_BATCH_USERS = 48
_EXAM_EVERY = 10  # one batch of users in so many is kept back to score the blend
_BRIEF_EVERY, _BRIEF_LENGTH = 8, 3


class Batch(NamedTuple):
    signals: np.ndarray  # users by signals by places
    sizes: np.ndarray  # how many places each user has
    hits: np.ndarray  # users by places
    wanted: np.ndarray  # how many items each user had held out
    popular_hits: np.ndarray  # users by the places of a list of popular items
    brief: bool = False  # whether the histories were cut short

    def only(self, users: np.ndarray) -> "Batch":
        return self if users.all() else Batch(*(column[users] for column in self[:-1]))


def lessons_and_exam(survey: Survey, cut: Cut) -> tuple[list[Batch], list[Batch]]:
    size, lengths = survey.catalogue.size, np.diff(cut.before.indptr)
    usable = np.flatnonzero((np.diff(cut.after.indptr) > 0) & (lengths > 0))
    lots = cut.lots[usable]
    # Users fall into batches by lot, so one more user changes one batch only.
    count = _EXAM_EVERY * round(
        1.5 ** round(np.log(max(len(usable) / _BATCH_USERS / _EXAM_EVERY, 1)) / np.log(1.5))
    )
    groups = [usable[(lots * count).astype(int) == number] for number in range(count)]
    # Visitors bring baskets of an item or two. If few stored users are like that, cut some short.
    lacks_brief = np.sum(lengths[usable] <= _BRIEF_LENGTH) < len(usable) / 20
    jobs = [(number, False) for number in range(count)]
    jobs += [
        (number, True)
        for number in range(1, count, _BRIEF_EVERY)
        if lacks_brief and number % _EXAM_EVERY
    ]

    def study(job: tuple[int, bool]) -> Batch:
        number, brief = job
        histories = cut.before.take(groups[number]).histories(size)
        banned = survey.catalogue.banned(histories)
        truth = cut.after.take(groups[number]).histories(size).links
        truth = truth.where(~among(truth.rows, truth.indices, banned))
        query = survey.prepare(_cut_short(histories, survey) if brief else histories, banned)
        return _batch(survey, query, truth, to_learn=number % _EXAM_EVERY > 0)

    lessons: list[Batch] = []
    exam: list[Batch] = []
    for (number, brief), batch in zip(
        jobs, track(in_parallel(study, jobs), "Trying routes", len(jobs)), strict=True
    ):
        if len(batch.sizes):
            (lessons if number % _EXAM_EVERY else exam).append(batch._replace(brief=brief))
    return lessons, exam


def _batch(survey: Survey, query: Query, truth: Sparse, to_learn: bool) -> Batch:
    pool = survey.candidates(query)
    found = np.zeros((truth.height, 1, pool.items.shape[1]), np.float32)
    on_themselves(truth, np.ones((len(truth.indices), 1), np.float32), pool, found, 0)
    hits = found[:, 0] > 0
    telling = (hits.sum(axis=1) if to_learn else truth.lengths) > 0
    pool.sizes[~telling] = 0  # spares measuring them
    popular_hits = np.zeros((truth.height, LIST_LENGTH), np.bool_)
    if not to_learn:
        nothing = Sparse.empty(truth.height, truth.width)
        popular = top_up(nothing, survey.catalogue.by_popularity, query.banned, LIST_LENGTH)
        popular_hits[popular.rows, popular.places] = among(popular.rows, popular.indices, truth)
    signals = survey.measure(query, pool)
    return Batch(signals, pool.sizes, hits, truth.lengths, popular_hits).only(telling)


def _cut_short(histories: Histories, survey: Survey) -> Histories:
    events = histories.events
    rows = Sparse.ones(events.indptr, events.item, 0)
    when = events.time if survey.traits.timed else scatter(events.item + (rows.rows << 32))
    kept = np.empty(len(events.item), np.bool_)
    kept[newest_first(events.indptr, when)[0]] = rows.places <= rows.rows % _BRIEF_LENGTH
    return events.where(kept).histories(survey.catalogue.size)


def ndcg(hits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each user, given which places of their list came true."""
    gains = 1 / np.log2(np.arange(LIST_LENGTH) + 2)
    return hits @ gains / gains.cumsum()[np.minimum(wanted, LIST_LENGTH) - 1]
