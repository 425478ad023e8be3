"""The blend against its formula, and its training against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, softmax

from quadwalk.kernels import network
from quadwalk.kernels.network import QUANTUM, pack
from quadwalk.methods.quad.batches import TrainingBatch
from quadwalk.methods.quad.blend import Blend
from quadwalk.methods.quad.training import _gradient, train

f32 = np.float32
USERS, SIGNALS, CANDIDATES, UNITS = 12, 5, 60, 8


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture(params=[0, 1], ids=["sharp", "rounded"])
def blend(random, request):
    shapes = (UNITS, SIGNALS), UNITS, UNITS
    return Blend(
        random.random(SIGNALS, f32),
        *(0.4 * random.standard_normal(s, f32) for s in shapes),
        np.full(1, request.param, f32),
    )


def random_batch(random, merit=lambda signals: signals[:, 0], sampled=False):
    """The two candidates of most merit came true."""
    signals = random.standard_normal((USERS, SIGNALS, CANDIDATES), f32)
    sizes = random.integers(CANDIDATES // 2, CANDIDATES + 1, USERS)
    merits = np.where(np.arange(CANDIDATES) < sizes[:, None], merit(signals), -np.inf)
    hits = merits >= np.sort(merits)[:, [-2]]
    stands_for = (
        random.choice([1, 4], hits.shape).astype(f32) if sampled else np.ones_like(hits, f32)
    )
    return TrainingBatch(
        False, pack(signals, np.arange(USERS)), sizes, hits, stands_for, np.full(USERS, 4)
    )


def logits(blend, signals):
    hidden = blend.weights.astype(float) @ signals + blend.biases[:, None]
    half = blend.rounding.item() / 2
    rectified = np.where(
        np.abs(hidden) < half, (hidden + half) ** 2 / (4 * half or 1), hidden.clip(0)
    )
    return blend.outputs @ np.where((np.arange(UNITS) == 0)[:, None], hidden, rectified)


def test_squashing_is_about_a_signed_logarithm(random, blend):
    signals = random.standard_normal((USERS, SIGNALS, CANDIDATES), f32) ** 7
    signals[:, :, 0] = 0
    expected = np.sign(signals) * np.log2(1 + np.abs(signals) * blend.scales[:, None])
    assert np.abs(blend.squash(signals) - expected).max() < 0.087  # a chord's gap from log2
    assert not signals[:, :, 0].any()


def test_packing_rounds_the_chosen_users_and_stops_at_the_ends(random):
    signals = 20 * random.standard_normal((USERS, SIGNALS, CANDIDATES), f32)
    expected = signals[[3, 1]].clip(-32767 * QUANTUM, 32767 * QUANTUM)
    np.testing.assert_allclose(
        QUANTUM * pack(signals, np.array([3, 1])), expected, atol=0.51 * QUANTUM
    )


def test_logits_follow_the_formula(random, blend):
    signals = random.standard_normal((USERS, SIGNALS, CANDIDATES), f32)
    sizes = random_batch(random).sizes
    sizes[:2] = 0, 1
    found = blend.logits(signals, sizes)
    for ours, own, size in zip(found, logits(blend, signals), sizes, strict=True):
        assert (ours[size:] == -np.inf).all()
        np.testing.assert_allclose(ours[:size], own[:size], atol=1e-5)


def test_softmax_keeps_its_first_normalisers_for_further_logits(random):
    first, further = 3 * random.standard_normal((2, USERS, CANDIDATES), f32)
    expected = np.exp([first, further]) / np.exp(first).sum(axis=1, keepdims=True)
    normalisers = np.full((USERS, 1), np.nan, f32)
    network.softmax(first, normalisers)
    network.softmax(further, normalisers)
    np.testing.assert_allclose([first, further], expected, rtol=1e-4)


def test_attributions_sum_to_the_rise_and_spare_unchanged_signals(random, blend):
    signals, reference = random.standard_normal((SIGNALS, CANDIDATES)), random.random((SIGNALS, 1))
    signals[2], signals[:, :1] = reference[2], reference
    parts = blend.attribute(signals, reference)
    rise = logits(blend, signals) - logits(blend, reference)
    np.testing.assert_allclose(parts.sum(axis=0), rise, rtol=0, atol=1e-12)
    assert not parts[2].any() and not parts[:, 0].any()


def loss(blend, batch):
    """The logistic loss, each user's at their best intercept."""
    total = 0
    scores = logits(blend, QUANTUM * batch.signals) + np.log(batch.stands_for)
    for own, size, hits in zip(scores, batch.sizes, batch.hits, strict=True):
        own, hits = own[:size], hits[:size]
        own = own + brentq(lambda b, x, n: expit(x + b).sum() - n, -50, 50, (own, hits.sum()))
        total += (np.logaddexp(0, own) - hits * own).sum()
    return total


def test_the_gradient_is_the_slope_of_the_loss(random, blend):
    batch, slopes = random_batch(random, sampled=True), []
    for name in ("weights", "biases", "outputs"):
        values = getattr(blend, name)
        for nudge in 1e-6 * np.eye(values.size).reshape(-1, *values.shape):
            up, down = (replace(blend, **{name: values + way * nudge}) for way in (1, -1))
            slopes.append((loss(up, batch) - loss(down, batch)) / 2e-6)
    found = _gradient(blend, batch)[:, :UNITS]
    found = np.concatenate([found[:SIGNALS].T.ravel(), *found[SIGNALS:]])
    # These users weigh the same, and Adam ignores a common factor.
    np.testing.assert_allclose(*(v / np.linalg.norm(v) for v in (found, slopes)), atol=2e-3)


@pytest.mark.parametrize("steepness", [1, 10])
def test_a_users_errors_cancel(random, blend, steepness):
    batch = random_batch(random)
    batch.signals[:, 1] = random.integers(-2000, 2000, (USERS, 1))  # it tells no candidates apart
    slope = _gradient(replace(blend, outputs=blend.outputs * steepness), batch)[:, 0]
    assert np.abs(slope[[1, SIGNALS]]).max() < 1e-4 * np.abs(slope[:SIGNALS]).max()


def test_training_learns_that_one_signal_conditions_another():
    random = np.random.default_rng(0)
    held_out, *batches = (random_batch(random, lambda x: x[:, 0] * x[:, 1]) for _ in range(100))
    start = Blend.fixed(QUANTUM * held_out.signals, np.ones(SIGNALS, f32))
    learned = train(start, batches)
    before, after = (
        softmax(b.logits(QUANTUM * held_out.signals, held_out.sizes), axis=1)[held_out.hits].sum()
        for b in (start, learned)
    )
    assert after > 0.5 * USERS > before
