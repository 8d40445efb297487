"""How people spell numbers: decimal marks, thousands, currency, percent and signs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from recta.data.infer.cells import FOOTNOTE, LITERAL

CURRENCY = r"(?:[A-Z]{1,3})?\p{Sc}|EUR|USD|GBP|CHF|MXN|ARS|COP|CLP|PEN|BRL|[Ee]uros?|S/\.?"


def pattern(decimal: str) -> str:
    """A bare number with this decimal mark, and perhaps thousands separators."""
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    wholes = ["[0-9]+", *(rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, "[ '’]"))]
    fraction = f"{mark}[0-9]+"
    if decimal == ".":
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
        fraction = f"{mark}[0-9]*"
    whole = "|".join(wholes)
    return (
        rf"^[+-]?(?:(?:{whole})(?:{fraction})?"
        rf"|(?:[0-9]+(?:{fraction})?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?"
        r"|(?i:inf|infinity))$"
    )


def unmarked(cells: pl.Expr) -> pl.Expr:
    """Cleaned cells without the mark of a footnote."""
    return cells.str.replace(f"(.){FOOTNOTE}$", "${1}")


def bare(cells: pl.Expr) -> pl.Expr:
    """Cleaned cells without currency or percent signs, and with a plain leading minus."""
    return (
        unmarked(cells)
        .str.replace_many(["½", "¼", "¾", "²", "³"], ["?"] * 5)
        .str.normalize("NFKC")
        .str.replace_many(["−", "–", "∞"], ["-", "-", "inf"])
        .str.replace(r"^'|^=\"(.*)\"$", "${1}")
        .str.replace(rf"^(?:(?:{CURRENCY}) *-|- *(?:{CURRENCY}))$", "0")  # as accountants write it
        .str.replace(rf"^([-+(]?) *(?:{CURRENCY}) *", "${1}")
        .str.replace(rf" *(?:{CURRENCY}|%)(\)?)$", "${1}")
        .str.replace(r"^(?:\((.+)\)|([^-]+)-|- +(.+))$", "-${1}${2}${3}")
    )


def is_percent(cells: pl.Expr) -> pl.Expr:
    return cells.str.contains(rf"[%％]\)?{FOOTNOTE}?$")


def currency(cells: pl.Expr) -> pl.Expr:
    """The currency that cleaned cells name, by its sign where it has one."""
    named = cells.str.normalize("NFKC").str.extract(f"({CURRENCY})").str.to_uppercase()
    return named.replace(
        {"EUR": "€", "EURO": "€", "EUROS": "€", "GBP": "£", "USD": "$", "US$": "$"}
    )


def ungrouped(numbers: pl.Expr, decimal: str) -> pl.Expr:
    """Bare numbers in the spelling that a cast reads; null where the mark does not fit."""
    group = "," if decimal == "." else "."
    respelled = numbers.str.replace_many([group, " ", "'", "’", decimal], ["", "", "", "", "."])
    return pl.when(numbers.str.contains(pattern(decimal))).then(respelled)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Cleaned cells as castable text, read with a decimal `point` and with a decimal `comma`.

    A reading that does not fit is null. Where both fit and differ, the cell is ambiguous.
    """
    cell = pl.col("cell")
    literal = pl.when(cell.str.starts_with(LITERAL)).then(cell.str.strip_prefix(LITERAL))
    literal = pl.when(literal.cast(pl.Float64, strict=False).is_not_null()).then(literal)

    def reading(decimal: str) -> pl.Expr:
        text = ungrouped(pl.col("bare"), decimal)
        # An exponent gives the same float as typing the fraction, which dividing by 100 does not.
        return pl.coalesce(literal, pl.when(is_percent(cell)).then(text + "e-2").otherwise(text))

    return (
        cells.to_frame("cell")
        .with_columns(bare=bare(cell))
        .select(point=reading("."), comma=reading(","))
    )


def castable(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Cleaned cells as castable text; null where they are not numbers, or are ambiguous."""
    point, comma = pl.col("point"), pl.col("comma")
    either = pl.when((point != comma).fill_null(False).not_()).then(pl.coalesce(point, comma))
    return readings(cells).select({".": point, ",": comma, None: either}[decimal]).to_series()


def quickly_castable(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Raw cells in which a cast can read the undecorated numbers, and will misread none."""
    cell = pl.col("cell")
    if decimal == ".":
        return cells
    if decimal == ",":
        return cells.to_frame("cell").select(ungrouped(cell, ",")).to_series()
    unmarked = pl.when(cell.str.contains(".", literal=True).not_()).then(cell)
    return cells.to_frame("cell").select(unmarked).to_series()


def bare_columns(
    columns: Mapping[str, pl.Series], readings: Mapping[str, tuple[pl.DataType, str | None]]
) -> dict[str, pl.Series]:
    """The raw columns, of one length, that a cast reads fully with their dtype and decimal mark.

    They are stacked, since a table may have thousands.
    """
    alike = defaultdict(list)
    for name, reading in readings.items():
        alike[reading].append(name)
    found = {}
    for (dtype, decimal), names in alike.items():
        cells = pl.concat([columns[name] for name in names], rechunk=True)
        text = cells.str.strip_chars_start(f" {LITERAL}")
        text = text.str.replace_many([".", ","], ["?", "."]) if decimal == "," else text
        values, rows = text.cast(dtype, strict=False), len(cells) // len(names)
        for at, name in enumerate(names):
            if (own := values.slice(at * rows, rows)).null_count() == columns[name].null_count():
                found[name] = own
    return found
