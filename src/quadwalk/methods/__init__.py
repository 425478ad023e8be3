"""The recommending methods, by name."""

from typing import Any

from quadwalk.errors import unknown
from quadwalk.methods.base import Recommender
from quadwalk.methods.bgpr import Bgpr, InBgpr
from quadwalk.methods.cwqg import Cwqg
from quadwalk.methods.popular import Popular
from quadwalk.methods.quad import Quad
from quadwalk.methods.rp3beta import Rp3beta
from quadwalk.methods.tgpr import Tgpr

_ALL: list[type[Recommender[Any]]] = [Quad, Cwqg, Bgpr, InBgpr, Tgpr, Rp3beta, Popular]
METHODS = {method.name: method for method in _ALL}
DEFAULT_METHOD = _ALL[0].name


def find_method(name: str) -> type[Recommender[Any]]:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
