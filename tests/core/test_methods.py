"""The paper's methods against dense formulas on small graphs."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import quadwalk as qw

USERS, ITEMS, CATEGORIES = 14, 22, 5


@pytest.fixture(params=range(4))
def graph(request, make_data):
    """Ratings (0 for none) and memberships, with ids that sort as their numbers do."""
    random = np.random.default_rng(request.param)
    ratings = random.uniform(1, 5, (USERS, ITEMS)) * (random.random((USERS, ITEMS)) < 0.3)
    ratings[np.arange(ITEMS) % USERS, np.arange(ITEMS)] = random.uniform(1, 5, ITEMS)
    members = random.random((ITEMS, CATEGORIES)) < 0.3
    members[np.arange(CATEGORIES), np.arange(CATEGORIES)] = True
    rows = [
        (f"{user:02}", f"{item:02}", ratings[user, item]) for user, item in np.argwhere(ratings)
    ]
    categories = {f"{item:02}": map(str, np.flatnonzero(own)) for item, own in enumerate(members)}
    data = make_data(rows, "rating", categories=categories)
    return SimpleNamespace(data=data, ratings=ratings, links=1.0 * (ratings > 0), members=members)


def shares(matrix):
    sums = matrix.sum(axis=1, keepdims=True)
    return matrix / np.where(sums, sums, 1)


def nearest(table, neighbours=ITEMS):
    table = table * (1 - np.eye(ITEMS))
    return table * (np.argsort(np.argsort(-table)) < neighbours)


def as_matrix(table, column):
    matrix = np.zeros((USERS, ITEMS))
    matrix[table["user"].cast(int), table["item"].cast(int)] = table[column]
    return matrix


def assert_scores(model, graph, expected):
    reached = model.recommend(k=ITEMS).filter(source=model.method)
    expected = expected * (1 - graph.links)
    assert np.array_equal(as_matrix(reached, "score") > 0, expected > 0)
    np.testing.assert_allclose(as_matrix(reached, "score"), expected, rtol=1e-4)


def equation_5(graph, table):
    means = graph.ratings.sum(axis=1, keepdims=True) / graph.links.sum(axis=1, keepdims=True)
    return means + (graph.ratings - means) * graph.links @ shares(table).T


def assert_ratings(model, graph, table):
    pairs = [(f"{user:02}", f"{item:02}") for user, item in np.ndindex(USERS, ITEMS)]
    predicted = as_matrix(model.predict(pairs), "rating")
    np.testing.assert_allclose(predicted, equation_5(graph, table), rtol=1e-4)


def similarity(graph, blend=0.5, neighbours=ITEMS):
    ratings = graph.ratings
    sigma, rho = (
        ratings.T @ (ratings / edges.sum(axis=1, keepdims=True)) / edges.sum(axis=0)
        for edges in (graph.links, ratings)
    )
    return nearest(blend * rho + (1 - blend) * sigma, neighbours)


def restarting_walk(edges, restart=0.8, steps=3):
    step = (1 - restart) * shares(edges.T) @ shares(edges)
    return nearest(sum(np.linalg.matrix_power(step, power + 1) for power in range(steps)))


@pytest.mark.parametrize(("blend", "neighbours"), [(0.5, 6), (0, ITEMS), (1, 3)])
def test_cwqg_scores_and_ratings(graph, blend, neighbours):
    model = qw.fit(graph.data, "cwqg", blend=blend, neighbours=neighbours)
    table = similarity(graph, blend, neighbours)
    assert_scores(model, graph, graph.ratings @ table.T)
    assert_ratings(model, graph, table)


@pytest.mark.parametrize("order", ["walk", "rating"])
@pytest.mark.parametrize(("restarts", "top", "k"), [(600, 5, 7), (3, 2, 5), (5, 3, 1)])
def test_cwqg_lists_follow_the_quotas(graph, order, restarts, top, k):
    model = qw.fit(graph.data, "cwqg", order=order, restarts=restarts, top_categories=top)
    table, degree = similarity(graph), graph.links.sum(axis=0)
    scores = graph.ratings @ table.T if order == "walk" else equation_5(graph, table)
    for user, ratings in enumerate(graph.ratings):
        visited = sorted(np.flatnonzero(ratings), key=lambda item: -ratings[item] / degree[item])
        weights = graph.members[visited[:restarts]].sum(axis=0)
        heaviest = [g for g in np.argsort(-weights, kind="stable")[:top] if weights[g]]
        quotas, remainders = np.divmod(k * weights[heaviest], max(weights[heaviest].sum(), 1))
        quotas[np.argsort(-remainders, kind="stable")[: k - quotas.sum()]] += 1
        ranked = [i for i in np.argsort(-scores[user]) if not ratings[i] and scores[user, i]]
        chosen = []
        for category, quota in zip(heaviest, quotas, strict=True):
            chosen += [i for i in ranked if graph.members[i, category] and i not in chosen][:quota]
        chosen += [item for item in ranked if item not in chosen][: k - len(chosen)]

        listed = model.recommend(f"{user:02}", k)
        assert listed["item"].cast(int).to_list() == sorted(chosen, key=ranked.index)
        np.testing.assert_allclose(listed["score"], np.sort(scores[user, chosen])[::-1], rtol=1e-4)
        parts = model.explain(f"{user:02}", listed["item"][0])
        assert parts["contribution"].sum() == pytest.approx(listed["score"][0], 1e-4)
        profile = dict(model.profile(f"{user:02}").iter_rows())
        assert profile == pytest.approx(
            {str(g): w / weights.sum() for g, w in enumerate(weights) if w}
        )


def steps_of_the_walk(model, user, item):
    parts = model.explain(user, item).filter(pl.col("detail").str.contains("step"))
    return parts.sort(pl.col("detail").str.extract(r"step (\d+)"))["name"].to_list()


def test_the_papers_example_of_a_conditional_walk(make_data):
    """Ratings 3, 4 and 1 on degrees 1, 3 and 3 give 3, 4/3 and 1/3."""
    others = [(user, item, 2) for user in "vw" for item in ("second", "third", "other")]
    rows = [("u", "top", 3), ("u", "second", 4), ("u", "third", 1), *others]
    data = make_data(rows, "rating", categories={"top": "A", "second": "B", "other": "B"})
    assert steps_of_the_walk(qw.fit(data, "cwqg"), "u", "other") == ["top", "second", "third"]
    assert qw.fit(data, "cwqg", restarts=1).profile("u").rows() == [("A", 1)]
    parts = qw.fit(data, "cwqg").explain("u", "other", k=4)
    assert parts.filter(kind="category")["name", "detail"].rows() == [("B", "quota: 2 of 4 places")]


def test_a_tie_in_the_walk_goes_to_the_larger_degree_and_then_by_id(make_data):
    rows = [("u", "a", 2), ("u", "b", 2), ("u", "c", 4), ("v", "c", 1), ("v", "other", 1)]
    model = qw.fit(make_data(rows, "rating"), "cwqg")
    assert steps_of_the_walk(model, "u", "other") == ["c", "a", "b"]


def test_a_stranger_is_explained_by_popularity_when_ordering_by_rating(graph):
    model = qw.fit(graph.data, "cwqg", order="rating")
    item, score = model.recommend("stranger")["item", "score"].row(0)
    assert model.explain("stranger", item)["kind", "contribution"].rows() == [("popularity", score)]


@pytest.mark.parametrize(("restart", "steps"), [(0.8, 3), (0, 1), (0.3, 5)])
@pytest.mark.parametrize("method", ["bgpr", "in-bgpr"])
def test_walks_with_restart(graph, method, restart, steps):
    model = qw.fit(graph.data, method, restart=restart, steps=steps)
    edges = graph.links if method == "bgpr" else graph.ratings
    table = restarting_walk(edges, restart, steps)
    assert_scores(model, graph, shares(edges) @ table)
    assert_ratings(model, graph, table)


@pytest.mark.parametrize("blend", [0, 0.3, 1])
def test_tgpr(graph, blend):
    model = qw.fit(graph.data, "tgpr", blend=blend)
    through_items, through_categories = (
        shares(edges) @ shares(edges.T) for edges in (graph.links, graph.links @ graph.members)
    )
    alike = blend * through_items + (1 - blend) * through_categories
    assert_scores(model, graph, alike @ shares(graph.links))
    assert_ratings(model, graph, restarting_walk(graph.links))


@pytest.mark.parametrize(("alpha", "beta"), [(0.7, 0.3), (1, 0), (0, 1)])
def test_rp3beta(graph, alpha, beta):
    links, degree = graph.links, graph.links.sum(axis=0)
    hops = (links / degree**alpha).T @ (links / links.sum(axis=1, keepdims=True) ** alpha)
    model = qw.fit(graph.data, "rp3beta", alpha=alpha, beta=beta)
    assert_scores(model, graph, links @ nearest(hops / degree**beta))


def test_popular(graph):
    assert_scores(qw.fit(graph.data, "popular"), graph, graph.links.mean(axis=0))


@pytest.mark.parametrize("method", ["cwqg", "bgpr", "in-bgpr", "tgpr", "rp3beta"])
def test_tables_keep_only_the_neighbours_asked_for(graph, method):
    similar = qw.fit(graph.data, method, neighbours=3).similar("00", ITEMS)
    assert len(similar.filter(source=method)) == 3
    assert len(qw.fit(graph.data, method, neighbours=10**30).similar("00", 5)) == 5
