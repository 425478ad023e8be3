"""Examples for the blend: held-out users' candidates, and which of them came true."""

from typing import NamedTuple

import numpy as np

from quadwalk.data.interactions import Histories
from quadwalk.kernels.network import pack
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import on_themselves
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.context import among
from quadwalk.methods.quad.exam import Exam, popular_scores
from quadwalk.methods.quad.holdout import Cut
from quadwalk.methods.quad.starts import scatter
from quadwalk.methods.quad.survey import Survey
from quadwalk.progress import track

_BATCH_USERS = 48
_EXAM_EVERY = 10  # one batch of users in so many is kept back to score the blend
_BRIEF_EVERY, _BRIEF_LENGTH = 8, 3


class Lesson(NamedTuple):
    """Some users whose pools hold a hit."""

    signals: np.ndarray  # users by signals by places, squashed and packed
    sizes: np.ndarray  # how many places each user has
    hits: np.ndarray  # users by places
    wanted: np.ndarray  # how many items each user had held out
    brief: bool  # whether the histories were cut short


def study(survey: Survey, blend: Blend, cut: Cut) -> tuple[list[Lesson], list[Exam]]:
    """`blend` only squashes the lessons."""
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

    def batch(job: tuple[int, bool]) -> Lesson | Exam:
        number, brief = job
        histories = cut.before.take(groups[number]).histories(size)
        excluded = survey.catalogue.excluded(histories)
        truth = cut.after.take(groups[number]).histories(size).links
        truth = truth.where(~among(truth.rows, truth.indices, excluded))
        query = survey.prepare(_cut_short(histories, survey) if brief else histories, excluded)
        pool = survey.candidates(query)
        hits = _hits(pool, truth)
        kept = np.flatnonzero(hits.any(axis=1))
        pool.sizes[~hits.any(axis=1)] = 0  # spares measuring them
        signals = survey.measure(query, pool)
        about = pool.sizes[kept], hits[kept], truth.lengths[kept]
        if number % _EXAM_EVERY:
            return Lesson(pack(blend.squash(signals), kept), *about, brief)
        return Exam(signals[kept], *about, popular_scores(survey.catalogue, excluded, truth))

    batches = list(track(in_parallel(batch, jobs), "Trying routes", len(jobs)))
    lessons = [each for each in batches if isinstance(each, Lesson) and len(each.sizes)]
    return lessons, [each for each in batches if isinstance(each, Exam)]


def _hits(pool: Pool, truth: Sparse) -> np.ndarray:
    """What `among` would say of the candidates, in a tenth of its time."""
    found = np.zeros((truth.height, 1, pool.items.shape[1]), np.float32)
    on_themselves(truth, np.ones((len(truth.indices), 1), np.float32), pool, found, 0)
    return found[:, 0] > 0


def _cut_short(histories: Histories, survey: Survey) -> Histories:
    events = histories.events
    rows = Sparse.ones(events.indptr, events.item, 0)
    when = events.time if survey.traits.timed else scatter(events.item + (rows.rows << 32))
    kept = np.empty(len(events.item), np.bool_)
    kept[newest_first(events.indptr, when)[0]] = rows.places <= rows.rows % _BRIEF_LENGTH
    return events.where(kept).histories(survey.catalogue.size)
