"""What the rest of recta knows of a table: typed batches that can be read again."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from recta.data.disk import fingerprint, qualified
from recta.data.read_log import ReadLog
from recta.data.read_options import ReadOptions
from recta.errors import RectaError, unknown_column
from recta.messages import Message, Plural
from recta.structs import struct

if TYPE_CHECKING:
    from recta.data.carried_columns import Spelling

Kind = Literal["number", "text", "boolean", "date"]
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

MOST_COLUMNS = 101_000
#: About how much of a file one worker is given at a time.
PART_BYTES = 128 << 20
_MOST_BATCH_ROWS = 1 << 19
_BATCH_CELLS = 3_000_000
_LEADING_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


@struct
class ColumnFormat:
    """What a column holds and, if the table settled it, how its cells are spelled.

    A model saves these, so that a later file too short to speak for itself is read the same way.
    """

    kind: Kind
    decimal: str | None = None
    date_format: str | None = None
    #: Whether its numbers carry %. None where they are fractions, which may be written either way.
    percent: bool | None = None
    #: Whether NA, in text, is a missing value or a level.
    na_is_missing: bool | None = None
    currency: str | None = None
    #: The zone that training's times had. Later times that name none are clock times in it.
    time_zone: str | None = None
    #: The order that a Categorical or an Enum declared for its levels.
    levels: tuple[str, ...] | None = None
    #: Whether its text is numbers that serve as labels, such as 01001, 1.10 or 8GB.
    codes: bool = False
    #: What follows each of its numbers, such as kg.
    unit: str | None = None
    #: The latest year that two digits stand for. None is 2068, as in POSIX.
    last_year: int | None = None

    def in_order(self, levels: Iterable[str]) -> list[str]:
        """Levels by value if they are all numbers, and otherwise alphabetically."""
        names = sorted(levels)
        if self.kind == "number":
            return sorted(names, key=float)
        numbers = [_LEADING_NUMBER.match(name) for name in names] if self.codes else [None]
        if not all(numbers):
            return names
        values = {found.string: float(found[0]) for found in numbers if found}
        return sorted(names, key=values.__getitem__)


@struct
class Request:
    """How a table is to be read: the user's options, and the formats already known."""

    options: ReadOptions = field(default_factory=ReadOptions)
    known: Mapping[str, ColumnFormat] = field(default_factory=dict)
    #: Whether a row of empty cells amid the data is kept, so that predictions line up with it.
    keep_blanks: bool = False
    #: Whether `Batch.original` is bound for a text file, and so may keep cells as they were typed.
    copies_to_text: bool = False
    #: The columns that the user has named.
    wanted: frozenset[str] = frozenset()
    #: For one file of several: the known formats that they settled together, and whether
    #: any of them has NA among its numbers.
    pooled: frozenset[str] = frozenset()
    uses_na: Callable[[], bool] | None = None


@struct
class Batch:
    """Consecutive rows of a table. A missing cell is null, or NaN in a float column.

    Numbers are integers or floats, text is String, booleans are Boolean, and dates are Date or
    Datetime with no time zone.
    """

    frame: pl.DataFrame
    #: From indices into `frame` to the numbers that a user would look for, counted from 1:
    #: lines of a text file, rows of a sheet or of a frame.
    lines: Callable[[np.ndarray], np.ndarray]
    #: The file that the rows came from, when the source has several.
    file: str | None = None
    #: Every column of the same rows with no value altered, when `batches` is asked for it.
    original: pl.DataFrame | None = None

    def place(self, indices: Sequence[int] | np.ndarray) -> Message:
        """Where some rows are, for a message: "rows 4 and 9", "row 7 of b.csv"."""
        return place(self.lines(np.asarray(indices, dtype=np.int64)).tolist(), self.file)


def place(lines: Sequence[int], file: str | None = None) -> Message:
    rows = Plural("row {lines}", "rows {lines}", len(lines), lines=list(lines))
    return Message("{rows} of {file}", rows=rows, file=file) if file else rows


