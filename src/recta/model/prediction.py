"""Predictions for new rows, with their intervals and whatever casts doubt on each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from recta.data.coalescing import joined_files
from recta.data.read_ahead import map_ahead
from recta.data.source import ColumnFormat, Source
from recta.design.arithmetic import evaluate, numbers
from recta.design.encoding import Encoded, Encoder
from recta.design.levels import MISSING_LEVEL, level_codes
from recta.design.matrix import ModelMatrix
from recta.design.syntax import Node
from recta.design.terms import find_column
from recta.design.transforms.base import Categorical
from recta.errors import RectaError
from recta.messages import Message, Remembered
from recta.model import absorbed, notes, outputs
from recta.model.calibration import Calibration, Future
from recta.model.extrapolation import Extent
from recta.model.limits import AT_A_LIMIT
from recta.model.model import Model
from recta.model.residuals import beside
from recta.model.row_notes import RowNotes
from recta.model.unseen import averaged_note, is_averaged
from recta.passes.dataset import on_progress, workers_for
from recta.passes.rows import gaps, rows_at_once
from recta.vcov.covariance import Covariance

#: Near spellings are looked for only for so many unseen levels in a batch, as each takes time.
_SUGGESTIONS = 50
#: Threads wait for Python's lock after each NumPy call, so batches are as long as memory allows.
_MOST_CELLS = 6_000_000
_UNUSUAL_MIX = Remembered(notes.UNUSUAL_MIX)
_NO_COLUMNS = pl.DataFrame()
_DTYPES = {"number": pl.Float64, "text": pl.String, "boolean": pl.Boolean, "date": pl.Date}
#: By column, the rows that are not within its range in training, gaps too, and their values.
_Outside = dict[str, tuple[np.ndarray, np.ndarray]]


def input_formats(model: Model) -> dict[str, ColumnFormat]:
    """The columns that a prediction needs, as the training table spelled them."""
    return {name: model.design.formats[name] for name in model.layout.predictors}


def known_formats(model: Model) -> dict[str, ColumnFormat]:
    """What a reader of new rows is told. They may bring their weights, too."""
    design, formats = model.design, input_formats(model)
    for factor, levels in (model.layout.levels | absorbed.padded_levels(model)).items():
        if (form := formats.get(factor.label)) and form.codes:
            formats[factor.label] = replace(form, levels=tuple(levels))
    weights = [] if design.are_counts else design.weight_columns
    return {name: design.formats[name] for name in weights} | formats


class Predictor:
    """`confidence` adds the interval for the mean, beside that for a single new row.

    That interval goes by the `robust` covariance, if there is one.
    """

    def __init__(
        self,
        model: Model,
        calibration: Calibration,
        extent: Extent,
        level: float | None = None,
        confidence: bool = False,
        robust: Covariance | None = None,
        future: Future | None = None,
    ) -> None:
        if confidence and not model.has_tests:
            raise RectaError(
                "This model has no confidence interval for the mean: that needs least squares with "
                "its standard errors. Its prediction interval is still given."
            )
        if confidence and model.effects:
            raise RectaError(
                "--confidence does not apply to a model with absorbed effects, as those have no "
                "standard errors. Its prediction interval is still given."
            )
        self.model, self.calibration, self.extent = model, calibration, extent
        self.level, self.robust = level or model.options.level, robust
        self.steps = outputs.steps(model, calibration, self.level, confidence, future)
        self.future = future
        self._rare = {one: notes.rare_notes(model, one) for one in model.layout.categories}
        self.averages_unseen = any(is_averaged(model, one) for one in model.layout.categories)
        self._level_ranges = notes.level_ranges(model)
        self._formats = input_formats(model)
        self._range_notes: dict[str, list[Remembered]] = {}

    @property
    def rows_at_once(self) -> int:
        """A row holds one place for a category, however many levels that has."""
        relations = len(self.extent.relations.redundant) if self.extent.relations else 0
        return rows_at_once(len(self.model.design.parts) + relations + 10, _MOST_CELLS)

    def frames(
        self, source: Source, with_input: bool = True, threads: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """One row for each of the source's, in order."""
        source.keep_every_row()
        found = self.columns_in(source)
        renamed = {theirs: ours for ours, theirs in found.items() if theirs != ours}
        done, expected = 0, source.estimated_rows()
        step = self.rows_at_once

        def pieces() -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
            batches = source.batches(list(found.values()), original=with_input)
            for frame, original in joined_files(batches):
                frame = frame.rename(renamed) if renamed else frame
                theirs = original if with_input and original is not None else _NO_COLUMNS
                if frame.height <= step:
                    yield frame, theirs
                    continue
                even = -(-frame.height // -(-frame.height // step))
                for start in range(0, frame.height, even):
                    yield frame.slice(start, even), theirs.slice(start, even)

        workers = workers_for((expected or 0) * len(found), threads)
        figured = map_ahead(lambda piece: (piece[1], *self._figures(piece[0])), pieces(), workers)
        with closing(figured):
            for theirs, figures, doubts in figured:
                # Notes are phrased here, in the caller's language.
                yield beside(_NO_COLUMNS, theirs, figures.hstack([doubts.column()]))
                on_progress.get()(done := done + figures.height, expected)
        if not done:
            schema = {name: _DTYPES[format.kind] for name, format in source.formats.items()}
            needed = pl.DataFrame(schema={ours: schema[theirs] for ours, theirs in found.items()})
            yield beside(
                pl.DataFrame(), pl.DataFrame(schema=schema if with_input else {}), self.on(needed)
            )

    def columns_in(self, source: Source) -> dict[str, str]:
        found = {}
        for name, format in self._formats.items():
            try:
                found[name] = find_column(name, source.formats)
            except RectaError as unknown:
                raise RectaError(
                    "The model needs {needed!r}. {problem}",
                    needed=list(self._formats),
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
        for name in self.model.design.weight_columns:
            if (
                name not in found
                and name in source.formats
                and source.formats[name].kind == "number"
            ):
                found[name] = name
        return found

    def on(self, frame: pl.DataFrame, extrapolation: bool = True) -> pl.DataFrame:
        """Predictions for a frame that has the model's columns under their own names.

        Looking for `extrapolation` takes longer than predicting, and only adds notes.
        """
        figures, doubts = self._figures(frame, extrapolation)
        return figures.hstack([doubts.column()])

    def _figures(
        self, frame: pl.DataFrame, extrapolation: bool = True
    ) -> tuple[pl.DataFrame, RowNotes]:
        model, found = self.model, RowNotes(frame.height)
        outside = self._outside_ranges(frame) if extrapolation else {}
        values = self.values(self._usable(frame, outside, found))
        with np.errstate(invalid="ignore", over="ignore"):
            self._note_refusals(values, found)
            if extrapolation:
                self._note_extrapolation(values, outside, found)
            values["centre"][found.refused] = np.nan
            results = {name: values[name] for name in outputs.RESULTS if name in self.steps}
            if model.options.has_limits:
                is_held = (values["clipped"] != values["centre"]) & np.isfinite(values["centre"])
                found.add(is_held, AT_A_LIMIT)
            if extrapolation and outputs.may_miss_the_line(model, self.calibration, self.level):
                below, above = (
                    values[end] - values.height for end in ("fitted_lower", "fitted_upper")
                )
                found.add(below * above > 0, notes.ONE_SIDED)
        columns = []
        for name, figures in results.items():
            if (finite := np.isfinite(figures)).all():
                columns.append(pl.Series(name, figures))
                continue
            columns.append(pl.Series(name, np.where(finite, figures, np.nan), nan_to_null=True))
            if name == "prediction":
                found.add(~(finite | found.refused), notes.no_prediction_note(model))
        if outputs.needs_weight(model) and outputs.has_interval(model, self.calibration):
            found.add(np.isnan(values["noise"]) & ~found.refused, notes.weight_note(model))
        return pl.DataFrame(columns), found

    def values(self, frame: pl.DataFrame, centre: np.ndarray | None = None) -> StepValues:
        """Any step of the plan on some rows, without notes. `centre` replaces the line's own."""
        return StepValues(self, frame, centre)

    def _outside_ranges(self, frame: pl.DataFrame) -> _Outside:
        found = {}
        for name in self._formats:
            if ends := self.model.profile.ranges.get(name):
                column = numbers(frame.get_column(name))
                rows = (~((column >= ends[0]) & (column <= ends[1]))).nonzero()[0]
                found[name] = rows, column[rows]
        return found

    def _usable(self, frame: pl.DataFrame, outside: _Outside, found: RowNotes) -> pl.DataFrame:
        """Notes each gap, and gives the frame with infinities made gaps too."""
        design = self.model.design
        for name in self._formats:
            if name in outside and np.isfinite(outside[name][1]).all():
                continue
            if (lacks := gaps(column := frame.get_column(name))) is None:
                continue
            if design.fill is None:
                found.refuse(lacks, notes.gap_note(name))
            elif name in design.numeric_predictors:
                found.add(lacks, notes.gap_note(name, filled=True))
            if column.dtype.is_float() and (infinite := np.isinf(column.to_numpy())).any():
                found.refuse(infinite, Message("{column!r} is infinite", column=name))
                frame = frame.with_columns(column.clone().scatter(np.flatnonzero(infinite), None))
        for category, known in self.model.layout.categories.items():
            # Training may have met these very numbers after they were widened to 64 bits.
            if category.column and (column := frame[category.column]).dtype == pl.Float32:
                wide = column.cast(pl.Float64)
                if len({*level_codes(wide)[1]} & {*known}) > len(
                    {*level_codes(column)[1]} & {*known}
                ):
                    frame = frame.with_columns(wide)
        return frame

    def _note_refusals(self, values: StepValues, found: RowNotes) -> None:
        model, rows = self.model, values.rows
        for factor, places in rows.undefined.items():
            undefined = np.zeros(rows.rows, bool)
            undefined[places] = True
            found.refuse(undefined & ~found.refused, notes.undefined_note(factor.label))
        for category, known in model.layout.categories.items():
            self._note_levels(category, known, values.encoder, found)
        for places, reasons in absorbed.refusals(model, rows.labels, values.codes):
            found.refused |= found.add_by_level(places, reasons)

    def _note_extrapolation(self, values: StepValues, outside: _Outside, found: RowNotes) -> None:
        model, rows = self.model, values.rows
        explained = found.refused.copy()
        for name, (places, numbered) in outside.items():
            if (is_beyond := np.isfinite(numbered)).any():
                if name not in self._range_notes:
                    self._range_notes[name] = [*map(Remembered, notes.range_notes(model, name))]
                is_above = numbered[is_beyond] > model.profile.ranges[name][1]
                found.add_at(places[is_beyond], is_above, self._range_notes[name])
                explained[places[is_beyond]] = True
        if self._level_ranges:
            explained |= self._note_level_ranges(values.encoder, explained, found)
        if ellipsoid := self.extent.ellipsoid:
            suspect = ~explained
            if self.doubt_bounds_leverage:
                suspect &= values["doubt"] > ellipsoid.limit * (1 - 1e-3)
            if len(suspects := suspect.nonzero()[0]):
                some = rows.take(suspects) if len(suspects) < rows.rows / 4 else rows
                unusual = ellipsoid.leverage(model.layout, some) > ellipsoid.limit
                unusual = unusual[suspects] if some is rows else unusual
                found.add_at(suspects[unusual], 0, [_UNUSUAL_MIX])
        if relations := self.extent.relations:
            broken = relations.broken(model.layout, rows) & ~explained[:, None]
            first = np.where(broken.any(axis=1), broken.argmax(axis=1), -1)
            for at in np.unique(first[first >= 0]).tolist():
                found.add(first == at, notes.relation_note(model, relations, at))

    @cached_property
    def doubt_bounds_leverage(self) -> bool:
        """Whether the doubt is the leverage on all the columns, which bounds that on some."""
        model = self.model
        is_whole = model.design.intercept and not (model.effects or self.extent.relations)
        return bool(
            is_whole and model.has_tests and model.has_classical_errors and model.residual_sd
        )

    def _note_levels(
        self, category: Categorical, known: list[str], encoder: Encoder, found: RowNotes
    ) -> None:
        codes, names = encoder.levels(category)
        unseen = set(names) - set(known)
        if self.model.design.fill is None and any(
            encoder.frame[n].has_nulls() for n in category.columns
        ):
            unseen.discard(MISSING_LEVEL)  # already noted as a gap
        if unseen:
            near = known if len(unseen) <= _SUGGESTIONS else ()
            reasons = [
                notes.unseen_note(category.label, name, near) if name in unseen else None
                for name in names
            ]
            if is_averaged(self.model, category):
                found.add_by_level(
                    codes, [why and averaged_note(self.model, category, why) for why in reasons]
                )
            else:
                found.refused |= found.add_by_level(codes, reasons)
        if rare := self._rare[category]:
            found.add_by_level(codes, list(map(rare.get, names)))

    def _note_level_ranges(
        self, encoder: Encoder, explained: np.ndarray, found: RowNotes
    ) -> np.ndarray:
        noted = np.zeros(len(explained), bool)
        for (column, category), ranges in self._level_ranges.items():
            (codes, names), values = encoder.levels(category), encoder.numbers(column)
            ends = np.array([ranges.get(name, (np.nan, np.nan)) for name in names]).reshape(-1, 2)[
                codes
            ]
            outside = ((values < ends[:, 0]) | (values > ends[:, 1])) & ~explained
            if outside.any():
                met = set(codes[outside].tolist())
                messages = [
                    notes.level_range_note(self.model, column, category.label, name)
                    if at in met
                    else None
                    for at, name in enumerate(names)
                ]
                noted |= found.add_by_level(np.where(outside, codes, len(names)), [*messages, None])
        return noted


class StepValues(dict[str, np.ndarray]):
    """The steps of a scoring plan on some rows, each worked out when it is first asked for."""

    def __init__(
        self, predictor: Predictor, frame: pl.DataFrame, centre: np.ndarray | None
    ) -> None:
        super().__init__({} if centre is None else {"centre": centre})
        self._predictor, self._model = predictor, predictor.model
        self._matrices: dict[bytes, ModelMatrix] = {}
        self.encoder = self._model.design.encoder(frame)
        self.rows: Encoded = self._model.design.encoded(
            self.encoder, self._model.layout.terms, target=False
        )

    @cached_property
    def codes(self) -> list[np.ndarray]:
        """Of the rows' levels in each absorbed effect."""
        return self._model.effects.codes(self.rows.labels) if self._model.effects else []

    def __missing__(self, name: str) -> np.ndarray:
        model, robust = self._model, self._predictor.robust
        with np.errstate(invalid="ignore", over="ignore"):
            if name == "centre":
                line = model.solution
                values = line.at_origin + self._matrix(line.origin) @ line.slopes
                if self._predictor.averages_unseen:
                    values += model.line.unseen_heights(self.rows)
                if model.effects:
                    values += model.effects.total(self.codes)
                for places in self.rows.undefined.values():
                    values[places] = np.nan
            elif name == "doubt":
                values = self._doubt(model.covariance)
                if model.effects:
                    values += model.effects.doubt(self.codes)
            elif name == "mean_doubt":
                values = self._doubt(robust) if robust else self["doubt"]
            else:
                values = np.broadcast_to(
                    evaluate(self._predictor.steps[name], self.leaf), self.rows.rows
                )
        self[name] = values
        return values

    @property
    def height(self) -> np.ndarray:
        """The prediction on the scale that was fitted."""
        return self["clipped" if "clipped" in self._predictor.steps else "centre"]

    def _doubt(self, covariance: Covariance | None) -> np.ndarray:
        assert covariance is not None
        return covariance.of_mean(self._matrix(covariance.origin), self._model.residual_sd or 1.0)

    def _matrix(self, origin: np.ndarray) -> ModelMatrix:
        """The line and its covariance mostly have one origin."""
        if (key := origin.tobytes()) not in self._matrices:
            self._matrices[key] = self._model.layout.matrix(self.rows, origin)
        return self._matrices[key]

    def leaf(self, node: Node) -> np.ndarray:
        if node.kind == "variable":
            return self[node.value]
        if node.kind == "level":
            category, known = next(
                pair for pair in self._model.layout.levels.items() if pair[0].column == node.value
            )
            codes, names = self.encoder.levels(category)
            places = {level: at for at, level in enumerate(known)}
            return np.array([places.get(name, len(known)) for name in names], int)[codes]
        # Only the weights and a series' time may be absent from new rows.
        return (
            self.encoder.leaf(node)
            if node.value in self.encoder.frame.columns
            else np.array(np.nan)
        )
