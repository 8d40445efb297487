"""For each term as a whole: its type II F test, and its variance inflation."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from recta.core.distributions import f_tail
from recta.inference.large_terms import added_by, large_terms, log_inflation
from recta.inference.wald import MOST_ROBUST_DF, wald_f, wald_norm
from recta.model.model import Model
from recta.model.results import defined, squared
from recta.solvers.levels import least_squares_of
from recta.solvers.ols import LeastSquares, norms
from recta.vcov.covariance import CLASSICAL, Covariance


@dataclass(frozen=True)
class TermTest:
    df: int
    sum_of_squares: float | None
    f_statistic: float | None
    p_value: float | None


def places(model: Model, term: int) -> np.ndarray:
    """A term's coefficients, among all of them."""
    return np.array(model.layout.spans[term], int) + model.design.intercept


def about_the_mean(model: Model) -> LeastSquares:
    """The model's least squares, with an intercept if a category's levels stand in for one."""
    if model.design.intercept or all(model.design.terms[i].numbers for i in model.layout.terms):
        return model.least_squares
    assert model.sums is not None
    return least_squares_of(model.sums.summary)


def relations(model: Model) -> dict[int, np.ndarray]:
    """For each redundant coefficient, the combination of the others that gives its column."""
    fit = model.least_squares
    return {place: fit.relation(place) for place in np.flatnonzero(~fit.estimable).tolist()}


def term_tests(model: Model, covariance: Covariance | None) -> dict[int, TermTest]:
    """Each term, added to all the others but the interactions that contain it (Fox 2016)."""
    terms = {i: model.design.terms[i] for i in model.layout.terms}
    crossed = [i for i, term in terms.items() if len(term.factors) > 1]
    ties, large = relations(model), {*large_terms(model)}
    tests = {}
    for i, term in terms.items():
        higher = [j for j in crossed if term.key < terms[j].key]
        if large.isdisjoint([i, *higher]):
            tested, given = _contrasts(model, i, higher, ties)
            df, contrasts = len(tested), np.concatenate([given, tested])
            values = contrasts @ np.nan_to_num(model.estimates)
            root = contrasts @ model.least_squares.coefficient_case_root
            norm = wald_norm(values, root, df) if df else math.nan
        else:
            df, norm = added_by(model, i, higher)
            norm = norm if df else math.nan
        if covariance and covariance.kind == CLASSICAL:
            f = (norm / model.residual_sd) ** 2 / df if df and model.residual_sd > 0 else math.nan
        elif sum(len(model.layout.spans[j]) for j in (i, *higher)) > MOST_ROBUST_DF:
            f = math.nan
        else:
            f = wald_f(model, covariance, *_contrasts(model, i, higher, ties))
        p_value = f_tail(f, df, covariance.df if covariance else 0)
        tests[i] = TermTest(df, squared(norm), defined(f), defined(p_value))
    return tests


def _contrasts(
    model: Model, term: int, higher: list[int], ties: dict[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The combinations that a term's test is of, and those that it is given."""
    given, tested = _testable(model, higher, ties), _testable(model, [*higher, term], ties)
    if len(given):
        _, sizes, axes = np.linalg.svd(tested - tested @ given.T @ given, full_matrices=False)
        tested = axes[sizes > 0.5]
    units = _units(model)
    return tested * units, given * units


def _units(model: Model) -> np.ndarray:
    return np.nan_to_num(1 / model.least_squares.unit_errors)


def _testable(model: Model, terms: list[int], ties: dict[int, np.ndarray]) -> np.ndarray:
    """Orthonormal rows: the combinations of these terms' scaled coefficients that only they supply.

    Without them, a redundant column of another term comes back and stands in for some.
    """
    fit = model.least_squares
    inside = np.zeros(fit.size, bool)
    for term in terms:
        inside[places(model, term)] = True
    kept = np.flatnonzero(inside & fit.estimable)
    stand_ins = [tie[kept] for place, tie in ties.items() if not inside[place] and tie[kept].any()]
    basis = np.eye(len(kept))
    if stand_ins:
        scaled = np.array(stand_ins) * _units(model)[kept]
        _, sizes, axes = np.linalg.svd(scaled / norms(scaled)[:, None])
        basis = axes[np.count_nonzero(sizes > 1e-8) :]
    rows = np.zeros((len(basis), fit.size))
    rows[:, kept] = basis
    return rows


def inflation(model: Model) -> dict[int, tuple[float | None, float | None]]:
    """Each term's generalised VIF (Fox and Monette 1992), and its df-th root, which reads as a VIF.

    It is the determinant of the term's own scatter times that of its coefficients' covariance.
    """
    fit = about_the_mean(model)
    intercept = fit.has_intercept
    summary = fit.summary
    large, spans = large_terms(model), model.layout.spans
    small = np.array([j for i in spans if i not in large for j in spans[i]], int)
    others = summary.select(small) if large else summary
    scatter = others.centred() if intercept else others.products.high[1:, 1:]
    factors: dict[int, tuple[float | None, float | None]] = {}
    for term in model.layout.terms:
        kept = np.array(model.layout.spans[term], int) + intercept
        kept = kept[fit.estimable[kept]]
        if not len(kept):
            factors[term] = None, None
            continue
        columns = kept - intercept
        if term in large:
            log_factor, df = log_inflation(fit, columns)
        else:
            root = np.ldexp(fit.case_root[kept], summary.exponent[columns, None])
            at = np.searchsorted(small, columns)
            logs = np.linalg.slogdet([scatter[at[:, None], at], root @ root.T])[1]
            log_factor, df = logs.sum(), len(kept)
        log_factor = max(log_factor, 0.0)
        whole = math.exp(log_factor) if log_factor < 700 else None
        factors[term] = whole, defined(math.exp(min(log_factor / df, 700)))
    return factors
