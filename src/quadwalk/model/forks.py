"""Polars' threads do not survive a fork, and a child that needs them waits for ever."""

import os

from quadwalk.errors import QuadwalkError

_first_user: int | None = None  # the process that first used a model


def refuse_forked_child() -> None:
    global _first_user
    _first_user = _first_user or os.getpid()
    if _first_user != os.getpid():
        raise QuadwalkError(
            "this process was forked from one that had used a model, so it would hang. Start "
            'workers with multiprocessing.get_context("spawn"), or load the model only after the '
            "fork (no --preload), or use threads, which can share one model"
        )
