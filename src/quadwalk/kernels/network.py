"""The blend's forward and backward passes.

A `layer` has a column for each unit, in whole lanes. Its rows are a weight for each signal, the
bias and the weight of the unit's output. Three more shape its rectifier: the floor (minus infinity
if it is linear), half the width of its rounded corner, and the inverse of that width (0 if none).
"""

from typing import Any

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.tiles import add_product, vector_sum

f32 = np.float32
QUANTUM = f32(1 / 1024)  # the resolution of signals packed as int16
_MAX_QUANTA = f32(2**15 - 1)
_ONE = f32(1).view(np.int32)
_PER_BIT = f32(2**-23)  # log2 of a float32 grows by this much for each step of its bits
_MIN_LOGIT = f32(-30)  # below the best one; the series is poor beyond it


@kernel
def squash(signals: np.ndarray, scales: np.ndarray) -> None:
    """Replace x by about sign(x) log2(1 + |x| scale), read straight from a float's bits."""
    for user in range(signals.shape[0]):
        for signal in range(signals.shape[1]):
            scale = scales[signal]
            for position in range(signals.shape[2]):
                value = signals[user, signal, position]
                size = f32(f32(f32(1) + abs(value) * scale).view(np.int32) - _ONE) * _PER_BIT
                signals[user, signal, position] = size if value > 0 else -size


@kernel
def pack(squashed: np.ndarray, users: np.ndarray) -> np.ndarray:
    """These users' signals in half the memory, as multiples of QUANTUM."""
    packed = np.empty((len(users), squashed.shape[1], squashed.shape[2]), np.int16)
    for row, user in enumerate(users):
        for signal in range(squashed.shape[1]):
            for position in range(squashed.shape[2]):
                quanta = np.rint(squashed[user, signal, position] * (f32(1) / QUANTUM))
                packed[row, signal, position] = min(max(quanta, -_MAX_QUANTA), _MAX_QUANTA)
    return packed


@kernel
def _rectified(value: Any, layer: np.ndarray, unit: int) -> tuple[Any, Any]:
    """Lanes of units' activations, and their slopes."""
    floor, half = load(layer, (len(layer) - 3, unit)), load(layer, (len(layer) - 2, unit))
    zero, past = splat(0), value - half
    corner = max(value + half, zero) - max(past, zero)
    slope = corner * load(layer, (len(layer) - 1, unit))
    return max(past, floor) + 0.5 * slope * corner, max(slope, past > floor)


@kernel
def _forward(signals: np.ndarray, layer: np.ndarray, hidden: np.ndarray, out: np.ndarray) -> None:
    """For one user: each candidate's logit, and its pre-activations in `hidden`."""
    bias, output = len(signals), len(signals) + 1
    for unit in range(0, layer.shape[1], LANES):
        biases = load(layer, (bias, unit))
        for position in range(len(out)):
            store(hidden, (position, unit), biases)
    add_product(signals[:, : len(out)].T, layer, hidden)
    for position in range(len(out)):
        logit = splat(0)
        for unit in range(0, layer.shape[1], LANES):
            value, _ = _rectified(load(hidden, (position, unit)), layer, unit)
            logit += load(layer, (output, unit)) * value
        out[position] = total(logit)


@kernel
def logits(signals: np.ndarray, layer: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Write the logits of each user's candidates."""
    hidden = np.empty((signals.shape[2], layer.shape[1]), f32)
    for user in range(len(sizes)):
        _forward(signals[user], layer, hidden, out[user, : sizes[user]])


@kernel
def _to_odds(values: np.ndarray) -> None:
    """Replace logits by odds relative to the best."""
    best = f32(-1e30)
    for value in values:
        best = max(best, value)
    for position in range(len(values)):
        # exp(x) as the 64th power of a short series, which vectorises where `exp` does not.
        x = max(values[position] - best, _MIN_LOGIT) * f32(1 / 64)
        x = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
        for _ in range(6):
            x *= x
        values[position] = x


@kernel
def _errors(odds: np.ndarray, hits: np.ndarray, errors: np.ndarray) -> None:
    """Probabilities less labels, under the intercept at which they sum to the user's hits."""
    found = 0
    for position in range(len(odds)):
        found += hits[position]
    for attempt in range(3):
        for position in range(len(odds)):
            errors[position] = odds[position] / (f32(1) + f32(attempt > 0) * odds[position])
        factor = f32(found) / vector_sum(errors)
        for position in range(len(odds)):
            odds[position] *= factor
    # A last Newton step. If a user's errors did not cancel, they would push every unit one way.
    for position in range(len(odds)):
        probability = odds[position] / (f32(1) + odds[position])
        errors[position], odds[position] = (
            probability - f32(hits[position]),
            probability * (f32(1) - probability),
        )
    step = vector_sum(errors) / vector_sum(odds)
    for position in range(len(odds)):
        errors[position] -= odds[position] * step


@kernel
def add_gradient(
    packed: np.ndarray,
    layer: np.ndarray,
    sizes: np.ndarray,
    hits: np.ndarray,
    user_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` the gradient by `layer` of the users' weighted logistic losses."""
    _, bias, positions = packed.shape
    signals = np.empty((bias, positions), f32)
    output = bias + 1
    hidden = np.empty((positions, layer.shape[1]), f32)
    odds, errors = np.empty(positions, f32), np.empty(positions, f32)
    for user in range(len(sizes)):
        size = sizes[user]
        for signal in range(bias):
            for position in range(positions):
                signals[signal, position] = f32(packed[user, signal, position]) * QUANTUM
        _forward(signals, layer, hidden, odds[:size])
        _to_odds(odds[:size])
        _errors(odds[:size], hits[user], errors[:size])
        for unit in range(0, layer.shape[1], LANES):
            outputs = load(layer, (output, unit))
            by_bias, by_output = load(out, (bias, unit)), load(out, (output, unit))
            for position in range(np.uint64(size)):
                value, slope = _rectified(load(hidden, (position, unit)), layer, unit)
                error = errors[position] * user_weights[user]
                through = error * slope
                by_bias, by_output = by_bias + through * outputs, by_output + error * value
                store(hidden, (position, unit), through * outputs)
            store(out, (bias, unit), by_bias)
            store(out, (output, unit), by_output)
        add_product(signals[:, :size], hidden, out)
