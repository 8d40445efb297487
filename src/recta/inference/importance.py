"""Which terms matter: standardised coefficients, and shares of the explained variance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import comb

import numpy as np

from recta.inference.anova import about_the_mean, places, relations
from recta.inference.contributions import contribution_products, is_penalised_away, with_own_lines
from recta.inference.large_terms import condensed
from recta.model.model import Model
from recta.solvers.ols import LeastSquares, norms

#: Two numeric terms this closely correlated are one piece of information.
REDUNDANT_CORRELATION = 0.99
_BUDGET = 4e8  #: multiplications


@dataclass(frozen=True)
class Importance:
    terms: list[str]  #: more than one where they are redundant, and so judged together
    share: float  #: of the variance that the model explains; the shares add up to 1


def standardised(model: Model) -> np.ndarray:
    """Each slope, in standard deviations of the target for one of its column."""
    spread = model.profile.spread
    slopes = model.estimates[model.design.intercept :]
    return slopes * spread[:-1] / spread[-1] if spread[-1] else slopes * np.nan


def importances(model: Model) -> list[Importance]:
    """From the largest share down. Empty if the model explains nothing."""
    slopes, spans = model.solution.slopes, model.layout.spans
    # A term that a penalty has removed explains nothing.
    terms = [
        i
        for i in spans
        if spans[i] and (slopes[spans[i]].any() or not model.estimator.is_penalised)
    ]
    if not terms or not model.solution.slopes.any():
        return []
    if model.design.penalised_terms:
        terms = [i for i in terms if not is_penalised_away(model, i)]
        if not terms:
            return []
        groups = with_own_lines(model, terms)
        shares = _shapley(
            *contribution_products(model, groups), np.arange(len(groups)), len(groups)
        )
    else:
        groups = _redundant_groups(model, terms)
        shares = _shapley(*_orthonormal_blocks(model, groups), len(groups))
    if not shares.sum() > 0:
        return []
    found = (
        Importance([model.design.terms[i].label for i in group], share)
        for group, share in zip(groups, (shares / shares.sum()).tolist(), strict=True)
    )
    return sorted(found, key=lambda importance: -importance.share)


def covariance_shares(model: Model, products: np.ndarray) -> list[Importance]:
    """For too many terms to try in turn: each one's covariance with the fitted values (Pratt 1987).

    `products` are those of the centred columns with the fitted values, in any unit.
    """
    layout = model.layout
    term_of = np.array([column.term for column in layout.columns])
    shares = np.maximum(np.bincount(term_of, products * model.solution.slopes), 0.0)
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    found = zip(order.tolist(), (shares[order] / shares.sum()).tolist(), strict=True)
    return [Importance([model.design.terms[i].label], share) for i, share in found]


def _is_wide(model: Model) -> bool:
    """Whether columns are redundant just because they outnumber the rows."""
    return model.layout.width >= model.profile.rows


def _redundant_groups(model: Model, terms: list[int]) -> list[list[int]]:
    layout, intercept = model.layout, model.design.intercept
    term_of = np.array([column.term for column in layout.columns])
    links = []
    for place, tie in ({} if _is_wide(model) else relations(model)).items():
        link = {term_of[place - intercept], *term_of[tie[intercept:] != 0]} & {*terms}
        # Categories that share one level, such as "no garage", are not thereby redundant.
        if (
            link
            and not model.least_squares.estimable[places(model, term_of[place - intercept])].any()
        ):
            links.append(link)
    single = [i for i in terms if len(layout.spans[i]) == 1 and model.design.terms[i].is_simple]
    if len(single) > 1:
        correlation = model.least_squares.summary.select(
            [layout.spans[i][0] for i in single]
        ).correlation()
        close = np.nonzero(np.triu(np.abs(correlation) > REDUNDANT_CORRELATION, 1))
        links += [{single[a], single[b]} for a, b in zip(*close, strict=True)]
    group_of = {i: {i} for i in terms}
    for link in links:
        joined = set().union(*(group_of[i] for i in link))
        group_of |= dict.fromkeys(joined, joined)
    return [sorted(map(int, group_of[i])) for i in terms if min(group_of[i]) == i]


def _orthonormal_blocks(
    model: Model, groups: list[list[int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The products of an orthonormal basis for each group, those with the target, and their owners.

    A power or an interaction stands for what it adds to its margins, whatever the origin of x.
    """
    fit, design = about_the_mean(model), model.design
    spans: Mapping[int, range] = model.layout.spans
    slopes = model.solution.slopes
    if model.layout.large_category:
        summary, spans, slopes = condensed(model)
        fit = LeastSquares(summary, intercept=fit.has_intercept)
    kept = np.flatnonzero(fit.estimable)
    size = norms(fit.root[kept])
    columns = np.zeros((fit.rank, fit.size))
    columns[:, kept] = np.linalg.inv(fit.root[kept] / size[:, None])
    first = int(fit.has_intercept)  # the first coordinate is the column of ones
    # Each column, shifted as the summary has it, in the coordinates of the orthonormal ones.
    columns[:, kept] /= size
    for place in np.flatnonzero(~fit.estimable).tolist():
        columns[:, place] = columns[:, kept] @ fit.relation(place)[kept]
    fitted = columns[:, first:] @ slopes
    columns /= np.where((sizes := norms(columns[first:].T)) > 0, sizes, 1.0)
    usable = (sizes > 0) & (fit.estimable | _is_wide(model))
    blocks = []
    for group in groups:
        compound = [design.terms[i] for i in group if not design.terms[i].is_simple]
        margins = [
            i
            for i in (model.layout.terms if compound else ())
            if i not in group and any(term.builds_on(design.terms[i]) for term in compound)
        ]
        before, own = (
            [first + j for i in terms for j in spans[i] if usable[first + j]]
            for terms in (margins, group)
        )
        blocks.append(np.linalg.qr(columns[first:, before + own])[0][:, len(before) :])
    basis = np.concatenate(blocks, axis=1)
    owners = np.repeat(np.arange(len(groups)), [block.shape[1] for block in blocks])
    target = fitted[first:] / norms(fitted[None, first:])
    return (
        basis.T @ basis + (1e-9 if _is_wide(model) else 1e-12) * np.eye(len(owners)),
        basis.T @ target,
        owners,
    )


