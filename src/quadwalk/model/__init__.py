"""Ids in, tables out: the one scoring path that the library, the command and the service call."""

from quadwalk.model.model import Model, fit, load

__all__ = ["Model", "fit", "load"]
