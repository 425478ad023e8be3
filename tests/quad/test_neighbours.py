"""What the tables of neighbours leave out to save time and space."""

import numpy as np
import pytest

import quadwalk as qw
from quadwalk.generated import generate
from quadwalk.graph import Graph
from quadwalk.methods.quad import context
from quadwalk.methods.quad.pipeline import Pipeline
from quadwalk.methods.quad.traits import Traits


@pytest.fixture(scope="module")
def graph():
    return Graph.of(qw.read(generate(users=6000, items=4000, events=60_000)[0]))


def tables_of(graph):
    return Pipeline.build(context.FitContext.of(graph, Traits.of(graph)), ["time", "users"]).tables


@pytest.mark.parametrize("name", ["users/neighbours", "time/around"])
def test_a_sample_of_a_best_sellers_users_gives_about_its_row(graph, monkeypatch, name):
    whole, best = tables_of(graph)[name], graph.catalogue.by_popularity[:1]
    monkeypatch.setattr(context, "_USERS_READ", graph.catalogue.degree.max() // 2)
    ours, theirs = (table.take(best).column_sums() for table in (tables_of(graph)[name], whole))
    leading = np.argsort(-theirs)[:10]
    assert not np.array_equal(ours, theirs)
    assert ours[leading].sum() == pytest.approx(theirs[leading].sum(), rel=0.15)


def test_an_item_with_few_users_keeps_few_neighbours(graph):
    lengths, degree = tables_of(graph)["users/neighbours"].lengths, graph.catalogue.degree
    assert lengths[degree == 1].max() == 20 and lengths[degree == 5].max() == 100
    assert lengths[degree >= 10].max() == 200
