"""The pass over new rows: what their predictions missed by, and what their columns held."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from recta.data.read_ahead import map_ahead, read_ahead
from recta.data.source import Source
from recta.design.arithmetic import evaluate, numbers, substituted
from recta.design.encoding import Encoder
from recta.design.levels import MISSING_LEVEL
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.fitting.scoring.baseline import Baseline, plain_terms
from recta.fitting.scoring.moments import ColumnMoments, Distribution
from recta.model.prediction import Predictor
from recta.model.target_scale import FITTED
from recta.passes.dataset import on_progress
from recta.passes.rows import gaps
from recta.structs import struct

#: So many rows are kept for charts.
SAMPLED_ROWS = 2_000
#: Every row may have a new level of its own, so only so many are named.
_NAMED_LEVELS = 1_000
#: So many rows of a batch are plenty for the tamed measures, which are slow to work out.
_TESTED_ROWS = 8_192


@struct
class Totals:
    read: int
    scored: int
    without_target: int
    #: Σ count² and Σ count, over the scored rows.
    repeats: np.ndarray
    #: "actual", "error" and "absolute" in own units over the Scorer's `unit`, and "outside".
    figures: Mapping[str, ColumnMoments]
    errors: Distribution | None
    columns: Mapping[str, Distribution]
    missing: Counter[str]
    #: The rows of each level that training had, and of those that it had not, by column.
    levels: Mapping[str, Counter[str]]
    new_levels: Mapping[str, Counter[str]]
    new_rows: Counter[str]
    sample: pl.DataFrame  #: "key", "row", "actual", "prediction" and "outside"

    def merge(self, later: Totals) -> Totals:
        sample = pl.concat([self.sample, later.sample.with_columns(pl.col("row") + self.read)])
        return Totals(
            self.read + later.read,
            self.scored + later.scored,
            self.without_target + later.without_target,
            self.repeats + later.repeats,
            {name: one.merge(later.figures[name]) for name, one in self.figures.items()},
            self.errors and later.errors and self.errors.merge(later.errors),
            {name: one.merge(later.columns[name]) for name, one in self.columns.items()},
            self.missing + later.missing,
            {name: rows + later.levels[name] for name, rows in self.levels.items()},
            {
                name: Counter(dict((rows + later.new_levels[name]).most_common(_NAMED_LEVELS)))
                for name, rows in self.new_levels.items()
            },
            self.new_rows + later.new_rows,
            sample.bottom_k(SAMPLED_ROWS, by="key"),
        )

    @property
    def repeats_of_a_row(self) -> float:
        return float(self.repeats[0] / self.repeats[1]) if self.scored else 1.0


@struct
class Scorer:
    predictor: Predictor
    baseline: Baseline
    unit: float  #: about the size of the target, so that squares neither overflow nor vanish
    threads: int

    def totals(self, source: Source) -> Totals | None:
        """None for a table without rows."""
        found = self.predictor.columns_in(source) | self._target_columns(source)
        names = {theirs: ours for ours, theirs in found.items()}
        total, expected = None, source.estimated_rows()
        step = self.predictor.rows_at_once
        wholes = (batch.frame.rename(names) for batch in source.batches(list(names)))
        is_long = expected is None or expected > step
        frames = (
            frame
            for whole in (read_ahead(wholes, depth=1) if is_long else wholes)
            for frame in whole.iter_slices(step)
        )
        for more in map_ahead(self._of_frame, enumerate(frames), self.threads if is_long else 1):
            total = total.merge(more) if total else more
            on_progress.get()(total.read, expected)
        return total

    def _target_columns(self, source: Source) -> dict[str, str]:
        found = {}
        for name in self.predictor.model.design.target.columns:
            try:
                found[name] = find_column(name, source.formats)
            except RectaError as unknown:
                raise RectaError(
                    "Scoring needs the true values of {column!r}. {problem}",
                    problem=unknown.message,
                    column=name,
                ) from None
        return found

    def _of_frame(self, numbered: tuple[int, pl.DataFrame]) -> Totals:
        random, frame = np.random.default_rng(numbered[0]), numbered[1]
        model, encoder = self.predictor.model, Encoder(frame)
        predicted = self.predictor.on(frame, extrapolation=False)
        prediction, lower, upper = (
            predicted[name].to_numpy() for name in ("prediction", "lower", "upper")
        )
        actual, counts = encoder.evaluate(model.target_scale.own).astype(float), self._counts(frame)
        has_target = np.isfinite(actual)
        is_scored = has_target & np.isfinite(prediction)
        if counts is not None:
            is_scored &= counts > 0
        scored = np.flatnonzero(is_scored)
        weights = None if counts is None else counts[scored]
        with np.errstate(over="ignore"):
            error = np.clip((prediction - actual)[scored] / self.unit, -1e140, 1e140)
        # A bound is absent where it is infinite, as under a reciprocal target.
        outside = ((actual < lower) | (actual > upper))[scored]
        bounded = ~(np.isnan(lower) & np.isnan(upper))[scored]
        figures = {
            "actual": ColumnMoments.of(np.clip(actual[scored] / self.unit, -1e140, 1e140), weights),
            "error": ColumnMoments.of(error, weights),
            "absolute": ColumnMoments.of(np.abs(error), weights),
            "outside": ColumnMoments.of(outside[bounded] * 1.0, _among(weights, bounded)),
        }
        errors = self.baseline.errors and _measured(
            self.baseline.errors, self._errors(encoder, predicted)[scored], weights, random
        )
        columns = {
            name: _measured(known, self._column(frame, name), counts, random)
            for name, known in self.baseline.columns.items()
        }
        keys = random.random(len(scored))
        kept = np.argpartition(keys, min(SAMPLED_ROWS, len(keys)) - 1)[:SAMPLED_ROWS]
        rows = scored[kept]
        sample = {"actual": actual[rows], "prediction": prediction[rows], "outside": outside[kept]}
        each = np.ones(len(scored)) if weights is None else weights
        lacking = {name: gaps(frame[name]) for name in model.layout.predictors}
        return Totals(
            frame.height,
            len(scored),
            int(np.count_nonzero(~has_target)),
            np.array([each @ each, each.sum()]),
            figures,
            errors,
            columns,
            Counter({name: int(rows.sum()) for name, rows in lacking.items() if rows is not None}),
            *self._levels(encoder, counts),
            pl.DataFrame({"key": keys[kept], "row": rows, **sample}),
        )

    def _counts(self, frame: pl.DataFrame) -> np.ndarray | None:
        design = self.predictor.model.design
        if not (
            design.weights and design.are_counts and {*design.weight_columns} <= {*frame.columns}
        ):
            return None
        counts = Encoder(frame).evaluate(design.weights.expressions()[0]).astype(float)
        return np.where(np.isfinite(counts) & (counts > 0), counts, 0.0)

    def _errors(self, encoder: Encoder, predicted: pl.DataFrame) -> np.ndarray:
        """On the scale that was fitted, where they are least skewed."""
        model = self.predictor.model
        target = model.design.target.expressions()[0]
        middle = predicted["median" if "median" in predicted.columns else "prediction"].to_numpy()
        centre = evaluate(substituted(target, model.target_scale.own, FITTED), lambda _: middle)
        errors = centre - encoder.evaluate(target)
        if self.baseline.is_from_rows or not model.options.weights:
            return errors
        return errors / np.sqrt(self.predictor.values(encoder.frame)["noise"])

    def _column(self, frame: pl.DataFrame, name: str) -> np.ndarray:
        if self.baseline.is_from_rows:
            return numbers(frame[name])
        model = self.predictor.model
        return model.design.encoder(frame).evaluate(plain_terms(model)[name][1].expression)

    def _levels(
        self, encoder: Encoder, counts: np.ndarray | None
    ) -> tuple[dict[str, Counter[str]], dict[str, Counter[str]], Counter[str]]:
        seen, new, new_rows = {}, {}, Counter[str]()
        for category, known in self.predictor.model.layout.categories.items():
            if not category.column:
                continue
            codes, names = encoder.levels(category)
            rows = Counter(dict(zip(names, np.bincount(codes, counts).tolist(), strict=True)))
            seen[category.column] = Counter({name: rows.pop(name, 0) for name in known})
            rows.pop(MISSING_LEVEL, 0)
            new[category.column], new_rows[category.column] = rows, rows.total()
        return seen, new, new_rows


def merged(parts: list[Totals | None]) -> Totals | None:
    found = [part for part in parts if part]
    return reduce(Totals.merge, found) if found else None


def _among(counts: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if counts is None else counts[rows]


def _measured(
    known: Distribution, values: np.ndarray, counts: np.ndarray | None, random: np.random.Generator
) -> Distribution:
    if counts is not None:
        values, counts = values[counts > 0], counts[counts > 0]
    slow = [name for name in known.moments if name in ("tamed", "size")]
    if len(values) <= _TESTED_ROWS or not slow:
        return known.measuring(values, counts)
    whole = known.measuring(values, counts, [name for name in known.moments if name not in slow])
    some = random.integers(len(values), size=_TESTED_ROWS)
    part = known.measuring(values[some], _among(counts, some), slow).moments
    scaled = {name: replace(one, n=whole.n if one.n else 0.0) for name, one in part.items()}
    return replace(whole, moments={**whole.moments, **scaled})
