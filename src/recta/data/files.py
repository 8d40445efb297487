"""From names to files: paths, folders, globs and standard input."""

from __future__ import annotations

import glob
import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from recta.data import bundled
from recta.data.disk import File, reading, spool
from recta.data.formats import is_hidden, open_file, rank
from recta.data.source import Request, Source
from recta.data.sources.joined import Piece
from recta.errors import RectaError, nearest
from recta.messages import say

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
        return open_file(found[0][0], request)
    from recta.data.sources.file_set import FileSetSource

    pieces = [Piece(partial(open_file, f), f.name, f.size, fixed, f) for f, fixed in found]
    source = FileSetSource(pieces, request, passed_over)
    source.name, source.paths = ", ".join(names), tuple(file.path for file, _ in found)
    chosen = request.options.table, request.options.query, request.options.sheet
    source.selection = tuple(str(choice) for choice in chosen if choice is not None)
    return source


def open_stream(stream: Any, request: Request, name: str | None = None) -> Source:
    stream = getattr(stream, "buffer", stream)
    if isinstance(stream, io.TextIOBase):
        stream = io.BytesIO(stream.read().encode())
    source = open_file(spool(stream, name or say("the stream")), request)
    source.name = ""
    return source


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
        files = [Path(match) for match in matches if not is_hidden(Path(Path(match).name))]
        if name and (files := [file for file in files if file.is_file()]):
            return _with_partitions(files, files)
        raise _missing(name, path)


def _folder(folder: Path, request: Request, passed_over: list[str]) -> list[tuple[File, Constants]]:
    """The folder's tables. Its other files are added to `passed_over`."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    candidates = sorted((path for path in inside if not is_hidden(path)), key=_naturally)
    ranks = {path: found for path in candidates if (found := rank(path)) is not None}
    if not ranks:
        raise RectaError("The folder {folder} has no data files.", folder=str(folder))
    surest = min(ranks, key=ranks.__getitem__)
    tables = {path for path in ranks if ranks[path] == ranks[surest]}
    if doubtful := ranks.keys() - tables:
        columns = _columns_in(folder / surest, request)
        tables |= {path for path in doubtful if _columns_in(folder / path, request) == columns}
    passed_over += [str(path) for path in candidates if path not in tables]
    chosen = [path for path in candidates if path in tables]
    return _with_partitions([folder / path for path in chosen], chosen)


def _columns_in(path: Path, request: Request) -> set[str] | None:
    try:
        return set(open_file(File.at(path, str(path)), request).formats)
    except RectaError:
        return None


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
    if re.match("(?i)[a-z0-9+:]+://", name):
        return RectaError(
            "recta reads local files, and one PostgreSQL URL. Download or export {file} first.",
            file=name,
        )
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
