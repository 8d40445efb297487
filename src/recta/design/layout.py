"""The Layout: which of a tally's columns the model has, in what order and under what names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from recta.core.pairs import Pair
from recta.core.summary import MAX_COLUMNS, Summary
from recta.design.design import Design
from recta.design.encoding import Encoded
from recta.design.large_category import LargeCategory
from recta.design.matrix import ModelMatrix, shifted
from recta.design.tally import Key, Tally
from recta.design.terms import Term, too_wide
from recta.design.transforms.base import Categorical, Transform
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution
from recta.structs import struct

INTERCEPT = "(Intercept)"


@struct
class Column:
    term: int
    part: int
    levels: tuple[str, ...]
    name: str


class Layout:
    """The model's columns: one for each number, and one for each level but the reference.

    `cells` are the combinations of levels that training met, and `terms` are those in the model.
    """

    def __init__(
        self, design: Design, cells: Iterable[Key], terms: Sequence[int], limit: int = MAX_COLUMNS
    ) -> None:
        self.design, self._limit = design, limit
        self.levels = self._ordered_levels(cells)
        self._lay_out(terms)

    @staticmethod
    def of(design: Design, tally: Tally) -> Layout:
        """With every term, but for the indicators of columns that had no gaps."""
        terms = [
            i
            for i, term in enumerate(design.terms)
            if not term.marks_gaps or tally.dense.maximum[design.dense_place(i)] > 0
        ]
        return Layout(design, tally.keys, terms)

    def keeping(self, terms: Sequence[int]) -> Layout:
        """The layout of only some of the design's terms, in this order."""
        layout = copy(self)
        layout._lay_out(terms)
        return layout

    def _lay_out(self, terms: Sequence[int]) -> None:
        self.terms = list(terms)
        for derived in ("large_category", "predictors"):
            vars(self).pop(derived, None)
        self.columns: list[Column] = []
        self.spans: dict[int, range] = {}
        for i in self.terms:
            start = len(self.columns)
            self.columns += self._columns_of(i)
            self.spans[i] = range(start, len(self.columns))
        self.width = len(self.columns)
        self.place = {(c.part, c.levels): at for at, c in enumerate(self.columns)}
        if len({*self.names}) < len(self.names):
            self._tell_names_apart()

    def _tell_names_apart(self) -> None:
        """A column of the table may be called `g[b]`, as a level of `g` is. It gets backticks."""
        uses = Counter(self.names)
        for at, column in enumerate(self.columns):
            if uses[column.name] > 1 and self.design.terms[column.term].column:
                self.columns[at] = replace(column, name=f"`{column.name}`")

    @property
    def names(self) -> list[str]:
        """The coefficients' names, with the intercept's first if there is one."""
        return [INTERCEPT] * self.design.intercept + [column.name for column in self.columns]

    @cached_property
    def predictors(self) -> list[str]:
        """The table's columns that a prediction needs."""
        return self.design.predictors(self.terms)

    @property
    def categories(self) -> dict[Categorical, list[str]]:
        """The levels of the categories that are in the model."""
        used = {factor for i in self.terms for factor in self.design.terms[i].categories}
        return {factor: levels for factor, levels in self.levels.items() if factor in used}

    @cached_property
    def large_category(self) -> LargeCategory | None:
        return LargeCategory.of(self)

    def summary(self, tally: Tally) -> Summary:
        """A stack of summaries of the model's columns and then the target."""
        return tally.summary(self._places(tally), self.width + 1)

    def single_summary(self, tally: Tally, places: np.ndarray | None = None) -> Summary:
        """That of a stack of one, in which a large category is kept by level.

        `places`, as `Tally.summary` takes them, may put another column in the target's.
        """
        places = self._places(tally) if places is None else places
        if large := self.large_category:
            return large.summary(tally, places, self.width + 1)
        return tally.summary(places, self.width + 1)[0]

    def _places(self, tally: Tally) -> np.ndarray:
        dense = [self.place.get((at, ()), -1) for at in self.design.dense_parts]
        return np.array([*dense, self.width, *(self.place.get(key, -1) for key in tally.keys)])

    def matrix(self, rows: Encoded, origin: np.ndarray) -> ModelMatrix:
        """The model's columns on some rows, less `origin`."""
        parts = [at for i in self.terms for at in self.design.parts_of[i]]
        numeric = [at for at in parts if at in rows.dense]
        places = np.array([self.place[at, ()] for at in numeric], int)
        dense = np.empty((len(numeric), rows.rows))
        for out, at, place in zip(dense, numeric, places, strict=True):
            shifted(rows.dense[at], origin[place], out)
        sparse = []
        for at in parts:
            if cells := rows.cells.get(at):
                found = np.array([self.place.get((at, levels), -1) for levels in cells.levels], int)
                values = None if cells.values is None else shifted(cells.values, 0.0)
                sparse.append((found[cells.codes], values))
        others = origin.copy()
        others[places] = 0.0
        return ModelMatrix(dense.T, places, sparse, others)

    def heights(self, rows: Encoded, line: Solution) -> np.ndarray:
        return line.at_origin + self.matrix(rows, line.origin) @ line.slopes

    def residuals(self, rows: Encoded, line: Solution) -> np.ndarray:
        assert rows.target is not None
        return shifted(rows.target, line.at_origin) - self.matrix(rows, line.origin) @ line.slopes

    def whitened(self, rows: Encoded, fit: LeastSquares) -> np.ndarray:
        """Rows in the coordinates where the columns that `fit` saw are orthonormal."""
        return self._coordinates(rows, fit, fit.root)

    def case_coordinates(self, rows: Encoded, fit: LeastSquares) -> np.ndarray:
        """As `whitened`, with the same norms, but with few columns for a large category."""
        return self._coordinates(rows, fit, fit.case_root)

    def _coordinates(self, rows: Encoded, fit: LeastSquares, root: np.ndarray) -> np.ndarray:
        whitened = self.matrix(rows, fit.summary.shift[:-1]) @ root[int(fit.has_intercept) :]
        if fit.has_intercept:
            whitened += root[0]
        return whitened

    def exact_matrix(self, rows: Encoded) -> Pair | np.ndarray:
        """The model's columns in full, with the low halves of powers if there are any."""
        matrix = self.matrix(rows, np.zeros(self.width)).expanded()
        dense = ((j, rows.dense[c.part]) for j, c in enumerate(self.columns) if not c.levels)
        exact = {j: Pair.of(v) for j, v in dense if isinstance(v, Pair) or v.dtype != float}
        if not any(values.low.any() for values in exact.values()):
            return matrix
        pair = Pair(matrix)
        for j, values in exact.items():
            pair[:, j] = values
        return pair

    def _ordered_levels(self, cells: Iterable[Key]) -> dict[Categorical, list[str]]:
        """Each category's levels, with the reference first."""
        seen: dict[Categorical, set[str]] = {}
        for part, levels in cells:
            for factor, level in zip(self.design.parts[part].categories, levels, strict=True):
                seen.setdefault(factor, set()).add(level)
        # A reference that is named in one term holds in all.
        naming = {f.expression: f for t in self.design.terms for f in t.categories if f.reference}
        return {
            factor: naming.get(factor.expression, factor).ordered(present, self.design.formats)
            for factor, present in seen.items()
        }

    def _columns_of(self, i: int) -> list[Column]:
        term, parts = self.design.terms[i], self.design.parts_of[i]
        levels = [self.levels[f][self._has_reference(term, f) :] for f in term.categories]
        if len(self.columns) + len(parts) * prod(map(len, levels)) > self._limit:
            raise too_wide(self._limit)
        columns = []
        for backwards in product(*reversed(levels)):  # the first category varies fastest, as in R
            chosen = backwards[::-1]
            names: dict[Transform, str] = {
                f: f"{f.label}[{level}]" for f, level in zip(term.categories, chosen, strict=True)
            }
            for at in parts:
                names |= {one: one.names[k] for one, k in self.design.parts[at].numbers}
                columns.append(
                    Column(i, at, chosen, ":".join(map(names.__getitem__, term.factors)))
                )
        return columns

    def _has_reference(self, term: Term, factor: Categorical) -> bool:
        """A category drops a level if the rest of its term is in the model to stand for it."""
        if term.is_penalised:
            return False  # a penalty must treat all the levels alike
        rest = Term(tuple(other for other in term.factors if other != factor))
        if rest.factors:
            # The columns of x:g add up to x, so they stand for it too.
            earlier = self.design.terms[: self.design.terms.index(term)]
            return rest in self.design.terms or any(
                rest.key <= other.key and {*rest.numbers} == {*other.numbers} for other in earlier
            )
        first = next(t for t in self.design.terms if len(t.factors) == 1 and t.categories)
        return self.design.is_centred or term != first
