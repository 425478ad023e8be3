"""The method configurations that are compared."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

from pydantic import Field

from quadwalk.errors import QuadwalkError, unknown
from quadwalk.methods import find_method
from quadwalk.methods.base import Settings

POPULAR, COUNTS = "popular", "co-occurrence"
BASELINES = {POPULAR: "best sellers", COUNTS: "plain co-occurrence counts"}  # and in words
_MAX_CONFIGS = 1000  # refuses a mistyped sweep that would run for days


class RankingOptions(Settings):
    """Options of `recommend`, which can vary without a refit."""

    k: int = Field(10, ge=1, le=10**9)
    calibration: float = Field(0.0, ge=0, le=1)


@dataclass(frozen=True)
class MethodConfig:
    method: str
    settings: Settings
    ranking: RankingOptions
    shown: tuple[str, ...] = field(default=(), compare=False)  # the options named in its label

    @classmethod
    def of(cls, method: str, shown: Iterable[str] = (), /, **options: Any) -> Self:
        """A config with those of `options` that the method or `recommend` takes."""
        kind = Settings if method == COUNTS else find_method(method).settings_type
        own, ranking = (
            {name: value for name, value in options.items() if name in schema.model_fields}
            for schema in (kind, RankingOptions)
        )
        taken = tuple(name for name in shown if name in own | ranking)
        return cls(method, kind.parse(own), RankingOptions.parse(ranking), taken)

    @property
    def options(self) -> dict[str, Any]:
        return self.settings.model_dump() | self.ranking.model_dump()

    @property
    def label(self) -> str:
        return " ".join([self.method, *(f"{name}={self.options[name]}" for name in self.shown)])


def plan(
    methods: Sequence[str], options: Mapping[str, Any], sweep: Mapping[str, Any], baseline: str
) -> list[MethodConfig]:
    """Each method at each combination of the swept values that it takes, and last the baseline."""
    own = (find_method(method).settings_type.model_fields for method in methods)
    known = set(RankingOptions.model_fields).union(*own)
    for name in [*options, *sweep]:
        if name not in known:
            raise unknown(f"setting of {', '.join(methods)}:", name, known)
    for name, values in sweep.items():
        if isinstance(values, str) or not isinstance(values, Sized) or not len(values):
            raise QuadwalkError(f"a sweep of {name} needs a list of values")
    if math.prod(map(len, sweep.values())) > _MAX_CONFIGS:
        raise QuadwalkError(f"a sweep may have at most {_MAX_CONFIGS:,} combinations")
    calibrated = MethodConfig.of(baseline, **options).ranking.calibration > 0
    shown = dict.fromkeys([*sweep, *["calibration"] * calibrated])
    configs = [
        MethodConfig.of(method, shown, **{**options, **dict(zip(sweep, values, strict=True))})
        for method in methods
        for values in product(*sweep.values())
    ]
    lengths = dict.fromkeys(config.ranking.k for config in configs)
    baselines = [MethodConfig.of(baseline, {"k"} & shown.keys(), k=k) for k in lengths]
    return [config for config in dict.fromkeys(configs) if config not in baselines] + baselines
