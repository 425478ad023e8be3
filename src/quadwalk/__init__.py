"""Recommendations with reasons, from a walk over users, items and categories."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from quadwalk.errors import QuadwalkError

if TYPE_CHECKING:
    from quadwalk.data import Data
    from quadwalk.evaluation import evaluate
    from quadwalk.io import read
    from quadwalk.model import Model, fit, load

__version__: str

__all__ = ["Data", "Model", "QuadwalkError", "__version__", "evaluate", "fit", "load", "read"]

_MODULES = {
    "Data": "data",
    "Model": "model",
    "evaluate": "evaluation",
    "fit": "model",
    "load": "model",
    "read": "io",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `quadwalk --help` waits for neither Numba nor Polars.
    if name == "__version__":
        return import_module("importlib.metadata").version("quadwalk")
    if name not in _MODULES:
        raise AttributeError(f"module 'quadwalk' has no attribute {name!r}")
    return getattr(import_module(f"quadwalk.{_MODULES[name]}"), name)
