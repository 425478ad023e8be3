"""Training data for the blend: held-out users' candidates, and which of them came true."""

from collections import defaultdict
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.network import pack
from quadwalk.kernels.pools import Pool
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import in_rows
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel, spans
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.holdout import HoldoutSplit
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.sampling import hash_fraction
from quadwalk.methods.quad.simulation import Simulation
from quadwalk.methods.quad.validation import ValidationBatch, popular_ndcg
from quadwalk.progress import track

_BATCH_USERS = 48  # fewer give more steps of training, and noisier ones
_VALIDATION_EVERY = 10  # one batch in so many scores the blend instead of training it
# One batch in so many is repeated with histories this short, at a small cost to long ones.
_SHORT_EVERY, _SHORT_LENGTH = 8, 3
_COMPARED = 20  # batches of a split on which the fixed blend is scored too
_ENOUGH_SHORT = 0.05  # the share of short histories at which none need be made
# Batches measured in one job, unless that leaves too few jobs for the threads. More spare calls.
_JOB_BATCHES, _MIN_JOBS = 10, 16
# Training sees one miss in so many, unless that leaves under so many for each hit. Fewer are
# quicker and noisier. A pool's first candidates all stay, as a second hop starts from them.
_ONE_MISS_IN, _MISSES_A_HIT, _KEPT_FIRST = 4, 15, 32
_GOLDEN_RATIO = np.uint32(0x9E3779B9)  # its multiples spread evenly over 32 bits


class TrainingBatch(NamedTuple):
    """Some users whose pools hold a hit."""

    truncated: bool  # whether the histories were cut short
    signals: np.ndarray  # (n_users, n_signals, n_candidates), squashed and packed
    sizes: np.ndarray  # (n_users,): candidates
    hits: np.ndarray  # (n_users, n_candidates) bool
    stands_for: np.ndarray  # (n_users, n_candidates): how many misses, if they were sampled
    targets: np.ndarray  # (n_users,): held-out items


class Batches(NamedTuple):
    training: list[TrainingBatch]
    validation: list[ValidationBatch]
    fixed_gains: list[np.ndarray]  # users' NDCG under the fixed blend, less that of popular items


class _Use(NamedTuple):
    """What becomes of a group of users."""

    part: int | None = None  # of the catalogue, whose items pass for new
    trains: bool = True
    scored: bool = False  # whether their whole pools are kept, to score a blend on
    truncated: bool = False
    only_new: bool = False


def make_batches(
    pipeline: Pipeline,
    blend: Blend,
    split: HoldoutSplit,
    simulation: Simulation,
    user_attributes: pl.DataFrame,
) -> Batches:
    """`blend` is the fixed one, which also squashes the signals."""
    size, traits = pipeline.catalogue.size, pipeline.layout.traits

    def measure(job: tuple[_Use, list[np.ndarray]]) -> Batches:
        use, groups = job
        own = pipeline if use.part is None else simulation.pipelines[use.part]
        users = np.concatenate(groups)
        histories = split.before.take(users).histories(size)
        excluded = pipeline.catalogue.excluded(histories)
        targets = _targets(split.after.take(users).histories(size), excluded, traits.dislike)
        if use.truncated:
            histories = _cut_short(histories, traits.timed, split.fractions[users])
        features = features_of(pipeline, user_attributes, split.users[users])
        query = own.prepare(histories, excluded, (), features)
        if own.simulated is not None:  # nobody has had a new item, so none is bought again
            had = histories.links.where(own.simulated[histories.links.indices])
            query.excluded = excluded.plus(had)
        pool = own.candidates(query, use.only_new)
        hits = in_rows(pool, targets)
        has_hit = np.count_nonzero(hits, axis=1) > 0
        pool.sizes[~has_hit] = 0  # spares measuring them
        stands_for = np.ones(hits.shape, np.float32)
        if not use.scored:
            pool, hits, stands_for = _with_fewer_misses(pool, hits, split.fractions[users])
        signals = blend.squash(own.signals.measure(query, pool, use.only_new))
        made, labels = Batches([], [], []), (pool.sizes, hits, stands_for, targets.lengths)
        for start, stop in pairwise(accumulate(map(len, groups), initial=0)):
            if use.trains and len(kept := start + np.flatnonzero(has_hit[start:stop])):
                own_labels = (each[kept] for each in labels)
                made.training.append(TrainingBatch(use.truncated, pack(signals, kept), *own_labels))
        if use.scored:
            popular, held = popular_ndcg(pipeline.catalogue, excluded, targets), targets.lengths > 0
            parts = pool.sizes, hits, targets.lengths, popular
            scored = ValidationBatch(signals[pool.sizes > 0], *(part[held] for part in parts))
            made.validation.extend([scored] * (not use.trains))
            made.fixed_gains.append(scored.ndcg(blend) - scored.popular)
        return made

    jobs = _jobs(split, simulation)
    made = list(track(in_parallel(measure, jobs), "Trying routes", len(jobs)))
    return Batches(
        *([each for part in parts for each in part] for parts in zip(*made, strict=True))
    )


