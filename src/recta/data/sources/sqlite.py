"""SQLite files, opened read-only."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import polars as pl

from recta.data.choice import chosen_table
from recta.data.disk import File, damaged, first_line
from recta.data.source import Request, batch_rows
from recta.data.sources import sql
from recta.data.sources.fetched import FetchedSource
from recta.data.sources.spool import Spool, SpoolSource, UntypedSpoolSource, series_of
from recta.errors import RectaError
from recta.messages import Message

#: Rows become columns a few at a time, while they are still in the processor's cache.
_ROWS_AT_ONCE = 256
_TABLES = (
    "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') "
    "AND name NOT GLOB 'sqlite_*' ORDER BY name"
)


class SqliteSource(FetchedSource):
    def __init__(self, file: File, request: Request) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._file, options = file, request.options
        self._table: str | None = None
        with self._connected() as database:
            if options.query is not None:
                self._from = sql.subquery(options.query)
            else:
                tables = dict(database.execute(_TABLES))
                self._table = chosen_table(list(tables), options.table, file.name)
                # An index that covers the columns in use would give the rows in its own order.
                scan = " NOT INDEXED" if tables[self._table] == "table" else ""
                self._from = sql.identifier(self._table) + scan
            columns = database.execute(f"SELECT * FROM {self._from} LIMIT 0").description
        self._stored_names = [column[0] for column in columns]
        # SQLite calls the second x of a query `x:1`.
        stems = {name.lower() for name in self._stored_names}
        split = ((name, *name.rpartition(":")[::2]) for name in self._stored_names)
        names = [stem if n.isdigit() and stem.lower() in stems else name for name, stem, n in split]
        super().__init__(names, request)

    def _fetch(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen = ", ".join(sql.identifier(self._stored_names[self.names[n]]) for n in columns)
        yield pl.DataFrame(schema=columns)
        with self._connected() as database:
            cursor = database.execute(f"SELECT {chosen} FROM {self._from}")
            while (frame := _next_frame(cursor, columns)).height:
                yield frame

    def _opened(self, spool: Spool, request: Request) -> SpoolSource:
        return UntypedSpoolSource(spool, request)

    def _described(self) -> Message:
        return sql.described("SQLite", self._table)

    def fingerprint(self) -> list[str]:
        """None: new rows may still be in the file's log, and leave its bytes as they were."""
        return []

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(f"{self._file.path.as_uri()}?mode=ro", uri=True)
            ) as opened:
                yield opened
        except sqlite3.Error as error:
            if sql.TRIED_TO_WRITE.search(str(error)):
                raise sql.may_only_read() from error
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise damaged(self.name, error) from error
            raise RectaError(
                "Cannot read {file}: {cause}.", file=self.name, cause=first_line(error)
            ) from error


def _next_frame(cursor: sqlite3.Cursor, columns: Sequence[str]) -> pl.DataFrame:
    cells: list[list[object]] = [[] for _ in columns]
    most = batch_rows(len(columns)) // 8
    while len(cells[0]) < most and (rows := cursor.fetchmany(_ROWS_AT_ONCE)):
        for column, more in zip(cells, zip(*rows, strict=True), strict=True):
            column += more
    return pl.DataFrame(list(map(series_of, columns, cells)))
