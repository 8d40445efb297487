"""What the rest of recta knows of a table: typed batches that can be read again."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from recta.messages import Message, Plural

Kind = Literal["number", "text", "boolean", "date"]


@dataclass(frozen=True)
class ColumnFormat:
    """What a column holds and, if the table settled it, how its cells are spelled.

    A model saves these, so that a later file too short to speak for itself is read the same way.
    """

    kind: Kind
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file. None leaves the matter to the file."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: int | None = None
    sheet: str | int | None = None
    header: bool | None = None
    na: tuple[str, ...] = ()
    date_format: str | None = None


@dataclass(frozen=True)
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

    @property
    @abstractmethod
    def formats(self) -> Mapping[str, ColumnFormat]:
        """Every column, in order. It never fails because one column is ambiguous."""

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The named columns of every row, in memory that does not grow with the rows."""

    def notes(self) -> list[Message]:
        """How the table was read, in one line, then what the last full read left out or nulled."""
        return []

    def estimated_rows(self) -> int | None:
        """About how many rows there are, where that is known without reading them."""
        return None

    def parts(self) -> Sequence[Source]:
        """Picklable sources that are this one end to end, for workers on other machines."""
        return [self]
