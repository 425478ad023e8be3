"""Learning the blend from lessons, by Adam on a listwise logistic loss."""

from collections.abc import Iterator

import numpy as np

from quadwalk.kernels.network import backward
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
    stakes = ((_BRIEF_WEIGHT if batch.brief else 1) / np.sqrt(batch.wanted)).astype(f32)
    by_bias, by_output = np.zeros((2, len(blend.biases)), f32)
    hidden = blend.weights @ batch.signals
    backward(
        hidden, blend.biases, blend.outputs, batch.sizes, batch.hits, stakes, by_bias, by_output
    )
    by_weight = (hidden @ batch.signals.transpose(0, 2, 1)).sum(axis=0)
    return by_weight * blend.outputs[:, None], by_bias * blend.outputs, by_output
