"""Learning the blend from lessons, by Adam on a listwise logistic loss."""

from collections.abc import Iterator

import numpy as np

from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.lessons import Batch

UNITS = 48
_BRIEF_WEIGHT = 0.2
_PASSES, _MOST_USERS_SEEN, _LEAST_STEPS = 10, 80_000, 60
_MOST_HITS_SEEN = 300_000
_RATE, _DECAY, _WARM_UP = 0.015, 0.1, 20

f32 = np.float32


def typical(lessons: list[Batch]) -> list[Batch]:
    """A few lessons from which to take the signals' usual sizes."""
    whole = [batch for batch in lessons if not batch.brief] or lessons
    return whole[:: 1 + len(whole) // 24]


def train(start: Blend, lessons: list[Batch]) -> Iterator[Blend]:
    """Ever better drafts from the fixed blend `start`. The lessons are squashed already."""
    sample = np.concatenate([batch.signals[:, :, ::4] for batch in typical(lessons)])
    mean, spread = sample.mean(axis=(0, 2), dtype=float), sample.std(axis=(0, 2), dtype=float)
    mean, unit = (
        mean.astype(f32),
        np.divide(1, spread, out=0 * spread, where=spread > 1e-3).astype(f32),
    )

    # One row a unit: its weights on standardised signals, its bias, its output.
    random, count = np.random.default_rng(0), len(mean)
    state = np.zeros((UNITS, count + 2), f32)
    state[:, :count] = random.standard_normal((UNITS, count)) * 0.5 / np.sqrt(count)
    state[:, -1] = random.standard_normal(UNITS) * 0.3 / np.sqrt(UNITS)
    state[0, :count], state[0, -1] = 0.3 * start.weights[0] * spread, 1

    def unpack(state: np.ndarray) -> Blend:
        weights = state[:, :count] * unit
        return Blend(start.scales, weights, state[:, -2] - weights @ mean, state[:, -1].copy())

    users = sum(len(batch.sizes) for batch in lessons)
    hits = sum(int(batch.hits.sum()) for batch in lessons)
    passes = min(_PASSES, _MOST_USERS_SEEN / users, _MOST_HITS_SEEN / hits)
    steps = max(_LEAST_STEPS, round(len(lessons) * passes))
    order = np.concatenate(
        [random.permutation(len(lessons)) for _ in range(steps // len(lessons) + 1)]
    )
    momentum, power, average = np.zeros_like(state), np.zeros_like(state), np.zeros_like(state)
    for step in range(1, steps + 1):
        by_weight, by_bias, by_output = _gradient(unpack(state), lessons[order[step - 1]])
        slope = np.column_stack([(by_weight - np.outer(by_bias, mean)) * unit, by_bias, by_output])
        momentum += 0.1 * (slope - momentum)
        power += 0.01 * (slope**2 - power)
        rate = _RATE * min(1, step / _WARM_UP) * (1 - 0.9 * step / steps)
        unbiased = momentum / (1 - 0.9**step) / (np.sqrt(power / (1 - 0.99**step)) + 1e-6)
        state -= rate * (unbiased + _DECAY * state)
        # The mean over the later steps is steadier than any one of them.
        average += (state - average) / max(step - steps // 2, 1)
        yield unpack(average)


def _gradient(blend: Blend, batch: Batch) -> tuple[np.ndarray, ...]:
    signals, hits = batch.signals, batch.hits
    hidden = blend.weights @ signals
    hidden += blend.biases[:, None]
    np.maximum(hidden[:, 1:], 0, out=hidden[:, 1:])
    logits = blend.outputs @ hidden
    logits[np.arange(hits.shape[1]) >= batch.sizes[:, None]] = -np.inf
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))

    # Each user has a free intercept, found so that they expect as many hits as they had.
    found = hits.sum(axis=1, keepdims=True, dtype=f32)
    odds *= found / odds.sum(axis=1, keepdims=True)
    for _ in range(2):
        odds *= found / (odds / (1 + odds)).sum(axis=1, keepdims=True)
    chance = odds / (1 + odds)
    error, give = chance - hits, chance / (1 + odds)
    # A last Newton step. If a user's errors did not cancel, they would push every unit one way.
    error -= give * (error.sum(axis=1, keepdims=True) / give.sum(axis=1, keepdims=True))
    error /= np.sqrt(batch.wanted[:, None], dtype=f32)
    if batch.brief:
        error *= _BRIEF_WEIGHT

    by_output = (hidden @ error[:, :, None]).sum(axis=0)[:, 0]
    np.multiply(hidden != 0, error[:, None], out=hidden)
    by_weight = (hidden @ signals.transpose(0, 2, 1)).sum(axis=0) * blend.outputs[:, None]
    by_bias = (hidden @ np.ones(hits.shape[1], f32)).sum(axis=0) * blend.outputs
    return by_weight, by_bias, by_output
