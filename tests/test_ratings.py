"""The default method's rating predictor, on generated ratings and on MovieLens 100k."""

import numpy as np
import pytest

import quadwalk as qw
from quadwalk.data.interactions import Events
from quadwalk.generated import generate
from quadwalk.graph import Graph
from quadwalk.kernels.ratings import FACTORS, Posterior, update_posterior
from quadwalk.kernels.sparse import Sparse, offsets
from quadwalk.methods import ratings
from quadwalk.methods.ratings import RATING_SHAPES, fit_ratings, predict_ratings

USERS, ITEMS = 300, 80


def graph_of(table, categories=None):
    """A graph from a users-by-items table: infinity for no event, NaN for an unrated one."""
    users, items = np.nonzero(~np.isinf(table))
    height, width = table.shape
    events = Events.sort(users, items, {"rating": table[users, items].astype(np.float32)}, height)
    labels = Sparse.empty(width, 0)
    if categories is not None:
        labels = Sparse.ones(np.arange(width + 1), categories.astype(np.uint32), width)
    rng = np.random.default_rng(0)
    hashes = (rng.integers(2**63, size=count, dtype=np.uint64) for count in table.shape)
    return Graph(events, labels, *hashes)


@pytest.mark.parametrize("size", [(30, 40, 300), (60, 40, 700), (100, 30, 900)])
def test_learning_settles_on_small_data(size):
    for seed in range(30):
        graph = Graph.of(qw.read(*generate(*size, seed=seed)))
        assert 0 < fit_ratings(graph)["ratings/scale"][2] < 1.2  # the noise's share of the variance


def predict_all(tables, graph, table=None):
    """Every item's rating for the graph's own users, or for the visitors in `table`."""
    events = (graph if table is None else graph_of(table)).events
    height, width = events.height, len(tables["ratings/item_mean"])
    items = np.tile(np.arange(width, dtype=np.uint32), height)
    asked = Sparse.ones(offsets(np.full(height, width)), items, width)
    found = predict_ratings(tables, graph.catalogue, events.histories(width), asked)
    return found.reshape(height, width)


def fit_and_predict(table, categories=None):
    graph = graph_of(table, categories)
    return predict_all(fit_ratings(graph), graph)


def rmse(found, truth):
    return np.sqrt(np.mean(np.square(found - truth)))


def tastes(share=0.4):
    """True ratings from biases and three tastes, and a noisy `share` of them."""
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(USERS, 3)) @ rng.normal(size=(3, ITEMS)) / 2
    truth += rng.normal(0, 0.5, (USERS, 1)) + rng.normal(0, 0.5, ITEMS)
    noisy = truth + rng.normal(0, 0.3, truth.shape)
    return truth, np.where(rng.random(truth.shape) < share, noisy, np.inf)


@pytest.fixture(scope="module")
def fitted():
    graph = graph_of(tastes()[1])
    return fit_ratings(graph), graph


def test_kernel_reaches_the_closed_form_posterior():
    rng = np.random.default_rng(2)
    other = Posterior(*rng.uniform([[[-1]], [[0]]], 1, (2, 9, FACTORS)).astype(np.float32))
    prior = Posterior(*rng.uniform([[[-1]], [[0.1]]], 2, (2, 1, FACTORS)).astype(np.float32))
    own = Posterior(*np.zeros((2, 1, FACTORS), np.float32))
    given, noise = rng.normal(size=9), 0.7
    row = Sparse.ones(np.array([0, 9]), np.arange(9, dtype=np.uint32), 9).weighted(given)

    error = update_posterior(own, row, other, prior, noise, steps=100)

    moments = other.mean.T @ other.mean + np.diag(other.variance.sum(axis=0))
    precision = moments / noise + np.diag(1 / prior.variance[0])
    moment = other.mean.T @ given
    mean = np.linalg.solve(precision, moment / noise + (prior.mean / prior.variance)[0])
    variance = 1 / np.diag(precision)
    assert own.mean[0] == pytest.approx(mean, abs=1e-5)
    assert own.variance[0] == pytest.approx(variance, abs=1e-5)
    expected = (
        given @ given - 2 * moment @ mean + mean @ moments @ mean + np.diag(moments) @ variance
    )
    assert error == pytest.approx(expected, rel=1e-5)


def test_finds_the_tastes_behind_noisy_ratings(fitted):
    truth, table = tastes()
    unseen = np.isinf(table)
    assert rmse(predict_all(*fitted)[unseen], truth[unseen]) < 0.25 * truth.std()


def test_finds_no_taste_in_pure_noise():
    rng = np.random.default_rng(3)
    table = np.where(rng.random((USERS, ITEMS)) < 0.3, rng.normal(size=(USERS, ITEMS)), np.inf)
    assert rmse(fit_and_predict(table)[np.isinf(table)], 0) < 0.2


@pytest.mark.parametrize("share", [0.4, 0.99, 1])
def test_serves_visitors_with_shorter_histories_than_it_learned_from(share):
    truth, table = tastes(share)
    graph = graph_of(table[:250])
    visitors = np.where(np.arange(ITEMS) < 15, truth[250:], np.inf)
    found = predict_all(fit_ratings(graph), graph, visitors)
    assert rmse(found[:, 15:], truth[250:, 15:]) < 0.3 * truth.std()


def test_an_empty_history_gets_each_items_baseline(fitted):
    (found,) = predict_all(*fitted, np.full((1, ITEMS), np.inf))
    assert rmse(found, tastes()[0].mean(axis=0)) < 0.1


