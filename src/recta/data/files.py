"""From names to files, and from a file's first bytes to its reader."""

from __future__ import annotations

import glob
import io
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from recta.data import bundled
from recta.data.disk import File, reading, spool
from recta.data.source import Request, Source
from recta.data.sources.columnar import ColumnarSource
from recta.data.sources.delimited import TextSource
from recta.data.sources.file_set import FileSetSource
from recta.data.sources.joined import Piece
from recta.data.sources.sheets import SheetSource
from recta.errors import RectaError, nearest
from recta.messages import say


@dataclass(frozen=True)
class FileFormat:
    #: The first bytes of such a file, which decide whatever its name.
    starts: tuple[bytes, ...]
    #: What marks a folder's file as a table.
    suffixes: tuple[str, ...]
    open: Callable[[File, Request], Source]
    #: Whether its reader can take a gzipped file as it is.
    streams: bool = False


#: A file has the first format that it starts like.
FORMATS = (
    FileFormat((b"PAR1\x15",), (".parquet", ".pq"), partial(ColumnarSource, container="Parquet")),
    FileFormat(
        (b"ARROW1\x00",), (".arrow", ".feather", ".ipc"), partial(ColumnarSource, container="Arrow")
    ),
    FileFormat((b"\xff\xff\xff\xff",), (), partial(ColumnarSource, container="Arrow stream")),
    FileFormat((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (".xlsx", ".xls", ".ods"), SheetSource),
    FileFormat((b"",), (".csv", ".tsv", ".gz"), TextSource, streams=True),
)
_TABLE_SUFFIXES = {suffix for form in FORMATS for suffix in form.suffixes}
#: A folder's file with one of these may be a table or, say, a README.
_VAGUE_SUFFIXES = {".txt", ".dat", ".data", ".tab", ".prn", ""}
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

Constants = Mapping[str, str | None]


def open_paths(names: Sequence[str], request: Request) -> Source:
    if list(names) == ["-"]:
        if sys.stdin is None or sys.stdin.isatty():
            raise RectaError("`-` reads a table from standard input, but nothing is piped to it.")
        source: Source = open_stream(sys.stdin, request, say("standard input"))
        source.name = "-"
        return source
    if len(names) == 1 and names[0] in bundled.NAMES and not Path(names[0]).is_file():
        return bundled.open_bundled(names[0], request)
    passed_over: list[str] = []
    found = [item for name in names for item in _expand(name, request, passed_over)]
    if len(found) == 1 and not (passed_over or found[0][1]):
        return _open_file(found[0][0], request)
    pieces = [Piece(partial(_open_file, f), f.name, f.size, fixed) for f, fixed in found]
    source = FileSetSource(pieces, request, passed_over)
    source.name, source.paths = ", ".join(names), tuple(file.path for file, _ in found)
    return source


def open_stream(stream: Any, request: Request, name: str | None = None) -> Source:
    stream = getattr(stream, "buffer", stream)
    if isinstance(stream, io.TextIOBase):
        stream = io.BytesIO(stream.read().encode())
    source = _open_file(spool(stream, name or say("the stream")), request)
    source.name = ""
    return source


def _open_file(file: File, request: Request) -> Source:
    with file.open() as stream:
        start = stream.read(16)
        if not start:
            raise RectaError("{file} is empty.", file=file.name)
        form = next(form for form in FORMATS if start.startswith(form.starts))
        if file.compressed and not form.streams:
            stream.seek(0)
            source = form.open(spool(stream, file.name), request)
            source.paths = (file.path,)
            return source
    return form.open(file, request)


def _expand(name: str, request: Request, passed_over: list[str]) -> list[tuple[File, Constants]]:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for `~notes.csv`)
    with reading(name):
        if name and path.is_dir():
            return _folder(path, request, passed_over)
        if path.is_file():
            return [(File.at(path, name), {})]
        if name and path.exists():
            with path.open("rb") as pipe:
                return [(spool(pipe, name), {})]
        matches = sorted(glob.glob(str(path), recursive=True), key=_naturally)  # noqa: PTH207
        files = [Path(match) for match in matches if _is_data(Path(Path(match).name))]
        if name and (files := [file for file in files if file.is_file()]):
            return _with_partitions(files, files)
        raise _missing(name, path)


def _folder(folder: Path, request: Request, passed_over: list[str]) -> list[tuple[File, Constants]]:
    """The folder's tables. Its other files are added to `passed_over`."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    candidates = sorted(filter(_is_data, inside), key=_naturally)
    tables = {path for path in candidates if path.suffix.lower() in _TABLE_SUFFIXES}
    vague = {path for path in candidates if path.suffix.lower() in _VAGUE_SUFFIXES}
    if tables and vague:
        columns = _columns_in(folder / min(tables, key=_naturally), request)
        vague = {path for path in vague if _columns_in(folder / path, request) == columns}
    if not (tables := tables | vague):
        raise RectaError("The folder {folder} has no data files.", folder=str(folder))
    passed_over += [str(path) for path in candidates if path not in tables]
    chosen = [path for path in candidates if path in tables]
    return _with_partitions([folder / path for path in chosen], chosen)


def _columns_in(path: Path, request: Request) -> set[str] | None:
    try:
        return set(_open_file(File.at(path, str(path)), request).formats)
    except RectaError:
        return None


def _is_data(path: Path) -> bool:
    """Not hidden, nor a marker such as _SUCCESS, nor Excel's lock file."""
    return not any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)


def _naturally(path: str | Path) -> list[Any]:
    """A sort key that puts part 2 before part 10."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split("([0-9]+)", str(path)))]


def _with_partitions(paths: Sequence[Path], keyed: Sequence[Path]) -> list[tuple[File, Constants]]:
    """Each file with the values that folders such as `year=2024` in `keyed` give its rows."""
    values = [
        {
            unquote(key): None if value == _HIVE_NULL else unquote(value)
            for key, _, value in (part.partition("=") for part in path.parent.parts if "=" in part)
        }
        for path in keyed
    ]
    return [(File.at(path, str(path)), found) for path, found in zip(paths, values, strict=True)]


def _missing(name: str, path: Path) -> RectaError:
    if re.match("[a-z0-9]+://", name):
        return RectaError("recta reads local files. Download {file} first.", file=name)
    if re.search(r"[*?]", name):
        return RectaError("No file matches {file!r}.", file=name)
    beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    if close := nearest(path.name, [*bundled.NAMES, *beside]):
        return RectaError(
            "There is no file {file!r}. Did you mean {nearest!r}?",
            file=name,
            nearest=str(path.parent / close) if close in beside else close,
        )
    return RectaError(
        "There is no file {file!r}. Check the path, or try a bundled set: {names!r}.",
        file=name,
        names=bundled.NAMES,
    )
