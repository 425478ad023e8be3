"""JSON Lines, one JSON array of objects, or lines of Python dictionaries."""

import ast
import io
import re
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from quadwalk.errors import QuadwalkError
from quadwalk.io.table import Table, check_size

SUFFIXES = (".json", ".jsonl", ".ndjson")
START = re.compile(rb"""\s*+(\[\s*+)?\{\s*+u?["']""")

_PYTHON_START = re.compile(rb"\s*+\{u?'")  # as the older Amazon and Steam collections are published


def open_json(text: bytes, name: str) -> Table:
    """Every value is read as text, since 7 on one line may be "007" on the next."""
    is_array = bool(re.match(rb"\s*\[", text))
    if is_array:
        try:
            text = b"\n".join(to_json(record, inf_nan_mode="strings") for record in from_json(text))
        except ValueError as error:
            raise QuadwalkError(f"{name}: not valid JSON: {error}") from None
    unit = "record" if is_array else "line"
    parse = _from_python if _PYTHON_START.match(text) else from_json
    keys: dict[str, object] = {}
    strict = io.BytesIO()
    for number, line in enumerate(io.BytesIO(text), start=1):
        try:  # also bounds the depth of nesting, which Polars does not
            record = parse(line) if line.strip() else {}
        except ValueError as error:
            cause = re.sub(r" at line \d+", " at", str(error))
            raise QuadwalkError(f"{name}, {unit} {number}: not valid JSON: {cause}") from None
        if not isinstance(record, dict):
            raise QuadwalkError(f"{name}, {unit} {number}: not a JSON object")
        keys.update(record)
        check_size(name, number, len(keys), len(text))
        strict.write(to_json(record, inf_nan_mode="strings") + b"\n")  # Python writes a bare NaN
    if not keys:
        raise QuadwalkError(f"{name}: the file is empty")
    frame = pl.read_ndjson(strict.getvalue(), schema=dict.fromkeys(keys, pl.String))
    return Table(frame, name, lambda row: f"{unit} {row + 1}", is_text=True)


def _from_python(line: bytes) -> Any:
    try:
        return from_json(to_json(ast.literal_eval(line.decode().strip())))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise ValueError("nor is it a Python dictionary") from None
