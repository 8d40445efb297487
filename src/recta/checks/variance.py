"""Whether the errors are larger for some rows than for others."""

from __future__ import annotations

import numpy as np

from recta.core.distributions import f_tail
from recta.design.matrix import shifted
from recta.model.evidence import FALSE_ALARM, Evidence
from recta.model.results import Finding, note, warning
from recta.structs import struct
from recta.vcov.cluster_totals import cluster_codes

LEAST_ROWS, LEAST_DF = 10, 5
MOST_COLUMNS = 60
#: The ratio of the typical errors of two groups of rows that counts as unequal.
LEAST_RATIO = 1.4

#: For each term's label, and under None for the fitted values: a number for each row.
ByTerm = dict[str | None, np.ndarray]


@struct
class Levene:
    statistic: float
    p_value: float
    ratio: float  #: of the greatest mean to the least
    share: float  #: of the variance that lies between the groups, beyond luck


def levene(
    sizes: np.ndarray, codes: np.ndarray, clusters: np.ndarray | None = None
) -> Levene | None:
    """The analysis of variance of the errors' sizes between groups. Rows may come in `clusters`."""
    sizes = sizes / np.abs(sizes).max(initial=1e-300)
    counts, sums = np.bincount(codes), np.bincount(codes, sizes)
    means, groups = sums / np.maximum(counts, 1), int(np.count_nonzero(counts))
    # The ratio of two small groups is mostly luck, so only the larger ones set it.
    compared = means[counts >= max(5, len(sizes) / max(25, 2 * groups))]
    if len(compared) < 2 or groups >= len(sizes):
        return None
    between, total = counts @ np.square(means - sizes.mean()), np.square(sizes - sizes.mean()).sum()
    within = max(total - between, 1e-300) / (len(sizes) - groups)
    statistic, df = between / (groups - 1) / within, len(sizes) - groups
    if clusters is not None:
        statistic /= design_effect(sizes - means[codes], clusters, codes)
        df = min(df, max(int(clusters.max()) - groups + 2, 1))
    # The p-value costs more than all the rest, and is of no interest where it is large.
    p_value = float(f_tail(statistic, groups - 1, df)) if statistic > 1 + 2 / groups**0.5 else 1.0
    ratio = float(compared.max() / compared.min()) if compared.min() > 0 else np.inf
    return Levene(statistic, p_value, ratio, (between - (groups - 1) * within) / (total or 1.0))


def design_effect(
    deviations: np.ndarray, clusters: np.ndarray | None, groups: np.ndarray | None = None
) -> float:
    """How many rows are worth one independent row, for each group's mean (Rao and Scott 1981)."""
    if clusters is None or not deviations.any():
        return 1.0
    if groups is not None:
        clusters = np.unique(clusters * (int(groups.max()) + 1) + groups, return_inverse=True)[1]
    sums = np.bincount(clusters, deviations)
    return max(float(sums @ sums / (deviations @ deviations)), 1.0)


def clusters_at(evidence: Evidence, places: np.ndarray) -> np.ndarray | None:
    """Each row's cluster, by the column that has the fewest."""
    columns = (evidence.rows.frame[name][places] for name in evidence.model.options.cluster)
    return min(map(cluster_codes, columns), key=np.max, default=None)


def unequal_variance(evidence: Evidence) -> Finding | None:
    """Levene's test across the fifths of each column, and across the levels of each category."""
    if (checked := checked_residuals(evidence)) is None:
        return None
    model, (places, residuals) = evidence.model, checked
    groupings: ByTerm = {
        name: bands(values, 5) for name, values in leading_columns(evidence, places).items()
    }
    for part, cells in evidence.rows.encoded.cells.items():
        term = model.design.terms[model.design.parts[part].term]
        if term.is_simple and len(cells.levels) <= min(20, len(places) / 5):
            groupings[term.label] = cells.codes[places]
    sizes, clusters = np.abs(residuals), clusters_at(evidence, places)
    tests = ((name, levene(sizes, codes, clusters)) for name, codes in groupings.items())
    found = [
        (name, test)
        for name, test in tests
        if test
        and LEAST_RATIO <= test.ratio < np.inf
        and test.p_value * len(groupings) < FALSE_ALARM
    ]
    if not found:
        return None
    name, test = max(found, key=lambda candidate: candidate[1].statistic)
    speak = warning if model.has_classical_errors else note
    return speak("unequal_variance", term=name, ratio=test.ratio, p_value=test.p_value)


def checked_residuals(evidence: Evidence) -> tuple[np.ndarray, np.ndarray] | None:
    """The places and the centred, standardised residuals of a fair sample, if it can tell much."""
    standardised = evidence.figures.standardised
    places = evidence.observations[~np.isnan(standardised[evidence.observations])]
    if not evidence.has_errors or len(places) < LEAST_ROWS or evidence.model.residual_df < LEAST_DF:
        return None
    residuals = standardised[places] - standardised[places].mean()
    return (places, residuals) if residuals.any() else None


def leading_columns(evidence: Evidence, places: np.ndarray) -> ByTerm:
    """The numeric terms that weigh most, and under None the fitted values."""
    model, dense = evidence.model, evidence.rows.encoded.dense
    layout, solution = model.layout, model.solution
    weight = np.abs(solution.slopes) * model.profile.spread[:-1]
    terms = [
        j
        for j, c in enumerate(layout.columns)
        if not c.levels and model.design.terms[c.term].is_simple
    ]
    terms.sort(key=lambda j: -weight[j])
    columns: ByTerm = {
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
    layout, solution = model.layout, model.solution
    if model.estimator.is_penalised and 2 * layout.width > model.n:
        # Each fitted value is then largely the row's own target, and so follows its residual.
        held_out = evidence.figures.actual - evidence.held_out_residuals
        return np.nan_to_num(held_out, nan=0.0)
    return layout.matrix(evidence.rows.encoded, solution.origin) @ solution.slopes


def bands(values: np.ndarray, count: int) -> np.ndarray:
    """Each row's band, from the lowest values up. Bands are of equal size, as far as ties allow."""
    some = np.sort(values[:: 1 + len(values) // 5000])
    edges = some[np.arange(1, count) * len(some) // count]
    bands = np.zeros(len(values), np.int8)
    for edge in edges:
        bands += values > edge if edge == some[0] else values >= edge
    return bands
