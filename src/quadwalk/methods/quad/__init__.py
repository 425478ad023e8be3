"""`quad`: the conditional walk over the four-part graph, with its conditions learned."""

from quadwalk.methods.quad.method import Quad

__all__ = ["Quad"]
