"""Predictions for new rows, with their intervals and whatever casts doubt on each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from recta.core.distributions import t_critical
from recta.data.source import ColumnFormat, Source
from recta.design.arithmetic import numbers
from recta.design.encoding import Encoded
from recta.design.levels import MISSING_LEVEL, level_codes, level_name
from recta.design.terms import find_column
from recta.errors import RectaError, nearest
from recta.inference.coefficients import has_tests, test_df
from recta.messages import Message
from recta.model.extrapolation import NumericLeverage, broken_relations
from recta.model.model import Model
from recta.model.residuals import beside
from recta.model.target_scale import has_own_median, mean_in_own_units, own_units
from recta.passes.dataset import on_progress
from recta.passes.rows import gaps

_CELLS_AT_ONCE = 2_000_000
#: Near spellings are looked for only for so many unseen levels in a batch, as each takes time.
_SUGGESTIONS = 50
_DTYPES = {"number": pl.Float64, "text": pl.String, "boolean": pl.Boolean, "date": pl.Date}

UNUSUAL_MIX = Message("extrapolation: no training row had such a mix of values")
BROKEN_RELATION = Message("extrapolation: it breaks a relation that held in all the training rows")
TOO_LARGE = Message("the prediction is too large to hold")


def input_formats(model: Model) -> dict[str, ColumnFormat]:
    """The columns that a prediction needs, as the training table spelled them."""
    return {
        name: model.design.formats[name] for name in model.design.predictors(model.layout.terms)
    }


def known_formats(model: Model) -> dict[str, ColumnFormat]:
    """What a reader of new rows is told. They may bring their weights, too."""
    weights = {model.options.weights: ColumnFormat("number")} if model.options.weights else {}
    formats = input_formats(model)
    for factor, levels in model.layout.levels.items():
        if (form := formats.get(factor.label)) and form.codes:
            formats[factor.label] = replace(form, levels=tuple(levels))
    return weights | formats


class Predictor:
    """`confidence` adds the interval for the mean, beside that for a single new row."""

    def __init__(self, model: Model, level: float | None = None, confidence: bool = False) -> None:
        self.model, self.level, self.confidence = model, level or model.options.level, confidence
        self.leverage = NumericLeverage(model)
        if confidence and not has_tests(model):
            raise RectaError(
                "This model has no confidence interval for the mean: that needs least squares with "
                "its standard errors. Its prediction interval is still given."
            )

    def frames(self, source: Source, with_input: bool = True) -> Iterator[pl.DataFrame]:
        """One row for each of the source's, in order."""
        source.keep_every_row()
        found = self._columns_in(source)
        done, expected = 0, source.estimated_rows()
        step = max(_CELLS_AT_ONCE // max(self.model.layout.width, 1), 256)
        for batch in source.batches(list(found.values()), original=with_input):
            frame = batch.frame.rename({theirs: ours for ours, theirs in found.items()})
            for start in range(0, frame.height, step):
                predicted = self.on(frame.slice(start, step))
                original = batch.original if with_input else None
                theirs = pl.DataFrame() if original is None else original.slice(start, step)
                yield beside(pl.DataFrame(), theirs, predicted)
            on_progress.get()(done := done + frame.height, expected)
        if not done:
            schema = {name: _DTYPES[format.kind] for name, format in source.formats.items()}
            needed = pl.DataFrame(schema={ours: schema[theirs] for ours, theirs in found.items()})
            yield beside(
                pl.DataFrame(), pl.DataFrame(schema=schema if with_input else {}), self.on(needed)
            )

    def _columns_in(self, source: Source) -> dict[str, str]:
        found = {}
        for name, format in input_formats(self.model).items():
            try:
                found[name] = find_column(name, source.formats)
            except RectaError as unknown:
                raise RectaError(
                    "The model needs {needed!r}. {problem}",
                    needed=list(input_formats(self.model)),
                    problem=unknown.message,
                    column=name,
                ) from None
            kind = source.formats[found[name]].kind
            if name in self.model.design.numeric_predictors and (kind == "date") != (
                format.kind == "date"
            ):
                raise RectaError(
                    "Column {column!r} holds dates in only one of the training table and this one.",
                    column=name,
                )
        weights = self.model.options.weights
        if weights and weights in source.formats and source.formats[weights].kind == "number":
            found[weights] = weights
        return found

    def on(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Predictions for a frame that has the model's columns under their own names."""
        model = self.model
        notes = _Notes(frame.height)
        frame = self._usable(frame, notes)
        rows = model.design.encode(frame, model.layout.terms, target=False)
        with np.errstate(invalid="ignore", over="ignore"):
            self._note_doubts(frame, rows, notes)
            centre = self._centre(rows)
            centre[notes.refused] = np.nan
            target = model.design.target
            columns = {"prediction": mean_in_own_units(model, centre)}
            if has_own_median(model):
                columns["median"] = own_units(target, centre)
            for name, reach in self._reaches(frame, rows).items():
                columns[name] = own_units(target, centre + reach)
        finite = {name: np.where(np.isfinite(v), v, np.nan) for name, v in columns.items()}
        too_large = np.isnan(finite["prediction"]) & ~notes.refused
        notes.add(too_large, TOO_LARGE)
        return pl.DataFrame(finite, nan_to_null=True).hstack([notes.column()])

    def on_fitted_scale(self, frame: pl.DataFrame) -> dict[str, np.ndarray]:
        """The `centre` and the bounds before a function of the target is undone, with no notes."""
        rows = self.model.design.encode(frame, self.model.layout.terms, target=False)
        with np.errstate(invalid="ignore", over="ignore"):
            centre = self._centre(rows)
            for places in rows.undefined.values():
                centre[places] = np.nan
            reaches = self._reaches(frame, rows)
            return {"centre": centre} | {name: centre + reach for name, reach in reaches.items()}

    def margins(self) -> list[float]:
        """Without least squares' formula: the held-out residuals that bound the interval."""
        margins = self.model.facts.margins
        if margins is None:
            return [np.nan] * 2
        return [np.interp(self.level, margins[0], side) for side in margins[1:]]

    def _centre(self, rows: Encoded) -> np.ndarray:
        solution, layout = self.model.trained.solution, self.model.layout
        return solution.at_origin + layout.matrix(rows, solution.origin) @ solution.slopes

    def _reaches(self, frame: pl.DataFrame, rows: Encoded) -> Mapping[str, np.ndarray]:
        """What to add to the prediction for each bound."""
        model = self.model
        weight = np.full(frame.height, model.typical_weight)
        if (name := model.options.weights) and name in frame.columns:
            given = numbers(frame[name])
            weight = np.where(given > 0, given, weight)
        if not model.options.is_plain:
            sides = self.margins()
            scale = np.sqrt(model.typical_weight / weight)
            return {"lower": sides[0] * scale, "upper": sides[1] * scale}
        whitened = model.whitened(rows)
        if model.facts.sandwich:
            whitened = whitened @ model.facts.sandwich.root
        of_mean = np.einsum("ij,ij->i", whitened, whitened)
        unit = t_critical(self.level, test_df(model)) * model.residual_sd
        single, mean = unit * np.sqrt(of_mean + 1 / weight), unit * np.sqrt(of_mean)
        bounds = {"lower": -single, "upper": single}
        return bounds | {"conf_low": -mean, "conf_high": mean} if self.confidence else bounds

    def _usable(self, frame: pl.DataFrame, notes: _Notes) -> pl.DataFrame:
        """Notes each gap, and gives the frame with infinities made gaps too."""
        design = self.model.design
        for name in input_formats(self.model):
            if (lacks := gaps(column := frame[name])) is None:
                continue
            if design.fill is None:
                notes.refuse(lacks, gap_note(name))
            elif name in design.numeric_predictors:
                notes.add(lacks, gap_note(name, filled=True))
            if column.dtype.is_float() and (infinite := np.isinf(column.to_numpy())).any():
                notes.refuse(infinite, Message("{column!r} is infinite", column=name))
                frame = frame.with_columns(column.clone().scatter(np.flatnonzero(infinite), None))
        return frame

    def _note_doubts(self, frame: pl.DataFrame, rows: Encoded, notes: _Notes) -> None:
        model = self.model
        for factor, places in rows.undefined.items():
            undefined = np.zeros(frame.height, bool)
            undefined[places] = True
            notes.refuse(undefined & ~notes.refused, undefined_note(factor.label))
        used = {factor for i in model.layout.terms for factor in model.design.terms[i].categories}
        for factor, known in model.layout.levels.items():
            if factor in used:
                self._note_unseen(frame[factor.label], known, notes)
        explained = notes.refused.copy()
        for name, format in input_formats(model).items():
            if name in model.ranges:
                explained |= _note_range(frame[name], format, model.ranges[name], notes)
        if (leverage := self.leverage.of(rows)) is not None:
            unusual = (leverage > self.leverage.limit) & ~explained
            notes.add(unusual, UNUSUAL_MIX)
        notes.add(broken_relations(model, rows) & ~explained, BROKEN_RELATION)

    def _note_unseen(self, column: pl.Series, known: list[str], notes: _Notes) -> None:
        codes, names = level_codes(column)
        unseen = set(names) - set(known)
        if self.model.design.fill is None and column.has_nulls():
            unseen.discard(MISSING_LEVEL)  # already noted as a gap
        messages: list[Message | None] = []
        for name in names:
            close = nearest(name, known) if name in unseen and len(unseen) <= _SUGGESTIONS else None
            if name not in unseen:
                messages.append(None)
            elif name == MISSING_LEVEL:
                messages.append(gap_note(column.name))
            elif close:
                messages.append(
                    Message(
                        "{column!r} is {level!r}, which training never saw (it saw {nearest!r})",
                        column=column.name,
                        level=name,
                        nearest=close,
                    )
                )
            else:
                messages.append(
                    Message(
                        "{column!r} is {level!r}, which training never saw",
                        column=column.name,
                        level=name,
                    )
                )
        if unseen:
            notes.refuse_by_level(codes, messages)


def _note_range(
    column: pl.Series, format: ColumnFormat, bounds: tuple[float, float], notes: _Notes
) -> np.ndarray:
    values = numbers(column)
    below, above = values < bounds[0], values > bounds[1]
    for rows, note in zip((below, above), range_notes(column.name, format, bounds), strict=True):
        notes.add(rows, note)
    return below | above


def gap_note(column: str, filled: bool = False) -> Message:
    if filled:
        return Message("{column!r} is missing, and was filled", column=column)
    return Message("{column!r} is missing", column=column)


def undefined_note(term: str) -> Message:
    return Message("{term!r} has no value", term=term)


def range_notes(column: str, format: ColumnFormat, bounds: tuple[float, float]) -> list[Message]:
    """For a value below the training rows' range, and for one above it."""
    low, high = (shown_value(bound, format) for bound in bounds)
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


def shown_value(value: float, format: ColumnFormat) -> float | str:
    """A column's value as its table had it: days since 1970 are a date again."""
    if format.kind != "date":
        return value
    return level_name(datetime(1970, 1, 1) + timedelta(seconds=round(value * 86_400)))


class _Notes:
    def __init__(self, rows: int) -> None:
        self.refused = np.zeros(rows, bool)
        self._parts: list[pl.Series] = []

    def add(self, rows: np.ndarray, message: Message) -> None:
        if rows.any():
            self._parts.append(pl.Series([None, str(message)]).gather(rows.astype(np.uint32)))

    def refuse(self, rows: np.ndarray, message: Message) -> None:
        self.add(rows, message)
        self.refused |= rows

    def refuse_by_level(self, codes: np.ndarray, messages: list[Message | None]) -> None:
        texts = pl.Series([message and str(message) for message in messages], dtype=pl.String)
        self._parts.append(texts.gather(codes))
        self.refused |= self._parts[-1].is_not_null().to_numpy()

    def column(self) -> pl.Series:
        if not self._parts:
            return pl.Series("note", [None], pl.String).new_from_index(0, len(self.refused))
        parts = pl.DataFrame({str(i): part for i, part in enumerate(self._parts)})
        joined = pl.concat_str(pl.all(), separator="; ", ignore_nulls=True).replace("", None)
        return parts.select(note=joined).to_series()
