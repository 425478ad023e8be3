"""The blend: log-scaled signals through a linear path and one small hidden layer, to a softmax."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from quadwalk.kernels.lanes import LANES, aligned
from quadwalk.kernels.network import logits, squash
from quadwalk.methods.base import Shape, Tables

_SHAPES = {
    "scales": Shape(np.float32, ("signals",)),
    "weights": Shape(np.float32, ("units", "signals")),
    "biases": Shape(np.float32, ("units",)),
    "outputs": Shape(np.float32, ("units",)),
    "rounding": Shape(np.float32, (1,), optional=True),
}
# The blend for lists as at the fit and, where items are had again, one for the other `repeats`.
MAIN, OTHER = "blend", "other blend"
BLEND_SHAPES = {f"{MAIN}/{name}": shape.within(MAIN) for name, shape in _SHAPES.items()} | {
    f"{OTHER}/{name}": shape.within(OTHER)._replace(optional=True)
    for name, shape in _SHAPES.items()
}


@dataclass(frozen=True, eq=False)
class Blend:
    """Unit 0 is the linear path. The others are rectified, and let one signal condition another."""

    scales: np.ndarray  # (n_signals,): the inverse of the size at which squashing sets in
    weights: np.ndarray  # (n_units, n_signals)
    biases: np.ndarray  # (n_units,)
    outputs: np.ndarray  # (n_units,)
    # The width of the rectifiers' rounded corner.
    rounding: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))

    @staticmethod
    def fixed(typical: np.ndarray, priors: np.ndarray) -> "Blend":
        """A linear blend, with squashing that sets in at the size of `typical` signals."""
        sizes = np.abs(typical).mean(axis=2).mean(axis=0)
        scales = np.divide(2, sizes, out=np.ones_like(sizes), where=sizes > 1e-20)
        return Blend(scales, np.array([priors]), np.zeros(1, np.float32), np.ones(1, np.float32))

    @staticmethod
    def from_tables(tables: Tables, which: str, stored: list[str], measured: list[str]) -> "Blend":
        """The blend whose inputs were the `stored` signals, for signals in the order `measured`.

        A signal that it never saw gets no weight. One that it needs must still be measured.
        """
        blend = Blend(**{n: tables[f"{which}/{n}"] for n in _SHAPES if f"{which}/{n}" in tables})
        if not len(blend.weights) or not len(set(stored)) == len(stored) == len(blend.scales):
            raise ValueError("the blend does not match its signals")
        if gone := [name for name in stored if name not in measured]:
            raise ValueError(f"no route measures the signal {gone[0]!r}")
        columns = [measured.index(name) for name in stored]
        scales = np.zeros(len(measured), np.float32)
        weights = np.zeros((len(blend.weights), len(measured)), np.float32)
        scales[columns], weights[:, columns] = blend.scales, blend.weights
        return replace(blend, scales=scales, weights=weights)

    def to_tables(self, which: str) -> Tables:
        return {f"{which}/{name}": getattr(self, name) for name in _SHAPES}

    def squash(self, signals: np.ndarray) -> np.ndarray:
        """Put (n_users, n_signals, n_candidates) on a log scale, in place."""
        squash(signals, self.scales)
        return signals

    def logits(self, squashed: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """(n_users, n_candidates); minus infinity past each user's candidates."""
        return logits(squashed, self.layer, sizes)

    @cached_property
    def layer(self) -> np.ndarray:
        """The units as the kernels take them."""
        units, signals = self.weights.shape
        layer = aligned(signals + 5, units + -units % LANES)
        layer[:signals, :units], layer[signals, :units] = self.weights.T, self.biases
        layer[-4, :units], layer[-3, 0] = self.outputs, -np.inf
        if width := self.rounding.item():
            layer[-2, 1:], layer[-1, 1:] = width / 2, 1 / width
        return layer

    def _rectified(self, values: np.ndarray) -> np.ndarray:
        width = self.rounding.item()
        corner = np.clip(values + width / 2, 0, width)
        return np.maximum(values - width / 2, 0) + corner**2 / (2 * width or 1)

    def attribute(self, squashed: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Split the rise in the logit from `reference` among the signals: (n_signals, n_items).

        Each unit passes on its inputs' changes at the slope between its two states, so the parts
        sum exactly (the rescale rule of Shrikumar et al. 2017).
        """
        weights, biases = self.weights.astype(float), self.biases[:, None]
        before, after = weights @ reference + biases, weights @ squashed + biases
        rise, run = self._rectified(after) - self._rectified(before), after - before
        slopes = np.divide(rise, run, out=np.zeros_like(run), where=run != 0)
        slopes[0] = 1
        return weights.T @ (slopes * self.outputs[:, None]) * (squashed - reference)
