"""Findings about the target: a column that gives it away, or a skew that a log would cure."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recta.core.ols import LeastSquares
from recta.design.arithmetic import numbers
from recta.design.tally import Tally
from recta.errors import folded
from recta.model.checks.evidence import Evidence
from recta.model.results import Finding, warning

#: One column among several that explains this much alone is suspect.
LEAK_R2 = 0.98
#: So are two whose product, ratio, sum or difference leaves only this share of the variance.
LEAK_REMAINDER = 1e-3
_LEAK_ROWS = 2_000
_LEAK_COLUMNS = 300


def target_findings(evidence: Evidence) -> Iterator[Finding]:
    if len(evidence.typical) >= 5:
        yield from _leakage(evidence)
        yield from _skew(evidence)


def _leakage(evidence: Evidence) -> Iterator[Finding]:
    design = evidence.model.design
    predictors = design.predictors(evidence.model.layout.terms)
    names = [name for name in predictors if name in design.numeric_predictors][:_LEAK_COLUMNS]
    if len(predictors) < 2 or not names or len(design.target.columns) > 1:
        return
    target = design.target.columns[0]
    rows = evidence.typical[:: 1 + len(evidence.typical) // _LEAK_ROWS]
    table = np.array([numbers(evidence.rows.frame[name])[rows] for name in (*names, target)], float)
    table = table[:, ~np.isnan(table).any(axis=0)]
    if table.shape[1] < 5:
        return
    with np.errstate(all="ignore"):
        plain, logs = table / np.abs(table[-1]).max(), np.log(table)
        plain, logs = (values - values.mean(axis=1, keepdims=True) for values in (plain, logs))
        pairs = (plain, plain), (logs, logs), (plain, logs)
        alone = np.nan_to_num([_r2(columns[:-1], response[-1]) for columns, response in pairs]).max(
            0
        )
        # A handful of rows can line up by chance.
        if alone.max() > 1 - (1 - LEAK_R2) * min(1, table.shape[1] / 30) ** 2:
            yield warning("leakage", column=names[alone.argmax()], r2=min(float(alone.max()), 1.0))
            return
        for values in (logs, plain):
            if found := _pair_that_gives(values):
                first, second, remainder = found
                suspect, other = sorted(
                    (names[second], names[first]), key=lambda name: not _echoes(name, target)
                )
                yield warning("leakage", column=suspect, r2=1 - remainder, together_with=other)
                return


def _r2(columns: np.ndarray, response: np.ndarray) -> np.ndarray:
    columns = columns / np.abs(columns).max(axis=1, keepdims=True)
    return np.square(columns @ response) / np.square(columns).sum(axis=1) / (response @ response)


def _pair_that_gives(centred: np.ndarray) -> tuple[int, int, float] | None:
    """Two rows of which the last is the sum or the difference, and the variance that is left."""
    products = centred @ centred.T
    products /= products[-1, -1]
    own, cross, among = products.diagonal()[:-1], products[:-1, -1], products[:-1, :-1]
    for sign in (1, -1):
        left = 1 + own[:, None] + own - 2 * (cross[:, None] + sign * cross) + 2 * sign * among
        np.fill_diagonal(left, np.inf)
        left[~np.isfinite(left)] = np.inf
        first, second = sorted(np.unravel_index(left.argmin(), left.shape))
        if left.min() < LEAK_REMAINDER:
            return int(first), int(second), max(float(left.min()), 0.0)
    return None


def _echoes(name: str, target: str) -> bool:
    words = set(re.findall(r"[^\W_]+", folded(name)))
    return folded(target) in folded(name) or bool(words & {"per", "por", "unit", "rate", "ratio"})


def _skew(evidence: Evidence) -> Iterator[Finding]:
    """Compares the likelihood of the target with that of its log, as Box and Cox (1964) do."""
    model, n = evidence.model, len(evidence.typical)
    target = evidence.figures.actual[evidence.typical]
    if (
        not model.design.target.column
        or model.summary.minimum[-1] <= 0
        or not model.residual_sd > 0
    ):
        return
    centred = target / target.max() - (target / target.max()).mean()
    if not centred.any() or (skewness := np.mean(centred**3) / np.mean(centred**2) ** 1.5) < 0.5:
        return
    rows = evidence.rows.take(evidence.typical)
    residuals = []
    for response in (target, np.log(target)):
        if response is target and evidence.sample.complete and model.options.method == "ols":
            residuals.append(model.residual_length)
            continue
        tally = Tally.of(replace(rows.encoded, target=response), rows.weights, None)
        fit = LeastSquares(model.layout.summary(tally)[0], intercept=model.design.intercept)
        residuals.append(float(fit.residual_length[0]))
    gain = residuals[0] / max(
        residuals[1] * math.exp(np.log(target).mean()), 1e-6 * residuals[0], 1e-300
    )
    if gain > 1.05 and (n - model.trained.solution.df) * math.log(gain) > 5:
        column = model.design.target.label
        yield warning("skewed_target", column=column, skewness=float(skewness), gain=gain)
