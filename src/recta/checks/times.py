"""Which of a model's columns tell the time."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from recta.data.source import ColumnFormat
from recta.design.screening import words_of
from recta.model.model import Model

_TIME_NAMES = {
    *("t", "time", "date", "year", "yr", "quarter", "month", "week", "day", "period"),
    *("tiempo", "fecha", "ano", "anio", "trimestre", "mes", "semana", "dia", "periodo"),
}
_LONGEST_NAME = 12


def times_among(columns: Collection[str], formats: Mapping[str, ColumnFormat]) -> list[str]:
    """The dates, and then the numbers that are named like `year`."""
    dates = [name for name in columns if formats[name].kind == "date"]
    return dates + [name for name in columns if name not in dates and _is_time_name(name)]


def times_of(model: Model) -> list[str]:
    """The first two, starting with the one that the user named."""
    named = filter(None, [model.options.time or model.options.split_by])
    found = times_among(model.design.numeric_predictors, model.design.formats)
    return list(dict.fromkeys([*named, *found]))[:2]


def _is_time_name(name: str) -> bool:
    return len(name) <= _LONGEST_NAME and " ".join(words_of(name)) in _TIME_NAMES
