"""The table of formats, and from a file's first bytes to its reader."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from enum import IntEnum
from functools import partial
from importlib import import_module
from pathlib import PurePath
from typing import Any

from recta.data.choice import chosen_table
from recta.data.disk import File, spool
from recta.data.packing import (
    COMPRESSIONS,
    Member,
    Unpacking,
    check_expansion,
    tar_members,
    zip_members,
)
from recta.data.read_options import ReadOptions
from recta.data.source import Request, Source
from recta.errors import RectaError
from recta.messages import Message
from recta.options import flag
from recta.structs import struct


class Rank(IntEnum):
    """How surely a suffix marks a table, among the files of a folder or an archive."""

    TABLE = 0
    OTHER_TABLE = 1  #: beside the usual tables, it may be a copy or a codebook
    TEXT = 2  #: it may be a README
    OTHER = 3  #: it may be settings or a model


@struct
class FileFormat:
    #: A pattern for the first bytes of such a file, which decide whatever its name.
    start: bytes
    suffixes: Mapping[Rank, str]
    open: Callable[[File, Request], Source]
    #: Whether its reader can take a packed file as it is.
    streams: bool = False
    #: Those of the options that choose a table which apply to it.
    takes: tuple[str, ...] = ()


def _reader(path: str, **settings: Any) -> Callable[[File, Request], Source]:
    """A reader in `sources`, which is imported only when a file needs it."""
    module, name = path.split(".")
    return lambda file, request: getattr(import_module(f"recta.data.sources.{module}"), name)(
        file, request, **settings
    )


def _open_zip(file: File, request: Request) -> Source:
    with file.open() as stream:
        members = zip_members(stream, file.name)
    if not _WORKBOOK_PARTS & members.keys():
        return _open_member(file, request, members)
    check_expansion(sum(member.size for member in members.values()), file.size, file.name)
    return _WORKBOOK.open(file, request)


def _open_tar(file: File, request: Request) -> Source:
    with file.open() as stream:
        members = tar_members(stream, file.name)
    return _open_member(file, request, members)


_columnar = partial(_reader, "columnar.ColumnarSource")
_statistical = partial(_reader, "statistical.StatisticalSource")
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_WORKBOOK = FileFormat(
    rb"\xd0\xcf\x11\xe0",
    {Rank.TABLE: ".xlsx .xls .ods"},
    _reader("sheets.SheetSource"),
    takes=("table",),
)
#: JSON's own spaces, and the marks and zeros of UTF-8 and UTF-16.
_GAP = rb"[\s\0\xef\xbb\xbf\xfe\xff]*"

#: A file has the first format that it starts like.
FORMATS = (
    FileFormat(rb"PAR1\x15", {Rank.TABLE: ".parquet .pq"}, _columnar(container="Parquet")),
    FileFormat(rb"ARROW1\0", {Rank.TABLE: ".arrow .feather .ipc"}, _columnar(container="Arrow")),
    FileFormat(rb"\xff{4}", {}, _columnar(container="Arrow stream")),
    _WORKBOOK,
    FileFormat(
        rb"PK\x03\x04|PK\x05\x06", {Rank.OTHER: ".zip"}, _open_zip, True, ("table", "query")
    ),
    FileFormat(
        rb".{257}ustar(?:\x0000|  \0)",
        {Rank.OTHER: ".tar .tgz"},
        _open_tar,
        True,
        ("table", "query"),
    ),
    FileFormat(
        rb"SQLite format 3\0",
        {Rank.OTHER: ".sqlite .sqlite3 .db"},
        _reader("sqlite.SqliteSource"),
        takes=("table", "query"),
    ),
    FileFormat(
        rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
        {Rank.OTHER_TABLE: ".dta"},
        _statistical(kind="dta"),
    ),
    FileFormat(rb"\$FL[23]", {Rank.OTHER_TABLE: ".sav .zsav"}, _statistical(kind="sav")),
    FileFormat(rb".{40}ASCII SPSS PORT FILE", {Rank.OTHER_TABLE: ".por"}, _statistical(kind="por")),
    FileFormat(
        rb"\0{12}\xc2\xea\x81\x60", {Rank.OTHER_TABLE: ".sas7bdat"}, _statistical(kind="sas7bdat")
    ),
    FileFormat(rb"HEADER RECORD\*{7}LIB", {Rank.OTHER_TABLE: ".xpt"}, _statistical(kind="xport")),
    FileFormat(
        _GAP.join(
            [
                rb"(?:(?:```|//)[^\n]*\n)?",
                rb"(?:\[",
                rb"(?:\{|\]",
                rb"$|\[",
                rb'["0-9-])|\{',
                rb'["}])',
            ]
        ),
        {Rank.OTHER_TABLE: ".jsonl .ndjson", Rank.OTHER: ".json"},
        _reader("json_files.JsonSource"),
        streams=True,
        takes=("table",),
    ),
    FileFormat(
        b"",
        {Rank.TABLE: ".csv .tsv", Rank.TEXT: ".txt .dat .data .tab .prn"},
        _reader("delimited.TextSource"),
        streams=True,
    ),
)
_RANKS = {
    suffix: rank
    for form in FORMATS
    for rank, suffixes in form.suffixes.items()
    for suffix in suffixes.split()
}
_ABOUT = re.compile("(?i)read.?me|l[eé]e?a?me|licen[cs]|metadata|datapackage|codebook")
_START_BYTES = 512
_MOST_LAYERS = 3


def open_file(file: File, request: Request) -> Source:
    if len(file.layers) > _MOST_LAYERS:
        raise RectaError("{file} is packed too many times over. Unpack it first.", file=file.name)
    with file.open() as stream:
        start = stream.read(_START_BYTES)
        if isinstance(stream, Unpacking):
            stream.probe()
    if not start:
        raise RectaError("{file} is empty.", file=file.name)
    for compression in COMPRESSIONS:
        if start.startswith(compression.starts):
            return open_file(file.unpacked(compression), request)
    form = next(form for form in FORMATS if re.match(form.start, start, re.DOTALL))
    check_choices(request.options, form.takes, file.name)
    if form.streams or not file.compressed:
        return form.open(file, request)
    with file.open() as stream:
        source = form.open(spool(stream, file.name), request)
    source.paths = (file.path,)
    return source


def check_choices(options: ReadOptions, takes: Collection[str], name: str) -> None:
    for option in ("table", "query"):
        if getattr(options, option) is not None and option not in takes:
            raise RectaError(
                "{option} does not apply to {data}. --table chooses among the tables of a "
                "database, an archive or a JSON file, and --query needs a database.",
                option=flag(option),
                data=name or Message("data in memory"),
            )


def rank(path: PurePath) -> Rank | None:
    """None for a file that is hidden, a marker such as _SUCCESS, or of no known format."""
    if is_hidden(path):
        return None
    suffix = path.suffix.lower()
    if suffix in (compression.suffix for compression in COMPRESSIONS):
        inner = _RANKS.get(PurePath(path.stem).suffix.lower())
        return Rank.TABLE if inner in (None, Rank.TEXT) else inner
    return _RANKS.get(suffix) if suffix else Rank.TEXT


def is_hidden(path: PurePath) -> bool:
    """Also true of markers, and of Excel's lock files."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)