class Source(ABC):
    """A table that can be read any number of times, giving the same rows in the same order."""

    #: What the user calls it: a path as typed, a bundled name, or "" for data in memory.
    name: str = ""
    #: The files that it reads, so that no output overwrites them.
    paths: tuple[Path, ...] = ()
    #: Columns that the file's layout shows to be row labels: an unnamed index, R's row names.
    labels: tuple[str, ...] = ()
    #: What a bundled set holds, and who made it.
    description: Message | None = None
    #: What the last full pass set aside.
    log: ReadLog | None = None
    #: Whether its owner holds it as columns or arrays, so that reading it again costs little.
    is_in_memory = False
    #: What chose this table among those of its file, and what the user is told of that.
    selection: tuple[str, ...] = ()
    provenance: tuple[Message, ...] = ()
    #: False if its rows are in a private copy, which only this process can read.
    reaches_workers = True
    #: The columns of its batches' `original` that it has made safe for a spreadsheet itself.
    defused: frozenset[str] = frozenset()

    @property
    @abstractmethod
    def formats(self) -> Mapping[str, ColumnFormat]:
        """Every column, in order. It never fails because one column is ambiguous."""

    @abstractmethod
    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        """The named columns of every row, in memory that does not grow with the rows.

        With `original`, each batch also carries the whole table's columns for copying to an
        output. Only the named columns can stop the read.
        """

    def look_for(self, columns: Sequence[str]) -> None:  # noqa: B027
        """The user asks for these columns, which may settle which of a file's tables is meant."""

    def expect(self, columns: Iterable[str]) -> None:  # noqa: B027
        """These will be read too, if they are columns. A database is asked for all at once."""

    def prefer_numbers(self, columns: Sequence[str]) -> None:  # noqa: B027
        """These columns are computed with, so those that have value labels give their codes."""

    def codes(self, column: str) -> Mapping[str, str]:
        """The code behind each value label of a column."""
        return {}

    def prefer_text(self, columns: Sequence[str]) -> None:
        """These columns only label rows, so they are read as their text. Say so before a pass."""
        self._read_as_text(self.worded(columns))

    def worded(self, columns: Sequence[str]) -> list[str]:
        """Those of the columns that are stored as text."""
        return list(columns)

    def _read_as_text(self, columns: Sequence[str]) -> None:  # noqa: B027
        pass

    def keep_every_row(self) -> None:  # noqa: B027
        """The rows are to be predicted, so none is left out for being empty or like a total."""

    def spellings(self) -> Mapping[str, Spelling]:
        """How each column that is stored as text is spelled throughout. It takes a pass."""
        return {}

    def carry_as(self, spellings: Mapping[str, Spelling]) -> None:  # noqa: B027
        """Give `Batch.original` the types that suit the whole table, of which this is a part."""

    def copy_lines(self, separator: str) -> None:  # noqa: B027
        """`Batch.original` is bound for text with this separator, so it may be `typed_lines`."""

    def conclude(self, log: ReadLog) -> None:
        """End a pass, made here or by workers. Raises if only the whole shows a misreading."""
        self.log = log

    def unreadable(self) -> Mapping[str, RectaError]:
        """Columns that `batches` is already known to refuse, each with the reason."""
        return {}

    def undecided(self) -> set[str]:
        """Columns whose format is a guess, because they are empty or ambiguous."""
        return set()

    def notes(self) -> list[Message]:
        """How the table was read, in one line, then what the last full read left out or nulled."""
        return []

    @property
    def removed_rows(self) -> int:
        """How many rows --where removed in the last full read."""
        return 0

    def estimated_rows(self) -> int | None:
        """About how many rows there are, where that is known without reading them."""
        return None

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        """Picklable sources that are this one end to end, for workers on other machines.

        `on_workers` runs whatever must be learnt of each part first.
        """
        return [self]

    def beginning(self, rows: int) -> Source:
        """A source that starts as this one does, and may stop after `rows` if that saves work."""
        return self

    def fingerprint(self) -> list[str]:
        """An identity for the content of each file, which a renamed copy shares."""
        return [qualified(fingerprint(path), "table", *self.selection) for path in self.paths]

    def _checked(self, columns: Sequence[str]) -> list[str]:
        """The columns without repeats, once each is known to exist."""
        for column in columns:
            if column not in self.formats:
                raise unknown_column(column, self.formats)
        return list(dict.fromkeys(columns))


def batch_rows(width: int) -> int:
    return min(_MOST_BATCH_ROWS, max(256, _BATCH_CELLS // max(width, 1)))


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise RectaError(
            "The table has {width:,} columns, and the limit is {limit:,}. "
            "Keep only the columns that you need.",
            width=width,
            limit=MOST_COLUMNS,
        )


def counted_from(first: int) -> Callable[[np.ndarray], np.ndarray]:
    """`Batch.lines` for consecutive rows."""
    return partial(np.add, first)


def unnamed(column: pl.Series) -> pl.Series:
    """Most methods of a Series select it by name, and take `*` or `^a$` for a pattern."""
    return column.alias("")


def frame_of(columns: Sequence[pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its number of rows even when no column was asked for."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)
