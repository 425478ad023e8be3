"""The canonical forms of events, items and users. Importing this package does not load Numba."""

from quadwalk.data.dataset import Data

__all__ = ["Data"]