def _aliases(names: Collection[str]) -> dict[str, str]:
    """A member may go without its folder and its suffix, if no other is then called the same."""
    bare = [(PurePath(name).name, name) for name in names]
    short = [*bare, *((own.partition(".")[0], name) for own, name in bare if "." in own)]
    times = Counter(alias for alias, _ in short)
    return {alias: name for alias, name in short if times[alias] == 1} | {n: n for n in names}


def _open_member(file: File, request: Request, members: Mapping[str, Member]) -> Source:
    shown = [name for name in members if not is_hidden(PurePath(name))] or [*members]
    ranks = {name: found for name in shown if (found := rank(PurePath(name))) is not None}
    has_table = any(found < Rank.TEXT for found in ranks.values())
    tables = [
        name
        for name, found in ranks.items()
        if found < Rank.TEXT or not (_ABOUT.search(name) or (has_table and found == Rank.TEXT))
    ] or shown
    wanted, options = request.options.table, replace(request.options, table=None)
    if len(tables) == 1 and ranks.get(tables[0]) == Rank.OTHER and wanted not in shown:
        wanted, options = None, request.options  # it is a table of the database inside
    name = chosen_table(tables, wanted, file.name, _aliases(shown))
    check_expansion(members[name].size, file.size, file.name)
    source = open_file(file.unpacked(members[name].unpack), replace(request, options=options))
    note = Message("The table is {table!r}, in the archive.", table=name)
    if not wanted and (others := [other for other in shown if other != name]):
        note = Message(
            "The table is {table!r}, in the archive. Did not read {others!r}.",
            table=name,
            others=others,
        )
    source.selection, source.provenance = (name, *source.selection), (note, *source.provenance)
    return source
