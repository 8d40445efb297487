"""What a reader tells its user: how a file and its columns were read."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from recta.data.infer.census import Census
from recta.data.infer.column_formats import is_mostly_numbers
from recta.data.source import ColumnFormat
from recta.data.text.header import Header
from recta.messages import Message, Plural

#: As in `~5`, `Rs. 40`, `1h 21m` and `12 ± 2`. A few kinds of these are bands, such as ages.
_MEASURE, _MOST_BANDS = re.compile(r"(?:[~≈<>≤≥]=? ?|[A-Z][a-z]?[./$]+ ?)?[0-9]"), 12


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


def column_notes(
    formats: Mapping[str, ColumnFormat], table: Mapping[str, Census], named: Collection[str]
) -> list[Message]:
    """Each reading of a column that its owner might not expect. The user has `named` some."""
    numbers = [name for name in table if formats[name].kind == "number"]
    # Files that store their types have no census.
    percents = [n for n in numbers if table[n].percents or (formats[n].percent and table[n].empty)]
    notes = percent_notes(percents)
    notes += unit_notes({name: formats[name] for name in numbers})
    for name, census in table.items():
        form = formats[name]
        if form.kind == "date" and census.basic_dates:
            notes.append(Message("Column {name!r} is read as dates written yyyymmdd.", name=name))
        if form.kind == "date" and census.short_years and form.last_year:
            notes.append(
                Message(
                    "In column {name!r}, two digits stand for a year from {first} to {last}.",
                    name=name,
                    first=str(form.last_year - 99),
                    last=str(form.last_year),
                )
            )
        if form.kind == "text" and not form.codes and census.words and is_mostly_numbers(census):
            notes.append(
                Message(
                    "Column {name!r} mixes numbers with other text, and is read as text. "
                    "`--bad-cells missing` reads it as numbers.",
                    name=name,
                )
            )
        elif form.kind == "text" and name in named and _look_like_measures(census.distinct_words):
            notes.append(
                Message(
                    "Column {name!r} is a category, since recta cannot read cells such as "
                    "{example!r} as numbers. If they are measures, leave only the number in each.",
                    name=name,
                    example=min(census.distinct_words),
                )
            )
    return notes


def code_notes(names: Sequence[str]) -> list[Message]:
    return _unless_none(
        Plural(
            "Column {names!r} stores whole numbers as text, so it is a category; I() gives "
            "numbers.",
            "Columns {names!r} store whole numbers as text, so they are categories; I() gives "
            "numbers.",
            len(names),
            names=names,
        )
    )


def _look_like_measures(words: Collection[str]) -> bool:
    return len(words) > _MOST_BANDS and all(map(_MEASURE.match, words))


def unit_notes(formats: Mapping[str, ColumnFormat]) -> list[Message]:
    units = [
        Message("{name!r} in {unit}", name=name, unit=form.unit)
        for name, form in formats.items()
        if form.unit
    ]
    return _unless_none(
        Plural(
            "Read {units} as numbers; C() in a formula makes it a category.",
            "Read {units} as numbers; C() in a formula makes one a category.",
            len(units),
            units=units,
        )
    )


def _unless_none(*notes: Plural) -> list[Message]:
    return [note for note in notes if note.fields["n"]]
