"""The Design: a model's terms, and how a batch of rows becomes their values."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import mul

import numpy as np
import polars as pl

from recta.core.pairs import Pair
from recta.data.source import ColumnFormat
from recta.design.arithmetic import evaluate, numbers
from recta.design.syntax import Formula
from recta.design.terms import Expansion, Factor, Term

MISSING_LEVEL = "(missing)"

Values = np.ndarray | Pair


@dataclass(frozen=True)
class Cells:
    """A term with categories: each row's combination of levels, and the number that it carries."""

    codes: np.ndarray
    levels: list[tuple[str, ...]]
    values: Values | None  #: None for a term of categories alone


@dataclass(frozen=True)
class Encoded:
    """The values of a design's terms on some rows. Categories are never expanded to columns."""

    rows: int
    dense: dict[int, Values]  #: by the term's place in the design
    cells: dict[int, Cells]
    target: Values | None
    #: The rows on which a function, such as the log of zero, has no value. They hold 0 above.
    undefined: dict[Factor, np.ndarray]


@dataclass(frozen=True)
class Design:
    target: Factor
    terms: tuple[Term, ...]
    intercept: bool
    formats: Mapping[str, ColumnFormat]
    #: What stands for a missing number, by column. None when rows with missing values are dropped.
    fill: Mapping[str, float] | None = field(default=None)

    @staticmethod
    def parse(
        formula: Formula,
        formats: Mapping[str, ColumnFormat],
        dot: Callable[[Factor], Sequence[str]] = lambda target: (),
    ) -> Design:
        expansion = Expansion(formula, formats, dot)
        design = Design(expansion.target, tuple(expansion.terms), expansion.intercept, formats)
        return replace(design, formats={name: formats[name] for name in design.columns})

    @property
    def formula(self) -> str:
        """The formula with every term written out."""
        terms = [term.source for term in self.terms if term.factors[0].kind != "missing"]
        return f"{self.target.source} ~ {' + '.join(terms) or 1}{'' if self.intercept else ' - 1'}"

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.target.columns, *self.predictors()]))

    def predictors(self, terms: Collection[int] | None = None) -> list[str]:
        """The columns that the terms, or some of them, are made from."""
        chosen = self.terms if terms is None else [self.terms[i] for i in sorted(terms)]
        return list(dict.fromkeys(name for term in chosen for name in term.columns))

    @cached_property
    def numeric_predictors(self) -> list[str]:
        used = (name for term in self.terms for factor in term.numbers for name in factor.columns)
        return list(dict.fromkeys(used))

    @cached_property
    def dense_terms(self) -> list[int]:
        return [i for i, term in enumerate(self.terms) if not term.categories]

    @cached_property
    def multiplied(self) -> set[object]:
        """The expressions that enter a power or an interaction."""
        return {f.expression for term in self.terms if not term.is_simple for f in term.numbers}

    def filling(self, means: Mapping[str, float]) -> Design:
        """This design with missing numbers replaced by `means`, and their indicators."""
        indicators = (Term((Factor.missing(name),)) for name in self.numeric_predictors)
        return replace(self, terms=tuple(dict.fromkeys((*self.terms, *indicators))), fill=means)

    def encode(
        self, frame: pl.DataFrame, terms: Collection[int] | None = None, target: bool = True
    ) -> Encoded:
        encoder = _Encoder(self, frame)
        dense, cells = {}, {}
        for i in range(len(self.terms)) if terms is None else sorted(terms):
            term = self.terms[i]
            values = encoder.product(term.numbers) if term.numbers else None
            if term.categories:
                cells[i] = Cells(*encoder.combinations(term.categories), values)
            elif values is not None:
                dense[i] = values
        response = encoder.product((self.target,)) if target else None
        return Encoded(frame.height, dense, cells, response, encoder.undefined)


