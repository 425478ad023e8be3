"""A model as arrays and a header, and the checks that make loaded arrays safe for kernels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from quadwalk.data.catalogue import Catalogue, RatingScale, item_attributes, number_categories
from quadwalk.data.descriptions import SOURCE_SCHEMA
from quadwalk.data.interactions import BLANKS, NO_LABEL, Events
from quadwalk.data.record import UpdateRecord
from quadwalk.data.schema import EVENT_TYPES, ITEM_SCHEMA, LABELS
from quadwalk.data.vocabulary import Vocabulary
from quadwalk.errors import QuadwalkError
from quadwalk.io.modelfile import DECODING_ERRORS, read_arrays, write_arrays
from quadwalk.kernels.sparse import Sparse
from quadwalk.methods import find_method
from quadwalk.methods.base import Shape, Tables
from quadwalk.model import format1
from quadwalk.model.forks import refuse_forked_child
from quadwalk.model.state import State
from quadwalk.model.tables import StoredLabels, column_types, decode_table, encode_table

_ITEM_FACTS = {"degree": Shape(np.int64, ("items",)), "item_bias": Shape(np.float32, ("items",))}
# The columns that each table starts with.
_TABLES = {
    "users": pl.Schema({"user": pl.String}),
    "items": ITEM_SCHEMA,
    "categories": SOURCE_SCHEMA,
}
_Count = Annotated[int, Field(ge=0, lt=2**32)]


class Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    method: str
    settings: dict[str, Any]
    facts: dict[str, dict[str, Any]]
    layout: dict[str, Any]
    widths: dict[str, _Count]  # of the sparse tables
    columns: dict[str, dict[str, str]]  # of users, items and categories, with their types
    labels: dict[str, _Count]  # the lengths of the vocabularies of baskets and event ids
    guests: _Count
    users: Annotated[int, Field(ge=0, lt=2**63)]
    scale: tuple[float, float, float, float] | None
    now: float | None
    repeats: bool
    reading: dict[str, Any]
    tags: dict[str, Any]


def save_state(state: State, path: Path) -> None:
    method, catalogue = state.recommender, state.recommender.catalogue
    arrays = {f"events.{name}": column for name, column in state.events._asdict().items()}
    arrays["events.id"], labels = state.event_ids, dict(state.labels)
    texts = {
        "users": state.user_table,
        "items": state.item_table,
        "categories": state.category_sources,
    }
    for name, text in (texts | {name: ids.to_frame(name) for name, ids in labels.items()}).items():
        arrays |= encode_table(name, text)
    arrays["text.record"] = np.frombuffer(state.record.model_dump_json().encode(), np.uint8)
    widths = {}
    for name, table in (
        method.tables | {"degree": catalogue.degree, "item_bias": catalogue.item_bias}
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
        layout=method.layout,
        widths=widths,
        columns={name: column_types(table) for name, table in texts.items()},
        labels={name: len(ids) for name, ids in labels.items()},
        **{
            name: getattr(catalogue, name)
            for name in ("users", "guests", "scale", "now", "repeats")
        },
        reading=dict(state.reading),
        tags=dict(state.tags),
    )
    write_arrays(path, dict(header), arrays)


def load_state(path: Path) -> State:
    refuse_forked_child()
    header, arrays, file_check = read_arrays(path)
    is_old = file_check.version == 1
    try:
        if is_old:
            header, arrays = format1.converted(header, arrays)
        state = replace(_assemble(Header.model_validate(header), arrays), file_check=file_check)
    except (*DECODING_ERRORS, OSError, pl.exceptions.PolarsError) as error:
        cause = " ".join(str(error).split())[:100]
        raise QuadwalkError(f"{path}: not a valid quadwalk model ({cause}); fit it again") from None
    return format1.finished(state, path) if is_old else state


def _assemble(header: Header, arrays: dict[str, np.ndarray]) -> State:
    users, items, known = texts = [decode_table(n, header.columns[n], arrays) for n in _TABLES]
    for text, (name, schema) in zip(texts, _TABLES.items(), strict=True):
        _require(text[:, : len(schema)].schema == schema, name)
    _require(
        known.width == len(SOURCE_SCHEMA) and len(known.drop_nulls()) == len(known), "categories"
    )
    _require(
        len(items) and not any(t.to_series().has_nulls() for t in (users, items, known)), "ids"
    )
    names, categories = number_categories(items, known["category"])
    _require(len(names) == len(known), "categories")
    _check_rows("categories", categories.indptr, categories.indices, len(items), len(names))
    for name in ("options", "columns", "item_columns"):
        _require(isinstance(header.reading.get(name, {}), dict), "reading")
    kind = find_method(header.method)
    sizes = {"items": len(items), "categories": len(names)}
    tables = _tables(kind.shapes_for(header.layout) | _ITEM_FACTS, sizes, header.widths, arrays)

    events, event_ids = _events(header, arrays, len(users), len(items))
    catalogue = Catalogue(
        degree=tables.pop("degree"),
        item_bias=tables.pop("item_bias"),
        categories=categories,
        users=header.users,
        scale=RatingScale(*header.scale) if header.scale else None,
        now=header.now,
        repeats=header.repeats,
        guests=header.guests,
        attributes=item_attributes(items),
        category_columns=tuple(known["column"]),
    )
    settings = kind.settings_type.parse(header.settings)
    method = kind(settings, catalogue, tables, header.facts, header.layout)
    method.check()
    return State(
        recommender=method,
        users=Vocabulary(users["user"]),
        item_table=items,
        category_sources=known,
        events=events,
        reading=header.reading,
        event_ids=event_ids,
        labels=StoredLabels(header.labels, arrays),
        user_attributes=pl.DataFrame(users.get_columns()[1:]),
        record=UpdateRecord.model_validate_json(arrays["text.record"].tobytes()),
        tags=header.tags,
    )


def _events(
    header: Header, arrays: Mapping[str, np.ndarray], n_users: int, n_items: int
) -> tuple[Events, np.ndarray]:
    events, ids = (
        Events(*(arrays[f"events.{name}"] for name in Events._fields)),
        arrays["events.id"],
    )
    _check_rows("events", events.indptr, events.item, max(events.height, n_users), n_items)
    for column, blank in zip((*events[2:], ids), (*BLANKS.values(), np.uint32(0)), strict=True):
        _require(
            column.dtype == blank.dtype and column.shape in {(0,), events.item.shape}, "events"
        )
    _require(events.type.max(initial=0) < len(EVENT_TYPES), "events.type")
    _require(set(header.labels) <= set(LABELS), "labels")
    for name, codes in (("basket", events.basket), ("id", ids)):
        _require(
            not len(codes) or codes.max() < header.labels[name] <= len(arrays[f"text.{name}"]), name
        )
    if events.height > n_users:  # the other rows are guests, whom their baskets name
        guests = events.basket[events.indptr[n_users] :]
        _require(len(guests) and (guests != NO_LABEL).all(), "events")
    return events, ids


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
            _require(values.dtype == np.float32 and values.shape == indices.shape, name)
        else:
            tables[name], found = arrays[name], arrays[name].shape
            _require(issubclass(arrays[name].dtype.type, shape.kind), name)
        _require(len(found) == len(shape.dimensions), name)
        for wanted, size in zip(shape.dimensions, found, strict=True):
            expected = wanted if isinstance(wanted, int) else sizes.setdefault(wanted, size)
            _require(size == expected, name)
    return tables


def _check_rows(name: str, indptr: np.ndarray, indices: np.ndarray, *shape: int) -> None:
    height, width = shape
    _require(indptr.dtype == np.int64 and indptr.shape == (height + 1,) and height >= 0, name)
    _require(indices.dtype == np.uint32 and indices.shape == (indptr[-1],), name)
    _require(indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all(), name)
    _require(len(indices) == 0 or int(indices.max()) < width, name)


def _require(is_valid: Any, name: str) -> None:
    if not is_valid:
        raise ValueError(f"{name} has the wrong shape or values")
