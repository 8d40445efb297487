"""Columns that are only copied to an output, and so must lose nothing on the way.

A column of text cells is carried as numbers, dates or booleans if that keeps all that its text
says in every row of the table, and otherwise as that text.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from recta.data.infer import dates
from recta.data.infer.cells import LITERAL, PADDING, plain
from recta.data.infer.conversion import Converter
from recta.data.source import ColumnFormat, place
from recta.errors import RectaError

#: Numbers that survive: not 007, +34 or 12E3, nor more digits than a float keeps.
_NUMBER = (
    r"^(?:\u2063.*|-?(?:(?:0|[1-9][0-9]{0,14})(?:[.,][0-9]{0,20})?|[.,][0-9]{1,20}"
    r"|[0-9](?:[.,][0-9]+)?[eE][-+][0-9]+))$"
)
#: Those of them that surely convert, by their decimal mark.
_BARE = {
    mark: rf"^-?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{mark}][0-9]{{1,20}})?"
    rf"|[0-9](?:[{mark}][0-9]+)?[eE][-+][0-9]+)$"
    for mark in ".,"
}
_MOST_DIGITS = 17
_TOO_MANY_DIGITS = rf"^[-0.,]*[1-9](?:[.,]?[0-9]){{{_MOST_DIGITS}}}"
_MAY_CHANGE = f"^(?:[{PADDING}{LITERAL}]|$)"


@dataclass(frozen=True)
class Spelling:
    """What some rows of a column show. Those of a table's parts add up."""

    #: Whether each cell is a value of the column's kind, and whether whole: no fraction or time.
    lossless: bool = True
    whole: bool = True
    #: Whether some decimals end in a needless zero, and the fewest and most that there are.
    padded: bool = False
    decimals: frozenset[int] = frozenset()

    def __add__(self, other: Spelling) -> Spelling:
        return Spelling(
            self.lossless and other.lossless,
            self.whole and other.whole,
            self.padded or other.padded,
            self.decimals | other.decimals,
        )

    @property
    def keeps_values(self) -> bool:
        # 1.1 and 1.10 may be two codes.
        return self.lossless and not (self.padded and len(self.decimals) > 1)


def summed(parts: Iterable[Mapping[str, Spelling]]) -> dict[str, Spelling]:
    total: dict[str, Spelling] = {}
    for part in parts:
        total |= {name: total.get(name, Spelling()) + found for name, found in part.items()}
    return total


def spelling_of(cells: pl.Series, form: ColumnFormat) -> Spelling:
    if form.kind == "number":
        return _spelling_of_numbers(cells.drop_nulls(), form)
    text = _trimmed(cells.unique()).drop_nulls()
    values = None if form.kind == "text" else _values(text, form)
    if values is None or values.has_nulls():
        return Spelling(lossless=False)
    if form.kind == "boolean":
        return Spelling()
    zoned = dates.offset(pl.first()).is_not_null() | ~pl.first().str.contains(r"[^0-9\u2063]")
    midnight = values.cast(pl.Date).cast(values.dtype).equals(values)
    return Spelling(not text.to_frame().select(zoned.any()).item(), midnight)


def _spelling_of_numbers(text: pl.Series, form: ColumnFormat) -> Spelling:
    if evenly := _even_spelling(text, form.decimal):
        return evenly
    if form.decimal and text.str.contains(_BARE[form.decimal]).all():
        is_whole = not text.str.contains("[.,eE]").any()
    else:
        if not text.str.contains(_NUMBER).all():
            text = _trimmed(text).drop_nulls()
            if not text.str.contains(_NUMBER).all():
                return Spelling(lossless=False)
        if (values := _values(text, form)) is None or values.has_nulls():
            return Spelling(lossless=False)
        is_whole = not values.dtype.is_float()
    if is_whole:
        return Spelling()
    length = text.str.len_bytes()
    long = text.filter(length > _MOST_DIGITS + 1)
    decimals = length - text.str.find(form.decimal or ".", literal=True) - 1
    zeros = text.filter(text.str.ends_with("0") & (decimals > 1))
    return Spelling(
        lossless=not long.str.contains(_TOO_MANY_DIGITS).any(),
        whole=False,
        padded=not zeros.str.contains("[eE]").all(),
        decimals=frozenset({decimals.min(), decimals.max()} - {None}),  # type: ignore[arg-type]
    )


def _even_spelling(text: pl.Series, mark: str | None) -> Spelling | None:
    """One pattern settles a column whose cells all have as many decimals as its first."""
    places = len(text[0].partition(mark)[2]) if mark and len(text) else 0
    if places >= _MOST_DIGITS:
        return None
    fraction = f"[{mark}][0-9]{{{places}}}" if places else ""
    whole = f"0|[1-9][0-9]{{0,{min(14, _MOST_DIGITS - 1 - places)}}}"
    if not text.str.contains(f"^-?(?:{whole}){fraction}$").all():
        return None
    if not places:
        return Spelling()
    has_zeros = any(some.str.ends_with("0").any() for some in (text.head(100), text))
    return Spelling(whole=False, padded=places > 1 and has_zeros, decimals=frozenset({places}))


def carried(cells: pl.Series, form: ColumnFormat, spelling: Spelling) -> pl.Series:
    values = _values(cells, form) if spelling.keeps_values else None
    if values is None:
        if not cells.str.contains(_MAY_CHANGE).any():
            return cells
        text = pl.when(pl.first().str.strip_chars(PADDING) != "").then(plain(pl.first()))
        return cells.to_frame().select(text).to_series()
    if form.kind == "number":
        return values.cast(pl.Int64 if spelling.whole else pl.Float64)
    return values.cast(pl.Date) if form.kind == "date" and spelling.whole else values


def _trimmed(cells: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars(PADDING)
    return cells.to_frame().select(pl.when(text != "").then(text)).to_series()


def _values(text: pl.Series, form: ColumnFormat) -> pl.Series | None:
    as_written = replace(form, time_zone=None, unit=None, percent=None)
    try:
        return Converter().convert(text.name, text, as_written, lambda rows: place(rows.tolist()))
    except RectaError:
        return None
