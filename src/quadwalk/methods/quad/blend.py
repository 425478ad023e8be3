"""The blend: squashed signals through a direct path and one small hidden layer, to a softmax."""

from typing import NamedTuple

import numpy as np

from quadwalk.kernels.lanes import LANES
from quadwalk.kernels.network import chances, squash
from quadwalk.methods.base import Shape

BLEND_SHAPES = {
    "scales": Shape(np.float32, ("signals",)),
    "weights": Shape(np.float32, ("units", "signals")),
    "biases": Shape(np.float32, ("units",)),
    "outputs": Shape(np.float32, ("units",)),
}


class Blend(NamedTuple):
    """Unit 0 is the direct path. The others are rectified, and let one signal condition another."""

    scales: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    outputs: np.ndarray

    @staticmethod
    def fixed(typical: np.ndarray, trust: np.ndarray) -> "Blend":
        """Weights of `trust`, with squashing that sets in at the size of `typical` signals."""
        sizes = np.abs(typical).mean(axis=2).mean(axis=0)
        scales = np.divide(2, sizes, out=np.ones_like(sizes), where=sizes > 1e-20)
        return Blend(scales, np.array([trust]), np.zeros(1, np.float32), np.ones(1, np.float32))

    def squash(self, signals: np.ndarray) -> np.ndarray:
        """In place."""
        squash(signals, self.scales)
        return signals

    def chances(self, squashed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Users by places; each row sums to 1."""
        out = np.zeros((len(squashed), squashed.shape[2]), np.float32)
        chances(squashed, self.layer(), sizes, out)
        return out

    def layer(self) -> np.ndarray:
        """The units as the kernels take them."""
        units, signals = self.weights.shape
        layer = np.zeros((signals + 3, units + -units % LANES), np.float32)
        layer[:-3, :units], layer[-3, :units] = self.weights.T, self.biases
        layer[-2, :units], layer[-1, 0] = self.outputs, -np.inf
        return layer

    def attribute(self, squashed: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Split the rise in the logit from `reference` among the signals: signals by items.

        Each unit passes on its inputs' changes at the slope between its two states, so the parts
        sum exactly (the rescale rule of Shrikumar et al. 2017).
        """
        weights, biases = self.weights.astype(float), self.biases[:, None]
        before, after = weights @ reference + biases, weights @ squashed + biases
        rise, run = np.maximum(after, 0) - np.maximum(before, 0), after - before
        slopes = np.divide(rise, run, out=np.zeros_like(run), where=run != 0)
        slopes[0] = 1
        return weights.T @ (slopes * self.outputs[:, None]) * (squashed - reference)
