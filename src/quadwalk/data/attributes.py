"""Tables with a row for each item or user, and how a newer one changes an older."""

import re

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.progress import log


def stored_form(values: pl.Series) -> pl.Series:
    """A column in the nearest of `ATTRIBUTE_TYPES`, or as vectors."""
    dtype = values.dtype
    if isinstance(dtype, pl.List | pl.Array):
        lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
        lengths = lists.list.len().drop_nulls().unique()
        if dtype.inner.is_float() and len(lengths) == 1 and lengths[0]:
            return lists.list.to_array(lengths[0]).cast(pl.Array(pl.Float32, lengths[0]))
        if not dtype.inner.is_nested():
            return lists.cast(pl.List(pl.String))
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if value is None else str(value) for value in values.to_list()]
        return pl.Series(values.name, texts, pl.String)
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.count() == values.count() else values.cast(pl.String)
    if dtype.is_numeric():
        # Through text, so that a 32-bit 9.99 stays 9.99.
        numbers = (values.cast(pl.String) if dtype == pl.Float32 else values).cast(pl.Float64)
        return numbers.set((~numbers.is_finite()).fill_null(False), None)
    if dtype == pl.Datetime:
        return values.dt.epoch("us").cast(pl.Datetime("us"))
    return values if dtype in (pl.Boolean, pl.Date) else values.cast(pl.String)


def overlaid(old: pl.DataFrame, new: pl.DataFrame, key: str, strict: bool = False) -> pl.DataFrame:
    """`old` with the values that `new` gives, then the other rows of `new` in order of `key`.

    A column that gets values of another kind becomes text or, if `strict`, is refused.
    """
    new = _with_stored_names(new, old.columns)
    for name in set(old.columns) & set(new.columns):
        before, after = _in_one_type(old[name], new[name])
        if before.dtype == pl.String != old[name].dtype and before.count():
            odd = after.drop_nulls()
            example = odd.filter(_parsed(odd, old[name].dtype).is_null()).append(odd)[0]
            cause = f"column {name!r} holds {old[name].dtype} values, but got {example[:60]!r}"
            if strict:
                raise QuadwalkError(cause)
            log.warning(f"The {cause}, so it is text from now on")
        old, new = old.with_columns(before), new.with_columns(after)
    added = new.select(key).join(old.select(key), on=key, how="anti").sort(key)
    table = pl.concat([old, added, new.clear()], how="diagonal")
    given = table.select(key).join(new, on=key, how="left", maintain_order="left")
    return table.with_columns(
        pl.select(pl.coalesce(given[name], table[name])).to_series() for name in new.columns
    ).rechunk()


def _with_stored_names(new: pl.DataFrame, stored: list[str]) -> pl.DataFrame:
    """`in_stock` changes a stored `In Stock`: as a second column, no rule would read it."""

    def folded(name: str) -> str:
        return re.sub(r"[ _-]", "", name).casefold()

    absent = {folded(name): name for name in stored if name not in new}
    others = [name for name in new.columns if name not in stored]
    return new.rename({name: absent.pop(folded(name), name) for name in others})


def _in_one_type(old: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both columns in the stored type if the new values fit it, or else in a wider one."""
    if old.dtype == new.dtype:
        return old, new
    if not new.count():
        return old, old.clear(len(new))
    if not old.count():
        return new.clear(len(old)), new
    if pl.Array in (old.dtype, new.dtype):
        raise QuadwalkError(f"column {old.name!r} held {old.dtype} and cannot take {new.dtype}")
    if pl.List in (old.dtype, new.dtype):
        return _as_texts(old), _as_texts(new)
    if new.dtype == pl.String and (parsed := _parsed(new, old.dtype)).count() == new.count():
        return _in_one_type(old, parsed)
    kinds = {old.dtype, new.dtype}
    if kinds == {pl.Boolean(), pl.Int64()} and old.dtype == pl.Boolean and new.is_in([0, 1]).all():
        return old, new.cast(pl.Boolean)
    for narrow, wide in ((pl.Int64(), pl.Float64()), (pl.Date(), pl.Datetime("us"))):
        if kinds == {narrow, wide}:
            return old.cast(wide), new.cast(wide)
    return old.cast(pl.String), new.cast(pl.String)


def _as_texts(values: pl.Series) -> pl.Series:
    if values.dtype == pl.List:
        return values
    listed = pl.when(pl.first().is_not_null()).then(pl.concat_list(pl.first().cast(pl.String)))
    return values.to_frame().select(listed).to_series()


def _parsed(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Values sent as text, as JSON sends dates; null where one is not of this type."""
    if dtype == pl.Boolean:
        meanings = {"true": True, "false": False}
        return text.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=dtype)
    if dtype.is_temporal():
        days = text.str.to_date("%Y-%m-%d", strict=False)
        moments = text.str.replace(" ", "T").str.strip_suffix("Z")
        is_days = days.count() == text.count()
        return days if is_days else moments.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False)
    whole = text.cast(pl.Int64, strict=False)
    is_whole = whole.count() == text.count()
    return whole if is_whole else stored_form(text.cast(pl.Float64, strict=False))
