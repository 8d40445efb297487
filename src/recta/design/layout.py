"""The Layout: which of a tally's columns the model has, in what order and under what names."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from recta.core.pairs import Pair
from recta.core.summary import MAX_COLUMNS, Summary
from recta.design.design import MISSING_LEVEL, Design, Encoded, Values, level_name
from recta.design.tally import Key, Tally
from recta.design.terms import Factor, Term, too_wide
from recta.errors import RectaError, nearest

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Column:
    term: int
    levels: tuple[str, ...]
    name: str


class Layout:
    """The model's columns: one for each number, and one for each level but the reference."""

    def __init__(self, design: Design, tally: Tally) -> None:
        self.design = design
        self.levels = self._sorted_levels(tally.keys)
        self._lay_out(
            [i for i in range(len(design.terms)) if not self._is_idle_indicator(i, tally)]
        )

    def keeping(self, terms: Collection[int]) -> Layout:
        """The layout of only some of the design's terms."""
        layout = copy(self)
        layout._lay_out(sorted(terms))
        return layout

    def _lay_out(self, terms: list[int]) -> None:
        self.terms = terms
        self.columns: list[Column] = []
        self.spans: dict[int, range] = {}
        for i in self.terms:
            start = len(self.columns)
            self.columns += self._columns_of(i)
            self.spans[i] = range(start, len(self.columns))
        self.width = len(self.columns)
        self.place = {(c.term, c.levels): at for at, c in enumerate(self.columns)}

    @property
    def names(self) -> list[str]:
        """The coefficients' names, with the intercept's first if there is one."""
        return [INTERCEPT] * self.design.intercept + [column.name for column in self.columns]

    def summary(self, tally: Tally) -> Summary:
        """A stack of summaries of the model's columns and then the target."""
        dense = [self.place.get((i, ()), -1) for i in self.design.dense_terms]
        keys = [self.place.get(key, -1) for key in tally.keys]
        return tally.summary(np.array([*dense, self.width, *keys]), self.width + 1)

    def matrix(self, rows: Encoded, origin: np.ndarray) -> ModelMatrix:
        """The model's columns on some rows, less `origin`."""
        numeric = [i for i in self.terms if i in rows.dense]
        places = np.array([self.place[i, ()] for i in numeric], int)
        dense = np.empty((len(numeric), rows.rows))
        for out, i, place in zip(dense, numeric, places, strict=True):
            out[:] = shifted(rows.dense[i], origin[place])
        sparse = []
        for i in self.terms:
            if cells := rows.cells.get(i):
                found = np.array([self.place.get((i, levels), -1) for levels in cells.levels], int)
                values = None if cells.values is None else shifted(cells.values, 0.0)
                sparse.append((found[cells.codes], values))
        others = origin.copy()
        others[places] = 0.0
        return ModelMatrix(dense.T, places, sparse, others)

    def exact_matrix(self, rows: Encoded) -> Pair | np.ndarray:
        """The model's columns in full, with the low halves of powers if there are any."""
        matrix = self.matrix(rows, np.zeros(self.width)).expanded()
        exact = {i: Pair.of(rows.dense[i]) for i in self.terms if i in rows.dense}
        if not any(values.low.any() for values in exact.values()):
            return matrix
        pair = Pair(matrix)
        for i, values in exact.items():
            pair[:, self.place[i, ()]] = values
        return pair

    def _sorted_levels(self, keys: tuple[Key, ...]) -> dict[Factor, list[str]]:
        """Each category's levels, with the reference first."""
        seen: dict[Factor, set[str]] = {}
        for i, levels in keys:
            for factor, level in zip(self.design.terms[i].categories, levels, strict=True):
                seen.setdefault(factor, set()).add(level)
        factors = [factor for term in self.design.terms for factor in term.categories]
        references = {factor: factor.reference for factor in factors if factor.reference}
        ordered = {}
        for factor, present in seen.items():
            kind = self.design.formats[factor.label].kind
            names = self.design.formats[factor.label].in_order(present - {MISSING_LEVEL})
            if declared := self.design.formats[factor.label].levels:
                rank = {level: at for at, level in enumerate(declared)}
                names.sort(key=lambda level, rank=rank: rank.get(level, len(rank)))  # type: ignore[misc]
            ordered[factor] = [*names, *present & {MISSING_LEVEL}]
            if factor in references:
                first = _reference(factor.label, references[factor], ordered[factor], kind)
                ordered[factor].sort(key=lambda level, first=first: level != first)  # type: ignore[misc]
        return ordered

    def _is_idle_indicator(self, i: int, tally: Tally) -> bool:
        if self.design.terms[i].factors[0].kind != "missing":
            return False
        return not tally.dense.maximum[self.design.dense_terms.index(i)] > 0

    def _columns_of(self, i: int) -> list[Column]:
        term = self.design.terms[i]
        levels = [self.levels[f][self._has_reference(term, f) :] for f in term.categories]
        if len(self.columns) + prod(map(len, levels)) > MAX_COLUMNS:
            raise too_wide()
        columns = []
        for backwards in product(*reversed(levels)):  # the first category varies fastest, as in R
            level = dict(zip(term.categories, reversed(backwards), strict=True))
            name = ":".join(f.label + (f"[{level[f]}]" if f in level else "") for f in term.factors)
            columns.append(Column(i, tuple(level.values()), name))
        return columns

    def _has_reference(self, term: Term, factor: Factor) -> bool:
        """A category drops a level if the rest of its term is in the model to stand for it."""
        rest = Term(tuple(other for other in term.factors if other != factor))
        if rest.factors:
            # The columns of x:g add up to x, so they stand for it too.
            earlier = self.design.terms[: self.design.terms.index(term)]
            return rest in self.design.terms or any(
                rest.key <= other.key and {*rest.numbers} == {*other.numbers} for other in earlier
            )
        first = next(t for t in self.design.terms if len(t.factors) == 1 and t.categories)
        return self.design.intercept or term != first


