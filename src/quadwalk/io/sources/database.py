"""The result of a SQL query against SQLite or PostgreSQL. No message repeats a URL."""

import io
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

from quadwalk.errors import QuadwalkError, needs_extra
from quadwalk.io.options import ReadOptions, mention, option_for
from quadwalk.io.sources.header import column_names
from quadwalk.io.table import Table, listing

_BATCH = 100_000


def open_url(url: str, options: ReadOptions, expected: str) -> Table:
    scheme, _, rest = url.partition("://")
    system = scheme.partition("+")[0].lower()  # SQLAlchemy's URLs name a driver after a plus
    if system == "sqlite":
        return open_sqlite(Path(rest.removeprefix("/")), options, expected)
    if system in ("postgres", "postgresql"):
        return _open_postgres(rest, options, expected)
    raise QuadwalkError(
        f"cannot read the {expected} from that URL: give a file, sqlite:///FILE or postgresql://..."
    )


def is_sqlite(path: Path) -> bool:
    """Asks the driver: closing a database opened any other way drops this process's locks on it."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    try:
        with closing(_connect(path)) as database:
            return bool(database.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:  # a database that is locked or damaged is still one
        return error.sqlite_errorcode != sqlite3.SQLITE_NOTADB


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def open_sqlite(path: Path, options: ReadOptions, expected: str) -> Table:
    name = str(path)
    try:
        with closing(_connect(path)) as database:
            cursor = database.execute(options.query or _only_table(database, name, expected))
            header = [column[0] for column in cursor.description or ()]
            if not header:
                raise QuadwalkError(f"{name}: the query selects nothing")
            names = column_names(header, len(header), name)
            schema = dict.fromkeys(names, pl.String)  # a column of SQLite may mix types
            batches = [pl.DataFrame(schema=schema)]
            while rows := cursor.fetchmany(_BATCH):
                cells = dict(zip(names, map(_as_text, zip(*rows, strict=True)), strict=True))
                batches.append(pl.DataFrame(cells, schema=schema))
    except sqlite3.Error as error:
        raise QuadwalkError(f"cannot query {name}: {error}") from error
    return Table(pl.concat(batches), name, has_types=False)


def _as_text(values: tuple[object, ...]) -> list[str | None]:
    return [
        None if value is None else value.hex() if isinstance(value, bytes) else str(value)
        for value in values
    ]


def _only_table(database: sqlite3.Connection, name: str, expected: str) -> str:
    found = database.execute(
        "SELECT name FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )
    tables = [table for (table,) in found]
    if len(tables) != 1:
        raise QuadwalkError(f"{name}: {_ask_for_query(expected)}; its tables: {listing(tables)}")
    return 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""'))


def _ask_for_query(expected: str) -> str:
    return f"select the {expected} with {mention(option_for(expected, 'query'))}"


def postgres_url(address: str) -> str:
    """The URL for what follows "://", checked."""
    with needs_extra("postgres"):
        import psycopg
    url = f"postgresql://{address}"
    # The driver's own complaints about a malformed URL would quote the password.
    malformed = QuadwalkError("the PostgreSQL URL is malformed; write @ / % as %40 %2F %25")
    if re.search(r"^[^@]*@[^?]*@|^[^@/]*:[^@?]*/[^@?]*@", address):
        raise malformed
    try:
        psycopg.conninfo.conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise malformed from None
    return url


def _open_postgres(address: str, options: ReadOptions, expected: str) -> Table:
    with needs_extra("postgres"):
        import psycopg
    if options.query is None:
        raise QuadwalkError(f"PostgreSQL: {_ask_for_query(expected)}")
    name, url = "the PostgreSQL query", postgres_url(address)
    timeout = {} if "connect_timeout" in address else {"connect_timeout": "15"}
    exported = io.BytesIO()
    try:
        with psycopg.connect(url, client_encoding="UTF8", **timeout) as database:  # type: ignore[arg-type]
            database.read_only = True
            # This only changes how dates are printed. The time zone would change what is selected.
            database.execute("SET DateStyle = ISO")
            select = options.query.strip().rstrip(";")
            with database.cursor().copy(
                f"COPY ({select}\n) TO STDOUT (FORMAT csv, HEADER)"
            ) as rows:
                exported.writelines(rows)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise QuadwalkError(f"cannot query PostgreSQL: {cause}") from None
    grid = pl.read_csv(exported.getvalue(), has_header=False, infer_schema=False)
    grid.columns = column_names(grid.row(0), grid.width, name)
    return Table(grid.slice(1), name, has_types=False)
