"""The blend's forward and backward passes.

A `layer` has a column for each unit, in whole lanes. Its rows are a weight for each signal, the
bias and the weight of the unit's output. Three more shape its rectifier: the floor (minus infinity
if it is linear), half the width of its rounded corner, and the inverse of that width (0 if none).
"""

from typing import Any

import numpy as np

from quadwalk.kernels.compiler import kernel, subkernel
from quadwalk.kernels.lanes import LANES, aligned, load, splat, store, total
from quadwalk.kernels.threads import scratch
from quadwalk.kernels.tiles import add_product, vector_sum

f32, u64 = np.float32, np.uint64
QUANTUM = f32(1 / 1024)  # the resolution of signals packed as int16
_MAX_QUANTA = f32(2**15 - 1)
_ONE = f32(1).view(np.int32)
_PER_BIT = f32(2**-23)  # log2 of a float32 grows by this much for each step of its bits
_LOG_RANGE = f32(40)
_MIN_LOGIT = f32(-30)  # below the best one; the series is poor beyond it


@kernel
def squash(signals: np.ndarray, scales: np.ndarray) -> None:
    """Replace x by about sign(x) log2(1 + |x| scale), read straight from a float's bits."""
    for user in range(signals.shape[0]):
        for signal in range(signals.shape[1]):
            scale, values = scales[signal], signals[user, signal]
            for position in range(u64(len(values))):
                value = values[position]
                bits = np.int32(f32(f32(1) + abs(value) * scale).view(np.int32) - _ONE)
                size = f32(bits) * _PER_BIT
                values[position] = size if value > 0 else -size


def pack(squashed: np.ndarray, users: np.ndarray) -> np.ndarray:
    """These users' signals in half the memory, as multiples of QUANTUM."""
    packed = np.empty((len(users), *squashed.shape[1:]), np.int16)
    _pack(squashed, users, packed)
    return packed


@kernel
def _pack(squashed: np.ndarray, users: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(users)):
        for signal in range(squashed.shape[1]):
            values, out = squashed[users[row], signal], packed[row, signal]
            for position in range(u64(len(out))):
                quanta = np.rint(values[position] * (f32(1) / QUANTUM))
                out[position] = np.int32(min(max(quanta, -_MAX_QUANTA), _MAX_QUANTA))


@subkernel
def _rectified(value: Any, layer: np.ndarray, unit: int) -> tuple[Any, Any]:
    """Lanes of units' activations, and their slopes."""
    floor, half = load(layer, (len(layer) - 3, unit)), load(layer, (len(layer) - 2, unit))
    zero, past = splat(0), value - half
    corner = max(value + half, zero) - max(past, zero)
    slope = corner * load(layer, (len(layer) - 1, unit))
    return max(past, floor) + 0.5 * slope * corner, max(slope, past > floor)


@subkernel
def _forward(signals: np.ndarray, layer: np.ndarray, hidden: np.ndarray, out: np.ndarray) -> None:
    """For one user: each candidate's logit, and its pre-activations in `hidden`."""
    bias, output = len(signals), len(signals) + 1
    for unit in range(0, layer.shape[1], LANES):
        biases = load(layer, (bias, unit))
        for position in range(u64(len(out))):
            store(hidden, (position, unit), biases)
    add_product(signals[:, : len(out)].T, layer, hidden)
    for position in range(u64(len(out))):
        logit = splat(0)
        for unit in range(0, layer.shape[1], LANES):
            value, _ = _rectified(load(hidden, (position, unit)), layer, unit)
            logit += load(layer, (output, unit)) * value
        out[position] = total(logit)