@dataclass(frozen=True)
class ModelMatrix:
    """Rows of a model's columns, with each category held as one place for each row."""

    dense: np.ndarray
    places: np.ndarray  #: the model's column for each of `dense`
    sparse: list[tuple[np.ndarray, np.ndarray | None]]  #: each row's column or −1, and its value
    origin: np.ndarray  #: still to be subtracted from the sparse columns

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | np.ndarray) -> ModelMatrix:
        sparse = [(at[rows], None if v is None else v[rows]) for at, v in self.sparse]
        return ModelMatrix(self.dense[rows], self.places, sparse, self.origin)

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        if right.ndim == 1:
            # BLAS rounds a row by its place in the batch; this gives the same bits anywhere.
            result = np.zeros(len(self))
            for column, slope in zip(self.dense.T, right[self.places], strict=True):
                result += column * slope
        elif len(self.sparse) > len(right) / 40:
            return self.expanded() @ right
        else:
            result = self.dense @ right[self.places]
        if self.sparse:
            padded = np.concatenate([right, np.zeros((1, *right.shape[1:]))])
            for at, values in self.sparse:
                result += padded[at] if values is None else (padded[at].T * values).T
            result -= self.origin @ right
        return result

    def expanded(self) -> np.ndarray:
        matrix = np.zeros((len(self), len(self.origin) + 1))
        for at, values in self.sparse:
            matrix[np.arange(len(self)), at] = 1.0 if values is None else values
        matrix[:, self.places] = self.dense
        return matrix[:, :-1] - self.origin


def shifted(values: Values, origin: float) -> np.ndarray:
    """`values - origin` in float64, rounded after the subtraction rather than before."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return np.subtract(values, origin, dtype=float)
    pair = Pair.of(values)
    return (pair.high - origin) + pair.low


def _reference(column: str, wanted: str, levels: list[str], kind: str) -> str:
    spellings = [wanted, wanted.lower() if kind == "boolean" else wanted]
    if kind != "boolean" and wanted.lstrip("-").replace(".", "", 1).isdecimal():
        spellings.append(level_name(float(wanted)))
    if found := next((spelling for spelling in spellings if spelling in levels), None):
        return found
    close = nearest(wanted, levels)
    raise RectaError(
        "Column {column!r} has no level {level!r} to be the reference. Its levels are {levels!r}.",
        column=column,
        level=wanted,
        levels=sorted(levels, key=lambda level: level != close),
    )
