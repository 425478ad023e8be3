"""Prometheus metrics, summed over the processes through files in PROMETHEUS_MULTIPROC_DIR.

Every series is made at the start: making one later would need room on a disk that may be full.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product
from types import SimpleNamespace

from prometheus_client import Counter, Gauge, Histogram, generate_latest, values
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quadwalk.service.results import PlaceResults
from quadwalk.service.store.database import CHAMPION, LogState

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_OTHER = "other"


class RefitMetrics:
    """The scheduler's metrics. They do not go through the log, which a full disk stops."""

    def __init__(self) -> None:
        about = "Refits, and reloads of a replaced model file."
        self._swaps = Counter("quadwalk_swaps", about, ["kind", "outcome"], registry=None)
        for kind, outcome in product(("refit", "reload"), ("done", "failed")):
            self._swaps.labels(kind, outcome)
        gauge = partial(Gauge, registry=None, multiprocess_mode="max")
        self.running = gauge("quadwalk_refit_running", "1 during a refit or reload.")
        self.failing = gauge("quadwalk_refit_failing", "1 if the last refit or reload failed.")

    def count(self, kind: str, outcome: str) -> None:
        self._swaps.labels(kind, outcome).inc()


class MetricsMiddleware:
    """Counts and times requests by the path of their route, which holds no id."""

    def __init__(self, app: ASGIApp, paths: Iterable[str], worker: int) -> None:
        self._app = app
        # Files go by the worker's number, not its process id, so that a replacement needs no more.
        values.ValueClass = values.MultiProcessValue(lambda: f"worker{worker}")
        counts = Counter("quadwalk_requests", "Requests.", ["route", "status"], registry=None)
        times = Histogram(
            "quadwalk_request_seconds",
            "Time to answer.",
            ["route"],
            buckets=_BUCKETS,
            registry=None,
        )
        self._series = {
            path: (times.labels(path), {n: counts.labels(path, f"{n}xx") for n in (2, 3, 4, 5)})
            for path in (*paths, _OTHER)
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                path = getattr(scope.get("route"), "path_format", _OTHER)
                times, counts = self._series.get(path) or self._series[_OTHER]
                times.observe(time.perf_counter() - started)
                counts[message["status"] // 100].inc()
            await send(message)

        await self._app(scope, receive, send_and_count)


def exposition(state: LogState, results: Sequence[PlaceResults]) -> bytes:
    model = state.models[CHAMPION]
    gauges = {
        "log_position": ("Changes written to the event log.", state.head),
        "log_pending": ("Changes that await a refit.", state.head - model.position),
        "model_generation": ("Models served so far.", model.generation),
        "model_swapped_timestamp_seconds": ("When the model last changed.", model.swapped),
    }
    families: list[Metric] = [
        GaugeMetricFamily(f"quadwalk_{n}", *rest) for n, rest in gauges.items()
    ]
    families += [*MultiProcessCollector(None).collect(), *_result_families(results)]
    return generate_latest(SimpleNamespace(collect=lambda: families))


def _result_families(results: Sequence[PlaceResults]) -> Iterator[Metric]:
    labels = ["model", "place"]
    for name in ("lists", "clicks", "purchases"):
        counter = CounterMetricFamily(f"quadwalk_{name}", "Over all hosts.", labels=labels)
        for row in results:
            counter.add_metric([row.model, row.place], getattr(row, name))
        yield counter
    for name in ("click", "purchase"):
        about = f"The share of lists with a {name}, and the bounds of its 95% interval."
        gauge = GaugeMetricFamily(f"quadwalk_{name}_rate", about, labels=[*labels, "bound"])
        for row in results:
            estimates = getattr(row, f"{name}_rate"), *getattr(row, f"{name}_interval")
            for bound, value in zip(("estimate", "low", "high"), estimates, strict=True):
                gauge.add_metric([row.model, row.place, bound], value)
        yield gauge
