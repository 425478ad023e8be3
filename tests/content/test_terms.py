"""Terms, and the search for neighbours, against dense formulas."""

import numpy as np
import polars as pl
import pytest

from quadwalk.kernels.pools import Pool
from quadwalk.kernels.profiles import profile_dots
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods.content import neighbours, terms
from quadwalk.methods.content.neighbours import (
    BY_TERMS,
    BY_VECTORS,
    nearest_by_terms,
    nearest_by_vectors,
    unit_vectors,
    with_neighbours,
)
from quadwalk.methods.content.terms import count_terms, inverse_frequency, tf_idf


def dense(table):
    values = np.zeros((table.height, table.width))
    np.add.at(values, (table.rows, table.indices), table.values)
    return values


def vectors_of(titles, descriptions=None):
    columns = {"title": titles, "description": descriptions or [None] * len(titles)}
    table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    _, counts = count_terms(table, np.empty(0, np.uint64))
    return tf_idf(counts, inverse_frequency(counts.column_counts(), counts.height))


def cosines_to_first(*titles):
    vectors = dense(vectors_of(list(titles)))
    return vectors[1:] @ vectors[0]


def everything(size):
    return np.arange(size, dtype=np.uint32)


@pytest.mark.parametrize(
    "title, near, far",
    [
        ("哈利波特与魔法石", "哈利波特与密室", "红楼梦"),
        ("機動戦士ガンダム", "ガンダムの逆襲", "千と千尋"),
        ("แฮร์รี่พอตเตอร์", "พอตเตอร์ภาคสอง", "ข้าวมัน"),
        ("Преступление и наказание", "Три преступления", "Мёртвые души"),
        ("हिन्दी कहानियाँ", "हिन्दी कविता", "गणित"),
        ("ألف ليلة وليلة", "ليلة القدر", "كتاب الحيوان"),
        ("해리포터와 마법사의 돌", "해리포터와 비밀의 방", "토지"),
        ("Neural networks", "A network", "Bread"),
    ],
)
def test_related_titles_share_terms_in_any_script(title, near, far):
    related, unrelated = cosines_to_first(title, near, far)
    assert related > 0.05 > 5 * unrelated


@pytest.mark.parametrize(
    "spelling", ["CREME BRULEE", "<b>Cr&egrave;me</b> br&#251;lée!", "\uff43reme  brule\u0301e"]
)
def test_case_accents_width_and_markup_do_not_matter(spelling):
    assert cosines_to_first("Crème brûlée", spelling, "Tea")[0] == pytest.approx(1)


def test_a_description_counts_but_less_than_a_title():
    vectors = dense(vectors_of(["kettle", "kettle", "steel", "mug"], [None, "steel", "kettle", ""]))
    in_title, in_description, neither = vectors[1:] @ vectors[0]
    assert in_title > in_description > neither == 0


def test_missing_empty_and_endless_texts_are_harmless():
    vectors = vectors_of([None, "", "?!", " ".join(map(str, range(100_000))), "x" * 100_000])
    assert vectors.lengths.tolist() == [0, 0, 0, terms._MAX_TERMS, 2]
    assert not len(nearest_by_terms(vectors, everything(5)).indices)


def test_profile_dots_equal_the_dense_formula(library):
    vectors, random = vectors_of(library[1]["title"].to_list()), np.random.default_rng(0)
    weights = np.array([1, 0, 0.5, 2, 1], np.float32)
    start = Sparse(np.array([0, 3, 3, 5]), everything(5) * 30, weights, vectors.height)
    pool = Pool(
        random.integers(vectors.height, size=(3, 16), dtype=np.uint32), np.array([16, 5, 9])
    )
    out = np.zeros((3, 2, 16), np.float32)
    profile_dots(start, vectors, vectors, pool, out, 1)
    expected = np.take_along_axis(dense(start) @ dense(vectors) @ dense(vectors).T, pool.items, 1)
    np.testing.assert_allclose(out[:, 1], expected * pool.filled, atol=1e-5)


def test_blocks_do_not_change_the_cosines(library, monkeypatch):
    titles = library[1]["title"].to_list()
    whole = dense(vectors_of(titles))
    monkeypatch.setattr(terms, "_BLOCK_ITEMS", 7)
    pieces = dense(vectors_of(titles))
    np.testing.assert_allclose(pieces @ pieces.T, whole @ whole.T, atol=1e-6)


def largest_cosines(vectors, k):
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 0)
    return -np.sort(-cosines.clip(0), axis=1)[:, :k]


def values_by_rank(table, k):
    values = np.zeros((table.height, k))
    values[table.rows, table.positions] = table.values
    return values


def test_neighbours_by_terms_are_the_nearest(library):
    vectors = vectors_of(library[1]["title"].to_list())
    table = nearest_by_terms(vectors, everything(vectors.height))
    expected = largest_cosines(dense(vectors), BY_TERMS)
    np.testing.assert_allclose(values_by_rank(table, BY_TERMS), expected, atol=1e-5)


def clustered(size):
    random = np.random.default_rng(0)
    centres = random.standard_normal((20, 16))
    return unit_vectors(centres[random.integers(20, size=size)] + random.normal(0, 0.5, (size, 16)))


def test_neighbours_by_vectors_are_exact_on_a_small_catalogue():
    vectors = clustered(300)
    vectors[5] = 0
    found = values_by_rank(nearest_by_vectors(vectors, everything(300)), BY_VECTORS)
    np.testing.assert_allclose(found, largest_cosines(vectors, BY_VECTORS), atol=1e-5)


def test_clusters_find_nearly_all_neighbours_in_a_fraction_of_the_comparisons(monkeypatch):
    monkeypatch.setattr(neighbours, "_CLUSTER_SIZE", 50)
    monkeypatch.setattr(neighbours, "_PROBES", 8)
    vectors, items = clustered(3000), everything(3000)
    pairs = sum(len(rows) * len(others) for rows, others in neighbours._comparisons(vectors, items))
    assert pairs < 0.2 * 3000**2
    found = values_by_rank(nearest_by_vectors(vectors, items), BY_VECTORS)[:, :10]
    assert np.isclose(found, largest_cosines(vectors, 10), atol=1e-5).mean() > 0.95


def test_a_changed_item_leaves_its_old_neighbours_and_joins_its_new_ones():
    vectors, changed = clustered(50), np.array([3, 40], np.uint32)
    table = nearest_by_vectors(vectors, everything(50))
    vectors[changed] = vectors[[7, 8]]
    updated = with_neighbours(table, changed, nearest_by_vectors(vectors, changed), BY_VECTORS)
    expected = dense(nearest_by_vectors(vectors, everything(50)))
    np.testing.assert_allclose(dense(updated), expected, atol=1e-5)
