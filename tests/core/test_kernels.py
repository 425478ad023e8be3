"""Kernels against plain NumPy and Python."""

import importlib
import itertools
import os
import pkgutil
import subprocess
import sys
from concurrent.futures import CancelledError
from contextlib import ExitStack

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.dispatcher import Dispatcher
from threadpoolctl import threadpool_info, threadpool_limits

import quadwalk as qw
from quadwalk import kernels
from quadwalk.data.interactions import Events
from quadwalk.graph import Graph
from quadwalk.kernels.ahead import compile_last_kernels
from quadwalk.kernels.dense import serial_blas
from quadwalk.kernels.lists import SMOOTHING, calibrate, contributions, top_up
from quadwalk.kernels.product import paired_dots, product
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.threads import alongside, in_parallel, until_cancelled
from quadwalk.methods import METHODS

seeds, sizes = st.integers(0, 10**6), st.integers(1, 30)


def sparse(dense):
    rows, columns = np.nonzero(dense)
    indptr, values = offsets(np.count_nonzero(dense, axis=1)), dense[rows, columns]
    return Sparse(indptr, columns.astype(np.uint32), values.astype(np.float32), dense.shape[1])


def whole_numbers(random, *shape):
    """Sums of these are exact and often tie."""
    return random.integers(1, 4, shape) * (random.random(shape) < random.random())


def rows_of(table):
    return [part.tolist() for part in np.split(table.indices, table.indptr[1:-1])]


@given(seeds, st.sampled_from([1, 7, 600]), sizes, st.integers(1, 300), st.integers(1, 310))
def test_a_product_keeps_the_best_of_each_row(seed, height, inner, width, k):
    random = np.random.default_rng(seed)
    left, right = whole_numbers(random, height, inner), whole_numbers(random, inner, width)
    weights, excluded = random.choice([0, 0.5, 1], width), whole_numbers(random, height, width)
    dense = left @ right * weights * (excluded == 0)
    found = product(sparse(left), sparse(right), k, weights=weights, excluded=sparse(excluded))
    best = [np.argsort(-row, kind="stable")[: min(k, np.count_nonzero(row))] for row in dense]
    assert rows_of(found) == [row.tolist() for row in best]
    assert np.array_equal(found.values, dense[found.rows, found.indices])


@given(seeds)
def test_selection_orders_values_of_any_size(seed):
    values = (10 ** np.random.default_rng(seed).uniform(-20, 37, (1, 500))).astype(np.float32)
    found = product(Sparse.identity(1), sparse(values), 400)
    assert found.indices.tolist() == np.argsort(-values[0], kind="stable")[:400].tolist()


@given(seeds, sizes, sizes)
def test_sparse_operations(seed, height, width):
    random = np.random.default_rng(seed)
    one, other = whole_numbers(random, height, width), whole_numbers(random, height, width)
    rows, table = random.integers(0, height, 5), sparse(one)
    for found, expected in (
        (table.transposed(), one.T),
        (table.take(rows), one[rows]),
        (table.plus(sparse(other)), one + other),
        (table.where(table.values > 1), one * (one > 1)),
        (Sparse.stack([table, sparse(other)]), np.vstack([one, other])),
    ):
        matrix = np.zeros((found.height, found.width))
        np.add.at(matrix, (found.rows, found.indices), found.values)
        assert np.array_equal(matrix, expected)


@given(seeds, sizes, sizes)
def test_dots_and_contributions(seed, height, width):
    random = np.random.default_rng(seed)
    rows, table = whole_numbers(random, height, width), whole_numbers(random, width, width)
    pairs = sparse(whole_numbers(random, height, width))
    dots = paired_dots(sparse(rows), sparse(table), pairs)
    assert np.array_equal(dots, (rows @ table.T)[pairs.rows, pairs.indices])
    start, items = sparse(rows[:1]), random.permutation(width)[:4]
    sent = contributions(start, sparse(table), items)
    assert np.array_equal(sent, (rows[0] * table.T)[items][:, start.indices])


@given(seeds, sizes, sizes)
def test_topping_up_skips_listed_and_excluded_items(seed, width, spare):
    random = np.random.default_rng(seed)
    lists, excluded = (sparse(whole_numbers(random, 5, width)) for _ in range(2))
    order, k = random.permutation(width).astype(np.uint32), int(lists.lengths.max()) + spare - 1
    assert rows_of(top_up(lists, order, excluded, k)) == [
        [item for item in order if item not in listed + shut][: k - len(listed)]
        for listed, shut in zip(rows_of(lists), rows_of(excluded), strict=True)
    ]


@given(seeds, st.floats(0.05, 1), st.integers(1, 6))
def test_calibration_is_greedy_on_score_less_divergence(seed, strength, k):
    random = np.random.default_rng(seed)
    scores = -np.sort(-random.random(15).astype(np.float32))
    shares, mix = random.dirichlet(np.ones(4), 15), random.dirichlet(np.ones(4))

    def worth(picks):
        offered = SMOOTHING * mix + (1 - SMOOTHING) * shares[picks].sum(axis=0) / k
        return (1 - strength) * scores[picks].sum() / scores[:k].sum() + strength * mix @ np.log(
            offered
        )

    picks = []
    for turn in range(2 * k):
        picks = picks[turn >= k :]
        picks.append(max(set(range(15)) - set(picks), key=lambda item: worth([*picks, item])))
    chosen = calibrate(sparse(scores[None]), sparse(mix[None]), sparse(shares), k, strength)
    assert np.flatnonzero(chosen).tolist() == sorted(picks)