def test_unrated_events_reveal_taste():
    rng = np.random.default_rng(4)
    liked = (np.arange(USERS) % 2)[:, None] == np.arange(ITEMS) % 2
    touched = rng.random(liked.shape) < np.where(liked, 0.6, 0.1)
    graph = graph_of(
        np.where(touched, np.where(liked, 4, 2) + rng.normal(size=liked.shape), np.inf)
    )
    browsing = np.where(liked[:2] & (np.arange(ITEMS) < 50), np.nan, np.inf)
    found = predict_all(fit_ratings(graph), graph, browsing)
    assert found[liked[:2]].mean() > found[~liked[:2]].mean() + 1


def test_categories_speak_for_items_that_nobody_has_rated():
    rng = np.random.default_rng(5)
    kinds = np.arange(ITEMS) % 2
    truth = rng.normal(size=(USERS, 2))[:, kinds]
    table = np.where(rng.random(truth.shape) < 0.4, truth + rng.normal(0, 0.3, truth.shape), np.inf)
    table[:, :4] = np.inf
    with_kinds, without = (fit_and_predict(table, given)[:, :4] for given in (kinds, None))
    assert rmse(with_kinds, truth[:, :4]) < 0.6 * rmse(without, truth[:, :4])


@pytest.mark.parametrize(("stretch", "shift"), [(1e-6, 0), (20, -500), (1e7, 1e8)])
def test_the_scale_makes_no_difference(fitted, stretch, shift):
    found = (fit_and_predict(tastes()[1] * stretch + shift) - shift) / stretch
    assert found == pytest.approx(predict_all(*fitted), abs=0.01)


@pytest.mark.parametrize("value", [0, -2.5, 5])
def test_constant_ratings_come_back(value):
    assert (fit_and_predict(np.where(np.isinf(tastes()[1]), np.inf, value)) == value).all()


@pytest.mark.parametrize("seed", range(20))
def test_tiny_data_gives_ratings_in_range(seed):
    rng = np.random.default_rng(seed)
    table = rng.choice([0, 1, np.nan, np.inf], rng.integers(1, 5, 2))
    table[0, 0] = 1
    found = fit_and_predict(table, np.zeros(table.shape[1]) if seed % 2 else None)
    assert ((found >= table[np.isfinite(table)].min()) & (found <= 1)).all()


def test_unrated_data_needs_no_tables():
    assert fit_ratings(graph_of(np.full((3, 3), np.nan))) == {}


def test_a_visitors_wild_rating_counts_as_the_top_one(fitted):
    visitors = np.full((2, ITEMS), np.inf)
    visitors[:, 0] = 1e9, fitted[1].catalogue.scale.high
    wild, top = predict_all(*fitted, visitors)
    assert np.array_equal(wild, top)


def test_same_bits_alone_or_in_a_batch_at_any_thread_count(fitted, monkeypatch):
    tables, graph = fitted
    together = predict_all(tables, graph)
    monkeypatch.setattr("quadwalk.kernels.ratings._BLOCK_RATINGS", 500)
    for threads in "13":
        monkeypatch.setenv("QUADWALK_THREADS", threads)
        assert np.array_equal(predict_all(tables, graph), together)
    for user in range(USERS):
        item, history = user % ITEMS, graph.histories(np.array([user]))
        asked = Sparse.ones(np.array([0, 1]), np.uint32([item]), ITEMS)
        assert predict_ratings(tables, graph.catalogue, history, asked) == together[user, item]


def test_refits_agree_and_have_the_declared_shapes(fitted):
    tables, graph = fitted
    again, sizes = fit_ratings(graph), {"items": ITEMS, "ratings/factors": ratings.factors.FACTORS}
    assert again.keys() == RATING_SHAPES.keys()
    for name, shape in RATING_SHAPES.items():
        assert np.array_equal(again[name], tables[name])
        assert again[name].dtype == shape.kind
        assert again[name].shape == tuple(sizes.get(size, size) for size in shape.dimensions)


def test_an_item_added_later_is_an_average_item(fitted):
    tables, graph = fitted
    grown = {
        name: np.pad(table, [(0, 1), (0, 0)])
        if "items" in RATING_SHAPES[name].dimensions
        else table
        for name, table in tables.items()
    }
    before, after = predict_all(tables, graph), predict_all(grown, graph)
    assert np.array_equal(after[:, :-1], before)
    assert after[:, -1] == pytest.approx(before.mean(axis=1), abs=0.05)


def test_a_sample_takes_those_who_rated_first(monkeypatch):
    truth, table = tastes()
    browsers = np.where(np.isinf(np.tile(table, (10, 1))), np.inf, np.nan)
    monkeypatch.setattr(ratings, "SAMPLE_EVENTS", 10_000)
    assert rmse(fit_and_predict(np.vstack([table, browsers]))[:USERS], truth) < 0.3 * truth.std()


def test_accuracy_on_movielens(shared_data):
    errors = []
    for fold in range(1, 6):
        train, test = (
            np.loadtxt(shared_data / f"ml-100k/u{fold}.{part}", int) for part in ("base", "test")
        )
        table = np.full((944, 1683), np.inf)
        table[train[:, 0], train[:, 1]] = train[:, 2]
        errors.append(fit_and_predict(table)[test[:, 0], test[:, 1]] - test[:, 2])
    assert np.abs(errors).mean() < 0.695
    assert rmse(np.array(errors), 0) < 0.888
