"""Serial kernels run side by side on blocks of rows.

Numba's own parallel layers abort on concurrent calls or after a fork; a plain pool does neither.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import numpy as np

from quadwalk.errors import QuadwalkError
from quadwalk.kernels.lanes import aligned

T = TypeVar("T")
R = TypeVar("R")

_local = threading.local()


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows of affinity and container quotas

    return int(cpu_count())


def thread_count() -> int:
    """QUADWALK_THREADS, or else the cores that this process may use."""
    chosen = os.environ.get("QUADWALK_THREADS")
    if not chosen:
        return _cores()
    if not chosen.isdecimal() or int(chosen) < 1:
        raise QuadwalkError(f"QUADWALK_THREADS must be a whole number above 0, not {chosen!r}")
    return int(chosen)


def spans(count: int, size: int) -> list[tuple[int, int]]:
    """Consecutive (start, stop) blocks that cover `count` rows; one empty block for none."""
    return [(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def in_parallel(work: Callable[[T], R], jobs: Sequence[T]) -> Iterator[R]:
    """`map` on all threads. Only a few jobs run ahead, so memory is flat and Ctrl-C is quick."""
    if len(jobs) < 2 or getattr(_local, "is_worker", False) or (threads := thread_count()) == 1:
        yield from map(work, until_cancelled(jobs))
        return
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_local, "is_worker", True))
    running: deque[Future[R]] = deque()
    try:
        for job in until_cancelled(jobs):
            running.append(pool.submit(work, job))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def alongside(work: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Do `work` while the block runs. The block can wait for the result; its end abandons it."""
    over = threading.Event()
    with ThreadPoolExecutor(1, initializer=setattr, initargs=(_local, "over", over)) as pool:
        try:
            yield work if thread_count() == 1 else pool.submit(work).result
        finally:
            over.set()


def until_cancelled(steps: Iterable[T]) -> Iterator[T]:
    """`steps`, with a way out for work that `alongside` has abandoned, as on Ctrl-C."""
    over = getattr(_local, "over", None)
    for step in steps:
        if over and over.is_set():
            raise CancelledError
        yield step


def finish(steps: Iterable[Any]) -> None:
    """Run steps that write their results in place."""
    deque(steps, maxlen=0)


def scratch(name: str, size: int, dtype: type) -> np.ndarray:
    """This thread's work array. It starts as zeros, and a kernel that needs them restores them."""
    array = getattr(_local, name, None)
    if array is None or len(array) < size:
        setattr(_local, name, array := aligned(size, dtype=dtype))
    return array[:size]
