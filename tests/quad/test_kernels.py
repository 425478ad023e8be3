"""The kernels of `quad` against dense formulas."""

import numpy as np
import pytest

from quadwalk.kernels import dense, signals
from quadwalk.kernels.bfloat import halved, widened
from quadwalk.kernels.pools import SHORT, Pool, nearest_users, nominate, top_k_of_pool
from quadwalk.kernels.product import build_rows, product
from quadwalk.kernels.selection import FULL_DEPTH, accumulator_for, sort_keys
from quadwalk.kernels.sequences import nearby_in_time, newest_first, similar_sessions
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.kernels.tiles import add_product, vector_sum

f32 = np.float32
USERS, ITEMS, CANDIDATES, STARTS = 9, 70, 32, 3


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


def sparse(matrix):
    rows, columns = np.nonzero(matrix)
    indptr, values = offsets(np.count_nonzero(matrix, axis=1)), matrix[rows, columns]
    return Sparse(indptr, columns.astype(np.uint32), values.astype(f32), matrix.shape[1])


def full(table):
    matrix = np.zeros((table.height, table.width))
    np.add.at(matrix, (table.rows, table.indices), table.values)
    return matrix


def whole_numbers(random, *shape):
    """Sums of these are exact and often tie. Rows run from empty to half full."""
    density = np.linspace(0, 0.5, shape[0])[:, None]
    return random.integers(1, 4, shape) * (random.random(shape) < density)


def best(row, k):
    return np.argsort(-row, kind="stable")[: min(k, np.count_nonzero(row))].tolist()


def only_best(matrix, k):
    kept = np.zeros(matrix.shape)
    for row, values in zip(kept, matrix, strict=True):
        row[best(values, k)] = values[best(values, k)]
    return kept


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_a_product_adds_plus_before_it_chooses(random):
    left, right = whole_numbers(random, 600, 5), whole_numbers(random, 5, ITEMS)
    plus, scale = whole_numbers(random, 600, ITEMS)[::-1], random.choice([0, 0.5, 1], ITEMS)
    found = product(
        sparse(left), sparse(right), 7, plus=(Sparse.identity(600), sparse(plus)), weights=scale
    )
    assert np.array_equal(full(found), only_best((left @ right + plus) * scale, 7))


def test_a_product_is_the_same_when_its_rows_are_crowded(random):
    left, right = whole_numbers(random, 40, 90), whole_numbers(random, 90, ITEMS)
    plus = whole_numbers(random, 40, ITEMS)
    found = product(sparse(left), sparse(right), 7, plus=(Sparse.identity(40), sparse(plus)))
    assert np.array_equal(full(found), only_best(left @ right + plus, 7))


def test_a_product_keeps_as_many_as_each_row_asks_for(random):
    left, right, k = (
        whole_numbers(random, 40, 9),
        whole_numbers(random, 9, ITEMS),
        np.arange(40) % 7,
    )
    expected = [only_best(row[None], own)[0] for row, own in zip(left @ right, k, strict=True)]
    assert np.array_equal(full(product(sparse(left), sparse(right), k)), expected)


def test_bfloat16_rounds_to_eight_bits_at_any_size(random):
    values = random.standard_normal(1000, f32) ** 9
    np.testing.assert_allclose(widened(halved(values.copy())), values, rtol=2**-8)


def test_an_inverse(random):
    tall = random.standard_normal((900, 301), f32)
    matrix = tall.T @ tall
    dense.invert(inverse := matrix.copy())
    close(inverse @ matrix, np.eye(301))


def test_dense_products(random):
    matrix, tall = whole_numbers(random, 4500, 20), random.standard_normal((20, 32), f32)
    close(dense.matmul(matrix.astype(f32), tall), matrix @ tall)
    close(dense.times_dense(sparse(matrix), tall), matrix @ tall)
    assert np.array_equal(dense.column_products(matrix.astype(f32)), matrix.T @ matrix)
    assert np.array_equal(dense.gram(sparse(matrix)), matrix.T @ matrix)


def test_principal_axes_are_singular_vectors_and_spare_ones_are_zero(random):
    left, right = (np.linalg.qr(random.standard_normal((size, 3)))[0] for size in (50, ITEMS))
    table = sparse(left * [3, 2.5, 2] @ right.T)
    axes = dense.principal_axes(table, random.standard_normal((ITEMS, 16), f32), 2, 2)
    np.testing.assert_allclose(np.abs(right.T @ axes), np.eye(3, 16), atol=1e-2)


def some_pool(random):
    items = np.array([random.permutation(ITEMS)[:CANDIDATES] for _ in range(USERS)], np.uint32)
    return Pool(items, random.integers(0, CANDIDATES + 1, USERS))


