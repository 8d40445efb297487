"""The best subset of terms when one is a large category: each candidate is simply fitted."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations

from recta.core.summary import Summary
from recta.solvers.levels import least_squares_of
from recta.solvers.subsets import TIE, Criterion, Selection

#: The most terms of which every subset is tried.
_EXACT_TERMS: dict[Criterion, int] = {"bic": 6, "aic": 6, "cv": 4}


def select_by_refitting(
    summary: Summary,
    terms: Sequence[Sequence[int]],
    requires: Sequence[Sequence[int]],
    criterion: Criterion,
    *,
    n: float,
    intercept: bool,
    folds: Sequence[tuple[Summary, Summary]],
) -> Selection:
    """As `select_terms`. `folds` has the training rows and the held-out rows of each."""
    price = {"bic": math.log(n), "aic": 2.0, "cv": 0.0}[criterion] / n
    rounding = 1e-11 * float(summary.spread()[-1]) or 1.0
    most_df = n / 2 if least_squares_of(summary, intercept).rank >= n else math.inf

    @cache
    def score(chosen: frozenset[int]) -> float:
        if any(other not in chosen for term in chosen for other in requires[term]):
            return math.inf
        columns = [*(j for term in sorted(chosen) for j in terms[term]), summary.width - 1]
        fit = least_squares_of(summary.select(columns), intercept)
        errors = [
            least_squares_of(train.select(columns), intercept)
            .solution()
            .residual_norm(test.select(columns))
            for train, test in folds
        ]
        error = max(math.hypot(*errors) if folds else fit.residual_norm[0], rounding)
        found = 2 * math.log(error) + price * fit.rank + TIE * len(chosen)
        return found if fit.rank <= most_df else math.inf

    def best(subsets: Iterable[Iterable[int]]) -> frozenset[int]:
        return min(map(frozenset, subsets), key=score)

    every = range(len(terms))
    if len(terms) <= _EXACT_TERMS[criterion]:
        sizes = range(len(terms) + 1)
        return Selection(sorted(best(s for size in sizes for s in combinations(every, size))), True)
    chosen = best([(), every])
    while (better := best([chosen, *(chosen ^ {term} for term in every)])) != chosen:
        chosen = better
    return Selection(sorted(chosen), False)
