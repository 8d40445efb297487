"""The subset of terms with the least BIC, AIC or cross-validated squared error.

BIC is n log RSS + df log n, and AIC is n log RSS + 2 df, where df is the rank of the model. A
stepwise search finds a good subset. Branch and bound (Furnival and Wilson 1974) then proves it the
best or finds a better one: no subset fits better than all the columns still open to it, each of
those either costs its degree of freedom or worsens the fit, and held-out error is never below the
residual sum of squares.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from recta.core.summary import Summary
from recta.core.threads import one_blas_thread
from recta.solvers.candidates import Candidates
from recta.structs import struct

Criterion = Literal["bic", "aic", "cv"]

#: The most terms that are searched exactly.
EXACT_TERMS: dict[Criterion, int] = {"bic": 30, "aic": 30, "cv": 15}
#: Terms with very many columns can exhaust this many cells of work; the answer is then not exact.
WORK_LIMIT = 150_000_000
BATCH_CELLS = 250_000
#: Each term adds this to the logarithm of the error, so that of equal models the smaller wins.
TIE = 1e-11


@struct
class Selection:
    terms: list[int]  #: ascending
    exact: bool  #: whether no subset is better, as opposed to no neighbouring one


def select_terms(
    summary: Summary,
    terms: Sequence[Sequence[int]],
    requires: Sequence[Sequence[int]],
    criterion: Criterion,
    *,
    n: float,
    intercept: bool = True,
    folds: Summary | None = None,
) -> Selection:
    """Choose among terms, each a list of columns, keeping with each the terms that it requires.

    n: the number of observations.
    folds: a stack that totals `summary`; needed for "cv".

    If all the terms together leave no residual, which every criterion would call perfect, a model
    may spend at most n/2 degrees of freedom.
    """
    if criterion == "cv" and folds is None:
        raise ValueError("selection by cross-validation needs folds")
    with one_blas_thread():
        are_few = len(terms) <= EXACT_TERMS[criterion]
        root, rank = Candidates.of(
            summary, intercept, folds if criterion == "cv" else None, are_few
        )
        price = {"bic": np.log(n), "aic": 2.0, "cv": 0.0}[criterion] / n
        search = _Search(root, terms, requires, price, n / 2 if rank >= n else np.inf)
        search.stepwise()
        exact = are_few and search.branch_and_bound()
    return Selection(sorted(search.chosen), exact)


class _Search:
    """The best subset so far, and the two ways to better it."""

    def __init__(
        self,
        root: Candidates,
        terms: Sequence[Sequence[int]],
        requires: Sequence[Sequence[int]],
        price: float,
        most_df: float,
    ) -> None:
        self._root, self._terms, self._price, self._most_df = root, terms, price, most_df
        self._needs = [_with_requirements(term, requires) for term in range(len(terms))]
        self.chosen: list[int] = []
        self._best = self._score(root, 0)[0]

    def stepwise(self) -> None:
        """Add the best term while one helps, drop the worst while that helps, and repeat."""
        while True:
            self._add_terms()
            before = len(self.chosen)
            while self._drop_term():
                pass
            if len(self.chosen) == before:
                return

    def branch_and_bound(self) -> bool:
        """Search every subset that could be better; False if the work ran out first."""
        # Deciding the strongest terms first makes the bounds bite early.
        order: list[int] = []
        for term in self.chosen + self._by_promise():
            order += sorted(self._needs[term] - set(order), key=lambda t: len(self._needs[t]))
        stack = [(0, self._root.keeping(self._columns(order)), np.zeros(1, np.int64))]
        work = 0
        while stack and order:
            depth, models, masks = stack.pop()
            if (work := work + models.cells) > WORK_LIMIT:
                return False
            term, width = order[depth], len(self._terms[order[depth]])
            needed = sum(1 << other for other in self._needs[term] - {term})
            allowed = masks & needed == needed
            taken, taken_masks = models[allowed].taking(width), masks[allowed] | 1 << term
            scores = self._score(taken, np.bitwise_count(taken_masks))
            if scores.min(initial=np.inf) < self._best - TIE / 2:
                self._best, mask = scores.min(), int(taken_masks[scores.argmin()])
                self.chosen = [other for other in order if mask >> other & 1]
            if depth + 1 == len(order):
                continue
            models, floor = taken.joined(models.skipping(width)).bounded()
            masks = np.concatenate([taken_masks, masks])
            # Each of these models has been scored, so a better one has at least one more df.
            df = models.df[:, None] + np.arange(1, models.width + 1)
            hopeful = (np.log(floor) + self._price * df < self._best) & (df <= self._most_df)
            hopeful = np.flatnonzero(hopeful.any(axis=1))
            step = max(BATCH_CELLS * len(masks) // models.cells, 1)
            parts = (hopeful[at : at + step] for at in range(0, len(hopeful), step))
            stack += [(depth + 1, models[part], masks[part]) for part in parts]
        return True

    def _score(self, models: Candidates, terms: np.ndarray | int) -> np.ndarray:
        score = np.log(models.error()) + self._price * models.df + TIE * terms
        return np.where(models.df <= self._most_df, score, np.inf)

    def _columns(self, terms: Sequence[int]) -> list[int]:
        return [column for term in terms for column in self._terms[term]]

    def _with(self, model: Candidates, terms: Sequence[int], keep: Sequence[int]) -> Candidates:
        columns = self._columns(terms)
        return model.keeping([*columns, *keep]).taking(len(columns))

    def _current(self) -> Candidates:
        return self._with(self._root, self.chosen, range(self._root.width))

    def _additions(self, model: Candidates) -> dict[int, float]:
        """The score of the chosen terms with each other one, and those that it requires."""
        chosen, scores = set(self.chosen), dict[int, float]()
        alike: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(dict)
        for term, needs in enumerate(self._needs):
            if new := needs - chosen:
                columns = self._columns(sorted(new))
                alike[len(new), len(columns)][term] = columns
        for (added, width), group in alike.items():
            terms, places = list(group), np.array(list(group.values()), int)
            step = max(BATCH_CELLS * (model.width + 1) // (model.cells * (width + 1) + 1), 1)
            for at in range(0, len(terms), step):
                found = self._score(model.taking_each(places[at : at + step]), len(chosen) + added)
                scores.update(zip(terms[at : at + step], found.tolist(), strict=True))
        return dict(sorted(scores.items()))

    def _by_promise(self) -> list[int]:
        scores = self._additions(self._current())
        return sorted(scores, key=scores.__getitem__)

    def _add_terms(self) -> None:
        model = self._current()
        while scores := self._additions(model):
            least = min(scores.values())
            if least >= self._best - TIE / 2:
                return
            term = next(term for term, score in scores.items() if score <= least + TIE / 4)
            new = sorted(self._needs[term] - set(self.chosen))
            model = self._with(model, new, range(model.width))
            self.chosen, self._best = self.chosen + new, scores[term]

    def _drop_term(self) -> bool:
        needed = {other for term in self.chosen for other in self._needs[term] - {term}}
        models = self._without_each(self._root.keeping(self._columns(self.chosen)), self.chosen)
        scores = {
            term: self._score(model, len(self.chosen) - 1)[0]
            for term, model in zip(self.chosen, models, strict=False)
            if term not in needed
        }
        if min(scores.values(), default=np.inf) >= self._best - TIE / 2:
            return False
        term = min(scores, key=scores.__getitem__)
        self.chosen.remove(term)
        self._best = scores[term]
        return True

    def _without_each(self, model: Candidates, terms: list[int]) -> Iterator[Candidates]:
        """A model whose open columns are those of `terms`, with all but each of them taken."""
        if len(terms) <= 1:
            yield model
            return
        left, right = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        cut = len(self._columns(left))
        turned = model.keeping([*range(cut, model.width), *range(cut)])
        yield from self._without_each(turned.taking(model.width - cut), left)
        yield from self._without_each(model.taking(cut), right)


def _with_requirements(term: int, requires: Sequence[Sequence[int]]) -> set[int]:
    needs, waiting = set(), {term}
    while waiting:
        needs |= waiting
        waiting = {other for one in waiting for other in requires[one]} - needs
    return needs
