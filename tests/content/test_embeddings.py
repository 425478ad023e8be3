"""The catalogue's own vectors, and a real sentence encoder from the hub."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.cli import run
from quadwalk.methods.content import encoder

ENCODER = "Xenova/all-MiniLM-L6-v2"


def test_own_vectors_place_new_items_without_any_text(library, new_books, topics):
    events, books, _ = library
    topic = books["item"].str.head(1).cast(int).to_numpy()
    pictures = np.eye(6)[topic] + np.random.default_rng(0).normal(0, 0.1, (len(books), 6))
    items = books.select("item", picture=pl.Series(pictures))
    model = qw.fit(qw.read(events, items.filter(pl.col("item") != "0-0")))  # one has no vector
    assert topics(model.recommend("u4", 4, only=new_books)) == {"4"}
    added = model.with_items(pl.DataFrame({"item": ["new"], "picture": [[0.0, 9, 0, 0, 0, 0]]}))
    assert topics(added.similar("new", 5)) == {"1"}
    assert added.with_items(pl.DataFrame({"item": ["bare"], "title": ["x"]})).has_item("bare")


@pytest.fixture(scope="module")
def encoded(library):
    return qw.fit(qw.read(*library[:2]), encoder=ENCODER)


@pytest.fixture
def texts_encoded(monkeypatch):
    texts, encode = [], encoder.Encoder.encode
    monkeypatch.setattr(
        encoder.Encoder, "encode", lambda self, some: texts.extend(some) or encode(self, some)
    )
    return texts


@pytest.mark.parametrize(
    "title, topic", [("Astronomy for beginners", "3"), ("Cakes and muffins", "2"), ("Soccer", "4")]
)
def test_an_encoder_places_an_item_that_shares_no_word(encoded, topics, title, topic):
    added = encoded.with_items(pl.DataFrame({"item": ["new"], "title": [title]}))
    assert topics(added.similar("new", 5)) == {topic}
    scores = [added.rank(f"u{user}", ["new"])["score"].item() for user in range(6)]
    assert np.argmax(scores) == int(topic)


def test_a_refit_encodes_only_new_or_changed_text(encoded, library, texts_encoded, tmp_path):
    encoded.save(tmp_path / "model.qw")
    changes = pl.DataFrame({"item": ["0-1", "0-new"], "title": ["Roses", "Tulips"]})
    refitted = qw.load(tmp_path / "model.qw").update(items=changes)
    assert sorted(texts_encoded) == ["Roses", "Tulips"]
    books = pl.concat([library[1].filter(pl.col("item") != "0-1"), changes])
    fresh = qw.fit(qw.read(library[0], books), encoder=ENCODER)
    tables = [each._state.recommender.tables["embeddings/encoded"] for each in (refitted, fresh)]
    np.testing.assert_allclose(*tables, atol=1e-3)


@pytest.fixture(scope="module")
def hub_folder():
    return encoder._downloaded(ENCODER)


def test_a_folder_serves_as_the_hub_does_and_only_new_text_needs_it(
    encoded, library, hub_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(hub_folder, "encoder")
    for table, name in zip(library, ["events.csv", "books.csv"], strict=False):
        table.write_csv(name)
    fit = ["fit", "events.csv", "--items", "books.csv", "--set", "encoder=encoder", "-o", "m.qw"]
    assert run(fit) == 0
    shutil.rmtree("encoder")
    encoder.load_encoder.cache_clear()
    model = qw.load("m.qw")
    assert_frame_equal(model.recommend(), encoded.recommend())
    assert model.update(pl.DataFrame({"user": ["x"], "item": ["0-1"]})).has_user("x")
    with pytest.raises(qw.QuadwalkError, match=f"{tmp_path.name}.* is no folder here"):
        model.with_items(pl.DataFrame({"item": ["new"], "title": ["Roses"]}))


def test_vectors_of_another_version_of_the_encoder_are_never_mixed(encoded, texts_encoded):
    tables = encoded._state.recommender.tables
    new, checksum = pl.DataFrame({"item": ["new"], "title": ["Roses"]}), "embeddings/checksum"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(tables, checksum, tables[checksum] + np.uint64(1))
        with pytest.raises(qw.QuadwalkError, match="has changed since the fit"):
            encoded.with_items(new)
        texts_encoded.clear()
        refitted = encoded.update(items=new)
    assert len(texts_encoded) == refitted.items["title"].n_unique()


def test_an_encoder_that_cannot_be_used_gets_a_clear_error(library, hub_folder, tmp_path):
    data = qw.read(*library[:2])
    with pytest.raises(qw.QuadwalkError, match="is no folder here, and could not be fetched"):
        qw.fit(data, encoder=tmp_path / "missing")
    with pytest.raises(qw.QuadwalkError, match=r"must hold tokenizer\.json and onnx/model\.onnx"):
        qw.fit(data, encoder=tmp_path)
    shutil.copy(hub_folder / "tokenizer.json", tmp_path)
    (tmp_path / "model.onnx").write_text("cut short")
    with pytest.raises(qw.QuadwalkError, match="cannot be run"):
        qw.fit(data, encoder=tmp_path)
    with pytest.raises(qw.QuadwalkError, match="no item has a title or description"):
        qw.fit(qw.read(library[0]), encoder=ENCODER)
