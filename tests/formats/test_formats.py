"""Files that make.py wrote in format 1 still open, and answer as they did then."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw


@pytest.mark.parametrize("method", ["quad", "cwqg"])
def test_a_model_of_format_1_opens_and_answers(method):
    path = Path(__file__).with_name(f"{method}-format-1.qw")
    model = qw.load(path)
    assert (model.method, len(model.users), len(model.events)) == (method, 60, 700)

    lists = model.recommend(["1", "2", "3"], k=5)
    then = pl.read_csv(path.with_suffix(".csv"), schema=lists.schema)
    assert_frame_equal(lists, then, rel_tol=1e-3)

    item, score = lists["item"][0], lists["score"][0]
    assert model.explain("1", item)["contribution"].sum() == pytest.approx(score, rel=1e-3)
    assert 1 <= model.predict([("1", item)])["rating"].item() <= 5
    assert len(model.similar(item, k=3)) == 3
    assert model.update([{"user": "new", "item": item}]).has_user("new")
