"""Findings from the residuals of the training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recta.checks.influence import influential
from recta.checks.times import times_of
from recta.checks.variance import (
    LEAST_ROWS,
    ByTerm,
    bands,
    checked_residuals,
    clusters_at,
    design_effect,
    leading_columns,
)
from recta.checks.wild import wild_rows
from recta.core.distributions import f_tail
from recta.design.arithmetic import numbers
from recta.model.evidence import FALSE_ALARM, Evidence
from recta.model.results import Finding, note, warning
from recta.passes.splits import scrambled

#: The share of the residual variance that a curve must explain.
LEAST_BEND = 0.02
#: A bend of that size is plain to see in half this many rows, so more would only cost time.
_CURVE_ROWS = 20_000


def residual_findings(evidence: Evidence) -> Iterator[Finding]:
    if (checked := checked_residuals(evidence)) is None:
        return
    places, residuals = checked
    columns, clusters = leading_columns(evidence, places), clusters_at(evidence, places)
    df = evidence.model.residual_df
    for finding in _curvature(columns, residuals, df, clusters):
        is_wild = len(suspects := wild_rows(evidence)) > 0
        kept = ~np.isin(places, suspects if is_wild else influential(evidence)[:1])
        if kept.all():
            yield finding
            continue
        rest = {name: values[kept] for name, values in columns.items() if np.ptp(values[kept])}
        left = _levelled(rest, residuals[kept]) if is_wild else residuals[kept]
        among = None if clusters is None else clusters[kept]
        other = next(_curvature(rest, left, df - np.count_nonzero(~kept), among), None)
        if other:
            is_same = other.evidence["term"] == finding.evidence["term"]
            yield other if is_wild and not is_same else finding
        elif not is_wild:  # a row that merely pulls may be the sound end of a true curve
            yield replace(finding, evidence={**finding.evidence, "cause": "influential_rows"})
    yield from _heavy_tails(evidence, residuals, clusters)
    if not evidence.model.design.are_counts:  # a table of frequencies has lost its order
        yield from _autocorrelation(evidence, places, residuals, clusters)


def _levelled(columns: ByTerm, residuals: np.ndarray) -> np.ndarray:
    """Without the tilt that wild rows gave the line."""
    left = residuals - residuals.mean()
    if columns:
        lines = np.array([(one - one.mean()) / np.ptp(one) for one in columns.values()])
        left -= np.linalg.lstsq(lines @ lines.T, lines @ left)[0] @ lines
    is_rounding = np.abs(left).max() < 1e-9 * np.abs(residuals).max()
    return np.zeros_like(left) if is_rounding else left


def _curvature(
    columns: ByTerm, residuals: np.ndarray, df: float, clusters: np.ndarray | None
) -> Iterator[Finding]:
    """A term is blamed before the fitted values, and a simple bend before waves."""
    found, step = [], 1 + len(residuals) // _CURVE_ROWS
    some = np.flatnonzero(scrambled(np.arange(len(residuals)), 0) % step == 0)
    residuals, clusters = residuals[some], None if clusters is None else clusters[some]
    for name, values in columns.items():
        if not (np.ptp(values := values[some]) and residuals.any()):
            continue
        values -= values.mean()
        values /= np.abs(values).max()
        tests = {
            True: _bend(values, residuals, df, clusters),
            False: _waves(values, residuals, clusters),
        }
        for bends, (share, p_value) in tests.items():
            if p_value * len(columns) < FALSE_ALARM:
                found.append((name is not None, bends, share, p_value, name))
    if found:
        _, bends, share, p_value, name = max(found)
        yield warning("curvature", term=name, share=share, p_value=p_value, waves=not bends)


def _bend(
    values: np.ndarray, residuals: np.ndarray, df: float, clusters: np.ndarray | None
) -> tuple[float, float]:
    """What a square and a cube explain, and their p-value, robust to unequal variance."""
    n = len(values)
    # A long tail would leave the test to a few rows.
    some = np.sort(values[:: 1 + n // 2000])
    low, high = some[len(some) // 100], some[-1 - len(some) // 100]
    inner = (np.clip(values, low, high) - (low + high) / 2) / (high - low or 1.0)
    powers = np.array([inner * inner, inner * inner * inner])
    powers -= powers.mean(axis=1, keepdims=True)
    powers -= np.outer(powers @ values / (values @ values), values)
    sizes, axes = np.linalg.eigh(powers @ powers.T)
    real = sizes > 1e-9 * n
    powers = (axes[:, real] / np.sqrt(sizes[real])).T @ powers
    total = powers @ residuals
    if (share := float(total @ total / (residuals @ residuals))) <= LEAST_BEND:
        return share, 1.0

    def p_value(errors: np.ndarray, df: float) -> float:
        scores = powers * errors
        if clusters is not None:
            scores = np.array([np.bincount(clusters, row) for row in scores])
        statistic = total @ np.linalg.pinv(scores @ scores.T) @ total
        return float(f_tail(statistic / len(total), len(total), df))

    by_score = p_value(residuals, 1e9)
    if share < 0.5 or clusters is not None:
        return share, by_score
    # The score statistic cannot exceed the rows, so a small table needs Wald's, with HC3 errors.
    leverage = 1 / n + values * values / (values @ values) + np.square(powers).sum(axis=0)
    left = (residuals - total @ powers) / np.maximum(1 - leverage, 1e-9)
    return share, min(by_score, p_value(left, df - len(total)))


def _waves(
    values: np.ndarray, residuals: np.ndarray, clusters: np.ndarray | None
) -> tuple[float, float]:
    """The same for the means of narrow bands, which follow what a cubic cannot."""
    if len(values) < 100:
        return 0.0, 1.0
    # A penalty leaves some slope in the residuals on purpose.
    residuals = residuals - values * (values @ residuals / (values @ values))
    twelfths = bands(values, 12)
    counts, sums, squares = (np.bincount(twelfths, of) for of in (None, residuals, residuals**2))
    used = squares > 0
    if (df := used.sum() - 1) < 3:
        return 0.0, 1.0
    share = float((sums[used] ** 2 / counts[used]).sum() / squares.sum() - df / len(values))
    if share <= 2 * LEAST_BEND:
        return share, 1.0
    statistic = (sums[used] ** 2 / squares[used]).sum() / df
    return share, float(f_tail(statistic / design_effect(residuals, clusters, twelfths), df, 1e9))


def _heavy_tails(
    evidence: Evidence, residuals: np.ndarray, clusters: np.ndarray | None
) -> Iterator[Finding]:
    excess = _excess_kurtosis(residuals)
    rows = len(residuals) / design_effect(residuals, clusters)
    if excess <= max(1.0, 4.5 * math.sqrt(24 / rows)):
        return
    others = np.delete(residuals, np.abs(residuals).argmax())
    is_named = len(influential(evidence)) or len(wild_rows(evidence))
    if is_named and _excess_kurtosis(others) < 0.5:
        return  # one row is the whole tail, and it is named
    # The SD that the middle rows imply, since the tail inflates the usual one.
    sizes = np.abs(residuals - np.median(residuals))
    sd = np.median(sizes) / 0.6745 or residuals.std()
    speak = note if evidence.model.estimator.resists_outliers else warning
    yield speak(
        "heavy_tails", excess_kurtosis=excess, beyond_three_sd=float(np.mean(sizes > 3 * sd))
    )


def _excess_kurtosis(values: np.ndarray) -> float:
    squares = np.square(values - values.mean())
    return float(np.square(squares / squares.mean()).mean() - 3) if squares.any() else 0.0


def _autocorrelation(
    evidence: Evidence, places: np.ndarray, residuals: np.ndarray, clusters: np.ndarray | None
) -> Iterator[Finding]:
    """Between neighbours in the table and, if all its rows are here, in the order of a date.

    The errors of one cluster may be correlated in any way, so only other neighbours count.
    """
    model, rows = evidence.model, evidence.rows
    steps = np.diff(evidence.figures.actual[places])
    orders: dict[str | None, tuple[np.ndarray, np.ndarray]] = {}
    if (steps > 0).any() and (steps < 0).any():  # sorting by the target sorts the residuals too
        first = np.flatnonzero(np.diff(rows.position[places]) == 1)
        orders[None] = first, first + 1
    for column in times_of(model) if evidence.sample.complete else ():
        moments = numbers(rows.frame[column])[places]
        order = np.argsort(moments, kind="stable")
        if np.diff(moments[order]).all():  # one row for each moment says more than the table does
            orders = {column: (order[:-1], order[1:])} | orders
        elif rows.frame[column].dtype.is_temporal():
            orders[column] = order[:-1], order[1:]
    for name, (first, second) in orders.items():
        if clusters is not None:
            apart = clusters[first] != clusters[second]
            first, second = first[apart], second[apart]
        if len(first) >= LEAST_ROWS:
            r = float(np.mean(residuals[first] * residuals[second]) / np.mean(np.square(residuals)))
            p_value = math.erfc(abs(r) * math.sqrt(len(first) / 2))
            if abs(r) > 0.2 and p_value * len(orders) < FALSE_ALARM:
                is_allowed_for = clusters is not None or bool(
                    model.covariance and model.covariance.lags is not None
                )
                speak = note if is_allowed_for else warning
                # Newey and West's errors need one row for each moment.
                is_series = not any(
                    rows.frame[one].is_duplicated().any()
                    for one in filter(None, [name or model.options.time])
                )
                yield speak(
                    "autocorrelation",
                    correlation=r,
                    p_value=p_value,
                    order=name,
                    is_series=is_series,
                )
                return
