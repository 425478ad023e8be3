"""The further columns of items and users, each with the type that its values show."""

import html
import re
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from quadwalk.data.attributes import stored_form
from quadwalk.errors import QuadwalkError
from quadwalk.io.lists import from_literals, is_literal
from quadwalk.io.names import CODE, PRICE, among, key
from quadwalk.io.numbers import extremes, read_numbers
from quadwalk.io.options import ReadOptions
from quadwalk.io.table import Column, Table, listing
from quadwalk.io.times import DAY, is_date, read_times
from quadwalk.progress import log

_BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "是"], True)
_BOOLEANS |= dict.fromkeys(["false", "f", "no", "n", "否"], False)
_CODE = r"^0\d|^\+\d|^\d{16,}$"  # postcodes, phone numbers and barcodes stay text
_CURRENCY = r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|RMB|SEK|Rs\.?|kr\.?|zł|元|円)"
_DATE_NAME = re.compile(r"(?i)date|time|released|created|updated|published|[_ ]at$|日期|时间")
_FLAG_NAME = re.compile(r"(?:[Ii]s|[Hh]as)[_ A-Z]")
_VECTOR_NAME = re.compile(r"(?i)vec|emb")
_LONGEST_VALUE = 40  # bytes of a number or a date


def read_attributes(
    table: Table, names: list[str], options: ReadOptions, reserved: Collection[str]
) -> list[pl.Series]:
    """The columns under their own names. One with a `reserved` name gets a suffix."""
    columns, taken = [], {*reserved, *names}
    for name in names:
        values = _typed(table.column(name), options)
        if name in reserved:
            while name in taken:
                name += "_2"
        columns.append(stored_form(values).alias(name))
    return columns


def one_row_each(table: pl.DataFrame, key: str) -> pl.DataFrame:
    """Where several rows have one id, the least value stands, whatever their order."""
    table = table.drop_nulls(key)
    if table[key].n_unique() == len(table):
        return table
    return table.group_by(key, maintain_order=True).agg(
        pl.col(name).drop_nulls().sort().first() for name in table.columns if name != key
    )


def read_text(column: Column) -> pl.Series:
    """Descriptions as plain text. Exports give them in HTML, or as lists of paragraphs."""
    cells = column.cells
    if cells.dtype == pl.String and column.table.is_text and is_literal(column.labels()):
        cells = from_literals(column.labels())
    if cells.dtype == pl.List:
        cells = cells.cast(pl.List(pl.String)).list.join(" ")
    if column.table.is_text and cells.str.contains(r"</\w+>|<br\b|&#?\w+;").any():
        bare = cells.str.replace_all(r"</?[a-zA-Z][^<>]*>", " ").str.replace_all(r"\s+", " ")
        cells = pl.Series([text and html.unescape(text) for text in bare], dtype=pl.String)
    return Column(cells, column.table).labels()


def read_prices(column: Column, options: ReadOptions) -> pl.Series | None:
    """Amounts of money, null for the odd "on request"; None if most values are no amounts."""
    if column.cells.dtype != pl.String:
        return stored_form(column.cells) if column.cells.dtype.is_numeric() else None
    spellings = column.cells.drop_nulls().unique()
    text = Column(spellings, column.table).text().str.normalize("NFKC")
    bare = _without_currency(text).str.replace(r"(?i)^free( to play)?$", "0")
    amounts = bare.set(~bare.str.contains(r"^-?[\d.,' ]*\d([eE][+-]?\d+)?$").fill_null(False), None)
    if amounts.count() * 2 < text.count() or not amounts.count():
        return None
    for decimal in (options.decimal, "point"):  # no price has three decimals: 1,299 is 1299
        with suppress(QuadwalkError):
            numbers = read_numbers(_apart(amounts), options.model_copy(update={"decimal": decimal}))
            if odd := text.filter(numbers.is_null()).drop_nulls().sort().to_list():
                where = f"{column.table.name}: in column {column.cells.name!r}"
                log.info("%s, these count as no price: %s", where, listing(odd, 3))
            return column.cells.replace_strict(spellings, numbers, default=None)
    return None


