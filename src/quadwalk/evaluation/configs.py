"""The method configurations that are compared. Those that differ only in ranking share a fit."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Self

import polars as pl
from pydantic import Field

from quadwalk.errors import QuadwalkError, unknown
from quadwalk.evaluation.metrics import Scores, measure
from quadwalk.evaluation.splits import PAIR, Split
from quadwalk.methods import find_method
from quadwalk.methods.base import Settings
from quadwalk.model import fit
from quadwalk.progress import track

BASELINE = "popular"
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
        kind = find_method(method).settings_type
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

    @property
    def baseline(self) -> "MethodConfig":
        return MethodConfig.of(BASELINE, {"k"} & set(self.shown), k=self.ranking.k)


def plan(
    methods: Sequence[str], options: Mapping[str, Any], sweep: Mapping[str, Any]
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
    calibrated = MethodConfig.of(BASELINE, **options).ranking.calibration > 0
    shown = dict.fromkeys([*sweep, *["calibration"] * calibrated])
    configs = [
        MethodConfig.of(method, shown, **{**options, **dict(zip(sweep, values, strict=True))})
        for method in methods
        for values in product(*sweep.values())
    ]
    baselines = dict.fromkeys(config.baseline for config in configs)
    return [config for config in dict.fromkeys(configs) if config not in baselines] + [*baselines]


def run(
    configs: Iterable[MethodConfig], split: Split, label: str = "Evaluating"
) -> Iterator[tuple[MethodConfig, Scores, pl.DataFrame]]:
    """Each config with its scores and its lists, holding one fitted model at a time."""
    by_fit: dict[tuple[str, str], list[MethodConfig]] = {}
    for config in configs:
        fitted = config.settings.model_dump_json(exclude=find_method(config.method).list_settings)
        by_fit.setdefault((config.method, fitted), []).append(config)
    for group in track(by_fit.values(), label, len(by_fit)):
        yield from _run_on_one_fit(group, split)


def _run_on_one_fit(
    configs: list[MethodConfig], split: Split
) -> Iterator[tuple[MethodConfig, Scores, pl.DataFrame]]:
    first, catalogue = configs[0], split.catalogue
    model = fit(split.train, first.method, repeats=catalogue.repeats, **first.settings.model_dump())
    rated = catalogue.scale is not None and split.test["rating"].count() > 0
    ratings = model.predict(split.test.select(PAIR))["rating"] if rated else None
    for config in configs:
        k, calibration = config.ranking.k, config.ranking.calibration
        lists = model.with_settings(**config.settings.model_dump()).recommend(
            split.user_ids, k, calibration=calibration, only=split.eligible
        )
        yield config, measure(split, lists, k, ratings), lists
