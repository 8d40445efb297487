"""What one pass over a table set aside. The logs of a table's parts add up to that of the whole."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from recta.messages import Message, Plural

CellKind = Literal["markers", "strays", "marked"]

_MOST_EXAMPLES = {"markers": 50, "strays": 3, "marked": 1}


@dataclass
class ReadLog:
    #: The rows that were not taken as data: how many are blank, and the lines of the others.
    blank: int = 0
    repeats: list[int] = field(default_factory=list)
    titles: list[int] = field(default_factory=list)
    footers: list[int] = field(default_factory=list)
    totals: list[int] = field(default_factory=list)
    doubtful_totals: list[int] = field(default_factory=list)
    #: Under --where: the rows that met it, the others, and those of them that a gap left in doubt.
    kept: int = 0
    removed: int = 0
    undecidable: int = 0
    #: Each column and text that it compares, and those that some row has.
    sought: set[tuple[str, str]] = field(default_factory=set)
    found: set[tuple[str, str]] = field(default_factory=set)
    #: For each kind of odd cell and each column, how many there were, and the least of them.
    cells: dict[tuple[CellKind, str], tuple[int, list[str]]] = field(default_factory=dict)
    #: The columns that were read, of a table that stores their types.
    columns: set[str] = field(default_factory=set)
    #: Columns of text in which numbers turned up, and those in which NA proved to be missing.
    numbers_in_text: set[str] = field(default_factory=set)
    na_missing: set[str] = field(default_factory=set)
    #: Of several files: the log of each, by its place among them.
    files: dict[int, ReadLog] = field(default_factory=dict)
    #: Of one such file: what was said on opening it, its rows, and a hash that ignores their order.
    opening: tuple[Message, ...] = ()
    rows: int = 0
    checksum: int = 0
    #: A hash of the first rows of each of its parts.
    starts: list[int] = field(default_factory=list)

    def count(self, kind: CellKind, column: str, cells: pl.Series) -> None:
        if len(cells):
            least = cells.unique().bottom_k(_MOST_EXAMPLES[kind]).to_list()
            self.add(kind, column, len(cells), least)

    def add(self, kind: CellKind, column: str, n: int, examples: list[str]) -> None:
        before, seen = self.cells.get((kind, column), (0, []))
        self.cells[kind, column] = before + n, sorted({*seen, *examples})[: _MOST_EXAMPLES[kind]]

    def __add__(self, later: ReadLog) -> ReadLog:
        summed: dict[str, Any] = {
            name: mine | vars(later)[name] if isinstance(mine, set) else mine + vars(later)[name]
            for name, mine in vars(self).items()
            if name not in ("cells", "files", "opening")
        }
        log = ReadLog(cells=dict(self.cells), opening=self.opening or later.opening, **summed)
        for (kind, column), (n, examples) in later.cells.items():
            log.add(kind, column, n, examples)
        log.files = self.files | {
            at: self.files[at] + file if at in self.files else file
            for at, file in later.files.items()
        }
        return log

    def notes(self) -> list[Message]:
        rows = [
            Plural("Left out {n:,} blank row.", "Left out {n:,} blank rows.", self.blank),
            Plural(
                "Left out row {lines}, which is a comment or repeats the heading.",
                "Left out rows {lines}, which are comments or repeat the heading.",
                len(self.repeats),
                lines=self.repeats,
            ),
            Plural(
                "Pooled the blocks, and left out row {lines}, the title of one.",
                "Pooled the blocks, and left out rows {lines}, their titles.",
                len(self.titles),
                lines=self.titles,
            ),
            Plural(
                "Left out row {lines}, a total or summary of other rows.",
                "Left out rows {lines}, totals or summaries of other rows.",
                len(self.totals),
                lines=self.totals,
            ),
            Plural(
                "Kept row {lines}: it is labelled as a total, but is not the sum of the others.",
                "Kept rows {lines}: they are labelled as totals, but are not sums of the others.",
                len(self.doubtful_totals),
                lines=self.doubtful_totals,
            ),
            Plural(
                "Left out row {lines}, a note below the table.",
                "Left out rows {lines}, notes below the table.",
                len(self.footers),
                lines=self.footers,
            ),
        ]
        cells = [_cell_note(*key, *found) for key, found in sorted(self.cells.items())]
        return [note for note in (*rows, *cells) if note.fields["n"]]


def _cell_note(kind: CellKind, column: str, n: int, examples: list[str]) -> Plural:
    return {
        "markers": Plural(
            "In column {column!r}, {n:,} cell with {markers!r} was read as missing.",
            "In column {column!r}, {n:,} cells with {markers!r} were read as missing.",
            n,
            column=column,
            markers=examples,
        ),
        "strays": Plural(
            "In column {column!r}, {n:,} stray cell, {examples!r}, was read as missing.",
            "In column {column!r}, {n:,} stray cells, such as {examples!r}, were read as missing.",
            n,
            column=column,
            examples=examples,
        ),
        "marked": Plural(
            "In column {column!r}, {n:,} number was read without its footnote mark: {examples!r}.",
            "In column {column!r}, {n:,} numbers were read without their footnote marks, as in "
            "{examples!r}.",
            n,
            column=column,
            examples=examples,
        ),
    }[kind]
