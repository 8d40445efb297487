"""Fitting a changed model to the sample, just as its command would be fitted to the table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np
import polars as pl

from recta.checks.residuals import residual_findings
from recta.checks.wild import wild_rows
from recta.data.source import Batch, ColumnFormat, Source, counted_from
from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.fitting.advice.changes import Change
from recta.fitting.fit import fit_model
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job
from recta.fitting.paired import HeldOutError, held_out_errors
from recta.fitting.series import Scheme
from recta.model.evidence import Evidence
from recta.model.options import FitOptions
from recta.passes.splits import ClusterFolds, TimeFolds
from recta.structs import struct

#: A change must lower the error by this share, and by so many standard errors of the folds.
LEAST_GAIN, LEAST_STANDARD_ERRORS = 0.02, 1.5
#: These keep a trial shorter than the fit that it advises.
_MOST_ROWS, _MOST_HELD_ROWS = 10_000, 3_000
_MOST_COLUMNS, _MOST_SEARCHED_COLUMNS = 600, 30
#: The others ask for test rows or for inference, of which a trial has no use.
_KEPT_OPTIONS = ("estimator", "seed", "shuffle", "weights", "counts", "missing")


@struct(eq=False)
class Trial:
    change: Change
    fitted: Fitted
    before: HeldOutError
    after: HeldOutError
    #: Whether it wins only by missing a wild row less badly, as a log does with a mistyped one.
    masks_wild_rows: bool = False

    @property
    def gain(self) -> float:
        return 1 - self.after.overall / self.before.overall

    @cached_property
    def symptoms(self) -> set[str]:
        """The codes of what the changed model's residuals still show."""
        assert self.fitted.evidence is not None
        found = [*residual_findings(self.fitted.evidence), self.fitted.unequal_variance]
        codes = {finding.code for finding in found if finding}
        return codes | {"wild_rows"} if len(wild_rows(self.fitted.evidence)) else codes

    @property
    def helps(self) -> bool:
        luck = self.after.gap_error(self.before)
        if luck is None or self.masks_wild_rows or not self.gain >= LEAST_GAIN:
            return False
        assert self.before.by_block is not None
        gains = self.before.by_block - self.after.by_block
        # One wild fold swamps the standard error, even of a change that wins in every fold.
        always = len(gains) >= 5 and (gains > 0).all()
        return bool(always or gains.mean() > LEAST_STANDARD_ERRORS * luck)


class Trials:
    """Changes of one fit, on the same rows and folds. Its test rows take no part."""

    def __init__(self, fitted: Fitted, evidence: Evidence) -> None:
        self._fitted, self._evidence = fitted, evidence
        self._tried: dict[Change, Trial | None] = {}

    def of(self, change: Change) -> Trial | None:
        """None if the changed model cannot be fitted and scored, or would take too long."""
        if change not in self._tried:
            self._tried[change] = self._trial(change)
        return self._tried[change]

    def _trial(self, change: Change) -> Trial | None:
        model, estimator = self._fitted.model, self._fitted.model.estimator
        searches = estimator.is_tuned or estimator.chooses_terms or estimator.needs_rows
        if model.layout.width > (_MOST_SEARCHED_COLUMNS if searches else _MOST_COLUMNS):
            return None
        try:
            fits = self._unchanged, self._changed(self._source, change)
            before, after = held_out_errors(fits, own_units=True)
        except RectaError:
            return None
        if not 0 < before.overall < np.inf:
            return None
        trial = Trial(change, fits[1], before, after)
        if trial.helps and len(wild := reduce(np.intersect1d, map(_wild_positions, fits))):
            return replace(trial, masks_wild_rows=not self._gains_without(wild, change))
        return trial

    def _gains_without(self, positions: np.ndarray, change: Change) -> bool:
        source, formula = self._source.without(positions), self._fitted.model.design.formula
        try:
            fits = self._fit(source, formula, self._options), self._changed(source, change)
            before, after = held_out_errors(fits, own_units=True)
        except RectaError:
            return False
        return Trial(change, fits[1], before, after).helps

    @cached_property
    def _unchanged(self) -> Fitted:
        fitted = self._fitted
        is_alike = self._options.folds == fitted.model.options.folds and fitted.cv
        if is_alike and self._source.estimated_rows() == fitted.rows.used:
            return fitted
        return self._fit(self._source, fitted.model.design.formula, self._options)

    def _changed(self, source: Source, change: Change) -> Fitted:
        formula, options = change.formula(self._fitted.model.design.formula), self._options
        if change.method:
            # The penalty is chosen once. Choosing it again in each fold costs ten times as much.
            options = options.changed(method=change.method)
            alpha = self._fit(source, formula, options.changed(folds=0)).model.estimate.alpha
            options = options.changed(alpha=alpha)
        return self._fit(source, formula, options)

    def _fit(self, source: Source, formula: str, options: FitOptions) -> Fitted:
        parsed = Formula(formula, max_length=float("inf"))
        return fit_model(Job(source), parsed, options, scheme=self._scheme)

    @cached_property
    def _options(self) -> FitOptions:
        options = self._fitted.model.options
        scheme = self._scheme or Scheme(options.time or options.split_by, *options.cluster[:1])
        # Leave-one-out would repeat every trial for each row.
        folds = options.folds if 0 < (options.folds or 0) <= 100 else None
        kept = {name: getattr(options, name) for name in _KEPT_OPTIONS}
        clusters = (scheme.cluster,) if scheme.cluster else ()
        return FitOptions(**kept, folds=folds, time=scheme.time, cluster=clusters)

    @cached_property
    def _scheme(self) -> Scheme | None:
        assert self._fitted.kept is not None
        folds = self._fitted.kept.dataset.reader.folds
        if isinstance(folds, TimeFolds):
            return Scheme(time=folds.column)
        if isinstance(folds, ClusterFolds):
            return Scheme(cluster=folds.column)
        return Scheme() if folds else None

    @cached_property
    def _source(self) -> _SampleSource:
        assert self._fitted.kept is not None
        places, frame = self._evidence.typical, self._evidence.rows.frame
        most = _MOST_HELD_ROWS if self._fitted.model.estimator.needs_rows else _MOST_ROWS
        if len(places) > most:
            places = np.sort(np.random.default_rng(0).choice(places, most, replace=False))
        own, others = self._fitted.model.design.formats, self._fitted.kept.dataset.source.formats
        return _SampleSource(frame[places], {n: own.get(n) or others[n] for n in frame.columns})


def _wild_positions(fitted: Fitted) -> np.ndarray:
    assert fitted.evidence is not None
    return fitted.evidence.rows.position[wild_rows(fitted.evidence)]


class _SampleSource(Source):
    """Rows that have been read already, with the formats that their table had."""

    def __init__(self, frame: pl.DataFrame, formats: Mapping[str, ColumnFormat]) -> None:
        self._frame, self._formats = frame, formats

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self._formats

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        yield Batch(self._frame[self._checked(columns)], counted_from(1))

    def estimated_rows(self) -> int:
        return self._frame.height

    def without(self, positions: np.ndarray) -> _SampleSource:
        kept = np.delete(np.arange(self._frame.height), positions)
        return _SampleSource(self._frame[kept], self._formats)
