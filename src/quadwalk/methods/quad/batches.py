"""Training data for the blend: held-out users' candidates, and which of them came true."""

from typing import NamedTuple

import numpy as np
import polars as pl

from quadwalk.data.interactions import Histories
from quadwalk.kernels.network import pack
from quadwalk.kernels.sequences import newest_first
from quadwalk.kernels.signals import in_rows
from quadwalk.kernels.sparse import Sparse
from quadwalk.kernels.threads import in_parallel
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


class TrainingBatch(NamedTuple):
    """Some users whose pools hold a hit."""

    signals: np.ndarray  # (n_users, n_signals, n_candidates), squashed and packed
    sizes: np.ndarray  # (n_users,): candidates
    hits: np.ndarray  # (n_users, n_candidates) bool
    targets: np.ndarray  # (n_users,): held-out items
    truncated: bool  # whether the histories were cut short


class Batches(NamedTuple):
    training: list[TrainingBatch]
    validation: list[ValidationBatch]
    fixed_gains: list[np.ndarray]  # users' NDCG under the fixed blend, less that of popular items


class _Job(NamedTuple):
    number: int  # of the group of users
    pipeline: Pipeline  # in which some items may pass for new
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
    size, lengths = pipeline.catalogue.size, np.diff(split.before.indptr)
    usable = np.flatnonzero((np.diff(split.after.indptr) > 0) & (lengths > 0))
    fractions = split.fractions[usable]
    # Users go to batches by hash, and the count moves in large steps, so that one more user
    # changes one batch only.
    count = _VALIDATION_EVERY * round(
        1.5 ** round(np.log(max(len(usable) / _BATCH_USERS / _VALIDATION_EVERY, 1)) / np.log(1.5))
    )
    groups = [usable[(fractions * count).astype(int) == number] for number in range(count)]
    # Visitors bring an item or two. If few stored users are like that, cut some short.
    lacks_short = np.sum(lengths[usable] <= _SHORT_LENGTH) < len(usable) * _ENOUGH_SHORT
    trained = [number for number in range(count) if number % _VALIDATION_EVERY]
    mixed, of_new = simulation.assign(trained)
    jobs = [_Job(number, mixed.get(number, pipeline)) for number in range(count)]
    jobs += [_Job(number, own, only_new=True) for number, own in of_new.items()]
    if lacks_short:
        short = [number for number in trained if number % _SHORT_EVERY == 1]
        jobs += [_Job(number, mixed.get(number, pipeline), truncated=True) for number in short]

    def batch(job: _Job) -> tuple[TrainingBatch | None, ValidationBatch | None]:
        number, own, truncated, only_new = job
        histories = split.before.take(groups[number]).histories(size)
        excluded = pipeline.catalogue.excluded(histories)
        after = split.after.take(groups[number]).histories(size)
        targets = after.links
        if (dislike := pipeline.layout.traits.dislike) is not None:
            targets = targets.where(~(after.rating <= dislike))
        targets = targets.where(~excluded.contains(targets.rows, targets.indices))
        if truncated:
            histories = _cut_short(histories, pipeline.layout.traits.timed)
        features = features_of(pipeline, user_attributes, split.users[groups[number]])
        query = own.prepare(histories, excluded, (), features)
        if own.simulated is not None:  # nobody has had a new item, so none is bought again
            had = histories.links.where(own.simulated[histories.links.indices])
            query.excluded = excluded.plus(had)
        pool = own.candidates(query, only_new)
        hits = in_rows(pool, targets)
        kept = np.flatnonzero(hits.any(axis=1))
        pool.sizes[~hits.any(axis=1)] = 0  # spares measuring them
        signals = blend.squash(own.signals.measure(query, pool, only_new))
        held, training = targets.lengths > 0, None
        if number % _VALIDATION_EVERY:
            labels = pool.sizes[kept], hits[kept], targets.lengths[kept]
            training = TrainingBatch(pack(signals, kept), *labels, truncated)
            if truncated or own is not pipeline or number >= _COMPARED:
                return training, None
        popular = popular_ndcg(pipeline.catalogue, excluded, targets)
        parts = signals, pool.sizes, hits, targets.lengths, popular
        return training, ValidationBatch(*(part[held] for part in parts))

    batches = list(track(in_parallel(batch, jobs), "Trying routes", len(jobs)))
    return Batches(
        [training for training, _ in batches if training and len(training.sizes)],
        [scored for training, scored in batches if scored and not training],
        [scored.ndcg(blend) - scored.popular for _, scored in batches if scored],
    )


def features_of(pipeline: Pipeline, user_attributes: pl.DataFrame, rows: np.ndarray) -> Sparse:
    """The features of these rows of the graph. A guest's basket has none."""
    if not user_attributes.width:
        return Sparse.empty(len(rows), 0)
    named = pl.Series(rows).set(pl.Series(rows >= len(user_attributes)), None)
    return pipeline.user_features(user_attributes.select(pl.all().gather(named)))


def _cut_short(histories: Histories, timed: bool) -> Histories:
    """Each user's newest 1 to _SHORT_LENGTH events."""
    events = histories.events
    rows = Sparse.ones(events.indptr, events.item, 0)
    when = events.time if timed else hash_fraction(events.item + (rows.rows << 32))
    kept = np.empty(len(events.item), np.bool_)
    kept[newest_first(events.indptr, when)[0]] = rows.positions <= rows.rows % _SHORT_LENGTH
    return events.where(kept).histories(histories.links.width)
