"""Training the blend, by AdamW on a logistic loss with an intercept for each user."""

import numpy as np

from quadwalk.kernels.network import QUANTUM, gradient
from quadwalk.kernels.threads import until_cancelled
from quadwalk.methods.quad.batches import TrainingBatch
from quadwalk.methods.quad.blend import Blend

UNITS = 48  # more fit a little better, and every list takes longer
_TRUNCATED_WEIGHT = 0.2  # of a history cut short: visitors' accuracy against stored users'
# Passes over the batches, capped so that time stays flat on large data.
_PASSES, _MAX_USERS_SEEN, _MAX_HITS_SEEN, _MIN_STEPS = 4, 30_000, 120_000, 60
_RATE, _WARM_UP = 0.012, 20  # a higher rate needs fewer steps, and ends with more noise
# The width of the rectifiers' corner. A sharp one makes training chaotic, so that one more event
# changes every list; a wide one makes the blend nearly linear.
_ROUNDING = 1.0
_WEIGHT_DECAY = 0.15  # against overfitting small hold-outs
_BETA1, _BETA2 = 0.85, 0.99  # Adam's, both low as there are few steps
_MIN_VARIANCE = 0.2  # added before whitening, so that it does not amplify noise
f32 = np.float32


def train(fixed: Blend, batches: list[TrainingBatch]) -> Blend:
    """Start near the `fixed` blend, which has squashed the batches."""
    (priors,) = fixed.weights
    whole = [batch for batch in batches if not batch.truncated] or batches
    sample = [_some_candidates(batch) for batch in whole[:: 1 + len(whole) // 24]]
    whitening = _whitening(QUANTUM * np.concatenate(sample))
    # A column for each unit: its weights on whitened signals, its bias, its output.
    random, count = np.random.default_rng(0), len(priors)
    state = np.zeros((count + 2, UNITS), f32)
    state[:count] = random.standard_normal((count, UNITS)) * 0.5 / np.sqrt(count)
    state[-1] = random.standard_normal(UNITS) * 0.3 / np.sqrt(UNITS)
    state[:count, 0] = np.linalg.lstsq(whitening[:count, :count], 0.3 * priors)[0]
    state[-1, 0] = 1

    def unpack(state: np.ndarray) -> Blend:
        rows = whitening @ state
        return Blend(
            fixed.scales, rows[:count].T.copy(), rows[-2], rows[-1], np.full(1, _ROUNDING, f32)
        )

    steps = _steps(batches)
    order = np.concatenate(
        [random.permutation(len(batches)) for _ in range(steps // len(batches) + 1)]
    )
    mean, square, average = np.zeros_like(state), np.zeros_like(state), np.zeros_like(state)
    for step in until_cancelled(range(1, steps + 1)):
        slope = whitening.T @ _gradient(unpack(state), batches[order[step - 1]])
        mean += (1 - _BETA1) * (slope - mean)
        square += (1 - _BETA2) * (slope**2 - square)
        rate = _RATE * min(1, step / _WARM_UP) * (1 - 0.5 * step / steps)
        update = mean / (1 - _BETA1**step) / (np.sqrt(square / (1 - _BETA2**step)) + 1e-6)
        state -= rate * (update + _WEIGHT_DECAY * state)
        # The mean over the later steps is steadier than any one of them.
        average += (state - average) / max(step - steps // 4, 1)
    return unpack(average)


def _some_candidates(batch: TrainingBatch) -> np.ndarray:
    """(n_candidates, n_signals)"""
    positions = np.arange(0, batch.hits.shape[1], 4)
    return batch.signals[:, :, ::4].transpose(0, 2, 1)[positions < batch.sizes[:, None]]


def _whitening(sample: np.ndarray) -> np.ndarray:
    """The matrix that turns a unit on whitened signals into the same unit on the raw ones.

    Many signals are strongly correlated, which without this makes training slow.
    """
    mean, covariance = sample.mean(axis=0, dtype=float), np.cov(sample.T, bias=True)
    deviation = np.sqrt(covariance.diagonal())
    unit = np.divide(1, deviation, out=0 * deviation, where=deviation > QUANTUM)
    variances, axes = np.linalg.eigh(covariance * np.outer(unit, unit))
    matrix = np.eye(len(mean) + 2)
    matrix[:-2, :-2] = unit[:, None] * (axes / np.sqrt(variances + _MIN_VARIANCE)) @ axes.T
    matrix[-2, :-2] = -mean @ matrix[:-2, :-2]
    return matrix.astype(f32)


def _steps(batches: list[TrainingBatch]) -> int:
    users = sum(len(batch.sizes) for batch in batches)
    hits = sum(int(batch.hits.sum()) for batch in batches)
    passes = min(_PASSES, _MAX_USERS_SEEN / users, _MAX_HITS_SEEN / hits)
    return max(_MIN_STEPS, round(len(batches) * passes))


def _gradient(blend: Blend, batch: TrainingBatch) -> np.ndarray:
    weights = ((_TRUNCATED_WEIGHT if batch.truncated else 1) / np.sqrt(batch.targets)).astype(f32)
    return gradient(batch.signals, blend.layer, batch.sizes, batch.hits, batch.stands_for, weights)
