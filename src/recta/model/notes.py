"""The notes that cast doubt on a prediction, or say why there is none."""

from __future__ import annotations

from collections.abc import Collection
from datetime import datetime, timedelta

import numpy as np

from recta.data.source import ColumnFormat
from recta.design.levels import MISSING_LEVEL, level_name
from recta.design.transforms.base import Categorical
from recta.errors import nearest
from recta.messages import Message, Plural
from recta.model.extrapolation import Relations
from recta.model.model import Model

UNUSUAL_MIX = Message("extrapolation: no training row had such a mix of values")
ONE_SIDED = Message(
    "the line is off for cases like this: held-out rows nearly all fell on one side, so go by the "
    "interval"
)
#: A level is rare with fewer rows than this, and under this share of the table.
RARE_LEVEL = 5, 0.05
#: The least and the greatest of fewer rows than this would be those rows' own values.
LEAST_FOR_A_RANGE = 3


def is_mere_doubt(note: Message | str) -> bool:
    """Whether a row could have this note and its prediction too."""
    template = note.template if isinstance(note, Message) else note
    return template.startswith("extrapolation") or template.endswith(
        ("filled", "had", "used", "ceiling")
    )


def gap_note(column: str, filled: bool = False) -> Message:
    if filled:
        return Message("{column!r} is missing, and was filled", column=column)
    return Message("{column!r} is missing", column=column)


def undefined_note(term: str) -> Message:
    return Message("{term!r} has no value", term=term)


def weight_note(model: Model) -> Message:
    return Message(
        "there is no interval without the row's weight, {column!r}", column=model.options.weights
    )


def no_prediction_note(model: Model) -> Message:
    if model.effects and not model.target_scale.bends:
        return Message("the effects of these levels together are unknown")
    if {"power", "exp"} & {*model.target_scale.bends}:
        return Message(
            "no value of the target corresponds to a case this far from the training rows"
        )
    return Message("the prediction is too large to hold")


def unseen_note(column: str, level: str, known: Collection[str]) -> Message:
    """`known` are the levels among which to look for a near spelling."""
    if level == MISSING_LEVEL:
        return gap_note(column)
    if close := nearest(level, known):
        return Message(
            "{column!r} is {level!r}, which training never saw (it saw {nearest!r})",
            column=column,
            level=level,
            nearest=close,
        )
    return Message("{column!r} is {level!r}, which training never saw", column=column, level=level)


def rare_notes(model: Model, category: Categorical) -> dict[str, Message]:
    limit = min(RARE_LEVEL[0], RARE_LEVEL[1] * model.n)
    return {
        level: Plural(
            "{column!r} is {level!r}, which only {n} training row had",
            "{column!r} is {level!r}, which only {n} training rows had",
            rows,
            column=category.label,
            level=level,
        )
        for level, rows in model.level_rows[category].items()
        if rows < limit
    }


def range_notes(model: Model, column: str) -> list[Message]:
    """For a value below the training rows' range, and for one above it."""
    format = model.design.formats[column]
    low, high = (shown_value(bound, format) for bound in model.profile.ranges[column])
    return [
        Message(
            "extrapolation: the smallest {column!r} in training was {value}",
            column=column,
            value=low,
        ),
        Message(
            "extrapolation: the largest {column!r} in training was {value}",
            column=column,
            value=high,
        ),
    ]


def level_ranges(model: Model) -> dict[tuple[str, Categorical], dict[str, tuple[float, float]]]:
    """For each column whose slope depends on a category, its range within each level."""
    categories, inputs = (
        {one.label: one for one in model.layout.categories},
        model.layout.predictors,
    )
    found: dict[tuple[str, Categorical], dict[str, tuple[float, float]]] = {}
    for key, ends in model.profile.ranges.items():
        if not (isinstance(key, tuple) and key[0] in inputs and key[1] in categories):
            continue
        column, category, level = key[0], categories[key[1]], key[2]
        if model.level_rows[category][level] >= LEAST_FOR_A_RANGE:
            found.setdefault((column, category), {})[level] = ends
    return found


def level_range_note(model: Model, column: str, category: str, level: str) -> Message:
    format = model.design.formats[column]
    low, high = (
        shown_value(bound, format) for bound in model.profile.ranges[column, category, level]
    )
    return Message(
        "extrapolation: where {category!r} was {level!r}, {column!r} ran from {low} to {high}",
        category=category,
        level=level,
        column=column,
        low=low,
        high=high,
    )


def relation_note(model: Model, relations: Relations, at: int) -> Message:
    layout, place = model.layout, relations.redundant[at]
    term = layout.names[place]
    tied = (layout.columns[j].name for j in np.flatnonzero(relations.weights[:, at]))
    if not (others := [name for name in tied if name != term]):
        return Message(
            "extrapolation: {term!r} was the same in all the training rows, and is not here",
            term=term,
        )
    return Message(
        "extrapolation: in all the training rows {term!r} followed from {others!r}, "
        "and here it does not",
        term=term,
        others=others,
    )


def shown_value(value: float, format: ColumnFormat) -> float | str:
    """A column's value as its table had it: days since 1970 are a date again."""
    if format.kind != "date":
        return value
    return level_name(datetime(1970, 1, 1) + timedelta(seconds=round(value * 86_400)))
