"""Words for findings about particular rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from recta.checks.influence import STRONG_COOKS_DISTANCE
from recta.data.source import place
from recta.fitting.fitted import Fitted
from recta.messages import Message, Plural, Sentences, say
from recta.report.findings.base import (
    Worded,
    Wordings,
)
from recta.report.numbers import figure, percent


def _places(rows: list[Mapping[str, Any]]) -> list[Message]:
    files = dict.fromkeys(row["file"] for row in rows)
    return [place([row["row"] for row in rows if row["file"] == file], file) for file in files]


def _described(row: Mapping[str, Any], *more: str) -> Message:
    values = (
        say("{name} = {value}", name=k, value=v) for k, v in row["values"].items() if v is not None
    )
    (where,), about = _places([row]), "; ".join([*values, *more])
    return Message("{place} ({about})", place=where, about=about) if about else where


def _mistakes(count: int) -> Message:
    return Plural("Check it for mistakes.", "Check them for mistakes.", count)


def _wild_rows(
    fitted: Fitted, rows: list[Mapping[str, Any]], count: int, ratio: float | None
) -> Worded:
    parts: list[Message] = [
        Plural(
            "One row is far out of line with the others: {rows}.",
            "{n:,} rows are far out of line with the others, above all {rows}.",
            count,
            rows=_described(rows[0]),
        )
    ]
    if ratio:
        parts.append(Message("Its miss is {ratio} times the usual one.", ratio=figure(ratio, 2)))
    if rows[1:]:
        parts.append(Message("Next in size: {rows}.", rows=_places(rows[1:5])))
    return Sentences([*parts, _mistakes(count)]), None


def _influential_rows(fitted: Fitted, rows: list[Mapping[str, Any]], count: int) -> Worded:
    distance = say("Cook's distance {value}", value=figure(rows[0]["cooks_distance"]))
    worst = _described(rows[0], distance)
    if rows[0]["cooks_distance"] > STRONG_COOKS_DISTANCE:
        evidence = Plural(
            "One row pulls the fit strongly: {rows}.",
            "{n:,} rows pull the fit, above all {rows}.",
            count,
            rows=worst,
        )
    else:
        evidence = Plural(
            "One row lies far from the fit, and pulls it a little: {rows}.",
            "{n:,} rows lie far from the fit, and pull it a little, above all {rows}.",
            count,
            rows=worst,
        )
    parts: list[Message] = [evidence]
    if rows[1:]:
        parts.append(Message("Next in pull: {rows}.", rows=_places(rows[1:5])))
    return Sentences([*parts, _mistakes(count)]), None


def _full_leverage(
    fitted: Fitted, rows: list[Mapping[str, Any]], count: int, terms: list[str]
) -> Worded:
    evidence = Plural(
        "One row has a coefficient to itself (leverage 1), so it is fitted exactly whatever its "
        "value: {rows}.",
        "{n:,} rows each have a coefficient to themselves (leverage 1), so they are fitted exactly "
        "whatever their values, such as {rows}.",
        count,
        rows=_places(rows[:5]),
    )
    if not terms:
        return evidence, None
    lacking = Message("So there is no robust standard error for {terms!r}.", terms=terms)
    return Sentences([evidence, lacking]), None


def _rows_lost(
    fitted: Fitted, lost: int, share: float, columns: list[str], fillable: bool
) -> Worded:
    figures = {"share": percent(share), "column": columns[0]}
    if fitted.rows.missing.get(columns[0], 0) >= lost:
        cause = Message("{share} of the rows were dropped because they lack {column!r}.", **figures)
    else:
        cause = Message(
            "{share} of the rows were dropped for missing values. The column with the most gaps "
            "is {column!r}.",
            **figures,
        )
    evidence = Sentences([cause, Message("The rows that remain may not be typical.")])
    if not fillable or fitted.model.options.missing == "fill":
        return evidence, None
    return Sentences(
        [evidence, Message("--missing fill keeps a row that lacks only predictors.")]
    ), None


WORDINGS: Wordings = {
    "influential_rows": _influential_rows,
    "wild_rows": _wild_rows,
    "full_leverage": _full_leverage,
    "rows_lost": _rows_lost,
}
