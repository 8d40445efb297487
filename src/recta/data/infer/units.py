"""What may follow a number: its unit, or the mark of a footnote."""

from __future__ import annotations

import re

import polars as pl

from recta.data.infer.numbers import CURRENCY, unmarked

_WORD = r"(?:[\p{L}°″′]|[€$£]/)[\p{L}°²³/·.]{0,13}"
_MEASURE = rf"^(.*[0-9][0-9.]*\)?) ?(?<unit>[kcdm]?m[23]|ft[23]|{_WORD}(?: {_WORD})?)$"
_NOT_A_UNIT = rf"^(?:{CURRENCY}|(?i:st|nd|rd|th|er|[drtv][oa]|ª|\.?º\.)(?: .*)?)$"
#: Any one word can be a column's unit. Two of these in a column show that its units are mixed.
_WELL_KNOWN = re.compile(
    r"(?i)[kmgtp]i?b(?:ps|/s)?|[kmgt]?(?:hz|wh?)|[kcdmµμn]?m[23²³]?|[kmµμ]?g|[cdmµμ]?l|cc|[kmb]|t"
    r"|bn|mn|mil|(?:m|b|tr)illi?on(?:es)?|thousand|lakh|cr(?:ore)?|lbs?|oz|ton(?:ne)?|in|ft[23²³]?"
    r"|inch(?:es)?|feet|yd|mi(?:le)?|ha|acre|sq\.? ?(?:ft|m|yd|meter|yard)\.?|mph|k[mp]/?h|m/s"
    r"|kmpl|km/k?[gl]|mpg|b?hp|cv|m?ah|[km]?v|k?cal|k?j|k?pa|bar|psi|[°º] ?[cf]?|[mµμn]?s|sec|seg"
    r"|min|h|hr|d|yr|second|segundo|minut[eo]|hour|hora|day|d[ií]a|week|semana|month|mes(?:es)?"
    r"|year|año"
)


def unit_of(cells: pl.Expr) -> pl.Expr:
    """What follows the number in cleaned cells, if it could be a unit."""
    unit = unmarked(cells).str.extract(_MEASURE, 2)
    return pl.when(~unit.str.contains(_NOT_A_UNIT)).then(unit)


def without_unit(cells: pl.Expr) -> pl.Expr:
    return unmarked(cells).str.extract(_MEASURE, 1)


def normal(unit: str) -> str:
    """One spelling for kg and Kg, m2 and m², year and years; but m is not M."""
    unit = unit.translate(str.maketrans("²³ºμ", "23°µ", ". "))
    unit = unit.removesuffix("s") if len(unit) > 2 and unit[-2].isalpha() else unit
    return unit.lower() if len(unit) > 2 or unit.lower() in ("ml", "mb") else _prefixed(unit)


def same_unit(first: str | None, second: str | None) -> bool:
    return (first and normal(first)) == (second and normal(second))


def _prefixed(unit: str) -> str:
    return unit[0] + unit[1:].lower() if unit[0] in "mM" else unit.lower()


def is_well_known(unit: str) -> bool:
    return any(_WELL_KNOWN.fullmatch(spelling) for spelling in (unit, normal(unit)))
