"""Findings that need no rows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from recta.errors import folded
from recta.inference.anova import inflation, relations
from recta.model.model import Model
from recta.model.results import (
    CrossScores,
    Finding,
    OriginalScores,
    RowReport,
    TestScores,
    explained,
    note,
    warning,
)

INFLATION_LIMIT = 10
#: A level is rare below a fifth of the average level's rows, kept within these bounds.
RARE_ROWS = 5, 10
MOST_ROWS_LOST = 0.10


def summary_findings(model: Model) -> Iterator[Finding]:
    if not model.estimator.is_penalised:
        yield from _redundant(model)
        yield from _collinear(model)
    yield from _levels(model)
    for code, evidence in model.estimator.notes(model.estimate).items():
        yield note(code, **evidence)


def lost_row_findings(model: Model, rows: RowReport) -> Iterator[Finding]:
    lost = rows.dropped - rows.zero_weight - rows.singletons
    if lost > MOST_ROWS_LOST * rows.read:
        worst = sorted(rows.missing, key=lambda column: -rows.missing[column])
        design = model.design
        fillable = worst[0] not in (*design.target.columns, *design.absorbed_columns)
        yield warning(
            "rows_lost",
            lost=lost,
            share=lost / rows.read,
            columns=worst,
            fillable=fillable and not design.endogenous,
        )


def score_findings(
    model: Model, rows: RowReport, held_out: CrossScores | TestScores | None, has_wild_row: bool
) -> Iterator[Finding]:
    yield from lost_row_findings(model, rows)
    if held_out is None or held_out.r2 is None or not model.profile.residual_norm:
        return
    if model.estimator.is_off_centre:
        return  # it misses the mean on purpose
    train_rmse = model.profile.residual_norm / math.sqrt(model.profile.weight)
    train_r2 = explained(model.profile.residual_norm, float(model.profile.spread[-1])) or 0.0
    # With few rows even a sound model does worse on new ones, and a small test set is noisy.
    allowed = 1.05 + 25 / model.n
    if isinstance(held_out, TestScores):
        allowed += 2 / math.sqrt(held_out.n)
    # With few terms for the rows, a wild row is the cause, and dropping terms is no cure.
    excused = has_wild_row and model.solution.df < 0.1 * model.n
    if held_out.rmse > allowed * train_rmse and not excused:
        yield warning(
            "overfitting",
            train_r2=train_r2,
            held_out_r2=held_out.r2,
            train_rmse=train_rmse,
            held_out_rmse=held_out.rmse,
        )


def gain_findings(
    model: Model, scores: CrossScores | TestScores | OriginalScores | None
) -> Iterator[Finding]:
    """`scores` are in the target's own units, where those are known."""
    if scores is None or model.estimator.is_off_centre or not model.profile.residual_norm:
        return
    if scores.rmse >= scores.baseline_rmse and model.layout.width:
        yield note("no_gain", rmse=scores.rmse, baseline_rmse=scores.baseline_rmse)


def _redundant(model: Model) -> Iterator[Finding]:
    names = model.layout.names
    for place, tie in relations(model).items():
        relation = {names[other]: float(tie[other]) for other in np.flatnonzero(tie)}
        yield note("redundant", term=names[place], relation=relation)


def _collinear(model: Model) -> Iterator[Finding]:
    every = {i: model.design.terms[i] for i in model.layout.terms}
    terms = {i: term for i, term in every.items() if not term.marks_gaps}
    if len(terms) < 2:
        return
    # A power or an interaction resembles its own margins by construction, and that does no harm.
    uses = Counter(name for term in terms.values() for name in term.columns)
    factors = {
        terms[i].label: factor
        for i, (_, factor) in inflation(model).items()
        if i in terms
        and factor
        and factor > INFLATION_LIMIT
        and all(uses[name] == 1 for name in terms[i].columns)
    }
    if factors:
        worst = sorted(factors, key=lambda label: -factors[label])
        yield warning("collinearity", terms=worst, vif=factors[worst[0]])


def _levels(model: Model) -> Iterator[Finding]:
    rare: dict[str, int] = {}
    for category, levels in model.layout.categories.items():
        if category.is_penalised:
            continue
        limit = min(max(model.n / len(levels) / 5, min(RARE_ROWS[0], 0.05 * model.n)), RARE_ROWS[1])
        rare |= {
            f"{category.label}[{level}]": n
            for level, n in model.level_rows[category].items()
            if n < limit
        }
    if rare:
        fewest = sorted(rare, key=rare.__getitem__)
        limit = next(limit for limit in RARE_ROWS if rare[fewest[-1]] < limit)
        yield warning("rare_levels", levels=fewest, fewer_than=limit)
    for factor, names in model.layout.levels.items():
        spellings: dict[str, list[str]] = {}
        for name in names:
            bare = folded(name).removesuffix(".0").rstrip(".,;")
            spellings.setdefault(" ".join(bare.split()), []).append(name)
        if alike := next((group for group in spellings.values() if len(group) > 1), None):
            yield warning("similar_levels", column=factor.label, levels=alike)
