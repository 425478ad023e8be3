"""Compiling on two cores. Numba compiles one kernel at a time, so that takes a second process.

It fills the cache with the kernels that a first fit needs last, by calling them on no data.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from quadwalk.kernels import network, signals
from quadwalk.kernels.compiler import is_yet_to_cache
from quadwalk.kernels.cooccurrence import Chance, RowSample, excess_cooccurrence
from quadwalk.kernels.lanes import LANES, aligned
from quadwalk.kernels.lists import contributions
from quadwalk.kernels.pools import Pool, nominate, top_k_of_pool
from quadwalk.kernels.profiles import profile_dots
from quadwalk.kernels.sparse import ONE
from quadwalk.kernels.threads import thread_count


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Run that process beside the block, if there is a core for it and work to do."""
    if thread_count() == 1 or not is_yet_to_cache(network.squash):
        yield
        return
    command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere) as process:
        try:
            yield
        finally:
            process.kill()


def compile_last_kernels() -> None:
    pool, out, layer = Pool.empty(1, LANES), aligned(1, LANES, LANES), aligned(LANES + 5, LANES)
    one, table, number = np.ones(1, np.float32), aligned(1, LANES), np.zeros(1, np.int64)
    packed = network.pack(out, number[:0])
    network.gradient(packed, layer, number[:0], pool.filled, table, one)
    network.softmax(network.logits(out, layer, pool.sizes), aligned(1, 1))
    network.squash(out, table[0])
    contributions(ONE, ONE, ONE.indices)
    top_k_of_pool(pool, table, one > 0, None, 1)
    sample = RowSample(np.zeros(1), np.ones(1), np.ones(1))
    excess_cooccurrence(ONE, ONE, one, Chance(one, one), one, sample, number + 1)
    signals.look_up(table, pool, out, 0)
    signals.along_dense(ONE, aligned(1, 1), np.zeros((1, 1), np.uint16), ONE.indices, pool, out, 0)
    profile_dots(ONE, ONE, ONE, pool, out, 0)
    signals.through_categories(ONE, aligned(1, 1), ONE, pool, out, 0)
    signals.along_table(ONE, aligned(1, 1), ONE, pool, out, 0)
    signals.in_rows(pool, ONE)
    nominate([(ONE, ONE, one, 0, 0)], ONE, pool)


if __name__ == "__main__":
    compile_last_kernels()
