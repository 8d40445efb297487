"""JSON. Records are streamed, in a list or one to a line. Other shapes are held in memory."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from recta.data.choice import chosen_table
from recta.data.disk import File
from recta.data.source import Request, check_width
from recta.data.sources.spool import Spool, UntypedSpoolSource, series_of
from recta.errors import RectaError
from recta.messages import Message

_CHUNK_BYTES = 4 << 20
#: A value that ends its line, and another that starts the next with no comma between them.
_LINES = re.compile(r"\s*+(?:\{[^\n]*\}|\[[^\n]*\])[ \t\r]*\n\s*[{\[]")
_RECORDS, _BETWEEN = re.compile(r"\s*\[\s*\{"), re.compile(r"\}\s*,\s*\{")
_KEY = re.compile(r'"([^"]*)"\s*:')
_KEYS_SAMPLE = 1 << 16
#: A table may have this many cells, or this many for each one that is filled.
_FREE_CELLS, _CELLS_A_VALUE = 10_000_000, 100


class JsonSource(UntypedSpoolSource):
    """An object inside a record gives columns such as `address.city`. A list there is text."""

    def __init__(self, file: File, request: Request) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._has_lines = False
        self._asked, self._table = request.options.table, ""
        with file.open() as stream:
            encoding = request.options.encoding or json.detect_encoding(stream.read(4))
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding)
            try:
                spool = Spool(self._frames(text))
            except UnicodeError as error:
                raise RectaError(
                    "{file} is not whole {encoding} text. Copy it again, or name its encoding "
                    "with --encoding.",
                    file=file.name,
                    encoding=encoding,
                ) from error
            except RecursionError as error:
                raise RectaError("{file} has no table in it.", file=file.name) from error
        if self._asked is not None and not self._table:
            raise RectaError("{file} has only one table. Drop --table.", file=file.name)
        super().__init__(spool, request)

    def _frames(self, text: io.TextIOWrapper) -> Iterator[pl.DataFrame]:
        chunk, line = text.read(_CHUNK_BYTES).removeprefix("\ufeff"), 1
        if _RECORDS.match(chunk):
            yield from self._records(chunk, text)
            return
        chunk += text.readline()
        self._has_lines = _LINES.match(chunk) is not None
        if not self._has_lines:
            yield self._document(chunk + text.read())
            return
        while chunk:
            frame = _quickly(chunk, pl.read_ndjson)
            yield self._lines(chunk, line) if frame is None else frame
            line += chunk.count("\n")
            chunk = text.read(_CHUNK_BYTES) + text.readline()

    def _lines(self, chunk: str, first: int) -> pl.DataFrame:
        records = []
        for number, line in enumerate(chunk.split("\n"), first):
            if line.strip():
                records.append(self._parsed(line, number))
                if not isinstance(records[-1], dict):
                    raise RectaError(
                        "Row {line} of {file} is not an object with named values.",
                        line=number,
                        file=self.name,
                    )
        return _frame(_columns_of_records(records))

    def _records(self, rest: str, text: io.TextIOWrapper) -> Iterator[pl.DataFrame]:
        """A list is cut where one record seems to end. If that is not so, the piece is not JSON."""
        line, is_cut = 1, False
        while more := text.read(_CHUNK_BYTES):
            between = _BETWEEN.search(more)
            piece = f"{rest}{more[: between.start() + 1]}]" if between else ""
            if not between or (frame := _piece(piece)) is None:
                rest += more + text.read()
                break
            yield frame
            line, is_cut = line + piece.count("\n"), True
            rest = "[" + between[0][1:].replace(",", "") + more[between.end() :]
        if (frame := _quickly(rest, pl.read_json)) is not None:
            yield frame
        elif not is_cut:
            yield self._document(rest)
        elif (columns := _as_table(self._parsed(rest, line), is_top=False)) is not None:
            yield _frame(columns)
        else:
            raise RectaError("{file} has no table in it.", file=self.name)

    def _document(self, text: str) -> pl.DataFrame:
        tables = dict(_tables(self._parsed(text, 1), ()))
        name = chosen_table(list(tables), None if "" in tables else self._asked, self.name)
        self._table = name
        self.selection = (name,) if name else ()
        return _frame(tables[name])

    def _parsed(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except ValueError as error:
            raise RectaError(
                "Row {line} of {file} is not valid JSON ({cause}). Correct it; if the row is the "
                "last, the file may have been cut short.",
                line=line + getattr(error, "lineno", 1) - 1,
                file=self.name,
                cause=getattr(error, "msg", str(error)),
            ) from error

    def notes(self) -> list[Message]:
        how = Message("Read as {format}.", format="JSON Lines" if self._has_lines else "JSON")
        if self._table:
            how = Message("Read as JSON, the table {table!r}.", table=self._table)
        return [how, *super().notes()]


def _piece(text: str) -> pl.DataFrame | None:
    if (frame := _quickly(text, pl.read_json)) is not None:
        return frame
    try:
        columns = _as_table(json.loads(text), is_top=False)
    except ValueError:
        return None
    return None if columns is None else _frame(columns)


def _quickly(text: str, read: Any) -> pl.DataFrame | None:
    """The records, unless they need Python's parser: for NaN, mixed types or a fault's row."""
    # polars would make a column of each key before we could count them.
    early, more = ({*_KEY.findall(text, 0, end)} for end in (_KEYS_SAMPLE, 2 * _KEYS_SAMPLE))
    if len(more) < 1.5 * len(early):
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            frame = read(text.encode(), infer_schema_length=None)
            columns = [flat for column in frame for flat in _flattened(column)]
            if len({column.name for column in columns}) == len(columns):
                return pl.DataFrame(columns)
    return None


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype == pl.Struct:
        for inner in column.struct.unnest():
            yield from _flattened(inner.alias(f"{column.name}.{inner.name}"))
    elif column.dtype == pl.List:
        text = column.alias("v").to_frame().to_struct().struct.json_encode()
        inner = text.str.strip_prefix('{"v":').str.strip_suffix("}")
        yield inner.replace("null", None).alias(column.name)
    else:
        yield column


Columns = Mapping[str, Sequence[Any]]


def _tables(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Columns]]:
    """Each table in a document, with the keys that lead to it."""
    if (columns := _as_table(value, is_top=not path)) is not None:
        yield ".".join(path), columns
        return
    inner = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    found = [table for key, item in inner for table in _tables(item, (*path, str(key)))]
    is_record = not (found or path) and isinstance(value, dict) and value
    yield from [("", _columns_of_records([value]))] if is_record else found


def _as_table(value: Any, *, is_top: bool) -> Columns | None:
    """Records, rows or columns, in each of the shapes that pandas writes."""
    if _all(value, list) and isinstance(value, list):
        has_names = _all(value[0], str) and len(value) > 1
        names = value[0] if has_names else [f"c{at + 1}" for at in range(len(value[0]))]
        return _columns_of_rows(names, value[has_names:]) if is_top else None
    if isinstance(value, list):
        present = [item for item in value if item is not None]
        return _columns_of_records([item or {} for item in value]) if _all(present, dict) else None
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("columns"), list) and _all(value.get("data"), list):
        return _columns_of_rows([str(name) for name in value["columns"]], value["data"])
    if value.keys() == {"schema", "data"}:
        return _as_table(value["data"], is_top=False)
    inner = list(value.values())
    if _all(inner, list) and len({*map(len, inner)}) == 1 and all(map(_is_flat, inner)):
        return value
    if is_top and _all(inner, dict) and all(_is_flat(one.values()) for one in inner):
        return _columns_of_records(inner) if _are_rows(value) else _columns_of_series(value)
    return None


def _are_rows(objects: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether the outer keys label rows. Those outnumber columns, or are numbers."""
    inner = next(iter(objects.values()))
    numbered = [all(key.isdigit() for key in keys) for keys in (objects, inner)]
    return numbered[0] if numbered[0] != numbered[1] else len(objects) > len(inner)