class WalkCase:
    """Histories, their starts (also as users by starts by items), and candidates to measure."""

    def __init__(self, random):
        self.links, self.pool = sparse(whole_numbers(random, USERS, ITEMS)), some_pool(random)
        self.starts = random.random((len(self.links.indices), STARTS), f32)
        self.weights = np.zeros((USERS, STARTS, ITEMS))
        self.weights[self.links.rows, :, self.links.indices] = self.starts

    def check(self, kernel, arguments, *expected):
        """The kernel gives these signals for the candidates, and touches nothing else."""
        expected = np.concatenate([part.reshape(USERS, -1, ITEMS) for part in expected], axis=1)
        expected = np.take_along_axis(expected, self.pool.items[:, None].astype(int), axis=2)
        out, filled = (
            np.zeros((USERS, expected.shape[1] + 2, CANDIDATES), f32),
            self.pool.filled[:, None],
        )
        for _ in range(2):  # the first call must leave its work arrays clean
            out[:] = 0
            kernel(self.links, self.starts, *arguments, out, 1)
            close(out[:, 1:-1] * filled, expected * filled)
            assert not out[:, [0, -1]].any()

    def along(self, table):
        even = self.weights[:, 0]
        largest = ((even > 0)[:, :, None] * table).max(axis=1, initial=0)
        return self.weights @ table, largest, even @ (table * np.abs(table))


def test_signals_along_a_sparse_table(random):
    walk, table = WalkCase(random), whole_numbers(random, ITEMS, ITEMS)
    walk.check(signals.along_table, (sparse(table), walk.pool), *walk.along(table))


@pytest.mark.parametrize("stored", [np.copy, halved])
def test_signals_along_a_dense_table(random, stored):
    walk, table = WalkCase(random), np.pad(random.standard_normal((20, 20), f32), (1, 0))
    rows = random.integers(0, 21, ITEMS, np.uint32)
    table = stored(table)
    expected = walk.along(widened(table)[rows][:, rows])
    walk.check(signals.along_dense, (table, rows, walk.pool), *expected)


@pytest.mark.parametrize("stored", [np.copy, halved])
def test_signals_along_factors(random, stored):
    walk, table = WalkCase(random), stored(random.standard_normal((20, 48), f32))
    factors = widened(table)
    lengths = random.random((ITEMS, 2), f32)
    rows, bands = random.integers(0, 20, ITEMS, np.uint32), np.array([0, 3, 21, 48])
    products = [factors[rows, :end] @ factors[rows, :end].T for end in bands[1:]]
    expected = [walk.weights[:, n] @ dots * lengths[:, n] for n in (0, 1) for dots in products]
    walk.check(signals.along_factors, (table, rows, lengths, bands, walk.pool), *expected)


def test_signals_through_categories(random):
    walk, categories = WalkCase(random), whole_numbers(random, ITEMS, 12)
    profile = walk.weights @ categories
    covered = (profile[:, 0] > 0) @ categories.T**2
    strongest = (profile[:, :1] * categories).max(axis=2)
    arguments = sparse(categories), walk.pool
    walk.check(signals.through_categories, arguments, profile @ categories.T, covered, strongest)


def test_signals_on_the_candidates_themselves(random):
    walk = WalkCase(random)
    walk.check(signals.match_entries, (walk.pool,), walk.weights)


def test_each_nomination_adds_its_best_new_items(random):
    start, excluded = whole_numbers(random, USERS, 6), whole_numbers(random, USERS, ITEMS)
    pool, expected = Pool.empty(USERS, CANDIDATES), [[] for _ in range(USERS)]
    for size in (5, 5, CANDIDATES):
        table = whole_numbers(random, 6, ITEMS)
        nomination = sparse(start), sparse(table), np.ones(ITEMS, f32), size, FULL_DEPTH
        nominate([nomination], sparse(excluded), pool)
        for held, scores in zip(expected, start @ table * (excluded == 0), strict=True):
            scores[held] = 0
            held += best(scores, size - len(held))
    assert [items[:size].tolist() for items, size in zip(*pool, strict=True)] == expected


def test_a_nomination_reads_each_row_as_far_as_its_share_of_the_steps():
    rows = np.zeros((2, ITEMS))
    rows[0, :35] = rows[1, 35:] = np.arange(35, 0, -1)
    start, pool = sparse(np.array([[3, 1]])), Pool.empty(1, CANDIDATES)
    nomination = start, sparse(rows), np.ones(ITEMS, f32), CANDIDATES, -12
    nominate([nomination], Sparse.empty(1, ITEMS), pool)
    assert sorted(pool.items[pool.filled]) == [*range(16), *range(35, 41)]


@pytest.mark.parametrize("length", [0, 1, 12, 13, 64, 300, 301, 2000])
def test_sorting_a_run_of_keys(random, length):
    keys = random.integers(0, 2**64 - 1, length + 2, np.uint64)
    expected = np.concatenate([keys[:1], np.sort(keys[1:-1]), keys[-1:]])
    sort_keys(keys, 1, length + 1)
    assert np.array_equal(keys, expected)


@pytest.mark.parametrize("height", [1, 6, 13])
def test_a_small_product_adds_to_what_is_there(random, height):
    left, right, out = (
        random.standard_normal(shape, f32) for shape in [(9, height + 1), (9, 32), (height, 32)]
    )
    expected = out + left[:, 1:].T @ right
    add_product(left[:, 1:].T, right, out)
    close(out, expected)