class _Encoder:
    def __init__(self, design: Design, frame: pl.DataFrame) -> None:
        self.design, self.frame = design, frame
        self.undefined: dict[Factor, np.ndarray] = {}
        self._values: dict[Factor, Values] = {}
        self._levels: dict[Factor, tuple[np.ndarray, list[str]]] = {}

    def product(self, factors: Sequence[Factor]) -> Values:
        if len(factors) == 1:
            return self._factor(factors[0])
        with np.errstate(all="ignore"):
            values = reduce(mul, (Pair.of(self._factor(factor)) for factor in factors))
        label = ":".join(factor.label for factor in factors)
        return self._checked(replace(factors[0], power=0, label=label), values)

    def _factor(self, factor: Factor) -> Values:
        if factor not in self._values:
            self._values[factor] = self._computed(factor)
        return self._values[factor]

    def _computed(self, factor: Factor) -> Values:
        if factor.kind == "missing":
            return np.isnan(numbers(self.frame[factor.expression.value])).astype(float)
        if factor.power > 1:
            base = Pair.of(self._factor(replace(factor, power=1)))
            with np.errstate(all="ignore"):
                return self._checked(factor, base * self._factor_of_lower_power(factor, base))
        values: Values = evaluate(factor.expression, self._column)
        if not factor.column:
            values = self._checked(factor, values)
        # Products are exact in the stored values, so their rounding explains no redundancy.
        return Pair.of(values) if factor.expression in self.design.multiplied else values

    def _factor_of_lower_power(self, factor: Factor, base: Pair) -> Values:
        return base if factor.power == 2 else self._factor(replace(factor, power=factor.power - 1))

    def _checked(self, factor: Factor, values: Values) -> Values:
        bad = ~np.isfinite(values.high if isinstance(values, Pair) else values)
        if not bad.any():
            return values
        self.undefined[factor] = np.flatnonzero(bad)
        if isinstance(values, Pair):
            return values.map(lambda half: np.where(bad, 0.0, half))
        return np.where(bad, 0.0, values)

    def _column(self, name: str) -> np.ndarray:
        values = numbers(self.frame[name])
        if self.design.fill and name in self.design.fill and (gaps := np.isnan(values)).any():
            return np.where(gaps, self.design.fill[name], values.astype(float))
        return values

    def combinations(self, factors: Sequence[Factor]) -> tuple[np.ndarray, list[tuple[str, ...]]]:
        codes, names = self._category(factors[0])
        levels: list[tuple[str, ...]] = [(name,) for name in names]
        for factor in factors[1:]:
            inner, names = self._category(factor)
            present, codes = compressed(codes * len(names) + inner)
            levels = [
                (*levels[at // len(names)], names[at % len(names)]) for at in present.tolist()
            ]
        return codes, levels

    def _category(self, factor: Factor) -> tuple[np.ndarray, list[str]]:
        if factor not in self._levels:
            self._levels[factor] = level_codes(self.frame[factor.expression.value])
        return self._levels[factor]


def level_codes(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's level as a place in a sorted list of names. Missing is the last level."""
    if column.dtype.is_signed_integer() and not column.has_nulls():
        if (values := column.to_numpy()).min(initial=0) >= 0:
            present, places = compressed(values)
            return places, list(map(str, present.tolist()))
    elif column.dtype.is_float():
        column = column.fill_nan(None) + 0.0  # −0 and 0 are one level
    distinct = column.unique().drop_nulls().sort()
    if column.dtype == pl.String:
        names = distinct.to_list()
        codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    else:
        # A float32 is named as it was typed: 0.2, and not 0.200000003.
        shown = (
            distinct.cast(pl.String).cast(pl.Float64) if column.dtype == pl.Float32 else distinct
        )
        names = [level_name(value) for value in shown.to_list()]
        codes = column.replace_strict(distinct, range(len(names)), return_dtype=pl.Int64)
    if column.has_nulls():
        if MISSING_LEVEL not in names:
            names.append(MISSING_LEVEL)
        codes = codes.fill_null(names.index(MISSING_LEVEL))
    return codes.to_numpy(), names


def compressed(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of some whole numbers that are not negative, and each one's place."""
    if codes.max(initial=0) > 4 * len(codes):
        return np.unique(codes, return_inverse=True)
    seen = np.bincount(codes) > 0
    return seen.nonzero()[0], (seen.cumsum() - 1)[codes]


def level_name(value: object) -> str:
    """A level's name, the same whether its column came as integers or floats, dates or times."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value).removesuffix(" 00:00:00")