def _all(items: Any, kind: type) -> bool:
    return isinstance(items, list) and {*map(type, items)} == {kind}


def _is_flat(items: Any) -> bool:
    return not {*map(type, items)} & {list, dict}


def _columns_of_rows(names: Sequence[str], rows: Sequence[list[Any]]) -> Columns:
    if len({*names}) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise RectaError("Two columns are called {column!r}. Rename one.", column=repeated)
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise RectaError(
                "Row {line} has {found:,} values, and the table has {width:,} columns.",
                line=number,
                found=len(row),
                width=len(names),
            )
    return dict(zip(names, zip(*rows, strict=True), strict=False))


def _columns_of_records(records: Sequence[Mapping[str, Any]]) -> Columns:
    keys = dict.fromkeys(key for record in records for key in record)
    _check_filled(len(keys), records)
    return {key: [record.get(key) for record in records] for key in keys}


def _columns_of_series(series: Mapping[str, Mapping[str, Any]]) -> Columns:
    labels = dict.fromkeys(label for cells in series.values() for label in cells)
    _check_filled(len(labels), list(series.values()))
    return {name: list(map(cells.get, labels)) for name, cells in series.items()}


def _check_filled(keys: int, objects: Sequence[Mapping[str, Any]]) -> None:
    """Objects that each have keys of their own would make a huge table of gaps."""
    if keys * len(objects) > max(_FREE_CELLS, _CELLS_A_VALUE * sum(map(len, objects))):
        raise RectaError(
            "{n:,} objects have {keys:,} different keys among them, which is no table. "
            "Give every record the same keys.",
            n=len(objects),
            keys=keys,
        )


def _frame(columns: Columns) -> pl.DataFrame:
    flat: dict[str, pl.Series] = {}
    for column in _series(columns, ""):
        if flat.setdefault(column.name, column) is not column:
            raise RectaError("Two columns are called {column!r}. Rename one.", column=column.name)
        check_width(len(flat))
    return pl.DataFrame(list(flat.values()))


def _series(columns: Columns, prefix: str) -> Iterator[pl.Series]:
    for name, cells in columns.items():
        types = {*map(type, cells)} - {type(None)}
        if types == {dict}:
            yield from _series(_columns_of_records([c or {} for c in cells]), f"{prefix}{name}.")
            continue
        if types & {list, dict}:
            cells = [_compact(c) if isinstance(c, list | dict) else c for c in cells]
        yield series_of(prefix + name, cells)


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