def _without_currency(text: pl.Series) -> pl.Series:
    return text.str.replace(rf"^{_CURRENCY}\s*|\s*{_CURRENCY}$", "")


def _apart(cells: pl.Series) -> Column:
    """A column of its own, since the options that it shows do not hold for the events."""
    return Table(cells.to_frame(), "", is_text=True).column(cells.name)


def _typed(column: Column, options: ReadOptions) -> pl.Series:
    name, values = column.cells.name, column.cells
    if key(name) in CODE and values.dtype in (pl.String, pl.Int64, pl.Int32):
        return column.labels()
    if among([name], *PRICE) and (prices := read_prices(column, options)) is not None:
        return prices.cast(pl.Float64)
    is_untyped = column.table.is_text or not column.table.has_types or _DATE_NAME.search(name)
    if values.dtype == pl.String and is_untyped:
        values = _from_text(column.labels(), options)
    if values.dtype == pl.List(pl.Int64) and _VECTOR_NAME.search(name):
        return values.cast(pl.List(pl.Float64))
    return _by_name(name, values, options) if values.dtype.is_numeric() else values


def _by_name(name: str, numbers: pl.Series, options: ReadOptions) -> pl.Series:
    """Numbers as the flags, years or dates that the column's name says they are."""
    low, high = extremes(numbers)
    if _FLAG_NAME.match(name) and ((numbers == 0) | (numbers == 1)).all():
        return numbers == 1
    if "year" in key(name) and 1000 < high < 3000 and (numbers % 1 == 0).all():
        return numbers.set((numbers <= 0).fill_null(False), None).cast(pl.Int64)  # 0 is unknown
    least = 25_000 if re.search(r"(?i)date|released", name) else 1e7  # serial days, or seconds
    if _DATE_NAME.search(name) and low > least and (dates := _dates(numbers, options)) is not None:
        return dates
    return numbers


def _from_text(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Text as lists, vectors, booleans, numbers or dates, if every value is one."""
    if not text.count():
        return text
    if is_literal(text) and not text.str.contains(r"""\{\s*["'][^"']*["']:""").any():
        return _as_vectors(from_literals(text))
    if text.str.contains(r"^(-?\d*\.\d+(e-?\d+)?[ ,|;]+){2,}-?[\d.e-]+$").all():
        return _as_vectors(text.str.extract_all(r"[^ ,|;]+"))
    if text.str.len_bytes().gt(_LONGEST_VALUE).any():
        return text
    lower = text.str.to_lowercase()
    is_letter = lower.is_in(["f", "n"]).all()  # alone, more likely a gender or a size
    if lower.is_in(list(_BOOLEANS)).all() and not is_letter:
        return lower.replace_strict(_BOOLEANS, default=None)
    if not text.str.contains(r"\d").all():
        return text
    if not text.str.contains(_CODE).any():
        bare = _without_currency(text)
        if (whole := bare.cast(pl.Int64, strict=False)).count() == text.count():
            return whole
        with suppress(QuadwalkError):
            return read_numbers(_apart(bare), options)
    is_dated = text.str.contains(r"\w+[-/. ]\w+[-/., ]+\d|\d年").all()
    dates = _dates(text, options) if is_dated else None
    return text if dates is None else dates


def _as_vectors(lists: pl.Series) -> pl.Series:
    """Lists of one length as numbers, unless they are whole numbers, which may be ids."""
    numbers = lists.cast(pl.List(pl.Float64), strict=False)
    is_numeric = numbers.explode().count() == lists.explode().count()
    is_even = lists.list.len().drop_nulls().n_unique() == 1
    is_measured = lists.explode().str.contains(r"\.").any() or _VECTOR_NAME.search(lists.name)
    return numbers if is_numeric and is_even and is_measured else lists


def _dates(values: pl.Series, options: ReadOptions) -> pl.Series | None:
    """Dates, or dates and times, if every value is one."""
    try:
        seconds = read_times(_apart(values), ReadOptions(dates=options.dates))
    except QuadwalkError:
        return None
    if values.dtype.is_numeric() and not is_date(extremes(seconds)[1]):
        return None
    moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return moments.dt.date() if (seconds % DAY == 0).all() else moments
