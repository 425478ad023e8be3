"""Learning the blend from lessons, by Adam on a listwise logistic loss."""

import numpy as np

from quadwalk.kernels.network import GRAIN, add_gradient
from quadwalk.kernels.threads import while_wanted
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.lessons import Lesson

UNITS = 48
_BRIEF_WEIGHT = 0.2
_PASSES, _MOST_USERS_SEEN, _MOST_HITS_SEEN, _LEAST_STEPS = 4, 30_000, 120_000, 60
_RATE, _DECAY, _WARM_UP = 0.015, 0.15, 20
_FAINT = 0.2  # whitening stretches no direction as if its variance were less than this

f32 = np.float32


def train(fixed: Blend, lessons: list[Lesson]) -> Blend:
    """Start near the `fixed` blend, which has squashed the lessons."""
    (trust,) = fixed.weights
    whole = [lesson for lesson in lessons if not lesson.brief] or lessons
    typical = [lesson.signals[:, :, ::8] for lesson in whole[:: 1 + len(whole) // 24]]
    frame = _whitening(GRAIN * np.concatenate(typical).transpose(0, 2, 1).reshape(-1, len(trust)))

    # A column for each unit: its weights on whitened signals, its bias, its output.
    random, count = np.random.default_rng(0), len(trust)
    state = np.zeros((count + 2, UNITS), f32)
    state[:count] = random.standard_normal((count, UNITS)) * 0.5 / np.sqrt(count)
    state[-1] = random.standard_normal(UNITS) * 0.3 / np.sqrt(UNITS)
    state[:count, 0] = np.linalg.lstsq(frame[:count, :count], 0.3 * trust)[0]
    state[-1, 0] = 1

    def unpack(state: np.ndarray) -> Blend:
        rows = frame @ state
        return Blend(fixed.scales, rows[:count].T.copy(), rows[-2], rows[-1])

    steps = _steps(lessons)
    order = np.concatenate(
        [random.permutation(len(lessons)) for _ in range(steps // len(lessons) + 1)]
    )
    momentum, power, average = np.zeros_like(state), np.zeros_like(state), np.zeros_like(state)
    for step in while_wanted(range(1, steps + 1)):
        slope = frame.T @ _gradient(unpack(state), lessons[order[step - 1]])
        momentum += 0.2 * (slope - momentum)
        power += 0.01 * (slope**2 - power)
        rate = _RATE * min(1, step / _WARM_UP) * (1 - 0.5 * step / steps)
        unbiased = momentum / (1 - 0.8**step) / (np.sqrt(power / (1 - 0.99**step)) + 1e-6)
        state -= rate * (unbiased + _DECAY * state)
        # The mean over the later steps is steadier than any one of them.
        average += (state - average) / max(step - steps // 4, 1)
    return unpack(average)


def _whitening(sample: np.ndarray) -> np.ndarray:
    """What turns a unit on whitened signals into the same unit on the signals themselves.

    Many signals say nearly the same, and learning what sets them apart is slow without this.
    """
    mean, covariance = sample.mean(axis=0, dtype=float), np.cov(sample.T, bias=True)
    spread = np.sqrt(covariance.diagonal())
    unit = np.divide(1, spread, out=0 * spread, where=spread > GRAIN)
    variances, axes = np.linalg.eigh(covariance * np.outer(unit, unit))
    frame = np.eye(len(mean) + 2)
    frame[:-2, :-2] = unit[:, None] * (axes / np.sqrt(variances + _FAINT)) @ axes.T
    frame[-2, :-2] = -mean @ frame[:-2, :-2]
    return frame.astype(f32)


def _steps(lessons: list[Lesson]) -> int:
    users = sum(len(lesson.sizes) for lesson in lessons)
    hits = sum(int(lesson.hits.sum()) for lesson in lessons)
    passes = min(_PASSES, _MOST_USERS_SEEN / users, _MOST_HITS_SEEN / hits)
    return max(_LEAST_STEPS, round(len(lessons) * passes))


def _gradient(blend: Blend, lesson: Lesson) -> np.ndarray:
    stakes = ((_BRIEF_WEIGHT if lesson.brief else 1) / np.sqrt(lesson.wanted)).astype(f32)
    layer = blend.layer()
    slope = np.zeros_like(layer[:-1])
    add_gradient(lesson.signals, layer, lesson.sizes, lesson.hits, stakes, slope)
    return slope