def logits(signals: np.ndarray, layer: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(n_users, n_candidates); minus infinity past each user's candidates."""
    out = np.empty((len(signals), signals.shape[2]), f32)
    _logits(signals, layer, sizes, _hidden(signals, layer), out)
    return out


def _hidden(signals: np.ndarray, layer: np.ndarray) -> np.ndarray:
    units = layer.shape[1]
    return scratch("hidden", signals.shape[2] * units, f32).reshape(-1, units)


@kernel
def _logits(
    signals: np.ndarray, layer: np.ndarray, sizes: np.ndarray, hidden: np.ndarray, out: np.ndarray
) -> None:
    for user in range(len(sizes)):
        _forward(signals[user], layer, hidden, out[user, : sizes[user]])
        for position in range(sizes[user], out.shape[1]):
            out[user, position] = -np.inf


@kernel
def softmax(values: np.ndarray, normalisers: np.ndarray) -> None:
    """Replace each row of logits by exp(logit - normaliser), clipped to be neither 0 nor infinite.

    A normaliser that is NaN is first set to the log of the row's sum of exponentials.
    """
    for user in range(len(values)):
        row, shift = values[user], normalisers[user, 0]
        is_new = np.isnan(shift)
        if is_new:
            shift = f32(-1e30)
            for logit in row:
                shift = max(shift, logit)
        for position in range(u64(len(row))):
            row[position] = np.exp(min(max(row[position] - shift, -_LOG_RANGE), _LOG_RANGE))
        if is_new:
            summed = vector_sum(row)
            normalisers[user, 0] = shift + np.log(summed)
            for position in range(u64(len(row))):
                row[position] /= summed


@subkernel
def _to_odds(values: np.ndarray) -> None:
    """Replace logits by odds relative to the best."""
    best = f32(-1e30)
    for value in values:
        best = max(best, value)
    for position in range(u64(len(values))):
        # exp(x) as the 64th power of a short series, which vectorises where `exp` does not.
        x = max(values[position] - best, _MIN_LOGIT) * f32(1 / 64)
        x = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
        for _ in range(6):
            x *= x
        values[position] = x


@subkernel
def _errors(odds: np.ndarray, hits: np.ndarray, errors: np.ndarray) -> None:
    """Probabilities less labels, under the intercept at which they sum to the user's hits."""
    found = 0
    for position in range(u64(len(odds))):
        found += hits[position]
    for attempt in range(3):
        for position in range(u64(len(odds))):
            errors[position] = odds[position] / (f32(1) + f32(attempt > 0) * odds[position])
        factor = f32(found) / vector_sum(errors)
        for position in range(u64(len(odds))):
            odds[position] *= factor
    # A last Newton step. If a user's errors did not cancel, they would push every unit one way.
    for position in range(u64(len(odds))):
        probability = odds[position] / (f32(1) + odds[position])
        errors[position], odds[position] = (
            probability - f32(hits[position]),
            probability * (f32(1) - probability),
        )
    step = vector_sum(errors) / vector_sum(odds)
    for position in range(u64(len(odds))):
        errors[position] -= odds[position] * step


def gradient(
    packed: np.ndarray,
    layer: np.ndarray,
    sizes: np.ndarray,
    hits: np.ndarray,
    stands_for: np.ndarray,
    user_weights: np.ndarray,
) -> np.ndarray:
    """The gradient of the users' weighted logistic losses, by the weights, bias and output.

    Where only a sample of the misses is given, a candidate `stands_for` the inverse of its chance
    to be in that sample. That multiplies its odds, as in case-control sampling.
    """
    out, work = np.zeros_like(layer[:-3]), aligned(packed.shape[1] + 2, packed.shape[2])
    labels = sizes, hits, stands_for, user_weights
    _add_gradient(packed, layer, *labels, work, _hidden(packed, layer), out)
    return out


@kernel
def _add_gradient(
    packed: np.ndarray,
    layer: np.ndarray,
    sizes: np.ndarray,
    hits: np.ndarray,
    stands_for: np.ndarray,
    user_weights: np.ndarray,
    work: np.ndarray,
    hidden: np.ndarray,
    out: np.ndarray,
) -> None:
    bias, output = packed.shape[1], packed.shape[1] + 1
    signals, odds, errors = work[:bias], work[bias], work[output]
    for user in range(len(sizes)):
        size = sizes[user]
        for signal in range(bias):
            quanta, values = packed[user, signal], signals[signal]
            for position in range(u64(len(values))):
                values[position] = f32(quanta[position]) * QUANTUM
        _forward(signals, layer, hidden, odds[:size])
        _to_odds(odds[:size])
        for position in range(u64(size)):
            odds[position] *= stands_for[user, position]
        _errors(odds[:size], hits[user], errors[:size])
        for unit in range(0, layer.shape[1], LANES):
            outputs = load(layer, (output, unit))
            by_bias, by_output = load(out, (bias, unit)), load(out, (output, unit))
            for position in range(u64(size)):
                value, slope = _rectified(load(hidden, (position, unit)), layer, unit)
                error = errors[position] * user_weights[user]
                through = error * slope
                by_bias, by_output = by_bias + through * outputs, by_output + error * value
                store(hidden, (position, unit), through * outputs)
            store(out, (bias, unit), by_bias)
            store(out, (output, unit), by_output)
        add_product(signals[:, :size], hidden, out)