def _shapley(gram: np.ndarray, cross: np.ndarray, owners: np.ndarray, groups: int) -> np.ndarray:
    """Each group's gain in R², averaged over orders of entry (Lindeman, Merenda, Gold 1980)."""
    cost = len(owners) ** 3
    if groups > 12 or 2**groups * cost > _BUDGET:
        return _over_some_orders(
            gram, cross, owners, groups, int(np.clip(3 * _BUDGET / cost, 1, 200))
        )
    subsets = np.arange(2**groups)
    inside = (subsets[:, None] >> owners & 1).astype(bool)
    grams = np.where(inside[:, :, None] & inside[:, None, :], gram, np.eye(len(owners)))
    crosses = cross * inside
    r2 = (crosses * np.linalg.solve(grams, crosses[..., None])[..., 0]).sum(axis=1)
    chance = np.array([1 / comb(groups - 1, size) for size in range(groups)])
    shares = np.zeros(groups)
    for group in range(groups):
        without = subsets[subsets >> group & 1 == 0]
        shares[group] = chance[np.bitwise_count(without)] @ (r2[without | 1 << group] - r2[without])
    return np.maximum(shares, 0.0)


def _over_some_orders(
    gram: np.ndarray, cross: np.ndarray, owners: np.ndarray, groups: int, draws: int
) -> np.ndarray:
    bordered = np.block([[gram, cross[:, None]], [cross[None], np.full((1, 1), 2.0)]])
    shares, random = np.zeros(groups), np.random.default_rng(0)
    for _ in range(draws):
        turn = random.permutation(groups)
        for direction in (1, -1):  # an order and its reverse cancel most of each other's luck
            order = np.append(np.argsort(direction * turn[owners], kind="stable"), len(owners))
            gains = np.square(np.linalg.cholesky(bordered.take(order, 0).take(order, 1))[-1, :-1])
            shares += np.bincount(owners[order[:-1]], gains, groups)
    return shares
