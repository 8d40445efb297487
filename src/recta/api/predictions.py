"""Predictions that are not of given rows: solving for a predictor, and continuing a series."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from recta.api.jobs import RUNNING, check_names, formats_with_target, job_for
from recta.data.source import Source
from recta.data.writing import stacked
from recta.design.labels import without_interning
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.fitting.forecasting.forecast import Forecast, forecast, timeline_of
from recta.model.inversion import Inverter
from recta.model.prediction import Predictor
from recta.model.residuals import beside
from recta.options import incompatible, whole

_LONGEST_HORIZON = 1_000_000


def solved_or_forecast(
    fitted: Fitted,
    predictor: Predictor,
    data: Any,
    solve: str | None,
    horizon: int | None,
    options: Mapping[str, Any],
) -> pl.DataFrame:
    if solve is not None and horizon is not None:
        raise incompatible("--solve", "--horizon")
    if "conf_low" in predictor.steps:
        raise incompatible("--horizon" if solve is None else "--solve", "--confidence")
    if horizon is not None:
        return forecasted(fitted, predictor, horizon, data, options).table()
    if data is None or solve is None:
        raise RectaError("Give either a table of new rows or cases, as in --at m2=50.")
    return _solved(fitted, predictor, solve, data, options)


def _solved(
    fitted: Fitted, predictor: Predictor, column: str, data: Any, options: Mapping[str, Any]
) -> pl.DataFrame:
    """The data's rows with `estimate`, `lower`, `upper` and `note`. If none has one, an error."""
    inverter, parts = Inverter(predictor, column), []
    with _job(fitted, data, options) as job:
        job.source.keep_every_row()
        try:
            found = {name: find_column(name, job.source.formats) for name in inverter.needed}
        except RectaError as unknown:
            raise RectaError(
                "To find {solved!r}, give {needed!r}. {problem}",
                solved=inverter.column,
                needed=inverter.needed,
                problem=unknown.message,
            ) from None
        found |= _present(fitted.model.design.weight_columns, job.source)
        found.pop(inverter.column, None)
        for frame, original in _batches(job.source, found, original=True):
            answers = pl.concat(map(inverter.on, frame.iter_slices(inverter.rows_at_once)))
            parts.append(beside(pl.DataFrame(), original, answers))
    if not parts:
        raise RectaError("The table has no rows.")
    if (table := stacked(parts))["estimate"].is_null().all():
        raise RectaError("There is no single answer: {reason}.", reason=table["note"][0])
    return table


def forecasted(
    fitted: Fitted, predictor: Predictor, horizon: int, data: Any, options: Mapping[str, Any]
) -> Forecast:
    """`data`, if there is any, has the future of the other predictors."""
    check_names(options, RUNNING)
    horizon, design = whole(1, _LONGEST_HORIZON)("--horizon", horizon), fitted.model.design
    names = [timeline_of(fitted).column, *fitted.model.layout.predictors, *design.weight_columns]
    given = pl.DataFrame() if data is None else _read(fitted, data, names, options)
    return forecast(fitted, predictor, horizon, given)


def history_of(fitted: Fitted, data: Any, options: Mapping[str, Any]) -> pl.DataFrame | None:
    """The past rows for a chart: those of `data`, or else those that a fresh fit still has."""
    timeline = timeline_of(fitted)
    needed = [timeline.column, *fitted.model.design.target.columns]
    names = list(dict.fromkeys([*needed, *filter(None, [timeline.by])]))
    if data is None:
        if fitted.kept is None:
            return None
        batches = fitted.kept.dataset.batches()
        return stacked([without_interning(rows.frame.select(names)) for rows, _ in batches])
    history = _read(fitted, data, names, options)
    for name in needed:
        find_column(name, history.columns)
    return history


def _job(fitted: Fitted, data: Any, options: Mapping[str, Any]) -> Any:
    check_names(options, RUNNING)
    return job_for(data, options, formats_with_target(fitted.model), fitted.origin.reading.na)


def _read(
    fitted: Fitted, data: Any, names: Sequence[str], options: Mapping[str, Any]
) -> pl.DataFrame:
    """Those of the columns that the table has."""
    with _job(fitted, data, options) as job:
        frames = [frame for frame, _ in _batches(job.source, _present(names, job.source))]
    if not frames:
        raise RectaError("The table has no rows.")
    return stacked(frames)


def _present(names: Sequence[str], source: Source) -> dict[str, str]:
    return {name: name for name in names if name in source.formats}


def _batches(
    source: Source, found: Mapping[str, str], original: bool = False
) -> Iterator[tuple[pl.DataFrame, Any]]:
    for batch in source.batches(list(found.values()), original=original):
        if batch.frame.height:
            yield (
                batch.frame.rename({theirs: ours for ours, theirs in found.items()}),
                batch.original,
            )
