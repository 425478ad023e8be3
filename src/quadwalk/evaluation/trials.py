"""What is compared: methods at their settings, each fitted as seldom as a sweep allows."""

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
_MOST_TRIALS = 1000


class Request(Settings):
    """What is asked of a fitted model."""

    k: int = Field(10, ge=1, le=10**9)
    calibration: float = Field(0.0, ge=0, le=1)


@dataclass(frozen=True)
class Trial:
    method: str
    settings: Settings
    request: Request
    shown: tuple[str, ...] = field(default=(), compare=False)  # what tells it from its fellows

    @classmethod
    def of(cls, method: str, shown: Iterable[str] = (), /, **options: Any) -> Self:
        """A trial with those of `options` that the method or a request takes."""
        kind = find_method(method).settings_type
        own, asked = (
            {name: value for name, value in options.items() if name in taker.model_fields}
            for taker in (kind, Request)
        )
        taken = tuple(name for name in shown if name in own | asked)
        return cls(method, kind.parse(own), Request.parse(asked), taken)

    @property
    def options(self) -> dict[str, Any]:
        return self.settings.model_dump() | self.request.model_dump()

    @property
    def label(self) -> str:
        return " ".join([self.method, *(f"{name}={self.options[name]}" for name in self.shown)])

    @property
    def baseline(self) -> "Trial":
        return Trial.of(BASELINE, {"k"} & set(self.shown), k=self.request.k)


def plan(
    methods: Sequence[str], options: Mapping[str, Any], sweep: Mapping[str, Any]
) -> list[Trial]:
    """Each method at each mix of the swept values that it takes, and last the baseline."""
    own = (find_method(method).settings_type.model_fields for method in methods)
    known = set(Request.model_fields).union(*own)
    for name in [*options, *sweep]:
        if name not in known:
            raise unknown(f"setting of {', '.join(methods)}:", name, known)
    for name, values in sweep.items():
        if isinstance(values, str) or not isinstance(values, Sized) or not len(values):
            raise QuadwalkError(f"a sweep of {name} needs a list of values")
    if math.prod(map(len, sweep.values())) > _MOST_TRIALS:
        raise QuadwalkError(f"a sweep may have at most {_MOST_TRIALS:,} combinations")
    calibrated = Trial.of(BASELINE, **options).request.calibration > 0
    shown = dict.fromkeys([*sweep, *["calibration"] * calibrated])
    trials = [
        Trial.of(method, shown, **{**options, **dict(zip(sweep, values, strict=True))})
        for method in methods
        for values in product(*sweep.values())
    ]
    baselines = dict.fromkeys(trial.baseline for trial in trials)
    return [trial for trial in dict.fromkeys(trials) if trial not in baselines] + [*baselines]


def run(
    trials: Iterable[Trial], split: Split, label: str = "Evaluating"
) -> Iterator[tuple[Trial, Scores, pl.DataFrame]]:
    """Each trial with its scores and its lists, holding one fitted model at a time."""
    sharing: dict[tuple[str, str], list[Trial]] = {}
    for trial in trials:
        fitted = trial.settings.model_dump_json(exclude=find_method(trial.method).list_settings)
        sharing.setdefault((trial.method, fitted), []).append(trial)
    for group in track(sharing.values(), label, len(sharing)):
        yield from _run_on_one_fit(group, split)


def _run_on_one_fit(
    trials: list[Trial], split: Split
) -> Iterator[tuple[Trial, Scores, pl.DataFrame]]:
    first, catalogue = trials[0], split.catalogue
    model = fit(split.train, first.method, repeats=catalogue.repeats, **first.settings.model_dump())
    rated = catalogue.scale is not None and split.test["rating"].count() > 0
    ratings = model.predict(split.test.select(PAIR))["rating"] if rated else None
    for trial in trials:
        k, calibration = trial.request.k, trial.request.calibration
        lists = model.with_settings(**trial.settings.model_dump()).recommend(
            split.user_ids, k, calibration=calibration, only=split.eligible
        )
        yield trial, measure(split, lists, k, ratings), lists
