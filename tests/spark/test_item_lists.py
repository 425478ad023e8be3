"""The item-to-item lists and trends of a model fitted on a cluster, against one machine's."""

import numpy as np
import pytest

import quadwalk as qw
from quadwalk.generated import generate

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


def test_alternatives_and_trends_come_from_everyone_and_companions_from_the_sample(qs, spread):
    events, items = generate(users=3000, items=200, events=40_000)
    ours = qs.fit(spread(events), items, sample_events=20_000)
    theirs = qw.fit(qw.read(events, items))
    for name in ("trends/first seen", "trends/rise", "trends/clock"):
        np.testing.assert_allclose(*(m._state.recommender.tables[name] for m in (ours, theirs)))
    shared = 0
    for item in theirs.recommend_for(None, 20)["item"]:
        np.testing.assert_allclose(*(m.similar(item)["score"] for m in (ours, theirs)), rtol=1e-3)
        shared += len(set(ours.together(item)["item"]) & set(theirs.together(item)["item"]))
    assert shared > 100
