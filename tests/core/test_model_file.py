"""A model file is either sound or refused, and a failed write never costs the old one."""

import json
import mmap
import os
import pickle
from contextlib import suppress

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import quadwalk as qw
from quadwalk.io import modelfile
from quadwalk.io.atomic import replacing
from quadwalk.io.modelfile import read_arrays, write_arrays


@pytest.fixture
def path(data, tmp_path):
    qw.fit(data, "cwqg").save(tmp_path / "model.qw")
    return tmp_path / "model.qw"


def assert_refused(path, message):
    with pytest.raises(qw.QuadwalkError, match=message) as caught:
        qw.load(path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


def test_the_file_is_safetensors_and_its_arrays_are_mapped(path):
    _, arrays, _ = read_arrays(path)
    for name, array in load_file(path).items():
        assert np.array_equal(array, arrays[name])
    source = arrays["route.values"]
    while isinstance(source, np.ndarray):
        source = source.base
    assert isinstance(source.obj, mmap.mmap)


@pytest.mark.parametrize("spoil", [lambda old, new: b"", lambda old, new: new.ljust(len(old))])
def test_a_model_whose_file_is_written_over_says_so(path, data, spoil):
    model, old = qw.load(path), path.read_bytes()
    lists, pickled = model.recommend(), pickle.loads(pickle.dumps(model))
    qw.fit(data, "popular").save(other := path.with_name("other.qw"))
    path.write_bytes(spoil(old, other.read_bytes()))
    for call in (model.recommend, lambda: model.similar("1"), lambda: model.save(other)):
        with pytest.raises(qw.QuadwalkError, match="written over"):
            call()
    assert pickled.recommend().equals(lists)
    path.write_bytes(old)
    assert model.recommend().equals(lists)


def test_what_a_model_hands_out_outlives_its_file(path):
    model = qw.load(path)
    tables = model.events, model.items, model.history("1"), model.recommend("1")
    rows = [table.rows() for table in tables]
    path.write_bytes(bytes(path.stat().st_size))
    assert [table.rows() for table in tables] == rows


def test_where_a_mapped_file_cannot_be_replaced_it_is_read(path, monkeypatch):
    monkeypatch.setattr(modelfile, "CAN_REPLACE_MAPPED", False)
    model = qw.load(path)
    lists = model.recommend()
    path.write_bytes(b"")  # a mapping would show this
    model.save(path)
    assert qw.load(path).recommend().equals(lists)


def test_a_save_leaves_another_writers_draft_alone(path):
    with replacing(path) as draft:
        qw.load(path).save(path)
        draft.write_text("the later one")
    assert path.read_text() == "the later one" and list(path.parent.iterdir()) == [path]


def test_any_text_and_tags_come_back(make_data, tmp_path):
    ids = ["007", 'say "hi"', "a\nb", "a\\b", "用户", "🎬", "null", "\x00"]
    data = make_data([(name, name) for name in ids], categories={name: [name] for name in ids})
    model = qw.fit(data, "popular").with_tags(note={"é": [1, None]})
    model.save(tmp_path / "model.qw")
    loaded = qw.load(str(tmp_path / "model.qw"))
    assert loaded.users.to_list() == sorted(ids) and loaded.items.equals(model.items)
    assert loaded.tags == loaded.update().tags == {"note": {"é": [1, None]}}


def test_a_truncated_file_is_refused(path):
    whole = path.read_bytes()
    for size in (0, 3, 8, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        assert_refused(path, "truncated|only the start")


def test_foreign_files_are_refused(tmp_path):
    path, nested = tmp_path / "other.qw", b"[" * 100_000
    for content in (
        b"user,item\n1,2\n",
        pickle.dumps({"model": 1}),
        b"\xff" * 64,
        len(nested).to_bytes(8, "little") + nested,
    ):
        path.write_bytes(content)
        assert_refused(path, "not a quadwalk model")
    save_file({"weights": np.ones(3)}, path, {"format": "pt"})
    assert_refused(path, "not a quadwalk model")
    assert_refused(tmp_path / "absent.qw", "No such file")
    assert_refused(tmp_path, "directory")


def test_a_newer_file_is_refused(path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(modelfile, "FORMAT_VERSION", modelfile.FORMAT_VERSION + 1)
        qw.load(path).save(path)
    assert_refused(path, "newer quadwalk")


def test_changed_bytes_are_refused_or_harmless(path):
    whole, expected = path.read_bytes(), qw.load(path).recommend("1")
    random, header = np.random.default_rng(0), 8 + int.from_bytes(whole[:8], "little")
    refused = 0
    for place in (*random.integers(0, header, 300), *random.integers(header, len(whole), 30)):
        changed = bytearray(whole)
        changed[place] ^= 1 << random.integers(8)
        path.write_bytes(changed)
        try:
            assert qw.load(path).recommend("1").equals(expected)
        except qw.QuadwalkError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("route.indices", lambda array: array + 1000),
        ("route.indices", lambda array: array.astype(np.int64)),
        ("route.indptr", lambda array: array[::-1]),
        ("route.indptr", lambda array: np.r_[0, 10**12, array[2:]]),
        ("route.indptr", lambda array: np.r_[-5, array[1:]]),
        ("route.indptr", lambda array: array[:0]),
        ("route.values", lambda array: array[:-1]),
        ("events.item", lambda array: array + 1),
        ("events.indptr", lambda array: array[:-1]),
        ("events.rating", lambda array: array[:5]),
        ("degree", lambda array: array[None]),
        ("text.users", lambda array: array[:-5]),
        ("text.users", lambda array: array[:0]),
    ],
)
def test_a_checksum_does_not_excuse_unsafe_arrays(path, name, change):
    header, arrays, _ = read_arrays(path)
    write_arrays(path, header, arrays | {name: change(arrays[name])})
    assert_refused(path, "not a valid quadwalk model")


def spoiled_array(array, random):
    if array.size == 0 or random.random() < 0.3:
        return [array[:-1], array[None], array.ravel()[:1], np.r_[array, array]][random.integers(4)]
    if array.dtype.kind == "f":
        values = [np.nan, np.inf, -np.inf, -1, 0, 3e38]
    else:
        values = [0, 1, 34, int(array.max()) + 1, np.iinfo(array.dtype).max, -1]
    places = random.integers(0, array.size, random.choice([1, 1, array.size]))
    spoiled = array.copy()
    spoiled.flat[places] = np.array(values[random.integers(6)]).astype(array.dtype)
    return spoiled


def spoiled_json(value, random):
    if isinstance(value, dict) and value and random.random() < 0.8:
        name = list(value)[random.integers(len(value))]
        return value | {name: spoiled_json(value[name], random)}
    return json.loads(random.choice(["null", "-1", "0", "1e300", "NaN", '"x"', "[]", "{}", "[1]"]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_well_checksummed_but_spoiled_file_never_crashes(model, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    path, random, refused = tmp_path / "model.qw", np.random.default_rng(0), 0
    model.save(path)
    header, arrays, _ = read_arrays(path)
    for name in [*arrays, *[None] * 8] * 4:
        if name:
            write_arrays(path, header, arrays | {name: spoiled_array(arrays[name], random)})
        else:
            write_arrays(path, spoiled_json(header, random), arrays)
        try:
            loaded = qw.load(path)
        except qw.QuadwalkError:
            refused += 1
            continue
        with suppress(qw.QuadwalkError):
            loaded.info()
            loaded.recommend(["1", "2", "unknown"], 140, calibration=0.5, reasons=True)
            loaded.predict([("1", "2")])
            loaded.similar("2")
            loaded.explain("1", "2")
    assert refused


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_model(path, data, error, monkeypatch):
    def fail(arrays, draft, metadata):
        draft.write_bytes(b"half a model")
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(modelfile, "save_file", fail)
    with pytest.raises((qw.QuadwalkError, KeyboardInterrupt)):
        qw.fit(data, "popular").save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_an_open_model_outlives_its_file_being_replaced(path, data):
    model = qw.load(path)
    before = model.recommend()
    qw.fit(data, "popular").save(path)
    assert model.recommend().equals(before) and qw.load(path).method == "popular"
