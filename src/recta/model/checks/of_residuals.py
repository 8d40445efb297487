"""Findings from the residuals of the training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from recta.core.distributions import f_tail, t_critical
from recta.design.arithmetic import numbers
from recta.design.design import level_name
from recta.design.layout import shifted
from recta.model.checks.evidence import Evidence
from recta.model.results import Finding, defined, note, warning

#: The chance that each check speaks up by luck. One that tries many columns shares it among them.
FALSE_ALARM = 0.005
LEAST_ROWS = 12
MOST_COLUMNS = 60
NAMED_ROWS = 10


def residual_findings(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.model.residual_sd > 0:
        return
    yield from _influence(evidence)
    places = evidence.typical[~np.isnan(evidence.figures.standardised[evidence.typical])]
    residuals = evidence.figures.standardised[places]
    # Residuals at the rounding of the stored target have no shape worth reporting.
    floor = 1e-12 * np.abs(evidence.figures.actual).max()
    if len(places) < LEAST_ROWS or np.abs(evidence.figures.residual[places]).max() <= floor:
        return
    if not (residuals := residuals - residuals.mean()).any():
        return
    columns = _columns(evidence, places)
    yield from _curvature(columns, residuals)
    yield from _unequal_variance(evidence, places, columns, residuals)
    yield from _heavy_tails(residuals)
    yield from _autocorrelation(evidence, places, residuals)
    yield from _coverage(evidence, places)


def _columns(evidence: Evidence, places: np.ndarray) -> dict[str | None, np.ndarray]:
    """The numeric terms that weigh most, and under None the fitted values."""
    model, dense = evidence.model, evidence.rows.encoded.dense
    layout, solution = model.layout, model.trained.solution
    weight = np.abs(solution.slopes) * model.summary.spread()[:-1]
    terms = [i for i in layout.terms if i in dense and model.design.terms[i].is_simple]
    terms.sort(key=lambda i: -weight[layout.place[i, ()]])
    columns: dict[str | None, np.ndarray] = {
        model.design.terms[i].label: shifted(dense[i][places], solution.origin[layout.place[i, ()]])
        for i in terms[:MOST_COLUMNS]
    }
    if layout.width > 1 or not terms:
        columns[None] = evidence.figures.fitted[places]
    return {name: values for name, values in columns.items() if np.ptp(values)}


def _curvature(columns: dict[str | None, np.ndarray], residuals: np.ndarray) -> Iterator[Finding]:
    """A score test of each column's square and cube, robust to unequal variance."""
    n, found = len(residuals), []
    for name, values in columns.items():
        values = values - values.mean()
        values /= np.abs(values).max()
        # A long tail would leave the test to a few rows.
        low, high = np.quantile(values[:: 1 + n // 2000], [0.01, 0.99])
        inner = (np.clip(values, low, high) - (low + high) / 2) / (high - low or 1.0)
        powers = np.array([inner * inner, inner * inner * inner])
        powers -= powers.mean(axis=1, keepdims=True)
        powers -= np.outer(powers @ values / (values @ values), values)
        sizes, axes = np.linalg.eigh(powers @ powers.T)
        if not (real := sizes > 1e-9 * n).any():
            continue
        powers = (axes[:, real] / np.sqrt(sizes[real])).T @ powers
        scores = powers * residuals
        total = scores.sum(axis=1)
        if (share := total @ total / (residuals @ residuals)) > 0.02:
            statistic = total @ np.linalg.pinv(scores @ scores.T) @ total
            p_value = float(f_tail(statistic / len(total), len(total), 1e9))
            if p_value * len(columns) < FALSE_ALARM:
                found.append((name is not None, float(share), p_value, name))
    if found:
        _, share, p_value, name = max(found)
        yield warning("curvature", term=name, share=share, p_value=p_value)


def _fifths(values: np.ndarray) -> np.ndarray:
    edges = np.quantile(values[:: 1 + len(values) // 5000], [0.2, 0.4, 0.6, 0.8])
    return sum(((values > edge).view(np.int8) for edge in edges), np.zeros(len(values), np.int8))


def _unequal_variance(
    evidence: Evidence,
    places: np.ndarray,
    columns: dict[str | None, np.ndarray],
    residuals: np.ndarray,
) -> Iterator[Finding]:
    """Levene's test across the fifths of each column, and across the levels of each category."""
    model = evidence.model
    groupings = {name: _fifths(values) for name, values in columns.items()}
    for i, cells in evidence.rows.encoded.cells.items():
        if model.design.terms[i].is_simple and len(cells.levels) <= 20:
            groupings[model.design.terms[i].label] = cells.codes[places]
    sizes, found = np.abs(residuals), []
    for name, codes in groupings.items():
        counts, sums = np.bincount(codes), np.bincount(codes, sizes)
        means = sums / np.maximum(counts, 1)
        # The ratio of two small groups is mostly luck, so only the larger ones set it.
        compared = means[counts >= max(5, len(sizes) / 25)]
        if len(compared) < 2 or compared.max() < 1.5 * compared.min() or not compared.min():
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


def _heavy_tails(residuals: np.ndarray) -> Iterator[Finding]:
    squares = np.square(residuals)
    excess = float(np.square(squares).mean() / squares.mean() ** 2 - 3)
    if excess > max(1.0, 4.5 * math.sqrt(24 / len(residuals))):
        beyond = float(np.mean(squares > 9 * squares.mean()))
        yield warning("heavy_tails", excess_kurtosis=excess, beyond_three_sd=beyond)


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


def _coverage(evidence: Evidence, places: np.ndarray) -> Iterator[Finding]:
    """How often a row falls inside the prediction interval made without it, by fifths."""
    model, figures = evidence.model, evidence.figures[places]
    level, margins = model.options.level, model.facts.margins
    if model.options.is_plain:
        missed = np.abs(figures.studentised) > t_critical(level, model.residual_df - 1)
    elif margins is not None:
        low, high = (np.interp(level, margins[0], side) for side in margins[1:])
        residuals = evidence.scaled_held_out_residuals[places]
        missed = (residuals < low) | (residuals > high)
    else:
        return
    fifth = _fifths(figures.fitted)
    counts, misses = np.bincount(fifth), np.bincount(fifth, missed)
    worst = int(np.argmax(misses / np.maximum(counts, 1)))
    n, k = int(counts[worst]), int(misses[worst])
    if k / n > 1 - level + 0.05:
        # The binomial tail P(K ≥ k), by its identity with the F distribution.
        p_value = float(f_tail(k * level / ((n - k + 1) * (1 - level)), 2 * (n - k + 1), 2 * k))
        if p_value * 5 < FALSE_ALARM:
            low, high = np.quantile(figures.fitted[fifth == worst], [0, 1]).tolist()
            yield warning(
                "interval_coverage",
                level=level,
                coverage=1 - k / n,
                fitted_from=low,
                fitted_to=high,
            )


def _influence(evidence: Evidence) -> Iterator[Finding]:
    model, figures = evidence.model, evidence.figures
    if len(exact := np.flatnonzero(figures.leverage == 1)):
        sandwich, names = model.facts.sandwich, model.layout.names
        terms = [names[place] for place in sandwich.unsupported] if sandwich else []
        rows = _named(evidence, exact[:NAMED_ROWS])
        yield (warning if terms else note)(
            "full_leverage", rows=rows, count=len(exact), terms=terms
        )
    if model.residual_df < 3:
        return
    cooks, size = np.nan_to_num(figures.cooks_distance), np.abs(np.nan_to_num(figures.studentised))
    notable = cooks > 0.5
    if (suspects := (cooks > 0.05) & (size > 3.5)).any():
        notable |= suspects & (size > t_critical(1 - FALSE_ALARM / model.n, model.residual_df - 1))
    if notable.any():
        worst = np.argsort(-cooks * notable, kind="stable")[: min(notable.sum(), NAMED_ROWS)]
        rows = _named(evidence, worst)
        yield warning("influential_rows", rows=rows, count=int(notable.sum()))


def _named(evidence: Evidence, places: np.ndarray) -> list[dict[str, Any]]:
    """Where some rows are, how far they pull, and a few of their values to know them by."""
    design, rows = evidence.model.design, evidence.rows
    shown = dict.fromkeys(
        [*design.predictors(evidence.model.layout.terms)[:2], *design.target.columns]
    )
    return [
        origin
        | {"cooks_distance": defined(evidence.figures.cooks_distance[place])}
        | {"values": {name: _plain(rows.frame[name][place]) for name in shown}}
        for origin, place in zip(rows.origin(places).to_dicts(), places.tolist(), strict=True)
    ]


def _plain(value: object) -> object:
    if isinstance(value, float):
        return defined(value)
    return value if value is None or isinstance(value, int | str) else level_name(value)
