"""What a reader tells its user: how the file was read, and what was left out of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from recta.data.text.header import Header
from recta.messages import Message, Plural


def how_read(how: Message, *, decimal_commas: bool, header: bool) -> Message:
    if decimal_commas:
        how = Message("{how}, with decimal commas", how=how)
    if not header:
        how = Message("{how}, without a header (the columns are c1, c2 and so on)", how=how)
    return Message("Read as {how}.", how=how)


def header_notes(header: Header, titles: Sequence[int]) -> list[Message]:
    return _unless_none(
        Plural(
            "Left out row {lines}, above the data.",
            "Left out rows {lines}, above the data.",
            len(titles),
            lines=titles,
        ),
        Plural(
            "A name is repeated, so its second column is called {names!r}.",
            "Some names are repeated, so their later columns are called {names!r}.",
            len(header.renamed),
            names=header.renamed,
        ),
        Plural(
            "Left out {n} unnamed column of notes beside the table.",
            "Left out {n} unnamed columns of notes beside the table.",
            len(header.margins),
        ),
    )


def percent_notes(percents: Sequence[str]) -> list[Message]:
    return _unless_none(
        Plural(
            "Column {names!r} has percentages, read as fractions: 12% is 0.12.",
            "Columns {names!r} have percentages, read as fractions: 12% is 0.12.",
            len(percents),
            names=percents,
        ),
    )


def passed_over_notes(files: Sequence[str]) -> list[Message]:
    return _unless_none(
        Plural(
            "Did not read {files!r}, which does not look like the folder's tables.",
            "Did not read {files!r}, which do not look like the folder's tables.",
            len(files),
            files=files,
        ),
    )


@dataclass
class SkippedRows:
    """The rows that one read did not take as data, by line."""

    blank: int = 0
    repeats: list[int] = field(default_factory=list)
    footers: list[int] = field(default_factory=list)
    totals: list[int] = field(default_factory=list)
    doubtful_totals: list[int] = field(default_factory=list)

    def notes(self) -> list[Message]:
        return _unless_none(
            Plural("Left out {n:,} blank row.", "Left out {n:,} blank rows.", self.blank),
            Plural(
                "Left out row {lines}, which is a comment or repeats the heading.",
                "Left out rows {lines}, which are comments or repeat the heading.",
                len(self.repeats),
                lines=self.repeats,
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
        )


def _unless_none(*notes: Plural) -> list[Message]:
    return [note for note in notes if note.fields["n"]]
