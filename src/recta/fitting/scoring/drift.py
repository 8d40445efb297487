"""Have the predictors changed? A warning needs a change that is both large and beyond luck."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recta.core.distributions import f_tail
from recta.design.levels import MISSING_LEVEL
from recta.fitting.fitted import Fitted
from recta.fitting.scoring.baseline import Baseline, time_column
from recta.fitting.scoring.moments import Distribution, chance_of_as_many, most_likely_share
from recta.fitting.scoring.totals import Totals
from recta.model.results import Finding, note, warning
from recta.model.unseen import is_averaged, keeps_number

#: The chance of any warning by luck, which the columns share.
_FALSE_ALARM = 0.01
_LEAST_ROWS = 5
#: The least changes that matter: of a mean in SDs, of a spread as a ratio, and of shares of rows.
_LEAST_SHIFT, _LEAST_RATIO, _LEAST_SHARE = 0.15, 1.25, 0.1
_NAMED_LEVELS = 20


def drift(fitted: Fitted, baseline: Baseline, totals: Totals) -> Iterator[Finding]:
    model, repeats = fitted.model, totals.repeats_of_a_row
    alpha = _FALSE_ALARM / max(2 * len(model.layout.predictors), 1)
    for name, old in baseline.columns.items():
        if found := _moved(name, old, totals.columns[name], repeats, alpha):
            yield found
    is_series = time_column(model, fitted.cv) is not None
    # Rows that come in clusters bring their levels in clusters too.
    rows_for_one = repeats * (model.profile.rows / model.clusters if model.clusters else 1.0)
    for category, rows in model.level_rows.items():
        if (column := category.column) is None or column not in totals.levels:
            continue
        if totals.new_rows[column]:
            found = _new_levels(column, rows, totals, rows_for_one, alpha)
            fate = {
                "averaged": is_averaged(model, category),
                "as_number": keeps_number(model, category),
            }
            yield replace(found, evidence={**found.evidence, **fate})
        if found := _mixed(column, rows, totals.levels[column], rows_for_one, alpha):
            # A few periods of a series cannot have all of its months.
            yield note(found.code, **found.evidence) if is_series else found
    for column, lacking in totals.missing.items():
        before = _missing_share(fitted, column)
        usual = most_likely_share(before, fitted.rows.read)
        share = lacking / totals.read
        if share > before + _LEAST_SHARE and chance_of_as_many(lacking, totals.read, usual) < alpha:
            yield warning("more_gaps", column=column, share=share, training_share=before)


def _moved(
    name: str, old: Distribution, new: Distribution, repeats: float, alpha: float
) -> Finding | None:
    if new.n / repeats < _LEAST_ROWS:
        return None
    measure = "tamed" if "tamed" in old.moments else "plain"
    before, after = old.moments[measure], new.moments[measure]
    is_far = abs(after.mean - before.mean) > _LEAST_SHIFT * before.sd
    if is_far and old.chance(new, measure, repeats) < alpha:
        return warning(
            "drift", column=name, mean=new.mean, training_mean=old.mean, training_sd=old.sd
        )
    is_unlike = max(new.sd, old.sd) > _LEAST_RATIO * min(new.sd, old.sd)
    if is_unlike and old.chance(new, "size", repeats) < alpha:
        before, after = old.moments["size"], new.moments["size"]
        if abs(after.mean - before.mean) > _LEAST_SHIFT * before.sd:
            return warning("spread_drift", column=name, sd=new.sd, training_sd=old.sd)
    return None


def _new_levels(
    column: str, training: Counter[str], totals: Totals, rows_for_one: float, alpha: float
) -> Finding:
    """Levels met once tell how often a fresh row has one never met (Good 1953)."""
    rows, n = totals.new_rows[column], training.total()
    whole = rows + totals.levels[column].total()
    lone = sum(count for count in training.values() if count <= rows_for_one) / n
    usual = most_likely_share(lone, n / rows_for_one)
    is_many = chance_of_as_many(rows / rows_for_one, whole / rows_for_one, usual) < alpha
    levels = [level for level, _ in totals.new_levels[column].most_common(_NAMED_LEVELS)]
    return (warning if is_many else note)(
        "new_levels", column=column, levels=levels, rows=round(rows), share=rows / whole
    )


def _mixed(
    column: str, training: Counter[str], later: Counter[str], rows_for_one: float, alpha: float
) -> Finding | None:
    """Pearson's χ² on the two sets of counts, with the scarce levels as one."""
    names = list(training)
    counts = np.array([[one[name] for name in names] for one in (training, later)]) / rows_for_one
    sizes = counts.sum(axis=1, keepdims=True)
    if sizes.min() < _LEAST_ROWS:
        return None
    shares = counts / sizes
    is_scarce = counts.sum(axis=0) * sizes.min() / sizes.sum() < 5
    counts = np.column_stack([counts[:, ~is_scarce], counts[:, is_scarce].sum(axis=1)])
    expected = sizes * counts.sum(axis=0) / sizes.sum()
    if (df := np.count_nonzero(expected[0]) - 1) < 1:
        return None
    statistic = (np.square(counts - expected) / np.maximum(expected, 2)).sum()
    moved = np.abs(np.diff(counts / sizes, axis=0)).sum() / 2
    if moved <= _LEAST_SHARE or f_tail(statistic / df, df, sizes.sum()) >= alpha:
        return None
    at = int(np.abs(shares[1] - shares[0]).argmax())
    before, after = shares[:, at].tolist()
    return warning("mix_drift", column=column, level=names[at], share=after, training_share=before)


def _missing_share(fitted: Fitted, column: str) -> float:
    """Of the training table's rows, whether they were dropped or filled."""
    model = fitted.model
    if model.design.fill is None:
        return fitted.rows.missing.get(column, 0) / fitted.rows.read
    for category, rows in model.level_rows.items():
        if category.column == column:
            return rows[MISSING_LEVEL] / rows.total()
    span = model.layout.spans.get(model.design.indicator(column))
    return float(np.clip(model.profile.mean[span[0]], 0, 1)) if span else 0.0
