"""A model's errors on new rows beside those that validation promised, and the verdict."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from recta.core.threads import core_count
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job, Origin
from recta.fitting.scoring.baseline import ROUNDING, Baseline, baseline_from_sums
from recta.fitting.scoring.drift import drift
from recta.fitting.scoring.moments import chance_of_as_many, most_likely_share
from recta.fitting.scoring.totals import Scorer, Totals, merged
from recta.model.results import Finding, defined, explained, note, warning

#: The chance that each test of the errors speaks up by luck. A bias, the usual ill, gets more.
_FALSE_ALARM, _FALSE_BIAS = 0.003, 0.008
#: Untamed means are trusted from so many rows on.
_MANY_ROWS = 30
#: A bias matters beyond this share of the target's mean, kept between these shares of the error.
_LEAST_BIAS_OF_MEAN, _LEAST_BIAS = 0.05, (0.04, 0.1)
_LEAST_GROWTH = 1.1
_LEAST_LOST_COVERAGE = 0.03
#: Without a test to back them, errors this much larger leave the verdict open, as few rows do.
_DOUBTFUL_GROWTH, _FEW_ROWS = 1.3, 10

Verdict = Literal["holds", "stale", "unclear"]


@dataclass(frozen=True)
class Figures:
    """In the target's own units. The bias is the mean of prediction less actual."""

    rmse: float | None
    mae: float | None
    bias: float | None
    r2: float | None
    coverage: float | None


@dataclass(frozen=True, eq=False)
class Scored:
    fitted: Fitted
    origin: Origin
    n: int
    unscored: int
    without_target: int
    mean: float  #: of the actual values
    found: Figures
    promised: Figures
    #: False where the promise is an estimate from the training rows.
    was_validated: bool
    verdict: Verdict
    findings: list[Finding]
    sample: pl.DataFrame


def score_model(fitted: Fitted, job: Job) -> Scored:
    model = fitted.model
    baseline = fitted.baseline or baseline_from_sums(model, fitted.cv)
    ends = model.target_scale.own_units(
        np.array([model.profile.minimum[-1], model.profile.maximum[-1]])
    )
    threads = 1 if job.engine else job.threads or core_count()
    scorer = Scorer(fitted.predictor(), baseline, defined(np.abs(ends).max()) or 1.0, threads)
    parts = job.engine.in_order(job.source, scorer.totals) if job.engine else None
    totals = merged([*parts]) if parts else scorer.totals(job.source)
    if totals is None or totals.without_target == totals.read:
        raise RectaError(
            "No row has a value of {target!r}, so there is nothing to score. "
            "`recta predict` takes such rows.",
            target=model.target_scale.label,
        )
    found, promised = _found(totals, scorer.unit), _promised(fitted, baseline, totals)
    mean = totals.figures["actual"].mean * scorer.unit
    findings = [*_staleness(fitted, baseline, totals, found, promised, mean)]
    verdict: Verdict = "stale" if findings else "holds"
    if not findings and _is_doubtful(baseline, totals, found, promised):
        verdict = "unclear"
    findings += sorted(drift(fitted, baseline, totals), key=lambda one: one.severity != "warning")
    origin = job.origin()
    if origin.fingerprints and {*origin.fingerprints} <= {*fitted.origin.fingerprints}:
        findings.append(note("training_rows"))
    return Scored(
        fitted,
        origin,
        totals.scored,
        totals.read - totals.scored,
        totals.without_target,
        mean,
        found,
        promised,
        fitted.held_out is not None,
        verdict,
        findings,
        totals.sample.drop("key").sort("row"),
    )


def _found(totals: Totals, unit: float) -> Figures:
    if not totals.scored:
        return Figures(None, None, None, None, None)
    actual, error, absolute, outside = (
        totals.figures[name] for name in ("actual", "error", "absolute", "outside")
    )
    sizes = (defined(value * unit) for value in (error.rms, absolute.mean, error.mean))
    r2 = explained(error.rms, actual.sd) if actual.sd > 1e-15 * abs(actual.mean) else None
    return Figures(*sizes, r2, 1 - outside.mean if outside.n else None)  # type: ignore[call-arg]


