"""A stored model describes itself, so that changes to the code cannot silently alter it."""

from typing import ClassVar
from unittest.mock import patch

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import quadwalk as qw
from quadwalk.kernels.signals import look_up
from quadwalk.methods.base import Shape
from quadwalk.methods.quad.routes import ROUTES, Route, popularity
from quadwalk.methods.quad.routes.time import TimeConstants
from quadwalk.methods.quad.starts import StartConstants


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("layout") / "model.qw"
    model.save(path)
    model.recommend("1")  # so that the shared model sets up its routes before any is patched
    return path


def assert_unchanged(path, model):
    users = model.users[:50]
    assert_frame_equal(qw.load(path).recommend(users), model.recommend(users), rel_tol=1e-4)


def test_signals_are_matched_by_name(saved, model, monkeypatch):
    monkeypatch.setattr(popularity, "_SIGNALS", dict(reversed(popularity._SIGNALS.items())))
    assert_unchanged(saved, model)


def test_a_signal_added_since_has_no_weight(saved, model):
    class Wider(popularity.Popularity):
        signals = property(
            lambda self: ["noise", *(n for n in popularity._SIGNALS if n in self.tables)]
        )

        def measure(self, query, pool, out, first):
            out[:, first] = pool.items
            look_up(
                np.column_stack([self.tables[name] for name in self.signals[1:]]),
                pool,
                out,
                first + 1,
            )

    with patch.dict(ROUTES, popularity=Wider):
        assert_unchanged(saved, model)


def test_a_signal_removed_since_is_an_error(saved, monkeypatch):
    fewer = {name: kind for name, kind in popularity._SIGNALS.items() if name != "inflow"}
    monkeypatch.setattr(popularity, "_SIGNALS", fewer)
    with pytest.raises(qw.QuadwalkError, match=r"popularity/inflow.*fit it again"):
        qw.load(saved)


def test_the_stored_constants_are_used(saved, model):
    class Changed(TimeConstants):
        hop_sources: int = 2

    with patch.object(ROUTES["time"], "constants_type", Changed):
        assert_unchanged(saved, model)
    assert model._state.recommender.layout["starts"] == StartConstants().model_dump()


class Parity(Route):
    name = "parity"
    shapes: ClassVar = {"top": Shape(np.float32, ("items", 1))}  # another route has this name too
    needs = ("users/neighbours",)
    signals: ClassVar = ["odd"]

    @classmethod
    def build(cls, context, needed):
        return {"top": (needed["users/neighbours"].lengths[:, None] % 2).astype(np.float32)}

    def measure(self, query, pool, out, first):
        look_up(self.tables["top"], pool, out, first)


def test_a_registered_route_saves_its_tables_and_spares_other_files(tables, saved, model, tmp_path):
    with patch.dict(ROUTES, parity=Parity):
        assert_unchanged(saved, model)
        extended = qw.fit(qw.read(*tables))
        extended.save(tmp_path / "extended.qw")
        assert "parity" in extended.info()["name"]
        assert_unchanged(tmp_path / "extended.qw", extended)
    with pytest.raises(qw.QuadwalkError, match="'parity', which is not registered"):
        qw.load(tmp_path / "extended.qw")
