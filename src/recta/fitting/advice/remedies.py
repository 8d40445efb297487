"""The changes that might cure each finding, the simplest first."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from recta.design.arithmetic import numbers
from recta.design.syntax import quoted
from recta.design.terms import Term
from recta.fitting.advice.changes import Change
from recta.fitting.fitted import Fitted
from recta.model.evidence import Evidence

#: A number with no more values than this, such as an hour, may do better as a category.
_FEW_VALUES = 31
#: A category is tried only if its levels have so many rows, on average.
_ROWS_A_LEVEL = 5
#: Tuning a penalty for more columns than this would take longer than the fit that it advises.
_MOST_PENALISED = 200


def _logarithm(fitted: Fitted, evidence: Evidence, **_: Any) -> Iterator[Change]:
    target = fitted.model.design.target
    if target.column and min(fitted.model.profile.minimum[-1], evidence.figures.actual.min()) > 0:
        yield Change(target=f"log({target.source})")


def _own_units(fitted: Fitted, evidence: Evidence, **_: Any) -> Iterator[Change]:
    scale = fitted.model.target_scale
    if scale.bends and scale.own.kind == "name":
        yield Change(target=quoted(scale.own.value))


def _curves(
    fitted: Fitted, evidence: Evidence, term: str | None, waves: bool, **_: Any
) -> Iterator[Change]:
    if term is None:
        yield from _logarithm(fitted, evidence)
        yield from _interaction(fitted)
        return
    terms = fitted.model.design.terms
    base = next(one for one in terms if one.label == term)
    kin = [one for one in terms if one.builds_on(base)]
    if not waves:
        powers = (getattr(one.factors[0], "power", 1) for one in kin if len(one.factors) == 1)
        yield Change(added=f"{base.source}^{1 + max(powers, default=1)}")
    if kin or not base.column:
        return
    values = _distinct(evidence, base.column)
    # Later rows have values of time that no level would stand for.
    is_time = fitted.cv and fitted.cv.by == base.column
    if values <= min(_FEW_VALUES, fitted.model.n / _ROWS_A_LEVEL) and waves and not is_time:
        yield _as_category(base)
    elif values > (columns := 8 if waves else 4) and fitted.model.n > 10 * columns:
        yield Change(added=f"ns({base.source}, {columns})", removed=(base.source,))


def _interaction(fitted: Fitted) -> Iterator[Change]:
    """Of the two terms that matter most."""
    model, spans = fitted.model, fitted.model.layout.spans
    terms = {model.design.terms[i].label: i for i in spans if model.design.terms[i].is_simple}
    ranked = [terms[one.terms[0]] for one in fitted.importances if one.terms[0] in terms]
    if len(ranked) < 2 or len(spans[ranked[0]]) * len(spans[ranked[1]]) > _FEW_VALUES:
        return
    first, second = (model.design.terms[i] for i in ranked[:2])
    if Term(first.factors + second.factors) not in model.design.terms:
        yield Change(added=f"{first.source}:{second.source}")


def _seasons(
    fitted: Fitted, evidence: Evidence, column: str, cycle: str, **_: Any
) -> Iterator[Change]:
    name = quoted(column)
    if evidence.rows.frame[column].dtype.is_temporal():
        part = {"year": "month", "week": "weekday", "day": "hour"}[cycle]
        yield Change(added=f"{part}({name})")
        return
    waves = [f"{wave}({2 * k}*pi*{name})" for k in (1, 2) for wave in ("sin", "cos")]
    yield Change(added=" + ".join(waves[:2]))
    yield Change(added=" + ".join(waves))


def _levels(fitted: Fitted, evidence: Evidence, column: str, **_: Any) -> Iterator[Change]:
    terms = [term for term in fitted.model.design.terms if column in term.columns]
    if len(terms) == 1 and _distinct(evidence, column) <= len(evidence.rows) / _ROWS_A_LEVEL:
        yield _as_category(terms[0])


def _penalty(fitted: Fitted, evidence: Evidence, **_: Any) -> Iterator[Change]:
    if fitted.model.estimator.is_plain and 1 < fitted.model.layout.width <= _MOST_PENALISED:
        yield Change(method="lasso")


def _as_category(term: Term) -> Change:
    return Change(added=f"C({term.source})", removed=(term.source,))


def _distinct(evidence: Evidence, column: str) -> int:
    return len(np.unique(numbers(evidence.rows.frame[column])))


#: In the order in which they are tried. A finding that an earlier remedy cures needs none.
REMEDIES: dict[str, Callable[..., Iterator[Change]]] = {
    "seasonality": _seasons,
    "code_as_number": _levels,
    "skewed_target": _logarithm,
    "curvature": _curves,
    "overfitting": _penalty,
    "no_gain": _own_units,
}
