"""Which of the tables in a database, an archive or a JSON file is meant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from recta.errors import RectaError, nearest


def chosen_table(
    tables: Sequence[str], wanted: str | None, holder: str, aliases: Mapping[str, str] | None = None
) -> str:
    """The table that is `wanted`, by its name or one of its `aliases`, or else the only one."""
    names = {**(aliases or {}), **{table: table for table in tables}}
    if wanted in names:
        return names[wanted]
    if not tables:
        raise RectaError("{file} has no table in it.", file=holder)
    if wanted is None:
        if len(tables) == 1:
            return tables[0]
        raise RectaError(
            "{file} has {n:,} tables: {tables!r}. Choose one with --table.",
            file=holder,
            n=len(tables),
            tables=list(tables),
        )
    alike = {table for name, table in names.items() if name.casefold() == wanted.casefold()}
    if len(alike) == 1:
        return alike.pop()
    close = nearest(wanted, tables)
    raise RectaError(
        "{file} has no table {table!r}. It has {tables!r}.",
        file=holder,
        table=wanted,
        tables=sorted(tables, key=lambda table: table != close),
    )
