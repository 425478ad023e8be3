"""A model as arrays and a header, and the checks that make loaded arrays safe for kernels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from quadwalk.data.catalogue import Catalogue, RatingScale, number_categories
from quadwalk.data.dataset import ITEM_SCHEMA
from quadwalk.data.interactions import BLANKS, Events
from quadwalk.errors import QuadwalkError
from quadwalk.io.modelfile import FAULTS, read_arrays, write_arrays
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods import find_method
from quadwalk.methods.base import Shape, Tables
from quadwalk.model.names import Names
from quadwalk.model.state import State

_ITEM_FACTS = {"degree": Shape(np.int64, ("items",)), "lift": Shape(np.float32, ("items",))}
_TEXTS = {
    "users": pl.Schema({"user": pl.String}),
    "items": ITEM_SCHEMA,
    "categories": pl.Schema({"category": pl.String}),
}


class Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    method: str
    settings: dict[str, Any]
    facts: dict[str, dict[str, Any]]
    widths: dict[str, Annotated[int, Field(ge=0, lt=2**32)]]  # of the sparse tables
    users: Annotated[int, Field(ge=0, lt=2**63)]
    scale: tuple[float, float, float, float] | None
    now: float | None
    repeats: bool
    reading: dict[str, Any]
    tags: dict[str, Any]


def save_state(state: State, path: Path) -> None:
    method, catalogue = state.recommender, state.recommender.catalogue
    arrays = {f"events.{name}": column for name, column in state.events._asdict().items()}
    texts = state.users.ids.to_frame(), state.item_table, state.categories.ids.to_frame()
    for name, text in zip(_TEXTS, texts, strict=True):
        arrays[f"text.{name}"] = np.frombuffer(text.write_ndjson().encode(), np.uint8)
    widths = {}
    for name, table in (
        method.tables | {"degree": catalogue.degree, "lift": catalogue.item_bias}
    ).items():
        if isinstance(table, Sparse):
            arrays |= {f"{name}.{part}": getattr(table, part) for part in Sparse._fields[:3]}
            widths[name] = table.width
        else:
            arrays[name] = table
    header = Header(
        method=method.name,
        settings=method.settings.model_dump(),
        facts=method.facts,
        widths=widths,
        **{name: getattr(catalogue, name) for name in ("users", "scale", "now", "repeats")},
        reading=dict(state.reading),
        tags=dict(state.tags),
    )
    write_arrays(path, dict(header), arrays)


def load_state(path: Path) -> State:
    header, arrays, seal = read_arrays(path)
    try:
        return replace(_assemble(Header.model_validate(header), arrays), seal=seal)
    except (*FAULTS, pl.exceptions.PolarsError) as fault:
        cause = " ".join(str(fault).split())[:100]
        raise QuadwalkError(f"{path}: not a valid quadwalk model ({cause})") from None


def _assemble(header: Header, arrays: dict[str, np.ndarray]) -> State:
    users, items, known = (
        pl.read_ndjson(arrays[f"text.{name}"].tobytes(), schema=schema).rechunk()
        for name, schema in _TEXTS.items()
    )
    _insist(len(items) and not any(t.to_series().has_nulls() for t in (users, items, known)), "ids")
    names, categories = number_categories(items, known["category"])
    _check_rows("categories", categories.indptr, categories.indices, len(items), len(names))
    for name in ("options", "columns", "item_columns"):
        _insist(isinstance(header.reading.get(name, {}), dict), "reading")
    kind = find_method(header.method)
    sizes = {"items": len(items), "categories": len(names)}
    tables = _tables(kind.shapes | _ITEM_FACTS, sizes, header.widths, arrays)

    events = Events(*(arrays[f"events.{name}"] for name in Events._fields))
    _check_rows("events", events.indptr, events.item, len(users), len(items))
    for column, blank in zip(events[2:], BLANKS.values(), strict=True):
        _insist(column.dtype == blank.dtype and column.shape in {(0,), events.item.shape}, "events")

    catalogue = Catalogue(
        degree=tables.pop("degree"),
        item_bias=tables.pop("lift"),
        categories=categories,
        users=header.users,
        scale=RatingScale(*header.scale) if header.scale else None,
        now=header.now,
        repeats=header.repeats,
    )
    method = kind(kind.settings_type.parse(header.settings), catalogue, tables, header.facts)
    method.check()
    return State(
        method, Names(users["user"]), items, Names(names), events, header.reading, header.tags
    )


def _tables(
    shapes: Mapping[str, Shape],
    sizes: dict[str, int],
    widths: Mapping[str, int],
    arrays: Mapping[str, np.ndarray],
) -> Tables:
    tables: Tables = {}
    for name, shape in shapes.items():
        if shape.optional and name not in arrays and name not in widths:
            continue
        if shape.kind is Sparse:
            indptr, indices, values = (arrays[f"{name}.{part}"] for part in Sparse._fields[:3])
            table = tables[name] = Sparse(indptr, indices, values, widths[name])
            found: tuple[int, ...] = (table.height, table.width)
            _check_rows(name, indptr, indices, *found)
            _insist(values.dtype == np.float32 and values.shape == indices.shape, name)
        else:
            tables[name], found = arrays[name], arrays[name].shape
            _insist(arrays[name].dtype == shape.kind, name)
        _insist(len(found) == len(shape.dimensions), name)
        for wanted, size in zip(shape.dimensions, found, strict=True):
            expected = wanted if isinstance(wanted, int) else sizes.setdefault(wanted, size)
            _insist(size == expected, name)
    return tables


def _check_rows(name: str, indptr: np.ndarray, indices: np.ndarray, *shape: int) -> None:
    height, width = shape
    _insist(indptr.dtype == np.int64 and indptr.shape == (height + 1,) and height >= 0, name)
    _insist(indices.dtype == np.uint32 and indices.shape == (indptr[-1],), name)
    _insist(indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all(), name)
    _insist(len(indices) == 0 or int(indices.max()) < width, name)


def _insist(sound: Any, name: str) -> None:
    if not sound:
        raise ValueError(f"{name} is out of shape")