def _jobs(split: HoldoutSplit, simulation: Simulation) -> list[tuple[_Use, list[np.ndarray]]]:
    """Groups of users, each of which makes a batch. Those with one use are measured together."""
    lengths = np.diff(split.before.indptr)
    usable = np.flatnonzero((np.diff(split.after.indptr) > 0) & (lengths > 0))
    # Users go to batches by hash, and the count moves in large steps, so that one more user
    # changes one batch only.
    count = _VALIDATION_EVERY * round(
        1.5 ** round(np.log(max(len(usable) / _BATCH_USERS / _VALIDATION_EVERY, 1)) / np.log(1.5))
    )
    numbers = (split.fractions[usable] * count).astype(int)
    # Visitors bring an item or two. If few stored users are like that, cut some short.
    lacks_short = np.sum(lengths[usable] <= _SHORT_LENGTH) < len(usable) * _ENOUGH_SHORT
    mixed, of_new = simulation.assign([n for n in range(count) if n % _VALIDATION_EVERY])
    by_use = defaultdict(list)
    for number in range(count):
        part, trains = mixed.get(number), number % _VALIDATION_EVERY > 0
        uses = [_Use(part, trains, scored=not trains or (part is None and number < _COMPARED))]
        if number in of_new:
            uses.append(_Use(of_new[number], only_new=True))
        if lacks_short and trains and number % _SHORT_EVERY == 1:
            uses.append(_Use(part, truncated=True))
        for use in uses:
            by_use[use].append(usable[numbers == number])
    together = min(_JOB_BATCHES, 1 + count // _MIN_JOBS)
    return [
        (use, groups[slice(*span)])
        for use, groups in by_use.items()
        for span in spans(len(groups), together)
    ]


def _targets(after: Histories, excluded: Sparse, dislike: float | None) -> Sparse:
    targets = after.links if dislike is None else after.links.where(~(after.rating <= dislike))
    return targets.where(~excluded.contains(targets.rows, targets.indices))


def _with_fewer_misses(
    pool: Pool, hits: np.ndarray, fractions: np.ndarray
) -> tuple[Pool, np.ndarray, np.ndarray]:
    """The pool with a sample of its misses, its hits, and how many each candidate stands for."""
    one_in = (pool.sizes // (_MISSES_A_HIT * hits.sum(axis=1) + 1)).clip(1, _ONE_MISS_IN)
    is_first = np.arange(hits.shape[1]) < _KEPT_FIRST
    stands_for = np.where(is_first, 1, one_in[:, None]).astype(np.uint32)
    draws = (pool.items + (fractions * 2**32).astype(np.uint32)[:, None]) * _GOLDEN_RATIO
    keep = (hits | (draws <= np.uint32(2**32 - 1) // stands_for)) & pool.filled
    sizes = np.count_nonzero(keep, axis=1)
    width = max(sizes.max(initial=0), _KEPT_FIRST)
    fewer = Pool(np.zeros((len(sizes), width + -width % LANES), np.uint32), sizes)
    kept, filled = keep.nonzero(), fewer.filled
    labels = np.zeros(filled.shape, np.bool_), np.ones(filled.shape, np.float32)
    fewer.items[filled], labels[0][filled] = pool.items[kept], hits[kept]
    labels[1][filled] = stands_for[kept]
    return fewer, *labels


def features_of(pipeline: Pipeline, user_attributes: pl.DataFrame, rows: np.ndarray) -> Sparse:
    """The features of these rows of the graph. A guest's basket has none."""
    if not user_attributes.width:
        return Sparse.empty(len(rows), 0)
    named = pl.Series(rows).set(pl.Series(rows >= len(user_attributes)), None)
    return pipeline.user_features(user_attributes.select(pl.all().gather(named)))


def _cut_short(histories: Histories, timed: bool, fractions: np.ndarray) -> Histories:
    """Each user's newest 1 to _SHORT_LENGTH events."""
    events = histories.events
    rows = Sparse.ones(events.indptr, events.item, 0)
    seeds = (fractions * 2**30).astype(np.int64)
    lengths = seeds % _SHORT_LENGTH
    when = events.time if timed else hash_fraction(events.item + (seeds[rows.rows] << 32))
    kept = np.empty(len(events.item), np.bool_)
    kept[newest_first(events.indptr, when)[0]] = rows.positions <= lengths[rows.rows]
    return events.where(kept).histories(histories.links.width)
