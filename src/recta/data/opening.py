"""The one way in: from whatever a user calls data to a Source."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from recta.data.files import open_paths, open_stream
from recta.data.formats import check_choices
from recta.data.infer import dates
from recta.data.infer.cells import clean
from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat, Request, Source
from recta.data.sources.memory import open_object
from recta.errors import RectaError

#: URLs may be as SQLAlchemy has them.
_POSTGRES, _SQLITE = re.compile(r"(?i)postgres(?:ql)?(?:\+\w+)?://"), re.compile("^sqlite:///")
_SEPARATOR_NAMES = {
    "\\t": "\t",
    "tab": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": " ",
    "whitespace": " ",
    "\\s+": " ",
}


def open_source(
    data: Any,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is immutable)
    known: Mapping[str, ColumnFormat] | None = None,
    copies_to_text: bool = False,
) -> Source:
    """Open a path, a glob, `-`, a URL, a bundled name, a frame, a dict, or batches of frames.

    `known` holds the formats that a model learnt, for new rows too few to speak for themselves.
    """
    if isinstance(data, Source):
        return data
    request = Request(_checked(options), dict(known or {}), bool(known), copies_to_text)
    if isinstance(data, str | os.PathLike):
        data = [data]
    if isinstance(data, list | tuple) and len(data) == 1 and _is_postgres(data[0]):
        from recta.data.sources.postgres import PostgresSource

        source: Source = PostgresSource(data[0], request)
    elif (
        isinstance(data, list | tuple)
        and data
        and all(isinstance(d, str | os.PathLike) for d in data)
    ):
        source = open_paths([_SQLITE.sub("", os.fspath(path)) for path in data], request)
    elif isinstance(data, io.IOBase):
        source = open_stream(data, request)
    else:
        check_choices(options, (), "")
        source = open_object(data, request)
    if not source.formats:
        raise RectaError("The data has no columns.")
    return source


def _is_postgres(data: object) -> bool:
    return isinstance(data, str) and _POSTGRES.match(data) is not None


def _checked(options: ReadOptions) -> ReadOptions:
    sep = options.sep and _SEPARATOR_NAMES.get(options.sep.lower(), options.sep)
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
        raise RectaError(
            "--sep cannot be {value!r}. Give one character, `tab` or `space`.", value=options.sep
        )
    if options.decimal not in (None, ".", ","):
        raise RectaError("--decimal must be `.` or `,`, not {value!r}.", value=options.decimal)
    if options.skip is not None and options.skip < 0:
        raise RectaError("--skip counts rows, so it cannot be {value}.", value=options.skip)
    if options.encoding is not None:
        try:
            "a".encode(codecs.lookup(options.encoding).name)
        except (LookupError, ValueError) as error:
            raise RectaError(
                "--encoding cannot be {value!r}. Usual ones are utf-8, utf-16 and cp1252.",
                value=options.encoding,
            ) from error
    na = (options.na,) if isinstance(options.na, str) else options.na
    return replace(
        options,
        sep=sep,
        na=tuple(clean(str(marker)) for marker in na),
        date_format=dates.from_option(options.date_format) if options.date_format else None,
    )
