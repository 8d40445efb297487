"""PostgreSQL, through ADBC, in a read-only transaction that is never committed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from recta.data.choice import chosen_table
from recta.data.extras import from_extra
from recta.data.source import Request
from recta.data.sources import sql
from recta.data.sources.fetched import FetchedSource
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

#: A password that was not escaped may hold `@`, `/` or `?`, so what follows it decides its end.
_URL = re.compile(
    r"[^/]+://(?:(?P<user>[^:]*?)(?::(?P<password>.*?))?@)??"
    r"(?P<place>(?:(?:\[[^]]*\]|[\w.%-]*+)(?::[0-9]+)?+,?+)++(?:/[^?@]*)?)(?:\?(?P<settings>\w+=.*))?",
    re.DOTALL,
)
_CONNECT_SECONDS = 15
_BATCH_BYTES = 8 << 20
_TABLES = """
    SELECT n.nspname::text, c.relname::text, pg_table_is_visible(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'v', 'm', 'f', 'p')
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    ORDER BY 3 DESC, 1, 2
"""
_ENUMS = """
    SELECT t.typname::text, t.oid::int8, e.enumlabel::text
    FROM pg_enum e JOIN pg_type t ON t.oid = e.enumtypid ORDER BY e.enumsortorder
"""
_FINITE = "CASE WHEN isfinite({0}) THEN {0} END"
#: How a column of each type is selected. Any other comes as its text.
_SELECTED = {
    **dict.fromkeys(("bool", "int2", "int4", "int8", "float4", "float8", "numeric", "time"), "{}"),
    **dict.fromkeys(("date", "timestamp", "timestamptz"), _FINITE),
    "money": "{}::numeric",
    "interval": "(extract(epoch FROM {}) * 1000000)::int8",
}


@struct
class Address:
    #: The URL without its passwords, which is all that is ever shown.
    name: str
    whole: str = field(repr=False)

    @staticmethod
    def of(url: str) -> Address:
        if not (found := _URL.fullmatch(url)):
            raise RectaError("The URL should look like postgresql://user@host:5432/database.")
        settings = found["settings"].split("&") if found["settings"] else []
        public = [one for one in settings if "password" not in unquote(one.partition("=")[0])]
        if not any(setting.startswith("connect_timeout=") for setting in settings):
            settings.append(f"connect_timeout={_CONNECT_SECONDS}")
        user = _escaped(found["user"] or "")
        secret = f":{_escaped(found['password'])}" if found["password"] else ""

        def joined(account: str, settings: list[str]) -> str:
            query = "?" * bool(settings) + "&".join(settings)
            return f"postgresql://{account}{'@' * bool(account)}{found['place']}{query}"

        # libpq quotes a setting that it cannot parse, so it is given none.
        pairs = (setting.partition("=") for setting in settings)
        escaped = [f"{_escaped(key)}={_escaped(value)}" for key, _, value in pairs]
        return Address(joined(user, public), joined(user + secret, escaped))


class PostgresSource(FetchedSource):
    def __init__(self, url: str, request: Request) -> None:
        self._address, options = Address.of(url), request.options
        self.name = self._address.name
        self._table: str | None = None
        with self._cursor() as cursor:
            if options.query is not None:
                self._from = sql.subquery(options.query)
            else:
                self._table, self._from = self._chosen(cursor, options.table)
            # The server describes the result without running the query.
            self._fields = list(cursor.adbc_execute_schema(f"SELECT * FROM {self._from} AS q"))
        super().__init__([column.name for column in self._fields], request)

    def _chosen(self, cursor: Any, wanted: str | None) -> tuple[str, str]:
        """The table's name, and that name in SQL."""
        in_sql: dict[str, str] = {}
        aliases: dict[str, str] = {}
        for schema, table, is_visible in cursor.execute(_TABLES).fetchall():
            name = table if is_visible else f"{schema}.{table}"
            in_sql[name] = f"{sql.identifier(schema)}.{sql.identifier(table)}"
            aliases |= dict.fromkeys([f"{schema}.{table}", in_sql[name]], name)
        name = chosen_table(list(in_sql), wanted, self.name, aliases)
        return name, in_sql[name]

    def _fetch(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        places = [self.names[name] for name in columns]
        types = [_type_of(self._fields[at]) for at in places]
        selected = ", ".join(
            _SELECTED.get(kind, "{}::text").format(f"c{at}") + f" AS c{at}"
            for at, kind in zip(places, types, strict=True)
        )
        by_place = ", ".join(f"c{at}" for at in range(len(self._fields)))
        with self._cursor() as cursor:
            enums = _enums(cursor) if {*types} - {*_SELECTED, "text", "varchar"} else {}
            levels = [enums.get(kind, []) for kind in types]
            cursor.adbc_statement.set_options(
                **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
            )
            cursor.execute(f"SELECT {selected} FROM {self._from} AS q({by_place})")
            with cursor.fetch_record_batch() as batches:
                is_empty = True
                for batch in batches:
                    yield pl.DataFrame(list(map(_series, columns, batch.columns, types, levels)))
                    is_empty = False
                if is_empty:
                    yield pl.DataFrame(schema=columns)

    def _described(self) -> Message:
        return sql.described("PostgreSQL", self._table)

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        arrow = from_extra("pyarrow", "postgres", self.name)
        driver = from_extra("adbc_driver_postgresql.dbapi", "postgres", self.name)
        # The driver's errors are not chained to ours, since their frames hold the password.
        try:
            connection = driver.connect(self._address.whole, autocommit=True)
        except driver.Error as error:
            raise self._refused(_cause(error)) from None
        try:
            with connection, connection.cursor() as cursor:
                cursor.executescript("BEGIN READ ONLY")
                # Or else a scan joins one in progress, and the rows and their folds change places.
                cursor.executescript("SET LOCAL synchronize_seqscans = off")
                yield cursor
        except (driver.Error, arrow.ArrowException, OSError) as error:
            raise self._failed(_cause(error)) from None

    def _refused(self, cause: str) -> RectaError:
        if "password" in cause:
            return RectaError(
                "{database} did not accept the user or the password ({cause}). Give the password "
                "in PGPASSWORD, in ~/.pgpass or in the URL.",
                database=self.name,
                cause=cause,
            )
        return RectaError(
            "Cannot connect to {database}: {cause}. Check the address, and that the server runs.",
            database=self.name,
            cause=cause,
        )

    def _failed(self, cause: str) -> RectaError:
        if sql.TRIED_TO_WRITE.search(cause):
            return sql.may_only_read()
        if re.search("(?i)connection|could not receive|EOF|COPY in progress", cause):
            return RectaError(
                "The connection to {database} was lost ({cause}), so no rows were used. Try again.",
                database=self.name,
                cause=cause,
            )
        return RectaError("Cannot read {file}: {cause}.", file=self.name, cause=cause)


def _escaped(text: str) -> str:
    return quote(unquote(text, errors="surrogateescape"), safe="", errors="surrogateescape")


def _cause(error: Exception) -> str:
    """The server's own words, without the driver's."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"^.*(?:(?:ERROR|FATAL):  | failed: |connect: |\[libpq\] )", "", line).rstrip(".")


def _type_of(column: Any) -> str:
    metadata = column.metadata or {}
    return metadata.get(b"POSTGRESQL:type", b"").decode()


def _enums(cursor: Any) -> dict[str, list[str]]:
    """The labels of each enum in their order, unless two schemas have one of that name."""
    found: dict[str, dict[int, list[str]]] = {}
    for name, identity, label in cursor.execute(_ENUMS).fetchall():
        found.setdefault(name, {}).setdefault(identity, []).append(label)
    return {name: types.popitem()[1] for name, types in found.items() if len(types) == 1}


def _series(name: str, array: Any, kind: str, levels: list[str]) -> pl.Series:
    values = pl.Series(name, getattr(array, "storage", array))
    if kind in ("numeric", "money"):  # which come as their digits
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.Float64)
    if kind == "interval":
        return values.cast(pl.Duration("us"))
    return values.cast(pl.Enum(levels)) if levels else values