@pytest.mark.parametrize("length", [0, 5, 16, 50])
def test_adding_up_stops_at_the_end_of_a_slice(length):
    assert vector_sum(np.arange(1, 65, dtype=f32)[:length]) == sum(range(length + 1))


def test_the_best_of_a_pool_are_eligible_and_weighted(random):
    pool, scale = some_pool(random), random.integers(0, 2, ITEMS).astype(f32)
    scores, spread = (
        random.integers(1, 5, (USERS, CANDIDATES)).astype(f32),
        np.zeros((USERS, ITEMS)),
    )
    np.put_along_axis(spread, pool.items.astype(int), scores * pool.filled, axis=1)
    weights = random.choice([0.5, 1, 2], ITEMS).astype(f32)
    found, ahead = top_k_of_pool(pool, scores, scale > 0, weights, 3)
    expected = only_best(spread * scale * weights, 3)
    assert np.array_equal(full(found), expected)
    last = np.sort(expected)[:, [-3]]
    assert np.array_equal(ahead, np.where(last[:, 0], (2 * spread > last).sum(axis=1), SHORT))


def test_nearest_users_pass_over_those_with_nothing_new(random):
    stored = whole_numbers(random, 30, ITEMS)
    start, user_items, marks = stored[::3], sparse(stored), np.zeros(ITEMS, bool)
    tables = sparse(start), user_items.transposed(), user_items

    def fill(_, accumulator, block):
        nearest_users(*tables, 5, marks, accumulator, block)

    near = only_best(start @ stored.T, 5) * ((start == 0) @ (stored > 0).T)
    close(full(build_rows(fill, 10, 30, 5, 0)), near / near.max(axis=1, keepdims=True).clip(1))
    assert not marks.any()


@pytest.mark.parametrize("values", [[0, 1, 2, 3], [-np.inf, -5, 1.7e9, 1.7e9 + 1e-3], [-np.inf]])
def test_newest_first_counts_distinct_later_times(random, values):
    indptr = offsets(np.array([0, 1, 2, 7, 0, 300]))
    times = random.choice(values, indptr[-1]).astype(float)
    order, steps = newest_first(indptr, times)
    for row in map(slice, indptr, indptr[1:]):
        assert np.array_equal(order[row], row.start + np.argsort(-times[row], kind="stable"))
        assert np.array_equal(steps[row], np.unique(-times[order[row]], return_inverse=True)[1])


def some_sessions(random):
    """Histories as (items, steps), newest first; the same as a table; and its visits."""
    sessions = [
        (random.permutation(ITEMS)[:length], np.sort(random.integers(0, 2, length).cumsum()))
        for length in random.integers(1, 15, 30)
    ]
    items, steps = map(np.concatenate, zip(*sessions, strict=True))
    indptr = offsets(np.array([len(items) for items, _ in sessions]))
    table = Sparse(indptr, items.astype(np.uint32), steps.astype(f32), ITEMS)
    return sessions, table, table.weighted(table.positions).transposed()


def test_items_nearby_in_time(random):
    sessions, table, visits = some_sessions(random)
    weights, scale = (
        np.array([0, 0, 1, 4, 8, 3, 2], f32),
        random.choice([0.5, 1], ITEMS).astype(f32),
    )
    expected = np.zeros((ITEMS, ITEMS))
    for items, steps in sessions:
        for here, there in np.ndindex(len(items), len(items)):
            if 0 < abs(here - there) <= 3:
                expected[items[here], items[there]] += weights[3 + steps[here] - steps[there]]
    found = nearby_in_time(table, visits, weights, scale, np.full(ITEMS, 6))
    assert np.array_equal(full(found), only_best(expected * scale, 6))


def test_like_sessions_list_what_lies_after_and_before_their_anchor(random):
    sessions, table, visits = some_sessions(random)
    closeness, fading = (0.5 ** np.arange(size, dtype=f32) for size in (15, 4))
    start, likeness, anchors = {3: 4, 17: 2, 30: 1}, np.zeros(30), {}
    for number, (items, _) in enumerate(sessions):
        for item, weight in start.items():
            for place in np.flatnonzero(items == item):
                anchor = anchors.setdefault(number, place)
                likeness[number] += weight * closeness[abs(place - anchor)]
    expected = np.zeros((2, ITEMS))
    for number in best(likeness, 5):
        (items, steps), anchor = sessions[number], anchors[number]
        for place in np.flatnonzero(abs(np.arange(len(items)) - anchor) <= 3):
            gap, share = steps[anchor] - steps[place], likeness[number] / np.sort(likeness)[-2]
            expected[int(gap < 0), items[place]] += min(share, 1) * fading[abs(gap)]

    row = np.bincount(list(start), list(start.values()), ITEMS)[None]
    out = Sparse(np.zeros(2, np.int64), np.zeros(99, np.uint32), np.zeros(99, f32), ITEMS)
    weights, work = np.zeros((99, 5), f32), (np.zeros(30, f32), accumulator_for(30))
    similar_sessions(sparse(row), visits, table, closeness, fading, 5, 0.3, *work, out, weights)
    close([np.bincount(out.indices, weights[:, signal], ITEMS) for signal in (0, 2)], expected)
