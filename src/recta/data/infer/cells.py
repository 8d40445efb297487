"""What any cell may be: padded, a marker for a missing value, true or false, a totals label."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

#: An invisible prefix that a reader puts on a cell whose meaning its file has already fixed: a
#: spreadsheet's own number, or the quoted "NA" that R writes for a real level.
LITERAL = "\u2063"

PADDING = " \t\r\n\x00\x0b\x0c\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"

#: A cell of plain ASCII with no padding, which `cleaned` would leave as it is.
CLEAN = "^[!-~](?:[ -~]*[!-~])?$"

#: They look like a space, and come with text that was copied from a page.
_ODD_SPACE = "[\u00a0\u2007\u2009\u202f]"

#: Missing in any column.
_ANY_MARKER = r"n/a|<na>|nan|null|\\n|\?+|\*{3,}|#n/[ad]|#[¡¿]?[a-zñ/0]+[!?]|#getting_data"
#: Missing among numbers, dates and booleans. In text these may be real levels.
MARKER = (
    rf"(?i)^(?:{_ANY_MARKER}|n\.? ?[ad]\.?|n/d|s[./]d\.?|none|nil|nat|-nan|missing|unknown"
    r"|sin datos?|[-–—−]+|\.+|…|\*+|:(?: ?[a-z]{1,3})?)$"
)
TEXT_MARKER = rf"(?i)^(?:{_ANY_MARKER})$"

#: After a number: stars, daggers, [1], (p), and the flags of statistical offices, as in `30 p`.
FOOTNOTE = r"(?: ?(?:[*†‡§]{1,3}|\[[0-9a-z]{1,2}\]|\([a-zA-Z0-9]\))+| (?:[bepru]|[bdeprsu]{2,3}))"

BOOLEANS = {"true": True, "false": False, "verdadero": True, "falso": False}

SUM_LABEL = (
    r"(?i)^(?:(?:sub-?)?(?:totale?s?|totais)|sumas?|sumatori[oa]s?|sums?)\b|\btotale?s?\W*$|^[Σ∑]"
)
#: Text has no such label unless it matches both patterns of a pair. The first is much quicker.
SUM_HINTS = {
    "ota[li]|OTA[LI]|Σ|∑": r"(?i-u:\b(?:sub)?tota[li])|Σ|∑",
    r"[Ss]um[as\x00-\x40]|SUM": r"(?i-u)\bsum(?:ator|a?s?\b)",
}
#: What people work out under a table, beside its sums.
STATISTIC_LABELS = {
    name: rf"(?i)^(?:{words})(?: \(.*\))?\W*$"
    for name, words in {
        "mean": r"averages?|avg|means?|promedios?|medias?(?: aritm[eé]tica)?",
        "median": r"median[ae]?",
        "count": r"n|count|cuenta|conteo|recuento|contar",
        "least": r"m[ií]n(?:imum|im[oa])?",
        "greatest": r"m[aá]x(?:imum|im[oa])?",
        "range": r"range|rango",
        "variance": r"var(?:iance|ianza)?",
        "sd": r"s\.?d|d\.?[te]|st(?:d|andard)?\.? ?dev(?:iation)?|std|desvest|desv(?:iaci[oó]n)?"
        r"\.?(?: ?(?:t[ií]p(?:ica)?|est(?:[aá]ndar)?))?",
    }.items()
}
#: These are not checked, and so count only after a row that is.
FURTHER_LABEL = (
    r"(?i)^(?:c\.?v|sem?|q[1-3]|p\d\d|iqr|mod[ae]|(?:cu|qu)artile?.*|percentile?.*|coef.*|corr.*"
    r"|error (?:t[ií]pico|est[aá]ndar)|st(?:d|andard)\.? error|skew(?:ness)?|asimetr[ií]a"
    r"|[ck]urtosis)\W*$"
)
SUMMARY_LABEL = "|".join(f"(?:{label})" for label in (SUM_LABEL, *STATISTIC_LABELS.values()))


def cleaned(cells: pl.Expr) -> pl.Expr:
    """Unpadded cells with plain spaces and composed accents, and null where nothing is left."""
    stripped = cells.str.strip_chars(PADDING).str.normalize("NFC").str.replace_all(_ODD_SPACE, " ")
    return pl.when(stripped != "").then(stripped)


def clean(cell: str | None) -> str:
    stripped = (cell or "").strip(PADDING).removeprefix(LITERAL)
    if stripped.isascii():
        return stripped
    return re.sub(_ODD_SPACE, " ", unicodedata.normalize("NFC", stripped))


_IS_SIGN = np.array([not bytes([byte]).isalnum() for byte in range(256)])


def any_starts_with(cells: pl.Series, signs: str) -> bool:
    """For a pattern that matches no number, and nothing with a letter or a digit first."""
    first = cells.cast(pl.Binary).bin.get(0, null_on_oob=True).fill_null(0).to_numpy()
    if not (is_other := _IS_SIGN.take(first)).any():
        return False
    others = cells.filter(is_other)
    others = others.filter(others.cast(pl.Float64, strict=False).is_null())
    return len(others) > 0 and bool(others.str.contains(signs).any())


def is_summary_label(cell: str) -> bool:
    return any(re.search(label, cell) for label in (SUM_LABEL, *STATISTIC_LABELS.values()))


def plain(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_prefix(LITERAL)


def is_marker(cells: pl.Expr, na: Sequence[str]) -> pl.Expr:
    """Whether cleaned cells stand for a missing number, date or boolean."""
    return plain(cells).str.contains(MARKER) | plain(cells).is_in(list(na))


def to_boolean(cells: pl.Expr) -> pl.Expr:
    return cells.str.to_lowercase().replace_strict(BOOLEANS, default=None, return_dtype=pl.Boolean)
