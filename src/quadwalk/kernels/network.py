"""The blend's arithmetic.

A `layer` has a column for each unit, in whole lanes. Its rows are a weight for each signal, then
the bias, the weight of the unit's output, and the floor below which the unit is off.
"""

import numpy as np

from quadwalk.kernels.compiler import kernel
from quadwalk.kernels.lanes import LANES, load, splat, store, total
from quadwalk.kernels.tiles import add_product, add_up

f32 = np.float32
GRAIN = f32(1 / 1024)
_MOST_GRAINS = f32(2**15 - 1)
_ONE = f32(1).view(np.int32)
_OCTAVE = f32(2**-23)
_LOWEST = f32(-30)


@kernel
def squash(signals: np.ndarray, scales: np.ndarray) -> None:
    """Replace x by about sign(x) log2(1 + |x| scale), read straight from a float's bits."""
    for user in range(signals.shape[0]):
        for signal in range(signals.shape[1]):
            scale = scales[signal]
            for place in range(signals.shape[2]):
                value = signals[user, signal, place]
                size = f32(f32(f32(1) + abs(value) * scale).view(np.int32) - _ONE) * _OCTAVE
                signals[user, signal, place] = size if value > 0 else -size


@kernel
def pack(squashed: np.ndarray, users: np.ndarray) -> np.ndarray:
    """These users' signals in half the memory, as multiples of GRAIN."""
    packed = np.empty((len(users), squashed.shape[1], squashed.shape[2]), np.int16)
    for row, user in enumerate(users):
        for signal in range(squashed.shape[1]):
            for place in range(squashed.shape[2]):
                grains = np.rint(squashed[user, signal, place] * (f32(1) / GRAIN))
                packed[row, signal, place] = min(max(grains, -_MOST_GRAINS), _MOST_GRAINS)
    return packed


@kernel
def _forward(signals: np.ndarray, layer: np.ndarray, hidden: np.ndarray, odds: np.ndarray) -> None:
    """For one user: each place's `odds` beside the best one's, and its units before the floor."""
    bias, output, floor = len(signals), len(signals) + 1, len(signals) + 2
    for unit in range(0, layer.shape[1], LANES):
        biases = load(layer, (bias, unit))
        for place in range(len(odds)):
            store(hidden, (place, unit), biases)
    add_product(signals[:, : len(odds)].T, layer, hidden)
    best = f32(-1e30)
    for place in range(len(odds)):
        logit = splat(0)
        for unit in range(0, layer.shape[1], LANES):
            value = max(load(hidden, (place, unit)), load(layer, (floor, unit)))
            logit += load(layer, (output, unit)) * value
        odds[place] = total(logit)
        best = max(best, odds[place])
    for place in range(len(odds)):
        # exp(x) as the 64th power of a short series, which vectorises where `exp` does not.
        x = max(odds[place] - best, _LOWEST) * f32(1 / 64)
        x = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
        for _ in range(6):
            x *= x
        odds[place] = x


@kernel
def chances(signals: np.ndarray, layer: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """Write the softmax of the blend's logits over each user's candidates."""
    hidden = np.empty((signals.shape[2], layer.shape[1]), f32)
    for user in range(len(sizes)):
        odds = out[user, : sizes[user]]
        _forward(signals[user], layer, hidden, odds)
        summed = add_up(odds)
        for place in range(len(odds)):
            odds[place] /= summed


@kernel
def _errors(odds: np.ndarray, hits: np.ndarray, errors: np.ndarray) -> None:
    """Chances less hits, given an intercept at which the user expects as many hits as they had."""
    found = 0
    for place in range(len(odds)):
        found += hits[place]
    for attempt in range(3):
        for place in range(len(odds)):
            errors[place] = odds[place] / (f32(1) + f32(attempt > 0) * odds[place])
        rise = f32(found) / add_up(errors)
        for place in range(len(odds)):
            odds[place] *= rise
    # A last Newton step. If a user's errors did not cancel, they would push every unit one way.
    for place in range(len(odds)):
        chance = odds[place] / (f32(1) + odds[place])
        errors[place], odds[place] = chance - f32(hits[place]), chance * (f32(1) - chance)
    step = add_up(errors) / add_up(odds)
    for place in range(len(odds)):
        errors[place] -= odds[place] * step


@kernel
def add_gradient(
    packed: np.ndarray,
    layer: np.ndarray,
    sizes: np.ndarray,
    hits: np.ndarray,
    stakes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` the slope in `layer` of a logistic loss that weighs users by `stakes`."""
    _, bias, places = packed.shape
    signals = np.empty((bias, places), f32)
    output, floor = bias + 1, bias + 2
    hidden = np.empty((places, layer.shape[1]), f32)
    odds, errors = np.empty(places, f32), np.empty(places, f32)
    for user in range(len(sizes)):
        size = sizes[user]
        for signal in range(bias):
            for place in range(places):
                signals[signal, place] = f32(packed[user, signal, place]) * GRAIN
        _forward(signals, layer, hidden, odds[:size])
        _errors(odds[:size], hits[user], errors[:size])
        for unit in range(0, layer.shape[1], LANES):
            outputs, floors = load(layer, (output, unit)), load(layer, (floor, unit))
            by_bias, by_output = load(out, (bias, unit)), load(out, (output, unit))
            for place in range(np.uint64(size)):
                value, error = load(hidden, (place, unit)), errors[place] * stakes[user]
                through = error * (value > floors)
                by_bias, by_output = by_bias + through * outputs, by_output + through * value
                store(hidden, (place, unit), through * outputs)
            store(out, (bias, unit), by_bias)
            store(out, (output, unit), by_output)
        add_product(signals[:, :size], hidden, out)
