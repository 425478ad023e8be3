"""The blend's arithmetic. Scoring avoids BLAS, whose rounding can change with its threads."""

import numpy as np

from quadwalk.kernels.compiler import vector_kernel

f32 = np.float32
_ONE = f32(1).view(np.int32)
_OCTAVE = f32(2**-23)
_LOWEST = f32(-30)


@vector_kernel
def squash(signals: np.ndarray, scales: np.ndarray) -> None:
    """Replace x by about sign(x) log2(1 + |x| scale), read straight from a float's bits."""
    for user in range(signals.shape[0]):
        for signal in range(signals.shape[1]):
            scale = scales[signal]
            for place in range(signals.shape[2]):
                value = signals[user, signal, place]
                size = f32(f32(f32(1) + abs(value) * scale).view(np.int32) - _ONE) * _OCTAVE
                signals[user, signal, place] = size if value > 0 else -size


@vector_kernel
def chances(
    signals: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    outputs: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """Softmax over each user's candidates of `outputs @ relu(weights @ x + biases)`.

    Row 0 is the direct path: it skips the relu. Rows come in fours, so that one pass over a signal
    serves four of them.
    """
    users, count, places = signals.shape
    scores, sums = np.zeros((users, places), f32), np.empty((4, places), f32)
    a, b, c, d = sums[0], sums[1], sums[2], sums[3]
    for user in range(users):
        score = scores[user]
        for unit in range(0, len(biases), 4):
            for row in range(4):
                for place in range(places):
                    sums[row, place] = biases[unit + row]
            for signal in range(count):
                wa, wb = weights[unit, signal], weights[unit + 1, signal]
                wc, wd = weights[unit + 2, signal], weights[unit + 3, signal]
                for place in range(places):
                    value = signals[user, signal, place]
                    a[place] += wa * value
                    b[place] += wb * value
                    c[place] += wc * value
                    d[place] += wd * value
            for row in range(4):
                output, floor = outputs[unit + row], f32(0) if unit + row else f32(-1e30)
                for place in range(places):
                    score[place] += output * max(sums[row, place], floor)
        best, total = f32(-1e30), f32(0)
        for place in range(sizes[user]):
            best = max(best, score[place])
        for place in range(places):
            score[place] = np.exp(max(score[place] - best, _LOWEST)) if place < sizes[user] else 0
            total += score[place]
        for place in range(sizes[user]):
            score[place] /= total
    return scores


@vector_kernel
def backward(
    hidden: np.ndarray,
    biases: np.ndarray,
    outputs: np.ndarray,
    sizes: np.ndarray,
    hits: np.ndarray,
    stakes: np.ndarray,
    by_bias: np.ndarray,
    by_output: np.ndarray,
) -> None:
    """The step of learning between its two matrix products, for a logistic loss.

    `hidden` comes as `weights @ signals`, and leaves as each user's error wherever a unit is on.
    The sums of that, and the gradient of `outputs`, are added to the last two arguments.
    """
    users, units, places = hidden.shape
    odds, error = np.empty(places, f32), np.empty(places, f32)
    for user in range(users):
        size, best, found = np.uint64(sizes[user]), f32(-1e30), f32(0)
        for place in range(places):
            odds[place], error[place] = 0, 0
        for unit in range(units):
            bias, output, floor = biases[unit], outputs[unit], f32(0) if unit else f32(-1e30)
            for place in range(places):
                value = max(hidden[user, unit, place] + bias, floor)
                hidden[user, unit, place] = value
                odds[place] += output * value
        for place in range(size):
            best, found = max(best, odds[place]), found + f32(hits[user, place])
        for place in range(size):
            odds[place] = np.exp(max(odds[place] - best, _LOWEST))

        # Each user has a free intercept, found so that they expect as many hits as they had.
        for attempt in range(3):
            expected = f32(0)
            for place in range(size):
                expected += odds[place] / (f32(1) + f32(attempt > 0) * odds[place])
            for place in range(size):
                odds[place] *= found / expected
        # A last Newton step. If a user's errors did not cancel, they would push every unit one way.
        excess, slack = f32(0), f32(0)
        for place in range(size):
            chance = odds[place] / (f32(1) + odds[place])
            error[place], odds[place] = (
                chance - f32(hits[user, place]),
                chance / (f32(1) + odds[place]),
            )
            excess, slack = excess + error[place], slack + odds[place]
        for place in range(size):
            error[place] = (error[place] - odds[place] * excess / slack) * stakes[user]

        for unit in range(units):
            passed, earned = f32(0), f32(0)
            for place in range(places):
                value = hidden[user, unit, place]
                through = error[place] if value != 0 or unit == 0 else f32(0)
                hidden[user, unit, place] = through
                passed, earned = passed + through, earned + value * through
            by_bias[unit] += passed
            by_output[unit] += earned
