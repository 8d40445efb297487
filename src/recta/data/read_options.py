"""What a user may say about how to read a table."""

from __future__ import annotations

from recta.errors import RectaError
from recta.messages import Message
from recta.options import NAME, Options, incompatible, one_of, option
from recta.structs import struct


def _text(option: str, value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise RectaError("{option} needs some text, not {value!r}.", option=option, value=value)
    return value


@struct
class ReadOptions(Options):
    """None leaves the matter to the file."""

    where: str | None = option(
        Message(
            "keep only these rows, as in {example}", example="'year >= 2020 & city == \"Lima\"'"
        ),
        Message("CONDITION"),
        check=_text,
    )
    table: str | None = option(
        Message("which table of a database or an archive"), NAME, check=_text
    )
    query: str | None = option(Message("a SELECT that gives a database's rows"), "SQL", check=_text)
    sep: str | None = option(Message('the separator, such as ";" or tab'), "C")
    decimal: str | None = option(Message("the decimal mark"), ".|,")
    encoding: str | None = option(Message("such as utf-8 or cp1252"), NAME)
    skip: int | None = option(Message("lines to skip above the header"), "N", parse=int)
    sheet: str | int | None = option(Message("a workbook's sheet, by name or number"), NAME)
    header: bool | None = option(Message("the first row holds the names"))
    no_header: bool | None = option(Message("the first row is data; the columns are c1, c2..."))
    na: tuple[str, ...] = option(
        Message("a marker of missing values; repeat it for more"),
        Message("TEXT"),
        repeats=True,
        check=lambda flag, marker: str(marker),
    )
    date_format: str | None = option(Message("such as {example}", example="%d/%m/%Y"), "F")
    blocks: str | None = option(
        Message("of a file with several titled blocks, the first or all of them pooled"),
        "first|all",
        check=one_of("first", "all"),
    )
    bad_cells: str | None = option(
        Message("what a stray cell among numbers does: stop (the default), or count as missing"),
        "stop|missing",
        check=one_of("stop", "missing"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.table and self.query:
            raise incompatible("--table", "--query")
        if self.no_header:
            self._settle("header", False)
        self._settle("no_header", None)
