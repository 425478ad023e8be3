"""Files that version 0.1.0 wrote, in format 1, still open whole."""

import logging
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.io import modelfile
from quadwalk.model import format1

FROM_SPARK = ["spark-ratings", "spark-orders", "spark-pairs"]


def fixture(name, suffix=".qw"):
    return Path(__file__).with_name(f"{name}-format-1{suffix}")


@pytest.mark.parametrize("name", FROM_SPARK)
def test_a_model_from_spark_gives_the_lists_that_it_gave(name, tmp_path, assert_lists_as_then):
    model = qw.load(fixture(name))
    assert model.info().filter(name="weights")["value"].item() == "learned"
    assert_lists_as_then(model, fixture(name))
    model.save(tmp_path / "saved.qw")
    assert_lists_as_then(qw.load(tmp_path / "saved.qw"), fixture(name))
    assert len(model.with_items([{"item": "new", "title": "New"}]).similar("1", k=3)) == 3


@pytest.mark.parametrize("name", ["quad-ratings", "quad-orders"])
def test_converted_tables_score_as_they_did(name, monkeypatch, assert_lists_as_then):
    monkeypatch.setattr(format1, "finished", lambda state, path: state)
    assert_lists_as_then(qw.load(fixture(name)), fixture(name))


def test_the_models_from_spark_use_all_nine_routes():
    infos = pl.concat(qw.load(fixture(name)).info() for name in FROM_SPARK)
    assert infos.filter(section="routes")["name"].n_unique() == 9


@pytest.mark.parametrize(
    ("name", "events"), [("quad", 700), ("quad-ratings", 5000), ("quad-orders", 7500)]
)
def test_quad_is_fitted_again_from_its_events_until_it_is_saved(name, events, tmp_path, caplog):
    caplog.set_level(logging.WARNING, "quadwalk")
    model, header = qw.load(fixture(name)), modelfile.read_arrays(fixture(name))[0]
    assert len(model.events) == events and "--refit" in caplog.text
    data = qw.Data.from_tables(model.events, model.items)
    fitted = qw.fit(data, repeats=header["repeats"], **header["settings"])

    caplog.clear()
    model.save(tmp_path / "saved.qw")
    assert qw.load(tmp_path / "saved.qw").recommend().equals(fitted.recommend())
    assert "format 1" not in caplog.text


def test_another_method_answers_as_it_did():
    model = qw.load(fixture("cwqg"))
    assert (model.method, len(model.users), len(model.events)) == ("cwqg", 60, 700)

    lists = model.recommend(["1", "2", "3"], k=5)
    then = pl.read_csv(fixture("cwqg", ".csv"), schema=lists.schema)
    assert_frame_equal(lists, then, rel_tol=1e-3)

    item, score = lists["item"][0], lists["score"][0]
    assert model.explain("1", item)["contribution"].sum() == pytest.approx(score, rel=1e-3)
    assert 1 <= model.predict([("1", item)])["rating"].item() <= 5
    assert len(model.similar(item, k=3)) == 3
    assert model.trending().equals(model.update().trending())
    assert len(model.recommend_for([], where="first_seen IS NOT NULL")) == 10
    assert model.update([{"user": "new", "item": item}]).has_user("new")


@pytest.mark.parametrize("array", ["users.indices", "standing", "weights", "text.categories"])
def test_an_old_file_is_checked_as_a_new_one_is(array, tmp_path, monkeypatch):
    header, arrays, _ = modelfile.read_arrays(fixture("spark-ratings"))
    monkeypatch.setattr(modelfile, "FORMAT_VERSION", 1)
    modelfile.write_arrays(tmp_path / "cut.qw", header, arrays | {array: arrays[array][..., :-2]})
    with pytest.raises(qw.QuadwalkError, match="not a valid quadwalk model"):
        qw.load(tmp_path / "cut.qw")