@given(seeds, st.sampled_from([0, 1, 40, 3000]))
def test_events_sort_the_same_from_any_order(seed, count):
    random = np.random.default_rng(seed)
    users, items, times, ratings = random.integers(0, 9, (4, count))
    details = {"time": times.astype(np.float64), "rating": ratings.astype(np.float32)}
    events = Events.sort(users, items, details, 10)
    found = zip(events.user, events.item, events.time, events.rating, strict=True)
    assert list(found) == sorted(zip(users, items, times, ratings, strict=True))


@pytest.mark.parametrize(
    ("events", "edge"),
    [  # (time, quantity, type, rating) each; then the edge's (strength, seen, rating)
        ([(1, 1, "purchase", None)], (1, True, None)),
        ([(1, 1, "purchase", None), (2, 2, "purchase", None)], (2, True, None)),
        ([(1, 3, "purchase", None), (2, -2, "purchase", None)], (1, True, None)),
        ([(1, 2, "purchase", None), (2, -2, "purchase", None)], None),
        ([(1, 1, "purchase", None), (1, -1, "purchase", None)], None),
        ([(None, 1, "purchase", None), (None, -1, "purchase", None)], None),
        ([(1, -1, "purchase", None), (2, 1, "purchase", None)], (1, True, None)),
        (
            [(1, 0.1, "purchase", None), (2, 0.2, "purchase", None), (3, -0.3, "purchase", None)],
            None,
        ),
        ([(1, 1, "view", None)], (np.log2(1.25), False, None)),
        ([(1, 1, "cart", None), (2, 2, "view", None)], (1, False, None)),
        ([(2, 1, "purchase", 1), (1, 1, "purchase", 5), (3, 1, "view", None)], (1, True, 1)),
    ],
)
def test_events_on_one_item_merge_into_an_edge(make_data, events, edge):
    data = make_data([("u", "a", *event) for event in events], "time", "quantity", "type", "rating")
    history = Graph.of(data).histories(np.array([0]))
    ratings = [None if np.isnan(rating) else rating for rating in history.rating]
    found = list(zip(history.links.values, history.seen, ratings, strict=True))
    assert found == ([pytest.approx(edge)] if edge else [])


def test_parallel_work_keeps_its_order_and_raises_its_faults(monkeypatch):
    monkeypatch.setenv("QUADWALK_THREADS", "3")
    assert list(in_parallel(abs, range(-50, 0))) == list(range(50, 0, -1))
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 1 / number, range(-50, 50)))


def test_no_kernel_compiles_twice(data, tmp_path):
    compile_last_kernels()
    for method in METHODS:
        fitted = qw.fit(data, method)
        fitted.save(tmp_path / "model.qw")
        for model in (fitted, qw.load(tmp_path / "model.qw").with_hidden(["1"])):
            model.recommend(categories="Drama", calibration=0.5)
            model.recommend(["1", "stranger"], reasons=True, viewing="5")
            model.recommend_for(data.events.filter(user="2"))
            model.predict([("1", "2")])
            model.explain("1", "2")
            model.similar("2")
    twice = {
        name: kernel.signatures
        for module in pkgutil.walk_packages(kernels.__path__, "quadwalk.kernels.")
        for name, kernel in vars(importlib.import_module(module.name)).items()
        if isinstance(kernel, Dispatcher) and len(kernel.signatures) > 1
    }
    assert not twice


def test_lanes_leave_numbas_own_max_and_arithmetic_alone():
    others = numba.njit(lambda a, b: (max(a, b, 7), max([a, b]), max(a, b), a * b - a > b))
    assert others(2, 3) == (7, 3, 3, True)


def test_blas_stays_serial_until_the_last_of_overlapping_fits_ends():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as later:
        with serial_blas():
            later.enter_context(serial_blas())
        assert counts() == {1}
        later.close()
        assert counts() == {2}


def test_work_alongside_gives_its_result_or_is_abandoned(monkeypatch):
    monkeypatch.setenv("QUADWALK_THREADS", "2")
    with alongside(lambda: sum(in_parallel(abs, [-1, -2]))) as result:
        assert result() == 3
    with alongside(lambda: sum(until_cancelled(itertools.count()))) as result:
        pass
    with pytest.raises(CancelledError):
        result()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_cache_file_is_compiled_again(tmp_path, suffix):
    program = "from quadwalk.kernels.sparse import Sparse; print(Sparse.identity(3).row_sums())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment)
        assert printed.strip() == b"[1. 1. 1.]"
        (cached,) = tmp_path.rglob(f"*.{suffix}")
        assert cached.stat().st_size
        cached.write_bytes(b"")