def _promised(fitted: Fitted, baseline: Baseline, totals: Totals) -> Figures:
    """The very figures that the fit printed, unless those gave each row its weight."""
    model, held_out, errors = fitted.model, fitted.held_out, baseline.errors
    coverage = model.options.level if totals.figures["outside"].n else None
    rmse, r2 = baseline.rmse, None
    if model.design.are_counts or model.profile.has_equal_weights:
        if original := fitted.original:
            rmse, r2 = original.rmse, explained(original.rmse, original.baseline_rmse)
        elif held_out and not model.target_scale.is_transformed:
            rmse, r2 = held_out.rmse, held_out.r2
        elif errors and not model.target_scale.is_transformed:
            rmse = math.hypot(errors.mean, errors.sd)
    mae = fitted.test.mae if fitted.test and rmse == fitted.test.rmse else baseline.mae
    return Figures(rmse, mae, baseline.bias, r2, coverage)


def _staleness(
    fitted: Fitted,
    baseline: Baseline,
    totals: Totals,
    found: Figures,
    promised: Figures,
    mean: float,
) -> Iterator[Finding]:
    """Each sign must be both large and beyond the luck of the two samples."""
    old, new, repeats = baseline.errors, totals.errors, totals.repeats_of_a_row
    if found.rmse is None or found.bias is None or totals.figures["error"].rms <= ROUNDING:
        return

    def is_beyond_luck(tamed: str, raw: str, alpha: float) -> bool:
        assert old and new
        trusts_raw = new.n / repeats >= _MANY_ROWS or (tamed not in old.moments and new.n >= 5)
        chances = [old.chance(new, name, repeats) for name in (tamed, raw)[: 1 + trusts_raw]]
        return min(chances) < alpha

    if old and new and new.n:
        excess = abs(found.bias) - max(math.copysign(1, found.bias) * (promised.bias or 0), 0)
        low, high = (share * found.rmse for share in _LEAST_BIAS)
        least = min(max(_LEAST_BIAS_OF_MEAN * abs(mean), low), high)
        turn = -1 if fitted.model.target_scale.is_decreasing else 1
        agrees = (new.mean - old.mean) * turn * found.bias > 0
        if excess > least and agrees and is_beyond_luck("tamed", "plain", _FALSE_BIAS):
            share = abs(found.bias / mean) if abs(mean) > found.rmse / 10 else None
            yield warning("biased", bias=found.bias, share=share)
        growth = _growth(baseline, totals, found, promised)
        if (
            growth > _LEAST_GROWTH
            and new.moments["square"].mean > _LEAST_GROWTH**2 * old.moments["square"].mean
            and is_beyond_luck("size", "square", 2 * _FALSE_ALARM)
        ):
            yield warning("larger_errors", ratio=defined(growth))
    if found.coverage is not None and promised.coverage is not None:
        effect = old.design_effect if old else 1.0
        taught = old.n if old else max(fitted.model.residual_df, 1.0)
        missed = 1 - promised.coverage
        usual = max(most_likely_share(missed, taught), missed + _LEAST_LOST_COVERAGE)
        outside = totals.figures["outside"].worth(effect * repeats)
        if chance_of_as_many(outside.mean * outside.n, outside.n, usual) < _FALSE_ALARM:
            yield warning("low_coverage", coverage=found.coverage, level=promised.coverage)


def _growth(baseline: Baseline, totals: Totals, found: Figures, promised: Figures) -> float:
    """The error over the promised one: in the target's own units, if that is known."""
    if promised.rmse and found.rmse:
        return found.rmse / promised.rmse
    if not (baseline.errors and totals.errors):
        return math.nan
    before, after = (one.moments["square"].mean for one in (baseline.errors, totals.errors))
    return math.sqrt(after / before) if before else math.inf if after else 1.0


def _is_doubtful(baseline: Baseline, totals: Totals, found: Figures, promised: Figures) -> bool:
    if totals.scored < _FEW_ROWS or baseline.errors is None:
        return True
    is_exact = totals.figures["error"].rms <= ROUNDING
    return not (is_exact or _growth(baseline, totals, found, promised) <= _DOUBTFUL_GROWTH)
