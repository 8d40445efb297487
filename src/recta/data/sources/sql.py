"""What the readers of databases share."""

from __future__ import annotations

import re

from recta.errors import RectaError
from recta.messages import Message

_READS = re.compile(r"(?is)(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|values|table)\b")
#: In the words of SQLite and of PostgreSQL.
TRIED_TO_WRITE = re.compile(
    r'(?i)near "(?:;|insert|update|delete)"|one statement at a time|multiple commands'
    r"|read-only transaction|data-modifying|INTO is not"
)
_END = re.compile(r";(?:[\s;]|--[^\n']*+)*+\Z")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def subquery(query: str) -> str:
    """A user's query, to follow FROM. In brackets, no statement but a SELECT is valid."""
    if not _READS.match(query):
        raise may_only_read()
    return f"(\n{_END.sub('', query)}\n)"


def may_only_read() -> RectaError:
    return RectaError("--query must be one SELECT that only reads. recta never changes a database.")


def described(system: str, table: str | None) -> Message:
    if table is None:
        return Message("a query of {system}", system=system)
    return Message("the {system} table {table!r}", system=system, table=table)
