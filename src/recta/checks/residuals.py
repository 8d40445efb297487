"""Findings from the residuals of the training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from recta.checks.evidence import FALSE_ALARM, Evidence
from recta.checks.influence import influential
from recta.core.distributions import f_tail, t_critical
from recta.design.arithmetic import numbers
from recta.design.matrix import shifted
from recta.fitting.options import PENALISED
from recta.model.results import Finding, defined, note, warning
from recta.model.target_scale import own_units
from recta.passes.splits import scrambled

LEAST_ROWS = 10
MOST_COLUMNS = 60
#: The share of the residual variance that a curve must explain.
LEAST_BEND = 0.02
#: A bend of that size is plain to see in half this many rows, so more would only cost time.
_CURVE_ROWS = 20_000
#: The ratio of the typical errors of two groups of rows that counts as unequal.
LEAST_RATIO = 1.4
#: How far below its level an interval's coverage must fall.
LEAST_SHORTFALL = 0.05

#: For each term's label, and under None for the fitted values: a number for each row.
Columns = dict[str | None, np.ndarray]


def residual_findings(evidence: Evidence) -> Iterator[Finding]:
    standardised = evidence.figures.standardised
    places = evidence.observations[~np.isnan(standardised[evidence.observations])]
    if not evidence.has_errors or len(places) < LEAST_ROWS or evidence.model.residual_df < 5:
        return
    if not (residuals := standardised[places] - standardised[places].mean()).any():
        return
    columns = _columns(evidence, places)
    fifths = {name: _bands(values, 5) for name, values in columns.items()}
    yield from _curvature(columns, residuals, evidence.model.residual_df)
    yield from _unequal_variance(evidence, places, fifths, residuals)
    yield from _heavy_tails(evidence, residuals)
    if not evidence.model.options.counts:  # a table of frequencies has lost its order
        yield from _autocorrelation(evidence, places, residuals)
    yield from _coverage(evidence, places, fifths, residuals)


def _columns(evidence: Evidence, places: np.ndarray) -> Columns:
    """The numeric terms that weigh most, and under None the fitted values."""
    model, dense = evidence.model, evidence.rows.encoded.dense
    layout, solution = model.layout, model.trained.solution
    weight = np.abs(solution.slopes) * model.summary.spread()[:-1]
    terms = [
        j
        for j, c in enumerate(layout.columns)
        if not c.levels and model.design.terms[c.term].is_simple
    ]
    terms.sort(key=lambda j: -weight[j])
    columns: Columns = {
        model.design.terms[layout.columns[j].term].label: shifted(
            dense[layout.columns[j].part][places], solution.origin[j]
        )
        for j in terms[:MOST_COLUMNS]
    }
    if layout.width > 1 or not terms:
        columns[None] = _fitted(evidence)[places]
    return {name: values for name, values in columns.items() if np.ptp(values)}


def _fitted(evidence: Evidence) -> np.ndarray:
    """Up to a constant. The target less the residual would tell equal values apart by rounding."""
    model = evidence.model
    layout, solution = model.layout, model.trained.solution
    if model.options.method in PENALISED and 2 * layout.width > model.n:
        # Each fitted value is then largely the row's own target, and so follows its residual.
        held_out = evidence.figures.actual - evidence.held_out_residuals
        return np.nan_to_num(held_out, nan=0.0)
    return layout.matrix(evidence.rows.encoded, solution.origin) @ solution.slopes


def _bands(values: np.ndarray, count: int) -> np.ndarray:
    """Each row's band, from the lowest values up. Bands are of equal size, as far as ties allow."""
    some = np.sort(values[:: 1 + len(values) // 5000])
    edges = some[np.arange(1, count) * len(some) // count]
    bands = np.zeros(len(values), np.int8)
    for edge in edges:
        bands += values > edge if edge == some[0] else values >= edge
    return bands


def _curvature(columns: Columns, residuals: np.ndarray, df: float) -> Iterator[Finding]:
    """A term is blamed before the fitted values, and a simple bend before waves."""
    found, step = [], 1 + len(residuals) // _CURVE_ROWS
    some = np.flatnonzero(scrambled(np.arange(len(residuals)), 0) % step == 0)
    residuals = residuals[some]
    for name, values in columns.items():
        if not (np.ptp(values := values[some]) and residuals.any()):
            continue
        values -= values.mean()
        values /= np.abs(values).max()
        tests = {True: _bend(values, residuals, df), False: _waves(values, residuals)}
        for bends, (share, p_value) in tests.items():
            if p_value * len(columns) < FALSE_ALARM:
                found.append((name is not None, bends, share, p_value, name))
    if found:
        _, bends, share, p_value, name = max(found)
        yield warning("curvature", term=name, share=share, p_value=p_value, waves=not bends)


def _bend(values: np.ndarray, residuals: np.ndarray, df: float) -> tuple[float, float]:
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
        statistic = total @ np.linalg.pinv(scores @ scores.T) @ total
        return float(f_tail(statistic / len(total), len(total), df))

    by_score = p_value(residuals, 1e9)
    if share < 0.5:
        return share, by_score
    # The score statistic cannot exceed the rows, so a small table needs Wald's, with HC3 errors.
    leverage = 1 / n + values * values / (values @ values) + np.square(powers).sum(axis=0)
    left = (residuals - total @ powers) / np.maximum(1 - leverage, 1e-9)
    return share, min(by_score, p_value(left, df - len(total)))


def _waves(values: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """The same for the means of narrow bands, which follow what a cubic cannot."""
    if len(values) < 100:
        return 0.0, 1.0
    # A penalty leaves some slope in the residuals on purpose.
    residuals = residuals - values * (values @ residuals / (values @ values))
    bands = _bands(values, 12)
    counts, sums, squares = (np.bincount(bands, of) for of in (None, residuals, residuals**2))
    used = squares > 0
    if (df := used.sum() - 1) < 3:
        return 0.0, 1.0
    share = float((sums[used] ** 2 / counts[used]).sum() / squares.sum() - df / len(values))
    if share <= 2 * LEAST_BEND:
        return share, 1.0
    return share, float(f_tail((sums[used] ** 2 / squares[used]).sum() / df, df, 1e9))


def _unequal_variance(
    evidence: Evidence, places: np.ndarray, fifths: Columns, residuals: np.ndarray
) -> Iterator[Finding]:
    """Levene's test across the fifths of each column, and across the levels of each category."""
    model, groupings = evidence.model, fifths.copy()
    for part, cells in evidence.rows.encoded.cells.items():
        term = model.design.terms[model.design.parts[part].term]
        if term.is_simple and len(cells.levels) <= min(20, len(places) / 5):
            groupings[term.label] = cells.codes[places]
    sizes, found = np.abs(residuals), []
    for name, codes in groupings.items():
        counts, sums = np.bincount(codes), np.bincount(codes, sizes)
        means = sums / np.maximum(counts, 1)
        # The ratio of two small groups is mostly luck, so only the larger ones set it.
        compared = means[counts >= max(5, len(sizes) / 25)]
        if len(compared) < 2 or compared.max() < LEAST_RATIO * compared.min() or not compared.min():
            continue
        groups = np.count_nonzero(counts)
        between = counts @ np.square(means - sizes.mean())
        within = max(np.square(sizes - sizes.mean()).sum() - between, 1e-300)
        statistic = between / (groups - 1) / (within / (len(sizes) - groups))
        p_value = float(f_tail(statistic, groups - 1, len(sizes) - groups))
        if p_value * len(groupings) < FALSE_ALARM:
            found.append((statistic, float(compared.max() / compared.min()), p_value, name))
    if found:
        _, ratio, p_value, name = max(found, key=lambda candidate: candidate[0])
        speak = warning if model.options.is_plain and not model.options.is_robust else note
        yield speak("unequal_variance", term=name, ratio=ratio, p_value=p_value)


def _heavy_tails(evidence: Evidence, residuals: np.ndarray) -> Iterator[Finding]:
    excess = _excess_kurtosis(residuals)
    if excess <= max(1.0, 4.5 * math.sqrt(24 / len(residuals))):
        return
    others = np.delete(residuals, np.abs(residuals).argmax())
    if len(influential(evidence)) and _excess_kurtosis(others) < 0.5:
        return  # one row is the whole tail, and it is named
    # The SD that the middle rows imply, since the tail inflates the usual one.
    sizes = np.abs(residuals - np.median(residuals))
    sd = np.median(sizes) / 0.6745 or residuals.std()
    yield warning(
        "heavy_tails", excess_kurtosis=excess, beyond_three_sd=float(np.mean(sizes > 3 * sd))
    )


def _excess_kurtosis(values: np.ndarray) -> float:
    squares = np.square(values - values.mean())
    return float(np.square(squares / squares.mean()).mean() - 3) if squares.any() else 0.0


def _autocorrelation(
    evidence: Evidence, places: np.ndarray, residuals: np.ndarray
) -> Iterator[Finding]:
    """Between neighbours in the table and, if all its rows are here, in the order of a date."""
    model, rows = evidence.model, evidence.rows
    steps = np.diff(evidence.figures.actual[places])
    orders: dict[str | None, tuple[np.ndarray, np.ndarray]] = {}
    if (steps > 0).any() and (steps < 0).any():  # sorting by the target sorts the residuals too
        first = np.flatnonzero(np.diff(rows.position[places]) == 1)
        orders[None] = first, first + 1
    if evidence.sample.complete:
        dates = [name for name, format in model.design.formats.items() if format.kind == "date"]
        for column in list(filter(None, [model.options.split_by, *dates]))[:2]:
            order = np.argsort(numbers(rows.frame[column])[places], kind="stable")
            orders[column] = order[:-1], order[1:]
    for name, (first, second) in orders.items():
        if len(first) >= LEAST_ROWS:
            r = float(np.mean(residuals[first] * residuals[second]) / np.mean(np.square(residuals)))
            p_value = math.erfc(abs(r) * math.sqrt(len(first) / 2))
            if abs(r) > 0.2 and p_value * len(orders) < FALSE_ALARM:
                speak = note if model.options.cluster else warning
                yield speak("autocorrelation", correlation=r, p_value=p_value, order=name)
                return


def _coverage(
    evidence: Evidence, places: np.ndarray, fifths: Columns, residuals: np.ndarray
) -> Iterator[Finding]:
    """How often a row falls inside the prediction interval made without it, by fifths."""
    model, level = evidence.model, evidence.model.options.level
    if (missed := _outside_interval(evidence, places)) is None:
        return
    if None not in fifths:
        fifths = {None: _bands(_fitted(evidence)[places], 5)}
    squares, found = np.square(residuals), []
    for name, fifth in fifths.items():
        counts, misses = np.bincount(fifth), np.bincount(fifth, missed)
        worst = int(np.argmax(misses / np.maximum(counts, 1)))
        n, k = int(counts[worst]), int(misses[worst])
        if k < 4 or k / n <= 1 - level + LEAST_SHORTFALL or n == len(places):
            continue
        # The binomial tail P(K ≥ k), by its identity with the F distribution.
        by_misses = f_tail(k * level / ((n - k + 1) * (1 - level)), 2 * (n - k + 1), 2 * k)
        # Misses are few, so the size of all the errors there is often the better witness.
        inside = fifth == worst
        ratio = squares[inside].mean() / max(squares[~inside].mean(), 1e-100)
        by_size = f_tail(ratio, n, len(places) - n)
        if min(by_misses, 10 * by_size) * 5 * len(fifths) < FALSE_ALARM:
            found.append((name is None, k / n, name, inside))
    if found:
        _, share, name, inside = max(found, key=lambda candidate: candidate[:2])
        fitted = own_units(model.design.target, evidence.figures.fitted[places[inside]])
        band = fifths[name][inside][0]
        yield warning(
            "interval_coverage",
            level=level,
            coverage=1 - share,
            fitted_from=defined(fitted.min()),
            fitted_to=defined(fitted.max()),
            term=name,
            quantiles=[float(np.mean(fifths[name] < band)), float(np.mean(fifths[name] <= band))],
        )


def _outside_interval(evidence: Evidence, places: np.ndarray) -> np.ndarray | None:
    model, level = evidence.model, evidence.model.options.level
    if model.options.is_plain:
        limit = t_critical(level, model.residual_df - 1)
        return np.abs(evidence.figures.studentised[places]) > limit
    if (margins := model.facts.margins) is None:
        return None
    low, high = (np.interp(level, margins[0], side) for side in margins[1:])
    residuals = evidence.scaled_held_out_residuals[places]
    return (residuals < low) | (residuals > high)
